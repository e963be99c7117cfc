"""The profile likelihood of one interest, for a batch of fitted data sets."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Rows, pick
from confdist._numerics.linalg import dot, solve_definite
from confdist._numerics.newton import Optimum, Status
from confdist._numerics.tolerances import LOGLIK_ROUNDING, SLIGHT
from confdist.likelihood.interest import Axis, Interest
from confdist.likelihood.working import Canonical, WorkingModel

#: Two searches that approach one supremum stop within this share of `plateau` of each other.
_STOPPED = 0.1
#: log |φ̂_θ| should be near log |ĵ|. This far below it, the model is not regular at the estimate.
_DEGENERATE = 20
#: A variance should be near 1. One this large shows a maximum that is flat to second order.
_FLAT_MAXIMUM = 1e12


class Point(NamedTuple):
    """Constrained fits at values of ψ. r has the sign of ψ̂ − ψ, and is NaN where a fit failed."""

    psi: Array
    optimum: Optimum
    r: Array


class Profile:
    """The estimates `mle` of data sets `y`, from which constrained fits are made on demand.

    `fallback` is a regular θ to start from where the estimate is infinite or on a bound.
    """

    def __init__(
        self,
        model: WorkingModel,
        y: Array,
        mle: Optimum,
        interest: Interest,
        fallback: Array | None = None,
    ) -> None:
        self.model, self.y, self.mle, self.interest = model, y, mle, interest
        self.fallback = model.start[None] if fallback is None else fallback
        self.estimate = interest.value(mle.theta)
        gradient = interest.gradient(mle.theta)
        length = np.sqrt(dot(gradient, gradient))
        normal = gradient / length[:, None]
        self.direction = solve_definite(mle.information, normal)[0]
        #: The variance of θ̂ along the interest's unit normal.
        self.variance = dot(normal, self.direction)
        self.regular = (mle.status == Status.REGULAR) & (np.abs(self.variance) < _FLAT_MAXIMUM)
        self.se = np.where(self.regular, length * np.sqrt(self.variance), np.nan)
        #: What methods have worked out for these data, under keys of their own.
        self.memo: dict[Any, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        """φ and exact laws are closures, which cannot be pickled. They are made again."""
        return {name: value for name, value in vars(self).items() if name != "phi"} | {"memo": {}}

    @property
    def ray(self) -> Array:
        """The first-order move of the constrained estimate as ψ grows by one standard error."""
        return self.direction / np.sqrt(self.variance)[:, None]

    @cached_property
    def phi(self) -> Canonical:
        return self.model.canonical(self.mle.theta, self.y)

    @cached_property
    def phi_hat(self) -> tuple[Array, Array, Array]:
        """φ, its Jacobian and the log determinant of that, at the estimate."""
        phi, jacobian = self.phi(self.mle.theta)
        log_det = np.linalg.slogdet(jacobian)[1]
        return phi, jacobian, np.where(log_det > self.mle.log_det - _DEGENERATE, log_det, np.nan)

    @cached_property
    def regular_point(self) -> tuple[Array, Array, Array]:
        """For one data set: the estimate, or else `fallback`, with its information and `ray`."""
        if self.regular[0]:
            return self.mle.theta, self.mle.information, self.ray
        information = self.model.expected_information(self.fallback)
        gradient = self.interest.gradient(self.fallback)
        ray = solve_definite(information, gradient)[0]
        return self.fallback, information, ray / np.sqrt(np.abs(dot(ray, gradient)))

    @cached_property
    def axis(self) -> Axis:
        """For one data set: where its curve begins, and in what steps."""
        interest, (theta, information, ray) = self.interest, self.regular_point
        value, se = interest.value(theta)[0], abs(dot(interest.gradient(theta), ray)[0])
        if value in interest.support and not np.isfinite(interest.chart.inverse(value)):
            raise ValueError(
                f"The estimate of {interest.name} rounds to {value:g}, the end of its range. "
                "Ask about it on the log or logit scale, such as by its linear predictor."
            )
        if not (np.isfinite(value) and 0 < se < np.inf):
            raise ValueError(
                f"The interest {interest.name} is not finite and smooth at the estimate, or is "
                "stationary there. Choose another function of the parameters."
            )
        return interest.axis(self.estimate[0], theta, information, se)

    @cached_property
    def remaining(self) -> list[tuple[Rows, Profile]]:
        """The profiles that are left for rows in which only nuisance parameters are infinite."""
        return self.model.remaining(self)

    @property
    def reduced(self) -> Profile:
        """For one data set: its `remaining` profile if it has one."""
        return self.remaining[0][1] if self.remaining else self

    def take(self, rows: Rows) -> Profile:
        if len(self.estimate) == 1:
            return self
        return Profile(
            self.model, self.y[rows], self.mle.take(rows), self.interest, pick(self.fallback, rows)
        )

    def at(
        self, psi: Array, start: Array | None = None, *, local: bool = False, quick: bool = False
    ) -> Point:
        """Fit with the interest held at `psi`, from `start` or else the first-order guess.

        This is the engine's one retry: a row that fails gets the next start in line, which is that
        guess, or after it the point nearest to `fallback`. Unless the fit is to be `local`, other
        branches of the level set are tried too. A `quick` fit skips a model's slowest searches.
        """
        model, second = self.model, self.nearest_fallback if start is None else self.first_guess
        start = self.first_guess(psi) if start is None else start
        optimum = (model.try_at if quick else model.fit_at)(self.y, start, self.interest, psi)
        if (rows := np.flatnonzero(optimum.status == Status.FAILED)).size:
            level = np.broadcast_to(psi, len(optimum.status))[rows]
            again = model.try_at(pick(self.y, rows), pick(second(psi), rows), self.interest, level)
            optimum.put(rows, again, ~np.isnan(again.theta[:, 0]))
        if not local and self._rivals is not None:
            self._try_rivals(self._rivals, np.broadcast_to(psi, len(optimum.status)), optimum)
        drop = self.mle.loglik - optimum.loglik
        # Beside a supremum that is never attained, a tiny drop is only where two searches stopped.
        drop[drop < np.where(self.regular, 0, LOGLIK_ROUNDING + _STOPPED * self.model.plateau)] = 0
        return Point(psi, optimum, np.copysign(np.sqrt(2 * drop), self.estimate - psi))

    def shared(self, psi: Array) -> Point:
        """`at`, worked out once for all the methods that ask about the same ψ."""
        key = psi.tobytes()
        if key not in self.memo:
            self.memo[key] = self.at(psi)
        return self.memo[key]

    def beside(self, rows: Rows, distances: Array) -> tuple[Profile, Point]:
        """Fits at so many standard errors from each chosen estimate, with a profile to match."""
        copies = self.take(np.repeat(rows, len(distances)))
        start = copies.mle.theta + np.tile(distances, len(rows))[:, None] * copies.ray
        psi = self.interest.value(start)
        held = psi.clip(*self.interest.resolved)
        start[held != psi] = np.nan  # `at` then finds a start of its own.
        return copies, copies.at(held, start, local=True)

    def first_guess(self, psi: Array) -> Array:
        """The constrained estimate to first order, or `nearest_fallback` where there is none."""
        guess = self.interest.first_guess(self.mle.theta, psi, self.mle.information, self.direction)
        if self.regular.all():
            return guess
        return np.where(self.regular[:, None], guess, self.nearest_fallback(psi))

    def nearest_fallback(self, psi: Array) -> Array:
        return self.interest.nearest(self.fallback, psi)

    def check_maximum(self, optimum: Optimum) -> None:
        """Raise if a constrained fit beats the estimate, which is then only a local maximum."""
        if (
            optimum.loglik - self.mle.loglik > SLIGHT + LOGLIK_ROUNDING * np.abs(self.mle.loglik)
        ).any():
            coordinates = self.model.coordinates
            best = coordinates.values(optimum.theta[np.nanargmax(optimum.loglik)])
            start = {k: float(f"{v:.6g}") for k, v in zip(coordinates.names, best, strict=True)}
            raise ValueError(
                f"The fit is only a local maximum: the likelihood is higher at {start}. "
                "Fit again with that as the start, or with bounds if it is impossible."
            )

    @cached_property
    def _rivals(self) -> Array | None:
        """Starts on other branches of the level sets. See `Interest.rivals`."""
        regular, identity = self.regular[:, None], np.eye(self.fallback.shape[1])
        information = np.where(regular[:, None], self.mle.information, identity)
        theta = np.where(regular, self.mle.theta, self.fallback)
        return self.interest.rivals(theta, information, np.where(regular, np.nan, self.mle.theta))

    def _try_rivals(self, starts: Array, psi: Array, optimum: Optimum) -> None:
        """Keep the fit on another branch of a level set wherever that is the higher."""
        starts = np.broadcast_to(starts, (len(starts), *optimum.theta.shape))
        which, rows = np.nonzero(~np.isnan(starts[..., 0]))
        start = self.interest.nearest(starts[which, rows], psi[rows])
        others = self.model.try_at(pick(self.y, rows), start, self.interest, psi[rows])
        for rival in range(len(starts)):
            best = np.nan_to_num(optimum.loglik[rows], nan=-np.inf)
            optimum.put(
                rows, others, (which == rival) & (others.loglik > best + self.model.resolution)
            )
