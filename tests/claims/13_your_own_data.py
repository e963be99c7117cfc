"""What notebook 13 says of its defaults."""

from scipy import optimize

others = np.column_stack([np.ones(len(frame)), frame[["aged", "stage", "grade", "xray"]]])


def deviance(acid):
    def given(nuisance):
        eta = others @ nuisance + acid * frame.acid.to_numpy()
        return 2 * np.sum(np.logaddexp(0, eta) - frame.r.to_numpy() * eta)

    return optimize.minimize(given, np.zeros(5)).fun


# At each end of the r interval, the deviance is up by the χ² quantile.
rises = [deviance(end) - fit.deviance for end in curves["r"].interval(level)]
assert np.allclose(rises, stats.chi2.ppf(level, 1), atol=1e-4)

for table in coverage, under_prior:
    assert (table.loc["default", ["left", "right"]] - tail).abs().max() < 0.02
