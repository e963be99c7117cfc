far: {y: [30.0, -12.0, 41.0], n: 0.04, tau: 10.0, nu: 50.0, alpha: 0.5, beta: 100.0, coefficient: gravity, decay: [2.0, 31.0, 47.0, 61.0, 66.0, 73.0], x0: 0.5, spacing: 2.0, level: 0.99, draws: 20000}
quick: {draws: 5000}
changed: {y: [3.0, 3.0, 1.0], n: 4.0, tau: 1.0, nu: 0.5, alpha: 5.0, beta: 20.0, coefficient: urea, decay: [8.0, 5.1, 3.9, 2.6, 2.5, 1.9], x0: 2.0, spacing: 0.5, level: 0.8, draws: 8000, seed: 1}
