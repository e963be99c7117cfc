# %% [markdown]
# # Meta-analysis: few studies, rare events and an outlier
#
# Several trials ask one question. What do they say together? Each trial's answer is a confidence
# distribution, so this is the problem of [notebook 1](01_normal_mean.ipynb) with more sources. The
# usual formulas go wrong in three common cases: when the studies are few, when their events are
# rare, and when one of them is simply wrong.
#
# The examples are 13 trials of the BCG vaccine against tuberculosis (Colditz and others 1994), and
# 18 trials of anti-infective catheters (Niel-Weise, Stijnen and van den Broek 2007).
#
# **To use your own data**, save a CSV file beside this notebook, name it in the parameters below,
# and run all cells. It has a row for each study, and may have a column `study` of labels.
#
# | Parameter | Columns |
# |---|---|
# | `studies_file` | `estimate` and `se`; or `a`, `n1`, `c`, `n2`, for log risk ratios |
# | `tables_file` | `a` events of `n1` in the first arm, and `c` of `n2` in the second |

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
studies_file = "data/bcg.csv"  # for effects that differ between studies
moderator = "latitude"  # a column that may explain why; skipped if the file lacks it
tables_file = "data/catheters.csv"  # for a common effect
measure = "odds_ratio"  # of that effect; needs measure in ("odds_ratio", "ratio", "difference")
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 1000  # simulated meta-analyses for each point; needs replicates >= 1
seed = 1994  # of the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup, and reading the two files
run = compendium.start("meta_analysis", globals())
blue, orange, green, pink = compendium.COLORS[:4]
COUNTS, tail = ["a", "n1", "c", "n2"], (1 - level) / 2


def read(file, *layouts):
    table = cd.read_table(run.input(file))
    table = table.rename(columns=lambda name: str(name).lower())
    if not any(set(columns) <= set(table) for columns in layouts):
        wanted = ", or else ".join(" and ".join(columns) for columns in layouts)
        raise ValueError(f"{file} needs the columns {wanted}. It has {', '.join(table)}.")
    return table


studies, tables = read(studies_file, ["estimate", "se"], COUNTS), read(tables_file, COUNTS)
from_counts = not {"estimate", "se"} <= set(studies)
if from_counts:
    if (studies[["a", "c"]] == 0).any(axis=None):
        raise ValueError(
            "studies_file has an arm with no events, which has no log risk ratio. "
            "Give that file as tables_file."
        )
    risks = studies.a / studies.n1, studies.c / studies.n2
    studies["estimate"] = np.log(risks[0] / risks[1])
    studies["se"] = np.sqrt((1 - risks[0]) / studies.a + (1 - risks[1]) / studies.c)
EFFECT = "Log risk ratio" if from_counts else "Effect"


def words(interval):
    return f"from {interval.low:.3g} to {interval.high:.3g}"


# %% [markdown]
# ## Effects that differ
#
# Study $i$ reports an estimate $y_i$ with a standard error $s_i$. Its true effect is drawn from a
# normal distribution with mean $\mu$ and variance $\tau^2$, so $y_i \sim N(\mu, s_i^2 + \tau^2)$.

# %%
fit = cd.meta(studies.estimate, studies.se, labels=studies.get("study"))
mean, new_study = fit.confidence("mean"), fit.prediction()

# %% tags=["hide-input"]
# Figure: the forest plot, and the answer in words
ax = fit.forest(level)
ax.set_xlabel(EFFECT)
run.figure(ax.figure, "studies", alt="Each study's interval, with the mean and a prediction.")

shown = [H.transform(np.exp) if from_counts else H for H in (mean, new_study)]
run.record(mean=mean.interval(level), new_study=new_study.interval(level))
run.say(
    f"The average {'risk ratio' if from_counts else 'effect'} is {shown[0].median():.3g}, with a "
    f"{100 * level:g}% interval {words(shown[0].interval(level))}. The true value in a *new* study "
    f"could be anything {words(shown[1].interval(level))}. Of the estimates' variation, "
    f"I² = {fit.heterogeneity.I2:.0%} is beyond what their standard errors explain."
)

# %% [markdown]
# ### How much do they differ?
#
# If $\tau^2$ were known, each study would have the weight $w_i = 1/(s_i^2 + \tau^2)$, and $\mu$
# would be estimated by the weighted mean. At the true $\tau^2$, the weighted sum of squares $Q$
# about that mean is exactly $\chi^2$ on $k - 1$ degrees of freedom. $Q$ falls as $\tau^2$ grows, so
# its upper tail is a confidence distribution for $\tau^2$.

# %%
y, s, k = studies.estimate.to_numpy(), studies.se.to_numpy(), len(studies)


def weighted(tau2):
    """The mean, its variance and Q, were τ² known."""
    w = 1 / (s**2 + tau2)
    centre = w @ y / w.sum()
    return centre, 1 / w.sum(), w @ (y - centre) ** 2


def tau2_quantile(p):
    q = stats.chi2.isf(p, k - 1)
    if weighted(0)[2] <= q:
        return 0.0
    return optimize.brentq(lambda tau2: weighted(tau2)[2] - q, 0, k * y.var() / q)


limits = tau2_quantile(tail), tau2_quantile(1 - tail)

# %% [markdown]
# Given $\tau^2$, a new study's true effect is normal about the weighted mean, with the variance
# $\tau^2 + 1/\sum w_i$. The figure averages that over the distribution of $\tau^2$.
#
# When the studies agree, that average can be tighter than the mean's own interval. So the library
# builds the prediction from two parts: the mean's distribution, and the new study's departure from
# the mean, averaged over $\tau^2$. Their distances to each quantile add in squares.

# %%
values = np.array([tau2_quantile(p) for p in (np.arange(400) + 0.5) / 400])
centres, variances, _ = np.transpose([weighted(tau2) for tau2 in values])
given_tau2 = stats.norm(centres, np.sqrt(values + variances))

taus = np.sqrt(values).clip(1e-9 * s.min())
departure = optimize.brentq(lambda d: stats.norm.cdf(d / taus).mean() - 0.9, 0, 2 * taus.max())
ninetieth = mean.median() + np.hypot(mean.ppf(0.9) - mean.median(), departure)

# %% tags=["hide-input"]
# Figure: from Q to τ², and from τ² to a prediction
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.2))
grid = np.linspace(0, max(1.3 * limits[1], s.min() ** 2), 200)
cuts = stats.chi2.isf([tail, 1 - tail], k - 1)
left.plot(grid, [weighted(tau2)[2] for tau2 in grid], color=blue)
for limit, cut in zip(limits, cuts, strict=True):
    left.plot([0, limit, limit], [cut, cut, 0], ":", color="0.3")
left.set(xlabel="τ²", ylabel="Q", xlim=(0, grid[-1]), ylim=(0, 2 * cuts[0]))
left.set_title("1. Where Q meets the χ² limits")
grid = np.linspace(*new_study.interval(0.98), 200)
right.plot(grid, given_tau2.pdf(grid[:, None])[:, 20::40], color=blue, linewidth=0.7)
right.plot(grid, given_tau2.pdf(grid[:, None]).mean(axis=1), color=orange, linewidth=2.5)
right.set(xlabel=f"{EFFECT} in a new study", ylabel="Density", title="2. Average over τ²")
run.figure(fig, "steps", alt="Q gives the limits of τ², and each τ² a normal prediction.")

# %%
run.compare(
    {
        "interval for τ²": (limits, fit.confidence("tau2").interval(level)),
        "P(a new effect ≤ that 90% point)": (0.9, new_study.cdf(ninetieth)),
    },
    digits=3,
    tolerance=0.002,
)

# %% [markdown]
# ### Why do they differ?
#
# A moderator is a fact about each study that may explain its effect. For BCG it is the distance
# from the equator. The mean becomes a line, and $\tau^2$ is what the line leaves unexplained.

# %%
column = moderator.lower()
if column in studies:
    sloped = cd.meta(studies.estimate, studies.se, moderators=studies[[column]])

# %% tags=["hide-input"]
# Figure: the effect against the moderator
if column not in studies:
    run.say("*The file has no column for the moderator, so this step is skipped.*")
elif not pd.api.types.is_numeric_dtype(studies[column]):
    run.table(sloped.summary(level)[["estimate", "low", "high"]])
else:
    x, slope = studies[column], sloped.confidence(column).interval(level)
    grid = np.linspace(x.min(), x.max(), 9)
    bands = np.array([sloped.prediction({column: at}).interval(level) for at in grid])
    fig, ax = plt.subplots(figsize=(7, 3.4))
    ax.fill_between(grid, *bands.T, color="0.9", label="A new study's true effect")
    line = sloped.estimates["mean"] + sloped.estimates[column] * grid
    ax.plot(grid, line, color=orange, label="Fitted mean")
    ax.errorbar(x, y, s, fmt="o", color=blue, label="Estimate ± SE")
    ax.set_xlabel(column.capitalize(), parse_math=False)
    ax.set_ylabel(EFFECT)
    ax.legend()
    run.figure(fig, "moderator", alt="The studies' estimates against the moderator, with a line.")
    run.record(slope=slope)
    run.say(
        f"The slope is {sloped.estimates[column]:.3g}, with an interval {words(slope)}. The "
        f"estimate of τ² goes from {fit.estimates['tau2']:.3g} to {sloped.estimates['tau2']:.3g}. "
        "Studies are not randomised to their moderators, so a slope is an association only."
    )

# %% [markdown]
# ### With few studies
#
# The mean has no exact interval, since its precision depends on $\tau^2$. The usual remedy, Hartung
# and Knapp's, uses a t distribution at the estimated $\tau^2$. With a handful of studies that
# estimate is often 0, and the most precise study then gets too much weight. Wherever $\tau^2 = 0$
# is plausible, the library's default simulates the likelihood root instead.
#
# We try both on made-up designs, with standard errors from 0.1 to 0.4. This is a short run;
# [the atlas](17_small_samples.ipynb) measures such designs more closely.


# %%
def misses(count, tau2):
    design = cd.meta(np.arange(count), np.linspace(0.1, 0.4, count))
    methods, truth = ["default", "hartung_knapp"], {"mean": 0, "tau2": tau2}
    return design.coverage("mean", methods, replicates, level=level, at=truth, rng=seed)


few = {(count, tau2): misses(count, tau2) for count in (2, 3, 5) for tau2 in (0, 0.1, 0.5)}

# %% tags=["hide-input"]
# Table: how often the interval misses, in percent
NAMES = {"default": "Default", "hartung_knapp": "Hartung–Knapp"}
missed = pd.DataFrame({key: 100 * (1 - study.center) for key, study in few.items()}).T
missed = missed.rename(columns=NAMES).rename_axis(["studies", "τ²"]).rename_axis(columns=None)
run.record_table("few_studies", missed)
run.table(missed, digits=1)
error = 100 * np.sqrt(level * (1 - level) / replicates)
run.say(
    f"Each should miss {100 * (1 - level):.3g}% of the time, give or take {error:.1f} points of "
    f"simulation error. At worst the default misses {missed.Default.max():.1f}%, and Hartung–Knapp "
    f"{missed['Hartung–Knapp'].max():.1f}%. Where τ² is really 0 the default is cautious, since so "
    f"few studies cannot show that it is. {sum(s.failed.sum() for s in few.values())} replicates "
    "failed."
)
if run.at_defaults:
    assert missed.Default.max() < 8 + error < missed["Hartung–Knapp"].max()

# %% [markdown]
# ## Rare events
#
# With a zero cell, a trial has no finite log odds ratio and no standard error. The usual practice
# adds ½ to its cells, and often drops a trial with no events at all. `meta_tables` does neither. It
# takes the effect to be *common* to the trials, and lets each have its own baseline risk.

# %%
counts = tables.a, tables.n1, tables.c, tables.n2
common = cd.meta_tables(*counts, measure, labels=tables.get("study"))

# %% tags=["hide-input"]
# Figure: the forest plot of the tables
ax = common.forest(level)
run.figure(ax.figure, "tables", alt="Each table's interval, and that of the common effect.")
run.record(common=common.interval(level))
run.say(
    f"The common {common.name} is {common.median():.3g}, with a {100 * level:g}% interval "
    f"{words(common.interval(level))}."
)

# %% [markdown]
# ### The exact odds ratio
#
# Given a trial's total of events, its count in the first arm is hypergeometric, tilted by the odds
# ratio $\psi$. The baseline risk has dropped out. The sum of those counts over the trials has the
# convolution of their laws. $H(\psi)$ is the chance of a larger sum than the one seen, plus half
# the chance of an equal one.


# %%
def law_of_sum(psi):
    chances = np.ones(1)
    for a, n1, c, n2 in tables[COUNTS].to_numpy(dtype=int):
        trial = stats.nchypergeom_fisher(n1 + n2, n1, a + c, psi)
        chances = np.convolve(chances, trial.pmf(np.arange(a + c + 1)))
    return chances


seen = int(tables.a.sum())
odds_ratio = cd.meta_tables(*counts)
ends = np.clip(odds_ratio.interval(level), 1e-3, 1e3)
laws = [law_of_sum(psi) for psi in ends]
by_hand = [chances[seen:].sum() - chances[seen] / 2 for chances in laws]
run.compare({"H at the two limits": (by_hand, odds_ratio.cdf(ends))})

# %% tags=["hide-input"]
# Figure: the law of the sum at each limit
fig, ax = plt.subplots(figsize=(7, 3))
likely = np.flatnonzero(np.maximum(*laws) > 1e-4)
for psi, chances, color in zip(ends, laws, [blue, orange], strict=True):
    ax.bar(likely, chances[likely], 0.9, color=color, alpha=0.6, label=f"ψ = {psi:.3g}")
ax.axvline(seen, color="0.2", linestyle=":", label="Seen")
ax.set(xlabel="Events in all the first arms", ylabel="Chance")
ax.legend()
run.figure(fig, "sum", alt="At each limit, the sum that was seen lies in a tail of its law.")

# %% [markdown]
# ### What adding ½ costs
#
# Take 20 made-up trials of 100 against 100, with true risks of 0.2% and 1.2%. The halves add more
# events to the first arms than they truly have, and the trials with the fewest events get the most
# weight in a difference. For a ratio or a difference the library tests a weighted sum of the
# counts, whose mean is 0 at the true effect whatever the baselines.

# %%
truths = {"odds_ratio": (2 / 998) / (12 / 988), "ratio": 1 / 6, "difference": -0.01}
rare = {
    name: cd.meta_tables([0] * 20, 100, [1] * 20, 100, name).coverage(
        replicates=replicates, level=level, effect=truth, baselines=0.012, rng=seed
    )
    for name, truth in truths.items()
}

# %% tags=["hide-input"]
# Table: how often the interval lies wholly to one side of the truth, in percent
sides = 100 * pd.concat(rare, names=["measure", "method"])[["left", "right"]]
sides = sides.rename({"default": "meta_tables", "wald": "adding ½"}, level="method")
run.record_table("rare_events", sides)
run.table(sides, digits=1)
run.say(f"Each side should be near {100 * tail:.3g}%.")
if run.at_defaults:
    assert sides.xs("meta_tables", level="method").max(axis=None) < 4
    assert sides.xs("adding ½", level="method").right.min() > 5

# %% [markdown]
# ## One outlying study
#
# Suppose that one more trial is reported, with a standard error of 0.2 in its log odds ratio, and
# that it is wrong. Under the normal link it can drag the result as far as it likes. The uniform
# link averages the studies' distribution functions, and not their normal scores. A study that is
# far off then contributes 0 or 1 and no more, so its pull is bounded
# ([notebook 5](05_robustness.ipynb)).
#
# A table that allows only one outcome says nothing of the odds ratio, and has no place in this
# average. The weights are the square roots of the trials' numbers of events, which the
# exact test takes as given. The **made-up** outlier gets the weight of the largest trial.

# %%
events, others = tables.a + tables.c, tables.n1 + tables.n2 - tables.a - tables.c
telling = (events > 0) & (others > 0)
trials = [cd.meta_tables(*row) for row in tables[COUNTS][telling].to_numpy()]
weights = np.sqrt([*events[telling], events.max()])
grid = odds_ratio.center * np.geomspace(1 / 20, 20, 400)
scores = np.array([trial.score(grid) for trial in trials])


def pooled(link, shift):
    """H on the grid, with an outlier whose odds ratio is `shift` times too high."""
    outlier = np.log(grid / odds_ratio.center / shift) / 0.2
    return stats.norm.cdf(cd.combine_scores([*scores, outlier], weights, link))


def draw(ax, shift=1.0):
    """The normal link follows the outlier, and the uniform link soon stops."""
    for link in "normal", "uniform":
        ax.plot(grid, np.abs(2 * pooled(link, shift) - 1), label=f"{link} link")
    ax.set(xscale="log", xlim=grid[[0, -1]], ylim=(0, 1))
    ax.set(xlabel="Odds ratio", ylabel="Confidence level")


run.explore(draw, shift=(1.0, 30.0))

# %% [markdown]
# `cd.combine` does the same with no grid.

# %%
rogue = stats.lognorm(0.2, scale=10 * odds_ratio.center)
robust = cd.combine([*trials, rogue], link="uniform", weights=weights)
on_grid = pooled("uniform", 10)[200]
run.compare({"H at one odds ratio": (on_grid, robust.cdf(grid[200]))})

# %% tags=["hide-input"]
# Table: the pooled median, as the outlier moves away
shifts = [1, 3, 10, 100]
medians = pd.DataFrame(
    {
        f"{link} link": [np.interp(0.5, pooled(link, shift), grid) for shift in shifts]
        for link in ("normal", "uniform")
    },
    pd.Index(shifts, name="shift"),
)
run.record_table("outlier", medians)
run.table(medians, digits=3)
if run.at_defaults:
    assert np.isclose(*medians["uniform link"][-2:], rtol=0.01)
    assert medians["normal link"][100] > 2 * medians["uniform link"][100]

# %% [markdown]
# ## What it means
#
# Use `cd.meta` when the effects may differ, and report the prediction with the mean: a precise mean
# can hide a wide range of effects. Use `cd.meta_tables` when events are rare and one effect is
# believable. Use `cd.combine(studies, link="uniform")` to see whether a single study drives the
# answer. None of them can correct for studies that were never published.
#
# ## Things to try
#
# **1.** Combine the BCG trials as if they shared one effect. How does the interval change?
#
# <details><summary>Solution</summary>
#
# It is under a third as long, and far too sure: $Q$ rejects a common effect outright.
#
# ```python
# fixed = cd.combine([cd.normal(*study) for study in zip(y, s)])
# assert np.ptp(fixed.interval()) < np.ptp(mean.interval()) / 3
# assert fit.heterogeneity.pvalue < 1e-20
# ```
#
# </details>
#
# **2.** One catheter trial had no events. Does dropping it change the odds ratio? The difference?
#
# <details><summary>Solution</summary>
#
# Not the odds ratio, since its table allows one outcome only. But it is evidence that the
# difference is small, and dropping it exaggerates the benefit.
#
# ```python
# kept = tables[COUNTS][telling].to_numpy().T
# assert np.isclose(cd.meta_tables(*kept).median(), odds_ratio.median())
# every = cd.meta_tables(*counts, "difference")
# assert cd.meta_tables(*kept, "difference").median() < every.median() < 0
# ```
#
# </details>
#
# **3.** Is the vaccine sure to help in a new trial at a latitude of 50°? At 10°?
#
# <details><summary>Solution</summary>
#
# Nearly so at 50°. At 10° it is little better than a toss of a coin.
#
# ```python
# north, south = (sloped.prediction({"latitude": at}).cdf(0) for at in (50, 10))
# assert north > 0.97 and 0.4 < south < 0.7
# ```
#
# </details>
