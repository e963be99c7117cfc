# %% [markdown]
# # Robustness: what if the prior is a little wrong?
#
# Nobody knows their prior exactly, least of all far out in its tails. If the prior is a little
# wrong, is the posterior only a little wrong? A method for which the answer is yes is called
# **robust**.
#
# Singh and Xie (2012, Section 5) show that the Bayes posterior is not robust in this sense, and
# that a CD posterior with the uniform link is. We build both results, and see what the robustness
# costs. The paper gives no numbers, so the settings are ours: the prior for $\theta$ is $N(0, 1)$,
# and the data give a normal estimate with a known standard error.

# %% tags=["parameters"]
estimate = 4.5  # the data's estimate of θ
se = 0.5  # its standard error; needs se > 0
prior_error = 0.01  # ε, the largest error in the prior's H₁; needs 0 <= prior_error < 1
data_error = 0.005  # δ, the largest error in the data's H₂; needs 0 <= data_error < 1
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

run = compendium.start("robustness", globals())
blue, orange, green = compendium.COLORS[:3]

# %% [markdown]
# ## A small change in the prior can move Bayes a long way
#
# We measure the difference between two distributions by the largest vertical gap between their
# distribution functions. It runs from 0, when they are the same, to 1, when they do not overlap.
#
# Make a second prior by cutting off the first one's upper tail, of probability $\varepsilon$, and
# rescaling what is left. The gap between the two priors is $\varepsilon$. If that is 1%, an expert
# could hardly say which of them describes their beliefs.
#
# Bayes' formula multiplies the prior by the likelihood, so where the prior is zero the posterior is
# zero too. The second posterior is therefore the first one, cut off at the same point.


# %%
def bayes_posterior(y):  # as in notebook 1, for the prior N(0, 1) and an estimate y
    return stats.norm(y / (1 + se**2), se / np.sqrt(1 + se**2))


def cut_off(normal, point):
    mean, sd = normal.mean(), normal.std()
    return stats.truncnorm(-np.inf, (point - mean) / sd, mean, sd)


whole_prior, bayes = stats.norm(0, 1), bayes_posterior(estimate)
cut = whole_prior.ppf(1 - prior_error)
cut_prior, cut_bayes = cut_off(whole_prior, cut), cut_off(bayes, cut)

# %% tags=["hide-input"]
# Figure: the prior and the Bayes posterior, whole and cut
x = np.linspace(min(-3, estimate - 4 * se), max(3, estimate + 4 * se), 2001)
x = np.union1d(x, [cut] if prior_error else [])


def show_change(pairs, name, alt):
    """Draw each pair of distribution functions, and return the largest gaps."""
    fig, axes = plt.subplots(1, 2, figsize=(7, 3.2), sharey=True)
    gaps = {title: np.abs(a.cdf(x) - b.cdf(x)).max() for title, (a, b) in pairs.items()}
    for ax, (title, (whole, truncated)) in zip(axes, pairs.items(), strict=True):
        ax.plot(x, whole.cdf(x), label="With the whole prior")
        ax.plot(x, truncated.cdf(x), "--", label="With the cut prior")
        ax.set(title=f"{title}: gap {gaps[title]:.3f}", xlabel="θ")
    axes[0].set_ylabel("Distribution function")
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    run.figure(fig, name, alt=alt)
    return gaps


moved = show_change(
    {"Prior": [whole_prior, cut_prior], "Bayes posterior": [bayes, cut_bayes]},
    "truncation",
    "The two priors' distribution functions, and those of the two Bayes posteriors.",
)

# %% [markdown]
# The gap between the posteriors is the probability that the first one gave to values above the cut.
# When the data point well beyond the cut, that is nearly all of it. So however small $\varepsilon$
# is, some data will make the gap nearly 1.
#
# ## The uniform link
#
# The normal link has the same weakness. It works with $\Phi^{-1}(H_1)$, and when $H_1$ changes from
# 0.99 to 1, that score changes from 2.3 to infinity. A robust link must not magnify small changes
# in a tail. The uniform link of [notebook 4](04_coverage_theorem.ipynb) does not, because it
# averages the two distribution functions as they are:
#
# $$g_c = wH_1 + (1 - w)H_2.$$
#
# As always, we then apply $G_c$, the distribution function of this average when $H_1$ and $H_2$ are
# independent uniforms. The average's density is a trapezoid. It rises in a straight line, stays
# flat between $w$ and $1 - w$, and falls again.


# %%
def uniform_link(u1, u2, w):
    corner = min(w, 1 - w)
    return stats.trapezoid.cdf(w * u1 + (1 - w) * u2, corner, 1 - corner)


def robust(sources, w=weight):  # the same, by the library
    return cd.combine(sources, link="uniform", weights=[w, 1 - w])


prior, data = cd.normal(0, 1), cd.normal(estimate, se)
by_hand = uniform_link(stats.norm.cdf(1), stats.norm.cdf(1, estimate, se), weight)
run.compare({"CD posterior at θ = 1": (by_hand, robust([prior, data]).cdf(1))})

# %% [markdown]
# Now we cut the prior again, and see how far each link's CD posterior moves.

# %%
pairs = {
    "Normal link": [cd.combine([p, data], weights=[1, 1 / se]) for p in (prior, cut_prior)],
    "Uniform link": [robust([p, data]) for p in (prior, cut_prior)],
}

# %% tags=["hide-input"]
# Figure: the two CD posteriors, whole and cut
moved |= show_change(pairs, "links", "Each link's CD posterior, with the whole and the cut prior.")
run.record(moved=moved)

# %% [markdown]
# The normal link moves at least as far as Bayes did. The uniform link's two curves stay close
# together if $\varepsilon$ is small, wherever the data lie.
#
# ## How far can it move?
#
# That was one change to the prior. The paper's **Theorem 5.1** covers every change, and lets the
# data's CD be wrong too. Suppose that $H_1$ is nowhere wrong by more than $\varepsilon$, and $H_2$
# by no more than $\delta$. The proof has two steps.
#
# 1. The average $g_c$ is wrong by at most $w\varepsilon + (1 - w)\delta$.
# 2. $G_c$ can magnify that error by no more than its steepest slope. That slope is the height of
#    the trapezoid, $1/\max(w, 1 - w)$.
#
# So the CD posterior is nowhere wrong by more than
#
# $$\frac{w\varepsilon + (1 - w)\delta}{\max(w, 1 - w)}.$$
#
# This holds whatever the data are. If the data's CD is exact and $w \le \tfrac12$, the bound is
# $\varepsilon w/(1 - w)$, so the posterior's error is no larger than the prior's. (The paper's
# introduction misprints this denominator as $1 - \varepsilon$.)
#
# Could the bound be made smaller? We try to reach it. Centre both sources near 0. At $\theta = 0$
# their average is then near ½, on the flat top of the trapezoid, where $G_c$ is steepest. Shift the
# prior until its distribution function there changes by $\varepsilon$, and the data's until it
# changes by $\delta$, both in the same direction.

# %%
bound = (weight * prior_error + (1 - weight) * data_error) / max(weight, 1 - weight)

# Moving a normal from −d to +d standard deviations changes its height at 0 by 2Φ(d) − 1.
d1, d2 = stats.norm.ppf([(1 + prior_error) / 2, (1 + data_error) / 2])
before = robust([cd.normal(-d1, 1), cd.normal(-d2 * se, se)])
after = robust([cd.normal(d1, 1), cd.normal(d2 * se, se)])
reached = before.cdf(0) - after.cdf(0)

# %% tags=["hide-input"]
# The bound, and the error that the shifts reach
run.say(f"The bound is {bound:.5f}, and the shifts move the CD posterior by {reached:.5f}.")
run.record(bound=bound)

# %% [markdown]
# For small errors the bound is reached, or very nearly, so no better one is possible. Note that it
# limits the change in a probability. Where the CD posterior is nearly flat, a small change in
# probability can still move the end of an interval a long way.
#
# ## What robustness looks like
#
# When the estimate lies far out in the prior's tail, we say that the two sources **conflict**.
# Bayes then settles between them, and is as sure of itself as ever. In a strong conflict, it
# settles on values that neither source finds likely. The uniform link keeps some probability near
# each source. The smaller $w$ is, the less of it stays with the prior.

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
# We can follow all four links of notebook 4 in the same way, as the estimate moves away from the
# prior. The uniform link has the weight $w$, and the others have the library's default weights.
# Those are one over the standard deviations for the normal link, and equal for the Laplace and
# Fisher links.

# %%
links = {
    "Normal": lambda sources: cd.combine(sources),
    "Laplace": lambda sources: cd.combine(sources, link="laplace"),
    "Fisher": lambda sources: cd.combine(sources, link="fisher"),
    "Uniform": robust,
}
ys = np.linspace(-reach, reach, 41)  # estimates, from far below the prior to far above it
limits = {
    name: np.array([link([prior, cd.normal(y, se)]).interval(level) for y in ys])
    for name, link in links.items()
}

# %% tags=["hide-input"]
# Figure and table: the four intervals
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
run.record_table("conflict", conflict.rename_axis("method"))

# %% [markdown]
# - The **normal** link is Bayes here. Its interval has the same length whatever the conflict.
# - The **Laplace** link also settles between the sources, and its interval even gets shorter.
# - **Fisher's** link treats the two sides differently, and leans towards whichever source is
#   higher. As notebook 4 showed, one source alone can reject a value as too low, but it takes both
#   to reject one as too high.
# - The **uniform** link stretches to reach both sources, unless one has very little weight. This is
#   the price of its robustness: it reports a conflict as a long interval.
#
# So a short interval does not show that the sources agree, and we should check that separately. Any
# result of `cd.combine` has a p-value for their agreement, the `conflict` of
# [notebook 3](03_expert_opinion_trial.ipynb). It is small when they disagree. For two normal
# sources it is the usual test that two estimates have the same mean.

# %%
difference = estimate / np.sqrt(1 + se**2)  # from the prior's centre, in standard errors
agreement = 2 * stats.norm.sf(abs(difference))
run.compare({"p-value for agreement": (agreement, robust([prior, data]).conflict)}, digits=5)

# %% [markdown]
# ## Choosing the weight
#
# The paper makes two suggestions for $w$. One is to weight each source by one over its standard
# deviation, as in notebook 1. The other is to choose the $w$ that makes the CD posterior least
# spread out, which we take to mean the shortest interval. But that $w$ depends on the estimate, and
# notebook 4 warned against weights that depend on the data. Does it cost coverage?
#
# We can find out without simulating. Suppose that the prior is right. Once the estimate is known,
# the chance that an interval contains $\theta$ is that interval's Bayes posterior probability. The
# coverage is the average of this chance over the estimates that can occur, which are distributed as
# $N(0, 1 + \text{se}^2)$. By symmetry we need only the positive ones.

# %%
spread = np.sqrt(1 + se**2)
nodes, widths = np.polynomial.legendre.leggauss(24)  # a rule for integrating from −1 to 1
estimates = 2.5 * (nodes + 1) * spread  # from 0 to 5 standard deviations
chances = widths * stats.norm.pdf(estimates, 0, spread)


def coverage_and_length(choose_weight):
    pairs = [[prior, cd.normal(y, se)] for y in estimates]
    low, high = np.transpose([robust(pair, choose_weight(pair)).interval(level) for pair in pairs])
    covered = bayes_posterior(estimates).cdf(high) - bayes_posterior(estimates).cdf(low)
    return np.average([covered, high - low], axis=1, weights=chances)


def least_spread(pair):
    return cd.robustness.least_spread_weight(*pair, level)  # searches over w


rules = {
    f"Fixed at {weight:g}": coverage_and_length(lambda pair: weight),
    "Inverse standard deviations": coverage_and_length(lambda pair: 1 / (1 + 1 / se)),
    "Least spread": coverage_and_length(least_spread),
}

# %% tags=["hide-input"]
# Table: coverage and length under each rule
choices = pd.DataFrame(rules, ["coverage", "mean length"]).T.rename_axis("weight")
run.table(choices, digits={"coverage": 3, "mean length": 2})
run.record_table("choices", choices)

# %% [markdown]
# The first two rules are fixed before the data are seen, and have the stated coverage. The third
# gives the shortest intervals, but it has no such guarantee, and the table shows what that does to
# its coverage. Choose the weight beforehand.
#
# ## The case for Bayes
#
# We have just made four different intervals from one prior and one estimate, and other weights
# would give more. Singh and Xie end their paper (Section 7) by granting that this is a weakness,
# and by listing what Bayes does better.
#
# - **Bayes gives one answer.** Once the prior and the likelihood are chosen, nothing is left to
#   choose. A CD posterior also needs a link and weights, and the coverage theorem cannot choose
#   them for us, since it holds for all of them.
# - **Bayes answers every question at once.** A joint posterior gives a distribution for any
#   function of the parameters. A CD posterior is for one chosen parameter, and a new question needs
#   a new prior and a new CD.
# - **Bayes has short cuts too**, such as Boos and Monahan's in
#   [notebook 2](02_laplace_signed_rank.ipynb), although they are usually right only in large
#   samples.
#
# So if you believe a full model and a prior for all its parameters, Bayes' formula is the natural
# tool. The CD posterior is for when your prior knowledge is about one parameter, and you would
# have to invent the rest.
#
# ## What we learnt
#
# A tiny error in a prior's tail can change a Bayes posterior completely, and the normal link is no
# safer. With the uniform link, the error in the result is bounded by the errors in the sources. In
# return, its intervals are long when prior and data conflict. Whichever link you use, fix it and
# its weights beforehand, and check for conflict.

# %% [markdown]
# ## Things to try
#
# **1.** Cut only one millionth off the prior. How large must the estimate be for the gap between
# the two Bayes posteriors to reach 0.99?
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
# **2.** Let the estimate be 20. If $w$ is small enough, the uniform link's 95% interval no longer
# reaches back to the prior. Use the trapezoid to find how small.
#
# <details><summary>Solution</summary>
#
# Between the sources $H_1 = 1$ and $H_2 = 0$, so their average is $w$. The trapezoid's area up to
# $w$ is $w/\{2(1 - w)\}$, and this is the probability that stays near the prior. It is below 0.025
# when $w < 1/21$.
#
# ```python
# distant = [prior, cd.normal(20, se)]
# assert robust(distant, 1 / 20).interval().low < 3
# assert robust(distant, 1 / 22).interval().low > 17
# ```
#
# </details>
#
# **3.** Another defence against conflict is a prior with long tails. Combine `stats.cauchy()` with
# an estimate of 20, by the normal link. A Cauchy has no standard deviation, so keep the normal
# prior's weight. How far does this prior pull the median down?
#
# <details><summary>Solution</summary>
#
# Not far. The Cauchy's normal score at 20 is only 2.1, so it pulls the median down by about half a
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
#
# **4.** Plot the length of the uniform link's interval against $w$. Which weight gives the shortest
# interval when the sources conflict, and why is that a poor choice?
#
# <details><summary>Solution</summary>
#
# A weight near 0, which all but ignores the wider source. The rule gets its short interval by
# hiding the conflict.
#
# ```python
# shares = np.linspace(0.001, 0.999, 81)
# lengths = [np.ptp(robust([prior, data], w).interval()) for w in shares]
# plt.plot(shares, lengths)
# assert shares[np.argmin(lengths)] < 0.02 and least_spread([prior, data]) < 0.02
# ```
#
# </details>
