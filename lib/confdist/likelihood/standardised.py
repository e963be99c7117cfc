"""A `Model` in working coordinates, checked against its own log-likelihood.

The methods down to `_centre_at` are the change of coordinates and φ. The rest are the checks.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from confdist._numerics.arrays import BLOCK, Array
from confdist._numerics.balanced import Balanced
from confdist._numerics.differences import first_derivatives
from confdist._numerics.linalg import unit
from confdist._numerics.newton import Optimum
from confdist._numerics.tolerances import SLIGHT
from confdist.inputs.pickling import Portable
from confdist.likelihood.coordinates import Coordinates, check_start, same_numbers
from confdist.likelihood.model import Model
from confdist.likelihood.working import CHANGED, Canonical, WorkingModel

#: The step of a central difference: in standard errors, and in an observation's own spread.
_STEP, _DATA_STEP = 1e-3, 1e-5
#: Two ways to one derivative must agree this closely, where a standard error is 1.
_AGREE = 1e-4
#: The data sets drawn to check a model, or for an expected information. Long ones need fewer.
_FEWEST_DRAWS, _MOST_DRAWS = 50, 512
#: The most searches for the estimate.
_SEARCHES = 4
_CENTRE = "Data that lie a million times their spread from 0 lose digits, and need centring."


class Standardised(Portable, WorkingModel):
    """The model's parameters, freed of their bounds, centred at the estimate and whitened."""

    reach = 10.0

    def __init__(self, model: Model) -> None:
        if not hasattr(model, "bounds"):
            raise ValueError("The model's __init__ must call super().__init__(y, start).")
        values, ranges = check_start(model.start, model.bounds)
        self.model, self.y, self.start = model, model.y, np.zeros(len(values))
        names = tuple(model.start.keys())
        self.coordinates = Coordinates(names, self.start, np.eye(len(names)), ranges)
        self._centre_at(self.coordinates.unbounded(values), check=True)
        self._centre_at_estimate()
        self._remembered = self.evaluate(self.start[None], self.y[None])[0]

        self._draws = int(np.clip(BLOCK // len(self.y), _FEWEST_DRAWS, _MOST_DRAWS))
        draws = self.simulate(self.start[None], self._draws, np.random.default_rng(0))
        self.discrete = bool((draws % 1 == 0).all())
        self._check_simulator(draws)
        self._least = 0 if draws.min() >= 0 else -np.inf
        spreads = 1.0 if self.discrete else np.median(np.abs(np.diff(draws, axis=0)), axis=0)
        self._data_step = _DATA_STEP * spreads
        source = "mean" if self.discrete else "pivot"
        self.has_phi = model.natural or getattr(type(model), source) is not getattr(Model, source)
        self.natural = self.flat_is_proper = model.natural and not self.coordinates.ranges
        self.multimodal = not model.natural
        if self.has_phi:
            self._check_phi(draws[:9])

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        loglik, gradient, hessian = self._as_written(theta, y)
        coordinates = self.coordinates
        if coordinates.ranges:  # The chain rule, from the parameters to their logs or logits.
            slope, bend = coordinates.slopes(theta)
            gradient = gradient * slope
            hessian = hessian * slope[:, :, None] * slope[:, None]
            hessian += (gradient * bend)[:, None] * np.eye(len(self.start))
        basis = coordinates.basis
        return loglik, gradient @ basis, -basis.T @ hessian @ basis

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        values = np.broadcast_to(self.coordinates.values(theta), (size, len(self.start)))
        y = np.asarray(self.model.simulate(values, rng), dtype=float)
        if y.shape != (size, len(self.y)):
            raise ValueError(
                f"simulate must return a data set for each row of theta, here shape "
                f"{(size, len(self.y))}, not {y.shape}."
            )
        return y

    def expected_information(self, theta: Array) -> Array:
        if self.model.natural:
            hessian = self._as_written(theta, self.y[None])[2]
        elif self.discrete and self.has_phi:  # The Hessian is linear in the counts.
            hessian = self._as_written(theta, self._mean(theta))[2]
        else:
            hessian = np.array([self._mean_hessian(point[None]) for point in theta])
        jacobian = self._jacobian(theta)
        return -jacobian.mT @ hessian @ jacobian

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """φ(θ) is the derivative of ℓ(θ; y) as the data move in each of the `_directions`."""
        if not self.has_phi:
            return super().canonical(theta_hat, y)
        if self.model.natural:
            return lambda theta: (self.coordinates.values(theta), self._jacobian(theta))
        moves = _STEP * np.moveaxis(self._directions(theta_hat, y), 1, 0)

        def phi(theta: Array) -> tuple[Array, Array]:
            pairs = [[self.evaluate(theta, y + s * move)[:2] for s in (1, -1)] for move in moves]
            value, jacobian = (np.stack([a[k] - b[k] for a, b in pairs], axis=1) for k in (0, 1))
            return value / (2 * _STEP), jacobian / (2 * _STEP)

        return phi

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        """Those that move along a direction with no information are heading for a bound, or ±∞."""
        coordinates, (values, axes) = self.coordinates, np.linalg.eigh(mle.information[0])
        lost = axes[:, values < 1e-6]
        onwards = lost @ lost.T @ mle.theta[0]
        falls = mle.loglik - self.evaluate(mle.theta + onwards, self.y[None])[0] > SLIGHT
        heading = unit(coordinates.basis) @ onwards * ~falls
        found = {
            coordinates.names[i]: float(coordinates.range_of(i).forward(heading[i] * np.inf))
            for i in np.flatnonzero(np.abs(heading) > 1e-3 * np.abs(heading).max()).tolist()
        }
        return found or super().edge_estimates(mle)

    def check_unchanged(self) -> None:
        if not same_numbers(self.evaluate(self.start[None], self.y[None])[0], self._remembered):
            raise ValueError(CHANGED)

    def check_observed(self) -> None:
        if self.discrete and (odd := self.y[(self.y % 1 != 0) | (self.y < self._least)]).size:
            raise ValueError(f"y holds {odd[0]:g}, but simulate gives only counts. Correct y.")

    def _as_written(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The model's own log-likelihood and derivatives, with a row of θ for each data set."""
        rows, size = max(len(theta), len(y)), len(self.start)
        values = np.broadcast_to(self.coordinates.values(theta), (rows, size))
        parts: Any = self.model.loglik(values, np.broadcast_to(y, (rows, len(self.y))))
        if size == 1 and isinstance(parts, tuple):  # One parameter needs no axes of its own.
            parts = tuple(np.reshape(part, (-1, *[1] * k)) for k, part in enumerate(parts))
        shapes = [np.shape(part) for part in parts] if isinstance(parts, tuple) else np.shape(parts)
        allowed = [[(rows,), (rows, size), (*lead, size, size)] for lead in ([rows], [1], [])]
        if shapes not in allowed:
            raise ValueError(
                "loglik must return the log-likelihood, its gradient and its Hessian, here of "
                f"shapes {allowed[0]}, not {shapes}."
            )
        return parts[0], parts[1], np.broadcast_to(parts[2], (rows, size, size))

    def _jacobian(self, theta: Array) -> Array:
        """The derivatives of the named parameters in θ."""
        return self.coordinates.slopes(theta)[0][:, :, None] * self.coordinates.basis

    def _mean(self, theta: Array) -> Array:
        return self.model.mean(self.coordinates.values(theta))

    def _mean_hessian(self, theta: Array) -> Array:
        """The same random numbers at every θ keep this smooth."""
        y = self.simulate(theta, self._draws // 2, Balanced(self._draws // 2, len(self.y), 0))
        return self._as_written(theta, y)[2].mean(axis=0)

    def _pivot(self, theta: Array, y: Array) -> Array:
        """For counts, the residual stands in for a pivot."""
        if self.discrete:
            return y - self._mean(theta)
        return self.model.pivot(self.coordinates.values(theta), y)

    def _pivot_slope(self, theta: Array, y: Array) -> Array:
        above, below = y + self._data_step, y - self._data_step
        return (self._pivot(theta, above) - self._pivot(theta, below)) / (above - below)

    def _directions(self, theta: Array, y: Array) -> Array:
        """V = ∂y/∂θ with the pivot held fixed, of shape (rows, p, n)."""
        steps = _STEP * np.eye(len(self.start))
        rises = [self._pivot(theta + step, y) - self._pivot(theta - step, y) for step in steps]
        return -np.stack(rises, axis=1) / (2 * _STEP * self._pivot_slope(theta, y)[:, None])

    def _centre_at_estimate(self) -> None:
        """Search afresh from each result, since a distant start gives poor units to judge one by.

        If there is no regular maximum, the origin stays at the start.
        """
        first, y, axes = self.coordinates, self.y[None], np.eye(len(self.start))
        for _ in range(_SEARCHES):
            self._centre_at(self.fit(y, self.start[None]).theta[0])
            # At a regular maximum, ℓ falls by t²/2 at a small distance t in every direction.
            loglik = self.evaluate(np.vstack([self.start, 0.01 * axes, -0.01 * axes]), y)[0]
            if np.allclose(loglik[0] - loglik[1:], 0.01**2 / 2, rtol=0.5):
                return self._centre_at(self.start, check=True)
        self.coordinates = first

    def _centre_at(self, theta: Array, check: bool = False) -> None:
        """Make θ the origin, with an information of I there."""
        old = self.coordinates
        self.coordinates = plain = replace(old, origin=old.free(theta), basis=np.eye(len(theta)))
        _, (gradient,), (information,) = self.evaluate(self.start[None], self.y[None])
        sizes = np.maximum(np.abs(information.diagonal()), gradient**2 / len(self.y))
        scales = np.diag(np.where(sizes > 0, sizes, 1) ** -0.5)
        self.coordinates = replace(plain, basis=scales)
        if check:
            self._check_derivatives()
        information = np.nan_to_num(scales @ information @ scales, posinf=0, neginf=0)
        values, axes = np.linalg.eigh(information)
        if values[0] > 1e-13:  # Otherwise it is not positive definite, and scaling must do.
            self.coordinates = replace(plain, basis=scales @ axes / np.sqrt(values))

    def _check_derivatives(self) -> None:
        """Compare them with differences, off the origin, where a 0 could hide a term."""
        names, y = self.coordinates.names, self.y[None]
        theta = np.random.default_rng(0).uniform(0.02, 0.05, (1, len(names)))
        loglik, gradient, information = self.evaluate(theta, y)
        given = np.column_stack([gradient[0], -information[0]])
        found = first_derivatives(
            lambda points: np.column_stack(self.evaluate(points[0], y)[:2])[None], theta, _STEP
        )[1][0]
        if not np.isfinite(given + found).all():
            raise ValueError("loglik is not finite at or near start. Change start, or give bounds.")
        wrong = ~np.isclose(given, found, _AGREE, _AGREE + 1e-11 * abs(loglik[0]))
        for column, row in np.argwhere(wrong.T):
            which = f"Hessian in {names[row]!r} and {names[column - 1]!r}"
            raise ValueError(
                f"loglik's {which if column else f'gradient in {names[row]!r}'} does not agree "
                "with finite differences. Check its formula and its sign, and that each row of "
                f"the result uses only its own row of theta. {_CENTRE}"
            )

    def _check_simulator(self, draws: Array) -> None:
        """Under the model, the gradient has mean 0 and variance equal to the information."""
        _, gradient, information = self.evaluate(self.start[None], draws)
        terms = np.hstack([gradient, gradient**2 - information.diagonal(axis1=1, axis2=2)])
        misses = terms.mean(axis=0)
        if self.discrete:  # A count too rare to be drawn can carry much of the variance.
            misses[len(self.start) :] = misses[len(self.start) :].clip(0)
        if not (np.abs(misses) < 0.1 + 6 * terms.std(axis=0) / np.sqrt(len(draws))).all():
            raise ValueError(
                "simulate does not match loglik: over its data, the gradient does not have mean 0 "
                "and variance equal to the information. Check that the two describe one model."
            )

    def _check_phi(self, y: Array) -> None:
        """Test the claim that φ rests on, by an identity that holds for every data set."""
        theta = np.full((len(y), len(self.start)), 0.05)  # At 0, a probit passes for a logit.
        if self.model.natural:
            jacobian = self._jacobian(theta)
            hessians = jacobian.mT @ self._as_written(theta, y)[2] @ jacobian
            misses = hessians - hessians[0]
            fault = "natural is True, but the Hessian depends on the data. Give mean or pivot."
        elif self.discrete:
            loglik, halfway, _ = self.evaluate(theta, (y + self._mean(theta)) / 2)
            misses = 2 * halfway - self.evaluate(theta, y)[1] + 0 * loglik[:, None]
            fault = (
                "mean does not match loglik, whose gradient must be linear in y and 0 at the "
                "mean. loglik must also accept counts that are not whole numbers."
            )
        else:
            # As θ and y move together, a pivot keeps its value and its density.
            move = _STEP * np.random.default_rng(0).normal(size=theta.shape)
            shift = (move[:, None] @ self._directions(theta, y))[:, 0]
            ends, size = [], np.ptp(self._pivot(theta, y), axis=0)
            for at in (theta + move, y + shift), (theta - move, y - shift):
                density = self.evaluate(*at)[0] - np.log(np.abs(self._pivot_slope(*at))).sum(axis=1)
                ends.append(np.column_stack([density, self._pivot(*at) / size]))
            misses = 10 * (ends[0] - ends[1])  # A wrong pivot misses by about `_STEP`.
            fault = (
                "pivot does not match loglik. Each entry must depend on its own observation "
                "alone, with a law that is free of theta, and loglik must keep every term in y."
            )
        if not np.abs(misses).max() < _AGREE:
            raise ValueError(f"{fault} {_CENTRE}")
