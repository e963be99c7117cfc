"""The marginal posterior of the interest by r*_B, with no sampling.

A prior is given as a `density`: its log in batches of θ, with respect to the prior that is flat in
the named parameters. None is that flat prior itself.
"""

import math
from functools import partial

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from confdist._numerics.arrays import Array, Function
from confdist._numerics.differences import STEP, second_derivatives
from confdist._numerics.linalg import times
from confdist._numerics.newton import Optimum
from confdist._numerics.tolerances import NEGLIGIBLE
from confdist.core.distribution import Distribution
from confdist.likelihood.curve import Curve
from confdist.likelihood.interest import Curved
from confdist.likelihood.profile import Profile
from confdist.likelihood.rstar import LogPrior, bayesian, corrected, matching
from confdist.likelihood.working import BreakdownError, WorkingModel
from confdist.methods import propriety
from confdist.methods.record import Method, Options, require_regular
from confdist.tuning import INFORMATIVE_SHARE


class Posterior(Curve):
    """A credible interval runs between two quantiles, whatever r does beyond them."""

    confidence_set = Distribution.confidence_set
    _raw_score = Distribution._raw_score


class Truncated(Distribution):
    """A distribution given that the parameter is off its lower (`side` −1) or upper bound."""

    def __init__(self, whole: Distribution, side: int) -> None:
        shared = "method", "center", "scale", "support", "name", "notes"
        super().__init__(**{key: getattr(whole, key) for key in shared})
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


def under(density: Function | None) -> Method:
    """The posterior under a prior with this log density, or else under the flat prior."""
    make, score = partial(_make, density), partial(_scores, density)
    # A flat prior on a parameter that the data leave infinite gives no posterior.
    return Method("flat" if density is None else "given", make, score, True, reduces=False)


def _expand(density: Function | None, profile: Profile, at_mode: bool) -> tuple[Profile, LogPrior]:
    """The profile to expand, and the part of the prior that it leaves to q_B."""
    if not at_mode:
        return profile, partial(_at_fits, density)
    model = Penalised(profile.model, density)
    start = np.where(profile.regular[:, None], profile.mle.theta, profile.fallback)
    return Profile(model, profile.y, model.fit(profile.y, start), profile.interest), _absorbed


def _at_fits(density: Function | None, profile: Profile, optimum: Optimum) -> Array:
    return _in_theta(density, profile.model, optimum.theta)


def _absorbed(profile: Profile, optimum: Optimum) -> Array:
    return np.zeros(1)


def _make(density: Function | None, profile: Profile, options: Options) -> Distribution:
    at_mode = options.expansion == "mode"
    if density is not None:
        propriety.check_support(profile, density)
        if options.expansion is None:
            at_mode = not profile.regular[0] or _is_informative(density, profile.mle)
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


def _in_theta(density: Function | None, model: WorkingModel, theta: Array) -> Array:
    """The log density in working coordinates. No `density` is the flat prior."""
    flat = model.coordinates.log_jacobian(theta)
    return flat if density is None else flat + density(theta)


def _is_informative(density: Function, mle: Optimum) -> bool:
    """Whether the prior narrows the likelihood markedly, and does not merely bend it."""
    curvature = -second_derivatives(density, mle.theta)[2][0]
    if not np.isfinite(curvature).all():
        return False
    shares = np.linalg.eigvals(np.linalg.solve(mle.information[0], curvature)).real
    return bool(shares.max() > max(INFORMATIVE_SHARE, -2 * shares.min()))


class Penalised(WorkingModel):
    """A model whose log-likelihood includes a log prior, so that its maximum is the mode."""

    def __init__(self, model: WorkingModel, density: Function | None) -> None:
        self.y, self.coordinates, self.start = model.y, model.coordinates, model.start
        self.reach, self.plateau, self.noise = model.reach, model.plateau, model.noise
        self._model, self._log_prior = model, partial(_in_theta, density, model)

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        loglik, slope, information = self._model.evaluate(theta, y)
        value, gradient, hessian = second_derivatives(self._log_prior, theta)
        if (rows := np.flatnonzero(np.isfinite(value) & ~np.isfinite(hessian.sum((1, 2))))).size:
            # At the edge of the prior's support, differentiate from just inside it.
            inwards = 3 * STEP * np.sign(self.start - theta[rows])
            _, inner, hessian[rows] = second_derivatives(self._log_prior, theta[rows] + inwards)
            gradient[rows] = inner - times(hessian[rows], inwards)
        return loglik + value, slope + gradient, information - hessian

    def expected_information(self, theta: Array) -> Array:
        prior_information = -second_derivatives(self._log_prior, theta)[2]
        return self._model.expected_information(theta) + prior_information

    def check_unchanged(self) -> None:
        self._model.check_unchanged()


def _what_fails(density: Function | None, profile: Profile) -> str:
    heading = {} if profile.regular[0] else profile.model.edge_estimates(profile.mle)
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


def _scores(density: Function | None, profile: Profile, psi: Array, options: Options) -> Array:
    profile, log_prior = _expand(density, profile, options.expansion == "mode")
    rule, interest = corrected(bayesian(log_prior)), profile.interest
    scores = -np.add(*rule(profile, profile.shared(psi)))
    for inwards, bound in zip((1, -1), np.array(interest.support)[:, None], strict=True):
        if np.isfinite(interest.chart.inverse(bound)):
            edge = np.nan_to_num(-inwards * np.add(*rule(profile, profile.at(bound))), nan=-np.inf)
            scores = inwards * _given_above(inwards * scores, edge)
    return scores


_MATCHED = corrected(bayesian(matching))


def _make_matching(profile: Profile, options: Options) -> Distribution:
    if options.expansion == "mode":
        raise ValueError('The matching prior has no method="mode". Leave method out.')
    require_regular(profile, "r*_B")
    return Posterior(profile, _MATCHED, method="r*_B (matching prior)", notes=options.notes)


def _matching_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return -np.add(*_MATCHED(profile, profile.shared(psi)))


FLAT = under(None)
MATCHING = Method("matching", _make_matching, _matching_scores, bayesian=True)
