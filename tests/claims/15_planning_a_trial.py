"""What notebook 15 says of its defaults."""

# A simulation of whole trials, which shares no code with the notebook's sums.
rng = np.random.default_rng(15)
truths = {"type I error": 0, "power": 0.15, "assurance": prior.rvs(200_000, rng=rng)}
for quantity, truth in truths.items():
    first = (rng.binomial(60, np.clip(0.35 + truth, 0, 1), 200_000) + 1) / 62
    second = (rng.binomial(60, 0.35, 200_000) + 1) / 62
    data_score = (first - second) / np.sqrt((first * (1 - first) + second * (1 - second)) / 62)
    pair = np.array([1 / prior.std(), (2 * 0.35 * 0.65 / 60) ** -0.5])
    total = pair[0] * stats.norm.isf(prior.cdf(0)) + pair[1] * data_score
    assert abs(np.mean(total > 1.96 * np.hypot(*pair)) - joined[quantity]) < 0.005
    assert abs(np.mean(data_score > 1.96) - alone[quantity]) < 0.005

assert 0.02 < alone["type I error"] < 0.03 and 0.18 < joined["type I error"] < 0.21
assert np.allclose([masses @ above, masses @ below], 0.025, atol=0.003)

# The textbook formula for the size of a trial with no prior gives 167.
assert abs(needed["size"].iloc[0] - (1.96 + 0.8416) ** 2 * (0.25 + 0.2275) / 0.15**2) < 10
assert needed["size"].iloc[1] < needed["size"].iloc[0] / 2

lows = [
    cd.combine([prior, trial], weights=weights(size, trust)).interval().low
    for trust in (tipping_point - 0.01, tipping_point)
]
assert lows[0] < 0 < lows[1]
