far: {true_mean: -1000000.0, true_sd: 0.001, sample_size: 2, level: 0.5, seed: 7}
quick: {replicates: 300}
changed: {true_mean: 3.0, true_sd: 5.0, sample_size: 9, level: 0.8, replicates: 400, seed: 2}
