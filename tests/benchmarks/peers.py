"""Each operation, through the public API, beside its fastest peer.

A case returns our time and the peer's. Where both use one method, it checks that they agree.
"""

import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from common import (
    FORMULA,
    URINE,
    SkippedError,
    best_times,
    censored_lifetimes,
    duration,
    fit_lifetimes,
    logistic_arrays,
    rscript,
    urine_arrays,
)
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd

TITLE = "Beside the fastest peers"
HEADER = "Operation", "Peer", "confdist", "Peer's time", "Ratio", "Target"
#: Errors for `cd.fit`: a SciPy distribution, and its shape parameters.
ERRORS = {
    "logistic": (stats.logistic, ()),
    "t(4)": (stats.t, (4,)),
    "Gumbel": (stats.gumbel_r, ()),
    "normal": (stats.norm, ()),
}


def in_r(task, *columns, package="stats"):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder, "data.csv"), np.column_stack(columns), delimiter=",")
        output = rscript(Path(__file__).with_name("peers.R"), task, file, package=package)
    seconds, *answer = map(float, output.split())
    return seconds, answer


def assert_same_interval(ours, theirs, share=1e-4):
    assert_allclose(ours, theirs, rtol=0, atol=share * np.ptp(theirs))


def our_coverage(design, y, replicates):
    fit = cd.glm_arrays(design, y)
    return lambda: fit.coverage(f"x{design.shape[1] - 1}", ["r", "rstar"], replicates)


def coverage_statsmodels(design, y, replicates):
    from statsmodels.api import Logit

    truth = Logit(y, design).fit(disp=0)
    psi, others = truth.params[-1], design[:, :-1].copy()
    samples = np.random.default_rng(0).binomial(1, truth.predict(), (20, len(y)))

    def root(y):
        full = Logit(y, design).fit(disp=0)
        held = Logit(y, others, offset=psi * design[:, -1]).fit(truth.params[:-1], disp=0)
        return np.sign(full.params[-1] - psi) * np.sqrt(2 * (full.llf - held.llf))

    ours = our_coverage(design, y, replicates)
    times, (_, roots) = best_times(ours, lambda: [root(y) for y in samples])
    name = f"x{others.shape[1]}"
    scores = [cd.glm_arrays(design, y).confidence(name, "r").score(psi) for y in samples]
    assert_allclose(scores, -np.array(roots), atol=1e-5)
    return times[0] / replicates, times[1] / len(samples)


def coverage_r(design, y, replicates):
    theirs, _ = in_r("replicate_of_r", y, design)
    return best_times(our_coverage(design, y, replicates))[0][0] / replicates, theirs


def formula_to_interval():
    from statsmodels.formula.api import logit

    times, (_, wald) = best_times(
        lambda: cd.glm(FORMULA, URINE, family="binomial").confidence("calc").interval(),
        lambda: logit(FORMULA, URINE).fit(disp=0).conf_int().loc["calc"],
    )
    assert_same_interval(cd.glm(FORMULA, URINE).confidence("calc", "wald").interval(), wald)
    return times


def fit_and_interval(design, y):
    theirs, interval = in_r("rstar_interval", y, design)
    name = f"x{design.shape[1] - 1}"
    (ours,), (found,) = best_times(lambda: cd.glm_arrays(design, y).confidence(name).interval())
    assert_same_interval(found, interval)
    return ours, theirs


def own_regression(errors, n):
    from iminuit import Minuit

    family, shapes = ERRORS[errors]
    rng = np.random.default_rng(n)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 5))])
    y = design @ rng.normal(size=6) + family.rvs(*shapes, size=n, random_state=rng)
    names = [f"b{i}" for i in range(6)]
    start = dict.fromkeys(names, 0.0) | {"scale": 1.0}

    def model(p):
        return family(*shapes, design @ np.array([p[name] for name in names]), p["scale"])

    def ours(method="rstar"):
        fit = cd.fit(model, y, start, bounds={"scale": (0, None)})
        return fit.confidence("b5", method).interval()

    def cost(theta):
        return -family.logpdf(y, *shapes, design @ theta[:-1], theta[-1]).sum()

    def theirs():
        minuit = Minuit(cost, np.array(list(start.values())), name=list(start))
        minuit.errordef, minuit.limits["scale"] = Minuit.LIKELIHOOD, (0, None)
        found = minuit.migrad().minos("b5", cl=0.95).merrors["b5"]
        return minuit.values["b5"] + np.array([found.lower, found.upper])

    times, (_, interval) = best_times(ours, theirs, rounds=4)
    assert_same_interval(ours("r"), interval, share=5e-3)
    return times


def separated_bootstrap(draws=400):
    """statsmodels is timed on some draws, and charged for as many as our interval makes."""
    from statsmodels.api import Logit

    design, _ = logistic_arrays(30, 5)
    y, others = (design @ [0, 0.3, -0.3, 0.2, 1] > 0).astype(float), design[:, :-1].copy()
    fit = cd.glm_arrays(design, y)
    with mock.patch.object(fit.model, "simulate", wraps=fit.model.simulate) as simulate:
        H = fit.confidence("x4")
    assert H.method == "simulated" and np.isinf(fit.estimates["x4"])
    psi = H.ppf(0.1)

    def root(y):
        held = Logit(y, others, offset=psi * design[:, -1]).fit(disp=0)
        try:
            full = Logit(y, design).fit(disp=0)
            sign, top = np.sign(full.params[-1] - psi), np.nan_to_num(full.llf, neginf=0)
        except np.linalg.LinAlgError:  # separation
            sign, top = 1, 0
        return sign * np.sqrt(2 * max(top - held.llf, 0)), held

    observed, held = root(y)
    samples = np.random.default_rng(0).binomial(1, held.predict(), (draws, len(y)))
    (ours, theirs), (_, roots) = best_times(
        lambda: cd.glm_arrays(design, y).confidence("x4").interval(),
        lambda: np.array([root(y)[0] for y in samples]),
        rounds=2,
    )
    tail = np.mean(roots > observed + 1e-6) + np.mean(abs(roots - observed) <= 1e-6) / 2
    assert_allclose(tail, 0.1, atol=3 * np.sqrt(0.1 * 0.9 / draws))
    return ours, theirs / draws * sum(call.args[1] for call in simulate.call_args_list)


def random_effects(k):
    rng = np.random.default_rng(k)
    errors = rng.uniform(0.1, 0.4, k)
    estimates = rng.normal(0.3, np.hypot(errors, 0.3))
    theirs, interval = in_r("hartung_knapp", estimates, errors, package="metafor")
    (ours,), _ = best_times(lambda: cd.meta(estimates, errors).confidence("mean").interval())
    same = cd.meta(estimates, errors).confidence("mean", "hartung_knapp")
    assert_same_interval(same.interval(), interval, share=1e-3)
    return ours, theirs


def common_odds_ratio():
    rng = np.random.default_rng(41)
    (n1, n2), log_odds = rng.integers(10, 40, (2, 41)), rng.normal(-0.5, 0.8, 41)
    a, c = rng.binomial(n1, special.expit(log_odds - 1)), rng.binomial(n2, special.expit(log_odds))
    theirs, interval = in_r("exact_odds_ratio", a, n1 - a, c, n2 - c)
    (ours,), _ = best_times(lambda: cd.meta_tables(a, n1, c, n2).interval())
    # R's interval is the conservative one, and its root finder stops at about 1e-4.
    same = cd.meta_tables(a, n1, c, n2, continuity=True)
    assert_same_interval(same.interval(), interval, share=2e-3)
    return ours, theirs


def matched_sets(sets=5000, size=4):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    rng = np.random.default_rng(0)
    x = rng.normal(size=(sets, size, 3))
    chosen = (x @ [0.5, -0.3, 0.2] + rng.gumbel(size=(sets, size))).argmax(axis=1)
    table = pd.DataFrame(x.reshape(-1, 3), columns=["a", "b", "c"])
    table["case"] = np.eye(size)[chosen].ravel()
    table["set"] = np.repeat(np.arange(sets), size)
    in_survival, interval = in_r("conditional_logit", table, package="survival")

    def ours(method=None):
        return cd.glm("case ~ a + b + c", table, strata="set").confidence("c", method).interval()

    # statsmodels loops over the sets in Python, and takes so long that one run will do.
    start = time.process_time()
    model = ConditionalLogit(table.case, table[["a", "b", "c"]], groups=table.set)
    wald = model.fit(disp=0).conf_int().loc["c"]
    in_statsmodels = time.process_time() - start
    assert_same_interval(ours("wald"), interval)
    assert_same_interval(ours("wald"), wald, share=1e-2)
    return best_times(ours, rounds=3)[0][0], min(in_survival, in_statsmodels)


def negative_binomial(n=150):
    from statsmodels.formula.api import negativebinomial

    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=n), "group": rng.choice(list("abcd"), n)})
    mean = np.exp(2 + 0.4 * table.x + 0.5 * (table.group == "b"))
    table["y"] = rng.poisson(mean * rng.gamma(1.3, 1 / 1.3, n))
    ours = partial(cd.glm, "y ~ x + group", table, "negative_binomial")
    times, (_, wald) = best_times(
        lambda: ours().confidence("x", "rstar").interval(),
        lambda: negativebinomial("y ~ x + group", table).fit(disp=0).conf_int().loc["x"],
    )
    assert_same_interval(ours().confidence("x", "wald").interval(), wald, share=2e-3)
    return times


def censored_regression(n):
    from lifelines import WeibullAFTFitter

    table = censored_lifetimes(n)
    times, (_, wald) = best_times(
        lambda: fit_lifetimes(table).confidence("x", "rstar").interval(),
        lambda: WeibullAFTFitter().fit(table, "time", "status").confidence_intervals_,
        rounds=3,
    )
    ours = fit_lifetimes(table).confidence("x", "wald").interval()
    assert_same_interval(ours, wald.loc["lambda_", "x"], share=2e-3)
    return times


def upper_limit():
    import pyhf

    n, y, z = np.array([[5, 2, 4], [15, 19, 13], [9, 7, 10]], dtype=float)

    def ours():
        return cd.counting(n, cd.subsidiary(y, 16), cd.subsidiary(z, 25)).upper_limit(0.95)

    def sample(name, counts, exposure):
        error = {"name": name, "type": "shapesys", "data": list(np.sqrt(counts) / exposure)}
        return {"name": name, "data": list(counts / exposure), "modifiers": [error]}

    signal = sample("acceptance", z, 25)
    signal["modifiers"].append({"name": "mu", "type": "normfactor", "data": None})
    specification = {
        "channels": [{"name": "all", "samples": [signal, sample("background", y, 16)]}],
        "parameters": [{"name": "mu", "bounds": [[0, 40]]}],
    }

    def theirs():
        model = pyhf.Model(specification, poi_name="mu")
        data = [*n, *model.config.auxdata]
        return pyhf.infer.intervals.upper_limits.upper_limit(data, model)[0]

    times, (_, limit) = best_times(ours, theirs, rounds=3)
    # pyhf's limit is first order, so far above the background it is our limit by r.
    first_order = cd.counting(n, cd.subsidiary(y, 16), cd.subsidiary(z, 25)).confidence(
        "signal", "r"
    )
    assert_allclose(first_order.ppf(0.95), limit, rtol=5e-3)
    return times


def combine_sources():
    rng = np.random.default_rng(0)
    errors = rng.uniform(0.5, 1.7, 41)
    estimates = rng.normal(-1, errors)
    theirs, interval = in_r("fixed_effect", estimates, errors, package="metafor")
    (ours,), (found,) = best_times(
        lambda: cd.combine(list(map(cd.normal, estimates, errors))).interval()
    )
    assert_same_interval(found, interval)
    return ours, theirs


def signed_rank_curve(n):
    sample = np.random.default_rng(n).laplace(size=n)
    points = np.linspace(-4, 4, 1000) / np.sqrt(n)
    times, (ours, theirs) = best_times(
        lambda: cd.signed_rank(sample).cdf(points),
        lambda: stats.wilcoxon(sample - points[:, None], alternative="greater", axis=1).pvalue,
    )
    assert_allclose(ours, theirs, atol=1e-4)
    return times


def third_order_posterior():
    import jax
    import numpyro
    from numpyro import distributions, infer

    design, y = urine_arrays()
    # NUTS gets orthonormal nuisance columns, without which it is many times slower.
    others = np.linalg.qr(design[:, :-1])[0]
    calc = design[:, -1] - others @ (others.T @ design[:, -1])

    def model():
        psi = numpyro.sample("psi", distributions.Normal(0.8, 0.3))
        rest = numpyro.sample("rest", distributions.Normal(0, 100).expand([6]))
        numpyro.sample("y", distributions.Bernoulli(logits=others @ rest + psi * calc), obs=y)

    sampler = infer.MCMC(infer.NUTS(model), num_warmup=1000, num_samples=4000, progress_bar=False)

    def theirs():
        sampler.run(jax.random.key(0))
        return np.quantile(sampler.get_samples()["psi"], [0.025, 0.975])

    prior = stats.norm(0.8, 0.3)
    times, (_, sampled) = best_times(
        lambda: cd.combine([prior, cd.glm(FORMULA, URINE).confidence("calc")]).interval(),
        theirs,
        rounds=3,
    )
    bayes = cd.glm(FORMULA, URINE).posterior("calc", lambda p: prior.logpdf(p["calc"]))
    assert_same_interval(bayes.interval(), sampled, share=0.05)
    return times


def race(target, case, *arguments):
    try:
        ours, theirs = case(*arguments)
    except SkippedError as reason:
        return "", f"skipped: {reason}", "", f"{target}×"
    goal = f"{target}×" + (", missed" if theirs / ours < target else "")
    return duration(ours), duration(theirs), f"{float(f'{theirs / ours:.3g}'):g}×", goal


def rows():
    small, large = urine_arrays(), logistic_arrays(5000, 20)
    cases = [
        ("coverage replicate, urine", "two statsmodels fits", 200,
         coverage_statsmodels, *small, 20_000),
        ("coverage replicate, urine", "two R `glm.fit` calls", 100, coverage_r, *small, 20_000),
        ("coverage replicate, n = 5,000, p = 20", "two statsmodels fits", 8,
         coverage_statsmodels, *large, 500),
        ("formula to r\\* interval, urine", "statsmodels, formula to Wald", 1, formula_to_interval),
        ("fit and r\\* interval, urine", "R `glm.fit` and `uniroot`", 2, fit_and_interval, *small),
        ("fit and r\\* interval, n = 5,000", "R `glm.fit` and `uniroot`", 2,
         fit_and_interval, *large),
        ("simulated interval, separated, n = 30, p = 5", "the same bootstrap in statsmodels", 100,
         separated_bootstrap),
        *((f"`cd.fit` r\\* interval, {errors} errors, n = {n:,}", "MINOS on SciPy's `logpdf`", 2,
           own_regression, errors, n) for errors in ERRORS for n in (60, 2500)),
        *((f"censored Weibull regression, r\\* interval, n = {n:,}", "lifelines, to Wald", 1,
           censored_regression, n) for n in (60, 3000)),
        ("negative binomial, formula to r\\* interval", "statsmodels, formula to Wald", 1,
         negative_binomial),
        ("conditional logistic interval, 5,000 sets", "the faster of `clogit` and statsmodels", 2,
         matched_sets),
        ("`cd.meta` with its interval, 40 studies", "metafor, REML with Hartung–Knapp", 2,
         random_effects, 40),
        ("exact common odds ratio, 41 tables", "R's exact `mantelhaen.test`", 2, common_odds_ratio),
        ("41 normal sources, with interval", "metafor, fixed effect", 2, combine_sources),
        ("upper limit, three channels", "pyhf, asymptotic", 100, upper_limit),
        ("signed-rank curve, n = 18", "SciPy `wilcoxon`", 5, signed_rank_curve, 18),
        ("signed-rank curve, n = 5,000", "SciPy `wilcoxon`", 5, signed_rank_curve, 5000),
        ("third-order CD posterior, urine", "NumPyro, 4,000 draws", 100, third_order_posterior),
    ]  # fmt: skip
    for operation, peer, *case in cases:
        yield [operation, peer], partial(race, *case)
