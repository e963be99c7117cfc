"""Priors as sources: SciPy's distributions, in either style, and an expert's histogram."""

import math
import textwrap
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.tolerances import FINE_STEP, RESIDUE
from confdist.core.distribution import Distribution, Role
from confdist.inputs import checks
from confdist.inputs.pickling import PortableFunction
from confdist.sources.parametric import Analytic, Normal

#: The newer names of the classic methods, where they differ.
_NEWER = {"logsf": "logccdf", "ppf": "icdf", "isf": "iccdf", "std": "standard_deviation"}


def as_distribution(source: Any) -> Distribution:
    """Make a `Distribution` of a continuous SciPy distribution, which then counts as a prior.

    Parameters
    ----------
    source : SciPy distribution or Distribution
        Of either style: ``stats.gamma(3)`` or ``stats.Normal(mu=1, sigma=2)``.

    Returns
    -------
    Distribution
        The same distribution. A `Distribution` comes back as it is.

    Examples
    --------
    >>> from scipy import stats
    >>> as_distribution(stats.gamma(3)).interval(0.9)
    (0.8177, 6.296)
    >>> as_distribution(stats.Normal(mu=1, sigma=2)).median()
    1.0
    """
    if isinstance(source, Distribution):
        return source
    from scipy import stats  # Slow to import.

    if isinstance(source, stats.rv_continuous | stats.rv_discrete):
        if source.shapes:
            raise ValueError(f"Give stats.{source.name} its parameters: {source.shapes}.")
        source = source()
    if isinstance(source, type) or not hasattr(source, "support"):
        raise ValueError(
            "A source must be a confdist distribution or a SciPy one such as stats.norm(0, 1), "
            f"not {source!r:.60}. For a fitted model, pass fit.confidence(name)."
        )
    if isinstance(getattr(source, "dist", None), type(stats.norm)):
        return _normal_prior(*source.args, **source.kwds)
    if isinstance(source, stats.Normal):
        return _normal_prior(source.mu, source.sigma)
    return FromSciPy(source)


def shared_name(sources: Iterable[Distribution]) -> str:
    """The first name that a source gives to the parameter."""
    return next((source.name for source in sources if source.name != "ψ"), "ψ")


def gathered_notes(sources: Iterable[Distribution]) -> list[str]:
    """Each of the sources' notes once, after the numbers of those that have it."""
    owners: dict[str, list[str]] = {}
    for number, source in enumerate(sources, 1):
        for note in source.notes:
            owners.setdefault(note, []).append(str(number))
    return [
        f"Source{'s' * (len(numbers) > 1)} {textwrap.shorten(', '.join(numbers), 30)}: {note}"
        for note, numbers in owners.items()
    ]


def family(source: Any) -> str:
    """SciPy's name for a distribution's family in lower case, whichever its style."""
    kind = type(classic := getattr(source, "dist", source))
    if not kind.__module__.startswith("scipy."):
        return kind.__name__ + " (custom)"
    return str(getattr(classic, "name", kind.__name__)).lower().removeprefix("standard")


def _normal_prior(loc: float = 0, scale: float = 1) -> Normal:
    prior = Normal(
        checks.check_number("The normal's mean", loc),
        checks.check_positive("The normal's SD", scale),
    )
    prior.role = Role.PRIOR
    return prior


class Prior(Distribution):
    """A prior, whose default weight rests on its distribution function and on nothing else."""

    role = Role.PRIOR

    def spread(self, at: float) -> float:
        """The slope of the quantiles against the normal score, which follows any change of scale.

        It is defined even where the density jumps, or is 0 between two opinions.
        """
        if not np.isfinite(z := self._smoothed.score(at)):
            return math.nan
        low, high = self._smoothed._quantile(z + np.array([-FINE_STEP, FINE_STEP]))
        return float(high - low) / (2 * FINE_STEP)


class FromSciPy(Prior, Analytic):
    """A frozen classic SciPy distribution, or one of the newer random variables."""

    def __init__(self, source: Any) -> None:
        self._call, classic = PortableFunction(partial(_call, source)), hasattr(source, "ppf")
        label = (
            _call_text(source) if classic else textwrap.shorten(str(source), 50, placeholder=" …")
        )
        low, high = source.support()
        if np.ndim(low) or np.ndim(high) or np.ndim(self._call("ppf", 0.5)):
            raise ValueError(f"{label} has array parameters. Pass one distribution a source.")
        left, median, right = self._call("ppf", ndtr(np.array([-1.0, 0, 1])))
        # A classic discrete distribution has no density, and a newer one's is infinite.
        if not hasattr(source, "logpdf") or min(source.logpdf([left, right])) == math.inf:
            raise ValueError("A source must be continuous. For a table, use histogram().")
        if not 0 < right - left < math.inf:
            raise ValueError(f"{label} has invalid parameters. Check its shapes and scale.")
        super().__init__(method=label, center=median, scale=(right - left) / 2, support=(low, high))

    def mean(self) -> float:
        return float(self._call("mean"))

    @quietly
    def std(self) -> float:
        std = float(self._call("std"))
        return math.inf if math.isnan(std) else std

    def _log_density(self, x: Array) -> Array:
        return self._call("logpdf", x)

    def _log_tail(self, x: Array, side: int) -> Array:
        return self._call("logsf" if side > 0 else "logcdf", x)

    def _tail_point(self, p: Array, side: int) -> Array:
        return self._call("isf" if side > 0 else "ppf", p)


def _call(source: Any, name: str, *x: Any) -> Array:
    """A method of a distribution of either style, by its classic name."""
    return np.asarray(getattr(source, name if hasattr(source, name) else _NEWER[name])(*x))


def _call_text(frozen: Any) -> str:
    def text(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, int | float) else str(value)

    keywords = (f"{key}={text(value)}" for key, value in frozen.kwds.items())
    return f"{family(frozen)}({', '.join([*map(text, frozen.args), *keywords])})"


def histogram(edges: ArrayLike, weights: ArrayLike, *, name: str = "ψ") -> Distribution:
    """A prior that spreads each bin's weight evenly between its two edges.

    Parameters
    ----------
    edges : array_like
        The bins' edges, in rising order. There is one more than there are bins.
    weights : array_like
        Counts or probabilities, not heights. They need not add up to 1.
    name : str, default "ψ"
        The parameter's name, for displays.

    Returns
    -------
    Distribution
        A piecewise uniform distribution.

    Examples
    --------
    >>> histogram([0, 1, 3], [6, 2]).cdf([0, 1, 2, 3]).round(6)
    array([0.   , 0.75 , 0.875, 1.   ])
    """
    if hasattr(edges, "align") and hasattr(weights, "align"):
        # There is one edge more, so only the rows that have a weight can be compared.
        checks.check_same_index(
            {"edges": edges.align(weights, "inner", axis=0)[0], "weights": weights}
        )
    edges, weights = checks.check_vector("edges", edges), checks.check_vector("weights", weights)
    if len(edges) != len(weights) + 1:
        raise ValueError(f"edges needs one more entry than weights: {len(weights) + 1} in all.")
    if (np.diff(edges) <= 0).any():
        raise ValueError("edges must increase strictly. Sort the bins and drop repeated edges.")
    first, last = np.flatnonzero(checks.check_weights(weights, len(weights)))[[0, -1]]
    return Histogram(edges[first : last + 2], weights[first : last + 1] / weights.sum(), name)


class Histogram(Prior, Analytic):
    """A piecewise uniform distribution, whose first and last bins hold some mass."""

    def __init__(self, edges: Array, mass: Array, name: str) -> None:
        self._edges, self._heights = edges, mass / np.diff(edges)
        # Each tail is summed from its own end, so that it reaches exactly 0 there.
        self._tails = {side: np.append(0, np.cumsum(mass[::-side])) for side in (-1, 1)}
        self._middles, ends = (edges[1:] + edges[:-1]) / 2, (edges[0], edges[-1])
        mean = float(mass @ self._middles)
        sd = float(mass @ ((self._middles - mean) ** 2 + np.diff(edges) ** 2 / 12)) ** 0.5
        super().__init__(method="histogram", center=mean, scale=sd, support=ends, name=name)
        self._moments = mean, sd

    def mode(self) -> float:
        return float(self._middles[self._heights.argmax()])

    def _log_density(self, x: Array) -> Array:
        return np.log(self._heights[np.searchsorted(self._edges[1:-1], x, side="right")])

    def _log_tail(self, x: Array, side: int) -> Array:
        return np.log(np.interp(-side * x, -side * self._edges[::-side], self._tails[side]))

    def _tail_point(self, p: Array, side: int) -> Array:
        tail, edges = self._tails[side], self._edges[::-side]
        # Across empty bins the quantile is the gap's left end, from whichever tail.
        end = np.searchsorted(tail, p * (1 + side * RESIDUE))
        share = ((p - tail[end - 1]) / (tail[end] - tail[end - 1])).clip(0, 1)
        return edges[end - 1] + share * (edges[end] - edges[end - 1])
