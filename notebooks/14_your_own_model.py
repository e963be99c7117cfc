# %% [markdown]
# # Your own model
#
# To compute $r^*$ we need the derivatives of the log-likelihood, and
# [notebook 7](07_rstar_one_parameter.ipynb) showed that we also need its derivatives with respect
# to the *data*. With `cd.Model`, in notebooks [8](08_normal_circle.ipynb) and
# [9](09_logistic_regression.ipynb), you write the derivatives yourself. **Can we get $r^*$ for a
# new model without doing any calculus?** We can: `cd.fit` asks only for the distribution of the
# data, and finds the derivatives numerically.
#
# We try it on lifetimes. The default data are 12 times, in hours, between failures of an aircraft's
# air conditioning (Proschan 1963). We want to know whether the equipment wears out.

# %% tags=["parameters"]
# The lifetimes; needs min(hours) > 0
hours = [3.0, 5.0, 7.0, 18.0, 43.0, 85.0, 91.0, 98.0, 100.0, 130.0, 230.0, 487.0]
mission = 24.0  # hours for which we want the chance of no failure; needs mission > 0
# Hours after which we stop watching, in the censored version
stop = 120.0  # needs sum(time < stop for time in hours) >= 2
level = 0.95  # of the intervals; needs 0 < level < 1
# Data sets to simulate, in the last section; sets the replicates
simulations = 2000  # needs simulations >= 100
seed = 13  # for those data sets; needs seed >= 0

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import integrate, special, stats

import compendium
import confdist as cd

run = compendium.start("your_own_model", globals())
blue, orange, green = compendium.COLORS[:3]
METHODS = {"Wald": "wald", "r": "r", "r*": "rstar"}

# %% [markdown]
# ## Write the model
#
# In the Weibull model, the chance of lasting beyond a time $t$ is $\exp\{-(t/s)^k\}$. The *scale*
# $s$ is a typical lifetime. The *shape* $k$ says how age matters. If $k = 1$, an old unit is as
# good as a new one. If $k > 1$, it is more likely to fail soon, so the equipment wears out. If
# $k < 1$, failures come early, and a unit that has lasted is safer than a new one.
#
# For `cd.fit`, a model is a function. It takes a dictionary `p` of parameters, and returns the
# SciPy distribution of the observations. We also give a starting value for each parameter, which
# can be rough. Then we ask for the confidence distribution of the shape, by $r^*$. We quote its
# median as the estimate.


# %%
def weibull(p):
    return stats.weibull_min(p["shape"], scale=p["scale"])


start = {"shape": 1, "scale": np.mean(hours)}
fit = cd.fit(weibull, hours, start)
H = fit.confidence("shape", "rstar")

# %% tags=["hide-input"]
# The answer in words, and a figure of the data with the fitted model
low, high = H.interval(level)
place = "lies above" if low > 1 else "lies below" if high < 1 else "includes"
run.say(
    f"The shape is about {H.median():.2f}. Its {100 * level:g}% interval, from {low:.2f} to "
    f"{high:.2f}, {place} 1. So these data give {'' if low > 1 else 'no '}evidence of wear."
)

t = np.linspace(0, 1.1 * max(hours), 300)
fig, ax = plt.subplots(figsize=(6, 3))
ax.step([0, *sorted(hours)], np.linspace(1, 0, len(hours) + 1), "k", where="post", label="Data")
ax.plot(t, weibull(fit.estimates).sf(t), color=blue, label="Fitted Weibull model")
ax.set(xlabel="Hours", ylabel="Share still working", xlim=(0, t[-1]), ylim=(0, 1.02))
fig.legend(loc="outside upper center", ncols=2)
run.figure(fig, "lifetimes", alt="The share of lifetimes beyond each time, and the fitted curve.")

# %% [markdown]
# ## Is it right?
#
# Numerical derivatives and an approximate formula deserve a check. We chose the Weibull shape
# because it has an exact confidence distribution, of which `cd.fit` knows nothing.
#
# Here is the idea. The log of a Weibull lifetime has the location $\log s$ and the spread $1/k$.
# Standardise the $n$ log lifetimes with the maximum-likelihood estimates,
# $a_i = \hat k \log(t_i / \hat s)$. The distribution of these residuals depends on neither
# parameter. By themselves they say nothing about $k$, so we lose nothing by holding them fixed.
# Given them, the ratio $z = k/\hat k$ has a known density, which we quote without proof. It is
# proportional to
#
# $$z^{n-2} \exp\Big(z \sum a_i\Big) \Big/ \Big(\sum e^{z a_i}\Big)^n.$$
#
# No unknown parameter appears in it. So a quantile of $z$, times $\hat k$, is an exact confidence
# limit for $k$. We integrate the density on a grid.

# %%
n, shape, scale = len(hours), fit.estimates["shape"], fit.estimates["scale"]
a = shape * np.log(np.divide(hours, scale))
z = np.linspace(1e-6, 8, 8001)
log_density = (n - 2) * np.log(z) + z * a.sum() - n * special.logsumexp(np.outer(z, a), axis=1)
area = integrate.cumulative_trapezoid(np.exp(log_density - log_density.max()), initial=0)

chances = np.linspace(0.002, 0.998, 250)
exact_limits = shape * np.interp(chances, area / area[-1], z)

# %% [markdown]
# We compare three methods with the exact answer. Wald's method uses the estimate and its standard
# error, $r$ is the likelihood root, and $r^*$ is its correction. The upper panel shows each
# method's distribution function $H$. The lower panel shows how far each is from the exact one. A
# curve below zero there means that the method favours shapes that are too large.

# %% tags=["hide-input"]
# Figure: the three methods beside the exact answer
errors = {k: fit.confidence("shape", m).cdf(exact_limits) - chances for k, m in METHODS.items()}
fig, (top, bottom) = plt.subplots(2, figsize=(6, 4.6), sharex=True)
top.plot(exact_limits, chances, color="0.8", linewidth=5, label="Exact")
bottom.axhline(0, color="0.8", linewidth=5)
for name, color, dashes in zip(METHODS, [orange, green, blue], [":", "--", "-"], strict=True):
    top.plot(exact_limits, chances + errors[name], dashes, color=color, label=name)
    bottom.plot(exact_limits, errors[name], dashes, color=color)
top.set(ylabel="H")
bottom.set(xlabel="Weibull shape k", ylabel="H − exact H")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "weibull_shape", alt="Wald, r and r* curves for the shape, beside the exact one.")

worst = {name: np.abs(error).max() for name, error in errors.items()}
run.record(largest_error=worst)
run.say(
    f"The distribution function by r\\* is within {worst['r*']:.3f} of the exact one. "
    f"That by r is off by up to {worst['r']:.3f}, and Wald's by up to {worst['Wald']:.3f}."
)

# %% [markdown]
# In a small sample, the maximum-likelihood estimate of a Weibull shape tends to be too large.
# Wald's method and $r$ are both centred on that estimate, so they lean towards wear that is not
# there. $r^*$ moves the whole distribution back.
#
# ## Ask about something else
#
# An engineer may care less about the shape than about the mean life, or the chance of getting
# through a mission. The quantity that we ask about, the *interest*, can be any smooth function of
# the parameters. We write it as a function of `p`, and pass it to `fit.confidence` in place of a
# name. The table has each interest's interval by each method.

# %%
interests = {
    "shape": "shape",
    "mean life": lambda p: p["scale"] * special.gamma(1 + 1 / p["shape"]),
    f"chance of lasting {mission:g} hours": lambda p: weibull(p).sf(mission),
}


def intervals(fit):
    ends = {
        label: [fit.confidence(interest, method).interval(level) for method in METHODS.values()]
        for label, interest in interests.items()
    }
    return pd.DataFrame(ends, pd.Index(METHODS, name="method"))


complete = intervals(fit)


# %% tags=["hide-input"]
# Table: each interest's interval by each method
def show(name, table):
    run.record_table(f"{name}_low", table.map(lambda interval: interval.low))
    run.record_table(f"{name}_high", table.map(lambda interval: interval.high))
    run.table(table, dict.fromkeys(table, 2) | {"mean life": 0 if np.mean(hours) > 50 else 3})


show("complete", complete)

# %% [markdown]
# Wald's interval is always symmetric about the estimate. That suits the mean life badly: a few
# lifetimes can rule out a very short mean far more easily than a very long one.
#
# ## Censored data
#
# Often we cannot wait for every unit to fail. Suppose that we had stopped watching each one after
# `stop` hours. Of a unit that was still working, we would know only that its life was longer than
# that. Such a lifetime is called *censored*. The model stays the same, and `observed` tells
# `cd.fit` which units were seen to fail.

# %%
times, failed = np.minimum(hours, stop), np.less(hours, stop)
censored = cd.fit(weibull, times, start, observed=failed)
shortened = intervals(censored)

# %% tags=["hide-input"]
# Table: the intervals from the censored data
run.say(f"Censoring hides {n - failed.sum()} of the {n} failures.")
show("censored", shortened)

# %% [markdown]
# ## When SciPy has no distribution for your data
#
# Some models, such as a time series, cannot be written as one distribution for each observation.
# `cd.fit` then takes two functions: the log-likelihood, and a simulator of the whole study. It uses
# a version of $r^*$ due to Skovgaard. That version asks how the log-likelihood varies over
# simulated data sets, and so needs no derivatives with respect to the data. For the censored data
# above, `cd.fit` already used this version, but it could work out the averages from the
# distribution, with no simulation.
#
# To have something to compare with, we write the censored model again in this way. A unit that
# survives contributes the log of its chance of surviving, which is $-(t/s)^k$. One that fails
# contributes the log of its density. The density is that same chance times the *failure rate*,
# $(k/t)(t/s)^k$, so a failure adds the log of this rate.


# %%
def loglik(p, time):
    log_survival = -((time / p["scale"]) ** p["shape"])
    log_failure_rate = np.log(p["shape"] / time * (time / p["scale"]) ** p["shape"])
    return log_survival + (time < stop) * log_failure_rate


def simulate(p, rng):
    return np.minimum(p["scale"] * rng.weibull(p["shape"], n), stop)


study = cd.fit(loglik, times, start, simulate=simulate, simulations=simulations, rng=seed)
simulated = study.confidence("shape", "rstar")

# %% tags=["hide-input"]
# Table: the shape's interval, from the two ways to write the model
ways = {"From a distribution": shortened.loc["r*", "shape"]}
ways["From loglik and simulate"] = simulated.interval(level)
run.table(pd.DataFrame(ways, ["low", "high"]).T, digits=3)
noise = max(simulated.simulation_error(level))
run.record(skovgaard_low=simulated.interval(level).low, simulation_error=noise)
run.say(
    "Both rows come from `cd.fit`, and they should differ only by simulation error. With "
    f"{simulations:,} data sets, that is about {noise:.4f} in each limit."
)

# %% [markdown]
# ## What we learnt
#
# - A few lines that say how the data are distributed are enough for $r^*$, for any smooth function
#   of the parameters.
# - Where we could check it against an exact answer, $r^*$ removed most of the error of Wald's
#   method and of $r$.
# - Each result is an ordinary confidence distribution. So `cd.combine([prior, H])` adds a prior on
#   the shape, with no need of one on the scale.
#
# We named the method each time, in order to compare them. If you name none, `confidence` uses $r^*$
# where its correction is modest, and simulates elsewhere; [notebook 17](17_small_samples.ipynb)
# explains why. [The manual](../docs/own-models.md) has recipes for other models.

# %% [markdown]
# ## Things to try
#
# **1.** Keep only the first five lifetimes. How far apart are the lower limits by $r$ and $r^*$?
#
# <details><summary>Solution</summary>
#
# Much further than before, since the bias in the shape grows as the sample shrinks. As a share of
# the limit, the gap more than doubles.
#
# ```python
# def gap(fit):
#     r, rstar = (fit.confidence("shape", m).interval().low for m in ("r", "rstar"))
#     return r / rstar - 1
#
# assert gap(cd.fit(weibull, hours[:5], start)) > 2 * gap(fit)
# ```
#
# </details>
#
# **2.** Set `stop = 50.0`. Why does the mean life suffer so much more from the censoring than the
# chance of lasting a day?
#
# <details><summary>Solution</summary>
#
# The first day is still seen in full, so that interval hardly changes. The mean life depends on
# long lives that nobody saw, and its upper limit grows more than a hundredfold.
#
# ```python
# (_, life, day), (_, cut_life, cut_day) = complete.loc["r*"], shortened.loc["r*"]
# assert cut_life.high > 100 * life.high
# assert np.ptp(cut_day) < 1.3 * np.ptp(day)
# ```
#
# </details>
#
# **3.** Fit a gamma distribution instead, whose mean is its shape times its scale. Does the
# interval for the mean life depend on the choice of model?
#
# <details><summary>Solution</summary>
#
# Not much. With every failure seen, each limit moves by less than a quarter.
#
# ```python
# gamma = cd.fit(lambda p: stats.gamma(p["shape"], scale=p["scale"]), hours, start)
# life = gamma.confidence(lambda p: p["shape"] * p["scale"], "rstar").interval()
# assert np.allclose(life, complete.loc["r*", "mean life"], rtol=0.25)
# ```
#
# </details>
#
# **4.** Use a twentieth as many simulated data sets. What happens to the simulation error?
#
# <details><summary>Solution</summary>
#
# It grows by a factor of roughly $\sqrt{20}$, and is still a small part of the interval's length.
#
# ```python
# few = cd.fit(loglik, times, start, simulate=simulate, simulations=100, rng=seed)
# error = max(few.confidence("shape", "rstar").simulation_error())
# assert 2 * noise < error < 0.03 * np.ptp(simulated.interval())
# ```
#
# </details>
