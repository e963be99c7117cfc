"""The marginal posterior of the interest by r*_B, with no sampling.

A prior is given as a `density`: its log in batches of θ, with respect to the prior that is flat in
the named parameters. None is that flat prior itself. The checks at the end refuse a posterior that
is improper, or that r*_B would get badly wrong.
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
from confdist.likelihood.interest import Curved, Ratio
from confdist.likelihood.profile import Profile
from confdist.likelihood.rstar import LogPrior, bayesian, corrected, corrections, matching
from confdist.likelihood.working import BreakdownError, WorkingModel
from confdist.methods.record import Method, Options, require_regular
from confdist.tuning import INFORMATIVE_SHARE, SURE_SIGN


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
        _check_support(profile, density)
        if options.expansion is None:
            at_mode = not profile.regular[0] or _is_informative(density, profile.mle)
    if density is None or not at_mode:
        require_regular(profile, _what_fails(density, profile))
    _check_denominator(profile)
    proper = _surely_proper(profile, density)
    profile, log_prior = _expand(density, profile, at_mode)
    if not profile.regular[0]:
        raise BreakdownError(
            "The posterior has no mode, so it is improper or r*_B cannot approximate it. "
            "Give a smooth, proper prior on every parameter."
        )
    label = f"r*_B ({'flat' if density is None else 'given'} prior)" + " about the mode" * at_mode
    curve = Posterior(profile, corrected(bayesian(log_prior)), method=label, notes=options.notes)
    if not proper:
        _check_proper(curve, log_prior)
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


def _make_matching(profile: Profile, options: Options) -> Distribution:
    if options.expansion == "mode":
        raise ValueError('The matching prior has no method="mode". Leave method out.')
    require_regular(profile, "r*_B")
    rule = corrected(bayesian(matching))
    return Posterior(profile, rule, method="r*_B (matching prior)", notes=options.notes)


def _matching_scores(profile: Profile, psi: Array, options: Options) -> Array:
    return -corrections(profile, profile.shared(psi), [bayesian(matching)]).sum(axis=0)


FLAT = under(None)
MATCHING = Method("matching", _make_matching, _matching_scores, bayesian=True)


# Posteriors to refuse.

#: The prior's support is probed so many standard errors along each parameter.
_PROBES = np.outer([-1, 1], [1, 2, 3, 3.5]).reshape(-1, 1)
#: A log-likelihood this far below its maximum leaves a tail of about 1e-4.
_OUT_OF_REACH = 7.0
#: A tail is followed at these multiples of a standard error, or fractions of the way to a bound.
_STEPS = 10.0 ** np.arange(0.5, 4.1, 0.5)
#: Beyond this r, the likelihood is too small for any prior to matter.
_BEYOND_PRIORS = 12
#: A tail whose mass falls more slowly than this power of the distance is taken to diverge.
_SLOWEST_POWER = 0.15


def _check_support(profile: Profile, density: Function) -> None:
    """Raise if the prior is 0 somewhere that the data allow, since r*_B cannot see that edge."""
    model, (low, high) = profile.model, profile.interest.support
    near, information, _ = profile.regular_point
    basis = model.coordinates.basis
    rays = basis @ np.linalg.pinv(information[0], hermitian=True)
    rays /= np.sqrt(np.abs((rays * basis).sum(axis=1)))[:, None]
    probes = near + np.vstack([np.zeros(len(basis)), np.kron(_PROBES, rays)])
    values = profile.interest.value(probes[1:])
    excluded = ~np.isfinite(density(probes)) & np.append(True, ~((values < low) | (values > high)))
    if excluded.any():
        drops = profile.mle.loglik - model.evaluate(probes[excluded], profile.y)[0]
        if (drops < _OUT_OF_REACH).any():
            raise ValueError(
                "prior must return a finite log density wherever the likelihood has weight, but "
                "it is 0 or undefined near the estimate. For a bounded prior on the interest, use "
                "combine([prior, fit.confidence(interest)]); or give the model those bounds."
            )


def _check_denominator(profile: Profile) -> None:
    """Raise for a ratio whose denominator may have either sign: its mass lies on both sides."""
    interest, mle = profile.interest, profile.mle
    if isinstance(interest, Ratio) and profile.regular[0]:
        slope, constant = interest.bottom[:-1], interest.bottom[-1]
        se = np.sqrt(slope @ np.linalg.solve(mle.information[0], slope))
        signed = interest.outer.inverse(np.array(interest.support[0])) < 0
        if signed and abs(mle.theta[0] @ slope + constant) < SURE_SIGN * se:
            raise ValueError(
                f"The denominator of {interest.name} may have either sign, so its posterior has "
                "two parts, and r*_B gives only one. Use confidence(...).confidence_set()."
            )


def _surely_proper(profile: Profile, density: Function | None) -> bool:
    """Whether the flat posterior is known to be proper, and the prior does not climb in a tail."""
    if density is None or not (profile.model.flat_is_proper and profile.regular[0]):
        return density is None and profile.model.flat_is_proper
    distances = np.concatenate([[0], -_STEPS, _STEPS])[:, None]
    heights = density(profile.mle.theta + distances * profile.ray)
    return bool((heights < heights[0] + _OUT_OF_REACH).all())


def _check_proper(curve: Curve, log_prior: LogPrior) -> None:
    """Raise if Laplace's marginal (Tierney and Kadane, 1986) does not die away on either side.

    It is judged at fixed points, of which some may have no fit.
    """
    profile, centre = curve.profile, curve.center
    for side, limit in zip((-1, 1), curve.support, strict=True):
        if math.isinf(limit):
            distance = curve.scale * _STEPS
            psi = centre + side * distance
        elif isinstance(profile.interest, Curved):
            continue  # Its level sets collapse at the bound, and the approximation fails there.
        else:
            distance = abs(limit - centre) / _STEPS
            psi = limit - side * distance
        if not curve.falls_to(_BEYOND_PRIORS, psi[-1]) and _diverges(
            curve, log_prior, psi, distance
        ):
            raise ValueError(
                f"The posterior is improper: its mass appears to diverge as {curve.name} tends "
                f"to {limit:g}. Give a proper prior, or use confidence()."
            )


def _diverges(curve: Curve, log_prior: LogPrior, psi: Array, distance: Array) -> bool:
    """Whether the mass per unit of log distance fails to fall away."""
    profile, fits = curve.profile, curve.constrained(psi).optimum
    rows = np.flatnonzero(np.isfinite(fits.loglik + fits.log_det))
    if len(rows) < 3:
        return False
    fits, distance = fits.take(rows), distance[rows]
    steepness = np.linalg.norm(profile.interest.gradient(fits.theta), axis=1)
    volume = log_prior(profile, fits) - fits.log_det / 2 + np.log(distance / steepness)
    falls, slopes = np.diff([fits.loglik, volume]) / np.abs(np.diff(np.log(distance)))
    # A likelihood whose fall has halved in one step is levelling off, and will soon add nothing.
    fall = 0 if abs(falls[-1]) < abs(falls[-2]) / 2 else falls[-1]
    # The median, because the inner slopes have not settled, and rounding can spoil the outer ones.
    return bool(fall + np.median(slopes) > -_SLOWEST_POWER)
