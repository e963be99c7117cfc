"""Where an observed r falls among the values of r that its constrained estimate θ̂_ψ gives.

Few data sets drawn at θ̂_ψ land in the tail beyond the observed one, and each costs two fits. So
half are drawn at the estimate θ̂, where about every second one does. Weights of at most 2 undo that
choice: this is importance sampling from a defensive mixture (Hesterberg, 1995).
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr

from confdist._numerics.arrays import Array, Rows, blocks, distinct
from confdist._numerics.balanced import Balanced
from confdist.core.special_cases import normal_score
from confdist.likelihood.profile import Profile
from confdist.methods.record import Options
from confdist.tuning import MIN_TAIL_DRAWS, USUAL_SCORE

#: Draws come in stages, which add these shares of `simulations`.
_STAGES = (1 / 8, 1 / 8, 1 / 4, 1 / 2)
#: With long data sets, the first stage has about this many values, in at least this many draws.
_FIRST_VALUES, _FEWEST = 100_000, 16
#: Two values of r are tied if their log-likelihood ratios differ by less than this, or than noise.
_TIE = 1e-6


class Cases(NamedTuple):
    """Values of ψ to test, each with its observed r, θ̂_ψ, θ̂ and a regular start for fits."""

    psi: Array
    r: Array
    theta: Array
    estimate: Array
    start: Array

    def take(self, rows: Rows) -> Cases:
        return Cases(*(part[rows] for part in self))


class Tally:
    """Running sums over the data sets that have been drawn or listed for each case."""

    #: Values of r this close count as tied.
    margin = 0.0

    def __init__(self, profile: Profile, cases: Cases, options: Options) -> None:
        self.interest, self.model = profile.interest, profile.model
        self.cases, self.options = cases, options
        #: Rows: the weight below the observed r, tied with it and above it; then Σ r and Σ r².
        self.sums = np.zeros((5, len(cases.r)))
        #: The same three weights, each squared before it is added.
        self._squares = np.zeros((3, len(cases.r)))
        #: The squared distances of r from the value that a normal estimate would give it.
        self._departures = np.zeros(len(cases.r))
        self.drawn, self.failed = np.zeros((2, len(cases.r)), dtype=int)
        #: A coverage study asks only about tails near 2.5%, and seldom, so it draws at θ̂_ψ alone.
        self._mixed = options.critical is None

    def sum_outcomes(self, rows: Rows) -> Rows:
        """A subclass may `add` every outcome of some cases. It returns those that need draws."""
        return rows

    def draw_enough(self, rows: Rows, rng: np.random.Generator | None = None) -> None:
        """Draw until each score is as precise as `simulations` plain draws make a 95% limit's."""
        most = self.options.simulations
        first = min(_STAGES[0] * most, max(_FIRST_VALUES / len(self.model.y), _FEWEST))
        for size in first, *(most * np.array(_STAGES[1:])):
            if rows.size:
                self.draw(rows, int(size), rng)
                allowed = plain_error(np.fmax(np.abs(self.scores()), USUAL_SCORE), most)
                rows = rows[(self.errors() > allowed)[rows]]

    def draw(self, rows: Rows, size: int, rng: np.random.Generator | None = None) -> None:
        """Add about `size` draws to each chosen case. Without `rng` they are fixed and balanced."""
        model, cases, width = self.model, self.cases, len(self.model.y)
        sources = np.vstack(
            [cases.theta[rows], (cases.estimate if self._mixed else cases.theta)[rows]]
        )
        # Blocks of whole pairs keep each draw with its mirror image.
        for pairs in blocks(-(-size // 4), 2 * len(sources) * (width + len(model.start))):
            count, seed = 2 * (pairs.stop - pairs.start), self.drawn[rows].max(initial=0)
            owner, weight = np.tile(rows, 2).repeat(count), np.ones(len(sources) * count)
            if rng:
                y = model.simulate(sources.repeat(count, axis=0), len(owner), rng)
            else:
                streams = [Balanced(count, width, seed + half) for half in (0, 1) for _ in rows]
                y = np.vstack(
                    [
                        model.simulate(at[None], count, stream)
                        for at, stream in zip(sources, streams, strict=True)
                    ]
                )
            if self._mixed:
                log_ratio = (
                    model.evaluate(cases.estimate[owner], y)[0]
                    - model.evaluate(cases.theta[owner], y)[0]
                )
                weight = 2 * expit(-np.nan_to_num(log_ratio, nan=-np.inf))
            r = self.add(owner, y, weight)
            if self._mixed:
                normal_r = log_ratio / cases.r[owner] + cases.r[owner] / 2
                np.add.at(self._departures, owner, (r - normal_r) ** 2)
            self.drawn[rows] += 2 * count

    def add(self, owner: Rows, y: Array, weight: Array) -> Array:
        """Count data sets, each for the case that is its `owner`, and return their r."""
        rows = copies = np.arange(len(y))
        if self.model.discrete:  # Counts repeat, so each distinct data set is fitted once.
            rows, copies = distinct(np.column_stack([y, self.cases.psi[owner]]))
        observed, r = self.cases.r[owner], self.roots(y[rows], self.cases.take(owner[rows]))[copies]
        failed = ~np.isfinite(r)
        r, weight = np.where(failed, 0, r), np.where(failed, 0, weight)
        gap = (r * np.abs(r) - observed * np.abs(observed)) / 2
        tied = np.abs(gap) <= max(_TIE, self.model.resolution)
        tied |= np.abs(r - observed) < self.margin
        terms = weight * np.array([(gap < 0) & ~tied, tied, (gap > 0) & ~tied, r, r**2])
        for total, term in zip(
            [*self.sums, *self._squares], [*terms, *terms[:3] ** 2], strict=True
        ):
            total += np.bincount(owner, term, len(total))
        self.failed += np.bincount(owner[failed], minlength=len(self.failed))
        return r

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
        sampled, weight, r = self.drawn > 0, below + tied + above, self.cases.r
        own = sampled * 2 * expit(-(r**2) / 2 * self._mixed)
        z = self.tail_score(np.log(np.array([below, tied + own, above]) / (weight + own)))
        mean = total / weight
        normal = (mean - r) / np.sqrt(np.maximum(squares / weight - mean**2, 1))
        tail, tail_squares = self._smaller_tail()
        thin = (
            sampled
            & ~(tail**2 >= MIN_TAIL_DRAWS * tail_squares + 1e-300)
            & (np.abs(normal) > np.abs(z))
        )
        z = np.where(np.isinf(z) | thin | (weight == 0), normal, z)
        return np.where(self._is_normal(), -r, z)

    def errors(self) -> Array:
        """The standard deviation of each score over other draws."""
        tail, tail_squares = self._smaller_tail()
        effective = (self.drawn - tail) * tail / (tail_squares - tail**2 / self.drawn)
        errors = plain_error(self.scores(), np.where(effective > 0, effective, self.drawn))
        return np.where((self.drawn == 0) | self._is_normal(), 0, errors)

    def _smaller_tail(self) -> tuple[Array, Array]:
        """Its weight and the sum of its squared weights, with every tie."""
        side = np.where(self.sums[0] < self.sums[2], 0, 2), np.arange(len(self.drawn))
        return self.sums[side] + self.sums[1], self._squares[side] + self._squares[1]

    def _is_normal(self) -> Array:
        """Where the draws' r is so near a normal estimate's that counting would only add noise.

        For a normal estimate, r is linear in the log ratio of the likelihoods at θ̂ and θ̂_ψ.
        """
        least = plain_error(USUAL_SCORE, self.options.simulations)
        near = self._departures < least**2 * self.drawn
        return near & self._mixed & (not self.options.continuity)


def plain_error(z: Array | float, draws: Array | float) -> Array:
    """The binomial error of a tail among so many plain draws, on the scale of its score."""
    z = np.clip(z, -8, 8)
    return np.sqrt(2 * np.pi * np.exp(z**2) * ndtr(z) * ndtr(-z) / draws)


def mid_p_score(log_chances: Array) -> Array:
    """The normal score of Lancaster's (1961) mid-p value, from log P(T <, = and > t)."""
    below, tied, above = log_chances
    half = tied - np.log(2)
    return normal_score(np.logaddexp(above, half), np.logaddexp(below, half))
