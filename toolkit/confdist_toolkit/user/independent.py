"""Independent observations, perhaps censored, from a SciPy distribution with named parameters."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtr, roots_hermitenorm

from confdist._numerics.arrays import BLOCK, IN_CACHE, Array, Mask, Rows, blocks, pick
from confdist._numerics.differences import STEP, stencil
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.working import Canonical
from confdist_toolkit._numerics.outcomes import UNLIKELY, joint_outcomes
from confdist_toolkit.user.chain_rule import Chained
from confdist_toolkit.user.laws import Law
from confdist_toolkit.user.numerical import ASIDE
from confdist_toolkit.user.searching import Searched

#: Points across each observation's support, for an expectation.
NODES = 48

#: Points (j, rows, n), which of them are censored, and a weight or a vector of them for each.
Quadrature = tuple[Array, Mask | None, Array]

#: A chance this near 1 leaves its complement four digits. That matters above this weight in φ.
_CERTAIN, _FELT = 1e-12, 1e-6
#: Predictors must give the log densities at the estimate to within this.
_AGREES = 1e-6
#: A density's fading is judged between these two tails. An end that moves by less than this share
#: of the values there is fixed.
_NEAR_END, _NEARER_END, _FIXED = 1e-5, 1e-7, 1e-11
# This few points move a limit by under 0.1% of the interval's length. Many units need only 3.
_FEW_NODES, _MANY = 7, 300


class Independent(Searched):
    """A data set holds one value for each observation in use."""

    def __init__(self, law: Law, y: Array, coordinates: Coordinates) -> None:
        self.law, self.caller, self.discrete = law, law.caller, law.density == "logpmf"
        if isinstance(law, Chained):
            # The chain rule is accurate with steps five times too long, and with any in a linear
            # model whose errors have a fixed shape.
            linear = law.predictors and all(shape.fixed for shape in law.predictors[:-2])
            self.sharpest = np.inf if linear else 400.0
        super().__init__(y, coordinates)

    def split(self, y: Array) -> tuple[Array, Any]:
        """The values in data sets, and which of them are censored, if any can be."""
        return y, None

    def terms(self, values: Array, y: Array) -> Array:
        return self.law.terms(values, *self.split(y[None]))[0]

    def undefined(self, values: Array) -> Mask:
        return np.isnan(self._medians(values).sum(axis=1))

    def fingerprint(self) -> Array:
        return Law.at(self.law, self.law.density, self.aside(), self.split(self.y[None, None])[0])

    def drop_false_predictors(self) -> bool:
        """Whether arguments that looked linear are not so at the estimate. If so, forget them."""
        if not (isinstance(law := self.law, Chained) and law.predictors):
            return False
        found = law.at(law.density, self.aside(), self.split(self.y[None, None])[0])
        if not np.allclose(found, self._remembered, _AGREES, _AGREES, equal_nan=True):
            law.predictors = []
        return not law.predictors

    def derivatives(self, theta: Array, frames: Array, y: Array) -> tuple[Array, Array, Array]:
        law, steps = self.law, STEP * stencil(theta.shape[1], 2).points
        # Without predictors, the arguments on one stencil must fit in 80 MB.
        if not (isinstance(law, Chained) and (law.predictors or len(steps) * len(law.kept) < 1e7)):
            return super().derivatives(theta, frames, y)
        values = self.values(theta[:, None] + steps @ frames.mT)
        parts = blocks(len(theta), y.shape[1] * theta.shape[1], IN_CACHE)
        found = [law.totals(values[part], *self.split(pick(y, part))) for part in parts]
        loglik, gradient, hessian = map(np.concatenate, zip(*found, strict=True))
        return loglik, gradient, hessian

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """φ is a weighted sum of log densities, at points beside the data or across the support."""
        points, hidden, weights = self.canonical_rule(theta_hat, y)

        def phi(theta: Array) -> tuple[Array, Array]:
            value, jacobian = np.zeros((*theta.shape, 1)), np.zeros((*theta.shape, theta.shape[1]))
            for part, rows, terms, gradients in self._gradients(theta, points, hidden):
                own = _block(weights, part, rows)
                if self.discrete:
                    # A chance that rounds to 1 leaves only noise in the others, so φ is unknown.
                    felt = (np.abs(own) > _FELT).any(axis=-2)
                    terms = np.where(felt & (terms > -_CERTAIN), np.nan, terms)
                value[rows] += (own @ terms[..., None]).sum(axis=0)
                jacobian[rows] += (own @ gradients.mT).sum(axis=0)
            return value[..., 0], jacobian

        return phi

    def canonical_rule(self, theta: Array, y: Array) -> Quadrature:
        """Differentiate ℓ in the directions that hold each F(y) fixed (Fraser and Reid 1995).

        For counts, take each one's covariance of gradient and log-likelihood (Skovgaard 1996).
        """
        if self.discrete:
            return self.covariance_rule(theta, self.expectation_rule(theta, y, NODES))
        x, hidden = self.split(y[None])
        directions, step = self.law.directions(self._stencils(theta), x)
        points = x + step * np.array([1, -1])[:, None, None]
        widths = (points[:1] - points[1:])[..., None, :]
        # An observation at the very end of the support stays there as θ moves.
        weights = np.where(widths == 0, 0, self.following(directions, y) / widths)
        hidden = None if hidden is None else hidden.repeat(2, axis=0)
        return points, hidden, np.concatenate([weights, -weights])

    def following(self, directions: Array, y: Array) -> Array:
        """How the values move with θ, given how each would on its own."""
        return directions

    def covariance_rule(self, theta: Array, expectation: Quadrature) -> Quadrature:
        """Weights that give the covariance of the gradient at θ with a function of the points."""
        points, hidden, chances = expectation
        gradients = np.empty((len(points), *theta.shape, points.shape[2]))
        for part, rows, _, block in self._gradients(theta, points, hidden):
            gradients[part, rows] = np.where(np.isfinite(block), block, 0)
        chances = chances[..., None, :]
        return points, hidden, chances * (gradients - (chances * gradients).sum(axis=0))

    def expectation_rule(self, theta: Array, y: Array, nodes: int) -> Quadrature:
        """Points across each observation's support, with their chances."""
        values = self.values(theta)
        if counts := self._likely_counts(values, 4 * nodes):
            return counts[0], None, counts[1] / counts[1].sum(axis=0)
        shares, chances = quantile_rule(nodes)
        return self.law.at("ppf", values, shares * np.ones(self.law.kept.sum())), None, chances

    def expected_information(self, theta: Array) -> Array:
        expectation = self.expectation_rule(theta, self.y[None], NODES)
        weights = self.covariance_rule(theta, expectation)[2]
        gradients = np.where(weights == 0, 0, weights / expectation[2][..., None, :])
        return (weights @ gradients.mT).sum(axis=0)

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        shares = rng.random((1, size, self.law.kept.sum()))
        values = self.values(theta)
        # SciPy searches for each quantile of a count, which is far slower than one table.
        if len(values) == 1 and (counts := self._likely_counts(values, 4 * NODES)):
            passed = sum(shares[0] > level for level in counts[1].cumsum(axis=0))
            return np.minimum(counts[0][0] + passed, counts[0][-1])
        return self.law.at("ppf", np.broadcast_to(values, (size, theta.shape[1])), shares)[0]

    def outcomes(self, theta: Array, most: int) -> tuple[Array, Array] | None:
        values = self.values(theta.reshape(1, -1))
        counts = self._likely_counts(values, min(most, BLOCK // len(self.y)))
        found = counts and joint_outcomes(counts[1][:, 0].T, most)
        return (counts[0][0] + found[0], found[1]) if counts and found and found[1].size else None

    def curve(self) -> Callable[[Array], Array] | None:
        """For a nonlinear regression: rows of named values ↦ rows of residuals from the medians."""
        linear = isinstance(self.law, Chained) and self.law.predictors
        if self.discrete or linear or not np.ptp(self._medians(self.aside())) > 0:
            return None
        return lambda values: self.split(self.y)[0] - self._medians(values)

    def check_ends(self) -> None:
        """An end of the support may move with θ only if the density fades fast enough there."""
        values = self.values(np.outer([0, ASIDE], np.sqrt(1 + np.arange(len(self.start)))))
        shares = np.abs(np.array([[0], [_NEAR_END], [_NEARER_END]]) - [0, 1]).reshape(-1, 1, 1)
        points = self.law.at("ppf", values, shares)
        ends, rounding = points[:2], _FIXED * np.abs(points[2:4, 0]).sum(axis=0)
        moving = np.isfinite(ends[:, 0]) & (np.abs(ends[:, 1] - ends[:, 0]) > rounding)
        if not moving.any():
            return
        near, nearer = np.split(self.law.at(self.law.density, values[:1], points[2:, :1])[:, 0], 2)
        # If the density is below this power of the tail's mass, the information is infinite.
        if (moving & (near - nearer <= np.log(_NEAR_END / _NEARER_END) / 2)).any():
            raise ValueError(
                "The distribution's support depends on the parameters, and the density does not "
                "fade there. Neither r nor r* is valid for such a model. Fix the support's ends."
            )

    def _medians(self, values: Array) -> Array:
        return self.law.at("ppf", values, np.full((1, 1, 1), 0.5))[0]

    def _likely_counts(self, values: Array, most: int) -> tuple[Array, Array] | None:
        """Each observation's likely counts and their chances, if none has more than `most`."""
        if not self.discrete:
            return None
        shares = np.array([UNLIKELY, 1 - UNLIKELY])[:, None, None]
        low, high = self.law.at("ppf", values, shares * np.ones(self.law.kept.sum()))
        if (count := np.nanmax(high - low, initial=1) + 1) > most:
            return None
        points = low + np.arange(count)[:, None, None]
        chances = np.where(points <= high, np.exp(self.law.at("logpmf", values, points)), 0)
        return np.minimum(points, high), chances

    def _stencils(self, theta: Array) -> Array:
        return self.values(theta[:, None] + STEP * stencil(theta.shape[1], 1).points)

    def _gradients(self, theta: Array, points: Array, hidden: Any) -> Iterator[tuple[Any, ...]]:
        """Blocks of the points and of the rows, with their terms and the slopes of those."""
        values, width = self._stencils(theta), points.shape[2] * theta.shape[1]
        for rows in blocks(len(theta), len(points) * width, 2 * IN_CACHE):
            for part in blocks(len(points), width, 2 * IN_CACHE):
                data = _block(points, part, rows), _block(hidden, part, rows)
                yield part, rows, *self.law.gradients(values[rows], *data)


def _block(table: Any, part: slice, rows: slice) -> Any:
    return None if table is None else table[part] if table.shape[1] == 1 else table[part, rows]


def quantile_rule(nodes: int) -> tuple[Array, Array]:
    """Shares of a distribution and their weights, (j, 1, 1): Gauss–Hermite in the normal score."""
    scores, weights = roots_hermitenorm(nodes)
    likely = weights > UNLIKELY
    return ndtr(scores[likely, None, None]), weights[likely, None, None] / weights[likely].sum()


class Censored(Independent):
    """Some are censored on one side. A data set holds the times, then a 1 for each censored one.

    r* and simulation need to know when a unit that failed would have been censored, and take that
    from the observed pattern. If the censored times are those of a last failure, the test stopped
    at a fixed number of failures (type II). Otherwise we use the Kaplan–Meier law of censoring,
    given that it came after the failure (the conditional bootstrap of Davison and Hinkley 1997).
    """

    def split(self, y: Array) -> tuple[Array, Any]:
        count = y.shape[-1] // 2
        return y[..., :count], y[..., count:] == 1

    def canonical_rule(self, theta: Array, y: Array) -> Quadrature:
        """Each unit's covariance of gradient and log-likelihood (Skovgaard 1996), by quadrature."""
        if self._stopped_together:
            return super().canonical_rule(theta, y)
        nodes = NODES if self.discrete else _FEW_NODES if y.shape[1] < 2 * _MANY else 3
        return self.covariance_rule(theta, self.expectation_rule(theta, y, nodes))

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
        times, groups = super().simulate(theta, size, rng), self._stopped_together
        shares, never = rng.random(times.shape), np.full(times.shape, self._sign * np.inf)
        limits = never if groups else self._limits(self.y[None], shares)
        for group in groups:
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
        medians = self._medians(self.aside())[0]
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
        alike = _kaplan_meier(self._sign * times, hidden, rows + self._kinds, shares)
        pooled = _kaplan_meier(self._sign * times, hidden, rows + 0 * self._kinds, shares)
        return np.where(hidden, times, self._sign * np.where(alike < np.inf, alike, pooled))


def _kaplan_meier(times: Array, hidden: Mask, groups: Rows, shares: Array | float) -> Array:
    """When the chance of staying uncensored in each unit's group falls by `shares` from its time.

    SciPy's `ecdf` takes one sample at a time, and a coverage study has thousands.
    """
    order = np.lexsort([hidden.ravel(), times.ravel(), groups.ravel()])
    group, place = groups.ravel()[order], order.argsort().reshape(times.shape)
    at_risk = group.searchsorted(group, side="right") - np.arange(len(group))
    # A chance of 1e-17 stands for 0, and keeps the cumulative hazard finite.
    hazard = -np.log(np.maximum(1 - hidden.ravel()[order] / at_risk, 1e-17)).cumsum()
    # The hazard must rise by more than its rounding.
    later = hazard.searchsorted(hazard[place] - np.log(shares) + 1e-6)
    found = np.append(times.ravel()[order], np.inf)[later]
    return np.where(np.append(group, -1)[later] == groups, found, np.inf)
