"""Find the maximum of a user's likelihood, and coordinates in which its units do not matter.

The point reached may be a regular maximum, a supremum at a bound or at infinity, or a kink or a
ridge. Profile fits at fixed distances tell which, wherever the search happened to stop.
"""

from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from confdist._numerics.arrays import Array, Mask, Rows
from confdist._numerics.linalg import dot, unit
from confdist._numerics.newton import Optimum, Status
from confdist._numerics.tolerances import SLIGHT, UNIT_ROUNDING
from confdist.likelihood.coordinates import Coordinates
from confdist_toolkit._numerics.pattern_search import pattern_search, principal_bends
from confdist_toolkit.user.numerical import ASIDE, Numerical

#: Most searches take 2 rounds. A narrow, curved valley takes ten, or 800 calls by least squares.
_ROUNDS, _MOST_CALLS = 16, 1000
#: Another maximum is sought these many standard errors along each axis, in data up to this size.
_DISTANCES, _MANY = np.geomspace(3, 40, 8), 1000
#: It is also sought at these moves of each bounded parameter's log, since it may lie on a bound.
_LOG_MOVES = np.arange(-10.0, 10)
#: Whitening takes a curvature as at least the first of these, plus the second times the largest.
_LEAST_BEND, _BEND_ROUNDING = 1e-8, 1e-14
#: This many standard errors from a regular maximum, a profile has fallen as the information says,
#: to within this factor. At a kink it has fallen a tenth as far, and along a ridge not at all.
_BESIDE, _FACTOR = 0.05, 2
#: A parameter is held this far past the maximum and the start, in logs or in the start's size.
_BEYOND = 3


def find_maximum(model: Numerical, curve: Callable[[Array], Array] | None = None) -> None:
    """Centre the coordinates on the maximum, or on a regular point beside a supremum.

    A nonlinear regression gives its `curve`: rows of named values ↦ rows of residuals.
    """
    first, model.peak = model.coordinates, None
    starts = [*(_by_least_squares(model, curve) if curve else ()), model.start]
    # A supposed supremum may prove to be a lower plateau. The search then starts again.
    for _ in range(4):
        peak = _highest(model, first, starts)
        if _is_regular(model, peak):
            return model.remember(peak)
        free, model.coordinates = model.coordinates.free(peak.theta[0]), first
        theta, height = first.working(free), peak.loglik[0]
        far = _far_profiles(model, theta)
        level = model.heights(far).reshape(2, 2, -1).max(axis=0) > height - SLIGHT
        if not (loose := level.any(axis=0)).any():
            break
        pulled = _penalised_fits(model, theta, loose)
        # An edge may be only a plateau that one long step has reached, or a pole before the top.
        rivals = _searched(model, np.vstack([pulled, far]))
        if (heights := model.heights(rivals)).max() > height + SLIGHT:
            starts = [rivals[heights.argmax()]]
            continue
        if not _centre_beside_edge(model, pulled, height):
            break
        # Each loose estimate is heading for a bound, ±∞, or NaN if any value will do.
        ends = replace(first, origin=np.inf * ([-1, 1] @ level)).named(model.start)
        model.heading = dict(compress(ends.items(), loose))
        peak.theta[0], peak.status[0] = model.coordinates.working(free), Status.EDGE
        return model.remember(peak)
    raise ValueError(
        "No convergence: the likelihood has a kink or a ridge at its peak, in some of "
        f"{', '.join(map(repr, first.names))}. It must be smooth, with no collinear "
        "parameters. Simplify the model, or try another start."
    )


def _by_least_squares(model: Numerical, curve: Callable[[Array], Array]) -> Iterator[Array]:
    """Where SciPy's trust regions lead from the start, with and without scaling.

    They follow a narrow valley further than Newton's method, and pass more of the lesser peaks.
    """
    first, axes = model.coordinates, np.eye(len(model.start))
    start = first.values(model.start)
    nearby = curve(first.values(ASIDE * (1 + np.vstack([model.start, axes]))))
    used = (np.abs(nearby[1:] - nearby[0]) > 0).any(axis=1)
    bounds = np.transpose([astuple(first.range_of(i)) for i in range(len(used))])[:, used]

    def filled(points: Array) -> Array:
        return np.where(used, np.atleast_2d(points) @ axes[used], start)

    def jacobian(point: Array) -> Array:
        # At this relative step, a forward difference's two errors are equal.
        steps = 1e-8 * np.where(point == 0, 1, np.abs(point))
        table = curve(filled(np.vstack([point, point + np.diag(steps)])))
        return np.nan_to_num(table[1:] - table[0], posinf=0, neginf=0).T / steps

    search = partial(least_squares, lambda x: curve(filled(x))[0], start[used], jacobian, bounds)
    least = np.inf
    for scale in ("jac", 1.0) if used.any() else ():
        found = search(x_scale=scale, gtol=None, max_nfev=_MOST_CALLS)
        if len(model.y) / 2 * np.log(least / found.cost) > SLIGHT:
            least = found.cost
            yield first.working(first.unbounded(filled(found.x)[0]))


def _highest(model: Numerical, first: Coordinates, starts: list[Array]) -> Optimum:
    """The best maximum from several starts. The model is left in that one's coordinates."""
    peak, height, best = None, -np.inf, first
    for theta in starts:
        model.coordinates = replace(first, origin=first.free(theta))
        if found := _ascend(model, height):
            peak, height, best = found, found.loglik[0] + SLIGHT, model.coordinates
    if peak is None:
        values = model.coordinates.named(model.start).items()
        reached = ", ".join(f"{name} = {value:.4g}" for name, value in values)
        raise ValueError(
            f"No convergence: the search for the maximum stopped at {reached}. Give a better "
            "start or bounds. The likelihood must be smooth and have a maximum, which it has not "
            "if the model fits the data exactly."
        )
    model.coordinates = best
    return peak


def _ascend(model: Numerical, to_beat: float) -> Optimum | None:
    """Fit in ever new coordinates, until a regular fit stays put or several rounds gain nothing."""
    idle, first = 0, model.coordinates
    for _ in range(_ROUNDS):
        height = _whiten(model)
        peak = model.fit(model.y[None], model.start[None])
        theta, regular = peak.theta[0], peak.status[0] == Status.REGULAR
        peak.loglik[:] = peak.loglik if regular else model.heights(peak.theta)
        if not peak.loglik[0] > to_beat:
            break
        # A round that gains next to nothing is idle. Along a curved valley, each gains more.
        idle = idle + 1 if peak.loglik[0] - height < 1e-3 else 0
        # Three idle rounds can find a scale 1e12 times that of the start.
        if _has_arrived(model, peak) if regular else idle >= 3:
            if (higher := _higher_point(model, peak, first.origin)) is None:
                return peak
            theta, regular, idle = higher, False, 0
        # The axes at a plateau, or at one maximum, are no guide to another place.
        basis = model.coordinates.basis if regular or idle else first.basis
        model.coordinates = replace(first, origin=model.coordinates.free(theta), basis=basis)
    return None


def _has_arrived(model: Numerical, peak: Optimum) -> bool:
    """Whether a regular fit stayed at the origin, in coordinates that suit its differences.

    Along an axis that is far shorter than a standard error, a second difference is mostly
    rounding. So such a fit is whitened again, unless that would make its axes collinear.
    """
    logs, condition = model.logs(), np.linalg.cond(unit(model.coordinates.basis))
    least = np.linalg.eigvalsh(peak.information[0] + logs.T @ logs)[0]
    # Whitening aims at an information of 1. A condition number of 1e10 leaves six digits.
    too_short = (condition / 1e10) ** 2 < least < 0.1
    return np.abs(peak.theta).max() < 1e-3 and not too_short


def _higher_point(model: Numerical, peak: Optimum, home: Array) -> Array | None:
    """A higher point along an axis, or along a log around `home`. It notes any second maximum."""
    if len(model.y) > _MANY:
        return None
    coordinates, size = model.coordinates, len(model.start)
    moves = [np.kron(np.append(-_DISTANCES, _DISTANCES)[:, None], np.eye(size))]
    gaps, alone = home - coordinates.free(peak.theta[0]), np.linalg.inv(coordinates.basis).T
    moves += [np.outer(gaps[index] + _LOG_MOVES, alone[index]) for index in coordinates.ranges]
    others = peak.theta + np.vstack(moves)
    rises = model.heights(others) - peak.loglik
    rays = rises[: len(moves[0])].reshape(2, -1, size)
    # A second maximum is ignored if it is lower by 8, which is an r of 4.
    second = (np.diff(rays, axis=1) > SLIGHT) & (rays[:, 1:] > -8)
    model.multimodal |= bool(second.any())
    return others[rises.argmax()] if rises.max() > SLIGHT else None


def _whiten(model: Numerical) -> float:
    """Make the information the identity at the origin, and return the log-likelihood there."""
    height, _, information = model.evaluate(model.start[None], model.y[None])
    (bends,), (axes,), (due,) = principal_bends(information, height)
    # No unit step may change a bounded parameter's log or logit by more than 1.
    logs = model.logs()
    bends, axes = np.linalg.eigh(axes * (bends / due) @ axes.T + logs.T @ logs)
    root = axes / np.sqrt(bends.clip(_LEAST_BEND + _BEND_ROUNDING * bends.max())) @ axes.T
    model.coordinates = replace(model.coordinates, basis=model.coordinates.basis @ root)
    return height[0]


def _is_regular(model: Numerical, peak: Optimum) -> bool:
    """Whether each parameter's profile falls as the information says."""
    if peak.status[0] != Status.REGULAR:
        return False
    normals = unit(np.vstack([model.coordinates.basis, -model.coordinates.basis]))
    moves = unit(np.linalg.solve(peak.information[0], normals.T).T)
    bends = dot(moves @ peak.information[0], moves)
    lengths = _BESIDE / np.sqrt(np.maximum(bends, 1))
    beside, expected = peak.theta + moves * lengths[:, None], bends * lengths**2 / 2

    def as_expected(points: Array) -> bool:
        shares = (peak.loglik - model.heights(points)) / expected
        return bool(((shares > 1 / _FACTOR) & (shares < _FACTOR)).all())

    # So small a share of the log-likelihood may be only rounding.
    if (expected < 1e-12 * (1 + np.abs(peak.loglik))).any():
        return False
    # A straight move leaves a curved valley, so a fall that looks wrong is taken again.
    return as_expected(beside) or as_expected(_searched(model, beside, normals))


def _centre_beside_edge(model: Numerical, pulled: Array, height: float) -> bool:
    """Centre on the most penalised fit within 1 of the supremum. It is false on a ridge."""
    heights = model.heights(pulled)
    inside = pulled[np.argmax(heights >= min(height - 1, heights.max()))]
    model.coordinates = replace(model.coordinates, origin=model.coordinates.free(inside))
    _whiten(model)
    information = unit(model.expected_information(model.start + np.array([[0], [ASIDE]])))
    return len(inside) in np.linalg.matrix_rank(np.nan_to_num(information), tol=UNIT_ROUNDING)


def _far_profiles(model: Numerical, theta: Array) -> Array:
    """Fits with each parameter held far below, then far above; all twice, from two starts."""
    # An unbounded parameter is also doubled, but a log goes no further than `_BEYOND`.
    in_logs = np.abs(model.logs()).sum(axis=0)
    room = np.minimum(np.abs(theta) + _BEYOND, _BEYOND / in_logs)
    held = np.append(np.minimum(theta - room, -_BEYOND), np.maximum(theta + room, _BEYOND))
    normals = np.tile(np.eye(len(theta)), (2, 1))
    # The others stay as they are, or else follow the line from the start through the peak.
    along = np.nan_to_num(held / np.tile(theta, 2)).clip(0, 2)[:, None] * theta
    starts = [np.where(normals, held[:, None], others) for others in (theta, along)]
    return _searched(model, np.vstack(starts), np.tile(normals, (2, 1)))


def _penalised_fits(model: Numerical, theta: Array, loose: Mask) -> Array:
    """Fits with a penalty on moving the `loose` parameters from their start, at each weight."""
    # The weights run from one that fixes a parameter to a slight one.
    pulls = np.outer(np.geomspace(1e16, 1, 17), loose / (1 + np.abs(theta)) ** 2)
    return _searched(model, np.where(pulls, 0, theta), pulls=pulls)


def _searched(model: Numerical, starts: Array, normals: Any = None, pulls: Any = None) -> Array:
    """The highest point from each start: on its plane across any normal, and with any penalty."""

    def heights(points: Array, rows: Rows) -> Array:
        penalty = 0 if pulls is None else dot(points**2, pulls[rows, None]) / 2
        return model.loglik(points, model.y[None]) - penalty

    return pattern_search(heights, starts, model.logs(), normals)[0]
