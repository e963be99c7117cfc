"""A log-likelihood and a simulator, for censored or dependent data: Skovgaard's version of r*."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import qr

from confdist.checks import Array, check_numbers
from confdist.likelihood.coordinates import Coordinates, Parameters, impossible_as_nan
from confdist.likelihood.derivatives import STEP, first_derivatives
from confdist.likelihood.linalg import pick
from confdist.likelihood.model import Canonical
from confdist.models.numerical import Numerical

Loglik = Callable[[Parameters, Any], Any]
Simulator = Callable[[Parameters, np.random.Generator], Any]


class Simulated(Numerical):
    """φ(θ) is the covariance, over data simulated at θ̂, of the score at θ̂ and ℓ(θ)."""

    def __init__(
        self,
        loglik: Loglik,
        simulator: Simulator,
        y: Array,
        coordinates: Coordinates,
        simulations: int,
        seed: int,
    ) -> None:
        self.y, self._shape, self.coordinates = y.ravel(), y.shape, coordinates
        self._loglik, self._simulator = loglik, simulator
        self._simulations, self._seed = simulations, seed
        self._observed: tuple[bytes, tuple[Array, Array]] | None = None

    def loglik(self, theta: Array, y: Array) -> Array:
        values = self.coordinates.values(theta)
        rows = [self._table(points, pick(y, slice(i, i + 1))) for i, points in enumerate(values)]
        return np.array(rows)[..., 0]

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        rules = [self._rule(centre) for centre in theta_hat]

        def weighted(theta: Array) -> Array:
            pairs = zip(self.coordinates.values(theta), rules * len(theta), strict=False)
            return np.array([self._table(at, data) @ weights for at, (data, weights) in pairs])

        def phi(theta: Array) -> tuple[Array, Array]:
            value, slopes = first_derivatives(weighted, theta)
            return value, slopes.mT

        return phi

    def expected_information(self, theta: Array) -> Array:
        scores = (self._draws(centre)[1] for centre in theta)
        return np.array([score.T @ score / len(score) for score in scores])

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        draws = np.empty((size, len(self.y)))
        values = np.broadcast_to(self.coordinates.values(theta), (size, theta.shape[1]))
        for draw, point in zip(draws, values, strict=True):
            data = check_numbers("simulate", self._simulator(self.coordinates.by_name(point), rng))
            if data.shape != self._shape:
                raise ValueError(
                    f"simulate returned shape {data.shape}. It must match y, {self._shape}."
                )
            draw[:] = data.ravel()
        return draws

    def _draws(self, centre: Array) -> tuple[Array, Array]:
        """Data sets simulated at one θ, and their centred scores there."""
        data = self.simulate(centre[None], self._simulations, np.random.default_rng(self._seed))
        steps = STEP * np.eye(len(centre))
        up, down = (self._table(self.coordinates.values(centre + s), data) for s in (steps, -steps))
        scores = (up - down).T / (2 * STEP)
        if not np.isfinite(scores).all():
            raise ValueError(
                "The log-likelihood is not finite on some data from simulate. "
                "Check that the two describe the same model."
            )
        return data, scores - scores.mean(axis=0)

    def _rule(self, centre: Array) -> tuple[Array, Array]:
        """A few simulated data sets, with weights that give the covariance over all of them.

        Their log-likelihoods span a small space of functions (in an exponential family, one for
        each sufficient statistic). Finding it at some probes makes every later φ far cheaper.
        """
        if self._observed and self._observed[0] == centre.tobytes():
            return self._observed[1]
        if not np.isfinite(centre).all():
            return self.y[None], np.full((1, len(centre)), np.nan)
        data, scores = self._draws(centre)
        size = len(centre)
        moves = np.random.default_rng(0).normal(size=(4 * size + 12, size))
        moves *= np.geomspace(0.3, 3, len(moves))[:, None]
        near = np.vstack([np.zeros(size), 0.1 * np.eye(size)])
        table = self._table(self.coordinates.values(centre + np.vstack([near, moves])), data)
        table = table[1:][np.isfinite(table[1:]).all(axis=1)] - table[0]
        table /= np.linalg.norm(table, axis=1, keepdims=True)
        triangle, order = qr(table, mode="r", pivoting=True)
        pivots = np.abs(triangle.diagonal())
        chosen = order[: (pivots > 1e-7 * pivots[0]).sum()]
        rule = data[chosen], np.linalg.lstsq(table[:, chosen], table @ scores / len(data))[0]
        self._observed = self._observed or (centre.tobytes(), rule)
        return rule

    def _table(self, points: Array, data: Array) -> Array:
        """The log-likelihood at each vector of named values, of each data set."""
        table = np.full((len(points), len(data)), np.nan)
        data = data.reshape(len(data), *self._shape)
        for row, point in zip(table, points, strict=True):
            named = self.coordinates.by_name(point)
            with impossible_as_nan():
                row[:] = [np.sum(self._loglik(named, y)) for y in data]
        return table
