"""Independent observations, some of them censored on one side.

r* and simulation need to know when a unit that failed would have been censored, and take that
from the observed pattern. If the censored times are those of a last failure, the test stopped at a
fixed number of failures (type II). Otherwise we use the Kaplan–Meier law of censoring, given that
it came after the failure (the conditional bootstrap of Davison and Hinkley 1997).
"""

from functools import cached_property
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows
from confdist_toolkit.user.independent import NODES, Independent, Quadrature, quantile_rule
from confdist_toolkit.user.numerical import ASIDE

# So few points move a limit by under 0.1% of the interval's length. Many units need only 3.
_FEW_NODES, _MANY = 7, 300
# A chance that stands for 0, and keeps the running hazard finite.
_NEVER = 1e-17
# A rise in the running hazard that is more than its rounding.
_RISE = 1e-6


class Censored(Independent):
    """A data set holds the times, and then a 1 for each that is censored."""

    def split(self, y: Array) -> tuple[Array, Any]:
        count = y.shape[-1] // 2
        return y[..., :count], y[..., count:] == 1

    def canonical_rule(self, theta: Array, y: Array) -> Quadrature:
        """Each unit's covariance of gradient and log-likelihood (Skovgaard 1996), by quadrature."""
        if self._stopped_together:
            return super().canonical_rule(theta, y)
        nodes = NODES if self.discrete else _FEW_NODES if y.shape[1] < 2 * _MANY else 3
        return self.covariance_rule(theta, *self.expectation_rule(theta, y, nodes))

    def following(self, directions: Array, y: Array) -> Array:
        """Under type II censoring, a censored time moves with the failure that ended its test."""
        times, hidden = self.split(y)
        leaders = np.tile(np.arange(times.shape[1]), (len(y), 1))
        for group in self._stopped_together:
            last = np.where(group & ~hidden, self._sign * times, -np.inf).argmax(axis=1)
            leaders = np.where(group & hidden, last[:, None], leaders)
        return np.take_along_axis(directions, leaders[None, :, None], axis=3)

    def expectation_rule(self, theta: Array, y: Array, nodes: int) -> Quadrature:
        """Points before each unit's median time of censoring, and that time itself."""
        values, (shares, weights) = self.values(theta), quantile_rule(nodes)
        limits = self._limits(y, 0.5)[None]
        seen = -np.expm1(self.law.at(self.law.tail, values, limits))
        shares = shares * seen if self._sign > 0 else 1 - shares * seen
        points = self.law.at("ppf", values, shares)
        # A point of no weight must still have a finite log-likelihood.
        points = np.concatenate([points, np.where(seen < 1, limits, points[:1])])
        points[:-1] = np.where(seen > 0, points[:-1], limits)
        hidden = (np.arange(len(points)) == len(shares))[:, None, None]
        return points, hidden, np.concatenate([weights * seen, 1 - seen])

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        times = super().simulate(theta, size, rng)
        limits = self._limits(self.y[None], rng.random(times.shape))
        if self._stopped_together:
            limits = np.full(times.shape, self._sign * np.inf)
        for group in self._stopped_together:
            failures = (group & ~self.split(self.y)[1]).sum()
            limits[:, group] = self._sign * np.sort(self._sign * times[:, group])[:, [failures - 1]]
        hidden = self._sign * times > self._sign * limits
        return np.hstack([np.where(hidden, limits, times), hidden])

    def outcomes(self, theta: Array, most: int) -> None:
        return None

    @property
    def _sign(self) -> int:
        """Censoring on the left is censoring on the right of minus the values."""
        return 1 if self.law.tail == "logsf" else -1

    @cached_property
    def _kinds(self) -> Rows:
        """A number for each unit, shared by those with the same covariates."""
        medians = self._medians(self.values(self.start[None] + ASIDE))[0]
        return np.unique(medians + np.zeros(len(self.y) // 2), return_inverse=True)[1]

    @cached_property
    def _stopped_together(self) -> list[Mask]:
        """Under type II censoring: all the units, or else each kind that had a test of its own."""
        times, hidden = self.split(self.y)
        for kinds in () if self.discrete else (0 * self._kinds, self._kinds):
            last = np.full(kinds.max() + 1, -np.inf)
            np.maximum.at(last, kinds[~hidden], self._sign * times[~hidden])
            if (self._sign * times == last[kinds])[hidden].all():
                return [kinds == kind for kind in np.unique(kinds[hidden])]
        return []

    def _limits(self, y: Array, shares: Array | float) -> Array:
        """Each unit's time of censoring if that was seen, and else a quantile of its law.

        Units with the same covariates speak first, since each group may have its own limit.
        """
        (times, hidden), rows = self.split(y), np.arange(len(y))[:, None] * y.shape[1]
        alike, pooled = (
            _kaplan_meier(self._sign * times, hidden, rows + kinds, shares)
            for kinds in (self._kinds, 0 * self._kinds)
        )
        return np.where(hidden, times, self._sign * np.where(alike < np.inf, alike, pooled))


def _kaplan_meier(times: Array, hidden: Mask, groups: Rows, shares: Array | float) -> Array:
    """When the chance of staying uncensored in each unit's group falls by `shares` from its time.

    SciPy's `ecdf` takes one sample at a time, and a coverage study has thousands.
    """
    order = np.lexsort([hidden.ravel(), times.ravel(), groups.ravel()])
    group, place = groups.ravel()[order], order.argsort().reshape(times.shape)
    at_risk = group.searchsorted(group, side="right") - np.arange(len(group))
    hazard = -np.log(np.maximum(1 - hidden.ravel()[order] / at_risk, _NEVER)).cumsum()
    later = hazard.searchsorted(hazard[place] - np.log(shares) + _RISE)
    found = np.append(times.ravel()[order], np.inf)[later]
    return np.where(np.append(group, -1)[later] == groups, found, np.inf)
