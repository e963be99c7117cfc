"""One fit of a user's likelihood: Newton's method, and slower searches where it is in doubt."""

from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist._numerics.linalg import dot, unit
from confdist._numerics.newton import Optimum, Status, maximise
from confdist._numerics.tolerances import SLIGHT
from confdist.likelihood.interest import Curved, Interest
from confdist_toolkit._numerics.pattern_search import pattern_search
from confdist_toolkit.user.numerical import Numerical

#: Newton's method moves up an exponential tail by only 1 a step, and so gets the first of these.
#: The second confirms a maximum that the pattern search has found.
_STEPS, _LAST_STEPS = 30, 5
#: A cloud of moves of these sizes, in standard errors, shows which way a boundary lies.
_RADII = np.geomspace(1e-3, 3, 200)
#: The boundary is sought within the first distance, in this many rounds of 32-fold division.
_REACH, _ROUNDS, _CUTS = 6.0, 8, np.arange(1, 32) / 32


class Searched(Numerical):
    """A model whose fits fall back on searches by values alone."""

    def fit(self, y: Array, start: Array) -> Optimum:
        if self.peak and np.array_equal(y, self.y[None]):
            return deepcopy(self.peak)
        return self.fit_at(y, start, None, None)

    def fit_at(self, y: Array, start: Array, interest: Interest | None, psi: Any) -> Optimum:
        problems = _Problems(self, y, interest, psi, simulated=len(y) > 1)
        found, doubted = _from_start(problems, start)
        rows = doubted[found.status[doubted] != Status.REGULAR]
        # A `Curved` interest has its own rivals.
        if self.peak and rows.size and not isinstance(interest, Curved):
            _across_poles(problems, np.broadcast_to(start, found.theta.shape)[rows], found, rows)
        # A fit at a cap only looks regular, and would trap the next that starts there.
        for index, (sign, cap) in self.caps.items():
            capped = sign * (self.coordinates.free(found.theta)[:, index] - cap) > -1
            found.status[capped & (found.status == Status.REGULAR)] = Status.EDGE
        return found

    def try_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        # A fit from a mere guess is soon given up.
        return maximise(self, y, start, interest, psi, max_steps=20)


class _Problems(NamedTuple):
    """A batch of fits to make, each with the interest held at `psi` if there is one."""

    model: Numerical
    y: Array
    interest: Interest | None
    psi: Any
    simulated: bool

    def take(self, rows: Rows | Mask) -> "_Problems":
        return self._replace(y=pick(self.y, rows), psi=self.interest and pick(self.psi, rows))

    def held(self, points: Array) -> Array:
        """Each row's points, moved onto its level set."""
        if self.interest is None:
            return points
        levels = np.broadcast_to(self.psi, len(points)).repeat(points.shape[1])
        return self.interest.nearest(points.reshape(len(levels), -1), levels).reshape(points.shape)

    def heights(self, points: Array, rows: Rows) -> Array:
        """The log-likelihood on the level set. It is NaN if impossible, and −∞ off the set."""
        points = self.take(rows).held(points)
        values = self.model.loglik(points, pick(self.y, rows))
        return np.where(np.isnan(points[..., 0]), -np.inf, values)


def _from_start(problems: _Problems, start: Array) -> tuple[Optimum, Rows]:
    """The maximum from one start, and the rows that Newton's method left in doubt."""
    model, y, interest, psi, simulated = problems
    result = maximise(model, y, start, interest, psi, max_steps=_STEPS)
    # A simulation's fits start from regular points, and so can be believed at an edge.
    rows = np.flatnonzero(result.status > (Status.EDGE if simulated else Status.REGULAR))
    start = np.where(np.isnan(result.theta), start, result.theta)[rows]
    if rows.size and simulated and interest is None:
        # A free fit that still rises is on an endless ridge, and has little left to gain.
        result.loglik[rows] = problems.heights(start[:, None], rows)[:, 0]
        result.status[rows[~np.isnan(result.loglik[rows])]] = Status.EDGE
    elif rows.size:
        result.put(rows, _by_values(problems.take(rows), start))
    return result, rows


def _by_values(problems: _Problems, start: Array) -> Optimum:
    """A pattern search in a level set's tangent plane, which Newton's method may then confirm."""
    model, y, interest, psi, simulated = problems
    normals: Any = interest and np.broadcast_to(interest.normal_at(start, psi), start.shape)
    theta, heights = pattern_search(problems.heights, start, model.logs(), normals)
    if (lost := np.isnan(heights)).any() and model.peak and interest and not simulated:
        start = np.where(np.isnan(theta), start, theta)[lost]
        theta[lost], heights[lost] = _on_boundary(problems.take(lost), start, normals[lost])
    theta = problems.held(theta[:, None])[:, 0]
    # Simulated fits that still rise are on an endless ridge. Dropping them would be a bias.
    heights = model.loglik(theta[:, None], y)[:, 0] if simulated else heights
    found = maximise(model, y, theta, interest, psi, max_steps=_LAST_STEPS)
    edge = (found.status != Status.REGULAR) | (found.loglik < heights - SLIGHT)
    found.theta[edge], found.loglik[edge] = theta[edge], heights[edge]
    found.status[edge] = np.where(np.isnan(heights[edge]), Status.FAILED, Status.EDGE)
    return found


def _across_poles(problems: _Problems, start: Array, found: Optimum, rows: Rows) -> None:
    """Fit some rows from a second start, and keep in `found` whichever fit is higher.

    A parameter that runs off to +∞ may come back from −∞, as an asymptote does at a rate of 0.
    So that start is the highest of the first's mirror images: in the estimate, and in each sign.
    A free fit has only the estimate itself to try.
    """
    model, coordinates = problems.model, problems.model.coordinates
    others, worthwhile = np.zeros(start.shape), np.linalg.norm(start, axis=1) > 1
    if problems.interest:
        flips = 2 * coordinates.free(start)[..., None] * np.linalg.inv(coordinates.basis).T
        flipped = start[:, None] - np.delete(flips, list(coordinates.ranges), axis=1)
        images = problems.take(rows).held(np.hstack([start[:, None], -start[:, None], flipped]))
        heights = np.fmax(model.loglik(images, pick(problems.y, rows)), -np.inf)
        others = images[np.arange(len(rows)), heights.argmax(axis=1)]
        worthwhile = heights.max(axis=1) > heights[:, 0] + 1
    if (rows := rows[worthwhile]).size:
        again = _from_start(problems.take(rows), others[worthwhile])[0]
        ends = np.stack([found.theta[rows], again.theta], axis=1)
        old, new = np.fmax(model.loglik(ends, pick(problems.y, rows)), -np.inf).T
        # Even a search that is in doubt overrules one that it has clearly passed.
        found.put(rows, again, new > old + SLIGHT * np.isnan(again.loglik))


def _on_boundary(problems: Any, start: Array, normals: Array) -> tuple[Array, Array]:
    """Like `pattern_search`, from starts that may be impossible.

    It seeks a maximum on the boundary of the possible values, as where a growth curve's root would
    turn negative. SciPy's optimisers would need that boundary's formula. Here it is found by
    bisection. If the maximum is not on it, the height is NaN, but the point is a possible one.
    """
    (count, size), heights = start.shape, problems.heights
    moves = _RADII[:, None] * np.random.default_rng(0).normal(size=(len(_RADII), size))
    moves = np.vstack([np.zeros(size), moves, -moves])
    moves = moves - dot(moves, normals[:, None])[..., None] * normals[:, None]
    values = heights(start[:, None] + moves, np.arange(count))
    impossible, values = np.isnan(values), np.fmax(values, -np.inf)
    best, found = values.max(axis=1), np.full(count, np.nan)
    # A boundary is not followed from more than 50 below the maximum, which is an r of 10.
    hopeful = best > problems.model.peak.loglik[0] - 50
    theta = np.where(np.isinf(values[:, :1]), np.nan, start)
    theta[hopeful] = (start + moves[np.arange(count), values.argmax(axis=1)])[hopeful]
    sides = impossible - impossible.mean(axis=1, keepdims=True)
    outwards = unit((sides[:, None] @ np.nan_to_num(unit(moves)))[:, 0])
    axes = np.linalg.qr(np.stack([normals, outwards], axis=2), "complete")[0][..., 2:]

    def boundary(places: Array, rows: Rows) -> Array:
        """The last possible point on the way out, from each place along the boundary."""
        stretch = 2 * _REACH * outwards[rows, None]
        inside = theta[rows, None] + places @ axes[rows].mT - stretch / 2
        for _ in range(_ROUNDS):
            trials = inside[:, :, None] + _CUTS[:, None] * stretch[:, None]
            possible = ~np.isnan(heights(trials.reshape(len(rows), -1, size), rows))
            last = (possible.reshape(trials.shape[:3]) * _CUTS).max(axis=2, keepdims=True)
            inside, stretch = inside + last * stretch, stretch * _CUTS[0]
        return inside

    def along(places: Array, rows: Rows) -> Array:
        return heights(boundary(places, near[rows]), near[rows])

    # Mostly the likelihood falls towards a boundary, and the maximum lies inside.
    # So a boundary is followed only if it is within 2 of the best point so far.
    near, places = np.flatnonzero(hopeful & impossible.any(axis=1)), np.zeros(axes[:, 0].shape)
    if near.size:
        near = near[along(places[near, None], np.arange(len(near)))[:, 0] > best[near] - 2]
    if near.size:
        places, found[near] = pattern_search(along, places[near], places[:0])
        theta[near] = boundary(places[:, None], near)[:, 0]
    return theta, np.where(found < best - SLIGHT, np.nan, found)
