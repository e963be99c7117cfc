"""A fitted model, and everything that users ask of one."""

from __future__ import annotations

import html
import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist._numerics.linalg import keep_freed_memory
from confdist._numerics.newton import Status
from confdist.checks import check_choice, check_level, check_number, check_vector
from confdist.distribution import Distribution
from confdist.fits import coverage, reports
from confdist.likelihood import priors
from confdist.likelihood import rstar as roots
from confdist.likelihood.coordinates import ParameterFunction
from confdist.likelihood.curve import Curve
from confdist.likelihood.derived import Conservative, Wald
from confdist.likelihood.failures import BreakdownError, quietly
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Model
from confdist.likelihood.probing import from_function
from confdist.likelihood.rstar import Profile
from confdist.sources import as_distribution

if TYPE_CHECKING:
    import pandas as pd

InterestSpec = str | Mapping[str, float] | ParameterFunction | Interest


class Fit:
    """A model fitted by maximum likelihood. `glm`, `fit` and `counting` return one.

    Wherever a method takes an `interest`, that is a parameter's name, a contrast such as
    ``{"a": 1, "b": -1}``, or a smooth function of the named parameters such as
    ``lambda p: -p["Intercept"] / p["dose"]``. `notes` lists what a reader should know.
    """

    _coverage_methods: Sequence[str] = coverage.METHODS
    _scores = staticmethod(coverage.scores)

    @quietly
    def __init__(self, model: Model, description: str, notes: Sequence[str] = ()) -> None:
        self.model, self.description, self.notes = model, description, list(notes)
        keep_freed_memory()
        self._mle = model.fit(model.y[None], model.start[None])
        if self._mle.status[0] == Status.FAILED:
            raise ValueError(
                f"No convergence: the likelihood of this {description} could not be maximised. "
                "Check the data for impossible values, or simplify the model."
            )
        regular = self._mle.status[0] == Status.REGULAR
        self._unsettled = {} if regular else model.unsettled(self._mle)
        self._edge = model.describe_edge(", ".join(map(repr, self._unsettled)))
        if not regular:
            self.notes.append(self._edge)

    @property
    @quietly
    def estimates(self) -> dict[str, float]:
        """The maximum-likelihood estimates by name. Under separation some are infinite."""
        coordinates = self.model.coordinates
        values = coordinates.values(self._mle.theta[0]).tolist()
        return dict(zip(coordinates.names, values, strict=True)) | self._unsettled

    @property
    @quietly
    def standard_errors(self) -> dict[str, float]:
        """Standard errors from the observed information, by name; NaN where there is none."""
        return {name: float(self._profile(name).se[0]) for name in self.model.coordinates.names}

    @quietly
    def confidence(
        self, interest: InterestSpec, method: str | None = None, *, continuity: bool = False
    ) -> Distribution:
        """The confidence distribution of the interest, by "rstar", "r" or "wald".

        With `method` left out it is r* where that exists, and else r; the result's `method`
        says which. With `continuity`, each tail of r* approximates that of the exact
        conditional test for a coefficient of discrete data, and not its mid-p value.
        """
        if method is not None:
            check_choice("method", method, ["rstar", "r", "wald"])
        if continuity and method in ("r", "wald"):
            raise ValueError(f"continuity=True corrects r* only. Leave out method={method!r}.")
        profile, notes = self._profile(interest), self.notes
        if method == "r":
            return Curve(profile, [], method="r", notes=notes)
        try:
            self._require_regular(profile, "The Wald interval" if method == "wald" else "r*")
            if method == "wald":
                return Wald(profile.estimate[0], profile.se[0], profile.interest, notes)
            rstar = partial(Curve, profile, method="rstar", notes=notes)
            curve = rstar([roots.frequentist])
            if not continuity:
                if method is None:
                    curve.check_sound()
                return curve
            step = profile.model.lattice_step(profile.interest)
            left, right = (rstar([partial(roots.continuity, sign * step)]) for sign in (1, -1))
            return Conservative(left, right, curve)
        except BreakdownError:
            if method is not None or continuity:
                raise
            fault = "breaks down" if profile.regular[0] else "does not exist"
            return Curve(profile, [], method="r", notes=[*notes, f"r* {fault} here, so this is r."])

    @quietly
    def posterior(
        self,
        interest: InterestSpec,
        prior: str | ParameterFunction = "flat",
        method: str | None = None,
    ) -> Distribution:
        """The marginal posterior of the interest by r*_B, with no sampling.

        `prior` is "flat" in the named parameters, "matching", or a log density of them.
        `method="rstar"` expands about the estimate, as in Reid's formula, and `"mode"` about
        the posterior mode. Left out, it is "mode" only for a prior too strong for the first.
        """
        if method is not None:
            check_choice("method", method, ["rstar", "mode"])
        if not callable(prior):
            check_choice("prior", prior, ["flat", "matching"])
        profile = self._profile(interest, reduce=prior == "matching")
        if not callable(prior) or method == "rstar":
            infinite = not all(map(math.isfinite, self._unsettled.values()))
            improper = "The flat-prior posterior is improper, so r*_B"
            self._require_regular(profile, improper if infinite and prior == "flat" else "r*_B")
        return priors.posterior(profile, prior, method, self.notes)

    @quietly
    def profile(self, interest: InterestSpec, psi: ArrayLike) -> pd.DataFrame:
        """The pieces of r* at each value `psi` of the interest, as they are, turns included.

        Columns: `r`, of the sign of ψ̂ − ψ; `rstar`, which is `r` + `nuisance` + `information`;
        `rstar_flat`, which is r*_B under the flat prior; the `profile` and `modified` profile
        log-likelihoods; and `log_matching_prior`, the log prior density on the path of
        constrained estimates that makes q_B = q_F. The last three are 0 at the estimate.
        """
        return reports.profile_table(*self._along(interest, psi))

    @quietly
    def constrained_estimates(self, interest: InterestSpec, psi: ArrayLike) -> pd.DataFrame:
        """The estimates of all parameters with the interest held at each value `psi`."""
        return reports.estimates_table(*self._along(interest, psi))

    @quietly
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """Every parameter's Wald, r and r* intervals, with NaN where one does not exist.

        `nuisance` and `information` are the two parts of r* − r, each at whichever end of
        the r interval it is the larger.
        """
        names = self.model.coordinates.names
        return reports.summary_table(self.estimates, map(self._profile, names), check_level(level))

    @quietly
    def coverage(
        self,
        interest: InterestSpec,
        methods: Sequence[str] = ("r", "rstar"),
        replicates: int = 10_000,
        *,
        level: float = 0.95,
        at: Mapping[str, float] | None = None,
        prior: Any = None,
        link: Any = "normal",
        weights: ArrayLike | str | None = None,
        rng: int | np.random.Generator | None = 0,
        n_jobs: int = 1,
        scheduler: str | None = None,
    ) -> pd.DataFrame:
        """Simulate the two tail errors of each method's interval, for this design.

        Methods are "wald", "r", "rstar", "default" (r where r* does not exist at the truth), and
        r*_B with the "flat" or "matching" prior. Data are drawn at the estimates, but for any true
        values given in `at`. `left` is the share of intervals wholly left of the truth, where
        the root is below −1.96 at level 0.95. `failed` counts the replicates in which a method
        gave no answer; shares and their simulation errors are among the others.

        Given a `prior` for the interest, each replicate draws the interest from it and takes the
        other parameters from the constrained estimate there. Each method is then combined with
        the prior, by `link` and `weights` as in `combine`, and the extra method "bayes" is the
        posterior under that prior that is flat in everything else. `weights="observed"` weights
        each data set by its own standard error at the estimate, to show what that costs.

        Results depend on `rng`, but not on `n_jobs` or on a Dask `scheduler`'s address.
        """
        methods = [methods] if isinstance(methods, str) else list(dict.fromkeys(methods))
        choices = self._coverage_methods if prior is None else [*coverage.METHODS, "bayes"]
        if not [check_choice("method", method, choices) for method in methods]:
            raise ValueError("methods is empty. Name at least one, such as 'rstar'.")
        profile = self._profile(interest, reduce=at is None)
        model, target = profile.model, profile.interest
        if "matching" in methods:
            priors.check_matching(model, target)
        simulation: coverage.Simulation
        if prior is None:
            if weights is not None or not (isinstance(link, str) and link == "normal"):
                raise ValueError("link and weights say how to combine with a prior. Give prior.")
            theta = self._truth(profile, at)
            simulation = coverage.AtFixedTruth(model, target, theta, methods, self._scores)
        else:
            if at is not None:
                raise ValueError("A prior draws the true values itself. Leave out at.")
            self._require_regular(profile, "A true value to simulate from")
            rule = coverage.weight_rule(weights)
            simulation = coverage.UnderPrior(profile, as_distribution(prior), methods, link, rule)
        return coverage.tail_errors(
            simulation,
            methods,
            replicates=replicates,
            block=coverage.block_size(model),
            level=check_level(level),
            rng=rng,
            n_jobs=n_jobs,
            scheduler=scheduler,
        )

    def __repr__(self) -> str:
        return reports.as_text(self.description, self.estimates, self.standard_errors, self.notes)

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"

    def _interest(self, spec: InterestSpec) -> Interest:
        model = self.model
        near = self._mle.theta[0] if not self._unsettled else model.start
        if isinstance(spec, Interest):
            if spec.coordinates is not model.coordinates:
                raise ValueError(f"The interest {spec.name} belongs to another fit. Make it anew.")
            return spec
        if isinstance(spec, str):
            return model.parameter(spec)
        if isinstance(spec, Mapping):
            terms = {key: check_number(f"The weight of {key!r}", w) for key, w in spec.items()}
            name = " ".join(f"{weight:+g}·{key}" for key, weight in terms.items())
            contrast = model.coordinates.compose(
                lambda p: sum(weight * p[key] for key, weight in terms.items()), near
            )
            return from_function(name.removeprefix("+"), contrast, near)
        if not callable(spec):
            raise ValueError(
                "interest must be a parameter's name, a dict of contrast weights or a function "
                f"of the named parameters, not {spec!r:.60}."
            )
        name = getattr(spec, "__name__", "").replace("<lambda>", "") or "ψ"
        return from_function(name, model.coordinates.compose(spec, near), near)

    def _profile(self, spec: InterestSpec, *, reduce: bool = True) -> Profile:
        """The interest's profile, in the model that is left if only nuisances are infinite."""
        profile = Profile(self.model, self.model.y[None], self._mle, self._interest(spec))
        return profile.remaining[0][1] if reduce and profile.remaining else profile

    def _along(self, interest: InterestSpec, psi: ArrayLike) -> tuple[Curve, Array]:
        curve = Curve(self._profile(interest), [], method="r")
        return curve, check_vector("psi", np.atleast_1d(psi))

    def _require_regular(self, profile: Profile, what: str) -> None:
        if not profile.regular[0]:
            raise BreakdownError(
                f"{what} does not exist for {profile.interest.name!r}. {self._edge} "
                'Use confidence() with method="r".'
            )

    def _truth(self, profile: Profile, at: Mapping[str, float] | None) -> Array:
        """The θ to simulate from."""
        theta = profile.mle.theta
        if at is not None or not profile.regular[0]:
            values = self.estimates
            for name, value in (at or {}).items():
                values[check_choice("parameter", name, values)] = check_number(name, value)
            theta = self.model.coordinates.working(np.array(list(values.values())))[None]
        low, high = profile.interest.support
        if not (np.isfinite(theta).all() and low <= profile.interest.value(theta)[0] <= high):
            raise ValueError(
                f"Cannot simulate: a true value is infinite or out of range. The estimates are "
                f"{self.estimates}. Give possible values by name in at=."
            )
        return theta
