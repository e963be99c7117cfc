"""A top on the brink of impossible values, as where a growth curve's root would turn negative.

No derivative is of use there. SciPy's optimisers can follow such a limit only if they are given
its formula. Here it is found by bisection, and `pattern_search` climbs along it.
"""

import numpy as np

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.linalg import dot, unit
from confdist._numerics.tolerances import SLIGHT
from confdist_toolkit._numerics.pattern_search import Heights, pattern_search

#: A cloud of moves of these sizes, in standard errors, shows which way a cliff lies.
_RADII = np.geomspace(1e-3, 3, 200)
#: The brink is sought within the first distance, by so many rounds of cutting a stretch in 32.
_REACH, _ROUNDS, _CUTS = 6.0, 8, np.arange(1, 32) / 32
#: A brink is followed unless it is this much lower than the best point of the cloud.
_FALL = 2


def along_cliff(
    heights: Heights, start: Array, normals: Array, floor: float
) -> tuple[Array, Array]:
    """Like `pattern_search`, from starts that may be impossible. Any below `floor` stays put.

    Where the top is not on a brink, its height is NaN, but the point is a possible one.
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

    def brink(places: Array, rows: Rows) -> Array:
        """The last possible point on the way out, from each place along the cliff."""
        stretch = 2 * _REACH * outwards[rows, None]
        inside = theta[chosen[rows], None] + places @ axes[rows].mT - stretch / 2
        for _ in range(_ROUNDS):
            trials = inside[:, :, None] + _CUTS[:, None] * stretch[:, None]
            possible = ~np.isnan(heights(trials.reshape(len(rows), -1, size), chosen[rows]))
            last = (possible.reshape(trials.shape[:3]) * _CUTS).max(axis=2, keepdims=True)
            inside, stretch = inside + last * stretch, stretch * _CUTS[0]
        return inside

    # Mostly the likelihood falls away towards a cliff, and the top lies inside.
    places, everyone = np.zeros((len(chosen), size - 2)), np.arange(len(chosen))
    rises = heights(brink(places[:, None], everyone), chosen)[:, 0] - values[chosen].max(axis=1)
    if (near := np.flatnonzero(rises > -_FALL)).size:
        places, found[chosen[near]] = pattern_search(
            lambda places, rows: heights(brink(places, near[rows]), chosen[near[rows]]),
            places[near],
            np.empty((0, size - 2)),
        )
        found[found < values.max(axis=1) - SLIGHT] = np.nan
        theta[chosen[near]] = brink(places[:, None], near)[:, 0]
    return theta, found
