"""What the notebook on r* with one parameter says of its defaults."""

assert abs(pvalues["r*"] - exact) < 2e-4 < 0.01 < min(abs(Phi([q, r]) - exact))
assert np.allclose(slopes, [-0.5, -0.5, -1, -1.5], atol=0.06)

# Steps 1 and 2 of the derivation: each density is the stated one, apart from a constant.
some = totals[::500]
q_some, r_some = roots(1.0, n, some)
of_estimate = stats.gamma.pdf(some, n) * some**2 / n
ratios = of_estimate / (np.exp(-(r_some**2) / 2) * some / np.sqrt(n))
assert np.allclose(ratios, ratios[0])
of_root = (
    stats.gamma.pdf(some, n)
    * 2e-5
    / (roots(1.0, n, some - 1e-5)[1] - roots(1.0, n, some + 1e-5)[1])
)
ratios = of_root / (np.exp(-(r_some**2) / 2) * r_some / q_some)
assert np.allclose(ratios, ratios[0], rtol=1e-4)
# The shift at the estimate.
beside = roots(1.001, n, n)
assert np.isclose(star(*beside) - beside[1], -1 / (3 * np.sqrt(n)), atol=1e-3)

# q has the wrong shape, r the wrong place, and r* neither.
assert stats.skew(repeated["q"]) < -1
assert abs(stats.skew(repeated["r"])) < 0.05 < 0.15 < repeated["r"].mean()
assert stats.kstest(repeated["r*"], "norm").statistic < 0.001

# r*B follows the posterior, which is far from the p-value.
assert abs(above["r*B"] - above["exact"]) < abs(above["exact"] - exact) / 20
misses = {method: abs(p - found["exact"]) for method, p in found.items()}
assert misses["rstar"] < min(misses["r"], misses["wald"]) / 5

# The errata's table.
assert np.allclose([by_fraser, by_skovgaard], [0.87160, 0.98920], rtol=0, atol=1e-5)
