"""Generalised linear models for the engine, on a design that has been whitened."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from confdist._numerics.arrays import Array, Mask, Rows
from confdist._numerics.linalg import dot, pick, unit
from confdist._numerics.newton import Optimum
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest, Linear
from confdist.likelihood.model import Canonical, Limit, Model
from confdist.models.glm.families import Binomial, Dispersed, Family, Poisson

# Element-wise work goes in blocks of about this many numbers, which stay in the cache.
_BLOCK = 16_000
_MAX_PRODUCTS = 8_000_000


class Predictor:
    """η = Xθ + offset, and the sums over observations that a family's terms give."""

    def __init__(self, design: Array, offset: Array | None) -> None:
        self.design, self.offset = design, offset
        self._transposed = np.ascontiguousarray(design.T)

    def __call__(self, theta: Array) -> Array:
        eta = theta @ self._transposed
        return eta if self.offset is None else np.add(eta, self.offset, out=eta)

    def evaluate(self, family: Family, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        count, (n, size) = len(theta), self.design.shape
        rows = max(_BLOCK // n, 40 if self._products_fit else 1)
        if count <= rows:
            loglik, residual, weight = family.terms(self(theta), y)
            return loglik, residual @ self.design, self.gram(weight)
        # A study's first step has one θ, broadcast over all its data sets.
        theta = theta if theta.strides[0] else theta[:1]
        loglik, score = np.empty(count), np.empty((size, count))
        packed = np.empty((len(self._pairs[0]), count))
        for first in range(0, count, rows):
            block = slice(first, first + rows)
            loglik[block], residual, weight = family.terms(self(pick(theta, block)), pick(y, block))
            np.matmul(self._transposed, residual.T, out=score[:, block])
            packed[:, block] = self._packed_gram(weight)
        return loglik, score.T, self._unpack(packed)

    def gram(self, weight: Array) -> Array:
        """X′WX for each row of weights."""
        # The table of products pays for itself with many rows, or once it has been built.
        if len(weight) > (3 if "_products" in vars(self) else 24) and self._products_fit:
            return self._unpack(self._packed_gram(weight))
        if weight.size * self.design.shape[1] < 8 * _BLOCK:
            return (self._transposed * weight[:, None]) @ self.design
        return np.array([(self._transposed * row) @ self.design for row in weight])

    def _packed_gram(self, weight: Array) -> Array:
        """The distinct entries of X′WX, for a whole batch as one matrix product."""
        if self._products_fit:
            return self._products @ weight.T
        return self.gram(weight)[:, *self._pairs].T

    def _unpack(self, packed: Array) -> Array:
        (i, j), size = self._pairs, self.design.shape[1]
        places = np.empty((size, size), dtype=int)
        places[i, j] = places[j, i] = np.arange(len(i))
        return packed[places].T

    @cached_property
    def _pairs(self) -> tuple[Rows, Rows]:
        i, j = np.triu_indices(self.design.shape[1])
        return i, j

    @property
    def _products_fit(self) -> bool:
        return self.design.size * (self.design.shape[1] + 1) <= 2 * _MAX_PRODUCTS

    @cached_property
    def _products(self) -> Array:
        i, j = self._pairs
        return self._transposed[i] * self._transposed[j]


class Counts(Model):
    """Binomial or Poisson regression."""

    flat_is_proper = True

    def __init__(
        self,
        family: Binomial | Poisson,
        predictor: Predictor,
        y: Array,
        coordinates: Coordinates,
        start: Array,
        columns: Array,
    ) -> None:
        """`columns` is the design in the user's own units."""
        self.family, self.predictor, self.natural = family, predictor, family.natural
        self.columns = columns
        self.y, self.coordinates, self.start = y, coordinates, start
        self.reach = 3 * float(np.sqrt(family.size.sum()))

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        return self.predictor.evaluate(self.family, theta, y)

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        direction = self.family.mean_slope(self.predictor(theta_hat))

        def phi(theta: Array) -> tuple[Array, Array]:
            natural, slope = self.family.natural_parameter(self.predictor(theta))
            value = (direction * natural) @ self.predictor.design
            return value, self.predictor.gram(np.broadcast_to(direction * slope, natural.shape))

        return phi

    def expected_information(self, theta: Array) -> Array:
        eta = self.predictor(theta)
        weight = self.family.mean_slope(eta) * self.family.natural_parameter(eta)[1]
        return self.predictor.gram(weight)

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        return self.family.draw(self.predictor(theta), size, rng)

    def describe_edge(self, names: str) -> str:
        return (
            f"Separation: some responses are fitted exactly, leaving no finite estimate of {names}."
        )

    def unsettled(self, mle: Optimum) -> dict[str, float]:
        basis = self.coordinates.basis
        lost = self._lost(self._exactly_fitted(mle.theta, self.y[None])[0])
        heading = unit(basis) @ lost @ (lost.T @ mle.theta[0])
        affected = np.linalg.norm(unit(basis) @ lost, axis=1) > 1e-7
        values = np.where(np.abs(heading) > 1e-6 * np.abs(heading).max(), heading * np.inf, np.nan)
        return {self.coordinates.names[i]: float(values[i]) for i in np.flatnonzero(affected)}

    def limits(self, theta: Array, y: Array) -> Iterator[Limit]:
        """Leave out the observations that infinite parameters fit exactly, and those parameters."""
        design, offset = self.predictor.design, self.predictor.offset
        exact = self._exactly_fitted(theta, y)
        patterns: dict[bytes, list[int]] = {}
        for row in np.flatnonzero(~exact.all(axis=1)):
            patterns.setdefault(exact[row].tobytes(), []).append(int(row))
        for rows in map(np.array, patterns.values()):
            lost = self._lost(exact[rows[0]])
            kept = np.linalg.norm(design @ lost, axis=1) < 1e-7 * np.linalg.norm(design, axis=1)
            if 0 < lost.shape[1] < design.shape[1]:
                basis, origin = null_space(lost.T), lost @ (lost.T @ theta[rows[0]])
                model = Counts(
                    self.family.subset(kept),
                    Predictor(design[kept] @ basis, None if offset is None else offset[kept]),
                    y[rows[0], kept],
                    self.coordinates.on_plane(origin, basis),
                    self.start @ basis,
                    self.columns[kept],
                )
                yield Limit(rows, model, y[rows][:, kept], origin, basis, lost)

    def lattice_step(self, interest: Interest) -> float:
        names = self.coordinates.names
        if not (self.natural and isinstance(interest, Linear) and interest.name in names):
            return super().lattice_step(interest)
        column = self.columns[:, names.index(interest.name)]
        gaps = np.diff(np.unique(column)) if np.ptp(column) else np.abs(column)
        for step in gaps.min() / np.arange(1, 21):
            if np.allclose(gaps / step, np.round(gaps / step), atol=1e-6, rtol=0):
                return float(step)
        raise ValueError(
            f"The values of {interest.name!r} are not multiples of one step, so it needs no "
            "continuity correction. Leave continuity out."
        )

    def _exactly_fitted(self, theta: Array, y: Array) -> Mask:
        return (np.abs(y - self.family.mean(self.predictor(theta))) < 1e-8) & (
            (y == 0) | (y == self.family.size)
        )

    def _lost(self, exact: Mask) -> Array:
        """The directions of θ on which the other observations have no bearing."""
        others = np.linalg.qr(self.predictor.design[~exact], mode="r")
        return null_space(others, rcond=1e-8) if len(others) else np.eye(len(self.start))


class Measurements(Model):
    """Gaussian or gamma regression. The last coordinate is a multiple of the log precision."""

    def __init__(
        self,
        family: Dispersed,
        predictor: Predictor,
        y: Array,
        coordinates: Coordinates,
        start: Array,
    ) -> None:
        self.family, self.predictor = family, predictor
        self.y, self.coordinates, self.start = y, coordinates, start
        self.reach = 3 * float(np.sqrt(len(y)))
        self.flat_is_proper = len(y) > len(start)
        self._unit = coordinates.basis[-1, -1] / family.power

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        fit, score, information = self.predictor.evaluate(self.family, theta[:, :-1], y)
        log_k, n = self._log_precision(theta), len(self.y)
        k, (value, slope, bend) = np.exp(log_k), self.family.normaliser(log_k)
        score = k[:, None] * score
        return (
            k * fit + n * value,
            np.column_stack([score, self._unit * (k * fit + n * slope)]),
            self._bordered(k[:, None, None] * information, -score, -k * fit - n * bend),
        )

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        design, k_hat = self.predictor.design, np.exp(self._log_precision(theta_hat))[:, None]
        with_mean, with_precision = self.family.directions(self._eta(theta_hat), k_hat, y)

        def phi(theta: Array) -> tuple[Array, Array]:
            k = np.exp(self._log_precision(theta))[:, None]
            value, slope = (k * part for part in self.family.data_slope(self._eta(theta), y))
            phi = np.column_stack([(with_mean * value) @ design, dot(with_precision, value)])
            jacobian = np.empty((*phi.shape, phi.shape[1]))
            jacobian[:, :-1, :-1] = self.predictor.gram(with_mean * slope)
            jacobian[:, -1, :-1] = (with_precision * slope) @ design
            jacobian[:, :, -1] = self._unit * phi
            return phi, jacobian

        return phi

    def expected_information(self, theta: Array) -> Array:
        eta, log_k = self._eta(theta), self._log_precision(theta)
        weight = self.family.mean_slope(eta) * self.family.natural_parameter(eta)[1]
        _, slope, bend = self.family.normaliser(log_k)
        inner = self.predictor.gram(np.exp(log_k)[:, None] * weight)
        return self._bordered(inner, np.zeros(1), len(self.y) * (slope - bend))

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        k = np.exp(self._log_precision(theta))[:, None]
        return self.family.draw(self._eta(theta), k, size, rng)

    def _eta(self, theta: Array) -> Array:
        return self.predictor(theta[:, :-1])

    def _log_precision(self, theta: Array) -> Array:
        return self.coordinates.origin[-1] / self.family.power + self._unit * theta[:, -1]

    def _bordered(self, inner: Array, edge: Array, corner: Array) -> Array:
        """An information matrix from its blocks for the coefficients and the log precision."""
        whole = np.empty((len(inner), *self.coordinates.basis.shape))
        whole[:, :-1, :-1], whole[:, -1, -1] = inner, self._unit**2 * corner
        whole[:, :-1, -1] = whole[:, -1, :-1] = self._unit * edge
        return whole
