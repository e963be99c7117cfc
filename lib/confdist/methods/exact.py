"""Exact tails, wherever the model knows the law of a statistic that is free of the nuisances."""

import numpy as np

from confdist._numerics.arrays import Array, Mask, Rows
from confdist.likelihood.curve import Curve, ScoreTable
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import BreakdownError, ExactLaw
from confdist.methods.mid_p import tail_score
from confdist.methods.record import Method, Options

#: An exact score has no noise from fits, so its limits are found this closely.
_DIGITS = 1e-10


def exact_law(profile: Profile) -> tuple[ExactLaw | None, Mask]:
    """The model's law, and for each data set whether it could be worked out."""
    if "law" not in profile.memo:
        law = profile.model.exact_law(profile.interest, profile.y)
        anywhere = profile.interest.value(profile.model.start[None])
        chances = np.full(len(profile.y), np.nan) if law is None else law.log_chances(anywhere)[0]
        profile.memo["law"] = law, ~np.isnan(chances)
    return profile.memo["law"]


class Exact(Curve):
    """A curve that needs no fits: the exact score takes the place of −r."""

    def __init__(self, profile: Profile, options: Options) -> None:
        self._options = options
        if not exact_law(profile)[1][0]:
            raise _unknown(profile)
        super().__init__(profile, method="exact", notes=options.notes)
        self.tolerance = _DIGITS

    def _measure(self, psi: Array, start: Array | None) -> tuple[Array, Array, Array, Array]:
        theta = self.profile.fallback
        return -_scores(self.profile, psi, self._options), np.zeros(len(psi)), theta, theta

    def _between(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        return _scores(self.profile, self._chart.forward(u), self._options)


def _scores(profile: Profile, psi: Array, options: Options) -> Array:
    if (law := exact_law(profile)[0]) is None:
        raise _unknown(profile)
    return tail_score(law.log_chances(psi), options.continuity)


def _unknown(profile: Profile) -> BreakdownError:
    return BreakdownError(
        f"No exact distribution is within reach for {profile.interest.name!r}. "
        'Leave method out, or use "simulated".'
    )


EXACT = Method("exact", Exact, _scores, conservative=True, reduces=False)
