"""The chances of binomial and Poisson counts, and the likely outcomes of a few of them together.

`scipy.stats` takes 50 µs a call for the first, and has no joint enumeration.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.tolerances import TINY

#: Outcomes less likely than this are left out. Together they stay far below any tail of interest.
UNLIKELY = 1e-9
#: A count more than this many times (1 + its SD) above its mean is too unlikely to list.
_REACH = 7


@quietly
def binomial_chances(y: Array, trials: Array | float, p: Array) -> Array:
    """Rows: log P(Y < y), log P(Y = y) and log P(Y > y)."""
    rest, p = trials - y, p.clip(0, 1)
    below = np.where(y > 0, special.betaincc(y, rest + 1, p), 0)
    above = np.where(rest > 0, special.betainc(y + 1, rest, p), 0)
    at = log_choose(trials, y) + special.xlogy(y, p) + special.xlog1py(rest, -p)
    return np.array([np.log(below), at, np.log(above)])


@quietly
def poisson_chances(y: Array, mean: Array) -> Array:
    """Rows: log P(Y < y), log P(Y = y) and log P(Y > y)."""
    mean = np.clip(mean, 0, np.finfo(float).max)
    below, above = np.where(y > 0, special.gammaincc(y, mean), 0), special.gammainc(y + 1, mean)
    at = special.xlogy(y, mean) - mean - special.gammaln(y + 1)
    return np.array([np.log(below), at, np.log(above)])


def negative_binomial_chance(y: Array, shape: Array, scale: Array) -> Array:
    """log P(Y = y) for a Poisson count whose mean is gamma. The shape may be as large as 1e100."""
    ways = -special.betaln(shape, y + 1) - np.log(shape + y)
    return ways - y * np.log1p(1 / np.maximum(scale, TINY**3)) - shape * np.log1p(scale)


def chances_between(above: Array, at_least: Array) -> Array:
    """Rows: log P(Y < y), log P(Y = y) and log P(Y > y), from normal scores of Y > y and Y ≥ y."""
    tails = special.log_ndtr([[above, at_least], [-at_least, -above]])
    outer, inner = np.where(above < -at_least, *tails)
    tied = inner + np.log(-np.expm1(np.fmin(outer - inner, 0)))
    return np.array([tails[1, 0], tied, tails[0, 0]])


def log_choose(n: Array | float, k: Array) -> Array:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)


def likely_top(means: Array | float) -> Array:
    """The largest count worth listing."""
    return np.asarray(np.ceil(means + _REACH * (np.sqrt(means) + 1)))


def likely_counts(
    means: Array, chances: Callable[[Array, int], Array], most: int, tops: Array | float = np.inf
) -> tuple[Array, Array] | None:
    """The joint outcomes of counts up to `tops`, given count i's log `chances` of k, as a law's."""
    tops = np.minimum(tops, likely_top(means))
    if tops.max() > _REACH * most:
        return None
    marginals = (np.exp(chances(np.arange(top + 1), i)[1]) for i, top in enumerate(tops))
    return joint_outcomes(marginals, most)


def joint_outcomes(marginals: Iterable[Array], most: int) -> tuple[Array, Array] | None:
    """Every vector of counts with its chance, or None if there are more than `most`.

    Each marginal lists the chances of 0, 1, 2, …, and is not read once there are too many.

    >>> joint_outcomes([np.array([0.5, 0.5]), np.array([0, 0.25, 0.75])], most=10)
    (array([[0., 1.], [0., 2.], [1., 1.], [1., 2.]]), array([0.125, 0.375, 0.125, 0.375]))
    """
    counts, chances = np.empty((1, 0)), np.ones(1)
    for marginal in marginals:
        values = np.flatnonzero(marginal > UNLIKELY)
        if len(values) > most:
            return None
        products = np.outer(chances, marginal[values])
        rows, columns = np.nonzero(products > UNLIKELY)
        if len(rows) > most:
            return None
        counts, chances = np.column_stack([counts[rows], values[columns]]), products[rows, columns]
    return counts, chances
