"""What notebook 11's text says of its default results, and checks of its exact answers."""

# Prior 3 is a multivariate t, and under prior 1, ψ² is a scaled noncentral χ².
points = np.outer(observed, [0.1, 0.5, 1, 2])
student = stats.multivariate_t(np.zeros(k), beta / alpha, df=2 * alpha).logpdf(points.T)
assert np.allclose(np.diff(log_priors["Prior 3"](points)), np.diff(student), atol=1e-6)
kept = tau**2 / (tau**2 + 1 / n)
closed_form = stats.ncx2(k, n * kept * psi_hat**2, scale=kept / n)
assert stats.kstest(exact["Prior 1"] ** 2, closed_form.cdf).pvalue > 1e-6

# All four pull against the flat prior, some too little and some too much. Prior 4 is closest.
shifts = table["median"].xs("exact", level=1) - table["median"]["No prior", "r*F"]
assert table["median"].idxmax() == ("Flat prior", "r*B")
assert shifts.min() < -0.3 and shifts.max() > 0.3
assert shifts.abs().idxmin() == "Prior 4"

assert len(errors) == len(SETTINGS) * len(METHODS)
assert worst["about the mode"] < 0.01 < worst["about the estimate"] < 0.1

# In a canonical parameter, the strong matching prior is the flat prior's q_B over q_F.
centre = len(values) // 2
off = np.arange(len(values)) != centre
slope = model.loglik(fits.to_numpy(), model.y)[1][:, ~rest][:, 0]
log_dets = np.linalg.slogdet(j[:, rest][:, :, rest])[1] - np.linalg.slogdet(j[centre])[1]
ratio = slope[off] / (estimate - values[off]) * np.exp(log_dets[off])
assert np.allclose(strong[off], np.log(ratio), atol=1e-4)
assert np.abs(strong - usual).max() < np.ptp(strong) / 10

# On a level tail, each further power of 10 adds the same mass.
added = np.diff(10 ** masses.to_numpy(), axis=0) / np.diff(powers)[:, None]
assert np.allclose(added, added[-1], rtol=0.01)
