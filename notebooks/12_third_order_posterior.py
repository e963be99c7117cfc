# %% [markdown]
# # The third-order CD posterior: a prior on one parameter, and none on the rest
#
# The logistic regression of [notebook 9](09_logistic_regression.ipynb) has seven coefficients.
# Suppose that earlier studies tell us something about one of them, and nothing about the other six.
# Bayes' formula needs a prior for all seven. We have seen that flat priors on the six can spoil the
# answer, and that better ones take work to find. **Can we use just what we know, and still get
# intervals that miss as seldom as they claim?**
#
# Each of the two works that we have followed supplies half of the answer. Singh and Xie (2012)
# combine a prior on one parameter with a confidence distribution for it. Their
# [coverage theorem](04_coverage_theorem.ipynb) says that the result is accurate if the confidence
# distribution is. Reid (2008) supplies a very accurate one, $\Phi(-r^*)$, which needs no prior for
# the nuisance parameters. Neither work joins the two halves, so nothing here is a reproduction, and
# **all the priors below are made up**.

# %% tags=["hide-input"]
# Imports
import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from numpy.linalg import inv, slogdet, solve
from scipy import optimize, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
# The covariate of interest; needs coefficient in "gravity ph osmo cond urea calc".split()
coefficient = "calc"
prior_mean = 0.5  # of the normal prior on its coefficient
prior_sd = 0.3  # of that prior; needs prior_sd > 0

# A trial's successes and size in one arm, then in the other
trial_counts = [33, 59, 31, 68]  # needs len(trial_counts) == 4 and min(trial_counts) >= 0
# Mean and SD of a prior on the difference; needs len(trial_prior) == 2 and trial_prior[1] > 0
trial_prior = [0.2, 0.05]

# Made-up counts n in each channel of a counting experiment; needs min(events) >= 0
events = [5, 2, 4]
# Its calibration counts y, with t = 16; needs min(background_counts) >= 0
background_counts = [15, 19, 13]
# Its calibration counts z, with u = 25; needs min(acceptance_counts) >= 0
acceptance_counts = [9, 7, 10]
# Shape and scale of a gamma prior on its signal
signal_prior = [8.0, 1.5]  # needs len(signal_prior) == 2 and min(signal_prior) > 0

level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 20_000  # simulated studies in each setting; needs replicates >= 1
draws = 200_000  # for each posterior that is sampled; needs draws >= 2000; sets the replicates
seed = 2012  # of the sampling and the simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("third_order_posterior", globals())
from models.counting import Counting
from models.logistic import Logistic
from models.trial import Trial

covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates]).dropna()
urine[covariates] -= urine[covariates].mean()  # This changes no slope, and lessens rounding.
rng, tail = np.random.default_rng(seed), (1 - level) / 2
BLUE, RED, GREEN, PINK = compendium.COLORS[:4]

# %% [markdown]
# ## The idea
#
# Call the coefficient $\psi$. Both of our sources can give each value of $\psi$ a normal score,
# which says how many standard deviations too high that value looks. For a prior $N(\nu, \tau^2)$
# the score is $(\psi - \nu)/\tau$. For the data it is $-r^*(\psi)$. We add the two with weights, as
# in [notebook 1](01_normal_mean.ipynb), and rescale the sum so that it is a normal score again:
#
# $$H_c(\psi) = \Phi\left(\frac{w_1(\psi - \nu)/\tau - w_2\, r^*(\psi)}
# {\sqrt{w_1^2 + w_2^2}}\right).$$
#
# That is the whole method. The six nuisance parameters are dealt with inside $r^*$, and never meet
# a prior. We call it the **third-order CD posterior**, after the accuracy of $r^*$ for continuous
# data.
#
# The prior's weight is $w_1 = 1/\tau$, and the data's weight $w_2$ is one over a standard error. In
# the code, `data` is the confidence distribution, and `data.spread(prior_mean)` is the standard
# error that the estimate would have if $\psi$ were at the centre of the prior. We shall see later
# why it is taken there.

# %%
model = Logistic(urine[covariates], urine.r)
fit = cd.Fit(model)
prior, data = stats.norm(prior_mean, prior_sd), fit.confidence(coefficient, method="rstar")
w1, w2 = 1 / prior_sd, 1 / data.spread(prior_mean)


def combined_score(psi):
    rstar = fit.profile(coefficient, psi).rstar.to_numpy()
    return (w1 * (psi - prior_mean) / prior_sd - w2 * rstar) / np.hypot(w1, w2)


# %% tags=["hide-input"]
# Figure: the two scores, and their weighted sum
reach = [*prior.interval(0.98), *data.interval(0.98)]
grid = np.linspace(min(reach), max(reach), 120)

fig, ax = plt.subplots(figsize=(7, 3.6))
ax.plot(grid, (grid - prior_mean) / prior_sd, "--", color=BLUE, label="Prior")
ax.plot(grid, -fit.profile(coefficient, grid).rstar, ":", color=RED, label="Data, −r*")
ax.plot(grid, combined_score(grid), color=GREEN, label="CD posterior")
for height in stats.norm.ppf([tail, 1 - tail]):
    ax.axhline(height, color="gray", linewidth=0.8)
ax.set(xlabel=f"Coefficient of {coefficient}", ylabel="Normal score", ylim=(-4, 4))
fig.legend(loc="outside upper center", ncols=3)
run.figure(fig, "scores", alt="The combined score is steeper than either of its two parts.")

# %% [markdown]
# Each source's interval is the stretch over which its score lies between the two grey lines. The
# steeper a score is there, the shorter its interval. We find the two crossings of the combined
# score, and compare them with the library, where the method is one call to `cd.combine`.

# %%
z = stats.norm.isf(tail)
ends = optimize.newton(lambda psi: combined_score(psi) - [-z, z], np.full(2, prior_mean))

posterior = cd.combine([prior, data])
run.compare({"interval": (ends, posterior.interval(level))}, digits=3)

# %% [markdown]
# ## Four rivals
#
# Is $r^*$ needed? We can feed the same recipe a rougher confidence distribution: Wald's, which is
# the estimate plus or minus standard errors, or the one from the uncorrected root $r$.
#
# And why not be fully Bayesian? We keep the same prior on $\psi$, and choose one for the nuisance
# coefficients $\lambda$. The usual choice is a flat prior. But we know that it does badly here, so
# it is too easy to beat. The fair rival uses the matching prior of notebook 9. That prior is
# $j_p^{1/2}\,|j_{\lambda\lambda}|$. Its first factor comes from the information about $\psi$, and
# we replace it by our own prior. We keep the second, which is the determinant of the information
# about $\lambda$.

# %%
rest = np.array([name != coefficient for name in model.start])


def log_posteriors(beta):
    """The log densities of the two Bayes posteriors, for each row of coefficients."""
    loglik, _, hessian = model.loglik(beta, model.y)
    flat = loglik + prior.logpdf(beta[:, ~rest][:, 0])
    return flat, flat + slogdet(-hessian[:, rest][:, :, rest])[1]


# %% [markdown]
# These are densities in seven dimensions, and we want the distribution of $\psi$ alone. We get it
# by **importance sampling**. Draw many coefficient vectors from a convenient distribution that is a
# little wider than the posterior. Then weight each draw by the posterior density divided by the
# density that it was drawn from. With enough draws, the weighted sample is as accurate as we like.
#
# In the figure, the top two rows are the two sources alone. The rows marked CD are CD posteriors,
# which all include the prior. The dotted line is the median of the third-order one.

# %%
centre = fit.constrained_estimates(coefficient, posterior.median()).to_numpy()
information = -model.loglik(centre, model.y)[2][0] + np.diag(~rest) / prior_sd**2
wider = stats.multivariate_t(df=6, loc=np.zeros(7)).rvs(draws, rng)
beta = centre + 1.2 * wider @ np.linalg.cholesky(inv(information)).T

log_densities = np.hstack([log_posteriors(part) for part in np.array_split(beta, 100)])
log_drawn = stats.multivariate_t(df=6, loc=np.zeros(7)).logpdf(wider)
flat_weights, matching_weights = special.softmax(log_densities - log_drawn, axis=1)
sampled = beta[:, ~rest][:, 0]

# %% tags=["hide-input"]
# Figure: every method's median and interval
NAMES = {"wald": "CD, Wald", "r": "CD, r", "rstar": "CD, r*", "bayes": "Bayes, flat"}
points = [tail, 0.5, 1 - tail]


def cd_intervals(fit, interest, prior):
    sources = {method: fit.confidence(interest, method) for method in ["wald", "r", "rstar"]}
    found = {"Prior": prior, "Data, r*": sources["rstar"]}
    found |= {NAMES[method]: cd.combine([prior, H]) for method, H in sources.items()}
    return pd.DataFrame(
        {name: H.ppf(points) for name, H in found.items()}, ["low", "median", "high"]
    )


found = cd_intervals(fit, coefficient, prior)
for name, weights in ("Bayes, flat", flat_weights), ("Bayes, matching", matching_weights):
    found[name] = np.quantile(sampled, points, weights=weights, method="inverted_cdf")
intervals = {"Urine": found.T}

fig, ax = plt.subplots(figsize=(7, 3.2))
colors = [BLUE, RED, "gray", "gray", GREEN, PINK, PINK]
ax.hlines(found.columns, found.loc["low"], found.loc["high"], colors, linewidth=2.5)
ax.scatter(found.loc["median"], found.columns, color=colors, zorder=3)
ax.axvline(posterior.median(), color=GREEN, linestyle=":", linewidth=1)
ax.set_xlabel(f"Coefficient of {coefficient}: median and {100 * level:g}% interval")
ax.invert_yaxis()
run.figure(fig, "intervals", alt="The matching posterior is close to the CD posterior by r*.")
run.table(found.T, digits=3)
worth = min(1 / np.sum(weights**2) for weights in (flat_weights, matching_weights))
run.say(f"The weighted draws are worth about {round(worth, -2):,.0f} independent ones.")

# %% [markdown]
# ## Which intervals can be trusted?
#
# The methods disagree, and one data set cannot tell us which is right. So we simulate the situation
# that the coverage theorem describes, in which the prior is correct:
#
# 1. Draw a true $\psi$ from the prior.
# 2. Give the nuisance parameters realistic values: their best fit to the real data at that $\psi$.
# 3. Simulate new responses, and see whether each method's interval contains the true $\psi$.
#
# The theorem's argument is short. Step 1 makes the prior's score standard normal. Whatever the true
# values are, the data's score $-r^*$ is very nearly standard normal too, which also makes it nearly
# independent of the prior's score. So their rescaled sum is standard normal, and the interval
# should miss equally often on each side. But $r^*$ is an approximation, and a less accurate one for
# counts than for continuous data, so we measure it.

# %%
options = {"replicates": replicates, "level": level, "rng": seed}
study = fit.coverage(coefficient, ["wald", "r", "rstar", "bayes"], prior=prior, **options)

# %% [markdown]
# Here `"bayes"` is the flat rival. Sampling thousands of posteriors would be too slow, so in the
# simulation both Bayes posteriors are approximated by $r^*_B$, expanded about the mode as in
# [notebook 11](11_prior_sensitivity.ipynb). The library does not simulate the matching rival, so
# the next folded cell does.


# %% tags=["hide-input"]
# The matching rival's r*B, with the normal prior in the log-likelihood and |j_λλ| as Reid's ratio
def with_prior(beta, Y):
    loglik, gradient, hessian = model.loglik(beta, Y)
    distance = (beta - prior_mean) * ~rest / prior_sd
    j = np.diag(~rest) / prior_sd**2 - hessian
    j += 1e-13 * (1 + j) * np.eye(7)  # Separated data would make it singular.
    return loglik - np.sum(distance**2, axis=1) / 2, gradient - distance / prior_sd, j


def peak(beta, Y, free):
    """Newton's method on the `free` coefficients. A data set with no peak gives NaN."""
    beta, rows = beta.copy(), np.arange(len(beta))
    for _ in range(12):
        _, gradient, j = with_prior(beta[rows], Y[rows])
        step = solve(j[:, free][:, :, free], gradient[:, free, None])[..., 0]
        beta[np.ix_(rows, free)] += step
        rows = rows[np.sum(step * gradient[:, free], axis=1) > 1e-6]
    beta[rows] = np.nan
    return beta, *with_prior(beta, Y)


def matching_root(psi, Y=None):
    """r*B at each ψ, for the data Y, or else for data simulated at that ψ."""
    start = fit.constrained_estimates(coefficient, psi).to_numpy()
    Y = model.simulate(start, rng) if Y is None else np.tile(Y, (len(psi), 1))
    with np.errstate(all="ignore"):
        (mode, top, _, j), (_, held, slope, j_held) = (
            peak(start, Y, f) for f in (rest | True, rest)
        )
        r = np.sign(mode[:, ~rest][:, 0] - psi) * np.sqrt(2 * abs(top - held))
        at_mode, at_psi = (slogdet(each[:, rest][:, :, rest])[1] for each in (j, j_held))
        q = slope[:, ~rest][:, 0] * np.exp((at_psi - slogdet(j)[1]) / 2 + at_mode - at_psi)
        return r + np.log(q / r) / r


blocks = np.array_split(prior.rvs(replicates, rng), 1 + replicates // 2000)
roots = np.concatenate([matching_root(psi) for psi in blocks])
used = roots[np.isfinite(roots)]
fair = {"left": np.mean(used < -z), "right": np.mean(used > z), "failed": replicates - len(used)}
fair |= {f"{s}_se": np.sqrt(fair[s] * (1 - fair[s]) / len(used)) for s in ("left", "right")}

# %% tags=["hide-input"]
# Figure: how often each method misses on each side
COLUMNS = ["left", "right", "left_se", "right_se", "failed"]
errors = {"Urine": pd.concat([study.rename(index=NAMES), pd.DataFrame(fair, ["Bayes, matching"])])}


def draw_misses(tables):
    size = (7, 1.1 + sum(0.4 * len(table) + 0.2 for table in tables.values()))
    fig, axes = plt.subplots(len(tables), figsize=size, sharex=True, squeeze=False)
    for ax, (title, table) in zip(axes.flat, tables.items(), strict=True):
        for side, sign, color in ("left", -1, BLUE), ("right", 1, RED):
            share, whisker = 100 * table[side], 200 * table[f"{side}_se"]
            label = f"Interval too far {side}"
            bars = ax.barh(table.index, sign * share, xerr=whisker, color=color, label=label)
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            ax.bar_label(bars, [f"{value:.1f}" for value in share], padding=4, bbox=backing)
            ax.axvline(100 * sign * tail, color="black", linestyle="--", linewidth=1)
        ax.invert_yaxis()
        ax.margins(x=0.1)
        ax.set_title(title)
    ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    ax.set_xlabel(f"Misses (%); the dashes mark {100 * tail:g}%")
    fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return fig


def both(row):
    return f"{row['left']:.1%} on the left and {row['right']:.1%} on the right"


run.figure(
    draw_misses(errors), "tail_errors", alt="r* and the matching prior miss about 2.5% a side."
)
urine_errors = errors["Urine"]
run.say(
    "The whiskers span two standard errors of the simulation each way. The third-order CD "
    f"posterior misses {both(urine_errors.loc['CD, r*'])}. The flat Bayes posterior misses "
    f"{both(urine_errors.loc['Bayes, flat'])}, and the matching one "
    f"{both(urine_errors.loc['Bayes, matching'])}. A method can have no answer, as when an "
    f"estimate is infinite. That happened to any one method in at most {urine_errors.failed.max()} "
    f"of the {replicates:,} studies, and its shares are among the rest."
)

# %% [markdown]
# A good method has both bars near the dashes. The third-order CD posterior should, and so should
# the matching posterior. What the CD posterior offers over that rival is convenience: nobody had to
# derive a prior for the nuisance parameters.
#
# Wald's method can beat $r$ here, because it makes two errors that partly cancel. Its estimate
# tends to be too far from 0. But such an estimate comes with a large standard error, which makes
# its score smaller.
#
# ## Why the weight is taken at the prior's centre
#
# The argument above assumed that the weights are constants. The obvious weight for the data is
# 1/SE, one over the usual standard error at the estimate, and that is not a constant. In logistic
# regression, an estimate that is too far from 0 comes with a large standard error. So 1/SE plays
# down the studies that overshoot and plays up those that fall short, which pulls the result to one
# side.
#
# The library's default avoids most of this. It computes the standard error at the prior's median,
# which the data cannot influence. If that is more than three standard errors from the estimate, it
# uses the nearest value within that range.
#
# We compare these two rules with weights that really are constant. For those we reuse $w_1$ and
# $w_2$ from the real data, which the simulated studies cannot affect. All three rules see the same
# simulated studies.

# %%
rules = {"Default": study.loc["rstar"]}
for rule, weights in ("Fixed beforehand", [w1, w2]), ("1/SE", "observed"):
    again = fit.coverage(coefficient, "rstar", prior=prior, weights=weights, **options)
    rules[rule] = again.loc["rstar"]

# %% tags=["hide-input"]
# Figure: the misses under the three rules
rules = pd.DataFrame(rules).T[COLUMNS].rename_axis("weights").astype({"failed": int})
run.record_table("weights", rules)
fig = draw_misses({"The third-order CD posterior, by its weights": rules})
run.figure(fig, "weights", alt="The weight 1/SE misses more often on one side than on the other.")
run.say(
    f"With the weight 1/SE the interval misses {both(rules.loc['1/SE'])}. With the default it "
    f"misses {both(rules.loc['Default'])}. At most {rules.failed.max()} studies had no answer."
)

# %% [markdown]
# ## Two more models
#
# Nothing in the method is special to logistic regression. We try it on the counting experiment of
# [notebook 10](10_poisson_counting.ipynb), with a gamma prior on the signal. We also try it on the
# two-arm trial of [notebook 3](03_expert_opinion_trial.ipynb), with a normal prior on the
# difference between the arms' chances of success. That needs one new model.

# %% tags=["hide-input"]
# The model, from models/trial.py
run.say(f"```python\n{inspect.getsource(Trial)}```")

# %% [markdown]
# A setting is a fit, a parameter of interest and a prior for it. We write the difference
# $p_1 - p_2$ as its multipliers of $p_1$ and $p_2$, which are 1 and −1. A prior that is not normal
# still has a normal score, $\Phi^{-1}$ of its distribution function. Its weight is the slope of
# that score at its median, which for a normal prior is $1/\tau$. We know no matching prior for
# these models, so the only Bayesian rival is the flat one.

# %%
trial = cd.Fit(Trial(*trial_counts))
counting = cd.Fit(Counting(events, background_counts, acceptance_counts, t=16, u=25))
on_difference = stats.norm(*trial_prior)
on_signal = stats.gamma(signal_prior[0], scale=signal_prior[1])

SETTINGS = {
    "Trial": (trial, {"p1": 1, "p2": -1}, on_difference),
    "Counting": (counting, "signal", on_signal),
}
studies = {
    name: fitted.coverage(interest, ["wald", "r", "rstar", "bayes"], prior=belief, **options)
    for name, (fitted, interest, belief) in SETTINGS.items()
}

# %% tags=["hide-input"]
# Table and figure: the intervals from the data above, and the misses in the simulations
LOG_PRIORS = {
    "Trial": lambda p: on_difference.logpdf(p["p1"] - p["p2"]),
    "Counting": lambda p: on_signal.logpdf(p["signal"]),
}
for name, (fitted, interest, belief) in SETTINGS.items():
    intervals[name] = cd_intervals(fitted, interest, belief).T
    bayes = fitted.posterior(interest, LOG_PRIORS[name], "mode")
    intervals[name].loc["Bayes, flat"] = bayes.ppf(points)
    errors[name] = studies[name].rename(index=NAMES)

intervals = pd.concat(intervals, names=["setting", "method"])
run.record_table("intervals", intervals)
run.record_table("tail_errors", pd.concat(errors, names=["setting", "method"])[COLUMNS])
run.table(intervals.drop("Urine"), digits=3)
fig = draw_misses({name: errors[name] for name in SETTINGS})
run.figure(fig, "more_models", alt="All do well in the trial; only r and r* do in counting.")
run.say(
    "The largest number of studies in which one method had no answer was "
    f"{errors['Trial'].failed.max()} for the trial, and {errors['Counting'].failed.max()} for the "
    "counting experiment."
)

# %% [markdown]
# The simulations judged the Bayes posteriors through $r^*_B$. Was that fair to them? On the real
# data we can check by importance sampling. The table shows how much of each sampled posterior lies
# below the three points that $r^*_B$ gives for it. If $r^*_B$ were exact, each entry would equal
# its column's heading.

# %% tags=["hide-input"]
# Table: r*B against importance sampling
s1, n1, s2, n2 = trial_counts
difference = rng.beta(s1 + 1, n1 - s1 + 1, draws) - rng.beta(s2 + 1, n2 - s2 + 1, draws)
signal, size = on_signal.rvs(draws, random_state=rng), (draws, len(events))
b = rng.gamma(np.add(background_counts, 1), 1 / 16, size)
epsilon = rng.gamma(np.add(acceptance_counts, 1), 1 / 25, size)
of_events = stats.poisson.logpmf(events, epsilon * signal[:, None] + b).sum(axis=1)


def check(values, weights, quantiles):
    below = values[:, None] < np.asarray(quantiles)
    share = weights @ below
    return [*share, *np.sqrt(weights**2 @ (below - share) ** 2)]


flat = fit.posterior(coefficient, lambda p: prior.logpdf(p[coefficient]), "mode")
nodes = np.quantile(sampled, np.linspace(0.0001, 0.9999, 200))
by_root = np.interp(stats.norm.ppf(points), -matching_root(nodes, model.y), nodes)
by_mode = intervals.xs("Bayes, flat", level="method").T
checks = {
    "Urine": check(sampled, flat_weights, flat.ppf(points)),
    "Urine, matching": check(sampled, matching_weights, by_root),
    "Trial": check(difference, special.softmax(on_difference.logpdf(difference)), by_mode.Trial),
    "Counting": check(signal, special.softmax(of_events), by_mode.Counting),
}
labels = [f"{100 * point:g}% point" for point in points]
checks = pd.DataFrame(checks, [*labels, *(f"{label}_se" for label in labels)]).T
run.record_table("sampling_check", checks.rename_axis("setting"))
run.table(checks[labels], digits=3)

# %% [markdown]
# The two outer columns are the ones that bear on an interval's misses. Errors of their size blur a
# close contest, such as that between the CD posterior and the matching one. They cannot explain a
# bar that is twice as long as it should be.
#
# ## What we learnt
#
# - The two works fit together. Reid's $r^*$ deals with the nuisance parameters, and Singh and Xie's
#   recipe deals with the prior. So we state a belief only where we have one, and need no sampling.
# - A Bayesian who works out a matching prior does about as well. One who uses flat priors may not.
# - Where the likelihood is close to normal and there are few nuisance parameters, as in a two-arm
#   trial of moderate size, all the methods agree and nothing is gained.
# - Wald's method can do well in one model, when its errors happen to cancel, and badly in the next.
# - The data's weight should not depend on where the estimate happened to fall.
#
# All of this coverage is an average over the prior. A wrong prior misleads a CD posterior, just as
# it does a Bayes posterior. [Notebook 5](05_robustness.ipynb) shows how to limit that harm.

# %% [markdown]
# ## Things to try
#
# **1.** Give the coefficient a prior that is ten times narrower. What happens to the difference
# between the CD posteriors by $r$ and by $r^*$?
#
# <details><summary>Solution</summary>
#
# It all but vanishes. An error in the data's score counts only in proportion to the data's share of
# the weight.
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
# **2.** Pass `link="laplace"` to `coverage`. (The link, from
# [notebook 2](02_laplace_signed_rank.ipynb), is the distribution that takes the place of $\Phi$ in
# the scores.) Does the interval still miss 2.5% of the time on each side?
#
# <details><summary>Solution</summary>
#
# Yes. The coverage theorem holds for every link.
#
# ```python
# study = fit.coverage(coefficient, "rstar", 20_000, prior=prior, link="laplace")
# assert np.allclose(study[["left", "right"]], 0.025, atol=0.005)
# ```
#
# </details>
#
# **3.** Singh and Xie expect a "phenomenal" saving of computation over Bayesian sampling. How many
# independent draws fix a tail area of 2.5% to a standard error of 0.1 percentage points? Compare
# that with the number of times that the CD posterior's interval evaluates the log-likelihood.
#
# <details><summary>Solution</summary>
#
# It takes $0.025 \times 0.975/0.001^2$ draws, or about 24,000, and a real sampler's draws are worth
# less than independent ones. The interval needs about a hundred evaluations, though each comes with
# its derivatives. The saving is due to $r^*$, so a Bayesian who uses $r^*_B$ shares it.
#
# ```python
# class Counted(Logistic):
#     evaluations = 0
#
#     def loglik(self, theta, y):
#         Counted.evaluations += len(theta)
#         return super().loglik(theta, y)
#
#
# counted = cd.Fit(Counted(urine[covariates], urine.r))
# Counted.evaluations = 0  # Leave out the first fit, and the library's checks of the model.
# cd.combine([prior, counted.confidence(coefficient, "rstar")]).interval()
# assert 30 < Counted.evaluations < 300
# ```
#
# </details>
