"""Response families and their links, as functions of the linear predictor η."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.linalg import dot
from confdist.interval import REAL_LINE

_LOG_ROOT_2PI = np.log(2 * np.pi) / 2


@dataclass(frozen=True)
class Link:
    """`forward` takes η to the mean of one trial, and `log_slope` is log |∂mean/∂η|."""

    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]
    support: tuple[float, float] = (0.0, 1.0)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by name, which lambdas need."""
        return _link, (next(name for name, link in LINKS.items() if link is self),)


def _link(name: str) -> Link:
    return LINKS[name]


LINKS = {
    "logit": Link(special.expit, special.logit, lambda x: 2 * special.log_expit(x) - x),
    "probit": Link(special.ndtr, special.ndtri, lambda x: -(x**2) / 2 - _LOG_ROOT_2PI),
    "cloglog": Link(
        lambda x: -np.expm1(-np.exp(x)), lambda p: np.log(-np.log1p(-p)), lambda x: x - np.exp(x)
    ),
    "log": Link(np.exp, np.log, np.positive, (0.0, np.inf)),
    "identity": Link(np.positive, np.positive, np.zeros_like, REAL_LINE),
    # The predictor is held as −1/mean, so that every link increases.
    "inverse": Link(lambda x: -1 / x, lambda m: -1 / m, lambda x: -2 * np.log(-x), (0.0, np.inf)),
}


class Family(ABC):
    """A family at unit dispersion. `size` is a constant for each observation."""

    natural = False

    def __init__(self, link: str, size: Array) -> None:
        self.link_name, self.link, self.size = link, LINKS[link], size

    def subset(self, kept: Mask) -> Self:
        return type(self)(self.link_name, self.size[kept])

    def mean(self, eta: Array) -> Array:
        return self.link.forward(eta)

    def first_guess(self, y: Array) -> Array:
        """A finite η near each observation."""
        return self.link.inverse(y)

    @abstractmethod
    def terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Each row's log-likelihood, and each observation's ∂ℓ/∂η and −∂²ℓ/∂η²."""

    @abstractmethod
    def natural_parameter(self, eta: Array) -> tuple[Array, Array]:
        """The natural parameter of each observation, and its derivative in η."""

    def mean_slope(self, eta: Array) -> Array:
        return np.exp(self.link.log_slope(eta))


class Binomial(Family):
    """`size` is the number of trials."""

    def __init__(self, link: str, size: Array) -> None:
        super().__init__(link, size)
        self.natural, self._binary = link == "logit", bool((size == 1).all())

    def mean(self, eta: Array) -> Array:
        return self.size * super().mean(eta)

    def mean_slope(self, eta: Array) -> Array:
        return self.size * super().mean_slope(eta)

    def first_guess(self, y: Array) -> Array:
        return self.link.inverse((y + 0.5) / (self.size + 1))

    def draw(self, eta: Array, count: int, rng: np.random.Generator) -> Array:
        chance, shape = self.link.forward(eta), (count, len(self.size))
        if self._binary:
            return (rng.random(shape) < chance).astype(float)
        return rng.binomial(self.size.astype(np.int64), chance, shape).astype(float)

    def terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        if self.natural:
            return self._logit_terms(eta, y)
        log_p, log_q, rise, fall, bend = self._tails(eta)
        failures = self.size - y
        up, down = y * rise, failures * fall
        loglik = dot(y, log_p) + dot(failures, log_q)
        return loglik, up - down, up * (rise - bend) + down * (fall + bend)

    def natural_parameter(self, eta: Array) -> tuple[Array, Array]:
        if self.natural:
            return eta, np.ones(1)
        log_p, log_q, rise, fall, _ = self._tails(eta)
        return log_p - log_q, rise + fall

    def _logit_terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The inner loop of coverage studies, so it makes few passes and reuses its arrays."""
        overflows = not eta.max() < 600
        odds = np.exp(np.minimum(eta, 600.0) if overflows else eta)
        total = odds + 1
        mean = np.divide(odds, total, out=odds)
        if not self._binary:
            mean *= self.size
        weight = mean / total
        log_total = np.log(total, out=total)
        if overflows:
            log_total = np.maximum(log_total, eta)
        loglik = np.vecdot(y, eta) - log_total @ self.size
        return loglik, y - mean, weight

    def _tails(self, eta: Array) -> tuple[Array, Array, Array, Array, Array]:
        """log p, log q, p′/p, p′/q and p″/p′, for q = 1 − p."""
        if self.link_name == "probit":
            smaller = special.log_ndtr(-np.abs(eta))
            larger, log_slope = np.log1p(-np.exp(smaller)), self.link.log_slope(eta)
            log_p, log_q = np.where(eta < 0, smaller, larger), np.where(eta < 0, larger, smaller)
            return log_p, log_q, np.exp(log_slope - log_p), np.exp(log_slope - log_q), -eta
        hazard = np.exp(np.minimum(eta, 300))
        log_p = np.where(eta < -40, eta, np.log(-np.expm1(-hazard)))
        return log_p, -hazard, np.exp(eta - hazard - log_p), hazard, 1 - hazard


class Poisson(Family):
    """`size` is a count near the observed one. Measuring from it keeps digits in large counts."""

    natural = True

    def first_guess(self, y: Array) -> Array:
        return np.log(y + 0.5)

    def draw(self, eta: Array, count: int, rng: np.random.Generator) -> Array:
        return rng.poisson(np.exp(eta), (count, len(self.size))).astype(float)

    def terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        log_ratio, mean = eta - np.log(self.size), np.exp(eta)
        return (y * log_ratio - self.size * np.expm1(log_ratio)).sum(axis=1), y - mean, mean

    def natural_parameter(self, eta: Array) -> tuple[Array, Array]:
        return eta, np.ones(1)


class Dispersed(Family):
    """A family whose log-likelihood is k·(−deviance/2) + n·c(k), for a precision k."""

    #: The dispersion parameter is k to this power, and has this name.
    power: float
    parameter: str

    @abstractmethod
    def normaliser(self, log_k: Array) -> tuple[Array, Array, Array]:
        """c, and its first two derivatives in log k."""

    @abstractmethod
    def directions(self, eta: Array, k: Array, y: Array) -> tuple[Array, Array]:
        """∂y/∂η and, up to a factor, ∂y/∂k, with each F(y) held fixed."""

    @abstractmethod
    def draw(self, eta: Array, k: Array, count: int, rng: np.random.Generator) -> Array: ...

    def data_slope(self, eta: Array, y: Array) -> tuple[Array, Array]:
        """∂(−deviance/2)/∂y, and its derivative in η."""
        natural, slope = self.natural_parameter(eta)
        return natural - self.natural_parameter(self.link.inverse(y))[0], slope


class Gaussian(Dispersed):
    power, parameter = -0.5, "sigma"

    def terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        residual = y - eta
        return -dot(residual, residual) / 2, residual, np.ones_like(residual)

    def natural_parameter(self, eta: Array) -> tuple[Array, Array]:
        return eta, np.ones(1)

    def normaliser(self, log_k: Array) -> tuple[Array, Array, Array]:
        return log_k / 2, np.full_like(log_k, 0.5), np.zeros_like(log_k)

    def directions(self, eta: Array, k: Array, y: Array) -> tuple[Array, Array]:
        return np.ones_like(eta), y - eta

    def draw(self, eta: Array, k: Array, count: int, rng: np.random.Generator) -> Array:
        return rng.normal(eta, k**-0.5, (count, len(self.size)))


class Gamma(Dispersed):
    power, parameter = 1.0, "shape"

    def terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        mean = self.mean(eta)
        ratio = y / mean
        loglik = (np.log(ratio) - (ratio - 1)).sum(axis=1)
        if self.link_name == "log":
            return loglik, ratio - 1, ratio
        return loglik, y - mean, mean**2

    def natural_parameter(self, eta: Array) -> tuple[Array, Array]:
        if self.link_name == "log":
            rate = np.exp(-eta)
            return -rate, rate
        return eta, np.ones(1)

    def normaliser(self, log_k: Array) -> tuple[Array, Array, Array]:
        k = np.exp(log_k)
        first = k * (log_k - special.digamma(k))
        exact = k * log_k - k - special.gammaln(k), first, first + k - k**2 * special.zeta(2, k)
        # Those differences lose their digits for large k, where Stirling's series has them all.
        series = log_k / 2 - _LOG_ROOT_2PI - 1 / (12 * k), 0.5 + 1 / (12 * k), -1 / (12 * k)
        value, slope, bend = np.where(k < 3000, exact, series)
        return value, slope, bend

    def directions(self, eta: Array, k: Array, y: Array) -> tuple[Array, Array]:
        mean = self.mean(eta)
        ratio = y / mean
        shapes = k * np.exp([[[1e-4]], [[-1e-4]]])
        # Each observation's smaller tail, negated above the mean so that it changes as F does.
        shapes, x, low = np.broadcast_arrays(shapes, shapes * ratio, ratio < 1)
        tail = np.empty(x.shape)
        tail[low] = special.gammainc(shapes[low], x[low])
        tail[~low] = -special.gammaincc(shapes[~low], x[~low])
        change = tail[1] - tail[0]
        height = np.exp(k * (np.log(ratio) - (ratio - 1)))
        # Where a tail underflows, use the limit of the direction, that of the signed deviance.
        far = 2e-4 * (1 + np.log(ratio) - ratio) / (ratio - 1)
        far *= np.exp(self.normaliser(np.log(k))[0])
        return ratio * self.mean_slope(eta), y * np.where(height > 1e-280, change / height, far)

    def draw(self, eta: Array, k: Array, count: int, rng: np.random.Generator) -> Array:
        return rng.gamma(k, self.mean(eta) / k, (count, len(self.size)))


#: Each family's class and links, the usual link first.
FAMILIES: dict[str, tuple[type[Family], tuple[str, ...]]] = {
    "binomial": (Binomial, ("logit", "probit", "cloglog")),
    "poisson": (Poisson, ("log",)),
    "gaussian": (Gaussian, ("identity",)),
    "gamma": (Gamma, ("log", "inverse")),
}
