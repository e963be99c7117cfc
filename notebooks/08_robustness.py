# %% [markdown]
# # Robustness: what if the prior is wrong?
#
# Nobody knows their prior exactly. If its distribution function is off by at most $\varepsilon$,
# how far off can the posterior's be?
#
# **The published result** (Singh and Xie 2012, Section 5). For a Bayes posterior, by nearly 1,
# however small $\varepsilon$ is. But combine by the *uniform link*, $wH_1 + (1 - w)H_2$, and
# Theorem 5.1 bounds the CD posterior's error by
#
# $$\frac{w}{1 - w}\,\varepsilon + \delta \quad (w \le \tfrac12), \qquad
# \varepsilon + \frac{1 - w}{w}\,\delta \quad (w \ge \tfrac12),$$
#
# where $\varepsilon$ bounds the error in the prior's distribution function $H_1$, and $\delta$
# that in the data's, $H_2$. The paper's introduction has $1 - \varepsilon$ in the denominator, a
# slip.
#
# The section gives no numbers, so the settings here are ours. The prior is $N(0, 1)$ throughout.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd
from confdist.robustness import error_bound, least_spread_weight

# %% tags=["parameters"]
estimate = 4.5  # the data's estimate, in conflict with the prior
se = 0.5  # its standard error
prior_error = 0.01  # ε
data_error = 0.005  # δ
weight = 0.3  # the prior's weight w in the uniform link
level = 0.95  # of the intervals

# %%
run = compendium.start("robustness", globals())
prior, data = cd.normal(0, 1), cd.normal(estimate, se)


def robust(sources, w=weight):
    return cd.combine(sources, link="uniform", weights=[w, 1 - w])


def bayes_posterior(y):
    return stats.norm(y / (1 + se**2), se / np.hypot(1, se))


# %% [markdown]
# ## A tiny change that moves Bayes all the way
#
# Cut off the top $\varepsilon$ of the prior. No probability changes by more than $\varepsilon$, so
# an expert could hardly tell the two priors apart. But the Bayes posterior is cut at the same
# point, and if the data lie beyond it, nearly all of the posterior has to move.

# %%
cut = stats.norm.isf(prior_error)
cut_prior = stats.truncnorm(-np.inf, cut)
bayes = bayes_posterior(estimate)
cut_bayes = stats.truncnorm(-np.inf, (cut - bayes.mean()) / bayes.std(), *bayes.args)
bayes_weights = [1, 1 / se]

pairs = {
    "Prior": [prior, cut_prior],
    "Bayes posterior": [bayes, cut_bayes],
    "Normal link": [cd.combine([p, data], weights=bayes_weights) for p in (prior, cut_prior)],
    "Uniform link": [robust([p, data]) for p in (prior, cut_prior)],
}

# %%
x = np.union1d(np.linspace(min(-3, estimate - 4 * se), max(3, estimate + 4 * se), 2001), cut)
moved = pd.Series({name: np.abs(a.cdf(x) - b.cdf(x)).max() for name, (a, b) in pairs.items()})

assert np.isclose(moved["Prior"], prior_error)
assert np.isclose(moved["Bayes posterior"], bayes.sf(cut))
assert moved["Normal link"] >= bayes.sf(cut) - 1e-12
assert moved["Uniform link"] <= error_bound(weight, prior_error) + 1e-12
run.record(moved=moved)
run.table(moved.to_frame("largest change in the distribution function"))

# %%
fig, axes = plt.subplots(1, 4, figsize=(10, 2.9), sharey=True)
for ax, (name, (whole, truncated)) in zip(axes, pairs.items(), strict=True):
    ax.plot(x, whole.cdf(x), label="Whole prior")
    ax.plot(x, truncated.cdf(x), "--", label="Cut prior")
    ax.set(title=name, xlabel="θ")
axes[0].set_ylabel("Distribution function")
axes[0].legend(loc="lower right", handlelength=1.5)
run.figure(fig, "truncation", alt="The effect of cutting the prior's tail on three posteriors.")

# %% [markdown]
# The normal link is at least as fragile as Bayes, because $\Phi^{-1}$ blows up small changes in a
# tail. The uniform link adds the probabilities as they are.
#
# ## The bound is sharp
#
# The errors move $wH_1 + (1 - w)H_2$ by at most $w\varepsilon + (1 - w)\delta$. The CD posterior
# is $G_c$ of that sum, where $G_c$ is the distribution function of the same sum of two uniforms.
# Its density is a trapezoid of height $1/\max(w, 1 - w)$, and that height times the movement is
# the bound. To come close to it, make both errors peak in the same direction where $G_c$ is
# steepest: centre both sources at 0, and shift each by just its allowance.


# %%
def shifted(sign):
    shifts = stats.norm.ppf((1 + np.array([prior_error, data_error])) / 2)
    return [cd.normal(sign * shift * sd, sd) for shift, sd in zip(shifts, [1, se], strict=True)]


w = np.linspace(0.02, 0.98, 25)
bound = error_bound(w, prior_error, data_error)
attained = np.array([robust(shifted(-1), v).cdf(0) - robust(shifted(1), v).cdf(0) for v in w])

assert (attained <= bound + 1e-12).all()
assert (attained >= bound * (1 - max(prior_error, data_error))).all()

# %%
fig, ax = plt.subplots(figsize=(6, 3.4))
ax.plot(w, bound, label="Theorem 5.1")
ax.plot(w, attained, "o", markersize=4, label="Shifted sources")
ax.set(xlabel="The prior's weight w", ylabel="Error in the CD posterior", ylim=(0, None))
ax.legend()
run.figure(fig, "bound", alt="Shifted sources attain the bound on both sides of w = 1/2.")

# %%
run.record(bound=error_bound(weight, prior_error, data_error))
run.say(
    f"At w = {weight:g} the bound is {error_bound(weight, prior_error, data_error):.4f}. "
    f"At every weight tried, the shifted sources reach at least {min(attained / bound):.1%} of it."
)

# %% [markdown]
# ## Choosing w
#
# The paper suggests weights inverse to the standard deviations, or the $w$ that makes the CD
# posterior least spread out. We measure spread by the interval's length.


# %%
def length(y, w):
    return np.ptp(robust([prior, cd.normal(y, se)], w).interval(level))


fig, ax = plt.subplots(figsize=(7, 3.6))
trial_weights = np.linspace(0.001, 0.999, 81)
for share, line, size in (0, "-", 7), (0.5, "--", 11), (1, ":", 7):
    y = share * estimate
    best = least_spread_weight(prior, cd.normal(y, se), level)
    lengths = [length(y, v) for v in trial_weights]
    assert length(y, best) <= min(lengths) * 1.001
    (curve,) = ax.plot(trial_weights, lengths, line, label=f"Estimate {y:zg}")
    ax.plot(best, length(y, best), "o", color=curve.get_color(), ms=size, fillstyle="none")
ax.plot([], [], "o", color="black", fillstyle="none", label="Least spread")
ax.set(xlabel="The prior's weight w", ylabel=f"Length of the {100 * level:g}% interval")
fig.legend(loc="outside right center")
run.figure(fig, "least_spread", alt="Interval length against w, with each minimum marked.")

# %% [markdown]
# Under conflict the shortest interval comes from all but ignoring the wider source. And a weight
# that looks at the data is outside the [coverage theorem](07_coverage_theorem.ipynb). What does
# that cost? When the prior is right, coverage is the Bayes posterior probability of the interval,
# averaged over the estimate's marginal distribution, so we can integrate instead of simulating.

# %%
nodes, mass = np.polynomial.legendre.leggauss(24)
estimates = 2.5 * (nodes + 1) * np.hypot(1, se)  # by symmetry, only the positive half
mass *= stats.norm.pdf(estimates, scale=np.hypot(1, se))


def performance(choose):
    sources = [[prior, cd.normal(y, se)] for y in estimates]
    low, high = np.transpose([robust(pair, choose(*pair)).interval(level) for pair in sources])
    covered = bayes_posterior(estimates).cdf(high) - bayes_posterior(estimates).cdf(low)
    return np.average([covered, high - low], axis=1, weights=mass)


# %%
rules = {
    f"Fixed at {weight:g}": lambda *_: weight,
    "Inverse standard deviations": lambda *_: se / (1 + se),
    "Least spread": lambda *pair: least_spread_weight(*pair, level),
}
choices = pd.DataFrame(
    {k: performance(rule) for k, rule in rules.items()}, ["coverage", "mean length"]
).T

assert np.allclose(choices.coverage.iloc[:2], level, atol=0.002)
assert choices["mean length"].iloc[2] <= choices["mean length"].min() * 1.001
run.record_table("choices", choices)
run.table(choices, digits={"coverage": 3, "mean length": 2})

# %% [markdown]
# ## Every link under conflict
#
# Now move the estimate away from the prior, and follow each link's interval. The uniform link has
# the weight $w$, and the others their defaults. [Notebook 7](07_coverage_theorem.ipynb) defines
# the links.

# %%
links = {
    "Normal": lambda sources: cd.combine(sources),
    "Laplace": lambda sources: cd.combine(sources, link="laplace"),
    "Fisher": lambda sources: cd.combine(sources, link="fisher"),
    "Uniform": robust,
}
reach = max(abs(estimate), 6 * np.hypot(1, se))
ys = np.linspace(-reach, reach, 41)
limits = {
    name: np.array([link([prior, cd.normal(y, se)]).interval(level) for y in ys])
    for name, link in links.items()
}

assert np.allclose(limits["Normal"].T, bayes_posterior(ys).interval(level), atol=1e-5)
for name in "Normal", "Laplace", "Uniform":
    assert np.allclose(limits[name], -limits[name][::-1, ::-1], atol=1e-4)  # no favoured side

if run.at_defaults:  # The lengths in agreement (the middle of ys) and in conflict (its top).
    calm, strained = ({k: np.ptp(v[i]) for k, v in limits.items()} for i in (len(ys) // 2, -1))
    assert strained["Laplace"] < calm["Laplace"] / 2
    assert limits["Uniform"][-1, 0] < 0 < reach < limits["Uniform"][-1, 1]
    assert limits["Fisher"][0, 1] > 0 and limits["Fisher"][-1, 1] > reach

# %%
fig, axes = plt.subplots(1, 4, figsize=(10, 3.4), sharey=True)
for ax, (name, ends) in zip(axes, limits.items(), strict=True):
    ax.fill_between(ys, *ends.T, alpha=0.35, label=f"{100 * level:g}% interval")
    ax.plot(ys, ys, ":", color=compendium.COLORS[1], label="Data's estimate")
    ax.axhline(0, color="black", linestyle="--", linewidth=1, label="Prior's centre")
    ax.set(title=f"{name} link", xlabel="The data's estimate")
axes[0].set_ylabel("θ")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
run.figure(fig, "conflict", alt="Each link's interval as the estimate moves away from the prior.")

# %%
rows = {f"{name} link": link([prior, data]).interval(level) for name, link in links.items()}
conflict = pd.DataFrame({"Data alone": data.interval(level), **rows}, ["low", "high"]).T
run.record_table("conflict", conflict)
run.say(f"With the estimate at {estimate:g}, the intervals are:")
run.table(conflict, digits=2)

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
# The bound is on probabilities, not on limits. Where the CD posterior is nearly flat, a small
# change in probability can still move a limit a long way. And prefer a weight fixed beforehand:
# only that keeps the coverage exact.
#
# ## Things to try
#
# - Set `prior_error = 1e-6`. How large must `estimate` be to move Bayes by 0.99?
# - Set `weight = 0.02`. Once $w$ is small enough, the interval lets go of a distant prior. Find
#   the threshold from the trapezoid: the prior's side holds the mass $w/\{2(1 - w)\}$.
# - Try `cd.combine([stats.cauchy(), data])`, and move the estimate far out. How much of the normal
#   link's compromise is left when the prior has heavy tails?
