"""The parametric bootstrap of r at the constrained estimate.

H(ψ) is the mid-p share of data sets drawn at θ̂_ψ whose r exceeds the one observed. That is third
order in regular models (DiCiccio, Martin and Stern, 2001; Lee and Young, 2005), and needs neither a
finite estimate nor an interior one.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from confdist._numerics.arrays import Array, Rows, blocks, distinct
from confdist._numerics.balanced import Balanced
from confdist._numerics.newton import Status
from confdist._numerics.tolerances import CERTAIN, NEGLIGIBLE
from confdist.core.special_cases import normal_score
from confdist.likelihood.curve import Curve, ScoreTable, never
from confdist.likelihood.profile import Profile
from confdist.likelihood.repairs import Nodes
from confdist.likelihood.working import BreakdownError
from confdist.methods.record import Method, Options
from confdist.progress import progress
from confdist.tuning import MAX_SIMULATED_SCORE, MIN_TAIL_DRAWS

#: A node is simulated once r has moved this far: less for sums, which are cheap and uneven.
_SPACING = {"summed": 0.3, "drawn": 0.75}
#: Once r has less than this still to move, the score is held where it is.
_STILL = 0.02
#: A node within this many standard errors of the estimate is at it.
_CENTRAL = 1e-6
#: In a coverage study, draws come in stages of these sizes. They stop once a tail is so many
#: standard errors from its nominal size.
_STAGES, _CLEAR = (24, 76, 300), 3.0
#: So many values tell one block of a study from another.
_SEED_VALUES = 1000
#: Two values of r are tied if their log-likelihood ratios differ by less than this, or than noise.
_TIE = 1e-6


class Cases(NamedTuple):
    """Values of ψ to test, each with its observed r, constrained estimate and a regular start."""

    psi: Array
    r: Array
    theta: Array
    start: Array

    def take(self, rows: Rows) -> Cases:
        return Cases(*(part[rows] for part in self))


class Tally:
    """Where each case's observed r falls among the values of r that its estimate θ̂_ψ gives."""

    #: Values of r this close count as tied.
    margin = 0.0

    def __init__(self, profile: Profile, cases: Cases, options: Options) -> None:
        self.interest, self.model = profile.interest, profile.model
        self.cases, self.options = cases, options
        #: Rows: the weight below the observed r, tied with it and above it; then Σ r and Σ r².
        self.sums = np.zeros((5, len(cases.r)))
        self.drawn, self.failed = np.zeros((2, len(cases.r)), dtype=int)

    def sum_outcomes(self, rows: Rows) -> Rows:
        """A subclass may `add` every outcome of some cases. It returns those that need draws."""
        return rows

    def draw(self, rows: Rows, size: int, rng: np.random.Generator | None = None) -> None:
        """Add `size` draws for each chosen case. Without `rng` they are fixed, and balanced."""
        owners, width = np.repeat(rows, size), len(self.model.y)
        # Blocks of whole pairs keep each draw with its mirror image.
        for pairs in blocks(-(-len(owners) // 2), 2 * (width + len(self.model.start))):
            owner = owners[2 * pairs.start : 2 * pairs.stop]
            theta = self.cases.theta[owner if len(rows) > 1 else rows]
            source = rng or Balanced(len(owner), width, pairs.start)
            self.add(owner, self.model.simulate(theta, len(owner), source), np.ones(len(owner)))
        self.drawn[rows] += size

    def add(self, owner: Rows, y: Array, weight: Array) -> None:
        """Count data sets, each for the case that is its `owner`."""
        rows = copies = np.arange(len(y))
        if self.model.discrete:  # Counts repeat, so each distinct data set is fitted once.
            rows, copies = distinct(np.column_stack([y, self.cases.psi[owner]]))
        observed, r = self.cases.r[owner], self.roots(y[rows], self.cases.take(owner[rows]))[copies]
        failed = ~np.isfinite(r)
        r, weight = np.where(failed, 0, r), np.where(failed, 0, weight)
        gap = (r * np.abs(r) - observed * np.abs(observed)) / 2
        tied = np.abs(gap) <= max(_TIE, self.model.resolution)
        tied |= np.abs(r - observed) < self.margin
        terms = np.array([(gap < 0) & ~tied, tied, (gap > 0) & ~tied, r, r**2])
        for total, term in zip(self.sums, terms, strict=True):
            total += np.bincount(owner, weight * term, len(total))
        self.failed += np.bincount(owner[failed], minlength=len(self.failed))

    def roots(self, y: Array, cases: Cases) -> Array:
        """r for each data set, at its own case's ψ."""
        model, r = self.model, np.empty(len(y))
        for block in blocks(len(y), len(model.y) + len(model.start) ** 2):
            data, start = y[block], cases.start[block]
            refits = Profile(model, data, model.fit(data, start), self.interest, start)
            # Other branches would cost ten times as much, and leaving them errs on the safe side.
            r[block] = refits.at(cases.psi[block], local=True).r
        return r

    def tail_score(self, log_chances: Array) -> Array:
        return mid_p_score(log_chances)

    def scores(self) -> Array:
        """The normal score of each case's tail. Among draws, the data count as one more."""
        below, tied, above, total, squares = self.sums
        sampled, weight = self.drawn > 0, below + tied + above
        z = self.tail_score(np.log(np.array([below, tied + sampled, above]) / (weight + sampled)))
        mean = total / weight
        normal = (mean - self.cases.r) / np.sqrt(np.maximum(squares / weight - mean**2, 1))
        thin = np.minimum(below, above) + tied < MIN_TAIL_DRAWS * sampled
        thin &= np.abs(normal) > np.abs(z)
        return np.where(np.isinf(z) | thin | (weight == 0), normal, z)


def mid_p_score(log_chances: Array) -> Array:
    """The normal score of Lancaster's (1961) mid-p value, from log P(T <, = and > t)."""
    below, tied, above = log_chances
    half = tied - np.log(2)
    return normal_score(np.logaddexp(above, half), np.logaddexp(below, half))


class Simulated(Curve):
    """The bootstrap's score at the nodes of r's table, joined by a monotone cubic.

    It is simulated at about ten values of ψ, with the same random numbers at each. Past a score of
    `MAX_SIMULATED_SCORE` the last correction to r is kept, and once |r| passes 8 + √p, H is level.
    Draws that cannot be fitted are counted in the notes.
    """

    _spacing = 0.2

    def __init__(self, profile: Profile, options: Options, kind: type[Tally] = Tally) -> None:
        from scipy.interpolate import PchipInterpolator

        super().__init__(profile, method="simulated")
        self._whole: ScoreTable | None = None
        # With p parameters, the centre of r can lie some √p from 0.
        nodes = self._with_every_piece(NEGLIGIBLE + np.sqrt(len(profile.model.start))).nodes.copy()
        psi = self._chart.forward(nodes["u"])
        tally = kind(profile, Cases(psi, nodes["r"], nodes["theta"], nodes["start"]), options)
        nodes["correction"] = self._corrections(nodes, tally)
        self._whole = self._from_nodes(nodes)
        # A dip in simulated scores is noise, and no turn to report.
        nodes["correction"] = -nodes["r"] - self._whole.raw
        self._cubic = PchipInterpolator(nodes["u"], self._whole.raw.clip(-CERTAIN, CERTAIN))
        self._draws = options.simulations if tally.drawn.any() else math.inf
        failures = [f"{tally.failed.sum()} of the simulated data sets had no fit."]
        self.notes = (*options.notes, *failures * bool(tally.failed.any()))

    def table(self, enough: Callable[[ScoreTable, int], bool] = never) -> ScoreTable:
        return super().table(enough) if self._whole is None else self._whole

    def _corrections(self, nodes: Nodes, tally: Tally) -> Array:
        """Simulate outwards at the nodes that matter, and interpolate by how far r has moved."""
        r, found = nodes["r"], np.full(len(nodes), np.nan)
        moved = np.append(0, np.abs(np.diff(r.clip(-CERTAIN, CERTAIN))).cumsum())
        possible = np.flatnonzero(np.isfinite(r))
        # Both sides set out from a node at the estimate, so that neither is favoured.
        away = (nodes["u"][possible] - self.profile.axis.origin) / self.profile.axis.step
        likely = np.unique(moved[np.abs(r) < MAX_SIMULATED_SCORE] // _SPACING["drawn"]).size
        with progress(likely, "point", "simulating") as bar:
            for outwards in possible[away < _CENTRAL][::-1], possible[away > -_CENTRAL]:
                last, end = None, moved[outwards[-1:]]
                for node in outwards:
                    if last is not None:
                        if abs(end - moved[last]) < _STILL:
                            found[node] = found[last] + r[last] - r[node]
                            continue
                        spacing = _SPACING["drawn" if tally.drawn[last] else "summed"]
                        due = abs(moved[node] - moved[last]) > spacing
                        due |= abs(end - moved[node]) < _STILL
                        if not due or abs(r[node] + found[last]) > MAX_SIMULATED_SCORE:
                            continue
                    # The same random numbers at each node keep H smooth and repeatable.
                    tally.draw(tally.sum_outcomes(np.array([node])), tally.options.simulations)
                    found[node], last = -r[node] - tally.scores()[node], node
                    bar.update(1)
        if not (known := np.isfinite(found)).any():
            raise BreakdownError("No simulated data set could be fitted. Check the model's bounds.")
        return np.interp(moved, moved[known], found[known])

    def _between(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        return self._cubic(u)

    def _score_error(self, x: Array) -> Array:
        """The binomial error of a tail, on the scale of its score."""
        z = self._score(x).clip(-MAX_SIMULATED_SCORE, MAX_SIMULATED_SCORE)
        return np.sqrt(2 * np.pi * np.exp(z**2) * ndtr(z) * ndtr(-z) / self._draws)


def simulated_scores(
    profile: Profile, psi: Array, options: Options, kind: type[Tally] = Tally
) -> Array:
    """The bootstrap's score at ψ for each data set of a coverage study."""
    point = profile.shared(psi)
    theta, found = point.optimum.theta, -point.r
    regular = (point.optimum.status == Status.REGULAR)[:, None]
    start = np.where(regular, theta, profile.nearest_fallback(psi))
    cases = Cases(np.broadcast_to(psi, found.shape), point.r, theta, start)
    if not (rows := np.flatnonzero(np.isfinite(point.r))).size:
        return found
    y = np.broadcast_to(profile.y, (len(found), profile.y.shape[1]))
    unique, copies = distinct(np.column_stack([y, cases.psi])[rows])
    tally = kind(profile, cases.take(rows[unique]), options)
    undecided = tally.sum_outcomes(np.arange(len(unique)))
    # Each block of a study draws afresh, so that simulation errors average out. Its seed is the
    # ranks of its first values, which do not rest on their last digits.
    rng = np.random.default_rng(profile.y.ravel()[:_SEED_VALUES].argsort(kind="stable"))
    if options.critical is None:
        tally.draw(undecided, options.simulations, rng)
    else:
        for size in _STAGES:
            tally.draw(undecided, size, rng)
            below, tied, above = tally.sums[:3, undecided]
            tail = np.minimum(below, above) + tied / (2 - options.continuity)
            nominal = ndtr(-options.critical) * tally.drawn[undecided]
            undecided = undecided[np.abs(tail - nominal) < _CLEAR * np.sqrt(nominal) + 1]
    found[rows] = tally.scores()[copies]
    return found


SIMULATED = Method("simulated", Simulated, simulated_scores)
