# %% [markdown]
# # Expert opinion and a clinical trial
#
# A clinical trial gives a new treatment to one group of patients and the usual one to another. The
# two groups are called the treated *arm* and the control *arm*. A patient responds with probability
# $p_1$ in the first and $p_0$ in the second, and we want to know the improvement,
#
# $$\delta = p_1 - p_0.$$
#
# Before the trial, some experts were asked how large they expected $\delta$ to be. **How can we
# join their opinion to the trial's result?**
#
# Bayes' formula cannot do it as things stand. The chance of the data depends on both rates, so the
# formula needs a prior for both, and the experts spoke only of the difference. The CD posterior
# needs just a prior for $\delta$ and a confidence distribution (CD) for $\delta$. This is Singh and
# Xie's Example 3.

# %% tags=["parameters"]
treated_successes = 33  # treated patients who respond; needs 0 < treated_successes < treated_size
treated_size = 59  # patients in the treated arm
control_successes = 31  # control patients who respond; needs 0 < control_successes < control_size
control_size = 68  # patients in the control arm
opinion_file = "data/expert_opinion.csv"  # the experts' histogram: columns low, high and weight

# A beta prior on p₁, for the full Bayesian analysis
treated_prior = [46.81, 4.68]  # needs len(treated_prior) == 2 and min(treated_prior) > 0
# A beta prior on p₀, for the full Bayesian analysis
control_prior = [14.66, 4.88]  # needs len(control_prior) == 2 and min(control_prior) > 0

next_size = 400  # patients in each arm of a second trial; needs next_size >= 1
level = 0.95  # of the intervals; needs 0 < level < 1

# %% tags=["hide-input"]
# Setup, and reading the histogram's edges and weights
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd

run = compendium.start("expert_opinion_trial", globals())
blue, orange, green, pink = compendium.COLORS[:4]
DELTA = "Improvement δ"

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

# %% [markdown]
# ## The trial
#
# We estimate each rate by the share of its arm who responded, and $\delta$ by the difference
# $\hat\delta$ of those shares. With a few dozen patients in each arm, $\hat\delta$ is roughly
# normal about the truth. If its standard error is $s$, the trial's CD is approximately
#
# $$H_2(\delta) = \Phi\left(\frac{\delta - \hat\delta}{s}\right).$$
#
# The rate $p_0$ enters only through $s$, which we estimate. That is why we shall need no prior for
# it.
#
# Where a published work prints a number, a table sets it beside ours and gives a verdict. The
# verdict *input* means that we chose our inputs to give that number.

# %%
p1, p0 = treated_successes / treated_size, control_successes / control_size
estimate = p1 - p0
se = np.sqrt(p1 * (1 - p1) / treated_size + p0 * (1 - p0) / control_size)
trial = cd.normal(estimate, se)

# %% tags=["hide-input"]
# The trial in words, and the paper's two numbers
run.say(
    f"With {treated_successes} of {treated_size} responding against {control_successes} of "
    f"{control_size}, the estimate is {estimate:z.3f} and its standard error is {se:.3f}."
)
if (treated_successes, treated_size, control_successes, control_size) == (33, 59, 31, 68):
    run.say(
        "The paper prints only those two numbers. **We inferred the counts** from them, and a few "
        "other counts fit as well, so agreement with the paper tests nothing."
    )
run.reproduce({"trial_estimate": trial.median(), "trial_se": trial.std()})

# %% [markdown]
# ## The experts
#
# The experts' opinion is a histogram: a list of ranges of $\delta$, each with a weight that says
# how likely they think it is. Spreading each weight evenly over its range gives a prior. Call its
# distribution function $H_1$, and its standard deviation $\tau$.
#
# To use a histogram of your own, write a CSV file with the columns `low`, `high` and `weight`, and
# give its name as `opinion_file`. The weights can be on any scale.

# %%
experts = cd.histogram(edges, weight)

# %% tags=["hide-input"]
# The experts in words
is_stand_in = run.input(opinion_file) == run.input("data/expert_opinion.csv")
source = "stand-in" if is_stand_in else run.input(opinion_file).name
run.say(
    f"The histogram has the mean {experts.mean():z.3f} and the standard deviation "
    f"{experts.std():.3f}. "
    + (
        "**It is a made-up stand-in** for the paper's survey of 11 experts, which we do not have."
        if is_stand_in
        else f"It comes from {compendium.escape_markdown(source)}."
    )
)

# %% [markdown]
# ## Join the two
#
# The recipe is that of [notebook 1](01_normal_mean.ipynb). At each $\delta$, turn $H_1$ and $H_2$
# into normal scores by $\Phi^{-1}$. Add the scores with the weights $1/\tau$ and $1/s$, so that the
# sharper source counts for more. Rescale the sum, and turn it back into a probability:
#
# $$H_c(\delta) = \Phi\left(\frac{\Phi^{-1}(H_1(\delta))/\tau + \Phi^{-1}(H_2(\delta))/s}
# {\sqrt{1/\tau^2 + 1/s^2}}\right).$$
#
# Nothing in the recipe asks the prior to be normal, or even smooth. We work out $H_c(0)$ and check
# it against `cd.combine`. This is the *mass* that the CD posterior puts on $\delta \le 0$. We read
# it as we would a Bayes posterior's probability that the new treatment is no better.

# %%
w1, w2 = 1 / experts.std(), 1 / se
z1, z2 = stats.norm.ppf(experts.cdf(0)), (0 - estimate) / se
by_hand = stats.norm.cdf((w1 * z1 + w2 * z2) / np.hypot(w1, w2))

posterior = cd.combine([experts, trial], weights=[w1, w2])
run.compare({"probability that δ ≤ 0": (by_hand, posterior.cdf(0))})

# %% [markdown]
# The figure shows the three densities, in the layout that the paper describes for its Figure 2. The
# CD posterior's density jumps wherever the histogram's does, and it is zero wherever the experts
# gave no weight.

# %% tags=["hide-input"]
# Figure: the experts, the trial and the CD posterior
x = np.linspace(min(edges[0], estimate - 3.5 * se), max(edges[-1], estimate + 3.5 * se), 600)
middles, heights = (x[1:] + x[:-1]) / 2, np.diff(posterior.cdf(x)) / np.diff(x)
bars = experts.pdf(edges[:-1] + np.diff(edges) / 2)
top = min(1.1 * heights.max(), 2 * bars.max() + 2 * trial.pdf(estimate))
top = max(top, 1.1 * bars.max(), 1.1 * trial.pdf(estimate))
remarks = ": the sources conflict" * (posterior.conflict < 0.05)
remarks += " (peak cut off)" * bool(heights.max() > top)

fig, (a, b, c) = plt.subplots(3, figsize=(6, 5.6), sharex=True, height_ratios=[1, 1, 1.7])
a.bar(edges[:-1], bars, np.diff(edges), align="edge", color=blue, edgecolor="white")
b.plot(x, trial.pdf(x), color=orange)
c.plot(x, experts.pdf(x), "--", color=blue, linewidth=1.2, label="Experts")
c.plot(x, trial.pdf(x), ":", color=orange, label="Trial")
c.plot(middles, heights, color=green, label="CD posterior")
a.set_title(f"(a) The experts ({source})", parse_math=False)
a.set(ylabel="Density")
b.set(title="(b) The trial", ylabel="Density", ylim=(0, None))
c.set(title=f"(c) The CD posterior{remarks}", xlabel=DELTA, ylabel="Density", ylim=(0, top))
fig.legend(loc="outside lower center", ncols=3)
run.figure(fig, "figure_2", alt="The experts' histogram, the trial's CD and their combination.")

# %% [markdown]
# The paper mentions a shortcut that also needs no prior for $p_0$: the **estimated likelihood** of
# Boos and Monahan (1986), which we met in [notebook 2](02_laplace_signed_rank.ipynb). Pretend that
# $\hat\delta$ is all that we saw, estimate its sampling density, and use that as the likelihood in
# Bayes' formula. With our normal approximation, we simply multiply the densities in (a) and (b).
# The shortcut relies on a large sample. The CD posterior relies on one only if, as here, the data's
# CD does.

# %%
fine = np.linspace(*experts.support, 4001)
centres = (fine[1:] + fine[:-1]) / 2
with np.errstate(divide="ignore"):  # an empty range has the log density −∞
    log_product = np.log(experts.pdf(centres)) + stats.norm.logpdf(estimate, centres, se)
shortcut = cd.histogram(fine, np.exp(log_product - log_product.max()))


# %% tags=["hide-input"]
# Table: estimates and intervals
def summarise(name, sources):
    rows = {k: [H.mean(), H.median(), *H.interval(level), H.cdf(0)] for k, H in sources.items()}
    table = pd.DataFrame(rows, ["mean", "median", "low", "high", "mass on δ ≤ 0"]).T
    run.record_table(name, table.rename_axis("source"))
    run.table(table.drop(columns="mean"), digits=3)


both = {"CD posterior": posterior, "Estimated likelihood": shortcut}
summarise("intervals", {"Experts": experts, "Trial": trial} | both)
run.say(f"*Low* and *high* are the ends of the {100 * level:g}% interval.")

# %% [markdown]
# ## Should we believe the compromise?
#
# The recipe gives an answer even when the experts and the trial flatly contradict each other. That
# answer may then be a value of $\delta$ that neither of them believes. So always look at
# `posterior.conflict`. It is a p-value for the hypothesis that the two sources describe the same
# $\delta$, and it is small when every $\delta$ is far out in the tail of one or the other.

# %% tags=["hide-input"]
# The check of conflict, in words
p = posterior.conflict
run.record(conflict=p)
run.say(
    f"Here p {f'= {p:.2g}' if p >= 1e-4 else '< 0.0001'}. "
    + (
        "**The experts and the trial conflict.** Report them separately, not as a compromise."
        if p < 0.05
        else "There is no clear sign of conflict."
    )
)

# %% [markdown]
# The next figure shows what other results of the trial would have done. The CD posterior follows
# the trial, but it can never leave the histogram. When the trial lies far beyond, the CD posterior
# piles up at the histogram's edge, in a spike that may run off the top of the plot. So a histogram
# should give a little weight to every value that is possible.

# %% tags=["hide-input"]
# Figure: other results of the trial
grid = np.linspace(min(x[0], -0.4), max(x[-1], 0.75), 400)


def draw(ax, estimate=estimate):
    """The CD posterior follows the trial's estimate, but stays inside the experts' range."""
    moved = cd.normal(estimate, se)
    joined = cd.combine([experts, moved], weights=[w1, w2])
    ax.plot(grid, experts.pdf(grid), "--", linewidth=1.2, label="Experts")
    ax.plot(grid, moved.pdf(grid), ":", label="Trial")
    ax.plot(grid, np.gradient(joined.cdf(grid), grid), label="CD posterior")
    ax.set(title=f"Conflict: p = {joined.conflict:.1g}", xlabel=DELTA, ylabel="Density")
    ax.set(xlim=grid[[0, -1]], ylim=(0, 0.8 * np.hypot(w1, w2)))


run.explore(draw, estimate=(0.0, 0.5, 0.01))

# %% [markdown]
# If the two do agree, the CD posterior can be put to work like any posterior. For example, would a
# second trial with `next_size` patients in each arm find an interval wholly above 0? If that
# trial's standard error is $s'$, its 95% interval is above 0 when its estimate exceeds $1.96s'$.
# For any one $\delta$, the chance of that is $\Phi(\delta/s' - 1.96)$. We average this chance over
# evenly spaced quantiles of the CD posterior. The average is called the *assurance*, and
# [notebook 15](15_planning_a_trial.ipynb) uses it to plan a trial.

# %%
next_se = np.sqrt((p1 * (1 - p1) + p0 * (1 - p0)) / next_size)
deltas = posterior.ppf((np.arange(400) + 0.5) / 400)
assurance = stats.norm.cdf(deltas / next_se - stats.norm.ppf((1 + level) / 2)).mean()

# %% tags=["hide-input"]
# The assurance in words
run.record(assurance=assurance)
run.say(f"A second trial with {next_size:,} patients an arm has an assurance of {assurance:.0%}.")

# %% [markdown]
# ## What a prior on both rates can do
#
# Why not invent a prior for both rates, and use Bayes' formula after all? The paper warns that the
# posterior for $\delta$ can then lie beyond *both* the prior and the data. It calls this an
# **outlying posterior**.
#
# To see it, put the histogram aside, and give $p_1$ and $p_0$ independent beta priors. Ours are
# only an illustration. A beta with the parameters $a$ and $b$ has the mean $a/(a + b)$, and is as
# sure as if it had seen $a$ successes and $b$ failures. Bayes' formula adds each arm's real
# successes and failures to these.
#
# We find the distribution of $p_1 - p_0$ by cutting each rate's range into narrow bins, and adding
# up the chances of all the pairs of bins that have the same difference.
#
# For comparison, we give the CD posterior the same prior for $\delta$, and nothing else.


# %%
def difference(treated, control, bins=4000):
    """The distribution of p₁ − p₀, for independent betas with these parameters."""
    centres = (np.arange(bins) + 0.5) / bins
    cuts = np.linspace(0, 1, bins + 1)
    first, second = (
        np.where(centres < law.median(), np.diff(law.cdf(cuts)), -np.diff(law.sf(cuts)))
        for law in (stats.beta(*treated), stats.beta(*control))
    )  # each half is taken from its own tail, so that rounding loses nothing
    return cd.histogram(np.arange(0.5 - bins, bins) / bins, np.convolve(first, second[::-1]))


treated = np.array([treated_successes, treated_size - treated_successes])
control = np.array([control_successes, control_size - control_successes])
prior = difference(treated_prior, control_prior)
bayes = difference(treated + treated_prior, control + control_prior)
from_prior = cd.combine([prior, trial], weights=[1 / prior.std(), w2])

# %% tags=["hide-input"]
# Table: the two posteriors, beside the prior and the trial
four = {"Prior": prior, "Trial": trial, "CD posterior": from_prior, "Bayes": bayes}
summarise("outlying", four)
lower, upper = sorted([prior.median(), trial.median()])
where = "between" if lower <= bayes.median() <= upper else "**outside the range of**"
run.say(
    f"The Bayes posterior's median, {bayes.median():z.3f}, lies {where} the prior's "
    f"{prior.median():z.3f} and the trial's {trial.median():z.3f}. "
    f"The CD posterior's is {from_prior.median():z.3f}."
)

# %% [markdown]
# The left panel shows both rates at once. Each ring is where a density is at 30% of its peak; for
# the trial, it is the likelihood. On the grey line, $\delta$ equals the trial's estimate, and above
# the line it is larger. The CD posterior has no ring, because it says nothing about the rates.

# %% tags=["hide-input"]
# Figure: both rates, and their difference
styles = dict(zip(four, [(blue, "--"), (orange, ":"), (green, "-"), (pink, "-.")], strict=True))
betas = {
    "Prior": (treated_prior, control_prior),
    "Trial": (treated + 1, control + 1),
    "Bayes": (treated + treated_prior, control + control_prior),
}
fig, (plane, line) = plt.subplots(1, 2, figsize=(6.6, 3.6))
rates = np.linspace(0.001, 0.999, 400)
for name, (first, second) in betas.items():
    height = np.outer(stats.beta.pdf(rates, *first), stats.beta.pdf(rates, *second))
    color, dashes = styles[name]
    plane.contour(rates, rates, height / height.max(), [0.3], colors=color, linestyles=dashes)
plane.plot(rates, rates + estimate, color="0.7", linewidth=1, zorder=0)
plane.set(xlabel="Control rate p₀", ylabel="Treated rate p₁", ylim=(0, 1), title="Both rates")

ends = np.array([H.interval(0.999) for H in four.values()])
span = np.linspace(ends.min(), ends.max(), 400)
for name, H in four.items():
    line.plot(span, H.pdf(span), color=styles[name][0], linestyle=styles[name][1], label=name)
line.set(xlabel=DELTA, ylabel="Density", title="Their difference")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "outlying", alt="Prior, trial and posteriors, for both rates and for δ.")

# %% [markdown]
# Bayes' formula makes no mistake here: each rate's posterior is a compromise between its own prior
# and its own data. But suppose that the prior expects both rates to be much higher than the trial
# found, and is surer of $p_1$ than of $p_0$. Then the data pull $p_0$ down further than $p_1$, and
# the gap between them grows. The conclusion about $\delta$ is driven by a disagreement over the
# general level of response, about which nobody asked the experts.
#
# ## What we learnt
#
# - An opinion about one parameter can be combined with a trial that has two, whatever the shape of
#   the opinion.
# - The CD posterior's median lies between the prior's and the trial's, since only there can the two
#   normal scores cancel. A full Bayesian analysis need not do so.
# - The price is that any real knowledge of the control rate goes unused.
# - A compromise is worth reporting only if its sources do not conflict.
#
# We have not yet asked whether the CD posterior's intervals cover the truth as often as they say.
# That is the subject of [notebook 4](04_coverage_theorem.ipynb).

# %% [markdown]
# ## Things to try
#
# **1.** Set `treated_prior = [30.0, 20.0]` and `control_prior = [9.0, 11.0]`. The prior mean of
# $\delta$ is much the same, but both rates now agree with the trial. Is the Bayes posterior still
# outlying?
#
# <details><summary>Solution</summary>
#
# No. It lies between the prior and the trial, close to the CD posterior.
#
# ```python
# assert trial.median() < bayes.median() < prior.median()
# assert abs(bayes.median() - from_prior.median()) < 0.01
# ```
#
# </details>
#
# **2.** Set `treated_successes = 10` and `control_successes = 45`, so that the new treatment does
# great harm. What does the CD posterior conclude, and what warns you against it?
#
# <details><summary>Solution</summary>
#
# It piles up at the low end of the histogram, far above the trial's whole interval. The p-value for
# conflict is tiny.
#
# ```python
# assert trial.interval().high < edges[0] < posterior.median() < edges[1]
# assert posterior.conflict < 1e-4
# ```
#
# </details>
#
# **3.** Set `next_size = 1000000`. Why does so large a trial not have an assurance near 100%?
#
# <details><summary>Solution</summary>
#
# It will succeed only if the treatment really is better. So the assurance cannot rise much above
# the CD posterior's probability that $\delta > 0$.
#
# ```python
# assert abs(assurance - posterior.sf(0)) < 0.02 and assurance < 0.9
# ```
#
# </details>
