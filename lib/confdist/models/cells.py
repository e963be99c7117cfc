"""Counts in cells whose means are smooth in θ: the shared part of counting and two binomials."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from confdist._numerics.arrays import Array, Mask
from confdist._numerics.linalg import pick
from confdist._numerics.newton import Optimum, Status, maximise
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Canonical, Model


class Cells(Model):
    """Subclasses find their estimates directly, since a zero count can put one on a boundary."""

    @abstractmethod
    def means(self, theta: Array) -> Array: ...

    @abstractmethod
    def jacobian(self, theta: Array) -> Array:
        """∂means/∂θ, of shape (rows, cells, p)."""

    def bend(self, information: Array, weight: Array) -> Array:
        """Subtract Σ weight · ∂²mean/∂θ² from the information."""
        return information

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        means, jacobian = self.means(theta), self.jacobian(theta)
        inverse = np.where(y > 0, 1 / means, 0)
        weight = y * inverse - 1
        information = (jacobian.mT * (y * inverse**2)[:, None]) @ jacobian
        return loglik(means, y), (weight[:, None] @ jacobian)[:, 0], self.bend(information, weight)

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        directions, fitted = self.jacobian(theta_hat).mT, self.means(theta_hat)

        def phi(theta: Array) -> tuple[Array, Array]:
            means = self.means(theta)
            value = (directions @ np.log(means / fitted)[..., None])[..., 0]
            return value, (directions / means[:, None]) @ self.jacobian(theta)

        return phi

    def expected_information(self, theta: Array) -> Array:
        jacobian = self.jacobian(theta)
        return (jacobian.mT / np.maximum(self.means(theta), 1e-9)[:, None]) @ jacobian

    def unsettled(self, mle: Optimum) -> dict[str, float]:
        values = self.coordinates.values(mle.theta[0]).round(12)
        pairs = zip(self.coordinates.names, values.tolist(), strict=True)
        return {name: value for name, value in pairs if value in self.edge_values}

    edge_values: tuple[float, ...] = (0.0,)

    def polish(
        self,
        y: Array,
        theta: Array,
        on_edge: Mask,
        interest: Interest | None = None,
        psi: Array | None = None,
    ) -> Optimum:
        """Add the information to maxima found directly. Those on a boundary have none to add.

        Newton's method confirms the rest in one step. If it cannot, they are on a boundary too.
        """
        result = Optimum.empty(*theta.shape)
        result.theta[:], result.loglik[:] = theta, loglik(self.means(theta), y)
        result.status[~np.isnan(result.loglik)] = Status.EDGE
        rows = np.flatnonzero(~on_edge)
        if rows.size:
            level = None if psi is None else pick(psi, rows)
            inner = maximise(self, pick(y, rows), theta[rows], interest, level, max_steps=12)
            result.put(rows, inner, inner.status == Status.REGULAR)
        return result


def loglik(means: Array, y: Array) -> Array:
    """Minus half the Poisson deviance, which keeps its digits for large counts."""
    excess = (means - y) / y
    log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(means / y))
    terms = np.where(y > 0, y * (log_ratio - excess), -means)
    return np.where(means >= 0, terms, np.nan).sum(axis=-1)
