# %% [markdown]
# # A prior without a likelihood: the signed-rank test
#
# A sample comes from a population that is symmetric about some centre $\mu$, and we know nothing
# else about its shape. We have a prior for $\mu$. Can we use it?
#
# Bayes' formula needs a likelihood, and the likelihood depends on the unknown shape. A Bayesian
# must either assume a shape, or put a prior on all symmetric distributions. The recipe of
# [notebook 1](01_normal_mean.ipynb) needs only a confidence distribution (CD) for $\mu$. In their
# Example 2, Singh and Xie (2012) get one from a test that works for any symmetric population.
#
# Their 18 observations came from the *Laplace* distribution, whose density $e^{-|x|}/2$ has a sharp
# peak and longer tails than the normal. They do not list the values, so **we draw our own sample**.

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

# %% [markdown]
# ## A test at every value gives a distribution
#
# In notebook 0, the height of a CD at $x$ was the p-value for testing $\mu \le x$ against
# $\mu > x$. We can turn that round. Take any such test, run it at every $x$, and call the p-value
# $H_2(x)$. A p-value is uniform when the tested value is the true one. So if $H_2$ rises from 0 to
# 1 as $x$ grows, it is a CD.
#
# We use Wilcoxon's **signed-rank test**. To test the value $x$, rank the observations by their
# distance from $x$, from 1 for the nearest to $n$ for the furthest. Then add up the ranks of those
# that lie below $x$. A small sum is evidence that the centre is above $x$.
#
# If $x$ is the true centre, each observation is as likely to lie below it as above it, whatever its
# distance. So each rank enters the sum on the toss of a fair coin, and the population's shape plays
# no part. We can build the sum's distribution one coin at a time: each new rank either leaves the
# sum alone, or adds itself to it.

# %%
null = np.ones(1)  # null[k] will be the chance that the rank sum is k
for rank in range(1, sample_size + 1):
    unchanged, increased = np.pad(null, (0, rank)), np.pad(null, (rank, 0))
    null = (unchanged + increased) / 2

# %% [markdown]
# There is a short cut to the rank sum at every $x$. Average each pair of observations, including
# each observation with itself. These are the **Walsh averages**, and the rank sum at $x$ equals the
# number of them that lie below $x$. (An observation below $x$ with rank $k$ is further from $x$
# than $k - 1$ others. Its averages with those, and with itself, are $k$ averages below $x$.)
#
# The p-value is the chance of a rank sum as small as the one observed.

# %%
rng = np.random.default_rng(seed)
sample = rng.laplace(true_center, 1, sample_size)
i, j = np.triu_indices(sample_size)  # every pair with i ≤ j
walsh = np.sort(sample[i] + sample[j]) / 2


def rank_sum(x):
    return np.searchsorted(walsh, x, side="right")  # how many averages are at most x


def p_value(x):
    return null.cumsum()[rank_sum(x)]


# %% tags=["hide-input"]
# Figure: from one test to a confidence distribution
below = rank_sum(true_center)
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.1))
left.stairs(null, np.arange(null.size + 1) - 0.5)
left.stairs(null[: below + 1], np.arange(below + 2) - 0.5, fill=True, color=orange)
left.set(title=f"The test at x = {true_center:g}", xlabel="Rank sum", ylabel="Probability")
right.step(walsh, p_value(walsh), where="post")
right.plot(walsh, np.full(walsh.size, -0.05), "|", color="black", alpha=0.4)
right.plot(true_center, p_value(true_center), "o", color=orange)
right.set(title="The test at every x", xlabel="Tested centre x", ylabel="p-value, H₂(x)")
right.set_xlim(np.quantile(walsh, [0.1, 0.9]))
run.figure(fig, "steps", alt="One p-value is a tail area, and all of them form a staircase.")

# %% [markdown]
# The shaded area on the left is one p-value. It is the height of the dot on the right. As $x$ moves
# up, $H_2$ climbs by one step at each Walsh average; the ticks along the bottom mark them.
#
# Because it moves in steps, $H_2$ is only nearly uniform at the true value. It is a little too
# large on average, since it counts the whole probability of the observed rank sum. The **mid-p
# value** counts half of that probability, and averages exactly ½. We will combine the mid-p value.


# %%
def mid_p_value(x):
    return p_value(x) - null[rank_sum(x)] / 2


# %% [markdown]
# ## Another way to combine: the Laplace link
#
# Notebook 1 turned each source into a normal score, added the scores, and made the sum uniform
# again. Nothing in that argument needs the normal distribution. Choose any continuous distribution
# function $F_0$, and let $H_1$ be the prior's distribution function.
#
# 1. Turn each source into a score, $F_0^{-1}(H_i)$. At the true value, the two scores are
#    independent draws from $F_0$.
# 2. Add the scores.
# 3. Apply $G_c$, the distribution function of a sum of two such draws. The result is uniform.
#
# The rule for merging the two sources is called the **link**. (It has nothing to do with the link
# function of a regression.) Notebook 1 used the *normal link*. In this example the paper uses the
# *Laplace link* with equal weights, where $F_0$ is the Laplace distribution. Then $G_c$ is
# symmetric about 0, and
#
# $$G_c(t) = 1 - \tfrac12\left(1 + \tfrac t2\right)e^{-t} \quad \text{for } t \ge 0.$$
#
# It is a coincidence that our population is Laplace too. The method never uses that fact.


# %%
def laplace_link(u1, u2):
    total = stats.laplace.ppf(u1) + stats.laplace.ppf(u2)
    tail = (1 + np.abs(total) / 2) * np.exp(-np.abs(total)) / 2
    return np.where(total < 0, tail, 1 - tail)


# %% [markdown]
# In the library, the data's CD is `cd.signed_rank`, and `cd.combine` takes its mid-p value. We
# check both at one value of $x$; any value would do.

# %%
prior, data = cd.normal(prior_mean, prior_sd), cd.signed_rank(sample)
posterior = cd.combine([prior, data], link="laplace", weights=[1, 1])

x = sample.mean() + 0.1
by_hand = laplace_link(stats.norm.cdf(x, prior_mean, prior_sd), mid_p_value(x))
run.compare({"p-value": (p_value(x), data.cdf(x)), "CD posterior": (by_hand, posterior.cdf(x))})

# %% [markdown]
# ## The result
#
# Here is the paper's Figure 1, drawn for our sample. Panel (a) plots the ordered observations
# against normal quantiles; a normal sample would lie close to the line. Panel (c) shows the two
# sources and the CD posterior, and panel (b) shows their densities.
#
# A staircase has no density, so for panel (b) alone we smooth the steps. The small corners that
# remain come from the sharp peak of the Laplace link.

# %% tags=["hide-input"]
# Figure and table: the paper's Figure 1 on our sample, and the three intervals
# To smooth, each step becomes a normal bump with half the CD's standard deviation. The bumps are
# drawn in towards their mean, so that the variance stays as it was.
heights = (null[1:] + null[:-1]) / 2
middle = np.average(walsh, weights=heights)
width = np.sqrt(np.average((walsh - middle) ** 2, weights=heights)) / 2
bumps = middle + (walsh - middle) * np.sqrt(3 / 4)
ends = [*prior.interval(0.999), middle - 7 * width, middle + 7 * width]
x = np.union1d(np.linspace(min(ends), max(ends), 600), middle + width * np.linspace(-6, 6, 101))
smooth = [prior.cdf(x), np.average(special.ndtr((x[:, None] - bumps) / width), 1, heights)]
smooth.append(laplace_link(*np.clip(smooth, 1e-15, 1 - 1e-15)))

curves = {"Prior": prior, "Signed rank": data, "CD posterior": posterior}
fig, axes = plt.subplot_mosaic("ab;cc", figsize=(7, 5.6))
(quantiles, ordered), (slope, intercept, _) = stats.probplot(sample)
axes["a"].plot(quantiles, intercept + slope * quantiles, color="0.6", linewidth=1)
axes["a"].plot(quantiles, ordered, "o", color=orange, markersize=4)
for (name, H), cdf, line in zip(curves.items(), smooth, ["--", ":", "-"], strict=True):
    axes["b"].plot(x, np.gradient(cdf, x), line)
    axes["c"].plot(x, H.cdf(x), line, label=name)
axes["a"].set(title="(a) Normal quantile plot", xlabel="Normal quantile", ylabel="Observation")
axes["b"].set(title="(b) Densities, smoothed", xlabel="Centre μ", ylabel="Density")
axes["c"].set(title="(c) Distribution functions", xlabel="Centre μ", ylabel="H(μ)")
axes["c"].legend()
run.figure(fig, "figure_1", alt="The sample, then prior, signed-rank CD and CD posterior.")

rows = {name: [H.median(), *H.interval(level)] for name, H in curves.items()}
table = pd.DataFrame(rows, index=["median", "low", "high"]).T.rename_axis("distribution")
table["length"] = table.high - table.low
run.table(table, digits=3)
run.record_table("intervals", table)

# %% [markdown]
# The CD posterior's median lies between the prior's and the data's. Its interval need not be
# shorter than the data's own, because equal weights let even a wide prior count for a lot. What
# the recipe promises is coverage, which [notebook 4](04_coverage_theorem.ipynb) checks.
#
# ## Why the Laplace link?
#
# Suppose that we test a value which is in fact too low. As the samples grow, both $H_1$ and $H_2$
# at that value fall towards 0, and we would like the combined p-value $H_c$ to fall fast too. (For
# this argument, think of the prior as the CD from an earlier study.)
#
# There is a limit to how small $H_c$ can be. Remember that $H_c$ is the chance that two fresh,
# independent uniforms give a smaller sum of scores than ours. They are sure to do so if the first
# is below $H_1$ and the second is below $H_2$, which has probability $H_1 H_2$. So
# $H_c \ge H_1 H_2$, for any link.
#
# The logarithms of both sides are negative, so the ratio $\log H_c / \log(H_1 H_2)$ is at most 1.
# The nearer it is to 1, the better. Its limit in large samples is the link's **Bahadur
# efficiency**. The paper chooses the Laplace link because its efficiency is 1.
#
# To see this, take two normal sources centred on a true value of 0, from $n$ and $9n$ observations,
# and test the value −0.5. Both links use equal weights, so neither knows which source is stronger.


# %%
def log_ratio(link, n):
    weak, strong = cd.normal(0, 1 / np.sqrt(n)), cd.normal(0, 1 / np.sqrt(9 * n))
    both = cd.combine([weak, strong], link, weights=[1, 1])
    return both.logcdf(-0.5) / (weak.logcdf(-0.5) + strong.logcdf(-0.5))


# %% tags=["hide-input"]
# Figure: the ratio for each link, as n grows
sizes = np.geomspace(1, 3000, 15)
fig, ax = plt.subplots(figsize=(5.5, 3.2))
for name, line in ("Laplace", "-"), ("Normal", "--"):
    ax.semilogx(sizes, [log_ratio(name.lower(), n) for n in sizes], line, label=f"{name} link")
ax.axhline(1, color="black", linestyle=":", linewidth=1, label="The best possible")
ax.set(xlabel="Sample size n (log scale)", ylabel=r"$\log H_c \;/\; \log(H_1 H_2)$")
ax.legend(loc="lower right")
run.figure(fig, "bahadur", alt="The Laplace link's ratio tends to 1, and the normal link's to 0.8.")

# %% [markdown]
# The Laplace link approaches 1, while the normal link stops at 0.8. With the right weights the
# normal link would reach 1 as well, but the Laplace link does not need to be given them. This is a
# fact about very small p-values. It does not say that the Laplace link gives shorter intervals.
#
# ## A Bayesian short cut: Boos and Monahan
#
# Singh and Xie mention another way to use a prior on $\mu$ alone, the *estimated likelihood* of
# Boos and Monahan (1986). Reduce the sample to one estimate $\hat\mu$. If we knew the density $f$
# of its error $\hat\mu - \mu$, the likelihood would be $f(\hat\mu - \mu)$, and Bayes' formula would
# apply. We do not know $f$, but the bootstrap can estimate it.
#
# Here is a simple version of that idea. Our estimate is the *trimmed mean*, which leaves out the
# lowest and highest fifths of the sample. Each resample gives one possible error: its own trimmed
# mean minus the sample's. Our estimate minus that error is one candidate for $\mu$. The candidates
# are spread out as the estimated likelihood is. To multiply by the prior, we weight each by the
# prior's density there. (This simple version cannot follow a prior that lies beyond all the
# candidates.)


# %%
def boos_monahan(y):
    """The posterior's median and the ends of its interval."""
    estimate = stats.trim_mean(y, 0.2)
    errors = stats.trim_mean(rng.choice(y, (2000, len(y))), 0.2, axis=1) - estimate
    candidates = np.sort(estimate - errors)
    weights = special.softmax(stats.norm.logpdf(candidates, prior_mean, prior_sd))  # sum to 1
    return candidates[np.searchsorted(weights.cumsum(), [0.5, (1 - level) / 2, (1 + level) / 2])]


estimated = boos_monahan(sample)

# %% tags=["hide-input"]
# Table: the two ways to use a prior on μ alone
both = {"CD posterior": rows["CD posterior"], "Estimated likelihood": estimated}
alternative = pd.DataFrame(both, index=["median", "low", "high"]).T.rename_axis("method")
run.table(alternative, digits=2)
run.record_table("estimated_likelihood", alternative)

# %% [markdown]
# Both methods do without a prior on the population's shape. They differ in what they guarantee. The
# estimated likelihood treats the bootstrap's $f$ as if it were the true one, which is safe only in
# a large sample (exercise 4). The signed-rank test's probabilities are exact at any sample size.
#
# ## What we learnt
#
# A one-sided test, run at every value of a parameter, gives a CD, and a prior on that parameter can
# be combined with it. Here the nuisance parameter was a whole unknown distribution, and it needed
# no prior. The paper calls this a *division of labor*: to answer one question, we need not model
# everything. We also saw that the recipe leaves us a choice of link.

# %% [markdown]
# ## Things to try
#
# **1.** Set `sample_size = 5`. The smallest possible p-value is then 1/32, which is above
# 0.025, so the test's own 95% interval is the whole line. What does the CD posterior give?
#
# <details><summary>Solution</summary>
#
# A finite interval. Far from the data the test's score stops changing, but the prior's does not.
#
# ```python
# assert np.isinf(data.interval()).all() and np.ptp(posterior.interval()) < 3
# ```
#
# </details>
#
# **2.** Add 100 to the largest observation. How much does the signed-rank interval change, and how
# much does that of `cd.student_t`?
#
# <details><summary>Solution</summary>
#
# The largest value can do no more than take the highest rank, so the signed-rank interval hardly
# moves. The $t$ interval becomes more than ten times as long.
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
# **3.** The paper's first example of the division of labor is a quantile. Let our prior be for the
# upper quartile $\theta$ of a population of any shape. Find a CD for $\theta$, and check the CD
# posterior's coverage on samples of 100 from a skewed population.
#
# <details><summary>Solution</summary>
#
# The number of observations below the true quartile is binomial with probability 0.75, whatever the
# population. Its mid-p value is the CD. A 95% interval covers when $H_c$ at the true value is
# between 0.025 and 0.975, and that happens about 95% of the time.
#
# ```python
# theta = rng.normal(prior_mean, prior_sd, 4000)
# y = theta[:, None] + rng.exponential(1, (4000, 100)) - stats.expon.ppf(0.75)
# count = np.sum(y <= theta[:, None], axis=1)
# mid_p = stats.binom.cdf(count, 100, 0.75) - stats.binom.pmf(count, 100, 0.75) / 2
# at_truth = laplace_link(prior.cdf(theta), mid_p)
# assert abs(np.mean(abs(at_truth - 0.5) < 0.475) - 0.95) < 0.015
# ```
#
# </details>
#
# **4.** Draw $\mu$ from the prior, and then a Laplace sample of five around it. Over many repeats,
# how often does the 95% interval from `boos_monahan` cover? How often does the CD posterior's?
#
# <details><summary>Solution</summary>
#
# The estimated likelihood covers less than 90% of the time, because five values say too little
# about the distribution of the error. The CD posterior stays near 95%.
#
# ```python
# covered = []
# for mu in rng.normal(prior_mean, prior_sd, 1000):
#     y = rng.laplace(mu, 1, 5)
#     _, low, high = boos_monahan(y)
#     H = cd.combine([prior, cd.signed_rank(y)], "laplace", [1, 1])
#     covered.append([low <= mu <= high, 0.025 <= H.cdf(mu) <= 0.975])
# bootstrapped, ranked = np.mean(covered, axis=0)
# assert bootstrapped < 0.90 and abs(ranked - 0.95) < 0.025
# ```
#
# </details>
