"""Normal and Student t confidence distributions."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaln, stdtr, stdtrit

from confdist._numerics.arrays import Array
from confdist.checks import check_number, check_positive, check_sample
from confdist.distribution import Distribution
from confdist.sources.analytic import Analytic


def normal(estimate: float, se: float, *, name: str = "ψ") -> Distribution:
    """The confidence distribution Φ((ψ − estimate)/se) of a normal estimate.

    >>> normal(0.1034, 0.0885).interval(0.95)
    (-0.07006, 0.2769)
    """
    return Normal(check_number("estimate", estimate), check_positive("se", se), name)


def student_t(sample: ArrayLike, *, name: str = "ψ") -> Distribution:
    """The exact confidence distribution for the mean of a normal sample of unknown variance.

    Missing values are left out, and a note says how many.

    >>> student_t([4.1, 5.2, 6.3, 4.8, 5.6]).interval(0.95)
    (4.172, 6.228)
    """
    values, notes = check_sample(sample)
    width = float(np.ptp(values))
    if width == 0:
        raise ValueError("sample has no variation, so no standard error. Check the column.")
    se = width * np.std((values - values[0]) / width, ddof=1) / math.sqrt(len(values))
    return StudentT(values.mean(), se, len(values) - 1, name, notes)


class Normal(Distribution):
    """A normal distribution with mean `center` and standard deviation `scale`."""

    tolerance = 1e-11

    def __init__(self, mean: float, sd: float, name: str = "ψ") -> None:
        super().__init__(method=f"normal({mean:.4g}, {sd:.4g})", center=mean, scale=sd, name=name)

    def median(self) -> float:
        return self.center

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

    def __init__(self, mean: float, se: float, df: int, name: str, notes: list[str]) -> None:
        super().__init__(
            method=f"Student t on {df} df", center=mean, scale=se, name=name, notes=notes
        )
        self.df = self.spread_df = df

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
