"""Priors: SciPy's distributions, in either style, and histograms."""

import math
import textwrap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from confdist._numerics.arrays import Array
from confdist.checks import check_number, check_positive, check_vector
from confdist.distribution import Distribution
from confdist.sources.analytic import Analytic
from confdist.sources.parametric import Normal

# Lower log tail, upper log tail, their inverses, and the standard deviation.
_CLASSIC_NAMES = ("logcdf", "logsf", "ppf", "isf", "std")
_NEWER_NAMES = ("logcdf", "logccdf", "icdf", "iccdf", "standard_deviation")


def as_distribution(source: Any) -> Distribution:
    """Return a `Distribution` as it is, or wrap a continuous SciPy distribution.

    >>> from scipy import stats
    >>> as_distribution(stats.gamma(3)).interval(0.9)
    (0.8177, 6.296)
    >>> as_distribution(stats.Normal(mu=1, sigma=2)).median()
    1.0
    """
    if isinstance(source, Distribution):
        return source
    kinds = {kind.__name__ for kind in type(getattr(source, "dist", source)).__mro__}
    if kinds & {"rv_discrete", "DiscreteDistribution"}:
        raise ValueError("A source must be continuous. For tabulated opinions, use histogram().")
    if "rv_continuous" in kinds and not hasattr(source, "dist"):
        if source.shapes:
            raise ValueError(f"Give stats.{source.name} its parameters: {source.shapes}.")
        source = source()
    if isinstance(source, type) or not hasattr(source, "support") or not hasattr(source, "logpdf"):
        raise ValueError(
            "A source must be a confdist distribution or a SciPy one such as stats.norm(0, 1), "
            f"not {source!r:.60}. For a fitted model, pass fit.confidence(name)."
        )
    if "norm_gen" in kinds:
        return _normal_prior(*source.args, **source.kwds)
    if family(source) == "normal":
        return _normal_prior(source.mu, source.sigma)
    return FromSciPy(source)


def histogram(edges: ArrayLike, weights: ArrayLike, *, name: str = "ψ") -> Distribution:
    """The distribution that spreads each bin's weight evenly between its two edges.

    `weights` are counts or probabilities, not heights, and need not add up to 1.

    >>> histogram([0, 1, 3], [6, 2]).cdf([0, 1, 2, 3]).round(6)
    array([0.   , 0.75 , 0.875, 1.   ])
    """
    edges, weights = check_vector("edges", edges), check_vector("weights", weights)
    if len(edges) != len(weights) + 1:
        raise ValueError(
            f"edges needs one more entry than weights, but has {len(edges)} for {len(weights)}."
        )
    if (np.diff(edges) <= 0).any():
        raise ValueError("edges must increase strictly. Sort the bins and drop repeated edges.")
    if (weights < 0).any() or not weights.any():
        raise ValueError("weights must not be negative, and at least one must be above 0.")
    first, last = np.flatnonzero(weights)[[0, -1]]
    return Histogram(edges[first : last + 2], weights[first : last + 1] / weights.sum(), name)


def family(source: Any) -> str:
    """SciPy's name for a distribution's family in lower case, whichever its style."""
    kind = type(getattr(source, "dist", source))
    if not kind.__module__.startswith("scipy."):
        return kind.__name__ + " (custom)"
    return kind.__name__.lower().removesuffix("_gen").removeprefix("standard")


def _normal_prior(loc: float = 0, scale: float = 1) -> Normal:
    return Normal(check_number("The normal's mean", loc), check_positive("The normal's SD", scale))


class FromSciPy(Analytic):
    """A frozen classic SciPy distribution, or one of the newer random variables."""

    def __init__(self, source: Any) -> None:
        classic = hasattr(source, "ppf")
        methods = [getattr(source, name) for name in (_CLASSIC_NAMES if classic else _NEWER_NAMES)]
        self._log_tails, self._inverses, self._std = methods[:2], methods[2:4], methods[4]
        self._source = source
        label = (
            _call_text(source) if classic else textwrap.shorten(str(source), 50, placeholder=" …")
        )
        low, high = source.support()
        if np.ndim(low) or np.ndim(high) or np.ndim(self._inverses[0](0.5)):
            raise ValueError(f"{label} has array parameters. Pass one distribution a source.")
        left, median, right = self._inverses[0](ndtr(np.array([-1.0, 0, 1])))
        if not 0 < right - left < math.inf:
            raise ValueError(f"{label} has invalid parameters. Check its shapes and scale.")
        super().__init__(method=label, center=median, scale=(right - left) / 2, support=(low, high))

    def median(self) -> float:
        return self.center

    def mean(self) -> float:
        return float(self._source.mean())

    def std(self) -> float:
        with np.errstate(all="ignore"):
            std = float(self._std())
        return math.inf if math.isnan(std) else std

    def spread(self, at: float) -> float:
        std = self.std()
        return std if 0 < std < math.inf else self.scale

    def _log_density(self, x: Array) -> Array:
        return np.asarray(self._source.logpdf(x))

    def _log_tail(self, x: Array, side: int) -> Array:
        return np.asarray(self._log_tails[side > 0](x))

    def _tail_point(self, p: Array, side: int) -> Array:
        return np.asarray(self._inverses[side > 0](p))


def _call_text(frozen: Any) -> str:
    def text(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, int | float) else str(value)

    keywords = (f"{key}={text(value)}" for key, value in frozen.kwds.items())
    return f"{family(frozen)}({', '.join([*map(text, frozen.args), *keywords])})"


class Histogram(Analytic):
    """A piecewise uniform distribution, whose first and last bins hold some mass."""

    def __init__(self, edges: Array, mass: Array, name: str) -> None:
        self._edges, self._heights = edges, mass / np.diff(edges)
        # Each tail is summed from its own end, so that it reaches exactly 0 there.
        self._tails = {side: np.append(0, np.cumsum(mass[::-side])) for side in (-1, 1)}
        middles = (edges[1:] + edges[:-1]) / 2
        self._mean = float(mass @ middles)
        super().__init__(
            method="histogram",
            center=self._tail_point(np.array([0.5]), -1)[0],
            scale=math.sqrt(mass @ ((middles - self._mean) ** 2 + np.diff(edges) ** 2 / 12)),
            support=(edges[0], edges[-1]),
            name=name,
        )

    def mean(self) -> float:
        return self._mean

    def std(self) -> float:
        return self.scale

    def mode(self) -> float:
        tallest = int(np.argmax(self._heights))
        return float(self._edges[tallest : tallest + 2].mean())

    def spread(self, at: float) -> float:
        return self.scale

    def _log_density(self, x: Array) -> Array:
        return np.log(self._heights[np.searchsorted(self._edges[1:-1], x, side="right")])

    def _log_tail(self, x: Array, side: int) -> Array:
        return np.log(np.interp(-side * x, -side * self._edges[::-side], self._tails[side]))

    def _tail_point(self, p: Array, side: int) -> Array:
        tail, edges = self._tails[side], self._edges[::-side]
        # Across empty bins the quantile is the gap's left end, from whichever tail.
        end = np.searchsorted(tail, p * (1 + side * 1e-14))
        share = ((p - tail[end - 1]) / (tail[end] - tail[end - 1])).clip(0, 1)
        return edges[end - 1] + share * (edges[end] - edges[end - 1])
