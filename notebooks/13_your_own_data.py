# %% [markdown]
# # Your own data
#
# This notebook answers one question about a table of yours, by a regression: in words, with a
# confidence curve, with your prior if you have one, and with a simulation that shows how far to
# trust each method *for your design*.
#
# Put your CSV or Excel file beside this notebook (in JupyterLab, drag it into the file list), set
# `data_file` to its name and the other parameters to your question, and run all cells. Or, in a
# terminal in the project's folder, with its environment active (in a clone,
# `source .venv/bin/activate`), ask for the dose that kills half of Bliss's (1935) beetles:
#
# ```sh
# compendium run your_own_data data_file=data/beetles.csv "formula=dead ~ dose" \
#     trials=total interest=ED50
# ```
#
# The example is from 53 men with prostate cancer (Brown 1980). Does a raised level of serum `acid`
# phosphatase predict that the cancer has reached the lymph nodes, given four other signs?

# %% tags=["hide-input"]
# Imports
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, stats

import compendium
import confdist as cd
from compendium import escape_markdown, expressions, paths

# %% tags=["parameters"]
data_file = "data/nodal.csv"  # with a name above each column
formula = "r ~ aged + stage + grade + xray + acid"  # text columns become factors
family = "binomial"  # or "poisson", "negative_binomial", "gaussian" or "gamma"
link = None  # the usual one, or "probit", "cloglog", "log"; for gamma, "inverse"
trials = None  # for binomial counts: a number, a column, or "dead + alive"
offset = None  # a column, or an expression such as "log(years)"
weights = None  # a column that says how many times each row occurred
strata = None  # a column that labels matched sets
interest = "acid"  # or "odds ratio of acid", "ED50", "xray - acid": see below
null_value = None  # for the p-value. If left out: no effect, where that has a meaning
prior = None  # for the interest: a distribution of scipy.stats, such as "norm"
prior_arguments = []  # as SciPy takes them: any shapes, then location and scale
combining_link = "normal"  # or "laplace", "uniform" or "fisher"
level = 0.95  # of the intervals; needs 0 < level < 1
replicates = 1000  # data sets in each coverage check; needs replicates >= 1
seed = 12  # for the coverage checks; needs seed >= 0

# %% tags=["hide-input"]
# Setup: read the file, and put the question into the library's terms
run = compendium.start("your_own_data", globals())
used = expressions.columns_in(formula, trials, offset, weights, strata)
frame = cd.read_table(run.input(data_file), used)
columns = {"trials": trials, "offset": offset, "weights": weights}
options = {name: expressions.column(text, frame) for name, text in columns.items()}
options["strata"] = strata or None

RATIOS = {"odds": ["logit"], "risk": ["log"], "rate": ["log"], "hazard": ["cloglog"]}
DOSE = r"[EL][DC] ?(\d+(?:\.\d+)?)(?: (?:of|for) (.+?))?(?: at (.+))?"


def coefficient(fit, name):
    """The one coefficient that a column gives, or the model's only slope."""
    slopes = [key for key in fit.estimates if key not in ("Intercept", "size", "sigma", "shape")]
    found = [key for key in slopes if name in (None, key, key.partition("[")[0])]
    if name not in slopes and len(found) != 1:
        raise ValueError(f'interest must end with "of" and one of {found or slopes}.')
    return name if name in slopes else found[0]


def question(fit, text):
    """The interest, its name, whether it is the log of what was asked for, and its null value."""
    text = text.strip()
    if text in fit.estimates:
        return text, text, False, None if text in ("Intercept", "size", "sigma", "shape") else 0.0
    if any(key.startswith(f"{text}[") for key in fit.estimates):
        return question(fit, coefficient(fit, text))
    if match := re.fullmatch(r"(odds|risk|rate|hazard)[ _]ratio(?: (?:of|for) (.+))?", text, re.I):
        kind, name = match[1].lower(), coefficient(fit, match[2])
        if fit.family.link.name not in RATIOS[kind]:
            raise ValueError(f"The {kind} ratio needs a model with the {RATIOS[kind][0]} link.")
        return name, f"{kind} ratio of {name}", True, 1.0
    if match := re.fullmatch(DOSE, text, re.I):
        logged = f"np.log({match[2]})"
        dose = logged if logged in fit.estimates else coefficient(fit, match[2])
        at = {k.strip(): v.strip() for k, v in re.findall(r"([^=,]+)=([^,]+)", match[3] or "")}
        psi = fit.effective_dose(float(match[1]) / 100, dose, at)
        is_log = bool(re.fullmatch(r"np\.log\([^()+-]+\)", dose))
        return psi, f"{psi.name} of {dose[7:-1] if is_log else dose}", is_log, None
    return expressions.function(text, fit.estimates), text, False, None


# %% [markdown]
# ## The answer
#
# The `interest` is one of these:
#
# - a coefficient, such as `"acid"`, or arithmetic on coefficients, such as `"xray - acid"`;
# - `"odds ratio of acid"`, and with the log link `"risk ratio of acid"` or `"rate ratio of acid"`;
# - `"ED50"`, the dose at which half respond, or `"ED90 of dose at sex=f, age=40"`.

# %%
fit = cd.glm(formula, frame, family, link or None, **options)
psi, name, is_log, no_effect = question(fit, interest)


def confidence(method=None):
    H = fit.confidence(psi, method)
    return H.transform(np.exp, name) if is_log else H


best = confidence()

# %% tags=["hide-input"]
# The answer in words
NAMES = {"wald": "Wald", "r": "r", "rstar": "r*", "exact": "exact", "simulated": "simulated"}
HOW = {"rstar": "r\\*", "exact": "an exact distribution", "simulated": "the parametric bootstrap"}
null = no_effect if null_value is None else float(null_value)


def p_text(p):
    return f"= {p:.2g}" if p >= 1e-4 else "< 0.0001"


def places(spreads):
    """Enough decimal places to show the smallest of these spreads to about three digits."""
    usable = [spread for spread in spreads if 0 < spread < np.inf]
    return int(np.clip(2 - np.floor(np.log10(min(usable, default=0.1))), 0, 12))


def span(piece):
    low, high = piece
    if np.isinf([low, high]).all():
        return "any value"
    if np.isinf([low, high]).any():
        return f"{low:.3g} or more" if np.isinf(high) else f"{high:.3g} or less"
    return " to ".join(f"{end:.{places([high - low])}f}" for end in piece)


def about(H):
    return f"{H.median():.{places([np.ptp(H.interval(level))])}f}"


what = f"The coefficient of {name}" if no_effect == 0 else f"The {name}" if " of " in name else name
words = [f"**{escape_markdown(what)}"]
words += [
    f"is about {about(best)}.**" if np.isfinite(best.median()) else "has no finite estimate.**"
]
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

# %% tags=["hide-input"]
# Figure: the confidence curves
curves = {"r": confidence("r"), NAMES[best.method]: best}
if np.isfinite(list(fit.standard_errors.values())).all():
    curves = {"Wald": confidence("wald")} | curves
STYLES = {"Wald": (compendium.COLORS[1], ":"), "r": (compendium.COLORS[2], "--")}

fig, ax = plt.subplots()
for label, H in curves.items():
    color, line = STYLES.get(label, (compendium.COLORS[0], "-"))
    H.plot("curve", ax=ax, label=label, color=color, linestyle=line)
ax.axhline(level, color="grey", linewidth=0.8)
ax.set(ylim=(0, 1.02), title=f"Confidence curves, cut at {100 * level:g}%")
ax.legend(loc="lower right")
run.figure(fig, "confidence_curve", alt="The confidence curve of the interest, by each method.")

# %% [markdown]
# The curve $|2H(\psi) - 1|$ shows the intervals for the interest $\psi$ at every level at once. It
# touches zero at the median of $H$, an estimate that is as often too high as too low. **Wald** is
# the estimate ± a multiple of its standard error. **r** inverts the likelihood ratio test, and so
# follows the likelihood's skewness. The solid curve is the library's default: **r\***, with the
# correction of [notebook 7](07_rstar_one_parameter.ipynb), where that is accurate, and else an
# **exact** or **simulated** distribution. A normal regression's coefficients always get the exact
# one. If the curves agree, first-order theory is enough.


# %% tags=["hide-input"]
# Table: each method's interval
def report(title, distributions):
    rows = {label: [H.median(), *H.interval(level)] for label, H in distributions.items()}
    table = pd.DataFrame(rows, index=["median", "low", "high"]).T
    if null is not None:
        table["p-value"] = [H.pvalue(null) for H in distributions.values()]
    run.record_table(title, table)
    if null is not None:
        table["p-value"] = [f"{p:.4f}" if p >= 1e-4 else "< 0.0001" for p in table["p-value"]]
    run.table(table, places((table.high - table.low) / 4))


report("confidence", curves)

# %% [markdown]
# ## The whole model
#
# Each parameter has its maximum-likelihood estimate, and its own default interval. Rows with a
# missing value are left out, and counted. A dash marks what does not exist.

# %% tags=["hide-input"]
# Table: every parameter
summary = fit.summary(level)
run.record_table("parameters", summary)
run.say(escape_markdown(f"A {fit.description}. The deviance is {fit.deviance:.1f}."))
methods = pd.Series(summary.attrs["method"]).replace(NAMES)
shown = summary[["estimate", "se", "low", "high"]].assign(method=methods)
run.table(shown, places(summary.se))

# %% tags=["hide-input"]
# Check: at each end of the example's r interval, the deviance is up by the χ² quantile
if run.at_defaults:
    others = np.column_stack([np.ones(len(frame)), frame[["aged", "stage", "grade", "xray"]]])

    def deviance(acid):
        def given(nuisance):
            eta = others @ nuisance + acid * frame.acid.to_numpy()
            return 2 * np.sum(np.logaddexp(0, eta) - frame.r.to_numpy() * eta)

        return optimize.minimize(given, np.zeros(5)).fun

    rises = [deviance(end) - fit.deviance for end in curves["r"].interval(level)]
    assert np.allclose(rises, stats.chi2.ppf(level, 1), atol=1e-4)

# %% [markdown]
# ## With a prior
#
# A prior is for the interest alone, in its own units. The other parameters need none, as
# [notebook 12](12_third_order_posterior.ipynb) explains. Your own question gets no prior unless
# you give one. The example has a sceptic's, N(0, 1), who doubts odds ratios beyond 1/7 or 7.

# %% tags=["hide-input"]
# The prior that the parameters describe
is_example = run.input(data_file) == paths.ROOT / "data" / "nodal.csv" and interest == "acid"
chosen = prior or ("norm" if prior_arguments or is_example else "none")
belief = None
if chosen.lower() != "none":
    if not isinstance(law := getattr(stats, chosen, None), stats.rv_continuous):
        raise ValueError(f'prior {chosen!r} is not in scipy.stats. Try "norm", "t" or "none".')
    if not law.numargs <= len(prior_arguments) <= law.numargs + 2:
        raise ValueError(f"prior_arguments needs {law.numargs} shapes, a location and a scale.")
    belief = cd.as_distribution(law(*prior_arguments))

# %%
posterior = belief and cd.combine([belief, best], link=combining_link)

# %% tags=["hide-input"]
# Table and figure: prior, data and CD posterior
if belief is None:
    run.say("There is no prior, so the confidence distribution above is the whole answer.")
else:
    three = {"Prior": belief, "Data": best, "CD posterior": posterior}
    run.say(
        f"With the prior, {escape_markdown(what.replace('The ', 'the ', 1))} is about "
        f"{about(posterior)}, and with {100 * level:g}% probability "
        f"{span(posterior.interval(level))}. Prior and data have weights in the ratio "
        f"{posterior.weights[0] / posterior.weights[1]:.3g} to 1, and the test of their agreement "
        f"has p {p_text(posterior.conflict)}."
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
# interval lies wholly to the left or right of the truth. *Center* is the coverage. A method
# *fails* on a data set for which it does not exist, and its shares are among the rest. Those are
# usually the most extreme data sets, so leaving them out thins one tail. Judge by the last row,
# which picks its method as the answer above did.


# %% tags=["hide-input"]
# Table: the tail errors at the fitted model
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
    f"Each tail should be {100 * tail:g}%, give or take "
    f"{200 * np.sqrt(tail * (1 - tail) / replicates):.1f} for two simulation errors."
)
coverage = check("coverage")

# %% [markdown]
# The CD posterior makes another promise: it covers on average over the prior
# ([notebook 4](04_coverage_theorem.ipynb)). So here each data set has its own true $\psi$, drawn
# from the prior, and each method is combined with the prior before its interval is taken.

# %% tags=["hide-input"]
# Table: the tail errors under the prior
if belief is None:
    run.say("This check needs a prior.")
elif is_log and belief.support[0] < 0:
    run.say('This check needs a prior on positive values, such as "lognorm".')
else:
    drawn = belief.transform(np.log) if is_log else belief
    under_prior = check("coverage_under_prior", prior=drawn, link=combining_link)

if run.at_defaults:
    for table in coverage, under_prior:
        assert (table.loc["default", ["left", "right"]] - tail).abs().max() < 0.02

# %% [markdown]
# Look at both tails: a total near the nominal level can hide one tail that is too heavy and one
# that is too light. When counts are very small, the data take so few values that no method can hit
# the nominal level exactly.
#
# The check assumes that the model is right. It cannot detect dependence or a missing covariate.
# If your counts vary more than the family allows, the answer above says so, and this check is then
# no comfort. For a model that is not a regression of these kinds, go on to
# [notebook 14](14_your_own_model.ipynb).

# %% [markdown]
# ## Things to try
#
# **1.** Set `interest = "odds ratio of acid"`. How does the interval change?
#
# <details><summary>Solution</summary>
#
# Its ends are the exponentials of the coefficient's. The example's prior is gone, since it was for
# the coefficient; for a ratio, `"lognorm"` with the argument 1 says the same.
#
# ```python
# assert np.allclose(best.interval(), np.exp(fit.confidence("acid").interval()))
# assert belief is None
# ```
#
# </details>
#
# **2.** What is the chance that the nodes are involved, for a man whose only signs are a serious
# X-ray and raised acid?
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
# **3.** A colleague is sure that the coefficient is near −3, give or take 0.5. What does the
# library make of that?
#
# <details><summary>Solution</summary>
#
# It reports a conflict. The CD posterior then lies between the two sources, where neither expects
# it; [notebook 5](05_robustness.ipynb) has a link that stretches to reach both.
#
# ```python
# clash = cd.combine([stats.norm(-3, 0.5), best])
# assert clash.conflict < 1e-4 and -2.5 < clash.median() < 0
# ```
#
# </details>
