# %% [markdown]
# # Logistic regression: whose 95% interval misses 2.5% of the time on each side?
#
# A logistic regression has several coefficients, and we want one number from it: a predicted
# probability, or the dose that works half the time. The usual choices are the likelihood ratio
# interval and a posterior under a flat prior. How often does each miss, and on which side?
#
# **The published result** (Reid 2008). With six covariates, and a true probability of 0.86, the
# likelihood root's interval misses 2.3% of the time on one side and 5.9% on the other. The flat
# prior's misses 1.8% and 12.1%. The third-order root $r^*_F$, and a posterior under a matching
# prior, both miss between 2.4% and 3.0% on each side. A prior is *matching* if it is designed so
# that its credible limits are confidence limits too.
#
# The slides name no data. **The design here is inferred**: the urine data (calcium oxalate crystals
# in 79 specimens; see `data/README.md`) were identified by matching these same tables.

# %% tags=["hide-input"]
# Imports
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
# Of the urine data; needs set() < set(covariates) <= set("gravity ph osmo cond urea calc".split())
covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]
# needs 2 <= min(rows) <= max(rows) <= 79 and 55 not in rows
rows = [57, 49, 39]  # inferred: the complete rows that serve as x*, counted from 1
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

urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates])
urine.index += 1
complete = urine.dropna()
NAMES = {"r": "r", "rstar": "r*F", "flat": "flat r*B", "matching": "matching r*B"}
SIDES, tail = ["left", "center", "right"], (1 - level) / 2
BLUE, RED, GREEN, PINK = compendium.COLORS[:4]

# %% [markdown]
# ## Which specimens did the slides use?
#
# The model is $\operatorname{logit}\Pr(Y_i = 1) = \beta' x_i$, and the interest is the probability
# of crystals at a given $x^*$. The slides give three such probabilities, 0.86, 0.51 and 0.21, but
# not their $x^*$. Fit the model by Newton's method, and look for them.

# %%
x = complete[covariates]
X = np.column_stack([np.ones(len(x)), (x - x.loc[rows[0]]) / x.std()])
y = complete.r.to_numpy()


def newton(X, offset=0.0):
    beta = np.linalg.lstsq(X, np.full(len(y), -offset))[0]
    for _ in range(20):
        p = special.expit(X @ beta + offset)
        beta += np.linalg.solve(X.T * (p * (1 - p)) @ X, X.T @ (y - p))
    return beta, p


beta_hat, p_hat = newton(X)
fitted = pd.Series(p_hat, complete.index)
candidates = fitted[fitted.round(2).isin([0.86, 0.51, 0.21])]

# %% tags=["hide-input"]
# Figure: the fitted probabilities, and the slides' three
fig, ax = plt.subplots(figsize=(7, 2.4))
ax.plot(fitted, y, "|", color="gray", ms=14, markeredgewidth=1.2)
for heading, found in candidates.groupby(candidates.round(2)):
    ax.plot(found, complete.r[found.index], "|", color=RED, ms=20, markeredgewidth=2)
    ax.axvspan(heading - 0.005, heading + 0.005, color=RED, alpha=0.2, linewidth=0)
    ax.text(heading + 0.015, 0.5, "\n".join(f"row {row}" for row in found.index), va="center")
ax.set(xlabel="Fitted probability of crystals", ylim=(-0.3, 1.3))
ax.set_yticks([0, 1], ["None seen", "Crystals"])
run.figure(fig, "specimens", alt="Four of the specimens have one of the slides' probabilities.")

if run.at_published_design:
    assert candidates.round(2).to_dict() == {33: 0.51, 39: 0.21, 49: 0.51, 57: 0.86}
    run.say(
        f"Of the {len(fitted)} complete rows, 57 and 39 are the only ones that round to 0.86 and "
        "0.21. So once the data are chosen, those two tables leave nothing to adjust. Two rows "
        f"round to 0.51: row 33 has {fitted[33]:.4f}, and we took row 49 as the better match to "
        "its table. These numbers served to pick the rows, so the ledger counts them as inputs."
    )
run.reproduce({f"urine_{fitted[row]:.2f}_probability": fitted[row] for row in rows})

# %% [markdown]
# ## One data set, four intervals
#
# We measured the covariates from the first $x^*$. The intercept is then
# $\psi = \operatorname{logit} p(x^*)$, and the slopes are nuisance parameters $\lambda$. Every
# method needs just one more ordinary fit, with $\psi$ held fixed.
#
# The first method treats the likelihood root $r$ as standard normal. The others use
# $r^* = r + r^{-1}\log(q/r)$, as in [notebook 7](07_rstar_one_parameter.ipynb). Write $j$ for the
# observed information, $j_p = |j|/|j_{\lambda\lambda}|$ for the profile information, $\ell_p'$ for
# the profile score, and
# $\rho = \{|j_{\lambda\lambda}(\hat\theta)|/|j_{\lambda\lambda}(\hat\theta_\psi)|\}^{1/2}$. Then
#
# | Method | $q$ |
# |---|---|
# | $r^*_F$, frequentist | $(\hat\psi - \psi)\, j_p(\hat\theta)^{1/2}\, \rho$ |
# | $r^*_B$, prior flat in $\beta$ | $\ell_p'(\psi)\, j_p(\hat\theta)^{-1/2} / \rho$ |
# | $r^*_B$, matching prior | $\ell_p'(\psi)\, j_p(\hat\theta_\psi)^{-1/2}\, \rho$ |
#
# The matching prior is the root of the information for $\psi$, with $\lambda$ made orthogonal to
# it. Notice that the flat prior *divides* by $\rho$ where the other two multiply. It is the change
# of sign that we met in the [normal circle](08_normal_circle.ipynb).


# %%
def pieces(p):
    j = X.T * (p * (1 - p)) @ X
    nuisance = np.linalg.det(j[1:, 1:])
    return stats.bernoulli.logpmf(y, p).sum(), nuisance, np.linalg.det(j) / nuisance


def roots(psi):
    p = newton(X[:, 1:], psi)[1]
    (top, nuisance_hat, jp_hat), (loglik, nuisance, jp) = pieces(p_hat), pieces(p)
    r = np.sign(beta_hat[0] - psi) * np.sqrt(2 * (top - loglik))
    score, rho = (y - p).sum(), np.sqrt(nuisance_hat / nuisance)
    q = {
        "rstar": (beta_hat[0] - psi) * np.sqrt(jp_hat) * rho,
        "flat": score / np.sqrt(jp_hat) / rho,
        "matching": score / np.sqrt(jp) * rho,
    }
    return {"r": r} | {method: r + np.log(q[method] / r) / r for method in q}


# %% tags=["hide-input"]
# Figure: the four roots
reach = (1.2 - stats.norm.ppf(tail)) / np.sqrt(pieces(p_hat)[2])
grid = beta_hat[0] + reach * np.linspace(-1, 1, 40)
traced = pd.DataFrame([roots(psi) for psi in grid], grid)

fig, ax = plt.subplots(figsize=(7, 3.8))
looks = [("black", "--"), (BLUE, "-"), (RED, "-"), (GREEN, ".")]
for method, (color, line) in zip(NAMES, looks, strict=True):
    ax.plot(traced[method], line, color=color, label=NAMES[method])
for z in stats.norm.ppf([tail, 1 - tail]):
    ax.axhline(z, color="gray", linewidth=0.8)
ax.set(xlabel=f"ψ, the logit of the probability for row {rows[0]}", ylabel="Root")
fig.legend(loc="outside upper center", ncols=4)
run.figure(fig, "roots", alt="The flat prior moves r one way, and r*F and matching the other.")

# %% [markdown]
# Each interval runs between the points where its root crosses the two normal quantiles. The library
# finds the same ones from a formula.


# %%
def limit(method, z):
    wald = beta_hat[0] - z / np.sqrt(pieces(p_hat)[2])
    psi = optimize.newton(lambda psi: roots(psi)[method] - z, wald)
    return special.expit(psi)


fit = cd.glm("r ~ " + " + ".join(covariates), urine, family="binomial")
first = fit.mean_at(x.loc[rows[0]])
answers = {
    "r": fit.confidence(first, method="r"),
    "rstar": fit.confidence(first, method="rstar"),
    "flat": fit.posterior(first, prior="flat"),
    "matching": fit.posterior(first, prior="matching"),
}
z = stats.norm.isf(tail)
by_hand = {method: (limit(method, z), limit(method, -z)) for method in answers}
run.compare({NAMES[m]: (by_hand[m], H.interval(level)) for m, H in answers.items()}, 3)

# %% [markdown]
# ## The multiple regression tables
#
# We keep the covariates fixed, and simulate responses from the fitted model. *Left* is the share of
# intervals that lie wholly left of the true value, *right* the share wholly right, and *center* is
# the coverage. The same simulated data sets serve every $x^*$ and every method.

# %%
studies = {}
for row in rows:
    interest = fit.mean_at(x.loc[row])
    studies[row] = fit.coverage(interest, [*NAMES], replicates, level=level, rng=seed)

# %% tags=["hide-input"]
# Figure: the tail errors
size = len(studies)
fig, axes = plt.subplots(size, figsize=(7, 1.2 + 1.3 * size), sharex=True, squeeze=False)
for ax, (row, study) in zip(axes.flat, studies.items(), strict=True):
    for side, sign, color in ("left", -1, BLUE), ("right", 1, RED):
        share, whisker = 100 * study[side], 200 * study[f"{side}_se"]
        label = f"Interval too far {side}"
        ax.barh([*NAMES.values()], sign * share, xerr=whisker, color=color, label=label)
        ax.axvline(100 * sign * tail, color="black", linestyle="--", linewidth=1)
    ax.invert_yaxis()
    ax.set_title(f"Row {row}: a true probability of {fitted[row]:.2f}")
ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
ax.set_xlabel(f"Misses (%), ± 2 simulation SE; the dashes mark {100 * tail:g}%")
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
run.figure(fig, "tail_errors", alt="Left and right errors of four methods, at each x*.")

together = pd.concat(studies, names=["row"])
intervals = {NAMES[method]: [H.median(), *H.interval(level)] for method, H in answers.items()}
run.record_table("intervals", pd.DataFrame(intervals, ["median", "low", "high"]).T)
run.record_table("urine", together.rename(index=NAMES))
worst = together[["left", "right"]].sub(tail).abs().max(axis=1).groupby("method").max()
run.say(
    f"At worst, a tail error is {100 * worst.r:.1f} percentage points from nominal for $r$, "
    f"{100 * worst.rstar:.1f} for $r^*_F$, {100 * worst.flat:.1f} for the flat prior and "
    f"{100 * worst.matching:.1f} for the matching prior. Up to {together.failed.max():,} of the "
    f"{replicates:,} data sets gave a method no answer, and its shares are among the rest. Such "
    "data are *separated*: a plane splits their 0s from their 1s, so the estimate is infinite."
)

# %% [markdown]
# Here are the slides' tables, with our values under theirs. An entry is *consistent*, and unmarked,
# if the two are within 3 standard errors. That allows for the simulation error of both studies, on
# the assumption that the slides used 10,000 replicates.

# %% tags=["hide-input"]
# Table: beside the slides'
ids, values, used = {}, {}, {}
for row, study in studies.items():
    heading = f"{fitted[row]:.2f}"
    for (method, side), share in study[SIDES].stack().items():
        key = f"urine_{heading}_{method}_{side}"
        ids.setdefault((f"p = {heading}", side), {})[NAMES[method]] = key
        values[key], used[key] = share, replicates - study.failed[method]
run.reproduce(values, replicates=used, layout=pd.DataFrame(ids))

if not run.at_published_design:
    run.table(together[[*SIDES, "failed"]].rename(index=NAMES))

# %% [markdown]
# ## How much does the agreement show?
#
# Not every entry is evidence. Each *center* is only 1 − left − right. And a constant 2.5% would
# pass for most entries of $r^*_F$ and the matching prior, so those show that the methods work, and
# not that we have the slides' design. The evidence lies in the lopsided errors of $r$ and of the
# flat prior. [The ledger](../docs/ledger.md) marks each row.
#
# Two longer studies test the agreement further. They take minutes, so we read their stored results,
# which are for the default design. [The data's notes](../data/README.md) say how to renew them.
#
# **A larger run.** With 1,000,000 replicates our own simulation error almost vanishes. Let $z$ be
# the gap between our share and the slide's, in standard errors. If a method's six tail errors all
# agree with the slides, the sum of their $z^2$ is roughly $\chi^2$ on six degrees of freedom.

# %% tags=["hide-input"]
# Table: each method's joint test, in the stored run of 1,000,000 replicates
long_run = pd.read_csv(run.input("data/logistic_long.csv"), index_col="id").dropna(subset="z")
long_run.index = long_run.index.str.split("_", expand=True).droplevel(0)
z_values = long_run.z.drop("center", level=2).groupby(level=1, sort=False)
joint = pd.DataFrame({"χ²": z_values.agg(lambda z: z @ z), "df": z_values.size()})
joint["p-value"] = stats.chi2.sf(joint["χ²"], joint.df)
joint["largest |z|"] = z_values.agg(lambda z: z.abs().max())
run.table(joint.rename(index=NAMES), {"χ²": 1, "p-value": 3, "largest |z|": 1})

# %% [markdown]
# Three methods agree with the slides. The matching prior does not, chiefly in its left error at
# 0.21. That gap is no accident of our seed, and the slides may use another formula there. The left
# error of $r^*_F$ at 0.86 is just inside the limit, so a shorter run can mark it as different.
#
# **A placebo.** We chose the data and the rows because they match. Would any row have matched as
# well? To find out, every one of the 77 complete rows was tried as $x^*$. Each is judged against
# each of the slides' tables, on the four tail errors of $r$ and the flat prior. It passes if all
# four are within 3 standard errors.

# %% tags=["hide-input"]
# Figure and table: every row as x*, from the stored placebo study
placebo = pd.read_csv(run.input("data/placebo.csv"), index_col="row")
tails = ["r_left", "r_right", "flat_left", "flat_right"]
variance = placebo[tails] * (1 - placebo[tails])
error = np.sqrt(variance.mul(1 / 10_000 + 1 / placebo.replicates, axis=0))

fig, axes = plt.subplots(1, 3, figsize=(7, 3), sharey=True)
summary = {}
for ax, (heading, ours) in zip(axes, {"0.86": 57, "0.51": 49, "0.21": 39}.items(), strict=True):
    printed = [long_run.published[heading, *name.split("_")] for name in tails]
    gaps = (placebo[tails] - printed) / error
    misfit, passes = (gaps**2).sum(axis=1), gaps.abs().max(axis=1) <= 3
    ax.semilogy(placebo.fitted[~passes], misfit[~passes], ".", color="gray", label="Fails")
    ax.semilogy(placebo.fitted[passes], misfit[passes], ".", color=BLUE, label="Passes")
    ax.plot(placebo.fitted[ours], misfit[ours], "o", color=RED, mfc="none", ms=10, label="Our row")
    ax.set(title=f"The table for {heading}", xlabel="Fitted probability")
    summary[f"p = {heading}"] = [passes.sum(), ours, int(misfit.rank()[ours])]
axes[0].set_ylabel("Sum of z²")
fig.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=3)
run.figure(fig, "placebo", alt="Few of the 77 rows fit each of the slides' tables.")
run.table(pd.DataFrame(summary, ["rows that pass, of 77", "our row", "its rank by fit"]).T)

if run.at_published_design:  # The stored studies must agree with this run.
    for row, study in studies.items():
        for method, side in (name.split("_") for name in tails):
            stored = (
                placebo.loc[row, f"{method}_{side}"],
                long_run.computed[f"{fitted[row]:.2f}", method, side],
            )
            noise = np.sqrt(stored[0] * (1 / replicates + 1 / placebo.replicates[row]))
            assert np.allclose(stored, study[side][method], rtol=0, atol=6 * noise + 6 / replicates)

# %% [markdown]
# Most rows fail, so the tables do say something about $x^*$. But several rows pass each table. The
# match supports our design, and does not single it out.

# %% [markdown]
# ## The ED50
#
# With one covariate, $\operatorname{logit} p = \alpha + \beta x$, the dose that works half the time
# is $\psi = -\alpha/\beta$. The slides print this table for it, but no doses, sample size or true
# values. It cannot be recomputed, so its entries are *undetermined*.

# %% tags=["hide-input"]
# Table: the slide's, alone
methods = ["r", "rstar", "flat"]
ids = pd.DataFrame({side: {NAMES[m]: f"ed50_{m}_{side}" for m in methods} for side in SIDES})
run.reproduce(dict.fromkeys(ids.to_numpy().flat), layout=ids)

# %% [markdown]
# ## An ED50 design of our own
#
# A ratio is a hard target: if the slope may be 0, the ED50 may be anything. As in Fieller's
# problem, the confidence set is bounded only when the same test rejects a slope of 0. So we take a
# design whose slope is nearly always clear. It was chosen for that, and not to resemble the table
# above.

# %%
dose = np.linspace(-2, 2, dose_count)
chance = special.expit(dose_intercept + dose_slope * dose)
rng = np.random.default_rng(seed)


def new_assay():
    data = {"dose": dose, "response": rng.binomial(1, chance)}
    assay = cd.glm("response ~ dose", data, family="binomial")
    return assay, assay.effective_dose(0.5, "dose")


assay, ed50 = new_assay()
truth = {"Intercept": dose_intercept, "dose": dose_slope}
study = assay.coverage(ed50, methods, replicates, level=level, at=truth, rng=seed)

# %% tags=["hide-input"]
# Table: the tail errors, and how often each interval exists
samples, bounded, refused = min(replicates, 100), 0, 0
for _ in range(samples):
    other, ratio = new_assay()
    bounded += np.isfinite(other.confidence(ratio, method="r").interval(level)).all()
    try:
        other.posterior(ratio, prior="flat")
    except ValueError:  # r*B is refused where the slope may be 0
        refused += 1

run.record_table("ed50", study.rename(index=NAMES))
run.table(study[[*SIDES, "failed"]].rename(index=NAMES).rename_axis(None))
run.say(
    f"The simulation error of a tail is at most {study.filter(like='t_se').max(axis=None):.4f}. "
    f"In {samples} further samples, the interval by $r$ was bounded in {bounded}, and the library "
    f"gave the flat posterior in {samples - refused}."
)

# %% [markdown]
# ## What it means
#
# Maximum likelihood overfits: with many coefficients and few observations, fitted probabilities are
# too far from ½. The likelihood root inherits that bias, and a flat prior, which has most of its
# room at large coefficients, adds to it. Away from ½ the misses pile up on one side, which the
# total coverage does not show.
#
# The root $r^*_F$ removes the bias for the price of two determinants. A Bayesian can do as well,
# but only with a prior that is aimed at the interest, and so changes with $x^*$. With a single
# nuisance parameter, as for our ED50, there is much less to correct.
#
# In smaller samples separation is common. There $r^*$ does not exist and $r$ is far from normal, so
# the library's default is an exact or simulated answer: see [notebook 17](17_small_samples.ipynb).

# %% [markdown]
# ## Things to try
#
# **1.** Keep `calc` as the only covariate. With one nuisance parameter, how much of the flat
# prior's error is left?
#
# <details><summary>Solution</summary>
#
# Little: its right error falls from 12% to under 4%.
#
# ```python
# small = cd.glm("r ~ calc", complete, family="binomial")
# errors = small.coverage(small.mean_at(x.loc[57, ["calc"]]), ["flat"], 20_000)
# assert errors.right.flat < 0.04 and studies[57].right.flat > 0.12
# ```
#
# </details>
#
# **2.** How does the textbook interval $\hat p \pm 1.96\,\mathrm{SE}$ fare for row 57?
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
# **3.** Give an assay a weak slope: 2, 4, 3 and 6 responses out of 10, at doses 0 to 3. What does
# the confidence set for the ED50 look like?
#
# <details><summary>Solution</summary>
#
# A slope of 0 cannot be rejected, so the set runs to infinity in both directions.
#
# ```python
# counts = {"dose": [0, 1, 2, 3], "response": [2, 4, 3, 6]}
# weak = cd.glm("response ~ dose", counts, family="binomial", trials=10)
# parts = weak.confidence(weak.effective_dose(0.5, "dose"), "rstar").confidence_set()
# assert weak.confidence("dose", "rstar").pvalue(0) > 0.05
# assert (parts[0][0], parts[-1][1]) == (-np.inf, np.inf)
# ```
#
# </details>
