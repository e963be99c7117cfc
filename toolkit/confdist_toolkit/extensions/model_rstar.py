"""r* for the toolkit's models: with a continuity correction, or with a φ that is simulated."""

from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask, quietly
from confdist.likelihood.curve import Curve
from confdist.likelihood.profile import Profile
from confdist.likelihood.rstar import Rule, corrected, frequentist
from confdist.methods import METHODS, Method, Options
from confdist.methods.record import require_regular
from confdist_toolkit.extensions.continuity import lattice_rule
from confdist_toolkit.extensions.exact import EXACT


class ThirdOrder(Curve):
    def __init__(self, profile: Profile, options: Options) -> None:
        require_regular(profile, "r*")
        super().__init__(profile, _rule(profile, options), method="rstar", notes=options.notes)

    @quietly
    def _score_error(self, x: Array) -> Array:
        """Where φ is simulated, the scatter of r* over separate batches of the draws."""
        profile: Any = self.profile
        if not (parts := profile.model.canonical_parts(profile.mle.theta, profile.y)):
            return np.zeros(x.shape)
        point, found = self.constrained(x), []
        for part in parts:
            other = Profile(profile.model, profile.y, profile.mle, profile.interest)
            other.phi = part
            found.append(self._rule(other, point)[1])
        return np.nan_to_num(np.std(found, axis=0, ddof=1)) / np.sqrt(len(parts))


def _scores(profile: Profile, psi: Array, options: Options) -> Array:
    r, correction = _rule(profile, options)(profile, profile.shared(psi))
    return -r - correction


def _rule(profile: Any, options: Options) -> Rule:
    if options.continuity:
        return lattice_rule(profile.model.lattice_step(profile.interest))
    return corrected(frequentist)


def _suits(profile: Any, options: Options) -> Mask:
    """The library's rule, unless an exact law comes first or r* has no continuity correction."""
    exact_first = profile.model.prefers_exact or options.continuity
    allowed = ~EXACT.suits(profile, options) if exact_first else np.ones(len(profile.se), bool)
    if options.continuity and allowed.any():
        allowed &= _on_lattice(profile)
    return allowed & METHODS["rstar"].suits(profile, options) if allowed.any() else allowed


def _on_lattice(profile: Any) -> Mask:
    try:
        profile.model.lattice_step(profile.interest)
    except ValueError:
        return np.zeros(len(profile.estimate), dtype=bool)
    found = np.ones(len(profile.estimate), dtype=bool)
    for rows, remaining in profile.remaining:
        found[rows] = _on_lattice(remaining)
    return found


RSTAR = Method("rstar", ThirdOrder, _scores, suits=_suits)
