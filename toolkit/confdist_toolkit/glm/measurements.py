"""Gaussian and gamma regression, which have a parameter for the precision."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.linalg import dot
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist.core.interval import REAL_LINE
from confdist.likelihood.coordinates import Coordinates, Range
from confdist.likelihood.interest import Interest, Linear, Ratio
from confdist.likelihood.working import Canonical
from confdist_toolkit._numerics.special_functions import LOG_ROOT_2PI, stirling_error
from confdist_toolkit.extensions.exact import ExactLaw
from confdist_toolkit.glm.families import Family, Regression
from confdist_toolkit.glm.predictor import Data, Predictor, bordered

#: The relative step of the difference that gives a gamma quantile's change with the shape.
_SHAPE_STEP = 1e-4
#: Rounding leaves this relative spread in an exact fit, and its root in a gamma deviance.
_EXACT_FIT = 1e-14


def with_log_parameter(base: Coordinates, name: str, value: float, unit: float) -> Coordinates:
    """Add a positive parameter, whose log is that of `value` plus `unit` times a coordinate."""
    return Coordinates(
        (*base.names, name + "_" * (name in base.names)),
        np.append(base.origin, np.log(value)),
        block_diag(base.basis, unit),
        {len(base.names): Range(low=0.0)},
    )


class Dispersed(Family):
    """A family whose log-likelihood is k·(−deviance/2) + n·c(k), for a precision k.

    Its `_deviances`, `_terms` and `_natural_parameter` are those at k = 1.
    """

    #: The further parameter is k to this power, and has this name.
    power: float
    parameter: str

    @abstractmethod
    def normaliser(self, log_k: Array) -> tuple[Array, Array, Array]:
        """c, and its first two derivatives in log k."""

    @abstractmethod
    def directions(self, eta: Array, k: Array, y: Array) -> tuple[Array, Array]:
        """∂y/∂η and, up to a factor, ∂y/∂k, with each F(y) held fixed."""

    def log_density(self, y: Array, mean: Array) -> Array:
        k = np.atleast_1d(self.extra) ** (1 / self.power)
        spread = k * self._deviances(y, mean) + np.log(self.variance(y))
        return self.normaliser(np.log(k))[0] - spread / 2

    def _terms(self, eta: Array, y: Array) -> tuple[Array, Array, Array]:
        mean, w = self.link.forward(eta), self.weights
        loglik = -self._deviances(y, mean) @ w / 2
        if self.link.name == self.natural_link:
            return loglik, w * (y - mean), w * self.variance(mean)
        return loglik, w * (y / mean - 1), w * y / mean  # a gamma's, with the log link

    def _model(self, data: Data) -> Regression:
        """Measure from the first guess, in units of its residual spread."""
        n = data.weights.sum()
        predictor, _, base, start = self._whitened(data)
        eta = predictor(start[None])
        spread = np.sqrt(np.maximum(-2 * self._terms(eta, data.y[None])[0][0], 0) / n)
        normal = isinstance(self, Gaussian)
        if spread <= (_EXACT_FIT * np.abs(data.y).max() if normal else _EXACT_FIT**0.5):
            raise ValueError("The model fits the response exactly, leaving no spread to estimate.")
        base = replace(base, origin=base.basis @ start, basis=base.basis * spread)
        unit = self.power * np.sqrt(2 / n)
        coordinates = with_log_parameter(base, self.parameter, spread ** (-2 * self.power), unit)
        predictor = Predictor(predictor.design * spread, eta[0])
        kind = GaussianRegression if normal else DispersionRegression
        return kind(self, predictor, data, coordinates, np.zeros(len(start) + 1))


class Gaussian(Dispersed):
    links, natural_link, means = ("identity",), "identity", REAL_LINE
    power, parameter = -0.5, "sigma"

    def variance(self, mean: Array) -> Array:
        return np.ones_like(mean)

    def draw(self, mean: Array, rng: np.random.Generator) -> Array:
        return rng.normal(mean, self.extra)

    def _deviances(self, y: Array, mean: Array) -> Array:
        return (y - mean) ** 2

    def normaliser(self, log_k: Array) -> tuple[Array, Array, Array]:
        return log_k / 2 - LOG_ROOT_2PI, np.full_like(log_k, 0.5), np.zeros_like(log_k)

    def directions(self, eta: Array, k: Array, y: Array) -> tuple[Array, Array]:
        return np.ones_like(eta), y - eta


class Gamma(Dispersed):
    links, natural_link, power, parameter = ("log", "inverse"), "inverse", 1.0, "shape"

    def variance(self, mean: Array) -> Array:
        return mean**2

    def draw(self, mean: Array, rng: np.random.Generator) -> Array:
        return rng.gamma(self.extra, mean / self.extra)

    def check(self, name: str, y: Array) -> None:
        super().check(name, y)
        if (y <= 0).any():
            raise ValueError(f"A gamma response must be above 0, but {name!r} has {y.min():g}.")

    def _deviances(self, y: Array, mean: Array) -> Array:
        return 2 * (y / mean - 1 - np.log(y / mean))

    def _for_other_link(self, eta: Array) -> tuple[Array, Array]:
        return -np.exp(-eta), np.exp(-eta)

    def normaliser(self, log_k: Array) -> tuple[Array, Array, Array]:
        k = np.exp(log_k)
        error, slope, bend = stirling_error(k)
        return log_k / 2 - LOG_ROOT_2PI - error, 0.5 - k * slope, -k * (slope + k * bend)

    def directions(self, eta: Array, k: Array, y: Array) -> tuple[Array, Array]:
        ratio = y / self.link.forward(eta)
        shapes = k * np.exp([[[_SHAPE_STEP]], [[-_SHAPE_STEP]]])
        # Each observation's smaller tail, negated above the mean so that it changes as F does.
        shapes, x, low = np.broadcast_arrays(shapes, shapes * ratio, ratio < 1)
        tail = np.empty(x.shape)
        tail[low] = special.gammainc(shapes[low], x[low])
        tail[~low] = -special.gammaincc(shapes[~low], x[~low])
        drop = self._deviances(ratio, np.ones(1)) / 2
        height = np.exp(-k * drop)
        # Where a tail underflows, use the limit of the direction, that of the signed deviance.
        far = 2 * _SHAPE_STEP * drop / (1 - ratio) * np.exp(self.normaliser(np.log(k))[0])
        near = (tail[1] - tail[0]) / height
        return ratio * self._mean_slope(eta), y * np.where(height > 1e-280, near, far)


class DispersionRegression(Regression):
    """The last coordinate is a multiple of log k. The log-likelihood is concave at each k."""

    family: Dispersed
    multimodal = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._count = self.data.weights.sum()
        self.flat_is_proper = self._count > len(self.start)
        self._unit = self.coordinates.basis[-1, -1] / self.family.power

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        fit, gradient, information = super().evaluate(theta, y)
        log_k, n, unit = self._log_precision(theta), self._count, self._unit
        k, (value, slope, bend) = np.exp(log_k), self.family.normaliser(log_k)
        gradient = np.column_stack([k[:, None] * gradient, unit * (k * fit + n * slope)])
        edge = -unit * np.column_stack([gradient[:, :-1], unit * (k * fit + n * bend)])
        information = bordered(k[:, None, None] * information, edge, edge[:, :-1])
        return k * fit + n * value, gradient, information

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """Fraser, Reid and Wu (1999): ℓ's derivative along the moves of y that hold each F(y)."""
        family, design, w = self.family, self.predictor.design, self.data.weights
        k_hat = np.exp(self._log_precision(theta_hat))[:, None]
        with_mean, with_precision = family.directions(self.predictor(theta_hat), k_hat, y)
        saturated = family._natural_parameter(family.link.inverse(y))[0]

        def phi(theta: Array) -> tuple[Array, Array]:
            k = np.exp(self._log_precision(theta))[:, None]
            natural, slope = family._natural_parameter(self.predictor(theta))
            value, slope = k * w * (natural - saturated), k * w * slope
            phi = np.column_stack([(with_mean * value) @ design, dot(with_precision, value)])
            inner, row = self.predictor.gram(with_mean * slope), (with_precision * slope) @ design
            return phi, bordered(inner, self._unit * phi, row)

        return phi

    def expected_information(self, theta: Array) -> Array:
        log_k = self._log_precision(theta)
        _, slope, bend = self.family.normaliser(log_k)
        inner = np.exp(log_k)[:, None, None] * super().expected_information(theta)
        last = np.outer(self._unit**2 * self._count * (slope - bend), np.eye(theta.shape[1])[-1])
        return bordered(inner, last, np.zeros(1))

    def _log_precision(self, theta: Array) -> Array:
        return self.coordinates.origin[-1] / self.family.power + self._unit * theta[:, -1]


class GaussianRegression(DispersionRegression):
    """The normal linear model. Its whitened columns are orthogonal, and equally long."""

    prefers_exact = True

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        if not isinstance(interest, Linear | Ratio):
            return None
        root, n, size = np.sqrt(self.data.weights), self._count, len(self.start) - 1
        design, centred = root[:, None] * self.predictor.design, root * (y - self.predictor.offset)
        length = np.linalg.norm(design[:, 0])
        estimates = centred @ design / length**2
        squares = np.sum((centred - estimates @ design.T) ** 2, axis=1)
        forms = np.array([interest.top, getattr(interest, "bottom", interest.top)])
        along, across = np.linalg.norm(forms[:, :size], axis=1), forms[:, size]
        if (np.abs(across) <= UNIT_ROUNDING * np.linalg.norm(forms, axis=1)).all():
            theta, se = np.pad(estimates, [(0, 0), (0, 1)]), np.sqrt(squares / (n - size)) / length
            return ExactLaw(partial(_student, interest, n - size, theta, se))
        if isinstance(interest, Linear) and along[0] <= UNIT_ROUNDING * abs(across[0]):
            scaled = squares * np.exp(self._log_precision(self.start[None]))
            chances = partial(_chi_squared, n - size, scaled)
            return ExactLaw.linear(interest, -across[0] / self._unit, chances)
        return None


@quietly
def _student(interest: Interest, df: int, theta: Array, se: Array, psi: Array) -> Array:
    """The t test of the plane on which the interest is ψ. For a ratio, that is Fieller's (1954).

    `se` is the standard error of each coordinate of the coefficients.
    """
    # Where the plane is at infinity, a move of 0 × ∞ is none.
    distance = np.sqrt(np.nansum((theta - interest.nearest(theta, psi)) ** 2, axis=1))
    t = np.sign(interest.value(theta) - psi) * distance / se
    return np.log([special.stdtr(df, t), np.zeros_like(t), special.stdtr(df, -t)])


def _chi_squared(df: int, squares: Array, log_variance: Array) -> Array:
    x = squares * np.exp(-log_variance)
    return np.log([special.chdtr(df, x), np.zeros_like(x), special.chdtrc(df, x)])
