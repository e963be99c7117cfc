"""Tell what a climb has reached: a peak, a supremum at an edge, or a kink or a ridge.

Each is judged by profile fits at fixed distances, and not by where a search happened to stop.
"""

from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.linalg import dot, unit
from confdist._numerics.newton import Optimum, Status
from confdist._numerics.tolerances import SLIGHT
from confdist_toolkit._numerics.pattern_search import pattern_search
from confdist_toolkit.user.numerical import Numerical

#: So many standard errors from a peak, a profile has fallen as the information says, to within
#: this factor. At a kink it has fallen a tenth as far, and along a ridge not at all.
_BESIDE, _FACTOR = 0.05, 2
#: A fall of less than this share of the log-likelihood may be only rounding.
_ROUNDING = 1e-12
#: A parameter is held so far past the top and the start: in logs, or in units of its start's size.
_BEYOND = 3
#: The strengths of a pull towards the start, from one that pins a parameter to one that is slight.
_PULLS = np.geomspace(1e16, 1, 17)
#: The regular point beside an edge is at most this far below it.
_BELOW = 1


class Edge(NamedTuple):
    """What lies around a top that is no peak. With no `heading`, it is no supremum either."""

    #: Where each loose parameter is heading: a bound, ±∞, or NaN if any value will do.
    heading: dict[str, float]
    #: A regular point that is nearly as high.
    inside: Array
    #: A clearly higher point, if one was met.
    higher: Array | None


def is_a_peak(model: Numerical, top: Optimum) -> bool:
    """Whether each parameter's profile falls as the information says."""
    if top.status[0] != Status.REGULAR:
        return False
    normals = unit(np.vstack([model.coordinates.basis, -model.coordinates.basis]))
    moves = unit(np.linalg.solve(top.information[0], normals.T).T)
    bends = dot(moves @ top.information[0], moves)
    lengths = _BESIDE / np.sqrt(np.maximum(bends, 1))
    beside, expected = top.theta + moves * lengths[:, None], bends * lengths**2 / 2

    def as_expected(points: Array) -> bool:
        shares = (top.loglik - model.heights(points)) / expected
        return bool(((shares > 1 / _FACTOR) & (shares < _FACTOR)).all())

    if (expected < _ROUNDING * (1 + np.abs(top.loglik))).any():
        return False
    # A straight move leaves a curved valley, so a fall that looks wrong is taken again.
    return as_expected(beside) or as_expected(_searched(model, beside, normals))


def explore_edge(model: Numerical, theta: Array, height: float) -> Edge:
    """Look around a top at θ. The model must be in the coordinates of its start."""
    coordinates, far = model.coordinates, _far_profiles(model, theta)
    level = model.heights(far).reshape(2, 2, -1).max(axis=0) > height - SLIGHT
    if not (loose := np.flatnonzero(level.any(axis=0))).size:
        return Edge({}, theta, None)
    ends = np.inf * ([-1, 1] @ level)
    heading = {
        coordinates.names[i]: float(coordinates.range_of(i).forward(ends[i]))
        for i in loose.tolist()
    }
    pulled = _pulled_back(model, theta, loose)
    heights = model.heights(pulled)
    inside = pulled[np.argmax(heights >= min(height - _BELOW, heights.max()))]
    # An edge may be only a plateau that one long step has reached, or a pole with a top beyond it.
    rivals = _searched(model, np.vstack([pulled, far]))
    rises = model.heights(rivals) - height
    return Edge(heading, inside, rivals[rises.argmax()] if rises.max() > SLIGHT else None)


def _far_profiles(model: Numerical, theta: Array) -> Array:
    """Fits with each parameter held far below, then far above; all twice, from two starts."""
    # An unbounded parameter is also doubled, but a log goes no further than `_BEYOND`.
    in_logs = np.abs(model.coordinates.logs).sum(axis=0)
    room = np.minimum(np.abs(theta) + _BEYOND, _BEYOND / in_logs)
    held = np.append(np.minimum(theta - room, -_BEYOND), np.maximum(theta + room, _BEYOND))
    normals = np.tile(np.eye(len(theta)), (2, 1))
    # The others stay as they are, or else follow the line from the start through the top.
    along = np.nan_to_num(held / np.tile(theta, 2)).clip(0, 2)[:, None] * theta
    starts = [np.where(normals, held[:, None], others) for others in (theta, along)]
    return _searched(model, np.vstack(starts), np.tile(normals, (2, 1)))


def _pulled_back(model: Numerical, theta: Array, loose: Rows) -> Array:
    """Fits with the loose parameters pulled back towards their start, ever less hard."""
    pulls = np.outer(_PULLS, 1 / (1 + np.abs(theta[loose])) ** 2)

    def penalised(points: Array, rows: Rows) -> Array:
        penalty = dot(points[..., loose] ** 2, pulls[rows, None]) / 2
        return model.loglik(points, model.y[None]) - penalty

    starts = np.tile(theta, (len(pulls), 1))
    starts[:, loose] = 0
    return pattern_search(penalised, starts, model.coordinates.logs)[0]


def _searched(model: Numerical, starts: Array, normals: Array | None = None) -> Array:
    """The highest point found from each start, on its plane across any normal."""

    def heights(points: Array, _: Rows) -> Array:
        return model.loglik(points, model.y[None])

    return pattern_search(heights, starts, model.coordinates.logs, normals)[0]
