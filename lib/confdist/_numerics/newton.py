"""One damped Newton routine for a batch of problems, with or without a constraint.

It stands in for `scipy.optimize.minimize`, which takes one problem a call: a coverage study would
be a hundred times slower.

`maximise` and `_newton_step` are the ordinary method. `_Safeguards` handles steps that overshoot,
rounding noise, and likelihoods that have no finite maximum.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist._numerics.linalg import dot, solve_definite, times
from confdist._numerics.tolerances import LOGLIK_ROUNDING

#: A regular fit takes about 5 steps, and one under separation up to 40.
_MAX_STEPS = 60
#: A search has converged at this Newton decrement, the squared distance to the maximum in standard
#: errors. A batch of data sets serves a simulation, which needs fewer digits than an interval.
_CONVERGED, _CONVERGED_IN_A_BATCH = 1e-12, 1e-5
#: Rounding can keep the decrement from falling below this, and can cost a step this much of ℓ.
_NOISE = 1e-7
#: A regular maximum is two steps from a decrement of `_NOISE`. After this many, there is none.
_PATIENCE, _PATIENCE_IN_A_BATCH = 10, 4
#: With a negligible decrement, a step of the first length suggests that the supremum is at
#: infinity, and one of the second settles it.
_STILL_MOVING, _RUNNING_OFF = 3e-3, 0.5
#: Towards a supremum at infinity, each decrement is about 1/e of the last. Once that ratio shows,
#: and the decrement is this small, up to so many steps are taken as one.
_TAIL_RATIO, _TAIL_DECREMENT, _MOST_AT_ONCE = (0.33, 0.41), 0.05, 10.0
#: Backtracking gives up once the step is this short.
_SHORTEST = 1e-14


class Status(IntEnum):
    """How a row's search ended."""

    REGULAR = 0
    EDGE = 1  #: The supremum is at infinity or on a boundary: r exists, and r* does not.
    FAILED = 2


class Objective(Protocol):
    """The parts of a `WorkingModel` that a search reads."""

    reach: float
    plateau: float

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]: ...


class Constraint(Protocol):
    """A function of θ that is to be held at ψ."""

    def constraint(self, theta: Array, psi: Array) -> tuple[Array, Array | None]: ...
    def project(self, theta: Array, psi: Array, direction: Array) -> Array: ...


class Optimum(NamedTuple):
    """A batch of maxima. With a constraint, the information is that of the Lagrangian."""

    theta: Array
    loglik: Array
    information: Array
    #: log |j|, or with a constraint log |j_λλ| for an interest whose gradient has length 1.
    log_det: Array
    #: The length of the gradient: the profile's slope, up to sign, for such an interest.
    slope: Array
    status: NDArray[np.int_]

    @classmethod
    def empty(cls, count: int, size: int) -> Optimum:
        loglik, log_det, slope = np.full((3, count), np.nan)
        theta, information = np.full((count, size), np.nan), np.zeros((count, size, size))
        return cls(theta, loglik, information, log_det, slope, np.full(count, Status.FAILED.value))

    def put(self, rows: Rows, other: Optimum, where: Mask | slice = slice(None)) -> None:
        """Overwrite some rows by those of `other`, or only by the ones that `where` marks."""
        for part, values in zip(self, other, strict=True):
            part[rows[where]] = values[where]

    def take(self, rows: Rows | Mask) -> Optimum:
        return Optimum(*(pick(part, rows) for part in self))  # type: ignore[arg-type]


class _Step(NamedTuple):
    """Newton's step from each row's θ, with what it was made from."""

    theta: Array
    loglik: Array
    gradient: Array
    information: Array
    log_det: Array
    move: Array
    length: Array
    #: The gradient times the move: twice the rise that the step promises.
    decrement: Array
    #: The unit normal of the constraint, or zeros if there is none.
    normal: Array
    curved: bool


def maximise(
    model: Objective,
    y: Array,
    start: Array,
    interest: Constraint | None = None,
    psi: Array | None = None,
    *,
    max_steps: int = _MAX_STEPS,
) -> Optimum:
    """Maximise each row's likelihood. Given an interest, stay where it equals `psi`.

    Rows leave the batch as they finish. Nothing raises: each row reports its status. One that
    failed has a log-likelihood of NaN and its best θ, which is NaN too if its start was impossible.
    """
    count, size = max(len(y), len(start)), start.shape[1]
    result, rows = Optimum.empty(count, size), np.arange(count)
    theta = np.broadcast_to(start, (count, size))
    search = _Safeguards(model, theta, batch=len(y) > 1)
    for _ in range(max_steps):
        step = _newton_step(model, theta, y, interest, psi)
        uphill, finished = search.judge(step)
        if finished.any():
            result.put(rows[finished], _optimum(step, np.flatnonzero(finished)))
        if finished.all():
            return result
        if (stuck := search.plan_next(step, uphill)).any():
            result.theta[rows[stuck]] = search.best_theta()[stuck]
        if len(left := np.flatnonzero(~(finished | stuck))) < len(rows):
            if not left.size:
                return result
            rows, y, psi = rows[left], pick(y, left), psi if psi is None else pick(psi, left)
            search.keep(left)
        theta = search.theta + search.move
        if step.curved and interest is not None and psi is not None:
            theta = interest.project(theta, psi, search.normal)
    result.theta[rows] = search.theta
    return result


def _newton_step(
    model: Objective, theta: Array, y: Array, interest: Constraint | None, psi: Array | None
) -> _Step:
    loglik, gradient, information = model.evaluate(theta, y)
    if interest is None or psi is None:
        normal, curvature = np.zeros((1, theta.shape[1])), None
        move, log_det = solve_definite(information, gradient)
    else:
        normal, curvature = interest.constraint(theta, psi)
        if curvature is not None:  # The Lagrangian's information; n·gradient is the multiplier.
            information = information + dot(normal, gradient)[:, None, None] * curvature
        move, log_det = _along_constraint(normal, gradient, information)
    sizes = np.sqrt(dot(move, move)), np.abs(dot(move, gradient))
    curved = curvature is not None
    return _Step(theta, loglik, gradient, information, log_det, move, *sizes, normal, curved)


def _optimum(step: _Step, rows: Rows) -> Optimum:
    """Rows that have finished. A regular one takes its last step without another evaluation."""
    move, information, log_det = step.move[rows], step.information[rows], step.log_det[rows]
    regular = (step.length[rows] < _STILL_MOVING) & np.isfinite(log_det)
    theta = step.theta[rows] + move * regular[:, None]
    loglik = step.loglik[rows] + step.decrement[rows] / (1 + regular)
    slope = np.abs(dot(pick(step.normal, rows), step.gradient[rows] - times(information, move)))
    status = np.where(regular, Status.REGULAR.value, Status.EDGE.value)
    return Optimum(theta, loglik, information, log_det, slope, status)


def _along_constraint(normal: Array, gradient: Array, information: Array) -> tuple[Array, Array]:
    """The Newton step within the tangent plane, and the log determinant there.

    With P the projection on that plane, P j P + n n′ is j_λλ bordered by the identity.
    """
    # Transposed, so that NumPy's inner loops run along the batch.
    n, j, g = normal.T, information.T, gradient.T
    across = np.einsum("ij...,j...->i...", j, n)
    across -= ((across * n).sum(axis=0) + 1) / 2 * n
    border = across[:, None] * n
    bordered = j - border
    bordered -= border.transpose(1, 0, 2)
    step, log_det = solve_definite(bordered.T, (g - (g * n).sum(axis=0) * n).T)
    # Twice, since after one pass a huge step along the normal leaves its rounding behind.
    step = step.T - (step.T * n).sum(axis=0) * n
    return (step - (step * n).sum(axis=0) * n).T, log_det


class _Safeguards:
    """Each row's last accepted point, the move to try from it, and the rules for stopping."""

    def __init__(self, model: Objective, theta: Array, batch: bool) -> None:
        self._reach, self._plateau = model.reach, model.plateau
        self._converged = _CONVERGED_IN_A_BATCH if batch else _CONVERGED
        self._patience = _PATIENCE_IN_A_BATCH if batch and self._plateau > _NOISE else _PATIENCE
        self.theta, self.move, self.normal = theta, np.zeros(theta.shape), np.zeros(theta.shape)
        self._loglik, self._decrement = np.full(len(theta), -np.inf), np.full(len(theta), np.inf)
        self._waited = np.zeros(len(theta), dtype=int)

    def judge(self, step: _Step) -> tuple[Mask, Mask]:
        """Which rows went uphill, to within rounding, and which of those have finished."""
        decrement, length = step.decrement, step.length
        uphill = step.loglik - self._loglik >= -_NOISE - LOGLIK_ROUNDING * np.abs(step.loglik)
        uphill &= decrement < np.inf
        close = uphill & (decrement < max(self._converged, _NOISE, self._plateau))
        if not close.any():
            return uphill, close
        self._waited += close
        falling, overdue = decrement < self._decrement, self._waited >= self._patience
        stop = decrement < np.where(length < _STILL_MOVING, self._converged, _CONVERGED)
        stop |= ~falling & (decrement < _NOISE)  # Rounding allows no more.
        stop |= falling & (decrement < self._plateau) & (length > _RUNNING_OFF)
        # A log determinant of NaN marks a saddle point, and one of −∞ a maximum that is flat.
        finished = close & ((stop & ~np.isnan(step.log_det)) | overdue)
        step.log_det[overdue] = -np.inf
        return uphill, finished

    def plan_next(self, step: _Step, uphill: Mask) -> Mask:
        """Accept the uphill rows, and retry the others with a quarter of their move.

        Return the rows that are stuck, since their move has shrunk to nothing.
        """
        new = step.theta, self._rescaled(step), step.normal
        if uphill.all():
            self.theta, self.move, self.normal = new
            self._loglik, self._decrement = step.loglik, step.decrement
            return ~uphill
        old = self.theta, self.move / 4, self.normal
        merged = (np.where(uphill[:, None], a, b) for a, b in zip(new, old, strict=True))
        self.theta, self.move, self.normal = merged
        self._loglik = np.where(uphill, step.loglik, self._loglik)
        self._decrement = np.where(uphill, step.decrement, self._decrement)
        return ~uphill & ~(dot(self.move, self.move) > _SHORTEST**2)

    def best_theta(self) -> Array:
        return np.where(self._loglik[:, None] > -np.inf, self.theta, np.nan)

    def keep(self, rows: Rows) -> None:
        self.theta, self.move = self.theta[rows], self.move[rows]
        self.normal, self._waited = pick(self.normal, rows), self._waited[rows]
        self._loglik, self._decrement = self._loglik[rows], self._decrement[rows]

    def _rescaled(self, step: _Step) -> Array:
        """Newton's move: longer on the way to a supremum at infinity, and never beyond `reach`."""
        decrement, (low, high) = step.decrement, _TAIL_RATIO
        tail = (decrement > low * self._decrement) & (decrement < high * self._decrement)
        if not (tail | (step.length > self._reach)).any():
            return step.move
        factor = (np.log(decrement / self._plateau) + 1).clip(1, _MOST_AT_ONCE)
        factor = np.where(tail & (decrement < _TAIL_DECREMENT), factor, 1)
        longest = self._reach + np.sqrt(dot(step.theta, step.theta))
        return step.move * np.minimum(factor, longest / step.length)[:, None]
