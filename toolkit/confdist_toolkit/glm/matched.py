"""Conditional logistic regression: the likelihood given each stratum's number of cases."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from confdist._numerics.arrays import BLOCK, Array, Rows, blocks, distinct
from confdist._numerics.linalg import dot
from confdist._numerics.newton import Optimum
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest, Linear
from confdist_toolkit.columns import check_size
from confdist_toolkit.extensions.exact import ExactLaw
from confdist_toolkit.extensions.toolkit_model import Limit, ToolkitModel
from confdist_toolkit.glm import counts
from confdist_toolkit.glm.binomial import Binomial
from confdist_toolkit.glm.families import Family, Regression, headings
from confdist_toolkit.glm.predictor import LINKS, Data, whiten

#: The limit on Σ size × cases × (coefficients + 1) over the strata: about 400 MB, and a second.
MAX_WORK = 50_000_000
#: The log weight of what cannot happen. It is finite, so that differences stay defined.
_NEVER = -1e30


def matched_model(family: Family, data: Data, strata: Rows) -> Matched:
    """The model, with a binary row for each trial.

    A constant column, such as the intercept, drops out.
    """
    if (data.weights != 1).any() and not _gaps(data.weights, strata).any():
        raise ValueError(
            "weights count rows within a stratum, but these are constant in each, as if they "
            "counted whole strata. Repeat such strata under new labels instead."
        )
    varied = np.ptp(data.columns, axis=0) > 0
    varied |= np.cumsum(~varied) > 1
    names = [name for name, kept in zip(data.names, varied, strict=True) if kept]
    data = data._replace(names=names, columns=data.columns[:, varied])
    pooled = family._unweighted(data)
    check_size(int(pooled.trials.sum()), len(names))
    size, cases = np.bincount(strata, pooled.trials), np.bincount(strata, pooled.y)
    if size @ np.minimum(cases, size - cases) * (len(names) + 1) > MAX_WORK:
        raise ValueError(
            f"The strata are too large to condition on: up to {size.max():,.0f} subjects. Large "
            "strata need no conditioning, so put C(stratum) in the formula instead."
        )
    source = np.repeat(np.arange(len(strata)), pooled.trials.astype(int))
    y = np.arange(len(source)) - np.searchsorted(source, source) < pooled.y[source]
    rows = data.take(source)._replace(y=y.astype(float), trials=np.ones(len(y)))
    strata = strata[source]

    root = np.sqrt(cases * (size - cases) / size / np.maximum(size - 1, 1))[strata]
    if not (names and root.any()):
        raise ValueError("strata needs a covariate, and a stratum with both a case and a control.")
    columns = _centred(rows.columns, strata)
    if not (informative := columns[root > 0].any(axis=0)).all():
        raise ValueError(
            f"{names[informative.argmin()]!r} is constant within every stratum that has both a "
            "case and a control, so its effect cannot be estimated. Remove it from the model."
        )
    basis = whiten(columns, names, rows.y, root)[0]
    return Matched(rows, strata, Coordinates(tuple(names), np.zeros(len(names)), basis), source)


class Matched(ToolkitModel):
    """Binary rows, of which each stratum has a fixed number of cases."""

    natural = discrete = flat_is_proper = True

    def __init__(self, data: Data, strata: Rows, coordinates: Coordinates, source: Rows) -> None:
        """`source` has the user's row for each of these."""
        self.data, self.y, self.strata, self.coordinates = data, data.y, strata, coordinates
        self._source = source
        centred = _centred(np.column_stack([data.columns, data.offset]), strata)
        self.design, self.offset = centred[:, :-1] @ coordinates.basis, centred[:, -1]
        self.start, self.reach = np.zeros(self.design.shape[1]), 3 * np.sqrt(len(self.y))
        size, cases = np.bincount(strata), np.bincount(strata, self.y).astype(int)
        fewer = np.minimum(cases, size - cases)
        self._work = int(size @ fewer) * (len(self.start) + 1)
        mixed = np.flatnonzero(fewer)
        # Strata whose sizes and cases are within a factor of 1.5 share one padded array.
        shapes = distinct(np.ceil(np.log([size[mixed], fewer[mixed]]) / np.log(1.5)).T)[1]
        order, firsts = np.argsort(strata, kind="stable"), np.cumsum(size) - size
        self._groups = []
        for sets in (mixed[shapes == shape] for shape in np.unique(shapes)):
            place = np.arange(size[sets].max())[:, None]
            rows = order[firsts[sets] + np.minimum(place, size[sets] - 1)]
            self._groups.append(_Sets(self, rows, place < size[sets], cases[sets]))
        self._informative = (fewer * np.bincount(strata, centred.any(axis=1)) > 0)[strata]

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        total, (count, size) = y @ self.design, theta.shape
        log_sum, mean = np.zeros(count), np.zeros((count, size))
        information = np.zeros((count, size, size))
        for block in blocks(count, self._work, BLOCK // 4):
            for sets in self._groups:
                parts = sets.cumulants(theta[block])
                for whole, part in zip((log_sum, mean, information), parts, strict=True):
                    whole[block] += part
        return dot(total, theta) + y @ self.offset - log_sum, total - mean, information

    def expected_information(self, theta: Array) -> Array:
        return self.evaluate(theta, self.y[None])[2]

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        y = np.tile(self.y, (size, 1))
        for block in blocks(size, self._work):
            for sets in self._groups:
                sets.fill(y[block], theta if len(theta) == 1 else theta[block], rng)
        return y

    def expected_cases(self, theta: Array) -> Array:
        """The mean number of cases in each of the user's rows, given its stratum's total."""
        chances = self.y[None].copy()
        for sets in self._groups:
            sets.fill(chances, theta, None)
        return np.bincount(self._source, chances[0]).astype(float)

    describe_edge = Regression.describe_edge

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        return headings(self.coordinates, _axes(mle.information[0])[0], mle.theta[0])

    def limits(self, theta: Array, y: Array) -> Iterator[Limit]:
        """An infinite coefficient splits each stratum by the values of its covariate."""
        for row, information in enumerate(self.expected_information(theta)):
            lost, basis = _axes(information)
            if lost.size and basis.size:
                keys = np.column_stack([self.strata, np.round(self.design @ lost / UNIT_ROUNDING)])
                strata = distinct(keys)[1]
                origin = lost @ (lost.T @ theta[row])
                coordinates = self.coordinates.on_plane(origin, basis)
                model = Matched(self.data._replace(y=y[row]), strata, coordinates, self._source)
                yield Limit(np.array([row]), model, y[[row]], origin, basis, lost)

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        """That of logistic regression with a coefficient for each stratum."""
        data, strata = self.data.take(self._informative), self.strata[self._informative]
        labels = np.unique(strata)
        if not (isinstance(interest, Linear) and 0 < len(strata) * len(labels) <= 4 * BLOCK):
            return None
        columns = np.column_stack([data.columns, strata[:, None] == labels])
        contrast = np.pad(self._contrast(interest), (0, len(labels)))
        family, y = Binomial(LINKS["logit"], data), y[:, self._informative]
        return counts.exact_law(family, columns, data.offset, contrast, interest, y)

    def lattice_step(self, interest: Interest) -> float:
        if not isinstance(interest, Linear):
            return super().lattice_step(interest)
        return counts.lattice_step(_gaps(self.data.columns, self.strata), self._contrast(interest))

    def _contrast(self, interest: Linear) -> Array:
        rows, columns = self._informative, _centred(self.data.columns, self.strata)
        return counts.contrast_of(interest, self.design[rows], columns[rows])


class _Sets:
    """Strata of about one shape, each a column of `rows`, of which the `real` are not padding.

    A stratum with more cases than controls chooses its controls instead, at −η.
    """

    def __init__(self, model: Matched, rows: Rows, real: Any, cases: Rows) -> None:
        self.rows, self.real, self.flipped = rows, real, 2 * cases > real.sum(axis=0)
        self.cases = np.where(self.flipped, real.sum(axis=0) - cases, cases)
        sign = np.where(self.flipped, -1.0, 1.0)
        self.x = np.ascontiguousarray(np.moveaxis(model.design[rows], 2, 0) * sign)
        self.offset = np.where(real, sign * model.offset[rows], _NEVER)

    def cumulants(self, theta: Array) -> tuple[Array, Array, Array]:
        """The log of the sum over all choices of cases, and its two derivatives in θ."""
        if self.cases.max() == 1:
            return self._of_one_case(theta)
        log_sum, shares = self._forward(theta)
        # The mean of Σxy among the rows so far, given each number of cases among them.
        means, leaps = np.zeros((len(theta), len(self.x), *log_sum.shape[1:])), []
        for x, share in zip(self.x.swapaxes(0, 1), shares, strict=True):
            top = share.shape[1]
            leaps.append(means[:, :, :top] + x[:, None] - means[:, :, 1 : top + 1])
            means[:, :, 1 : top + 1] += share[:, None] * leaps[-1]
        # Going back, each row's choice adds its own part of the variance.
        variance = np.zeros((len(theta), len(self.x), len(self.x)))
        for share, leap, taken in zip(
            shares[::-1], leaps[::-1], self._backward(shares), strict=True
        ):
            weighted = (leap * (taken * (1 - share))[:, None]).reshape(*leap.shape[:2], -1)
            variance += weighted @ leap.reshape(weighted.shape).mT
        end = ..., self.cases, np.arange(len(self.cases))
        return log_sum[end].sum(axis=-1), means[end].sum(axis=-1), variance

    def fill(self, y: Array, theta: Array, rng: np.random.Generator | None) -> None:
        """Write random responses into `y`, or without `rng` their means."""
        shares = self._forward(theta)[1]
        if rng is not None:
            shares = [(rng.random((len(y), 1, p.shape[2])) < p).astype(float) for p in shares]
        chosen = np.stack([taken.sum(axis=1) for taken in self._backward(shares)][::-1], axis=1)
        y[:, self.rows[self.real]] = np.where(self.flipped, 1 - chosen, chosen)[:, self.real]

    def _eta(self, theta: Array) -> Array:
        return np.tensordot(theta, self.x, 1) + self.offset

    def _forward(self, theta: Array) -> tuple[Array, list[Array]]:
        """The recursion of Gail, Lubin and Rubinstein (1981), for each number of cases.

        With it comes each row's chance of being a case, given 1, 2, … cases up to that row.
        """
        log_sum, shares = np.zeros((len(theta), self.cases.max() + 1, len(self.cases))), []
        log_sum[:, 1:] = _NEVER
        for i, eta in enumerate(self._eta(theta).swapaxes(0, 1)):
            top = min(i + 1, self.cases.max())
            taken, passed = log_sum[:, :top] + eta[:, None], log_sum[:, 1 : top + 1]
            shares.append(special.expit(taken - passed))
            np.logaddexp(taken, passed, out=passed)
        return log_sum, shares

    def _backward(self, shares: list[Array]) -> Iterator[Array]:
        """From the last row: the chance that it is the first, the second, … of the cases."""
        at_end = np.arange(self.cases.max() + 1)[:, None] == self.cases
        left = np.tile(at_end.astype(float), (len(shares[0]), 1, 1))
        for share in shares[::-1]:
            top = share.shape[1]
            taken = left[:, 1 : top + 1] * share
            left[:, 1 : top + 1] -= taken
            left[:, :top] += taken
            yield taken

    def _of_one_case(self, theta: Array) -> tuple[Array, Array, Array]:
        """The usual design, in which the choice is a multinomial one: four times as quick."""
        eta = self._eta(theta)
        top = eta.max(axis=1)
        chance = np.exp(np.subtract(eta, top[:, None], out=eta), out=eta)
        total = chance.sum(axis=1)
        chance /= total[:, None]
        weighted = chance[:, None] * self.x
        means, flat = weighted.sum(axis=2), self.x.reshape(len(self.x), -1)
        variance = weighted.reshape(len(theta), *flat.shape) @ flat.T - means @ means.mT
        return (top + np.log(total)).sum(axis=1), means.sum(axis=2), variance


def _gaps(columns: Array, strata: Rows) -> Array:
    """Each row less one row of its stratum."""
    member = np.zeros(strata.max() + 1, dtype=int)
    member[strata] = np.arange(len(strata))
    return columns - columns[member[strata]]


def _centred(columns: Array, strata: Rows) -> Array:
    """Each column less its strata's means. Where it is constant in one, that is exactly 0."""
    gaps = _gaps(columns, strata)
    sums = np.array([np.bincount(strata, column) for column in gaps.T]).T
    return gaps - sums[strata] / np.bincount(strata)[strata, None]


def _axes(information: Array) -> tuple[Array, Array]:
    """The directions in which no information is left, and the others."""
    values, axes = np.linalg.eigh(information)
    return axes[:, values < UNIT_ROUNDING], axes[:, values >= UNIT_ROUNDING]
