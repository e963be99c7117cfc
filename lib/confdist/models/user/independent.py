"""Independent observations from a SciPy distribution that depends on named parameters."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, partialmethod
from typing import Any

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.differences import first_derivatives
from confdist._numerics.linalg import pick
from confdist.likelihood.coordinates import Coordinates, ParameterFunction
from confdist.likelihood.model import Canonical
from confdist.models.user.broadcasting import fastest_caller
from confdist.models.user.numerical import Numerical

_CELLS = 200_000
_WORTH_EXPANDING = 3000
_GRID = 48


class Independent(Numerical):
    """`kept` marks the observations in use, among all that the user's distribution describes."""

    def __init__(
        self,
        function: ParameterFunction,
        y: Array,
        kept: Mask,
        coordinates: Coordinates,
        density: str,
    ) -> None:
        self.y, self.coordinates, self._kept, self._density = y[kept], coordinates, kept, density
        self._caller = fastest_caller(function, coordinates, density, y)

    def loglik(self, theta: Array, y: Array) -> Array:
        return self._apply(self._density, theta, y[:, None], _total)

    def loglik_on_stencil(self, theta: Array, y: Array) -> Array:
        return self._on_stencil(self._density, theta, y[:, None], _total)

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """φ is a weighted sum of log densities, at points beside the data or across the support."""
        if self._density == "logpmf":
            # Each observation's covariance of score and log-likelihood. In an exponential family
            # that is its natural parameter times ∂mean/∂θ.
            points, chances, scores = self._expectation_rule(theta_hat)
            weights = chances[:, None] * scores
        else:
            points, weights = self._tangent_rule(theta_hat, y[:, None])
        weights = weights.reshape(*theta_hat.shape, -1).mT

        def weighted(values: Array, rows: slice) -> Array:
            return values.reshape(*values.shape[:2], -1) @ pick(weights, rows)

        def phi(theta: Array) -> tuple[Array, Array]:
            value, slopes = first_derivatives(
                lambda t: self._on_stencil(self._density, t, points, weighted), theta
            )
            return value, slopes.mT

        return phi

    def expected_information(self, theta: Array) -> Array:
        _, chances, scores = self._expectation_rule(theta)
        return np.einsum("bjn,bpjn,bqjn->bpq", chances, scores, scores)

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        uniforms = rng.random((size, len(self.y)))
        if len(theta) == 1:
            return self._at("ppf", theta, uniforms[None])[0]
        return self._at("ppf", theta, uniforms[:, None])[:, 0]

    def _tangent_rule(self, theta: Array, y: Array) -> tuple[Array, Array]:
        """Points and weights that differentiate ℓ in the directions that hold each F(y) fixed."""
        (lower, lower_slope), (upper, upper_slope) = (
            first_derivatives(partial(self._on_stencil, tail, x=y), theta) for tail in ("cdf", "sf")
        )
        density = np.exp(self._at(self._density, theta, y))
        directions = (
            np.where((lower < upper)[:, None], -lower_slope, upper_slope) / density[:, None]
        )
        # A tail's mass over the density is a local scale, and stays inside the support.
        step = 3e-3 * np.minimum(lower, upper) / density
        points = y + step * np.array([[1], [-1]])
        widths = (points[:, :1] - points[:, 1:])[:, None]
        # An observation at the very end of the support stays there as θ moves.
        weights = np.where((widths == 0) & (density[:, None] > 0), 0, directions / widths)
        return points, weights * [[1], [-1]]

    def _expectation_rule(self, theta: Array) -> tuple[Array, Array, Array]:
        """Points across each observation's support, their probabilities, and centred scores."""
        z = np.linspace(-6, 6, _GRID)[None, :, None]
        everywhere = np.ones(len(self.y))
        if self._density == "logpmf":
            low, high = self._at("ppf", theta, ndtr(z[:, [0, -1]]) * everywhere).transpose(1, 0, 2)
            low, high = low[:, None], high[:, None]
            count = int(np.clip(np.nanmax(high - low, initial=1) + 1, 2, 4 * _GRID))
            points = low + np.ceil((high - low) / (count - 1)) * np.arange(count)[:, None]
            chances = np.where(points <= high, np.exp(self._at("logpmf", theta, points)), 0)
            points = np.minimum(points, high)
        else:
            points = self._at("ppf", theta, ndtr(z) * everywhere)
            chances = np.exp(-(z**2) / 2) * np.ones_like(points)
        chances /= chances.sum(axis=1, keepdims=True)
        scores = first_derivatives(lambda t: self._on_stencil(self._density, t, points), theta)[1]
        scores = np.where(np.isfinite(scores), scores, 0)
        return points, chances, scores - (chances[:, None] * scores).sum(axis=2, keepdims=True)

    def _at(self, method: str, theta: Array, x: Array) -> Array:
        return self._apply(method, theta[:, None], x)[:, 0]

    def _apply(
        self,
        method: str,
        theta: Array,
        x: Array,
        reduce: Callable[[Array, slice], Array] = lambda values, rows: values,
        stencil: bool = False,
    ) -> Array:
        """A method of the distribution at θ (rows, m, p) and x (rows, j, n): (rows, m, j, n).

        It works in blocks, each of which goes through `reduce`, so memory stays small.
        """
        values, (count, points, size) = self.coordinates.values(theta), theta.shape
        if not self._kept.all():
            x, present = np.full((*x.shape[:2], len(self._kept)), np.nan), x
            x[..., self._kept] = present
        width = max(1, _CELLS // x[0].size)
        # A stencil is expanded about its centre if it is small enough to be kept whole.
        whole = stencil and count * points * x[0].size > _WORTH_EXPANDING and points < 50 * width
        width = max(width, points) if whole else width
        height = max(1, width // points)
        blocks: list[Any] = []
        for rows in (slice(first, first + height) for first in range(0, count, height)):
            pieces = []
            for first in range(0, points, width):
                block, data = values[rows, first : first + width], pick(x, rows)
                data = data if len(data) == 1 else np.repeat(data, block.shape[1], axis=0)
                result = self._caller(
                    method, block.reshape(-1, size), data.transpose(1, 0, 2), points * whole
                )
                result = result if self._kept.all() else result[..., self._kept]
                result = result.transpose(1, 0, 2).reshape(*block.shape[:2], x.shape[1], -1)
                pieces.append(reduce(result, rows))
            blocks.append(np.concatenate(pieces, axis=1))
        return np.concatenate(blocks)

    _on_stencil = partialmethod(_apply, stencil=True)


def _total(values: Array, rows: slice) -> Array:
    return values.sum(axis=(2, 3))
