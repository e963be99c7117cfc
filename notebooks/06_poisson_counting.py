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
# heading "Flat priors for high dimensional parameters are a bad idea". Their captions give:
#
# | His figure | Channels | Acceptance uncertainty | Background uncertainty |
# |---|---|---|---|
# | 2 | 1 | 10% | none |
# | 6 | 3 | 34% a channel | 25% a channel |
# | 7 | 4 | 40% a channel | 29% a channel |
#
# We had the captions but not the plots, so we compare no coverage value with his. The subsidiary
# totals below are **inferred** from the captions. The true values are **stand-ins**: the
# acceptances add up to 1, and acceptance and background are split evenly among the channels.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
background = 3.0  # stand-in: the true total, Σb
acceptance_counts = 25.0  # inferred: the expected Σz in Figures 6 and 7
background_counts = 48.0  # inferred: the expected Σy in Figures 6 and 7
single_channel_counts = 100.0  # the expected z in Figure 2, for 10% uncertainty
signals = [1.0, 2.0, 4.0, 6.0, 8.0, 10.0, 13.0, 16.0, 20.0]  # true signals on the curves
channels = [1, 2, 3, 4, 6, 8]  # numbers of channels to split one experiment into
split_signal = 10.0  # the true signal in that experiment
level = 0.9  # of the upper limits
replicates = 4000  # simulated experiments for each point
seed = 2005  # of the simulations

# %%
run = compendium.start("poisson_counting", globals())

rates = [background, acceptance_counts, background_counts, single_channel_counts, split_signal]
if not (signals and channels and min(*rates, *signals, *channels) > 0 and 0.5 < level < 1):
    raise ValueError(
        "Give signals, channels, counts and background above 0, and a level in (½, 1)."
    )
signals, channels = sorted(set(signals)), sorted(set(channels))
t, u = background_counts / background, acceptance_counts
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The settings
#
# A Poisson count with mean $m$ has a relative uncertainty of $1/\sqrt m$. One pair of totals, split
# three ways and then four, fits all four percentages in the captions. (The totals were chosen for
# that, so this is a check on our reading and no more.)

# %%
totals = {"acceptance": acceptance_counts, "background": background_counts}
run.reproduce(
    {f"counting_{K}_{name}": 100 / np.sqrt(totals[name] / K) for K in (3, 4) for name in totals}
)

# %% [markdown]
# ## One experiment
#
# Take four channels, and draw one set of counts.


# %%
def simulate(K, signal):
    means = np.array([signal + background, background_counts, acceptance_counts]) / K
    return rng.poisson(means[:, None], (3, K))


def fit_channels(n, y, z):
    return cd.counting(n, background=cd.subsidiary(y, t), acceptance=cd.subsidiary(z, u))


n, y, z = simulate(4, split_signal)
fit = fit_channels(n, y, z)
run.table(pd.DataFrame({"n": n, "y": y, "z": z}, pd.Index([1, 2, 3, 4], name="channel")))

# %% [markdown]
# Four limits compete. The flat-prior posterior is computed exactly. The likelihood root $r$ and
# its refinement $r^*$ ([notebook 4](04_normal_circle.ipynb)) need no prior. Physicists' CLs limit
# divides the p-value by that of no signal, so that a chance shortage of events cannot exclude
# every signal. With measured rates the library computes it from a posterior, as we will see.

# %%
NAMES = {"exact": "Flat prior, exact", "r": "r", "default": "r*, else r", "cls": "CLs"}
posterior = fit.posterior("signal", prior="flat", method="exact")
limits = {
    "exact": posterior.ppf(level),
    "r": fit.confidence("signal", method="r").ppf(level),
    "default": fit.confidence("signal").ppf(level),
    "cls": fit.upper_limit(level),
}
limits = pd.DataFrame({"upper limit": limits}).rename(index=NAMES)
run.record_table("limits", limits)
run.table(limits, digits=2)

# %% [markdown]
# For **one** channel, the library averages the Poisson tails over the measured rates, which makes
# the signal and background counts negative binomial. CLs is then exactly the flat-prior
# posterior's upper tail, so the two limits coincide. We check that on the four channels pooled
# into one.


# %%
def chance_of_so_few(signal):
    m = np.arange(n.sum() + 1)  # signal events
    from_signal = stats.nbinom.pmf(m, z.sum(), u / (u + signal))
    return from_signal @ stats.nbinom.cdf(n.sum() - m, y.sum() + 1, t / (t + 1))


pooled = fit_channels(n.sum(), y.sum(), z.sum())
for limit in pooled.upper_limit(level), pooled.posterior("signal", "flat", "exact").ppf(level):
    assert np.isclose(chance_of_so_few(limit) / chance_of_so_few(0), 1 - level, atol=1e-5)

# %% [markdown]
# ## The idea
#
# Give every acceptance the prior $\epsilon^{a-1}$, so that $a = 1$ is flat. After the subsidiary
# counts, $\epsilon_k$ is gamma with shape $z_k + a$: **the prior adds $a$ counts to each channel**.
# With $K$ channels, flat priors add $K$ counts to the total. That inflates the acceptance, and so
# deflates the signal. It is the [normal circle](04_normal_circle.ipynb) again: a prior that is flat
# in $K$ acceptances grows like the $(K-1)$th power of their sum.
#
# The posterior has a closed form. A Poisson count with a gamma mean is negative binomial. So, given
# that $M$ of all the events are signal, $s/(u + s)$ is Beta$(M + 1, \sum z_k + Ka - 1)$, and the
# weight of each $M$ comes from a convolution over the channels. The backgrounds' priors,
# $b^{a-1}$, enter in the same way.


# %%
def log_convolve(first, second):
    total = np.full((len(first) + len(second) - 1, *first.shape[1:]), -np.inf)
    for shift, term in enumerate(second):
        part = total[shift : shift + len(first)]
        np.logaddexp(part, first + term, out=part)
    return total


def log_ways(count, shape):
    return special.gammaln(count + shape) - special.gammaln(count + 1)


# %%
def posterior_cdf(signal, n, y, z, a):
    """The counts have a row for each channel, and a column for each experiment."""
    M = np.arange(n.sum(axis=0).max() + 1)[:, None]
    log_weight = np.zeros((1, n.shape[1]))
    for n_k, y_k, z_k in zip(n, y, z, strict=True):
        m = M[: n_k.max() + 1]  # this channel's signal events
        terms = log_ways(m, z_k + a) + log_ways(abs(n_k - m), y_k + a) + m * np.log(1 + t)
        log_weight = log_convolve(log_weight, np.where(m <= n_k, terms, -np.inf))[: len(M)]
    shape = z.sum(axis=0) + len(z) * a - 1
    shape = np.where(shape > 0.5, shape, np.nan)  # 0 makes the posterior improper
    weight = special.softmax(log_weight + special.betaln(M + 1, shape), axis=0)
    cdf = (weight * special.betainc(M + 1, shape, signal / (u + signal))).sum(axis=0)
    return np.where(np.isnan(shape), 0, cdf)  # An improper posterior has an infinite limit.


for p in 0.01, 0.5, level:
    by_hand = posterior_cdf(posterior.ppf(p), n[:, None], y[:, None], z[:, None], a=1)
    assert np.allclose(by_hand, p, atol=1e-5)

# %% [markdown]
# ## Coverage in Heinrich's three settings
#
# An upper limit at 90% is the upper end of a two-sided 80% interval, so it misses when that
# interval lies wholly left of the truth. Zero counts can put an estimate on its boundary, where
# $r^*$ does not exist. The method `"default"` then uses $r$, as `fit.confidence` does, and we
# count how often. A replicate has *failed* if a method has no answer at all, as when a single
# channel with no acceptance count makes the flat posterior improper. Shares are among the rest.


# %%
def coverage(fit, truth):
    study = fit.coverage(
        "signal", [*NAMES, "rstar"], replicates, level=2 * level - 1, at=truth, rng=rng
    )
    covered = (1 - study.left[list(NAMES)]).rename(NAMES)
    counts = {"r* fell back": study.failed.rstar, "failed": study.failed[list(NAMES)].max()}
    return {**covered, **counts}


def split_coverage(K, signal):
    truth = {f"background[{k + 1}]": background / K for k in range(K)}
    truth |= {f"acceptance[{k + 1}]": 1 / K for k in range(K)}
    design = fit_channels(*np.ones((3, K)))  # Only its channels and exposures matter.
    return coverage(design, truth | {"signal": signal})


# %%
single = cd.counting(1, background, acceptance=cd.subsidiary(1, single_channel_counts))
settings = {
    "1 channel": [coverage(single, {"signal": s, "acceptance[1]": 1.0}) for s in signals],
    "3 channels": [split_coverage(3, s) for s in signals],
    "4 channels": [split_coverage(4, s) for s in signals],
}
curves = pd.concat(
    {name: pd.DataFrame(rows, signals) for name, rows in settings.items()},
    names=["setting", "signal"],
)
run.record_table("coverage", curves)
run.table(curves, digits=3)

# %%
se = np.sqrt(level * (1 - level) / replicates)
STYLES = {
    name: {"color": compendium.COLORS[color], "marker": marker, "markersize": 4, "label": name}
    for name, color, marker in zip(NAMES.values(), [1, 4, 0, 2], "o^sD", strict=True)
}
STYLES[NAMES["exact"]] |= {"markersize": 8, "markerfacecolor": "none"}  # It can lie under CLs.


def draw_coverage(ax, table):
    ax.axhspan(level - 2 * se, level + 2 * se, color="0.88", label="Nominal ± 2 simulation SE")
    for name, style in STYLES.items():
        ax.plot(table[name], **style)


fig, axes = plt.subplots(1, 3, figsize=(9, 3.8), sharey=True)
for ax, name, number in zip(axes, settings, [2, 6, 7], strict=True):
    draw_coverage(ax, curves.loc[name])
    ax.set(title=f"{name} (setting of Figure {number})", xlabel="True signal s")
axes[0].set_ylabel(f"Coverage of the {100 * level:g}% upper limit")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
run.figure(fig, "coverage", alt="Coverage against the true signal for 1, 3 and 4 channels.")

# %%
lowest = curves[list(NAMES.values())].groupby("setting").min()
flat = lowest[NAMES["exact"]]
run.say(
    f"The simulation error of a point is about {100 * se:.1f} percentage points. The flat prior's "
    f"lowest coverage is {flat['1 channel']:.1%} with one channel, {flat['3 channels']:.1%} with "
    f"three and {flat['4 channels']:.1%} with four. That of CLs is {lowest.CLs.min():.1%} over all "
    "three settings."
)
if run.at_defaults:
    assert flat["1 channel"] > level - 3 * se > flat["3 channels"] > flat["4 channels"]
    assert lowest.CLs.min() > level - 0.01 - 2 * se

# %% [markdown]
# ## Adding channels, and what repairs it
#
# Now hold the experiment fixed, with the same total signal, background and subsidiary counts, and
# only record it in more channels. The channels are alike, so a good method should hardly notice.
#
# The algebra suggests a Bayesian repair as well. With $a = 1/K$ the priors add one count in all,
# and are flat in the *total* acceptance and background, which are what matter for $s$. (For one
# channel this is the flat prior again.) That is how the library extends CLs to several channels,
# so the CLs column below is this repair. If an acceptance count is 0, it takes the limit by $r$
# where that is higher.

# %%
limit = fit.upper_limit(level)
by_hand = posterior_cdf(limit, n[:, None], y[:, None], z[:, None], a=1 / len(n))
assert np.allclose(by_hand, level, atol=1e-5) or (0 in z and by_hand > level)


# %%
split = pd.DataFrame([split_coverage(K, split_signal) for K in channels], channels)
run.record_table("channels", split)
run.table(split.rename_axis("channels"), digits=3)

# %%
fig, ax = plt.subplots(figsize=(7.5, 3.8))
draw_coverage(ax, split)
ax.set(xlabel="Number of channels", xticks=channels, title=f"True signal s = {split_signal:g}")
ax.set_ylabel(f"Coverage of the {100 * level:g}% upper limit")
fig.legend(loc="outside right center")
run.figure(fig, "channels", alt="The flat prior's coverage falls steadily as channels are added.")

# %% [markdown]
# As a check on the library's simulation, we repeat the flat prior's last point with our own draws
# and our own formula.


# %%
def posterior_coverage(K, a):
    draws = np.stack([simulate(K, split_signal) for _ in range(replicates)], axis=-1)
    blocks = np.array_split(draws, 1 + replicates // 1000, axis=-1)  # to bound the memory
    at_truth = np.hstack([posterior_cdf(split_signal, *counts, a) for counts in blocks])
    return np.mean(at_truth <= level)


library, ours = split[NAMES["exact"]].iloc[-1], posterior_coverage(channels[-1], a=1)
mean = (library + ours) / 2
assert abs(library - ours) <= 4 * np.sqrt(2 * mean * (1 - mean) / replicates)
run.say(f"The library gives {library:.1%}, and the formula above {ours:.1%}.")

if run.at_defaults:
    assert (np.diff(split[NAMES["exact"]]) < 2 * se).all()
    assert library < 0.8
    assert (split.CLs > level - 3 * se).all()
    assert (abs(split[NAMES["default"]] - level) < 0.025).all()

# %% [markdown]
# ## What it means
#
# Each flat prior looks innocent, and adds a single count. But the additions all point one way, and
# they grow with the number of channels while the data do not. The posterior here is exact, so
# better computation is no cure.
#
# There are two cures. Aim the prior at the interest, which takes fresh thought for each model. The
# CLs limit of `fit.upper_limit` does that here, and gives up some length to err on the safe side.
# Or use the likelihood alone. The roots $r$ and $r^*$ aim at the nominal level *on average* over
# the jumps of discrete data, so at small signals they fall on either side of it. They weaken when
# many subsidiary counts are 0.
#
# ## Things to try
#
# - Set `acceptance_counts = 250.0`. How many channels does it now take to do the same harm?
# - Give `signals` a fine grid between 0.5 and 5, to see the teeth that discreteness cuts.
# - In `posterior_cdf`, use `a` for the acceptances alone and 1 for the backgrounds. Which of the
#   two matters more, and does that change with `background = 30.0`?
