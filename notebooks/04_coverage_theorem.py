# %% [markdown]
# # The coverage theorem: why a CD posterior's intervals can be trusted
#
# Draw the parameter from the prior, then draw the data, and a Bayesian 95% interval covers the
# parameter 95% of the time. A CD posterior never uses Bayes' formula, but Singh and Xie (2012,
# Theorem 4.1) prove that it does the same. We simulate that, and then break its assumptions.

# %% tags=["parameters"]
n = 5  # size of the normal samples; needs n >= 2
prior_sd = 1.0  # τ, in units of the sample mean's true standard error; needs prior_sd > 0
wrong_prior_shift = 1.5  # how far a mistaken prior is off centre, in units of τ
rank_n = 18  # size of the Laplace samples for the signed-rank source; needs rank_n >= 2
bootstrap_n = 15  # size of the skewed samples for the bootstrap sources; needs bootstrap_n >= 3
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 100000  # for the normal and t sources; needs replicates >= 1
# For the signed-rank and bootstrap sources; needs slow_replicates >= 1; sets the replicates
slow_replicates = 2000
seed = 1  # of the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

import compendium
import confdist as cd

run = compendium.start("coverage_theorem", globals())
rng = np.random.default_rng(seed)
critical = ndtri((1 + level) / 2)


def noise(count):
    """The simulation's standard error for a coverage, in percentage points."""
    return 100 * np.sqrt(level * (1 - level) / count)


def is_uniform(scores):
    return stats.kstest(ndtr(scores), "uniform").pvalue > 1e-4


# %%
theta = rng.normal(0, prior_sd, replicates)
true_se = np.exp(0.5 * theta / prior_sd + 0.5 * rng.normal(size=replicates))
estimate = rng.normal(theta, true_se)
se = true_se * np.sqrt(rng.chisquare(n - 1, replicates) / (n - 1))

u1 = stats.norm.cdf(theta / prior_sd)  # the prior's H₁ at the true θ
u2 = stats.t.cdf((theta - estimate) / se, n - 1)  # the data's H₂ there
planned = [1 / prior_sd, 1]  # weights, fixed beforehand
combined = ndtr(planned @ ndtri([u1, u2]) / np.hypot(*planned))

# %% tags=["hide-input"]
# Figure: the proof, as a picture
fig, (square, flat) = plt.subplots(1, 2, figsize=(7, 3.4))
missed = np.abs(combined[:2000] - 0.5) > level / 2
for chosen in ~missed, missed:
    square.plot(u1[:2000][chosen], u2[:2000][chosen], ".", markersize=3)
square.set(title="Two independent uniforms", xlabel="H₁ at the true θ", ylabel="H₂ at the true θ")
*_, bars = flat.hist(combined, np.linspace(0, 1, 41), density=True, edgecolor="white")
for bar in bars:
    if abs(bar.get_center()[0] - 0.5) > level / 2:
        bar.set_facecolor(compendium.COLORS[1])
flat.set(title="make a third", xlabel="$H_c$ at the true θ", ylabel="Density")
run.figure(fig, "proof", alt="Points fill the unit square evenly, and the misses cut two corners.")

# %% [markdown]
# ## The proof
#
# Each point is one simulated study, and is orange if its interval misses. The data are normal,
# and their $\sigma$ is a nuisance parameter. To be awkward, we let $\sigma$ be random and depend on
# $\theta$. The analyst knows nothing of this, and uses Student's $t$.
#
# $H_1(\theta)$ is uniform because $\theta$ is drawn from the prior. $H_2(\theta)$ is uniform *for
# each fixed* $\theta$, so it is independent of $\theta$, and hence of $H_1(\theta)$. The points
# therefore fill the square evenly. Now let the *link* $g_c$ be any function that rises in both
# arguments, and $G_c$ its distribution function at two independent uniforms. Then
#
# $$H_c(\theta) = G_c\big(g_c(H_1(\theta), H_2(\theta))\big)$$
#
# is uniform. That is the whole proof: a link only chooses the shape of the two corners.
#
# An interval misses exactly when $H_c(\theta)$ is in a tail, so a simulation needs only the normal
# score $\Phi^{-1}(H_c(\theta))$ at the true value. `cd.combine_scores` gives it for all replicates
# at once, by the code that `cd.combine` runs. *Left* is the percentage of intervals that lie
# wholly below the true value, *right* wholly above, and *center* is the coverage.


# %%
def tail_errors(z):
    left, right = np.mean(z > critical), np.mean(z < -critical)
    return 100 * pd.Series({"left": left, "center": 1 - left - right, "right": right})


scores = ndtri([u1, u2])
by_hand = 100 * np.mean(np.abs(combined - 0.5) <= level / 2)
library = tail_errors(cd.combine_scores(scores, planned))
run.compare({"coverage (percent)": (by_hand, library["center"])}, 2, tolerance=1e-6)

# %% [markdown]
# ## Every link
#
# Most links are sums, $g_c(u_1, u_2) = w_1 F_0^{-1}(u_1) + w_2 F_0^{-1}(u_2)$, and are named after
# the distribution function $F_0$. So the uniform link adds the probabilities themselves. Fisher's
# link adds their logarithms. We also try one that is no sum, $\max(u_1, u_2)$.

# %%
links = {
    "normal": (planned, "normal"),
    "Laplace": (planned, "laplace"),
    "uniform": (planned, "uniform"),
    "Fisher": (planned, "fisher"),
    "logistic": (planned, stats.logistic()),
    "maximum": ([1, 1], np.maximum),
}
by_link = {name: cd.combine_scores(scores, *link) for name, link in links.items()}

# %% tags=["hide-input"]
# Table: each link's tail errors
table = pd.DataFrame({name: tail_errors(z) for name, z in by_link.items()}).T
run.table(table, digits=2)
run.say(f"Entries are percentages. A coverage has a simulation error of {noise(replicates):.2f}.")

assert all(is_uniform(z) for z in by_link.values())
run.record_table("links", table)

# %% [markdown]
# ## What breaks it
#
# **A wrong prior.** If $\theta$ does not come from the analyst's prior, $H_1(\theta)$ is not
# uniform. For the normal link the damage has a closed form: a prior centred $d$ of its SDs too
# high shifts the combined score by $-d\sqrt{1 - a}$, where $a = w_2^2/(w_1^2 + w_2^2)$ is the
# data's share, as in [notebook 1](01_normal_mean.ipynb).
#
# **Weights estimated from the data.** The proof needs a $g_c$ that is fixed. The natural weight
# for the data, one over the estimated standard error, is not: it is largest just when the standard
# error has come out too small, and so the $t$ score too large. From here on, $\sigma$ is constant.
#
# So weights that you pass to `cd.combine` are exact only if they do not depend on the data. Left to
# its default, it estimates them, and widens the result to allow for that.
# [The manual](../docs/combining.md#weights) gives that rule, and the others that were tried.

# %%
wrong = cd.combine_scores(scores - [[wrong_prior_shift], [0]], planned)

se_ratio = se / true_se  # with a constant σ, the t statistics are the same
weights = cd.default_weights([np.full(replicates, prior_sd), se_ratio])
estimated = cd.combine_scores(scores, weights)
widened = estimated / cd.links.widening(weights, [np.inf, n - 1])

# %% tags=["hide-input"]
# Figure and table: the CD posterior at the true value, in four cases
cases = {
    "Theorem 4.1": by_link["normal"],
    "Wrong prior": wrong,
    "Weight 1/SE": estimated,
    "Weight 1/SE, widened": widened,
}
fig, axes = plt.subplots(2, 2, figsize=(7, 4.4), sharex=True, sharey=True)
for ax, (name, z) in zip(axes.flat, cases.items(), strict=True):
    ax.hist(ndtr(z), np.linspace(0, 1, 41), density=True)
    ax.axhline(1, color="black", linestyle="--", linewidth=1)
    ax.set(title=name, xlabel="$H_c$ at the true θ", ylabel="Density (cut at 2)", ylim=(0, 2))
    ax.label_outer()
run.figure(fig, "uniformity", alt="Histograms of the CD posterior at the true value, in 4 cases.")
broken = pd.DataFrame({name: tail_errors(z) for name, z in cases.items()}).T
run.table(broken, digits=2)

a = prior_sd**2 / (1 + prior_sd**2)
assert is_uniform(wrong + wrong_prior_shift * np.sqrt(1 - a))
for i in range(3):  # "widened" is what combine does by default
    center = theta[i] - (theta[i] - estimate[i]) / true_se[i]
    source = cd.student_t(estimate=center, se=se_ratio[i], df=n - 1)
    assert np.isclose(cd.combine([stats.norm(0, prior_sd), source]).score(theta[i]), widened[i])
if run.at_defaults:
    assert not is_uniform(wrong) and not is_uniform(estimated)
    assert abs(broken.center["Weight 1/SE, widened"] - 95) < 0.4
run.record_table("broken", broken)
rules = {"Theorem 4.1": "fixed", "Weight 1/SE": "1/SE", "Weight 1/SE, widened": "default"}
covers = broken.center[[*rules]].rename(rules).rename_axis("weight")
covers_se = np.sqrt(covers * (100 - covers) / replicates)
run.record_table("weights", pd.DataFrame({"coverage": covers, "coverage_se": covers_se}))

# %% [markdown]
# ## Coverage at a fixed θ
#
# The theorem averages over the prior, as the Bayesian guarantee does. At a fixed $\theta$ the
# prior's score is a constant, $\theta/\tau$. With the normal link and the data's share $a$, the
# combined score is then $N(\sqrt{1 - a}\;\theta/\tau,\; a)$.

# %%
data_scores = ndtri((np.arange(4000) + 0.5) / 4000)  # evenly spread, so no noise


def coverage_at(prior_score, link):
    pairs = np.broadcast_arrays(prior_score, data_scores)
    return tail_errors(cd.combine_scores(pairs, *links[link]))["center"]


# %% tags=["hide-input"]
# Figure: coverage against the true value
distance = np.linspace(0, 5, 51)
named = ["normal", "Laplace", "uniform", "Fisher"]
fixed = pd.DataFrame({name: [coverage_at(d, name) for d in distance] for name in named})
fig, ax = plt.subplots(figsize=(7, 3.5))
for name, style in zip(named, ["-", "--", "-.", ":"], strict=True):
    ax.plot(distance, fixed[name], style, label=f"{name} link")
ax.axhline(100 * level, color="black", linewidth=0.6)
ax.set(xlabel="True θ, in prior SDs above the prior's centre", ylabel="Coverage (percent)")
ax.legend()
run.figure(fig, "fixed_theta", alt="Coverage is high near the prior's centre, and then falls.")

score = stats.norm(np.sqrt(1 - a) * distance, np.sqrt(a))
assert np.allclose(fixed["normal"], 100 * (score.cdf(critical) - score.cdf(-critical)), atol=0.05)
fixed.index = pd.Index([f"{d:g}" for d in distance], name="θ/τ")
run.record_table("fixed_theta", fixed.iloc[::10])

# %% [markdown]
# Coverage is above the stated level where the prior expects $\theta$, and below it elsewhere. The
# uniform link levels off, because $H_1$ cannot pass 1. Fisher's link does the same on this side
# only: $\log H_1$ is unbounded below.
#
# The paper's last section gives a second reading, in which $\theta$ is never random. Let the
# "prior" be the confidence distribution from an earlier study. Then $H_1(\theta)$ is uniform over
# repeats of *that* study, and the combination covers at any fixed $\theta$, over repeats of both.
#
# With exact sources there is nothing to check, since $\theta$ drops out of both scores. Counts are
# a real test: a mid-p value is only nearly uniform, and how nearly depends on $\theta$. Let two
# studies each see a Poisson count of mean $\theta$, and sum over every pair of counts.


# %%
def two_studies(mean, link):
    law = stats.poisson(mean)
    counts = np.arange(law.isf(1e-9) + 1)
    z = ndtri(law.sf(counts) + law.pmf(counts) / 2)
    both = cd.combine_scores(np.reshape(np.meshgrid(z, z), (2, -1)), [1, 1], link)
    chance = np.outer(law.pmf(counts), law.pmf(counts)).ravel()
    return 100 * chance[np.abs(both) <= critical].sum()


# %% tags=["hide-input"]
# Table: exact coverage over repeats of both studies, in percent
means = pd.Index([1, 3, 10, 30, 100], name="θ")
repeated = pd.DataFrame({k: [two_studies(m, k.lower()) for m in means] for k in named}, means)
run.table(repeated, digits=1)

if run.at_defaults:
    assert (repeated > 94).all(axis=None) and np.allclose(repeated.loc[100], 95, atol=0.5)
run.record_table("two_studies", repeated)

# %% [markdown]
# Unlike the curves above, these do not fall away as $\theta$ grows: they settle on the level.
#
# ## Which link gives the shortest intervals?
#
# All links cover, so length can decide among them. Take $\sigma$ as known, and each link's default
# weights. The normal link then gives the Bayes posterior, whose interval is shortest on average.

# %%
estimates = stats.norm(0, np.hypot(prior_sd, 1)).ppf((np.arange(100) + 0.5) / 100)


def mean_length(link, weights=None):
    pairs = ([cd.normal(0, prior_sd), cd.normal(y, 1)] for y in estimates)
    limits = [cd.combine(pair, link, weights).interval(level) for pair in pairs]
    return np.mean(np.diff(limits))


# %% tags=["hide-input"]
# Table: mean lengths
bayes = 2 * critical * prior_sd / np.hypot(prior_sd, 1)
lengths = pd.DataFrame({"mean length": {name: mean_length(name.lower()) for name in named}})
lengths["relative to Bayes"] = lengths["mean length"] / bayes
run.table(lengths, digits=3)

assert np.isclose(lengths["mean length"]["normal"], bayes)
assert (lengths["relative to Bayes"] > 1 - 1e-6).all()
run.record_table("lengths", lengths)

# %% [markdown]
# ## Sources that are only nearly uniform
#
# The signed-rank p-value is discrete, and `cd.combine` uses its mid-p version. The bootstrap is
# right only as $n$ grows. We try the signed rank on Laplace samples, and the bootstrap on a hard
# case, the mean of a small exponential sample. In both, the sample mean has a true standard error
# of 1, and the weights are fixed.


# %%
def study(source, errors, **options):
    """Tail errors of the CD posterior, with θ drawn from the prior for each sample."""
    prior, z = cd.normal(0, prior_sd), []
    for truth, e in zip(rng.normal(0, prior_sd, len(errors)), errors, strict=True):
        posterior = cd.combine([prior, source(truth + e, **options)], weights=planned)
        z.append(posterior.score(truth))
    return tail_errors(np.array(z))


laplace = rng.laplace(0, np.sqrt(rank_n / 2), (slow_replicates, rank_n))
skewed = np.sqrt(bootstrap_n) * (rng.exponential(1, (slow_replicates, bootstrap_n)) - 1)
resample = {"statistic": np.mean, "replicates": 499, "rng": rng}
studies = {
    "Signed rank": study(cd.signed_rank, laplace),
    "Plain bootstrap": study(cd.bootstrap, skewed, studentized=False, **resample),
    "Studentised bootstrap": study(cd.bootstrap, skewed, studentized=True, **resample),
}

# %% tags=["hide-input"]
# Table: their tail errors
nearly = pd.DataFrame(studies).T
run.table(nearly, digits=1)
run.say(f"A coverage here has a simulation error of {noise(slow_replicates):.1f} points.")

if run.at_defaults:
    gaps = abs(nearly["center"] - 95)
    assert gaps["Signed rank"] < 3 * noise(slow_replicates) < gaps["Plain bootstrap"]
    assert gaps["Studentised bootstrap"] < gaps["Plain bootstrap"]
run.record_table("approximate_sources", nearly)

# %% [markdown]
# ## What it means
#
# The guarantee is the Bayesian one, for less: a prior on $\theta$ alone, and any source that is
# calibrated by itself. It has the Bayesian limits too. It is an average over the prior, and fails
# if the prior is wrong. A combination inherits its source's errors, so a better source, such as the
# studentised bootstrap, is worth having. And weights should be fixed beforehand, or allowed for.

# %% [markdown]
# ## Things to try
#
# **1.** Set `prior_sd = 5.0`. What do equal weights now cost the Laplace link in length? Pass
# `planned` to `mean_length`.
#
# <details><summary>Solution</summary>
#
# Equal weights give the vague prior half the voice, and the intervals are about 11% longer than
# Bayes'. The planned weights win nearly all of that back.
#
# ```python
# assert round(mean_length("laplace", [1, 1]) / bayes, 2) == 1.11
# assert mean_length("laplace", planned) < 1.01 * bayes
# ```
#
# </details>
#
# **2.** Set `n = 2` and `rank_n = 5`. How close does the widened rule come with one degree of
# freedom? The signed-rank test alone now has no finite 95% interval: does the CD posterior cover?
#
# <details><summary>Solution</summary>
#
# The weight 1/SE covers about 93%, and widening brings that to 95%. The prior's
# continuous score fills the gaps between the rank test's few values, and the result covers too.
#
# ```python
# assert round(broken.center["Weight 1/SE"]) == 93
# assert abs(broken.center["Weight 1/SE, widened"] - 95) < 0.3
# assert abs(nearly.center["Signed rank"] - 95) < 1.5
# ```
#
# </details>
#
# **3.** Draw the first figure's square for the link $\max(u_1, u_2)$. Where are its misses?
#
# <details><summary>Solution</summary>
#
# $G_c(x) = x^2$, so they fill a small square at the origin, and a thin strip along the top and
# right edges. Each part has an area of 0.025.
#
# ```python
# misses = np.abs(np.maximum(u1, u2) ** 2 - 0.5) > 0.475
# plt.plot(u1[misses], u2[misses], ",")
# assert np.mean(misses == (np.abs(by_link["maximum"]) > critical)) > 0.999
# ```
#
# </details>
