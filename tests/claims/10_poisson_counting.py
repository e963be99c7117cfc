"""What notebook 10's text says of its default results."""

# Dealing the counts out lowers the flat prior's limit, and hardly moves the other two.
assert (np.diff(limits["Flat prior"]) < -0.5).all()
assert (np.ptp(limits[["r", "r*"]].to_numpy(), axis=0) < 0.1).all()

# Measuring the acceptance breaks up the jumps, and one channel errs on the safe side.
assert np.diff(measured).min() > np.diff(all_known).min() / 5
assert min(all_known.min(), measured.min()) > level

# The simulation agrees with the exact sum.
one = curves.loc["1 channel", "Flat prior"]
assert np.allclose(one, np.interp(one.index, true_signals, measured), atol=3 * se)

assert flat["1 channel"] > level - 3 * se > flat["4 channels"]
assert flat["1 channel"] > flat["3 channels"]
assert split["Flat prior"][1] > level > split["Flat prior"][4] > 0.8 > split["Flat prior"][8]
assert (abs(split[["r", "r*"]] - level) < 3 * se).all(axis=None)
assert not curves.failed.any() and not split.failed.any()
