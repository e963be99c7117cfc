"""The one type: a distribution function for a scalar parameter, held as its normal score.

`Distribution` is the ordinary path: probabilities come from the score, and limits from its
inverse. Its base class, in `special_cases.py`, handles jumps, bounds and numerical densities.
`Wrapper`, at the end, relabels or rescales a distribution. A first reading can skip both.
"""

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
from confdist._numerics.functionals import Brackets, highest_point, many_quantiles, mean_and_std
from confdist.core.interval import REAL_LINE, Interval, format_number
from confdist.core.special_cases import SpecialCases, fill
from confdist.core.transform import FORMULAS, Change, Monotone
from confdist.display.formatting import Table, method_label, percent
from confdist.extras import from_toolkit
from confdist.inputs import checks

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

#: A transformed distribution's `scale` is measured over this share of the original's.
_NEARBY = 0.1
_SAME_SCALE = Change(np.positive, REAL_LINE)


class Role(IntEnum):
    """What a source is. `combine` measures spreads at the median of those with the highest role."""

    DATA = 0
    ESTIMATE = 1  #: A normal estimate, which may well stand for a prior.
    PRIOR = 2


class Noise(NamedTuple):
    """What `combine` allows for when a source's spread rests on estimated nuisance parameters."""

    df: float = math.inf  #: The spread's degrees of freedom.
    bias: float = 0.0  #: The bias that this can cause in the normal score, as with sparse counts.


class Distribution(SpecialCases):
    """A confidence distribution, prior or posterior H for one parameter.

    It is held as its normal score z(x) = Φ⁻¹(H(x)), which keeps both far tails accurate. Mass may
    sit on a bound of the support, or at infinity.

    Functions such as `normal` and `combine` make one. To define your own, subclass it and supply
    `_score`, which maps an array of x to z and never falls. Everything else follows from that.

    Parameters
    ----------
    method : str
        How H was made, for displays.
    center, scale : float
        A rough location and width, both finite. Searches start from them.
    support : (float, float), optional
        The bounds of the parameter.
    name : str, default "ψ"
        The parameter's name, for displays.
    notes : sequence of str, optional
        Remarks that displays show.

    References
    ----------
    Schweder, T. and Hjort, N. L. (2002). Confidence and likelihood.

    Examples
    --------
    >>> class Shifted(Distribution):
    ...     def _score(self, x):
    ...         return x - 3
    >>> Shifted(method="an example", center=0, scale=1)
    ψ by an example
      median        3
      95% interval  (1.04, 4.96)
    """

    #: The error in the score that a search for a quantile accepts. Set it near `_score`'s noise.
    tolerance = 1e-7
    #: Whether the parameter is a ratio, which plots put on a log axis.
    log_axis = False
    #: Whether this stands for data or for a prior, which matters to the default weights.
    role = Role.DATA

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
        """The normal score Φ⁻¹(H(x)).

        Parameters
        ----------
        x : array_like
            Values of the parameter.

        Returns
        -------
        float or ndarray
            The scores, which are infinite outside the support.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(1, 0.5).score([0, 2])
        array([-2.,  2.])
        """
        return self._score_at(checks.check_numbers("x", x))

    def cdf(self, x: ArrayLike) -> Any:
        """The distribution function H(x).

        Parameters
        ----------
        x : array_like
            Values of the parameter.

        Returns
        -------
        float or ndarray
            The mass at or below each x.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(1, 0.5).cdf([0, 1]).round(4)
        array([0.0228, 0.5   ])
        """
        return ndtr(self.score(x))

    def sf(self, x: ArrayLike) -> Any:
        """The upper tail 1 − H(x), which stays accurate when it is tiny.

        Parameters
        ----------
        x : array_like
            Values of the parameter.

        Returns
        -------
        float or ndarray
            The mass above each x.

        Examples
        --------
        >>> import confdist as cd
        >>> print(f"{cd.normal(0, 1).sf(10):.3g}")
        7.62e-24
        """
        return ndtr(-self.score(x))

    def logcdf(self, x: ArrayLike) -> Any:
        """log H(x), even where H(x) underflows.

        Parameters
        ----------
        x : array_like
            Values of the parameter.

        Returns
        -------
        float or ndarray
            The log of the mass at or below each x.

        Examples
        --------
        >>> import confdist as cd
        >>> print(f"{cd.normal(0, 1).logcdf(-50):.1f}")
        -1254.8
        """
        return log_ndtr(self.score(x))

    def logsf(self, x: ArrayLike) -> Any:
        """log(1 − H(x)), even where the tail underflows.

        Parameters
        ----------
        x : array_like
            Values of the parameter.

        Returns
        -------
        float or ndarray
            The log of the mass above each x.

        Examples
        --------
        >>> import confdist as cd
        >>> print(f"{cd.normal(0, 1).logsf(50):.1f}")
        -1254.8
        """
        return log_ndtr(-self.score(x))

    def pdf(self, x: ArrayLike) -> Any:
        """The density. It leaves out mass on a bound, and smooths a step function.

        Parameters
        ----------
        x : array_like
            Values of the parameter.

        Returns
        -------
        float or ndarray
            The density at each x.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(0, 1).pdf([0, 1]).round(4)
        array([0.3989, 0.242 ])
        """
        x, smooth = checks.check_numbers("x", x), self._smoothed
        low, high = smooth.support
        return fill(np.zeros(x.shape), x, (x >= low) & (x <= high), smooth._density)

    def ppf(self, p: ArrayLike) -> Any:
        """The quantile function.

        Parameters
        ----------
        p : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            The smallest x with H(x) ≥ p.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(0, 1).ppf([0.5, 0.975]).round(2)
        array([0.  , 1.96])
        """
        p = checks.check_numbers("p", p)
        if ((p < 0) | (p > 1)).any():
            raise ValueError("p must lie between 0 and 1. For 95%, pass 0.95.")
        return fill(np.where(p == 0, *self.support), ndtri(p), True, self._quantile)

    def rvs(
        self,
        size: int | tuple[int, ...] | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> Any:
        """Random draws. More than 2,048 are interpolated, to within a thousandth of an SD.

        Parameters
        ----------
        size : int or tuple of int, optional
            The shape of the result. By default it is one number.
        rng : int or numpy.random.Generator, optional
            A seed or generator; without one, the draws differ at each call. Two distributions'
            draws with one seed rise and fall together, so share a generator for independent ones.

        Returns
        -------
        float or ndarray
            The draws.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(0, 1).rvs((2, 3), rng=0).shape
        (2, 3)
        """
        generator = checks.check_rng(rng)
        try:
            z = np.asarray(generator.standard_normal(size))
        except (TypeError, ValueError) as error:
            raise ValueError(f"size must be whole numbers, 0 or more ({error}).") from None
        return many_quantiles(self._quantile, z.ravel()).reshape(z.shape)[()] if z.size else z

    def confidence_set(self, level: float = 0.95) -> list[Interval]:
        """The values that the equal-tailed test does not reject.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        list of Interval
            Disjoint pieces, in order. There is usually one, but a ratio's set can have two.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(0, 1).confidence_set(0.9)
        [(-1.645, 1.645)]
        """
        low, high = self._quantile(checks.critical_value(level) * np.array([-1, 1]))
        return [Interval(low, high, self.support)]

    def interval(self, level: float = 0.95) -> Interval:
        """The equal-tailed interval, which spans every piece of `confidence_set`.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        Interval
            The pair (low, high). Its `status` says whether an end is a bound or is left open.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(0, 1).interval(0.9)
        (-1.645, 1.645)
        """
        pieces = self.confidence_set(level)
        first, last = pieces[0], pieces[-1]
        return Interval(first.low, last.high, self.support, (first.status[0], last.status[1]))

    def simulation_error(self, level: float = 0.95) -> tuple[float, float]:
        """How far the limits would move with other random draws, such as a bootstrap's.

        The draws behind different sources of a combination are taken to be independent.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        (float, float)
            The standard deviations of the two limits, which are 0 if no draws were used.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(0, 1).simulation_error()
        (0.0, 0.0)
        """
        z = checks.critical_value(level) * np.array([-1, 1])
        limits = self._quantile(z)
        inside = (limits > self.support[0]) & (limits < self.support[1])
        error = fill(np.zeros(2), limits, inside, self._score_error)
        if error.any():
            below, above = self._quantile(np.append(z - error, z + error)).reshape(2, 2)
            error[inside] = (above[inside] - below[inside]) / 2
        return float(error[0]), float(error[1])

    def pvalue(self, value: float, alternative: str = "two-sided") -> float:
        """Test that the parameter has a given value.

        Parameters
        ----------
        value : float
            The null value. For no effect, that is 0 for a difference and 1 for a ratio.
        alternative : {"two-sided", "greater", "less"}, default "two-sided"
            Where the parameter lies if the null is false.

        Returns
        -------
        float
            The p-value. Any mass at `value` counts in each tail.

        Examples
        --------
        >>> import confdist as cd
        >>> round(cd.normal(1, 0.5).pvalue(0), 4)
        0.0455
        """
        checks.check_choice("alternative", alternative, ["two-sided", "greater", "less"])
        value = checks.check_number("value", value)
        if alternative == "two-sided":
            return float(2 * ndtr(-abs(self._two_sided(np.array([value]))[0])))
        return self._one_sided(value)[alternative == "less"]

    def median(self) -> float:
        """The median, a point estimate that is as often too high as too low.

        Returns
        -------
        float
            The x at which H reaches ½.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(1, 0.5).median()
        1.0
        """
        return float(self._quantile(np.zeros(1))[0])

    def mean(self) -> float:
        """The mean, which counts mass on a bound, and mass at infinity above 3e-7.

        Returns
        -------
        float
            It is ±∞ if one tail is too heavy or has mass at infinity, and NaN if both do.

        Examples
        --------
        >>> import confdist as cd
        >>> round(cd.histogram([0, 1, 3], [3, 1]).mean(), 3)
        0.875
        """
        return self._smoothed._moments[0]

    def std(self) -> float:
        """The standard deviation, which counts the same mass as `mean`.

        Returns
        -------
        float
            It may be infinite.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.student_t(estimate=0, se=1, df=2).std()
        inf
        """
        return self._smoothed._moments[1]

    def mode(self) -> float:
        """The density's peak, or an end of the support that holds most of the mass.

        Returns
        -------
        float
            The highest point in the central 95%, or beyond it if the density is still rising.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.histogram([0, 1, 3], [3, 1]).mode()
        0.5
        """
        return highest_point(self.pdf, self._smoothed._quantile)

    def spread(self, at: float) -> float:
        """The change in the parameter for a unit of normal score: the inverse of a default weight.

        It is the standard error of an estimate, and the slope of a prior's quantiles against the
        score. For a likelihood it comes from the expected information, within 3 SE of the estimate.
        Otherwise it is half of the central 68% interval, taken on the log scale for a ratio.

        Parameters
        ----------
        at : float
            The value of the parameter at which to measure it.

        Returns
        -------
        float
            The spread, in the parameter's units.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(1, 0.5).spread(at=0)
        0.5
        """
        low, high = self._smoothed._quantile(np.array([-1.0, 1.0]))
        if self.log_axis and 0 < low < high < math.inf:
            return at * math.log(high / low) / 2
        half_width = (float(high) - float(low)) / 2
        return half_width if 0 < half_width < math.inf else self.scale

    @cached_property
    def spread_noise(self) -> Noise:
        """The degrees of freedom `df` of `spread`, and the `bias` that its noise can cause.

        A spread that is known has infinite `df`. `combine` widens its result for the others.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.student_t([4.1, 5.2, 6.3]).spread_noise.df
        2
        """
        return Noise()

    def transform(self, function: Callable[[Any], Any], name: str | None = None) -> Distribution:
        """The distribution of a monotone function of the parameter.

        Parameters
        ----------
        function : callable
            It maps an array to an array, as `np.exp` does. It must be strictly monotone over all
            but 1e-6 of the mass.
        name : str, optional
            The new parameter's name.

        Returns
        -------
        Distribution
            Its limits are the function's values at the original's.

        Examples
        --------
        >>> import confdist as cd
        >>> cd.normal(0, 1).transform(np.exp, "odds ratio").interval()
        (0.1409, 7.099)
        """
        common = any(function is each for each in FORMULAS)
        change = Change(function, self.support) if common else Monotone(function, self)
        label = getattr(function, "__name__", "")
        name = name or f"{label if label.isidentifier() else 'g'}({self.name})"
        result = Wrapper(self, change, name=name)
        result.log_axis = function is np.exp
        return result

    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.Series:
        """Point estimates and an interval, which display as a table for a report.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level, between 0 and 1.
        exponentiate : bool, default False
            Whether to turn a log ratio into a ratio.

        Returns
        -------
        pandas.Series
            The "median", "mean", "std", "mode", "low", "high" and "level".

        Examples
        --------
        >>> import confdist as cd
        >>> print(round(cd.normal(0, 1).summary(exponentiate=True)["high"], 2))
        7.1
        """
        from confdist.display.summaries import Summary  # pandas is slow to load

        H = self.transform(np.exp) if checks.check_flag("exponentiate", exponentiate) else self
        low, high = H.interval(level)
        values = {"median": H.median(), "mean": H.mean(), "std": H.std(), "mode": H.mode()}
        extra = [
            (label, "none" if np.isnan(values[key]) else format_number(values[key], high - low))
            for label, key in [("mean", "mean"), ("SD", "std"), ("mode", "mode")]
        ]
        values |= {"low": low, "high": high, "level": level}
        return Summary(values, name=H.name).showing(H._table(level, extra))

    def plot(
        self,
        kind: str = "density",
        *,
        ax: Axes | None = None,
        x: ArrayLike | None = None,
        log: bool | None = None,
        **style: Any,
    ) -> Axes:
        """Draw the density, the distribution function or the confidence curve.

        Beside a density, a labelled bar shows any mass on a bound or at infinity. Its height is
        that mass, as a share of the height of the axes.

        Parameters
        ----------
        kind : {"density", "cdf", "curve"}, default "density"
            What to draw. The confidence curve is ``|2H − 1|``.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, in a new figure.
        x : array_like, optional
            The points to draw at. By default they cover nearly all of the mass.
        log : bool, optional
            Whether to use a log axis, where the density is that of the logarithm. It is the
            default for a ratio in a new figure.
        **style
            Keywords for matplotlib's line, such as `label`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes drawn on.

        Examples
        --------
        >>> import confdist as cd
        >>> from matplotlib.figure import Figure
        >>> cd.normal(0, 1).plot("curve", ax=Figure().subplots()).get_ylabel()
        'Confidence level'
        """
        return from_toolkit("plots", "plot")(self, [], kind, ax, x, log, **style)

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()

    # A subclass supplies `_score`, and may refine these.

    def _quantile(self, z: Array) -> Array:
        """The smallest x with a score of at least z, or the end of the support."""
        return self._brackets.quantiles(z)

    def _score_error(self, x: Array) -> Array:
        """The standard deviation of the score over other random draws, if it rests on any."""
        return np.zeros(x.shape)

    @property
    def _smoothed(self) -> Distribution:
        """The continuous version, which gives a step function its density and moments."""
        return self

    @property
    def _for_combining(self) -> Distribution:
        """The version that `combine` uses, such as the mid-p value of a discrete test."""
        return self

    @cached_property
    def _brackets(self) -> Brackets:
        return Brackets(self._score, self.center, self.scale, self.support, self.tolerance)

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
        change: Change = _SAME_SCALE,
        *,
        method: str | None = None,
        name: str | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        self.base, self._change = base, change
        self.tolerance, self.log_axis, self.role = base.tolerance, base.log_axis, base.role
        near = base.center + base.scale * _NEARBY * np.array([-1, 0, 1])
        left, center, right = change.forward(near)
        widths = np.abs([center - left, right - center]) if np.isfinite(center) else np.ones(1)
        super().__init__(
            method=method or base.method,
            center=np.nan_to_num(center, posinf=0, neginf=0),
            scale=max(widths[np.isfinite(widths)], default=0) / _NEARBY or 1.0,
            support=tuple(change.forward(np.array(base.support))[:: change.sign]),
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
        """The same wrapper around another version of the base."""
        if base is self.base:
            return self
        other = Wrapper(base, self._change, method=self.method, name=self.name)
        other.log_axis = self.log_axis
        return other
