# The long run of the calibration atlas, about 8 minutes on one core. Notebook 17 shows a stored
# copy of its results, which these commands renew:
#   make batch SPEC=studies/atlas.yml
#   cp runs/atlas/small_samples-*/results.csv data/atlas_long.csv
notebook: small_samples
parameters:
  replicates: 30000
  custom_replicates: 10000
  samples: 15
