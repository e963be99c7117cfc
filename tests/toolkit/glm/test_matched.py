"""Conditional logistic regression, against sums over every choice of cases."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import confdist as cd

SHAPES = [(2, 1), (3, 1), (4, 1), (4, 3), (5, 2), (7, 3), (6, 2), (7, 5), (3, 0), (2, 2), (1, 1)]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rows = [(f"s{i}", j < cases) for i, (size, cases) in enumerate(SHAPES * 2) for j in range(size)]
    frame = pd.DataFrame(rows, columns=["set", "case"]).sample(frac=1, random_state=0)
    a, b, shift = rng.normal(size=(3, len(frame)))
    return frame.assign(a=a + frame.case, b=1000 + b, shift=shift / 3)


def loglik(table, a, b):
    total, etas = 0.0, (a * table.a + b * table.b + table["shift"]).to_numpy()
    for rows in table.groupby("set").indices.values():
        eta, case = etas[rows], table.case.to_numpy()[rows]
        total += eta[case].sum() - np.logaddexp.reduce([*map(sum, combinations(eta, case.sum()))])
    return total


def test_the_likelihood_and_its_derivatives(table):
    fit = cd.glm("case ~ a + b", table, offset="shift", strata="set")
    hat, steps = np.array(list(fit.estimates.values())), 1e-3 * np.eye(2)
    found = optimize.minimize(lambda beta: -loglik(table, *beta), [0, 0], method="Nelder-Mead")
    assert_allclose(hat, found.x, atol=1e-3)
    assert fit.loglik == pytest.approx(loglik(table, *hat))
    signs = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
    hessian = [
        [sum(s * t * loglik(table, *(hat + s * u + t * v)) for s, t in signs) for u in steps]
        for v in steps
    ]
    errors = np.sqrt(np.linalg.inv(np.divide(hessian, -4e-6)).diagonal())
    assert_allclose(list(fit.standard_errors.values()), errors, rtol=1e-4)


def test_draws_keep_each_sets_cases_and_average_to_the_fitted_chances(table):
    fit = cd.glm("case ~ a + b", table, strata="set")
    draws = fit.model.simulate(fit._mle.theta, 8000, np.random.default_rng(1))
    members = pd.get_dummies(table.set).to_numpy(float)
    assert (draws @ members == table.case.to_numpy() @ members).all()
    assert_allclose(draws.mean(axis=0), fit.fitted, atol=0.025)
    assert_allclose((table.case - fit.fitted) @ table[["a", "b"]], 0, atol=1e-6)
    assert_allclose(np.cov((draws @ fit.model.design).T), fit._mle.information[0], atol=0.05)
    tails = fit.coverage("a", ["rstar"], 3000).loc["rstar", ["left", "right"]]
    assert_allclose(tails, 0.025, atol=0.01)


def test_counts_and_weights_stand_for_their_subjects():
    tables = {"set": [1, 1, 2, 2], "x": [1, 0, 1, 0], "y": [3, 1, 6, 2], "n": [4, 4, 9, 7]}
    cells = {"set": tables["set"] * 2, "x": tables["x"] * 2, "y": [1] * 4 + [0] * 4}
    counted = cd.glm("y ~ x", tables, trials="n", strata="set")
    weighted = cd.glm("y ~ x", cells, weights=[3, 1, 6, 2, 1, 3, 3, 5], strata="set")
    assert counted.estimates == pytest.approx(weighted.estimates)
    assert_allclose(counted.fitted, weighted.fitted[:4])
    tea = cd.glm("y ~ x", pd.DataFrame(tables)[:2], trials="n", strata="set")
    assert np.exp(tea.estimates["x"]) == pytest.approx(6.408319658)


def test_a_covariate_seen_only_in_cases_removes_them(table):
    rare = table.case & table.set.isin(["s1", "s4"])
    fit = cd.glm("case ~ a + rare", table.assign(rare=rare * 1), strata="set")
    rest = cd.glm("case ~ a", table[~rare], strata="set")
    assert fit.estimates["rare"] == np.inf
    assert_allclose(*(f.confidence("a", "rstar").interval() for f in (fit, rest)), rtol=1e-5)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("case ~ a + C(set)", {}, "constant within every stratum"),
        ("case ~ 1", {}, "needs a covariate"),
        ("case ~ a", {"link": "probit"}, "binomial logit"),
        ("case ~ a", {"weights": 2}, "whole strata"),
        ("I(3000 * case) ~ a", {"trials": 6000}, "too large to condition"),
    ],
)
def test_what_strata_cannot_do_is_refused(table, formula, options, message):
    with pytest.raises(ValueError, match=message):
        cd.glm(formula, table, strata="set", **options)
