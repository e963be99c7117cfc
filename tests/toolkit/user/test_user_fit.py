"""Every way of writing a model gives one answer, and a model that cannot be trusted is refused."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import confdist as cd
from confdist._numerics.balanced import Balanced
from confdist_toolkit.user.chain_rule import Chained
from confdist_toolkit.user.numerical import Numerical

X = np.arange(10.0)
Y = np.array([2.3, 1.5, 2.5, 3.8, 3.1, 5.1, 4.1, 5.3, 2.4, 6.1])
START = {"a": 0, "b": 0, "s": 1}
DESIGN = np.column_stack([np.ones(10), X])


def line(p):
    return stats.norm(p["a"] + p["b"] * X, p["s"])


def terms(p, y):
    return -np.log(p["s"]) - ((y - p["a"] - p["b"] * X) / p["s"]) ** 2 / 2


def draw(p, rng):
    return rng.normal(p["a"] + p["b"] * X, p["s"])


SPELLINGS = {
    "columns": line,
    "rows": lambda p: stats.norm(DESIGN @ [p["a"], p["b"]], p["s"]),
    "series": lambda p: stats.norm(p["a"] + p["b"] * pd.Series(X), scale=p["s"]),
    "log-linear scale": lambda p: stats.norm(p["a"] + p["b"] * X, np.exp(p["s"])),
    "nonlinear": lambda p: stats.norm(np.sinh(p["a"]) + p["b"] * X, np.sqrt(p["s"])),
    "newer class": lambda p: stats.Normal(mu=p["a"] + p["b"] * X, sigma=p["s"]),
    "transformed": lambda p: stats.Normal(mu=0, sigma=p["s"]) + (p["a"] + p["b"] * X),
    "math": lambda p: stats.norm(p["a"] + p["b"] * X, math.exp(p["s"])),
    "mixes its rows": lambda p: stats.norm(np.mean(p["a"]) + p["b"] * X, p["s"]),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_gives_the_built_in_interval(spelling):
    fit = cd.fit(SPELLINGS[spelling], Y, START)
    right = cd.glm("y ~ x", {"x": X, "y": Y}, "gaussian").confidence("x", "rstar").interval()
    assert_allclose(fit.confidence("b", "rstar").interval(), right, rtol=1e-5)
    slow = any("one parameter value at a time" in note for note in fit.notes)
    assert slow == (spelling in ("math", "mixes its rows"))


@pytest.mark.parametrize(
    "model",
    [
        lambda p: stats.t(3 + np.exp(p["c"]), p["a"] + p["b"] * X, p["s"]),
        lambda p: stats.gamma(np.exp(p["c"] * X / 9), scale=np.exp(p["a"] + p["b"] * X) / p["s"]),
        lambda p: stats.skewnorm(p["c"], p["a"] + p["b"] * X, p["s"] * np.exp(p["c"] * X / 30)),
    ],
)
@pytest.mark.parametrize("observed", [None, X % 3 > 0])
def test_the_chain_rule_equals_plain_differences(model, observed, monkeypatch):
    monkeypatch.setattr(
        "confdist_toolkit.user.user_fit.find_maximum", lambda engine, _: engine.remember(None)
    )
    monkeypatch.setattr("confdist_toolkit.user.user_fit.UserFit", lambda engine, *_: engine)
    engine = cd.fit(model, Y, {"a": 1, "b": 0.1, "c": 0.5, "s": 2}, observed=observed)
    assert isinstance(engine.law, Chained)
    theta = np.random.default_rng(0).normal(size=(3, 4)) / 10
    with np.errstate(all="ignore"):
        found = engine.evaluate(theta, engine.y[None])
        monkeypatch.setattr(type(engine), "derivatives", Numerical.derivatives)
        plain = engine.evaluate(theta, engine.y[None])
    for ours, theirs in zip(found, plain, strict=True):
        assert_allclose(ours, theirs, atol=1e-4 * np.abs(theirs).max())


@pytest.mark.parametrize("wild", [np.nan, np.inf, -1e300, 1e4])
@pytest.mark.parametrize(
    "model",
    [
        line,
        terms,
        SPELLINGS["nonlinear"],
        lambda p: stats.t(4, p["a"] + p["b"] * X + p["s"] * X**2),
    ],
)
def test_a_wild_row_leaves_the_others_alone(model, wild):
    engine = cd.fit(model, Y, START).model
    theta = np.array([[wild] * 3, [0.3, -1, 0.5], [1, 0, 2]])
    with np.errstate(all="ignore"):
        together, alone = (engine.evaluate(rows, Y[None]) for rows in (theta, theta[1:]))
    for found, right in zip(together, alone, strict=True):
        assert_allclose(found[1:], right, atol=1e-7)


def test_a_clipped_line_is_not_taken_for_a_straight_one():
    fit = cd.fit(lambda p: stats.norm(np.minimum(p["a"] + p["b"] * X, 4.6), p["s"]), Y, START)
    a, b, s = fit.estimates.values()
    assert s == pytest.approx(np.sqrt(np.mean((Y - np.minimum(a + b * X, 4.6)) ** 2)))
    assert a + 9 * b > 4.6


def test_a_bend_that_lies_only_near_the_estimate_is_noticed():
    def mean(a):
        return a + np.exp(-((a - 503) ** 2)) / 2

    fit = cd.fit(lambda p: stats.norm(mean(p["a"])), 500 + Y, {"a": 1})
    assert mean(fit.estimates["a"]) == pytest.approx(500 + Y.mean(), abs=1e-6)


def test_missing_and_masked_values_are_left_out():
    x = np.where(X == 2, np.nan, X)
    y = np.ma.masked_equal(np.where(X == 5, -999, Y), -999)
    kept = ~np.isin(X, [2, 5])
    right = cd.glm("y ~ x", {"x": X[kept], "y": Y[kept]}, "gaussian").confidence("x", "rstar")
    for scale in (lambda s: s, math.exp):
        fit = cd.fit(lambda p, f=scale: stats.norm(p["a"] + p["b"] * x, f(p["s"])), y, START)
        assert "2 of 10" in fit.notes[0]
        assert_allclose(fit.confidence("b", "rstar").interval(), right.interval(), rtol=1e-5)


def by_matrix(x, p):
    return pd.DataFrame({"one": 1, "x": x}) @ [p["a"], p["b"]]


OF_A_COVARIATE = {
    "classic": lambda x: lambda p: stats.norm(p["a"] + p["b"] * x, p["s"]),
    "newer class": lambda x: lambda p: stats.Normal(mu=x * p["b"] + p["a"], sigma=p["s"]),
    "shifted": lambda x: lambda p: stats.Normal(mu=p["a"], sigma=p["s"]) + p["b"] * x,
    "where": lambda x: lambda p: stats.norm(p["a"] + np.where(X > 0, p["b"] * x, 0), p["s"]),
    "matrix": lambda x: lambda p: stats.Normal(mu=by_matrix(x, p), sigma=p["s"]),
}


@pytest.mark.parametrize("spelling", OF_A_COVARIATE)
def test_a_covariate_in_another_order_is_refused(spelling):
    with pytest.raises(ValueError, match="another index than y"):
        cd.fit(OF_A_COVARIATE[spelling](pd.Series(X)), pd.Series(Y).sort_values(), START)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("spelling", sorted(OF_A_COVARIATE.keys() - {"matrix"}))
def test_a_row_without_its_covariate_is_left_out(spelling, masked):
    x = np.ma.masked_equal(np.where(X == 4, -999, X), -999)
    fit = cd.fit(OF_A_COVARIATE[spelling](x if masked else x.filled(np.nan)), Y, START)
    assert fit.estimates["b"] == pytest.approx(np.polyfit(X[X != 4], Y[X != 4], 1)[0])
    assert fit.notes == ["Missing values: 1 of 10 rows left out."]


def test_a_missing_value_that_is_not_needed_costs_no_row():
    fit = cd.fit(OF_A_COVARIATE["where"](np.where(X > 0, X, np.nan)), Y, START)
    assert fit.estimates["b"] == pytest.approx(np.polyfit(X, Y, 1)[0])


@pytest.mark.parametrize(
    ("x", "message"), [(pd.Series(X)[::-1], "another index"), (np.ma.masked_equal(X, 4), "masked")]
)
def test_a_log_likelihood_does_not_misread_its_covariate(x, message):
    with pytest.raises(ValueError, match=message):
        cd.fit(lambda p, y: -((y - p["b"] * x) ** 2), pd.Series(Y), {"b": 0})


@pytest.mark.parametrize(("unit", "origin"), [(1e5, 0), (1e12, 0), (100, 1e6)])
@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_covariates_units_do_not_matter(family, unit, origin):
    counts = np.round(3 * Y)

    def model(p):
        eta = p["a"] + p["b"] * (origin + unit * X)
        return (
            stats.poisson(np.exp(eta))
            if family == "poisson"
            else stats.binom(25, special.expit(eta))
        )

    trials = None if family == "poisson" else 25
    right = cd.glm_arrays(DESIGN, counts, family, trials=trials).confidence("x1", "rstar")
    found = cd.fit(model, counts, {"a": 0, "b": 0}).confidence("b", "rstar")
    assert_allclose(unit * np.array(found.interval()), right.interval(), rtol=1e-4)


@pytest.mark.parametrize("first", [5, pytest.param(6, marks=pytest.mark.slow)])
def test_a_fixed_truncation_is_not_a_moving_support(first):
    y = np.array([0.001, 3.4, 4.0, 4.4, 5.2, 5.9, 6.3, 7.7, 8.1, 9.6])

    def model(p):
        return stats.truncnorm(-p["m"] / p["s"], np.inf, p["m"], p["s"])

    fit = cd.fit(model, y, {"m": first, "s": 2})
    # In an exponential family the fitted moments are the sample's.
    assert_allclose(model(fit.estimates).stats(), [y.mean(), y.var()], rtol=1e-6)
    assert_allclose(*(fit.confidence("m", m).interval().high for m in ("r", "rstar")), rtol=0.05)


def test_a_bare_log_likelihood_gives_r_and_no_more():
    bare, whole = cd.fit(terms, Y, START), cd.fit(line, Y, START)
    for method in ("wald", "r"):
        assert_allclose(*(fit.confidence("b", method).interval() for fit in (bare, whole)), 1e-5)
    for method in (None, "rstar", "simulated"):
        with pytest.raises(ValueError, match='method="r"'):
            bare.confidence("b", method)
    assert not bare.notes
    assert "at a time" in cd.fit(lambda p, y: terms(p, y).sum(), Y, START).notes[0]


def test_the_simulation_error_of_rstar_is_the_spread_over_seeds():
    def loglik(p, y):
        return -np.log(p["s"]) - 2.5 * np.log(4 + ((y - p["a"]) / p["s"]) ** 2)

    def simulate(p, rng):
        return p["a"] + p["s"] * rng.standard_t(4, 10)

    results = [
        cd.fit(
            loglik, Y, {"a": 0, "s": 1}, simulate=simulate, simulations=400, rng=seed
        ).confidence("a", "rstar")
        for seed in range(12)
    ]
    spread = np.std([H.interval() for H in results], axis=0, ddof=1)
    shown = np.mean([H.simulation_error() for H in results], axis=0)
    assert np.abs(np.log(shown / spread)).max() < np.log(2)


def test_a_simulator_must_use_its_generator():
    with pytest.raises(ValueError, match="from its rng"):
        cd.fit(terms, Y, START, simulate=lambda p, rng: draw(p, np.random.default_rng()))


def test_outcomes_have_their_chances():
    fit = cd.fit(lambda p: stats.binom([2, 3], p["p"], loc=1), [2, 2], {"p": 0.5})
    data, chances = fit.model.outcomes(fit._mle.theta[0], 100)
    assert len(data) == 12
    assert_allclose(chances, stats.binom.pmf(data - 1, [2, 3], 0.4).prod(axis=1), rtol=1e-6)
    assert fit.model.outcomes(fit._mle.theta[0], 11) is None


@pytest.mark.parametrize("later", [X / 10, X[:5], None])
@pytest.mark.parametrize("reader", ["distribution", "log-likelihood", "simulator"])
def test_a_variable_that_changes_after_the_fit(reader, later):
    x = X
    fit = {
        "distribution": lambda: cd.fit(lambda p: stats.norm(p["a"] + p["b"] * x, p["s"]), Y, START),
        "log-likelihood": lambda: cd.fit(lambda p, y: terms(p, y + p["b"] * (X - x)), Y, START),
        "simulator": lambda: cd.fit(
            terms, Y, START, simulate=lambda p, rng: rng.normal(p["a"] + p["b"] * x, p["s"])
        ),
    }[reader]()
    H = fit.confidence("b", "r")
    before, x = H.interval(0.9), later
    for ask in (lambda: fit.confidence("b", "r"), lambda: H.interval(0.99)):
        with pytest.raises(ValueError, match="has changed since the fit"):
            ask()
    x = X
    assert H.interval(0.9) == before


def test_fits_and_their_results_pickle():
    errors = stats.truncate(stats.Normal(mu=1, sigma=3), -20, 20)
    fits = [
        cd.fit(lambda p: stats.t(4, p["a"] + p["b"] * X, p["s"]), Y, START, observed=X < 9),
        cd.fit(lambda p, y: terms(p, y), Y, START, simulate=draw, simulations=100),
        cd.fit(lambda p, y: errors.logpdf(y - p["b"]), Y, {"b": 0}),
    ]
    for fit in fits:
        H = fit.confidence("b", "rstar" if fit.model.has_phi else "r")
        copy, result = pickle.loads(pickle.dumps((fit, H)))
        assert_allclose(copy.confidence("b", H.method).interval(), H.interval())
        assert_allclose(result.interval(0.8), H.interval(0.8))


def test_a_simulators_rows_are_independent_within_one_data_set():
    def simulate(p, rng):
        return rng.normal(p["mean"], 1, (6, 2))

    y = simulate({"mean": 0}, np.random.default_rng(0))
    fit = cd.fit(lambda p, y: -((y - p["mean"]) ** 2) / 2, y, {"mean": 0}, simulate=simulate)
    # As many data sets as each has rows, for which a balanced generator would mirror the rows.
    draws = fit.model.simulate(fit.model.start[None], 6, Balanced(6, y.size, 0))
    assert (np.abs(draws.mean(axis=1) - y.mean()) > 1e-4).all()


@pytest.mark.parametrize("level", [0, 8], ids=["few counts", "too many for a table"])
def test_simulated_counts_are_scipys_quantiles(level):
    def model(p):
        return stats.poisson(np.exp(level + p["b"] * X), loc=2)

    fit = cd.fit(model, model({"b": 0.3}).ppf(0.4), {"b": 0.2})
    draws = fit.model.simulate(fit._mle.theta, 50, np.random.default_rng(0))
    assert (draws == model(fit.estimates).ppf(np.random.default_rng(0).random((50, 10)))).all()
