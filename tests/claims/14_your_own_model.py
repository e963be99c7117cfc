"""What notebook 14 says of its defaults."""

assert worst["r*"] < 0.005 and min(worst["r"], worst["Wald"]) > 0.1
assert errors["r"].max() < 0  # r leans towards a larger shape

# The censored estimates are those of SciPy's own fit.
data = stats.CensoredData.right_censored(times, ~failed)
scipy_shape, _, scipy_scale = stats.weibull_min.fit(data, floc=0)
assert np.allclose(list(censored.estimates.values()), [scipy_shape, scipy_scale], rtol=1e-3)

# The two ways to write the model differ only by simulation error.
assert np.allclose(*ways.values(), rtol=0, atol=0.001 + 5 * noise)
