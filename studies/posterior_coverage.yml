# The CD posterior's coverage against the sample size and the prior's strength. The prior's SD is in
# units of the true standard error, so a small one is a strong prior. docs/batches.md plots the result.
#   compendium batch studies/posterior_coverage.yml
notebook: coverage_theorem
figures: none
parameters: {replicates: 50000, slow_replicates: 20}
grid:
  n: [3, 5, 10, 30]
  prior_sd: [0.5, 1, 3]
  seed: [1, 2, 3]
