# %% [markdown]
# # The calibration atlas: does 95% mean 95% in a small sample?
#
# A 95% interval should lie wholly left of the truth 2.5% of the time, and wholly right of it as
# often. Theory says that $r^*$ gets there quickly as $n$ grows, but says nothing about ten binary
# responses, three studies or one event. Here we count the misses in 80 such designs.

# %% tags=["hide-input"]
# Imports
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import compendium
import confdist as cd
from confdist.methods.default import CANDIDATES, choose

# %% tags=["parameters"]
n = 20  # patients an arm in the two worked examples; needs 6 <= n <= 100
level = 0.95  # of the intervals; needs 0 < level < 1
only = ""  # keep the designs with these words in their name, class or theme
replicates = 3000  # data sets for a design that is quick; needs replicates >= 100
# needs custom_replicates >= 100; sets the replicates
custom_replicates = 1000  # for a model of cd.fit; the slowest designs get a fifth
samples = 1  # data sets a design on which to compare two intervals' lengths; needs samples >= 0
seed = 14  # for all simulations; needs seed >= 0

# %% tags=["hide-input"]
# Setup
run = compendium.start("small_samples", globals())
every = pd.read_csv(run.input("data/atlas.csv"), index_col="design")
every["number"] = range(len(every))
labels = every.index + "; " + every["class"] + "; " + every["theme"]
atlas = every[labels.str.contains(only, case=False, regex=False)]
if atlas.empty:
    raise ValueError(f"No design in data/atlas.csv has {only!r} in its name, class or theme.")
BLUE, RED, GREEN = compendium.COLORS[:3]
tail, critical = (1 - level) / 2, stats.norm.isf((1 - level) / 2)
NAMES = {"wald": "Wald", "r": "r", "remedy": "usual remedy", "default": "our default"}

# %% tags=["hide-input"]
# Figure: every tail error in the long run
CLASSES = {"regular": "continuous, regular", "bound": "bound or nuisances", "discrete": "discrete"}


def tails(errors, method):
    return errors.reindex(columns=[f"{method} left", f"{method} right"])


def picture(errors):
    fig, ax = plt.subplots(figsize=(7, 4.4))
    methods, classes = ["wald", "r", "remedy", "default"], every["class"][errors.index]
    for place, method in enumerate(methods):
        for i, (name, label) in enumerate(CLASSES.items()):
            y = tails(errors[classes == name], method).dropna().to_numpy().ravel()
            x = place + 0.27 * (i - 1) + 0.2 * ((np.arange(len(y)) * 0.618) % 1 - 0.5)
            style = {"color": (BLUE, RED, GREEN)[i], "marker": "os^"[i], "clip_on": False}
            ax.scatter(x, y, 15, alpha=0.75, linewidths=0, label=label * (place == 0), **style)
    ax.axhline(errors["nominal"].iloc[0], color="black", linewidth=0.8, zorder=0)
    ax.set_yscale("symlog", linthresh=5, linscale=1.1)
    ticks = [0, 2.5, 5, 10, 20, 50, 100]
    ax.set_yticks(ticks, [f"{tick:g}%" for tick in ticks])
    worst = [tails(errors, method).max(axis=None) for method in methods]
    ax.set_xticks(
        range(4), [f"{NAMES[m]}\nworst: {w:.1f}%" for m, w in zip(methods, worst, strict=True)]
    )
    ax.set(ylabel="Misses on one side", ylim=(0, 100), xlim=(-0.5, 3.5))
    ax.minorticks_off()
    fig.legend(loc="outside upper center", ncols=3, handletextpad=0, columnspacing=1, markerscale=2)
    return fig


stored = pd.read_csv(run.input("data/atlas_long.csv")).query("table == 'tail_errors'")
long = stored.pivot(index="row", columns="quantity", values="value").reindex(every.index)
alt = "Tail errors of four 95% intervals in 80 designs. The default's are all under 4%."
run.figure(picture(long), "tail_errors", alt=alt)

# %% [markdown]
# Each mark is one tail in one design, and the line is where it should be. The *usual remedy* is
# Firth's penalty, Hartung and Knapp's interval or an exact test, in the designs that have one.
# The scale is linear up to 5%, and logarithmic above.
#
# The default is $r^*$ where its correction is modest. Elsewhere it is *exact* or *simulated*. We
# build those two by hand, and then count.
#
# ## Exact: sum over the outcomes
#
# Suppose that none of $n$ patients has a side effect. The estimate of its risk $p$ is on a bound,
# so there is no standard error and no $r^*$. But the count $K$ is binomial, and its tail is a
# confidence distribution. The *mid-p* value counts the outcome that we saw as half in each tail:
#
# $$H(p) = \Pr\nolimits_p(K > k) + \tfrac12 \Pr\nolimits_p(K = k).$$


# %%
def mid_p(k, p):
    return stats.binom.sf(k, n, p) + stats.binom.pmf(k, n, p) / 2


upper = optimize.brentq(lambda p: mid_p(0, p) - (1 - tail), 0, 1)
run.compare({"upper limit": (upper, cd.proportion(0, n).interval(level).high)})

# %% [markdown]
# An interval lies left of the truth when $H(\text{truth})$ is above 0.975. So we need no intervals
# to count the misses, and here no simulation: add up the chances of the counts at which that
# happens. For $r$, $H$ is $\Phi(-r)$.


# %%
def loglik(k, p):
    return special.xlogy(k, p) + special.xlog1py(n - k, -p)


def by_r(k, p):
    r = np.sign(k / n - p) * np.sqrt(2 * abs(loglik(k, k / n) - loglik(k, p)))
    return stats.norm.cdf(-r)


def left_misses(H, p):
    k = np.arange(n + 1)
    return stats.binom.pmf(k, n, p) @ (H(k, p) > 1 - tail)


# %% tags=["hide-input"]
# Figure: the misses on the left, at every true risk
risks = np.linspace(0.001, 0.999, 700)
teeth = pd.DataFrame(
    {"r": [left_misses(by_r, p) for p in risks], "mid-p": [left_misses(mid_p, p) for p in risks]}
)
fig, ax = plt.subplots(figsize=(7, 3.2))
for name, color in ("r", RED), ("mid-p", BLUE):
    ax.plot(risks, 100 * teeth[name], color=color, linewidth=1.3, label=name)
ax.axhline(100 * tail, color="black", linewidth=0.8)
ax.set(xlabel="True risk p", ylabel="Misses on the left (%)", xlim=(0, 1), ylim=(0, None))
ax.legend()
run.figure(fig, "teeth", alt="Tail errors for one proportion rise and fall like a saw.")
assert teeth["mid-p"].max() <= 2 * tail
run.record(upper_limit=upper, worst_tail=teeth.max())
run.say(
    f"With n = {n}, r misses up to {teeth['r'].max():.1%} of the time on this side, and mid-p up "
    f"to {teeth['mid-p'].max():.1%}. Each tooth is one count that crosses the limit, so no method "
    "can be flat. For counts we can only ask for low teeth, and about the right average."
)

# %% [markdown]
# ## Simulated: ask the model what $r$ does
#
# With a nuisance parameter there is seldom an exact tail. Take two arms of $n$, with no events in
# the first and 4 in the second, and test a difference $\psi = p_1 - p_2$. The root $r$ still
# exists; it is only not normal. So find its distribution instead:
#
# 1. Fit the model with the difference held at $\psi$.
# 2. Draw data from that fit, and compute $r$ for each. Here we can list every table.
# 3. $H(\psi)$ is the mid-p share of those $r$ above ours.

# %%
psi, counts = -0.05, np.arange(n + 1)
a, c = np.meshgrid(counts, counts, indexing="ij")  # every table
p1 = np.linspace(0, 1 + psi, 2001)
held = loglik(a[..., None], p1) + loglik(c[..., None], (p1 - psi).clip(0, 1))
drop = loglik(a, a / n) + loglik(c, c / n) - held.max(axis=2)
r = (np.sign((a - c) / n - psi) * np.sqrt(2 * drop.clip(0))).round(6)

fitted = p1[held[0, 4].argmax()]
chance = stats.binom.pmf(a, n, fitted) * stats.binom.pmf(c, n, fitted - psi)
share = chance[r > r[0, 4]].sum() + chance[r == r[0, 4]].sum() / 2

# %% tags=["hide-input"]
# Figure: the distribution of r at the constrained estimate
values = np.linspace(-4, 3, 1400)
fig, ax = plt.subplots(figsize=(7, 3.2))
ax.plot(values, stats.norm.cdf(values), color=RED, label="normal, as r assumes")
ax.plot(values, [chance[r <= v].sum() for v in values], color=BLUE, label="summed over the tables")
ax.axvline(r[0, 4], color="black", linewidth=0.8, label="our r")
ax.set(xlabel="r", ylabel="Chance of an r this low", yscale="log", ylim=(1e-4, 1.2), xlim=(-4, 3))
ax.legend(loc="lower right")
run.figure(fig, "simulated", alt="The distribution of r is a staircase about the normal curve.")

# %%
H = cd.two_binomials(0, n, 4, n).confidence("difference", "simulated")
run.compare({"H(−0.05)": (share, H.cdf(psi))}, digits=3, tolerance=0.01)

# %% [markdown]
# The library does this at about ten values of $\psi$ and draws a smooth curve through them, so the
# two can differ slightly. Where the outcomes are too many to list, it draws 2,000.
#
# ## The designs
#
# [`data/atlas.csv`](../data/README.md) lists the 80 designs: a model, its size, true values and an
# interest. All are made up, and they were fixed before the default's rule was tuned.
#
# - A regression has an intercept, $x$ evenly spread over $[-1, 1]$, and an alternating $w$. Where
#   the number of coefficients is named, or the covariates are said to be normal, they are one fixed
#   normal sample, and only $x$ has an effect.
# - In a design of pairs, each pair has its own intercept. Matched sets have one case each.
# - The studies of a meta-analysis have standard errors from 0.1 to 0.4.
#
# To judge a design of your own, ask its fit:

# %%
trial = cd.meta([0.1, -0.3, 0.5], se=[0.1, 0.25, 0.4])
methods, truth = ["r", "hartung_knapp", "default"], {"mean": 0, "tau2": 0.1}
found = trial.coverage("mean", methods, replicates, level=level, at=truth, rng=seed)
run.table(100 * found[["left", "right"]], digits=1)

# %% tags=["hide-input"]
# The models: each gives a way to draw one data set, and a way to fit it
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


# %% [markdown]
# ## The usual remedies
#
# The default's rivals are Wald's interval, $r$, and whatever a careful user of R would reach for:
#
# - for a meta-analysis, Hartung and Knapp's $t$ interval;
# - for a normal model, a count or an odds ratio, the exact test: $t$, $\chi^2$, Clopper and
#   Pearson's or Fisher's;
# - for a logistic regression, Firth's profile likelihood. It adds $\frac12\log|j(\beta)|$ to the
#   log-likelihood, which keeps every estimate finite.
#
# The library has the first two. Here is the third, for many data sets at once.


# %%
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


# %% tags=["hide-input"]
# Checks: in a 2 × 2 table, Firth's estimate adds ½ to each cell
arms = np.array([[1.0, 0], [1, 1]])
estimate = firth(arms, np.array([[0, 7]]), 10, np.zeros(2), [True, True])[0][0, 1]
assert np.isclose(estimate, np.log(7.5 / 3.5 * 10.5 / 0.5), atol=0.01)

# %% tags=["hide-input"]
# The count: every method's score at the truth, on the same data sets
ALIASES = {"p": "proportion", "background": "background[1]", "acceptance": "acceptance[1]"}
NEGLIGIBLE = 1e-5  # the total chance of the outcomes that an enumeration leaves out
TRIES = 20  # data sets to draw for each one whose intervals' lengths are compared


def is_slowest(design):
    """Whether a fit has many parameters, or the default often bootstraps a slow one."""
    if design.model in ("gamma", "gamma_pairs", "gaussian_pairs"):
        return design["class"] == "bound"
    return design.model == "negative_binomial" or "link=log" in design.layout


def size_of(design):
    if is_slowest(design):
        return custom_replicates // 5
    return replicates if design.model in [*MODELS, "tables"] else custom_replicates


def data_sets(design, study, rng):
    """Every outcome with its chance if they are few, or else a sample with equal chances."""
    size, sizes = size_of(design), settings(design.layout)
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


def count_misses(design):
    """Each method's percentage of misses on each side, and of data sets on which it fails."""
    rng = np.random.default_rng([seed, design.number])
    if design.model == "tables":
        return pooled_misses(design, rng)
    draw, fit = build(design)
    model = fit(draw(np.random.default_rng(0)))  # any data set will do, to set the model up
    truth = {ALIASES.get(name, name): value for name, value in settings(design.truth).items()}
    at, methods = dict.fromkeys(model.estimates, 0) | truth, ["wald", "r", "rstar", "default"]
    study_of = partial(model.study, interest_of(design), at=at, level=level)
    study = study_of(methods)
    y, chances, size = data_sets(design, study, rng)
    blocks = np.array_split(y, -(-len(y) // 4000))  # to keep memory flat
    scores = dict(zip(methods, np.hstack([study.scores(block) for block in blocks]), strict=True))
    scores["remedy"] = np.hstack([remedy(design, study_of, block) for block in blocks])
    row = {"data sets": size}
    for method, z in scores.items():
        exists = chances @ ~np.isnan(z) or np.nan
        row[f"{method} left"] = 100 * (chances @ (z > critical)) / exists
        row[f"{method} right"] = 100 * (chances @ (z < -critical)) / exists
        row[f"{method} fails"] = 100 * chances @ np.isnan(z)
    chosen = np.hstack([choose(study.profile(block), study.options) for block in blocks])
    return row | {f"is {m.name}": 100 * chances @ (chosen == i) for i, m in enumerate(CANDIDATES)}


def interest_of(design):
    return ALIASES.get(design.interest, design.interest)


def pooled_misses(design, rng):
    """Pooled tables are a source and not a fit, so they have no r. Wald's adds ½ to a zero."""
    (k, each), (p1, p2) = settings(design.layout).values(), settings(design.truth).values()
    effects = {"difference": p1 - p2, "ratio": p1 / p2, "odds_ratio": p1 / p2 * (1 - p2) / (1 - p1)}
    counts = [np.full(k, count) for count in (1, each, 2, each)]
    given = {"level": level, "effect": effects[design.interest], "baselines": p2, "rng": rng}
    size = size_of(design)
    found = cd.meta_tables(*counts, design.interest).coverage(["wald", "default"], size, **given)
    if design.interest == "odds_ratio":
        exact = cd.meta_tables(*counts, continuity=True)
        found.loc["remedy"] = exact.coverage("default", size, **given).iloc[0]
    found["fails"] = found["failed"] / size
    shares = 100 * found[["left", "right", "fails"]].stack()
    return {"data sets": size} | {" ".join(key): share for key, share in shares.items()}


def growth(design, row):
    """How much longer the default's intervals are than r*'s, in percent, where both exist."""
    if design.model == "tables" or row["is rstar"] + row["rstar fails"] > 99.95:
        return np.nan if design.model == "tables" else 0.0
    (draw, fit), rng = build(design), np.random.default_rng([seed, design.number, 1])
    scale = np.log if "ratio" in design.interest else np.array
    wanted, ratios = samples // 5 if is_slowest(design) else samples, []
    for _ in range(TRIES * wanted):  # look for data sets on which the two differ
        model = fit(draw(rng))
        try:
            plain = model.confidence(interest_of(design), "rstar")
        except ValueError:
            continue
        if (H := model.confidence(interest_of(design))).method != "rstar":
            ratios.append(np.divide(*(np.ptp(scale(G.interval(level))) for G in (H, plain))))
        if len(ratios) == wanted:
            break
    differing = 1 - row["is rstar"] / (100 - row["rstar fails"])
    return 100 * differing * (pd.Series(ratios, dtype=float).mean() - 1)


@np.errstate(all="ignore")  # some estimates and limits are infinite
def survey(design):
    row = count_misses(design)
    return row | {"growth": growth(design, row), "nominal": 100 * tail}


# %% [markdown]
# ## The verdict
#
# The targets are in the table. Where the outcomes are few we sum over them, and there is no
# simulation error. Elsewhere a tail is *over* if it is beyond its target as measured, and a *miss*
# if it is beyond it by two standard errors. A data set on which the default fails counts against
# both tails. To save time, the bootstrap inside the count stops once its side of the limit is
# clear, and at 400 draws.
#
# These are the results of the long run, which is stored in `data/atlas_long.csv`.

# %% tags=["hide-input"]
# Table: each class against its target
TARGETS = {"regular": (0.8, 1.2), "bound": (0, 1.6), "discrete": (0, 2.2)}  # × the nominal tail


def judged(errors):
    """A row for each of the default's tails."""
    sides = [errors.assign(side=s, tail=errors[f"default {s}"]) for s in ("left", "right")]
    rows = pd.concat(sides).join(every["class"])
    rows["tail"] += rows["default fails"]
    low, high = np.array([TARGETS[name] for name in rows["class"]]).T * rows["nominal"].to_numpy()
    nearest = rows["tail"].clip(low, high)
    rows["se"] = np.sqrt(nearest * (100 - nearest) / rows["data sets"])
    beyond = (rows["tail"] - nearest).abs().round(9)  # a tail right on its target is not over it
    return rows.assign(over=beyond > 0, miss=beyond > 2 * rows["se"])


def verdict(errors):
    rows, nominal, table = judged(errors), errors["nominal"].iloc[0], {}
    for name, group in rows.groupby("class", sort=False):
        low, high = (f"{nominal * times:.2g}" for times in TARGETS[name])
        average = f", mean {0.6 * nominal:.2g} to {1.2 * nominal:.2g}" * (name == "discrete")
        table[CLASSES[name]] = {
            "designs": len(group) // 2,
            "target, %": f"{low} to {high}{average}",
            **group["tail"].agg(["min", "mean", "max"]),
            "over": int(group["over"].sum()),
            "misses": int(group["miss"].sum()),
        }
    run.table(pd.DataFrame.from_dict(table, orient="index"), digits=1)
    if rows["miss"].any():
        run.table(rows.loc[rows["miss"], ["side", "tail", "se"]], digits=2)


verdict(long)

# %% [markdown]
# No tail is over its target, and the default never failed. The low ends have two causes. A true
# value on a bound, or a count too small to be extreme, leaves one side with no way to miss. And
# with two studies that hardly differ the default is far too cautious: it must allow for a large
# τ², which two numbers cannot rule out.
#
# ### Lengths
#
# Longer intervals are an easy way to miss less. So where $r^*$ was already within 0.5 points on
# both sides, the default's intervals may be at most 2% longer on average.

# %% tags=["hide-input"]
# Table: lengths where r* was accurate, and the default is not always r*
accurate = long[
    (tails(long, "rstar").sub(long["nominal"], axis=0).abs() <= 0.5).all(axis=1)
    & (long["rstar fails"] < 1)
]
changed = accurate[accurate["is rstar"] < 99.5]
run.table(
    pd.DataFrame({"not r*, %": 100 - changed["is rstar"], "longer by, %": changed["growth"]}), 1
)
run.say(
    f"r\\* was accurate in {len(accurate)} designs. In the {len(accurate) - len(changed)} that are "
    "not listed, the default is r\\* itself on at least 99.5% of data sets. Ratios' intervals are "
    "measured on the log scale."
)

# %% [markdown]
# **Three designs miss that target**, all because the default prefers an exact answer. In the normal
# model $r^*$ is a little too short, and $t$ and $\chi^2$ are the intervals that everyone expects.
# For one odds ratio, the conditional mid-p interval is a little cautious, and it does not change
# method when a cell is empty. `method="rstar"` gives the shorter interval.
#
# ### Every design
#
# Each pair is the percentage of misses on the left and on the right, among the data sets for which
# the method exists. Wald's interval needs a finite estimate off every bound, as $r^*$ does, and
# the last column but one is the percentage without one. Outside the pooled tables, Wald's is on the
# interest's own scale, which is hard on it for a ratio or a σ. *Longer* is the percentage by which
# the default's intervals exceed those of $r^*$. It is rough: it rests on at most 15 data sets
# where the two differ.


# %% tags=["hide-input"]
# Table: all of the long run
def pair(errors, method):
    text = tails(errors, method).map("{:.1f}".format).agg(" / ".join, axis=1)
    return text.replace("nan / nan", "")


for name, label in CLASSES.items():
    part = long[every["class"] == name]
    columns = {NAMES[m].split()[-1]: pair(part, m) for m in ("wald", "r", "remedy", "default")}
    columns |= {"no r*": part["rstar fails"], "longer": part["growth"]}
    run.table(pd.DataFrame(columns).rename_axis(label.capitalize()), digits=0)

# %% [markdown]
# ## Run it again
#
# The long run is this notebook with ten times as many data sets, by
# `make batch SPEC=studies/atlas.yml`. Here is the short run, computed now. Its sampling noise
# widens every range, and puts some tails over.

# %%
errors = pd.DataFrame([survey(design) for _, design in atlas.iterrows()], atlas.index)
verdict(errors)

# %% tags=["hide-input"]
# Checks: the short run against the long one, and against tails that are known exactly
run.record_table("tail_errors", errors)
if run.at_defaults:
    now, then = judged(errors), judged(long)
    spread = np.sqrt(then["tail"].clip(lower=1) * 100 / now["data sets"].clip(upper=replicates))
    gap = ((now["tail"] - then["tail"]).abs() / spread).max()
    assert gap < 4.5, "The library has changed. Redo the long run; see studies/atlas.yml."
    run.say(f"No tail is more than {gap:.1f} of its standard errors from that of the long run.")
    assert (accurate["growth"] > 2).sum() == 3 and not long["default fails"].any()
    assert not then["over"].any() and 1.5 < then.query("`class` == 'discrete'")["tail"].mean() < 3
    # In a normal linear model, r is a function of t.
    known = 100 * stats.t.sf(np.sqrt(7 * np.expm1(critical**2 / 10)), 7)
    assert np.allclose(tails(long, "r").loc["Normal slope, n = 10"], known, atol=0.5)
else:
    run.figure(picture(errors), "this_run", alt="The tail errors of four intervals in this run.")

# %% [markdown]
# ## What it means
#
# First-order intervals fail in three ways. An estimated scale makes them too short on both sides.
# A skewed likelihood trades one tail for the other. And a nuisance parameter for every pair moves
# the whole interval off the truth. $r^*$ repairs the first two at almost no cost. It does not
# exist on a bound or under separation, and it falls short when the nuisances are very many. There
# an exact or simulated distribution takes over.
#
# The usual remedies are good too, but each serves one model. Firth's and the exact tests hold up,
# though one tail often goes unused. Hartung and Knapp's interval misses up to twice too often.
#
# These are single designs, and not bounds. Outside the atlas, a tail has reached about 4% in
# meta-analysis and 4.9% for counts, whose tails jump as the true values move.
# `continuity=True` keeps each at or under its nominal size, at the price of longer intervals.

# %% [markdown]
# ## Things to try
#
# **1.** Clopper and Pearson count the observed outcome wholly in each tail. What does that do to
# the teeth?
#
# <details><summary>Solution</summary>
#
# No tooth passes 2.5%, and the average falls to about half of that. This is `continuity=True`.
#
# ```python
# def whole(k, p):
#     return stats.binom.sf(k, n, p)
#
# misses = np.array([left_misses(whole, p) for p in risks])
# assert misses.max() <= 0.025 and 0.008 < misses.mean() < 0.016
# ```
#
# </details>
#
# **2.** Set `level = 0.99` and `only = "strong effects"`. Does the default hold further out?
#
# <details><summary>Solution</summary>
#
# Yes. The nominal tail is now 0.5%. The default stays near or under it, and $r$ still misses
# several times as often.
#
# ```python
# assert tails(errors, "default").max(axis=None) < 1.1
# assert tails(errors, "r").max(axis=None) > 3
# ```
#
# </details>
#
# **3.** Hartung and Knapp's interval misses twice too often with three studies. Give the studies
# equal standard errors. Is it still wrong?
#
# <details><summary>Solution</summary>
#
# No: it is then Student's $t$ interval, which is exact. Its fault is to treat estimated weights as
# known.
#
# ```python
# equal = cd.meta([0.1, -0.3, 0.5], se=[0.25, 0.25, 0.25])
# found = equal.coverage("mean", "hartung_knapp", 20000, at=truth)
# assert np.allclose(found[["left", "right"]], 0.025, atol=0.004)
# ```
#
# </details>
