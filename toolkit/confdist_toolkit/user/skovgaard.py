"""A user's log-likelihood, which with a simulator gives Skovgaard's (1996) version of r*."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import qr

from confdist._numerics.arrays import Array
from confdist._numerics.differences import STEP, first_derivatives
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist.inputs.checks import check_numbers
from confdist.likelihood.coordinates import Coordinates, Parameters
from confdist.likelihood.working import Canonical
from confdist_toolkit.user.laws import Caller, Terms
from confdist_toolkit.user.searching import Searched

Simulator = Callable[[Parameters, np.random.Generator], Any]

# The spread of r* over this many batches of the simulations shows its error.
_PARTS = 8
# Over this many draws, a simulator's mean gradient must be within this many standard errors of 0.
_TRIAL_DRAWS, _OFF_CENTRE = 500, 6
# Probes lie this far along each axis, and at random between these distances, in standard errors.
_ALONG, _DISTANCES = 0.1, (0.3, 3)


class Bare(Searched):
    """A log-likelihood alone, which is enough for Wald's interval and for r."""

    has_phi = False

    def __init__(self, loglik: Terms, y: Array, coordinates: Coordinates) -> None:
        self._loglik, self._shape = loglik, y.shape
        self.caller = Caller(loglik, coordinates, np.atleast_1d(y))
        super().__init__(y.ravel(), coordinates)

    def terms(self, values: Array, y: Array) -> Array:
        data = np.moveaxis(y.reshape(len(y), *(self._shape or [1])), 0, -2)
        terms = self.caller(self._loglik, values, data)
        return np.moveaxis(terms, -2, 0).reshape(len(values), -1)

    def expected_information(self, theta: Array) -> Array:
        """The observed information stands in for it."""
        return self.evaluate(theta, self.y[None])[2]


class Skovgaard(Bare):
    """φ(θ) is the covariance, over data simulated at θ̂, of the gradient at θ̂ and ℓ(θ)."""

    has_phi = True

    def __init__(
        self, loglik: Terms, y: Array, near: Coordinates, simulate: Simulator, count: int, seed: int
    ) -> None:
        super().__init__(loglik, y, near)
        self._simulator, self._simulations, self._seed = simulate, count, seed
        self._observed: dict[bytes, tuple[Array, Array]] = {}

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        rules = map(self._rule, theta_hat)
        return partial(self._phi, [(data, weights.mean(axis=0)) for data, weights in rules])

    def canonical_parts(self, theta_hat: Array, y: Array) -> list[Canonical]:
        """φ from each of several disjoint batches of the simulations."""
        rules = [self._rule(centre) for centre in theta_hat]
        return [partial(self._phi, [(d, w[part]) for d, w in rules]) for part in range(_PARTS)]

    def expected_information(self, theta: Array) -> Array:
        gradients = (self._draws(centre, self._simulations)[1] for centre in theta)
        return np.array([gradient.T @ gradient / len(gradient) for gradient in gradients])

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        values = np.broadcast_to(self.values(theta), (size, theta.shape[1]))
        # A balanced generator takes a table's rows for data sets. Here each call makes just one.
        plain = np.random.Generator(rng.bit_generator)
        draws = [self._simulator(self.coordinates.by_name(point), plain) for point in values]
        if shapes := set(map(np.shape, draws)) - {self._shape}:
            raise ValueError(
                f"simulate returned shape {shapes.pop()}. It must match y, {self._shape}."
            )
        return check_numbers("simulate", np.array(draws)).reshape(size, -1)

    def fingerprint(self) -> Array:
        data = self.simulate(self.start[None], 4, np.random.default_rng(0))
        return np.append(super().fingerprint(), data)

    def check_simulator(self) -> None:
        """Raise unless the gradient averages 0 over simulated data, as it does under the model."""
        if not np.array_equal(self.fingerprint(), self.fingerprint(), equal_nan=True):
            raise ValueError(
                "simulate must draw from its rng alone. In SciPy, pass random_state=rng."
            )
        gradients = self._draws(self.start, _TRIAL_DRAWS)[1]
        errors = gradients.std(axis=0) / np.sqrt(len(gradients))
        if not (np.abs(gradients.mean(axis=0)) <= _OFF_CENTRE * errors).all():
            raise ValueError(
                "simulate does not match the log-likelihood: on its data the gradient is not "
                "finite, or does not average 0. Check that the two use the same parameters, and "
                "the same censoring or sampling scheme."
            )

    def _phi(self, rules: list[tuple[Array, Array]], theta: Array) -> tuple[Array, Array]:
        def weighted(points: Array) -> Array:
            # A rule serves its own row, or a single one serves them all.
            pairs = zip(np.split(points, len(rules)), rules, strict=True)
            return np.vstack([self._table(at, data) @ weights for at, (data, weights) in pairs])

        value, slopes = first_derivatives(weighted, theta)
        return value, slopes.mT

    def _draws(self, centre: Array, count: int) -> tuple[Array, Array]:
        """Data sets simulated at one θ, and their gradients there."""
        data = self.simulate(centre[None], count, np.random.default_rng(self._seed))
        steps = STEP * np.eye(len(centre))
        up, down = self._table(centre + np.array([steps, -steps]), data)
        return data, (up - down).T / (2 * STEP)

    def _rule(self, centre: Array) -> tuple[Array, Array]:
        """A few simulated data sets, with weights that give the covariance over each batch.

        Their log-likelihoods span a small space of functions (in an exponential family, one for
        each sufficient statistic). Finding it at some probes makes every later φ far cheaper.
        """
        if centre.tobytes() in self._observed:
            return self._observed[centre.tobytes()]
        size = len(centre)
        undefined = self.y[None], np.full((_PARTS, 1, size), np.nan)
        if not np.isfinite(centre).all():
            return undefined
        data, gradients = self._draws(centre, self._simulations)
        gradients -= gradients.mean(axis=0)
        moves = np.random.default_rng(0).normal(size=(4 * (size + 3), size))
        moves *= np.geomspace(*_DISTANCES, len(moves))[:, None]
        moves = np.vstack([np.zeros(size), _ALONG * np.eye(size), moves])
        table = self._table(centre + moves, data)
        table = table[1:][np.isfinite(table[1:]).all(axis=1)] - table[0]
        table /= np.linalg.norm(table, axis=1, keepdims=True)
        if not (len(table) and np.isfinite(table).all() and np.isfinite(gradients).all()):
            return undefined
        triangle, order = qr(table, mode="r", pivoting=True)
        pivots = np.abs(triangle.diagonal())
        chosen = order[: (pivots > UNIT_ROUNDING * pivots[0]).sum()]
        table, basis = table - table.mean(axis=1, keepdims=True), table[:, chosen]
        sums = np.array([table[:, k::_PARTS] @ gradients[k::_PARTS] for k in range(_PARTS)])
        rule = data[chosen], np.linalg.pinv(basis) @ sums * _PARTS / len(data)
        self._observed = self._observed or {centre.tobytes(): rule}
        return rule

    def _table(self, theta: Array, data: Array) -> Array:
        """The log-likelihood at each θ, of shape (..., p), of each data set: (..., data sets)."""
        points = theta.reshape(-1, theta.shape[-1])
        table = self.loglik(np.broadcast_to(points, (len(data), *points.shape)), data)
        return table.T.reshape(*theta.shape[:-1], -1)
