"""The one type: a distribution function for a scalar parameter, held as its normal score."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, ndtr, ndtri

from confdist._numerics.arrays import Array
from confdist._numerics.moments import highest_point, mean_and_std
from confdist._numerics.quantiles import Ladder, many_quantiles
from confdist._numerics.special_functions import CERTAIN
from confdist.core.interval import REAL_LINE, Interval, format_number
from confdist.core.transform import Identity, Monotone
from confdist.display.formatting import Table, method_label, percent
from confdist.inputs.checks import (
    check_choice,
    check_flag,
    check_number,
    check_numbers,
    check_rng,
    critical_value,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

__all__ = ["Distribution", "Interval", "Noise", "Role", "Wrapper", "step_score"]

#: A transform may turn or be undefined where less mass than this lies, as log is below 0.
_NEGLIGIBLE_MASS = 1e-6
#: A slope's step is this share of the scale, or beside a bound at most this share of the way there.
_SLOPE_STEP, _OF_THE_WAY = 0.01, 1 / 16
#: A change of scale is judged over this share of the base's.
_NEARBY = 0.1


class Role(IntEnum):
    """What a source is. `combine` measures spreads at the median of those with the highest role."""

    DATA = 0
    ESTIMATE = 1  #: A normal estimate, which may well stand for a prior.
    PRIOR = 2


class Noise(NamedTuple):
    """What `combine` allows for when a source's spread rests on estimated nuisance parameters."""

    df: float = math.inf  #: The spread's degrees of freedom.
    bias: float = 0.0  #: How far that may leave the score off centre, as it does for sparse counts.


class Distribution:
    """A confidence distribution, prior or posterior H for one parameter.

    It is held as the normal score z(x) = Φ⁻¹(H(x)), which keeps both tails exact. Mass may
    sit on a bound of `support`, or at infinity. Functions of x or p broadcast, as in SciPy.

    A subclass supplies `_score`, and finite hints `center` and `scale` for searches.
    `method` says how H was made, `name` labels the parameter, and displays show the `notes`.

    >>> class Shifted(Distribution):
    ...     def _score(self, x):
    ...         return x - 3
    >>> Shifted(method="an example", center=0, scale=1)
    ψ by an example
      median        3
      95% interval  (1.04, 4.96)
    """

    #: How closely quantiles match their score. Set it near the noise in `_score`.
    tolerance = 1e-7
    #: Whether the parameter is a ratio, which plots put on a log axis.
    log_axis = False
    role = Role.DATA
    #: Whether `spread` depends on where it is measured. If none does, `combine` skips a search.
    _spread_varies = True

    def __init__(
        self,
        *,
        method: str,
        center: float,
        scale: float,
        support: tuple[float, float] = REAL_LINE,
        name: str = "ψ",
        notes: Sequence[str] = (),
    ) -> None:
        self.method, self.name, self.notes = method, name, tuple(notes)
        self.center, self.scale = float(center), float(scale)
        self.support = (float(support[0]), float(support[1]))

    def score(self, x: ArrayLike) -> Any:
        """The normal score Φ⁻¹(H(x))."""
        x = check_numbers("x", x)
        low, high = self.support
        outside = np.where(x >= high, np.inf, -np.inf)
        return _fill(outside, x, (x >= low) & (x < high), self._score)

    def cdf(self, x: ArrayLike) -> Any:
        """The distribution function H(x)."""
        return ndtr(self.score(x))

    def sf(self, x: ArrayLike) -> Any:
        """The upper tail 1 − H(x), without cancellation."""
        return ndtr(-self.score(x))

    def logcdf(self, x: ArrayLike) -> Any:
        """log H(x), even where H(x) underflows."""
        return log_ndtr(self.score(x))

    def logsf(self, x: ArrayLike) -> Any:
        """log(1 − H(x)), even where the tail underflows."""
        return log_ndtr(-self.score(x))

    def pdf(self, x: ArrayLike) -> Any:
        """The density. It leaves out mass on a bound, and smooths a step function."""
        x, smooth = check_numbers("x", x), self._smoothed
        low, high = smooth.support
        return _fill(np.zeros(x.shape), x, (x >= low) & (x <= high), smooth._density)

    def ppf(self, p: ArrayLike) -> Any:
        """The quantile: the smallest x with H(x) ≥ p."""
        p = check_numbers("p", p)
        if ((p < 0) | (p > 1)).any():
            raise ValueError("p must lie between 0 and 1. For 95%, pass 0.95.")
        return _fill(np.where(p == 0, *self.support), ndtri(p), True, self._quantile)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> Any:
        """Random draws, in an array of shape `size`. Pass `rng`, a seed or generator, to fix them.

        Two distributions' draws with one seed rise and fall together, so share a generator.
        """
        generator = check_rng(rng)
        try:
            z = np.asarray(generator.standard_normal(size))
        except (TypeError, ValueError) as error:
            raise ValueError(f"size must be whole numbers, 0 or more ({error}).") from None
        return many_quantiles(self._quantile, z.ravel()).reshape(z.shape)[()] if z.size else z

    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The values that the equal-tailed test does not reject, as disjoint intervals."""
        low, high = self._quantile(critical_value(level) * np.array([-1, 1]))
        return [Interval(low, high, self.support)]

    def interval(self, level: float = 0.95) -> Interval:
        """The equal-tailed interval, which spans every piece of `confidence_set`."""
        pieces = self.confidence_set(level)
        first, last = pieces[0], pieces[-1]
        return Interval(first.low, last.high, self.support, (first.status[0], last.status[1]))

    def simulation_error(self, level: float = 0.95) -> tuple[float, float]:
        """The standard deviation of each limit over other random draws; 0 if none were used."""
        z = critical_value(level) * np.array([-1, 1])
        limits = self._quantile(z)
        inside = (limits > self.support[0]) & (limits < self.support[1])
        error = _fill(np.zeros(2), limits, inside, self._score_error)
        if error.any():
            below, above = self._quantile(np.append(z - error, z + error)).reshape(2, 2)
            error[inside] = (above[inside] - below[inside]) / 2
        return float(error[0]), float(error[1])

    def pvalue(self, value: float, alternative: str = "two-sided") -> float:
        """Test that the parameter is `value`, against "two-sided", "greater" or "less"."""
        check_choice("alternative", alternative, ["two-sided", "greater", "less"])
        value = check_number("value", value)
        if alternative == "two-sided":
            return float(2 * ndtr(-abs(self._two_sided(np.array([value]))[0])))
        return self._one_sided(value)[alternative == "less"]

    def median(self) -> float:
        """The median, a point estimate that is as often too high as too low."""
        return float(self._quantile(np.zeros(1))[0])

    def mean(self) -> float:
        """The mean: ±∞ if one tail is too heavy or has mass at infinity, NaN if both."""
        return self._smoothed._moments[0]

    def std(self) -> float:
        """The standard deviation, which may be infinite."""
        return self._smoothed._moments[1]

    def mode(self) -> float:
        """The density's peak, or an end of the support that holds most of the mass."""
        return highest_point(self.pdf, self._smoothed._quantile)

    def spread(self, at: float) -> float:
        """The change in the parameter, near `at`, for a unit of score: the inverse default weight.

        Unless a source knows better, this is half of the central 68% interval, or of its log.
        """
        low, high = self._smoothed._quantile(np.array([-1.0, 1.0]))
        if self.log_axis and 0 < low < high < math.inf:
            return at * math.log(high / low) / 2
        half_width = (float(high) - float(low)) / 2
        return half_width if 0 < half_width < math.inf else self.scale

    @cached_property
    def spread_noise(self) -> Noise:
        """How noisy `spread` is. Unless a source knows better, it is taken as known."""
        return Noise()

    def transform(self, function: Callable[[Any], Any], name: str | None = None) -> Distribution:
        """The distribution of a monotone function of the parameter, such as `np.exp`."""
        median = self.median()
        middle = median if math.isfinite(median) else self.center
        change = Monotone(function, middle, self.scale, self.support)
        (first, last), harmless = change.domain, change.harmless
        lost = (0 if harmless[0] else self.cdf(first)) + (0 if harmless[1] else self.sf(last))
        if lost > _NEGLIGIBLE_MASS or not change.range[0] < change.range[1]:
            raise ValueError(
                f"function must be defined and strictly monotone wherever {self.name} has mass, "
                f"but is so only from {first:.4g} to {last:.4g}. Choose another function."
            )
        label = getattr(function, "__name__", "")
        name = name or f"{label if label.isidentifier() else 'g'}({self.name})"
        result = Wrapper(self, change, name=name)
        result.log_axis = function is np.exp
        return result

    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.Series:
        """The "median", "mean", "std", "mode", "low", "high" and "level", as a pandas Series.

        It displays as a table for a report. `exponentiate` turns a log ratio into a ratio.
        """
        from confdist.display.summaries import Summary

        if check_flag("exponentiate", exponentiate):
            return self.transform(np.exp).summary(level)
        low, high = self.interval(level)
        values = {"median": self.median(), "mean": self.mean(), "std": self.std()}
        values |= {"mode": self.mode(), "low": low, "high": high, "level": level}
        extra = [
            (label, "none" if math.isnan(values[key]) else format_number(values[key], high - low))
            for label, key in [("mean", "mean"), ("SD", "std"), ("mode", "mode")]
        ]
        return Summary(values, name=self.name).showing(self._table(level, extra))

    def plot(
        self,
        kind: str = "density",
        *,
        ax: Axes | None = None,
        x: ArrayLike | None = None,
        log: bool | None = None,
        **style: Any,
    ) -> Axes:
        """Draw the "density", the "cdf" or the confidence "curve", ``|2H − 1|``; return the axes.

        `x` gives the points to draw at. On a `log` axis, the default for a ratio in a new figure,
        the density is that of the logarithm. Other keywords, such as `label`, go to matplotlib.
        """
        from confdist.display import plots

        return plots.distribution(self, kind, ax, x, log, style)

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    # What subclasses supply or refine. Arrays here are one-dimensional and finite.

    def _score(self, x: Array) -> Array:
        """The non-decreasing normal score within the closed support."""
        raise NotImplementedError

    def _raw_score(self, x: Array) -> Array:
        """The two-sided test's score within the closed support, which need not be monotone.

        `pvalue` is 2Φ(−|z|), and `confidence_set` is where |z| is small: override both together.
        By default it is the monotone score, with a jump's own mass counted in each tail.
        """
        return step_score(self._score_below(x), self._score(x))

    def _two_sided(self, x: Array) -> Array:
        """The raw score for x anywhere. A bound is not rejected in favour of values beyond it."""
        low, high = self.support
        z = _fill(np.where(x > high, np.inf, -np.inf), x, (x >= low) & (x <= high), self._raw_score)
        return z.clip(np.where(x == high, 0, -np.inf), np.where(x == low, 0, np.inf))

    def _score_error(self, x: Array) -> Array:
        """The standard deviation of the score over other random draws, if it rests on any."""
        return np.zeros(x.shape)

    def _quantile(self, z: Array) -> Array:
        """The smallest x with a score of at least z, or the end of the support."""
        return self._ladder.quantiles(z)

    def _score_below(self, x: Array) -> Array:
        """The score of the mass strictly below x, for x anywhere."""
        low, high = self.support
        outside = np.where(x > high, np.inf, -np.inf)
        return _fill(outside, x, (x > low) & (x <= high), self._score)

    def _score_within(self, x: Array, support: tuple[float, float]) -> Array:
        """The score as a part of a whole with that `support`, whose top is met from below."""
        z, top = self.score(x), x == support[1]
        if top.any():
            z[top] = self._score_below(x[top])
        return z

    def _one_sided(self, value: float) -> tuple[float, float]:
        """The p-values against "greater" and "less". Each includes any mass at the value."""
        return float(self.cdf(value)), float(ndtr(-self._score_below(np.array([value]))[0]))

    def _slope(self, x: Array) -> Array:
        """The score's derivative, by differences wide enough to ride over its noise."""
        low, high = self.support
        wide = _SLOPE_STEP * np.maximum(self.scale, np.abs(x - self.center) / 4)
        step = np.clip(np.minimum(x - low, high - x) * _OF_THE_WAY, _SLOPE_STEP * wide, wide)
        points = np.clip(x + np.outer([-1, -2, 1, 2], step), (x + low) / 2, (x + high) / 2)
        z = self._score(points.ravel()).reshape(points.shape)
        with np.errstate(invalid="ignore", divide="ignore"):
            near, far = (z[2:] - z[:2]) / (points[2:] - points[:2])
            slope = near + (near - far) / 3
        return np.where(np.isfinite(slope) & (slope > 0), slope, 0.0)

    def _density(self, x: Array) -> Array:
        z = self._score(x)
        height = np.exp(-(z.clip(-CERTAIN, CERTAIN) ** 2) / 2) / math.sqrt(2 * math.pi)
        return height * _fill(np.zeros(x.shape), x, height > 0, self._slope)

    @property
    def _smoothed(self) -> Distribution:
        """The continuous version, which gives a step function its density and moments."""
        return self

    @property
    def _for_combining(self) -> Distribution:
        """The version that `combine` uses, such as the mid-p value of a discrete test."""
        return self

    @cached_property
    def _ladder(self) -> Ladder:
        return Ladder(self._score, self.center, self.scale, self.support, self.tolerance)

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return mean_and_std(self.score, self._quantile)

    def _table(self, level: float = 0.95, extra: Sequence[tuple[str, str]] = ()) -> Table:
        """The display, to which a subclass may add `extra` rows."""
        pieces = self.confidence_set(level)
        label = f"{percent(level)} {'interval' if len(pieces) == 1 else 'set'}"
        rows = [
            ("median", format_number(self.median(), pieces[-1].high - pieces[0].low)),
            (label, " and ".join(map(repr, pieces))),
        ]
        if any(errors := self.simulation_error(level)):
            rows.append(("simulation SD", "{:.2g} and {:.2g} in the limits".format(*errors)))
        title = f"{self.name} by {method_label(self.method)}"
        return Table(title, [*rows, *extra], notes=[*self.notes, *self._remarks()])

    def _remarks(self) -> list[str]:
        """Notes that are too costly to work out before a display asks for them."""
        return []


class Wrapper(Distribution):
    """Forwards the whole interface to `base`, with new labels or on a new scale.

    A subclass that changes the scores must override every hook that rests on them.
    """

    def __init__(
        self,
        base: Distribution,
        change: Monotone | None = None,
        *,
        method: str | None = None,
        name: str | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.base, self._change = base, change or Identity()
        self.tolerance, self.log_axis, self.role = base.tolerance, base.log_axis, base.role
        self._spread_varies = base._spread_varies or change is not None
        near = base.center + base.scale * _NEARBY * np.array([-1, 0, 1])
        left, center, right = self._change.forward(near)
        widths = np.abs([center - left, right - center]) if np.isfinite(center) else np.ones(1)
        super().__init__(
            method=method or base.method,
            center=np.nan_to_num(center, posinf=0, neginf=0),
            scale=max(widths[np.isfinite(widths)], default=0) / _NEARBY or 1.0,
            support=change.range if change else base.support,
            name=name or base.name,
            notes=[*base.notes, *notes],
        )

    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The image of the base's confidence set."""
        sign, pieces = self._change.sign, []
        for piece in self.base.confidence_set(level)[::sign]:
            low, high = self._change.forward(np.array(piece))[::sign]
            # A bound may become infinite, or the reverse, but an open end stays open.
            status = [s if s in ("turned", "unsettled") else None for s in piece.status[::sign]]
            pieces.append(Interval(low, high, self.support, tuple(status)))
        return pieces

    def median(self) -> float:
        """The image of the base's median."""
        return float(self._change.forward(np.array([self.base.median()]))[0])

    def spread(self, at: float) -> float:
        """The base's spread, stretched as the scale is at `at`."""
        original = self._change.inverse(np.array([at], dtype=float))
        return self.base.spread(float(original[0])) * float(self._change.stretch(original)[0])

    @cached_property
    def spread_noise(self) -> Noise:
        """That of the base."""
        return self.base.spread_noise

    def _score(self, x: Array) -> Array:
        base, original = self.base, self._change.inverse(x)
        return base._score(original) if self._change.sign > 0 else -base._score_below(original)

    def _score_below(self, x: Array) -> Array:
        base, original = self.base, self._change.inverse(x)
        z = base._score_below(original) if self._change.sign > 0 else -base._score(original)
        return np.select([x <= self.support[0], x > self.support[1]], [-np.inf, np.inf], z)

    def _raw_score(self, x: Array) -> Array:
        return self._change.sign * self.base._raw_score(self._change.inverse(x))

    def _one_sided(self, value: float) -> tuple[float, float]:
        if not self.support[0] < value < self.support[1]:
            return super()._one_sided(value)
        original = float(self._change.inverse(np.array([value]))[0])
        greater, less = self.base._one_sided(original)[:: self._change.sign]
        return greater, less

    def _score_error(self, x: Array) -> Array:
        return self.base._score_error(self._change.inverse(x))

    def _quantile(self, z: Array) -> Array:
        return self._change.forward(self.base._quantile(self._change.sign * z))

    def _slope(self, x: Array) -> Array:
        original = self._change.inverse(x)
        with np.errstate(all="ignore"):
            slope = self.base._slope(original) / self._change.stretch(original)
        return np.where(np.isfinite(slope), slope, 0.0)

    @cached_property
    def _smoothed(self) -> Distribution:
        return self._around(self.base._smoothed)

    @cached_property
    def _for_combining(self) -> Distribution:
        return self._around(self.base._for_combining)

    def _remarks(self) -> list[str]:
        return self.base._remarks()

    def _around(self, base: Distribution) -> Distribution:
        if base is self.base:
            return self
        change = self._change if isinstance(self._change, Monotone) else None
        other = Wrapper(base, change, method=self.method, name=self.name)
        other.log_axis = self.log_axis
        return other


def step_score(below: Array, above: Array) -> Array:
    """The two-sided test's score at a jump, where each tail counts the jump's own mass."""
    return np.maximum(below, 0) + np.minimum(above, 0)


def _fill(result: Array, x: Array, where: ArrayLike, function: Callable[[Array], Array]) -> Any:
    """Overwrite `result` by function(x) at the finite x that `where` picks. NaN stays NaN."""
    chosen = np.isfinite(x) & np.asarray(where)
    if chosen.any():
        result[chosen] = function(np.asarray(x)[chosen])
    result[np.isnan(x)] = np.nan
    return result[()]
