"""The p-value function of Wilcoxon's signed-rank test."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from confdist._numerics.arrays import Array, Rows, blocks
from confdist.core.distribution import Distribution, Noise
from confdist.core.interval import Interval
from confdist.core.special_cases import step_score
from confdist.inputs.checks import critical_value
from confdist.inputs.samples import varied_sample
from confdist.sources.steps import Stepped

#: The exact null distribution takes n³ steps, and with ties it must be found anew at each step.
_EXACT_UP_TO = 300
_EXACT_WITH_TIES_UP_TO = 100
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
    values, notes = varied_sample(sample)
    return SignedRank(WalshAverages(values), 1.0, name, notes)


class SignedRank(Stepped):
    """P(W < w) + atom·P(W = w), where w is the rank sum of the values below x.

    `atom` is 1 for the test, and ½ for its mid-p version.
    """

    def __init__(self, walsh: WalshAverages, atom: float, name: str, notes: Sequence[str]) -> None:
        values, n = walsh.values, len(walsh.values)
        self._walsh, self._atom, self.spread_noise = walsh, atom, Noise(n - 1)
        self._tied = bool((values[1:] == values[:-1]).any())
        self._exact = n <= (_EXACT_WITH_TIES_UP_TO if self._tied else _EXACT_UP_TO)
        width = values[3 * n // 4] - values[n // 4] or values[-1] - values[0]
        super().__init__(
            method=f"signed rank ({'exact' if self._exact else 'normal approximation'}, n = {n})",
            center=values[n // 2],
            scale=width / math.sqrt(n),
            name=name,
            notes=notes,
        )

    def median(self) -> float:
        """The Hodges–Lehmann estimate, the median of the Walsh averages."""
        return self._walsh.median()

    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The values that neither one-sided test rejects."""
        z = np.array([-critical_value(level)])
        mirrored = SignedRank(WalshAverages(-self._walsh.values), self._atom, self.name, [])
        return [Interval(self._quantile(z)[0], -mirrored._quantile(z)[0])]

    def _one_sided(self, value: float) -> tuple[float, float]:
        """The signed-rank tests, with the ties and zeros that arise just at this value."""
        signed = (self._signed_ranks(value, 1) + self._signed_ranks(value, -1)) // 2
        return float(ndtr(self._test(signed))), float(ndtr(self._test(-signed)))

    def _raw_score(self, x: Array) -> Array:
        greater, less = ndtri(np.array([self._one_sided(value) for value in x]).T)
        return step_score(-less, greater)

    def _score(self, x: Array) -> Array:
        return self._score_beside(x, 1)

    def _score_below(self, x: Array) -> Array:
        return self._score_beside(x, -1)

    def _score_beside(self, x: Array, side: int) -> Array:
        sums, n = self._walsh.count(x, side), len(self._walsh.values)
        if not self._exact:
            return (sums - self._walsh.size / 2 + self._atom - 0.5) / self._null_sd
        if not self._tied:
            return _untied_scores(n, self._atom)[sums]
        # With ties the null distribution changes with x, so each step has its own.
        _, first, step = np.unique(sums, return_index=True, return_inverse=True)
        return np.array([self._test(self._signed_ranks(point, side)) for point in x[first]])[step]

    def _quantile(self, z: Array) -> Array:
        values = self._walsh.values
        lowest, highest = self._score_below(values[:1])[0], self._score(values[-1:])[0]

        def limit(target: float) -> float:
            if not lowest < target <= highest:
                return -math.inf if target <= lowest else math.inf
            return self._walsh.first(lambda x: self._score(x)[0] >= target)

        return np.array([limit(target - self.tolerance) for target in z])

    @cached_property
    def _for_combining(self) -> Distribution:
        return SignedRank(self._walsh, 0.5, self.name, self.notes)

    @cached_property
    def _null_sd(self) -> float:
        return math.sqrt((self._signed_ranks(-math.inf, 1).astype(float) ** 2).sum()) / 4

    def _signed_ranks(self, x: float, side: int) -> np.ndarray:
        """Twice the midranks of the distances from just beside x, negative below it."""
        values, n = self._walsh.values, len(self._walsh.values)
        partners = self._walsh.partners(x, side)
        own_place = values.searchsorted(values, "left") + values.searchsorted(values, "right")
        return own_place - 2 * partners + np.where(partners > np.arange(n), -1, 1)

    def _test(self, signed: np.ndarray) -> float:
        """The score of the negative ranks' sum, when each sign is a coin toss."""
        ranks, below = np.abs(signed), -signed[signed < 0].sum()
        if not self._exact:
            sd = math.sqrt((ranks.astype(float) ** 2).sum()) / 2
            return float((below - ranks.sum() / 2 + 2 * self._atom - 1) / sd)
        # The null distribution is symmetric, so only the nearer tail is needed.
        above = ranks.sum() - below
        side, atom = (1, self._atom) if below <= above else (-1, 1 - self._atom)
        mass = _null_mass(ranks, min(below, above))
        return float(side * ndtri(mass[:-1].sum() + atom * mass[-1]))


class WalshAverages:
    """Counts and searches the averages (xᵢ + xⱼ)/2, i ≤ j, of a sample, without listing them.

    `side` 1 means just above x, and −1 just below.
    """

    def __init__(self, sample: Array) -> None:
        self.values, self.size = np.sort(sample), math.comb(len(sample) + 1, 2)
        # Each average has its own margin for rounding, from the two values that make it.
        margin = _TIED * np.abs(self.values)
        self._halves = {1: self.values / 2 - margin, -1: self.values / 2 + margin}

    def count(self, x: Array, side: int = 1) -> Rows:
        """How many averages lie below each x."""
        n = len(self.values)
        partners = (self.partners(x[rows, None], side) for rows in blocks(len(x), n))
        return np.concatenate([np.maximum(j - np.arange(n), 0).sum(axis=1) for j in partners])

    def partners(self, x: Array | float, side: int = 1) -> Rows:
        """For each value, how many values average with it to below x."""
        halves = self._halves[side]
        return np.searchsorted(halves, x - halves, side="right" if side > 0 else "left")

    def first(self, reached: Callable[[Array], bool]) -> float:
        """The smallest average at which a monotone condition holds, by bisection."""
        halves, n = self.values / 2, len(self.values)
        low, high = self.values[0], self.values[-1]
        while low < high:
            middle = min(low / 2 + high / 2, np.nextafter(high, low))
            partners = self.partners(middle)
            if reached(np.array([middle])):
                found = partners > 0
                high = min((halves[found] + halves[partners[found] - 1]).max(), middle)
            else:
                found = partners < n
                low = (halves[found] + halves[partners[found]]).min()
        return float(low)

    def median(self) -> float:
        """The Hodges–Lehmann estimate."""

        def ranked(rank: int) -> float:
            return self.first(lambda x: self.count(x)[0] >= rank)

        return ranked((self.size + 1) // 2) / 2 + ranked(self.size // 2 + 1) / 2


def _null_mass(ranks: Iterable[int], largest: int) -> Array:
    """The chances that a random subset of the ranks adds up to 0, 1, …, `largest`."""
    counts, subsets = np.zeros(largest + 1), 1.0
    counts[0] = 1
    for rank in ranks:
        subsets *= 2
        if rank <= largest:
            counts[rank:] += counts[: largest + 1 - rank]
    return counts / subsets


@lru_cache(maxsize=32)
def _untied_scores(n: int, atom: float) -> Array:
    """The score of every possible rank sum."""
    total = n * (n + 1) // 2
    mass = _null_mass(range(1, n + 1), total // 2)
    less = np.cumsum(mass) - mass
    upper = -ndtri(less + (1 - atom) * mass)[: (total + 1) // 2]
    return np.concatenate([ndtri(less + atom * mass), upper[::-1]])
