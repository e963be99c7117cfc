# %% [markdown]
# # The coverage theorem: why a CD posterior's intervals can be trusted
#
# A Bayesian 95% interval has a frequency property. Draw the parameter from the prior, then draw
# the data, and the interval covers the parameter 95% of the time. A CD posterior never uses
# Bayes' formula. Does it keep that property?
#
# **The published result** (Singh and Xie 2012, Theorem 4.1). If the data's confidence
# distribution $H_2$ is uniform at the true $\theta$, then so is the CD posterior
#
# $$H_c(\theta) = G_c\big(g_c(H_1(\theta), H_2(\theta))\big),$$
#
# under the joint distribution of parameter and data. Here $H_1$ is the prior's distribution
# function, the *link* $g_c$ is any function that rises in both arguments, and $G_c$ is the
# distribution function of $g_c$ at two independent uniforms. It holds whatever the nuisance
# parameters do. The paper proves it and prints no simulation. Here we simulate it, and then break
# its assumptions one at a time.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import ndtr, ndtri

import compendium
import confdist as cd
from confdist.links import widening

# %% tags=["parameters"]
n = 5  # size of the normal samples, at least 2
prior_sd = 1.0  # τ, in units of the sample mean's true standard error
wrong_prior_shift = 1.5  # how far a mistaken prior is off centre, in units of τ
rank_n = 18  # size of the Laplace samples for the signed-rank source
bootstrap_n = 15  # size of the skewed samples for the bootstrap sources
level = 0.95  # of the intervals
replicates = 100000  # for the normal and t sources
slow_replicates = 2000  # for the signed-rank and bootstrap sources
seed = 1  # of the simulations

# %%
run = compendium.start("coverage_theorem", globals())
rng = np.random.default_rng(seed)
critical = ndtri((1 + level) / 2)

# %% [markdown]
# ## The idea
#
# $H_1(\theta)$ is uniform because $\theta$ is drawn from the prior. $H_2(\theta)$ is uniform *for
# each fixed* $\theta$, so it is independent of $\theta$, and hence of $H_1(\theta)$. So $g_c$ has
# the distribution function $G_c$, and $H_c(\theta)$ is uniform. That is the whole proof.
#
# An interval misses exactly when $H_c(\theta)$ is in a tail, so a simulation needs only the normal
# score $\Phi^{-1}(H_c(\theta))$ at the true value. `cd.combine_scores` gives it for all replicates
# at once, by the code that `cd.combine` runs. *Left* is the percentage of intervals that lie
# wholly below the true value, *right* wholly above, and *center* is the coverage.


# %%
def tail_errors(scores):
    left, right = np.mean(scores > critical), np.mean(scores < -critical)
    return 100 * pd.Series({"left": left, "center": 1 - left - right, "right": right})


def noise(count):
    """The simulation's standard error for a coverage, in percentage points."""
    return 100 * np.sqrt(level * (1 - level) / count)


def is_uniform(scores):
    return stats.kstest(ndtr(scores), "uniform").pvalue > 1e-4


# %% [markdown]
# ## Every link, with a nuisance parameter
#
# The prior for the mean is $N(0, \tau^2)$. The data are normal, and their $\sigma$ is a nuisance
# parameter. To be awkward, let $\sigma$ be random and depend on $\theta$: the analyst knows
# nothing of this, and uses Student's $t$.

# %%
theta = rng.normal(0, prior_sd, replicates)
true_se = np.exp(0.5 * theta / prior_sd + 0.5 * rng.normal(size=replicates))
estimate = rng.normal(theta, true_se)
se = true_se * np.sqrt(rng.chisquare(n - 1, replicates) / (n - 1))


def t_score(pivot, df):
    return np.sign(pivot) * -ndtri(stats.t.sf(np.abs(pivot), df))


scores = np.array([theta / prior_sd, t_score((theta - estimate) / se, n - 1)])

# %% [markdown]
# Most links are sums, $g_c(u_1, u_2) = w_1 F_0^{-1}(u_1) + w_2 F_0^{-1}(u_2)$, and are named after
# the distribution function $F_0$. So the uniform link adds the probabilities themselves. Fisher's
# link adds their logarithms. We also try one that is no sum, $\max(u_1, u_2)$. The weights are
# fixed beforehand: $1/\tau$ for the prior, and 1 for the data.

# %%
planned = [1 / prior_sd, 1]
links = {
    "normal": ("normal", planned),
    "Laplace": ("laplace", planned),
    "uniform": ("uniform", planned),
    "Fisher": ("fisher", planned),
    "logistic": (stats.logistic(), planned),
    "maximum": (np.maximum, [1, 1]),
}
combined = {name: cd.combine_scores(scores, w, link) for name, (link, w) in links.items()}
assert all(is_uniform(z) for z in combined.values())

by_link = pd.DataFrame({name: tail_errors(z) for name, z in combined.items()}).T
run.record_table("links", by_link)
run.table(by_link, digits=2)
run.say(f"Entries are percentages. A coverage has a simulation error of {noise(replicates):.2f}.")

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

# %%
wrong = cd.combine_scores(scores - [[wrong_prior_shift], [0]], planned)
a = prior_sd**2 / (1 + prior_sd**2)
assert is_uniform(wrong + wrong_prior_shift * np.sqrt(1 - a))


def simulate(size, tau):
    """θ, and the mean and standard error of a normal sample whose true standard error is 1."""
    theta = rng.normal(0, tau, replicates)
    se = np.sqrt(rng.chisquare(size - 1, replicates) / (size - 1))
    return theta, rng.normal(theta), se


theta, estimate, se = simulate(n, prior_sd)
scores = np.array([theta / prior_sd, t_score((theta - estimate) / se, n - 1)])
estimated = cd.combine_scores(scores, cd.default_weights([np.full(replicates, prior_sd), se]))

# %%
cases = {"Theorem 4.1": combined["normal"], "Wrong prior": wrong, "Weight 1/SE": estimated}
fig, axes = plt.subplots(1, 3, figsize=(8, 2.8), sharey=True)
for ax, (name, z) in zip(axes, cases.items(), strict=True):
    ax.hist(ndtr(z), np.linspace(0, 1, 41), density=True)
    ax.axhline(1, color="black", linestyle="--", linewidth=1)
    ax.set(title=name, xlabel="$H_c$ at the true θ", ylim=(0, 2))
axes[0].set_ylabel("Density (cut off at 2)")
run.figure(fig, "uniformity", alt="Histograms of the CD posterior at the true value, in 3 cases.")

broken = pd.DataFrame({name: tail_errors(z) for name, z in cases.items()}).T
run.record_table("broken", broken)
run.table(broken, digits=2)
if run.at_defaults:
    assert not is_uniform(wrong) and not is_uniform(estimated)

# %% [markdown]
# ## A better default for a $t$ source
#
# Few analysts know $\sigma$ well enough to fix a weight. So we look for a rule that estimates it,
# covers at the stated level, and gives a distribution function that never falls.
#
# 1. **Another estimated weight.** Replace the standard error by half of the $t$'s central 68%
#    interval. Or estimate $\sigma$ from the squares about the prior's median, after moving that
#    point to within three standard errors of the sample mean.
# 2. **A weight at each hypothesised $\theta$.** The sum of squares about the true $\theta$ is
#    independent of the $t$ statistic, so this is exact.
# 3. **Keep $1/\mathrm{SE}$, and allow for it.** With $\nu = n - 1$ degrees of freedom, a
#    first-order expansion gives the combined score a variance of $1 + 2a(1 - a)/\nu$. Divide the
#    score by the root of that, after multiplying the excess by $1 + 1/\nu$. That last factor was
#    chosen in simulations like the one below, with other seeds.


# %%
def rule_scores(theta, estimate, se, size, tau):
    """The CD posterior's score at θ under each rule."""
    df = size - 1
    scores = np.array([theta / tau, t_score((theta - estimate) / se, df)])

    def weights(spread):
        return cd.default_weights(np.broadcast_arrays(tau, spread, theta)[:2])

    def about(center):
        return np.sqrt((df * se**2 + (estimate - center) ** 2) / size)

    spreads = {
        "1/SE": se,
        "68% interval": se * stats.t.ppf(ndtr(1), df),
        "About the prior's median": about(np.clip(0, estimate - 3 * se, estimate + 3 * se)),
        "About each θ": about(theta),
    }
    z = {name: cd.combine_scores(scores, weights(spread)) for name, spread in spreads.items()}
    return z | {"1/SE, widened": z["1/SE"] / widening(weights(se), [np.inf, df])}


def coverages(size, tau):
    rules = rule_scores(*simulate(size, tau), size, tau)
    return {name: tail_errors(z)["center"] for name, z in rules.items()}


# %%
ratios = np.geomspace(0.1, 10, 9)
search = {
    size: pd.DataFrame([coverages(size, tau) for tau in ratios], ratios)
    for size in sorted({2, 3, n, 10})
}
worst = pd.DataFrame({f"n = {size}": table.min() for size, table in search.items()})
run.record_table("least_coverage", worst)
run.say("The least coverage, in percent, over prior SDs from 0.1 to 10 true standard errors:")
run.table(worst, digits=1)

assert (abs(search[n]["About each θ"] - 100 * level) < 4.5 * noise(replicates)).all()
if run.at_defaults:
    assert (abs(search[n]["1/SE, widened"] - 95) < 0.4).all()
    assert (worst[f"n = {n}"].iloc[:3] < 94.2).all()

# %% [markdown]
# The first kind of rule helps little. The second and third both cover, but the second fails the
# other test. When the prior and the data conflict, it explains a distant $\theta$ by a huge
# $\sigma$ and stops listening to the data, so its "distribution function" can fall. Here is a
# sample of three, four prior SDs from the prior's centre.

# %%
sample, tau = np.array([39.0, 40.0, 41.5]), 10.0
x = np.linspace(-30, 60, 901)
curves = rule_scores(x, sample.mean(), stats.sem(sample), len(sample), tau)
default = cd.combine([stats.norm(0, tau), cd.student_t(sample)])

assert np.diff(curves["About each θ"]).min() < 0 < np.diff(default.score(x)).min()
assert np.allclose(default.score(x), curves["1/SE, widened"])

# %%
fig, (left, right) = plt.subplots(1, 2, figsize=(8, 3.6))
for name, style in zip(search[n], ["-", ":", "-.", "--", "-"], strict=True):
    (line,) = left.semilogx(ratios, search[n][name], style, label=name)
    if name in ("About each θ", "1/SE, widened"):
        right.plot(x, curves[name], style, color=line.get_color())
left.axhline(100 * level, color="black", linewidth=0.6)
left.set(title=f"Coverage, n = {n}", xlabel="Prior SD / true standard error", ylabel="Percent")
right.set(title="Under conflict, n = 3", xlabel="θ", ylabel="Normal score of $H_c$")
fig.legend(loc="outside lower center", ncols=3)
run.figure(
    fig, "t_weights", alt="Two rules cover at the stated level. Only one of them is monotone."
)

# %% [markdown]
# The third rule is what `cd.combine` does by default, as the assertion above checks. It divides by
# a constant, so it stays monotone, and the constant tends to 1 as either source comes to dominate.
# It is an approximation. Weights that you pass yourself are taken as fixed, and are exact.
#
# ## Coverage at a fixed θ
#
# The theorem averages over the prior, as the Bayesian guarantee does. At a fixed $\theta$ the
# prior's score is a constant, $\theta/\tau$. With the normal link and the data's share $a$, the
# combined score is then $N(\sqrt{1 - a}\;\theta/\tau,\; a)$.

# %%
distance = np.linspace(0, 5, 51)  # θ/τ
data_scores = ndtri((np.arange(4000) + 0.5) / 4000)  # evenly spread, so there is no noise


def coverage_at(prior_score, link, weights):
    pairs = np.broadcast_arrays(prior_score, data_scores)
    return tail_errors(cd.combine_scores(pairs, weights, link))["center"]


named = ["normal", "Laplace", "uniform", "Fisher"]
fixed = pd.DataFrame({name: [coverage_at(d, *links[name]) for d in distance] for name in named})
score = stats.norm(np.sqrt(1 - a) * distance, np.sqrt(a))
assert np.allclose(fixed["normal"], 100 * (score.cdf(critical) - score.cdf(-critical)), atol=0.05)

# %%
fig, ax = plt.subplots()
for name, style in zip(named, ["-", "--", "-.", ":"], strict=True):
    ax.plot(distance, fixed[name], style, label=f"{name} link")
ax.axhline(100 * level, color="black", linewidth=0.6)
ax.set(xlabel="True θ, in prior SDs above the prior's centre", ylabel="Coverage (percent)")
ax.legend()
run.figure(
    fig, "fixed_theta", alt="Coverage is high near the prior's centre and falls away from it."
)

fixed.index = pd.Index([f"{d:g}" for d in distance], name="θ/τ")
run.record_table("fixed_theta", fixed.iloc[::10])
run.table(fixed.iloc[::10], digits=1)

# %% [markdown]
# Coverage is above the stated level where the prior expects $\theta$, and below it elsewhere. The
# uniform link levels off, because $H_1$ cannot pass 1. Fisher's link does the same on this side
# only: $\log H_1$ is unbounded below.
#
# The paper's last section gives a second reading, in which $\theta$ is never random. Let the
# "prior" be the confidence distribution from an earlier study. Then $H_1(\theta)$ is uniform over
# repeats of *that* study, and the combination covers at any fixed $\theta$, over repeats of both.


# %%
def two_studies(theta, link, weights, generator):
    earlier, later = generator.normal(theta, [prior_sd, 1], (replicates, 2)).T
    scores = [(theta - earlier) / prior_sd, theta - later]
    return tail_errors(cd.combine_scores(scores, weights, link))


(generator,), far = rng.spawn(1), distance[-1] * prior_sd
repeated = pd.DataFrame({name: two_studies(far, *links[name], generator) for name in named}).T
assert np.allclose(repeated["center"], 100 * level, atol=4.5 * noise(replicates))
run.record_table("two_studies", repeated)
run.say(f"At θ/τ = {distance[-1]:g}, as in the last row above, but with an earlier study as prior:")
run.table(repeated, digits=2)

# %% [markdown]
# ## Which link gives the shortest intervals?
#
# All links cover, so length can decide among them. Take $\sigma$ as known, and each link's default
# weights. The normal link then gives the Bayes posterior, whose interval is shortest on average.

# %%
estimates = stats.norm(0, np.hypot(prior_sd, 1)).ppf((np.arange(100) + 0.5) / 100)


def mean_length(link, weights=None):
    sources = ([cd.normal(0, prior_sd), cd.normal(y, 1)] for y in estimates)
    return np.mean([np.ptp(cd.combine(pair, link, weights).interval(level)) for pair in sources])


bayes = 2 * critical * prior_sd / np.hypot(prior_sd, 1)
lengths = pd.DataFrame({"mean length": {name: mean_length(links[name][0]) for name in named}})
lengths["relative to Bayes"] = lengths["mean length"] / bayes
assert np.isclose(lengths["mean length"]["normal"], bayes)
assert (lengths["relative to Bayes"] > 1 - 1e-6).all()

run.record_table("lengths", lengths)
run.table(lengths, digits=3)

# %% [markdown]
# ## Sources that are only nearly uniform
#
# The signed-rank p-value is discrete, and `cd.combine` uses its mid-p version. The bootstrap is
# right only as $n$ grows. We try the signed rank on Laplace samples, and the bootstrap on a hard
# case, the mean of a small exponential sample. In both, the sample mean has a true standard error
# of 1, and the weights are fixed.


# %%
def approximate(make_source, noise_samples):
    """Tail errors of the CD posterior, with θ drawn from the prior for each sample."""
    prior, theta = cd.normal(0, prior_sd), rng.normal(0, prior_sd, len(noise_samples))
    posteriors = (
        cd.combine([prior, make_source(center + errors)], weights=planned)
        for center, errors in zip(theta, noise_samples, strict=True)
    )
    return tail_errors(np.array([H.score(t) for H, t in zip(posteriors, theta, strict=True)]))


def resampler(**options):
    return lambda sample: cd.bootstrap(sample, np.mean, replicates=499, rng=rng, **options)


# %%
laplace = rng.laplace(0, np.sqrt(rank_n / 2), (slow_replicates, rank_n))
skewed = np.sqrt(bootstrap_n) * (rng.exponential(size=(slow_replicates, bootstrap_n)) - 1)
nearly = pd.DataFrame(
    {
        "Signed rank": approximate(cd.signed_rank, laplace),
        "Plain bootstrap": approximate(resampler(), skewed),
        "Studentised bootstrap": approximate(resampler(studentized=True), skewed),
    }
).T
run.record_table("approximate_sources", nearly)
run.table(nearly, digits=1)
run.say(f"A coverage here has a simulation error of {noise(slow_replicates):.1f} points.")

if run.at_defaults:
    gaps = abs(nearly["center"] - 95)
    assert gaps["Signed rank"] < 3 * noise(slow_replicates) < gaps["Plain bootstrap"]
    assert gaps["Studentised bootstrap"] < gaps["Plain bootstrap"]

# %% [markdown]
# ## What it means
#
# The guarantee is the Bayesian one, for less: a prior on $\theta$ alone, and any source that is
# calibrated by itself. It has the Bayesian limits too. It is an average over the prior, and fails
# if the prior is wrong. A combination inherits its source's errors, so a better source, such as the
# studentised bootstrap, is worth having. And weights should be fixed beforehand, or allowed for.
#
# ## Things to try
#
# - Set `prior_sd = 5.0`. What do equal weights now cost the Laplace and Fisher links in length?
#   Pass `planned` to `mean_length` to win much of it back.
# - Set `n = 2`. How close does the widened rule come with one degree of freedom?
# - Set `rank_n = 5`. The signed-rank test alone has no finite 95% interval. Does the CD posterior
#   still cover?
