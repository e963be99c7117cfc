# %% [markdown]
# # Counting experiments: more channels, more flat priors, less coverage
#
# A particle physicist counts events in one or more channels, and wants an upper limit on a signal
# $s$. Each channel has its own background $b_k$ and acceptance $\epsilon_k$, which are known only
# from subsidiary counts with exposures $t$ and $u$:
#
# $$n_k \sim \text{Poisson}(\epsilon_k s + b_k), \qquad y_k \sim \text{Poisson}(t b_k), \qquad
# z_k \sim \text{Poisson}(u \epsilon_k).$$
#
# Put a flat prior on everything. Does a 90% upper limit exceed the true signal 90% of the time?
#
# **The published result.** Reid (2008) shows three coverage plots by Heinrich (2005), under the
# heading "Flat priors for high dimensional parameters are a bad idea". We had their captions but
# not the plots, so we compare no coverage value with his.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
background = 3.0  # stand-in: the true total, Σb; needs background > 0
# Inferred: the expected Σz in Figures 6 and 7; needs acceptance_counts >= 1
acceptance_counts = 25.0
# Inferred: the expected Σy in Figures 6 and 7; needs background_counts > 0
background_counts = 48.0
# The expected z in Figure 2, for 10% uncertainty; needs single_channel_counts > 0
single_channel_counts = 100.0
signals = [2.0, 4.0, 7.0, 10.0, 15.0, 20.0]  # true signals on the curves; needs min(signals) > 0
# Numbers of channels to split one experiment into; needs min(channels) >= 1
channels = [1, 2, 4, 8]
split_signal = 10.0  # the true signal in that experiment; needs split_signal > 0
level = 0.9  # of the upper limits; needs 0.5 < level < 1
replicates = 1500  # simulated experiments for each point; needs replicates >= 1
seed = 2005  # of the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("poisson_counting", globals())

blue, orange, green, pink = compendium.COLORS[:4]

# %% [markdown]
# ## The same counts, in more channels
#
# Take an experiment whose totals are just what is expected. Then deal the same counts evenly into
# several channels. Nothing has been learnt by that, so the answer should not move.

# %%
t, u = background_counts / background, acceptance_counts
N, Y, Z = round(split_signal + background), round(background_counts), round(u)


def deal(K):
    return (np.array([[N], [Y], [Z]]) + np.arange(K)) // K  # rows n, y and z


def experiment(n, y, z):
    return cd.counting(n, cd.subsidiary(y, t), cd.subsidiary(z, u))


posteriors = {K: experiment(*deal(K)).posterior(method="exact") for K in channels}

# %% tags=["hide-input"]
# Figure: the flat-prior posteriors
grid = np.linspace(0, 1.6 * posteriors[min(channels)].ppf(level), 200)
fig, ax = plt.subplots(figsize=(7, 3.4))
shades = plt.cm.viridis(np.linspace(0, 0.8, len(posteriors)))
for (K, H), shade in zip(posteriors.items(), shades, strict=True):
    ax.plot(grid, H.pdf(grid), color=shade, label=f"{K}: limit {H.ppf(level):.1f}")
    ax.vlines(H.ppf(level), 0, H.pdf(H.ppf(level)), color=shade, linestyle=":")
ax.set(xlabel="Signal s", ylabel="Flat-prior posterior density", ylim=(0, None))
ax.legend(title="Channels")
run.figure(fig, "dealt", alt="The posterior moves to lower signals as channels are added.")

# %% [markdown]
# It moves. The more channels, the lower the limit.
#
# ## Why: each flat prior adds a count
#
# Give an acceptance the prior $\epsilon^{a-1}$, so that $a = 1$ is flat. Given its count,
# $\epsilon_k$ is gamma with shape $z_k + a$: **the prior adds $a$ counts to each channel**. With
# $K$ channels, flat priors add $K$ counts to the total. That inflates the acceptance, and so
# deflates the signal. It is the [normal circle](08_normal_circle.ipynb) again: a prior that is flat
# in $K$ acceptances grows like the $(K-1)$th power of their sum.
#
# The posterior takes two steps. A Poisson count with a gamma mean is negative binomial, so a
# convolution over the channels gives the chance that $M$ of all the events are signal. Given $M$,
# $s/(u + s)$ is Beta$(M + 1, \sum z_k + Ka - 1)$.


# %%
def posterior_parts(n, y, z, a=1.0):
    """The chance of each number M of signal events, and the law of s given M."""
    ways = np.ones(1)
    for n_k, y_k, z_k in zip(n, y, z, strict=True):
        m = np.arange(n_k + 1)  # this channel's signal events
        from_signal = special.binom(m + z_k + a - 1, m)
        from_background = stats.nbinom.pmf(n_k - m, y_k + a, t / (t + 1))
        ways = np.convolve(ways, from_signal * from_background)
    M, shape = np.arange(n.sum() + 1), z.sum() + len(z) * a - 1
    chances = ways * special.beta(M + 1, shape)
    return chances / chances.sum(), stats.betaprime(M + 1, shape, scale=u)


def posterior_limit(*counts, a=1.0):
    chances, given_M = posterior_parts(*counts, a)
    return optimize.brentq(lambda s: chances @ given_M.cdf(s) - level, 0, 1e9)


# %% tags=["hide-input"]
# Figure: the posterior's two steps
most = max(channels)
chances, given_M = posterior_parts(*deal(most))
pieces = chances * given_M.pdf(grid[:, None])
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3), width_ratios=[2, 3])
left.bar(np.arange(N + 1), chances, color=blue)
left.set(xlabel="Signal events M", ylabel="Chance", title="1. How many are signal?")
left.xaxis.get_major_locator().set_params(integer=True)
right.plot(grid, pieces, color=blue, linewidth=0.8)
right.plot(grid, pieces.sum(axis=1), color=orange)
right.set(xlabel="Signal s", ylabel="Density", title="2. Add up a curve for each M")
run.figure(fig, "steps", alt="The chances of each number of signal events weigh a set of curves.")

# %%
run.compare(
    {f"limit, K = {K}": (posterior_limit(*deal(K)), posteriors[K].ppf(level)) for K in channels}
)

# %% [markdown]
# ## A limit that does not move
#
# Physicists' **CLs** limit needs no prior on the signal. Find the chance of so few events under the
# signal $s$, and divide it by the same chance under no signal. The division keeps a chance shortage
# of events from excluding every signal. The limit is where the ratio falls to 10%.
#
# Like channels are simply added up. Each measured total is averaged over a gamma distribution whose
# shape is its count, with no count added. Signal and background events are then negative binomial.


# %%
def chance_of_so_few(s):
    m = np.arange(N + 1)  # signal events
    from_signal = stats.nbinom.pmf(m, Z, u / (u + s))
    return from_signal @ stats.nbinom.cdf(N - m, max(Y, 1e-9), t / (t + 1))


def cls(s):
    return chance_of_so_few(s) / chance_of_so_few(0)


limit = optimize.brentq(lambda s: cls(s) - (1 - level), 0, 1e9)
run.compare({f"limit, K = {K}": (limit, experiment(*deal(K)).upper_limit(level)) for K in channels})

# %% tags=["hide-input"]
# Figure: how the limit is read off
fig, ax = plt.subplots(figsize=(7, 3))
ax.plot(grid, [cls(s) for s in grid], color=green)
ax.plot([0, limit, limit], [1 - level, 1 - level, 0], ":", color="0.3")
ax.annotate(f"limit {limit:.1f}", (limit, 1 - level), (6, 6), textcoords="offset points")
ax.set(xlabel="Signal s", ylabel="CLs", xlim=(0, grid[-1]), ylim=(0, 1.02))
run.figure(fig, "cls", alt="CLs falls from 1 as the signal grows, and the limit is read off.")

# %% [markdown]
# Where the subsidiary counts show that channels differ, `upper_limit` gives more weight to the
# purer ones. [The manual](../docs/counting.md) says how.
#
# ## The settings
#
# Heinrich's captions give three settings.
#
# | His figure | Channels | Acceptance uncertainty | Background uncertainty |
# |---|---|---|---|
# | 2 | 1 | 10% | none |
# | 6 | 3 | 34% a channel | 25% a channel |
# | 7 | 4 | 40% a channel | 29% a channel |
#
# A Poisson count with mean $m$ has a relative uncertainty of $1/\sqrt m$. One pair of totals, split
# three ways and then four, fits all four percentages. We **inferred** the totals from them, so they
# are inputs and reproduce nothing. The true values are **stand-ins**: the acceptances add up to 1,
# and acceptance and background are split evenly among the channels.

# %% tags=["hide-input"]
# Table: the captions' percentages
totals = {"acceptance": acceptance_counts, "background": background_counts}
run.reproduce(
    {f"counting_{K}_{name}": 100 / np.sqrt(totals[name] / K) for K in (3, 4) for name in totals}
)

# %% [markdown]
# ## Coverage in Heinrich's three settings
#
# An upper limit at 90% is the upper end of a two-sided 80% interval, so it misses when that
# interval lies wholly left of the truth. The likelihood root $r$ joins the comparison, as a method
# that uses the likelihood alone.
#
# Every point uses the same seed, and the library draws each total from one uniform number. So the
# points of a curve share their luck, which leaves its shape far clearer than its height. Discrete
# data cut teeth in it, which a coarse grid of signals hides.

# %%
NAMES = {"exact_flat": "Flat prior", "r": "r", "cls": "CLs"}


def coverage(fit, truth):
    study = fit.coverage("signal", NAMES, replicates, level=2 * level - 1, at=truth, rng=seed)
    return {**(1 - study.left).rename(NAMES), "failed": study.failed.max()}


def split_coverage(K, signal):
    truth = {f"background[{k + 1}]": background / K for k in range(K)}
    truth |= {f"acceptance[{k + 1}]": 1 / K for k in range(K)}
    return coverage(experiment(*deal(K)), truth | {"signal": signal})


single = cd.counting(1, background, cd.subsidiary(1, single_channel_counts))
rising = sorted(set(signals))
settings = {
    "1 channel": [coverage(single, {"signal": s, "acceptance[1]": 1}) for s in rising],
    "3 channels": [split_coverage(3, s) for s in rising],
    "4 channels": [split_coverage(4, s) for s in rising],
}

# %% tags=["hide-input"]
# Figure: coverage against the true signal
curves = pd.concat(
    {name: pd.DataFrame(rows, rising) for name, rows in settings.items()},
    names=["setting", "signal"],
)
run.record_table("coverage", curves)
se = np.sqrt(level * (1 - level) / replicates)


def draw_coverage(ax, table):
    ax.axhspan(level - 2 * se, level + 2 * se, color="0.88", label="Nominal ± 2 simulation SE")
    ax.plot(table["Flat prior"], "o-", color=orange, ms=8, mfc="none", label="Flat prior")
    ax.plot(table["r"], "^-", color=blue, ms=4, label="r")
    ax.plot(table["CLs"], "D-", color=green, ms=4, label="CLs")


fig, axes = plt.subplots(2, 2, figsize=(7, 5.6), sharey=True)
for ax, name, number in zip(axes.flat, settings, [2, 6, 7], strict=False):
    draw_coverage(ax, curves.loc[name])
    ax.set(title=f"{name} (as Figure {number})", xlabel="True signal s")
fig.supylabel(f"Coverage of the {100 * level:g}% upper limit")
axes[1, 1].axis("off")
axes[1, 1].legend(*ax.get_legend_handles_labels(), loc="center")
run.figure(fig, "coverage", alt="Coverage against the true signal for 1, 3 and 4 channels.")

lowest = curves.groupby("setting").min()
flat = lowest["Flat prior"]
run.say(
    f"The flat prior's lowest coverage is {flat['1 channel']:.1%} with one channel, "
    f"{flat['3 channels']:.1%} with three and {flat['4 channels']:.1%} with four. That of CLs is "
    f"{lowest.CLs.min():.1%} over all three settings, and that of r is {lowest.r.min():.1%}. The "
    f"simulation error is about {100 * se:.1f} percentage points. {curves.failed.sum():.0f} "
    "replicates had no answer by some method, and were left out of its share."
)
if run.at_defaults:
    assert flat["1 channel"] > level - 3 * se > flat["4 channels"]
    assert flat["1 channel"] > flat["3 channels"] > flat["4 channels"]
    assert lowest.CLs.min() > level - 2 * se

# %% [markdown]
# ## Adding channels
#
# Now hold the truth fixed, with the same total signal, background and subsidiary counts, and only
# record the experiment in more channels. One seed gives much the same totals each time.

# %%
split = {K: split_coverage(K, split_signal) for K in sorted(set(channels))}

# %% tags=["hide-input"]
# Figure: coverage against the number of channels
split = pd.DataFrame(split).T.rename_axis("channels").astype({"failed": int})
run.record_table("channels", split)
run.table(split, digits=3)

fig, ax = plt.subplots(figsize=(7, 3.4))
draw_coverage(ax, split)
ax.set(xlabel="Number of channels", xticks=split.index, title=f"True signal s = {split_signal:g}")
ax.set_ylabel(f"Coverage of the {100 * level:g}% limit")
ax.legend(loc="lower left")
run.figure(fig, "channels", alt="The flat prior's coverage falls steadily as channels are added.")

if run.at_defaults:
    assert (np.diff(split["Flat prior"]) < 0).all()
    assert split["Flat prior"].min() < 0.8
    assert (split.CLs > level - 2 * se).all()

# %% [markdown]
# ## What it means
#
# Each flat prior looks innocent, and adds a single count. But the additions all point one way, and
# they grow with the number of channels while the data do not. The posterior here is exact, so
# better computation is no cure.
#
# One cure is to aim the prior at the interest, which takes fresh thought for each model. Another is
# to use no prior. CLs gives up some length to err on the safe side. The root $r$ aims at the
# nominal level *on average* over the jumps of discrete data, so it falls on either side. For a
# two-sided interval use `fit.confidence()`, which refines $r$ to $r^*$
# ([notebook 7](07_rstar_one_parameter.ipynb)) where that is accurate. For one channel with known
# rates it is exact, and near a bound, as when no signal is plausible, it simulates.
#
# ## Things to try
#
# **1.** Set `acceptance_counts = 250.0`. Do eight channels still lower the limit as much?
#
# <details><summary>Solution</summary>
#
# No. Seven more counts are now 3% of the total acceptance, where before they were 28%. The limit
# falls by under a tenth, and part of that comes from the backgrounds' priors.
#
# ```python
# assert 0.9 < posteriors[8].ppf(level) / posteriors[1].ppf(level) < 1
# ```
#
# </details>
#
# **2.** Repair the posterior. Which `a` makes the priors add one count in all?
#
# <details><summary>Solution</summary>
#
# With $a = 1/K$ the priors are flat in the *total* acceptance and background, which are what matter
# for $s$. Eight channels then give nearly the limit of one.
#
# ```python
# repaired = posterior_limit(*deal(8), a=1 / 8)
# assert abs(repaired / posterior_limit(*deal(1)) - 1) < 0.03
# ```
#
# </details>
#
# **3.** With a known background, what is the CLs limit when no event is seen? Does the size of the
# background matter?
#
# <details><summary>Solution</summary>
#
# The ratio is $e^{-s-b}/e^{-b}$, so the 90% limit is $\log 10 = 2.30$ whatever the background.
#
# ```python
# for known in 0, 3, 1000:
#     assert np.isclose(cd.counting(0, known).upper_limit(0.9), np.log(10))
# ```
#
# </details>
