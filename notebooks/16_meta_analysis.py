# %% [markdown]
# # Meta-analysis
#
# Several trials have asked the same question. **What do they say together?** Answering that is
# called *meta-analysis*. The textbook method treats each trial's estimate as normal, and takes a
# weighted average. That can go wrong in two ways, and this notebook has a part for each.
#
# 1. When events are **rare**, an estimate is far from normal. We work with the counts themselves.
# 2. When the true effects **differ** from trial to trial, there is no one effect to estimate. We
#    estimate their average and their spread.
#
# **To use your own data**, save a CSV file beside this notebook, name it in the next cell, and run
# all the cells. Both examples are then left out. The file has a row for each study, and it may have
# a column `study` of names.
#
# | Give it as | With the columns |
# |---|---|
# | `tables_file`, for part 1 | `a`, `n1`, `c`, `n2` |
# | `studies_file`, for part 2 | those four; or `estimate` and `se`, with any ratio as its log |
#
# Here `a` of the `n1` patients in the treated arm had the event, and `c` of the `n2` controls.

# %% tags=["parameters"]
tables_file = "data/catheters.csv"  # part 1: counts, from trials that share one effect
measure = "odds_ratio"  # of that effect; needs measure in ("odds_ratio", "ratio", "difference")

studies_file = "data/bcg.csv"  # part 2: studies whose effects may differ
moderator = "latitude"  # a column that may explain why; skipped if the file lacks it

level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 1000  # simulated meta-analyses in each check; needs replicates >= 1
seed = 1994  # of the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup: read the files, and decide which part analyses which
import textwrap

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, stats

import compendium
import confdist as cd
from compendium import escape_markdown, paths

run = compendium.start("meta_analysis", globals())
blue, orange = compendium.COLORS[:2]
COUNTS, ESTIMATES, tail = ["a", "n1", "c", "n2"], ["estimate", "se"], (1 - level) / 2


def read(path, *layouts):
    """The complete rows, indexed by the studies' names. `attrs` has the file's name and layout."""
    table = cd.read_table(path).rename(columns=lambda name: str(name).lower())
    columns = next((layout for layout in layouts if set(layout) <= set(table)), None)
    if columns is None:
        wanted = ", or else ".join(" and ".join(layout) for layout in layouts)
        raise ValueError(f"{path.name} needs the columns {wanted}. It has {', '.join(table)}.")
    if columns == COUNTS:
        cd.meta_tables(*(table[name] for name in COUNTS))  # refuses impossible counts
    numbers = pd.Series([f"Study {row + 1}" for row in range(len(table))], table.index)
    table.index = table.get("study", numbers).astype(object).fillna(numbers).astype(str)
    complete = table.dropna(subset=columns)
    if lost := len(table) - len(complete):
        run.say(f"Studies left out of {escape_markdown(path.name)} for a missing value: {lost}.")
    complete.attrs = {"file": path.name, "counts": columns == COUNTS}
    return complete


def is_sparse(table):
    """Whether a study has an empty cell, or half of the studies have a cell under 10."""
    least = np.min([table.a, table.n1 - table.a, table.c, table.n2 - table.c], axis=0)
    return least.min() == 0 or np.median(least) < 10


files = run.input(tables_file), run.input(studies_file)
own = files[0] != paths.ROOT / "data/catheters.csv", files[1] != paths.ROOT / "data/bcg.csv"
tables = read(files[0], COUNTS) if own[0] or not own[1] else None
studies = read(files[1], ESTIMATES, COUNTS) if own[1] or not own[0] else None
if not any(own):
    run.say(
        "**The examples** are 18 trials of anti-infective catheters against bloodstream infection "
        "(Niel-Weise, Stijnen and van den Broek 2007), and 13 trials of the BCG vaccine against "
        "tuberculosis (Colditz and others 1994)."
    )
if studies is not None and studies.attrs["counts"] and is_sparse(studies):
    run.say(
        f"**{escape_markdown(studies.attrs['file'])} has too few events for part 2**, whose normal "
        "approximations would be biased: a study has an empty cell, or most have a cell under 10. "
        + ("Part 1 analyses it instead." if tables is None else "Give it as `tables_file`.")
    )
    tables, studies = studies if tables is None else tables, None

# %% tags=["hide-input"]
# How results are shown: intervals in words, forest plots, and tables of misses
MOST_ROWS = 60


def number(x, width=np.inf):
    """Three significant digits, or as many more as an interval of this width needs."""
    size = min(abs(x) or 1, 10 * width)
    if not np.isfinite(size * x):
        return "infinity" if x > 0 else "minus infinity"
    return f"{x:z,.{int(np.clip(2 - np.floor(np.log10(size)), 0, 12))}f}" if x else "0"


def words(interval):
    return "from {} to {}".format(*(number(end, np.ptp(interval)) for end in interval))


def about(row):
    return number(row[1], row[2] - row[0])


def show(fig, table, name, alt):
    fig.suptitle(textwrap.fill(table.attrs["file"], 55), parse_math=False)
    run.figure(fig, name, alt=alt)


def row_of(H):
    low, high = H.interval(level)
    return low, H.median(), high


def forest(names, rows, summaries, label, log):
    """A line for each row (low, estimate, high). One that has no end runs off the edge."""
    if len(rows) > MOST_ROWS:
        run.say(f"The plot has room for the first {MOST_ROWS} studies. Its last rows use them all.")
    names = [n if len(n) <= 24 else f"{n[:16]}…{n[-7:]}" for n in [*names[:MOST_ROWS], *summaries]]
    rows, count = np.array([*rows[:MOST_ROWS], *summaries.values()]), len(names) - len(summaries)
    finite = np.append(rows[np.isfinite(rows) & (rows > (0 if log else -np.inf))], float(log))
    left, right = finite.min(), finite.max()
    margin = 0.05 * (right - left)
    left, right = (left / 1.5, right * 1.5) if log else (left - margin, right + margin)
    width = min(np.ptp(row[::2]) for row in rows[count:])
    digits = int(np.clip(1 - np.floor(np.log10(width)), 2 * log, 9))

    fig, ax = plt.subplots(figsize=(6.4, 1.2 + 0.25 * len(rows)))
    texts = []
    for y, (low, middle, high) in enumerate(rows):
        if log and (low, high) == (0, np.inf):
            texts.append("no information")
            continue
        style = {"color": blue, "linewidth": 1.3} if y < count else {"color": orange}
        ax.plot(np.clip([low, high], left, right), [y, y], **style)
        ax.plot(middle, y, "s" if y < count else "D", markersize=4 if y < count else 6, **style)
        texts.append("{:z.{d}f} ({:z.{d}f}, {:z.{d}f})".format(middle, low, high, d=digits))
    ax.axvline(float(log), color="black", linestyle=":", linewidth=1)
    ax.set(xscale="log" if log else "linear", xlim=(left, right), ylim=(len(rows) - 0.4, -0.7))
    ax.set_xlabel(f"{label}, with {100 * level:g}% intervals")
    ticks = {"numticks": 5, "subs": (1, 2, 5) if right < 30 * left else (1,)}
    ax.locator_params(axis="x", **(ticks if log else {"nbins": 4}))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()
    ax.set_yticks(range(len(rows)), names, parse_math=False)
    side = ax.secondary_yaxis("right")
    side.set_yticks(range(len(rows)), [text.replace("inf)", "∞)") for text in texts])
    for axes in ax, side:
        axes.tick_params(axis="y", length=0)
        axes.spines[["left", "right"]].set_visible(False)
    return fig


def misses(name, table, labels):
    run.record_table(name, table)
    percent = 100 * table[["left", "right"]].add_suffix(" %")
    run.table(percent.join(table.failed).rename(index=labels), digits=1)
    run.say(
        f"Each side should be {100 * tail:.3g}%. With {replicates:,} simulations, chance alone can "
        f"move it by about {200 * np.sqrt(tail * (1 - tail) / replicates):.1f} points. *Failed* "
        "counts the simulations in which a method gave no answer."
    )


# %% [markdown]
# ## Part 1. Rare events, and one common effect
#
# Each trial is a 2 × 2 table: two arms, in which patients did or did not have the event. Its four
# counts are called *cells*. We let every trial have its own risk in the control arm, but assume
# that the treatment's effect is the same in all. By default the effect is the *odds ratio*: the
# odds of the event with treatment, divided by the odds without it. A ratio below 1 means that the
# treatment prevents events. The `measure` can also be the `"ratio"` or the `"difference"` of the
# two arms' risks.
#
# A trial with no events in one arm has no finite log odds ratio and no standard error. The textbook
# method adds ½ to each of its cells and carries on. `cd.meta_tables` needs no such repair. It
# returns a confidence distribution for the common effect, straight from the counts.

# %%
if tables is not None:
    counts = tables.a, tables.n1, tables.c, tables.n2
    common = cd.meta_tables(*counts, measure)
    trials = [cd.meta_tables(*row, measure) for row in tables[COUNTS].to_numpy()]

# %% [markdown]
# A *forest plot* shows each trial's own interval, and the combined one below them. With no events
# in one arm, a ratio's interval reaches 0 or infinity, and its line runs off the edge. With no
# events in either arm, a trial has *no information* about a ratio.
#
# We also test the assumption of a common effect, by the test for conflict between sources that we
# met in [notebook 3](03_expert_opinion_trial.ipynb). With few events, it can detect only large
# differences.

# %% tags=["hide-input"]
# The answer in words, and the forest plot
if tables is None:
    run.say("*You gave no `tables_file`, so part 1 has no results. Go on to part 2.*")
else:
    run.record(common=common.interval(level))
    is_inside = common.support[0] < common.median() < common.support[1]
    size = f"is about {about(row_of(common))}" if is_inside else "has no usable estimate"
    answer = (
        f"**The common {common.name} {size}**, with a {100 * level:g}% interval "
        f"{words(common.interval(level))}."
    )
    events = tables.a + tables.c
    telling = (events > 0) & (events < tables.n1 + tables.n2) | (measure == "difference")
    informative = [trial for trial, keep in zip(trials, telling, strict=True) if keep]
    if len(informative) > 1:
        p = cd.combine(informative, weights=np.ones(len(informative))).conflict
        run.record(tables_conflict=p)
        answer += f" The test for conflict has p {f'= {p:.2g}' if p >= 1e-4 else '< 0.0001'}."
        answer += (
            " **The effects seem to differ, so this interval is too short for their average.**"
        ) * (p < 0.05)
    run.say(answer)
    rows, log = [row_of(trial) for trial in trials[: MOST_ROWS + 1]], measure != "difference"
    fig = forest(tables.index, rows, {"Common": row_of(common)}, common.name.capitalize(), log)
    show(fig, tables, "tables", "Each table's interval, and that of the common effect.")

# %% [markdown]
# ### Where that answer comes from
#
# Take one trial, and hold fixed its total number of events. What remains is how those events are
# split between the two arms. The chance of each split depends on the odds ratio $\psi$, but not on
# the trial's own risk, so that nuisance parameter has dropped out. (The distribution is Fisher's
# noncentral hypergeometric.)
#
# Now add up the treated arms' events over all the trials. The trials are independent, so we get the
# distribution of this sum by convolution. A larger $\psi$ makes larger sums more likely. So the
# chance of a sum larger than ours rises with $\psi$, and it serves as $H(\psi)$. As the sum is a
# whole number, we also count half the chance of a tie. For a risk ratio or a difference, the
# library approximates the distribution of a similar sum.


# %%
def chances_of_sum(psi):
    chances = np.ones(1)
    for a, n1, c, n2 in tables[COUNTS].to_numpy(dtype=int):
        split = stats.nchypergeom_fisher(n1 + n2, n1, a + c, psi)
        chances = np.convolve(chances, split.pmf(np.arange(a + c + 1)))
    return chances


if tables is not None:
    seen, odds_ratio = int(tables.a.sum()), cd.meta_tables(*counts, "odds_ratio")
    ends = np.clip(odds_ratio.interval(level), 1e-3, 1e3)  # a limit may be 0 or infinite
    at_ends = [chances_of_sum(psi) for psi in ends]
    by_hand = [chances[seen + 1 :].sum() + chances[seen] / 2 for chances in at_ends]
    run.compare({"H at the odds ratio's two limits": (by_hand, odds_ratio.cdf(ends))}, digits=3)

# %% [markdown]
# At the lower limit, our sum is surprisingly large. At the upper limit, it is surprisingly small.
# The interval holds the odds ratios in between, at which it is no surprise.

# %% tags=["hide-input"]
# Figure: the distribution of the sum at each limit
if tables is not None:
    fig, ax = plt.subplots(figsize=(6, 3.2))
    likely = np.flatnonzero(np.maximum(*at_ends) > 1e-4)
    for psi, chances, color in zip(ends, at_ends, [blue, orange], strict=True):
        ax.bar(likely, chances[likely], 0.9, color=color, alpha=0.6, label=f"If ψ = {psi:.3g}")
    ax.axvline(seen, color="0.2", linestyle=":", label="Our sum")
    ax.set(xlabel="Events in all the treated arms", ylabel="Chance")
    fig.legend(loc="outside lower center", ncols=3)
    show(fig, tables, "sum", "At each limit, the sum that was seen lies in a tail.")

# %% [markdown]
# ### Does it matter?
#
# We simulate many sets of trials with the sizes of ours, taking the estimated risks and effect as
# the truth. We count how often each method's interval lies wholly to the left of the true effect,
# and how often wholly to the right. With few events the textbook method is biased towards no
# effect. Adding more trials shortens its interval, but does nothing to the bias.

# %% tags=["hide-input"]
# Table: the misses on each side, for trials like these
if tables is not None and is_inside:
    simulated = common.coverage(["default", "wald"], replicates, level=level, rng=seed)
    misses("tables_coverage", simulated, {"default": "From the counts", "wald": "Textbook"})
elif tables is not None:
    run.say("The estimate is at the end of its range, so there is no fitted model to simulate.")

# %% [markdown]
# ## Part 2. Effects that differ
#
# Trials differ in their patients, doses and places, so their true effects may differ too. The
# *random-effects* model draws each study's true effect from a normal distribution, with the mean
# $\mu$ and the variance $\tau^2$. Study $i$ estimates its own effect with a known standard error
# $s_i$. Its estimate $y_i$ therefore varies for two reasons:
#
# $$y_i \sim N(\mu,\; \tau^2 + s_i^2).$$
#
# This needs enough events in each study for its estimate to be near normal. Given counts, we use
# the *risk ratio*, which is the treated arm's risk over the control arm's. We take its log as
# $y_i$, with the usual large-sample formula for $s_i$, and turn the answers back into ratios.
#
# There are now two questions. What is the average effect, $\mu$? And what might the true effect be
# in a *new* study? The second answer, the *prediction*, adds the spread between studies to our
# uncertainty about $\mu$.

# %%
if studies is not None:
    if studies.attrs["counts"]:
        a, n1, c, n2 = studies[COUNTS].to_numpy(dtype=float).T
        y, s = np.log((a / n1) / (c / n2)), np.sqrt(1 / a - 1 / n1 + 1 / c - 1 / n2)
    else:
        y, s = studies.estimate.to_numpy(), studies.se.to_numpy()
    fit = cd.meta(y, s)
    mean, new_study = fit.confidence("mean"), fit.prediction()

# %% tags=["hide-input"]
# The answer in words, and the forest plot
if studies is None:
    run.say("*Part 2 has no `studies_file` to analyse, so it has no results.*")
else:
    is_ratio = studies.attrs["counts"]
    in_units, effect = (np.exp, "risk ratio") if is_ratio else (np.asarray, "effect")
    run.record(mean=mean.interval(level), new_study=new_study.interval(level))
    run.say(
        f"**The average {effect} is about {about(in_units(row_of(mean)))}**, with a "
        f"{100 * level:g}% interval {words(in_units(mean.interval(level)))}. The true {effect} in "
        f"a new study could be anything {words(in_units(new_study.interval(level)))}."
    )
    rows = in_units(y[:, None] + np.outer(s, stats.norm.ppf([tail, 0.5, 1 - tail])))
    summaries = {"Average": in_units(row_of(mean)), "A new study": in_units(row_of(new_study))}
    fig = forest(studies.index, rows, summaries, effect.capitalize(), is_ratio)
    show(fig, studies, "studies", "Each study's interval, with the average and a prediction.")

# %% [markdown]
# ### How much do they differ?
#
# Suppose that we knew $\tau^2$. We would give each study the weight $w_i = 1/(\tau^2 + s_i^2)$, and
# estimate $\mu$ by the weighted mean $\bar y$. The scatter of the $k$ studies about that mean,
#
# $$Q = \sum w_i (y_i - \bar y)^2,$$
#
# would be exactly $\chi^2$ on $k - 1$ degrees of freedom. If we guess too small a $\tau^2$, then
# $Q$ is too large for that distribution. If we guess too large a one, $Q$ is too small. So the
# interval for $\tau^2$ holds the guesses that leave $Q$ between two quantiles of $\chi^2$.


# %%
def scatter(tau2):
    w = 1 / (tau2 + s**2)
    return w @ (y - np.average(y, weights=w)) ** 2


def tau2_at(q):
    """The τ² at which Q has fallen to q. It is 0 if Q starts below q."""
    if scatter(0) <= q:
        return 0.0
    return optimize.brentq(lambda tau2: scatter(tau2) - q, 0, len(y) * y.var() / q)


if studies is not None:
    cuts = stats.chi2.isf([tail, 1 - tail], len(y) - 1)
    limits = [tau2_at(q) for q in cuts]
    run.compare({"interval for τ²": (limits, fit.confidence("tau2").interval(level))}, digits=3)

# %% tags=["hide-input"]
# Figure: Q against τ²
if studies is not None:
    fig, ax = plt.subplots(figsize=(6, 3.2))
    grid = np.linspace(0, max(1.3 * limits[1], s.min() ** 2), 200)
    ax.axhspan(*cuts, color="0.9", label="Between the χ² quantiles")
    ax.plot(grid, [scatter(tau2) for tau2 in grid], color=blue)
    ax.plot(limits, [0, 0], color=orange, linewidth=5, clip_on=False, label="Interval for τ²")
    ax.vlines(limits, 0, cuts, color=orange, linestyle=":")
    ax.set(xlabel="τ²" + ", the variance of the log risk ratios" * is_ratio, ylabel="Q")
    ax.set(xlim=(0, grid[-1]), ylim=(0, 2 * cuts[0]))
    ax.legend(loc="upper right")
    show(fig, studies, "steps", "Q falls as τ² grows, and crosses two quantiles at τ²'s limits.")

# %% [markdown]
# ### Why do they differ?
#
# A *moderator* is a fact about each study that may explain its effect, such as its dose or its
# distance from the equator. With a moderator, the average $\mu$ becomes a regression line, and
# $\tau^2$ is the variance that the line leaves unexplained. In the figure, the band is the
# prediction for a new study's *true* effect. An estimate has its own error too, so it can fall
# outside.

# %%
column, sloped = moderator.lower(), None
if studies is not None and column in studies:
    sloped = cd.meta(y, s, moderators=studies[[column]].reset_index(drop=True))

# %% tags=["hide-input"]
# Figure: the effect against the moderator
if sloped is None:
    run.say("*There is no column for the moderator, so this step is skipped.*")
elif not pd.api.types.is_numeric_dtype(studies[column]):
    groups = sloped.summary(level)[["estimate", "low", "high"]].drop("tau2")
    run.say(f"*Mean* is the first group's {effect}. The other rows compare a group with that one.")
    run.table(groups.apply(in_units), digits=3)
else:
    x, slope = studies[column], sloped.confidence(column).interval(level)
    grid = np.linspace(x.min(), x.max(), 7)
    band = in_units([sloped.prediction({column: at}).interval(level) for at in grid])
    line = sloped.estimates["mean"] + sloped.estimates[column] * grid
    fig, ax = plt.subplots(figsize=(6, 3.8))
    ax.fill_between(grid, *band.T, color="0.9", label="A new study")
    ax.plot(grid, in_units(line), color=orange, label="Average")
    ax.vlines(x, in_units(y - s), in_units(y + s), color=blue, linewidth=1)
    ax.plot(x, in_units(y), "o", color=blue, label="Study ± SE")
    ax.set(ylabel=effect.capitalize(), yscale="log" if is_ratio else "linear")
    if is_ratio:
        ax.locator_params(axis="y", subs=(1, 2, 5))
        ax.yaxis.set_major_formatter("{x:g}")
        ax.minorticks_off()
    ax.set_xlabel(column.capitalize(), parse_math=False)
    fig.legend(loc="outside lower center", ncols=3)
    show(fig, studies, "moderator", "The studies' estimates against the moderator, with a line.")
    run.record(slope=slope)
    run.say(
        f"Each unit of {escape_markdown(column)} {'multiplies' if is_ratio else 'changes'} the "
        f"{effect} by {number(in_units(sloped.estimates[column]))}, with an interval "
        f"{words(in_units(slope))}. The estimate of τ² goes from {number(fit.estimates['tau2'])} "
        f"to {number(sloped.estimates['tau2'])}. Nobody randomised the studies to their "
        "moderators, so this shows an association and not a cause."
    )

# %% [markdown]
# ### Can we trust the interval for the average?
#
# Unlike $\tau^2$, the average has no exact interval, because its precision depends on the unknown
# $\tau^2$. The textbook's Wald interval treats the estimate of $\tau^2$ as if it were the truth.
# Hartung and Knapp's, the usual remedy, rescales the standard error by the scatter that was seen,
# and replaces the normal distribution by Student's $t$. Our answer above uses $r^*$ if the studies
# clearly differ, and otherwise simulates.
#
# As in part 1, we simulate studies like ours from the fitted model, and count the misses. This
# takes the standard errors as known, and the estimates as normal. So it cannot see the bias of part
# 1, a little of which remains even with ten or twenty events in an arm.

# %% tags=["hide-input"]
# Table: the misses on each side, for studies like these
if studies is not None:
    METHODS = {"default": "Our answer", "hartung_knapp": "Hartung–Knapp", "wald": "Textbook"}
    simulated = fit.coverage("mean", list(METHODS), replicates, level=level, rng=seed)
    misses("studies_coverage", simulated, METHODS)

# %% [markdown]
# ## What we learnt
#
# - When events are rare, work from the counts, with `cd.meta_tables`. Normal approximations are
#   biased, and more trials make them more confidently wrong.
# - When effects may differ, use `cd.meta`, and report the prediction beside the average. A precise
#   average can hide a wide range of effects.
# - Neither method suits rare events *and* effects that differ. And no method here can correct for
#   studies that were never published.
#
# [Notebook 17](17_small_samples.ipynb) measures how these intervals do with very few studies.

# %% [markdown]
# ## Things to try
#
# These start from the two examples.
#
# **1.** Combine the BCG trials as if they shared one effect, with `cd.combine`. How does the
# interval change?
#
# <details><summary>Solution</summary>
#
# It is under a third as long, and far too sure. The test for conflict rejects a common effect.
#
# ```python
# fixed = cd.combine([cd.normal(*study) for study in zip(y, s)])
# assert np.ptp(fixed.interval()) < np.ptp(mean.interval()) / 3
# assert fixed.conflict < 1e-20
# ```
#
# </details>
#
# **2.** Imagine 20 trials of 30 patients an arm, in which treatment cuts the risk from 10% to 3%.
# How often does the textbook interval for the risk ratio miss? Give `cd.meta_tables` any counts
# from arms of that size. Its result's `coverage` takes the true ratio as `effect`, and the
# controls' risk as `baselines`.
#
# <details><summary>Solution</summary>
#
# It lies above the true ratio of 0.3 about one time in eight, and hardly ever below. The interval
# from the counts is about right on both sides. With a weaker effect, the textbook's bias is less.
#
# ```python
# design = cd.meta_tables([1] * 20, 30, [3] * 20, 30, "ratio")
# found = design.coverage(replicates=2000, effect=0.3, baselines=0.1)
# assert 0.1 < found.right["wald"] < 0.15 and found.left["wald"] < 0.005
# assert np.allclose(found.loc["default", ["left", "right"]], 0.025, atol=0.012)
# ```
#
# </details>
#
# **3.** Is the vaccine sure to help in a new trial at a latitude of 50°? At 10°?
#
# <details><summary>Solution</summary>
#
# Nearly so at 50°. At 10° it is little better than the toss of a coin.
#
# ```python
# north, south = (sloped.prediction({"latitude": at}).cdf(0) for at in (50, 10))
# assert north > 0.97 and 0.4 < south < 0.7
# ```
#
# </details>
#
# **4.** Add a precise but wrong catheter trial, whose odds ratio is 3. Combine all the trials with
# the normal link, and with the uniform link of [notebook 5](05_robustness.ipynb). Then make the
# wrong odds ratio 30. Which link resists? The list `informative` holds the confidence distributions
# of the trials that had any events.
#
# <details><summary>Solution</summary>
#
# The uniform link. It averages the distribution functions, and a trial that is far off contributes
# 0 or 1 however far off it is. Its normal score, by contrast, grows without limit. We weight each
# trial by the root of its number of events, and the wrong one like the largest.
#
# ```python
# weights = np.sqrt([*events[telling], events.max()])
#
# def pooled(wrong, link):
#     return cd.combine([*informative, stats.lognorm(0.2, scale=wrong)], link, weights).median()
#
# assert np.isclose(pooled(30, "uniform"), pooled(3, "uniform"), rtol=0.01)
# assert pooled(30, "normal") > 1.5 * pooled(3, "normal")
# ```
#
# </details>
