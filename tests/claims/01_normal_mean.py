"""What notebook 1 says, at its defaults."""

# Both tails agree with Bayes' to rounding error, out to 30 standard deviations.
far = bayes.mean() + bayes.std() * np.linspace(-30, 30, 601)
assert np.allclose(posterior.logcdf(far), bayes.logcdf(far), rtol=1e-9, atol=0)
assert np.allclose(posterior.logsf(far), bayes.logsf(far), rtol=1e-9, atol=0)

assert abs(shares[np.argmin(high - low)] - best) < 0.01

# With σ unknown, the recipe is the same but for Student's distribution.
weights = np.array([1 / prior_sd, 1 / stats.sem(sample)])
scores = [(1 - prior_mean) / prior_sd, stats.norm.ppf(t.cdf(1))]
assert np.isclose(stats.norm.cdf(weights @ scores / np.hypot(*weights)), posterior_t.cdf(1))
lengths = unknown.high - unknown.low
assert lengths["CD posterior, default"] > lengths["CD posterior, the paper's weights"]

# The Bayes row, from the joint posterior of μ and log σ.
mu, sd = np.linspace(-6, 6, 1201), np.geomspace(0.05, 200, 400)
likelihood = stats.norm.pdf(np.reshape(sample, (-1, 1, 1)), mu[:, None], sd).prod(axis=0)
mass = likelihood.sum(axis=1) * stats.norm.pdf(mu, prior_mean, prior_sd)
quantiles = np.interp([0.5, 0.025, 0.975], (mass.cumsum() - mass / 2) / mass.sum(), mu)
assert np.allclose(unknown.loc["Bayes, dσ/σ"], quantiles, atol=1e-3)
