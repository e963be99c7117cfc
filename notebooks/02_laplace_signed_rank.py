# %% [markdown]
# # A prior without a likelihood: the signed-rank test
#
# A sample comes from a symmetric distribution of unknown shape, and we have a prior for its centre
# $\mu$. Bayes' formula needs a likelihood, and so a prior over all symmetric distributions. Singh
# and Xie (2012, Example 2) use the prior on $\mu$ alone, with the p-values of Wilcoxon's test. The
# paper does not list its 18 Laplace values, so **ours are a fresh seeded sample**.

# %% tags=["parameters"]
sample_size = 18  # observations; needs 2 <= sample_size <= 300
true_center = 0.0  # of the Laplace population, whose scale is 1
prior_mean = 0.5  # of the normal prior
prior_sd = 0.5  # of the normal prior; needs prior_sd > 0
level = 0.95  # of the intervals; needs 0 < level < 1
seed = 1  # of the sample; needs seed >= 0

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats

import compendium
import confdist as cd

run = compendium.start("laplace_signed_rank", globals())
blue, orange, green = compendium.COLORS[:3]

# %%
rng = np.random.default_rng(seed)
sample = rng.laplace(true_center, 1, sample_size)
i, j = np.triu_indices(sample_size)
walsh = np.sort(sample[i] + sample[j]) / 2  # the average of every pair

null = np.ones(1)  # each rank enters the rank sum on the toss of a coin
for rank in range(1, sample_size + 1):
    null = (np.pad(null, (0, rank)) + np.pad(null, (rank, 0))) / 2

# %% tags=["hide-input"]
# Figure: from the null distribution to a confidence distribution
below = np.searchsorted(walsh, true_center, side="right")
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.1))
left.stairs(null, np.arange(null.size + 1) - 0.5)
left.stairs(null[: below + 1], np.arange(below + 2) - 0.5, fill=True, color=orange)
left.set(title="The test at one value", xlabel="Averages below it", ylabel="Null probability")
right.step(walsh, null.cumsum()[1:], where="post")
right.plot(walsh, np.full(walsh.size, -0.05), "|", color="black", alpha=0.4)
right.plot(true_center, null.cumsum()[below], "o", color=orange)
right.set(title="The test at every value", xlabel="Centre μ", ylabel="p-value")
right.set_xlim(np.quantile(walsh, [0.1, 0.9]))
run.figure(fig, "steps", alt="One p-value is a tail area, and all of them form a staircase.")

# %% [markdown]
# ## A test at every value is a distribution
#
# Let $H_2(x)$ be the p-value for $\mu \le x$ against $\mu > x$. The signed-rank statistic counts
# the Walsh averages $(y_i + y_j)/2$, $i \le j$, that lie below $x$. The shaded area on the left is
# the dot on the right. As $x$ grows, $H_2$ climbs to 1 in steps, one at each average.
#
# ## The Laplace link
#
# Write $H_1$ for the prior's distribution function, and $F_0$ for the standard Laplace one. Turn
# each source into a Laplace score $F_0^{-1}(H_i)$, add the two, and apply the distribution
# function $G_c$ of a sum of two Laplace variables, which is symmetric about 0:
#
# $$H_c(\mu) = G_c\big(F_0^{-1}(H_1(\mu)) + F_0^{-1}(H_2(\mu))\big), \qquad
# G_c(x) = 1 - \tfrac12\left(1 + \tfrac x2\right)e^{-x} \quad (x \ge 0).$$
#
# The link is a choice about how to pool evidence. That our population is also Laplace is never
# used. A discrete p-value is a little too large on average, which would push the result one way.
# So we combine the **mid-p value**, which counts half the probability of the observed statistic.


# %%
def laplace_link(u1, u2):
    total = stats.laplace.ppf(u1) + stats.laplace.ppf(u2)
    tail = (1 + np.abs(total) / 2) * np.exp(-np.abs(total)) / 2
    return np.where(total < 0, tail, 1 - tail)


at = sample.mean()  # any value will do
count = np.sum(walsh <= at)
p = null[: count + 1].sum()
by_hand = laplace_link(stats.norm.cdf(at, prior_mean, prior_sd), p - null[count] / 2)

# %%
prior, data = cd.normal(prior_mean, prior_sd), cd.signed_rank(sample)
posterior = cd.combine([prior, data], link="laplace", weights=[1, 1])
run.compare(
    {
        "p-value at the sample mean": (p, data.cdf(at)),
        "CD posterior there": (by_hand, posterior.cdf(at)),
        "Hodges–Lehmann estimate": (np.median(walsh), data.median()),
    }
)

# %% [markdown]
# ## Figure 1
#
# A step function has no density, so panel (b) needs a smoothing. We replace each step by a normal
# bump, whose standard deviation is half that of the steps' distribution, and shrink the whole to
# keep its variance. The slight corners that remain are the Laplace link's own, at the sources'
# medians. Panel (c) and the intervals use the steps themselves.

# %% tags=["hide-input"]
# Figure: the paper's Figure 1, on our sample
heights = (null[1:] + null[:-1]) / 2  # of the mid-p value's steps
middle = np.average(walsh, weights=heights)
width = np.sqrt(np.average((walsh - middle) ** 2, weights=heights)) / 2
centres = middle + (walsh - middle) * np.sqrt(1 - 1 / 4)
ends = [*prior.interval(0.999), middle - 7 * width, middle + 7 * width]
x = np.union1d(np.linspace(min(ends), max(ends), 600), middle + width * np.linspace(-6, 6, 101))
smooth = np.average(special.ndtr((x[:, None] - centres) / width), axis=1, weights=heights)
smooth_cdfs = [prior.cdf(x), smooth]
smooth_cdfs.append(laplace_link(*np.clip(smooth_cdfs, 1e-15, 1 - 1e-15)))

curves = {"Prior": prior, "Signed rank": data, "CD posterior": posterior}
fig, axes = plt.subplot_mosaic("ab;cc", figsize=(7, 5.6))
(quantiles, ordered), (slope, intercept, _) = stats.probplot(sample)
axes["a"].plot(quantiles, intercept + slope * quantiles, color="0.6", linewidth=1)
axes["a"].plot(quantiles, ordered, "o", color=orange, markersize=4)
for (name, H), cdf, line in zip(curves.items(), smooth_cdfs, ["--", ":", "-"], strict=True):
    axes["b"].plot(x, np.gradient(cdf, x), line)
    axes["c"].plot(x, H.cdf(x), line, label=name)
axes["a"].set(title="(a) Normal quantile plot", xlabel="Normal quantile", ylabel="Observation")
axes["b"].set(title="(b) Densities, smoothed", xlabel="Centre μ", ylabel="Density")
axes["c"].set(title="(c) Distribution functions", xlabel="Centre μ", ylabel="H(μ)")
axes["c"].legend()
run.figure(fig, "figure_1", alt="The sample, then prior, signed-rank CD and CD posterior.")

# %% tags=["hide-input"]
# Table: the three intervals
rows = {name: [H.median(), *H.interval(level)] for name, H in curves.items()}
table = pd.DataFrame(rows, index=["median", "low", "high"]).T
table["length"] = table.high - table.low
run.table(table, digits=3)
run.say(
    f"No step of the data's distribution is higher than {null.max():.3f}, which bounds how far it "
    "is from an exact CD. In panel (b), the smoothing moves it by at most "
    f"{np.abs(smooth - data.cdf(x)).max():.2f}."
)

assert np.allclose(data.cdf((walsh[1:] + walsh[:-1]) / 2), null.cumsum()[1:-1])
test = stats.wilcoxon(sample - prior_mean, alternative="greater", method="exact")
assert np.isclose(data.cdf(prior_mean), test.pvalue)
medians = [prior_mean, walsh[(walsh.size - 1) // 2], walsh[walsh.size // 2]]
assert min(medians) - 1e-6 <= posterior.median() <= max(medians) + 1e-6
run.record_table("intervals", table)

# %% [markdown]
# A prior need not shorten the interval. Unit weights give a wide prior as much voice as the data,
# and where the two disagree the result can be longer than the data's own. What is promised is
# coverage, on average over the prior, which [notebook 4](04_coverage_theorem.ipynb) checks.
#
# ## Why that link? Bahadur efficiency
#
# The paper picks the Laplace link for its *Bahadur optimality*: as evidence grows, no link rejects
# a wrong value faster. There is a speed limit. Any link rises in both arguments, so
# $H_c \ge H_1 H_2$, and likewise for the upper tails. The ratio $\log H_c / \log(H_1 H_2)$ is
# therefore at most 1, and its limit is the link's efficiency.
#
# Take two normal sources centred on the truth, from $n$ and $9n$ observations, and a wrong value
# half a standard deviation to either side. No link is told which source is the stronger.


# %%
def efficiency(link, n):
    weak, strong = cd.normal(0, n**-0.5), cd.normal(0, (9 * n) ** -0.5)
    both = cd.combine([weak, strong], link, weights=[1, 1])
    return (
        both.logcdf(-0.5) / (weak.logcdf(-0.5) + strong.logcdf(-0.5)),
        both.logsf(0.5) / (weak.logsf(0.5) + strong.logsf(0.5)),
    )


# %% tags=["hide-input"]
# Figure: each link's efficiency as n grows
sizes = np.geomspace(1, 3000, 15)
links = {"Laplace": "-", "Normal": "--", "Fisher": "-.", "Uniform": ":"}
ratios = {name: np.array([efficiency(name.lower(), n) for n in sizes]) for name in links}
fig, axes = plt.subplots(1, 2, figsize=(7, 3.3), sharey=True)
for side, (ax, title) in enumerate(zip(axes, ["A value too low", "A value too high"], strict=True)):
    for name, line in links.items():
        ax.semilogx(sizes, ratios[name][:, side], line, label=name)
    ax.set(title=title, xlabel="n", ylim=(0, 1.03))
axes[0].set_ylabel("Share of the speed limit")
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
run.figure(fig, "bahadur", alt="Only the Laplace link reaches an efficiency of 1 on both sides.")

limits = {"Laplace": [1, 1], "Normal": [0.8, 0.8], "Fisher": [1, 0.2], "Uniform": [0.2, 0.2]}
assert all(np.allclose(ratios[name][-1], limits[name], atol=0.01) for name in links)

# %% [markdown]
# Only the Laplace link tends to 1 on both sides. Fisher's does so on one, and the normal link stops
# at $(1 + 3)^2 / \{2(1 + 9)\} = 0.8$. With the right weights the normal link would reach 1 here
# too; the Laplace link needs none. This is a fact about far tails, and not about the length of a
# 95% interval.
#
# ## The division of labor: a quantile
#
# The paper's introduction argues that a question about one quantile should not need a model of the
# whole population. Let $\theta$ be the upper quartile, with the same prior. The number of
# observations below $\theta$ is binomial whatever the population, so it gives a CD. For contrast,
# take a Bayesian who has that prior too, but completes it in the convenient way: a normal
# population, with $d\sigma/\sigma$. Each function returns its posterior's mass below $\theta$.


# %%
def cd_posterior(theta, y):
    below = np.sum(y <= theta, axis=1, keepdims=True)
    law = stats.binom(y.shape[1], 0.75)
    mid_p = law.cdf(below) - law.pmf(below) / 2
    return laplace_link(prior.cdf(theta), mid_p).ravel()


def normal_bayes(theta, y):
    n, s = y.shape[1], y.std(axis=1, ddof=1, keepdims=True)
    sigma = s * np.geomspace(0.5, 2, 61)  # given σ all is normal; then sum over σ
    guess = y.mean(axis=1, keepdims=True) + stats.norm.ppf(0.75) * sigma
    variance = prior_sd**2 + sigma**2 / n
    share = prior_sd**2 / variance
    mean, sd = prior_mean + share * (guess - prior_mean), sigma * np.sqrt(share / n)
    log_weight = stats.norm.logpdf(guess, prior_mean, np.sqrt(variance))
    log_weight -= (n - 1) * (np.log(sigma) + (s / sigma) ** 2 / 2)
    weight = special.softmax(log_weight, axis=1)
    return np.sum(weight * stats.norm.cdf(theta, mean, sd), axis=1)


# %% tags=["hide-input"]
# Table: coverage for three populations, with θ drawn from the prior
populations = {"Normal": stats.norm(), "Laplace": stats.laplace(), "Exponential": stats.expon()}
methods = {"CD posterior": cd_posterior, "Bayes, normal model": normal_bayes}
trials, rows = 4000, {}
for name, population in populations.items():
    theta = rng.normal(prior_mean, prior_sd, (trials, 1))
    y = theta + population.rvs((trials, 100), random_state=rng) - population.ppf(0.75)
    rows[name] = {k: np.mean(np.abs(f(theta, y) - 0.5) <= level / 2) for k, f in methods.items()}
quartile = pd.DataFrame(rows).T.rename_axis("population")
error = np.sqrt(level * (1 - level) / trials)
run.say(
    f"The coverage of {100 * level:g}% intervals, from {trials:,} samples of 100 "
    f"(simulation error {error:.3f} at that level):"
)
run.table(quartile, digits=3)

assert abs(quartile.loc["Normal", "Bayes, normal model"] - level) < 4 * error
if run.at_defaults:
    assert np.allclose(quartile["CD posterior"], level, atol=4 * error)
    assert (quartile["Bayes, normal model"].iloc[1:] < 0.85).all()
run.record_table("quartile", quartile)

# %% [markdown]
# ## What it means
#
# Any test that can be run at every value of a parameter can receive a prior on that parameter.
# Here the nuisance parameter is a whole unknown distribution, and it needed no prior at all. Bayes
# covers when its model of the population is right, and a richer model would mend the other rows:
# that is the labor which the CD posterior is spared. Its price is discreteness, which fades as the
# sample grows.

# %% [markdown]
# ## Things to try
#
# **1.** Set `sample_size = 5`. The test alone can reject nothing at 95%, so its interval is the
# whole line. What does the CD posterior give?
#
# <details><summary>Solution</summary>
#
# A finite interval. The test's score is bounded, but the prior's is not.
#
# ```python
# assert np.isinf(data.interval()).all() and np.ptp(posterior.interval()) < 3
# ```
#
# </details>
#
# **2.** Add 100 to the largest observation. Compare the change with that in `cd.student_t`.
#
# <details><summary>Solution</summary>
#
# The largest value keeps its rank, so the signed-rank interval hardly moves. The $t$ interval
# becomes more than ten times as long.
#
# ```python
# spoilt = sample + 100 * (sample == sample.max())
# rank, t = (
#     np.ptp(source(spoilt).interval()) / np.ptp(source(sample).interval())
#     for source in (cd.signed_rank, cd.student_t)
# )
# assert rank < 1.2 and t > 10
# ```
#
# </details>
#
# **3.** Move the prior's mean to 10. Which source wins so severe a conflict?
#
# <details><summary>Solution</summary>
#
# The prior. The rank test's p-value is never below $2^{-n}$, while the prior's tail has no floor.
# The result lies beyond every observation, and `conflict` gives the warning.
#
# ```python
# strained = cd.combine([cd.normal(10, prior_sd), data], "laplace", [1, 1])
# assert strained.interval().low > sample.max() and strained.conflict < 0.001
# ```
#
# </details>
