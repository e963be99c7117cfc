"""Models known only by the value of their log-likelihood, and differentiated numerically."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from confdist.checks import Array
from confdist.likelihood.derivatives import STEP, second_derivatives
from confdist.likelihood.linalg import pick
from confdist.likelihood.maximise import Optimum, Status, maximise
from confdist.likelihood.model import Model

_ROUNDS = 16


class Numerical(Model):
    """`settle` must run before use: it finds coordinates in which units do not matter."""

    reach = 8.0

    @abstractmethod
    def loglik(self, theta: Array, y: Array) -> Array:
        """The log-likelihood at θ of shape (rows, points, p), for each row's data."""

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Differentiate, shortening the steps where the likelihood is much sharper than usual."""
        steps = np.full(theta.shape, STEP)
        loglik, score, hessian = second_derivatives(partial(self.loglik, y=y), theta, steps)
        for _ in range(4):
            bends = np.abs(hessian.diagonal(axis1=1, axis2=2)) * steps**2
            coarse = ~(bends < 1e-3 + 1e-7 * np.abs(loglik)[:, None]) & np.isfinite(loglik)[:, None]
            rows = np.flatnonzero(coarse.any(axis=1))
            if not rows.size:
                break
            steps[coarse] /= 16
            loglik[rows], score[rows], hessian[rows] = second_derivatives(
                partial(self.loglik, y=pick(y, rows)), theta[rows], steps[rows]
            )
        return loglik, score, -hessian

    def settle(self) -> None:
        """Climb from the start, whitening the coordinates afresh, until they are centred on the top."""
        first, y = self.coordinates.origin, self.y[None]
        self.start = np.zeros(len(first))
        for _ in range(_ROUNDS):
            self._whiten()
            top = maximise(self, y, self.start[None], max_steps=40)
            centred = top.status[0] == Status.REGULAR and np.linalg.norm(top.theta) < 0.5
            if centred and self._is_a_peak(top):
                return
            free = self.coordinates.free(top.theta[0])
            if top.status[0] == Status.EDGE or centred:
                self._stop_short_of_edge(top, free, first)
                return
            if not np.isfinite(free).all():
                break
            self.coordinates = replace(self.coordinates, origin=free)
        values = self.coordinates.values(self.start)
        reached = ", ".join(f"{n} = {v:.4g}" for n, v in zip(self.coordinates.names, values))
        raise ValueError(
            f"No convergence: the search for the maximum stopped at {reached}. Give a better "
            "start or bounds, and check that the likelihood is smooth and has a maximum."
        )

    def _stop_short_of_edge(self, top: Optimum, free: Array, first: Array) -> None:
        """Keep a regular start when parameters run to their bounds. Raise if others are loose."""
        names, ranges = self.coordinates.names, self.coordinates.ranges
        loose = [names.index(name) for name in self.unsettled(top)]
        if top.status[0] == Status.REGULAR or not all(index in ranges for index in loose):
            listed = ", ".join(repr(names[index]) for index in loose)
            raise ValueError(
                f"No convergence: the data do not determine {listed}. The likelihood is flat "
                "there (collinear parameters) or rises for ever (separation). Simplify the model."
            )
        free[loose] = first[loose]
        self.coordinates = replace(self.coordinates, origin=free)
        self._whiten()

    def _whiten(self) -> None:
        """Rescale each axis by how fast the likelihood bends along it, then decorrelate the axes."""
        basis, y, centre = self.coordinates.basis, self.y[None], self.start[None, None]
        height = self.loglik(centre, y)[0, 0]
        target, lengths = max(1e-2, 1e-6 * abs(height)), np.full(len(basis), 0.1)
        for _ in range(24):
            sides = self.loglik(np.vstack([np.diag(lengths), -np.diag(lengths)])[None], y)[0]
            bends = np.abs(sides.reshape(2, -1).sum(axis=0) - 2 * height) / target
            factor = np.where(np.isnan(bends), 0.05, bends**-0.5).clip(0.05, 20)
            before, lengths = lengths, np.minimum(lengths * factor, 0.1 * self._longest(basis))
            if (np.abs(np.log(lengths / before)) < 0.7).all():
                break
        self.coordinates = replace(self.coordinates, basis=basis * lengths * 10)
        information = self.evaluate(self.start[None], y)[2][0]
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
        """Whether the likelihood falls as the information says. On a ridge that is only noise."""
        values, axes = np.linalg.eigh(top.information[0])
        moves = (axes * 0.05 / np.sqrt(values)).T
        sides = self.loglik((top.theta + np.vstack([moves, -moves]))[None], self.y[None])[0]
        drops = (top.loglik - sides).reshape(2, -1) / (0.05**2 / 2)
        return bool(((drops > 0.05) & (drops < 20)).any(axis=0).all())
