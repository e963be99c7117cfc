"""What notebook 12's text says of its default results."""

# The matching posterior is the one that a long Metropolis run also gives, and is near the CD one.
found = intervals.loc["Urine"]
assert np.allclose(found.loc["Bayes, matching"], [0.340, 0.641, 1.003], atol=0.006)
shifts = found["median"] - found["median"]["CD, r*"]
assert shifts["Bayes, flat"] > 5 * abs(shifts["Bayes, matching"])

distance = {name: (t[["left", "right"]] - tail).abs().max(axis=1) for name, t in errors.items()}
assert distance["Urine"][["CD, r*", "Bayes, matching"]].max() < 0.007
assert distance["Urine"][["CD, r", "Bayes, flat"]].min() > 0.015
assert distance["Trial"].max() < 0.005
assert distance["Counting"]["CD, r*"] < 0.007
assert distance["Counting"][["CD, Wald", "Bayes, flat"]].min() > 0.015
assert distance["Urine"]["CD, Wald"] < 0.01

assert (abs(rules.loc["Fixed beforehand", ["left", "right"]] - tail) < 0.007).all()
assert rules.left["1/SE"] - 0.005 > tail > rules.right["1/SE"] + 0.005

# r*_B is close to each sampled posterior, and least so for the matching one.
off = np.abs(checks[labels] - points)
assert (off.drop("Urine, matching") < [0.003, 0.01, 0.003]).all(axis=None)
assert (off.loc["Urine, matching"] < [0.006, 0.03, 0.006]).all()
