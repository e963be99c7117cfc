# %% [markdown]
# # Your own data
#
# This notebook runs the compendium's whole analysis on a CSV file of yours: third-order intervals
# for a generalised linear model, the confidence curve for one quantity, its CD posterior if you
# have a prior, and a simulation that shows how far to trust each method *for your design*.
#
# Change the parameters below and run all cells. Or leave the notebook as it is, and run:
#
# ```sh
# python -m compendium run your_own_data data_file=beetles.csv "formula=dead ~ dose" \
#     trials=total "interest=-Intercept / dose" prior=none
# ```
#
# The default data are from 53 men with prostate cancer (Brown 1980). Does a raised level of serum
# `acid` phosphatase predict that the cancer has reached the lymph nodes, given four other signs?
# The default prior is an illustration: a sceptic's, who doubts odds ratios beyond 1/7 or 7.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, stats

import compendium
import confdist as cd
from compendium import escape_markdown, expressions

# %% tags=["parameters"]
data_file = "data/nodal.csv"  # a CSV file, with a name above each column
formula = "r ~ aged + stage + grade + xray + acid"  # text columns become factors
family = "binomial"  # or "poisson", "gaussian" or "gamma"
link = None  # the family's usual link, or "probit", "cloglog" (binomial), "inverse" (gamma)
trials = None  # for binomial counts: a number, a column, or a sum such as "dead + alive"
offset = None  # a column, or an expression such as "log(years)"
interest = "acid"  # a coefficient, or an expression in them such as "-Intercept / dose"
null_value = 0.0  # of the interest, for the p-value
prior = "norm"  # for the interest: a continuous distribution of scipy.stats, or "none"
prior_arguments = [0.0, 1.0]  # as SciPy takes them: any shapes, then location and scale
combining_link = "normal"  # or "laplace", "uniform" or "fisher"
level = 0.95  # of the intervals
replicates = 20000  # data sets in each coverage check
seed = 12  # for the coverage checks

# %%
run = compendium.start("your_own_data", globals())

# %% [markdown]
# ## The fit
#
# Only the columns that the model uses are read, in any letter case. Semicolons, decimal commas and
# a title above the header are fine. Rows with a missing value are left out, and counted.

# %%
frame = cd.read_table(run.input(data_file), expressions.columns_in(formula, trials, offset))
fit = cd.glm(
    formula,
    frame,
    family,
    link or None,
    trials=expressions.column(trials, frame),
    offset=expressions.column(offset, frame),
)
run.say(" ".join(map(escape_markdown, [f"A {fit.description}.", *fit.notes])))

# %% [markdown]
# Each parameter gets three intervals. **Wald** is the estimate ± a multiple of its standard error.
# **r** inverts the likelihood ratio test, and so follows the likelihood's skewness. **r\*** adds
# the correction of [notebook 5](05_logistic_regression.ipynb), whose two parts are shown in
# standard normal units: one for estimating the `nuisance` parameters, and one for the
# `information`'s departure from normal theory. Each is the larger of its values at the two ends of
# the r interval. As a rule of thumb, a part beyond ±0.2 means that r is not enough, and one beyond
# ±1 that even r\* needs the coverage check. A dash marks what does not exist.


# %%
def places(spreads):
    """Enough decimal places to show the smallest of these spreads to about three digits."""
    usable = [spread for spread in spreads if 0 < spread < np.inf]
    return int(np.clip(2 - np.floor(np.log10(min(usable, default=0.1))), 0, 12))


NAMES = {"wald": "Wald", "r": "r", "rstar": "r*"}
summary = fit.summary(level)
run.record_table("parameters", summary)

shown = summary[["estimate", "se"]].copy()
for method, name in NAMES.items():
    ends = summary[[f"{method}_low", f"{method}_high"]].dropna()
    shown[name] = pd.Series(map(tuple, ends.to_numpy()), ends.index, dtype=object)
digits = dict.fromkeys(shown, places(summary.se)) | {"nuisance": 2, "information": 2}
run.table(shown.join(summary[["nuisance", "information"]]), digits)

# %% [markdown]
# ## The confidence curve
#
# The curve $|2H(\psi) - 1|$ shows the intervals for the interest $\psi$ at every level at once. It
# touches zero at the median of $H$, an estimate that is as often too high as too low. Where r\*
# does not exist, as when a covariate separates the responses, r stands alone.

# %%
psi = interest if interest in fit.estimates else expressions.function(interest, fit.estimates)
best = fit.confidence(psi)
curves = {NAMES[best.method]: best}
if best.method == "rstar":
    curves = {"Wald": fit.confidence(psi, "wald"), "r": fit.confidence(psi, "r")} | curves


def report(name, distributions):
    rows = {
        label: [H.median(), *H.interval(level), H.pvalue(null_value)]
        for label, H in distributions.items()
    }
    table = pd.DataFrame(rows, index=["median", "low", "high", "p-value"]).T
    run.record_table(name, table)
    table["p-value"] = [f"{p:.4f}" if p >= 1e-4 else "< 0.0001" for p in table["p-value"]]
    run.table(table, places([best.scale]))


report("confidence", curves)

# %%
pieces = best.confidence_set(level)
run.say(
    f"By {escape_markdown(NAMES[best.method])}, the {100 * level:g}% confidence set for "
    f"{escape_markdown(interest)} is {' and '.join(map(str, pieces))}. The p-values are "
    f"two-sided, for the value {null_value:g}. "
    + " ".join(escape_markdown(note) for note in best.notes if note not in fit.notes)
)

# %%
STYLES = {"Wald": (compendium.COLORS[1], ":"), "r": (compendium.COLORS[2], "--")}
STYLES["r*"] = (compendium.COLORS[0], "-")

fig, ax = plt.subplots()
for name, H in curves.items():
    H.plot("curve", ax=ax, label=name, color=STYLES[name][0], linestyle=STYLES[name][1])
ax.axhline(level, color="grey", linewidth=0.8)
ax.set(ylim=(0, 1.02), title=f"Confidence curves, cut at {100 * level:g}%")
ax.legend(loc="lower right")
run.figure(fig, "confidence_curve", alt="The confidence curve of the interest, by each method.")

# %% [markdown]
# For the example, we check the r interval with a likelihood written out here: at either end, twice
# the drop in the maximised log-likelihood must be the $\chi^2_1$ quantile.

# %%
if run.at_defaults:
    others = np.column_stack([np.ones(len(frame)), frame[["aged", "stage", "grade", "xray"]]])

    def deviance(acid):
        def given(nuisance):
            eta = others @ nuisance + acid * frame.acid.to_numpy()
            return 2 * np.sum(np.logaddexp(0, eta) - frame.r.to_numpy() * eta)

        return optimize.minimize(given, np.zeros(5)).fun

    rises = [deviance(end) - deviance(fit.estimates["acid"]) for end in curves["r"].interval(level)]
    assert np.allclose(rises, stats.chi2.ppf(level, 1), atol=1e-4)

# %% [markdown]
# ## The CD posterior
#
# The prior is for the interest alone. The other parameters need none, as
# [notebook 11](11_third_order_posterior.ipynb) explains.

# %%
belief = None
if prior and prior.lower() != "none":
    if not isinstance(getattr(stats, prior, None), stats.rv_continuous):
        raise ValueError(f'prior {prior!r} is not in scipy.stats. Try "norm", "t" or "none".')
    shapes = getattr(stats, prior).numargs
    if not shapes <= len(prior_arguments) <= shapes + 2:
        raise ValueError(f"prior_arguments needs {shapes} shapes, then a location and a scale.")
    belief = cd.as_distribution(getattr(stats, prior)(*prior_arguments))

# %%
if belief is None:
    run.say("There is no prior, so the confidence distribution above is the whole answer.")
else:
    posterior = cd.combine([belief, best], link=combining_link)
    three = {"Prior": belief, "Data": best, "CD posterior": posterior}
    run.say(
        f"The prior is `{prior}({', '.join(f'{value:g}' for value in prior_arguments)})`. The "
        f"weights of prior and data are in the ratio "
        f"{posterior.weights[0] / posterior.weights[1]:.3g} to 1."
    )
    report("posterior", three)

    fig, ax = plt.subplots()
    posterior.plot(ax=ax, sources=True)
    ax.legend(ax.lines, three)
    ax.set(ylim=(0, None), title="Prior, data and their combination")
    run.figure(fig, "posterior", alt="Densities of the prior, the data's CD and the CD posterior.")

# %% [markdown]
# ## Can you trust it for this design?
#
# We keep your covariates, draw new responses from the fitted model, and count how often each
# interval lies wholly to the left or right of the truth. A method *fails* on a data set for which
# it does not exist, and its shares are among the rest. Those are usually the most extreme data
# sets, so leaving them out thins one tail. The last row is the one to judge by: like the result
# above, it uses r\* where that exists and r elsewhere. *Center* is the coverage.


# %%
def check(name, **options):
    labels = NAMES | {"default": "r*, else r"}
    table = fit.coverage(psi, list(labels), replicates, level=level, rng=seed, **options)
    run.record_table(name, table)
    percent = 100 * table[["left", "center", "right"]].add_suffix(" %")
    run.table(percent.join(table.failed).rename(index=labels), digits=2)
    return table


tail = (1 - level) / 2
can_simulate = best.method == "rstar" or np.isfinite(list(fit.estimates.values())).all()
if can_simulate:
    coverage = check("coverage")
    run.say(
        f"Each tail should be {100 * tail:g}%, give or take "
        f"{200 * np.sqrt(tail * (1 - tail) / replicates):.2f} for two simulation errors."
    )
else:
    run.say("An estimate is infinite, so there is no fitted model to simulate from.")

# %% [markdown]
# The CD posterior makes another promise: it covers on average over the prior
# ([notebook 7](07_coverage_theorem.ipynb)). So here each data set has its own true $\psi$, drawn
# from the prior, and each method is combined with the prior before its interval is taken.

# %%
if belief is not None and best.method == "rstar":
    try:
        under_prior = check("coverage_under_prior", prior=belief, link=combining_link)
    except ValueError as error:
        # A wide prior may reach impossible values. The CD posterior above is still valid.
        if "prior" not in str(error):
            raise
        run.say(f"This check cannot be run. {escape_markdown(error)}")
else:
    run.say("This check needs a prior, and data for which r\\* exists.")

# %%
if run.at_defaults:
    worst = (coverage[["left", "right"]] - tail).abs().max(axis=1)
    assert worst["default"] < worst["r"] / 2
    assert (under_prior.loc["default", ["left", "right"]] - tail).abs().max() < 0.01

# %% [markdown]
# ## What it means
#
# If the three curves agree, first-order theory is enough for your problem. If they part, the
# coverage table says which to believe. Look at both tails: a total near the nominal level can hide
# one tail that is too heavy and one that is too light.
#
# The check assumes that the model is right. It cannot detect overdispersion, dependence or a
# missing covariate. And when counts are very small, the data take so few values that no method
# can hit the nominal level exactly.
#
# ## Things to try
#
# - Set `interest = "exp(acid)"`, `null_value = 1.0` and `prior = "none"` for the odds ratio. The r
#   and r\* limits are just the exponentials of those above. Wald's are not.
# - Ask for a probability: `interest = "expit(Intercept + xray + acid)"`, with `prior = "beta"` and
#   `prior_arguments = [2.0, 2.0]`.
# - Put the prior in conflict with the data, with `prior_arguments = [-3.0, 0.5]`, and compare the
#   combining links of [notebook 8](08_robustness.ipynb).
# - If your model is not one of these four families, go on to
#   [notebook 13](13_your_own_model.ipynb).
