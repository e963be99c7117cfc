"""The model of one or two binomial samples, whose risks may be 0 or 1."""

from dataclasses import replace
from functools import partial

import numpy as np

from confdist._numerics.arrays import BLOCK, Array, Mask, distinct
from confdist._numerics.newton import Optimum
from confdist.inputs.checks import check_choice
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Curved, Interest, Linear, Ratio
from confdist.likelihood.probing import evident_bounds
from confdist_toolkit import risks
from confdist_toolkit._numerics.lattice import LatticeLaw, Support, convolve
from confdist_toolkit._numerics.outcomes import binomial_chances, likely_counts, log_choose
from confdist_toolkit.cells import Cells
from confdist_toolkit.direct import only
from confdist_toolkit.extensions.exact import ExactLaw
from confdist_toolkit.risks import INSIDE

#: Tables with more possible counts than this in all are left to r*, whose error is then negligible.
MAX_COUNTS = 50_000


class Binomials(Cells):
    """The cells are each sample's successes and failures. θ is the risks, each rescaled."""

    edge_values = (0.0, 1.0)
    flat_is_proper = prefers_exact = True

    def __init__(self, successes: Array, trials: Array, names: tuple[str, ...]) -> None:
        self.trials = trials
        self.y = self._cells(successes[None])[0]
        shrunk = (successes + 0.5) / (trials + 1)
        # A power of 2 keeps probabilities of exactly 0 and 1 exact.
        self.unit = 2.0 ** np.round(np.log2(shrunk * (1 - shrunk) / trials) / 2)
        self.coordinates = Coordinates(names, np.zeros(len(names)), np.diag(self.unit))
        self.start, self.box = shrunk / self.unit, np.outer([0, 1], 1 / self.unit)

    def means(self, theta: Array) -> Array:
        p = theta * self.unit
        return (np.stack([p, 1 - p], axis=2) * self.trials[:, None]).reshape(len(p), -1)

    def jacobian(self, theta: Array) -> Array:
        slopes = np.kron(np.diag(self.trials * self.unit), [[1], [-1]])
        return np.broadcast_to(slopes, (len(theta), *slopes.shape))

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        trials = self.trials.astype(np.int64)
        return self._cells(
            rng.binomial(trials, self._risks(theta), (size, len(trials))).astype(float)
        )

    def outcomes(self, theta: Array, most: int) -> tuple[Array, Array] | None:
        p = self._risks(theta).ravel()
        found = likely_counts(
            self.trials * p,
            lambda k, i: binomial_chances(k, self.trials[i], p[i, None]),
            most,
            self.trials,
        )
        return found and (self._cells(found[0]), found[1])

    def best(self, y: Array) -> Array:
        return (y[:, ::2] / self.trials).clip(INSIDE, 1 - INSIDE) / self.unit

    def best_at(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        return np.broadcast_to(interest.nearest(self.start[None], psi), (max(len(y), len(psi)), 1))

    def on_edge(self, theta: Array, interest: Interest | None) -> Mask:
        return np.abs(theta * self.unit - 0.5).max(axis=1) >= 0.5 - INSIDE

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        for i, trials in enumerate(self.trials):
            if only(interest, i):
                chances = partial(binomial_chances, y[:, 2 * i], trials)
                return ExactLaw.linear(interest, interest.top[i] / self.unit[i], chances)
        return None

    def describe_edge(self, names: str) -> str:
        return f"With no successes or no failures, the estimate of {names} is on a boundary."

    def _cells(self, successes: Array) -> Array:
        return np.stack([successes, self.trials - successes], axis=2).reshape(len(successes), -1)

    def _risks(self, theta: Array) -> Array:
        p = theta * self.unit
        if (np.abs(p - 0.5) > 0.5 + risks.ROUNDING).any():
            raise ValueError("Cannot simulate: a true probability is not between 0 and 1.")
        return p.clip(0, 1)


class TwoBinomials(Binomials):
    """Adds the "difference", "ratio" and "odds_ratio" of two risks."""

    def __init__(self, successes: Array, trials: Array) -> None:
        super().__init__(successes, trials, ("p1", "p2"))
        first, second = np.diag(self.unit) @ np.eye(2, 3)
        self.named: dict[str, Interest] = {
            "difference": Linear("difference", first - second, support=(-1.0, 1.0)),
            "ratio": Ratio("ratio", first, second, (0.0, np.inf)),
            "odds_ratio": OddsRatio("odds_ratio", self._odds_ratio, (0.0, np.inf)),
        }

    def parameter(self, name: str) -> Interest:
        check_choice("parameter", name, [*self.coordinates.names, *self.named])
        return self.named.get(name) or super().parameter(name)

    def bounded(self, interest: Interest) -> Interest:
        """Recognise the odds ratio or its log, or else note which of −1, 0 and 1 are bounds."""
        if isinstance(interest, Linear):
            return super().bounded(interest)
        theta = risks.square_grid(self.start * self.unit).reshape(-1, 2) / self.unit
        values, odds = interest.value(theta), self._odds_ratio(theta)
        if isinstance(interest, Curved) and np.allclose(values, odds, atol=0):
            return OddsRatio(interest.name, interest.function, (0.0, np.inf))
        if isinstance(interest, Curved) and np.allclose(values, np.log(odds)):
            return OddsRatio(interest.name, interest.function)
        # A probed ratio is too rough to be trusted in the corner where it is 0/0.
        values = values[np.abs(theta * self.unit - 0.5).max(axis=1) < 0.5 - risks.ROUNDING**0.5]
        return replace(interest, support=evident_bounds(values))  # type: ignore[type-var]

    def exact_law(self, interest: Interest, y: Array) -> ExactLaw | None:
        if isinstance(interest, OddsRatio):
            law = tables_law(y[:, None])
            return ExactLaw(lambda psi: law.log_chances(interest.chart.inverse(psi)), law.sizes > 0)
        return super().exact_law(interest, y)

    def best_at(self, y: Array, interest: Interest, psi: Array) -> Array | None:
        if isinstance(interest, OddsRatio):
            return risks.best_at_odds_ratio(y, np.exp(interest.chart.inverse(psi))) / self.unit
        if isinstance(interest, Linear):
            line = interest.top - np.outer(interest.outer.inverse(psi), [0, 0, 1])
        elif isinstance(interest, Ratio):
            line = interest.plane(psi)
        else:
            return None
        return risks.best_on_line(y, line / np.append(self.unit, 1)) / self.unit

    def search(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        marks = self.y[::2] / self.trials
        p = risks.best_on_curve(y, lambda p: interest.value(p / self.unit), psi, marks)
        return self.polish(y, p / self.unit, interest, psi)

    def _odds_ratio(self, theta: Array) -> Array:
        p = theta * self.unit
        return p[..., 0] * (1 - p[..., 1]) / (p[..., 1] * (1 - p[..., 0]))


class OddsRatio(Curved):
    """The odds ratio or its log. Either way, its chart is the log odds ratio."""

    def rivals(self, theta: Array, information: Array, edge: Array) -> None:
        """Each level set has one peak."""


def tables_law(y: Array) -> LatticeLaw:
    """The law of the first samples' total, given every table's margins (Cornfield, 1956).

    The axes of `y` are data set, table and cell. The tables' sample sizes are the same in each set.
    """
    first, second = y[0].reshape(-1, 2, 2).sum(axis=2).T[:, :, None]
    margins, totals = y[..., 0] + y[..., 2], y[..., 0].sum(axis=1)
    rows, index = distinct(np.column_stack([margins, totals]))

    def law(observed: float, events: Array) -> Support | None:
        least, most = np.maximum(events - second, 0), np.minimum(events, first)
        if (most - least).sum() > MAX_COUNTS or (most - least).max() * len(most) > BLOCK:
            return None
        a = least + np.arange((most - least).max() + 1)
        ways = log_choose(first, a) + log_choose(second, events - a)
        return convolve(np.where(a <= most, ways, -np.inf), observed - least.sum())

    return LatticeLaw([law(totals[row], margins[row, :, None]) for row in rows], index)
