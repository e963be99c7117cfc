"""Ordinary analyses of real public data, which `real.py` times.

They were written down before any was timed. Add to them, but drop none for being slow.
Each is a question, the source of its data (see `real.load`), and a function from that table
to the answer.
"""

import numpy as np
from common import FORMULA, weibull
from scipy import special, stats

import confdist as cd

POSITIVE = (0, None)


def coefficient(formula, name, family="binomial", **options):
    return lambda d: cd.glm(formula, d, family, **options).confidence(name)


def summary(formula, family="binomial", **options):
    return lambda d: cd.glm(formula, d, family, **options).summary()


def rate_ratio(formula, name, exposure):
    def analysis(d):
        d = d[d[exposure] > 0]
        fit = cd.glm(formula, d, "poisson", offset=np.log(d[exposure]))
        return fit.confidence(name).transform(np.exp)

    return analysis


def dose(formula, name, p, **options):
    def analysis(d):
        fit = cd.glm(formula, d, **options)
        return fit.confidence(fit.effective_dose(p, name))

    return analysis


def cancer_by_alcohol(d):
    formula = "ncases ~ agegp + tobgp + alcgp"
    return cd.glm(formula, d, trials=d.ncases + d.ncontrols).confidence("alcgp[T.120+]")


def chance_of_remission(d):
    fit = cd.glm("r ~ LI", d)
    return fit.confidence(fit.mean_at({"LI": 1.0}))


def seizures(d):
    return cd.glm("y ~ lbase + trt + lage", d[d.period == 4], "negative_binomial").summary()


REGRESSIONS = [
    ("logistic: calcium and crystals", "data/urine", coefficient(FORMULA, "calc")),
    ("logistic `summary()`, five binary signs", "data/nodal",
     summary("r ~ aged + stage + grade + xray + acid")),
    ("logistic: a teaching method, 32 pupils", "statsmodels/spector",
     coefficient("GRADE ~ GPA + TUCE + PSI", "PSI")),
    ("logistic `summary()`, low birth weight", "MASS/birthwt",
     summary("low ~ age + lwt + C(race) + smoke + ptl + ht + ui")),
    ("logistic, 6,366 rows", "statsmodels/fair",
     coefficient("I(affairs > 0) ~ rate_marriage + age + religious + C(occupation)", "age")),
    ("logistic, nearly separated: gearbox by weight", "datasets/mtcars",
     coefficient("am ~ hp + wt", "wt")),
    ("logistic, separated: gearbox by gears", "datasets/mtcars",
     coefficient("am ~ gear + wt", "gear")),
    ("logistic, separated: setosa by its sepals", "datasets/iris",
     coefficient("I(Species == 'setosa') ~ `Sepal.Length` + `Sepal.Width`", "Sepal.Width")),
    ("grouped logistic, sparse cells: alcohol and cancer", "datasets/esoph", cancer_by_alcohol),
    ("a fitted probability, 27 patients", "boot/remission", chance_of_remission),
    ("log-binomial: an adjusted risk ratio", "MASS/birthwt",
     coefficient("low ~ smoke + C(race)", "smoke", link="log")),
    ("ED50, logit", "data/beetles", dose("dead ~ dose", "dose", 0.5, trials="total")),
    ("log ED90, cloglog", "data/beetles",
     dose("dead ~ np.log(dose)", "np.log(dose)", 0.9, trials="total", link="cloglog")),
    ("median age at menarche, probit", "MASS/menarche",
     dose("Menarche ~ Age", "Age", 0.5, trials="Total", link="probit")),
    ("ED50 from 27 binary responses", "boot/remission", dose("r ~ LI", "LI", 0.5)),
    ("matched sets: abortions and infertility", "datasets/infert",
     coefficient("case ~ spontaneous + induced", "induced", strata="stratum")),
    ("Poisson: smokers' rate ratio", "data/doctors",
     rate_ratio("deaths ~ C(age) + smoker", "smoker[T.yes]", "years")),
    ("Poisson, sparse cells: damage to ships", "MASS/ships",
     rate_ratio("incidents ~ type + C(year) + C(period)", "type[T.D]", "service")),
    ("Poisson `summary()`, an interaction", "datasets/warpbreaks",
     summary("breaks ~ wool * tension", "poisson")),
    ("negative binomial: days absent", "MASS/quine",
     coefficient("Days ~ Eth + Sex + Age + Lrn", "Eth[T.N]", "negative_binomial")),
    ("negative binomial, little overdispersion: sprays", "datasets/InsectSprays",
     coefficient("count ~ spray", "spray[T.C]", "negative_binomial")),
    ("negative binomial, 17 states", "statsmodels/cpunish",
     coefficient("EXECUTIONS ~ SOUTH + PERPOVERTY", "SOUTH", "negative_binomial")),
    ("negative binomial `summary()`, seizures", "MASS/epil", seizures),
    ("Gaussian `summary()`, stack loss", "statsmodels/stackloss",
     summary("STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC", "gaussian")),
    ("gamma: timber volume", "datasets/trees",
     coefficient("Volume ~ np.log(Girth) + np.log(Height)", "np.log(Height)", "gamma")),
    ("gamma, inverse link: the shape", "boot/poisons",
     coefficient("time ~ C(poison) + treat", "shape", "gamma", link="inverse")),
]  # fmt: skip


def lifetimes(time, observed, covariates):
    """A Weibull regression, whose coefficients have the names of the columns."""
    columns = {name: np.asarray(column, float) for name, column in covariates.items()}

    def model(p):
        log_scale = p["a"] + sum(p[name] * column for name, column in columns.items())
        return stats.weibull_min(p["shape"], scale=np.exp(log_scale))

    start = {"a": np.log(time.mean()), "shape": 1} | dict.fromkeys(columns, 0)
    return cd.fit(model, time, start, bounds={"shape": POSITIVE}, observed=observed)


def remission_times(d):
    return lifetimes(d.time, d.cens, {"control": d.treat == "control"}).confidence("control")


def ovarian_cancer(d):
    return lifetimes(d.futime, d.fustat, d[["age", "rx"]]).summary()


def lung_cancer(d):
    return lifetimes(d.time, d.status == 2, d[["age", "sex"]]).confidence("sex")


def rearrests(d):
    return lifetimes(d.week, d.arrest, d.drop(columns=["week", "arrest"])).confidence("fin")


def fans(d):
    return cd.fit(weibull, d.hours, {"shape": 1, "scale": 20_000}, observed=d.status)


def fans_tenth_percentile(d):
    return fans(d).confidence(lambda p: weibull(p).ppf(0.1))


def fans_surviving(d):
    return fans(d).confidence(lambda p: weibull(p).sf(30_000))


def maintained_patients(d):
    d = d[d.x == "Maintained"]
    return cd.fit(weibull, d.time, {"shape": 1, "scale": 40}, observed=d.status).confidence("scale")


def insulation(d):
    """The median life at 130 °C, by the Arrhenius law. No unit failed at 150 °C."""
    x = 1000 / (d.temp.to_numpy() + 273.2) - 1000 / (130 + 273.2)

    def model(p):
        return stats.lognorm(p["sd"], scale=np.exp(p["a"] + p["b"] * x))

    fit = cd.fit(model, d.time, {"a": 10, "b": 10, "sd": 1}, observed=d.cens)
    return fit.confidence(lambda p: np.exp(p["a"]))


def mean_time_between_failures(d):
    fit = cd.fit(lambda p: stats.gamma(p["k"], scale=p["s"]), d.hours, {"k": 1, "s": 100})
    return fit.confidence(lambda p: p["k"] * p["s"])


def curve(mean, x, y, **start):
    x = x.to_numpy()
    start["sd"] = y.std() / 4
    return cd.fit(lambda p: stats.norm(mean(p, x), p["sd"]), y, start, bounds={"sd": POSITIVE})


def rise(p, x):
    return p["top"] * (1 - np.exp(-p["rate"] * x))


def calcium_uptake(d):
    return curve(rise, d.time, d.cal, top=4, rate=0.2).confidence("rate")


def oxygen_demand(d):
    return curve(rise, d.Time, d.demand, top=20, rate=0.5).confidence("top")


def enzyme(d):
    d = d[d.state == "treated"]
    fit = curve(lambda p, x: p["top"] * x / (p["K"] + x), d.conc, d.rate, top=200, K=0.1)
    return fit.confidence("K")


def assay(d):
    def logistic(p, x):
        return p["low"] + (p["top"] - p["low"]) * special.expit((x - p["mid"]) / p["width"])

    d = d[d.Run == 1]
    fit = curve(logistic, np.log(d.conc), d.density, low=0, top=2, mid=1, width=1)
    return fit.confidence(lambda p: np.exp(p["mid"]))


def elimination(d):
    def two_decays(p, x):
        return p["A"] * np.exp(-p["fast"] * x) + p["B"] * np.exp(-p["slow"] * x)

    d = d[d.Subject == 1]
    fit = curve(two_decays, d.time, d.conc, A=2, fast=2, B=0.2, slow=0.2)
    return fit.confidence("slow")


def robust_regression(d):
    air, water = d.AIRFLOW.to_numpy(), d.WATERTEMP.to_numpy()

    def model(p):
        return stats.t(4, p["a"] + p["air"] * air + p["water"] * water, p["scale"])

    start = {"a": -50, "air": 1, "water": 1, "scale": 3}
    return cd.fit(model, d.STACKLOSS, start).confidence("water")


def hundred_year_flow(d):
    def model(p):
        return stats.genextreme(p["c"], p["centre"], p["scale"])

    fit = cd.fit(model, d.volume, {"c": 0.1, "centre": 850, "scale": 150})
    return fit.confidence(lambda p: model(p).ppf(0.99))


def geyser(d):
    def loglik(p, y):
        short, long = stats.norm.pdf(y, p["m1"], p["s1"]), stats.norm.pdf(y, p["m2"], p["s2"])
        return np.log(p["share"] * short + (1 - p["share"]) * long)

    def simulate(p, rng):
        short, z = rng.random(len(d)) < p["share"], rng.normal(size=len(d))
        return np.where(short, p["m1"] + p["s1"] * z, p["m2"] + p["s2"] * z)

    start = {"share": 0.4, "m1": 55, "s1": 5, "m2": 80, "s2": 5}
    bounds = {"share": (0, 1), "s1": POSITIVE, "s2": POSITIVE}
    return cd.fit(loglik, d.waiting, start, bounds=bounds, simulate=simulate).confidence("share")


def hormone(d):
    def loglik(p, y):
        e, stationary = (y - p["mean"]) / p["sd"], 1 - p["rho"] ** 2
        squares = stationary * e[0] ** 2 + np.sum((e[1:] - p["rho"] * e[:-1]) ** 2, axis=0)
        return (np.log(stationary) - squares) / 2 - len(y) * np.log(p["sd"])

    def simulate(p, rng):
        e = rng.normal(0, p["sd"], len(d))
        e[0] /= np.sqrt(1 - p["rho"] ** 2)
        for t in range(1, len(e)):
            e[t] += p["rho"] * e[t - 1]
        return p["mean"] + e

    start, bounds = {"rho": 0, "mean": 2, "sd": 1}, {"rho": (-1, 1), "sd": POSITIVE}
    return cd.fit(loglik, d.x, start, bounds=bounds, simulate=simulate).confidence("rho")


def extra_zeros(d):
    def loglik(p, y):
        return np.log(p["zero"] * (y == 0) + (1 - p["zero"]) * stats.poisson.pmf(y, p["mean"]))

    def simulate(p, rng):
        return (rng.random(len(d)) > p["zero"]) * rng.poisson(p["mean"], len(d))

    start, bounds = {"zero": 0.1, "mean": 3}, {"zero": (0, 1), "mean": POSITIVE}
    return cd.fit(loglik, d.x, start, bounds=bounds, simulate=simulate).confidence("mean")


class Flaws(cd.Model):
    """Poisson counts whose mean is a power of the length of a roll of cloth."""

    natural = True

    def __init__(self, length, flaws):
        super().__init__(flaws, start={"a": 0, "power": 1})
        self.X = np.column_stack([np.ones(len(length)), np.log(length)])

    def loglik(self, theta, y):
        eta = theta @ self.X.T
        mean = np.exp(eta)
        hessian = -np.einsum("rn,ni,nj->rij", mean, self.X, self.X)
        return (y * eta - mean).sum(axis=1), (y - mean) @ self.X, hessian

    def simulate(self, theta, rng):
        return rng.poisson(np.exp(theta @ self.X.T))


OWN_MODELS = [
    ("censored Weibull: two arms of 21", "MASS/gehan", remission_times),
    ("censored Weibull `summary()`, 12 deaths", "survival/ovarian", ovarian_cancer),
    ("censored Weibull, 228 patients", "survival/lung", lung_cancer),
    ("censored Weibull, seven covariates", "lifelines/rossi", rearrests),
    ("Weibull tenth percentile, 12 failures of 70", "survival/genfan", fans_tenth_percentile),
    ("Weibull survival beyond the data", "survival/genfan", fans_surviving),
    ("Weibull scale, 7 relapses of 11", "survival/aml", maintained_patients),
    ("log-normal accelerated life test", "MASS/motors", insulation),
    ("a gamma mean, 12 times", "boot/aircondit", mean_time_between_failures),
    ("curve: exponential rise, 27 points", "data/calcium", calcium_uptake),
    ("curve: exponential rise, 6 points", "datasets/BOD", oxygen_demand),
    ("curve: Michaelis–Menten", "datasets/Puromycin", enzyme),
    ("curve: four-parameter logistic EC50", "datasets/DNase", assay),
    ("curve: two exponentials, 11 points", "datasets/Indometh", elimination),
    ("regression with t errors", "statsmodels/stackloss", robust_regression),
    ("extreme values: a 100-year level", "statsmodels/nile", hundred_year_flow),
    ("log-likelihood: a mixture of two normals", "datasets/faithful", geyser),
    ("log-likelihood: an autoregression", "datasets/lh", hormone),
    ("log-likelihood: zero-inflated Poisson", "datasets/discoveries", extra_zeros),
    ("`cd.Model`: a Poisson power law", "boot/cloth",
     lambda d: cd.Fit(Flaws(d.x, d.y)).confidence("power")),
]  # fmt: skip


def log_risk_ratios(a, n1, c, n2):
    return np.log(a / n1 / (c / n2)), np.sqrt(1 / a - 1 / n1 + 1 / c - 1 / n2)


def vaccine(d, **options):
    return cd.meta(*log_risk_ratios(d.a, d.n1, d.c, d.n2), **options)


def lidocaine(d):
    return cd.meta(*log_risk_ratios(d.ai, d.n1i, d.ci, d.n2i)).confidence("mean")


def stroke_units(d):
    return cd.meta(d.m1i - d.m2i, np.sqrt(d.sd1i**2 / d.n1i + d.sd2i**2 / d.n2i)).prediction()


def mean_effect(d):
    return cd.meta(d.yi, np.sqrt(d.vi)).confidence("mean")


def one_trial(row, interest):
    return lambda d: cd.two_binomials(*d.loc[row, ["a", "n1", "c", "n2"]]).confidence(interest)


def excess_deaths(d):
    """Smokers' extra deaths per 1,000 years. In each age group, the others give the background."""
    smokers, others = (d[d.smoker == answer].reset_index() for answer in ("yes", "no"))
    background = cd.subsidiary(others.deaths, others.years / smokers.years)
    return cd.counting(smokers.deaths, background, smokers.years / 1000)


def excess_strokes(d):
    """Extra strokes on warfarin, of which there are fewer than the controls' rate explains."""
    return cd.counting(d.x1i, cd.subsidiary(d.x2i, d.t2i / d.t1i), d.t1i / 1000)


STUDIES_AND_COUNTS = [
    ("`meta`: 13 trials that disagree", "data/bcg", lambda d: vaccine(d).confidence("mean")),
    ("`meta`: a moderator", "data/bcg",
     lambda d: vaccine(d, moderators=d[["latitude"]]).confidence("latitude")),
    ("`meta`: 6 trials that agree", "metadat/dat.hine1989", lidocaine),
    ("`meta`: 19 experiments", "metadat/dat.raudenbush1985", mean_effect),
    ("`meta`: 37 studies", "metadat/dat.hackshaw1998", mean_effect),
    ("`meta`: a new study, from 9", "metadat/dat.normand1999", stroke_units),
    ("`meta_tables`: odds ratio, rare events", "data/catheters",
     lambda d: cd.meta_tables(d.a, d.n1, d.c, d.n2)),
    ("`meta_tables`: risk difference, 22 trials", "metadat/dat.li2007",
     lambda d: cd.meta_tables(d.ai, d.n1i, d.ci, d.n2i, "difference")),
    ("`two_binomials`: risk ratio with a zero", "data/catheters", one_trial(0, "ratio")),
    ("`two_binomials`: risk difference", "data/bcg", one_trial(0, "difference")),
    ("`counting`: an excess rate, 5 channels", "data/doctors",
     lambda d: excess_deaths(d).confidence()),
    ("`counting`: a deficit, 6 channels", "metadat/dat.hart1999",
     lambda d: excess_strokes(d).confidence()),
    ("`counting`: its upper limit", "metadat/dat.hart1999",
     lambda d: excess_strokes(d).upper_limit(0.95)),
]  # fmt: skip


def sceptical_prior(d):
    return cd.combine([stats.norm(0, 0.35), vaccine(d).confidence("mean")])


def heavy_tailed_prior(d):
    data = cd.glm("r ~ stage + xray + acid", d).confidence("acid")
    return cd.combine([stats.t(3, 0, 2.5), data], link="uniform")


def weak_prior(d):
    return cd.glm("am ~ hp + wt", d).posterior("wt", lambda p: stats.cauchy.logpdf(p["wt"], 0, 2.5))


def joint_region(d):
    prior = stats.multivariate_normal([0, 0], 4 * np.eye(2))
    data = cd.regions.hotelling(d.pivot(index="ID", columns="group", values="extra"))
    return cd.regions.combine([prior, data]).region(0.95).area()


SAMPLES_AND_PRIORS = [
    ("`bootstrap`: a median of 141", "datasets/rivers", lambda d: cd.bootstrap(d.x, np.median)),
    ("`bootstrap`: a ratio of means, 10 pairs", "boot/city",
     lambda d: cd.bootstrap(d[["u", "x"]].to_numpy(), lambda s: s[:, 1].sum() / s[:, 0].sum())),
    ("`signed_rank`: 15 differences", "boot/darwin", lambda d: cd.signed_rank(d.y)),
    ("`combine`: a sceptical prior and a meta-analysis", "data/bcg", sceptical_prior),
    ("`combine`: a t prior and a log odds ratio", "data/nodal", heavy_tailed_prior),
    ("`posterior`: the matching prior", "data/urine",
     lambda d: cd.glm(FORMULA, d).posterior("calc", "matching")),
    ("`posterior`: a Cauchy prior, nearly separated", "datasets/mtcars", weak_prior),
    ("`regions`: the area for two means, with a prior", "datasets/sleep", joint_region),
]  # fmt: skip

ANALYSES = REGRESSIONS + OWN_MODELS + STUDIES_AND_COUNTS + SAMPLES_AND_PRIORS
