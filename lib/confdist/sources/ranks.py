"""The p-value function of Wilcoxon's signed-rank test."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import BLOCK, Array, Rows
from confdist.core.distribution import Distribution, Noise
from confdist.core.interval import Interval
from confdist.core.special_cases import step_score
from confdist.inputs.checks import critical_value, varied_sample
from confdist.sources.steps import Stepped

#: The exact null distribution takes n³ steps, and with ties it must be found anew at each step.
_EXACT_UP_TO, _EXACT_WITH_TIES_UP_TO = 300, 100
#: Averages that differ by this share are ties, so that (0.1 + 0.2)/2 is 0.15.
_TIED = 4 * np.finfo(float).eps


def signed_rank(sample: ArrayLike, *, name: str = "ψ") -> Distribution:
    """The signed-rank confidence distribution for the centre of a symmetric population.

    H(x) is the p-value of Wilcoxon's test of "centre ≤ x" against "centre > x". It is a
    right-continuous step function, with steps at the Walsh averages (xᵢ + xⱼ)/2.

    Parameters
    ----------
    sample : array_like
        The observations. Missing values are left out, with a note. Differences that are equal
        on paper, such as 72.1 − 71.9 and 70.9 − 70.7, count as ties.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        Its `interval` inverts each one-sided test, and an end that the test cannot reach is
        infinite. Its `median` is the Hodges–Lehmann estimate. `combine` uses its mid-p value.

    Notes
    -----
    The null distribution is exact up to 300 observations, or 100 with ties. Beyond that it is
    normal, corrected for continuity and ties. Ties get midranks. Zeros are ranked but not counted
    (Pratt's rule), which keeps H monotone. Exactly at a step, `cdf` gives the upper value, and
    `pvalue` gives the test with the ties and zeros that arise there.

    The density, mode and moments are those of a smooth version, also in a combination. That is a
    monotone cubic through the normal score at −3, −2.5, …, 3, with normal tails.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior.

    Examples
    --------
    >>> signed_rank([1.8, 0.5, 1.6, 2.5, 1.7, 1.9, 1.5, 3.1, 1.3]).interval(0.95)
    (1.15, 2.4)
    >>> signed_rank([1, 1, 2, 3, 4]).interval(0.95)
    (-∞, ∞); no finite lower limit; no finite upper limit
    """
    return SignedRank(*varied_sample(sample), name)


class SignedRank(Stepped):
    """P(W ≤ w), where w is the rank sum of the values that lie below x.

    That sum is the number of Walsh averages below x, which can be counted without listing them.
    Ranks are doubled here, so that midranks are whole numbers.
    """

    def __init__(self, sample: Array, notes: list[str], name: str) -> None:
        values, n = np.sort(sample), len(sample)
        self._values, self.spread_noise = values, Noise(n - 1)
        self._ranks = values.searchsorted(values, "left") + values.searchsorted(values, "right") + 1
        # Each average has its own margin for rounding, from the two values that make it.
        self._halves = {side: values / 2 - side * _TIED * np.abs(values) for side in (-1, 1)}
        self._tied = bool((values[1:] == values[:-1]).any())
        self._exact = n <= (_EXACT_WITH_TIES_UP_TO if self._tied else _EXACT_UP_TO)
        method = f"signed rank ({'exact' if self._exact else 'normal approximation'}, n = {n})"
        scale = (values[3 * n // 4] - values[n // 4] or np.ptp(values)) / np.sqrt(n)
        super().__init__(method=method, center=values[n // 2], scale=scale, name=name, notes=notes)

    def median(self) -> float:
        """The Hodges–Lehmann estimate, midway between where the mid-p value meets and leaves ½."""
        return float(np.sum(self._for_combining._quantile(np.array([0, 2 * self.tolerance])) / 2))

    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The values that neither one-sided test rejects."""
        z, mirrored = -critical_value(level), SignedRank(-self._values, [], self.name)
        return [Interval(self._first(z), -mirrored._first(z))]

    def _one_sided(self, value: float) -> tuple[float, float]:
        """The signed-rank tests, with the ties and zeros that arise just at this value."""
        signed = (self._signed_ranks(value, 1) + self._signed_ranks(value, -1)) // 2
        greater, less = ndtr(self._test(signed, np.maximum([-signed, signed], 0).sum(axis=1)))
        return float(greater), float(less)

    def _raw_score(self, x: Array) -> Array:
        greater, less = ndtri(np.array([self._one_sided(value) for value in x]).T)
        return step_score(-less, greater)

    def _score(self, x: Array, side: int = 1) -> Array:
        sums = 2 * self._count(x, side)
        if not (self._exact and self._tied):
            return self._test(self._ranks, sums)
        # With ties the exact null distribution changes with x, so each step has its own.
        _, first, step = np.unique(sums, return_index=True, return_inverse=True)
        return np.array([self._test(self._signed_ranks(x[i], side), sums[i]) for i in first])[step]

    def _test(self, ranks: Rows, below: Rows) -> Array:
        """The score of a rank sum `below`, when the sign of each rank is a coin toss."""
        # The mid-p value counts only half of the chance of the observed sum.
        share, sizes = 0.5 if self._combining else 1, np.abs(ranks)
        if self._exact:
            return _null_scores(tuple(sorted(sizes.tolist())), share)[below]
        return (2 * below - sizes.sum() + 4 * share - 2) / np.linalg.norm(sizes)

    def _signed_ranks(self, x: float, side: int) -> Rows:
        """The ranks of the distances from just beside x, negative below it."""
        partners = self._partners(x, side)
        return self._ranks - 2 * partners - 2 * (partners > np.arange(len(partners)))

    def _partners(self, x: float, side: int = 1, first: int | None = None) -> Rows:
        """For each value, or the `first` few, how many values average with it to below x."""
        halves = self._halves[side]
        return halves.searchsorted(x - halves[:first], "right" if side > 0 else "left")

    def _count(self, x: Array, side: int) -> Rows:
        """How many Walsh averages lie below each x. For many x, listing them is quicker."""
        halves, n = self._halves[side], len(self._values)
        if n <= len(x) and n * n <= BLOCK:
            averages = np.sort(np.add.outer(halves, halves)[np.tri(n, dtype=bool)])
            return averages.searchsorted(x, "right" if side > 0 else "left")
        # The smaller value of each pair is among the m that lie below x.
        points = zip(x, halves.searchsorted(x / 2, "right" if side > 0 else "left"), strict=True)
        return np.array([self._partners(at, side, m).sum() - m * (m - 1) // 2 for at, m in points])

    def _quantile(self, z: Array) -> Array:
        return np.array([self._first(target) for target in z])

    def _first(self, z: float) -> float:
        """The smallest Walsh average with a score of at least z, by bisection."""
        halves, (low, high), z = self._values / 2, self._values[[0, -1]], z - self.tolerance
        lowest, highest = self._score(np.array([-np.inf, np.inf]))
        if not lowest < z <= highest:
            return -np.inf if z <= lowest else np.inf
        while low < high:
            middle = min(low / 2 + high / 2, np.nextafter(high, low))
            partners = self._partners(middle)
            if self._score(np.array([middle]))[0] >= z:
                high = min((halves + halves[partners - 1])[partners > 0].max(), middle)
            else:
                low = (halves + halves.take(partners, mode="clip"))[partners < len(halves)].min()
        return float(low)


@lru_cache(maxsize=32)
def _null_scores(ranks: tuple[int, ...], share: float) -> Array:
    """The score of each sum that a random subset of the ranks can have."""
    counts = np.append(1.0, np.zeros(sum(ranks)))
    for rank, top in zip(ranks, np.cumsum(ranks) + 1, strict=True):
        counts[rank:top] += counts[: top - rank]
    # The distribution is symmetric, and the smaller tail is the more accurate.
    less = np.cumsum(counts) - counts
    lower, upper = less + share * counts, (less + (1 - share) * counts)[::-1]
    return np.sign(lower - upper) * -ndtri(np.minimum(lower, upper) / counts.sum())
