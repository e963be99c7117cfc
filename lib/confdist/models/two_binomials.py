"""The difference of two binomial probabilities."""

from __future__ import annotations

import numpy as np

from confdist._numerics.arrays import Array, Rows
from confdist._numerics.linalg import pick
from confdist._numerics.newton import Optimum
from confdist._numerics.roots import find_roots
from confdist.checks import check_number
from confdist.distribution import Distribution
from confdist.fits.fit import Fit
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest, Linear
from confdist.models.cells import Cells
from confdist.models.inputs import check_counts

_SIGNS = np.array([[1.0, 0], [-1, 0], [0, 1], [0, -1]])


class TwoBinomials(Cells):
    """The cells are the successes and failures of the first sample, then of the second."""

    edge_values = (0.0, 1.0)
    flat_is_proper = True

    def __init__(self, successes: Array, trials: Array) -> None:
        self.trials = trials
        self.y = np.column_stack([successes, trials - successes]).ravel()
        shrunk = (successes + 0.5) / (trials + 1)
        # A power of 2 keeps probabilities of exactly 0 and 1 exact.
        self._unit = 2.0 ** np.round(np.log2(shrunk * (1 - shrunk) / trials) / 2)
        self.coordinates = Coordinates(("p1", "p2"), np.zeros(2), np.diag(self._unit))
        self.start = shrunk / self._unit
        top = np.append(self._unit * [1, -1], 0)
        self._difference = Linear("difference", top, support=(-1.0, 1.0))

    def parameter(self, name: str) -> Interest:
        return self._difference if name == "difference" else super().parameter(name)

    def means(self, theta: Array) -> Array:
        return np.repeat(self.trials, 2) * ((theta * self._unit) @ _SIGNS.T + [0, 1, 0, 1])

    def jacobian(self, theta: Array) -> Array:
        return np.broadcast_to(_SIGNS * self.trials * self._unit, (len(theta), 4, 2))

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        successes = rng.binomial(self.trials.astype(np.int64), theta * self._unit, (size, 2))
        return np.stack([successes, self.trials - successes], axis=2).reshape(size, 4)

    def fit(self, y: Array, start: Array) -> Optimum:
        return self.polish(y, y[:, ::2] / self.trials / self._unit, (y == 0).any(axis=1))

    def fit_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        if interest is not self._difference:
            return super().fit_at(y, start, interest, psi)
        psi = np.broadcast_to(psi, max(len(y), len(psi)))

        def falling_score(p2: Array, rows: Rows) -> Array:
            p1, counts = np.minimum(p2 + psi[rows], 1), pick(y, rows)
            chances = np.column_stack([p1, 1 - p1, p2, 1 - p2])
            return (np.where(counts > 0, counts / chances, 0) * [-1, 1, -1, 1]).sum(axis=1)

        low, high, rows = np.maximum(-psi, 0), np.minimum(1 - psi, 1), np.arange(len(psi))
        ends = falling_score(low, rows), falling_score(high, rows)
        p2 = find_roots(falling_score, low, high, *ends, ftol=1e-6)
        theta = np.column_stack([np.minimum(p2 + psi, 1), p2]) / self._unit
        return self.polish(y, theta, (p2 == low) | (p2 == high), interest, psi)


def two_binomials(successes1: int, trials1: int, successes2: int, trials2: int) -> Fit:
    """Fit two independent binomials. The interest "difference" is "p1" − "p2".

    >>> import confdist as cd
    >>> cd.two_binomials(33, 59, 31, 68).posterior("difference", prior="flat").interval()
    (-0.07041, 0.2679)
    """
    given = {"successes1": successes1, "trials1": trials1}
    given |= {"successes2": successes2, "trials2": trials2}
    counts = [check_counts(name, np.array([check_number(name, v)])) for name, v in given.items()]
    successes, trials = np.reshape(counts, (2, 2)).T
    if (successes > trials).any() or not trials.all():
        raise ValueError(
            "Each sample needs at least 1 trial, and no more successes than trials. "
            "The order is successes1, trials1, successes2, trials2."
        )
    return Fit(TwoBinomials(successes, trials), "pair of binomial samples")


def binomial_difference(
    successes1: int, trials1: int, successes2: int, trials2: int, method: str | None = None
) -> Distribution:
    """The confidence distribution of the first probability minus the second.

    `method` is "rstar", "r" or "wald". Left out, it is r*, or r if a cell is empty.

    >>> import confdist as cd
    >>> cd.binomial_difference(33, 59, 31, 68, method="wald").interval()
    (-0.06994, 0.2768)
    """
    return two_binomials(successes1, trials1, successes2, trials2).confidence("difference", method)
