"""What sources with a known density share: exact slopes, and tails that never underflow."""

import math

import numpy as np
from scipy.special import ndtr, ndtri_exp

from confdist._numerics.arrays import Array
from confdist.core.distribution import Distribution

#: Beyond this score SciPy's inverses are unreliable, so quantiles are found by a search.
CENTRAL = 6
#: A tail whose log lies between these came from a subnormal number, and has lost digits.
_SUBNORMAL = -750, -700
#: The share of the way to the centre or a bound over which a density's decay is measured.
_STEP = 1e-4


class Analytic(Distribution):
    """A distribution with formulas for its log density, its tails and their inverses.

    `side` is −1 for the lower tail and 1 for the upper.
    """

    tolerance = 1e-11

    def _log_density(self, x: Array) -> Array:
        raise NotImplementedError

    def _log_tail(self, x: Array, side: int) -> Array:
        raise NotImplementedError

    def _tail_point(self, p: Array, side: int) -> Array:
        raise NotImplementedError

    def _score(self, x: Array) -> Array:
        z = np.empty(x.shape)
        for side, chosen in [(-1, x <= self.center), (1, x > self.center)]:
            if chosen.any():
                z[chosen] = -side * ndtri_exp(self._any_log_tail(x[chosen], side))
        return z

    def _quantile(self, z: Array) -> Array:
        x, p = np.full(z.shape, np.nan), ndtr(-np.abs(z))
        for side, chosen in [(-1, (z <= 0) & (z > -CENTRAL)), (1, (z > 0) & (z < CENTRAL))]:
            if chosen.any():
                x[chosen] = self._tail_point(p[chosen], side)
        far = np.isnan(x)
        if far.any():
            x[far] = super()._quantile(z[far])
        return x

    def _density(self, x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.exp(self._log_density(x))

    def _slope(self, x: Array) -> Array:
        z = self._score(x)
        with np.errstate(all="ignore"):
            slope = np.exp(self._log_density(x) + z**2 / 2) * math.sqrt(2 * math.pi)
        return np.where(np.isfinite(slope), slope, 0.0)

    def _any_log_tail(self, x: Array, side: int) -> Array:
        """The log tail by its formula, or by integration where the formula underflows."""
        bound = self.support[side > 0]
        with np.errstate(all="ignore"):
            log_tail = np.array(self._log_tail(x, side), dtype=float)
            subnormal = (_SUBNORMAL[0] < log_tail) & (log_tail < _SUBNORMAL[1])
            lost = (subnormal | ~np.isfinite(log_tail)) & (x != bound)
            if lost.any():
                log_tail[lost] = self._integrated_log_tail(x[lost], side, bound)
        return log_tail

    def _integrated_log_tail(self, x: Array, side: int, bound: float) -> Array:
        """Integrate the density outwards from x, in units of the distance of an e-fold fall."""
        from scipy.integrate import tanhsinh

        room, height = np.abs(bound - x), self._log_density(x)
        step = _STEP * np.minimum(np.abs(x - self.center), room)
        decay = np.fmin(step / np.abs(height - self._log_density(x + side * step)), room)

        def relative_density(t: Array, x: Array, decay: Array, height: Array) -> Array:
            return np.nan_to_num(np.exp(self._log_density(x + side * decay * t) - height))

        area = tanhsinh(relative_density, 0, room / decay, args=(x, decay, height), maxlevel=5)
        # If that distance is below the rounding error of x, the area fails, but is about 1.
        log_tail = height + np.log(decay * np.where(area.integral > 0, area.integral, 1))
        return np.where(np.isfinite(log_tail), log_tail, -np.inf)
