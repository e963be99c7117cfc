"""Data depth, and a prior's centrality: the probability of all points that are no deeper."""

from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from confdist._numerics.arrays import Array, Function, Rows, quietly
from confdist.inputs.checks import check_choice
from confdist_toolkit.regions.geometry import Ellipsoid, as_points, as_sample
from confdist_toolkit.regions.pvalues import PValueFunction
from confdist_toolkit.regions.sources import elliptical

DEPTHS = ("mahalanobis", "tukey", "simplicial")
MAX_PLANAR_DRAWS = 10_000  # ranking n draws by Tukey or simplicial depth costs n² log n


def centrality(prior: Any, depth: str = "mahalanobis") -> PValueFunction:
    """Turn a prior on several parameters into a function that behaves like a p-value.

    Parameters
    ----------
    prior
        SciPy's ``multivariate_normal`` or ``multivariate_t``, or a table of independent draws
        from any prior, one in each row. From n draws, centrality is at least 1 / (n + 1).
    depth
        ``"mahalanobis"``, ``"tukey"`` or ``"simplicial"``. For the two SciPy priors all three
        have the same closed form. From draws, the last two need exactly two parameters.

    Returns
    -------
    PValueFunction
        Ready for `combine`, or for regions and tests of its own.

    Notes
    -----
    From n draws, centrality is (1 + m)/(n + 1), where m draws are no deeper than the point. Each
    draw's depth is taken among the others. Mahalanobis depth breaks ties in the other two, which
    are 0 all around the draws.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior, Section 6.

    Examples
    --------
    >>> from scipy import stats
    >>> prior = stats.multivariate_normal([0, 0], [[1, 0], [0, 1]])
    >>> print(f"{centrality(prior)([1, 1]):.2f}")
    0.37
    >>> print(f"{centrality(prior.rvs(2000, random_state=0), 'tukey')([9, 9]):.4f}")
    0.0005
    """
    from scipy import stats  # Slow to import.

    check_choice("depth", depth, DEPTHS)
    if isinstance(prior, type(stats.multivariate_normal())):
        shape = Ellipsoid.around(prior.mean, prior.cov, "The prior's covariance")
        return elliptical(shape, np.inf, "centrality of a normal prior", is_prior=True)
    if isinstance(prior, type(stats.multivariate_t())):
        shape = Ellipsoid.around(prior.loc, prior.shape, "The prior's shape")
        return elliptical(shape, prior.df, "centrality of a t prior", is_prior=True)
    if hasattr(prior, "rvs"):
        raise ValueError("This prior has no closed form here. Pass draws: prior.rvs(2000).")

    draws = _as_draws(prior, depth)
    order, own = ranking(draws, depth)
    own.sort()

    def score(points: Array) -> Array:
        # Counting the point among the draws makes this a rank test's p-value.
        return ndtri((1 + own.searchsorted(order(points), "right")) / (len(own) + 1))

    # With heavy tails the mean and covariance are a poor guide for searches, and quartiles better.
    low, median, high = np.quantile(draws, [0.25, 0.5, 0.75], axis=0)
    robust = [Ellipsoid(median, np.diag(high - low))] if (high > low).all() else []
    method = f"centrality among {len(draws):,} draws, by {depth} depth"
    return PValueFunction(score, [Ellipsoid.of(draws, "draws"), *robust], method, is_prior=True)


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
    sample = _as_draws(draws, check_choice("depth", kind, DEPTHS))
    at, n = as_points(points, sample.shape[1]), len(sample)
    if kind == "mahalanobis":
        return 1 / (1 + Ellipsoid.of(sample, "draws").squared_distance(at))
    return _counts(at, sample, kind) / (n if kind == "tukey" else comb(n, 3))


def _as_draws(draws: ArrayLike, kind: str) -> Array:
    """Check that this kind of depth can be computed from these draws."""
    sample = as_sample(draws, "draws")
    if kind != "mahalanobis" and (sample.shape[1] != 2 or len(sample) > MAX_PLANAR_DRAWS):
        raise ValueError(
            f"{kind} depth needs two parameters and at most {MAX_PLANAR_DRAWS:,} draws, not shape "
            f"{sample.shape}. Use 'mahalanobis', or fewer draws."
        )
    return sample


def ranking(draws: Array, kind: str) -> tuple[Function, Array]:
    """A function that orders points by depth, and its value for each draw among the others.

    A draw is deeper in a cloud that includes it than a new point would be, so leaving it out
    is what makes the two comparable. Mahalanobis depth breaks ties in the other two, which are
    0 everywhere outside the cloud and could not otherwise tell near from far.
    """
    n, shape = len(draws), Ellipsoid.of(draws, "draws")

    def order(points: Array, squared_distance: Array) -> Array:
        counts = 0 if kind == "mahalanobis" else _counts(points, draws, kind)
        return counts + 1 / (1 + squared_distance)

    inside = shape.squared_distance(draws)
    room = np.maximum((n - 1) ** 2 - n * inside, np.finfo(float).eps)
    own_count = {"mahalanobis": 0, "tukey": 1, "simplicial": comb(n - 1, 2)}[kind]
    own = order(draws, n**2 * (n - 2) * inside / ((n - 1) * room)) - own_count
    return lambda points: order(points, shape.squared_distance(points)), own


@quietly
def _counts(points: Array, draws: Array, kind: str) -> Array:
    """Tukey depth in draws, or simplicial depth in triangles."""
    (x, y), n = np.ascontiguousarray(draws.T), len(draws)

    def count(point: Array) -> int:
        ahead = _ahead(x - point[0], y - point[1])
        if kind == "tukey":
            # The fullest open half-plane starts at a draw, and the emptiest is its complement.
            return n - 1 - ahead.max(initial=-1)
        # A triangle misses the point if two corners lie less than half a turn after the third.
        return comb(n, 3) - int(ahead @ (ahead - 1)) // 2

    counts = np.zeros(points.shape[:-1])
    near = ((points >= [x.min(), y.min()]) & (points <= [x.max(), y.max()])).all(axis=-1)
    counts[near] = [count(point) for point in points[near]]
    return counts


def _ahead(dx: Array, dy: Array) -> Rows:
    """For each direction other than (0, 0), how many others lie less than half a turn after it.

    Slopes stand for angles because, unlike angles, they are exactly equal for collinear draws.
    """
    slope, side = np.where(dy == 0, -np.inf, -dx / dy), np.where(dy == 0, dx, dy)
    up, down = np.sort(slope[side > 0]), np.sort(slope[side < 0])
    later = np.append(np.arange(len(up))[::-1], np.arange(len(down))[::-1])
    return later + np.append(down.searchsorted(up), up.searchsorted(down))
