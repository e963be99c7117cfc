"""Exact tails, wherever the model knows the law of a statistic that is free of the nuisances."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from confdist._numerics.arrays import Array, Function, Mask, Rows, quietly
from confdist.likelihood.curve import Curve, ScoreTable
from confdist.likelihood.interest import Linear
from confdist.likelihood.profile import Profile
from confdist.methods import Method, Options
from confdist.methods.default import no_exact_law
from confdist_toolkit.extensions.continuity import tail_score

#: An exact score has no noise from fits, so its limits are found this closely.
_DIGITS = 1e-10


class ExactLaw(NamedTuple):
    """The exact law of a statistic T that grows with the interest, for a batch of data sets."""

    #: ψ ↦ rows of log P(T < t), log P(T = t) and log P(T > t), or NaN where they are out of reach.
    #: There is one ψ for each data set, or many for a single one, or one for them all.
    log_chances: Function
    #: For each data set, whether the law has outcomes enough to serve as the default.
    fine: Mask | np.bool_ = np.True_
    #: How the tails are found. A law that is only nearly exact serves the default alone.
    method: str = "exact"

    @classmethod
    def linear(cls, interest: Linear, slope: float, chances: Function) -> ExactLaw:
        """From the `chances` of a statistic that grows with x, where a·θ = `slope` × x."""
        sign = int(np.sign(slope))
        return cls(quietly(lambda psi: chances(interest.level(psi) / slope)[::sign]))


def exact_law(profile: Profile) -> tuple[ExactLaw | None, Mask]:
    """The model's law, and for each data set whether it could be worked out."""
    if "law" not in profile.memo:
        model: Any = profile.model
        law = model.exact_law(profile.interest, profile.y)
        anywhere = profile.interest.value(profile.model.start[None])
        chances = np.full(len(profile.y), np.nan) if law is None else law.log_chances(anywhere)[0]
        profile.memo["law"] = law, ~np.isnan(chances)
    return profile.memo["law"]


class Exact(Curve):
    """A curve that needs no fits: the exact score takes the place of −r."""

    def __init__(self, profile: Profile, options: Options) -> None:
        self._options = options
        law, usable = exact_law(profile)
        if law is None or not usable[0]:
            no_exact_law(profile)
        super().__init__(profile, method=law.method, notes=options.notes)
        self.tolerance = _DIGITS

    def _measure(self, psi: Array, start: Array | None, quick: bool) -> tuple[Array, ...]:
        theta = self.profile.fallback
        return -_scores(self.profile, psi, self._options), np.zeros(len(psi)), theta, theta

    def _between(self, table: ScoreTable, u: Array, cells: Rows) -> Array:
        return _scores(self.profile, self._chart.forward(u), self._options)


def _scores(profile: Profile, psi: Array, options: Options) -> Array:
    if (law := exact_law(profile)[0]) is None:
        no_exact_law(profile)
    return tail_score(law.log_chances(psi), options.continuity)


def _suits(profile: Profile, options: Options) -> Mask:
    """A coarse law makes a poor mid-p value, but still guarantees each tail."""
    law, usable = exact_law(profile)
    return usable if law is None else usable & (law.fine | options.continuity)


def _strictly(call: Any, profile: Profile, *arguments: Any) -> Any:
    if (law := exact_law(profile)[0]) and law.method != "exact":
        no_exact_law(profile)
    return call(profile, *arguments)


EXACT = Method("exact", Exact, _scores, reduces=False, suits=_suits)
_CALLS = partial(_strictly, EXACT.distribution), partial(_strictly, EXACT.scores)
#: What a user who asks for "exact" gets, from a model that also has laws that are not.
STRICTLY_EXACT = Method("strictly exact", *_CALLS, conservative=True, reduces=False)
