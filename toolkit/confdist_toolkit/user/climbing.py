"""Find the top of a user's likelihood, and working coordinates in which its units do not matter."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import unit
from confdist._numerics.newton import Optimum, Status
from confdist._numerics.tolerances import SLIGHT
from confdist.likelihood.coordinates import Coordinates
from confdist_toolkit._numerics.pattern_search import principal_bends
from confdist_toolkit.user import summits
from confdist_toolkit.user.numerical import ASIDE, Numerical

#: Most climbs take 2 rounds. A narrow, curved valley takes ten, or 800 calls by least squares.
_ROUNDS, _MOST_CALLS = 16, 1000
#: So many times, a supposed edge may turn out to be a plateau below the top.
_RESTARTS = 4
#: A fit that moves less than this, in standard errors, began in its own coordinates.
_ARRIVED = 1e-3
#: Whitening aims at an information of 1 in every direction, and has succeeded above this.
_WHITENED = 0.1
#: Axes with a larger condition number than this leave a parameter under six digits.
_MAX_CONDITION = 1e10
#: A round that gains less than this is idle. Along a curved valley, each gains more.
_IDLE = 1e-3
#: So many idle rounds can find a scale 1e12 times that of the start.
_IDLE_ROUNDS = 3
#: A higher hill is sought so many standard errors along each axis, unless the data are this many.
_LOOKS, _MANY = np.geomspace(3, 40, 8), 1000
#: It is also sought at these moves of each log from its start, since a bound can be a hill too.
_LOG_LOOKS = np.arange(-10.0, 10)
#: A second hill that is further below the top than this, an r of 4, is of no account.
_LOW_HILL = 8
#: Whitening lengthens an axis at most 10,000 times, and sees no bend below the largest's rounding.
_LEAST_BEND, _ROUNDING = 1e-8, 1e-14
#: Parameters are collinear if the information's rows, of unit length, span less than this.
_COLLINEAR = 1e-7
#: The relative step of a forward difference, at which its two errors are equal.
_FORWARD_STEP = 1e-8


def climb(model: Numerical, curve: Callable[[Array], Array] | None = None) -> None:
    """Centre the coordinates on the maximum, or on a regular point beside a supremum.

    A nonlinear regression gives its `curve`: rows of named values ↦ rows of residuals.
    """
    first, model.top = model.coordinates, None
    starts = [*(_by_least_squares(model, curve) if curve else ()), model.start]
    for _ in range(_RESTARTS):
        top = _highest(model, first, starts)
        if summits.is_a_peak(model, top):
            return model.remember(top)
        free, model.coordinates = model.coordinates.free(top.theta[0]), first
        edge = summits.explore_edge(model, first.working(free), top.loglik[0])
        if edge.higher is None:
            break
        starts = [edge.higher]
    if edge.heading and edge.higher is None:
        model.coordinates, model.heading = first.moved_to(edge.inside), edge.heading
        _whiten(model)
        information = unit(model.expected_information(model.start + np.array([[0], [ASIDE]])))
        if len(free) in np.linalg.matrix_rank(np.nan_to_num(information), tol=_COLLINEAR):
            top.theta[0], top.status[0] = model.coordinates.working(free), Status.EDGE
            return model.remember(top)
    raise ValueError(
        "No convergence: the likelihood has a kink or a ridge at its top, in some of "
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
    used = np.flatnonzero((np.abs(nearby[1:] - nearby[0]) > 0).any(axis=1))
    bounds = np.transpose([(first.range_of(i).low, first.range_of(i).high) for i in used.tolist()])

    def filled(points: Array) -> Array:
        values = np.tile(start, (len(points), 1))
        values[:, used] = points
        return values

    def jacobian(point: Array) -> Array:
        steps = _FORWARD_STEP * np.where(point == 0, 1, np.abs(point))
        table = curve(filled(np.vstack([point, point + np.diag(steps)])))
        return np.nan_to_num(table[1:] - table[0], posinf=0, neginf=0).T / steps

    least = np.inf
    for scale in ("jac", 1.0) if used.size else ():
        found = least_squares(
            lambda point: curve(filled(point[None]))[0],
            start[used],
            jacobian,
            bounds,
            x_scale=scale,
            gtol=None,
            max_nfev=_MOST_CALLS,
        )
        if len(model.y) / 2 * np.log(least / found.cost) > SLIGHT:
            least = found.cost
            yield first.working(first.unbounded(filled(found.x[None])[0]))


def _highest(model: Numerical, first: Coordinates, starts: list[Array]) -> Optimum:
    """The best top from several starts, in the coordinates that it leaves to the model."""
    top, height, best = None, -np.inf, first
    for theta in starts:
        model.coordinates = first.moved_to(theta)
        if found := _ascend(model, height):
            top, height, best = found, found.loglik[0] + SLIGHT, model.coordinates
    if top is None:
        values = zip(first.names, model.coordinates.values(model.start), strict=True)
        reached = ", ".join(f"{name} = {value:.4g}" for name, value in values)
        raise ValueError(
            f"No convergence: the search for the maximum stopped at {reached}. Give a better "
            "start or bounds. The likelihood must be smooth and have a maximum, which it has not "
            "if the model fits the data exactly."
        )
    model.coordinates = best
    return top


def _ascend(model: Numerical, to_beat: float) -> Optimum | None:
    """Fit in ever new coordinates, until a regular fit stays put or several rounds gain nothing."""
    idle, first = 0, model.coordinates
    for _ in range(_ROUNDS):
        height = _whiten(model)
        top = model.fit(model.y[None], model.start[None])
        theta, regular = top.theta[0], top.status[0] == Status.REGULAR
        top.loglik[:] = top.loglik if regular else model.heights(top.theta)
        if not top.loglik[0] > to_beat:
            break
        idle = idle + 1 if top.loglik[0] - height < _IDLE else 0
        if _has_arrived(model, top) if regular else idle >= _IDLE_ROUNDS:
            if (higher := _higher_hill(model, top, first.origin)) is None:
                return top
            theta, regular, idle = higher, False, 0
        # The axes of a plateau, or of one hill, are no guide to another place.
        basis = model.coordinates.basis if regular or idle else first.basis
        model.coordinates = replace(first, origin=model.coordinates.free(theta), basis=basis)
    return None


def _has_arrived(model: Numerical, top: Optimum) -> bool:
    """Whether a regular fit stayed at the origin, in coordinates that suit its differences.

    Along an axis that is far shorter than a standard error, a second difference is mostly
    rounding. So such a fit is whitened again, unless that would make its axes collinear.
    """
    logs, condition = model.coordinates.logs, np.linalg.cond(unit(model.coordinates.basis))
    least = np.linalg.eigvalsh(top.information[0] + logs.T @ logs)[0]
    too_short = (condition / _MAX_CONDITION) ** 2 < least < _WHITENED
    return np.abs(top.theta).max() < _ARRIVED and not too_short


def _higher_hill(model: Numerical, top: Optimum, home: Array) -> Array | None:
    """A higher point along an axis, or along a log around `home`. It also notes any second hill."""
    if len(model.y) > _MANY:
        return None
    coordinates, size = model.coordinates, len(model.start)
    moves = [np.kron(np.append(-_LOOKS, _LOOKS)[:, None], np.eye(size))]
    gaps, alone = home - coordinates.free(top.theta[0]), coordinates.single_moves
    moves += [np.outer(gaps[index] + _LOG_LOOKS, alone[index]) for index in coordinates.ranges]
    others = top.theta + np.vstack(moves)
    rises = model.heights(others) - top.loglik
    rays = rises[: len(moves[0])].reshape(2, -1, size)
    second = (np.diff(rays, axis=1) > SLIGHT) & (rays[:, 1:] > -_LOW_HILL)
    model.several_hills |= bool(second.any())
    return others[rises.argmax()] if rises.max() > SLIGHT else None


def _whiten(model: Numerical) -> float:
    """Make the information the identity at the origin, and return the log-likelihood there."""
    height, _, information = model.evaluate(model.start[None], model.y[None])
    (bends,), (axes,), (due,) = principal_bends(information, height)
    # No unit step may change a bounded parameter's log or logit by more than 1.
    logs = model.coordinates.logs
    bends, axes = np.linalg.eigh(axes * (bends / due) @ axes.T + logs.T @ logs)
    root = axes / np.sqrt(bends.clip(_LEAST_BEND + _ROUNDING * bends.max())) @ axes.T
    model.coordinates = replace(model.coordinates, basis=model.coordinates.basis @ root)
    return height[0]
