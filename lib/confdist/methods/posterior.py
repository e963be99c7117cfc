"""The marginal posterior of the interest by r*_B, with no sampling."""

import math
from functools import partial

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from confdist._numerics.arrays import Array
from confdist._numerics.newton import Optimum
from confdist._numerics.tolerances import NEGLIGIBLE
from confdist.core.distribution import Distribution
from confdist.likelihood.curve import Curve
from confdist.likelihood.interest import Curved
from confdist.likelihood.profile import Profile
from confdist.likelihood.rstar import LogPrior, bayesian, corrected
from confdist.likelihood.working import BreakdownError
from confdist.methods import priors, propriety
from confdist.methods.priors import Density
from confdist.methods.record import Method, Options, require_regular


class Posterior(Curve):
    """A credible interval runs between two quantiles, whatever r does beyond them."""

    confidence_set = Distribution.confidence_set
    _raw_score = Distribution._raw_score


class Truncated(Distribution):
    """A distribution given that the parameter is off its lower (`side` −1) or upper bound."""

    def __init__(self, whole: Distribution, side: int) -> None:
        super().__init__(
            method=whole.method,
            center=whole.center,
            scale=whole.scale,
            support=whole.support,
            name=whole.name,
            notes=whole.notes,
        )
        # Scores are mirrored, so that either bound is a lower one.
        self._whole, self._inwards = whole, -side
        self._at_bound = self._inwards * whole._score(np.array([whole.support[side > 0]]))

    def _score(self, x: Array) -> Array:
        return self._inwards * _given_above(self._inwards * self._whole._score(x), self._at_bound)

    def _quantile(self, z: Array) -> Array:
        log_tail = log_ndtr(-self._inwards * z) + log_ndtr(-self._at_bound)
        return self._whole._quantile(-self._inwards * ndtri_exp(log_tail))


def _given_above(score: Array, score_at_bound: Array) -> Array:
    """The normal score whose upper tail is (1 − H(x)) / (1 − H(bound))."""
    return -ndtri_exp(np.minimum(log_ndtr(-score) - log_ndtr(-score_at_bound), 0))


def under(density: Density | None) -> Method:
    """The posterior under a prior with this log density, or else under the flat prior."""
    make, score = partial(_make, density), partial(_scores, density)
    # A flat prior on a parameter that the data leave infinite gives no posterior.
    return Method("flat" if density is None else "given", make, score, True, reduces=False)


def _expand(density: Density | None, profile: Profile, at_mode: bool) -> tuple[Profile, LogPrior]:
    """The profile to expand about its top, and the prior that is then still to be allowed for."""
    if not at_mode:
        return profile, partial(_at_fits, density)
    model = priors.Penalised(profile.model, density)
    start = np.where(profile.regular[:, None], profile.mle.theta, profile.fallback)
    return Profile(model, profile.y, model.fit(profile.y, start), profile.interest), _absorbed


def _at_fits(density: Density | None, profile: Profile, optimum: Optimum) -> Array:
    return priors.in_theta(density, profile.model, optimum.theta)


def _absorbed(profile: Profile, optimum: Optimum) -> Array:
    return np.zeros(1)


def _make(density: Density | None, profile: Profile, options: Options) -> Distribution:
    at_mode = options.expansion == "mode"
    if density is not None:
        propriety.check_support(profile, density)
        if options.expansion is None:
            at_mode = not profile.regular[0] or priors.is_informative(density, profile.mle)
    if density is None or not at_mode:
        require_regular(profile, _what_fails(density, profile))
    propriety.check_denominator(profile)
    proper = propriety.surely_proper(profile, density)
    profile, log_prior = _expand(density, profile, at_mode)
    if not profile.regular[0]:
        raise BreakdownError(
            "The posterior has no mode, so it is improper or r*_B cannot approximate it. "
            "Give a smooth, proper prior on every parameter."
        )
    label = f"r*_B ({'flat' if density is None else 'given'} prior)" + " about the mode" * at_mode
    curve = Posterior(profile, corrected(bayesian(log_prior)), method=label, notes=options.notes)
    if not proper:
        propriety.check_proper(curve, log_prior)
    return _within_bounds(curve)


def _what_fails(density: Density | None, profile: Profile) -> str:
    heading = {} if profile.regular[0] else profile.model.unsettled(profile.mle)
    improper = density is None and not all(map(math.isfinite, heading.values()))
    return "The flat-prior posterior is improper, so r*_B" if improper else "r*_B"


def _within_bounds(curve: Curve) -> Distribution:
    """Remove the mass that r*_B leaves beyond a bound at which the likelihood is still positive.

    A curved interest's level sets collapse at its bound, so nothing lies beyond that.
    """
    result: Distribution = curve
    for side, bound in zip((-1, 1), curve.support, strict=True):
        bounded = math.isfinite(bound) and not isinstance(curve.profile.interest, Curved)
        if bounded and not curve.falls_to(NEGLIGIBLE, bound):
            result = Truncated(result, side)
    return result


def _scores(density: Density | None, profile: Profile, psi: Array, options: Options) -> Array:
    profile, log_prior = _expand(density, profile, options.expansion == "mode")
    rule, interest = corrected(bayesian(log_prior)), profile.interest
    scores = -np.add(*rule(profile, profile.shared(psi)))
    for inwards, bound in zip((1, -1), np.array(interest.support)[:, None], strict=True):
        if np.isfinite(interest.chart.inverse(bound)):
            edge = np.nan_to_num(-inwards * np.add(*rule(profile, profile.at(bound))), nan=-np.inf)
            scores = inwards * _given_above(inwards * scores, edge)
    return scores


_MATCHED = corrected(bayesian(priors.matching))


def _make_matching(profile: Profile, options: Options) -> Distribution:
    if options.expansion == "mode":
        raise ValueError('The matching prior has no method="mode". Leave method out.')
    require_regular(profile, "r*_B")
    return Posterior(profile, _MATCHED, method="r*_B (matching prior)", notes=options.notes)


def _matching_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return -np.add(*_MATCHED(profile, profile.shared(psi)))


FLAT = under(None)
MATCHING = Method("matching", _make_matching, _matching_scores, bayesian=True)
