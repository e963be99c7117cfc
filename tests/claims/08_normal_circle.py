"""What the notebook on the normal circle says of its defaults."""

assert (errors["Posterior", "r*B"] < errors["Posterior", "r"] / 100).all()
assert (errors["p-value", "r*F"] < errors["p-value", "r"] / 10).all()

for k in curve_dimensions:
    # The answers lie on opposite sides of the estimate.
    assert exact_pvalue(psi_hat, k) < 0.5 < exact_posterior(psi_hat, k)
    # The gap is the slides' at the estimate, and is no artefact.
    assert np.isclose(2 * c(psi_hat, k), (k - 1) * se / psi_hat)
    scores = stats.norm.ppf([exact_posterior(near, k), exact_pvalue(near, k)])
    assert np.allclose(scores[0] - scores[1], 2 * c(near, k), rtol=0.05)

# A score that is too large by the gap predicts the error on the right.
assert np.allclose(cost.right, Phi(stats.norm.ppf(tail) + cost.iloc[:, 0]), atol=0.07)

# The formula turns round near 0, and the library stays flat from the turn.
assert raw[0] > 0.5 > 0.02 > raw.min()
assert (np.diff(H.cdf(small)) >= 0).all()
assert np.isclose(H.cdf(small[0]), raw.min(), rtol=1e-2)
