"""Independent observations, some of them censored on one side.

r* needs to know when a unit that failed would have been censored, but only to first order
(Pierce and Bellio 2006). The censored times show that: we take the Kaplan–Meier law of censoring,
given that it came after the failure (the conditional bootstrap of Davison and Hinkley 1997).
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows
from confdist.models.user.independent import NODES, Independent, Rule, quantile_rule
from confdist.models.user.numerical import ASIDE

# So few points move a limit by under 0.1% of the interval's length.
_FEW_NODES = 7
# A hazard that stands for infinity, and keeps the running sum finite.
_CERTAIN = 40


class Censored(Independent):
    """A data set holds the times, and then a 1 for each that is censored."""

    def split(self, y: Array) -> tuple[Array, Any]:
        count = y.shape[-1] // 2
        return y[..., :count], y[..., count:] == 1

    def canonical_rule(self, theta: Array, y: Array) -> Rule:
        """Each unit's covariance of score and log-likelihood (Skovgaard 1996), by quadrature."""
        nodes = NODES if self.discrete else _FEW_NODES
        return self.covariance_rule(theta, *self.expectation_rule(theta, y, nodes))

    def expectation_rule(self, theta: Array, y: Array, nodes: int) -> Rule:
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
        values = self.values(self.start[None] + ASIDE)
        tails = self.law.at("ppf", values, np.full((1, 1, 1), 0.3))[0, 0] + np.zeros(
            len(self.y) // 2
        )
        return np.unique(tails, return_inverse=True)[1]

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
    hazard = np.cumsum(np.minimum(-np.log1p(-(hidden.ravel()[order] / at_risk)), _CERTAIN))
    later = hazard.searchsorted(hazard[place] - np.log(shares) + 1e-6)
    found = np.append(times.ravel()[order], np.inf)[later]
    return np.where(np.append(group, -1)[later] == groups, found, np.inf)
