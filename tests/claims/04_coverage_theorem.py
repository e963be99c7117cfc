"""What notebook 4 says, at its defaults."""


def is_uniform(u):
    return stats.kstest(u, "uniform").pvalue > 1e-4


assert np.allclose(combined, by_link["normal"])
assert all(is_uniform(u) for u in by_link.values())
assert abs(np.corrcoef(u1, u2)[0, 1]) < 4 / np.sqrt(replicates)

# Every shaded region has the same area. One source alone can reject only where the text says so.
midpoints = (np.arange(500) + 0.5) / 500
for name in links:
    height = link_at(*np.reshape(np.meshgrid(midpoints, midpoints), (2, -1)), name.lower())
    assert np.allclose([np.mean(height < 0.025), np.mean(height > 0.975)], 0.025, atol=0.001), name
alone = {name: link_at([1e-12, 1 - 1e-12], [0.5, 0.5], name.lower()) for name in links}
assert {name for name in links if alone[name][0] < 0.025} == {"normal", "Laplace", "Fisher"}
assert {name for name in links if alone[name][1] > 0.975} == {"normal", "Laplace"}

# A wrong prior shifts the combined score by a known amount.
assert is_uniform(ndtr(ndtri(wrong) + wrong_prior_shift * w1 / np.hypot(w1, w2)))
assert broken["Wrong prior"].right > 15 and broken["Wrong prior"].left < 1
assert not is_uniform(estimated) and broken["Weight 1/SE"].center < 94.2
assert abs(broken["Weight 1/SE, widened"].center - 95) < 0.4

for i in range(3):  # "widened" is what combine does by default
    center = theta[i] - (theta[i] - estimate[i]) / true_se[i]
    source = cd.student_t(estimate=center, se=se[i] / true_se[i], df=n - 1)
    assert np.isclose(cd.combine([stats.norm(0, prior_sd), source]).cdf(theta[i]), widened[i])

noise = 100 * np.sqrt(0.95 * 0.05 / slow_replicates)
assert abs(nearly["Signed rank"].center - 95) < 3 * noise < 95 - nearly["Plain bootstrap"].center
assert nearly["Studentised bootstrap"].left - 2.5 < (nearly["Plain bootstrap"].left - 2.5) / 2
