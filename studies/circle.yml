# How the gap between the Bayesian and frequentist answers closes as the radius grows.
#   make batch SPEC=studies/circle.yml
notebook: normal_circle
parameters: {n: 1}
grid:
  psi_hat: [3, 5, 8]
