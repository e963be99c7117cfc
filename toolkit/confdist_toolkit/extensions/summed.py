"""The bootstrap of r for counts: a sum over every outcome, wherever the outcomes are few."""

from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows, blocks
from confdist.likelihood.profile import Profile
from confdist.methods import Options
from confdist.methods.tally import Cases, Tally
from confdist_toolkit.extensions.continuity import tail_score

#: With continuity, values of r this close count as tied too, which covers the errors of
#: simulating and smoothing.
_MARGIN = 0.15
#: With continuity, a sum over outcomes is also taken at this many other values of the nuisances.
#: Its score is then cut by this much, for a larger tail that may lie between them.
_RIVALS, _BETWEEN = 12, 0.05


class Summed(Tally):
    """A tally that lists outcomes where it can, and obeys `Options.continuity`."""

    model: Any

    def __init__(self, profile: Profile, cases: Cases, options: Options) -> None:
        super().__init__(profile, cases, options)
        self._profile, self.margin = profile, _MARGIN * options.continuity
        #: The size of score that the least favourable nuisances allow.
        self._most = np.full(len(cases.r), np.inf)

    def sum_outcomes(self, rows: Rows) -> Rows:
        listed = self._list(rows)
        if self.options.continuity and listed.any():
            self._try_other_nuisances(rows[listed])
        return rows[~listed]

    def roots(self, y: Array, cases: Cases) -> Array:
        r = self.model.roots(y, self.interest, cases.psi)
        return super().roots(y, cases) if r is None else r

    def tail_score(self, log_chances: Array) -> Array:
        return tail_score(log_chances, self.options.continuity)

    def scores(self) -> Array:
        return super().scores().clip(-self._most, self._most)

    def _list(self, rows: Rows) -> Mask:
        model, most = self.model, self.options.simulations
        for block in blocks(len(rows) * model.discrete, most * len(model.y)):
            found = {row: model.outcomes(self.cases.theta[row], most) for row in rows[block]}
            listed = [(np.full(len(f[1]), row), *f) for row, f in found.items() if f is not None]
            if listed:
                self.add(*map(np.concatenate, zip(*listed, strict=True)))
        return self.sums[:3, rows].sum(axis=0) > 0

    def _try_other_nuisances(self, rows: Rows) -> None:
        """Take the largest tail over plausible nuisances, as Berger and Boos (1994) do.

        Those are the constrained estimates of a few data sets drawn at the case's own.
        """
        model, owner = self.model, np.repeat(rows, _RIVALS)
        cases = self.cases.take(owner)
        y = model.simulate(cases.theta, len(owner), np.random.default_rng(0))
        fits = model.fit_at(y, cases.start, self.interest, cases.psi)
        theta = np.where(np.isnan(fits.loglik)[:, None], cases.theta, fits.theta)
        others = Summed(self._profile, cases._replace(theta=theta), self.options)
        others._list(np.arange(len(owner)))
        np.fmin.at(self._most, owner, np.maximum(np.abs(others.scores()) - _BETWEEN, 0))
