"""A log-likelihood and a simulator, for censored or dependent data: Skovgaard's version of r*."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg import qr

from confdist._numerics.arrays import Array
from confdist._numerics.differences import STEP, first_derivatives
from confdist._numerics.linalg import pick
from confdist.checks import check_numbers
from confdist.likelihood.coordinates import (
    Coordinates,
    Parameters,
    first_that_agrees,
    impossible_as_nan,
)
from confdist.likelihood.model import Canonical
from confdist.models.user.numerical import Numerical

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
        scores = (self._draws(centre, self._simulations)[1] for centre in theta)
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

    def check_simulator(self) -> None:
        """Raise unless the score averages 0 over simulated data, as it does under the model."""
        scores = self._draws(self.start, 500)[1]
        if not np.isfinite(scores).all():
            fault = "the log-likelihood is not finite"
        elif (np.abs(scores.mean(axis=0)) > 6 * scores.std(axis=0) / np.sqrt(len(scores))).any():
            fault = "the score does not average 0"
        else:
            return
        raise ValueError(
            f"simulate does not match the log-likelihood: on its data {fault}. Check that the two "
            "use the same parameters, and the same censoring or sampling scheme."
        )

    def _draws(self, centre: Array, count: int) -> tuple[Array, Array]:
        """Data sets simulated at one θ, and their scores there."""
        data = self.simulate(centre[None], count, np.random.default_rng(self._seed))
        steps = STEP * np.eye(len(centre))
        up, down = (self._table(self.coordinates.values(centre + s), data) for s in (steps, -steps))
        return data, (up - down).T / (2 * STEP)

    def _rule(self, centre: Array) -> tuple[Array, Array]:
        """A few simulated data sets, with weights that give the covariance over all of them.

        Their log-likelihoods span a small space of functions (in an exponential family, one for
        each sufficient statistic). Finding it at some probes makes every later φ far cheaper.
        """
        if self._observed and self._observed[0] == centre.tobytes():
            return self._observed[1]
        undefined = self.y[None], np.full((1, len(centre)), np.nan)
        if not np.isfinite(centre).all():
            return undefined
        data, scores = self._draws(centre, self._simulations)
        scores -= scores.mean(axis=0)
        size = len(centre)
        moves = np.random.default_rng(0).normal(size=(4 * size + 12, size))
        moves *= np.geomspace(0.3, 3, len(moves))[:, None]
        near = np.vstack([np.zeros(size), 0.1 * np.eye(size)])
        table = self._table(self.coordinates.values(centre + np.vstack([near, moves])), data)
        table = table[1:][np.isfinite(table[1:]).all(axis=1)] - table[0]
        table /= np.linalg.norm(table, axis=1, keepdims=True)
        if not (len(table) and np.isfinite(table).all() and np.isfinite(scores).all()):
            return undefined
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
                row[:] = self._over_data_sets(named, data)
        return table

    def _one_by_one(self, named: Parameters, data: Array) -> Array:
        return np.array([np.sum(self._loglik(named, y)) for y in data])

    def _stacked(self, axis: int, named: Parameters, data: Array) -> Array:
        terms = np.moveaxis(self._loglik(named, np.moveaxis(data, 0, axis)), axis, 0)
        return terms.reshape(len(data), -1).sum(axis=1)

    @cached_property
    def _over_data_sets(self) -> Callable[[Parameters, Array], Array]:
        """Pass many data sets at once, stacked first or last, if that gives the same answers."""
        centre = np.zeros((1, len(self.coordinates.names)))
        named = self.coordinates.by_name(self.coordinates.values(centre[0]))
        count = min({3, 4, 5, 6, 7} - set(self._shape))
        data = self.simulate(centre, count, np.random.default_rng(0)).reshape(count, *self._shape)
        candidates = partial(self._stacked, 0), partial(self._stacked, -1)
        return first_that_agrees(candidates, self._one_by_one, named, data)
