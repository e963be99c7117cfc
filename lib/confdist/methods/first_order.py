"""The first-order methods: Wald's, and the likelihood root r."""

import numpy as np

from confdist._numerics.arrays import Array
from confdist.core.distribution import Distribution
from confdist.likelihood.curve import Curve
from confdist.likelihood.profile import Profile
from confdist.methods.record import Method, Options, require_regular


class Wald(Distribution):
    """The normal approximation to the estimate. What falls out of range sits on the bound."""

    def __init__(self, profile: Profile, options: Options) -> None:
        require_regular(profile, "The Wald interval")
        super().__init__(
            method="wald",
            center=profile.estimate[0],
            scale=profile.se[0],
            support=profile.interest.support,
            name=profile.interest.name,
            notes=options.notes,
        )

    def spread(self, at: float) -> float:
        return self.scale

    def _score(self, x: Array) -> Array:
        return (x - self.center) / self.scale

    def _quantile(self, z: Array) -> Array:
        return np.clip(self.center + self.scale * z, *self.support)


def _wald_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return (psi - profile.estimate) / profile.se


def _root(profile: Profile, options: Options) -> Distribution:
    return Curve(profile, method="r", notes=options.notes)


def _root_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return -profile.shared(psi).r


WALD = Method("wald", Wald, _wald_scores)
ROOT = Method("r", _root, _root_scores)
