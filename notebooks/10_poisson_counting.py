# %% [markdown]
# # Counting rare events: do many flat priors add up?
#
# A flat prior on one nuisance parameter usually does little harm. This notebook asks what happens
# when there are many. The example comes from particle physics, but it needs no physics.
#
# A detector counts events. Some come from the process that is being sought, whose strength $s$ is
# called the **signal**. The others come from ordinary processes, and their expected number $b$ is
# called the **background**. The detector misses some signal events, so their expected number is
# $\epsilon s$, where the factor $\epsilon$ is called the **acceptance**. The count is therefore
# Poisson with mean $\epsilon s + b$.
#
# Neither $b$ nor $\epsilon$ is known. Each is measured by a separate **calibration count**, whose
# mean is a known multiple of it. (Here it is the detector that is calibrated, and not an interval.)
# Finally, the events may be sorted into $K$ groups, called **channels**, and each channel has a
# background of its own. It also has its own acceptance, the share of the signal that it catches. So
# channel $k$ gives three independent counts, in which the multiples $t$ and $u$ are known:
#
# $$n_k \sim \text{Poisson}(\epsilon_k s + b_k),$$
#
# $$y_k \sim \text{Poisson}(t b_k), \qquad z_k \sim \text{Poisson}(u \epsilon_k).$$
#
# There is one parameter of interest, $s$, and there are $2K$ nuisance parameters. The experimenters
# want an **upper limit**, a statement such as "with 90% confidence, the signal is below 17". A
# common way to get one is to give every parameter a flat prior, and to report the 90% point of the
# posterior of $s$. **Is that limit above the true signal in 90% of experiments?**
#
# Reid (2008) answers with three plots by Heinrich (2005), under the heading "Flat priors for high
# dimensional parameters are a bad idea". We had their captions but not the plots. So we repeat his
# settings, but compare no coverage with his.

# %% tags=["hide-input"]
# Imports
import inspect
from functools import reduce

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
# The true background, summed over the channels (our choice); needs background > 0
background = 3.0
# The expected sum of z, inferred from Heinrich's captions; needs acceptance_counts >= 1
acceptance_counts = 25.0
# The expected sum of y, inferred from the same; needs background_counts > 0
background_counts = 48.0
# The expected z in his setting with one channel; needs single_channel_counts > 0
single_channel_counts = 100.0
# The true signals at which his settings are simulated; needs min(signals) > 0
signals = [2.0, 4.0, 7.0, 10.0, 15.0, 20.0]
# Numbers of channels to split one experiment into; needs min(channels) >= 1
channels = [1, 2, 4, 8]
split_signal = 10.0  # the true signal in that experiment; needs split_signal > 0
level = 0.9  # of the upper limits; needs 0.5 < level < 1
replicates = 1500  # simulated experiments for each point; needs replicates >= 1
seed = 2005  # of the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("poisson_counting", globals())
from models.counting import Counting

rng = np.random.default_rng(seed)
BLUE, RED, GREEN = compendium.COLORS[:3]

# %% [markdown]
# ## One experiment, recorded in several ways
#
# We begin with a test that any sensible method should pass. Take an experiment whose acceptances
# add up to 1, and whose three total counts come out just as expected. Then deal those same counts
# evenly into several channels, as one deals cards. This tells us nothing new about the signal, so
# the upper limit should stay where it is.

# %%
t, u = background_counts / background, acceptance_counts
totals = np.round([split_signal + background, t * background, u]).astype(int)


def deal(K):
    """The rows n, y and z, with each total shared as evenly as possible among K channels."""
    return (totals[:, None] + np.arange(K)) // K


# %% tags=["hide-input"]
# Table: the counts after dealing
fewest, most = min(channels), max(channels)
dealt = pd.DataFrame(deal(most), ["n", "y", "z"], pd.RangeIndex(1, most + 1, name="channel"))
run.table(dealt.assign(total=totals))

# %% [markdown]
# ## The posterior under flat priors
#
# This posterior can be found exactly, so nothing that follows can be blamed on an approximation. It
# takes three steps.
#
# 1. **Use the calibration counts.** A flat prior and a Poisson count give a gamma posterior. So
#    $\epsilon_k$ is gamma with shape $z_k + 1$ and rate $u$, and $b_k$ is gamma with shape
#    $y_k + 1$ and rate $t$.
# 2. **Average over those gammas.** A Poisson count whose mean is gamma has a negative binomial
#    distribution. With $v = s/(u + s)$, the chance of $m$ signal events in channel $k$ is
#    $\binom{z_k + m}{m} v^m (1 - v)^{z_k + 1}$. The other $n_k - m$ events must be background, and
#    their chance is negative binomial too.
# 3. **Multiply the channels together,** and collect the terms that have $M$ signal events in all.
#    Collecting terms in a product of polynomials is what `np.convolve` does. Each term is a
#    multiple of $v^M (1 - v)^{\sum (z_k + 1)}$, and the flat prior on $s$ contributes
#    $ds \propto dv/(1 - v)^2$.
#
# The posterior of $v$ is therefore a mixture of beta distributions, one for each $M$, with shapes
# $M + 1$ and $\sum (z_k + 1) - 1$. Since $v$ rises with $s$, that gives the posterior of $s$.


# %%
def flat_posterior(n, y, z, t, u):
    """The posterior distribution function of s. Each row of n, y and z is one experiment."""
    n, y, z = np.atleast_2d(n, y, z)
    m, M = np.arange(n.max() + 1), np.arange(n.sum(axis=1).max() + 1)
    from_signal = special.binom(z[..., None] + m, m)
    from_background = stats.nbinom.pmf(n[..., None] - m, y[..., None] + 1, t / (t + 1))
    terms = np.array([reduce(np.convolve, each)[M] for each in from_signal * from_background])
    shape = (z + 1).sum(axis=1, keepdims=True) - 1
    weights = terms * special.beta(M + 1, shape)
    weights /= weights.sum(axis=1, keepdims=True)
    return lambda s: (weights * special.betainc(M + 1, shape, s / (u + s))).sum(axis=1)


def upper_limit(posterior):
    return optimize.brentq(lambda s: posterior(s)[0] - level, 0, 1e15)


posteriors = {K: flat_posterior(*deal(K), t, u) for K in sorted(channels)}
flat_limits = {K: upper_limit(posterior) for K, posterior in posteriors.items()}

# %% tags=["hide-input"]
# Figure: the posterior for each number of channels
grid = np.linspace(0, 1.6 * flat_limits[fewest], 300)
fig, ax = plt.subplots(figsize=(7, 3.6))
shades = plt.cm.viridis(np.linspace(0, 0.8, len(posteriors)))
for (K, limit), shade in zip(flat_limits.items(), shades, strict=True):
    density = np.gradient(posteriors[K](grid[:, None]), grid)
    ax.plot(grid, density, color=shade, label=f"K = {K}: limit {limit:.1f}")
    ax.vlines(limit, 0, np.interp(limit, grid, density), color=shade, linestyle=":")
ax.set(xlabel="Signal s", ylabel="Posterior density", ylim=(0, None))
ax.legend()
run.figure(fig, "dealt", alt="The posterior moves to lower signals as channels are added.")

# %% [markdown]
# The posterior fails the test. The dotted lines mark the upper limits, and the more channels there
# are, the lower the limit.
#
# Step 1 shows why. The posterior mean of $\epsilon_k$ is $(z_k + 1)/u$, where the natural estimate
# is $z_k/u$. **The flat prior acts like one extra calibration count.** One count is harmless, but
# every channel gets one, so $K$ channels get $K$. The detector then seems better at seeing signal
# events than it is, and a smaller signal is enough to explain what it saw. The backgrounds also get
# a count each, which lowers the signal again.

# %% tags=["hide-input"]
# How much the priors add
run.say(
    f"With K = {most}, the priors raise the total of the acceptance counts from {totals[2]} to "
    f"{totals[2] + most}, and that of the background counts from {totals[1]} to {totals[1] + most}."
)

# %% [markdown]
# ## A limit with no prior
#
# The likelihood root $r$ and its correction $r^*$ ([notebook 7](07_rstar_one_parameter.ipynb)) use
# no prior. They maximise over the nuisance parameters where the posterior averages over them, so
# they add no counts. The upper limit is the signal at which the confidence distribution,
# $\Phi(-r)$ or $\Phi(-r^*)$, reaches the level that we want.
#
# To compute them, the library needs the model, which is shown below. `loglik` gives the Poisson
# log-likelihood with its two derivatives, and `simulate` draws new counts. For $r^*$ the library
# also needs a canonical parameter. That of a Poisson count is the log of its mean, so the library
# can work it out from `mean`.

# %% tags=["hide-input"]
# The model, from models/counting.py
run.say(f"```python\n{inspect.getsource(Counting)}```")

# %% [markdown]
# There is one catch. A count of 0, or fewer events than the background alone should give, can put
# an estimate at 0, the edge of its range. The correction in $r^*$ is built from the curvature at a
# peak of the likelihood, and an edge is not a peak. Then $r$ still exists, but $r^*$ does not.


# %%
def likelihood_limit(K, method):
    fit = cd.Fit(Counting(*deal(K), t, u))
    on_edge = min(fit.estimates.values()) == 0
    return np.nan if on_edge and method == "rstar" else fit.confidence("signal", method).ppf(level)


# %% tags=["hide-input"]
# Table: the three upper limits
limits = pd.DataFrame({"Flat prior": flat_limits}).rename_axis("channels")
for name, method in ("r", "r"), ("r*", "rstar"):
    limits[name] = [likelihood_limit(K, method) for K in limits.index]
run.record_table("limits", limits)
run.table(limits, digits=2)

# %% [markdown]
# Compare how far each column moves as the same counts are dealt into more channels. The limit by
# $r$ changes only because whole counts cannot be dealt quite evenly. That by $r^*$ also changes a
# little because its correction has more nuisance parameters to allow for.
#
# ## Coverage, and why it jumps
#
# So far we have looked at one data set. The **coverage** of a method is the chance, over repeated
# experiments, that its limit is at or above the true signal. Before we measure it, we should know
# what to expect of counts.
#
# Take the simplest case: one channel, with the background and the acceptance both known. The limit
# then depends on $n$ alone, so there is one limit for $n = 0$, a higher one for $n = 1$, and so on.
# (Under a flat prior, $s + b$ is gamma with shape $n + 1$, cut off below $b$.) We need no
# simulation. The coverage at a true signal is the total Poisson probability of those $n$ whose
# limits reach it.

# %%
true_signals = np.linspace(0, 20, 1001)
n = np.arange(int(stats.poisson.isf(1e-6, 20 + background)))[:, None]

above_background = stats.gamma.sf(background, n + 1)
limit_given_n = stats.gamma.isf((1 - level) * above_background, n + 1) - background
chance_of_n = stats.poisson.pmf(n, true_signals + background)
all_known = (chance_of_n * (limit_given_n >= true_signals)).sum(axis=0)

# %% tags=["hide-input"]
# Figure: that coverage, and the same sum over both n and z when the acceptance is measured
t_known = 1e6 / background  # A million calibration counts fix the background to 0.1%.
calibration = stats.poisson(single_channel_counts)
z = np.arange(max(calibration.ppf(1e-4), 1), calibration.isf(1e-4) + 1)
pairs = [each.reshape(-1, 1) for each in np.broadcast_arrays(n, 1e6, z)]
posterior = flat_posterior(*pairs, t_known, single_channel_counts)
found = np.full(pairs[0].shape, 10.24)
for step in 5.12 / 2 ** np.arange(10):  # Bisection finds every limit in the plotted range at once.
    found += np.where(posterior(found)[:, None] < level, step, -step)
reaches = found.reshape(len(n), len(z), 1) >= true_signals
measured = np.einsum("ns,z,nzs->s", chance_of_n, calibration.pmf(z), reaches)
measured += calibration.pmf(0)  # With z = 0, no signal can be ruled out.

fig, ax = plt.subplots(figsize=(7, 3.6))
ax.plot(true_signals, all_known, color="black", linewidth=1, label="Acceptance known")
label = f"Acceptance measured to {single_channel_counts**-0.5:.0%}"
ax.plot(true_signals, measured, color=RED, label=label)
ax.axhline(level, color="gray", linestyle="--", linewidth=1)
ax.set(xlabel="True signal s", ylabel="Coverage of the flat-prior limit", xticks=range(0, 21, 5))
ax.legend()
run.figure(fig, "jumps", alt="Coverage drops suddenly at each possible limit, and then climbs.")

# %% [markdown]
# Follow the black line from the left. At first every limit is above the true signal, so the
# coverage is 1. When the signal passes the limit for $n = 0$, the experiments that see no events
# stop covering, all at once, and the coverage drops. It then climbs, because such experiments
# become rarer as the signal grows, until the signal passes the limit for $n = 1$.
#
# Any method that works from counts has such jumps, so none has exactly the coverage that it claims,
# its *nominal* coverage (the dashed line), at every signal. For the thick line the acceptance is
# measured by a count $z$. The legend gives that count's standard deviation as a share of its mean.
# The limit now depends on $z$ as well, which breaks each large jump into many small ones. With one
# channel, the flat prior errs on the safe side.
#
# ## Heinrich's three settings
#
# That thick line is the first of the three settings in Heinrich's captions.
#
# | His figure | Channels | Uncertainty of each acceptance | Of each background |
# |---|---|---|---|
# | 2 | 1 | 10% | none |
# | 6 | 3 | 34% | 25% |
# | 7 | 4 | 40% | 29% |
#
# The captions give percentages, and we need counts. A Poisson count with mean $m$ has a standard
# deviation of $\sqrt m$, which is $1/\sqrt m$ of its mean. So 10% stands for 100 counts. Likewise,
# 25 acceptance counts and 48 background counts, shared among three channels and then among four,
# give the other four percentages. We **inferred** those two totals from the percentages, so the
# agreement below is no evidence of anything.

# %% tags=["hide-input"]
# Table: the captions' percentages
inferred = {"acceptance": acceptance_counts, "background": background_counts}
run.reproduce(
    {f"counting_{K}_{key}": 100 / np.sqrt(inferred[key] / K) for K in (3, 4) for key in inferred}
)

# %% [markdown]
# The captions do not give the true values, so **those are our choice**: all channels are alike, and
# their acceptances add up to 1. Where the background has no uncertainty, we give it a million
# calibration counts.
#
# With several channels there are too many outcomes to add up, so we simulate. A short cut saves us
# from finding each limit. An upper limit is above the true signal exactly when the method's
# distribution function, at the true signal, is below the level. So one number is enough for each
# method and each simulated experiment. Where $r^*$ does not exist, we use $r$ in its place.


# %%
def simulate(K, signal, t, u):
    """Each method's distribution function at the true signal, in many simulated experiments."""
    b, epsilon = np.full(K, background / K), np.full(K, 1 / K)
    truth = np.r_[signal, b, epsilon]
    model = Counting(epsilon * signal + b, t * b, u * epsilon, t, u)
    counts = model.simulate(np.tile(truth, (replicates, 1)), rng)

    with np.errstate(invalid="ignore"):  # One channel with z = 0 has no posterior.
        flat = flat_posterior(*np.hsplit(counts, 3), t, u)(signal)
    at = dict(zip(model.start, truth, strict=True))
    r, rstar = stats.norm.cdf(cd.Fit(model).study("signal", ["r", "rstar"], at=at).scores(counts))
    return pd.DataFrame({"Flat prior": flat, "r": r, "r*": rstar})


settings = {
    "1 channel": {s: simulate(1, s, t_known, single_channel_counts) for s in sorted(signals)},
    "3 channels": {s: simulate(3, s, t, u) for s in sorted(signals)},
    "4 channels": {s: simulate(4, s, t, u) for s in sorted(signals)},
}

# %% tags=["hide-input"]
# Figure: coverage in the three settings
LOOKS = {"Flat prior": (RED, "o"), "r": (BLUE, "^"), "r*": (GREEN, "s")}
se = np.sqrt(level * (1 - level) / replicates)


def tabulate(simulations):
    rows = {}
    for key, H in simulations.items():
        filled = H.fillna({"r*": H.r})
        share = (filled <= level).sum() / filled.count()
        error = np.sqrt(share * (1 - share) / filled.count()).add_suffix("_se")
        failed = filled.isna().any(axis=1).sum()
        rows[key] = {**share, **error, "no r*": H["r*"].isna().sum(), "failed": failed}
    return pd.DataFrame.from_dict(rows, orient="index")


def draw(ax, table, line):
    ax.axhspan(level - 2 * se, level + 2 * se, color="0.9")
    for name, (color, marker) in LOOKS.items():
        ax.plot(table[name], marker + line, color=color, mfc="none", ms=7, mew=1.5, label=name)


curves = pd.concat({name: tabulate(found) for name, found in settings.items()})
curves = curves.rename_axis(["setting", "signal"])
run.record_table("coverage", curves)

fig, axes = plt.subplots(3, figsize=(7, 6.6), sharex=True, sharey=True)
shown = true_signals <= max(signals)
axes[0].plot(true_signals[shown], measured[shown], color=RED, linewidth=1)
for ax, name, number in zip(axes, settings, [2, 6, 7], strict=True):
    draw(ax, curves.loc[name], "")
    ax.set(title=f"{name}, as in Heinrich's Figure {number}", ylabel="Coverage")
ax.set_xlabel("True signal s")
ax.xaxis.get_major_locator().set_params(integer=True, steps=[1, 2, 5])
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(
    fig, "coverage", alt="The flat prior covers too often with 1 channel, too seldom with 4."
)

flat = curves["Flat prior"].groupby("setting").min()
run.say(
    f"The grey band is the nominal {100 * level:g}%, give or take two standard errors of the "
    "simulation. The line in the top panel is the exact sum from the last section. The flat "
    f"prior's lowest coverage is {flat['1 channel']:.1%} with one channel, "
    f"{flat['3 channels']:.1%} with three and {flat['4 channels']:.1%} with four. Over all three "
    f"settings, that of $r$ runs from {curves.r.min():.1%} to {curves.r.max():.1%}, and that of "
    f"$r^*$ from {curves['r*'].min():.1%} to {curves['r*'].max():.1%}.\n\n"
    f"Of the {replicates * len(curves):,} experiments, {curves['no r*'].sum():,} had no $r^*$. "
    "An experiment in which a method has no answer at all is left out of that method's share; "
    f"there were {curves.failed.sum():,} of those."
)

# %% [markdown]
# A very small signal is always well covered by the flat prior, whose limit is never close to 0. The
# trouble comes with larger signals. There the limit is roughly proportional to one over the
# acceptance, so it feels the extra counts in full.
#
# ## Coverage as channels are added
#
# Heinrich's settings differ in more than their number of channels. For a clean comparison we return
# to our first test. We fix the true signal, the total background and the expected totals of the
# calibration counts, and change only the number of channels.

# %%
by_channels = {K: simulate(K, split_signal, t, u) for K in sorted(channels)}

# %% tags=["hide-input"]
# Figure: coverage against the number of channels
split = tabulate(by_channels).rename_axis("channels")
run.record_table("channels", split)

fig, ax = plt.subplots(figsize=(7, 3.6))
draw(ax, split, "-")
ax.set(xlabel="Number of channels K", ylabel="Coverage", xticks=split.index)
ax.set_title(f"True signal s = {split_signal:g}")
ax.legend(loc="lower left")
run.figure(fig, "channels", alt="The flat prior's coverage falls steadily as channels are added.")
run.table(split[[*LOOKS, "no r*", "failed"]], digits=3)

# %% [markdown]
# The last two columns count the experiments in which $r$ stood in for $r^*$, and those in which
# some method had no answer.
#
# ## What we learnt
#
# - With many channels, a flat-prior limit can cover far less often than it claims. Each flat prior
#   adds only one count. But the additions all lower the limit, and their number grows with the
#   number of channels while the data do not.
# - The posterior was exact, so better computing is no cure. The fault is in the prior, as it was
#   for the [normal circle](08_normal_circle.ipynb).
# - The limits by $r$ and $r^*$ hardly notice how the data were divided. Unlike in
#   [logistic regression](09_logistic_regression.ipynb), $r$ has little here for $r^*$ to correct.
#
# Could a better prior do as well as $r^*$? Exercise 2 finds one for this model, and
# [notebook 11](11_prior_sensitivity.ipynb) gives a general recipe.

# %% [markdown]
# ## Things to try
#
# **1.** Set `acceptance_counts = 250.0`. Do eight channels still lower the flat-prior limit as
# much?
#
# <details><summary>Solution</summary>
#
# No. Seven more counts are now 3% of the acceptance counts, where before they were 28%. The limit
# falls by less than a tenth, and part of that comes from the priors on the backgrounds.
#
# ```python
# assert 0.9 < flat_limits[8] / flat_limits[1] < 1
# ```
#
# </details>
#
# **2.** Go back to the defaults, and repair the posterior. The prior $\epsilon^{a-1}$ gives a gamma
# posterior of shape $z + a$, so it adds $a$ counts, and likewise for a background. Which $a$ makes
# eight channels agree with one? You can try it by passing `y + a - 1` and `z + a - 1` to
# `flat_posterior`.
#
# <details><summary>Solution</summary>
#
# Take $a = 1/K$, so that the priors add one count in all. They are then flat in the *total*
# acceptance and the *total* background, which are what matter for $s$.
#
# ```python
# (n, y, z), a = deal(8), 1 / 8
# repaired = upper_limit(flat_posterior(n, y + a - 1, z + a - 1, t, u))
# assert abs(repaired / flat_limits[1] - 1) < 0.03
# ```
#
# </details>
#
# **3.** Compute $r^*$ by hand for one channel, at the library's limit. The canonical parameter
# $\varphi$ is the vector of the three log means, and the nuisance parameter is
# $\lambda = (b, \epsilon)$. A tilde marks the best fit with $s$ held fixed. Notebook 7's formula
# for $q_F$ reduces to the following, with the sign of $r$. As there, bars mean a determinant, and
# the first is of a 3 × 3 matrix.
#
# $$q = \left|\hat\varphi - \tilde\varphi \quad
# \frac{\partial\tilde\varphi}{\partial\lambda}\right|
# \sqrt{\frac{n y z}{|\tilde\jmath_{\lambda\lambda}|}}.$$
#
# <details><summary>Solution</summary>
#
# With $s$ fixed, the three means are linear in $\lambda$. With $s$ free, the fitted means are the
# counts themselves. We should find $\Phi(-r^*) = 0.9$.
#
# ```python
# s = likelihood_limit(1, "rstar")
# slopes = np.array([[1, s], [t, 0], [0, u]])  # means = slopes @ (b, ε)
# rates = optimize.fsolve(lambda rates: (totals / (slopes @ rates) - 1) @ slopes, [3, 1])
# means = slopes @ rates
#
# r = -np.sqrt(2 * np.sum(totals * np.log(totals / means) - totals + means))
# j = slopes.T * (totals / means**2) @ slopes
# columns = np.column_stack([np.log(totals / means), slopes / means[:, None]])
# q = -abs(np.linalg.det(columns)) * np.sqrt(totals.prod() / np.linalg.det(j))
# assert abs(stats.norm.cdf(-(r + np.log(q / r) / r)) - 0.9) < 1e-4
# ```
#
# </details>
#
# **4.** With the background and the acceptance known, what is the flat-prior limit when no event is
# seen? Does the size of the background matter?
#
# <details><summary>Solution</summary>
#
# The likelihood is $e^{-s}e^{-b}$, so the posterior of $s$ is exponential whatever the background.
# The 90% limit is $\log 10 = 2.30$, which is where the black line first jumps.
#
# ```python
# assert np.isclose(limit_given_n[0, 0], np.log(10))
# assert np.isclose(true_signals[np.argmax(all_known < 0.999)], np.log(10), atol=0.02)
# ```
#
# </details>
