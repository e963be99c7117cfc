"""Normal and Student t confidence distributions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, expit, logit, ndtri, stdtr, stdtrit

from confdist._numerics.arrays import Array
from confdist.core.distribution import Distribution, Noise, Role
from confdist.display.formatting import percent
from confdist.inputs.checks import check_choice, check_level, check_number, check_positive
from confdist.inputs.samples import varied_sample
from confdist.sources.analytic import Analytic

#: For each working scale: the way there, the way back, and the values that it takes.
_SCALES: dict[str, tuple[Any, Any, str]] = {
    "linear": (np.positive, None, "finite"),
    "log": (np.log, np.exp, "above 0"),
    "logit": (logit, expit, "strictly between 0 and 1"),
}


def normal(estimate: float, se: float, *, name: str = "ψ") -> Distribution:
    """The confidence distribution Φ((ψ − estimate)/se) of a normal estimate.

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
    """Student's t for the mean of a `sample`, or for an `estimate` with its `se` and `df`.

    It is exact for normal data. Missing values are left out, and a note says how many.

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


def from_interval(
    low: float,
    high: float,
    level: float = 0.95,
    scale: str = "linear",
    *,
    df: float | None = None,
    name: str = "ψ",
) -> Distribution:
    """The distribution behind a published interval, taken to be symmetric on the `scale`.

    That is "linear", "log" for a ratio, or "logit" for a probability. The result is on the scale
    of `low` and `high`. It is normal on the `scale`, or Student's t if `df` is given.

    >>> round(from_interval(0.53, 0.98, scale="log").pvalue(1), 4)
    0.0367
    """
    low, high = check_number("low", low), check_number("high", high)
    if low >= high:
        raise ValueError(f"low must be below high, but they are {low:g} and {high:g}.")
    first, last = to_scale(np.array([low, high]), scale)
    middle, half, tail = (first + last) / 2, (last - first) / 2, (1 - check_level(level)) / 2
    if df is None:
        result: Distribution = Normal(middle, -half / ndtri(tail), name)
    else:
        df = check_positive("df", df)
        result = StudentT(middle, -half / stdtrit(df, tail), df, name)
    result.method = f"the {percent(level)} interval ({low:g}, {high:g})"
    return from_scale(result, scale)


def to_scale(x: Array, scale: str) -> Array:
    """Values on a named working scale."""
    there, _, allowed = _SCALES[check_choice("scale", scale, _SCALES)]
    with np.errstate(all="ignore"):
        working = there(x)
    if not np.isfinite(working).all():
        raise ValueError(f'With scale="{scale}", values must be {allowed}. Pass them unlogged.')
    return working


def from_scale(working: Distribution, scale: str) -> Distribution:
    """A distribution on a named working scale, carried back to the parameter's own."""
    back = _SCALES[scale][1]
    return working.transform(back, working.name) if back else working


class Normal(Distribution):
    """A normal distribution with mean `center` and standard deviation `scale`."""

    tolerance, role, _spread_varies = 1e-11, Role.ESTIMATE, False
    spread_noise = Noise()

    def __init__(self, mean: float, sd: float, name: str = "ψ") -> None:
        super().__init__(method=f"normal({mean:.4g}, {sd:.4g})", center=mean, scale=sd, name=name)

    def mean(self) -> float:
        return self.center

    def mode(self) -> float:
        return self.center

    def std(self) -> float:
        return self.scale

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

    _spread_varies = False

    def __init__(
        self, mean: float, se: float, df: float, name: str, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(
            method=f"Student t on {df:.10g} df", center=mean, scale=se, name=name, notes=notes
        )
        self.df, self.spread_noise = df, Noise(df)

    def median(self) -> float:
        return self.center

    def mean(self) -> float:
        return self.center if self.df > 1 else math.nan

    def mode(self) -> float:
        return self.center

    def std(self) -> float:
        return self.scale * math.sqrt(self.df / (self.df - 2)) if self.df > 2 else math.inf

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
