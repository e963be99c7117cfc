"""Models known only by the value of their log-likelihood, and differentiated numerically."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from confdist._numerics.arrays import Array
from confdist._numerics.differences import second_derivatives
from confdist._numerics.linalg import dot, keep_freed_memory, pick, times, unit
from confdist._numerics.newton import Optimum, Status, along_constraint, maximise
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Model

_ROUNDS = 10
_LOOKOUTS = np.outer([-1, 1], np.geomspace(3, 40, 8)).ravel()


class Numerical(Model):
    """`settle` must run before use: it finds coordinates in which units do not matter."""

    reach = 8.0
    plateau = 1e-4

    @abstractmethod
    def loglik(self, theta: Array, y: Array) -> Array:
        """The log-likelihood at θ of shape (rows, points, p), for each row's data."""

    def loglik_on_stencil(self, theta: Array, y: Array) -> Array:
        """The same, or any function with the same two derivatives at each row's first point."""
        return self.loglik(theta, y)

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Differentiate, then again along its own axes where the likelihood has another shape."""
        (count, size), rows = theta.shape, np.arange(len(theta))
        loglik, score, information = (
            np.empty(count),
            np.empty(theta.shape),
            np.empty((count, size, size)),
        )
        frames = np.tile(np.eye(size), (count, 1, 1))
        for _ in range(4):
            local = partial(self._in_frames, theta[rows], frames, pick(y, rows))
            loglik[rows], gradient, hessian = second_derivatives(local, np.zeros((len(rows), size)))
            inverse: Any = np.linalg.inv(frames)
            score[rows], information[rows] = (
                times(inverse.mT, gradient),
                -inverse.mT @ hessian @ inverse,
            )

            defined = np.isfinite(hessian.sum(axis=(1, 2)))
            bends, axes = np.linalg.eigh(
                np.where(defined[:, None, None], hessian, 256 * np.eye(size))
            )
            bends = np.abs(bends) / np.maximum(1, 1e-4 * np.abs(loglik[rows, None]))
            frames = frames @ axes
            # A level direction gets one longer step, since rounding would swamp a short one.
            level = (bends < 1e-3) & (np.linalg.norm(frames, axis=1) < 2)
            factors = np.where(level, 10, np.clip(bends**-0.5, 0.01, 1))
            again = (level | (factors < 0.5)).any(axis=1) & np.isfinite(loglik[rows])
            if not again.any():
                break
            rows, frames = rows[again], (frames * factors[:, None])[again]
        return loglik, score, information

    def _in_frames(self, theta: Array, frames: Array, y: Array, steps: Array) -> Array:
        return self.loglik_on_stencil(theta[:, None] + steps @ frames.mT, y)

    def fit_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """Try again, with the other parameters at their start, where a fit fails or meets a bound.

        The likelihood is level in the log of a parameter that is nearly 0, maximum or not.
        """
        result = self._search(y, start, interest, psi)
        rows = np.flatnonzero(result.status != Status.REGULAR)
        if rows.size:
            psi, centre = np.broadcast_to(psi, len(result.status))[rows], self.start[None]
            inverse = np.linalg.inv(unit(self.coordinates.basis))
            direction = interest.normal_at(centre, psi) @ inverse @ inverse.T
            second = self._search(
                pick(y, rows), interest.project(centre, psi, direction), interest, psi
            )
            result.put(
                rows, second, second.loglik > np.nan_to_num(result.loglik[rows], nan=-np.inf)
            )
        return result

    def _search(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """The constrained fit. A bounded nuisance whose log has no information is at its bound."""
        result = maximise(self, y, start, interest, psi)
        if self.coordinates.ranges:
            normal = interest.normal_at(result.theta, psi)
            for index in self.coordinates.ranges:
                free = np.broadcast_to(self.coordinates.basis[index], result.theta.shape)
                variance = dot(free, along_constraint(normal, free, result.information)[0])
                level = (variance > 0.1 / self.plateau) & (result.status == Status.REGULAR)
                result.status[level] = Status.EDGE
        return result

    def settle(self) -> None:
        """Centre the coordinates on the maximum, and whiten them there."""
        keep_freed_memory()
        first, self.noise = self.coordinates, float(np.clip(5e-9 * len(self.y), 1e-7, 1e-4))
        self.start = np.zeros(len(first.origin))
        try:
            self._climb(first.origin)
        except ValueError as error:
            # From a poor start, a search that needs no derivatives gets near enough.
            self.coordinates = first
            rough = minimize(
                lambda theta: -np.nan_to_num(self._heights(theta[None])[0], nan=-1e300),
                self.start,
                method="Nelder-Mead",
                options={
                    "initial_simplex": np.vstack([self.start, np.eye(len(self.start)) / 2]),
                    "maxfev": min(300 * len(self.start), 2000),
                    "adaptive": True,
                },
            )
            self.coordinates = replace(first, origin=first.free(rough.x))
            try:
                self._climb(first.origin)
            except ValueError:
                raise error from None

    def _climb(self, first: Array) -> None:
        for _ in range(_ROUNDS):
            self._whiten()
            top = maximise(self, self.y[None], self.start[None], max_steps=40)
            theta = top.theta[0]
            centred = top.status[0] == Status.REGULAR and np.linalg.norm(theta) < 0.5
            if centred and self._is_a_peak(top):
                # Look along each axis for a higher hill.
                others = theta + np.kron(_LOOKOUTS[:, None], np.eye(len(theta)))
                heights = np.nan_to_num(self._heights(others), nan=-np.inf)
                if heights.max() < top.loglik[0] + 1e-3:
                    rays = heights.reshape(2, -1, len(theta)) - top.loglik[0]
                    self.several_hills = bool(
                        ((np.diff(rays, axis=1) > 0) & (rays[:, 1:] > -8)).any()
                    )
                    return
                theta = others[heights.argmax()]
            elif top.status[0] == Status.EDGE or centred:
                self._stop_short_of_edge(top, self.coordinates.free(theta), first)
                return
            if not np.isfinite(theta).all():
                break
            self.coordinates = replace(self.coordinates, origin=self.coordinates.free(theta))
        values = zip(self.coordinates.names, self.coordinates.values(self.start), strict=True)
        reached = ", ".join(f"{name} = {value:.4g}" for name, value in values)
        raise ValueError(
            f"No convergence: the search for the maximum stopped at {reached}. Give a better "
            "start or bounds, and check that the likelihood is smooth and has a maximum."
        )

    def _heights(self, points: Array) -> Array:
        return self.loglik(points[None], self.y[None])[0]

    def _stop_short_of_edge(self, top: Optimum, free: Array, first: Array) -> None:
        """Keep a regular start when parameters run to their bounds. Raise if others are loose."""
        names, ranges = self.coordinates.names, self.coordinates.ranges
        loose = [names.index(name) for name in self.unsettled(top)]
        if top.status[0] == Status.REGULAR:
            raise ValueError(
                f"No convergence: the likelihood has a kink or a ridge at its top, in some of "
                f"{', '.join(map(repr, names))}. It must be smooth, with no collinear parameters."
            )
        if not all(index in ranges for index in loose):
            listed = ", ".join(repr(names[index]) for index in loose)
            raise ValueError(
                f"No convergence: the search found no peak in {listed}. The likelihood may be flat "
                "there (collinear parameters), rise for ever (separation) or not be smooth. "
                "Try another start, or simplify the model."
            )
        free[loose] = first[loose]
        self.coordinates = replace(self.coordinates, origin=free)
        self._whiten()

    def _whiten(self) -> None:
        """Rescale each axis by how fast the likelihood bends along it, then decorrelate them."""
        basis, height = self.coordinates.basis, self._heights(self.start[None])[0]
        target, lengths = max(1e-2, 1e-6 * abs(height)), np.full(len(basis), 0.1)
        for _ in range(24):
            sides = self._heights(np.vstack([np.diag(lengths), -np.diag(lengths)]))
            bends = np.abs(sides.reshape(2, -1).sum(axis=0) - 2 * height) / target
            factor = np.where(np.isnan(bends), 0.05, bends**-0.5).clip(0.05, 20)
            before, lengths = lengths, np.minimum(lengths * factor, 0.1 * self._longest(basis))
            if (np.abs(np.log(lengths / before)) < 0.7).all():
                break
        self.coordinates = replace(self.coordinates, basis=basis * lengths * 10)
        information = self.evaluate(self.start[None], self.y[None])[2][0] / (100 * target)
        if np.isfinite(information).all() and information.any():
            values, axes = np.linalg.eigh(information)
            values = np.maximum(np.abs(values), 1e-8 * np.abs(values).max())
            basis = self.coordinates.basis @ (axes / np.sqrt(values)) @ axes.T
            self.coordinates = replace(
                self.coordinates, basis=basis * np.minimum(1, self._longest(basis))
            )

    def _longest(self, basis: Array) -> Array:
        """How far each axis can go before a bounded parameter's log or logit changes by 1."""
        return 1 / np.abs(basis[list(self.coordinates.ranges)]).max(axis=0, initial=0)

    def _is_a_peak(self, top: Optimum) -> bool:
        """Whether the likelihood falls as the information says. On a ridge or kink it does not."""
        values, axes = np.linalg.eigh(top.information[0])
        lengths = 0.05 / np.sqrt(np.maximum(values, 1))
        moves = (axes * lengths).T
        drops = top.loglik - self._heights(top.theta + np.vstack([moves, -moves])).reshape(2, -1)
        return bool((np.abs(np.log(drops.sum(axis=0) / (values * lengths**2))) < 0.5).all())
