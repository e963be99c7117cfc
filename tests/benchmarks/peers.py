"""Each operation, through the public API, beside its fastest peer.

A case returns our time and the peer's. Where both use one method, it checks that they agree.
"""

import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    FORMULA,
    URINE,
    best_times,
    duration,
    logistic_arrays,
    print_header,
    print_row,
    urine_arrays,
)
from numpy.testing import assert_allclose
from scipy import stats

import confdist as cd


class SkippedError(Exception):
    pass


def in_r(task, *columns, package="stats"):
    if not shutil.which("Rscript"):
        raise SkippedError("R is not installed")
    if subprocess.run(["Rscript", "-e", f"library({package})"], capture_output=True).returncode:
        raise SkippedError(f"R's {package} is not installed")
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder, "data.csv"), np.column_stack(columns), delimiter=",")
        command = ["Rscript", Path(__file__).with_name("peers.R"), task, file]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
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


def student_regression(n, frozen):
    from iminuit import Minuit

    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(n), rng.normal(size=(n, 6))])
    y = design @ rng.normal(size=7) + rng.standard_t(4, n)
    names = [f"b{i}" for i in range(7)]
    start = dict.fromkeys(names, 0.0) | {"scale": 1.0}

    def model(p):
        return stats.t(4, design @ np.array([p[name] for name in names]), p["scale"])

    def ours(method=None):
        fit = cd.fit(model, y, start, bounds={"scale": (0, None)})
        return fit.confidence("b6", method).interval()

    def theirs():
        def cost(theta):
            if frozen:
                return -model(dict(zip(start, theta, strict=True))).logpdf(y).sum()
            return -stats.t.logpdf(y, 4, design @ theta[:-1], theta[-1]).sum()

        minuit = Minuit(cost, np.array(list(start.values())), name=list(start))
        minuit.errordef, minuit.limits["scale"] = Minuit.LIKELIHOOD, (0, None)
        errors = minuit.migrad().minos("b6", cl=0.95).merrors["b6"]
        return minuit.values["b6"] + np.array([errors.lower, errors.upper])

    times, (_, interval) = best_times(ours, theirs, rounds=3)
    assert_same_interval(ours("r"), interval, share=5e-3)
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


def report():
    small, large = urine_arrays(), logistic_arrays(5000, 20)
    cases = [
        ("coverage replicate, urine", "two statsmodels fits", 100,
         partial(coverage_statsmodels, *small, 20_000)),
        ("coverage replicate, urine", "two R `glm.fit` calls", 60,
         partial(coverage_r, *small, 20_000)),
        ("coverage replicate, n = 5,000, p = 20", "two statsmodels fits", 8,
         partial(coverage_statsmodels, *large, 500)),
        ("formula to r\\* interval, urine", "statsmodels, formula to Wald", 1, formula_to_interval),
        ("fit and r\\* interval, urine", "R `glm.fit` and `uniroot`", 2,
         partial(fit_and_interval, *small)),
        ("fit and r\\* interval, n = 5,000", "R `glm.fit` and `uniroot`", 2,
         partial(fit_and_interval, *large)),
        ("`cd.fit` r\\* interval, t(4), 8 parameters, n = 50", "MINOS on the same function", 2,
         partial(student_regression, 50, frozen=True)),
        ("the same", "MINOS on `stats.t.logpdf`", 2, partial(student_regression, 50, frozen=False)),
        ("the same, n = 2,000", "MINOS on the same function", 2,
         partial(student_regression, 2000, frozen=True)),
        ("upper limit, three channels", "pyhf, asymptotic", 100, upper_limit),
        ("41 normal sources, with interval", "metafor, fixed effect", 2, combine_sources),
        ("signed-rank curve, n = 18", "SciPy `wilcoxon`", 5, partial(signed_rank_curve, 18)),
        ("signed-rank curve, n = 5,000", "SciPy `wilcoxon`", 5, partial(signed_rank_curve, 5000)),
        ("third-order CD posterior, urine", "NumPyro, 4,000 draws", 100, third_order_posterior),
    ]  # fmt: skip
    print_header("Operation", "Peer", "confdist", "Peer's time", "Ratio", "Target")
    for operation, peer, target, case in cases:
        try:
            with warnings.catch_warnings(action="ignore"):
                ours, theirs = case()
        except SkippedError as reason:
            print_row(operation, peer, "", f"skipped: {reason}", "", f"{target}×")
            continue
        goal = f"{target}×" + (", missed" if theirs / ours < target else "")
        ratio = f"{float(f'{theirs / ours:.3g}'):g}×"
        print_row(operation, peer, duration(ours), duration(theirs), ratio, goal)
