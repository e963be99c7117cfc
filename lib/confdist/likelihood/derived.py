"""Likelihood-based distributions that follow no path of their own."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from confdist._numerics.arrays import Array
from confdist.distribution import Distribution
from confdist.likelihood.interest import Interest


def given_above(score: Array, score_at_bound: Array) -> Array:
    """The normal score whose upper tail is (1 − H(x)) / (1 − H(bound))."""
    return -ndtri_exp(np.minimum(log_ndtr(-score) - log_ndtr(-score_at_bound), 0))


class Wald(Distribution):
    """The normal approximation to the estimate. What falls out of range sits on the bound."""

    def __init__(
        self, estimate: float, se: float, interest: Interest, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(
            method="wald",
            center=estimate,
            scale=se,
            support=interest.support,
            name=interest.name,
            notes=notes,
        )

    def spread(self, at: float) -> float:
        return self.scale

    def _score(self, x: Array) -> Array:
        return (x - self.center) / self.scale

    def _quantile(self, z: Array) -> Array:
        return np.clip(self.center + self.scale * z, *self.support)


class _Derived(Distribution):
    def __init__(self, whole: Distribution, method: str, notes: Sequence[str] = ()) -> None:
        super().__init__(
            method=method,
            center=whole.center,
            scale=whole.scale,
            support=whole.support,
            name=whole.name,
            notes=[*whole.notes, *notes],
        )
        self._whole = whole


class Truncated(_Derived):
    """A distribution given that the parameter is off its lower (`side` −1) or upper bound."""

    def __init__(self, whole: Distribution, side: int) -> None:
        super().__init__(whole, whole.method)
        # Scores are mirrored, so that either bound is a lower one.
        self._inwards = -side
        self._at_bound = self._inwards * whole._score(np.array([whole.support[side > 0]]))

    def _score(self, x: Array) -> Array:
        return self._inwards * given_above(self._inwards * self._whole._score(x), self._at_bound)

    def _quantile(self, z: Array) -> Array:
        log_tail = log_ndtr(-self._inwards * z) + log_ndtr(-self._at_bound)
        return self._whole._quantile(-self._inwards * ndtri_exp(log_tail))


class Conservative(_Derived):
    """Each tail from its own one-sided test of discrete data. H is ½ where neither rejects."""

    def __init__(self, left: Distribution, right: Distribution, middle: Distribution) -> None:
        super().__init__(middle, f"{middle.method} with a continuity correction")
        self._left, self._right = left, right

    def spread(self, at: float) -> float:
        return self._whole.spread(at)

    def _score(self, x: Array) -> Array:
        return np.minimum(self._left.score(x), 0) + np.maximum(self._right.score(x), 0)

    def _quantile(self, z: Array) -> Array:
        found = np.empty(len(z))
        for part, rows in ((self._left, z < 0), (self._whole, z == 0), (self._right, z > 0)):
            if rows.any():
                found[rows] = part._quantile(z[rows])
        return found

    @property
    def _for_combining(self) -> Distribution:
        return self._whole
