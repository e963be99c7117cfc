"""Models known only by the value of their log-likelihood, and differentiated numerically."""

from __future__ import annotations

import copy
import copyreg
from abc import abstractmethod
from contextlib import suppress
from itertools import product
from typing import Any

import cloudpickle
import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, blocks
from confdist._numerics.differences import STEP, stencil
from confdist._numerics.linalg import dot, pick, solve_definite, times, unit
from confdist._numerics.newton import Optimum, Status, along_constraint, maximise
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.failures import quietly
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Model
from confdist.sources.from_scipy import _whole_normal

#: A change in the log-likelihood that no interval could notice.
SLIGHT = 0.01
# Nearly every search ends within these steps. The others get more, and at last may stop at a
# slight gain, as they must on a ridge that curves away to infinity.
_FIRST_STEPS, _MORE_STEPS = 20, [(30, 0), (15, SLIGHT)]
# A constrained fit that is still so far below the top, and 1 more for each value, gets no more.
_HOPELESS = 100
# A start this near to the regular one is not on a plateau, in standard errors.
_NEAR = 5
# Further out, rounding can make a long slope look level. No value is rejected on such a fit.
_FARTHEST, _REJECTING = 3000, 1
# Beside a direction this steep, rounding hides the others, and a search only seems to converge.
_STEEPEST = 1e12
# Each try can shorten the differences a hundredfold.
_TRIES = 4
#: SciPy holds a dozen temporary arrays, which at this size stay in the processor's cache.
CELLS = 50_000
#: A small move of every coordinate, off special values: a slope of 0 would hide its covariate.
ASIDE = 0.0123


class Numerical(Model):
    """`climb` must run before use: it finds coordinates in which units do not matter."""

    reach = 8.0
    plateau = 1e-4
    #: The greatest second derivative for which the usual steps are short enough.
    sharpest = 16
    #: The fit to the data, once `climb` has found it.
    top: Optimum | None = None
    #: If that is at an edge, where each loose parameter is heading.
    heading: dict[str, float]

    def __init__(self, y: Array, coordinates: Coordinates) -> None:
        self.y, self.coordinates, self.start = y, coordinates, np.zeros(len(coordinates.names))
        #: For a bounded parameter, the side and the place on its free scale of a fence.
        self._fences: dict[int, tuple[int, float]] = {}
        self.noise = float(np.clip(5e-9 * len(y), 1e-7, 1e-4))

    @property
    def needs_no_scale(self) -> bool:
        """Whether `derivatives` is accurate with steps of any length."""
        return False

    @abstractmethod
    def terms(self, values: Array, y: Array) -> Array:
        """A row of terms of the log-likelihood for each row of named values, and of data."""

    def values(self, theta: Array) -> Array:
        """The named values that the user's function gets."""
        values = self.coordinates.values(theta)
        for index, (sign, fence) in self._fences.items():
            # A smooth minimum, since a kink would look like information.
            free = self.coordinates.free(theta)[..., index]
            free = -sign * np.logaddexp(-2 * sign * free, -2 * sign * fence) / 2
            values[..., index] = self.coordinates.ranges[index].forward(free)
        return values

    def fence_off_rounding(self) -> None:
        """Hold a parameter still once the likelihood has levelled off, if it later grows rough.

        A negative binomial is Poisson's at a size of 1e6, and at 1e14 it is only rounding error.
        """
        ranges = () if self.needs_no_scale else self.coordinates.ranges
        for index, sign in product(ranges, (-1, 1)):
            theta = np.zeros((1, 20, len(self.start)))
            theta[..., index] = sign * np.arange(0, 40, 2) / self.coordinates.basis[index, index]
            changes = np.abs(np.diff(self.loglik(theta, self.y[None])[0]))
            pairs = np.maximum(changes[:-1], changes[1:])
            level = np.maximum.accumulate(pairs < SLIGHT / 10)
            rough = level & (pairs > SLIGHT) & np.isfinite(pairs)
            if rough.any() and not level[0]:
                # Rounding is 20,000 times smaller five points sooner.
                calm = max(rough.argmax() - 5, level.argmax())
                self._fences[index] = sign, self.coordinates.free(theta)[0, calm, index]

    def undefined(self, values: Array) -> Mask:
        """For which rows of named values the model does not exist."""
        return np.isnan(self.terms(values, self.y[None]).sum(axis=1))

    def fingerprint(self) -> Array:
        """Numbers that move if anything does that the user's functions read."""
        return self.terms(self.values(self.start[None] + ASIDE), self.y[None])[0]

    def remember(self) -> None:
        """Record the likelihood as it is now, for `check_unchanged`."""
        self._remembered = self.fingerprint()

    @quietly
    def check_unchanged(self) -> None:
        """Raise if the user's functions no longer give what they gave when they were fitted."""
        with suppress(LookupError, NameError, TypeError, ValueError):
            if np.allclose(self.fingerprint(), self._remembered, 1e-9, 1e-12, equal_nan=True):
                return
        raise ValueError(
            "The likelihood has changed since the fit: the model reads a variable that now "
            "has another value, perhaps from a later cell. Restore it, or fit again."
        )

    def __getstate__(self) -> bytes:
        """Plain `pickle` refuses a lambda."""
        from scipy import stats  # Slow to import.

        copyreg.pickle(stats.Normal, _whole_normal)
        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    def loglik(self, theta: Array, y: Array) -> Array:
        """The log-likelihood at θ of shape (rows, points, p), for each row's data."""
        values = self.values(theta).reshape(-1, theta.shape[2])
        rows = np.arange(len(theta)).repeat(theta.shape[1])
        parts = blocks(len(rows), y.shape[1], CELLS)
        totals = [self.terms(values[part], pick(y, rows[part])).sum(axis=1) for part in parts]
        return np.concatenate(totals).reshape(theta.shape[:2])

    def heights(self, theta: Array, y: Array | None = None) -> Array:
        """The log-likelihood at rows of θ, or −∞ where it has none."""
        return np.fmax(self.loglik(theta[:, None], self.y[None] if y is None else y)[:, 0], -np.inf)

    def derivatives(self, points: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood, gradient and Hessian along the axes of a stencil of θ."""
        rule, values = stencil(points.shape[2], 2), self.loglik(points, y)
        return values[:, 0], rule.slopes(values), rule.curvatures(values)

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Differentiate, then again along its own axes where the likelihood has another shape."""
        (count, size), rows = theta.shape, np.arange(len(theta))
        steps, frames = STEP * stencil(size, 2).points, np.tile(np.eye(size), (count, 1, 1))
        loglik, score, hessian = self.derivatives(theta[:, None] + steps, y)
        information, rounding = -hessian, 1e-3 if self._fences else 1e-7
        for _ in range(0 if self.needs_no_scale else _TRIES - 1):
            defined = np.isfinite(hessian.sum(axis=(1, 2)))[:, None, None]
            bends, axes = np.linalg.eigh(np.where(defined, hessian, 256 * np.eye(size)))
            # Far below the top, rounding in the log-likelihood calls for longer steps.
            bends = np.abs(bends) / np.maximum(1, 1e-4 * np.abs(loglik[rows, None]))
            frames = frames @ axes
            # A level direction gets one longer step, since rounding would swamp a short one.
            level = (bends < rounding) & (dot(frames.mT, frames.mT) < 4)
            factors = np.where(level, 10, np.clip(bends**-0.5, 0.01, 1))
            again = (level | (bends > self.sharpest)).any(axis=1) & np.isfinite(loglik[rows])
            if not again.any():
                break
            rows, frames = rows[again], (frames * factors[:, None])[again]
            points = theta[rows, None] + steps @ frames.mT
            _, gradient, hessian = self.derivatives(points, pick(y, rows))
            inverse: Any = np.linalg.inv(frames)
            score[rows] = times(inverse.mT, gradient)
            information[rows] = -inverse.mT @ hessian @ inverse
        return loglik, score, information

    def fit(self, y: Array, start: Array) -> Optimum:
        if self.top and np.array_equal(y, self.y[None]):
            return copy.deepcopy(self.top)
        return self.fit_at(y, start, None, None)

    def unsettled(self, mle: Optimum) -> dict[str, float]:
        return self.heading

    def fit_at(
        self, y: Array, start: Array, interest: Interest | None, psi: Array | None
    ) -> Optimum:
        """The one retry: a fit that fails or ends at an edge sets out again from `self.start`.

        The likelihood is level in the log of a parameter that is nearly 0, maximum or not.
        """
        result, centre = self._search(y, start, interest, psi), self.start[None]
        if (result.status == Status.REGULAR).all():
            return result
        if interest is not None and psi is not None:
            # Move only the parameters that the interest is made of.
            inverse = np.linalg.inv(unit(self.coordinates.basis))
            direction = interest.normal_at(centre, psi) @ inverse @ inverse.T
            centre = interest.project(centre, psi, direction)
        distance = np.nan_to_num(np.abs(start - centre).max(axis=1), nan=np.inf)
        again = distance > np.select([result.status == s for s in Status], [np.inf, _NEAR, 0])
        if (rows := np.flatnonzero(again)).size:
            centre = np.broadcast_to(centre, result.theta.shape)[rows]
            second = self._search(pick(y, rows), centre, interest, _some(psi, rows))
            result.put(
                rows,
                second,
                ~(second.loglik < result.loglik[rows]) & (second.status != Status.FAILED),
            )
        return result

    def _search(
        self, y: Array, start: Array, interest: Interest | None, psi: Array | None
    ) -> Optimum:
        """Newton's method. A bounded parameter whose log has no information is at its bound."""
        result = maximise(Damped(self, interest), y, start, interest, psi, max_steps=_FIRST_STEPS)
        for steps, plateau in _MORE_STEPS:
            rows = np.flatnonzero((result.status == Status.FAILED) & ~np.isnan(result.theta[:, 0]))
            if rows.size and interest is not None and self.top:
                hopeless = self.top.loglik - _HOPELESS - len(self.y)
                rows = rows[self.heights(result.theta[rows], pick(y, rows)) > hopeless]
            if not rows.size:
                break
            objective, data = Damped(self, interest, plateau), pick(y, rows)
            more = maximise(
                objective, data, result.theta[rows], interest, _some(psi, rows), max_steps=steps
            )
            if plateau:
                more.loglik[:] = np.minimum(more.loglik, self.heights(more.theta, data))
            result.put(rows, more, ~np.isnan(more.theta[:, 0]))
        if interest is not None:
            blind = np.abs(result.information).max(axis=(1, 2)) > _STEEPEST
            if self.top and len(y) == 1:
                far = (result.status == Status.EDGE) & (np.abs(result.theta).max(1) > _FARTHEST)
                blind |= far & (result.loglik < self.top.loglik - _REJECTING)
            result.status[blind], result.loglik[blind] = Status.FAILED, np.nan
        for index in self.coordinates.ranges:
            free = np.broadcast_to(self.coordinates.basis[index], result.theta.shape)
            if interest is None or psi is None:
                spread = solve_definite(result.information, free)[0]
            else:
                normal = interest.normal_at(result.theta, psi)
                spread = along_constraint(normal, free, result.information)[0]
            level = dot(free, spread) > 0.1 / self.plateau
            result.status[level & (result.status == Status.REGULAR)] = Status.EDGE
        return result


def _some(psi: Array | None, rows: Rows) -> Array | None:
    return None if psi is None else pick(psi, rows)


class Damped:
    """Levenberg's damping of the bounded parameters, which fades as the search converges.

    Without it, a step in a log that is nearly level can leap to where only rounding is left.
    """

    def __init__(self, model: Numerical, interest: Interest | None, plateau: float = 0) -> None:
        self.model, self.interest = model, interest
        self.reach, self.plateau = model.reach, max(model.plateau, plateau)
        bounded = model.coordinates.basis[list(model.coordinates.ranges)]
        self._brake = bounded.T @ bounded / 2

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        loglik, score, information = self.model.evaluate(theta, y)
        pull = dot(score, score)
        if self.interest is not None:
            normal = self.interest.normal_at(theta, self.interest.value(theta))
            pull = np.abs(pull - dot(score, normal) ** 2)
        # A trace of it stays, for a likelihood that is exactly level.
        damping = np.minimum(pull, np.sqrt(pull)) + 1e-6
        return loglik, score, information + damping[:, None, None] * self._brake
