# How far the logistic tables move between seeds, at the 10,000 replicates assumed for the slides.
#   make batch SPEC=studies/logistic_seeds.yml
notebook: logistic_regression
parameters: {replicates: 10000}
grid:
  seed: [1, 2, 3, 4, 5, 6]
