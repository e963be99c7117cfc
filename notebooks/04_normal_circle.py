# %% [markdown]
# # The normal circle: an accurate posterior can still be badly calibrated
#
# Observe $k$ independent means, $y_i \sim N(\mu_i, 1/n)$, and ask for the length of the vector,
# $\psi = \|\mu\|$. Its estimate is $\hat\psi = \|y\|$. A flat prior on $\mu$ is harmless for any
# single $\mu_i$. Is it harmless for $\psi$?
#
# **The published result** (Reid 2008). A one-line formula, $r^*_B$, gives the flat-prior posterior
# almost exactly: at $n = 1$, $\hat\psi = 5$ and $k = 5$, it has 0.9495 where the exact value is
# 0.95. A second formula, $r^*_F$, gives the frequentist p-value. The two differ in one sign, so
# they lie about $(k - 1)/(\psi\sqrt n)$ standard errors apart.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats
from scipy.optimize import brentq

import compendium
import confdist as cd

# %% tags=["parameters"]
n = 1.0  # each y has variance 1/n
psi_hat = 5.0  # the observed length ‖y‖
curve_dimensions = [2, 5, 10]  # values of k in the figures
table_dimensions = [5, 10, 20]  # values of k in the table of tail areas
level = 0.95  # of the intervals

# %%
run = compendium.start("normal_circle", globals())

if not (n > 0 and psi_hat > 0 and n * psi_hat**2 <= 1e8):
    raise ValueError("n and psi_hat must be above 0, with n × psi_hat² at most 1e8.")
if not all(ks and min(ks) >= 2 for ks in (curve_dimensions, table_dimensions)):
    raise ValueError("curve_dimensions and table_dimensions must each list values of 2 or more.")
se = 1 / np.sqrt(n)

# %% [markdown]
# ## Two exact answers
#
# Under the flat prior, $\mu \mid y \sim N(y, I/n)$, so $n\psi^2$ is noncentral $\chi^2_k$ with
# noncentrality $n\hat\psi^2$. In repeated samples the roles are swapped. That gives a posterior
# survivor function and a p-value function, both falling in $\psi$:
#
# $$s(\psi) = \Pr\{\chi^2_k(n\hat\psi^2) \ge n\psi^2\}, \qquad
# p(\psi) = \Pr\{\chi^2_k(n\psi^2) \le n\hat\psi^2\}.$$
#
# The confidence distribution is $H = 1 - p$, which is what the slides call the exact P-value.


# %%
def exact_posterior(psi, k, estimate=psi_hat):
    return stats.ncx2.sf(n * psi**2, k, n * estimate**2)


def exact_pvalue(psi, k):
    return stats.ncx2.cdf(n * psi_hat**2, k, n * psi**2)


# %% [markdown]
# ## The idea
#
# In any smooth model, split the parameters as $\theta = (\psi, \lambda)$. The log-likelihood
# $\ell$ is highest at $\hat\theta$, and, with $\psi$ held fixed, at $\hat\theta_\psi$. The
# *likelihood root*
#
# $$r = \operatorname{sign}(\hat\psi - \psi)\,
# [2\{\ell(\hat\theta) - \ell(\hat\theta_\psi)\}]^{1/2}$$
#
# compares the two fits. It is standard normal to first order, with an error of $O(n^{-1/2})$.
# Bayesians and frequentists improve it to third order, $O(n^{-3/2})$, in the same way:
#
# $$r^* = r + \frac1r \log\frac qr.$$
#
# Only $q$ differs. Write $j = -\ell''$ for the observed information, and
# $\ell_p(\psi) = \ell(\hat\theta_\psi)$ for the profile log-likelihood. The Bayesian version comes
# from Laplace's method, and holds the prior $\pi$:
#
# $$q_B = \ell_p'(\psi)\,
# \frac{|j_{\lambda\lambda}(\hat\theta_\psi)|^{1/2}}{|j(\hat\theta)|^{1/2}}\,
# \frac{\pi(\hat\theta)}{\pi(\hat\theta_\psi)}.$$
#
# The frequentist version holds $\varphi(\theta)$ instead, the derivative of $\ell$ with respect to
# the *data* (the slides' $\ell_{;V}$). Its subscripts are derivatives, and the bars determinants:
#
# $$q_F = \frac{|\varphi(\hat\theta) - \varphi(\hat\theta_\psi) \;\;\;
# \varphi_\lambda(\hat\theta_\psi)|}{|\varphi_\theta(\hat\theta)|}\,
# \frac{|j(\hat\theta)|^{1/2}}{|j_{\lambda\lambda}(\hat\theta_\psi)|^{1/2}}.$$
#
# For the circle, $\lambda$ is the direction of $\mu$, and all this reduces to
#
# $$r = \sqrt n(\hat\psi - \psi), \qquad r^*_B = r + c, \qquad r^*_F = r - c, \qquad
# c = \frac{k - 1}{2r}\log\frac{\hat\psi}{\psi},$$
#
# and $s(\psi) \approx \Phi(r^*_B)$, $p(\psi) \approx \Phi(r^*_F)$.


# %%
def r(psi):
    return (psi_hat - psi) / se


def correction(psi, k):
    # exprel(x) = (eˣ − 1)/x takes care of the 0/0 at the estimate.
    return (k - 1) * se / (2 * psi * special.exprel(np.log(psi_hat / psi)))


def rstar_bayes(psi, k):
    return r(psi) + correction(psi, k)


def rstar_frequentist(psi, k):
    return r(psi) - correction(psi, k)


# %%
BLUE, RED, GREEN = compendium.COLORS[:3]
Phi = stats.norm.cdf

farthest = np.sqrt(psi_hat**2 + max(curve_dimensions) / n)
psi = np.linspace(max(2 * psi_hat - farthest - 4 * se, 0), farthest + 3.5 * se, 301)[1:]
dots = psi[4::10]

# %%
size = len(curve_dimensions)
fig, axes = plt.subplots(1, size, figsize=(max(3 * size, 6), 3.7), sharey=True, squeeze=False)
for ax, k in zip(axes[0], curve_dimensions, strict=True):
    ax.plot(psi, exact_posterior(psi, k), color=RED, label="Exact posterior")
    ax.plot(dots, Phi(rstar_bayes(dots, k)), "o", color=RED, ms=4, label=r"$\Phi(r^*_B)$")
    ax.plot(psi, exact_pvalue(psi, k), color=BLUE, label="Exact p-value")
    ax.plot(dots, Phi(rstar_frequentist(dots, k)), "s", color=BLUE, ms=4, label=r"$\Phi(r^*_F)$")
    ax.plot(psi, Phi(r(psi)), "--", color="black", linewidth=1, label=r"First order, $\Phi(r)$")
    ax.set(title=f"k = {k}", xlabel="Length ψ")
axes[0, 0].set_ylabel("Survivor function or p-value")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=5)
run.figure(fig, "curves", alt="The posterior moves right and the p-value left as k grows.")

# %% [markdown]
# The first-order curve does not depend on $k$ at all. Here is the largest error of each
# approximation, between the lower and upper 2.5% points of its exact curve.


# %%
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
errors = pd.DataFrame(errors).T.rename_axis("k")
run.record_table("largest_error", errors)
run.table(errors)

if run.at_defaults:
    assert (errors["Posterior", "r*B"] < errors["Posterior", "r"] / 100).all()
    assert (errors["p-value", "r*F"] < errors["p-value", "r"] / 10).all()

# %% [markdown]
# ## The reproduction
#
# Reid's table takes the values of $\psi$ at which the exact survivor function is 0.99, 0.95, …,
# and gives $\Phi(r^*_B)$ there.

# %%
exact = [0.99, 0.95, 0.75, 0.5, 0.25, 0.05, 0.01]
quantiles = {k: se * np.sqrt(stats.ncx2.isf(exact, k, n * psi_hat**2)) for k in table_dimensions}
tails = pd.DataFrame({k: Phi(rstar_bayes(at, k)) for k, at in quantiles.items()}, exact).T
run.record_table("tail_areas", tails)
run.table(tails.rename_axis("k"), digits=5)

# %%
run.reproduce({f"circle_k{k}_{p}": tails.loc[k, p] for k in tails.index for p in exact})
if run.at_defaults:
    run.say(
        f"One entry differs. For k = 10 at 0.25 the formula gives {tails.loc[10, 0.25]:.5f}. "
        "The slide has 0.2494, the same as the entry above it, so it is probably a copying slip."
    )

# %% [markdown]
# ## The gap
#
# The two roots differ by $2c = (k - 1)/(m\sqrt n)$, where
# $m = (\hat\psi - \psi)/\log(\hat\psi/\psi)$ lies between $\psi$ and $\hat\psi$. So the gap lies
# between the slides' $(k - 1)/(\psi\sqrt n)$ and $(k - 1)/(\hat\psi\sqrt n)$, and at the estimate
# it equals both. To see that this is no artefact of the approximations, we also take the gap
# between the normal scores of the two *exact* curves.

# %%
near = np.linspace(max(psi_hat - 2 * se, psi_hat / 2), psi_hat + 2 * se, 41)
fig, ax = plt.subplots(figsize=(7, 3.7))
for k in curve_dimensions:
    gap = rstar_bayes(near, k) - rstar_frequentist(near, k)
    bounds = (k - 1) * se / near, (k - 1) * se / psi_hat
    assert ((gap - bounds[0]) * (gap - bounds[1]) <= 1e-12).all()
    scores = stats.norm.ppf([exact_posterior(near, k), exact_pvalue(near, k)])
    (line,) = ax.plot(near, gap, label=f"k = {k}")
    ax.plot(near, bounds[0], ":", color=line.get_color())
    ax.plot(near[::4], (scores[0] - scores[1])[::4], "o", color=line.get_color(), ms=4)
    if run.at_defaults:
        assert np.allclose(scores[0] - scores[1], gap, rtol=0.05)
ax.plot([], [], "-", color="black", label="$r^*_B - r^*_F$")
ax.plot([], [], "o", color="black", ms=4, label="Exact")
ax.plot([], [], ":", color="black", label=r"$(k - 1)/(\psi\sqrt{n})$")
ax.set(xlabel="Length ψ", ylabel="Gap, in standard errors", ylim=(0, None))
fig.legend(loc="outside right center")
run.figure(fig, "gap", alt="The gap between posterior and p-value grows in proportion to k − 1.")

# %% [markdown]
# What does the gap cost? Let the true length be the one that we observed. The credible interval
# lies wholly *right* of it when a new $\|y\|$ is large enough, and wholly *left* when it is small
# enough. Both chances are noncentral $\chi^2$ tails, so no simulation is needed.


# %%
def chance_of_survivor_above(value, k):
    def excess(estimate):
        return exact_posterior(psi_hat, k, estimate) - value

    lowest = max(psi_hat - (10 + np.sqrt(k)) * se, 0)
    if excess(lowest) >= 0:
        return 1.0
    threshold = brentq(excess, lowest, psi_hat + 10 * se, xtol=1e-9 * se)
    return stats.ncx2.sf(n * threshold**2, k, n * psi_hat**2)


# %%
tail = (1 - level) / 2
dimensions = pd.Index(sorted({*curve_dimensions, *table_dimensions}), name="k")
cost = pd.DataFrame(index=dimensions)
cost["gap at the estimate"] = [2 * correction(psi_hat, k) for k in dimensions]
cost["left"] = [1 - chance_of_survivor_above(tail, k) for k in dimensions]
cost["right"] = [chance_of_survivor_above(1 - tail, k) for k in dimensions]
cost["coverage"] = 1 - cost.left - cost.right
run.record_table("flat_prior_coverage", cost)
run.table(cost)
run.say(
    f"Each tail error should be {tail:.2%}. With k = {dimensions[-1]}, the exact "
    f"{100 * level:g}% credible interval covers the truth {cost.coverage.iloc[-1]:z.1%} "
    "of the time."
)

if run.at_defaults:  # A score that is too large by the gap predicts the error on the right.
    assert np.allclose(cost.right, Phi(stats.norm.ppf(tail) + cost.iloc[:, 0]), atol=0.07)

# %% [markdown]
# ## The same from the general engine
#
# Few models have closed forms. `cd.fit` takes only the distribution of the data, and finds the
# constrained fits and both versions of $q$ numerically. It is told nothing about circles.


# %%
def length(p):
    return np.sqrt(sum(mu**2 for mu in p.values()))


def fit_circle(k):
    y = np.full(k, psi_hat / np.sqrt(k))  # any direction gives the same answer
    start = {f"mu{i}": y[i] for i in range(k)}
    return cd.fit(lambda p: stats.norm(np.array([p[name] for name in start]), se), y, start)


# %%
fits = {k: fit_circle(k) for k in curve_dimensions}
for k, fit in fits.items():
    engine = fit.profile(length, near)
    assert np.allclose(engine.r, r(near), atol=1e-5)
    assert np.allclose(engine.rstar, rstar_frequentist(near, k), rtol=1e-4, atol=1e-4)
    assert np.allclose(engine.rstar_flat, rstar_bayes(near, k), rtol=1e-4, atol=1e-4)

# %% [markdown]
# All three roots agree with the closed forms to four digits. Here are the engine's intervals,
# beside the exact ones.


# %%
def exact_interval(falling, k):
    def limit(value):
        low, high = max(psi_hat - (10 + k**0.5) * se, 0), psi_hat + (10 + k**0.5) * se
        if falling(low, k) <= value:
            return 0.0
        return brentq(lambda x: falling(x, k) - value, low, high, xtol=1e-9 * se)

    return limit(1 - tail), limit(tail)


# %%
intervals = {}
for k, fit in fits.items():
    intervals[k, "Confidence, r*F"] = fit.confidence(length).interval(level)
    intervals[k, "Confidence, exact"] = exact_interval(exact_pvalue, k)
    intervals[k, "Flat prior, r*B"] = fit.posterior(length, prior="flat").interval(level)
    intervals[k, "Flat prior, exact"] = exact_interval(exact_posterior, k)
intervals = pd.DataFrame({key: [*ends] for key, ends in intervals.items()}, ["low", "high"]).T
run.record_table("intervals", intervals)
run.table(intervals.rename_axis(["k", "method"]), digits=3)

# %% [markdown]
# ## Where $r^*$ breaks down
#
# As $\psi \to 0$ the circle shrinks to a point, and $c$ grows without limit. So $1 - \Phi(r^*_F)$
# turns round and climbs to 1, which no distribution function may do. The exact $H$ levels off
# instead: its height at 0 is the p-value for $\mu = 0$. `fit.confidence` follows $r^*_F$ down to
# the turn, and stays flat from there.

# %%
k = max(curve_dimensions)
H = fits[k].confidence(length)
small = np.geomspace(min(psi_hat, se) / 1000, farthest + 2 * se, 300)
raw = Phi(-rstar_frequentist(small, k))

assert (np.diff(H.cdf(small)) >= 0).all()
if run.at_defaults:
    assert raw[0] > 0.5 > 0.02 > raw.min()
    assert np.isclose(H.cdf(small[0]), raw.min(), rtol=1e-3)

# %%
fig, ax = plt.subplots(figsize=(7, 3.5))
ax.plot(small, stats.ncx2.sf(n * psi_hat**2, k, n * small**2), color="black", lw=1, label="Exact")
ax.plot(small, H.cdf(small), color=BLUE, label="fit.confidence")
ax.plot(small, raw, "--", color=GREEN, label=r"$1 - \Phi(r^*_F)$ as it is")
ax.set(xscale="log", xlabel="Length ψ", ylabel="H(ψ)", title=f"k = {k}")
if raw.min() > 1e-8:
    ax.set_yscale("log")
ax.legend()
run.figure(fig, "breakdown", alt="Near 0 the raw formula turns upwards; the library stays flat.")

# %% [markdown]
# ## What it means
#
# Noise makes $\|y\|$ longer than $\|\mu\|$, so a calibrated answer must shift *down* from
# $\hat\psi$. The flat prior has more room on larger spheres, in proportion to $\psi^{k-1}$, and
# shifts *up* by as much. The fault lies in the prior and not in the approximation, so exact
# computation cannot cure it. It fades as $1/\sqrt n$, but grows with every nuisance parameter.
#
# [Notebook 5](05_logistic_regression.ipynb) finds the same effect in logistic regression, and
# [notebook 10](10_prior_sensitivity.ipynb) finds the prior that removes it.
#
# ## Things to try
#
# - Set `n = 100.0`. By what factor does the gap shrink? How large a $k$ brings it back?
# - Set `psi_hat = 3.0`. For which $k$ does the confidence interval reach 0? Can the credible one?
# - Pass the log prior `lambda p: (1 - k) * np.log(length(p))` and `method="rstar"` to
#   `fit.posterior`, and compare the result with `fit.confidence`.
