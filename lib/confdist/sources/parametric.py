"""Sources with formulas: the normal, Student's t, and the base of any with a known density."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, ndtr, ndtri_exp, stdtr, stdtrit

from confdist._numerics.arrays import Array
from confdist._numerics.tolerances import FINE_STEP
from confdist.core.distribution import Distribution, Noise, Role
from confdist.inputs.checks import check_number, check_positive, varied_sample

#: Beyond this score SciPy's inverses are unreliable, so quantiles are found by a search.
CENTRAL = 6
#: A tail whose log lies between these came from a subnormal number, and has lost digits.
_SUBNORMAL = -750, -700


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
        step = FINE_STEP * np.minimum(np.abs(x - self.center), room)
        decay = np.fmin(step / np.abs(height - self._log_density(x + side * step)), room)

        def relative_density(t: Array, x: Array, decay: Array, height: Array) -> Array:
            return np.nan_to_num(np.exp(self._log_density(x + side * decay * t) - height))

        area = tanhsinh(relative_density, 0, room / decay, args=(x, decay, height), maxlevel=5)
        # If that distance is below the rounding error of x, the area fails, but is about 1.
        log_tail = height + np.log(decay * np.where(area.integral > 0, area.integral, 1))
        return np.where(np.isfinite(log_tail), log_tail, -np.inf)


def normal(estimate: float, se: float, *, name: str = "ψ") -> Distribution:
    """The confidence distribution Φ((ψ − estimate)/se) of a normal estimate.

    Parameters
    ----------
    estimate : float
        The estimate, or the mean of a normal prior.
    se : float
        Its standard error, which is taken as known.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        A normal distribution.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior.

    Examples
    --------
    >>> normal(0.1034, 0.0885).interval(0.95)
    (-0.07006, 0.2769)
    """
    return Normal(check_number("estimate", estimate), check_positive("se", se), name)


def student_t(
    sample: ArrayLike | None = None,
    *,
    estimate: float | None = None,
    se: float | None = None,
    df: float | None = None,
    name: str = "ψ",
) -> Distribution:
    """Student's t confidence distribution for a mean, which is exact for normal data.

    Parameters
    ----------
    sample : array_like, optional
        The observations. Missing values are left out, with a note. Differences that are equal
        on paper, such as 72.1 − 71.9 and 70.9 − 70.7, count as equal.
    estimate, se, df : float, optional
        In place of a sample: an estimate, its standard error and its degrees of freedom.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        A shifted and scaled t distribution.

    References
    ----------
    Singh, K. and Xie, M. (2012). CD posterior.

    Examples
    --------
    >>> student_t([4.1, 5.2, 6.3, 4.8, 5.6]).interval(0.95)
    (4.172, 6.228)
    >>> student_t(estimate=2.1, se=0.4, df=11).interval(0.95)
    (1.22, 2.98)
    """
    if any((value is None) == (sample is None) for value in (estimate, se, df)):
        raise ValueError("Pass either a sample, or all of estimate=, se= and df=.")
    if sample is None:
        numbers = check_number("estimate", estimate), check_positive("se", se)
        return StudentT(*numbers, check_positive("df", df), name)
    values, notes = varied_sample(sample)
    width = float(np.ptp(values))
    error = width * np.std((values - values[0]) / width, ddof=1) / math.sqrt(len(values))
    return StudentT(values.mean(), error, len(values) - 1, name, notes)


class Normal(Distribution):
    """A normal distribution with mean `center` and standard deviation `scale`."""

    tolerance, role = 1e-11, Role.ESTIMATE

    def __init__(self, mean: float, sd: float, name: str = "ψ") -> None:
        super().__init__(method=f"normal({mean:.4g}, {sd:.4g})", center=mean, scale=sd, name=name)
        self._moments = self.center, self.scale

    def mode(self) -> float:
        return self.center

    def spread(self, at: float) -> float:
        return self.scale

    def _score(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return (x - self.center) / self.scale

    def _quantile(self, z: Array) -> Array:
        return self.center + self.scale * z

    def _slope(self, x: Array) -> Array:
        return np.full(x.shape, 1 / self.scale)


class StudentT(Analytic):
    """Student's t distribution on `df` degrees of freedom, shifted and scaled."""

    def __init__(
        self, mean: float, se: float, df: float, name: str, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(
            method=f"Student t on {df:.10g} df", center=mean, scale=se, name=name, notes=notes
        )
        self.df, self.spread_noise = df, Noise(df)
        sd = self.scale * math.sqrt(df / (df - 2)) if df > 2 else math.inf
        self._moments = self.center if df > 1 else math.nan, sd

    def median(self) -> float:
        return self.center

    mode = median

    def spread(self, at: float) -> float:
        return self.scale

    def _log_density(self, x: Array) -> Array:
        width = self.scale * math.sqrt(self.df)
        distance = np.hypot(1, (x - self.center) / width)
        return -(self.df + 1) * np.log(distance) - math.log(width) - betaln(self.df / 2, 0.5)

    def _log_tail(self, x: Array, side: int) -> Array:
        return np.log(stdtr(self.df, side * (self.center - x) / self.scale))

    def _tail_point(self, p: Array, side: int) -> Array:
        return self.center - side * self.scale * stdtrit(self.df, p)
