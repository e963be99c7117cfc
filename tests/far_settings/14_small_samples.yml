far: {n: 6, level: 0.99, replicates: 4000, custom_replicates: 500}
quick: {replicates: 1000, custom_replicates: 200}
changed: {n: 16, level: 0.8, replicates: 1500, custom_replicates: 300, seed: 1}
