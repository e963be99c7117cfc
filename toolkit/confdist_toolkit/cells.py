"""Counts in cells whose means are smooth in θ: the shared part of counting and two binomials."""

from abc import abstractmethod

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.newton import Optimum
from confdist.likelihood.working import Canonical
from confdist_toolkit.direct import Direct

#: A cell with a smaller mean than this is on the boundary.
EMPTY = 1e-9
#: An estimate that rounds to a bound at this many decimals is on it.
_EDGE_DIGITS = 14


class Cells(Direct):
    """Poisson cells, or binomial pairs of them. φ follows Davison, Fraser and Reid (2006)."""

    discrete = True
    #: The bounds on which a zero count can put an estimate.
    edge_values: tuple[float, ...] = (0.0,)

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
        score = (weight[:, None] @ jacobian)[:, 0]
        return self.loglik(theta, y), score, self.bend(information, weight)

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        directions, fitted = self.jacobian(theta_hat).mT, self.means(theta_hat)

        def phi(theta: Array) -> tuple[Array, Array]:
            means = self.means(theta)
            value = (directions @ np.log(means / fitted)[..., None])[..., 0]
            return value, (directions / means[:, None]) @ self.jacobian(theta)

        return phi

    def expected_information(self, theta: Array) -> Array:
        jacobian = self.jacobian(theta)
        return (jacobian.mT / np.maximum(self.means(theta), EMPTY)[:, None]) @ jacobian

    def unsettled(self, mle: Optimum) -> dict[str, float]:
        values = self.coordinates.values(mle.theta[0]).round(_EDGE_DIGITS)
        pairs = zip(self.coordinates.names, values.tolist(), strict=True)
        return {name: value for name, value in pairs if value in self.edge_values}

    def loglik(self, theta: Array, y: Array) -> Array:
        """Minus half the Poisson deviance, which keeps its digits for large counts."""
        means = self.means(theta)
        excess = (means - y) / y
        log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(means / y))
        terms = np.where(y > 0, y * (log_ratio - excess), -means)
        return np.where(means >= 0, terms, np.nan).sum(axis=-1)
