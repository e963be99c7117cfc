# %% [markdown]
# # r* with one parameter: two rough answers make an accurate one
#
# Three components fail after 0.6, 1.9 and 3.5 years. Could their failure rate be as high as 1.2 a
# year? There are two textbook ways to get a p-value from a likelihood, and with three observations
# they disagree by a factor of five. The root $r^*$ joins them in one line, and is right to
# within 0.0002.
#
# Read this before [the normal circle](08_normal_circle.ipynb). It builds the formula that Reid's
# (2008) slides start from, and ends by testing it on numbers that Brazzale (2005) published.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.linalg import det, solve
from scipy import optimize, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
lifetimes = [0.6, 1.9, 3.5]  # made up; exponential, with an unknown rate; needs min(lifetimes) > 0
# needs rate > 0 and abs(rate * sum(lifetimes) / len(lifetimes) - 1) >= 0.001
rate = 1.2  # the rate to test, away from its estimate, where r* is 0/0
# In the plot of errors; needs 1 <= min(sample_sizes) < max(sample_sizes) <= 100_000
sample_sizes = [2, 4, 8, 16, 32, 64, 128, 256]
observation = 1.32  # Brazzale's single Cauchy observation; needs abs(observation) >= 0.01
level = 0.95  # of the intervals; needs 0.5 <= level <= 0.9999

# %% tags=["hide-input"]
# Setup
run = compendium.start("rstar_one_parameter", globals())

BLUE, RED, GREEN, PINK = compendium.COLORS[:4]
Phi, tail = stats.norm.cdf, (1 - level) / 2

# %% [markdown]
# ## Two distances on one log-likelihood
#
# For $n$ lifetimes with total $t$, the log-likelihood of the rate is
# $\ell(\theta) = n\log\theta - \theta t$. It peaks at $\hat\theta = n/t$, with curvature
# $j = n/\hat\theta^2$. To say how far $\theta$ is from the peak, the *Wald statistic* $q$ measures
# across, and the *likelihood root* $r$ measures down:
#
# $$q = (\hat\theta - \theta)\sqrt j, \qquad
# r = \operatorname{sign}(\hat\theta - \theta)\sqrt{2\{\ell(\hat\theta) - \ell(\theta)\}}.$$

# %%
n, total = len(lifetimes), sum(lifetimes)


def roots(theta, n=n, total=total):
    estimate = n / total
    drop = n * np.log(estimate / theta) - (estimate - theta) * total
    q = (estimate - theta) * np.sqrt(n) / estimate
    return q, np.sign(q) * np.sqrt(2 * drop)


q, r = roots(rate)

# %% tags=["hide-input"]
# Figure: q and r on the log-likelihood
estimate, se = n / total, np.sqrt(n) / total
reach = 1.2 * max(abs(q), abs(r), 1.5) * se
grid = np.linspace(max(estimate - reach, min(estimate / 20, rate / 2)), estimate + reach, 300)
depth, floor = -(r**2) / 2, -1.25 * max(r**2 / 2, 1) - 0.3

fig, ax = plt.subplots(figsize=(7, 3.8))
ax.plot(grid, -(roots(grid)[1] ** 2) / 2, color="black", label="Log-likelihood")
ax.plot(grid, -(roots(grid)[0] ** 2) / 2, "--", color="gray", label="Parabola at its peak")
ax.plot([estimate, estimate], [floor, 0], ":", color="gray", linewidth=1)
ax.plot([rate, rate], [0.92 * floor, depth], ":", color=RED, linewidth=1)
ax.plot([estimate - r * se, rate], [depth, depth], ":", color=BLUE, linewidth=1)
ax.plot(rate, depth, "o", color="black")
for name, size, height, color in ("r", r, depth, BLUE), ("q", q, 0.92 * floor, RED):
    arrow = {"arrowstyle": "->", "color": color, "linewidth": 1.8, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", (estimate - size * se, height), (estimate, height), arrowprops=arrow)
    middle = estimate - r * se / 2, height - floor / 40
    ax.annotate(f"{name} = {size:.2f}".replace("-", "−"), middle, color=color, ha="center")
ax.set(xlabel="Rate θ", ylabel="Fall from the peak", ylim=(floor, -floor / 12))
fig.legend(loc="outside upper center", ncols=2)
run.figure(fig, "two_roots", alt="A skewed log-likelihood and its parabola, with r and q marked.")

# %% [markdown]
# Both arrows are in standard errors, $1/\sqrt j$. The arrow $q$ runs to the rate being tested. The
# arrow $r$ runs to where the parabola has fallen as far as the log-likelihood has. If $\ell$ were a
# parabola, they would be equal and exactly standard normal. So their ratio measures how far from
# normal the problem is, and that is the correction:
#
# $$r^* = r + \frac1r\log\frac qr.$$
#
# Here we can check it, since $\theta t$ has a gamma distribution. The p-value is the chance of an
# estimate as low as ours.


# %%
def star(q, r):
    return r + np.log(q / r) / r


exact = stats.gamma.sf(rate * total, n)
pvalues = {"q": Phi(q), "r": Phi(r), "r*": Phi(star(q, r)), "exact": exact}
run.table(pd.DataFrame(pvalues, ["p-value"]))

# %% [markdown]
# The library needs only the distribution of the data. It returns the confidence distribution
# $H = \Phi(-r^*)$, whose survivor function is this p-value.

# %%
fit = cd.fit(
    lambda p: stats.expon(scale=1 / p["rate"]),
    lifetimes,
    start={"rate": 1 / np.mean(lifetimes)},
    bounds={"rate": (0, None)},
)
H = fit.confidence("rate", method="rstar")
run.compare({"p-value by r*": (pvalues["r*"], H.sf(rate))})

# %% [markdown]
# ## Three orders of accuracy
#
# Now vary $n$, and test the rate at which the exact p-value is 2.5%, or whatever tail `level`
# gives. Between $r$ and $r^*$ lies a halfway step: freeze the correction at its value near the
# estimate, which here is $-1/(3\sqrt n)$. That removes the mean of $r$, and nothing else.

# %%
sizes = np.array(sorted(set(sample_sizes)))
q_n, r_n = roots(stats.gamma.isf(tail, sizes), sizes, total=1.0)
scores = {
    "q": q_n,
    "r": r_n,
    "r, centred": r_n - 1 / (3 * np.sqrt(sizes)),
    "r*": star(q_n, r_n),
}
errors = pd.DataFrame({name: abs(Phi(z) - tail) for name, z in scores.items()}, sizes)

# %% tags=["hide-input"]
# Figure: the errors against n
slopes = np.log(errors).diff().iloc[-1] / np.log(sizes[-1] / sizes[-2])
fig, ax = plt.subplots(figsize=(7, 3.8))
for name, color, marker in zip(errors, [RED, BLUE, PINK, GREEN], "v^so", strict=True):
    label = f"{name}\nslope {slopes[name]:.2f}".replace("-", "−")
    ax.loglog(errors[name], marker=marker, color=color, label=label)
ax.set(xlabel="Sample size n", ylabel=f"Error in a tail of {tail:.3g}")
fig.legend(loc="outside right center", labelspacing=1.2)
run.figure(fig, "orders", alt="On log scales the errors fall with slopes of 1/2, 1 and 3/2.")

run.record(pvalue=pvalues)
run.record_table("errors", errors)
run.say(
    "The slopes, taken between the last two sizes, approach −1/2, −1 and −3/2: that is what "
    f"*first*, *second* and *third order* mean. With n = {sizes[0]}, $r^*$ is off by "
    f"{errors['r*'].iloc[0]:.5f}. With n = {sizes[-1]}, $r$ is off by {errors.r.iloc[-1]:.5f}."
)
if run.at_defaults:
    assert np.allclose(slopes, [-0.5, -0.5, -1, -1.5], atol=0.06)
    assert 4.5 < pvalues["r"] / pvalues["q"] < 5.5 and abs(pvalues["r*"] - exact) < 2e-4

# %% [markdown]
# ## Which scale for q?
#
# The root $r$ is the same whether we speak of the rate or of the mean life, but a Wald statistic is
# not. The rate was the right scale because it is the *canonical parameter*: the one that multiplies
# the data in $\ell$. Any smooth model has a local one, the derivative of $\ell$ with respect to the
# *data*, and $q$ is the Wald statistic on that scale:
#
# $$\varphi(\theta) = \frac{\partial\ell(\theta; y)}{\partial y}, \qquad
# q_F = \frac{\varphi(\hat\theta) - \varphi(\theta)}{\varphi'(\hat\theta)}\sqrt j.$$
#
# Try it where no normal approximation should work: one Cauchy observation $y$, and a test that its
# location is 0. Then $\ell = -\log\{1 + (y - \theta)^2\}$, $\hat\theta = y$ and $j = 2$, while
# $\varphi = -2(y - \theta)/\{1 + (y - \theta)^2\}$, whose slope at the estimate is 2.

# %%
y = abs(observation)
root = np.sqrt(2 * np.log(1 + y**2))
two_sided = 2 * Phi(-star(np.sqrt(2) * y / (1 + y**2), root))

cauchy = cd.fit(lambda p: stats.cauchy(p["location"]), [y], start={"location": 0})
found = {m: cauchy.confidence("location", m).pvalue(0) for m in ["wald", "r", "rstar"]}
run.compare({"two-sided p-value by r*": (two_sided, found["rstar"])})

# %% tags=["hide-input"]
# Table: beside Brazzale's p-values
found["exact"] = 2 * stats.cauchy.sf(y)
run.record(cauchy=found)
run.reproduce({f"cauchy_{method}": p for method, p in found.items()})

# %% [markdown]
# ## The general formula, in ten lines
#
# Real problems have $n$ observations, an interest $\psi$ and nuisance parameters $\lambda$. Two
# things change.
#
# - We differentiate $\ell$ along one direction of the data for each parameter: the way that the
#   data would move if that parameter moved and each observation kept its quantile. These directions
#   are the columns of $V$, and $\varphi$ is the slides' $\ell_{;V}$.
# - We compare the full fit $\hat\theta$ with the best fit $\hat\theta_\psi$ that holds $\psi$
#   fixed, and ratios become determinants. Subscripts are derivatives, and $j = -\ell''$:
#
# $$q_F = \frac{|\varphi(\hat\theta) - \varphi(\hat\theta_\psi) \;\;\;
# \varphi_\lambda(\hat\theta_\psi)|}{|\varphi_\theta(\hat\theta)|}\,
# \frac{|j(\hat\theta)|^{1/2}}{|j_{\lambda\lambda}(\hat\theta_\psi)|^{1/2}}.$$
#
# Below, `d` is a numerical derivative, the interest is `theta[0]`, and a `pivot` is any function of
# each observation that fixes its quantile, such as a standardised residual.


# %%
def d(f, x, h=1e-4):
    return np.stack([f(x + e) - f(x - e) for e in h * np.eye(len(x))], -1) / (2 * h)


def canonical(loglik, pivot, y, top):
    V = -solve(d(lambda y: pivot(top, y), y), d(lambda t: pivot(t, y), top))
    return lambda theta: d(lambda step: loglik(theta, y + V @ step), 0 * top)


def q_F(ell, phi, top, held):
    j_top, j_held = (-d(lambda t: d(ell, t), theta) for theta in (top, held))
    moved = np.column_stack([phi(top) - phi(held), d(phi, held)[:, 1:]])
    return det(moved) / det(d(phi, top)) * np.sqrt(det(j_top) / det(j_held[1:, 1:]))


# %% [markdown]
# The rest is ordinary: maximise twice, and solve for the values of $\psi$ at which $r^*$ is a
# normal quantile.


# %%
def maximise(f, start):
    return optimize.minimize(lambda t: -f(t), start, jac="3-point", tol=1e-8).x


def limits(ell, phi, top):
    def excess(psi, z):
        held = np.r_[psi, maximise(lambda rest: ell(np.r_[psi, rest]), top[1:])]
        r = np.sign(top[0] - psi) * np.sqrt(2 * (ell(top) - ell(held)))
        return star(q_F(ell, phi, top, held), r) - z

    se = np.sqrt(np.linalg.inv(-d(lambda t: d(ell, t), top))[0, 0])
    zs = stats.norm.isf([tail, 1 - tail])
    found = [optimize.newton(excess, top[0] - z * se, args=(z,), tol=1e-6) for z in zs]
    return np.array(found)


# %% [markdown]
# ## A test on real data
#
# Brazzale (2005) fits a curve to 27 measurements of the calcium that cells take up (see
# `data/README.md`), with a variance that may grow with time:
#
# $$\text{cal} \sim N\{b_0(1 - e^{-b_1 t}),\; \sigma^2(1 + t)^g\}.$$
#
# Data and model are public, so unlike Reid's logistic tables this needs nothing inferred. The first
# interest is the power $g$.

# %%
time, cal = cd.read_table(run.input("data/calcium.csv")).to_numpy().T


def moments(g, b1, b0, log_variance):
    variance = np.exp(log_variance) * (1 + time) ** g
    return b0 * (1 - np.exp(-b1 * time)), np.sqrt(variance)


def residuals(theta, y):
    mean, sd = moments(*theta)
    return (y - mean) / sd


def loglik(theta, y=cal):
    return -np.sum(residuals(theta, y) ** 2 / 2 + np.log(moments(*theta)[1]))


start = {"g": 0.0, "b1": 0.2, "b0": 4.0, "log_variance": -1.0}
top = maximise(loglik, [*start.values()])
by_hand = limits(loglik, canonical(loglik, residuals, cal, top), top)

uptake = cd.fit(lambda p: stats.norm(*moments(**p)), cal, start)
power = {m: uptake.confidence("g", m).interval(level) for m in ["wald", "r", "rstar"]}
run.compare({"interval for g, by r*": (by_hand, power["rstar"])})


# %% tags=["hide-input"]
# Tables: beside Brazzale's estimates and limits
def reproduce(name, rows, labels, columns):
    """Compare pairs of numbers, whose ids are NAME_ROW_COLUMN, in a table of that shape."""
    ids = [[f"{name}_{row}_{column.lower()}" for column in columns] for row in rows]
    values = dict(zip(np.ravel(ids).tolist(), np.ravel([*rows.values()]), strict=True))
    run.record(**{name: values})
    run.reproduce(values, layout=pd.DataFrame(ids, labels, columns))


names = {"b0": "b₀", "b1": "b₁", "g": "g", "log_variance": "log σ²"}
fitted = {name: (uptake.estimates[name], uptake.standard_errors[name]) for name in names}
reproduce("calcium", fitted, [*names.values()], ["estimate", "SE"])
reproduce("calcium_g", power, ["g, Wald", "g, r", "g, r*"], ["low", "high"])

# %% [markdown]
# ## A second interest, and a disagreement
#
# She then sets $g = 0$, and asks what share of the maximum is reached in 15 minutes,
# $1 - e^{-15 b_1}$. That rises with $b_1$, so by hand we can transform the limits for $b_1$.
#
# She prints two versions of $r^*$. Ours so far is Fraser's. Skovgaard's takes for $\varphi(\theta)$
# the covariance of $\ell(\theta)$ with the score at $\hat\theta$, which for normal errors has a
# closed form. Up to constants it is $(X'(\mu - \hat\mu)/\sigma^2,\; 1/\sigma^2)$, where $\mu$ is
# the mean, and $X$ its derivative at the estimate.


# %%
def with_g_0(f):
    return lambda theta, y=cal: f(np.r_[0, theta], y)


def curve(theta):
    return moments(0, *theta)[0]


def skovgaard(theta):
    X = d(curve, peak)[:, :2]
    return np.r_[X.T @ (curve(theta) - curve(peak)), 1] / np.exp(theta[2])


def share(p):
    return 1 - np.exp(-15 * p["b1"])


ell = with_g_0(loglik)
peak = maximise(ell, top[1:])
fraser = canonical(ell, with_g_0(residuals), cal, peak)
by_fraser = share({"b1": limits(ell, fraser, peak)})
by_skovgaard = share({"b1": limits(ell, skovgaard, peak)})

rest = {name: start[name] for name in ["b1", "b0", "log_variance"]}
steady = cd.fit(lambda p: stats.norm(*moments(0, **p)), cal, rest)
reached = {m: steady.confidence(share, m).interval(level) for m in ["r", "rstar"]}
run.compare({"the share, by Fraser's r*": (by_fraser, reached["rstar"])}, digits=5)

# %% tags=["hide-input"]
# Table: beside Brazzale's limits
labels = ["r", "Fraser's r*", "Skovgaard's r*"]
reproduce("calcium_share", reached | {"skovgaard": by_skovgaard}, labels, ["low", "high"])
if run.at_defaults:
    run.say(
        "The printed limits come from splines, so they are judged to a thousandth of the "
        "interval's width. The printed Fraser interval differs from ours, although the ten lines "
        "above and the library agree with each other, and with her Fraser interval for $g$. "
        "For us the two versions of $r^*$ agree to four decimals here."
    )
    assert np.allclose(by_fraser, by_skovgaard, rtol=0, atol=1e-5)

# %% [markdown]
# ## What it means
#
# A likelihood holds more than its peak and curvature. The gap between $r$ and $q$ is its skewness,
# and $r^*$ puts that to use, for the price of two fits and some derivatives. It needs a smooth
# likelihood with a finite maximum inside the range. For counts the error is $O(n^{-1})$, and the
# p-value that it approximates is the mid-p.
#
# A Bayesian can use the same formula with another $q$.
# [The normal circle](08_normal_circle.ipynb) shows how far apart the two answers can be.

# %% [markdown]
# ## Things to try
#
# **1.** Is $r^*$ any good with a single lifetime? Use `roots` to test the rate at which the exact
# p-value is 2.5%.
#
# <details><summary>Solution</summary>
#
# It gives 2.5% to within a tenth of a point, where $r$ gives 4.8%.
#
# ```python
# one = roots(-np.log(0.025), n=1, total=1.0)
# assert abs(Phi(star(*one)) - 0.025) < 0.001 and round(Phi(one[1]), 3) == 0.048
# ```
#
# </details>
#
# **2.** Put the Wald statistic for the *mean life*, $1/\theta$, into `star`. Does it still help?
#
# <details><summary>Solution</summary>
#
# No. The correction changes sign, and the p-value is worse than that of $r$ alone.
#
# ```python
# wrong = (1 / rate - total / n) * np.sqrt(n) / (total / n)
# assert Phi(star(wrong, r)) > Phi(r) > exact
# ```
#
# </details>
#
# **3.** Give the exponential model to `canonical` and `q_F`. Do they find the rate's scale, even if
# you write the model in terms of the mean life?
#
# <details><summary>Solution</summary>
#
# Yes. Only the sign changes, as the mean life falls when the rate rises.
#
# ```python
# def in_means(mean, y=np.array(lifetimes)):
#     return stats.expon.logpdf(y, scale=mean[0]).sum()
#
#
# mean = np.array([total / n])
# phi = canonical(in_means, lambda mean, y: y / mean, np.array(lifetimes), mean)
# assert np.isclose(q_F(in_means, phi, mean, np.array([1 / rate])), -q, rtol=1e-4)
# ```
#
# </details>
