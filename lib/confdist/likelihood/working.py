"""What the engine needs from a model: its likelihood in working coordinates.

Working coordinates θ have no bounds, and standard errors near 1. A `Model` is put into them by
`Standardised`. An extension may subclass `WorkingModel` itself, for speed or for exact laws.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Function, Mask, Rows, pick
from confdist._numerics.linalg import dot, solve_definite
from confdist._numerics.newton import Optimum, maximise
from confdist._numerics.tolerances import LOGLIK_ROUNDING
from confdist.inputs.checks import check_choice
from confdist.likelihood.coordinates import Coordinates
from confdist.likelihood.interest import Interest, Linear
from confdist.likelihood.probing import from_function
from confdist.tuning import PLAUSIBLE

#: θ ↦ (φ, ∂φ/∂θ), of shapes (rows, p) and (rows, p, p).
Canonical = Callable[[Array], tuple[Array, Array]]

#: On a bounded parameter's log or logit scale, a move of this size reaches the bound to every
#: digit, and one of this size comes near enough to give the likelihood at the bound.
_AT_BOUND, _TO_BOUND = 40.0, 8.0
#: On that scale, a standard error under this leaves the bound at least four of them away.
_TIGHT = 0.25

CHANGED = (
    "The likelihood has changed since the fit: the model reads a variable that now has another "
    "value, perhaps from a later cell. Restore it, or fit again."
)


class BreakdownError(ValueError):
    """A method does not exist for these data."""


class WorkingModel(ABC):
    """A model with its observed data `y`, as one flat array. Two methods are abstract."""

    y: Array
    coordinates: Coordinates
    #: A regular point near the estimate, finite even where the estimate is not.
    start: Array
    #: The length of the longest Newton step worth trying.
    reach = 100.0
    #: How closely a supremum at infinity can be approached before rounding takes over.
    plateau = 1e-12
    #: The rounding noise in r*, below which a search for a limit should not go.
    noise = 1e-7
    #: Whether the likelihood may have a second local maximum of some height.
    multimodal = False
    #: Whether θ is the natural parameter of a full exponential family, so that φ = θ.
    natural = False
    #: Whether a finite estimate is known to give a proper posterior under the flat prior.
    flat_is_proper = False
    #: About how many times longer `evaluate` takes than with derivatives written by hand.
    cost = 1
    #: Whether the data are counts.
    discrete = False
    #: Whether `canonical` works. Without it there is no r*.
    has_phi = True
    #: The model's own versions of methods, by name. Each replaces the library's.
    methods: Mapping[str, Any] = {}

    @property
    def resolution(self) -> float:
        """A change in log-likelihood that is too small to tell from the error of a fit."""
        return LOGLIK_ROUNDING + 10 * self.plateau

    @abstractmethod
    def evaluate(self, theta: Array, y: Array) -> tuple[Array, Array, Array]:
        """The log-likelihood, its gradient and the observed information. NaN if θ is impossible."""

    @abstractmethod
    def expected_information(self, theta: Array) -> Array:
        """The Fisher information."""

    def canonical(self, theta_hat: Array, y: Array) -> Canonical:
        """The local canonical parameter φ at the estimate for data `y`, unless θ is `natural`."""
        raise BreakdownError(
            "r* needs the canonical parameter φ. In a Model, set natural = True, or give mean for "
            'counts or pivot for continuous data. In fit, give simulate=. Or else use method="r".'
        )

    def simulate(self, theta: Array, size: int, rng: np.random.Generator) -> Array:
        """`size` data sets. `theta` has one row, or a row for each."""
        raise BreakdownError(
            'This model has no simulator. Give simulate= in fit, or ask for method="r".'
        )

    def fit(self, y: Array, start: Array) -> Optimum:
        """The maximum-likelihood estimate."""
        return maximise(self, y, start)

    def fit_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """The constrained estimate, from a `start` at which the interest is `psi`."""
        return maximise(self, y, start, interest, psi)

    def try_at(self, y: Array, start: Array, interest: Interest, psi: Array) -> Optimum:
        """`fit_at`, from a start that is only a guess. A model may give up sooner here."""
        return self.fit_at(y, start, interest, psi)

    def parameter(self, name: str) -> Interest:
        """One named parameter as the interest."""
        coordinates = self.coordinates
        index = coordinates.names.index(check_choice("parameter", name, coordinates.names))
        bounds = coordinates.range_of(index)
        form = np.append(coordinates.basis[index], coordinates.origin[index])
        return Linear(name, form, bounds, (bounds.low, bounds.high))

    def interest(self, name: str, function: Function, near: Array) -> Interest:
        """A function of θ as the interest. `near` is a regular θ, near the estimate."""
        return from_function(name, function, near)

    def truth(self, values: Array) -> tuple[Array, Array]:
        """The θ of named true values, and a start for fits that is off every bound."""
        coordinates = self.coordinates
        free, regular = coordinates.unbounded(values), coordinates.free(self.start)
        on_bound = np.isinf(free) & np.isin(np.arange(len(free)), list(coordinates.ranges))
        theta = np.where(on_bound, regular + np.sign(free) * _AT_BOUND, free)
        start = np.where(on_bound, regular, free)
        return coordinates.working(theta)[None], coordinates.working(start)[None]

    def near_bound(self, mle: Optimum, y: Array) -> Mask:
        """For each regular estimate, whether the data leave a parameter's bound plausible."""
        near = np.zeros(len(mle.theta), dtype=bool)
        for index in self.coordinates.ranges:
            row = np.broadcast_to(self.coordinates.basis[index], mle.theta.shape)
            loose = np.flatnonzero(dot(row, solve_definite(mle.information, row)[0]) > _TIGHT**2)
            alone = np.linalg.pinv(self.coordinates.basis)[:, index]
            for move in (-_TO_BOUND, _TO_BOUND) if loose.size else ():
                loglik = self.evaluate(mle.theta[loose] + move * alone, pick(y, loose))[0]
                near[loose] |= mle.loglik[loose] - loglik < PLAUSIBLE
        return near

    def repeats_maximum(self, r: Array, theta: Array) -> bool:
        """Whether constrained fits, in order outwards, meet the estimate under other labels."""
        return False

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise if the likelihood is no longer the one that was fitted."""

    def check_observed(self) -> None:  # noqa: B027
        """Raise if the model cannot have given `y`. Such data can still be a study's design."""

    def edge_estimates(self, mle: Optimum) -> dict[str, float]:
        """The parameters that keep an estimate from being regular, and where each is heading."""
        return self.coordinates.named(mle.theta[0])

    def describe_edge(self, names: str) -> str:
        """A sentence on why the estimate is not regular, given the names of those parameters."""
        return f"The likelihood is highest at the edge of the possible values of {names}."

    def remaining(self, profile: Any) -> list[tuple[Rows, Any]]:
        """The rows of a `Profile` in which only nuisances are infinite, with what remains of it."""
        return []
