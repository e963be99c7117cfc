# %% [markdown]
# # Your own data
#
# **What does a table of your own say about one quantity, and how far can you trust the answer?**
# This notebook fits a regression to your file, and answers one question about it in words. It adds
# your prior, if you have one. Then it simulates your study many times, to see whether the intervals
# miss as rarely as they claim. You need write no code.
#
# 1. Put your CSV or Excel file beside this notebook. In JupyterLab, drag it into the file list.
# 2. In the next cell, set `data_file` to its name. Set `formula` to the column that you want to
#    explain (the *response*), then `~`, then the columns that may explain it (the *covariates*).
#    Join these with `+`, and put backticks around a name that has a space:
#    `` y ~ age + `body mass` ``.
# 3. Set `family` to the kind of response: `"binomial"` for yes or no, `"poisson"` for counts, or
#    `"gaussian"` for measurements. If a row counts the yeses in a group, use `"binomial"`, and set
#    `trials` to the column that has the group's size.
# 4. Set `interest` to your question, and run all the cells.
#
# | To ask about | Write as the `interest` |
# |---|---|
# | a covariate's coefficient | `"dose"` |
# | arithmetic on coefficients | `"xray - acid"` |
# | the factor by which one more unit multiplies the odds | `"odds ratio of dose"` |
# | the same for a rate or a risk, with the log link | `"rate ratio of dose"` |
# | the dose at which 50% respond, or 90% | `"ED50"`, or `"ED90 of dose at sex=f, age=40"` |
#
# The notebook also runs from a terminal, in the project's folder with its environment active. This
# command asks for the dose that kills half of Bliss's (1935) beetles:
#
# ```sh
# compendium run your_own_data data_file=data/beetles.csv "formula=dead ~ dose" \
#     trials=total interest=ED50
# ```

# %% tags=["parameters"]
data_file = "data/nodal.csv"  # with a name above each column
formula = "r ~ aged + stage + grade + xray + acid"  # response ~ covariates
family = "binomial"  # or "poisson", "negative_binomial", "gaussian" or "gamma"
interest = "acid"  # or "odds ratio of acid", "ED50", "xray - acid"
null_value = None  # the value that the p-value tests. If left out: no effect

link = None  # the regression's usual link, or "probit", "cloglog", "log"; for gamma, "inverse"
trials = None  # if a row counts successes, out of how many: a number, a column, or "dead + alive"
offset = None  # a term whose coefficient is fixed at 1, such as "log(years)" for a rate
weights = None  # a column that says how many times each row occurred
strata = None  # a column that labels matched sets

prior = None  # for the interest: a distribution of scipy.stats, such as "norm"
prior_arguments = []  # as SciPy takes them: any shapes, then location and scale
combining_link = "normal"  # joins prior and data; or "laplace", "uniform" or "fisher"

level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 1000  # simulated data sets in each check; needs replicates >= 1
seed = 12  # for those data sets; needs seed >= 0

# %% tags=["hide-input"]
# Setup, and reading the file
import re
import textwrap

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import compendium
import confdist as cd
from compendium import escape_markdown, expressions, paths

run = compendium.start("your_own_data", globals())
blue, orange, green = compendium.COLORS[:3]
path = run.input(data_file)
frame = cd.read_table(path, expressions.columns_in(formula, trials, offset, weights, strata))
given = {"trials": trials, "offset": offset, "weights": weights}
options = {key: expressions.column(text, frame) for key, text in given.items()}
options["strata"] = strata or None

is_example = path == paths.ROOT / "data" / "nodal.csv" and interest == "acid"
if is_example:
    run.say(
        "**The example** has 53 men with prostate cancer (Brown 1980). The response `r` is 1 if "
        "the cancer had reached the lymph nodes. Does a raised level of `acid` phosphatase in the "
        "blood predict that, once we allow for other signs?"
    )


def show(fig, name, alt):
    """Show a figure under the file's name, with all of the reader's words as plain text."""
    fig.suptitle(textwrap.fill(path.name, 55), parse_math=False)
    run.figure(fig, name, alt=alt)


# %% [markdown]
# ## Fit the model, and look at it
#
# `cd.glm` fits a generalised linear model, a family that includes ordinary, logistic and Poisson
# regression. In each, some function of the mean response is linear in the covariates. That function
# is the regression's *link*: the log of the odds (*logit*) in logistic regression, and the log in
# Poisson regression. It has nothing to do with the link that combines a prior with the data.
#
# A column of text gets a coefficient for each of its values but the first. Rows with a missing
# value are left out, and counted.

# %%
fit = cd.glm(formula, frame, family, link or None, **options)

# %% [markdown]
# Everything below assumes that this model is right, so look at it first. With one numerical
# covariate, the figure shows the data and the fitted curve. Otherwise it shows each response
# against what the model expects of it, with averages over rows that are expected to be alike. In
# either case, the large points should scatter about the line with no pattern.

# %% tags=["hide-input"]
# Figure: the data and the fitted model
response, _, right_side = (part.strip() for part in formula.partition("~"))
covariates = expressions.columns_in(right_side) or []
try:  # the response may be an expression, and a constant mean's residuals give it back
    flat = cd.glm(f"{response} ~ 1", frame, "gaussian")
    y = flat.fitted + flat.residuals
except ValueError:  # it never varies, and then the fit matches it
    y = fit.fitted * (1 if options["trials"] is None else options["trials"])
sizes, repeats = (1.0 if options[key] is None else options[key] for key in ("trials", "weights"))
rows = pd.DataFrame({"y": y / pd.Series(sizes, frame.index), "x": fit.fitted, "w": sizes * repeats})
rows = rows[rows.notna().all(axis=1) & (rows.w > 0)]

fig, ax = plt.subplots(figsize=(6, 3.6))
column = frame[covariates[0]] if len(covariates) == 1 else pd.Series(dtype=str)
if column.dtype.kind in "iuf" and not offset and not strata:
    expected, xlabel = rows.x.copy(), column.name
    rows["x"] = column
    xs = np.linspace(rows.x.min(), rows.x.max(), 25)
    try:
        line = [fit.confidence(fit.mean_at({xlabel: x}), "wald").median() for x in xs]
    except ValueError:  # an infinite estimate, or a factor coded in numbers, gives no smooth curve
        line = expected.groupby(rows.x).mean()
        xs = line.index
else:
    xs = line = [rows.x.min(), rows.x.max()]
    xlabel = "What the model expects"
ax.plot(xs, line, color=orange, label="Model")
if len(rows) > 20:
    ax.plot(rows.x, rows.y, ".", color="0.7", label="Rows", zorder=1)
    places = rows.x.round(9).rank(method="dense")
    groups = np.ceil(places * min(max(len(rows) // 10, 4), 10) / places.max())
    sums = rows[["x", "y"]].mul(rows.w, axis=0).assign(w=rows.w).groupby(groups).sum()
    ax.plot(sums.x / sums.w, sums.y / sums.w, "o", color=blue, label="Their averages")
else:
    ax.plot(rows.x, rows.y, "o", color=blue, label="Rows")
ax.set_xlabel(xlabel, parse_math=False)
ax.set_ylabel(f"Response: {response}" + ", as a share" * bool(trials), parse_math=False)
fig.legend(loc="outside lower center", ncols=3)
show(fig, "data", "The observed responses, and what the fitted model expects.")

# %% tags=["hide-input"]
# Reading the question: what to ask the fit, and how to get back to the reader's units
OTHERS = ("Intercept", "size", "sigma", "shape")  # parameters that are no covariate's coefficient
RATIOS = {"odds": "logit", "risk": "log", "rate": "log", "hazard": "cloglog"}
DOSE = r"[EL][DC] ?(\d+(?:\.\d+)?)(?: (?:of|for) (.+?))?(?: at (.+))?"
LOG = r"(?:np\.)?log(2|10|1p|)\(([^()]+)\)"


def coefficient(text):
    """The one coefficient that a column gives, or the model's only slope."""
    slopes = [key for key in fit.estimates if key not in OTHERS]
    found = [key for key in slopes if text is None or key.partition("[")[0] == text]
    found = found or [key for key in slopes if logged_column(key) == text]
    if text not in slopes and len(found) != 1:
        raise ValueError(f'interest must end with "of" and one of {found or slopes}.')
    return text if text in slopes else found[0]


def logged_column(term):
    """The column whose log is taken in a term such as log(dose) or np.log10(dose + 1)."""
    inside = expressions.columns_in(term) if re.fullmatch(LOG, term) else []
    return inside[0] if len(inside or []) == 1 else None


def undo_log(term):
    """The functions from a term log(a + b × dose) to the dose, and back again."""
    (kind, inside), dose = re.fullmatch(LOG, term).groups(), logged_column(term)
    at_0, at_1, at_2 = expressions.column(inside, pd.DataFrame({dose: [0.0, 1, 2]}))
    if at_1 <= at_0 or not np.isclose(at_2 - at_1, at_1 - at_0):
        raise ValueError(f"Write {term} as the log of {dose} itself, or of {dose} plus a number.")
    a, b, unit = at_0 + (kind == "1p"), at_1 - at_0, {"2": np.log(2), "10": np.log(10)}.get(kind, 1)
    return lambda x: (np.exp(unit * x) - a) / b, lambda x: np.log(a + b * x) / unit


def question(text):
    """The interest, its name, its value if there is no effect, and any change of units."""
    text = text.strip()
    if text in fit.estimates:
        return text, text, None if text in OTHERS else 0.0, None
    if any(key.startswith(f"{text}[") for key in fit.estimates):
        return question(coefficient(text))
    if match := re.fullmatch(r"(odds|risk|rate|hazard)[ _]ratio(?: (?:of|for) (.+))?", text, re.I):
        kind, term = match[1].lower(), coefficient(match[2])
        if fit.family.link.name != RATIOS[kind]:
            raise ValueError(f"The {kind} ratio needs a model with the {RATIOS[kind]} link.")
        return term, f"{kind} ratio of {term}", 1.0, (np.exp, np.log)
    if match := re.fullmatch(DOSE, text, re.I):
        logs = [key for key in fit.estimates if match[2] and logged_column(key) == match[2]]
        term = match[2] if match[2] in frame and not logs else coefficient(match[2])
        dose = logged_column(term) or (not match[2] and len(covariates) == 1 and covariates[0])
        units = undo_log(term) if logged_column(term) else None
        at = {k.strip(): v.strip() for k, v in re.findall(r"([^=,]+)=([^,]+)", match[3] or "")}
        psi = fit.effective_dose(float(match[1]) / 100, term if units else dose or term, at)
        return psi, f"{psi.name} of {dose or term}", None, units
    return expressions.function(text, fit.estimates), text, None, None


psi, name, no_effect, units = question(interest)
null = no_effect if null_value is None else float(null_value)

# %% [markdown]
# ## The answer
#
# `fit.confidence` gives the confidence distribution $H$ of the interest $\psi$. With no method
# named, the library uses $r^*$ where its correction is modest. Elsewhere it uses an exact or a
# simulated distribution, as [notebook 17](17_small_samples.ipynb) explains.
#
# A model often works with the log of what you asked about, such as a ratio or a dose. If so, we
# turn the answer back into your units.


# %%
def confidence(method=None):
    H = fit.confidence(psi, method)
    return H.transform(units[0], name) if units else H


best = confidence()

# %% tags=["hide-input"]
# The answer in words
NAMES = {"wald": "Wald", "r": "r", "rstar": "r*", "exact": "exact", "simulated": "simulated"}
HOW = {"rstar": "r\\*", "exact": "an exact distribution", "simulated": "simulation"}


def p_text(p):
    return f"= {p:.2g}" if p >= 1e-4 else "< 0.0001"


def decimals(spreads):
    """Enough decimal places to show the smallest of these spreads to about three digits."""
    usable = [spread for spread in spreads if 0 < spread < np.inf]
    return int(np.clip(2 - np.floor(np.log10(min(usable, default=0.1))), 0, 12))


def span(piece):
    low, high = piece
    if np.isinf([low, high]).all():
        return "any value"
    if np.isinf([low, high]).any():
        return f"{low:.3g} or more" if np.isinf(high) else f"{high:.3g} or less"
    return " to ".join(f"{end:.{decimals([high - low])}f}" for end in piece)


def about(H):
    return f"{H.median():.{decimals([np.ptp(H.interval(level))])}f}"


what = f"The coefficient of {name}" if no_effect == 0 else f"The {name}" if " of " in name else name
size = f"is about {about(best)}" if np.isfinite(best.median()) else "has no finite estimate"
words = [f"**{escape_markdown(what)} {size}.**"]
words += [f"With {100 * level:g}% confidence, by {HOW[best.method]}, it is"]
words += [", or ".join(map(span, best.confidence_set(level))) + "."]
if no_effect == 0 and fit.family.link.name in ("logit", "log"):
    scaled = "odds" if fit.family.link.name == "logit" else "mean"
    factors = span(best.transform(np.exp).interval(level))
    words += [f"So one unit more of it multiplies the {scaled} by {factors}."]
if null is not None:
    p = best.pvalue(null)
    verdict = "speak against" if p < 1 - level else "do not rule out"
    words += [f"The data {verdict} the value {null:g} (two-sided p {p_text(p)})."]
run.say(" ".join([*words, *map(escape_markdown, best.notes)]))

# %% [markdown]
# The *confidence curve*, $|2H(\psi) - 1|$, shows the intervals at every level at once. Cut it at
# any height, and the two crossings are the ends of that level's interval. The grey line cuts it at
# your `level`. The curve touches zero at the median of $H$, an estimate that is as often too high
# as too low.
#
# The solid curve is the answer above. The others are what most software would give you. **Wald** is
# the estimate plus or minus a multiple of its standard error, and **r** is the likelihood ratio
# interval. If all three agree, your sample is large enough for the choice not to matter.

# %% tags=["hide-input"]
# Figure and table: the answer by each method
curves = {"r": confidence("r"), NAMES[best.method]: best}
if np.isfinite(list(fit.standard_errors.values())).all():
    curves = {"Wald": confidence("wald")} | curves

fig, ax = plt.subplots(figsize=(6, 3.6))
for label, H in curves.items():
    color, dashes = {"Wald": (orange, ":"), "r": (green, "--")}.get(label, (blue, "-"))
    H.plot("curve", ax=ax, label=label, color=color, linestyle=dashes)
ax.axhline(level, color="grey", linewidth=0.8)
ax.set(ylim=(0, 1.02))
ax.set_xlabel(axis := what.removeprefix("The "), parse_math=False)
ax.legend(loc="lower right")
show(fig, "confidence_curve", "The confidence curve of the interest, by each method.")


def report(title, rows_are, distributions):
    ends = [[H.median(), *H.interval(level)] for H in distributions.values()]
    table = pd.DataFrame(ends, pd.Index(distributions, name=rows_are), ["median", "low", "high"])
    if null is not None:
        table["p-value"] = [H.pvalue(null) for H in distributions.values()]
    run.record_table(title, table)
    if null is not None:
        table["p-value"] = [f"{p:.4f}" if p >= 1e-4 else "< 0.0001" for p in table["p-value"]]
    run.table(table, decimals((table.high - table.low) / 4))


report("confidence", "method", curves)

# %% [markdown]
# For the record, here is every parameter of the model, with its maximum-likelihood estimate, its
# standard error (*se*) and its own interval. A dash marks what does not exist. The answer above
# gave the median of $H$, which can differ from this estimate because it corrects for bias. The
# *deviance* measures how far the data lie from the fit. In ordinary regression it is the sum of
# squared residuals.

# %% tags=["hide-input"]
# Table: every parameter
summary = fit.summary(level)
run.record_table("parameters", summary)
run.say(escape_markdown(f"A {fit.description}. The deviance is {fit.deviance:.1f}."))
methods = pd.Series(summary.attrs["method"]).replace(NAMES)
run.table(summary[["estimate", "se", "low", "high"]].assign(method=methods), decimals(summary.se))

# %% [markdown]
# ## Add a prior, if you have one
#
# A prior is for the interest alone, in the units of the answer above. The other parameters need
# none, as [notebook 12](12_third_order_posterior.ipynb) explains. For example, if you believe that
# the interest is 60, give or take 5, set `prior = "norm"` and `prior_arguments = [60, 5]`.
#
# `cd.combine` then joins the prior to the answer above, which gives the CD posterior. If there is a
# value to test, each row's *p-value* is twice the probability that the row puts on the less likely
# side of that value.

# %% tags=["hide-input"]
# The prior that the parameters describe, in words
chosen = prior or ("norm" if prior_arguments or is_example else "none")
belief = None
if chosen.lower() == "none":
    run.say("There is no prior, so the confidence distribution above is the whole answer.")
else:
    if not isinstance(law := getattr(stats, chosen, None), stats.rv_continuous):
        raise ValueError(f'prior {chosen!r} is not in scipy.stats. Try "norm", "t" or "none".')
    if not 0 <= (extra := len(prior_arguments) - law.numargs) <= 2:
        raise ValueError(f"prior_arguments needs {law.numargs} shapes, a location and a scale.")
    belief = cd.as_distribution(law(*prior_arguments))
    *shapes, location, scale = [*prior_arguments, *[0, 1][extra:]]
    stated = [f"shape {s:g}, " for s in shapes] + [f"location {location:g} and scale {scale:g}"]
    words = [f"**The prior is `{chosen}`, with {''.join(stated)}.**"]
    words += [f"It puts {100 * level:g}% of its probability on {span(belief.interval(level))}."]
    if is_example and not prior and not prior_arguments:
        words += ["It is the example's own: a sceptic's, who doubts odds ratios beyond 1/7 or 7."]
    elif extra < 2:
        missing = " and ".join(["the location", "the scale"][extra:])
        words += [f"You left out {missing}, so check that SciPy's default is what you meant."]
    run.say(" ".join(words))

# %%
if belief is not None:
    posterior = cd.combine([belief, best], link=combining_link)

# %% tags=["hide-input"]
# Table and figure: prior, data and CD posterior
if belief is not None:
    three = {"Prior": belief, "Data": best, "CD posterior": posterior}
    run.say(
        f"With the prior, {escape_markdown(what.replace('The ', 'the ', 1))} is about "
        f"{about(posterior)}, and with {100 * level:g}% probability "
        f"{span(posterior.interval(level))}. The test for conflict between prior and data has "
        f"p {p_text(posterior.conflict)}."
        + " **They conflict, so do not rely on this compromise.**"
        * (posterior.conflict < 0.05)
    )
    report("posterior", "source", three)

    fig, ax = plt.subplots(figsize=(6, 3.6))
    posterior.plot(ax=ax, sources=True)
    ax.legend(ax.lines, three)
    ax.set(ylim=(0, None))
    ax.set_xlabel(axis, parse_math=False)
    show(fig, "posterior", "Densities of the prior, the data's CD and the CD posterior.")

# %% [markdown]
# ## Can you trust the interval?
#
# All of these methods are approximate, and their accuracy depends on your study. So we test them on
# it. We pretend that the fitted model is the truth, keep your covariates, and draw new responses
# many times. `fit.coverage` counts how often each method's interval lies wholly to the *left* of
# the true value, how often wholly to the *right*, and how often it covers (*center*).
#
# A method has *failed* on a data set if it gives no answer, as Wald's does when an estimate is
# infinite. Its shares are among the other data sets. The failures are usually the most extreme data
# sets, so leaving them out flatters it. The last row, *default*, chooses its method as the answer
# above did, and it is the one to judge by.


# %% tags=["hide-input"]
# Table: the misses on each side, at the fitted model
def check(title, **options):
    methods = ["wald", "r", "rstar", "default"]
    try:
        table = fit.coverage(psi, methods, replicates, level=level, rng=seed, **options)
    except ValueError as error:
        # An estimate may be infinite, or a wide prior may reach impossible values.
        if not re.search("prior|simulate", str(error)):
            raise
        cause = error if "prior" in options else "An estimate is infinite."
        return run.say(f"This check cannot be run. {escape_markdown(cause)}")
    run.record_table(title, table)
    percent = 100 * table[["left", "center", "right"]].add_suffix(" %")
    run.table(percent.join(table.failed).rename(index=NAMES), digits=1)
    return table


tail = (1 - level) / 2
run.say(
    f"Each side should be {100 * tail:g}%. With {replicates:,} data sets, chance alone can move it "
    f"by about {200 * np.sqrt(tail * (1 - tail) / replicates):.1f} points."
)
coverage = check("coverage")

# %% [markdown]
# A CD posterior makes a different promise: it covers on average over the prior
# ([notebook 4](04_coverage_theorem.ipynb)). To check that, each simulated data set gets its own
# true $\psi$, drawn from the prior. Each method is then combined with the prior before we take its
# interval.

# %% tags=["hide-input"]
# Table: the misses on each side, on average over the prior
if belief is None:
    run.say("With no prior, there is nothing to check.")
elif units and belief.cdf(units[0](-np.inf)) > 1e-12:
    run.say('This check needs a prior on possible values only, such as "lognorm".')
else:
    drawn = belief.transform(units[1]) if units else belief
    under_prior = check("coverage_under_prior", prior=drawn, link=combining_link)

# %% [markdown]
# ## What to take away
#
# - Report the answer in words, with the name of its method. If you used a prior, report the prior
#   too, and the answer without it.
# - Look at both sides in the check. A coverage near the level can hide too many misses on one side
#   and too few on the other. With very small counts, no method can hit the level exactly.
# - The check assumes that the model is right. It cannot detect dependent rows or a missing
#   covariate. If your counts vary more than the family allows, the answer says so, and the check is
#   then no comfort.
#
# For a model that is not one of these regressions, go on to [notebook 14](14_your_own_model.ipynb).

# %% [markdown]
# ## Things to try
#
# These start from the example, with every parameter at its default.
#
# **1.** Set `interest = "odds ratio of acid"`. How does the interval change?
#
# <details><summary>Solution</summary>
#
# Its ends are the exponentials of the coefficient's. The example's prior is gone, since it was for
# the coefficient. For the ratio, `prior = "lognorm"` with `prior_arguments = [1]` would say the
# same thing.
#
# ```python
# assert np.allclose(best.interval(), np.exp(fit.confidence("acid").interval()))
# assert belief is None
# ```
#
# </details>
#
# **2.** What is the chance that the cancer has reached the nodes, for a man whose only signs are a
# serious X-ray and raised acid? `fit.mean_at` turns a set of covariates into an interest.
#
# <details><summary>Solution</summary>
#
# Nearly 60%, but 53 men leave it anywhere from below 25% to above 85%.
#
# ```python
# man = {"aged": 0, "stage": 0, "grade": 0, "xray": 1, "acid": 1}
# chance = fit.confidence(fit.mean_at(man))
# low, high = chance.interval()
# assert low < 0.25 and 0.55 < chance.median() < 0.6 and high > 0.85
# ```
#
# </details>
#
# **3.** A colleague is sure that the coefficient is near −3, give or take 0.5. Set
# `prior_arguments = [-3, 0.5]`. What does the notebook make of that?
#
# <details><summary>Solution</summary>
#
# It reports a conflict. The CD posterior lies between the two sources, where neither expects the
# coefficient to be.
#
# ```python
# assert posterior.conflict < 1e-4 and -2.5 < posterior.median() < 0
# ```
#
# </details>
