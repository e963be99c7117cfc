"""The frequentist r*, with or without a continuity correction."""

from copy import copy
from functools import partial

import numpy as np

from confdist._numerics.arrays import Array, quietly
from confdist.core.distribution import step_score
from confdist.likelihood.curve import Curve
from confdist.likelihood.profile import Point, Profile
from confdist.likelihood.rstar import Rule, Term, corrected, corrections, frequentist
from confdist.methods.record import Method, Options, require_regular


class ThirdOrder(Curve):
    def __init__(self, profile: Profile, options: Options) -> None:
        require_regular(profile, "r*")
        super().__init__(profile, _rule(profile, options), method="rstar", notes=options.notes)

    @quietly
    def _score_error(self, x: Array) -> Array:
        """Where φ is simulated, the scatter of r* over separate batches of the draws."""
        profile = self.profile
        if not (parts := profile.model.canonical_parts(profile.mle.theta, profile.y)):
            return np.zeros(x.shape)
        point, found = self.constrained(x), []
        for part in parts:
            other = copy(profile)
            other.phi, other.memo = part, {}
            vars(other).pop("phi_hat", None)
            found.append(self._rule(other, point)[1])
        return np.nan_to_num(np.std(found, axis=0, ddof=1)) / np.sqrt(len(parts))


def _scores(profile: Profile, psi: Array, options: Options) -> Array:
    r, correction = _rule(profile, options)(profile, profile.shared(psi))
    return -r - correction


def _rule(profile: Profile, options: Options) -> Rule:
    if not options.continuity:
        return corrected(frequentist)
    step = profile.model.lattice_step(profile.interest)
    return partial(_both_tails, [partial(_lattice_tail, sign * step) for sign in (1, -1)])


def _both_tails(terms: list[Term], profile: Profile, point: Point) -> tuple[Array, Array]:
    r, at_least, at_most = corrections(profile, point, terms)
    return r, -r - step_score(-r - at_most, -r - at_least)


def _lattice_tail(step: float, profile: Profile, point: Point) -> Array:
    """log(q_F / r) for P(T ≥ t), where T has steps of `step`, or for P(T ≤ t) if that is negative.

    This is the first continuity correction of Skovgaard (1987).
    """
    chart = profile.interest.chart
    tilt = step * (chart.inverse(profile.estimate) - chart.inverse(point.psi))
    size = np.abs(tilt)
    return frequentist(profile, point) + np.log(-np.expm1(-size) / size) + np.maximum(-tilt, 0)


RSTAR = Method("rstar", ThirdOrder, _scores, conservative=True)
