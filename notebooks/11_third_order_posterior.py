# %% [markdown]
# # The third-order CD posterior: a prior on one parameter, and none on the rest
#
# Suppose that earlier studies tell us something about one coefficient of a logistic regression,
# and nothing about the other six. Bayes' formula needs a prior for all seven, and
# [notebook 5](05_logistic_regression.ipynb) showed what flat ones do. Can we use just what we know?
#
# **What the two works give.** Singh and Xie (2012) combine a prior with any confidence
# distribution, and their Theorem 4.1 says that the result is calibrated if that distribution is.
# Reid (2008) supplies one that is calibrated to third order, $\Phi(-r^*_F)$. Neither work joins the
# two, so nothing here is a reproduction. **All three priors below are made up** for illustration.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
coefficient = "calc"  # the interest in the urine data
prior_mean = 0.8  # of its normal prior
prior_sd = 0.3  # of its normal prior
trial_counts = [33, 59, 31, 68]  # successes and size of each arm, as inferred in notebook 3
trial_prior = [0.1, 0.05]  # mean and SD of a normal prior on the difference
events = [5, 2, 4]  # made-up counts in each channel of a counting experiment
background_counts = [15, 19, 13]  # its subsidiary counts, with an exposure of 16
acceptance_counts = [9, 7, 10]  # its subsidiary counts, with an exposure of 25
signal_prior = [8.0, 1.0]  # shape and scale of a gamma prior on the signal
level = 0.95  # of the intervals
replicates = 40_000  # simulated studies in each setting
draws = 200_000  # for each importance-sampling check
seed = 2012  # of the sampling and the simulations

# %%
run = compendium.start("third_order_posterior", globals())

covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
if coefficient not in covariates:
    raise ValueError(f"coefficient must be one of {covariates}, not {coefficient!r}.")
if [len(trial_counts), len(trial_prior), len(signal_prior)] != [4, 2, 2]:
    raise ValueError("trial_counts needs 4 numbers, and trial_prior and signal_prior need 2 each.")
if min(prior_sd, trial_prior[1], *signal_prior, draws) <= 0:
    raise ValueError("The priors' SDs, both numbers of signal_prior, and draws must be above 0.")
urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates]).dropna()
rng, tail = np.random.default_rng(seed), (1 - level) / 2

# %% [markdown]
# ## The idea
#
# Three lines do it, with no sampling.

# %%
prior = stats.norm(prior_mean, prior_sd)
fit = cd.glm("r ~ " + " + ".join(covariates), urine, family="binomial")
posterior = cd.combine([prior, fit.confidence(coefficient)])

# %% [markdown]
# The normal score of the data's distribution is $-r^*_F$. With the prior $N(\nu, \tau^2)$, the
# normal link gives
#
# $$H_c(\psi) = \Phi\left(\frac{w_1(\psi - \nu)/\tau - w_2\, r^*_F(\psi)}
# {\sqrt{w_1^2 + w_2^2}}\right).$$
#
# If $\psi$ is drawn from the prior, the first score is standard normal. Whatever $\psi$ and the
# nuisance parameters are, so is the second, very nearly. Hence $H_c(\psi)$ is very nearly uniform.
# We call it third-order after $r^*_F$, whose error is $O(n^{-3/2})$ for continuous data. For
# counts, as in all three settings here, the error is $O(n^{-1})$, so we measure it below.

# %%
limits, (w1, w2) = np.array(posterior.interval(level)), posterior.weights
rstar = fit.profile(coefficient, limits).rstar
by_hand = (w1 * (limits - prior_mean) / prior_sd - w2 * rstar) / np.hypot(w1, w2)
assert np.allclose(stats.norm.cdf(by_hand), [tail, 1 - tail], rtol=1e-4)

# %% [markdown]
# ## The rivals
#
# We can feed the same recipe a first-order source: the Wald approximation, or the likelihood root
# $r$. Or we can be fully Bayesian, with the same prior on the interest and a flat one on the rest,
# and compute the marginal posterior by $r^*_B$, expanded about the mode as in
# [notebook 10](10_prior_sensitivity.ipynb). We do so in three settings: the urine data, the trial
# of [notebook 3](03_expert_opinion_trial.ipynb), and a counting experiment like those of
# [notebook 6](06_poisson_counting.ipynb).

# %%
T, U = 16, 25  # the exposures of the subsidiary counts
trial = cd.two_binomials(*trial_counts)
counting = cd.counting(
    events, cd.subsidiary(background_counts, T), acceptance=cd.subsidiary(acceptance_counts, U)
)
on_difference = stats.norm(*trial_prior)
on_signal = stats.gamma(signal_prior[0], scale=signal_prior[1])

# Each setting is a fit, its interest, the prior, and the interest's value from the parameters.
SETTINGS = {
    "Urine": (fit, coefficient, prior, lambda p: p[coefficient]),
    "Trial": (trial, "difference", on_difference, lambda p: p["p1"] - p["p2"]),
    "Counting": (counting, "signal", on_signal, lambda p: p["signal"]),
}
NAMES = {"wald": "CD, Wald", "r": "CD, r", "rstar": "CD, r*", "bayes": "Bayes, flat"}


# %%
def posteriors(fit, interest, prior, value):
    found = {m: cd.combine([prior, fit.confidence(interest, m)]) for m in ["wald", "r", "rstar"]}
    return found | {"bayes": fit.posterior(interest, lambda p: prior.logpdf(value(p)), "mode")}


answers = {setting: posteriors(*parts) for setting, parts in SETTINGS.items()}

# %% [markdown]
# The Bayes posterior is itself an approximation, so we check it by importance sampling before we
# judge it. For the regression, we propose from a $t$ distribution fitted to the weighted draws of a
# pilot run. In the other two settings we can draw from some factors of the posterior exactly, and
# weight by the rest.

# %%
scale = urine[covariates].std()
X = np.column_stack([np.ones(len(urine)), (urine[covariates] - urine[covariates].mean()) / scale])


def sample_urine():
    centre, spread = np.zeros(X.shape[1]), np.linalg.inv(X.T @ X / 8)
    for size in [*[5000] * 8, draws]:
        proposal = stats.multivariate_t(centre, spread, df=6)
        beta = proposal.rvs(size, random_state=rng).reshape(size, -1)
        psi = beta[:, 1 + covariates.index(coefficient)] / scale[coefficient]
        loglik = special.log_expit(beta @ (X.T * (2 * urine.r.to_numpy() - 1))).sum(axis=1)
        log_weight = loglik + prior.logpdf(psi) - proposal.logpdf(beta)
        # Capping the largest weights keeps a poor pilot from collapsing onto a few draws.
        capped = special.softmax(np.minimum(log_weight, np.quantile(log_weight, 0.98)))
        centre, spread = capped @ beta, np.cov(beta.T, aweights=capped)
    return psi, log_weight


# %%
def sample_trial():
    s1, n1, s2, n2 = trial_counts
    difference = rng.beta(s1 + 1, n1 - s1 + 1, draws) - rng.beta(s2 + 1, n2 - s2 + 1, draws)
    return difference, on_difference.logpdf(difference)


def sample_counting():
    signal, size = on_signal.rvs(draws, random_state=rng), (draws, len(events))
    b = rng.gamma(np.add(background_counts, 1), 1 / T, size)
    epsilon = rng.gamma(np.add(acceptance_counts, 1), 1 / U, size)
    return signal, stats.poisson.logpmf(events, epsilon * signal[:, None] + b).sum(axis=1)


samples = {"Urine": sample_urine(), "Trial": sample_trial(), "Counting": sample_counting()}

# %%
ends, rows, checks = [tail, 0.5, 1 - tail], {}, {}
for setting, (psi, log_weight) in samples.items():
    fitted, interest, own_prior, _ = SETTINGS[setting]
    weight = special.softmax(log_weight)
    rows[setting, "Prior"] = own_prior.ppf(ends)
    rows[setting, "Data, r*"] = fitted.confidence(interest).ppf(ends)
    rows |= {(setting, NAMES[method]): H.ppf(ends) for method, H in answers[setting].items()}
    sampled = np.quantile(psi, ends, weights=weight, method="inverted_cdf")
    rows[setting, "Bayes, sampled"] = sampled
    error = np.abs(answers[setting]["bayes"].cdf(sampled) - ends)
    checks[setting] = [*error, round(1 / (weight @ weight))]

intervals = pd.DataFrame(rows, ["low", "median", "high"]).T
run.record_table("intervals", intervals)
run.table(intervals, digits=3)

# %%
checks = pd.DataFrame(checks, ["low", "median", "high", "effective draws"]).T
run.record_table("sampling_check", checks)
run.say("The error of the probability by $r^*_B$, at the three sampled quantiles:")
run.table(checks, digits={"effective draws": 0})
if run.at_defaults:
    assert checks[["low", "high"]].max(axis=None) < 0.003
    assert checks["median"].max() < 0.015

# %%
blue, orange, green, pink = compendium.COLORS[:4]
fig, axes = plt.subplots(1, 3, figsize=(9, 3.6))
for ax, (setting, (fitted, interest, own_prior, _)) in zip(axes, SETTINGS.items(), strict=True):
    sources = cd.as_distribution(own_prior), fitted.confidence(interest)
    reach = [H.interval(0.995) for H in (*sources, *answers[setting].values())]
    x = np.linspace(np.min(reach), np.max(reach, initial=-np.inf, where=np.isfinite(reach)), 301)
    ax.plot(x, sources[0].pdf(x), "--", color=blue, label="Prior")
    ax.plot(x, sources[1].pdf(x), ":", color=orange, label="Data, r*")
    ax.plot(x, answers[setting]["rstar"].pdf(x), color=green, label="CD posterior, r*")
    ax.plot(x, answers[setting]["bayes"].pdf(x), "-.", color=pink, label="Bayes, flat on the rest")
    label = f"Coefficient of {interest}" if fitted is fit else interest.title()
    ax.set(title=setting, xlabel=label)
axes[0].set_ylabel("Density")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=4)
run.figure(fig, "densities", alt="Prior, data, CD posterior and Bayes posterior in three settings.")

# %% [markdown]
# ## Which is calibrated?
#
# Each replicate draws the interest from its prior, takes the nuisance parameters from the real
# data's constrained estimate at that value, and simulates a new study. The prior is therefore
# *right*, and the nuisance parameters are realistic. *Left* is the share of intervals wholly left
# of the drawn value, and *right* the share wholly right. A replicate *fails* if the method has no
# answer, mostly because an estimate is infinite or on a boundary; shares are among the rest.

# %%
studies = {
    setting: fitted.coverage(interest, list(NAMES), replicates, level=level, prior=own, rng=rng)
    for setting, (fitted, interest, own, _) in SETTINGS.items()
}
COLUMNS = {"left": "left", "right": "right", "left_se": "left SE", "right_se": "right SE"}
errors = pd.concat(studies, names=["setting"]).rename(index=NAMES, columns=COLUMNS)
run.record_table("tail_errors", errors)
run.table(errors[[*COLUMNS.values(), "failed"]])

# %%
fig, axes = plt.subplots(1, 3, figsize=(9, 3.6), sharey=True)
for ax, (setting, study) in zip(axes, studies.items(), strict=True):
    bars = 100 * study[["left", "right"]].add_prefix("Interval too far ")
    whiskers = 2 * 100 * study[["left_se", "right_se"]].to_numpy().T
    bars.plot.bar(ax=ax, yerr=whiskers, width=0.8, legend=False)
    ax.axhline(100 * tail, color="black", linestyle="--", linewidth=1, label="Nominal")
    ax.set_xticklabels([name.replace(" ", "\n") for name in NAMES.values()], rotation=0)
    ax.set(title=setting, xlabel="")
axes[0].set_ylabel("Misses (%), ± 2 simulation SE")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
run.figure(fig, "tail_errors", alt="Left and right errors of four posteriors in three settings.")


# %%
def both(row):
    return f"{row.left:.1%} and {row.right:.1%}"


run.say(
    "\n".join(
        f"- **{setting}:** the third-order CD posterior misses {both(study.loc['rstar'])} of the "
        f"time, and the Bayes posterior {both(study.loc['bayes'])}."
        for setting, study in studies.items()
    )
)
if run.at_defaults:
    distance = (studies["Urine"][["left", "right"]] - tail).abs().max(axis=1)
    assert distance.rstar < 0.005
    assert min(distance.r, distance.bayes) > 0.02

# %% [markdown]
# The Bayes posterior would be exactly calibrated if the nuisance parameters too were drawn from
# their prior. But nothing can be drawn from a flat prior, and at realistic values it can be far
# off.
#
# ## The weight matters
#
# Theorem 4.1 needs weights that do not depend on the data. The obvious weight for the data, 1/SE
# at the estimate, does: in logistic regression an estimate that is too large comes with a large
# standard error, so overestimates are played down and underestimates played up. The default weight
# avoids most of that. It takes the expected information at the *prior's median*, which is known
# beforehand, and moves that point only as far as needed to stay within 3 standard errors of the
# estimate.

# %%
estimate, se = fit.estimates[coefficient], fit.standard_errors[coefficient]
at = np.clip(prior_mean, estimate - 3 * se, estimate + 3 * se)
beta = fit.constrained_estimates(coefficient, at).iloc[0]
p = special.expit(beta["Intercept"] + urine[covariates] @ beta[covariates]).to_numpy()
variances = np.linalg.inv(X.T * (p * (1 - p)) @ X).diagonal()[1:] / scale**2
assert np.allclose([w1, w2], [1 / prior_sd, variances[coefficient] ** -0.5], rtol=1e-4)

# %% [markdown]
# We compare three rules on the urine design. The fixed weight is the one just computed from the
# real data, which the simulated studies know nothing of.

# %%
rules = {"Default": studies["Urine"].loc["rstar"]}
for rule, weights in {"Fixed beforehand": [w1, w2], "1/SE at the estimate": "observed"}.items():
    rules[rule] = fit.coverage(
        coefficient, ["rstar"], replicates, level=level, prior=prior, weights=weights, rng=rng
    ).loc["rstar"]
rules = pd.DataFrame(rules).T.rename(columns=COLUMNS).rename_axis("the data's weight")
run.record_table("weights", rules)
run.table(rules[[*COLUMNS.values(), "failed"]], digits={"failed": 0})

if run.at_defaults:
    assert (abs(rules.loc["Fixed beforehand", ["left", "right"]] - tail) < 0.005).all()
    obvious = rules.loc["1/SE at the estimate"]
    assert obvious.left - 0.005 > tail > obvious.right + 0.005

# %% [markdown]
# ## What it means
#
# The two works fit together. Reid's $r^*$ deals with the nuisance parameters, and Singh and Xie's
# recipe deals with the prior, so we state a belief only where we have one. It takes a few
# likelihood fits and no Markov chain. Where the likelihood is close to normal and there are few
# nuisance parameters, as in a two-arm trial, all four methods agree and nothing is gained.
#
# A Wald source can also do well, when the estimate's bias and its dependence on the standard error
# happen to cancel. That need not carry over to the next design.
#
# The calibration is an average over the prior. Like any informative prior, a wrong one misleads:
# see notebooks [7](07_coverage_theorem.ipynb) and [8](08_robustness.ipynb).
#
# ## Things to try
#
# - Set `prior_sd = 0.05`. As the prior takes over, what happens to the differences among methods?
# - Set `coefficient = "urea"`, `prior_mean = -0.02` and `prior_sd = 0.02`. Which tail suffers now?
# - Pass `link="laplace"` to `cd.combine` and to `coverage`. Is the result still calibrated?
