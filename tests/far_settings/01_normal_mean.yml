far: {sample: [1040.0, 1010.0, 1075.0], sigma: 30.0, prior_mean: 200.0, prior_sd: 15.0, level: 0.999}
quick: {}
changed: {sample: [0.3, 1.1, -0.4], sigma: 2.0, prior_mean: 1.0, prior_sd: 3.0, level: 0.8}
