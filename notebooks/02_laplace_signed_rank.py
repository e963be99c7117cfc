# %% [markdown]
# # A prior without a likelihood: the signed-rank test
#
# A sample comes from a symmetric distribution of unknown shape, and we have a prior for its centre
# $\mu$. Bayes' formula needs a likelihood, and so a prior over all symmetric distributions. Can we
# use the prior on $\mu$ alone?
#
# **The published result** (Singh and Xie 2012, Example 2 and Figure 1). The p-values of Wilcoxon's
# signed-rank test form a confidence distribution. For 18 draws from a standard Laplace
# distribution, the paper combines it with a $N(0.5, 0.5^2)$ prior, by the Laplace link with unit
# weights.
#
# The paper does not list its 18 values. **Ours are a fresh seeded sample**, so this notebook
# reproduces the construction of Figure 1, and not its exact curves.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

# %% tags=["parameters"]
sample_size = 18  # observations, from 2 to 300
true_center = 0.0  # of the Laplace population, whose scale is 1
prior_mean = 0.5  # of the normal prior
prior_sd = 0.5  # of the normal prior
level = 0.95  # of the intervals
seed = 1  # of the sample

# %%
run = compendium.start("laplace_signed_rank", globals())
if not 2 <= sample_size <= 300:
    raise ValueError("sample_size must be from 2 to 300, where the null distribution is exact.")
sample = np.random.default_rng(seed).laplace(true_center, 1, sample_size)

# %% [markdown]
# ## A test at every value is a distribution
#
# Let $H_2(x)$ be the p-value for $\mu \le x$ against $\mu > x$. The signed-rank statistic counts
# the Walsh averages $(y_i + y_j)/2$, $i \le j$, that exceed $x$. So as $x$ grows, $H_2$ climbs to 1
# in steps, one at each Walsh average.
#
# The step heights are the statistic's exact null distribution. Under symmetry each rank
# $1, \dots, n$ enters the sum on the toss of a coin, so that distribution is $n$ convolutions.

# %%
null = np.ones(1)
for rank in range(1, sample_size + 1):
    null = (np.pad(null, (0, rank)) + np.pad(null, (rank, 0))) / 2

i, j = np.triu_indices(sample_size)
walsh = np.sort(sample[i] + sample[j]) / 2
between = (walsh[1:] + walsh[:-1]) / 2  # one point on each step

# %% [markdown]
# The library's source agrees with that on every step, and with SciPy's exact test.

# %%
data = cd.signed_rank(sample)

assert np.allclose(data.cdf(between), null.cumsum()[1:-1])
test = stats.wilcoxon(sample - prior_mean, alternative="greater", method="exact")
assert np.isclose(data.cdf(prior_mean), test.pvalue)

# %% [markdown]
# ## The Laplace link
#
# Write $H_1$ for the prior's distribution function, and $F_0$ for the standard Laplace one. Turn
# each source into a Laplace score $F_0^{-1}(H_i)$, add the two, and apply the distribution
# function $G_c$ of a sum of two Laplace variables, which are symmetric about 0:
#
# $$H_c(\mu) = G_c\big(F_0^{-1}(H_1(\mu)) + F_0^{-1}(H_2(\mu))\big), \qquad
# G_c(x) = 1 - \tfrac12\left(1 + \tfrac x2\right)e^{-x} \quad (x \ge 0).$$
#
# The link is a choice about how to pool evidence. It assumes nothing about the population, and
# that ours is also Laplace is never used. The paper picks it for its Bahadur optimality: in large
# samples, no other link makes the tails of $H_c$ fall faster.
#
# A discrete p-value is a little too large on average, which would push the result one way. So
# `combine` uses the **mid-p value**, which counts half the probability of the observed statistic.

# %%
prior = cd.normal(prior_mean, prior_sd)
posterior = cd.combine([prior, data], link="laplace")

mid_p = (null.cumsum() - null / 2)[1:-1]
inner = (np.abs(mid_p - 0.5) < 0.4999) & (np.abs(prior.score(between)) < 5)
total = stats.laplace.ppf(prior.cdf(between[inner])) + stats.laplace.ppf(mid_p[inner])
tail = (1 + np.abs(total) / 2) * np.exp(-np.abs(total)) / 2
assert np.allclose(posterior.cdf(between[inner]), np.where(total < 0, tail, 1 - tail))

# %% [markdown]
# ## Figure 1
#
# A step function has no density, so panel (b) needs a smoothing. The library draws a
# monotone cubic through the mid-p value's normal score, with knots where that score is
# $-3, -2.5, \dots, 3$, and differentiates it. Panel (c) and the intervals use the steps themselves.

# %%
curves = {"Prior": prior, "Signed rank": data, "CD posterior": posterior}
ends = np.array([H.interval(0.999) for H in curves.values()])
x = np.linspace(ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max(), 801)

fig, (qq, density, cdf) = plt.subplots(1, 3, figsize=(10, 3.4))
(quantiles, ordered), (slope, intercept, _) = stats.probplot(sample)
qq.plot(quantiles, intercept + slope * quantiles, color="0.6", linewidth=1)
qq.plot(quantiles, ordered, "o", color=compendium.COLORS[1], markersize=4)
qq.set(title="(a) Normal quantile plot", xlabel="Normal quantile", ylabel="Observation")
for (name, H), line in zip(curves.items(), ["--", ":", "-"], strict=True):
    H.plot("density", ax=density, x=x, label=name, linestyle=line)
    H.plot("cdf", ax=cdf, x=x, label=name, linestyle=line)
density.set(title="(b) Densities", xlabel="Centre μ")
density.get_legend().remove()
cdf.set(title="(c) Distribution functions", xlabel="Centre μ")
run.figure(fig, "figure_1", alt="The sample, then prior, signed-rank CD and CD posterior.")

# %% [markdown]
# The signed-rank density is high where Walsh averages crowd together. Its bumps belong to this
# sample, and say little about $\mu$.
#
# The signed-rank distribution's median is the Hodges–Lehmann estimate, the median of the Walsh
# averages. The link is symmetric, so the CD posterior's median lies between the two sources'.

# %%
rows = {name: [H.median(), *H.interval(level)] for name, H in curves.items()}
table = pd.DataFrame(rows, index=["median", "low", "high"]).T
table["length"] = table.high - table.low

assert np.isclose(data.median(), np.median(walsh))
middle = [prior_mean, walsh[(walsh.size - 1) // 2], walsh[walsh.size // 2]]
assert min(middle) - 1e-6 <= posterior.median() <= max(middle) + 1e-6
run.record_table("intervals", table)
run.table(table, digits=3)

# %%
run.say(
    f"The CD posterior's {100 * level:g}% interval has length {table.length['CD posterior']:.2f}, "
    f"against {table.length['Signed rank']:.2f} from the data alone. No step of the data's "
    f"distribution is higher than {null.max():.3f}, which bounds how far it is from an exact CD."
)

# %% [markdown]
# ## What it means
#
# Any test that can be run at every value of a parameter can receive a prior on that parameter.
# Here the nuisance parameter is a whole unknown distribution, and it needed no prior at all. The
# price is discreteness, which fades quickly as the sample grows.
#
# A prior need not shorten the interval. Unit weights give a wide prior as much voice as the data,
# and where the two disagree the result can be longer than the data's own. What is promised is
# coverage, on average over the prior. [Notebook 7](07_coverage_theorem.ipynb) checks the coverage
# by simulation.
#
# ## Things to try
#
# - Set `sample_size = 5`. The test alone can reject nothing at 95%, so its interval is the whole
#   line. What does the CD posterior give?
# - Add 100 to the largest observation. Compare the change with that from `cd.student_t(sample)`.
# - Set `prior_mean = 3.0`. The rank test's p-value is never below $2^{-n}$, while the prior's tail
#   has no floor. Which source wins a severe conflict?
