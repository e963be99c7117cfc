# %% [markdown]
# # Start here
#
# A confidence interval answers one question, at one level. Why not keep the answer at every level
# at once? The result is a **confidence distribution** (CD): a distribution function $H$ for a
# parameter, computed from data, whose quantiles are confidence limits.
#
# This compendium reproduces two works that are built on such functions.
#
# - Singh and Xie (2012), *CD posterior: combining prior and data through confidence
#   distributions*, join a CD to a prior on the parameter of interest, with no prior on the rest.
# - Reid (2008), *Applied asymptotics: Bayesian and frequentist inference*, gets very accurate CDs
#   and posteriors from a likelihood, with no simulation.
#
# This notebook shows what a CD is, and ends with a map of the others.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

# %% tags=["parameters"]
true_mean = 10.0  # of the normal population
true_sd = 2.0  # of the normal population
sample_size = 5  # observations in each sample
level = 0.95  # of the intervals
replicates = 4000  # simulated samples
seed = 1  # of the simulation

# %%
run = compendium.start("start_here", globals())

# %% [markdown]
# ## Every interval in one function
#
# For a normal sample with mean $\bar y$ and standard deviation $s$, the CD for the population's
# mean $\mu$ is
#
# $$H(\mu) = T_{n-1}\left(\frac{\mu - \bar y}{s/\sqrt n}\right),$$
#
# where $T_{n-1}$ is Student's distribution function. Its quantiles give the $t$ interval, and its
# value at any $\mu$ is the one-sided p-value for that $\mu$. We draw many samples, and begin with
# the first.

# %%
rng = np.random.default_rng(seed)
samples = rng.normal(true_mean, true_sd, (replicates, sample_size))
H = cd.student_t(samples[0])
low, high = H.interval(level)

test = stats.ttest_1samp(samples[0], true_mean, alternative="greater")
assert np.isclose(H.cdf(true_mean), test.pvalue)
assert np.allclose([low, high], stats.ttest_1samp(samples[0], 0).confidence_interval(level))

# %%
run.record(interval=H.interval(level))
run.say(
    f"The first sample gives the estimate {H.median():z.2f} and the {100 * level:g}% interval "
    f"({low:z.2f}, {high:z.2f}). At the true mean, H is {H.cdf(true_mean):.3f}."
)

# %%
fig, axes = plt.subplots(1, 3, figsize=(9, 3), sharex=True)
x = np.linspace(*H.interval(max(0.995, (1 + level) / 2)), 401)
for ax, kind in zip(axes, ["cdf", "density", "curve"], strict=True):
    H.plot(kind, ax=ax, x=x)
    ax.axvspan(low, high, color="0.92", zorder=0)
    ax.set_xlabel("Mean μ")
axes[0].set_title("H(μ)")
axes[1].set_title("Its derivative")
axes[2].set_title("The confidence curve |2H − 1|")
run.figure(fig, "three_views", alt="One CD as a distribution function, a density and a curve.")

# %% [markdown]
# These are three views of one function, with the interval shaded. Cut the confidence curve at any
# height to read off the interval at that level.
#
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
recipes = {
    "Student's t": cd.student_t,
    "Normal, with s plugged in": lambda y: cd.normal(y.mean(), y.std(ddof=1) / np.sqrt(y.size)),
}
at_truth = pd.DataFrame(
    {name: [recipe(y).cdf(true_mean) for y in samples] for name, recipe in recipes.items()}
)

# %%
fig, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True)
for ax, name, color in zip(axes, recipes, compendium.COLORS, strict=False):
    ax.hist(at_truth[name], bins=20, range=(0, 1), density=True, color=color, edgecolor="white")
    ax.axhline(1, color="black", linestyle="--", linewidth=1)
    ax.set(title=name, xlabel="H(true mean)")
axes[0].set_ylabel("Density over samples")
run.figure(fig, "uniformity", alt="Histograms of H at the true mean, beside the uniform density.")

# %% [markdown]
# In small samples the shortcut piles up at both ends: it is too sure of itself, and too often puts
# the truth far in a tail. Its intervals therefore cover too rarely, by an amount that Student's
# distribution predicts.

# %%
shortcut = 2 * stats.t.cdf(stats.norm.ppf((1 + level) / 2), sample_size - 1) - 1
coverage = pd.DataFrame({"simulated coverage": ((at_truth - 0.5).abs() <= level / 2).mean()})
coverage["theory"] = [level, shortcut]
coverage["simulation error"] = np.sqrt(coverage.theory * (1 - coverage.theory) / replicates)

gap = (coverage["simulated coverage"] - coverage.theory).abs()
assert (gap < 4 * coverage["simulation error"] + 1 / replicates).all()
assert stats.kstest(at_truth["Student's t"], "uniform").pvalue > 1e-4
run.record_table("coverage", coverage)
run.table(coverage, digits=3)

# %% [markdown]
# ## What it means
#
# Nothing here needed the parameter to be random. But if it is drawn from a prior, the prior's own
# distribution function is uniform at the true value too. A prior and a CD are then the same kind
# of object, and can be combined: that is Singh and Xie's idea. Reid's question is how close to
# uniform one can get when, unlike here, no exact answer exists.
#
# ## The map
#
# Each notebook runs by itself. Notebooks 1 and 4 introduce the two works' ideas, and 11 joins
# them, so those three make a short tour.
#
# | Notebook | The question |
# |---|---|
# | **Singh and Xie's examples** | |
# | [1. Normal mean](01_normal_mean.ipynb) | When is the CD posterior the Bayes posterior? |
# | [2. Signed rank](02_laplace_signed_rank.ipynb) | Can a prior be used with no likelihood? |
# | [3. Expert opinion](03_expert_opinion_trial.ipynb) | How do experts' views join a trial? |
# | **Reid's examples** | |
# | [4. Normal circle](04_normal_circle.ipynb) | How far off can a flat prior be? |
# | [5. Logistic regression](05_logistic_regression.ipynb) | Which intervals keep both tails? |
# | [6. Poisson counting](06_poisson_counting.ipynb) | Do upper limits on a signal cover? |
# | **The theory, tested** | |
# | [7. Coverage theorem](07_coverage_theorem.ipynb) | When does a CD posterior cover? |
# | [8. Robustness](08_robustness.ipynb) | What if the prior is wrong? |
# | [9. Several parameters](09_several_parameters.ipynb) | How are regions combined? |
# | [10. Prior sensitivity](10_prior_sensitivity.ipynb) | Which priors give confidence limits? |
# | **Beyond the two works** | |
# | [11. Third-order posterior](11_third_order_posterior.ipynb) | What do the two give together? |
# | [12. Your own data](12_your_own_data.ipynb) | How do I analyse my CSV file? |
# | [13. Your own model](13_your_own_model.ipynb) | How do I use a model that is not built in? |
# | [14. Small samples](14_small_samples.ipynb) | How accurate is each model at small $n$? |
#
# Every notebook has one cell of parameters near the top: change it and run all the cells. The
# `assert` lines check the text's claims against independent formulas, and `run` shows and saves
# the tables and figures.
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
#
# ## Things to try
#
# - Set `sample_size = 2`, then 30. When does the shortcut become harmless?
# - Add `cd.signed_rank` to the recipes and draw its histogram. Why can it not be exactly flat?
# - Draw the samples from a skewed population. Which tail of the $t$ interval fails, and which
#   check notices?
