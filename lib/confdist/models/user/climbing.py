"""Find the top of a user's likelihood, and working coordinates in which its units do not matter."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import dot, keep_freed_memory, unit
from confdist._numerics.newton import Optimum, Status, maximise
from confdist.likelihood.charts import Range
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Linear
from confdist.models.user.numerical import ASIDE, SLIGHT, Numerical

# Most climbs take 2 rounds. A narrow, curved valley takes ten, or 800 calls by least squares.
_ROUNDS, _MOST_CALLS = 16, 1000
# With more data than this, a look 40 standard errors away would see no other hill.
_MANY = 1000


def climb(model: Numerical, curve: Callable[[Array], Array] | None = None) -> None:
    """Centre the coordinates on the maximum, or on a regular point beside a supremum.

    A nonlinear regression gives its `curve`: rows of named values ↦ rows of residuals.
    """
    keep_freed_memory()
    first = best = model.coordinates
    model.top = None
    model.fence_off_rounding()
    top, height = None, -np.inf
    for theta in [*(_by_least_squares(model, curve) if curve else ()), model.start]:
        model.coordinates = replace(first, origin=first.free(theta))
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
    model.top = top if _is_a_peak(model, top) else _settle_at_edge(model, top, first)
    model.remember()


def _by_least_squares(model: Numerical, curve: Callable[[Array], Array]) -> Iterator[Array]:
    """Where SciPy's trust regions lead from the start, with and without scaling.

    They follow a narrow valley further than Newton's method, and pass more of the lesser peaks.
    """
    first, axes = model.coordinates, np.eye(len(model.start))
    start = first.values(model.start)
    nearby = curve(first.values(ASIDE * (1 + np.vstack([model.start, axes]))))
    used = np.flatnonzero((np.abs(nearby[1:] - nearby[0]) > 0).any(axis=1))
    ranges = [first.ranges.get(i, Range()) for i in used.tolist()]

    def residuals(points: Array) -> Array:
        values = np.tile(start, (len(points), 1))
        values[:, used] = points
        return curve(values)

    def jacobian(point: Array) -> Array:
        steps = 1e-8 * np.where(point == 0, 1, np.abs(point))
        table = residuals(np.vstack([point, point + np.diag(steps)]))
        return np.nan_to_num(table[1:] - table[0], posinf=0, neginf=0).T / steps

    least = np.inf
    for scale in ("jac", 1.0) if used.size else ():
        found = least_squares(
            lambda point: residuals(point[None])[0],
            start[used],
            jacobian,
            ([each.low for each in ranges], [each.high for each in ranges]),
            x_scale=scale,
            gtol=None,
            max_nfev=_MOST_CALLS,
        )
        if 2 * found.cost < 0.999 * least:
            values, least = start.copy(), 2 * found.cost
            values[used] = found.x
            # Now bring the spread, which least squares left alone, to the right magnitude.
            moves = np.kron(np.arange(-40, 40, 0.5)[:, None], np.delete(axes, used, axis=0))
            points = first.working(first.unbounded(values)) + np.vstack([model.start, moves])
            yield points[model.heights(points).argmax()]


def _ascend(model: Numerical, to_beat: float) -> Optimum | None:
    """Newton's method, in coordinates that are renewed until it has no further to go."""
    for _ in range(_ROUNDS):
        height = _whiten(model)
        top = model.fit(model.y[None], model.start[None])
        theta, regular = top.theta[0], top.status[0] == Status.REGULAR
        if to_beat > -np.inf and not model.heights(top.theta)[0] > to_beat:
            break
        if np.abs(theta).max() < 1e-3 if regular else top.loglik[0] - height < SLIGHT:
            if regular and len(model.y) > _MANY:
                return top
            if (theta := _higher_hill(model, top)) is None:
                return top
        if not (np.isfinite(theta).all() and theta.any()):
            break
        model.coordinates = replace(model.coordinates, origin=model.coordinates.free(theta))
    return None


def _higher_hill(model: Numerical, top: Optimum) -> Any:
    """A higher point along one of the axes, or None. It also notes any second hill."""
    theta = top.theta[0]
    distances = np.geomspace(3, 40, 8 if top.status[0] == Status.REGULAR else 40)
    others = theta + np.kron(np.append(-distances, distances)[:, None], np.eye(len(theta)))
    rises = model.heights(others) - top.loglik
    rays = rises.reshape(2, -1, len(theta))
    model.several_hills |= bool(((np.diff(rays, axis=1) > SLIGHT) & (rays[:, 1:] > -8)).any())
    return others[rises.argmax()] if rises.max() > SLIGHT else None


def _whiten(model: Numerical) -> float:
    """Make the information the identity at the origin, and return the log-likelihood there."""
    (height,), _, (information,) = model.evaluate(model.start[None], model.y[None])
    if np.isfinite(information).all() and np.isfinite(height):
        # No unit step may change a bounded parameter's log or logit by more than 1.
        bounded = model.coordinates.basis[list(model.coordinates.ranges)]
        bends, axes = np.linalg.eigh(information / max(1, 1e-4 * abs(height)))
        bends, axes = np.linalg.eigh(axes * np.abs(bends) @ axes.T + bounded.T @ bounded)
        root = axes / np.sqrt(bends.clip(1e-8 + 1e-14 * bends.max())) @ axes.T
        model.coordinates = replace(model.coordinates, basis=model.coordinates.basis @ root)
    return height


def _fall(model: Numerical, top: Optimum, move: Array, normal: Array) -> float:
    """How far the likelihood falls with a move from the top, on maximising across `normal`."""
    held, start = Linear("", np.append(normal, 0)), top.theta + move
    found = model.fit_at(model.y[None], start, held, held.value(start))
    return top.loglik[0] - found.loglik[0]


def _is_a_peak(model: Numerical, top: Optimum) -> bool:
    """Whether each profile falls as the information says. At a ridge or a kink it does not."""
    if top.status[0] != Status.REGULAR:
        return False
    normals = unit(np.vstack([model.coordinates.basis, -model.coordinates.basis]))
    moves = unit(np.linalg.solve(top.information[0], normals.T).T)
    bends = dot(moves @ top.information[0], moves)
    lengths = 0.05 / np.sqrt(np.maximum(bends, 1))
    moves, expected = moves * lengths[:, None], bends * lengths**2 / 2
    falls = top.loglik - model.heights(top.theta + moves)
    # A straight move leaves a curved valley, so a fall that looks wrong is taken again.
    return all(
        0.6 < fall / due < 1.6 or 0.6 < _fall(model, top, move, normal) / due < 1.6
        for move, normal, fall, due in zip(moves, normals, falls, expected, strict=True)
    )


def _settle_at_edge(model: Numerical, top: Optimum, first: Coordinates) -> Optimum:
    """The top from a regular point: a weak peak, or a supremum of distinct parameters."""
    free, basis = model.coordinates.free(top.theta[0]), model.coordinates.basis
    bends, axes = np.linalg.eigh(top.information[0])
    spreads = np.linalg.norm(basis @ axes / np.sqrt(np.abs(bends) + 1e-12), axis=1)
    model.coordinates = first
    model.coordinates = replace(first, origin=_retreat(model, top.loglik[0], free, spreads))
    _whiten(model)
    near = model.coordinates
    theta = near.working(free)
    again = model.fit(model.y[None], model.start[None])
    if again.loglik[0] > top.loglik[0] - 1e-3 and _is_a_peak(model, again):
        return again
    top = top._replace(theta=theta[None], status=np.array([Status.EDGE.value]))
    loose = np.flatnonzero(
        np.maximum(spreads / 10, np.abs(free - near.origin) / 5)
        > np.linalg.norm(near.basis, axis=1)
    )
    ends = near.origin.copy()
    ends[loose] = np.sign(free - near.origin)[loose] * np.inf
    ends = replace(near, origin=ends).values(model.start)
    model.heading = {near.names[i]: float(ends[i]) for i in loose}
    information = np.nan_to_num(unit(model.expected_information(model.start[None] + ASIDE)[0]))
    distinct = np.linalg.matrix_rank(information, tol=1e-7) == len(free)
    # Half as far again, a supremum is as high, and a flat top between two kinks is not.
    falls = (_fall(model, top, theta / 2, unit(near.basis[i])) for i in loose)
    if not (loose.size and distinct) or all(fall > SLIGHT for fall in falls):
        raise ValueError(
            "No convergence: the likelihood has a kink or a ridge at its top, in some of "
            f"{', '.join(map(repr, near.names))}. It must be smooth, with no collinear "
            "parameters. Simplify the model, or try another start."
        )
    return top


def _retreat(model: Numerical, height: float, free: Array, spreads: Array) -> Array:
    """Pull the loose parameters back towards their start, as hard as the likelihood can bear."""
    first = model.coordinates
    lengths, home = first.basis.diagonal(), first.origin.copy()
    for index in first.ranges:
        if spreads[index] > 30 and abs(home[index] - free[index]) < 3:
            home[index] = -np.sign(free[index]) * 10  # The start was itself at the bound.
    loose = spreads > 3 * np.abs(home - free)
    pulls = np.where(loose, (lengths / (np.abs(home - free) + 1e-3 * spreads)) ** 2, 0)
    centre = (np.where(loose, home, free) - first.origin) / lengths

    def penalised(theta: Array, strength: Array) -> tuple[Array, Array, Array]:
        loglik, score, information = model.evaluate(theta, model.y[None])
        force = strength * pulls * (theta - centre)
        stiffness = (strength * pulls)[:, None] * np.eye(len(free))
        return loglik - dot(force, theta - centre) / 2, score - force, information + stiffness

    objective = SimpleNamespace(evaluate=penalised, reach=model.reach, plateau=1e-6)
    strengths = np.geomspace(1e16, 1, 17)[:, None]
    points = maximise(objective, strengths, centre[None], max_steps=60).theta
    heights = model.heights(points)
    return first.free(points[np.argmax(heights >= min(height - 1, heights.max()))])
