"""Priors on all the parameters, and the marginal posterior of the interest by r*_B."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.differences import STEP, second_derivatives
from confdist._numerics.linalg import solve_definite, times
from confdist._numerics.newton import Optimum
from confdist.distribution import Distribution
from confdist.likelihood.coordinates import Coordinates, ParameterFunction
from confdist.likelihood.curve import Curve
from confdist.likelihood.derived import Truncated
from confdist.likelihood.failures import NEGLIGIBLE
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Canonical, Model
from confdist.likelihood.propriety import check_denominator, check_proper, check_support
from confdist.likelihood.rstar import Profile, bayesian

# A prior with more than this share of the data's information is no longer a small correction.
_INFORMATIVE = 0.3


def _flat(profile: Profile, optimum: Optimum) -> Array:
    return profile.model.coordinates.log_jacobian(optimum.theta)


def _matching(profile: Profile, optimum: Optimum) -> Array:
    """i_ψψ·λ^½ in orthogonal parameters, which in natural ones is (|j| |j_λλ|)^½."""
    if optimum is profile.mle:
        return optimum.log_det + np.log(profile.variance) / 2
    return (solve_definite(optimum.information, optimum.theta)[1] + optimum.log_det) / 2


def _none(profile: Profile, optimum: Optimum) -> Array:
    return np.zeros(1)


flat = bayesian(_flat)
matching = bayesian(_matching)
#: The correction once the prior is part of the log-likelihood.
absorbed = bayesian(_none)


def check_matching(model: Model, interest: Interest) -> None:
    if not (model.natural and interest.linear):
        raise ValueError(
            'No formula is known for prior="matching" here: it needs a logit binomial or Poisson '
            "regression, and an interest that depends on one linear combination of the "
            "coefficients. Pass a log density as the prior, or use confidence()."
        )


class Posterior(Curve):
    """A credible interval runs between two quantiles, whatever r does beyond them."""

    confidence_set = Distribution.confidence_set
    pvalue = Distribution.pvalue


class Penalised(Model):
    """A model whose log-likelihood includes a log prior, so that its maximum is the mode."""

    def __init__(self, model: Model, log_prior: Callable[[Array], Array]) -> None:
        self.y, self.coordinates, self.start = model.y, model.coordinates, model.start
        self.reach, self.plateau, self.noise = model.reach, model.plateau, model.noise
        self._model, self._log_prior = model, log_prior

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        loglik, score, information = self._model.evaluate(theta, y)
        value, gradient, hessian = second_derivatives(self._log_prior, theta)
        if (rows := np.flatnonzero(np.isfinite(value) & ~np.isfinite(hessian.sum((1, 2))))).size:
            # At the edge of the prior's support, differentiate from just inside it.
            inwards = 3 * STEP * np.sign(self.start - theta[rows])
            _, inner, hessian[rows] = second_derivatives(self._log_prior, theta[rows] + inwards)
            gradient[rows] = inner - times(hessian[rows], inwards)
        return loglik + value, score + gradient, information - hessian

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        return self._model.canonical(theta_hat, y)

    def expected_information(self, theta: Array) -> Array:
        prior_information = -second_derivatives(self._log_prior, theta)[2]
        return self._model.expected_information(theta) + prior_information

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        return self._model.simulate(theta, size, rng)


def about_mode(profile: Profile, log_prior: Callable[[Array], Array], start: Array) -> Profile:
    """The profile with the prior moved into the log-likelihood."""
    model = Penalised(profile.model, log_prior)
    return Profile(model, profile.y, model.fit(profile.y, start), profile.interest)


def posterior(
    profile: Profile, prior: str | ParameterFunction, method: str | None, notes: Sequence[str]
) -> Distribution:
    """The marginal posterior, expanded about the estimate ("rstar") or about the "mode"."""
    if prior == "matching":
        check_matching(profile.model, profile.interest)
        if method == "mode":
            raise ValueError('The matching prior has no method="mode". Leave method out.')
        return Posterior(profile, [matching], method="r*_B (matching prior)", notes=notes)

    check_denominator(profile)
    coordinates, regular = profile.model.coordinates, bool(profile.regular[0])
    near = profile.mle.theta if regular else profile.model.start[None]
    log_prior, term, label = coordinates.log_jacobian, flat, "r*_B (flat prior)"
    if callable(prior):
        given = coordinates.compose(prior, near[0])
        log_prior = partial(_with_jacobian, given, coordinates)
        term, label = bayesian(partial(_at_optimum, log_prior)), "r*_B (given prior)"
        check_support(profile, log_prior, near)
        if method is None and (not regular or _is_informative(given, profile.mle)):
            method = "mode"
    if method == "mode":
        profile, term = about_mode(profile, log_prior, near), absorbed
        label += " about the mode"
        if not profile.regular[0]:
            raise ValueError(
                "The posterior has no mode, so it is improper or r*_B cannot approximate it. "
                "Give a smooth, proper prior on every parameter."
            )
    curve = Posterior(profile, [term], method=label, notes=notes)
    if callable(prior) or not profile.model.flat_is_proper:
        check_proper(curve, (lambda theta: np.zeros(1)) if method == "mode" else log_prior)
    return _within_bounds(curve)


def _with_jacobian(
    given: Callable[[Array], Array], coordinates: Coordinates, theta: Array
) -> Array:
    return given(theta) + coordinates.log_jacobian(theta)


def _at_optimum(log_prior: Callable[[Array], Array], profile: Profile, optimum: Optimum) -> Array:
    return log_prior(optimum.theta)


def _within_bounds(curve: Curve) -> Distribution:
    """Remove the mass that r*_B leaves beyond a bound at which the likelihood is still positive."""
    result: Distribution = curve
    interest = curve.path.interest
    for front in curve.path.fronts if interest.flat else ():
        reached = abs(front.bound - front.psi) < curve.scale / 10 and abs(front.r) < NEGLIGIBLE
        if math.isfinite(front.bound) and (interest.truncated or reached):
            result = Truncated(result, front.sign)
    return result


def _is_informative(log_prior: Callable[[Array], Array], mle: Optimum) -> bool:
    """Whether the prior narrows the likelihood markedly, and does not merely bend it."""
    curvature = -second_derivatives(log_prior, mle.theta)[2][0]
    if not np.isfinite(curvature).all():
        return False
    shares = np.linalg.eigvals(np.linalg.solve(mle.information[0], curvature)).real
    return bool(shares.max() > max(_INFORMATIVE, -2 * shares.min()))
