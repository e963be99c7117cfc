"""Priors on all the parameters, as r*_B needs them."""

from collections.abc import Callable

import numpy as np

from confdist._numerics.arrays import Array
from confdist._numerics.differences import STEP, second_derivatives
from confdist._numerics.linalg import solve_definite, times
from confdist._numerics.newton import Optimum
from confdist.likelihood.interest import Linear
from confdist.likelihood.profile import Profile
from confdist.likelihood.working import WorkingModel

#: A log density of batches of θ, with respect to a prior flat in the named parameters.
Density = Callable[[Array], Array]

#: A prior with more than this share of the data's information is no longer a small correction.
_INFORMATIVE = 0.3


def matching(profile: Profile, optimum: Optimum) -> Array:
    """i_ψψ·λ^½ in orthogonal parameters (Tibshirani, 1989); in natural ones, (|j| |j_λλ|)^½."""
    if not (profile.model.natural and isinstance(profile.interest, Linear)):
        raise ValueError(
            'No formula is known for prior="matching" here: it needs natural parameters with no '
            "bounds, as in a logit or Poisson regression, and an interest that depends on one "
            "linear combination of them. Pass a log density as the prior, or use confidence()."
        )
    if optimum is profile.mle:
        return optimum.log_det + np.log(profile.variance) / 2
    return (solve_definite(optimum.information, optimum.theta)[1] + optimum.log_det) / 2


def in_theta(density: Density | None, model: WorkingModel, theta: Array) -> Array:
    """The log density in working coordinates. No `density` is the flat prior."""
    flat = model.coordinates.log_jacobian(theta)
    return flat if density is None else flat + density(theta)


def is_informative(density: Density, mle: Optimum) -> bool:
    """Whether the prior narrows the likelihood markedly, and does not merely bend it."""
    curvature = -second_derivatives(density, mle.theta)[2][0]
    if not np.isfinite(curvature).all():
        return False
    shares = np.linalg.eigvals(np.linalg.solve(mle.information[0], curvature)).real
    return bool(shares.max() > max(_INFORMATIVE, -2 * shares.min()))


class Penalised(WorkingModel):
    """A model whose log-likelihood includes a log prior, so that its maximum is the mode."""

    def __init__(self, model: WorkingModel, density: Density | None) -> None:
        self.y, self.coordinates, self.start = model.y, model.coordinates, model.start
        self.reach, self.plateau, self.noise = model.reach, model.plateau, model.noise
        self._model, self._density = model, density

    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        loglik, score, information = self._model.evaluate(theta, y)
        value, gradient, hessian = second_derivatives(self._log_prior, theta)
        if (rows := np.flatnonzero(np.isfinite(value) & ~np.isfinite(hessian.sum((1, 2))))).size:
            # At the edge of the prior's support, differentiate from just inside it.
            inwards = 3 * STEP * np.sign(self.start - theta[rows])
            _, inner, hessian[rows] = second_derivatives(self._log_prior, theta[rows] + inwards)
            gradient[rows] = inner - times(hessian[rows], inwards)
        return loglik + value, score + gradient, information - hessian

    def expected_information(self, theta: Array) -> Array:
        prior_information = -second_derivatives(self._log_prior, theta)[2]
        return self._model.expected_information(theta) + prior_information

    def check_unchanged(self) -> None:
        self._model.check_unchanged()

    def _log_prior(self, theta: Array) -> Array:
        return in_theta(self._density, self._model, theta)
