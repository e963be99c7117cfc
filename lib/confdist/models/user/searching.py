"""One fit of a user's likelihood: Newton's method, and slower searches where it is in doubt."""

from typing import Protocol

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist._numerics.cliffs import along_cliff
from confdist._numerics.newton import Objective, Optimum, Status, maximise
from confdist._numerics.scouting import SLIGHT, scout
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest

#: Nearly every regular fit ends within the first of these. The second confirms one from its top.
_STEPS, _LAST_STEPS = 12, 5
#: A cliff is not followed from further below the top than this, an r of 10.
_HOPELESS = 50


class ByValues(Objective, Protocol):
    coordinates: Coordinates
    top: Optimum | None

    def loglik(self, theta: Array, y: Array) -> Array: ...


def search(
    model: ByValues, y: Array, start: Array, interest: Interest | None, psi: Array | None
) -> Optimum:
    """The top from `start`, or from across a pole if that is higher."""
    simulation = len(y) > 1
    result, doubted = _climb(model, y, start, interest, psi, simulation)
    rows = doubted[result.status[doubted] != Status.REGULAR]
    if not (model.top and rows.size):
        return result
    y, psi = pick(y, rows), None if psi is None else pick(psi, rows)
    start = np.broadcast_to(start, result.theta.shape)[rows]
    others, worthwhile = _across_poles(model, y, start, interest, psi)
    if worthwhile.any():
        rows, y, psi = (
            rows[worthwhile],
            pick(y, worthwhile),
            None if psi is None else pick(psi, worthwhile),
        )
        again = _climb(model, y, others[worthwhile], interest, psi, simulation)[0]
        # Even a search that is in doubt overrules one that it has passed.
        old, new = np.fmax(
            model.loglik(np.stack([result.theta[rows], again.theta], 1), y), -np.inf
        ).T
        result.put(rows, again, new > old + np.where(np.isnan(again.loglik), SLIGHT, 0))
    return result


def _climb(
    model: ByValues,
    y: Array,
    start: Array,
    interest: Interest | None,
    psi: Array | None,
    simulation: bool,
) -> tuple[Optimum, Rows]:
    """The top from one start, and the rows that Newton's method left in doubt."""
    result = maximise(model, y, start, interest, psi, max_steps=_STEPS)
    # A simulation's fits start from regular points, and so can be believed at an edge.
    rows = np.flatnonzero(result.status > (Status.EDGE if simulation else Status.REGULAR))
    if rows.size:
        start = np.where(np.isnan(result.theta), start, result.theta)[rows]
        y, psi = pick(y, rows), None if psi is None else pick(psi, rows)
        theta, heights = _scouted(model, y, start, interest, psi, simulation)
        found = maximise(model, y, theta, interest, psi, max_steps=_LAST_STEPS)
        edge = (found.status != Status.REGULAR) | (found.loglik < heights - SLIGHT)
        found.theta[edge], found.loglik[edge] = theta[edge], heights[edge]
        found.status[edge] = np.where(np.isnan(heights[edge]), Status.FAILED, Status.EDGE)
        result.put(rows, found)
    return result, rows


def _across_poles(
    model: ByValues, y: Array, start: Array, interest: Interest | None, psi: Array | None
) -> tuple[Array, Mask]:
    """Second starts, and which are worth a search.

    A parameter that runs off to +∞ may come back from −∞, as an asymptote does at a rate of 0.
    So this is the highest of the start's mirror images: in the estimate, and in each sign.
    """
    coordinates, (count, size) = model.coordinates, start.shape
    if interest is None or psi is None:
        return np.zeros((count, size)), np.linalg.norm(start, axis=1) > 1
    unbounded = [index for index in range(size) if index not in coordinates.ranges]
    alone = np.linalg.inv(coordinates.basis).T[unbounded]
    flipped = start[:, None] - 2 * coordinates.free(start)[:, unbounded, None] * alone
    images = np.hstack([start[:, None], -start[:, None], flipped])
    images = _held(images, interest, np.broadcast_to(psi, count))
    heights = np.fmax(model.loglik(images, y), -np.inf)
    return images[np.arange(count), heights.argmax(axis=1)], heights.max(axis=1) > heights[:, 0] + 1


def _scouted(
    model: ByValues,
    y: Array,
    start: Array,
    interest: Interest | None,
    psi: Array | None,
    simulation: bool,
) -> tuple[Array, Array]:
    """It moves in the plane that touches a level set, and is judged on the set itself."""

    def held(points: Array, rows: Rows) -> Array:
        if interest is None or psi is None:
            return points
        return _held(points, interest, np.broadcast_to(psi, len(start))[rows])

    def heights(points: Array, rows: Rows) -> Array:
        points = held(points, rows)
        # To miss the level set is not to be impossible.
        return np.where(np.isnan(points[..., 0]), -np.inf, model.loglik(points, pick(y, rows)))

    normals, everyone = None, np.arange(len(start))
    if interest is not None and psi is not None:
        normals = np.broadcast_to(interest.normal_at(start, psi), start.shape)
    theta, found = scout(heights, start, model.coordinates.logs, normals)
    if simulation:
        # Those still climbing are on a ridge with no end, and to drop them is a bias.
        found = model.loglik(held(theta[:, None], everyone), y)[:, 0]
    elif model.top and normals is not None and (lost := np.flatnonzero(np.isnan(found))).size:
        theta[lost], found[lost] = along_cliff(
            lambda points, rows: heights(points, lost[rows]),
            np.where(np.isnan(theta), start, theta)[lost],
            normals[lost],
            model.top.loglik[0] - _HOPELESS,
        )
    return held(theta[:, None], everyone)[:, 0], found


def _held(points: Array, interest: Interest, psi: Array) -> Array:
    """Each row's points, moved onto its level set."""
    flat = points.reshape(-1, points.shape[2])
    return interest.nearest(flat, psi.repeat(points.shape[1])).reshape(points.shape)
