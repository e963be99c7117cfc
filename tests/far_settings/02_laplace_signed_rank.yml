far: {sample_size: 150, true_center: -20.0, prior_mean: 5.0, prior_sd: 10.0, level: 0.5, seed: 7}
quick: {}
changed: {sample_size: 9, true_center: 1.0, prior_mean: 0.0, prior_sd: 2.0, level: 0.8, seed: 2}
