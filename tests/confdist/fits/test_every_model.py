"""Properties that hold for every model, method and interest, on small and sparse random data."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd
from confdist.methods import Options


def regression(family, link=None, **options):
    def make(rng):
        n = rng.integers(6, 13)
        design = np.column_stack([np.ones(n), rng.normal(size=n), rng.integers(0, 2, n)])
        mean = np.exp(design @ rng.normal(size=3) / 2)
        y = {
            "binomial": rng.random(n) < mean / (1 + mean),
            "poisson": rng.poisson(mean / 2),
            "negative_binomial": rng.negative_binomial(1, 1 / (1 + mean)),
        }.get(family, rng.gamma(2, mean))
        return cd.glm_arrays(design, y, family, link, **options)

    return make, ["x1", "x2", lambda p: -p["x0"] / p["x1"], lambda p: 100 * np.expm1(p["x1"])]


def matched(rng):
    table = {"set": np.repeat(np.arange(6), 3), "x": rng.normal(size=18), "y": [1, 0, 0] * 6}
    return cd.glm("y ~ x", table, strata="set")


def two_binomials(rng):
    (n1, n2), chances = rng.integers(1, 15, 2), rng.beta(0.5, 0.5, 2)
    return cd.two_binomials(rng.binomial(n1, chances[0]), n1, rng.binomial(n2, chances[1]), n2)


def studies(rng):
    se = rng.uniform(0.1, 0.5, rng.integers(2, 7))
    return cd.meta(rng.normal(0, se + rng.choice([0, 0.5])), se)


def counting(rng):
    n, background, acceptance = rng.poisson([[2], [2], [4]], (3, 2))
    return cd.counting(n, cd.subsidiary(background, 2), cd.subsidiary(acceptance + 1, 5))


def weibull(rng):
    model = lambda p: stats.weibull_min(p["shape"], scale=p["scale"])  # noqa: E731
    bounds = dict.fromkeys(["shape", "scale"], (0, None))
    return cd.fit(model, rng.weibull(1.5, 10), {"shape": 1, "scale": 1}, bounds=bounds)


MODELS = {
    "logit": regression("binomial"),
    "probit": regression("binomial", "probit"),
    "cloglog": regression("binomial", "cloglog"),
    "log-binomial": regression("binomial", "log"),
    "poisson": regression("poisson"),
    "negative-binomial": regression("negative_binomial"),
    "gaussian": regression("gaussian"),
    "gamma": regression("gamma"),
    "gamma-inverse": regression("gamma", "inverse"),
    "matched": (matched, ["x"]),
    "two-binomials": (two_binomials, ["difference", "ratio", "odds_ratio", "p2"]),
    "meta": (studies, ["mean", "tau2"]),
    "counting": (counting, ["signal"]),
    "own": (weibull, ["shape", "scale"]),
}


def cases(name, seeds):
    """Each fit with one of its interests. Data that a model refuses must be refused clearly."""
    make, interests = MODELS[name]
    for seed in seeds:
        try:
            yield make(np.random.default_rng(seed)), interests[seed % len(interests)]
        except ValueError as error:
            assert str(error).endswith(".") and "No convergence" not in str(error), error


def distributions(fit, interest, methods=("r", "rstar", "exact", None)):
    for method in methods:
        try:
            yield fit.confidence(interest, method, simulations=200)
        except ValueError as error:
            assert method in ("rstar", "exact") and str(error).endswith("."), error


def points(H):
    x = H.center + H.scale * np.array([-40, -9, -4, -2.4, -1.1, 0.3, 1.6, 2.9, 6, 25])
    return x[(x > H.support[0]) & (x < H.support[1])]


def check_set_and_pvalue_agree(H):
    pieces = H.confidence_set(0.9)
    for x in points(H):
        if abs((p := H.pvalue(x)) - 0.1) > 1e-4:
            assert any(low <= x <= high for low, high in pieces) == (p > 0.1), (H, x, p)


@pytest.mark.parametrize("name", MODELS)
def test_a_value_is_in_the_set_exactly_when_its_pvalue_says_so(name):
    found = [H for case in cases(name, range(4)) for H in distributions(*case)]
    assert len(found) >= 6
    for H in found:
        check_set_and_pvalue_agree(H)
        assert (np.diff(H.cdf(points(H))) >= 0).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_many_sparse_samples_give_consistent_answers(name):
    for case in cases(name, range(4, 14 if name == "own" else 64)):
        for H in distributions(*case):
            check_set_and_pvalue_agree(H)


@pytest.mark.parametrize("name", MODELS)
def test_the_identity_transform_and_pickling_change_nothing(name):
    for fit, interest in cases(name, [4, 6]):
        (H,) = distributions(fit, interest, [None])
        prior = stats.norm(H.center, H.scale)
        for same in H.transform(lambda x: x), *distributions(repickled(fit), interest, [None]):
            # One draw in 200 may fall on the other side of a tie.
            allowed = 0.02 if H.method == "simulated" else 1e-5
            assert_allclose(same.confidence_set(), H.confidence_set(), allowed, allowed * H.scale)
            for x in points(H)[::3]:
                assert same.pvalue(x) == pytest.approx(H.pvalue(x), abs=allowed)
            one, other = (cd.combine([prior, G]).cdf(points(H)) for G in (H, same))
            assert_allclose(one, other, atol=allowed + 1e-4)


def repickled(fit):
    return pickle.loads(pickle.dumps(fit))


@pytest.mark.parametrize("name", MODELS)
def test_a_batch_gives_the_scores_of_single_calls(name):
    """The batch holds the observed data among others, and is scored at the true value."""
    compared = 0
    for fit, interest in cases(name, range(8, 12)):
        values = fit.model.coordinates.values(fit.model.start + 0.7)
        at = dict(zip(fit.estimates, values, strict=True))
        for H in distributions(fit, interest):
            try:
                study = replace(
                    fit.study(interest, [H.method], at=at), options=Options(False, 1000)
                )
                others = study.model.simulate(study.theta, 3, np.random.default_rng(0))
            except ValueError:
                continue  # That θ is outside the model.
            score = study.scores(np.vstack([fit.model.y, others]))[0, 0]
            single = H.pvalue(study.interest.value(study.theta)[0])
            batch, allowed = 2 * special.ndtr(-abs(score)), 0.01
            if H.method == "simulated":
                # The single call has other draws, and smooths the large steps of the centre.
                (batch, single), allowed = np.minimum([batch, single], 0.4), 0.04 + single / 4
            if not np.isnan(score):
                assert batch == pytest.approx(single, abs=allowed), H
                compared += 1
    assert compared >= 3
