# The logistic tables at publication size: each tail error to a standard error of about 0.0002.
#   make batch SPEC=studies/logistic_publication.yml
notebook: logistic_regression
parameters:
  replicates: 1e6
