import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd

# These call the models directly, without the silence that the public calls keep.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EDGY = [(3, 20, 0, 20), (20, 20, 15, 20), (9, 9, 6, 10), (0, 7, 0, 12), (5, 5, 0, 5), (4, 9, 3, 11)]

#: Each interest, with the p1 that gives it the value ψ at p2.
INTERESTS = {
    "difference": ("difference", lambda psi, p2: psi + p2),
    "ratio": ("ratio", lambda psi, p2: psi * p2),
    "odds ratio": ("odds_ratio", lambda psi, p2: psi * p2 / (1 - p2 + psi * p2)),
    "contrast": ({"p1": 2, "p2": 1}, lambda psi, p2: (psi - p2) / 2),
    "efficacy": (lambda p: 1 - p["p1"] / p["p2"], lambda psi, p2: (1 - psi) * p2),
    "log ratio": (lambda p: np.log(p["p1"] / p["p2"]), lambda psi, p2: np.exp(psi) * p2),
    "either": (lambda p: 1 - (1 - p["p1"]) * (1 - p["p2"]), lambda psi, p2: (psi - p2) / (1 - p2)),
    "Cohen's h": (
        lambda p: np.arcsin(np.sqrt(p["p1"])) - np.arcsin(np.sqrt(p["p2"])),
        lambda psi, p2: np.where(
            np.abs((angle := psi + np.arcsin(np.sqrt(p2))) - np.pi / 4) <= np.pi / 4,
            np.sin(angle) ** 2,
            np.nan,
        ),
    ),
}


def deviance(table, first_risk, psi):
    """By a dense search along the constraint."""
    a, n1, c, n2 = table
    p2 = np.append(np.linspace(0, 1, 100_001), np.geomspace(1e-9, 0.1, 20_000))
    p1 = first_risk(psi, p2)
    held = special.xlogy([a, n1 - a, c, n2 - c], np.transpose([p1, 1 - p1, p2, 1 - p2]))
    top = special.xlogy([a, n1 - a, c, n2 - c], [a / n1, 1 - a / n1, c / n2, 1 - c / n2])
    return 2 * (top.sum() - np.nanmax(held.sum(axis=1)[(p1 >= 0) & (p1 <= 1)]))


@pytest.mark.parametrize("table", EDGY)
@pytest.mark.parametrize("name", INTERESTS)
def test_constrained_fits_are_the_best_on_the_square(table, name):
    interest, first_risk = INTERESTS[name]
    fit = cd.two_binomials(*table)
    profile = fit._profile(interest)
    risks = np.array([[0.3, 0.35], [0.8, 0.2], [0.02, 0.3], [0.95, 0.9]])
    psi = profile.interest.value(risks / fit.model.unit)
    found = profile.at(psi).r ** 2
    assert_allclose(found, [deviance(table, first_risk, x) for x in psi], rtol=5e-4, atol=2e-3)


def test_a_function_with_two_branches_takes_the_nearer():
    fit = cd.two_binomials(2, 20, 9, 20)
    squared = fit._profile(lambda p: (p["p1"] - p["p2"]) ** 2).at(np.array([0.01, 0.36])).r
    plain = fit._profile("difference").at(np.array([-0.1, -0.6])).r
    assert_allclose(squared, -plain, rtol=1e-6)


@pytest.mark.parametrize("n", [10**4, 10**8])
def test_a_curved_interest_in_large_samples(n):
    fit = cd.two_binomials(n // 100, n, 30, n)
    curved = fit.confidence(lambda p: np.log(p["p1"] / p["p2"]), "r").interval()
    assert_allclose(np.exp(curved), fit.confidence("ratio", "r").interval(), rtol=1e-5)


@pytest.mark.parametrize("name", ["difference", "ratio", "odds_ratio", "p1"])
def test_every_table_has_both_fits(name):
    fit = cd.two_binomials(2, 9, 1, 6)
    model, interest = fit.model, fit.model.parameter(name)
    y, chances = model.outcomes(np.array([[0.5, 0.5]]) / model.unit, 100)
    assert len(y) == 70
    assert_allclose(chances, stats.binom.pmf(y[:, ::2], [9, 6], 0.5).prod(axis=1))
    top = model.fit(y, model.start[None]).loglik
    for psi in 0, 1e-9, 0.4, 1:
        held = model.fit_at(y, model.start[None], interest, np.array([psi], dtype=float))
        assert (held.loglik <= top + 1e-12).all()


def test_the_odds_ratios_law_is_hypergeometric():
    model = cd.two_binomials(3, 10, 1, 12).model
    y = np.array([[3, 7, 1, 11], [0, 10, 5, 7], [10, 0, 9, 3]], dtype=float)
    found = model.exact_law(model.parameter("odds_ratio"), y).log_chances(np.array([2.5]))
    law, a = stats.nchypergeom_fisher(22, 10, y[:, 0] + y[:, 2], 2.5), y[:, 0]
    assert_allclose(np.exp(found), [law.cdf(a - 1), law.pmf(a), law.sf(a)], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cd.binomial_difference(5, 4, 1, 3), "no more successes"),
        (lambda: cd.two_binomials(1, 4, 1, 3).confidence("odds ratio"), "mean 'odds_ratio'"),
        (lambda: cd.two_binomials(1, 4, 1, 3).coverage("p1", at={"p2": 2}), "between 0 and 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("table", EDGY[:3])
def test_a_risk_ratios_limit_has_the_right_deviance(table):
    low = cd.two_binomials(*table).confidence(lambda p: p["p1"] / p["p2"], "r").interval().low
    assert deviance(table, lambda psi, p2: psi * p2, low) == pytest.approx(3.8415, abs=2e-3)


def test_every_interest_knows_its_range():
    fit = cd.two_binomials(8, 50, 0, 10)
    named, contrast = (fit.confidence(i, "r") for i in ("difference", {"p1": 1, "p2": -1}))
    assert_allclose([*contrast.interval(), *contrast.support], [*named.interval(), -1, 1])
    assert fit.confidence("p2", "r").interval().low == 0
    assert fit.confidence(lambda p: 1 - p["p1"] / p["p2"], "r").support == (-np.inf, 1)


@pytest.mark.parametrize("table", [(3, 4, 1, 4), (3, 6, 0, 6)])
def test_the_odds_ratio_is_exact_however_it_is_written(table):
    a, n1, c, n2 = table
    fit = cd.two_binomials(*table)
    fisher = stats.contingency.odds_ratio([[a, n1 - a], [c, n2 - c]]).confidence_interval()
    assert_allclose(fit.confidence("odds_ratio", continuity=True).interval(), fisher, rtol=1e-6)
    logs = fit.confidence(lambda p: special.logit(p["p1"]) - special.logit(p["p2"]))
    assert_allclose(np.exp(logs.interval()), fit.confidence("odds_ratio").interval(), rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", INTERESTS)
def test_sparse_tables_give_ordered_answers(name):
    rng = np.random.default_rng(0)
    for n1, n2 in rng.integers(1, 12, (15, 2)):
        a, c = rng.binomial([n1, n2], rng.choice([0.03, 0.4, 0.97], 2))
        H = cd.two_binomials(a, n1, c, n2).confidence(INTERESTS[name][0])
        assert H.support[0] <= H.interval().low <= H.median() <= H.interval().high <= H.support[1]


@pytest.mark.parametrize("table", [(0, 10, 4, 10), (4, 10, 0, 10), (0, 10, 0, 10)])
@pytest.mark.parametrize("log", [np.log, math.log])
def test_a_log_ratio_is_unbounded_where_the_ratio_reaches_0_or_infinity(table, log):
    fit = cd.two_binomials(*table)
    logs = fit.confidence(lambda p: log(p["p1"] / p["p2"]), "r").interval()
    assert_allclose(np.exp(logs), fit.confidence("ratio", "r").interval(), rtol=1e-4)
