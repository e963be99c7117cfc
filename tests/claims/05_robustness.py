"""What notebook 5 says, at its defaults."""

assert np.isclose(moved["Prior"], prior_error)
assert np.isclose(moved["Bayes posterior"], bayes.sf(cut)) and moved["Bayes posterior"] > 0.99
assert moved["Normal link"] >= bayes.sf(cut) - 1e-12
assert moved["Uniform link"] <= prior_error * weight / (1 - weight) + 1e-12

assert np.isclose(bound, cd.robustness.error_bound(weight, prior_error, data_error))
assert np.isclose(reached, bound)

assert np.allclose(limits["Normal"].T, bayes_posterior(ys).interval(level), atol=1e-5)
for name in "Normal", "Laplace", "Uniform":  # only Fisher's link favours a side
    assert np.allclose(limits[name], -limits[name][::-1, ::-1], atol=1e-4)
assert np.ptp(limits["Laplace"][-1]) < np.ptp(limits["Laplace"][len(ys) // 2]) / 2
assert limits["Uniform"][-1, 0] < 0 < reach < limits["Uniform"][-1, 1]
assert limits["Fisher"][0, 1] > 0 and limits["Fisher"][-1, 1] > reach

assert np.allclose(choices.coverage.iloc[:2], level, atol=0.002)
assert round(choices.coverage["Least spread"], 3) == 0.933
assert choices["mean length"].idxmin() == "Least spread"
