# %% [markdown]
# # Start here
#
# A confidence interval answers one question, at one level. Why not keep the answer at every level
# at once? The result is a **confidence distribution** (CD): a distribution function $H$ for a
# parameter, computed from data, whose quantiles are confidence limits. This notebook builds one,
# and ends with a map of the others.

# %% tags=["parameters"]
true_mean = 10.0  # of the normal population
true_sd = 2.0  # of the normal population; needs true_sd > 0
sample_size = 5  # observations in each sample; needs sample_size >= 2
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 20000  # simulated samples; needs replicates >= 1
seed = 1  # of the simulation; needs seed >= 0

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

run = compendium.start("start_here", globals())
blue, orange = compendium.COLORS[:2]

# %%
rng = np.random.default_rng(seed)
sample = rng.normal(true_mean, true_sd, sample_size)
t = stats.t(sample_size - 1, sample.mean(), stats.sem(sample))  # H is t.cdf

# %% tags=["hide-input"]
# Figure: from intervals to one function
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.1), sharex=True)
x = np.linspace(*t.interval(max(0.99, (1 + level) / 2)), 401)
levels, ends = np.arange(0.1, 1, 0.1), np.array(t.interval(level))
left.hlines(levels, *t.interval(levels), linewidth=1.2)
left.plot(x, np.abs(2 * t.cdf(x) - 1), color="black", linewidth=1)
left.plot(ends, [level, level], "o-", color=orange)
right.plot(x, t.cdf(x), color="black")
right.hlines(t.cdf(ends), x[0], ends, color=orange, linestyle=":")
right.plot(ends, t.cdf(ends), "o", color=orange)
left.set(title="The t interval at every level", xlabel="Mean μ", ylabel="Level")
right.set(title="The same limits, as quantiles", xlabel="Mean μ", ylabel="H(μ)")
run.figure(fig, "intervals", alt="Stacked intervals, whose ends are the quantiles of one function.")

# %% [markdown]
# ## Every interval in one function
#
# On the left, the intervals' ends trace the *confidence curve*, $|2H - 1|$. Turn its left half
# upside down and you have $H$. For a normal sample with mean $\bar y$ and standard deviation $s$,
#
# $$H(\mu) = T_{n-1}\left(\frac{\mu - \bar y}{s/\sqrt n}\right),$$
#
# where $T_{n-1}$ is Student's distribution function. Its median is an estimate, its quantiles are
# limits, and its value at any $\mu$ is the one-sided p-value for that $\mu$. The library has one
# type for all such functions.

# %%
H = cd.student_t(sample)
test = stats.ttest_1samp(sample, true_mean, alternative="greater")
run.compare(
    {
        "estimate": (sample.mean(), H.median()),
        "interval": (t.interval(level), H.interval(level)),
        "p-value at the true mean": (test.pvalue, H.cdf(true_mean)),
    },
    digits=3,
)

# %% [markdown]
# ## What makes it a confidence distribution
#
# Any distribution function has quantiles. They are confidence limits only if the true value falls
# below the $p$ quantile in a share $p$ of samples, for every $p$. That is the same as saying:
#
# > **Over repeated samples, $H(\text{true value})$ is uniform on $[0, 1]$.**
#
# We can watch this happen. For contrast, take the tempting shortcut that treats $s$ as if it were
# the true standard deviation, and uses the normal distribution in place of Student's.

# %%
samples = rng.normal(true_mean, true_sd, (replicates, sample_size))
pivots = (true_mean - samples.mean(axis=1)) / stats.sem(samples, axis=1)
at_truth = {
    "Student's t": stats.t.cdf(pivots, sample_size - 1),
    "Normal, with s plugged in": stats.norm.cdf(pivots),
}

# %% tags=["hide-input"]
# Figure: H at the true mean, over all the samples
fig, axes = plt.subplots(1, 2, figsize=(7, 2.9), sharey=True)
for ax, name, color in zip(axes, at_truth, (blue, orange), strict=True):
    ax.hist(at_truth[name], bins=20, range=(0, 1), density=True, color=color, edgecolor="white")
    ax.axhline(1, color="black", linestyle="--", linewidth=1)
    ax.set(title=name, xlabel="H(true mean)")
axes[0].set_ylabel("Density over samples")
run.figure(fig, "uniformity", alt="Histograms of H at the true mean, beside the uniform density.")

# %% [markdown]
# In small samples the shortcut piles up at both ends: it is too sure of itself, and too often puts
# the truth far in a tail. Its intervals therefore cover too rarely, by an amount that Student's
# distribution predicts.

# %% tags=["hide-input"]
# Table: coverage, simulated and in theory
covered = (pd.DataFrame(at_truth) - 0.5).abs() <= level / 2
shortcut = 2 * stats.t.cdf(stats.norm.ppf((1 + level) / 2), sample_size - 1) - 1
coverage = pd.DataFrame({"simulated coverage": covered.mean(), "theory": [level, shortcut]})
coverage["simulation error"] = np.sqrt(coverage.theory * (1 - coverage.theory) / replicates)
run.table(coverage, digits=3)

gap = (coverage["simulated coverage"] - coverage.theory).abs()
assert (gap < 4 * coverage["simulation error"] + 1 / replicates).all()
assert stats.kstest(at_truth["Student's t"], "uniform").pvalue > 1e-4
run.record(interval=H.interval(level))
run.record_table("coverage", coverage)

# %% [markdown]
# ## The two works
#
# Nothing here needed the parameter to be random. But if it is drawn from a prior, the prior's own
# distribution function is uniform at the true value too. A prior and a CD are then the same kind
# of object. This compendium reproduces two works that are built on such functions.
#
# - Singh and Xie (2012), *CD posterior: combining prior and data through confidence
#   distributions*, join a CD to a prior on the parameter of interest, with no prior on the rest.
# - Reid (2008), *Applied asymptotics: Bayesian and frequentist inference*, asks how close to
#   uniform a likelihood can get when, unlike here, no exact answer exists.
#
# ## The map
#
# Each notebook runs by itself. For a short tour, read 1 and 16, which introduce the two works'
# ideas, and then 11, which joins them.
#
# | Notebook | The question |
# |---|---|
# | **Singh and Xie's examples** | |
# | [1. Normal mean](01_normal_mean.ipynb) | When is the CD posterior the Bayes posterior? |
# | [2. Signed rank](02_laplace_signed_rank.ipynb) | Can a prior be used with no likelihood? |
# | [3. Expert opinion](03_expert_opinion_trial.ipynb) | How do experts' views join a trial? |
# | **Reid's examples** | |
# | [16. One parameter](07_rstar_one_parameter.ipynb) | What is $r^*$? Read this before 4. |
# | [4. Normal circle](08_normal_circle.ipynb) | How far off can a flat prior be? |
# | [5. Logistic regression](09_logistic_regression.ipynb) | Which intervals keep both tails? |
# | [6. Poisson counting](10_poisson_counting.ipynb) | Do upper limits on a signal cover? |
# | **The theory, tested** | |
# | [7. Coverage theorem](04_coverage_theorem.ipynb) | When does a CD posterior cover? |
# | [8. Robustness](05_robustness.ipynb) | What if the prior is wrong? |
# | [9. Several parameters](06_several_parameters.ipynb) | How are regions combined? |
# | [10. Prior sensitivity](11_prior_sensitivity.ipynb) | Which priors give confidence limits? |
# | **Beyond the two works** | |
# | [11. Third-order posterior](12_third_order_posterior.ipynb) | What do the two give together? |
# | [12. Your own data](13_your_own_data.ipynb) | How do I analyse my CSV file? |
# | [13. Your own model](14_your_own_model.ipynb) | How do I use a model that is not built in? |
# | [14. Calibration atlas](17_small_samples.ipynb) | How often does each method miss? |
# | [15. Meta-analysis](16_meta_analysis.ipynb) | How do I pool a few studies, or rare events? |
#
# Every notebook has one cell of parameters at the top: change it and run all the cells. Folded
# cells draw the figures, and check the text's claims; click one to open it. A table headed
# *by hand* and *library* stops the notebook if its columns differ. Sliders appear where a notebook
# is running in JupyterLab; elsewhere, the same cell shows each slider at its two ends.
#
# ## Terms
#
# | Term | Meaning |
# |---|---|
# | interest | the parameter that we ask about: $\theta$ in Singh and Xie, $\psi$ in Reid |
# | nuisance parameters | all the others |
# | source | a distribution to be combined: the prior's $H_1$, or the data's $H_2$ |
# | CD posterior | their combination, $H_c$ |
# | link | the rule that combines them (not the link function of a regression) |
# | normal score | $\Phi^{-1}(H)$, where $\Phi$ is the standard normal distribution function |
# | $r$, $r^*$ | the signed root of the likelihood ratio statistic, and its refinement |
# | left, center, right | the shares of intervals wholly below, around and wholly above the truth |

# %% [markdown]
# ## Things to try
#
# **1.** Set `sample_size = 2`. How often does the shortcut's 95% interval cover? How large must the
# sample be for it to reach 94%?
#
# <details><summary>Solution</summary>
#
# It covers 70% of the time, and needs 30 observations to reach 94%.
#
# ```python
# sizes = np.arange(2, 100)
# covers = 2 * stats.t.cdf(stats.norm.ppf(0.975), sizes - 1) - 1
# assert round(shortcut, 2) == 0.70 and sizes[covers >= 0.94][0] == 30
# ```
#
# </details>
#
# **2.** Draw the histogram of `cd.signed_rank(y).cdf(true_mean)` over the samples. Why can it not
# be flat?
#
# <details><summary>Solution</summary>
#
# The rank sum of five observations is a whole number from 0 to 15, so $H$ takes only 16 values.
#
# ```python
# values = [cd.signed_rank(y).cdf(true_mean) for y in samples[:1000]]
# plt.hist(values, bins=50)
# assert len(np.unique(np.round(values, 9))) == 16
# ```
#
# </details>
#
# **3.** Draw the samples from an exponential population. On which side does the $t$ interval fail?
#
# <details><summary>Solution</summary>
#
# It falls below the truth about 11% of the time, and hardly ever above. A sample with no large
# value has both a low mean and a small $s$.
#
# ```python
# y = rng.exponential(1, (replicates, sample_size))
# u = stats.t.cdf((1 - y.mean(axis=1)) / stats.sem(y, axis=1), sample_size - 1)
# assert 0.09 < np.mean(u > 0.975) < 0.13 and np.mean(u < 0.025) < 0.01
# ```
#
# </details>
