"""Profiles that pass a pole, run along a boundary or repeat, against separate calculations."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import confdist as cd

T = np.arange(1.0, 16)
NEARLY_STRAIGHT = np.array(
    [15, 10.6, 21.6, 23.9, 32.3, 32.7, 42.8, 47.2, 50.6, 52, 58.9, 60.2, 63.2, 73.4, 71.8]
)


def least_squares(columns, y):
    return np.linalg.lstsq(np.column_stack(columns), y)[1][0]


def deviance(fit, squares):
    return len(T) * np.log(squares / len(T) / fit.estimates["sd"] ** 2)


@pytest.mark.parametrize(
    ("curve", "start"),
    [
        (lambda p: p["a"] * (1 - np.exp(-p["rate"] * (T - p["b"]))), {"a": 100, "b": 0}),
        (lambda p: p["a"] + p["b"] * np.exp(-p["rate"] * T), {"a": 100, "b": -100}),
    ],
    ids=["von Bertalanffy", "asymptotic"],
)
def test_a_rate_is_followed_past_0_where_the_asymptote_is_infinite(curve, start):
    start = {**start, "rate": 0.1, "sd": 4}
    fit = cd.fit(lambda p: stats.norm(curve(p), p["sd"]), NEARLY_STRAIGHT, start)
    interval = fit.confidence("rate", "r").interval()
    assert interval.low < 0
    for rate in interval:
        squares = least_squares([np.ones(15), np.exp(-rate * T)], NEARLY_STRAIGHT)
        assert deviance(fit, squares) == pytest.approx(3.8415, abs=0.01)
    assert fit.confidence("rate").interval().low < interval.low


def test_a_profile_runs_along_the_edge_of_the_possible():
    """Richards's curve takes a root of 1 + v·exp(−k(t − m)), which at the limit is 0 for t = 1."""
    y = [0.7, -0.8, 1.5, 9.2, 13.4, 18.3, 28.5, 33.5, 39.3, 43.1, 45, 48.4, 48.4, 48.2, 50.1]

    def shape(k, m, v):
        return (1 + v * np.exp(-k * (T - m))) ** (-1 / v)

    fit = cd.fit(
        lambda p: stats.norm(p["top"] * shape(p["k"], p["m"], p["v"]), p["sd"]),
        y,
        {"top": 45, "k": 0.4, "m": 7, "v": 1, "sd": 3},
    )
    k = fit.confidence("k", "r").interval().low
    on_edge = optimize.minimize_scalar(
        lambda m: least_squares([shape(k, m, (1e-12 - 1) * np.exp(k * (1 - m)))], y), bounds=(4, 7)
    )
    assert deviance(fit, on_edge.fun) == pytest.approx(3.8415, abs=0.01)


def test_a_phase_has_one_piece_and_not_all_its_copies():
    y = [11.5, 10.7, 11.1, 11.3, 10.2, 10.2, 9.4, 9.3, 10.8, 10.1, 10.2, 11.4, 10.1, 10.9, 11.8]
    fit = cd.fit(
        lambda p: stats.norm(p["mean"] + p["size"] * np.cos(np.pi * T / 6 - p["phase"]), p["sd"]),
        y,
        {"mean": 10, "size": 1, "phase": 0, "sd": 0.5},
    )
    (piece,) = fit.confidence("phase", "r").confidence_set()
    assert piece.high - piece.low < np.pi
    for phase in piece:
        squares = least_squares([np.ones(15), np.cos(np.pi * T / 6 - phase)], y)
        assert deviance(fit, squares) == pytest.approx(3.8415, abs=0.01)


def test_two_equal_hills_that_favour_different_observations_are_two_pieces():
    y = [-6.2, -5.9, -6, 6.2, 5.9, 6]
    fit = cd.fit(lambda p: stats.cauchy(p["centre"]), y, {"centre": 5})
    left, right = fit.confidence("centre", "r").confidence_set()
    assert left == pytest.approx((-right.high, -right.low), abs=1e-3)


def test_a_limit_among_fits_that_are_in_doubt_is_that_of_the_built_in_model():
    table = {"x": np.array([1.4, 0.2, -1.5, 0.1, 0.1, -0.6]), "w": np.arange(6) % 2}
    y = [0, 1, 0, 0, 0, 0]
    own = cd.fit(
        lambda p: stats.bernoulli(special.ndtr(p["a"] + p["x"] * table["x"] + p["w"] * table["w"])),
        y,
        {"a": 0, "x": 0, "w": 0},
    )
    built_in = cd.glm("y ~ x + w", {**table, "y": y}, link="probit")
    limits = [fit.confidence("x", "r").interval().low for fit in (own, built_in)]
    assert limits[0] == pytest.approx(limits[1], abs=0.01)


def test_a_ridge_is_never_taken_for_a_peak_in_its_rounding():
    for seed in range(60, 70):
        y = np.random.default_rng(seed).normal(5, 2, 8)
        with pytest.raises(ValueError, match="ridge"):
            cd.fit(lambda p: stats.norm(p["a"] + p["b"], p["sd"]), y, {"a": 1, "b": 2, "sd": 1})


def test_the_top_is_found_beyond_a_pole():
    """The fit heads for a line, at a rate of 0, and the best curve bends the other way."""
    t, y = np.arange(8), np.array([4.23, 6.57, 4.81, 5.22, 3.85, 4.76, 2.86, 2.15])
    fit = cd.fit(
        lambda p: stats.norm(p["a"] + p["b"] * np.exp(-p["rate"] * t), p["sd"]),
        y,
        {"a": 1, "b": 4, "rate": 0.5, "sd": 1},
    )
    best = optimize.minimize_scalar(
        lambda rate: least_squares([np.ones(8), np.exp(-rate * t)], y), bounds=(-2, -0.01)
    )
    assert fit.estimates["rate"] == pytest.approx(best.x, abs=1e-3)
