# %% [markdown]
# # The normal circle: an accurate posterior can still miss the truth
#
# We measure $k$ unknown means, one observation for each: $y_i \sim N(\mu_i, 1/n)$, independently.
# Think of each $y_i$ as an average of $n$ readings, so that a larger $n$ means more data. We want
# the length of the vector of means, $\psi = \|\mu\|$, and its estimate is $\hat\psi = \|y\|$. A
# flat prior on $\mu$ is harmless for any single $\mu_i$, because its *credible interval*, the
# central interval of its posterior, is then the usual confidence interval. **Is a flat prior
# harmless for the length too?**
#
# **The published result** (Reid 2008). The formula $r^*_B$ of
# [notebook 7](07_rstar_one_parameter.ipynb) gives the flat-prior posterior almost exactly: at
# $n = 1$, $\hat\psi = 5$ and $k = 5$, it gives 0.9495 for a posterior probability that is exactly
# 0.95. The formula $r^*_F$ gives the frequentist p-value. The two differ in one sign, so they lie
# about $(k - 1)/(\psi\sqrt n)$ standard errors apart.

# %% tags=["hide-input"]
# Imports
import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.optimize import brentq

import compendium
import confdist as cd

# %% tags=["parameters"]
n = 1.0  # each y has variance 1/n; needs n > 0
psi_hat = 5.0  # the observed length ‖y‖; needs 0 < psi_hat <= 1e4 / n**0.5
curve_dimensions = [2, 5, 10]  # values of k in the figures; needs min(curve_dimensions) >= 2
# Values of k in the table of tail areas; needs min(table_dimensions) >= 2
table_dimensions = [5, 10, 20]
level = 0.95  # of the intervals; needs 0 < level < 1

# %% tags=["hide-input"]
# Setup
run = compendium.start("normal_circle", globals())
from models.circle import Circle, length

BLUE, RED, GREEN = compendium.COLORS[:3]
Phi, se, tail, k_max = stats.norm.cdf, 1 / np.sqrt(n), (1 - level) / 2, max(curve_dimensions)

# %% [markdown]
# ## Two exact answers
#
# The squared length of a vector of $k$ independent normals, each of variance 1, has the
# *noncentral $\chi^2$* distribution. We write it $\chi^2_k(\delta)$, where $\delta$ is the squared
# length of the vector's mean. It gives both the Bayesian and the frequentist an exact answer.
#
# Under the flat prior, $\mu \mid y \sim N(y, I/n)$, so $n\psi^2$ is noncentral $\chi^2$. That gives
# the posterior *survivor function* $s(\psi)$, the probability that the length exceeds $\psi$. In
# repeated samples it is $y$ that varies around $\mu$, so $\psi$ and $\hat\psi$ swap roles. That
# gives the p-value $p(\psi)$, the chance of an estimate as low as ours if the length is $\psi$.
#
# $$s(\psi) = \Pr\{\chi^2_k(n\hat\psi^2) \ge n\psi^2\}, \qquad
# p(\psi) = \Pr\{\chi^2_k(n\psi^2) \le n\hat\psi^2\}.$$
#
# If the flat prior were harmless, the two curves would be the same.


# %%
def exact_posterior(psi, k, n=n, estimate=psi_hat):
    return stats.ncx2.sf(n * psi**2, k, n * estimate**2)


def exact_pvalue(psi, k, n=n, estimate=psi_hat):
    return stats.ncx2.cdf(n * estimate**2, k, n * psi**2)


# %% tags=["hide-input"]
# Figure: the circle, and the two exact answers
farthest = np.sqrt(psi_hat**2 + k_max / n)
psi = np.linspace(max(2 * psi_hat - farthest - 4 * se, 0), farthest + 3.5 * se, 301)[1:]

fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.3), width_ratios=[2, 3])
turn, y_point, held = np.linspace(0, 2 * np.pi, 200), np.array([4, 3]), np.array([2.4, 1.8])
left.plot(3 * np.cos(turn), 3 * np.sin(turn), color="black", linewidth=1)
left.plot([0, held[0]], [0, held[1]], ":o", color="black", linewidth=1, ms=4)
left.plot(*np.transpose([held, y_point]), "-o", color=GREEN, ms=5)
left.text(*y_point + 0.2, "y")
left.text(3.0, 1.1, r"$\hat\theta_\psi$")
left.text(0.7, 1.0, "ψ")
left.text(3.3, 2.7, r"$r/\sqrt{n}$", color=GREEN, ha="right")
left.set(aspect="equal", xlim=(-3.2, 5), ylim=(-3.2, 4), title="All μ of length ψ")
left.set_axis_off()
right.plot(psi, exact_posterior(psi, k_max), color=RED, label="Flat-prior posterior, s(ψ)")
right.plot(psi, exact_pvalue(psi, k_max), color=BLUE, label="p-value, p(ψ)")
right.axvline(psi_hat, color="black", linestyle=":", linewidth=1, label="Estimate")
right.set(title=f"k = {k_max}", xlabel="Length ψ", ylabel="Probability")
fig.legend(loc="outside lower center", ncols=3)
run.figure(fig, "two_answers", alt="The posterior lies right of the estimate, the p-value left.")

# %% [markdown]
# Both curves are exact, yet the posterior is shifted right of the estimate, and the p-value left.
# The confidence distribution is $H = 1 - p$, the chance of an estimate as *high* as ours. (It is
# $H$, and not $p$, that the slides call the exact P-value.)
#
# ## One formula for both
#
# The left of the figure shows the problem for $k = 2$. The means of a given length $\psi$ lie on a
# circle, and the nuisance parameter $\lambda$ is the direction of $\mu$. The best fit of that
# length, $\hat\theta_\psi$, is the point of the circle nearest to $y$. The likelihood root $r$ is
# its distance from $y$, in standard errors. Bayesians and frequentists improve on $r$ in the same
# way, and only their $q$ differs:
#
# $$r^* = r + \frac1r \log\frac qr.$$
#
# [Notebook 7](07_rstar_one_parameter.ipynb) has the general formulas for $q_B$ and $q_F$. A
# direction is made up of $k - 1$ angles. The information about each is $n\hat\psi^2$ at the
# estimate, and $n\psi\hat\psi$ at $\hat\theta_\psi$. With these, the formula for $q_F$ comes to
# $r\,(\psi/\hat\psi)^{(k-1)/2}$, and so does $q_B$ before we multiply by its ratio of priors.
#
# But a prior that is flat in $\mu$ is not flat in $\psi$. It weights each length by the surface
# area of the sphere with that radius, which is proportional to $\psi^{k-1}$. So the ratio of priors
# is $(\hat\psi/\psi)^{k-1}$, and $q_B = r\,(\hat\psi/\psi)^{(k-1)/2}$. The two corrections are
# equal and opposite:
#
# $$r = \sqrt n(\hat\psi - \psi), \qquad r^*_B = r + c, \qquad r^*_F = r - c, \qquad
# c = \frac{k - 1}{2r}\log\frac{\hat\psi}{\psi},$$
#
# and $s(\psi) \approx \Phi(r^*_B)$, $p(\psi) \approx \Phi(r^*_F)$.


# %%
def r(psi, n=n):
    return np.sqrt(n) * (psi_hat - psi)


def c(psi, k, n=n):
    # exprel(x) = (eˣ − 1)/x takes care of the 0/0 at the estimate.
    return (k - 1) / (2 * np.sqrt(n) * psi * special.exprel(np.log(psi_hat / psi)))


def rstar_bayes(psi, k, n=n):
    return r(psi, n) + c(psi, k, n)


def rstar_frequentist(psi, k, n=n):
    return r(psi, n) - c(psi, k, n)


# %% tags=["hide-input"]
# Figure: the approximations on the exact curves
def curves(ax, k, n, psi):
    dots = psi[4::10]
    ax.plot(psi, exact_posterior(psi, k, n), color=RED, label="Exact posterior")
    ax.plot(dots, Phi(rstar_bayes(dots, k, n)), "o", color=RED, ms=3.5, label="Bayesian r*")
    ax.plot(psi, exact_pvalue(psi, k, n), color=BLUE, label="Exact p-value")
    frequentist = Phi(rstar_frequentist(dots, k, n))
    ax.plot(dots, frequentist, "s", color=BLUE, ms=3.5, label="Frequentist r*")
    ax.plot(psi, Phi(r(psi, n)), "--", color="black", linewidth=1, label="First order, r")
    ax.set(xlabel="Length ψ", ylabel="Probability")


size = len(curve_dimensions)
fig, axes = plt.subplots(size, figsize=(7, 1.2 + 1.5 * size), sharex=True, squeeze=False)
for ax, k in zip(axes.flat, curve_dimensions, strict=True):
    curves(ax, k, n, psi)
    ax.text(0.98, 0.85, f"k = {k}", ha="right", transform=ax.transAxes)
    ax.label_outer()
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(fig, "curves", alt="The posterior moves right and the p-value left as k grows.")

# %% [markdown]
# The first-order curve, $\Phi(r)$, does not depend on $k$ at all, while the dots follow their exact
# curves. Here is the largest error of each approximation, between the lower and upper 2.5% points
# of its exact curve.


# %% tags=["hide-input"]
# Table: the largest errors
def largest_error(exact, root):
    central = (exact > 0.025) & (exact < 0.975)
    return np.abs(Phi(root) - exact)[central].max() if central.any() else np.nan


errors = {
    k: {
        ("Posterior", "r"): largest_error(exact_posterior(psi, k), r(psi)),
        ("Posterior", "r*B"): largest_error(exact_posterior(psi, k), rstar_bayes(psi, k)),
        ("p-value", "r"): largest_error(exact_pvalue(psi, k), r(psi)),
        ("p-value", "r*F"): largest_error(exact_pvalue(psi, k), rstar_frequentist(psi, k)),
    }
    for k in curve_dimensions
}
errors = pd.DataFrame(errors).T
run.record_table("largest_error", errors.rename_axis("k"))
run.table(errors.rename(index="k = {}".format))

# %% [markdown]
# ## The same from the library
#
# Few models have closed forms, so the library finds both versions of $q$ numerically. Here is all
# that it is told: the model, and the function that we ask about. Both are in
# `notebooks/models/circle.py`, so that later notebooks can use them too. The line `natural = True`
# says that the parameters are already canonical, so the model needs no pivot.

# %% tags=["hide-input"]
# The model's source
run.say(f"```python\n{inspect.getsource(Circle)}\n\n{inspect.getsource(length)}```")

# %% [markdown]
# From the fitted model we ask for the confidence distribution, and for the posterior under the flat
# prior. Their survivor functions, `sf`, should be the $p(\psi)$ and $s(\psi)$ that we found above.


# %%
def fit_circle(k):
    y = np.full(k, psi_hat / np.sqrt(k))  # any direction gives the same answer
    return cd.Fit(Circle(y, n))


fit = fit_circle(k_max)
H, flat = fit.confidence(length, method="rstar"), fit.posterior(length, prior="flat")

above = psi_hat + se
pairs = {
    "p(ψ) by r*F": (Phi(rstar_frequentist(above, k_max)), H.sf(above)),
    "s(ψ) by r*B": (Phi(rstar_bayes(above, k_max)), flat.sf(above)),
}
run.compare(pairs)


# %% tags=["hide-input"]
# Table: the library's intervals beside the exact ones
def exact_interval(falling, k, estimate=psi_hat):
    def limit(value):
        low, high = max(estimate - (10 + k**0.5) * se, 0), estimate + (10 + k**0.5) * se
        if falling(low, k, n, estimate) <= value:
            return 0.0
        return brentq(lambda x: falling(x, k, n, estimate) - value, low, high, xtol=1e-9 * se)

    return limit(1 - tail), limit(tail)


intervals = {
    "Confidence, r*F": [*H.interval(level)],
    "Confidence, exact": exact_interval(exact_pvalue, k_max),
    "Flat prior, r*B": [*flat.interval(level)],
    "Flat prior, exact": exact_interval(exact_posterior, k_max),
}
intervals = pd.DataFrame(intervals, ["low", "high"]).T
run.record_table("intervals", intervals.rename_axis("method"))
run.say(
    f"Those are for k = {k_max}, one standard error above the estimate. Here are the library's "
    f"{100 * level:g}% intervals, beside the exact ones."
)
run.table(intervals, digits=3)

# %% [markdown]
# ## The reproduction
#
# Reid's table takes the values of $\psi$ at which the exact survivor function is 0.99, 0.95, …,
# and gives $\Phi(r^*_B)$ there.

# %%
exact = [0.99, 0.95, 0.75, 0.5, 0.25, 0.05, 0.01]
quantiles = {k: np.sqrt(stats.ncx2.isf(exact, k, n * psi_hat**2) / n) for k in table_dimensions}
tails = {k: Phi(rstar_bayes(quantiles[k], k)) for k in table_dimensions}

# %% tags=["hide-input"]
# Table: beside the slide's
tails = pd.DataFrame(tails, exact).T
run.record_table("tail_areas", tails.rename_axis("k"))
if run.at_defaults:  # So that the ledger vouches for the library too.
    for k in table_dimensions:
        library = Phi(fit_circle(k).profile(length, quantiles[k]).rstar_flat)
        assert np.allclose(library, tails.loc[k], rtol=0, atol=1e-6)
ids = pd.DataFrame({p: {f"k = {k}": f"circle_k{k}_{p}" for k in tails.index} for p in exact})
run.reproduce(dict(zip(ids.to_numpy().flat, tails.to_numpy().flat, strict=True)), layout=ids)
if run.at_defaults:
    run.say(
        "The library gives these same values, to within 0.000001. One entry differs from the "
        f"slide's. For k = 10 at 0.25 the formula gives {tails.loc[10, 0.25]:.5f}. The slide has "
        "0.2494, the same as the entry above it, so it is probably a copying slip."
    )
else:
    run.table(tails.rename(index="k = {}".format), digits=5)

# %% [markdown]
# ## The gap
#
# More dimensions push the two answers apart, and more data pull them together. Each panel's title
# gives the *gap* between them at the estimate. Where the gap is large, the squares that mark
# $r^*_F$ leave their curve near a length of 0. We come to the reason below.


# %% tags=["hide-input"]
# Sliders: the dimension and the sample size
def draw(ax, k=k_max, n=n):
    """The posterior and the p-value part as k grows, and meet as n grows."""
    curves(ax, k, n, np.linspace(0, psi_hat + 6 * se, 241)[1:])
    ax.set(xlim=(0, psi_hat + 6 * se), ylim=(-0.03, 1.03))
    ax.set_title(f"gap: {2 * c(psi_hat, k, n):.2f} standard errors")


run.explore(draw, k=(2, 20), n=(n / 2, 10 * n))

# %% [markdown]
# The gap is $r^*_B - r^*_F = 2c$. It says how far apart the two answers lie, in standard errors. At
# the estimate it equals $(k - 1)/(\psi\sqrt n)$, which is the slides' formula, and nearby it is
# close to that. Could the gap be an artefact of the approximations? To see, we also plot the gap
# between the two *exact* curves, $\Phi^{-1}(s) - \Phi^{-1}(p)$, as dots.

# %% tags=["hide-input"]
# Figure: the gap, exact and approximate
near = np.linspace(max(psi_hat - 2 * se, psi_hat / 2), psi_hat + 2 * se, 41)
fig, ax = plt.subplots(figsize=(7, 3.7))
for k in curve_dimensions:
    scores = stats.norm.ppf([exact_posterior(near, k), exact_pvalue(near, k)])
    (line,) = ax.plot(near, 2 * c(near, k), label=f"k = {k}")
    ax.plot(near, (k - 1) * se / near, ":", color=line.get_color())
    ax.plot(near[::4], (scores[0] - scores[1])[::4], "o", color=line.get_color(), ms=4)
ax.plot([], [], "-", color="black", label="$r^*_B - r^*_F$")
ax.plot([], [], "o", color="black", ms=4, label="Exact")
ax.plot([], [], ":", color="black", label=r"$(k - 1)/(\psi\sqrt{n})$")
ax.set(xlabel="Length ψ", ylabel="Gap, in standard errors", ylim=(0, None))
fig.legend(loc="outside right center")
run.figure(fig, "gap", alt="The gap between posterior and p-value grows in proportion to k − 1.")

# %% [markdown]
# The exact curves have a gap too, so it is no artefact.
#
# What does the gap cost? Suppose that the true length is the one that we observed, and that we
# repeat the experiment many times. The credible interval lies wholly *right* of the truth when the
# new $\|y\|$ is large enough, and wholly *left* of it when $\|y\|$ is small enough. We solve for
# those two thresholds. The chance of passing each is a noncentral $\chi^2$ tail, so no simulation
# is needed. These two chances are the *tail errors*.


# %%
def chance_of_survivor_above(value, k):
    def excess(estimate):
        return exact_posterior(psi_hat, k, n, estimate) - value

    lowest = max(psi_hat - (10 + np.sqrt(k)) * se, 0)
    if excess(lowest) >= 0:
        return 1.0
    threshold = brentq(excess, lowest, psi_hat + 10 * se, xtol=1e-9 * se)
    return 1 - exact_pvalue(psi_hat, k, n, threshold)


# %% tags=["hide-input"]
# Table: the flat prior's coverage
dimensions = pd.Index(sorted({*curve_dimensions, *table_dimensions}), name="k")
cost = pd.DataFrame(index=dimensions)
cost["gap at the estimate"] = [2 * c(psi_hat, k) for k in dimensions]
cost["left"] = [1 - chance_of_survivor_above(tail, k) for k in dimensions]
cost["right"] = [chance_of_survivor_above(1 - tail, k) for k in dimensions]
cost["coverage"] = 1 - cost.left - cost.right
run.record_table("flat_prior_coverage", cost)
run.table(cost.reset_index())
run.say(
    f"Each tail error should be {tail:.2%}. With k = {dimensions[-1]}, the exact "
    f"{100 * level:g}% credible interval covers the truth {cost.coverage.iloc[-1]:z.1%} "
    "of the time."
)

# %% [markdown]
# ## Where the formula breaks down
#
# As $\psi \to 0$ the circle shrinks to a point, and $c$ grows without limit. So as we move left,
# $1 - \Phi(r^*_F)$ stops falling and climbs back to 1, which no distribution function may do. The
# exact $H$ levels off instead: its height at 0 is the chance of a $\|y\|$ as long as ours when
# $\mu = 0$. With `method="rstar"`, the library follows $r^*_F$ down to the turn, and stays flat
# from there.

# %% tags=["hide-input"]
# Figure: r* near a length of 0
small = np.geomspace(min(psi_hat, se) / 1000, farthest + 2 * se, 300)
raw = Phi(-rstar_frequentist(small, k_max))

fig, ax = plt.subplots(figsize=(7, 3.5))
exact_H = stats.ncx2.sf(n * psi_hat**2, k_max, n * small**2)
ax.plot(small, exact_H, color="black", linewidth=1, label="Exact")
ax.plot(small, H.cdf(small), color=BLUE, label="The library's r*")
ax.plot(small, raw, "--", color=GREEN, label=r"$1 - \Phi(r^*_F)$ as it is")
ax.set(xscale="log", xlabel="Length ψ", ylabel="H(ψ)", title=f"k = {k_max}")
if raw.min() > 1e-8:
    ax.set_yscale("log")
fig.legend(loc="outside lower center", ncols=3)
run.figure(fig, "breakdown", alt="Near 0 the raw formula turns upwards; the library stays flat.")

# %% [markdown]
# ## What it means
#
# Noise tends to make $y$ longer than $\mu$: on average, $\|y\|^2$ is $\psi^2 + k/n$. So a
# calibrated answer must shift *down* from $\hat\psi$. The flat prior puts more weight on larger
# spheres, in proportion to $\psi^{k-1}$, and shifts *up* by as much. So it is not harmless: its
# credible intervals are *badly calibrated*, which means that they do not cover the truth as often
# as they claim.
#
# The fault lies in the prior and not in the approximation, so exact computation cannot cure it. It
# fades as $1/\sqrt n$, but grows with every nuisance parameter.
#
# [Notebook 9](09_logistic_regression.ipynb) finds the same effect in logistic regression, and
# [notebook 11](11_prior_sensitivity.ipynb) finds the prior that removes it.

# %% [markdown]
# ## Things to try
#
# **1.** With 100 times the data, by what factor does the gap for $k = 10$ shrink? How large a $k$
# brings it back?
#
# <details><summary>Solution</summary>
#
# By 10, and $k = 91$ restores it: the gap depends on $(k - 1)/\sqrt n$.
#
# ```python
# assert np.isclose(c(psi_hat, 10, 100 * n), c(psi_hat, 10) / 10)
# assert np.isclose(c(psi_hat, 91, 100 * n), c(psi_hat, 10))
# ```
#
# </details>
#
# **2.** Suppose that $\|y\|$ is only 3. From which $k$ on does the exact confidence interval reach
# 0? Can the credible interval?
#
# <details><summary>Solution</summary>
#
# From $k = 3$, where 9 is no longer in the upper 2.5% of $\chi^2_k$. The credible interval never
# does, and moves away from 0 as $k$ grows.
#
# ```python
# lower = [exact_interval(exact_pvalue, k, estimate=3.0)[0] for k in (2, 3)]
# credible = [exact_interval(exact_posterior, k, estimate=3.0)[0] for k in (2, 3, 10)]
# assert lower[0] > lower[1] == 0 < credible[0] < credible[1] < credible[2]
# ```
#
# </details>
#
# **3.** Find a prior that cancels the extra weight on larger spheres. Pass its log density to
# `fit.posterior`, and compare the result with `H`.
#
# <details><summary>Solution</summary>
#
# The prior $\psi^{-(k-1)}$ turns $+c$ into $-c$, so the two intervals are the same.
#
# ```python
# matched = fit.posterior(length, lambda p: (1 - k_max) * np.log(length(p)), "rstar")
# assert np.allclose(matched.interval(), H.interval(), atol=1e-3)
# ```
#
# </details>
