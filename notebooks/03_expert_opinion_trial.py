# %% [markdown]
# # Expert opinion and a clinical trial
#
# Before a two-arm trial, experts say how much better they expect the new treatment to be. Their
# opinion is about one number, the difference in response rates $\delta = p_1 - p_0$. The likelihood
# has two parameters, so Bayes' formula needs more. Singh and Xie (2012, Example 3) use just what
# the experts said. **Our histogram is a stand-in** for the paper's Figure 2(a), which we lack.

# %% tags=["parameters"]
treated_successes = 33  # inferred; needs 0 < treated_successes < treated_size
treated_size = 59  # inferred
control_successes = 31  # inferred; needs 0 < control_successes < control_size
control_size = 68  # inferred
opinion_file = "data/expert_opinion.csv"  # columns low, high and weight, for δ
# needs len(treated_prior) == 2 and min(treated_prior) > 0
treated_prior = [46.81, 4.68]  # beta prior on p₁, for the full Bayesian analysis
# needs len(control_prior) == 2 and min(control_prior) > 0
control_prior = [14.66, 4.88]  # beta prior on p₀, for the full Bayesian analysis
next_size = 400  # patients in each arm of the next trial; needs next_size >= 1
level = 0.95  # of the intervals; needs 0 < level < 1

# %% tags=["hide-input"]
# Setup: check the counts, and read the histogram's edges and weights
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

import compendium
import confdist as cd

run = compendium.start("expert_opinion_trial", globals())
blue, orange, green, pink = compendium.COLORS[:4]
DELTA = "Improvement δ"

counts = treated_successes, treated_size, control_successes, control_size

opinion = cd.read_table(run.input(opinion_file), ["low", "high", "weight"])
if opinion.isna().any(axis=None) or opinion.select_dtypes("number").shape[1] < 3:
    raise ValueError("opinion_file needs a number for low, high and weight in every row.")
if opinion[["low", "high"]].abs().max(axis=None) > 1:
    raise ValueError("opinion_file has a range beyond ±1. For 4 percentage points, write 0.04.")

opinion = opinion.sort_values("low").round({"low": 12, "high": 12})
if (opinion.low >= opinion.high).any() or (opinion.low < opinion.high.shift()).any():
    raise ValueError("opinion_file needs low < high in every row, and ranges that do not overlap.")

edges = np.union1d(opinion.low, opinion.high)
weight = opinion.set_index("low").weight.reindex(edges[:-1], fill_value=0).to_numpy()
is_stand_in = weight.tolist() == [2, 5, 12, 22, 26, 17, 9, 5, 2]

# %%
p1, p0 = treated_successes / treated_size, control_successes / control_size
se = np.sqrt(p1 * (1 - p1) / treated_size + p0 * (1 - p0) / control_size)
trial = stats.norm(p1 - p0, se)
experts = stats.rv_histogram((weight, edges), density=False)
w1, w2 = 1 / experts.std(), 1 / se


def by_hand(delta):
    z1, z2 = ndtri(experts.cdf(delta)), (delta - (p1 - p0)) / se
    return ndtr((w1 * z1 + w2 * z2) / np.hypot(w1, w2))


# %% tags=["hide-input"]
# Figure: the paper's Figure 2
x = np.linspace(min(edges[0], p1 - p0 - 3.5 * se), max(edges[-1], p1 - p0 + 3.5 * se), 1200)
fig, axes = plt.subplot_mosaic("ab;cc", figsize=(7, 5), sharex=True, height_ratios=[1, 1.4])
heights = experts.pdf(edges[:-1] + np.diff(edges) / 2)
axes["a"].bar(edges[:-1], heights, np.diff(edges), align="edge", edgecolor="white")
axes["b"].plot(x, trial.pdf(x), color=orange)
axes["c"].plot(x, experts.pdf(x), "--", color=blue, linewidth=1.2, label="Experts")
axes["c"].plot(x, trial.pdf(x), "--", color=orange, linewidth=1.2, label="Trial")
axes["c"].plot(x, np.gradient(by_hand(x), x), color=green, label="CD posterior")
axes["a"].set(title="(a) Experts" + " (stand-in)" * is_stand_in, ylabel="Density")
axes["b"].set(title="(b) Trial", ylim=axes["a"].get_ylim() if se > experts.std() else None)
axes["c"].set(title="(c) CD posterior", xlabel=DELTA, ylabel="Density")
axes["a"].tick_params(labelbottom=True)
axes["b"].tick_params(labelbottom=True)
axes["c"].legend()
run.figure(fig, "figure_2", alt="The experts' histogram, the trial's CD and their combination.")

# %% [markdown]
# ## The CD posterior
#
# The paper's confidence distribution is the normal approximation
# $H_2(\delta) = \Phi\{(\delta - \hat\delta)/C_d\}$, where $C_d$ is the standard error. The recipe
# is that of [notebook 1](01_normal_mean.ipynb), with the histogram's distribution function $H_1$
# and standard deviation $\tau$:
#
# $$H_c(\delta) = \Phi\left(\frac{\Phi^{-1}(H_1(\delta))/\tau + \Phi^{-1}(H_2(\delta))/C_d}
# {\sqrt{1/\tau^2 + 1/C_d^2}}\right).$$
#
# Its density jumps wherever the histogram's does, and is zero where the experts gave no weight.
# The stand-in is nobody's opinion. To replace it, write a CSV file in which each row is a range of
# $\delta$ with its weight, on any scale; a range that is left out has none.

# %%
prior = cd.histogram(edges, weight)
data = cd.binomial_difference(*counts, method="wald")
posterior = cd.combine([prior, data], weights=[w1, w2])  # the paper's weights
run.compare({f"mass on δ ≤ {d}": (by_hand(d), posterior.cdf(d)) for d in (0, 0.1)})

# %% [markdown]
# The paper's weight $1/C_d$ depends on the data, so it is strictly outside the
# [coverage theorem](04_coverage_theorem.ipynb). The last row below leaves both the trial's CD and
# the weights to the library.


# %% tags=["hide-input"]
# Table: estimates and intervals
def summarise(distributions):
    rows = {
        k: [H.mean(), H.median(), *H.interval(level), H.cdf(0)] for k, H in distributions.items()
    }
    return pd.DataFrame(rows, ["mean", "median", "low", "high", "mass on δ ≤ 0"]).T


evidence = cd.binomial_difference(*counts)
refined = cd.combine([prior, evidence])
intervals = summarise(
    {"Experts": prior, "Trial": data, "CD posterior": posterior, "CD posterior, refined": refined}
)
run.table(intervals, digits=3)

at = experts.ppf(np.linspace(0.01, 0.99, 50))
assert np.allclose(posterior.cdf(at), by_hand(at), atol=1e-6)
run.record_table("intervals", intervals)

# %% [markdown]
# ## The trial
#
# The paper prints only $\hat\delta$ and $C_d$. **Our counts are inferred** from those two numbers,
# so their agreement tests nothing, and a few other tables fit too.

# %% tags=["hide-input"]
# Table: the two published numbers
run.reproduce({"trial_estimate": data.median(), "trial_se": data.std()})

# %% [markdown]
# ## Move the trial
#
# Change what the trial found, or its size. However large it is, it cannot carry the CD posterior
# past the end of the histogram.

# %% tags=["hide-input"]
# Sliders: the trial's estimate, and its size
grid = np.linspace(min(x[0], -0.3), max(x[-1], 0.5), 320)


def draw(ax, estimate=p1 - p0, times_larger=1.0):
    """The CD posterior follows the trial, the more so as it grows, within the experts' range."""
    error = se / np.sqrt(times_larger)
    moved = cd.normal(estimate, error)
    both = cd.combine([prior, moved], weights=[w1, 1 / error])
    ax.plot(
        grid, prior.pdf(grid), "--", linewidth=1.2, label="Experts" + " (stand-in)" * is_stand_in
    )
    ax.plot(grid, moved.pdf(grid), ":", label="Trial")
    ax.plot(grid, both.pdf(grid), label="CD posterior")
    ax.set_title(f"Mass on δ ≤ 0: {both.cdf(0):.3f}")
    ax.set(xlim=grid[[0, -1]], ylim=(0, 1.1 * np.hypot(w1, w2)), xlabel=DELTA, ylabel="Density")


run.explore(draw, estimate=(-0.2, 0.4, 0.005), times_larger=(0.2, 10, 0.1))

# %% [markdown]
# ## From experts to the next trial
#
# A histogram is much to ask of anyone. Here is the whole path from three numbers an expert, in four
# steps. These three experts are made up.
#
# **1. Elicit.** Ask each for a median, and for values that $\delta$ has a 5% chance to fall below
# or above. By hand, join their normal scores by straight lines. `cd.from_quantiles` goes through
# the same points, and rounds the corner between the lines, so the two differ a little.
#
# **2. Pool.** Experts read the same literature, so they are not independent evidence, and
# `cd.combine` would be far too sure. Average their distribution functions instead.

# %%
chances = [0.05, 0.5, 0.95]
stated = {
    "Doubter": [-0.08, 0.02, 0.12],
    "Moderate": [-0.02, 0.08, 0.20],
    "Enthusiast": [0.04, 0.14, 0.32],
}
joined = [ndtr(np.interp(0.08, values, ndtri(chances))) for values in stated.values()]

panel = [cd.from_quantiles(dict(zip(chances, v, strict=True))) for v in stated.values()]
pooled = cd.pool(panel)
run.compare({"mass on δ ≤ 0.08": (np.mean(joined), pooled.cdf(0.08))}, 3, 0.01)

# %% [markdown]
# **3. Combine, and check.** If the panel and the trial agree, some $\delta$ has a small normal
# score under both. The least sum of the two squared scores, referred to $\chi^2_1$, gives a p-value
# for their agreement. A small one means that the compromise is believed by neither.

# %%
near = np.linspace(*sorted([pooled.median(), evidence.median()]), 201)
least = np.min(pooled.score(near) ** 2 + evidence.score(near) ** 2)

updated = cd.combine([pooled, evidence])
run.compare({"conflict": (stats.chi2.sf(least, 1), updated.conflict)}, digits=2)

# %% [markdown]
# **4. Plan.** The next trial succeeds if its interval lies above 0. Its *power* is the chance of
# that at one value of $\delta$. Its **assurance** is the power averaged over what we now believe.
# By hand, average over evenly spaced quantiles. Or draw $\delta$, and run the trial.


# %%
def next_se(n):
    return np.sqrt((p1 * (1 - p1) + p0 * (1 - p0)) / n)  # at the rates seen so far


def power(delta, n):
    return ndtr(delta / next_se(n) - ndtri((1 + level) / 2))


beliefs = updated.ppf((np.arange(400) + 0.5) / 400)
assurance = power(beliefs, next_size).mean()

rng = np.random.default_rng(1)
found = rng.normal(updated.rvs(100_000, rng=rng), next_se(next_size))
successes = found > ndtri((1 + level) / 2) * next_se(next_size)
run.compare({"assurance": (assurance, successes.mean())}, digits=3, tolerance=0.008)

# %% tags=["hide-input"]
# Figure: the four steps
fig, ((elicit, average), (update, plan)) = plt.subplots(2, 2, figsize=(7, 5.8))
span = np.linspace(min(-0.2, x[0]), max(0.45, x[-1]), 300)
for (name, values), H, color in zip(stated.items(), panel, compendium.COLORS[3:], strict=False):
    elicit.plot(span, H.cdf(span), color=color, label=name)
    elicit.plot(values, chances, "o", color=color, markersize=4)
    average.plot(span, H.pdf(span), color=color, linewidth=1)
average.plot(span, pooled.pdf(span), "--", color=blue, label="Pool")
update.plot(span, pooled.pdf(span), "--", color=blue)
update.plot(span, evidence.pdf(span), ":", color=orange, label="Trial")
update.plot(span, updated.pdf(span), color=green, label="Both")
sizes = next_size * np.geomspace(0.1, 30, 60)
plan.semilogx(sizes, power(updated.median(), sizes), "--", color="black", label="Power")
plan.plot(sizes, power(beliefs[:, None], sizes).mean(axis=0), color=green, label="Assurance")
plan.plot(next_size, assurance, "o", color=green)
elicit.set(title="1. Elicit (made up)", xlabel=DELTA, ylabel="Distribution function")
average.set(title="2. Pool", xlabel=DELTA, ylabel="Density")
update.set(title="3. Combine", xlabel=DELTA, ylabel="Density")
plan.set(title="4. Plan", xlabel="Patients in each arm", ylabel="Chance of success", ylim=(0, 1.02))
fig.legend(*elicit.get_legend_handles_labels(), loc="outside upper center", ncols=3)
for ax in average, update, plan:
    ax.legend(handlelength=1.3, loc="lower right" if ax is plan else "upper right")
run.figure(
    fig, "assurance", alt="Three experts, their pool, the update, and the next trial's odds."
)
run.say(
    f"With {next_size:,} patients an arm, the power at the median, δ = {updated.median():z.3f}, is "
    f"{power(updated.median(), next_size):.0%}. The assurance is {assurance:.0%}. As the trial "
    f"grows it tends to {updated.sf(0):.0%}, our confidence that the treatment is better at all."
)
run.record(conflict=updated.conflict, assurance=assurance)

# %% [markdown]
# ## The outlying posterior
#
# The paper adds a warning: a full Bayesian analysis can put $\delta$ beyond *both* prior and data.
# Such an analysis needs a prior on both rates. Take independent beta priors, so that the posterior
# is two independent betas too. The distribution of $\delta$ under either is a convolution, which we
# do on a fine grid. These priors are an illustration, unrelated to the experts above. They are
# recalled from Xie, Liu, Damaraju and Olson's analysis of the trial, and not checked against it.


# %%
def difference(treated, control, bins=4000):
    """The distribution of p₁ − p₀, for independent betas with these parameters."""
    grid = np.linspace(0, 1, bins + 1)
    first, second = (
        np.maximum(np.diff(law.cdf(grid)), -np.diff(law.sf(grid)))  # exact in each tail
        for law in (stats.beta(*treated), stats.beta(*control))
    )
    masses = np.convolve(first, second[::-1])
    return cd.histogram(np.arange(0.5 - bins, bins) / bins, masses)


treated = np.array([treated_successes, treated_size - treated_successes])
control = np.array([control_successes, control_size - control_successes])
bayes = difference(treated + treated_prior, control + control_prior)

marginal = difference(treated_prior, control_prior)  # the same prior for δ, and no more
from_marginal = cd.combine([marginal, data], weights=[1 / marginal.std(), w2])

# %% tags=["hide-input"]
# Table: the two posteriors, beside the prior and the trial
four = {"Prior": marginal, "Trial": data, "CD posterior": from_marginal, "Bayes": bayes}
outlying = summarise(four)
run.table(outlying, digits=3)
lower, upper = sorted([marginal.median(), data.median()])
where = "between" if lower <= bayes.median() <= upper else "**outside**"
run.say(
    f"The Bayes posterior's median, {bayes.median():z.3f}, lies {where} the prior's "
    f"{marginal.median():z.3f} and the trial's {data.median():z.3f}. "
    f"The CD posterior's is {from_marginal.median():z.3f}."
)

exact = stats.beta.mean(*treated + treated_prior) - stats.beta.mean(*control + control_prior)
assert np.isclose(bayes.mean(), exact, atol=2e-4)
assert lower - 1e-6 <= from_marginal.median() <= upper + 1e-6
if run.at_defaults:
    assert bayes.mean() > max(marginal.mean(), data.mean()) + 0.04
run.record_table("outlying", outlying)

# %% [markdown]
# The left panel shows how that can happen. Its contours are at 20% and 60% of each peak, and the
# height above the dotted line is the excess of $\delta$ over the trial's estimate.

# %% tags=["hide-input"]
# Figure: both rates, and their difference
joint = [
    (treated_prior, control_prior, blue),
    (treated + 1, control + 1, orange),
    (treated + treated_prior, control + control_prior, pink),
]
fig, (plane, line) = plt.subplots(1, 2, figsize=(7, 3.7))
rates = np.linspace(0.001, 0.999, 500)
for first, second, color in joint:
    height = np.outer(stats.beta.pdf(rates, *first), stats.beta.pdf(rates, *second))
    plane.contour(rates, rates, height / height.max(), [0.2, 0.6], colors=color, linewidths=1.4)
plane.plot(rates, rates + p1 - p0, ":", color="black", linewidth=1)
plane.set(xlabel="Control rate p₀", ylabel="Treated rate p₁", ylim=(0, 1), title="Both rates")

ends = np.array([H.interval(0.999) for H in four.values()])
span = np.linspace(ends.min(), ends.max(), 400)
for (name, H), style in zip(four.items(), ["--", ":", "-", "-."], strict=True):
    line.plot(span, H.pdf(span), style, label=name)
line.set(xlabel=DELTA, ylabel="Density", title="Their difference")
fig.legend(loc="outside upper center", ncols=4)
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

# %% [markdown]
# ## Things to try
#
# **1.** Set `treated_prior = [30.0, 20.0]` and `control_prior = [9.0, 11.0]`. The prior mean of
# $\delta$ is much the same, but the overall rate now agrees with the trial. Is Bayes outlying?
#
# <details><summary>Solution</summary>
#
# No. With no conflict over the overall rate, it lies between the two, close to the CD posterior.
#
# ```python
# assert data.median() < bayes.median() < marginal.median()
# assert abs(bayes.median() - from_marginal.median()) < 0.01
# ```
#
# </details>
#
# **2.** Suppose that the experts gave no weight above 0.05, and a large trial finds 0.2. What does
# the normal link conclude? Try `link="uniform"`, from [notebook 5](05_robustness.ipynb).
#
# <details><summary>Solution</summary>
#
# The normal link piles up just under 0.05, where the trial says that $\delta$ cannot be. The
# uniform link follows the trial. Either way, `conflict` is tiny.
#
# ```python
# sources = [cd.histogram([-0.1, 0, 0.05], [1, 1]), cd.normal(0.2, 0.02)]
# normal, uniform = cd.combine(sources), cd.combine(sources, "uniform", [0.2, 0.8])
# assert normal.interval().high <= 0.05 < 0.15 < uniform.median()
# assert normal.conflict < 1e-6
# ```
#
# </details>
#
# **3.** How many patients an arm give the next trial a power of 80% at the median? And an assurance
# of 80%?
#
# <details><summary>Solution</summary>
#
# Assurance needs about twice as many, because it allows that $\delta$ may be small.
#
# ```python
# n = np.arange(10, 5000, 10)
# for_power = n[power(updated.median(), n) >= 0.8][0]
# for_assurance = n[power(beliefs[:, None], n).mean(axis=0) >= 0.8][0]
# print(for_power, for_assurance)
# assert 1.7 < for_assurance / for_power < 3.3
# ```
#
# </details>
#
# **4.** Treat the three experts as independent, with `cd.combine(panel)`. How sure is the result?
#
# <details><summary>Solution</summary>
#
# Surer than any one of them, although they disagree. Its interval is under half the pool's.
#
# ```python
# length = np.ptp(cd.combine(panel).interval())
# assert length < min(np.ptp(H.interval()) for H in panel)
# assert length < np.ptp(pooled.interval()) / 2
# ```
#
# </details>
