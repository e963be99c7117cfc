far: {n: 40, prior_sd: 25.0, wrong_prior_shift: -4.0, rank_n: 5, bootstrap_n: 4, level: 0.5, seed: 7}
quick: {replicates: 4000, slow_replicates: 150}
changed:
  n: 8
  prior_sd: 2.0
  wrong_prior_shift: 0.5
  rank_n: 7
  bootstrap_n: 6
  level: 0.8
  replicates: 5000
  slow_replicates: 170
  seed: 2
