"""SciPy's distributions, in either style, as sources."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array
from confdist.checks import check_number, check_positive
from confdist.distribution import Distribution, Role
from confdist.pickling import allow_pickling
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
    kind = type(getattr(source, "dist", source))
    if not kind.__module__.startswith("scipy."):
        return kind.__name__ + " (custom)"
    return kind.__name__.lower().removesuffix("_gen").removeprefix("standard")


def _normal_prior(loc: float = 0, scale: float = 1) -> Normal:
    prior = Normal(check_number("The normal's mean", loc), check_positive("The normal's SD", scale))
    prior.role = Role.PRIOR
    return prior


class FromSciPy(Analytic):
    """A frozen classic SciPy distribution, or one of the newer random variables."""

    role = Role.PRIOR

    def __init__(self, source: Any) -> None:
        allow_pickling()  # A `Normal` may lie deep inside the source.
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

    def mean(self) -> float:
        return float(self._source.mean())

    def std(self) -> float:
        with np.errstate(all="ignore"):
            std = float(self._std())
        return math.inf if math.isnan(std) else std

    def spread(self, at: float) -> float:
        """The change in x for a unit of score, which is the same thing on every scale."""
        slope = self._slope(np.array([at]))[0] if self.support[0] < at < self.support[1] else 0
        return 1 / slope if slope else math.nan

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
