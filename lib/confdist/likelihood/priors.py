"""Priors on all the parameters, and the marginal posterior of the interest by r*_B."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from confdist.checks import Array
from confdist.distribution import Distribution
from confdist.likelihood.coordinates import ParameterFunction
from confdist.likelihood.curve import Curve
from confdist.likelihood.derivatives import STEP, second_derivatives
from confdist.likelihood.interest import Interest
from confdist.likelihood.linalg import solve_definite, times
from confdist.likelihood.maximise import Optimum
from confdist.likelihood.model import Canonical, Model
from confdist.likelihood.roots import Profile, Term, bayesian

# A prior with more than this share of the data's information is no longer a small correction.
_INFORMATIVE = 0.3


def _flat(profile: Profile, optimum: Optimum) -> Array:
    return profile.model.coordinates.log_jacobian(optimum.theta)


def _matching(profile: Profile, optimum: Optimum) -> Array:
    """i_ψψ·λ^½ in orthogonal parameters, which in natural ones is (|j| |j_λλ|)^½."""
    if optimum is profile.mle:
        return optimum.log_det + np.log(profile.variance) / 2
    return (solve_definite(optimum.information, optimum.theta)[1] + optimum.log_det) / 2


flat = bayesian(_flat)
matching = bayesian(_matching)
_absorbed = bayesian(lambda profile, optimum: np.zeros(1))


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


def about_mode(
    profile: Profile, log_prior: Callable[[Array], Array], start: Array
) -> tuple[Profile, Term]:
    """The profile and correction of r*_B with the prior moved into the log-likelihood."""
    model = Penalised(profile.model, log_prior)
    return Profile(model, profile.y, model.fit(profile.y, start), profile.interest), _absorbed


def posterior(
    profile: Profile, prior: str | ParameterFunction, method: str | None, notes: Sequence[str]
) -> Curve:
    """The marginal posterior, expanded about the estimate ("rstar") or about the "mode"."""
    if prior == "matching":
        check_matching(profile.model, profile.interest)
        if method == "mode":
            raise ValueError('The matching prior has no method="mode". Leave method out.')
        return Posterior(profile, [matching], method="r*_B (matching prior)", notes=notes)

    coordinates, regular = profile.model.coordinates, bool(profile.regular[0])
    near = profile.mle.theta if regular else profile.model.start[None]
    given = coordinates.compose(prior if callable(prior) else lambda p: 0.0, near[0])

    def log_prior(theta: Array) -> Array:
        return given(theta) + coordinates.log_jacobian(theta)

    if not np.isfinite(log_prior(near)[0]):
        raise ValueError(
            "prior must return a finite log density at the estimate. Widen it, or put a prior "
            "on the interest alone with combine()."
        )
    if method is None:
        method = "mode" if not regular or _is_informative(given, profile.mle) else "rstar"
    label = "r*_B (given prior)" if callable(prior) else "r*_B (flat prior)"
    if method == "mode":
        profile, term = about_mode(profile, log_prior, near)
        label += " about the mode"
        if not profile.regular[0]:
            raise ValueError(
                "The posterior has no mode, so it is improper or r*_B cannot approximate it. "
                "Give a smooth, proper prior on every parameter."
            )
    else:
        term = bayesian(lambda profile, optimum: log_prior(optimum.theta))
    curve = Posterior(profile, [term], method=label, notes=notes)
    if callable(prior) or not profile.model.flat_is_proper:
        _check_proper(curve, log_prior if method == "rstar" else lambda theta: np.zeros(1))
    return curve


def _is_informative(log_prior: Callable[[Array], Array], mle: Optimum) -> bool:
    """Whether the prior narrows the likelihood markedly, and does not merely bend it."""
    curvature = -second_derivatives(log_prior, mle.theta)[2][0]
    if not np.isfinite(curvature).all():
        return False
    shares = np.linalg.eigvals(np.linalg.solve(mle.information[0], curvature)).real
    return bool(shares.max() > max(_INFORMATIVE, -2 * shares.min()))


def _check_proper(curve: Curve, log_prior: Callable[[Array], Array]) -> None:
    """Raise if, far out on either side, Laplace's marginal has a mass that does not die away."""
    path = curve.path
    for front in path.fronts:
        for _ in range(8):
            if not (front.end or abs(front.r) > 12 or front.failures > 2):
                path.extend([front])
        remote = abs(front.psi - path.origin) > 1e3 * path.scale
        # A curved interest's level sets collapse at its bound, and Laplace's marginal fails there.
        at_bound = 0 < abs(front.psi - front.bound) < path.scale / 10
        if not (remote or (path.interest.flat and (at_bound or front.failures))):
            continue
        limit = front.bound
        outwards = np.flatnonzero(np.isfinite(path.correction))[:: front.sign]
        psi, theta = path.psi[outwards[-2:]], path.guides[outwards[-2:]]
        if len(psi) < 2 or front.sign * (psi[0] - path.origin) < 0:
            continue
        optimum = path.profile.at(psi, theta).optimum
        steepness = np.linalg.norm(path.interest.gradient(optimum.theta), axis=1)
        log_density = optimum.loglik + log_prior(optimum.theta) - optimum.log_det / 2
        # The mass per unit of log distance, from the estimate or to a bound.
        distance = np.abs(psi - (limit if np.isfinite(limit) else path.origin))
        log_mass = log_density + np.log(distance / steepness)
        if (np.diff(log_mass) > -0.15 * np.abs(np.diff(np.log(distance)))).all():
            raise ValueError(
                f"The posterior is improper: its mass appears to diverge as {curve.name} tends to "
                f"{limit:g}. Give a proper prior, or use confidence()."
            )
