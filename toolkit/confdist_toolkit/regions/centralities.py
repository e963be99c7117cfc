"""A prior's centrality: the probability of all points that are no deeper than this one."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from confdist._numerics.arrays import Array
from confdist.inputs.checks import check_choice
from confdist_toolkit.regions.depths import DEPTHS, as_draws, ranking
from confdist_toolkit.regions.function import PValueFunction
from confdist_toolkit.regions.geometry import Ellipsoid
from confdist_toolkit.regions.sources import elliptical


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

    Examples
    --------
    >>> from scipy import stats
    >>> prior = stats.multivariate_normal([0, 0], [[1, 0], [0, 1]])
    >>> print(f"{centrality(prior)([1, 1]):.2f}")
    0.37
    >>> print(f"{centrality(prior.rvs(2000, random_state=0), 'tukey')([9, 9]):.4f}")
    0.0005
    """
    function = _centrality(prior, check_choice("depth", depth, DEPTHS))
    function.data = None
    return function


def _centrality(prior: Any, depth: str) -> PValueFunction:
    from scipy import stats  # Slow to import.

    if isinstance(prior, type(stats.multivariate_normal())):
        shape = Ellipsoid.around(prior.mean, prior.cov, "The prior's covariance")
        return elliptical(shape, np.inf, "centrality of a normal prior")
    if isinstance(prior, type(stats.multivariate_t())):
        shape = Ellipsoid.around(prior.loc, prior.shape, "The prior's shape")
        return elliptical(shape, prior.df, "centrality of a t prior")
    if hasattr(prior, "rvs"):
        raise ValueError("This prior has no closed form here. Pass draws: prior.rvs(2000).")

    draws = as_draws(prior, depth)
    shape = Ellipsoid.of(draws, "draws")
    order, own = ranking(draws, depth)
    own.sort()

    def score(points: Array) -> Array:
        # Counting the point among the draws makes this a rank test's p-value.
        no_deeper = 1 + np.searchsorted(own, order(points), side="right")
        return np.asarray(ndtri(no_deeper / (len(own) + 1)))

    # With heavy tails the mean and covariance are a poor guide for searches, and quartiles better.
    low, median, high = np.quantile(draws, [0.25, 0.5, 0.75], axis=0)
    guides = [shape, Ellipsoid(median, np.diag(high - low))] if (high > low).all() else [shape]
    method = f"centrality among {len(draws):,} draws, by {depth} depth"
    return PValueFunction(score, guides, method)
