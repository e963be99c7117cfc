"""What the notebook on logistic regression says of its defaults."""

candidates = fitted.round(2)[fitted.round(2).isin([0.86, 0.51, 0.21])]
assert candidates.to_dict() == {33: 0.51, 39: 0.21, 49: 0.51, 57: 0.86}

# The flat prior pushes a high probability up, and the other two pull it down.
assert (corrections.flat > 0).all() and (corrections[["rstar", "matching"]] < 0).all(axis=None)
for row, side in (57, "right"), (39, "left"):
    assert studies[row][side].flat > studies[row][side].r > 2 * tail
assert worst.rstar < 0.005 and worst.matching < 0.005

# The stored studies agree with this run.
for row, study in studies.items():
    for name in tails:
        method, side = name.split("_")
        noise = study[f"{side}_se"][method] * np.sqrt(1 + replicates / placebo.replicates[row])
        assert abs(placebo.loc[row, name] - study[side][method]) < 5 * noise
    for (method, side), share in study[SIDES].stack().items():
        stored = long_run.computed[f"{fitted[row]:.2f}", method, side]
        assert abs(stored - share) < 5 * study[f"{side}_se"][method]

# The long run: only the matching prior disagrees, chiefly in one entry.
assert joint["p-value"].drop("matching").min() > 0.1 and joint["p-value"].matching < 0.01
assert long_run.z["0.21", "matching", "left"] ** 2 > joint["χ²"].matching / 2
assert 2.5 < abs(long_run.z["0.86", "rstar", "left"]) < 3
# The placebo: our rows fit best, most fail, and another passes.
assert len(placebo) == 77 and (ranks["its rank by fit"] == 1).all()
assert ranks["rows that pass, of 77"].between(2, 77 // 2).all()

# The ED50: even in our design, lopsided in the other, and even again as a probability.
assert np.allclose(own.left, own.right, atol=0.005)
assert (searched.left > 5 * searched.right).all()
assert np.allclose(searched.center, halfway.center, atol=1e-4)
assert abs(halfway.left["r*F"] - halfway.right["r*F"]) < 0.005

# A miss that has changed sides has a negative slope, and a probability that is too low.
assay = cd.Fit(Logistic(pd.DataFrame({"dose": weak[0]}), np.isin(np.arange(18), [1, 3, 8])))
at_truth = probability_at({"dose": 1.25 / 1.5})
assert assay.estimates["dose"] < 0
assert assay.confidence(at_truth, "r").cdf(0.5) > 0.975
assert assay.profile(ed50, 1.25 / 1.5).r.iloc[0] < -1.96
try:
    assay.posterior(ed50)
except ValueError as refusal:
    assert "either sign" in str(refusal)
else:
    raise AssertionError("The posterior in two parts was not refused.")
