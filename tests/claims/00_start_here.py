"""What notebook 0 says, at its defaults."""

gap = (coverage["simulated coverage"] - coverage.theory).abs()
assert (gap < 4 * coverage["simulation error"]).all()
assert stats.kstest(at_truth["Student's t"], "uniform").pvalue > 1e-4
assert stats.kstest(at_truth["Normal, with s plugged in"], "uniform").pvalue < 1e-4

# The table's true values are those of the population that the pairs come from.
population = np.array([[1, 0.6], [0.6, 1]])
assert np.isclose(others.loc["Largest eigenvalue", "true value"], np.linalg.eigvalsh(population)[1])
fisher = stats.pearsonr(*pairs.T).confidence_interval(level)
assert np.allclose(examples["Correlation"].interval(level), fisher)
