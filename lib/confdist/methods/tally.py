"""Where an observed r falls among the values of r that its constrained estimate θ̂_ψ gives.

Few data sets drawn at θ̂_ψ land in the tail beyond the observed one, and each costs two fits. So
half are drawn at the estimate θ̂, where about every second one does. Weights of at most 2 undo that
choice: this is importance sampling from a defensive mixture (Hesterberg, 1995).
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, ndtr

from confdist._numerics.arrays import Array, Mask, Rows, blocks, distinct
from confdist._numerics.balanced import Balanced
from confdist._numerics.tolerances import NEGLIGIBLE
from confdist.core.special_cases import normal_score
from confdist.likelihood.profile import Profile
from confdist.methods.record import Options
from confdist.tuning import MIN_TAIL_DRAWS, USUAL_SCORE

#: A refit is quick if observations × parameters is under this.
_QUICK = 50
#: With this many observations r is often normal, and this few draws can show that.
_LONG, _FEWEST = 200, 16
#: So many standard errors from an estimate, a first-order guess is no start for a constrained fit.
_FAR = 6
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
        #: Rows: the weight below the observed r, tied with it and above it; the same with each
        #: weight squared; and the weighted sums of r and of r².
        self.sums = np.zeros((8, len(cases.r)))
        #: The squared distances of r from the value that a normal estimate would give it.
        self._departures = np.zeros(len(cases.r))
        self.drawn, self.failed = np.zeros((2, len(cases.r)), dtype=int)
        #: A coverage study asks only about tails near 2.5%, and seldom, so it draws at θ̂_ψ alone.
        self._mixed = options.critical is None

    def sum_outcomes(self, rows: Rows) -> Rows:
        """A subclass may `add` every outcome of some cases. It returns those that need draws."""
        return rows

    def draw_enough(self, rows: Rows, rng: Generator | None = None) -> Iterator[int]:
        """Draw until each score is as precise as `simulations` plain draws make a 95% limit's.

        The first stage has every draw if refits are quick, and fewer as they slow. It takes a
        quarter of them to be sure of seeing a tail's heavy weights. Each stage's size is yielded.
        """
        most, model = self.options.simulations, self.model
        quick = most * _QUICK // (model.cost * len(model.y) * len(model.start))
        first = max(quick, most // 4 if len(model.y) < _LONG else _FEWEST)
        for total in np.unique(np.clip([first, most // 4, most // 2, most], first, most)):
            if not rows.size:
                return
            self.draw(rows, size := total - self.drawn[rows[0]], rng)
            yield size
            allowed = plain_error(np.fmax(np.abs(self.scores()), USUAL_SCORE), most)
            rows = rows[(self.errors() > allowed * (total >= most // 4))[rows]]

    def draw(self, rows: Rows, size: int, rng: Generator | None = None) -> None:
        """Add about `size` draws to each chosen case. Without `rng` they are fixed and balanced."""
        width = len(self.model.y) + len(self.model.start)
        # Draws come in fours: at θ̂_ψ and at θ̂, each with its mirror image.
        for block in blocks(-(-size // 4), 4 * len(rows) * width) if rows.size else ():
            count = 2 * (block.stop - block.start)
            owner, y = np.tile(rows, 2).repeat(count), self._simulate(rows, count, rng)
            self.drawn[rows] += 2 * count
            if not self._mixed:
                self.add(owner, y, np.ones(len(y)))
                continue
            cases = self.cases.take(owner)
            held, top = (self.model.evaluate(at, y)[0] for at in (cases.theta, cases.estimate))
            r = self.add(owner, y, 2 * expit(np.nan_to_num(held - top, nan=np.inf)))
            np.add.at(self._departures, owner, (r - (top - held) / cases.r - cases.r / 2) ** 2)

    def _simulate(self, rows: Rows, count: int, rng: Generator | None) -> Array:
        """So many data sets at each case's θ̂_ψ, and then as many at each one's θ̂."""
        model, theta = self.model, self.cases.theta[rows]
        sources = np.vstack([theta, self.cases.estimate[rows] if self._mixed else theta])
        if rng:
            return model.simulate(sources.repeat(count, axis=0), len(sources) * count, rng)
        seeds = self.drawn[rows[0]] + np.repeat([0, 1], len(rows))
        streams = (Balanced(count, len(model.y), seed) for seed in seeds)
        return np.vstack([model.simulate(at[None], count, next(streams)) for at in sources])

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
        sides = weight * np.array([(gap < 0) & ~tied, tied, (gap > 0) & ~tied])
        terms = [*sides, *sides**2, weight * r, weight * r**2]
        self.sums += [np.bincount(owner, term, len(self.drawn)) for term in terms]
        self.failed += np.bincount(owner[failed], minlength=len(self.failed))
        return r

    def roots(self, y: Array, cases: Cases) -> Array:
        """r for each data set, at its own case's ψ."""
        model, r = self.model, np.empty(len(y))
        for block in blocks(len(y), len(model.y) + len(model.start) ** 2):
            data, psi, start = y[block], cases.psi[block], cases.start[block]
            rows, copies = distinct(data)  # Cases share their draws at θ̂.
            mle = model.fit(data[rows], start[rows]).take(copies)
            refits = Profile(model, data, mle, self.interest, start)
            far = np.abs(refits.estimate - psi) > _FAR * refits.se
            guess = np.where(far[:, None], start, refits.first_guess(psi))
            # Other branches would cost ten times as much, and leaving them errs on the safe side.
            r[block] = refits.at(psi, guess, local=True).r
        return r

    def tail_score(self, log_chances: Array) -> Array:
        return mid_p_score(log_chances)

    def scores(self) -> Array:
        """The normal score of each case's tail. Among draws, the data count as one more."""
        below, tied, above, *_, total, squares = self.sums
        sampled, weight, r = self.drawn > 0, below + tied + above, self.cases.r
        own = sampled * 2 * expit(self._mixed * r**2 / -2)
        z = self.tail_score(np.log(np.array([below, tied + own, above]) / (weight + own)))
        mean, (tail, tail_squares) = total / weight, self._smaller_tail()
        normal = (mean - r) / np.sqrt(np.maximum(squares / weight - mean**2, 1))
        thin = sampled & ~(tail**2 / tail_squares >= MIN_TAIL_DRAWS) & (np.abs(normal) > np.abs(z))
        z = np.where(np.isinf(z) | thin | (weight == 0), normal, z)
        return np.where(self._is_normal(), -r, z)

    def errors(self) -> Array:
        """The standard deviation of each score over other draws, if they were not balanced."""
        tail, tail_squares = self._smaller_tail()
        # So many plain draws would give the tail the same variance.
        worth = (self.drawn - tail) * tail / (tail_squares - tail**2 / self.drawn)
        errors = plain_error(self.scores(), np.where(worth > 0, worth, self.drawn))
        return np.where((self.drawn == 0) | self._is_normal(), 0, errors)

    def _smaller_tail(self) -> Array:
        """Rows: its weight, and the sum of its squared weights. Every tie is in it."""
        below, tied, above = self.sums[:6].reshape(2, 3, -1).swapaxes(0, 1)
        return np.where(below[0] < above[0], below, above) + tied

    def _is_normal(self) -> Mask:
        """Where r behaves so like a normal estimate's that counting draws would only add noise.

        A normal estimate's r is linear in the log ratio of the likelihoods at θ̂ and θ̂_ψ.
        """
        noise = plain_error(USUAL_SCORE, self.options.simulations)
        near = self._departures < noise**2 * self.drawn
        return near & (self._mixed and not self.options.continuity)


def plain_error(z: Array | float, draws: Array | float) -> Array:
    """The binomial error of a tail among so many plain draws, on the scale of its score."""
    z = np.clip(z, -NEGLIGIBLE, NEGLIGIBLE)
    return np.sqrt(2 * np.pi * np.exp(z**2) * ndtr(z) * ndtr(-z) / draws)


def mid_p_score(log_chances: Array) -> Array:
    """The normal score of Lancaster's (1961) mid-p value, from log P(T <, = and > t)."""
    below, tied, above = log_chances
    half = tied - np.log(2)
    return normal_score(np.logaddexp(above, half), np.logaddexp(below, half))
