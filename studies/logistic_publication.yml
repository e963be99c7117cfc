# The logistic tables at publication size: each tail error to a standard error of about 0.0002.
# The notebook shows a stored copy of the verdicts, which these commands renew:
#   compendium batch studies/logistic_publication.yml
#   compendium validate runs/logistic_publication
#   cp runs/logistic_publication/ledger.csv data/logistic_long.csv
notebook: logistic_regression
parameters:
  replicates: 1e6
