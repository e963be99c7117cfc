# %% [markdown]
# # Your own model
#
# Reid's $r^*$ needs a likelihood, its derivatives, and derivatives with respect to the *data*.
# Working those out by hand is what keeps the method from being used. `cd.fit` needs only a function
# from named parameters to a SciPy distribution, and finds the rest numerically.
#
# The example is 12 intervals, in hours, between failures of an aircraft's air conditioning
# (Proschan 1963). Does the equipment wear out? In a Weibull model it does if the shape is above 1.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import integrate, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
hours = [3.0, 5.0, 7.0, 18.0, 43.0, 85.0, 91.0, 98.0, 100.0, 130.0, 230.0, 487.0]  # lifetimes
mission = 24.0  # hours for which we want the chance of no failure
stop = 120.0  # hours at which observation stops, in the censored version
level = 0.95  # of the intervals
simulations = 2000  # data sets for Skovgaard's version of r*
seed = 13  # for those data sets

# %%
run = compendium.start("your_own_model", globals())
if min(hours) <= 0 or sum(time < stop for time in hours) < 2:
    raise ValueError("hours must all be above 0, and at least two of them below stop.")

# %% [markdown]
# ## The model is one line
#
# `start` names the parameters and gives rough values. An interest is a parameter's name, or any
# smooth function of the parameters.


# %%
def weibull(p):
    return stats.weibull_min(p["shape"], scale=p["scale"])


start = {"shape": 1, "scale": np.mean(hours)}
positive = {"shape": (0, None), "scale": (0, None)}
fit = cd.fit(weibull, hours, start, bounds=positive)

# %%
interests = {
    "shape": "shape",
    "mean life": lambda p: p["scale"] * special.gamma(1 + 1 / p["shape"]),
    f"chance of lasting {mission:g} hours": lambda p: weibull(p).sf(mission),
}
METHODS = {"Wald": "wald", "r": "r", "r*": "rstar"}


def intervals(name, fit):
    ends = {
        label: [tuple(fit.confidence(psi, method).interval(level)) for method in METHODS.values()]
        for label, psi in interests.items()
    }
    table = pd.DataFrame(ends, index=list(METHODS))
    for side, end in enumerate(["low", "high"]):
        run.record_table(f"{name}_{end}", table.map(lambda pair, side=side: pair[side]))
    run.table(table, dict.fromkeys(table, 3) | {"mean life": 0 if np.mean(hours) > 50 else 3})


intervals("complete", fit)

# %%
low, high = fit.confidence("shape").interval(level)
place = "lies above" if low > 1 else "lies below" if high < 1 else "includes"
run.say(
    f"The shape's interval {place} 1, so these data give {'' if low > 1 else 'no '}evidence "
    f"of wear at the {100 * level:g}% level."
)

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
# `cd.fit` knows nothing of this.

# %%
n, shape, scale = len(hours), fit.estimates["shape"], fit.estimates["scale"]
a = shape * np.log(np.divide(hours, scale))
z = np.linspace(1e-6, 8, 8001)
log_density = (n - 2) * np.log(z) + z * a.sum() - n * special.logsumexp(np.outer(z, a), axis=1)
area = integrate.cumulative_trapezoid(np.exp(log_density - log_density.max()), z, initial=0)

chances = np.linspace(0.002, 0.998, 250)
quantiles = shape * np.interp(chances, area / area[-1], z)
errors = {name: fit.confidence("shape", m).cdf(quantiles) - chances for name, m in METHODS.items()}
worst = {name: np.abs(error).max() for name, error in errors.items()}

assert worst["r*"] < worst["r"] / 3
run.record(largest_error=worst)
run.say(
    f"The distribution function by r\\* is within {worst['r*']:.3f} of the exact one. "
    f"That by r is off by up to {worst['r']:.3f}, and Wald's by {worst['Wald']:.3f}."
)

# %%
blue, orange, green = compendium.COLORS[:3]
fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6))
left.plot(quantiles, np.abs(2 * chances - 1), color="0.8", linewidth=5, label="Exact")
right.axhline(0, color="0.8", linewidth=5)
for name, color, dashes in zip(METHODS, [orange, green, blue], [":", "--", "-"], strict=True):
    style = {"color": color, "linestyle": dashes, "label": name}
    left.plot(quantiles, np.abs(2 * (chances + errors[name]) - 1), **style)
    right.plot(quantiles, errors[name], **style)
left.set(xlabel="Weibull shape", ylabel="Confidence level", title="Confidence curves")
right.set(xlabel="Weibull shape", ylabel="H − exact H", title="Their errors")
left.legend(loc="lower right")
run.figure(fig, "weibull_shape", alt="Wald, r and r* curves for the shape, beside the exact one.")

# %% [markdown]
# ## Censored data
#
# Suppose that we had stopped watching each unit after `stop` hours. No SciPy distribution describes
# such data, so we give two functions: the log-likelihood, and a simulator that censors as the study
# did. `cd.fit` then uses Skovgaard's version of $r^*$, in which simulated covariances of the
# log-likelihood replace the derivatives with respect to the data. The same form serves for
# dependent data, such as a time series.


# %%
def censored_fit(stop):
    def loglik(p, time):
        cumulative_hazard = (time / p["scale"]) ** p["shape"]
        return (time < stop) * np.log(p["shape"] * cumulative_hazard / time) - cumulative_hazard

    def simulate(p, rng):
        return np.minimum(p["scale"] * rng.weibull(p["shape"], n), stop)

    time = np.minimum(hours, stop)
    options = {"bounds": positive, "simulations": simulations, "rng": seed}
    return cd.fit(loglik, time, start, simulate=simulate, **options)


censored = censored_fit(stop)
intervals("censored", censored)

# %% [markdown]
# Two checks. The estimates must be those of SciPy's own fit to censored data. And with no
# censoring, Skovgaard's version must come close to the exact answer above.

# %%
data = stats.CensoredData.right_censored(np.minimum(hours, stop), np.greater_equal(hours, stop))
scipy_shape, _, scipy_scale = stats.weibull_min.fit(data, floc=0)
assert np.allclose(list(censored.estimates.values()), [scipy_shape, scipy_scale], rtol=1e-3)

gap = np.abs(censored_fit(np.inf).confidence("shape").cdf(quantiles) - chances).max()
assert gap < worst["r"] / 3
run.say(
    f"Censoring hides {data.num_censored()} of the {n} failures. With none hidden, Skovgaard's "
    f"version is within {gap:.3f} of the exact distribution function."
)

# %% [markdown]
# ## What it means
#
# In small samples the estimate of a Weibull shape tends to be too large, and both first-order
# methods inherit that bias: they lean towards wear that is not there. $r^*$ removes it, from the
# same line of model code. The result is an ordinary confidence distribution, so
# `cd.combine([prior, fit.confidence("shape")])` adds a prior on the shape alone.
#
# [Fitting your own models](../docs/models.md) has recipes for regression with $t$ or extreme-value
# errors, nonlinear regression, Behrens–Fisher and meta-analysis.
# [Notebook 14](14_small_samples.ipynb) measures their tail errors.
#
# ## Things to try
#
# - Keep only five lifetimes. How far do the three methods part?
# - Change `seed`. Which digits of the censored r\* limits move? Raise `simulations` to steady them.
# - Lower `stop` to 50. Why does the mean life suffer so much more than the chance of lasting a day?
# - Fit `stats.gamma(p["shape"], scale=p["scale"])` instead, and compare the mean life.
