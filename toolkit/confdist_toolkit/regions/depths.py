"""Data depth: how deep a point lies in a cloud of draws."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from confdist._numerics.arrays import IN_CACHE, Array, blocks
from confdist.inputs.checks import check_choice
from confdist_toolkit.regions.geometry import Ellipsoid, as_points, as_sample

Integers = NDArray[np.int64]

DEPTHS = ("mahalanobis", "tukey", "simplicial")
MAX_PLANAR_DRAWS = 10_000  # ranking n draws by Tukey or simplicial depth costs n² log n


def depth(points: ArrayLike, draws: ArrayLike, kind: str = "mahalanobis") -> Array:
    """The depth of each point among the draws, from 0 (far outside) to at most 1.

    Parameters
    ----------
    points
        Coordinates on the last axis.
    draws
        One draw in each row.
    kind
        ``"mahalanobis"``: 1 / (1 + squared Mahalanobis distance), in any dimension.
        ``"tukey"``: the least share of draws in a closed half-plane through the point.
        ``"simplicial"``: the share of closed triangles of draws that hold the point.
        The last two are exact, for two parameters and up to 10,000 draws.

    Returns
    -------
    ndarray
        A depth for each point.

    References
    ----------
    Liu, R. Y., Parelius, J. and Singh, K. (1999). Multivariate analysis by data-depth.

    Examples
    --------
    >>> square = [[0, 0], [2, 0], [2, 2], [0, 2]]
    >>> depth([[1, 1], [1, 0.5], [3, 3]], square, "tukey").tolist()
    [0.5, 0.25, 0.0]
    """
    sample = as_draws(draws, kind)
    at = as_points(points, sample.shape[1])
    if kind == "mahalanobis":
        return 1 / (1 + Ellipsoid.of(sample, "draws").squared_distance(at))
    n = len(sample)
    return planar_counts(at, sample, kind) / (n if kind == "tukey" else _triangles(n))


def as_draws(draws: ArrayLike, kind: str) -> Array:
    """Check that this kind of depth can be computed from these draws."""
    check_choice("depth", kind, DEPTHS)
    sample = as_sample(draws, "draws")
    if kind != "mahalanobis" and (sample.shape[1] != 2 or len(sample) > MAX_PLANAR_DRAWS):
        raise ValueError(
            f"{kind} depth needs two parameters and at most {MAX_PLANAR_DRAWS:,} draws, not shape "
            f"{sample.shape}. Use 'mahalanobis', or fewer draws."
        )
    return sample


def ranking(draws: Array, kind: str) -> tuple[Callable[[Array], Array], Array]:
    """A function that orders points by depth, and its value for each draw among the others.

    A draw is deeper in a cloud that includes it than a new point would be, so leaving it out
    is what makes the two comparable. Mahalanobis depth breaks ties in the other two, which are
    0 everywhere outside the cloud and could not otherwise tell near from far.
    """
    n = len(draws)
    shape = Ellipsoid.of(draws, "draws")
    inside = shape.squared_distance(draws)
    room = np.maximum((n - 1) ** 2 - n * inside, np.finfo(float).eps)
    own = 1 / (1 + n**2 * (n - 2) * inside / ((n - 1) * room))
    if kind != "mahalanobis":
        own_share = 1 if kind == "tukey" else _triangles(n) - _triangles(n - 1)
        own += planar_counts(draws, draws, kind) - own_share

    def order(points: Array) -> Array:
        closeness = 1 / (1 + shape.squared_distance(points))
        return (
            closeness if kind == "mahalanobis" else closeness + planar_counts(points, draws, kind)
        )

    return order, own


def planar_counts(points: Array, draws: Array, kind: str) -> Integers:
    """Tukey depth in draws, or simplicial depth in triangles."""
    flat = points.reshape(-1, 2)
    counts = np.zeros(len(flat), dtype=np.int64)
    near = np.flatnonzero(((flat >= draws.min(axis=0)) & (flat <= draws.max(axis=0))).all(axis=1))
    count = _tukey if kind == "tukey" else _simplicial
    x, y = np.ascontiguousarray(draws.T)
    for block in blocks(len(near), len(draws), IN_CACHE):
        rows = near[block]
        counts[rows] = count(*_sweep(x - flat[rows, :1], y - flat[rows, 1:]))
    return counts.reshape(points.shape[:-1])


def _sweep(dx: Array, dy: Array) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """Turn a line through each point by half a circle, and list the draws as it meets them.

    Returns each draw's side (+1 above the point, -1 below, 0 on it), and whether the line meets
    the next draw at the same moment. Slopes, unlike angles, are equal for collinear draws.
    """
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        slope = -dx / dy
    side = (dy > 0).view(np.int8) - (dy < 0).view(np.int8)
    level = dy == 0
    slope[level], side[level] = -np.inf, np.sign(dx[level])
    order = slope.argsort(axis=1) + dx.shape[1] * np.arange(len(dx))[:, None]
    slope = slope.take(order)
    tied = np.zeros(dx.shape, dtype=bool)
    tied[:, :-1] = slope[:, 1:] == slope[:, :-1]
    return side.take(order), tied


def _tukey(side: NDArray[np.int8], tied: NDArray[np.bool_]) -> Integers:
    above, below = (side > 0).sum(axis=1), (side < 0).sum(axis=1)
    crossed = side.cumsum(axis=1, dtype=np.int32) * ~tied
    most = np.maximum(below + crossed.max(axis=1), above - crossed.min(axis=1))
    return np.asarray(side.shape[1] - most)


def _simplicial(side: NDArray[np.int8], tied: NDArray[np.bool_]) -> Integers:
    """A triangle misses the point if two corners lie less than half a turn after the third."""
    up, down = side > 0, side < 0
    above, below = up.sum(axis=1, keepdims=True), down.sum(axis=1, keepdims=True)
    crossed = side.cumsum(axis=1)
    ahead = up * (above - crossed) + down * (below + crossed)
    # A draw exactly opposite puts the point on an edge, which counts as inside.
    for row in np.flatnonzero((tied[:, :-1] & (side[:, :-1] != 0)).any(axis=1)):
        first = np.r_[True, ~tied[row, :-1]]
        for these, opposite in ((up[row], down[row]), (down[row], up[row])):
            before = opposite.cumsum() - opposite
            ahead[row] -= these * (before - np.maximum.accumulate(before * first))
    return np.asarray(_triangles(side.shape[1]) - (ahead * (ahead - 1)).sum(axis=1) // 2)


def _triangles(n: int) -> int:
    return n * (n - 1) * (n - 2) // 6
