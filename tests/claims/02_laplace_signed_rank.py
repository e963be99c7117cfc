"""What notebook 2 says, at its defaults."""

# The count of Walsh averages is the rank sum, and the p-value is SciPy's.
ranks = stats.rankdata(np.abs(sample - prior_mean))
assert rank_sum(prior_mean) == ranks[sample < prior_mean].sum()
test = stats.wilcoxon(sample - prior_mean, alternative="greater", method="exact")
assert np.isclose(p_value(prior_mean), test.pvalue)
between = (walsh[1:] + walsh[:-1]) / 2
assert np.allclose(data.cdf(between), p_value(between))

assert np.isclose(null @ mid_p_value(np.r_[walsh[0] - 1, walsh]), 0.5)
assert data.median() < posterior.median() < prior_mean
assert np.abs(smooth[1] - data.cdf(x)).max() < 0.1

assert abs(log_ratio("laplace", 3000) - 1) < 0.01
assert abs(log_ratio("normal", 3000) - 0.8) < 0.01

# For a large sample the estimated likelihood is nearly normal, so Bayes' formula has a closed form.
large = np.random.default_rng(0).laplace(0.2, 1, 400)
se = stats.mstats.trimmed_stde(large, (0.2, 0.2))
precision = se**-2 + prior_sd**-2
mean = (stats.trim_mean(large, 0.2) / se**2 + prior_mean / prior_sd**2) / precision
expected = stats.norm.ppf([0.5, 0.025, 0.975], mean, precision**-0.5)
assert np.allclose(boos_monahan(large), expected, atol=0.3 * se)
