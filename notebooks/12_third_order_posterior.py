# %% [markdown]
# # The third-order CD posterior: a prior on one parameter, and none on the rest
#
# Suppose that earlier studies tell us something about one coefficient of a logistic regression,
# and nothing about the other six. Bayes' formula needs a prior for all seven, and
# [notebook 9](09_logistic_regression.ipynb) showed what flat ones do. Can we use just what we know?
#
# **What the two works give.** Singh and Xie (2012) combine a prior with any confidence
# distribution, and their Theorem 4.1 says that the result is calibrated if that distribution is.
# Reid (2008) supplies one that is calibrated to third order, $\Phi(-r^*_F)$. Neither work joins the
# two, so nothing here is a reproduction. **All three priors below are made up**, and each is
# centred about a standard error away from its data's estimate.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.linalg import det, solve
from scipy import optimize, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
# The interest in the urine data; needs coefficient in "gravity ph osmo cond urea calc".split()
coefficient = "calc"
prior_mean = 0.5  # of its normal prior
prior_sd = 0.3  # of its normal prior; needs prior_sd > 0
# needs len(trial_counts) == 4 and min(trial_counts) >= 0
trial_counts = [33, 59, 31, 68]  # successes and size of each arm, as in notebook 3
# needs len(trial_prior) == 2 and trial_prior[1] > 0
trial_prior = [0.2, 0.05]  # mean and SD of a normal prior on the difference
# Made-up counts in each channel of a counting experiment; needs min(events) >= 0
events = [5, 2, 4]
# Its subsidiary counts, with an exposure of 16; needs min(background_counts) >= 0
background_counts = [15, 19, 13]
# Its subsidiary counts, with an exposure of 25; needs min(acceptance_counts) >= 0
acceptance_counts = [9, 7, 10]
# needs len(signal_prior) == 2 and min(signal_prior) > 0
signal_prior = [8.0, 1.5]  # shape and scale of a gamma prior on the signal
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 20_000  # simulated studies in each setting; needs replicates >= 1
draws = 200_000  # for each posterior that is sampled; needs draws >= 2000; sets the replicates
seed = 2012  # of the sampling and the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("third_order_posterior", globals())

covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates]).dropna()
urine[covariates] -= urine[covariates].mean()  # This changes no slope, and keeps |j| accurate.
rng, tail = np.random.default_rng(seed), (1 - level) / 2
BLUE, RED, GREEN, PINK = compendium.COLORS[:4]

# %% [markdown]
# ## The idea
#
# A prior $N(\nu, \tau^2)$ gives each value $\psi$ the normal score $(\psi - \nu)/\tau$, and the
# data give it the score $-r^*_F(\psi)$. Add the two, with weights:
#
# $$H_c(\psi) = \Phi\left(\frac{w_1(\psi - \nu)/\tau - w_2\, r^*_F(\psi)}
# {\sqrt{w_1^2 + w_2^2}}\right).$$
#
# Each weight is one over a standard error. The data's is taken where the prior is centred, for a
# reason that we come to below.

# %%
fit = cd.glm("r ~ " + " + ".join(covariates), urine, family="binomial")
data = fit.confidence(coefficient, method="rstar")
w1, w2 = 1 / prior_sd, 1 / data.spread(prior_mean)


def score(psi):
    rstar = fit.profile(coefficient, psi).rstar.to_numpy()
    return (w1 * (psi - prior_mean) / prior_sd - w2 * rstar) / np.hypot(w1, w2)


# %% tags=["hide-input"]
# Figure: the two scores, and their weighted sum
prior = stats.norm(prior_mean, prior_sd)
reach = [*prior.interval(0.98), *data.interval(0.98)]
grid = np.linspace(min(reach), max(reach), 120)

fig, ax = plt.subplots(figsize=(7, 3.6))
ax.plot(grid, (grid - prior_mean) / prior_sd, "--", color=BLUE, label="Prior")
ax.plot(grid, -fit.profile(coefficient, grid).rstar, ":", color=RED, label="Data, −r*")
ax.plot(grid, score(grid), color=GREEN, label="CD posterior")
for z in stats.norm.ppf([tail, 1 - tail]):
    ax.axhline(z, color="gray", linewidth=0.8)
ax.set(xlabel=f"Coefficient of {coefficient}", ylabel="Normal score", ylim=(-4, 4))
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "scores", alt="The combined score is steeper than either of its two parts.")

# %% [markdown]
# The interval runs between the two grey lines. In the library it is one call.

# %%
z = stats.norm.isf(tail)
ends = optimize.newton(lambda psi: score(psi) - [-z, z], np.full(2, prior_mean))

prior = stats.norm(prior_mean, prior_sd)
posterior = cd.combine([prior, data])
run.compare({"interval": (ends, posterior.interval(level))}, digits=3)

# %% [markdown]
# If $\psi$ is drawn from the prior, the first score is standard normal. Whatever $\psi$ and the
# nuisance parameters are, so is the second, very nearly. Hence $H_c(\psi)$ is very nearly uniform.
# We call it third-order after $r^*_F$, whose error is $O(n^{-3/2})$ for continuous data. For
# counts, as in all three settings here, the error is $O(n^{-1})$, so we measure it.
#
# ## The rivals
#
# We can feed the same recipe a first-order source: the Wald approximation, or the likelihood root
# $r$. Or we can be fully Bayesian, with the same prior on the interest and a *flat* one on the
# rest.
#
# But notebook 9 showed that a flat prior is a poor choice here, so it is an easy rival to beat. The
# fair one keeps the prior on the interest, and gives the rest their part of the *matching* prior.
# In logistic regression that is $|j_{\lambda\lambda}|$, the determinant of their information.

# %%
x = urine[[coefficient, *(name for name in covariates if name != coefficient)]]
X, y = x.assign(Intercept=1.0), urine.r.to_numpy()
names, X = [*X], X.to_numpy()
squares = X[:, :, None] * X[:, None, :]


def information(beta):
    p = special.expit(beta @ X.T)
    return np.tensordot(p * (1 - p), squares, axes=1)


def flat(p):
    return prior.logpdf(p[coefficient])


def matching(p):
    j = information(np.stack([p[name] for name in names], axis=-1))
    return flat(p) + np.linalg.slogdet(j[..., 1:, 1:])[1]


rivals = {
    "Bayes, flat": fit.posterior(coefficient, flat, method="mode"),
    "Bayes, matching": fit.posterior(coefficient, matching, method="mode"),
}

# %% [markdown]
# Both are computed by $r^*_B$ about the mode, as in [notebook 11](11_prior_sensitivity.ipynb). We
# add two more settings, with the flat rival only: the trial of [notebook
# 3](03_expert_opinion_trial.ipynb), and a counting experiment like those of [notebook
# 10](10_poisson_counting.ipynb).

# %%
trial, on_difference = cd.two_binomials(*trial_counts), stats.norm(*trial_prior)

background = cd.subsidiary(background_counts, 16)
counting = cd.counting(events, background, cd.subsidiary(acceptance_counts, 25))
on_signal = stats.gamma(signal_prior[0], scale=signal_prior[1])

SETTINGS = {
    "Urine": (fit, coefficient, prior),
    "Trial": (trial, "difference", on_difference),
    "Counting": (counting, "signal", on_signal),
}

# %% tags=["hide-input"]
# Table: the intervals
NAMES = {"wald": "CD, Wald", "r": "CD, r", "rstar": "CD, r*", "bayes": "Bayes, flat"}
LOG_PRIORS = {
    "Trial": lambda p: on_difference.logpdf(p["p1"] - p["p2"]),
    "Counting": lambda p: on_signal.logpdf(p["signal"]),
}
answers = {}
for setting, (fitted, interest, own) in SETTINGS.items():
    sources = {method: fitted.confidence(interest, method) for method in ["wald", "r", "rstar"]}
    found = {"Prior": cd.as_distribution(own), "Data, r*": sources["rstar"]}
    found |= {NAMES[method]: cd.combine([own, H]) for method, H in sources.items()}
    if setting in LOG_PRIORS:
        found["Bayes, flat"] = fitted.posterior(interest, LOG_PRIORS[setting], "mode")
    answers[setting] = found
answers["Urine"] |= rivals

points = [tail, 0.5, 1 - tail]
intervals = {(s, name): H.ppf(points) for s in answers for name, H in answers[s].items()}
intervals = pd.DataFrame(intervals, ["low", "median", "high"]).T
run.record_table("intervals", intervals)
run.table(intervals, digits=3)

# %% tags=["hide-input"]
# Figure: the densities
LOOKS = {
    "Prior": (BLUE, "--"),
    "Data, r*": (RED, ":"),
    "CD, r*": (GREEN, "-"),
    "Bayes, flat": (PINK, "-."),
    "Bayes, matching": ("black", (0, (1, 3))),
}
fig, axes = plt.subplots(2, 2, figsize=(7, 5))
for ax, (setting, found) in zip(axes.flat, answers.items(), strict=False):
    span = np.array([H.interval(0.995) for H in found.values()])
    grid = np.linspace(span[np.isfinite(span)].min(), span[np.isfinite(span)].max(), 201)
    for name, (color, line) in LOOKS.items():
        if name in found:
            ax.plot(grid, found[name].pdf(grid), color=color, linestyle=line, label=name)
    ax.set(title=setting, xlabel=SETTINGS[setting][1], ylabel="Density")
axes[1, 1].legend(*axes[0, 0].get_legend_handles_labels(), loc="center")
axes[1, 1].set_axis_off()
run.figure(fig, "densities", alt="The prior, the data and the posteriors in three settings.")

# %% [markdown]
# ## Which is calibrated?
#
# Each replicate draws the interest from its prior, takes the nuisance parameters from the real
# data's constrained estimate at that value, and simulates a new study. The prior is therefore
# *right*, and the nuisance parameters are realistic. *Left* is the share of intervals wholly left
# of the drawn value, and *right* the share wholly right. A replicate *fails* if the method has no
# answer, mostly because an estimate is infinite or on a boundary; shares are among the rest.

# %%
options = {"replicates": replicates, "level": level, "rng": rng}
studies = {
    setting: fitted.coverage(interest, [*NAMES], prior=own, **options)
    for setting, (fitted, interest, own) in SETTINGS.items()
}

# %% [markdown]
# `coverage` has no matching rival, so we simulate that one here. Its $r^*_B$ needs two fits of each
# data set, with the normal prior in the log-likelihood: at the mode, and at the drawn $\psi$. The
# factor $|j_{\lambda\lambda}|$ enters $q_B$ as Reid's ratio of priors.


# %%
def climb(Y, beta, free):
    """Newton's method on the coefficients `free`, for each row of Y."""
    beta, precision = beta.copy(), np.diag([prior_sd**-2, 0, 0, 0, 0, 0, 0])
    for _ in range(12):
        j = information(beta) + precision
        slope = (Y - special.expit(beta @ X.T)) @ X - (beta - prior_mean) @ precision
        j += 1e-13 * (1 + j) * np.eye(7)  # separated data would make it singular
        step = solve(j[:, free, free], slope[:, free, None])[..., 0]
        beta[:, free] += step
    converged = np.sum(step * slope[:, free], axis=1) < 1e-6
    height = log_posterior(beta, Y)
    return beta[:, 0], np.where(converged, height, np.nan), slope[:, 0], j


def log_posterior(beta, Y):
    loglik = special.log_expit((2 * Y - 1) * (beta @ X.T)).sum(axis=-1)
    return loglik - ((beta[..., 0] - prior_mean) / prior_sd) ** 2 / 2


def matching_root(Y, truth):
    mode, top, _, j_top = climb(Y, truth, slice(0, 7))
    psi, held, slope, j_held = climb(Y, truth, slice(1, 7))
    r = np.sign(mode - psi) * np.sqrt(2 * abs(top - held))
    whole, rest_top, rest = det(j_top), det(j_top[:, 1:, 1:]), det(j_held[:, 1:, 1:])
    return r + np.log(slope * np.sqrt(rest / whole) * rest_top / rest / r) / r


# %% tags=["hide-input"]
# Table: the tail errors
def fair_study(size):
    truth = fit.constrained_estimates(coefficient, prior.rvs(size, rng))[names].to_numpy()
    with np.errstate(all="ignore"):  # A separated data set has no mode, and counts as failed.
        return matching_root(rng.binomial(1, special.expit(truth @ X.T)), truth)


root = np.concatenate([fair_study(len(b)) for b in np.array_split(range(replicates), 40) if len(b)])
used = root[np.isfinite(root)]
fair = {"left": np.mean(used < -z), "right": np.mean(used > z), "failed": len(root) - len(used)}
fair |= {f"{s}_se": np.sqrt(fair[s] * (1 - fair[s]) / len(used)) for s in ("left", "right")}

studies = {setting: study.rename(index=NAMES) for setting, study in studies.items()}
studies["Urine"] = pd.concat([studies["Urine"], pd.DataFrame(fair, ["Bayes, matching"])])
COLUMNS = {"left": "left", "right": "right", "left_se": "left SE", "right_se": "right SE"}
errors = pd.concat(studies).rename(columns=COLUMNS)[[*COLUMNS.values(), "failed"]]
run.record_table("tail_errors", errors)
run.table(errors)


def real_root(psi):
    return matching_root(y, fit.constrained_estimates(coefficient, psi)[names].to_numpy())


limits = np.array(rivals["Bayes, matching"].interval(level))
ours = optimize.newton(lambda psi: real_root(psi) - [z, -z], limits)
run.say(
    "The Bayes rows judge $r^*_B$, and not the exact posteriors. On the real data the root above "
    f"gives the interval ({ours[0]:.3g}, {ours[1]:.3g}). The library, which expands with the "
    f"matching factor inside the log-likelihood, gave ({limits[0]:.3g}, {limits[1]:.3g})."
)
if run.at_defaults:
    assert np.abs(ours - limits).max() < 0.07 * np.ptp(limits)

# %% tags=["hide-input"]
# Figure: the tail errors
heights = [len(study) for study in studies.values()]
fig, axes = plt.subplots(3, figsize=(7, 5.3), sharex=True, height_ratios=heights)
for ax, (setting, study) in zip(axes, studies.items(), strict=True):
    for side, sign, color in ("left", -1, BLUE), ("right", 1, RED):
        share, whisker = 100 * study[side], 200 * study[f"{side}_se"]
        label = f"Interval too far {side}"
        ax.barh(study.index, sign * share, xerr=whisker, color=color, label=label)
        ax.axvline(100 * sign * tail, color="black", linestyle="--", linewidth=1)
    ax.invert_yaxis()
    ax.set_title(setting)
ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
ax.set_xlabel(f"Misses (%), ± 2 simulation SE; the dashes mark {100 * tail:g}%")
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
run.figure(fig, "tail_errors", alt="Left and right errors of the posteriors in three settings.")


def both(name):
    return " and ".join(f"{share:.1%}" for share in errors.loc["Urine", name][["left", "right"]])


run.say(
    f"In the urine design the CD posterior by $r^*$ misses {both('CD, r*')} of the time. The flat "
    f"Bayes posterior misses {both('Bayes, flat')}, and the matching one {both('Bayes, matching')}."
)
if run.at_defaults:
    distance = (studies["Urine"][["left", "right"]] - tail).abs().max(axis=1)
    assert distance[["CD, r*", "Bayes, matching"]].max() < 0.007
    assert distance[["CD, r", "Bayes, flat"]].min() > 0.015

# %% [markdown]
# So the CD posterior beats the flat prior, and gains nothing in calibration on the matching one.
# Its advantage there is convenience: nobody has to derive a factor for the nuisance parameters.
#
# ## The weight matters
#
# Theorem 4.1 needs weights that do not depend on the data. The obvious weight for the data, 1/SE
# at the estimate, does: in logistic regression an estimate that is too large comes with a large
# standard error, so overestimates are played down and underestimates played up. The default weight
# avoids most of that. It takes the expected information at the *prior's median*, which is known
# beforehand, and moves that point only as far as needed to stay near the estimate.
#
# We compare three rules on the urine design. The fixed weights are those of the real data, which
# the simulated studies know nothing of.

# %%
rules = {"Default": studies["Urine"].loc["CD, r*"]}
for rule, weights in ("Fixed beforehand", [w1, w2]), ("1/SE", "observed"):
    study = fit.coverage(coefficient, "rstar", prior=prior, weights=weights, **options)
    rules[rule] = study.loc["rstar"]

# %% tags=["hide-input"]
# Table: the three rules
rules = pd.DataFrame(rules).T.rename(columns=COLUMNS)[[*COLUMNS.values(), "failed"]]
run.record_table("weights", rules)
run.table(rules, digits={"failed": 0})

if run.at_defaults:
    assert (abs(rules.loc["Fixed beforehand", ["left", "right"]] - tail) < 0.007).all()
    assert rules.left["1/SE"] - 0.005 > tail > rules.right["1/SE"] + 0.005

# %% [markdown]
# ## The saving over MCMC
#
# Singh and Xie expect a "phenomenal" saving over Markov chain Monte Carlo. Timings depend on the
# machine, so we count evaluations of the log-likelihood, each a sum over the data.
#
# The sampler is random-walk Metropolis for the flat rival, with every advantage: it starts near the
# posterior, its steps have the posterior's shape, and its warm-up is free. We run 100 chains. Their
# spread shows how many steps it takes to fix both tail areas to a standard error of 0.1 points.

# %%
chains, steps = 100, draws // 100
centre = fit.constrained_estimates(coefficient, rivals["Bayes, flat"].median())
centre = centre[names].to_numpy()
shape = np.linalg.cholesky(np.linalg.inv(climb(y, centre, slice(0, 7))[3][0]))

beta = centre + rng.normal(size=(chains, 7)) @ shape.T
height, path = log_posterior(beta, y), []
for _ in range(300 + steps):
    proposal = beta + 2.38 / np.sqrt(7) * rng.normal(size=beta.shape) @ shape.T
    new = log_posterior(proposal, y)
    accept = np.log(rng.random(chains)) < new - height
    beta[accept], height[accept] = proposal[accept], new[accept]
    path.append(beta[:, 0].copy())

low, high = rivals["Bayes, flat"].interval(level)
path = np.array(path[300:])
shares = np.array([(path < low).mean(axis=0), (path > high).mean(axis=0)])
needed = steps * shares.var(axis=1, ddof=1).max() / 0.001**2

# %% [markdown]
# For the CD posterior we count the Newton steps of a plain version, which starts from zero and has
# none of the library's shortcuts. A step also needs 7 first and 28 second derivatives, each another
# sum over the data, so we charge it 36 evaluations.

# %% tags=["hide-input"]
# The plain version, by the formulas of notebook 9
newton_steps = []


def newton(beta, free):
    while True:
        newton_steps.append(beta)
        j, slope = information(beta), (y - special.expit(X @ beta)) @ X
        step = solve(j[free, free], slope[free])
        if not step @ slope[free] > 1e-12:
            return beta, special.log_expit((2 * y - 1) * (X @ beta)).sum(), j
        beta[free] += step


def plain_score(psi):
    _, loglik, j = newton(top + (psi - top[0]) * V[0] / V[0, 0], slice(1, 7))
    r = np.sign(top[0] - psi) * np.sqrt(2 * (peak - loglik))
    q = (top[0] - psi) * np.sqrt(det(j_top) / det(j[1:, 1:]))
    rstar = r + np.log(q / r) / r
    return (w1 * (psi - prior_mean) / prior_sd - w2 * rstar) / np.hypot(w1, w2)


top, peak, j_top = newton(np.zeros(7), slice(0, 7))
V = np.linalg.inv(j_top)
plain_score(prior_mean)  # the fit that the weight needs
plain = [optimize.newton(lambda v, z=z: plain_score(v) - z, prior_mean) for z in (-z, z)]
run.compare({"interval": (plain, posterior.interval(level))}, digits=3)

# %% tags=["hide-input"]
# The two counts, and checks of each r*B by sampling
cost, independent = 36 * len(newton_steps), tail * (1 - tail) / 0.001**2
run.record(evaluations={"CD posterior": cost, "Metropolis": needed})
run.say(
    f"The CD posterior takes about {round(cost, -2):,} evaluations, and Metropolis about "
    f"{round(needed, -4):,.0f}: some {round(needed / cost, -1):,.0f} times as many. Even perfectly "
    f"independent draws would number {round(independent, -3):,.0f}. The saving belongs to $r^*$ "
    "and not to the CD posterior alone, since the Bayesian $r^*_B$ needs the same few fits."
)

s1, n1, s2, n2 = trial_counts
difference = rng.beta(s1 + 1, n1 - s1 + 1, draws) - rng.beta(s2 + 1, n2 - s2 + 1, draws)
signal, size = on_signal.rvs(draws, random_state=rng), (draws, len(events))
b = rng.gamma(np.add(background_counts, 1), 1 / 16, size)
epsilon = rng.gamma(np.add(acceptance_counts, 1), 1 / 25, size)
samples = {  # draws, and their log weights
    "Urine": (path.ravel(), np.zeros(path.size)),
    "Trial": (difference, on_difference.logpdf(difference)),
    "Counting": (signal, stats.poisson.logpmf(events, epsilon * signal[:, None] + b).sum(axis=1)),
}
checks = {
    setting: special.softmax(log_weight)
    @ (psi[:, None] < answers[setting]["Bayes, flat"].ppf(points))
    for setting, (psi, log_weight) in samples.items()
}
checks = pd.DataFrame(checks, [f"{100 * point:g}% point" for point in points]).T
run.record_table("sampling_check", checks)
run.say(
    "Sampling also shows that the flat rival lost through its prior, and not through $r^*_B$. Here "
    "is the share of the posterior below three quantiles by $r^*_B$: from the chains for the urine "
    "data, and by importance sampling for the others."
)
run.table(checks)
if run.at_defaults:
    assert needed > 50 * cost
    assert (np.abs(checks - points) < [0.004, 0.02, 0.004]).all(axis=None)

# %% [markdown]
# ## What it means
#
# The two works fit together. Reid's $r^*$ deals with the nuisance parameters, and Singh and Xie's
# recipe deals with the prior, so we state a belief only where we have one. A Bayesian who works out
# a matching factor does as well. Where the likelihood is close to normal and there are few nuisance
# parameters, as in a two-arm trial, all the methods agree and nothing is gained.
#
# A Wald source can also do well, when the estimate's bias and its dependence on the standard error
# happen to cancel. That need not carry over to the next design.
#
# The calibration is an average over the prior. Like any informative prior, a wrong one misleads:
# see notebooks [4](04_coverage_theorem.ipynb) and [5](05_robustness.ipynb).

# %% [markdown]
# ## Things to try
#
# **1.** Give the coefficient a prior ten times narrower. What happens to the difference between the
# CD posteriors by $r$ and by $r^*$?
#
# <details><summary>Solution</summary>
#
# It all but vanishes. The data's error counts only in proportion to their share of the weight.
#
# ```python
# def gap(prior):
#     by_r = cd.combine([prior, fit.confidence(coefficient, "r")])
#     return abs(by_r.median() - cd.combine([prior, data]).median())
#
#
# assert gap(stats.norm(prior_mean, prior_sd / 10)) < gap(prior) / 20
# ```
#
# </details>
#
# **2.** Pass `link="laplace"` to `coverage`. Is the result still calibrated?
#
# <details><summary>Solution</summary>
#
# Yes. Theorem 4.1 holds for every link.
#
# ```python
# study = fit.coverage(coefficient, "rstar", 20_000, prior=prior, link="laplace")
# assert np.allclose(study[["left", "right"]], 0.025, atol=0.005)
# ```
#
# </details>
#
# **3.** In the urine design, how far apart are the medians of the CD posterior and the two Bayes
# posteriors?
#
# <details><summary>Solution</summary>
#
# The matching one is much the nearer. The flat prior pushes the coefficient away from 0.
#
# ```python
# by_flat, by_matching = (H.median() - posterior.median() for H in rivals.values())
# assert by_flat > 3 * abs(by_matching)
# ```
#
# </details>
