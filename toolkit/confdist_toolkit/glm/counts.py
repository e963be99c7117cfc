"""What is exact in binomial and Poisson regression: laws, lattices and lists of outcomes."""

from abc import abstractmethod
from functools import partial

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.tolerances import UNIT_ROUNDING
from confdist.likelihood.interest import Interest, Linear
from confdist_toolkit._numerics import conditioning
from confdist_toolkit._numerics.conditioning import ZERO, Measures
from confdist_toolkit._numerics.outcomes import likely_counts, likely_top
from confdist_toolkit.calibration import ENOUGH_OUTCOMES
from confdist_toolkit.extensions.exact import ExactLaw
from confdist_toolkit.glm.families import Family, Regression


class Additive(Family):
    """Counts that add up: the total of like ones is of the same family."""

    discrete = True

    @abstractmethod
    def measures(self, offset: Array) -> Measures:
        """The counts' measures, apart from what the coefficients add."""

    @abstractmethod
    def total_chances(self, y: Array, size: float, eta: Array) -> Array:
        """Rows: log P(Y < y), log P(Y = y) and log P(Y > y), for a count of a `Measures`."""


class CountRegression(Regression):
    """Binomial or Poisson regression, whose log-likelihood is concave."""

    family: Additive
    flat_is_proper, multimodal = True, False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.natural = self.family.link.name == self.family.natural_link

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        if not isinstance(interest, Linear):
            return None
        columns, offset = self.data.columns, self.predictor.offset
        contrast = contrast_of(interest, self.predictor.design, columns)
        return exact_law(self.family, columns, offset, contrast, interest, y)

    def lattice_step(self, interest: Interest) -> float:
        if not (self.natural and isinstance(interest, Linear)):
            return super().lattice_step(interest)
        columns = self.data.columns
        return lattice_step(columns, contrast_of(interest, self.predictor.design, columns))

    def outcomes(self, theta: Array, most: int) -> tuple[Array, Array] | None:
        """Only the total of like rows bears on the likelihood, so one data set stands for each."""
        each = self.family.measures(self.predictor.offset)
        order, starts, measures = each.merged(self.data.columns)
        first = order[starts]
        eta = self.predictor(theta.reshape(1, -1))[0]
        means = np.add.reduceat(self.family._mean(eta)[order], starts)
        eta = (eta - self.predictor.offset)[first] + measures.offset

        def chances(counts: Array, i: int) -> Array:
            return self.family.total_chances(counts, measures.size[i], eta[i])

        if (found := likely_counts(means, chances, most, measures.most)) is None:
            return None
        group = np.searchsorted(starts, np.arange(len(order)), "right") - 1
        room = np.minimum(each.most[order], likely_top(means)[group])
        before = np.cumsum(room) - room
        y = np.clip(found[0][:, group] - (before - before[starts][group]), 0, room)
        return y[:, np.argsort(order)], found[1]


def contrast_of(interest: Linear, design: Array, columns: Array) -> Array:
    """The interest's weights on the coefficients of the user's `columns`."""
    contrast = design @ np.linalg.solve(design.T @ design, interest.top[:-1]) @ columns
    # A weight over its column's length is its share of the interest's standard error, roughly.
    lengths = np.linalg.norm(columns, axis=0)
    shares = np.abs(contrast) / np.where(lengths > 0, lengths, np.inf)
    return np.where(shares > UNIT_ROUNDING * shares.max(), contrast, 0)


def lattice_step(columns: Array, contrast: Array) -> float:
    """The spacing of the contrast's statistic, which is any of its columns over its weight."""
    steps = [
        conditioning.common_step(column - column[0] if np.ptp(column) else column) / abs(c)
        for column, c in zip(map(conditioning.in_steps, columns.T), contrast, strict=True)
        if c
    ]
    if not max(steps):
        raise ValueError(
            "The covariate's values are not multiples of one step, so it needs no continuity "
            "correction. Leave continuity out."
        )
    return max(steps)


def exact_law(
    family: Additive, columns: Array, offset: Array, contrast: Array, interest: Linear, y: Array
) -> ExactLaw | None:
    """The law of one total if the interest decides it, or else the conditional law."""
    order, starts, measures = family.measures(offset).merged(columns)
    if len(starts) > conditioning.MAX_ROWS:
        return None
    columns, y = columns[order[starts]], np.add.reduceat(y[:, order], starts, axis=1)
    pivot = np.argmax(np.abs(contrast))
    statistic = columns[:, pivot] / contrast[pivot]
    nuisance = columns - np.outer(statistic, contrast)
    nuisance[np.abs(nuisance) < ZERO * np.abs(columns).max(axis=0)] = 0
    # Rounding must not decide the default. So a rounded copy of a grid is that grid, and any other
    # column is continuous, even if it was recorded to so few decimals that it has a law.
    grids, gridded = zip(*map(conditioning.on_grid, [*nuisance.T, statistic]), strict=True)
    nuisance = np.column_stack(grids[:-1])
    echelon, statistic = conditioning.eliminate(nuisance, conditioning.in_steps(statistic))

    rows = np.flatnonzero(statistic)
    if len(rows) == 1 and not echelon[rows].any():
        i = rows[0]
        chances = partial(family.total_chances, y[:, i], measures.size[i])
        return ExactLaw.linear(
            interest, 1 / statistic[i], lambda x: chances(measures.offset[i] + x)
        )
    if family.link.name != family.natural_link or not rows.size:
        return None
    law = conditioning.conditional_law(measures, nuisance, echelon, statistic, y)
    if law is None:
        return None
    only_strata = np.count_nonzero(echelon, axis=1).max() <= 1
    fine = all(gridded) & (law.sizes >= (1 if only_strata else ENOUGH_OUTCOMES))
    return ExactLaw(lambda psi: law.log_chances(interest.level(psi)), fine)
