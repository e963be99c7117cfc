"""Ways to make a distribution from a prior, an estimate or a sample."""
