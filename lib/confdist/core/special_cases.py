"""What a distribution does at a jump or a bound, and when its density has no formula.

A first reading can skip this file. Where H is continuous, and x is inside its support, every
score here equals the ordinary one, and each p-value is a tail of H.
"""

from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri_exp

from confdist._numerics.arrays import Array, Function, Mask
from confdist._numerics.tolerances import CERTAIN

#: A finite difference steps by this share of the scale.
_STEP = 0.01
#: Beside a bound, it steps by at most this share of the distance to the bound.
_STEP_BESIDE_BOUND = 1 / 16


class SpecialCases:
    """The base of `Distribution`: defaults that a subclass overrides only if it knows better.

    Arrays here are one-dimensional and finite.
    """

    center: float
    scale: float
    support: tuple[float, float]

    def _score(self, x: Array) -> Array:
        """The normal score on the closed support, which never falls. Each subclass supplies it."""
        raise NotImplementedError

    # Jumps, and mass on a bound.

    def _score_at(self, x: Array) -> Array:
        """The normal score of the mass at or below x, for x anywhere."""
        low, high = self.support
        return fill(np.where(x >= high, np.inf, -np.inf), x, (x >= low) & (x < high), self._score)

    def _score_below(self, x: Array) -> Array:
        """The normal score of the mass strictly below x, for x anywhere."""
        low, high = self.support
        return fill(np.where(x > high, np.inf, -np.inf), x, (x > low) & (x <= high), self._score)

    def _score_within(self, x: Array, support: tuple[float, float]) -> Array:
        """The score that this source contributes to a combination or pool with that `support`.

        At the top of the support it is the limit from below, so that mass on the bound shows.
        """
        z, top = self._score_at(x), x == support[1]
        return fill(z, x, top, self._score_below) if top.any() else z

    # Tests. A jump's own mass counts in each tail.

    def _one_sided(self, value: float) -> tuple[float, float]:
        """The p-values against "greater" and against "less"."""
        x = np.array([value])
        return float(ndtr(self._score_at(x)[0])), float(ndtr(-self._score_below(x)[0]))

    def _raw_score(self, x: Array) -> Array:
        """The two-sided test's score z within the closed support, which need not be monotone.

        `pvalue` is 2Φ(−|z|), and `confidence_set` is where |z| is small: override both together.
        """
        return step_score(self._score_below(x), self._score(x))

    def _two_sided(self, x: Array) -> Array:
        """The raw score for x anywhere. A bound is not rejected in favour of values beyond it."""
        low, high = self.support
        z = fill(np.where(x > high, np.inf, -np.inf), x, (x >= low) & (x <= high), self._raw_score)
        return z.clip(np.where(x == high, 0, -np.inf), np.where(x == low, 0, np.inf))

    # A density by finite differences.

    def _density(self, x: Array) -> Array:
        """φ(z) times the slope of z."""
        z = self._score(x)
        height = np.exp(-(z.clip(-CERTAIN, CERTAIN) ** 2) / 2) / np.sqrt(2 * np.pi)
        return height * fill(np.zeros(x.shape), x, height > 0, self._slope)

    def _slope(self, x: Array) -> Array:
        """The derivative of the normal score, by Richardson extrapolation of central differences.

        The step is wide, because a score that comes from a numerical fit is slightly noisy.
        """
        low, high = self.support
        wide = _STEP * np.maximum(self.scale, np.abs(x - self.center) / 4)
        step = np.clip(np.minimum(x - low, high - x) * _STEP_BESIDE_BOUND, _STEP * wide, wide)
        points = np.clip(x + np.outer([-1, -2, 1, 2], step), (x + low) / 2, (x + high) / 2)
        z = self._score(points.ravel()).reshape(points.shape)
        with np.errstate(invalid="ignore", divide="ignore"):
            near, far = (z[2:] - z[:2]) / (points[2:] - points[:2])
            slope = near + (near - far) / 3
        return np.where(np.isfinite(slope) & (slope > 0), slope, 0.0)


def step_score(below: Array, above: Array) -> Array:
    """The two-sided test's score at a jump, where each tail counts the jump's own mass."""
    return np.maximum(below, 0) + np.minimum(above, 0)


def normal_score(log_cdf: Array, log_sf: Array) -> Array:
    """Φ⁻¹ of a probability, from the log of its smaller tail, which is the more accurate."""
    return np.where(log_cdf < log_sf, 1, -1) * ndtri_exp(np.minimum(log_cdf, log_sf))


def fill(result: Array, x: Array, where: Mask | bool, function: Function) -> Any:
    """Overwrite `result` by function(x) at the finite x that `where` picks. NaN stays NaN."""
    chosen = np.isfinite(x) & where
    if chosen.any():
        result[chosen] = function(np.asarray(x)[chosen])
    result[np.isnan(x)] = np.nan
    return result[()]
