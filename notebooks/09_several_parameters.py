# %% [markdown]
# # Several parameters: depth, centrality and regions
#
# Points in a plane have no order, so a distribution function no longer gives confidence limits.
# How can a joint prior be combined with data?
#
# **The published result** (Singh and Xie 2012, Section 6 and Example 4). Replace the data's CD by
# the p-value $p(x)$ of the hypothesis $\theta = x$. Replace the prior's distribution function by
# its **centrality** $c(x)$, the prior probability of all points that lie no deeper than $x$. Both
# are uniform at the true $\theta$, so the recipe of [notebook 7](07_coverage_theorem.ipynb)
# applies, with any link $g_c$:
#
# $$p_c(x) = G_c\big(g_c(c(x), p(x))\big).$$
#
# For a prior $N(\nu, \Sigma)$ on $k$ parameters,
# $c(x) = P\{\chi^2_k \ge (x - \nu)'\Sigma^{-1}(x - \nu)\}$, for any affine-invariant depth. The
# paper gives no data, and leaves the choice of $g_c$ open, so the settings here are ours.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
from confdist import regions

# %% tags=["parameters"]
prior_correlation = 0.6  # of a normal prior with mean (0, 0) and unit variances
true_mean = [1.0, 0.0]  # of the normal population
noise_sd = 2.0  # of each coordinate of an observation
sample_size = 12  # observations
draws = 1000  # from each prior, for depth
level = 0.95  # of the regions
replicates = 2000  # for coverage
seed = 1  # of the sample, the draws and the simulation

# %%
run = compendium.start("several_parameters", globals())
sample_rng, draw_rng, study_rng = np.random.default_rng(seed).spawn(3)
covariance = np.array([[1, prior_correlation], [prior_correlation, 1]])
prior = stats.multivariate_normal([0, 0], covariance)

# %% [markdown]
# ## Centrality
#
# A *depth* orders points from the middle of a distribution outwards. Here are three.
#
# - **Mahalanobis**: closeness to the mean, in units of the covariance.
# - **Tukey**: the least probability of a half-plane that holds the point.
# - **Simplicial**: the probability that a triangle of three draws holds the point.
#
# In the plane, Example 4's $\chi^2_2$ tail is just $e^{-d^2/2}$, at Mahalanobis distance $d$.

# %%
central = regions.centrality(prior)

points = prior.rvs(500, random_state=draw_rng)
assert np.allclose(central(points), prior.pdf(points) / prior.pdf([0, 0]))

# %% [markdown]
# For any other prior we need only draws: centrality is then a point's rank in depth among them.
# With normal draws, all three depths should give Example 4's formula, up to sampling error.

# %%
normal_draws = prior.rvs(draws, random_state=draw_rng)
depths = ["Mahalanobis", "Tukey", "Simplicial"]
from_draws = {name: regions.centrality(normal_draws, name.lower()) for name in depths}
gap = pd.Series(
    {name: np.abs(c(points) - central(points)).mean() for name, c in from_draws.items()}
)

assert (gap < 2 / np.sqrt(draws)).all()
run.record(gap=gap)
run.table(gap.to_frame("mean distance from the formula"), digits=3)

# %% [markdown]
# For a skewed prior they differ. Mahalanobis contours are always ellipses, and spill over values
# that the prior rules out. The other two follow the cloud's shape, the simplicial depth raggedly
# where draws are few. Here the prior is two independent gammas of shape 2.

# %%
skewed_draws = draw_rng.gamma(2, size=(draws, 2))
fig, axes = plt.subplots(1, 3, figsize=(10, 3.6), sharex=True, sharey=True)
for ax, name in zip(axes, depths, strict=True):
    ax.plot(*skewed_draws[:2000].T, ".", color="0.7", markersize=2)
    regions.centrality(skewed_draws, name.lower()).plot([0.5, 0.9], ax=ax, label="Central")
    ax.set_title(f"{name} depth")
    ax.get_legend().remove()
    ax.label_outer()
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center")
run.figure(fig, "depths", alt="Central regions of a skewed prior under three depths.")

# %% [markdown]
# ## The combined region
#
# The data are a normal sample with unknown covariance, so Hotelling's $T^2$ gives exact p-values
# for the mean. The three nuisance parameters need no prior. We combine by Fisher's link, the
# product $u = c(x)\,p(x)$, for which $G_c(u) = u(1 - \log u)$.

# %%
sample = sample_rng.normal(true_mean, noise_sd, (sample_size, 2))
data = regions.hotelling(sample)
posterior = regions.combine([central, data])

product = central(points) * data(points)
assert np.allclose(posterior(points), stats.chi2.sf(-2 * np.log(product.clip(1e-300)), 4))

# %% [markdown]
# The region holds the points with $p_c \ge 1 - \text{level}$, and the estimate is the point where
# $p_c$ is highest.

# %%
three = {"Prior": central, "Data": data, "Combined": posterior}
rows = {name: [*p.estimate(), p.region(level).area()] for name, p in three.items()}
table = pd.DataFrame(rows, index=["θ₁", "θ₂", "area of the region"]).T

ellipse = np.pi * stats.chi2.ppf(level, 2) * np.sqrt(np.linalg.det(covariance))
assert np.isclose(central.region(level).area(), ellipse, rtol=0.01)
assert posterior.score(posterior.estimate()) >= posterior.score(points).max()
run.record_table("regions", table)
run.table(table, digits=2)

# %%
fig, ax = plt.subplots(figsize=(6.5, 4.6))
for (name, p), line, color in zip(three.items(), ["--", ":", "-"], compendium.COLORS, strict=False):
    p.plot(level, ax=ax, label=name, linestyle=line, color=color)
    ax.plot(*p.estimate(), "o", color=color, markersize=5)
ax.plot([], [], "o", color="black", markersize=5, label="Estimate")
ax.plot(*true_mean, "x", color="black", label="True mean")
ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
run.figure(fig, "regions", alt="The prior's, the data's and the combined region, with estimates.")

# %% [markdown]
# ## Testing a region
#
# To test $\theta \in S$, reject when the confidence region misses $S$. The p-value is therefore the
# largest $p_c$ in $S$. Take the hypothesis that the two means are equal, and check the search
# against a walk along that line.

# %%
equal = posterior.test(lambda theta: theta[0] - theta[1], low=0, high=0)

walk = np.linspace(-1, 1, 20_001) * (1 + 2 * np.abs(sample).max())
assert np.isclose(equal.pvalue, posterior(np.column_stack([walk, walk])).max(), atol=1e-3)
run.record(equal_means=equal.pvalue)
run.say(
    f"The p-value for θ₁ = θ₂ is {equal.pvalue:.3f}, reached where both are {equal.point[0]:z.2f}. "
    "The test is conservative, since it spends two dimensions on a one-dimensional question."
)

# %% [markdown]
# ## Coverage
#
# Draw $\theta$ from the prior, draw a sample, and ask whether the region holds $\theta$. We try
# three links, and then a skewed prior known only through its draws. The last row swaps $T^2$ for
# the first-order likelihood ratio, which is only approximately uniform. For this model that is
# $n\log\{1 + T^2/(n - 1)\}$, referred to $\chi^2_2$. We write it in closed form for speed, and
# check that against `regions.likelihood_ratio`, which takes any log-likelihood.


# %%
def profile_ratio(y):
    mean, scatter = y.mean(axis=0), np.cov(y.T, ddof=0)

    def pvalue(theta):
        return (1 + (mean - theta) @ np.linalg.solve(scatter, mean - theta)) ** (-len(y) / 2)

    return regions.pvalue_function(pvalue, mean, scatter / len(y))


def loglik(theta):
    return -sample_size / 2 * np.linalg.slogdet((sample - theta).T @ (sample - theta))[1]


general = regions.likelihood_ratio(loglik, start=sample[0])
assert np.allclose(profile_ratio(sample)(points), general(points), atol=1e-6)


# %%
def coverage(centrality, truths, source=regions.hotelling, link="fisher"):
    samples = study_rng.normal(truths[:, None], noise_sd, (len(truths), sample_size, 2))
    combined = (regions.combine([centrality, source(y)], link) for y in samples)
    share = np.mean([x in p.region(level) for x, p in zip(truths, combined, strict=True)])
    return share, np.sqrt(share * (1 - share) / len(truths))


# %%
truths = prior.rvs(replicates, random_state=study_rng)
skewed_truths = study_rng.gamma(2, size=(replicates, 2))
studies = {
    "Fisher link": coverage(central, truths),
    "Normal link": coverage(central, truths, link="normal"),
    "Uniform link": coverage(central, truths, link="uniform"),
    "Skewed prior, Tukey depth": coverage(regions.centrality(skewed_draws, "tukey"), skewed_truths),
    "Likelihood ratio": coverage(central, truths, source=profile_ratio),
}
covered = pd.DataFrame(studies, index=["coverage", "simulation error"]).T

variance = level * (1 - level)
assert np.allclose(covered.coverage.iloc[:3], level, atol=4 * np.sqrt(variance / replicates))
assert abs(covered.coverage.iloc[3] - level) < 4 * np.sqrt(variance / replicates + variance / draws)
run.record_table("coverage", covered)
run.table(covered, digits=3)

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

# %%
spread = np.sqrt(1 + noise_sd**2 / sample_size)
fig, axes = plt.subplots(2, 3, figsize=(10, 5.6), sharex=True, sharey=True)
areas = {}
for column, distance in zip(axes.T, [1, 2, 5], strict=True):
    moved = regions.hotelling(sample - sample.mean(axis=0) + [distance * spread, 0])
    for ax, link in zip(column, ["Fisher", "Normal"], strict=True):
        combined = regions.combine([central, moved], link.lower())
        areas[f"{link} link", distance] = combined.region(level).area()
        central.plot(level, ax=ax, linestyle="--", linewidth=1)
        moved.plot(level, ax=ax, linestyle=":", linewidth=1.4)
        combined.plot(level, ax=ax)
        empty = ": empty" if combined.region(level).empty else ""
        ax.set_title(f"{link} link, {distance} SD apart{empty}")
        ax.get_legend().remove()
        ax.label_outer()
    assert moved.estimate() in combined.region(level)  # under the normal link, always
fig.legend(ax.lines, three, loc="outside upper center", ncols=3)
run.figure(fig, "conflict", alt="Combined regions under two links as the data leave the prior.")

# %%
by_distance = pd.Series(areas).unstack(0).rename_axis("SD apart")
if run.at_defaults:
    assert by_distance.loc[5, "Fisher link"] == 0
run.record_table("areas", by_distance)
run.say("The combined regions have these areas:")
run.table(by_distance, digits=3)
report = regions.combine([central, moved]).region(level)
run.say(f"At the largest distance, Fisher's link reports: *{report}*")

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
#
# ## Things to try
#
# - Replace `regions.hotelling(sample)` by `regions.wald` with the known covariance. Check that the
#   combined estimate is then the Bayes posterior mean, and explain why from $e^{-d^2/2}$.
# - Set `sample_size = 4`, and watch the likelihood ratio's coverage.
# - Set `sample_size = 500`. The prior now says little, and equal weights make the combined region
#   larger than the data's. Pass `weights=[1, 10]` to `regions.combine`.
# - Test a quadrant, with `posterior.test(high=[0, 0])`.
