"""Learn the shape of a user's interest from its values, so that the exact routes can serve it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import unit
from confdist.interval import REAL_LINE
from confdist.likelihood.coordinates import Range
from confdist.likelihood.interest import Interest, Ratio, Smooth


def from_function(name: str, function: Callable[[Array], Array], near: Array) -> Interest:
    """Wrap a function of θ, noticing by probes whether its level sets are planes."""
    size = len(near)
    moves = np.random.default_rng(0).normal(size=(2 * size + 12, size))
    moves[-6:] *= np.array([[0.1], [0.1], [30], [30], [1000], [1000]])
    values = function(near + moves)
    finite = values[:-6][np.isfinite(values[:-6])]
    if finite.size and np.ptp(finite) == 0:
        raise ValueError("interest does not depend on the parameters. Give a function that does.")
    ratio = _as_ratio(name, moves, values) if np.isfinite(values).all() else None
    if ratio is not None:
        return ratio.on_plane(-near, np.eye(size))

    support = _evident_support(function, near, moves[:-6])
    outer = Range(*support)
    terms = np.column_stack([moves, np.ones(len(moves))])
    free = outer.inverse(values[:-6])
    if np.isfinite(free).all():
        top = np.asarray(np.linalg.lstsq(terms[:-6], free)[0], dtype=float)
        if np.allclose(outer.forward(terms @ top), values, rtol=1e-7, atol=1e-300):
            return Ratio(name, top, None, outer, support).on_plane(-near, np.eye(size))

    curved = Smooth(name, function, support=support)
    normals = unit(curved.gradient(near + moves[:4] / 2))
    misses = normals - (normals @ normals[0])[:, None] * normals[0]
    return replace(curved, normal=normals[0]) if np.abs(misses).max() < 1e-8 else curved


def _evident_support(
    function: Callable[[Array], Array], near: Array, moves: Array
) -> tuple[float, float]:
    """Bounds among −1, 0 and 1 that the function respects at probes of every size."""
    radii = np.outer([1, -1], 10.0 ** np.array([0, 0.5, 1, 1.5, 2, 3, 5, 8, 12])).reshape(-1, 1, 1)
    values = function(near + radii * moves)
    if np.isnan(values[[0, 1, 9, 10]]).any():
        return REAL_LINE
    low = max(bound for bound in (-np.inf, -1.0, 0.0) if bound <= np.nanmin(values))
    high = min(bound for bound in (0.0, 1.0, np.inf) if bound >= np.nanmax(values))
    return low, high


def _as_ratio(name: str, points: Array, values: Array) -> Ratio | None:
    """The linear or fractional form fitted to the first probes, if it also gives the last six."""
    centre = np.median(values[:-6])
    scale = np.median(np.abs(values[:-6] - centre))
    if not scale > 0:
        return None
    terms = np.column_stack([points, np.ones(len(points))])
    standard = (values - centre) / scale
    constant = np.eye(terms.shape[1])[-1]
    both = unit(np.hstack([terms, -standard[:, None] * terms])[:-6])
    for top, bottom in (
        (np.linalg.lstsq(terms[:-6], standard[:-6])[0], constant),
        np.split(np.linalg.svd(both)[2][-1], 2),
    ):
        if np.allclose(terms @ top / (terms @ bottom), standard, rtol=1e-6, atol=1e-8):
            return Ratio(
                name, scale * top + centre * bottom, None if bottom is constant else bottom
            )
    return None
