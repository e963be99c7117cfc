# %% [markdown]
# # Expert opinion and a clinical trial
#
# Before a two-arm trial, experts say how much better they expect the new treatment to be. Their
# opinion is about one number, the difference in response rates $\delta = p_1 - p_0$. The trial's
# likelihood has two parameters, so Bayes' formula cannot use that opinion until someone extends it
# to a joint prior. Can we use just what the experts said?
#
# **The published result** (Singh and Xie 2012, Example 3 and Figure 2). A histogram from 11 experts
# is combined, by the normal link, with the trial's $\hat\delta = 0.1034$ and standard error 0.0885.
# The paper adds a warning: a full Bayesian analysis can put $\delta$ beyond *both* prior and data.
#
# Three inputs are not printed in the paper.
#
# - **The counts are inferred.** 33 of 59 against 31 of 68 gives both printed numbers, but a few
#   other tables do too.
# - **The experts' histogram is a stand-in**, made up for this notebook. It is nobody's opinion.
#   Replace it with any CSV file that has the columns `low`, `high` and `weight`.
# - **The two beta priors** of the last section are an illustration that shows the warning's effect.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

# %% tags=["parameters"]
treated_successes = 33  # inferred
treated_size = 59  # inferred
control_successes = 31  # inferred
control_size = 68  # inferred
opinion_file = "data/expert_opinion.csv"  # a stand-in histogram for δ
treated_prior = [46.81, 4.68]  # beta prior on p₁, for the full Bayesian analysis
control_prior = [14.66, 4.88]  # beta prior on p₀, for the full Bayesian analysis
level = 0.95  # of the intervals

# %%
run = compendium.start("expert_opinion_trial", globals())

# %% [markdown]
# ## The trial
#
# The paper's confidence distribution is the normal approximation
# $H_2(\delta) = \Phi\{(\delta - \hat\delta)/C_d\}$, where $C_d$ is the standard error.

# %%
counts = treated_successes, treated_size, control_successes, control_size
if not (0 < treated_successes < treated_size and 0 < control_successes < control_size):
    raise ValueError(
        "The paper's approximation needs successes and failures in both arms. "
        "Check the counts, or analyse them with cd.binomial_difference and its default method."
    )
data = cd.binomial_difference(*counts, method="wald")

p1, p0 = treated_successes / treated_size, control_successes / control_size
se = np.sqrt(p1 * (1 - p1) / treated_size + p0 * (1 - p0) / control_size)
assert np.allclose([data.median(), data.std()], [p1 - p0, se], atol=1e-4)
run.reproduce({"trial_estimate": data.median(), "trial_se": data.std()})

# %% [markdown]
# ## The experts
#
# Each row of the file is a range of $\delta$, with the weight that the experts give it. Weights
# may be on any scale, and a range that is left out has none.

# %%
opinion = cd.read_table(run.input(opinion_file), ["low", "high", "weight"])
if opinion.isna().any(axis=None) or opinion.select_dtypes("number").shape[1] < 3:
    raise ValueError("opinion_file needs a number for low, high and weight in every row.")
if opinion[["low", "high"]].abs().max(axis=None) > 1:
    raise ValueError("opinion_file has a range beyond ±1. For 4 percentage points, write 0.04.")

opinion = opinion.sort_values("low").round({"low": 12, "high": 12})
if (opinion.low >= opinion.high).any() or (opinion.low < opinion.high.shift()).any():
    raise ValueError("opinion_file needs low < high in every row, and ranges that do not overlap.")

# %%
edges = np.union1d(opinion.low, opinion.high)
weight = opinion.set_index("low").weight.reindex(edges[:-1], fill_value=0)
prior = cd.histogram(edges, weight)

# %% [markdown]
# ## The CD posterior
#
# The recipe is that of [notebook 1](01_normal_mean.ipynb), with the histogram's distribution
# function $H_1$ and standard deviation $\tau$:
#
# $$H_c(\delta) = \Phi\left(\frac{\Phi^{-1}(H_1(\delta))/\tau + \Phi^{-1}(H_2(\delta))/C_d}
# {\sqrt{1/\tau^2 + 1/C_d^2}}\right).$$

# %%
posterior = cd.combine([prior, data])

histogram = stats.rv_histogram((weight.to_numpy(), edges), density=False)
tau, at = histogram.std(), histogram.ppf(np.linspace(0.01, 0.99, 50))
score = stats.norm.ppf(histogram.cdf(at)) / tau + (at - (p1 - p0)) / se**2
assert np.allclose(posterior.cdf(at), stats.norm.cdf(score / np.hypot(1 / tau, 1 / se)))

# %%
blue, orange, green, pink = compendium.COLORS[:4]
DELTA = "Improvement δ"
x = np.linspace(min(edges[0], p1 - p0 - 3.5 * se), max(edges[-1], p1 - p0 + 3.5 * se), 1200)

fig, (a, b, c) = plt.subplots(1, 3, figsize=(10, 3.7), sharex=True, sharey=True)
a.bar(edges[:-1], prior.pdf(edges[:-1] + np.diff(edges) / 2), np.diff(edges), align="edge", ec="w")
b.plot(x, data.pdf(x), color=orange)
c.plot(x, prior.pdf(x), "--", color=blue, linewidth=1.2, label="Experts")
c.plot(x, data.pdf(x), "--", color=orange, linewidth=1.2, label="Trial")
c.plot(x, posterior.pdf(x), color=green, label="CD posterior")
a.set(title="(a) Experts" + " (stand-in)" * run.at_defaults, xlabel=DELTA, ylabel="Density")
b.set(title="(b) Trial", xlabel=DELTA)
c.set(title="(c) CD posterior", xlabel=DELTA)
fig.legend(loc="outside lower center", ncols=3)
run.figure(fig, "figure_2", alt="The experts' histogram, the trial's CD and their combination.")

# %% [markdown]
# The CD posterior's density jumps wherever the histogram's does, and is zero where the experts
# gave no weight. The last row below replaces the paper's normal approximation with the
# third-order one of [notebook 11](11_third_order_posterior.ipynb).


# %%
def summarise(distributions):
    table = pd.DataFrame({name: H.summary(level) for name, H in distributions.items()}).T
    table["mass on δ ≤ 0"] = [H.cdf(0) for H in distributions.values()]
    return table[["mean", "median", "low", "high", "mass on δ ≤ 0"]]


refined = cd.combine([prior, cd.binomial_difference(*counts)])
intervals = summarise(
    {"Experts": prior, "Trial": data, "CD posterior": posterior, "CD posterior, refined": refined}
)
run.record_table("intervals", intervals)
run.table(intervals, digits=3)

# %% [markdown]
# ## The outlying posterior
#
# A full Bayesian analysis needs a prior on both rates. Take independent beta priors, so that the
# posterior is two independent betas too. The distribution of $\delta$ under either is a
# convolution, which we do on a fine grid. These priors are unrelated to the experts' histogram.


# %%
def difference(treated, control, bins=4000):
    """The distribution of p₁ − p₀, for independent betas with these parameters."""
    grid = np.linspace(0, 1, bins + 1)
    first, second = (
        # Each tail is accurate from its own side.
        np.maximum(np.diff(stats.beta.cdf(grid, *ab)), -np.diff(stats.beta.sf(grid, *ab)))
        for ab in (treated, control)
    )
    return cd.histogram(np.arange(0.5 - bins, bins) / bins, np.convolve(first, second[::-1]))


# %%
treated_posterior = np.add(treated_prior, [treated_successes, treated_size - treated_successes])
control_posterior = np.add(control_prior, [control_successes, control_size - control_successes])
marginal_prior = difference(treated_prior, control_prior)
bayes = difference(treated_posterior, control_posterior)

exact_mean = stats.beta.mean(*treated_posterior) - stats.beta.mean(*control_posterior)
assert np.isclose(bayes.mean(), exact_mean, atol=2e-4)

# %% [markdown]
# The CD posterior starts from the **same marginal prior** for $\delta$, and the same data.

# %%
from_marginal = cd.combine([marginal_prior, data])
four = {"Prior": marginal_prior, "Trial": data, "CD posterior": from_marginal, "Bayes": bayes}
outlying = summarise(four)

lower, upper = sorted([marginal_prior.median(), data.median()])
assert lower - 1e-6 <= from_marginal.median() <= upper + 1e-6
if run.at_defaults:
    assert bayes.mean() > max(marginal_prior.mean(), data.mean()) + 0.04
run.record_table("outlying", outlying)
run.table(outlying, digits=3)

# %%
where = "between" if lower <= bayes.median() <= upper else "**outside**"
run.say(
    f"The Bayes posterior's median, {bayes.median():z.3f}, lies {where} the prior's "
    f"{marginal_prior.median():z.3f} and the trial's {data.median():z.3f}. "
    f"The CD posterior's is {from_marginal.median():z.3f}."
)

# %% [markdown]
# The left panel shows how that can happen. Its contours are at 20% and 60% of each peak, and the
# height above the dotted line is the excess of $\delta$ over the trial's estimate.

# %%
likelihood = 1 + treated_posterior - treated_prior, 1 + control_posterior - control_prior
joint = [
    ("Prior", treated_prior, control_prior, blue),
    ("Likelihood", *likelihood, orange),
    ("Bayes", treated_posterior, control_posterior, pink),
]
fig, (plane, line) = plt.subplots(1, 2, figsize=(9, 4), width_ratios=[1, 1.25])
rates = np.linspace(0.001, 0.999, 500)
for name, treated, control, color in joint:
    height = np.outer(stats.beta.pdf(rates, *treated), stats.beta.pdf(rates, *control))
    plane.contour(rates, rates, height / height.max(), [0.2, 0.6], colors=color, linewidths=1.4)
    plane.plot([], [], color=color, label=name)
plane.plot(
    rates, rates + p1 - p0, ":", color="black", linewidth=1, label="δ = the trial's estimate"
)
plane.set(xlabel="Control rate p₀", ylabel="Treated rate p₁", ylim=(0, 1), title="Both rates")
plane.legend(loc="lower right")

ends = np.array([H.interval(0.999) for H in four.values()])
x = np.linspace(ends.min(), ends.max(), 400)
for (name, H), style in zip(four.items(), ["--", ":", "-", "-."], strict=True):
    H.plot(ax=line, x=x, label=name, linestyle=style)
line.set(xlabel=DELTA, title="Their difference")
run.figure(fig, "outlying", alt="Prior, trial and posteriors, for both rates and for δ.")

# %% [markdown]
# ## What it means
#
# Bayes' formula makes no mistake here. Each rate's posterior is a compromise between its prior and
# its data. But if the prior expects both rates to be higher than the trial found, and is firmer
# about $p_1$ than about $p_0$, then $p_0$ is pulled down further than $p_1$, and the difference
# grows. The conclusion about $\delta$ is then driven by a conflict over the overall response rate,
# on which the experts were never asked.
#
# The CD posterior uses only the opinion about $\delta$. With the normal link its median always
# lies between the prior's and the data's. The other side of this is that it discards any real
# knowledge of the control rate, and cannot reveal a conflict over it.
#
# ## Things to try
#
# - Set `treated_prior = [30.0, 20.0]` and `control_prior = [9.0, 11.0]`. The prior mean of $\delta$
#   is much the same, but the overall rate now agrees with the trial. Is the posterior outlying?
# - Multiply the four counts by 10. How much say do the experts keep?
# - Write a histogram with no weight above 0.05. No trial can move the CD posterior past that edge
#   with the normal link. Try `link="uniform"`, from [notebook 8](08_robustness.ipynb).
