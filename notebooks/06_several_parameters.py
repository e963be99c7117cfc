# %% [markdown]
# # Several parameters: depth, centrality and regions
#
# Points in a plane have no order, so a distribution function no longer gives confidence limits.
# How can a joint prior be combined with data? Singh and Xie (2012, Section 6 and Example 4) give
# every point two p-values, one from each. They print no data, so the settings here are ours.

# %% tags=["parameters"]
# Of a normal prior with mean (0, 0) and unit variances; needs -1 < prior_correlation < 1
prior_correlation = 0.6
true_mean = [1.0, 0.0]  # of the normal population; needs len(true_mean) == 2
noise_sd = 2.0  # of each coordinate of an observation; needs noise_sd > 0
sample_size = 12  # observations; needs sample_size >= 3
draws = 1000  # from each prior, for depth; needs draws >= 10
level = 0.95  # of the regions; needs 0 < level < 1
replicates = 2000  # for coverage; needs replicates >= 1
seed = 1  # of the sample, the draws and the simulation; needs seed >= 0

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
from confdist import regions

run = compendium.start("several_parameters", globals())
sample_rng, draw_rng, study_rng = np.random.default_rng(seed).spawn(3)

# %%
covariance = [[1, prior_correlation], [prior_correlation, 1]]
prior = stats.multivariate_normal([0, 0], covariance)
sample = sample_rng.normal(true_mean, noise_sd, (sample_size, 2))


def by_hand(x):
    c = prior.pdf(x) / prior.pdf([0, 0])  # the prior's centrality
    n, gap = sample_size, x - sample.mean(axis=0)
    t2 = n * np.sum(gap @ np.linalg.inv(np.cov(sample.T)) * gap, axis=-1)
    p = stats.f.sf(t2 * (n - 2) / (2 * (n - 1)), 2, n - 2)  # Hotelling's test
    return c, p, stats.gamma.sf(-np.log(np.maximum(c * p, 1e-300)), 2)  # Fisher's link


# %% tags=["hide-input"]
# Figure: the two p-values at every point, and their combination
corners = np.array([[-3, -3], [3, 3], *stats.t.ppf([[0.002], [0.998]], 9) * stats.sem(sample)])
corners[2:] += sample.mean(axis=0)
u, v = np.linspace(corners.min(axis=0), corners.max(axis=0), 201).T
heights = by_hand(np.stack(np.meshgrid(u, v), axis=-1))
names, lines = ["Prior", "Data", "Combined"], ["--", ":", "-"]
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.7), sharex=True, sharey=True)
panels = zip([left, left, right], heights, names, lines, compendium.COLORS, strict=False)
for ax, height, name, line, color in panels:
    for least in np.linspace(1 - level, 1, 6)[:-1]:
        ax.contourf(u, v, height, [least, 2], colors=color, alpha=0.16)
    for outlined in {ax, right}:
        outlined.contour(u, v, height, [1 - level], colors=color, linestyles=line, linewidths=1.3)
    right.plot([], [], line, color=color, label=name)
right.plot(*true_mean, "x", color="black", label="True mean")
left.set(title="1. Two p-values at each point", xlabel="θ₁", ylabel="θ₂")
right.set(title="2. Multiply, and recalibrate", xlabel="θ₁")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "regions", alt="The prior's, the data's and the combined p-values, as shading.")

# %% [markdown]
# ## The recipe
#
# Replace the data's CD by the p-value $p(x)$ of the hypothesis $\theta = x$. Here that is
# Hotelling's $T^2$, and the sample's unknown covariance needs no prior. Replace the prior's
# distribution function by its **centrality** $c(x)$, the prior probability of all points that lie
# no deeper than $x$. For a prior $N(\nu, \Sigma)$ on $k$ parameters,
#
# $$c(x) = P\{\chi^2_k \ge (x - \nu)'\Sigma^{-1}(x - \nu)\},$$
#
# which in the plane is the density's share of its peak. Both are uniform at the true $\theta$, so
# the recipe of [notebook 4](04_coverage_theorem.ipynb) applies, with any link:
# $p_c(x) = G_c\big(g_c(c(x), p(x))\big)$. The paper leaves the link open. We take Fisher's, the
# product, since minus its logarithm is a gamma variable of shape 2.
#
# The region holds the points with $p_c \ge 1 - \text{level}$, outlined above, and the estimate is
# the point where $p_c$ is highest.

# %%
central, data = regions.centrality(prior), regions.hotelling(sample)
posterior = regions.combine([central, data])

x = np.array([0.5, 0.5])
run.compare({"c, p and both": (by_hand(x), [central(x), data(x), posterior(x)])}, 3)

# %% tags=["hide-input"]
# Table: estimates and areas
three = dict(zip(names, [central, data, posterior], strict=True))
rows = {name: [*p.estimate(), p.region(level).area()] for name, p in three.items()}
table = pd.DataFrame(rows, index=["θ₁", "θ₂", "area of the region"]).T
run.table(table, digits=2)

points = prior.rvs(500, random_state=draw_rng)
assert np.allclose(by_hand(points), [p(points) for p in three.values()])
ellipse = np.pi * stats.chi2.ppf(level, 2) * np.sqrt(np.linalg.det(prior.cov))
assert np.isclose(central.region(level).area(), ellipse, rtol=0.01)
assert posterior.score(posterior.estimate()) >= posterior.score(points).max()
run.record_table("regions", table)

# %% [markdown]
# ## What a test tests
#
# To test $\theta \in S$, the paper rejects when the region misses $S$. The p-value is therefore the
# largest $p_c$ in $S$. For the hypothesis that the two means are equal, walk along that line.

# %%
walk = np.linspace(-1, 1, 20_001)[:, None] * [1, 1] * (1 + 2 * np.abs(sample).max())
_, from_data, from_both = np.max(by_hand(walk), axis=1)

equal = posterior.test(lambda theta: theta[0] - theta[1], low=0, high=0)
run.compare(
    {
        "with the prior": (from_both, equal.pvalue),
        "data alone": (from_data, equal.data_pvalue),
    },
    digits=3,
)

# %% [markdown]
# The first of these tests **the hypothesis and the prior together**. Its error rate is bounded only
# on average over the prior. A hypothesis that is true, at a point that the prior finds unlikely, is
# rejected nearly always. Let both means be 5, and the data right on target:

# %%
centred = sample - sample.mean(axis=0)
surprised = regions.combine([central, regions.hotelling(centred + 5)])
surprised.test(lambda theta: theta[0] - theta[1], low=0, high=0)

# %% tags=["hide-input"]
# Table: how often each test rejects a true hypothesis
line = np.linspace(-4, 10, 281)[:, None] * [1, 1]
rates, samples_each = {}, min(replicates, 300)
for common in 0, 2, 3, 4, 5:
    ys = study_rng.normal(common, noise_sd, (samples_each, sample_size, 2))
    tests = [regions.combine([central, regions.hotelling(y)]) for y in ys]
    largest = [[p(line).max(), p.data(line).max()] for p in tests]
    rates[common] = np.mean(np.less(largest, 1 - level), axis=0)
rejected = pd.DataFrame(rates, ["with the prior", "data alone"]).T.rename_axis("both means")
run.say(
    f"The share of {samples_each} samples in which the true hypothesis θ₁ = θ₂ is rejected at the "
    f"level {1 - level:.3g}:"
)
run.table(rejected, digits=2)

if run.at_defaults:
    assert rejected.loc[5, "with the prior"] > 0.9 and (rejected["data alone"] < 0.05).all()
run.record(equal_means=equal.pvalue, equal_means_data_alone=equal.data_pvalue)
run.record_table("true_hypothesis_rejected", rejected)

# %% [markdown]
# So read the data's own p-value to judge the hypothesis. That test *is* conservative, since it
# spends two dimensions on a one-dimensional question.
#
# ## Centrality for any prior
#
# A *depth* orders points from the middle of a distribution outwards. Here are three.
#
# - **Mahalanobis**: closeness to the mean, in units of the covariance.
# - **Tukey**: the least probability of a half-plane that holds the point.
# - **Simplicial**: the probability that a triangle of three draws holds the point.
#
# For any prior we then need only draws: centrality is a point's rank in depth among them. Take two
# independent gammas of shape 2, and find one point's Tukey depth by turning a line through it.

# %%
skewed_draws, point = draw_rng.gamma(2, size=(draws, 2)), np.array([1.0, 3.0])
angles = np.linspace(0, 2 * np.pi, 3600)
beyond = np.mean((skewed_draws - point) @ [np.cos(angles), np.sin(angles)] >= 0, axis=0)

tukey = regions.depth(point, skewed_draws, "tukey")
run.compare({"Tukey depth": (beyond.min(), tukey)}, digits=3, tolerance=0.005)

# %% tags=["hide-input"]
# Figure: one point's depth, and the central regions under each depth
depths = ["Tukey", "Mahalanobis", "Simplicial"]
fig, axes = plt.subplots(2, 2, figsize=(7, 6.2), sharex=True, sharey=True)
for ax in axes.flat:
    ax.plot(*skewed_draws[:2000].T, ".", color="0.7", markersize=2)
    ax.set(xlim=(-1.5, 8), ylim=(-1.5, 8), xlabel="θ₁", ylabel="θ₂")
normal = np.array([np.cos(angles[beyond.argmin()]), np.sin(angles[beyond.argmin()])])
fewest = skewed_draws[:2000][(skewed_draws[:2000] - point) @ normal >= 0]
axes[0, 0].plot(*fewest.T, ".", color=compendium.COLORS[1], markersize=2)
axes[0, 0].axline(point, point + normal[::-1] * [1, -1], color="black", linewidth=1)
axes[0, 0].plot(*point, "o", color="black")
axes[0, 0].set_title("The emptiest half-plane")
for ax, name in zip(axes.flat[1:], depths, strict=True):
    regions.centrality(skewed_draws, name.lower()).plot([0.5, 0.9], ax=ax, label="Central")
    ax.set_title(f"{name} depth")
    ax.get_legend().remove()
for ax in axes.flat:
    ax.label_outer()
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center")
run.figure(fig, "depths", alt="Central regions of a skewed prior under three depths.")

# %% [markdown]
# Mahalanobis contours are always ellipses, and spill over values that the prior rules out. The
# other two follow the cloud's shape, the simplicial depth raggedly where draws are few. With normal
# draws, all three should give Example 4's formula, up to sampling error.

# %% tags=["hide-input"]
# Table: centrality from normal draws, against the formula
normal_draws = prior.rvs(draws, random_state=draw_rng)
from_draws = {name: regions.centrality(normal_draws, name.lower())(points) for name in depths}
gap = pd.DataFrame(from_draws).sub(central(points), axis=0).abs().mean()
run.table(gap.to_frame("mean distance from the formula"), digits=3)

assert (gap < 2 / np.sqrt(draws)).all()
run.record(gap=gap)

# %% [markdown]
# ## Coverage
#
# Draw $\theta$ from the prior, draw a sample, and ask whether the region holds $\theta$. We try
# three links, and then the skewed prior, known only through its draws. The last row swaps $T^2$ for
# the first-order likelihood ratio, which is only approximately uniform. For this model that is
# $n\log\{1 + T^2/(n - 1)\}$, referred to $\chi^2_2$. We write it in closed form for speed;
# `regions.likelihood_ratio` takes any log-likelihood.


# %%
def profile_ratio(y):
    mean, scatter = y.mean(axis=0), np.cov(y.T, ddof=0)

    def pvalue(theta):
        distance = (mean - theta) @ np.linalg.solve(scatter, mean - theta)
        return (1 + distance) ** (-len(y) / 2)

    return regions.pvalue_function(pvalue, mean, scatter / len(y))


def loglik(theta):
    squares = (sample - theta).T @ (sample - theta)
    return -sample_size / 2 * np.linalg.slogdet(squares)[1]


general = regions.likelihood_ratio(loglik, start=sample[0])
run.compare({"likelihood ratio's p-value": (profile_ratio(sample)(x), general(x))})


# %%
def coverage(centrality, truths, source=regions.hotelling, link="fisher"):
    samples = study_rng.normal(truths[:, None], noise_sd, (len(truths), sample_size, 2))
    combined = (regions.combine([centrality, source(y)], link) for y in samples)
    pairs = zip(truths, combined, strict=True)
    return np.mean([truth in p.region(level) for truth, p in pairs])


truths = prior.rvs(replicates, random_state=study_rng)
skewed = regions.centrality(skewed_draws, "tukey")
skewed_truths = study_rng.gamma(2, size=(replicates, 2))
studies = {
    "Fisher link": coverage(central, truths),
    "Normal link": coverage(central, truths, link="normal"),
    "Uniform link": coverage(central, truths, link="uniform"),
    "Skewed prior, Tukey depth": coverage(skewed, skewed_truths),
    "Likelihood ratio": coverage(central, truths, source=profile_ratio),
}

# %% tags=["hide-input"]
# Table: coverage
covered = pd.DataFrame({"coverage": studies})
covered["simulation error"] = np.sqrt(covered.coverage * (1 - covered.coverage) / replicates)
run.table(covered, digits=3)

variance = level * (1 - level)
assert np.allclose(covered.coverage.iloc[:3], level, atol=4 * np.sqrt(variance / replicates))
assert abs(covered.coverage.iloc[3] - level) < 4 * np.sqrt(variance / replicates + variance / draws)
run.record_table("coverage", covered)

# %% [markdown]
# The first three rows are exact in theory. The fourth also carries the luck of one set of
# draws. The likelihood ratio passes its small-sample error on to the region.
#
# ## Conflict, and why the link matters
#
# Slide the sample away from the prior. In one dimension the two sources pull in opposite
# directions, and there is always a point where they balance. Here the combined p-value can be
# small everywhere. We measure the slide in SDs of the sample mean's first coordinate, counting the
# variance of both the prior and the sampling.

# %% tags=["hide-input"]
# Figure: the regions under two links, at three distances
spread = np.sqrt(1 + noise_sd**2 / sample_size)
fig, axes = plt.subplots(3, 2, figsize=(7, 6.6), sharex=True, sharey=True)
areas = {}
for row, distance in zip(axes, [1, 2, 5], strict=True):
    moved = regions.hotelling(centred + np.array([distance * spread, 0]))
    for ax, link in zip(row, ["Fisher", "Normal"], strict=True):
        combined = regions.combine([central, moved], link.lower())
        region = combined.region(level)
        areas[f"{link} link", distance] = region.area()
        central.plot(level, ax=ax, linestyle="--", linewidth=1)
        moved.plot(level, ax=ax, linestyle=":", linewidth=1.4)
        combined.plot(level, ax=ax)
        size = "empty" if region.empty else f"area {region.area():.2g}"
        ax.set_title(f"{link} link, {distance} SD: {size}")
        ax.get_legend().remove()
        ax.label_outer()
    assert moved.estimate() in region  # under the normal link, always
fig.legend(ax.lines, three, loc="outside upper center", ncols=3)
run.figure(fig, "conflict", alt="Combined regions under two links as the data leave the prior.")
report = regions.combine([central, moved]).region(level)
run.say(f"At the largest distance, Fisher's link reports: *{report}*")

by_distance = pd.Series(areas).unstack(0).rename_axis("SD apart")
if run.at_defaults:
    assert by_distance.loc[5, "Fisher link"] == 0
run.record_table("areas", by_distance)

# %% [markdown]
# ## What it means
#
# Under Fisher's link the region shrinks with conflict, and then is **empty**: no value is
# compatible with both sources. If the prior is right, that happens with probability at most
# $1 - \text{level}$, so it is a test of the prior. It also means that a very small region signals
# conflict, and not precision.
#
# The normal link, so natural in one dimension, is a poor choice here. Each source equals 1 at its
# own centre, and $\Phi^{-1}(1)$ is infinite. So $p_c = 1$ at *both* centres, there is no single
# estimate, and conflict leaves two islands. Its coverage is still exact, which shows that coverage
# alone does not make a method sensible. That is why `regions.combine` defaults to Fisher's link.

# %% [markdown]
# ## Things to try
#
# **1.** Use `regions.wald` with the known covariance in place of Hotelling's test. Check that the
# combined estimate is then the Bayes posterior mean, and explain why.
#
# <details><summary>Solution</summary>
#
# In the plane each p-value is proportional to a normal density, so their product is proportional to
# the prior times the likelihood.
#
# ```python
# variance = noise_sd**2 / sample_size * np.eye(2)
# known = regions.combine([prior, regions.wald(sample.mean(axis=0), variance)])
# bayes = prior.cov @ np.linalg.solve(prior.cov + variance, sample.mean(axis=0))
# assert np.allclose(known.estimate(), bayes, atol=1e-3)
# ```
#
# </details>
#
# **2.** Set `sample_size = 4`, and watch the likelihood ratio's coverage.
#
# <details><summary>Solution</summary>
#
# It falls below 85%, while the rows that use $T^2$ stay at 95%.
#
# ```python
# assert studies["Likelihood ratio"] < 0.85 < 0.93 < studies["Fisher link"]
# ```
#
# </details>
#
# **3.** With 500 observations the prior says little. Is the combined region smaller than the data's
# own? Try `weights=[1, 10]`.
#
# <details><summary>Solution</summary>
#
# With equal weights it is larger, since the prior keeps half the voice. A small weight for the
# prior brings it back to about the data's own area.
#
# ```python
# many = regions.hotelling(sample_rng.normal(0.3, noise_sd, (500, 2)))
# equal, light = (
#     regions.combine([prior, many], weights=w).region().area() / many.region().area()
#     for w in ([1, 1], [1, 10])
# )
# assert equal > 1.4 and abs(light - 1) < 0.05
# ```
#
# </details>
#
# **4.** Test that both means are at most 0. Where is the largest p-value?
#
# <details><summary>Solution</summary>
#
# On the quadrant's edge, since the estimate lies outside it.
#
# ```python
# quadrant = posterior.test(high=[0, 0])
# print(quadrant)
# assert abs(quadrant.point.max()) < 1e-3
# ```
#
# </details>
