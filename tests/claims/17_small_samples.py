"""What notebook 17 says of its defaults and of the stored long run."""

assert teeth["mid-p"].max() <= 2 * tail < teeth["r"].max()

# The stored run is still that of today's library.
spread = np.sqrt(judged["tail"].clip(lower=1) * 100 / rerun["data sets"].clip(upper=replicates))
gap = ((rerun["tail"] - judged["tail"]).abs() / spread).max()
assert gap < 4.5, "The library has changed. Redo the long run; see studies/atlas.yml."

assert not judged["over"].any() and not long["default fails"].any()
assert [method for method in NAMES if not over[method]] == ["default"]
assert 1.5 < judged.loc[judged["class"] == "discrete", "tail"].mean() < 3
by_exact = long.loc[longer.index, "is exact"] > 99
assert by_exact.sum() == 3 and np.isinf(longer.loc[~by_exact, "growth"]).all()

# The worst errors have the causes that the text gives.
assert designs.model[larger.max(axis=1) > 90].str.endswith("_pairs").all()
assert shown.index[2] == "Common odds ratio, 20 rare-event trials"
assert larger["r*"].idxmax() == "τ² itself, 5 studies, τ² = 0"
assert shown.index[-1] == "Logit, n = 10, slope 3" and shown["no r*"].iloc[-1] > 40

# In a normal linear model, r is a function of Student's t.
known = 100 * stats.t.sf(np.sqrt(7 * np.expm1(stats.norm.isf(tail) ** 2 / 10)), 7)
assert np.allclose(tails(long, "r").loc["Normal slope, n = 10"], known, atol=0.5)

# In a 2 × 2 table, Firth's estimate adds ½ to each cell.
arms = np.array([[1.0, 0], [1, 1]])
estimate = atlas.firth(arms, np.array([[0, 7]]), 10, np.zeros(2), [True, True])[0][0, 1]
assert np.isclose(estimate, np.log(7.5 / 3.5 * 10.5 / 0.5), atol=0.01)
