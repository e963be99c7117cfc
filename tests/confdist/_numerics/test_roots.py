import numpy as np
import pytest
from scipy.optimize.elementwise import find_root

from confdist._numerics.roots import find_roots


def solve(g, targets, low, high, **options):
    """The roots of g = targets, and the points of each call."""
    targets, calls = np.asarray(targets, dtype=float), []

    def f(x, rows):
        calls.append(x.copy())
        return g(x) - targets[rows]

    ends = [g(np.full(len(targets), float(end))) - targets for end in (low, high)]
    return find_roots(f, low, high, *ends, **options), calls


@pytest.mark.parametrize("g", [np.sinh, np.arctan, lambda x: x**3 + x, np.expm1])
def test_agrees_with_scipy_in_as_few_evaluations(g):
    targets = g(np.random.default_rng(0).uniform(-4, 4, 200))
    roots, calls = solve(g, targets, -5, 5, ftol=1e-13)
    expected = find_root(lambda x, target: g(x) - target, (-5, 5), args=(targets,))
    np.testing.assert_allclose(roots, expected.x, atol=1e-10)
    assert sum(map(len, calls)) <= expected.nfev.sum()


def test_nearly_linear_functions_take_few_evaluations():
    assert len(solve(lambda x: 2 * x, [0.3], -1, 1)[1]) == 1
    assert len(solve(lambda x: x + 0.05 * x**2, np.linspace(0.1, 0.9, 9), 0, 1)[1]) <= 4


def test_starts_at_the_guess_and_drops_solved_rows():
    roots, calls = solve(np.exp, [1.0, 5.0], -3, 3, guess=[0.0, 1.0])
    np.testing.assert_allclose(roots, [0, np.log(5)])
    assert calls[0].tolist() == [0, 1]
    assert len(calls[1]) == 1


@pytest.mark.parametrize("jump", [0.3, 0.0, -1e-200, 7e250])
@pytest.mark.parametrize("size", [1.0, np.inf])
def test_returns_the_upper_side_of_a_jump(jump, size):
    (root,), _ = solve(lambda x: np.where(x >= jump, size, -size), [0], -1e300, 1e300)
    assert jump <= root <= jump + 1e-15 * abs(jump) + 1e-307


def test_crosses_flat_stretches():
    roots, _ = solve(lambda x: np.clip(x - 700, -1, 1), [-0.5, 0.99], -1e6, 1e6)
    np.testing.assert_allclose(roots, [699.5, 700.99])


def test_a_failed_row_does_not_spoil_the_others():
    roots = find_roots(lambda x, rows: np.where(rows == 0, np.nan, x), [-1, -1], 2, -1, 2)
    np.testing.assert_allclose(roots, [np.nan, 0], atol=1e-10)


def test_a_row_without_a_sign_change_gives_the_nearer_end():
    assert solve(lambda x: x, [-9, 9], 0, 1)[0].tolist() == [0, 1]
