# %% [markdown]
# # Robustness: what if the prior is wrong?
#
# Nobody knows their prior exactly. If its distribution function is off by at most $\varepsilon$,
# how far off can the posterior's be? For Bayes, by nearly 1, however small $\varepsilon$ is. Singh
# and Xie (2012, Section 5) give a link whose error is bounded. They print no numbers, so the
# settings are ours. We cut the top $\varepsilon$ off a $N(0, 1)$ prior, and see what moves.

# %% tags=["parameters"]
estimate = 4.5  # the data's estimate, in conflict with the prior
se = 0.5  # its standard error; needs se > 0
prior_error = 0.01  # ε; needs 0 <= prior_error < 1
data_error = 0.005  # δ; needs 0 <= data_error < 1
weight = 0.3  # the prior's weight w in the uniform link; needs 0 < weight < 1
level = 0.95  # of the intervals; needs 0 < level < 1

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd
from confdist.robustness import error_bound, least_spread_weight

run = compendium.start("robustness", globals())
blue, orange, green, pink = compendium.COLORS[:4]


# %%
def bayes_posterior(y):
    return stats.norm(y / (1 + se**2), se / np.hypot(1, se))


bayes, cut = bayes_posterior(estimate), stats.norm.isf(prior_error)
cut_prior = stats.truncnorm(-np.inf, cut)
cut_bayes = stats.truncnorm(-np.inf, (cut - bayes.mean()) / bayes.std(), *bayes.args)

# %% tags=["hide-input"]
# Figure: the prior and the Bayes posterior, whole and cut
x = np.union1d(np.linspace(min(-3, estimate - 4 * se), max(3, estimate + 4 * se), 2001), cut)


def show_change(pairs, name, alt):
    """Draw each pair of distribution functions, and return the largest gaps."""
    fig, axes = plt.subplots(1, 2, figsize=(7, 3), sharey=True)
    gaps = {title: np.abs(a.cdf(x) - b.cdf(x)).max() for title, (a, b) in pairs.items()}
    for ax, (title, (whole, truncated)) in zip(axes, pairs.items(), strict=True):
        ax.plot(x, whole.cdf(x), label="Whole prior")
        ax.plot(x, truncated.cdf(x), "--", label="Cut prior")
        ax.set(title=f"{title} moves by {gaps[title]:.3f}", xlabel="θ")
    axes[0].set_ylabel("Distribution function")
    axes[0].legend(loc="upper left", handlelength=1.5)
    run.figure(fig, name, alt=alt)
    return gaps


moved = show_change(
    {"Prior": [stats.norm(), cut_prior], "Bayes posterior": [bayes, cut_bayes]},
    "truncation",
    "Cutting the prior's tail hardly changes it, and moves nearly all of the Bayes posterior.",
)
assert np.isclose(moved["Prior"], prior_error)
assert np.isclose(moved["Bayes posterior"], bayes.sf(cut))

# %% [markdown]
# An expert could hardly tell the two priors apart. But the Bayes posterior is cut at the same
# point, and if the data lie beyond it, nearly all of the posterior has to move.
#
# ## The uniform link
#
# Add the two distribution functions as they are, $wH_1 + (1 - w)H_2$. At the true value that is a
# weighted sum of two uniforms, whose density is a trapezoid. Its distribution function $G_c$ makes
# the sum uniform again.


# %%
def uniform_link(u1, u2, w):
    corner = min(w, 1 - w)
    return stats.trapezoid.cdf(w * u1 + (1 - w) * u2, corner, 1 - corner)


prior, data = cd.normal(0, 1), cd.normal(estimate, se)
by_hand = uniform_link(prior.cdf(1), data.cdf(1), weight)


def robust(sources, w=weight):
    return cd.combine(sources, link="uniform", weights=[w, 1 - w])


run.compare({"mass on θ ≤ 1": (by_hand, robust([prior, data]).cdf(1))})

# %% tags=["hide-input"]
# Figure: the uniform link's steps
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.3), sharey=True)
total = weight * prior.cdf(x) + (1 - weight) * data.cdf(x)
left.plot(x, prior.cdf(x), "--", label="Prior")
left.plot(x, data.cdf(x), ":", label="Data")
left.plot(x, total, color="black", label="Their sum")
right.plot(x, total, color="black", alpha=0.25)
right.plot(x, uniform_link(prior.cdf(x), data.cdf(x), weight), color=green, label="CD posterior")
left.set(title="1. Add with weights", xlabel="θ", ylabel="Distribution function")
right.set(title="2. Apply $G_c$", xlabel="θ")
fig.legend(loc="outside upper center", ncols=4, columnspacing=1)
run.figure(fig, "steps", alt="The weighted sum of two distribution functions, before and after G.")

# %% [markdown]
# Now cut the prior again. The normal link is at least as fragile as Bayes, because $\Phi^{-1}$
# blows up small changes in a tail. The uniform link does not.

# %%
pairs = {
    "Normal link": [cd.combine([p, data], weights=[se, 1]) for p in (prior, cut_prior)],
    "Uniform link": [robust([p, data]) for p in (prior, cut_prior)],
}

# %% tags=["hide-input"]
# Figure: the two CD posteriors, whole and cut
moved |= show_change(pairs, "links", "The cut moves the normal link's result, not the uniform's.")

assert moved["Normal link"] >= bayes.sf(cut) - 1e-12
assert moved["Uniform link"] <= error_bound(weight, prior_error) + 1e-12
run.record(moved=moved)

# %% [markdown]
# ## The bound, and that it is sharp
#
# Let $\varepsilon$ bound the error in $H_1$, and $\delta$ that in $H_2$. They move the sum by at
# most $w\varepsilon + (1 - w)\delta$. The trapezoid's height is $1/\max(w, 1 - w)$, and that height
# times the movement is **Theorem 5.1**'s bound on the CD posterior's error:
#
# $$\frac{w}{1 - w}\,\varepsilon + \delta \quad (w \le \tfrac12), \qquad
# \varepsilon + \frac{1 - w}{w}\,\delta \quad (w \ge \tfrac12).$$
#
# The paper's introduction has $1 - \varepsilon$ in the denominator, a slip. To come close to the
# bound, make both errors peak in the same direction where $G_c$ is steepest: centre both sources
# at 0, and shift each by just its allowance.


# %%
def error_attained(w):
    d1, d2 = stats.norm.ppf((1 + np.array([prior_error, data_error])) / 2)
    down = robust([cd.normal(-d1, 1), cd.normal(-d2 * se, se)], w)
    up = robust([cd.normal(d1, 1), cd.normal(d2 * se, se)], w)
    return down.cdf(0) - up.cdf(0)


bound = (weight * prior_error + (1 - weight) * data_error) / max(weight, 1 - weight)
run.compare({"bound": (bound, error_bound(weight, prior_error, data_error))})

# %% tags=["hide-input"]
# Figure: the bound at every weight
shares = np.linspace(0.02, 0.98, 25)
bounds = error_bound(shares, prior_error, data_error)
attained = np.array([error_attained(w) for w in shares])
fig, ax = plt.subplots(figsize=(6, 3.2))
ax.plot(shares, bounds, label="Theorem 5.1")
ax.plot(shares, attained, "o", markersize=4, label="Shifted sources")
ax.set(xlabel="The prior's weight w", ylabel="Error in the CD posterior", ylim=(0, None))
ax.legend()
run.figure(fig, "bound", alt="Shifted sources attain the bound on both sides of w = 1/2.")

assert (attained <= bounds + 1e-12).all()
assert (attained >= bounds * (1 - max(prior_error, data_error))).all()
run.record(bound=bound)

# %% [markdown]
# ## Move the data
#
# Drag the estimate away from the prior. Bayes settles between the two sources, as sure of itself
# as ever. The uniform link splits in two.

# %% tags=["hide-input"]
# Sliders: the estimate, and the prior's weight
reach = max(abs(estimate), 6 * np.hypot(1, se))
grid = np.linspace(min(-3, estimate - 3 * se), reach + 3 * se, 250)


def draw(ax, estimate=estimate, weight=weight):
    """Under conflict, Bayes compromises, and the uniform link has a hump at each source."""
    data = cd.normal(estimate, se)
    posterior = robust([prior, data], weight)
    ax.plot(grid, prior.pdf(grid), "--", linewidth=1.2, label="Prior")
    ax.plot(grid, data.pdf(grid), ":", label="Data")
    ax.plot(grid, posterior.pdf(grid), label="Uniform link")
    ax.plot(grid, bayes_posterior(estimate).pdf(grid), "-.", linewidth=1.2, label="Bayes")
    ax.set_title("Interval ({:z.2f}, {:z.2f})".format(*posterior.interval(level)))
    ax.set(xlim=grid[[0, -1]], ylim=(0, 0.6 / bayes.std()), xlabel="θ", ylabel="Density")


run.explore(draw, estimate=(0.0, reach, 0.1), weight=(0.02, 0.7, 0.01))

# %% [markdown]
# ## Choosing w
#
# The paper suggests weights inverse to the standard deviations, or the $w$ that makes the CD
# posterior least spread out. We measure spread by the interval's length.


# %%
def length(y, w):
    return np.ptp(robust([prior, cd.normal(y, se)], w).interval(level))


# %% tags=["hide-input"]
# Figure: the length at every weight, and its least value
fig, ax = plt.subplots(figsize=(7, 3.6))
trial_weights = np.linspace(0.001, 0.999, 81)
for share, line, size in (0, "-", 7), (0.5, "--", 11), (1, ":", 7):
    y = share * estimate
    best = least_spread_weight(prior, cd.normal(y, se), level)
    lengths = [length(y, w) for w in trial_weights]
    assert length(y, best) <= min(lengths) * 1.001
    (curve,) = ax.plot(trial_weights, lengths, line, label=f"Estimate {y:zg}")
    ax.plot(best, length(y, best), "o", color=curve.get_color(), ms=size, fillstyle="none")
ax.plot([], [], "o", color="black", fillstyle="none", label="Least spread")
ax.set(xlabel="The prior's weight w", ylabel=f"Length of the {100 * level:g}% interval")
fig.legend(loc="outside right center")
run.figure(fig, "least_spread", alt="Interval length against w, with each minimum marked.")

# %% [markdown]
# Under conflict the shortest interval comes from all but ignoring the wider source. And a weight
# that looks at the data is outside the [coverage theorem](04_coverage_theorem.ipynb). What does
# that cost? When the prior is right, coverage is the Bayes posterior probability of the interval,
# averaged over the estimate's marginal distribution, so we can integrate instead of simulating.

# %%
nodes, mass = np.polynomial.legendre.leggauss(24)
estimates = 2.5 * (nodes + 1) * np.hypot(1, se)  # by symmetry, only the positive half
mass *= stats.norm.pdf(estimates, scale=np.hypot(1, se))


def performance(choose):
    sources = [[prior, cd.normal(y, se)] for y in estimates]
    low, high = np.transpose([robust(s, choose(*s)).interval(level) for s in sources])
    covered = bayes_posterior(estimates).cdf(high) - bayes_posterior(estimates).cdf(low)
    return np.average([covered, high - low], axis=1, weights=mass)


rules = {
    f"Fixed at {weight:g}": performance(lambda *_: weight),
    "Inverse standard deviations": performance(lambda *_: se / (1 + se)),
    "Least spread": performance(lambda *pair: least_spread_weight(*pair, level)),
}

# %% tags=["hide-input"]
# Table: coverage and length under each rule
choices = pd.DataFrame(rules, ["coverage", "mean length"]).T
run.table(choices, digits={"coverage": 3, "mean length": 2})

assert np.allclose(choices.coverage.iloc[:2], level, atol=0.002)
assert choices["mean length"].iloc[2] <= choices["mean length"].min() * 1.001
run.record_table("choices", choices)

# %% [markdown]
# ## Every link under conflict
#
# Follow each link's interval as the estimate leaves the prior. The uniform link has the weight $w$,
# and the others their defaults. [Notebook 4](04_coverage_theorem.ipynb) defines the links.

# %%
links = {
    "Normal": lambda sources: cd.combine(sources),
    "Laplace": lambda sources: cd.combine(sources, link="laplace"),
    "Fisher": lambda sources: cd.combine(sources, link="fisher"),
    "Uniform": robust,
}

# %% tags=["hide-input"]
# Figure and table: the four intervals
ys = np.linspace(-reach, reach, 41)
limits = {
    name: np.array([link([prior, cd.normal(y, se)]).interval(level) for y in ys])
    for name, link in links.items()
}
fig, axes = plt.subplots(2, 2, figsize=(7, 5.2), sharex=True, sharey=True)
for ax, (name, ends) in zip(axes.flat, limits.items(), strict=True):
    ax.fill_between(ys, *ends.T, alpha=0.35, label=f"{100 * level:g}% interval")
    ax.plot(ys, ys, ":", color=orange, label="Data's estimate")
    ax.axhline(0, color="black", linestyle="--", linewidth=1, label="Prior's centre")
    ax.set(title=f"{name} link", xlabel="The data's estimate", ylabel="θ")
    ax.label_outer()
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(fig, "conflict", alt="Each link's interval as the estimate moves away from the prior.")

rows = {f"{name} link": link([prior, data]).interval(level) for name, link in links.items()}
conflict = pd.DataFrame({"Data alone": data.interval(level), **rows}, ["low", "high"]).T
run.say(f"With the estimate at {estimate:g}, the intervals are:")
run.table(conflict, digits=2)

assert np.allclose(limits["Normal"].T, bayes_posterior(ys).interval(level), atol=1e-5)
for name in "Normal", "Laplace", "Uniform":
    assert np.allclose(limits[name], -limits[name][::-1, ::-1], atol=1e-4)  # no favoured side
if run.at_defaults:  # The lengths in agreement (the middle of ys) and in conflict (its top).
    calm, strained = ({k: np.ptp(v[i]) for k, v in limits.items()} for i in (len(ys) // 2, -1))
    assert strained["Laplace"] < calm["Laplace"] / 2
    assert limits["Uniform"][-1, 0] < 0 < reach < limits["Uniform"][-1, 1]
    assert limits["Fisher"][0, 1] > 0 and limits["Fisher"][-1, 1] > reach
run.record_table("conflict", conflict)

# %% [markdown]
# ## What it means
#
# - The **normal** link, like Bayes, keeps its length whatever the conflict. It can settle with
#   confidence on values that both sources reject.
# - The **Laplace** link also compromises, and its interval *shrinks* under conflict.
# - **Fisher's** link multiplies the lower tails only, so it follows whichever source is higher. It
#   suits a one-sided question.
# - The **uniform** link stretches to reach both sources. That is how it earns its bound: it reports
#   the conflict as uncertainty.
#
# Under any link, a result's `conflict` is a p-value for the sources' agreement, and its display
# speaks up when that is small.
#
# The bound is on probabilities, not on limits. Where the CD posterior is nearly flat, a small
# change in probability can still move a limit a long way. And prefer a weight fixed beforehand:
# only that keeps the coverage exact.

# %% [markdown]
# ## Things to try
#
# **1.** Cut only one millionth off the prior. How large must the estimate be to move Bayes by 0.99?
#
# <details><summary>Solution</summary>
#
# About 7.2. The cut is at 4.75, and the posterior's 1% point has to pass it.
#
# ```python
# far_cut = stats.norm.isf(1e-6)
# needed = (far_cut + stats.norm.ppf(0.99) * bayes.std()) * (1 + se**2)
# assert round(needed, 1) == 7.2 and np.isclose(bayes_posterior(needed).sf(far_cut), 0.99)
# ```
#
# </details>
#
# **2.** Once $w$ is small enough, the interval lets go of a distant prior. Find the threshold from
# the trapezoid.
#
# <details><summary>Solution</summary>
#
# Between the sources the sum is $w$, so the prior's side holds the mass $w/\{2(1 - w)\}$. That is
# below 0.025 when $w < 1/21$.
#
# ```python
# distant = [prior, cd.normal(20, se)]
# assert robust(distant, 1 / 20).interval().low < 3
# assert robust(distant, 1 / 22).interval().low > 17
# ```
#
# </details>
#
# **3.** Combine `stats.cauchy()` with an estimate of 20, by the normal link. How much of the
# compromise is left when the prior has heavy tails?
#
# <details><summary>Solution</summary>
#
# Little. The Cauchy's normal score at 20 is only 2.1, so it pulls the median down by about half a
# unit, where the normal prior pulls it down by 4.
#
# ```python
# light, heavy = (
#     20 - cd.combine([p, cd.normal(20, se)], weights=[se, 1]).median()
#     for p in (stats.norm(), stats.cauchy())
# )
# assert round(light, 1) == 4 and round(heavy, 1) == 0.5
# ```
#
# </details>
