# %% [markdown]
# # The coverage theorem: why a CD posterior's intervals can be trusted
#
# Imagine many studies. In each one, the true parameter $\theta$ is drawn from the prior, and then
# the data are drawn given $\theta$. A Bayesian's 95% intervals contain the true value in 95% of
# these studies. Does a CD posterior, which never uses Bayes' formula, do the same?
#
# Singh and Xie (2012, Theorem 4.1) prove that it does, for any link and with any nuisance
# parameters. We go through the proof, see it in a simulation, and then find out what happens when
# each of its three assumptions fails.

# %% tags=["parameters"]
n = 5  # size of the normal samples; needs n >= 2
prior_sd = 1.0  # τ, in units of the sample mean's true standard error; needs prior_sd > 0
wrong_prior_shift = 1.5  # how far a mistaken prior is off centre, in units of τ
rank_n = 18  # size of the Laplace samples for the signed-rank source; needs rank_n >= 2
bootstrap_n = 15  # size of the skewed samples for the bootstrap sources; needs bootstrap_n >= 3
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 100000  # simulated studies with normal samples; needs replicates >= 1
# Simulated studies for the other sources; needs slow_replicates >= 1; sets the replicates
slow_replicates = 2000
seed = 1  # of the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup, and the layout of the tables
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

import compendium
import confdist as cd

run = compendium.start("coverage_theorem", globals())
orange, pink = compendium.COLORS[1], compendium.COLORS[3]


def report(name, label, rows, count):
    """Show rows of percentages from `count` studies, and record them with their errors."""
    table = pd.DataFrame(rows).T.rename_axis(label)
    errors = np.sqrt(table * (100 - table) / count)
    run.table(table, digits=1)
    run.say(
        f"These are percentages of {count:,} studies. The simulation's standard error for a "
        f"coverage of {100 * level:g}% is {100 * np.sqrt(level * (1 - level) / count):.2f}."
    )
    run.record_table(name, table.join(errors.add_suffix("_se")))


# %% [markdown]
# ## The proof
#
# As before, $H_1$ is the prior's distribution function and $H_2$ is the data's confidence
# distribution (CD). We follow their heights at the true value, $U_1 = H_1(\theta)$ and
# $U_2 = H_2(\theta)$, from study to study.
#
# 1. **$U_1$ is uniform**, because $\theta$ is drawn from the prior.
# 2. **$U_2$ is uniform, and independent of $U_1$.** A CD is uniform at the true value whatever that
#    value is, and whatever the nuisance parameters are. So knowing $\theta$ tells us nothing about
#    $U_2$. But $U_1$ is just a function of $\theta$, so it tells us nothing about $U_2$ either.
# 3. **Their combination is uniform.** In general, a link is any fixed function $g_c(u_1, u_2)$ that
#    rises in both arguments. Let $G_c$ be the distribution function of $g_c$ at two independent
#    uniforms, and suppose that it is continuous. The CD posterior is
#    $H_c = G_c\big(g_c(H_1, H_2)\big)$. At the true value this is a random variable put into its
#    own distribution function, so it is uniform.
#
# The 95% interval contains $\theta$ exactly when $H_c(\theta)$ is between 0.025 and 0.975. For a
# uniform, that has probability 0.95, and the proof is complete.
#
# ## The proof in a simulation
#
# Step 2 is the surprising one, since $U_1$ and $U_2$ both involve the same $\theta$. So we give it
# a hard test. The prior is $N(0, \tau^2)$, and each study estimates $\theta$ by the mean of $n$
# normal observations. The true standard error of that mean is a nuisance parameter. It is typically
# 1, but we make it vary, and be larger when $\theta$ is larger.

# %%
rng = np.random.default_rng(seed)
theta = rng.normal(0, prior_sd, replicates)  # one true value for each study
true_se = np.exp(0.5 * theta / prior_sd + 0.5 * rng.normal(size=replicates))
estimate = rng.normal(theta, true_se)
se = true_se * np.sqrt(rng.chisquare(n - 1, replicates) / (n - 1))  # as estimated from the sample

# %% [markdown]
# The analyst knows nothing of how the standard error arose, and uses Student's $t$. The link is the
# normal one of [notebook 1](01_normal_mean.ipynb), with weights planned before the study: $1/\tau$
# for the prior, and for the data 1, which is one over the typical standard error. In the code,
# `ndtr` is SciPy's name for $\Phi$, and `ndtri` is $\Phi^{-1}$.

# %%
u1 = ndtr(theta / prior_sd)
u2 = stats.t.cdf((theta - estimate) / se, n - 1)
w1, w2 = planned = [1 / prior_sd, 1]
combined = ndtr((w1 * ndtri(u1) + w2 * ndtri(u2)) / np.sqrt(w1**2 + w2**2))
missed = np.abs(combined - 0.5) > level / 2

# %% tags=["hide-input"]
# Figure: the two uniforms, and their combination
fig, (square, flat) = plt.subplots(1, 2, figsize=(7, 3.4))
for chosen in ~missed[:2000], missed[:2000]:
    square.plot(u1[:2000][chosen], u2[:2000][chosen], ".", markersize=3)
square.set(title="The sources are independent", xlabel="Prior, $U_1$", ylabel="Data, $U_2$")
bins = np.linspace(0, 1, 41)
flat.hist([combined[~missed], combined[missed]], bins, density=True, stacked=True, rwidth=0.85)
flat.set(title="Their combination is uniform", xlabel="$H_c$ at the true θ", ylabel="Density")
run.figure(fig, "proof", alt="Points fill the unit square evenly, and the misses cut two corners.")

# %% [markdown]
# Each point on the left is one study; we draw no more than 2,000. The points fill the square
# evenly, as independent uniforms should. A study is orange if its interval misses. That happens in
# two corners of the square: where $U_1$ and $U_2$ together are too low, and where they are too
# high.
#
# ## Four links
#
# Since the points are spread evenly, the chance of landing in any part of the square is that part's
# area. For a 95% interval, a link cuts off two parts with an area of 0.025 each. It chooses only
# their shape. These four links are the ones that we will use.
#
# | Link | It adds, with weights | $g_c(u_1, u_2)$ |
# |---|---|---|
# | normal | normal scores | $w_1\Phi^{-1}(u_1) + w_2\Phi^{-1}(u_2)$ |
# | Laplace | Laplace scores, as in notebook 2 | $w_1 F_0^{-1}(u_1) + w_2 F_0^{-1}(u_2)$ |
# | uniform | the probabilities themselves | $w_1 u_1 + w_2 u_2$ |
# | Fisher | their logarithms | $w_1\log u_1 + w_2\log u_2$ |
#
# The library knows each link's $G_c$. Its function `cd.combine_scores` does the work of
# `cd.combine` on whole arrays, taking and returning normal scores. We apply it to every point of a
# grid over the square, and shade the points where the value $\theta$ would be rejected, that is,
# left out of the interval.


# %%
def link_at(u1, u2, link, weights=planned):
    return ndtr(cd.combine_scores(ndtri([u1, u2]), weights, link))


side = np.linspace(0.0001, 0.9999, 201)
links = ["normal", "Laplace", "uniform", "Fisher"]
across, up = np.reshape(np.meshgrid(side, side), (2, -1))
heights = {name: link_at(across, up, name.lower()).reshape(201, 201) for name in links}

# %% tags=["hide-input"]
# Figure: each link's rejection regions in the unit square
fig, axes = plt.subplots(2, 2, figsize=(5.6, 6.1), sharex=True, sharey=True)
for ax, (name, height) in zip(axes.flat, heights.items(), strict=True):
    ax.contourf(side, side, height, [-1, (1 - level) / 2], colors=orange)
    ax.contourf(side, side, height, [(1 + level) / 2, 2], colors=pink)
    ax.set(title=f"{name.capitalize()} link", xlabel="Prior, $U_1$", ylabel="Data, $U_2$")
    ax.set(xlim=(0, 1), ylim=(0, 1), xticks=[0, 0.5, 1], yticks=[0, 0.5, 1], aspect=1)
    ax.spines[:].set(visible=True, color="0.8", zorder=0)
    ax.label_outer()
ax.fill([], [], color=orange, label="θ is below the interval (bottom left)")
ax.fill([], [], color=pink, label="θ is above the interval (top right)")
fig.legend(loc="outside upper center")
run.figure(fig, "rejection_regions", alt="Four links cut corners of equal area from the square.")

# %% [markdown]
# Look at whether the shading runs along an edge of the square. If it does, one source that is
# extreme enough can reject a value by itself, whatever the other says. That is so for the normal
# and Laplace links, whose shading runs the whole length of each edge, though it gets too thin to
# see. The uniform link cuts straight across each corner, so with similar weights it rejects a value
# only when both sources speak against it. Fisher's link behaves in the first way at the bottom
# left, and in the second way at the top right.
#
# Now we count the misses among our simulated studies. Here and in later notebooks, **left** is the
# percentage of intervals that lie wholly to the left of the true value, **right** is the percentage
# wholly to its right, and **center** is the coverage. These words say where the interval lies, not
# where the study is in the square: the studies in the top right corner are the ones that miss on
# the left.
#
# The theorem is for any link, so we add two more: a sum of scores from the logistic distribution,
# and $\max(u_1, u_2)$, which is no sum.


# %%
def tail_errors(at_truth):
    left, right = np.mean(at_truth > (1 + level) / 2), np.mean(at_truth < (1 - level) / 2)
    return 100 * pd.Series({"left": left, "center": 1 - left - right, "right": right})


by_link = {name: link_at(u1, u2, name.lower()) for name in links}
by_link["logistic"] = link_at(u1, u2, stats.logistic())
by_link["maximum"] = link_at(u1, u2, np.maximum, weights=[1, 1])

# %% tags=["hide-input"]
# Table: each link's misses
report("links", "link", {name: tail_errors(u) for name, u in by_link.items()}, replicates)

# %% [markdown]
# Every link has the stated coverage, up to the error of the simulation. All the rows use the same
# studies, so when one is a little high or low by chance, the others tend to be so too.
#
# Remember that this is an average over the prior, just as the Bayesian guarantee is. At one fixed
# $\theta$, the coverage is higher if the prior favours that value, and lower if it does not
# (exercise 1). Singh and Xie also offer a reading in which $\theta$ is never random. Let $H_1$ be
# the CD from an earlier study. Then $U_1$ is uniform over repeats of that study, the same proof
# applies, and the interval covers any fixed $\theta$ over repeats of both studies.
#
# ## When the assumptions fail
#
# Each step of the proof assumed something: that the prior is right, that the data's CD is exact,
# and that the link is fixed. We use the normal link, and break these one at a time.
#
# ### A wrong prior, and weights taken from the data
#
# Suppose that the analyst's prior is centred `wrong_prior_shift` standard deviations above the
# distribution that $\theta$ really comes from. Then $U_1$ is not uniform, and step 1 fails.

# %%
wrong = link_at(ndtr(theta / prior_sd - wrong_prior_shift), u2, "normal")

# %% [markdown]
# Step 3 fails in a less obvious way. It is natural to weight the data by one over their estimated
# standard error (SE). But then the link changes from sample to sample. When the SE comes out too
# small by chance, the $t$ statistic is too far from 0, and just then it gets extra weight.
#
# This is why `cd.combine`, when it chooses the weights itself, widens its result. It divides the
# combined normal score by a factor a little above 1, which depends on the SE's degrees of freedom,
# here $n - 1$. [The manual](../docs/combining.md) gives the rule.
#
# In our studies the true SE also grows with $\theta$, which would tie the weight to $U_1$ as well.
# To see the effect of estimating the SE alone, we rescale every study to have a true SE of 1. That
# does not change its $t$ statistic, so $U_2$ stays as it was.

# %%
weights = np.array([np.full(replicates, 1 / prior_sd), 1 / (se / true_se)])
estimated = link_at(u1, u2, "normal", weights)

factor = cd.links.widening(weights, [np.inf, n - 1])  # the prior's SD is known, so its df are ∞
widened = ndtr(ndtri(estimated) / factor)

# %% tags=["hide-input"]
# Table: the misses when an assumption fails
broken = {
    "Theorem 4.1": tail_errors(combined),
    "Wrong prior": tail_errors(wrong),
    "Weight 1/SE": tail_errors(estimated),
    "Weight 1/SE, widened": tail_errors(widened),
}
report("broken", "case", broken, replicates)

rules = {"fixed": combined, "1/SE": estimated, "default": widened}
covers = pd.Series({rule: tail_errors(u).center for rule, u in rules.items()}).rename_axis("weight")
covers_se = np.sqrt(covers * (100 - covers) / replicates)
run.record_table("weights", pd.DataFrame({"coverage": covers, "coverage_se": covers_se}))

# %% [markdown]
# The first row meets all the assumptions. A wrong prior drags the intervals towards itself, so they
# miss mostly on that side; a Bayes posterior suffers in the same way. The weight 1/SE costs some
# coverage when $n$ is small, and the widening is there to win it back.
#
# ### A CD that is only approximate
#
# Step 2 needs $U_2$ to be exactly uniform. We try three sources for which it is not.
#
# - The **signed-rank** CD of [notebook 2](02_laplace_signed_rank.ipynb), on Laplace samples. Its
#   only fault is that it moves in steps.
# - The **plain bootstrap** of a mean, which takes the distribution of the resampled means as the
#   CD. We give it a hard case, small samples from the skewed exponential distribution.
# - The **studentised bootstrap**, on the same samples. It resamples the $t$ statistic instead of
#   the mean, and so allows for the error in the SE. This is what `cd.bootstrap` does by default.
#
# The samples are scaled so that their mean has a true SE of 1, and the weights are the planned
# ones.


# %%
def study(source, errors, **options):
    """Draw θ from the prior for each row of errors, and count the CD posterior's misses."""
    prior, at_truth = cd.normal(0, prior_sd), []
    for truth, error in zip(rng.normal(0, prior_sd, len(errors)), errors, strict=True):
        posterior = cd.combine([prior, source(truth + error, **options)], weights=planned)
        at_truth.append(posterior.cdf(truth))
    return tail_errors(np.array(at_truth))


laplace = rng.laplace(0, np.sqrt(rank_n / 2), (slow_replicates, rank_n))
skewed = np.sqrt(bootstrap_n) * (rng.exponential(1, (slow_replicates, bootstrap_n)) - 1)
nearly = {
    "Signed rank": study(cd.signed_rank, laplace),
    "Plain bootstrap": study(cd.bootstrap, skewed, studentized=False, replicates=499, rng=rng),
    "Studentised bootstrap": study(cd.bootstrap, skewed, replicates=499, rng=rng),
}

# %% tags=["hide-input"]
# Table: the misses with approximate sources
report("approximate_sources", "source", nearly, slow_replicates)

# %% [markdown]
# A CD posterior inherits the faults of its source. Small steps do little harm. But a small
# exponential sample often has no large value, so the plain bootstrap's CD lies too low and is too
# narrow, and the intervals miss on the left. Studentising removes much of that error.
#
# ## What we learnt
#
# At the true value, the prior and the data's CD are independent uniforms, and any fixed link turns
# them into one uniform. So a CD posterior has the coverage of a Bayes posterior, on average over
# the prior, with no prior on the nuisance parameters. For that we need a prior that is right, an
# accurate CD, and weights that are fixed beforehand or allowed for.

# %% [markdown]
# ## Things to try
#
# **1.** Hold $\theta$ fixed at 0, then at 2, and then at 3 prior standard deviations from the
# prior's centre. How often does the normal link's 95% interval cover?
#
# <details><summary>Solution</summary>
#
# About 99%, 78% and 41% of the time. $U_1$ is now a constant, so the studies lie on one vertical
# line in the square. Near the square's edge, much of that line is shaded.
#
# ```python
# lines = [np.full(replicates, ndtr(distance)) for distance in (0, 2, 3)]
# covers = [tail_errors(link_at(line, u2, "normal")).center for line in lines]
# assert np.allclose(covers, [99.4, 78.0, 41.0], atol=0.6)
# ```
#
# </details>
#
# **2.** All the links cover, so length can decide among them. Take the SE as known to be 1. Which
# link gives the shortest intervals, on average over the estimates? Across studies, these are
# $N(0, \tau^2 + 1)$.
#
# <details><summary>Solution</summary>
#
# The normal link, which gives the Bayes posterior here. The others are 2% to 7% longer.
#
# ```python
# estimates = stats.norm(0, np.sqrt(prior_sd**2 + 1)).ppf((np.arange(100) + 0.5) / 100)
# pairs = [[cd.normal(0, prior_sd), cd.normal(y, 1)] for y in estimates]
# normal, *others = (
#     np.mean([np.ptp(cd.combine(pair, link).interval()) for pair in pairs])
#     for link in ("normal", "laplace", "uniform", "fisher")
# )
# assert all(1.02 < length / normal < 1.07 for length in others)
# ```
#
# </details>
#
# **3.** Work out the rejection regions of the link $\max(u_1, u_2)$, and draw them.
#
# <details><summary>Solution</summary>
#
# The larger of two uniforms is below $t$ with probability $G_c(t) = t^2$. So one region is a small
# square at the origin, and the other is a thin strip along the top and right edges.
#
# ```python
# by_hand = np.maximum(u1, u2) ** 2
# rejected = np.abs(by_hand - 0.5) > 0.475
# plt.plot(u1[rejected], u2[rejected], ",")
# assert np.allclose(by_hand, by_link["maximum"], atol=1e-3)
# ```
#
# </details>
#
# **4.** Set `n = 2`, so that each SE has one degree of freedom. What does the weight 1/SE cost now,
# and does the widening still make up for it?
#
# <details><summary>Solution</summary>
#
# The coverage falls to about 93%, and the widening brings it back to 95%.
#
# ```python
# assert round(tail_errors(estimated).center) == 93
# assert abs(tail_errors(widened).center - 95) < 0.3
# ```
#
# </details>
