"""Charts: increasing maps from a free scale, on which likelihood roots are nearly straight."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import expit, log_expit, logit

from confdist._numerics.arrays import Array


class Chart(Protocol):
    """A strictly increasing map, with its inverse and the log of its derivative."""

    def forward(self, free: Array) -> Array: ...
    def inverse(self, value: Array) -> Array: ...
    def log_slope(self, free: Array) -> Array: ...


@dataclass(frozen=True)
class Range:
    """An open range of values, reached from the real line by the identity, exp or expit."""

    low: float = -math.inf
    high: float = math.inf

    def forward(self, free: Array) -> Array:
        if math.isfinite(self.high - self.low):
            return self.low + (self.high - self.low) * expit(free)
        if math.isfinite(self.low):
            return self.low + np.exp(free)
        return self.high - np.exp(-free) if math.isfinite(self.high) else free

    def inverse(self, value: Array) -> Array:
        if math.isfinite(self.high - self.low):
            return logit((value - self.low) / (self.high - self.low))
        if math.isfinite(self.low):
            return np.log(value - self.low)
        return -np.log(self.high - value) if math.isfinite(self.high) else value

    def log_slope(self, free: Array) -> Array:
        if math.isfinite(self.high - self.low):
            return math.log(self.high - self.low) + log_expit(free) + log_expit(-free)
        return free * (math.isfinite(self.low) - math.isfinite(self.high))


@dataclass(frozen=True)
class LogLog(Range):
    """For a function whose log or logit is itself exponential, as a survival probability's is."""

    def forward(self, free: Array) -> Array:
        return super().forward(np.sinh(free))

    def inverse(self, value: Array) -> Array:
        return np.arcsinh(super().inverse(value))

    def log_slope(self, free: Array) -> Array:
        return super().log_slope(np.sinh(free)) + np.log(np.cosh(free))


@dataclass(frozen=True)
class Arc:
    """A ratio as centre + width · tan(angle). In that angle, its r is close to a sine wave."""

    centre: float
    width: float
    outer: Chart

    def forward(self, free: Array) -> Array:
        return self.outer.forward(self._ratio(free))

    def inverse(self, value: Array) -> Array:
        return np.arctan((self.outer.inverse(value) - self.centre) / self.width)

    def log_slope(self, free: Array) -> Array:
        return np.log(self.width / np.cos(free) ** 2) + self.outer.log_slope(self._ratio(free))

    def _ratio(self, free: Array) -> Array:
        return self.centre + self.width * np.tan(free)
