"""What notebook 6 says, at its defaults."""

# The closed forms are the χ² and F tails, and the links are the library's.
assert np.allclose(u1, stats.chi2.sf(squared_distance(truths, 0, covariance), 2))
f_ratio = t_squared(truths, sample) * (sample_size - 2) / (2 * (sample_size - 1))
assert np.allclose(hotelling(truths, sample), stats.f.sf(f_ratio, 2, sample_size - 2))
for name, link in ("fisher", fisher_link), ("normal", normal_link):
    assert np.allclose(link(u1, u2), ndtr(cd.combine_scores(ndtri([u1, u2]), [1, 1], name)))

ellipse = np.pi * stats.chi2.ppf(level, 2) * np.sqrt(np.linalg.det(covariance))
assert np.isclose(sizes["Prior"], ellipse, rtol=0.005)
best = table.loc["Combined", ["θ₁", "θ₂"]].to_numpy(float)
highest = fisher_link(centrality(best, covariance), hotelling(best, sample))
assert highest >= pvalues["Combined"].max()

variance = level * (1 - level)
assert np.allclose(covered.coverage.iloc[:3], level, atol=4 * np.sqrt(variance / replicates))
assert abs(covered.coverage.iloc[3] - level) < 4 * np.sqrt(variance / replicates + variance / draws)

# Both regions shrink. Fisher's is the smaller just before it vanishes, and the other never does.
assert (by_distance.diff().iloc[1:] <= 0).all(axis=None)
assert 0 < areas[2.6]["Fisher link"] < areas[2.6]["Normal link"] / 3
assert (by_distance.loc[2.8:, "Fisher link"] == 0).all()
assert (by_distance["Normal link"] > 0).all()
