# %% [markdown]
# # Logistic regression: whose 95% interval misses 2.5% of the time on each side?
#
# In [the normal circle](08_normal_circle.ipynb) a flat prior did great harm, but that example was
# built for the purpose. Logistic regression is an everyday model. It has several coefficients, and
# we often want just one number from it, such as a predicted probability. **How often does a 95%
# interval for that number miss the truth, and on which side?** The side matters: someone who wants
# an upper limit on a risk is let down only by intervals that lie too low.
#
# **The published result** (Reid 2008). With six covariates, and a true probability of 0.86, the
# interval from the likelihood root $r$ misses 2.3% of the time on one side and 5.9% on the other.
# The flat prior's interval misses 1.8% and 12.1%. The interval from $r^*_F$ misses 3.0% and 2.4%.

# %% tags=["hide-input"]
# Imports
import inspect

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
# Of the urine data; needs set() < set(covariates) <= set("gravity ph osmo cond urea calc".split())
covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
# needs not (1 in rows and "cond" in covariates or 55 in rows and "osmo" in covariates)
rows = [57, 49, 39]  # inferred: the specimens asked about; needs 1 <= min(rows) <= max(rows) <= 79
# Our choice: equally spaced doses on [−2, 2], one subject each; needs dose_count >= 3
dose_count = 60
dose_intercept = -1.0  # our choice: the true α
dose_slope = 1.5  # our choice: the true β; needs dose_slope != 0
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 100_000  # simulated data sets for each table; needs replicates >= 1
seed = 2008  # the year of the slides, fixed before the first run; needs seed >= 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("logistic_regression", globals())
from models.logistic import Logistic, probability_at

NAMES = {"r": "r", "rstar": "r*F", "flat": "flat r*B", "matching": "matching r*B"}
SIDES, tail = ["left", "center", "right"], (1 - level) / 2
BLUE, RED, GREEN = compendium.COLORS[:3]

# %% [markdown]
# ## The model
#
# Each row of [the data](../data/README.md) is a urine specimen. Its response $y_i$ is 1 if it holds
# calcium oxalate crystals, and 0 if not. Its covariates $x_i$ are measurements such as acidity and
# calcium concentration. The slides name no data, so **this choice is inferred**. We come back to
# the evidence for it once we have seen the lesson.
#
# Logistic regression says that the log odds, or *logit*, of crystals is linear in the covariates:
#
# $$\operatorname{logit} p_i = \log\frac{p_i}{1 - p_i} = \beta' x_i, \qquad
# \ell(\beta) = \sum_i \left\{y_i\,\beta' x_i - \log(1 + e^{\beta' x_i})\right\}.$$
#
# Here $\beta' x_i$ is the sum of the coefficients times the covariates, and $x_i$ starts with a 1
# for the intercept. The coefficients $\beta$ multiply the data in $\ell$, so they are canonical
# parameters, in the sense of [notebook 7](07_rstar_one_parameter.ipynb). The score is
# $\sum (y_i - p_i)x_i$, and the information is $j = \sum p_i(1 - p_i)x_i x_i'$. The file
# `notebooks/models/logistic.py` tells the library just that. In it, `expit` is the inverse of the
# logit.

# %% tags=["hide-input"]
# The model's source
run.say(f"```python\n{inspect.getsource(Logistic)}\n\n{inspect.getsource(probability_at)}```")

# %% [markdown]
# We want the probability of crystals at given values of the covariates, which the slides call
# $x^*$. We take $x^*$ from a few of the specimens, numbered by their rows in the file. The file
# calls the response `r`, which has nothing to do with the likelihood root.

# %%
urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates])
urine.index += 1
complete = urine.dropna()
x, y = complete[covariates], complete.r.to_numpy()

fit = cd.Fit(Logistic(x, y))
fitted = probability_at(x)(fit.estimates)
run.say(
    f"There are {len(y)} complete rows and {len(fit.estimates)} coefficients. The fitted "
    f"probability is {', '.join(f'{fitted[row]:.2f} for row {row}' for row in rows)}."
)

# %% [markdown]
# ## One probability, four intervals
#
# Start with the first of those specimens. If we subtract its covariates, $x^*$, from those of every
# specimen, then the intercept is the logit of its probability. So the intercept is the interest
# $\psi$, and the slopes are the nuisance parameters $\lambda$. Together they are notebook 7's
# $\theta$. An interval for $\psi$ gives one for the probability.
#
# We compare four methods. The first treats $r$ as standard normal, which gives the usual likelihood
# ratio interval. The others use $r^* = r + r^{-1}\log(q/r)$, each with its own $q$. One is
# frequentist, and one is the posterior under a prior that is flat in $\beta$. The last is the
# posterior under a *matching prior*: one that is designed so that its credible limits are
# confidence limits too. [Notebook 11](11_prior_sensitivity.ipynb) says more about such priors.
#
# With canonical parameters, notebook 7's formulas need only three ingredients:
#
# - $\ell_p'(\psi)$, the slope of the profile log-likelihood.
# - $j_p = |j|/|j_{\lambda\lambda}|$, its curvature. This is the information that is left for $\psi$
#   once we allow for not knowing $\lambda$.
# - $\rho = \{|j_{\lambda\lambda}(\hat\theta)|/|j_{\lambda\lambda}(\hat\theta_\psi)|\}^{1/2}$, which
#   says how the information about $\lambda$ changes when we hold $\psi$ away from its estimate.
#
# | Method | $q$ |
# |---|---|
# | $r^*_F$, frequentist | $(\hat\psi - \psi)\, j_p(\hat\theta)^{1/2} \times \rho$ |
# | $r^*_B$, flat prior | $\ell_p'(\psi)\, j_p(\hat\theta)^{-1/2} \div \rho$ |
# | $r^*_B$, matching prior | $\ell_p'(\psi)\, j_p(\hat\theta_\psi)^{-1/2} \times \rho$ |
#
# The slides' matching prior is the square root of the information about $\psi$, with the nuisance
# parameters on a special scale. Changing back to the slopes $\lambda$ makes it
# $j_p^{1/2}\,|j_{\lambda\lambda}|$. Its ratio of priors, $\pi(\hat\theta)/\pi(\hat\theta_\psi)$,
# turns the second row into the third.
#
# The flat prior *divides* by $\rho$ where the other two multiply. So $\log\rho$ enters its
# correction with the opposite sign, much as $c$ did in the normal circle.
#
# Every method needs just two ordinary fits, one free and one with $\psi$ held fixed. We make them
# by Newton's method, which keeps adding $j^{-1}$ times the score to the coefficients, until they
# settle.

# %%
X = np.column_stack([np.ones(len(y)), (x - x.loc[rows[0]]) / x.std()])


def newton(X, held=0.0):
    beta = np.linalg.lstsq(X, np.full(len(y), -held))[0]  # start with probabilities near ½
    for _ in range(20):
        p = special.expit(held + X @ beta)
        beta += np.linalg.solve(X.T * (p * (1 - p)) @ X, X.T @ (y - p))
    return beta, p


def ingredients(p):
    j = X.T * (p * (1 - p)) @ X
    nuisance = np.linalg.det(j[1:, 1:])
    return stats.bernoulli.logpmf(y, p).sum(), nuisance, np.linalg.det(j) / nuisance


(psi_hat, *_), p_hat = newton(X)
peak, nuisance_hat, jp_hat = ingredients(p_hat)


def roots(psi):
    p = newton(X[:, 1:], held=psi)[1]
    loglik, nuisance, jp = ingredients(p)
    r = np.sign(psi_hat - psi) * np.sqrt(2 * (peak - loglik))
    slope, rho = (y - p).sum(), np.sqrt(nuisance_hat / nuisance)
    q = {
        "rstar": (psi_hat - psi) * np.sqrt(jp_hat) * rho,
        "flat": slope / np.sqrt(jp_hat) / rho,
        "matching": slope / np.sqrt(jp) * rho,
    }
    return {"r": r} | {method: r + np.log(q[method] / r) / r for method in q}


# %% [markdown]
# The four roots are nearly parallel, so we plot only what each method adds to $r$. A positive
# correction moves the interval up, by about that many standard errors. A negative one moves it
# down.

# %% tags=["hide-input"]
# Figure: the three corrections to r
grid = psi_hat + np.linspace(-2.5, 2.5, 40) / np.sqrt(jp_hat)
traced = pd.DataFrame([roots(psi) for psi in grid], grid)
corrections = traced.drop(columns="r").sub(traced.r, axis=0)

fig, ax = plt.subplots(figsize=(6, 3.6))
for method, color, line in ("flat", RED, "-"), ("matching", GREEN, "--"), ("rstar", BLUE, "-"):
    ax.plot(corrections[method], line, color=color, label=NAMES[method])
ax.axhline(0, color="black", linewidth=0.8)
ax.axvline(psi_hat, color="gray", linestyle=":", linewidth=1, label="Estimate")
ax.set(xlabel=f"ψ, the logit of the probability for row {rows[0]}", ylabel="Correction, r* − r")
fig.legend(loc="outside upper center", ncols=4, columnspacing=1, handlelength=1.5)
run.figure(fig, "roots", alt="The flat prior moves r one way, and r*F and matching the other.")

# %% [markdown]
# An interval runs between the two values of $\psi$ at which its root is a normal quantile, such as
# $\pm 1.96$. The library finds the same intervals from the model alone.


# %%
def limit(method, z):
    guess = psi_hat - z / np.sqrt(jp_hat)
    return special.expit(optimize.newton(lambda psi: roots(psi)[method] - z, guess))


first = probability_at(x.loc[rows[0]])
answers = {
    "r": fit.confidence(first, method="r"),
    "rstar": fit.confidence(first, method="rstar"),
    "flat": fit.posterior(first, prior="flat"),
    "matching": fit.posterior(first, prior="matching"),
}
z = stats.norm.isf(tail)
by_hand = {method: (limit(method, z), limit(method, -z)) for method in answers}
run.compare({NAMES[m]: (by_hand[m], H.interval(level)) for m, H in answers.items()}, digits=3)

# %% [markdown]
# ## How often does each interval miss?
#
# One data set cannot tell us which interval is right, so we simulate. We treat the fitted model as
# the truth, keep the covariates, and draw new responses many times. For each new data set and each
# method, `coverage` asks where the interval falls. *Left* is the share of intervals that lie wholly
# below the true value, *right* is the share wholly above it, and *center* is the share that cover
# it. Left and right are the *tail errors*.

# %%
studies = {
    row: fit.coverage(probability_at(x.loc[row]), [*NAMES], replicates, level=level, rng=seed)
    for row in rows
}

# %% tags=["hide-input"]
# Figure: the tail errors
size = len(studies)
fig, axes = plt.subplots(size, figsize=(6, 1.2 + 1.4 * size), sharex=True, squeeze=False)
for ax, (row, study) in zip(axes.flat, studies.items(), strict=True):
    for side, sign, color in ("left", -1, BLUE), ("right", 1, RED):
        share, whisker = 100 * study[side], 200 * study[f"{side}_se"]
        label = f"Interval too far {side}"
        ax.barh([*NAMES.values()], sign * share, xerr=whisker, color=color, label=label)
        ax.axvline(100 * sign * tail, color="black", linestyle="--", linewidth=1)
    ax.invert_yaxis()
    ax.set_title(f"Row {row}: a true probability of {fitted[row]:.2f}")
ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
ax.set_xlabel(f"Misses (%), ± 2 simulation SE; dashes at {100 * tail:g}%")
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
run.figure(fig, "tail_errors", alt="r and the flat prior miss unevenly; r*F and matching do not.")

together = pd.concat(studies, names=["row"])
intervals = {NAMES[method]: [H.median(), *H.interval(level)] for method, H in answers.items()}
intervals = pd.DataFrame(intervals, ["median", "low", "high"]).T
run.record_table("intervals", intervals.rename_axis("method"))
run.record_table("urine", together.rename(index=NAMES))
worst = together[["left", "right"]].sub(tail).abs().max(axis=1).groupby("method").max()
run.say(
    f"Every bar should end on a dashed line. The worst is off by {100 * worst.r:.1f} percentage "
    f"points for $r$, {100 * worst.rstar:.1f} for $r^*_F$, {100 * worst.flat:.1f} for the flat "
    f"prior and {100 * worst.matching:.1f} for the matching prior.\n\n"
    f"Up to {together.failed.max():,} of the {replicates:,} data sets gave a method no answer, and "
    "are left out of its shares. That happens when data are *separated*: the covariates split "
    "the 0s from the 1s perfectly, so that the estimate is infinite."
)

# %% [markdown]
# Why would misses pile up on one side? With many coefficients and few observations, maximum
# likelihood overfits. Its coefficients are too large, so its fitted probabilities are too far from
# ½. The root $r$ inherits that bias: its intervals lie too high for a high probability, and too low
# for a low one. The root $r^*_F$ pulls them back. The flat prior puts most of its weight on large
# coefficients, as it did on large spheres, so it pushes them further out. Near a true probability
# of ½, overfitting exaggerates an error in either direction, so the extra misses fall on both
# sides.
#
# ## The slides' tables
#
# *This section and the next check the reproduction. On a first reading you can skip both.*
#
# The slides give three true probabilities, 0.86, 0.51 and 0.21, but no data and no $x^*$. The urine
# data were identified by matching the slides' tables. For $x^*$ we looked for specimens with those
# fitted probabilities.

# %% tags=["hide-input"]
# Table: the fitted probabilities, beside the slides'
if run.at_published_design:
    run.say(
        "Rows 57 and 39 are the only ones that round to 0.86 and 0.21. Two rows round to 0.51. "
        f"The other is row 33, with {fitted[33]:.4f}, and we took row 49 as the better match to "
        "the slide's table. These numbers served to pick the rows, so they count as inputs, and "
        "not as results."
    )
run.reproduce({f"urine_{fitted[row]:.2f}_probability": fitted[row] for row in rows})

# %% [markdown]
# Here are the slides' tail errors, with ours under theirs. Both come from simulations, so they
# cannot agree exactly. An entry is marked as differing if the two are more than 3 standard errors
# apart. The slides do not say how many data sets they simulated, and we assume 10,000.

# %% tags=["hide-input"]
# Table: the tail errors, beside the slides'
ids, values, used = {}, {}, {}
for row, study in studies.items():
    heading = f"{fitted[row]:.2f}"
    for (method, side), share in study[SIDES].stack().items():
        key = f"urine_{heading}_{method}_{side}"
        ids.setdefault((f"p = {heading}", NAMES[method]), {})[side] = key
        values[key], used[key] = share, replicates - study.failed[method]
layout = pd.DataFrame(ids).T
run.reproduce(values, replicates=used, layout=layout.set_axis(layout.index.map(", ".join)))

if not run.at_published_design:
    run.table(together[[*SIDES, "failed"]].rename(index=NAMES))

# %% [markdown]
# ## How much does the agreement show?
#
# Not every entry is evidence. Each *center* is only 1 − left − right. And $r^*_F$ and the matching
# prior would miss about 2.5% of the time with many other data sets. Their entries show that the
# methods work, and not that we have the slides' data. The evidence for that lies in the uneven
# errors of $r$ and the flat prior. [The ledger](../docs/ledger.md), our list of the published
# numbers beside our own, marks which entry is which.
#
# Two longer studies test the agreement further. They take minutes, so we read their stored results,
# which are for the default parameters. [The data's notes](../data/README.md) say how to renew them.
#
# **A longer run.** With 1,000,000 simulated data sets, our own simulation error almost vanishes.
# Let $z$ be the gap between our share and the slide's, in standard errors. Each method has six tail
# errors. If all six agree with the slides, the sum of their $z^2$ is roughly $\chi^2$ on six
# degrees of freedom, which gives one joint test for each method.

# %% tags=["hide-input"]
# Table: each method's joint test, in the stored long run
long_run = pd.read_csv(run.input("data/logistic_long.csv"), index_col="id").dropna(subset="z")
long_run.index = long_run.index.str.split("_", expand=True).droplevel(0)
z_values = long_run.z.drop("center", level=2).groupby(level=1, sort=False)
joint = pd.DataFrame({"χ²": z_values.agg(lambda z: z @ z)})
joint["p-value"] = stats.chi2.sf(joint["χ²"], z_values.size())
joint["largest |z|"] = z_values.agg(lambda z: z.abs().max())
run.table(joint.rename(index=NAMES), {"χ²": 1, "p-value": 3, "largest |z|": 1})

# %% [markdown]
# Three methods agree with the slides. The matching prior does not, chiefly in its left error at
# 0.21. Our own simulation error is too small to explain that gap. The slides may have used another
# formula there, or fewer data sets than we assume. The left error of $r^*_F$ at 0.86 is just within
# 3 standard errors, so a shorter run can mark it as differing.
#
# **A placebo test.** We chose the rows because they match. Would any row have matched as well? To
# find out, each of the 77 complete rows was tried as $x^*$, and judged against each of the slides'
# three tables. The judgement uses the four tail errors of $r$ and the flat prior. A row passes if
# all four are within 3 standard errors, and the sum of their $z^2$ says how well it fits.

# %% tags=["hide-input"]
# Figure and table: every row as x*, from the stored placebo study
placebo = pd.read_csv(run.input("data/placebo.csv"), index_col="row")
tails = placebo[["r_left", "r_right", "flat_left", "flat_right"]]
error = np.sqrt((tails * (1 - tails)).mul(1 / 10_000 + 1 / placebo.replicates, axis=0))

fig, axes = plt.subplots(3, figsize=(6, 5.4), sharex=True, sharey=True)
ranks = {}
for ax, (heading, ours) in zip(axes, {"0.86": 57, "0.51": 49, "0.21": 39}.items(), strict=True):
    gaps = (tails - [long_run.published[heading, *name.split("_")] for name in tails]) / error
    misfit, passes = (gaps**2).sum(axis=1), gaps.abs().max(axis=1) <= 3
    ax.semilogy(placebo.fitted[~passes], misfit[~passes], ".", color="gray", label="Fails")
    ax.semilogy(placebo.fitted[passes], misfit[passes], "o", color=BLUE, ms=5, label="Passes")
    ax.plot(placebo.fitted[ours], misfit[ours], "o", color=RED, mfc="none", ms=11, label="Our row")
    ax.set(title=f"Against the table for {heading}", ylabel="Sum of z²")
    ranks[f"p = {heading}"] = [passes.sum(), ours, int(misfit.rank()[ours])]
ax.set(xlabel="The row's fitted probability", ylim=(0.3, None))
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(fig, "placebo", alt="Few of the 77 rows fit each of the slides' tables.")
ranks = pd.DataFrame(ranks, ["rows that pass, of 77", "our row", "its rank by fit"]).T
run.table(ranks)

# %% [markdown]
# Most rows fail, so the tables do say something about $x^*$, and our row fits best each time. That
# counts for most with rows 57 and 39, which their fitted probabilities alone had picked. But each
# table lets at least one other row pass, and this test tries no other data set. So the agreement
# supports our choice, and does not prove it.
#
# ## The ED50
#
# The slides have one more example. Subjects each get a dose $x$, and respond with a probability $p$
# such that $\operatorname{logit} p = \alpha + \beta x$. The dose that works half the time, or
# *ED50*, is $\psi = -\alpha/\beta$.
#
# With a single nuisance parameter, we might expect little to go wrong. Yet in the slides' table
# every method misses far more often on the left than on the right, even $r^*_F$. They give no
# doses, sample size or true values. So the table cannot be recomputed, and the ledger calls its
# entries *undetermined*.

# %% tags=["hide-input"]
# Table: the slide's, alone
methods = ["r", "rstar", "flat"]
ids = pd.DataFrame({side: {NAMES[m]: f"ed50_{m}_{side}" for m in methods} for side in SIDES})
run.reproduce(dict.fromkeys(ids.to_numpy().flat), layout=ids)

# %% [markdown]
# We can still ask what kind of experiment behaves so. First we try a design of our own, set by the
# `dose_` parameters. Its defaults were chosen so that the data nearly always show a clear slope,
# and with a clear slope the two sides are nearly even. The column *failed* counts the separated
# data sets, which are left out of the shares of the two $r^*$ methods. The root $r$ needs only the
# height that the likelihood approaches, so it still has an answer for them.


# %%
def ed50(beta):
    return -beta["Intercept"] / beta["dose"]


def tail_errors(interest, doses, intercept, slope):
    # A model needs some responses, but these play no part: `at` gives the true values.
    assay = cd.Fit(Logistic(pd.DataFrame({"dose": doses}), special.expit(doses)))
    truth = {"Intercept": intercept, "dose": slope}
    study = assay.coverage(interest, methods, replicates, level=level, at=truth, rng=seed)
    return study.rename(index=NAMES)


own = tail_errors(ed50, np.linspace(-2, 2, dose_count), dose_intercept, dose_slope)
run.table(own[[*SIDES, "failed"]])

# %% [markdown]
# Next we try a small experiment with a weak slope: 18 doses from −1 to 1, with $\alpha = -1.25$ and
# $\beta = 1.5$. **This design was searched for.** It was the nearest to the slide's table among
# some 370 that were tried. So it shows that the pattern can arise, and is no reproduction.

# %%
weak = np.linspace(-1, 1, 18), -1.25, 1.5
searched = tail_errors(ed50, *weak)
run.table(searched[[*SIDES, "failed"]])

# %% [markdown]
# Where does the imbalance come from? To say that the ED50 is $\psi$ is to say that the probability
# at the dose $\psi$ is ½. So let us ask about that probability, in the same simulated data sets.

# %%
halfway = tail_errors(probability_at({"dose": 1.25 / 1.5}), *weak)
run.table(halfway[[*SIDES, "failed"]])

# %% tags=["hide-input"]
# The three tables' simulation error
run.record_table("ed50", own)
run.record_table("ed50_searched", searched)
run.record_table("ed50_as_probability", halfway)
noise = pd.concat([own, searched, halfway]).filter(like="_se").max(axis=None)
run.say(f"In these three tables, no share has a simulation standard error above {noise:.4f}.")

# %% [markdown]
# The *center* column is the same, since the two hypotheses are the same. But now $r^*_F$ shares its
# misses almost evenly, so the imbalance lies in which side a miss is counted on.
#
# Take a sample whose fitted probability at the true ED50 is far below ½. For the probability, that
# is a miss on the left. If its fitted slope is positive, the curve reaches ½ only at a higher dose,
# so for the ED50 the miss is on the right. But in so small an experiment, such a sample often has a
# negative slope. Its curve then reaches ½ at a very *low* dose. As the slope passes through 0, the
# estimate $-\hat\alpha/\hat\beta$ jumps from far right to far left, and the miss is counted on the
# left. A ratio does this whenever its denominator can have either sign, and no correction to the
# size of $r$ can mend it.
#
# For the same reason, the values that such data do not reject may form two pieces, and so may the
# posterior. The tables use $r^*_B$ as it stands, but `fit.posterior` refuses to answer then.
#
# ## What it means
#
# - Total coverage can hide a lopsided interval, so look at each side.
# - With several nuisance parameters, $r$ is biased, and a flat prior adds to the bias. The root
#   $r^*_F$ removes it, for the price of two determinants.
# - A Bayesian can do as well, but only with a prior that is aimed at the interest, and so changes
#   with $x^*$.
# - Few nuisance parameters are no guarantee. A ratio with an uncertain denominator has uneven tail
#   errors even by $r^*_F$.
# - For separated data, which are common in smaller samples, $r^*$ does not exist.
#   [Notebook 17](17_small_samples.ipynb) shows what the library does then.
#
# [The next notebook](10_poisson_counting.ipynb) follows flat priors into a counting experiment.

# %% [markdown]
# ## Things to try
#
# **1.** Keep `calc` as the only covariate. With one nuisance parameter, how much of the flat
# prior's error for row 57 is left?
#
# <details><summary>Solution</summary>
#
# Little: its right error falls from 12% to under 4%.
#
# ```python
# small = cd.Fit(Logistic(x[["calc"]], y))
# errors = small.coverage(probability_at(x.loc[57, ["calc"]]), ["flat"], 20_000)
# assert errors.right.flat < 0.04 and studies[57].right.flat > 0.12
# ```
#
# </details>
#
# **2.** How does the textbook interval $\hat p \pm 1.96\,\mathrm{SE}$ fare for row 57? Its method
# is `"wald"`.
#
# <details><summary>Solution</summary>
#
# Worst of all. Near 1 the standard error shrinks just when the estimate is too high.
#
# ```python
# wald = fit.coverage(first, ["wald"], 10_000)
# assert wald.right.wald > studies[57].right.flat
# ```
#
# </details>
#
# **3.** Ten subjects get each of the doses 0 to 3, and 2, 4, 3 and 6 of them respond. Which values
# of the ED50 do these data not reject? A distribution's `confidence_set` lists them.
#
# <details><summary>Solution</summary>
#
# They form two pieces, which run to infinity in both directions. That is because a slope of 0
# cannot be rejected, and then the ED50 may be as far away as we like, on either side.
#
# ```python
# doses = pd.DataFrame({"dose": np.repeat([0, 1, 2, 3], 10)})
# responses = np.concatenate([np.arange(10) < count for count in (2, 4, 3, 6)])
# assay = cd.Fit(Logistic(doses, responses))
# lower, upper = assay.confidence(ed50, "rstar").confidence_set()
# assert assay.confidence("dose", "rstar").pvalue(0) > 0.05
# assert (lower[0], upper[1]) == (-np.inf, np.inf)
# ```
#
# </details>
