# %% [markdown]
# # How small can the sample be?
#
# Theory says that the tail errors of a Wald or $r$ interval are off by $O(n^{-1/2})$, and those of
# $r^*$ by $O(n^{-3/2})$ for continuous data or $O(n^{-1})$ for counts. Orders say nothing about a
# given $n$. Reid's slides answer by simulation for logistic regression
# ([notebook 5](05_logistic_regression.ipynb)). Here we do the same for every kind of model in the
# library, with a handful of observations each.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
n = 10  # observations in each design; at least 6
level = 0.95  # of the intervals
replicates = 40000  # data sets for each built-in model
custom_replicates = 5000  # data sets for each model given to cd.fit, which is slower
seed = 14  # for all simulations

# %%
run = compendium.start("small_samples", globals())
if n < 6:
    raise ValueError("n must be at least 6, since these models have up to 4 parameters.")
tail = (1 - level) / 2

# %% [markdown]
# ## A case with an exact answer
#
# In a normal linear model with $p$ coefficients, the $t$ interval on $\nu = n - p$ degrees of
# freedom is exact. The likelihood methods do not know that. Each of their intervals is the estimate
# ± some multiple of the usual standard error, and the multiple depends only on $n$, $p$ and the
# level. So one data set gives the gap from the $t$ interval, and the true tail error, with no
# simulation. For $r$ the multiple is $\sqrt{\nu(e^{z^2/n} - 1)}$, where $z$ is the normal quantile.

# %%
METHODS = {"wald": "Wald", "r": "r", "rstar": "r*"}


def against_t(rows, p):
    """Each interval's length as a percentage above the t interval's, and its true tail error."""
    rng, df = np.random.default_rng(seed), rows - p
    design, y = rng.normal(size=(rows, p)), rng.normal(size=rows)
    se = np.sqrt(np.linalg.lstsq(design, y)[1][0] / df * np.linalg.inv(design.T @ design)[0, 0])
    fit = cd.glm_arrays(design, y, "gaussian")
    lengths = {name: np.ptp(fit.confidence("x0", m).interval(level)) for m, name in METHODS.items()}
    multiples = pd.Series(lengths) / (2 * se)
    assert np.isclose(multiples["r"], np.sqrt(df * np.expm1(stats.norm.isf(tail) ** 2 / rows)))
    gap, error = multiples / stats.t.isf(tail, df) - 1, multiples.map(stats.t(df).sf)
    return 100 * pd.concat({"length against t, %": gap, "error in each tail, %": error})


# %%
sizes = [(3, 1), (5, 2), (10, 3), (20, 3), (50, 3), (20, 10), (50, 25)]
linear = pd.DataFrame({size: against_t(*size) for size in sizes}).T.rename_axis(["n", "p"])
run.record_table("normal_linear", linear)
run.table(linear, digits=2)

# %%
gaps = linear["length against t, %"]
assert (gaps["r*"].abs() < gaps["r"].abs() / 2).all()
short = -gaps.loc[10, 3]
run.say(
    f"With 10 observations and 3 coefficients, the r\\* interval is {short['r*']:.1f}% shorter "
    f"than the exact one. The r interval is {short['r']:.0f}% shorter, and Wald's, which uses the "
    f"maximum-likelihood variance, {short['Wald']:.0f}%. With 25 coefficients and 50 observations "
    f"the gap of r\\* is {-gaps.loc[(50, 25), 'r*']:.1f}%: many nuisance parameters cost accuracy."
)

# %% [markdown]
# ## The designs
#
# Elsewhere we must simulate. A design is a model, true values and an interest, all made up.
# `fit.coverage` draws its data at the true values, so the data that we first fit only set the
# model up: we take quantiles of the true distribution, scattered by multiples of the golden ratio.
#
# The generalised linear models have an intercept, a covariate $x$ spread evenly over $[-1, 1]$, and
# an alternating covariate $w$. The interest is the slope on $x$.

# %%
x, w = np.linspace(-1, 1, n), np.resize([-1.0, 1.0], n)
scattered = (np.arange(1, n + 1) * 0.618034) % 1
slopes = {"Intercept": 0.0, "x": 1.0, "w": 0.3}
eta = slopes["x"] * x + slopes["w"] * w


def glm(truth, family, link=None, trials=None, **changes):
    frame = {"y": truth.ppf(scattered), "x": x, "w": w}
    return cd.glm("y ~ x + w", frame, family, link, trials), "x", slopes | changes


built_in = {
    "Binomial of 5, logit": glm(stats.binom(5, special.expit(eta)), "binomial", "logit", 5),
    "Binomial of 5, probit": glm(stats.binom(5, special.ndtr(eta)), "binomial", "probit", 5),
    "Binomial of 5, cloglog": glm(
        stats.binom(5, -np.expm1(-np.exp(eta))), "binomial", "cloglog", 5
    ),
    "Binary, logit": glm(stats.bernoulli(special.expit(eta)), "binomial"),
    "Poisson": glm(stats.poisson(np.exp(1 + eta)), "poisson", Intercept=1),
    "Gaussian": glm(stats.norm(eta), "gaussian", sigma=1),
    "Gamma, log": glm(stats.gamma(3, scale=np.exp(eta) / 3), "gamma", shape=3),
    "Gamma, inverse": glm(
        stats.gamma(3, scale=1 / (2 + eta) / 3), "gamma", "inverse", Intercept=2, shape=3
    ),
}

# %% [markdown]
# Two more models are built in: two binomial samples of $n$ each, and the counting experiment of
# [notebook 6](06_poisson_counting.ipynb) with one channel, in which $n$ signal events are expected.

# %%
channel = cd.counting(n + 3, cd.subsidiary(48, exposure=16), cd.subsidiary(25, exposure=25))
built_in |= {
    "Two binomials": (cd.two_binomials(3, n, 2, n), "difference", {"p1": 0.6, "p2": 0.35}),
    "Counting": (channel, "signal", channel.estimates),
}

# %% [markdown]
# The rest go through `cd.fit`, as in [notebook 13](13_your_own_model.ipynb). In each the interest
# is called `psi`, and `s`, `s2` and `tau2` are positive.

# %%
dose, first, se = np.geomspace(0.1, 5, n), np.arange(n) < 0.4 * n, np.linspace(0.1, 0.4, n)


def custom(model, **truth):
    bounds = {name: (0, None) for name in ("s", "s2", "tau2") if name in truth}
    return cd.fit(model, model(truth).ppf(scattered), truth, bounds=bounds), "psi", truth


def behrens_fisher(p):
    return stats.norm(p["a"] + p["psi"] * first, np.where(first, p["s"], p["s2"]))


own = {
    "Gamma mean": custom(lambda p: stats.gamma(p["s"], scale=p["psi"] / p["s"]), psi=1, s=2),
    "Weibull shape": custom(lambda p: stats.weibull_min(p["psi"], scale=p["s"]), psi=1.5, s=1),
    "t(4) slope": custom(lambda p: stats.t(4, p["a"] + p["psi"] * x, p["s"]), a=0, psi=1, s=1),
    "Gumbel slope": custom(
        lambda p: stats.gumbel_r(p["a"] + p["psi"] * x, p["s"]), a=0, psi=1, s=1
    ),
    "Michaelis–Menten constant": custom(
        lambda p: stats.norm(p["a"] * dose / (p["psi"] + dose), p["s"]), a=1, psi=1, s=0.05
    ),
    "Behrens–Fisher": custom(behrens_fisher, a=0, psi=1, s=2, s2=1),
    "Meta-analysis mean": custom(
        lambda p: stats.norm(p["psi"], np.sqrt(se**2 + p["tau2"])), psi=0, tau2=0.1
    ),
}

# %% [markdown]
# Last come exponential lifetimes whose log hazard is linear in $x$, censored at time 1.5. This is
# Skovgaard's version of $r^*$. Each data set needs a simulation of its own, so we draw a fifth as
# many.


# %%
def loglik(p, time):
    log_hazard = p["a"] + p["psi"] * x
    return (time < 1.5) * log_hazard - time * np.exp(log_hazard)


def simulate(p, rng):
    return np.minimum(rng.standard_exponential(n) / np.exp(p["a"] + p["psi"] * x), 1.5)


times, truth = np.minimum(-np.log(scattered) / np.exp(x), 1.5), {"a": 0, "psi": 1}
survival = cd.fit(loglik, times, truth, simulate=simulate, simulations=200, rng=seed)
censored = {"Censored lifetimes, slope": (survival, "psi", truth)}

# %% [markdown]
# ## Tail errors
#
# The table gives the percentage of intervals that lie wholly to the left or right of the truth.
# A method *fails* where it does not exist: under separation, or with an estimate on the edge of its
# range. Its percentages are among the other data sets. What `fit.confidence` gives by default is
# r\* where that exists and r elsewhere, so the last columns are the ones to judge by.


# %%
def tail_errors(designs, count):
    labels, rows = METHODS | {"default": "r*, else r"}, {}
    for name, (fit, interest, truth) in designs.items():
        table = fit.coverage(interest, list(labels), count, level=level, at=truth, rng=seed)
        table[["left", "right"]] *= 100
        rows[name] = table.rename(index=labels)[["left", "right", "failed"]].stack()
    table = pd.DataFrame(rows).T
    return table.astype({column: int for column in table if column[1] == "failed"})


groups = [built_in, own, censored]
counts = [replicates, custom_replicates, -(-custom_replicates // 5)]
errors = pd.concat(map(tail_errors, groups, counts))
run.record_table("tail_errors", errors)
run.table(errors, digits=1)

# %%
noise = [100 * np.sqrt(tail * (1 - tail) / count) for count in counts]
run.say(
    f"The target is {100 * tail:g}% in each tail. The first {len(built_in)} rows have "
    f"{replicates:,} data sets each, and a simulation error of about {noise[0]:.2f} points. The "
    f"next {len(own)} have {counts[1]:,} and {noise[1]:.2f}, and the last has {counts[2]:,} and "
    f"{noise[2]:.2f}."
)

# %% [markdown]
# The Gaussian row checks the simulation itself, since we know its exact tail errors.

# %%
for name, exact in against_t(n, 3)["error in each tail, %"].items():
    allowed = 4 * np.sqrt(exact * (100 - exact) / replicates)
    assert np.allclose(errors.loc["Gaussian", name][["left", "right"]], exact, atol=allowed)

# %%
blue, orange, green = compendium.COLORS[:3]
markers = {"Wald": ("x", orange, -0.2), "r": ("^", green, 0), "r*, else r": ("o", blue, 0.2)}
fig, axes = plt.subplots(1, 2, figsize=(9, 6.5), sharex=True, sharey=True)
for ax, side in zip(axes, ["left", "right"], strict=True):
    ax.axvline(100 * tail, color="black", linewidth=0.8)
    for row in range(0, len(errors), 2):
        ax.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    for name, (marker, color, shift) in markers.items():
        rows = np.arange(len(errors)) + shift
        ax.plot(errors[name, side], rows, marker, color=color, markersize=5, clip_on=False)
    ax.set(xlabel=f"Intervals wholly {side} of the truth (%)")
axes[0].set(xlim=(0, None), ylim=(len(errors) - 0.5, -0.5))
axes[0].set_yticks(range(len(errors)), errors.index)
fig.legend(axes[0].lines, ["Target", *markers], loc="outside upper center", ncols=4)
run.figure(fig, "tail_errors", alt="Left and right tail errors of each method, for each model.")

# %%
miss = (errors.drop(columns="failed", level=1) - 100 * tail).abs().T.groupby(level=0).max().T
regular = errors["r*", "failed"] <= 0.01 * np.repeat(counts, list(map(len, groups)))
worst = miss[regular].max()
if run.at_defaults:
    assert worst["r*"] < 1 < 3 < min(worst["r"], worst["Wald"])
run.say(
    f"In the {regular.sum()} designs where r\\* exists for at least 99% of data sets, its worst "
    f"tail is {worst['r*']:.1f} points from the target. That of r is {worst['r']:.1f} points away, "
    f"and Wald's {worst['Wald']:.1f}. The other designs are: "
    f"{'; '.join(errors.index[~regular]) or 'none'}."
)

# %% [markdown]
# ## What it means
#
# Where a scale is estimated from few observations, first-order intervals are too short on both
# sides. Where the likelihood is skewed, they trade one tail for the other. $r^*$ repairs both.
#
# It cannot repair an estimate on the edge. Small binary samples are often separated, a small arm
# of a trial may have no successes or no failures, and a small meta-analysis often puts the
# between-study variance at zero. Then $r^*$ does not exist, and the $r$ that replaces it is only
# first order. **The default can then miss far more often than it claims**: see the row for binary
# responses. The `failed` column is the warning. When it is large, run `fit.coverage` for your own
# design, as [notebook 12](12_your_own_data.ipynb) does, before quoting a level.
#
# These are single designs, not bounds. For counts, the tail errors jump as the true values move.
#
# ## Things to try
#
# - Set `n = 6`, then `n = 40`. How large must $n$ be for $r$ to match what $r^*$ does at 10?
# - Set `level = 0.999` with more replicates. The error of $r^*$ is *relative*, so it holds up far
#   into the tails.
# - Lower `tau2` to 0.01 in the meta-analysis, and watch the `failed` column.
