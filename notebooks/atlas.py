"""The designs of notebook 17, and the count of each method's misses in them.

`read_designs` reads data/atlas.csv, `survey` counts the misses, and `judge` holds the default's to
their targets. data/README.md describes the columns of the designs and of the results.

How a design's layout becomes a model:

- A regression has an intercept, x evenly spread over [−1, 1], and w alternating between ±1. Where
  the layout gives p coefficients, the covariates are one fixed normal sample.
- In a design of pairs, each pair has its own intercept. Matched sets have one case each.
- The studies of a meta-analysis have standard errors from 0.1 to 0.4.

A miss is counted from a method's normal score at the truth, so no interval is computed. To save
time, the default's simulation stops once its side of the limit is clear, and at 400 draws. Outside
the pooled tables, Wald's interval is on the interest's own scale, which is hard on it for a ratio.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import confdist as cd
from confdist.methods.default import CANDIDATES, choose

#: The least and the most that the default may miss on one side, as multiples of the nominal share.
TARGETS = {"regular": (0.8, 1.2), "bound": (0, 1.6), "discrete": (0, 2.2)}


class Plan(NamedTuple):
    """How to count. The fields are the notebook's parameters of the same names."""

    level: float
    replicates: int
    custom_replicates: int
    samples: int
    seed: int

    @property
    def tail(self):
        return (1 - self.level) / 2


def read_designs(path, only=""):
    """The designs with the words `only` in their name, class or theme."""
    designs = pd.read_csv(path, index_col="design")
    designs["number"] = range(len(designs))  # so that a design's draws do not depend on `only`
    labels = designs.index + "; " + designs["class"] + "; " + designs["theme"]
    chosen = designs[labels.str.contains(only, case=False, regex=False)]
    if chosen.empty:
        raise ValueError(f"No design in {path.name} has {only!r} in its name, class or theme.")
    return chosen


def read_results(path):
    """A stored run's results, in the form that `survey` returns."""
    stored = pd.read_csv(path).query("table == 'tail_errors'")
    table = stored.pivot(index="row", columns="quantity", values="value")
    return table.reindex(stored["row"].unique()).rename_axis(index="design", columns=None)


def survey(designs, plan):
    """A row for each design, with each method's percentage of misses on each side."""
    rows = [survey_one(design, plan) for _, design in designs.iterrows()]
    return pd.DataFrame(rows, designs.index)


def judge(errors, designs):
    """A row for each of the default's tails. A failure of the default counts against both.

    A tail is `over` if it is beyond its target, and a `miss` if by two standard errors.
    """
    sides = [errors.assign(side=s, tail=errors[f"default {s}"]) for s in ("left", "right")]
    rows = pd.concat(sides).join(designs["class"])
    rows["tail"] += rows["default fails"]
    low, high = np.array([TARGETS[name] for name in rows["class"]]).T * rows["nominal"].to_numpy()
    nearest = rows["tail"].clip(low, high)
    rows["se"] = np.sqrt(nearest * (100 - nearest) / rows["data sets"])
    beyond = (rows["tail"] - nearest).abs().round(9)  # a tail right on its target is not over it
    return rows.assign(over=beyond > 0, miss=beyond > 2 * rows["se"])


# The models. Each gives a way to draw one data set, and a way to fit it.

MEANS = {
    "identity": lambda eta: eta,
    "log": np.exp,
    "inverse": np.reciprocal,
    "logit": special.expit,
    "probit": special.ndtr,
    "cloglog": lambda eta: -np.expm1(-np.exp(eta)),
}
FAMILIES = {  # the usual link, and the response's distribution at a mean m
    "gaussian": ("identity", lambda m, t, _: stats.norm(m, t["sigma"])),
    "gamma": ("log", lambda m, t, _: stats.gamma(t["shape"], scale=m / t["shape"])),
    "poisson": ("log", lambda m, t, _: stats.poisson(m)),
    "binomial": ("logit", lambda m, t, trials: stats.binom(trials, m)),
    "negative_binomial": ("log", lambda m, t, _: stats.nbinom(t["size"], 1 / (1 + m / t["size"]))),
}


def drawing(law):
    return lambda rng: law.rvs(random_state=rng)


def covariates(n=None, p=None, pairs=None, **_):
    if pairs:
        intercepts = pd.DataFrame(np.eye(pairs).repeat(2, axis=0)).add_prefix("pair")
        return intercepts.assign(treated=np.tile([0.0, 1.0], pairs))
    if p:
        normal = np.random.default_rng(0).normal(size=(n, p - 1))
        return pd.DataFrame(normal, columns=["x", *map("z{}".format, range(p - 2))]).assign(
            Intercept=1.0
        )
    return pd.DataFrame({"Intercept": 1.0, "x": np.linspace(-1, 1, n), "w": np.resize([-1, 1], n)})


def regression(model, t, link=None, trials=1, **sizes):
    family, X = model.removesuffix("_pairs"), covariates(**sizes)
    link, law = link or FAMILIES[family][0], FAMILIES[family][1]
    mean = MEANS[link](X.to_numpy() @ [t.get(name, 0) for name in X])
    given = {"trials": trials} if family == "binomial" else {}
    return drawing(law(mean, t, trials)), lambda y: cd.glm_arrays(X, y, family, link, **given)


def own(model, t, n=None, n1=0, n2=0, until=None):
    n = n or n1 + n2
    x, dose, first = np.linspace(-1, 1, n), np.geomspace(0.1, 5, n), np.arange(n) < n1
    law = {
        "gamma_sample": lambda p: stats.gamma(p["shape"], scale=p["mean"] / p["shape"]),
        "weibull_sample": lambda p: stats.weibull_min(p["shape"], scale=p["scale"]),
        "weibull_lifetimes": lambda p: stats.weibull_min(p["shape"], scale=p["scale"]),
        "exponential_lifetimes": lambda p: stats.expon(scale=np.exp(-p["a"] - p["slope"] * x)),
        "t4_errors": lambda p: stats.t(4, p["a"] + p["slope"] * x, p["scale"]),
        "gumbel_errors": lambda p: stats.gumbel_r(p["a"] + p["slope"] * x, p["scale"]),
        "michaelis_menten": lambda p: stats.norm(
            p["top"] * dose / (p["constant"] + dose), p["scale"]
        ),
        "behrens_fisher": lambda p: stats.norm(
            p["a"] + p["difference"] * first, np.where(first, p["sd1"], p["sd2"])
        ),
    }[model]
    bounds = {name: (0, None) for name in t if name in ("shape", "scale", "mean", "sd1", "sd2")}

    def fit(y):
        if until:
            return cd.fit(law, np.minimum(y, until), t, bounds=bounds, observed=y < until)
        return cd.fit(law, y, t, bounds=bounds)

    return lambda rng: law(t).rvs(n, random_state=rng), fit


def studies(model, t, k):
    se = np.linspace(0.1, 0.4, k)
    return drawing(stats.norm(t["mean"], np.sqrt(se**2 + t["tau2"]))), lambda y: cd.meta(y, se)


def matched(model, t, sets, size):
    table = covariates(sets * size).assign(set=np.arange(sets).repeat(size))
    table["x"] = np.random.default_rng(0).normal(size=sets * size)
    chances = special.softmax((t["x"] * table.x + t["w"] * table.w).values.reshape(sets, size), 1)
    return (
        lambda rng: rng.multinomial(1, chances).ravel(),
        lambda y: cd.glm("y ~ x + w", table.assign(y=y), strata="set"),
    )


def wins_law(t, pairs):
    return stats.binom(pairs, special.expit(t["treated"]))


def pairs_won(wins, pairs):
    """Responses in which the treated one is the case in `wins` pairs, and the other in the rest."""
    treated = np.arange(pairs) < np.expand_dims(wins, -1)
    return np.stack([~treated, treated], axis=-1).reshape(*np.shape(wins), -1) * 1.0


def discordant(model, t, pairs):
    X = covariates(pairs=pairs)
    return drawing(wins_law(t, pairs)), lambda wins: cd.glm_arrays(X, pairs_won(wins, pairs))


def one_count(model, t, n=None, exposure=None):
    if n:
        return drawing(stats.binom(n, t["p"])), lambda k: cd.proportion(k, n).fit
    return drawing(stats.poisson(exposure * t["rate"])), lambda k: cd.rate(k, exposure).fit


def two_arms(model, t, n1, n2):
    law = stats.binom([n1, n2], [t["p1"], t["p2"]])
    return drawing(law), lambda y: cd.two_binomials(y[0], n1, y[1], n2)


def experiment(model, t, background_exposure, acceptance_exposure):
    b, a = t["background"], t["acceptance"]
    law = stats.poisson([a * t["signal"] + b, background_exposure * b, acceptance_exposure * a])
    return drawing(law), lambda y: cd.counting(
        y[0], cd.subsidiary(y[1], background_exposure), cd.subsidiary(y[2], acceptance_exposure)
    )


MODELS = dict.fromkeys([*FAMILIES, "gaussian_pairs", "gamma_pairs"], regression) | {
    "meta": studies,
    "matched_sets": matched,
    "discordant_pairs": discordant,
    "proportion": one_count,
    "rate": one_count,
    "two_binomials": two_arms,
    "counting": experiment,
}


def settings(text):
    """'n=10 link=log' as a dict."""
    pairs = (item.split("=") for item in text.split())
    return {k: v if v.isalpha() else int(v) if v.isdigit() else float(v) for k, v in pairs}


def build(design):
    """A design's `draw` and `fit`."""
    model = MODELS.get(design.model, own)
    return model(design.model, settings(design.truth), **settings(design.layout))


# Firth's penalty, for many data sets at once. It adds ½ log|j(β)| to the log-likelihood, which
# keeps every estimate finite. The library has the other usual remedies.


def firth(X, y, trials, beta, free):
    """Maximise the penalised log-likelihood over the `free` coefficients."""
    beta, Z, step = np.tile(beta, (len(y), 1)), X[:, free], np.inf
    while np.abs(step).max() > 1e-3:
        p = special.expit(beta @ X.T)
        w = trials * p * (1 - p)
        information = (w[:, None] * X.T) @ X
        hat = w * (X @ np.linalg.inv(information) * X).sum(axis=2)
        score = (y - trials * p + hat * (0.5 - p)) @ Z
        curvature = ((w + hat * p * (1 - p))[:, None] * Z.T) @ Z
        step = np.linalg.solve(curvature, score[..., None])[..., 0]
        beta[:, free] += step / np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
    loglik = (special.xlogy(y, p) + special.xlog1py(trials - y, -p)).sum(axis=1)
    return beta, loglik + np.linalg.slogdet(information)[1] / 2


def firth_score(X, y, trials, held, psi):
    """The penalised root at ψ, where `held` marks the interest's column."""
    beta, top = firth(X, y, trials, 0.0 * held, np.full(len(held), True))
    drop = top - firth(X, y, trials, psi * 1.0 * held, ~held)[1]
    return np.sign(psi - beta[:, held][:, 0]) * np.sqrt(2 * drop.clip(0))


# The count: every method's normal score at the truth, on the same data sets.

ALIASES = {"p": "proportion", "background": "background[1]", "acceptance": "acceptance[1]"}
NEGLIGIBLE = 1e-5  # the total chance of the outcomes that an enumeration leaves out
TRIES = 20  # data sets to draw for each one whose intervals' lengths are compared


def is_slowest(design):
    """Whether a fit has many parameters, or the default often bootstraps a slow one."""
    if design.model in ("gamma", "gamma_pairs", "gaussian_pairs"):
        return design["class"] == "bound"
    return design.model == "negative_binomial" or "link=log" in design.layout


def size_of(design, plan):
    if is_slowest(design):
        return plan.custom_replicates // 5
    return plan.replicates if design.model in [*MODELS, "tables"] else plan.custom_replicates


def data_sets(design, plan, study, rng):
    """Every outcome with its chance if they are few, or else a sample with equal chances."""
    size, sizes = size_of(design, plan), settings(design.layout)
    if design.model == "discordant_pairs":  # only the number of wins matters
        wins = np.arange(sizes["pairs"] + 1)
        listed = pairs_won(wins, **sizes), wins_law(settings(design.truth), **sizes).pmf(wins)
    else:
        listed = study.model.outcomes(study.theta[0], 5000)
    if listed is None:
        return study.model.simulate(study.theta, size, rng), np.full(size, 1 / size), size
    order = np.argsort(listed[1], kind="stable")
    likely = order[listed[1][order].cumsum() > NEGLIGIBLE]
    return listed[0][likely], listed[1][likely], np.inf


def remedy(design, study_of, y):
    """The usual remedy's normal score at the truth, or NaN if the design has no such remedy."""
    sizes, t = settings(design.layout), settings(design.truth)
    if design.model == "binomial" and "link" not in sizes:
        X = covariates(**sizes)
        held = X.columns == design.interest
        return firth_score(X.to_numpy(), y, sizes.get("trials", 1), held, t[design.interest])
    if design.model == "meta" and design.interest == "mean":
        return study_of(["hartung_knapp"]).scores(y)[0]
    if design.model.startswith("gaussian"):
        return study_of(["exact"]).scores(y)[0]
    if design.model in ("proportion", "rate", "discordant_pairs") or "odds" in design.interest:
        return study_of(["exact"], continuity=True).scores(y)[0]
    return np.full(len(y), np.nan)


def count_misses(design, plan):
    """Each method's percentage of misses on each side, and of data sets on which it fails."""
    rng = np.random.default_rng([plan.seed, design.number])
    if design.model == "tables":
        return pooled_misses(design, plan, rng)
    draw, fit = build(design)
    model = fit(draw(np.random.default_rng(0)))  # any data set will do, to set the model up
    truth = {ALIASES.get(name, name): value for name, value in settings(design.truth).items()}
    at, methods = dict.fromkeys(model.estimates, 0) | truth, ["wald", "r", "rstar", "default"]
    study_of = partial(model.study, interest_of(design), at=at, level=plan.level)
    study = study_of(methods)
    y, chances, size = data_sets(design, plan, study, rng)
    blocks = np.array_split(y, -(-len(y) // 4000))  # to keep memory flat
    scores = dict(zip(methods, np.hstack([study.scores(block) for block in blocks]), strict=True))
    scores["remedy"] = np.hstack([remedy(design, study_of, block) for block in blocks])
    row, critical = {"data sets": size}, stats.norm.isf(plan.tail)
    for method, z in scores.items():
        exists = chances @ ~np.isnan(z) or np.nan
        row[f"{method} left"] = 100 * (chances @ (z > critical)) / exists
        row[f"{method} right"] = 100 * (chances @ (z < -critical)) / exists
        row[f"{method} fails"] = 100 * chances @ np.isnan(z)
    chosen = np.hstack([choose(study.profile(block), study.options) for block in blocks])
    return row | {f"is {m.name}": 100 * chances @ (chosen == i) for i, m in enumerate(CANDIDATES)}


def interest_of(design):
    return ALIASES.get(design.interest, design.interest)


def pooled_misses(design, plan, rng):
    """Pooled tables are a source and not a fit, so they have no r. Wald's adds ½ to a zero."""
    (k, each), (p1, p2) = settings(design.layout).values(), settings(design.truth).values()
    effects = {"difference": p1 - p2, "ratio": p1 / p2, "odds_ratio": p1 / p2 * (1 - p2) / (1 - p1)}
    counts = [np.full(k, count) for count in (1, each, 2, each)]
    given = {"level": plan.level, "effect": effects[design.interest], "baselines": p2, "rng": rng}
    size = size_of(design, plan)
    found = cd.meta_tables(*counts, design.interest).coverage(["wald", "default"], size, **given)
    if design.interest == "odds_ratio":
        exact = cd.meta_tables(*counts, continuity=True)
        found.loc["remedy"] = exact.coverage("default", size, **given).iloc[0]
    found["fails"] = found["failed"] / size
    shares = 100 * found[["left", "right", "fails"]].stack()
    return {"data sets": size} | {" ".join(key): share for key, share in shares.items()}


def growth(design, plan, row):
    """How much longer the default's intervals are than r*'s, in percent, where both exist."""
    if design.model == "tables" or row["is rstar"] + row["rstar fails"] > 99.95:
        return np.nan if design.model == "tables" else 0.0
    (draw, fit), rng = build(design), np.random.default_rng([plan.seed, design.number, 1])
    scale = np.log if "ratio" in design.interest else np.array
    wanted, ratios = plan.samples // 5 if is_slowest(design) else plan.samples, []
    for _ in range(TRIES * wanted):  # look for data sets on which the two differ
        model = fit(draw(rng))
        try:
            plain = model.confidence(interest_of(design), "rstar")
        except ValueError:
            continue
        if (H := model.confidence(interest_of(design))).method != "rstar":
            ratios.append(np.divide(*(np.ptp(scale(G.interval(plan.level))) for G in (H, plain))))
        if len(ratios) == wanted:
            break
    differing = 1 - row["is rstar"] / (100 - row["rstar fails"])
    return 100 * differing * (pd.Series(ratios, dtype=float).mean() - 1)


@np.errstate(all="ignore")  # some estimates and limits are infinite
def survey_one(design, plan):
    row = count_misses(design, plan)
    return row | {"growth": growth(design, plan, row), "nominal": 100 * plan.tail}
