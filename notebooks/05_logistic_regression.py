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
# The slides give neither of their two designs.
#
# - **The multiple regression's design is inferred.** The urine data (calcium oxalate crystals in 79
#   specimens, with six measurements; see `data/README.md`) and three of their rows were identified
#   by matching these same tables. Agreement therefore supports that identification, and is not an
#   independent test of the slides.
# - **The ED50 design is a stand-in**, picked from 24 that were tried because it shows the same
#   lopsided pattern. It reproduces nothing.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import special, stats

import compendium
import confdist as cd

# %% tags=["parameters"]
covariates = ["gravity", "ph", "osmo", "cond", "urea", "calc"]  # columns of the urine data
rows = [57, 49, 39]  # inferred: the specimens that serve as x*, counted from 1
dose_count = 15  # stand-in: equally spaced doses on [−2, 2], one subject each
dose_intercept = -1.0  # stand-in: the true α
dose_slope = 0.5  # stand-in: the true β
level = 0.95  # of the intervals
replicates = 100_000  # simulated data sets for each table
seed = 2008  # the year of the slides, fixed before the first run

# %%
run = compendium.start("logistic_regression", globals())

urine = cd.read_table(run.input("data/urine.csv"), ["r", *covariates])
urine.index += 1
complete = urine.dropna()
if not covariates or not rows or not set(rows) <= set(complete.index):
    gaps = urine.index.difference(complete.index).tolist()
    raise ValueError(f"Give covariates, and rows from 1 to {len(urine)} that are not in {gaps}.")

# %% [markdown]
# ## One data set, four intervals
#
# The model is $\operatorname{logit}\Pr(Y_i = 1) = \beta' x_i$, and the interest is the probability
# of crystals at a given $x^*$.

# %%
fit = cd.glm("r ~ " + " + ".join(covariates), urine, family="binomial")
interests = {row: fit.mean_at(urine.loc[row, covariates]) for row in rows}
NAMES = {"r": "r", "rstar": "r*F", "flat": "flat r*B", "matching": "matching r*B"}

first = interests[rows[0]]
answers = {
    "r": fit.confidence(first, method="r"),
    "rstar": fit.confidence(first, method="rstar"),
    "flat": fit.posterior(first, prior="flat"),
    "matching": fit.posterior(first, prior="matching"),
}

# %%
intervals = {NAMES[method]: [H.median(), *H.interval(level)] for method, H in answers.items()}
intervals = pd.DataFrame(intervals, ["median", "low", "high"]).T
run.say(f"The probability for row {rows[0]}, from the {len(complete)} complete rows:")
run.record_table("intervals", intervals)
run.table(intervals, digits=3)

# %% [markdown]
# ## The idea
#
# Measure the covariates from $x^*$. The intercept is then $\psi = \operatorname{logit} p(x^*)$, and
# the slopes are nuisance parameters $\lambda$. Every method needs just two ordinary fits: the full
# one, $\hat\theta$, and one with $\psi$ held fixed, $\hat\theta_\psi$.

# %%
centred = (complete[covariates] - urine.loc[rows[0], covariates]) / complete[covariates].std()
X, y = np.column_stack([np.ones(len(complete)), centred]), complete.r.to_numpy()


def newton(X, offset=0.0):
    beta = np.linalg.lstsq(X, np.full(len(y), -offset))[0]
    for _ in range(30):
        p = special.expit(X @ beta + offset)
        beta += np.linalg.solve(X.T * (p * (1 - p)) @ X, X.T @ (y - p))
    return beta, p


# %% [markdown]
# The first method treats the likelihood root $r$ of [notebook 4](04_normal_circle.ipynb) as
# standard normal. The others use $r^* = r + r^{-1}\log(q/r)$. Write $j$ for the observed
# information, $j_p = |j|/|j_{\lambda\lambda}|$ for the profile information, $\ell_p'$ for the
# profile score, and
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
# of sign that we met in the [normal circle](04_normal_circle.ipynb).


# %%
def pieces(p):
    j = X.T * (p * (1 - p)) @ X
    nuisance = np.linalg.det(j[1:, 1:])
    return stats.bernoulli.logpmf(y, p).sum(), nuisance, np.linalg.det(j) / nuisance


def roots(psi):
    (beta, p_hat), (_, p) = newton(X), newton(X[:, 1:], psi)
    (top, nuisance_hat, jp_hat), (loglik, nuisance, jp) = pieces(p_hat), pieces(p)
    r = np.sign(beta[0] - psi) * np.sqrt(2 * (top - loglik))
    score, rho = (y - p).sum(), np.sqrt(nuisance_hat / nuisance)
    q = {
        "rstar": (beta[0] - psi) * np.sqrt(jp_hat) * rho,
        "flat": score / np.sqrt(jp_hat) / rho,
        "matching": score / np.sqrt(jp) * rho,
    }
    return {"r": r} | {method: r + np.log(q[method] / r) / r for method in q}


# %% [markdown]
# At the ends of each of the library's intervals, these few lines must give the normal quantiles.

# %%
tail = (1 - level) / 2
for method, H in answers.items():
    at_ends = [roots(special.logit(end))[method] for end in H.interval(level)]
    assert np.allclose(at_ends, stats.norm.isf([tail, 1 - tail]), atol=1e-4)

# %% [markdown]
# ## The multiple regression tables
#
# We keep the covariates fixed, and simulate responses from the fitted model. *Left* is the share of
# intervals that lie wholly left of the true value, *right* the share wholly right, and *center* is
# the coverage. The same simulated data sets serve every $x^*$ and every method.
#
# A few data sets are *separated*: a plane splits their 0s from their 1s, and the estimate is
# infinite. The root $r$ still exists there, but $r^*$ does not. Those replicates are counted under
# *failed*, and a method's shares are among the rest.

# %%
studies = {
    row: fit.coverage(interest, list(NAMES), replicates, level=level, rng=seed)
    for row, interest in interests.items()
}
truths = {row: fit.confidence(interest, "r").median() for row, interest in interests.items()}
labels = {row: f"row {row}, p = {truths[row]:.2f}" for row in interests}


# %%
def show(name, study):
    study = study.rename(index=NAMES)
    run.record_table(name, study)
    run.table(study.rename(columns=lambda column: column.replace("_se", " SE")))


show("urine", pd.concat({labels[row]: studies[row] for row in studies}, names=["x*"]))


# %%
fig, axes = plt.subplots(1, len(studies), figsize=(9, 3.6), sharey=True, squeeze=False)
for ax, (row, study) in zip(axes[0], studies.items(), strict=True):
    bars = 100 * study[["left", "right"]].add_prefix("Interval too far ")
    whiskers = 2 * 100 * study[["left_se", "right_se"]].to_numpy().T
    bars.plot.bar(ax=ax, yerr=whiskers, width=0.8, legend=False)
    ax.axhline(100 * tail, color="black", linestyle="--", linewidth=1, label="Nominal")
    ax.set_xticklabels([name.replace(" ", "\n") for name in NAMES.values()], rotation=0)
    ax.set(title=f"x* = {labels[row]}", xlabel="")
axes[0, 0].set_ylabel("Misses (%), ± 2 simulation SE")
fig.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3)
run.figure(fig, "tail_errors", alt="Left and right errors of four methods, at each x*.")

# %%
worst = pd.concat(studies)[["left", "right"]].sub(tail).abs().max(axis=1).groupby("method").max()
run.say(
    f"At worst, a tail error is {100 * worst.r:.1f} percentage points from nominal for $r$, "
    f"{100 * worst.rstar:.1f} for $r^*_F$, {100 * worst.flat:.1f} for the flat prior and "
    f"{100 * worst.matching:.1f} for the matching prior."
)
if run.at_defaults:
    assert max(worst.rstar, worst.matching) < 0.005 < 0.025 < worst.r < worst.flat / 2

# %% [markdown]
# ### Beside the published numbers
#
# An entry is *consistent* if it is within 3 standard errors of ours. That allows for the simulation
# error of both studies, on the assumption that the slides used 10,000 replicates.

# %%
SIDES = ["left", "center", "right"]
values, used = {}, {}
for row, study in studies.items():
    prefix = f"urine_{truths[row]:.2f}"
    values[f"{prefix}_probability"] = truths[row]
    for (method, side), share in study[SIDES].stack().items():
        values[f"{prefix}_{method}_{side}"] = share
        used[f"{prefix}_{method}_{side}"] = replicates - study.failed[method]
run.reproduce(values, replicates=used)

if run.at_defaults:
    run.say(
        "Two entries are borderline: the left errors of $r^*_F$ at 0.86 and of the matching prior "
        "at 0.21. Each lies about 3 standard errors from the slide's value, so its verdict can "
        "change with the seed. They are reported as they fell."
    )

# %% [markdown]
# ## The ED50
#
# With one covariate, $\operatorname{logit} p = \alpha + \beta x$, the dose that works half the time
# is $\psi = -\alpha/\beta$. A ratio is a harder target: if the slope may be 0, the ED50 may be
# anything. Here is one sample from the stand-in design.

# %%
if dose_count < 3 or dose_slope == 0:
    raise ValueError("An ED50 needs a dose_count of 3 or more, and a dose_slope other than 0.")
dose = np.linspace(-2, 2, dose_count)
chance = special.expit(dose_intercept + dose_slope * dose)
response = np.random.default_rng(seed).binomial(1, chance)

assay = cd.glm("response ~ dose", {"dose": dose, "response": response}, family="binomial")
ed50 = assay.effective_dose(0.5, "dose")
parts = assay.confidence(ed50, method="r").confidence_set(level)
run.say(
    f"{response.sum()} of {dose_count} subjects respond. The {100 * level:g}% confidence set by r "
    f"is {' and '.join(f'({low:z.2f}, {high:z.2f})' for low, high in parts)}; "
    f"the true ED50 is {-dose_intercept / dose_slope:z.2f}.".replace("inf", "∞")
)

# %% [markdown]
# As in Fieller's problem, the set is bounded exactly when the same test rejects a slope of 0.

# %%
slope_is_clear = assay.confidence("dose", method="r").pvalue(0) < 1 - level
assert np.isfinite(parts).all() == slope_is_clear

# %%
truth = {"Intercept": dose_intercept, "dose": dose_slope}
methods = ["r", "rstar", "flat"]
study = assay.coverage(ed50, [*methods, "default"], replicates, level=level, at=truth, rng=seed)
show("ed50", study.rename({"default": "r*F, else r"}))
run.say(
    f"There is no $r^*_F$ in {study.failed.rstar / replicates:.1%} of the samples, while $r$ is "
    "judged on those too. The last row is the fair match for it: it uses $r$ where $r^*_F$ does "
    "not exist, as `fit.confidence` does by default."
)
if run.at_defaults:
    assert study.left.flat > study.left.r > study.left["default"] > tail > study.right.max()

# %% [markdown]
# A set in two pieces has no left or right, so here *left* means that the root, with the sign of
# $\hat\psi - \psi$, is too low at the true value. The slides' design is unknown, so their table
# gets no verdict. Compare only its pattern. In theirs, the errors fall mostly on one side, $r^*_F$
# has the fewest, and the flat prior the most.

# %%
run.reproduce({f"ed50_{m}_{side}": study.loc[m, side] for m in methods for side in SIDES})

# %% [markdown]
# ## What it means
#
# Maximum likelihood overfits: with many coefficients and few observations, fitted probabilities are
# too far from ½. The likelihood root inherits that bias, and a flat prior, which has most of its
# room at large coefficients, adds to it. Away from ½ the misses pile up on one side, which the
# total coverage does not show.
#
# The root $r^*_F$ removes the bias for the price of two determinants. A Bayesian can do as well,
# but only with a prior that is aimed at the interest, and so changes with $x^*$. No method is exact
# for a ratio whose denominator is barely known.
#
# ## Things to try
#
# - Set `covariates = ["calc"]`. With one nuisance parameter, how much of the flat prior's error is
#   left?
# - Set `dose_count = 100`, or `dose_intercept = 0.0` to put the ED50 in the middle of the doses.
# - Run `fit.coverage(first, ["wald"])`, to see how $\hat p \pm 1.96\,\mathrm{SE}$ fares.
