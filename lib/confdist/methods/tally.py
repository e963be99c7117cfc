"""Where each observed r falls among the values of r that its constrained estimate gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, blocks, distinct
from confdist._numerics.balanced import Balanced
from confdist.likelihood.profile import Profile
from confdist.methods.mid_p import tail_score

#: A tail with fewer draws in it than this is extended as a normal one.
_FEW = 4
#: Two values of r are tied if their log-likelihood ratios differ by less than this, or than noise.
_TIE = 1e-6
#: With continuity, values of r this close count as tied too, which covers the errors of
#: simulating and smoothing.
_MARGIN = 0.15
#: With continuity, a sum over outcomes is also taken at this many other values of the nuisances.
#: Its score is then cut by this much, for a larger tail that may lie between them.
_RIVALS, _BETWEEN = 12, 0.05


class Cases(NamedTuple):
    """Values of ψ to test, each with its observed r, constrained estimate and a regular start."""

    psi: Array
    r: Array
    theta: Array
    guide: Array

    def take(self, rows: Rows) -> Cases:
        return Cases(*(part[rows] for part in self))


class Tally:
    """Running sums for each case, over all its outcomes or over draws."""

    def __init__(self, profile: Profile, cases: Cases, continuity: bool) -> None:
        self._continuity = continuity
        self._profile, self._model, self._cases = profile, profile.model, cases
        #: Rows: the weight below the observed r, tied with it and above it; then Σ r and Σ r².
        self.sums = np.zeros((5, len(cases.r)))
        #: The size of score that the least favourable nuisances allow.
        self._most = np.full(len(cases.r), np.inf)
        self.drawn, self.failed = np.zeros((2, len(cases.r)), dtype=int)

    def list_outcomes(self, rows: Rows, most: int) -> Rows:
        """Sum over every outcome where they are at most `most`. Return the other rows."""
        listed = self._list(rows, most)
        if self._continuity and listed.any():
            self._try_other_nuisances(rows[listed], most)
        return rows[~listed]

    def draw(self, rows: Rows, size: int, rng: np.random.Generator | None = None) -> None:
        """Add `size` draws for each chosen case. Without `rng` they are fixed, and balanced."""
        owners, width = np.repeat(rows, size), len(self._model.y)
        # Blocks of whole pairs keep each draw with its mirror image.
        for pairs in blocks(-(-len(owners) // 2), 2 * (width + len(self._model.start))):
            owner = owners[2 * pairs.start : 2 * pairs.stop]
            theta = self._cases.theta[owner if len(rows) > 1 else rows]
            source = rng or Balanced(len(owner), width, pairs.start)
            self._add(owner, self._model.simulate(theta, len(owner), source), np.ones(len(owner)))
        self.drawn[rows] += size

    def scores(self) -> Array:
        """The normal score of each case's tail. Among draws, the data count as one more."""
        below, tied, above, total, squares = self.sums
        sampled, weight = self.drawn > 0, below + tied + above
        z = tail_score(
            np.log(np.array([below, tied + sampled, above]) / (weight + sampled)), self._continuity
        )
        mean = total / weight
        normal = (mean - self._cases.r) / np.sqrt(np.maximum(squares / weight - mean**2, 1))
        thin = (np.minimum(below, above) + tied < _FEW * sampled) & (np.abs(normal) > np.abs(z))
        z = np.where(np.isinf(z) | thin | (weight == 0), normal, z)
        return z.clip(-self._most, self._most)

    def _list(self, rows: Rows, most: int) -> Mask:
        for block in blocks(len(rows) * self._model.discrete, most * len(self._model.y)):
            found = {row: self._model.outcomes(self._cases.theta[row], most) for row in rows[block]}
            listed = [(np.full(len(f[1]), row), *f) for row, f in found.items() if f is not None]
            if listed:
                self._add(*map(np.concatenate, zip(*listed, strict=True)))
        return self.sums[:3, rows].sum(axis=0) > 0

    def _try_other_nuisances(self, rows: Rows, most: int) -> None:
        """Take the largest tail over plausible nuisances, as Berger and Boos (1994) do.

        Those are the constrained estimates of a few data sets drawn at the case's own.
        """
        model, owner = self._model, np.repeat(rows, _RIVALS)
        cases = self._cases.take(owner)
        y = model.simulate(cases.theta, len(owner), np.random.default_rng(0))
        fits = model.fit_at(y, cases.guide, self._profile.interest, cases.psi)
        theta = np.where(np.isnan(fits.loglik)[:, None], cases.theta, fits.theta)
        others = Tally(self._profile, cases._replace(theta=theta), True)
        others._list(np.arange(len(owner)), most)
        np.fmin.at(self._most, owner, np.maximum(np.abs(others.scores()) - _BETWEEN, 0))

    def _add(self, owner: Rows, y: Array, weight: Array) -> None:
        observed, r = self._cases.r[owner], self._roots(y, self._cases.take(owner))
        failed = ~np.isfinite(r)
        r, weight = np.where(failed, 0, r), np.where(failed, 0, weight)
        gap = (r * np.abs(r) - observed * np.abs(observed)) / 2
        tied = np.abs(gap) <= max(_TIE, self._model.resolution)
        tied |= np.abs(r - observed) < _MARGIN * self._continuity
        terms = np.array([(gap < 0) & ~tied, tied, (gap > 0) & ~tied, r, r**2])
        for total, term in zip(self.sums, terms, strict=True):
            total += np.bincount(owner, weight * term, len(total))
        self.failed += np.bincount(owner[failed], minlength=len(self.failed))

    def _roots(self, y: Array, cases: Cases) -> Array:
        """r at each data set's own ψ. Discrete data repeat, and each is then fitted once."""
        model = self._model
        rows = copies = np.arange(len(y))
        if model.discrete:
            rows, copies = distinct(np.column_stack([y, cases.psi]))
        if (r := model.roots(y[rows], self._profile.interest, cases.psi[rows])) is not None:
            return r[copies]
        r = np.empty(len(rows))
        for block in blocks(len(rows), len(model.y) + len(model.start) ** 2):
            data, (psi, *_, guide) = y[rows[block]], cases.take(rows[block])
            refits = Profile(model, data, model.fit(data, guide), self._profile.interest, guide)
            # Other branches would cost ten times as much, and leaving them errs on the safe side.
            r[block] = refits.at(psi, local=True).r
        return r[copies]
