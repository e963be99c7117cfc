"""Models that find their own maxima, since those can lie on a boundary."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import TypeGuard

import numpy as np

from confdist._numerics.arrays import Array, Function, Mask, Rows, pick
from confdist._numerics.linalg import unit
from confdist._numerics.newton import Optimum, Status, maximise
from confdist.likelihood.interest import Curved, Interest, Linear
from confdist.likelihood.working import Canonical
from confdist_toolkit.extensions.monotone import as_monotone
from confdist_toolkit.extensions.toolkit_model import ToolkitModel

#: The relative error of an interest whose form was found by probing a user's function.
PROBED = 1e-6
#: A search for a maximum stops at this slope of the log-likelihood.
LEVEL = 1e-6
#: A cell with a smaller mean than this is on the boundary.
EMPTY = 1e-9
#: An interest is probed this many standard errors above the start, clear of the lower bounds.
_CLEAR = 8


class Direct(ToolkitModel):
    """A subclass finds θ by its own algebra, and Newton's method only adds the information."""

    #: Rows: the least and the greatest value of each entry of θ.
    box: Array

    @abstractmethod
    def loglik(self, theta: Array, y: Array) -> Array:
        """The first part of `evaluate`."""

    @abstractmethod
    def best(self, y: Array) -> Array:
        """The estimate of θ."""

    @abstractmethod
    def best_at(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        """The constrained estimate: NaN if ψ is impossible, and None if the algebra fails."""

    @abstractmethod
    def on_edge(self, theta: Array, interest: Interest | None) -> Mask:
        """Which estimates are on a boundary, leaving aside one that the interest is held on."""

    def fit(self, y: Array, start: Array) -> Optimum:
        return self.polish(y, self.best(y))

    def fit_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        if (theta := self.best_at(y, interest, psi)) is None:
            return self.search(y, start, interest, psi)
        return self.polish(y, theta, interest, psi)

    #: Where `best_at` has no answer. A subclass may know better than the plain search.
    search = ToolkitModel.fit_at

    def roots(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        """r alone, which costs far less than two fits with their information."""
        if (held := self.best_at(y, interest, psi)) is None:
            return None
        top = self.best(y)
        drop = np.maximum(self.loglik(top, y) - self.loglik(held, y), 0)
        return np.copysign(np.sqrt(2 * drop), interest.value(top) - psi)

    def parameter(self, name: str) -> Interest:
        return self.bounded(super().parameter(name))

    def interest(self, name: str, function: Function, near: Array) -> Interest:
        """A monotone function of one parameter, such as τ or I², is linear on its own chart."""
        if isinstance(found := self.bounded(super().interest(name, function, near)), Linear):
            return found
        for slope in (1, -1):
            continued = Curved(name, partial(self._continued, function, slope))
            alone = as_monotone(continued, self.start + _CLEAR * np.isinf(self.box[1]))
            if isinstance(alone, Linear) and len(involved(alone)) == 1:
                return self.bounded(alone)
        return found

    def bounded(self, interest: Interest) -> Interest:
        """A linear interest takes its extremes at corners of the box."""
        if not isinstance(interest, Linear):
            return interest
        used = involved(interest)
        reach = np.sort(interest.top[used] * self.box[:, used], axis=0).sum(axis=1)
        (low, high), ends = interest.support, interest.outer.forward(reach + interest.top[-1])
        return replace(interest, support=(np.fmax(ends[0], low), np.fmin(ends[1], high)))

    def _continued(self, function: Function, slope: int, theta: Array) -> Array:
        """The function, carried on beyond the box so that a bound lies inside its chart."""
        inside = theta.clip(*self.box)
        return function(inside) + slope * (theta - inside).sum(axis=-1)

    def polish(
        self, y: Array, theta: Array, interest: Interest | None = None, psi: Array | None = None
    ) -> Optimum:
        """Add the information to maxima off the boundary. A θ of NaN means that none is possible.

        Newton's method confirms each. If it cannot, that one is at the boundary too.
        """
        result = Optimum.empty(*theta.shape)
        result.theta[:], result.loglik[:] = theta, self.loglik(theta, y)
        result.status[~np.isnan(result.loglik)] = Status.EDGE
        rows = np.flatnonzero(~self.on_edge(theta, interest) & np.isfinite(result.loglik))
        if rows.size:
            level = None if psi is None else pick(psi, rows)
            # One step confirms an exact maximum, and 30 are ample for a rough one.
            inner = maximise(self, pick(y, rows), theta[rows], interest, level, max_steps=30)
            result.put(rows, inner, inner.status == Status.REGULAR)
        return result


def involved(interest: Linear) -> Rows:
    """The entries of θ on which a linear interest depends."""
    return np.flatnonzero(np.abs(unit(interest.top[:-1])) > PROBED)


def only(interest: Interest | None, index: int) -> TypeGuard[Linear]:
    """Whether the interest is a monotone function of this one entry of θ."""
    return isinstance(interest, Linear) and involved(interest).tolist() == [index]


class Cells(Direct):
    """Poisson cells, or binomial pairs of them. φ follows Davison, Fraser and Reid (2006)."""

    discrete = True
    #: The bounds on which a zero count can put an estimate.
    edge_values: tuple[float, ...] = (0.0,)
    #: What a negative mean says of the parameters.
    impossible: str

    @abstractmethod
    def means(self, theta: Array) -> Array: ...

    def jacobian(self, theta: Array) -> Array:
        """∂means/∂θ, of shape (rows, cells, p). A mean is straight in each entry of θ alone."""
        rows, size = theta.shape
        moved = self.means((theta[:, None] + np.eye(size)).reshape(-1, size))
        return (moved.reshape(rows, size, -1) - self.means(theta)[:, None]).mT

    def true_means(self, theta: Array) -> Array:
        """The means to simulate from."""
        if ((means := self.means(theta)) < -EMPTY * (1 + self.y.max())).any():
            raise ValueError(f"Cannot simulate: {self.impossible}.")
        return means.clip(0)

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        means, jacobian = self.means(theta), self.jacobian(theta)
        inverse = np.where(y > 0, 1 / means, 0)
        weight = y * inverse - 1
        information = (jacobian.mT * (y * inverse**2)[:, None]) @ jacobian
        # Only the first entry of θ may multiply another, as a signal does an acceptance.
        at_zero, at_one = self.jacobian(np.eye(2, theta.shape[1], -1))
        information[:, 0] -= (mixed := weight @ (at_one - at_zero))
        information[:, :, 0] -= mixed
        return self.loglik(theta, y), (weight[:, None] @ jacobian)[:, 0], information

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

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        # An estimate that rounds to a bound is on it.
        values = self.coordinates.values(mle.theta[0]).round(14)
        pairs = zip(self.coordinates.names, values.tolist(), strict=True)
        return {name: value for name, value in pairs if value in self.edge_values}

    def loglik(self, theta: Array, y: Array) -> Array:
        """Minus half the Poisson deviance, which keeps its digits for large counts."""
        means = self.means(theta)
        excess = (means - y) / y
        log_ratio = np.where(excess > -0.5, np.log1p(excess), np.log(means / y))
        terms = np.where(y > 0, y * (log_ratio - excess), -means)
        return np.where(means >= 0, terms, np.nan).sum(axis=-1)
