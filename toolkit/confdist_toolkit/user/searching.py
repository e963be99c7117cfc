"""One fit of a user's likelihood: Newton's method, and slower searches where it is in doubt."""

from typing import NamedTuple, Protocol

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist._numerics.linalg import dot, unit
from confdist._numerics.newton import Objective, Optimum, Status, maximise
from confdist._numerics.tolerances import SLIGHT
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Curved, Interest
from confdist_toolkit._numerics.pattern_search import Heights, pattern_search

#: Newton's method moves up an exponential tail by only 1 a step, and so gets the first of these.
#: The second confirms a maximum that the pattern search has found.
_STEPS, _LAST_STEPS = 30, 5
#: A cloud of moves of these sizes, in standard errors, shows which way a boundary lies.
_RADII = np.geomspace(1e-3, 3, 200)
#: The boundary is sought within the first distance, in this many rounds of 32-fold division.
_REACH, _ROUNDS, _CUTS = 6.0, 8, np.arange(1, 32) / 32


class ByValues(Objective, Protocol):
    coordinates: Coordinates
    peak: Optimum | None

    def loglik(self, theta: Array, y: Array) -> Array: ...


def log_rows(coordinates: Coordinates) -> Array:
    """The combinations of θ that are a bounded parameter's log or logit."""
    return coordinates.basis[list(coordinates.ranges)]


def single_moves(coordinates: Coordinates) -> Array:
    """Rows: the move of θ that adds 1 to one parameter's free scale, and leaves the others."""
    return np.asarray(np.linalg.inv(coordinates.basis).T, dtype=float)


class _Problems(NamedTuple):
    """A batch of fits to make, each with the interest held at `psi` if there is one."""

    model: ByValues
    y: Array
    interest: Interest | None
    psi: Array | None
    simulated: bool

    def take(self, rows: Rows | Mask) -> "_Problems":
        psi = None if self.psi is None else pick(self.psi, rows)
        return self._replace(y=pick(self.y, rows), psi=psi)

    def newton(self, start: Array, steps: int) -> Optimum:
        return maximise(self.model, self.y, start, self.interest, self.psi, max_steps=steps)

    def held(self, points: Array) -> Array:
        """Each row's points, moved onto its level set."""
        if self.interest is None or self.psi is None:
            return points
        levels = np.broadcast_to(self.psi, len(points)).repeat(points.shape[1])
        return self.interest.nearest(points.reshape(len(levels), -1), levels).reshape(points.shape)

    def heights(self, points: Array, rows: Rows) -> Array:
        """The log-likelihood on the level set. It is NaN if impossible, and −∞ off the set."""
        chosen = self.take(rows)
        points = chosen.held(points)
        return np.where(np.isnan(points[..., 0]), -np.inf, self.model.loglik(points, chosen.y))


def search(
    model: ByValues, y: Array, start: Array, interest: Interest | None, psi: Array | None
) -> Optimum:
    """The maximum from `start`, or from across a pole. A `Curved` interest has its own rivals."""
    problems = _Problems(model, y, interest, psi, simulated=len(y) > 1)
    result, doubted = _from_start(problems, start)
    rows = doubted[result.status[doubted] != Status.REGULAR]
    if not (model.peak and rows.size) or isinstance(interest, Curved):
        return result
    start = np.broadcast_to(start, result.theta.shape)[rows]
    others, worthwhile = _across_poles(problems.take(rows), start)
    if (rows := rows[worthwhile]).size:
        again = _from_start(problems.take(rows), others[worthwhile])[0]
        ends = np.stack([result.theta[rows], again.theta], axis=1)
        old, new = np.fmax(model.loglik(ends, pick(y, rows)), -np.inf).T
        # Even a search that is in doubt overrules one that it has clearly passed.
        result.put(rows, again, new > old + SLIGHT * np.isnan(again.loglik))
    return result


def _from_start(problems: _Problems, start: Array) -> tuple[Optimum, Rows]:
    """The maximum from one start, and the rows that Newton's method left in doubt."""
    result = problems.newton(start, _STEPS)
    # A simulation's fits start from regular points, and so can be believed at an edge.
    rows = np.flatnonzero(result.status > (Status.EDGE if problems.simulated else Status.REGULAR))
    if rows.size:
        start = np.where(np.isnan(result.theta), start, result.theta)[rows]
        doubted = problems.take(rows)
        if problems.simulated and problems.psi is None:
            # A free fit that still rises is on an endless ridge, and has little left to gain.
            result.loglik[rows] = doubted.heights(start[:, None], np.arange(len(rows)))[:, 0]
            result.status[rows[~np.isnan(result.loglik[rows])]] = Status.EDGE
            return result, rows
        theta, heights = _searched(doubted, start)
        found = doubted.newton(theta, _LAST_STEPS)
        edge = (found.status != Status.REGULAR) | (found.loglik < heights - SLIGHT)
        found.theta[edge], found.loglik[edge] = theta[edge], heights[edge]
        found.status[edge] = np.where(np.isnan(heights[edge]), Status.FAILED, Status.EDGE)
        result.put(rows, found)
    return result, rows


def _searched(problems: _Problems, start: Array) -> tuple[Array, Array]:
    """A pattern search in a level set's tangent plane, with each point moved onto the set."""
    (model, y, interest, psi, simulated), normals = problems, None
    if interest is not None and psi is not None:
        normals = np.broadcast_to(interest.normal_at(start, psi), start.shape)
    theta, found = pattern_search(problems.heights, start, log_rows(model.coordinates), normals)
    lost = np.flatnonzero(np.isnan(found))
    if lost.size and model.peak and normals is not None and not simulated:
        # A boundary is not followed from more than 50 below the maximum, which is an r of 10.
        floor = model.peak.loglik[0] - 50
        theta[lost], found[lost] = _at_boundary(
            problems.take(lost), start[lost], theta[lost], normals[lost], floor
        )
    ends = problems.held(theta[:, None])
    # Simulated fits that still rise are on an endless ridge. Dropping them would be a bias.
    return ends[:, 0], model.loglik(ends, y)[:, 0] if simulated else found


def _at_boundary(
    problems: _Problems, start: Array, reached: Array, normals: Array, floor: float
) -> tuple[Array, Array]:
    """Follow a boundary from where the search failed. One that could not start begins inside."""
    start = np.where(np.isnan(reached), start, reached)
    theta, found = _along_boundary(problems.heights, start, normals, floor)
    rows = np.flatnonzero(np.isnan(reached[:, 0]) & np.isnan(found) & ~np.isnan(theta[:, 0]))
    if rows.size:
        heights, logs = problems.take(rows).heights, log_rows(problems.model.coordinates)
        theta[rows], found[rows] = pattern_search(heights, theta[rows], logs, normals[rows])
    return theta, found


def _across_poles(problems: _Problems, start: Array) -> tuple[Array, Mask]:
    """Second starts, and which are worth a search.

    A parameter that runs off to +∞ may come back from −∞, as an asymptote does at a rate of 0.
    So this is the highest of the start's mirror images: in the estimate, and in each sign.
    A free fit has only the estimate itself to try.
    """
    coordinates, (count, size) = problems.model.coordinates, start.shape
    if problems.psi is None:
        return np.zeros((count, size)), np.linalg.norm(start, axis=1) > 1
    unbounded = [index for index in range(size) if index not in coordinates.ranges]
    alone = single_moves(coordinates)[unbounded]
    flipped = start[:, None] - 2 * coordinates.free(start)[:, unbounded, None] * alone
    images = problems.held(np.hstack([start[:, None], -start[:, None], flipped]))
    heights = np.fmax(problems.model.loglik(images, problems.y), -np.inf)
    return images[np.arange(count), heights.argmax(axis=1)], heights.max(axis=1) > heights[:, 0] + 1


def _along_boundary(
    heights: Heights, start: Array, normals: Array, floor: float
) -> tuple[Array, Array]:
    """Like `pattern_search`, from starts that may be impossible. Any below `floor` stays put.

    It seeks a maximum on the boundary of the possible values, as where a growth curve's root would
    turn negative. SciPy's optimisers would need that boundary's formula. Here it is found by
    bisection. If the maximum is not on it, the height is NaN, but the point is a possible one.
    """
    count, size = start.shape
    moves = _RADII[:, None] * np.random.default_rng(0).normal(size=(len(_RADII), size))
    moves = np.vstack([np.zeros(size), moves, -moves])
    moves = moves - dot(moves, normals[:, None])[..., None] * normals[:, None]
    values = heights(start[:, None] + moves, np.arange(count))
    impossible, values = np.isnan(values), np.fmax(values, -np.inf)
    hopeful, found = values.max(axis=1) > floor, np.full(count, np.nan)
    theta = np.where(np.isinf(values[:, :1]), np.nan, start)
    theta[hopeful] = (start + moves[np.arange(count), values.argmax(axis=1)])[hopeful]
    if not (chosen := np.flatnonzero(hopeful & impossible.any(axis=1))).size:
        return theta, found
    sides = impossible - impossible.mean(axis=1, keepdims=True)
    outwards = unit((sides[:, None] @ np.nan_to_num(unit(moves)))[chosen, 0])
    axes = np.linalg.qr(np.stack([normals[chosen], outwards], axis=2), "complete")[0][..., 2:]

    def boundary(places: Array, rows: Rows) -> Array:
        """The last possible point on the way out, from each place along the boundary."""
        stretch = 2 * _REACH * outwards[rows, None]
        inside = theta[chosen[rows], None] + places @ axes[rows].mT - stretch / 2
        for _ in range(_ROUNDS):
            trials = inside[:, :, None] + _CUTS[:, None] * stretch[:, None]
            possible = ~np.isnan(heights(trials.reshape(len(rows), -1, size), chosen[rows]))
            last = (possible.reshape(trials.shape[:3]) * _CUTS).max(axis=2, keepdims=True)
            inside, stretch = inside + last * stretch, stretch * _CUTS[0]
        return inside

    # Mostly the likelihood falls towards a boundary, and the maximum lies inside.
    # So a boundary is followed only if it is within 2 of the best point so far.
    places, everyone = np.zeros((len(chosen), size - 2)), np.arange(len(chosen))
    rises = heights(boundary(places[:, None], everyone), chosen)[:, 0] - values[chosen].max(axis=1)
    if (near := np.flatnonzero(rises > -2)).size:
        places, found[chosen[near]] = pattern_search(
            lambda places, rows: heights(boundary(places, near[rows]), chosen[near[rows]]),
            places[near],
            np.empty((0, size - 2)),
        )
        found[found < values.max(axis=1) - SLIGHT] = np.nan
        theta[chosen[near]] = boundary(places[:, None], near)[:, 0]
    return theta, found
