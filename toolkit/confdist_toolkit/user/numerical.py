"""Models known only by the value of their log-likelihood, and differentiated numerically."""

from abc import abstractmethod
from contextlib import suppress

import numpy as np

from confdist._numerics.arrays import IN_CACHE, Array, Mask, blocks, pick, quietly
from confdist._numerics.differences import STEP, stencil
from confdist._numerics.linalg import times
from confdist._numerics.newton import Optimum
from confdist.inputs.pickling import Portable
from confdist.likelihood.coordinates import Coordinates, same_numbers
from confdist.likelihood.working import CHANGED
from confdist_toolkit._numerics.pattern_search import principal_bends
from confdist_toolkit.extensions.toolkit_model import ToolkitModel

#: A small move of every coordinate, off special values: a slope of 0 would hide its covariate.
ASIDE = 0.0123
#: A second peak at which r is under this may be a copy of the first.
_COPY = 0.05
#: Differences that are too long are taken again this many times, each up to 100 times shorter.
_RETAKES, _SHRINK = 3, 0.01
#: The noise that differences leave in r*: this much for each value, within these limits.
_NOISE, _NOISE_LIMITS = 5e-9, (1e-7, 1e-4)


class Numerical(Portable, ToolkitModel):
    """`find_maximum` must run before use, to find coordinates in which units do not matter."""

    reach = 8.0
    plateau = 1e-4
    cost = 20
    #: The greatest second derivative for which the usual steps are short enough.
    sharpest = 16.0
    #: The fit to the data, once `find_maximum` has found it.
    peak: Optimum | None = None
    #: If that is at an edge, where each unbounded estimate is heading.
    heading: dict[str, float]

    def __init__(self, y: Array, coordinates: Coordinates) -> None:
        self.y, self.coordinates, self.start = y, coordinates, np.zeros(len(coordinates.names))
        #: For a bounded parameter, a side and the place on its free scale past which it is held.
        self.caps: dict[int, tuple[int, float]] = {}
        self.noise = float(np.clip(_NOISE * len(y), *_NOISE_LIMITS))

    @abstractmethod
    def terms(self, values: Array, y: Array) -> Array:
        """A row of terms of the log-likelihood for each row of named values, and of data."""

    def values(self, theta: Array) -> Array:
        """The named values that the user's function gets."""
        values = self.coordinates.values(theta)
        for index, (sign, cap) in self.caps.items():
            # A smooth minimum, since a kink would look like information.
            free = self.coordinates.free(theta)[..., index]
            free = -sign * np.logaddexp(-2 * sign * free, -2 * sign * cap) / 2
            values[..., index] = self.coordinates.ranges[index].forward(free)
        return values

    def aside(self) -> Array:
        """One row of named values, near the origin and off special ones."""
        return self.values(self.start[None] + ASIDE)

    def logs(self) -> Array:
        """The combinations of θ that are a bounded parameter's log or logit."""
        return self.coordinates.basis[list(self.coordinates.ranges)]

    def loglik(self, theta: Array, y: Array) -> Array:
        """The log-likelihood at θ of shape (rows, points, p), for each row's data."""
        values = self.values(theta).reshape(-1, theta.shape[2])
        rows = np.arange(len(theta)).repeat(theta.shape[1])
        parts = blocks(len(rows), y.shape[1], IN_CACHE)
        totals = [self.terms(values[part], pick(y, rows[part])).sum(axis=1) for part in parts]
        return np.concatenate(totals).reshape(theta.shape[:2])

    def heights(self, theta: Array) -> Array:
        """The observed log-likelihood at rows of θ, or −∞ where it has none."""
        return np.fmax(self.loglik(theta[:, None], self.y[None])[:, 0], -np.inf)

    def undefined(self, values: Array) -> Mask:
        """For which rows of named values the model does not exist."""
        return np.isnan(self.terms(values, self.y[None]).sum(axis=1))

    def derivatives(self, theta: Array, frames: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood, with its gradient and Hessian along the columns of `frames`."""
        # In a curved valley, mixed differences of second order can be a quarter out.
        rule = stencil(theta.shape[1], 4)
        values = self.loglik(theta[:, None] + STEP * rule.points @ frames.mT, y)
        return values[:, 0], rule.slopes(values), rule.curvatures(values)

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """Differentiate, then again with shorter steps where the likelihood is sharply bent."""
        frames = np.eye(theta.shape[1])[None]
        loglik, gradient, hessian = self.derivatives(theta, frames, y)
        # No bend exceeds the Hessian's norm, which is quicker to find.
        rows = np.flatnonzero(~(np.linalg.norm(hessian, axis=(1, 2)) <= self.sharpest))
        information, hessian = -hessian, hessian[rows]
        retakes = _RETAKES if len(y) == 1 else 1  # A simulation needs few digits.
        for _ in range(retakes if rows.size and self.sharpest < np.inf else 0):
            bends, axes, due = principal_bends(hessian, loglik[rows])
            again = (bends > self.sharpest * due).any(axis=1) & np.isfinite(loglik[rows])
            if not again.any():
                break
            factors = np.sqrt(due / bends).clip(_SHRINK, 1)
            rows, frames = rows[again], (frames @ axes * factors[:, None])[again]
            _, along, hessian = self.derivatives(theta[rows], frames, pick(y, rows))
            inverse = np.linalg.inv(frames).astype(float)
            gradient[rows] = times(inverse.mT, along)
            information[rows] = -inverse.mT @ hessian @ inverse
        return loglik, gradient, information

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        return self.heading

    def repeats_maximum(self, r: Array, theta: Array) -> bool:
        """A second peak is a copy if its terms agree with the first's, one by one."""
        size = np.abs(r)
        inner, outer = np.maximum.accumulate(size), np.maximum.accumulate(size[::-1])[::-1]
        theta = theta[(size < _COPY) & (np.minimum(inner, outer) > 1)]
        if not (self.peak and len(theta)):
            return False
        terms = self.terms(self.values(np.vstack([self.peak.theta, theta])), self.y[None])
        return bool((np.linalg.norm(terms[1:] - terms[0], axis=1) < 1).any())

    def fingerprint(self) -> Array:
        """Numbers that move if anything does that the user's functions read."""
        return self.terms(self.aside(), self.y[None])[0]

    def remember(self, peak: Optimum) -> None:
        """Keep the fit, and a record of the likelihood as it is now for `check_unchanged`."""
        self.peak, self._remembered = peak, self.fingerprint()

    @quietly
    def check_unchanged(self) -> None:
        with suppress(LookupError, NameError, TypeError, ValueError):
            if same_numbers(self.fingerprint(), self._remembered):
                return
        raise ValueError(CHANGED)
