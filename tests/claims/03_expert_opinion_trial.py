"""What notebook 3 says of its defaults."""

# The paper's formula, with SciPy's own histogram.
histogram = stats.rv_histogram((weight, edges), density=False)
at = histogram.ppf(np.linspace(0.01, 0.99, 50))
scores = stats.norm.ppf(histogram.cdf(at)) / histogram.std() + (at - estimate) / se**2
assert np.allclose(posterior.cdf(at), stats.norm.cdf(scores / np.hypot(w1, w2)), atol=1e-6)

# The stand-in shows a compromise, and no conflict.
assert experts.median() + 0.02 < posterior.median() < trial.median() - 0.02
assert posterior.conflict > 0.05
assert abs(shortcut.median() - posterior.median()) < 0.01

# The assurance is that of this histogram's CD posterior.
rng = np.random.default_rng(1)
found = rng.normal(posterior.rvs(100_000, rng=rng), next_se)
assert abs(assurance - np.mean(found > 1.96 * next_se)) < 0.008

exact = stats.beta.mean(*treated + treated_prior) - stats.beta.mean(*control + control_prior)
assert np.isclose(bayes.mean(), exact, atol=2e-4)
assert bayes.mean() > max(prior.mean(), trial.mean()) + 0.04
assert trial.median() < from_prior.median() < prior.median()
