far:
  prior_correlation: -0.95
  true_mean: [30.0, 20.0]
  noise_sd: 0.5
  sample_size: 4
  level: 0.99
  seed: 7
quick: {draws: 400, replicates: 200}
changed:
  prior_correlation: 0.0
  true_mean: [0.0, 0.5]
  noise_sd: 1.0
  sample_size: 20
  draws: 500
  level: 0.8
  replicates: 300
  seed: 2
