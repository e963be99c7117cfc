"""One damped Newton routine for a batch of problems, with or without a constraint.

It stands in for `scipy.optimize.minimize`, which takes one problem a call: a coverage study would
be a hundred times slower.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from confdist._numerics.arrays import Array, Mask, Rows, pick
from confdist._numerics.linalg import dot, solve_definite, times

#: Separation takes up to 40 steps, and a regular fit about 5.
_MAX_STEPS = 60
# The gain of a step, or Newton decrement, is the squared distance to the top in standard errors.
# A batch of data sets serves a simulation, which needs fewer digits than an interval does.
_CONVERGED, _CONVERGED_IN_A_BATCH = 1e-12, 1e-5
#: Rounding in the score can put a floor under the gain, somewhere below this.
_NEARLY_CONVERGED = 1e-7
#: A regular maximum is two steps away once nearly converged, so this many means there is none.
_LINGER = 10
#: A likelihood that has levelled off while the steps stay this long has no finite maximum...
_STILL_MOVING = 3e-3
#: ...and if they are this long, there is no need to linger to be sure.
_STRIDING = 0.5
#: Towards a supremum at infinity, each step gains 1/e of the last. Once that shows, and the gain
#: is this small, up to so many steps are taken as one.
_TAIL_RATIO, _TAIL_GAIN, _LEAP = (0.33, 0.41), 0.05, 10.0
#: A step is downhill if it loses more than rounding can: this much, and this share of the height.
_NOISE, _ROUNDING = 1e-7, 1e-9
#: A step is given up once it is this short.
_GIVE_UP = 1e-14


class Status(IntEnum):
    """How a row's search ended."""

    REGULAR = 0
    EDGE = 1  #: The supremum is at infinity or on a boundary: r exists, and r* does not.
    FAILED = 2


class Objective(Protocol):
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
    #: The length of the score: the profile's slope, up to sign, for such an interest.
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

    Rows leave the batch as they converge. A row whose step leads downhill goes back and tries
    a shorter one. Nothing raises: each row reports its status, and one that failed has
    a log-likelihood of NaN and its best θ, which is NaN too if even the start was impossible.
    """
    count, size = max(len(y), len(start)), start.shape[1]
    result = Optimum.empty(count, size)
    rows = np.arange(count)
    theta = base = np.broadcast_to(start, (count, size))
    best, last_gain = np.full(count, -np.inf), np.full(count, np.inf)
    last_step, lingered = np.zeros((count, size)), np.zeros(count, dtype=int)
    normal: Any = None
    across: Any = last_step  # The normal at `base`, along which a step returns to a curved set.
    converged = _CONVERGED if len(y) == 1 else _CONVERGED_IN_A_BATCH

    for _ in range(max_steps):
        loglik, score, information = model.evaluate(theta, y)
        if interest is None or psi is None:
            curved = False
            step, log_det = solve_definite(information, score)
        else:
            normal, bend = interest.constraint(theta, psi)
            if curved := bend is not None:
                information = information + dot(normal, score)[:, None, None] * bend
            step, log_det = along_constraint(normal, score, information)
        gain, length = np.abs(dot(step, score)), np.sqrt(dot(step, step))
        uphill = (loglik - best >= -_NOISE - _ROUNDING * np.abs(loglik)) & (gain < np.inf)
        done = uphill & (gain < max(converged, _NEARLY_CONVERGED, model.plateau))
        if done.any():
            lingered[rows] += done
            arrived = (gain < _CONVERGED) | ((gain < converged) & (length < _STILL_MOVING))
            stalled = (gain >= last_gain) & (gain < _NEARLY_CONVERGED)
            levelled = (gain < model.plateau) & (gain < last_gain) & (length > _STRIDING)
            overdue = lingered[rows] >= _LINGER
            done &= ((arrived | stalled | levelled) & ~np.isnan(log_det)) | overdue
            log_det[overdue] = -np.inf

        if done.any():
            here = np.flatnonzero(done)
            there, last, curvature = rows[here], step[here], information[here]
            regular = (length[here] < _STILL_MOVING) & np.isfinite(log_det[here])
            result.status[there] = np.where(regular, Status.REGULAR.value, Status.EDGE.value)
            result.theta[there] = theta[here] + last * regular[:, None]
            result.loglik[there] = loglik[here] + gain[here] / (1 + regular)
            result.information[there], result.log_det[there] = curvature, log_det[here]
            if normal is not None:
                result.slope[there] = np.abs(
                    dot(pick(normal, here), score[here] - times(curvature, last))
                )
            if len(here) == len(rows):
                break

        tail = (gain > _TAIL_RATIO[0] * last_gain) & (gain < _TAIL_RATIO[1] * last_gain)
        if tail.any() or length.max() > model.reach:
            leap = (np.log(gain / model.plateau) + 1).clip(1, _LEAP)
            leap = np.where(tail & (gain < _TAIL_GAIN), leap, 1)
            step *= np.minimum(leap, (model.reach + np.sqrt(dot(theta, theta))) / length)[:, None]
        if uphill.all():
            base, best, last_gain, last_step, across = theta, loglik, gain, step, normal
        else:
            base = np.where(uphill[:, None], theta, base)
            if curved:
                across = np.where(uphill[:, None], normal, across)
            best, last_gain = np.where(uphill, loglik, best), np.where(uphill, gain, last_gain)
            last_step = np.where(uphill[:, None], step, last_step / 4)
            stuck = ~uphill & ~(dot(last_step, last_step) > _GIVE_UP**2)
            result.theta[rows[stuck]] = np.where(best[stuck, None] > -np.inf, base[stuck], np.nan)
            done |= stuck
        if done.any():
            left = np.flatnonzero(~done)
            if not left.size:
                break
            rows, base, last_step = rows[left], base[left], last_step[left]
            best, last_gain, y = best[left], last_gain[left], pick(y, left)
            if psi is not None:
                psi, across = pick(psi, left), across[left] if curved else None
        theta = base + last_step
        if curved and interest is not None and psi is not None:
            theta = interest.project(theta, psi, across)
    else:
        result.theta[rows] = base
    return result


def along_constraint(normal: Array, score: Array, information: Array) -> tuple[Array, Array]:
    """The Newton step within the tangent plane, and the log determinant there.

    With P the projection on that plane, P j P + n n′ is j_λλ bordered by the identity.
    """
    # Transposed, so that NumPy's inner loops run along the batch.
    n, j, g = normal.T, information.T, score.T
    across = np.einsum("ij...,j...->i...", j, n)
    across -= ((across * n).sum(axis=0) + 1) / 2 * n
    border = across[:, None] * n
    bordered = j - border
    bordered -= border.transpose(1, 0, 2)
    step, log_det = solve_definite(bordered.T, (g - (g * n).sum(axis=0) * n).T)
    # Twice, since after one pass a huge step along the normal leaves its rounding behind.
    step = step.T - (step.T * n).sum(axis=0) * n
    return (step - (step * n).sum(axis=0) * n).T, log_det
