"""Models that find their own maxima, since those can lie on a boundary."""

from abc import abstractmethod
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist._numerics.linalg import unit
from confdist._numerics.newton import Optimum, Status, maximise
from confdist.likelihood.interest import Interest, Linear
from confdist_toolkit.extensions.toolkit_model import ToolkitModel

#: One step confirms an exact maximum, and these are ample for a rough one.
_MOST_STEPS = 30
#: A component of an interest's unit normal that is only the error of probing it.
_UNUSED = 1e-6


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
        theta = self.best_at(y, interest, psi)
        if theta is None:
            return self.search(y, start, interest, psi)
        return self.polish(y, theta, interest, psi)

    def search(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """`fit_at`, where `best_at` has no answer."""
        return maximise(self, y, start, interest, psi)

    def roots(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        """r alone, which costs far less than two fits with their information."""
        if (held := self.best_at(y, interest, psi)) is None:
            return None
        top = self.best(y)
        drop = np.maximum(self.loglik(top, y) - self.loglik(held, y), 0)
        return np.copysign(np.sqrt(2 * drop), interest.value(top) - psi)

    def parameter(self, name: str) -> Interest:
        return self.bounded(super().parameter(name))

    def bounded(self, interest: Interest) -> Interest:
        """A linear interest takes its extremes at corners of the box."""
        if not isinstance(interest, Linear):
            return interest
        used = involved(interest)
        reach = np.sort(interest.top[used] * self.box[:, used], axis=0).sum(axis=1)
        ends = interest.outer.forward(reach + interest.top[-1]).clip(*interest.support)
        return replace(interest, support=(float(ends[0]), float(ends[1])))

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
            start = theta[rows]
            inner = maximise(self, pick(y, rows), start, interest, level, max_steps=_MOST_STEPS)
            result.put(rows, inner, inner.status == Status.REGULAR)
        return result


def involved(interest: Linear) -> Rows:
    """The entries of θ on which a linear interest depends."""
    return np.flatnonzero(np.abs(unit(interest.top[:-1])) > _UNUSED)


def only(interest: Interest | None, index: int) -> TypeGuard[Linear]:
    """Whether the interest is a monotone function of this one entry of θ."""
    return isinstance(interest, Linear) and involved(interest).tolist() == [index]
