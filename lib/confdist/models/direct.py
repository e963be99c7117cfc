"""Models that find their own maxima, since those can lie on a boundary."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows
from confdist._numerics.linalg import pick, unit
from confdist._numerics.newton import Optimum, Status, maximise
from confdist.likelihood.interest import Interest, Linear
from confdist.likelihood.model import Model

#: One step confirms an exact maximum, and these are ample for a rough one.
MOST_STEPS = 30
#: A component of an interest's unit normal that is only the error of probing it.
_UNUSED = 1e-6


class Direct(Model):
    """A subclass's `fit` and `fit_at` find θ by their own algebra, and hand it to `polish`."""

    #: Rows: the least and the greatest value of each entry of θ.
    box: Array

    @abstractmethod
    def loglik(self, theta: Array, y: Array) -> Array:
        """The first part of `evaluate`."""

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
        self,
        y: Array,
        theta: Array,
        on_edge: Mask,
        interest: Interest | None = None,
        psi: Array | None = None,
    ) -> Optimum:
        """Add the information to maxima off the boundary. A θ of NaN means that none is possible.

        Newton's method confirms each. If it cannot, that one is at the boundary too.
        """
        result = Optimum.empty(*theta.shape)
        result.theta[:], result.loglik[:] = theta, self.loglik(theta, y)
        result.status[~np.isnan(result.loglik)] = Status.EDGE
        rows = np.flatnonzero(~on_edge & np.isfinite(result.loglik))
        if rows.size:
            level = None if psi is None else pick(psi, rows)
            start = theta[rows]
            inner = maximise(self, pick(y, rows), start, interest, level, max_steps=MOST_STEPS)
            result.put(rows, inner, inner.status == Status.REGULAR)
        return result


def involved(interest: Linear) -> Rows:
    """The entries of θ on which a linear interest depends."""
    return np.flatnonzero(np.abs(unit(interest.top[:-1])) > _UNUSED)


@dataclass(frozen=True)
class Sole:
    """An interest that is a monotone function of one entry of θ."""

    interest: Linear
    index: int

    @classmethod
    def of(cls, interest: Interest) -> Sole | None:
        if isinstance(interest, Linear) and len(used := involved(interest)) == 1:
            return cls(interest, int(used[0]))
        return None

    def entry(self, psi: Array) -> Array:
        """That entry's value where the interest is `psi`."""
        top = self.interest.top
        return (self.interest.outer.inverse(psi) - top[-1]) / top[self.index]


@dataclass
class SoleLaw:
    """The exact law for such an interest, from the log `chances` at values of its entry."""

    sole: Sole
    chances: Callable[[Array], Array]
    name: str
    fine: Mask

    def log_chances(self, psi: Array) -> Array:
        chances = self.chances(self.sole.entry(psi))
        return chances if self.sole.interest.top[self.sole.index] > 0 else chances[::-1]
