# %% [markdown]
# # Your own model
#
# Reid's $r^*$ needs a likelihood, its derivatives, and derivatives with respect to the *data*.
# Working those out by hand is what keeps the method from being used. `cd.fit` needs only a function
# from named parameters to a SciPy distribution, and finds the rest numerically.
#
# The example is 12 intervals, in hours, between failures of an aircraft's air conditioning
# (Proschan 1963). Does the equipment wear out? In a Weibull model it does if the shape is above 1.

# %% tags=["parameters"]
# ; needs min(hours) > 0
hours = [3.0, 5.0, 7.0, 18.0, 43.0, 85.0, 91.0, 98.0, 100.0, 130.0, 230.0, 487.0]
mission = 24.0  # hours for which we want the chance of no failure; needs mission > 0
# needs sum(time < stop for time in hours) >= 2
stop = 120.0  # hours at which observation stops, in the censored version
level = 0.95  # of the intervals; needs 0 < level < 1
# Data sets for Skovgaard's version of r*; needs simulations >= 100; sets the replicates
simulations = 2000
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
METHODS = {"Wald": "wald", "r": "r", "r*": "rstar"}


# %%
def weibull(p):
    return stats.weibull_min(p["shape"], scale=p["scale"])


start = {"shape": 1, "scale": np.mean(hours)}  # names, and rough values
fit = cd.fit(weibull, hours, start)
fit.confidence("shape", "rstar")

# %% tags=["hide-input"]
# The answer in words
low, high = fit.confidence("shape", "rstar").interval(level)
place = "lies above" if low > 1 else "lies below" if high < 1 else "includes"
run.say(
    f"The shape's {100 * level:g}% interval {place} 1, so these data give "
    f"{'' if low > 1 else 'no '}evidence of wear."
)

# %% [markdown]
# ## Ask about anything
#
# An interest is a parameter's name, or any smooth function of the parameters. The table sets $r^*$
# beside the two first-order methods: Wald's, and the likelihood root $r$.

# %%
interests = {
    "shape": "shape",
    "mean life": lambda p: p["scale"] * special.gamma(1 + 1 / p["shape"]),
    f"chance of lasting {mission:g} hours": lambda p: weibull(p).sf(mission),
}


# %% tags=["hide-input"]
# Table: each interest's interval by each method
def intervals(name, fit):
    ends = {
        label: [tuple(fit.confidence(psi, method).interval(level)) for method in METHODS.values()]
        for label, psi in interests.items()
    }
    table = pd.DataFrame(ends, index=list(METHODS))
    for side, end in enumerate(["low", "high"]):
        run.record_table(f"{name}_{end}", table.map(lambda pair, side=side: pair[side]))
    run.table(table, dict.fromkeys(table, 3) | {"mean life": 0 if np.mean(hours) > 50 else 3})
    return table


complete = intervals("complete", fit)

# %% [markdown]
# ## Is it right?
#
# Write $t_1, \dots, t_n$ for the lifetimes, $k$ for the shape and $s$ for the scale. Log lifetimes
# form a location–scale family, so $k$ has an exact confidence distribution, conditional on the
# standardised residuals $a_i = \hat k \log(t_i / \hat s)$. The pivot $z = k/\hat k$ has a density
# proportional to
#
# $$z^{n-2} \exp\Big(z \sum a_i\Big) \Big/ \Big(\sum e^{z a_i}\Big)^n.$$
#
# `cd.fit` knows nothing of this, so it makes a fair test.

# %%
n, shape, scale = len(hours), fit.estimates["shape"], fit.estimates["scale"]
a, z = shape * np.log(np.divide(hours, scale)), np.linspace(1e-6, 8, 8001)
log_sums = special.logsumexp(np.outer(z, a), axis=1)
density = special.softmax((n - 2) * np.log(z) + z * a.sum() - n * log_sums)
area = integrate.cumulative_trapezoid(density, initial=0)


def exact_quantile(chance):
    return shape * np.interp(chance, area / area[-1], z)


# %% tags=["hide-input"]
# Figure: the three methods beside the exact answer
chances = np.linspace(0.002, 0.998, 250)
quantiles = exact_quantile(chances)
errors = {name: fit.confidence("shape", m).cdf(quantiles) - chances for name, m in METHODS.items()}

blue, orange, green = compendium.COLORS[:3]
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.3))
left.plot(quantiles, np.abs(2 * chances - 1), color="0.8", linewidth=5, label="Exact")
right.axhline(0, color="0.8", linewidth=5)
for name, color, dashes in zip(METHODS, [orange, green, blue], [":", "--", "-"], strict=True):
    style = {"color": color, "linestyle": dashes}
    left.plot(quantiles, np.abs(2 * (chances + errors[name]) - 1), label=name, **style)
    right.plot(quantiles, errors[name], **style)
left.set(xlabel="Weibull shape", ylabel="Confidence level", title="Confidence curves")
right.set(xlabel="Weibull shape", ylabel="H − exact H", title="Their errors")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "weibull_shape", alt="Wald, r and r* curves for the shape, beside the exact one.")

# %% tags=["hide-input"]
# Checks: how far each method is from the exact answer
worst = {name: np.abs(error).max() for name, error in errors.items()}
assert worst["r*"] < worst["r"] / 3
run.record(largest_error=worst)
run.say(
    f"The distribution function by r\\* is within {worst['r*']:.3f} of the exact one. "
    f"That by r is off by up to {worst['r']:.3f}, and Wald's by {worst['Wald']:.3f}."
)

# %% [markdown]
# In small samples the estimate of a Weibull shape tends to be too large, and both first-order
# methods inherit that bias: they lean towards wear that is not there. $r^*$ removes it.
#
# ## Censored data
#
# Suppose that we had stopped watching each unit after `stop` hours. The model is the same, and
# `observed` says which units were seen to fail.

# %%
times, failed = np.minimum(hours, stop), np.less(hours, stop)
censored = cd.fit(weibull, times, start, observed=failed)

# %% tags=["hide-input"]
# Table: the intervals from the censored data
run.say(f"Censoring hides {n - failed.sum()} of the {n} failures.")
shortened = intervals("censored", censored)

# %% [markdown]
# ## Any likelihood at all
#
# Dependent data, such as a time series, have no distribution for each observation. Then we write
# two functions: the log-likelihood, and a simulator of the whole study. `cd.fit` uses Skovgaard's
# version of $r^*$, in which covariances over simulated data replace the derivatives with respect to
# the data. Here is the censored model written that way. It must agree with `observed=`, which finds
# the same covariances by quadrature, to within its simulation error.


# %%
def loglik(p, time):
    hazard = (time / p["scale"]) ** p["shape"]  # cumulative
    return (time < stop) * np.log(p["shape"] * hazard / time) - hazard


def simulate(p, rng):
    return np.minimum(p["scale"] * rng.weibull(p["shape"], n), stop)


study = cd.fit(loglik, times, start, simulate=simulate, simulations=simulations, rng=seed)
by_hand = study.confidence("shape", "rstar")
library = censored.confidence("shape", "rstar")
noise = max(by_hand.simulation_error(level))
run.compare(
    {"shape": (by_hand.interval(level), library.interval(level))},
    digits=3,
    tolerance=0.001 + 5 * noise,
)

# %% tags=["hide-input"]
# Checks: the estimates are those of SciPy's own fit to censored data
data = stats.CensoredData.right_censored(times, ~failed)
scipy_shape, _, scipy_scale = stats.weibull_min.fit(data, floc=0)
assert np.allclose(list(censored.estimates.values()), [scipy_shape, scipy_scale], rtol=1e-3)
run.record(skovgaard_low=by_hand.interval(level).low, simulation_error=noise)
run.say(f"With {simulations:,} data sets, the simulation error of a limit is about {noise:.4f}.")

# %% [markdown]
# Each result is an ordinary confidence distribution, so
# `cd.combine([prior, fit.confidence("shape")])` adds a prior on the shape alone. With no method
# named, `confidence` uses $r^*$ where that is accurate, and else simulates.
#
# [Your own model](../docs/own-models.md) has recipes for regression with $t$ or extreme-value
# errors, nonlinear regression, Behrens–Fisher, lifetimes with covariates and a time series.

# %% [markdown]
# ## Things to try
#
# **1.** Keep only the first five lifetimes. How far do $r$ and $r^*$ part?
#
# <details><summary>Solution</summary>
#
# Much further, since the bias in the shape grows as the sample shrinks. As a share of the limit,
# the gap between the two lower limits more than doubles.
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
# **2.** Stop watching after 50 hours. Why does the mean life suffer so much more than the chance of
# lasting a day?
#
# <details><summary>Solution</summary>
#
# The first day is still seen in full. The mean life depends on a tail that nobody saw, so its upper
# limit grows more than a hundredfold, while the other interval hardly changes.
#
# ```python
# early = cd.fit(weibull, np.minimum(hours, 50), start, observed=np.less(hours, 50))
# _, life, day = (
#     [each.confidence(psi, "rstar").interval() for each in (fit, early)]
#     for psi in interests.values()
# )
# assert life[1].high > 100 * life[0].high
# assert np.ptp(day[1]) < 1.3 * np.ptp(day[0])
# ```
#
# </details>
#
# **3.** Fit a gamma distribution instead. Does the mean life depend on the choice?
#
# <details><summary>Solution</summary>
#
# Not much: with every failure seen, each limit moves by less than a quarter.
#
# ```python
# gamma = cd.fit(lambda p: stats.gamma(p["shape"], scale=p["scale"]), hours, start)
# life = gamma.confidence(lambda p: p["shape"] * p["scale"], "rstar").interval()
# assert np.allclose(life, complete.loc["r*", "mean life"], rtol=0.25)
# ```
#
# </details>
#
# **4.** Use a twentieth of the `simulations`. What happens to the simulation error?
#
# <details><summary>Solution</summary>
#
# It grows about as $\sqrt{20}$, and is still a small part of the interval's length.
#
# ```python
# few = cd.fit(loglik, times, start, simulate=simulate, simulations=100, rng=seed)
# error = max(few.confidence("shape", "rstar").simulation_error())
# assert 2 * noise < error < 0.03 * np.ptp(library.interval())
# ```
#
# </details>
