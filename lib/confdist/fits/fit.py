"""A fitted model, and everything that users ask of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.newton import Status
from confdist.core.distribution import Distribution
from confdist.core.interval import REAL_LINE
from confdist.display.formatting import Table
from confdist.fits import coverage, reports
from confdist.fits.coverage import AtFixedTruth
from confdist.inputs.checks import (
    check_choice,
    check_flag,
    check_level,
    check_number,
    check_vector,
    check_whole,
    critical_value,
)
from confdist.likelihood.coordinates import ParameterFunction
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Model
from confdist.likelihood.profile import Profile
from confdist.likelihood.standardised import Standardised
from confdist.likelihood.working import WorkingModel
from confdist.methods import METHODS, Method, Options
from confdist.methods.posterior import under
from confdist.methods.record import require_regular
from confdist.sources.from_scipy import as_distribution
from confdist.tuning import SIMULATIONS

if TYPE_CHECKING:
    import pandas as pd

InterestSpec = str | Mapping[str, float] | ParameterFunction | Interest

MIN_SIMULATIONS, MAX_SIMULATIONS = 100, 10**6


class Fit:
    """A model fitted by maximum likelihood. `glm`, `fit` and `counting` return one.

    Wherever a method takes an `interest`, that is a parameter's name, a contrast such as
    ``{"a": 1, "b": -1}``, or a smooth function of the named parameters such as
    ``lambda p: -p["Intercept"] / p["dose"]``. `notes` lists what a reader should know.
    """

    #: The table of methods. The fit of a particular model may add its own.
    methods: Mapping[str, Method] = METHODS

    @quietly
    def __init__(
        self, model: Model | WorkingModel, description: str = "", notes: Sequence[str] = ()
    ) -> None:
        if not isinstance(model, Model | WorkingModel):
            raise ValueError(f"model must be an instance of a Model subclass, not {model!r:.60}.")
        description = description or f"{type(model).__name__} model"
        model = Standardised(model) if isinstance(model, Model) else model
        self.model, self.description, self.notes = model, description, list(notes)
        self._mle = model.fit(model.y[None], model.start[None])
        if self._mle.status[0] == Status.FAILED:
            raise ValueError(
                f"No convergence: the likelihood of this {description} could not be maximised. "
                "Check the data for impossible values, or simplify the model."
            )
        regular = self._mle.status[0] == Status.REGULAR
        self._unsettled = {} if regular else model.unsettled(self._mle)
        if not regular:
            self.notes.append(model.describe_edge(", ".join(map(repr, self._unsettled))))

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
        names = self.model.coordinates.names
        return {name: float(self._profile(name).reduced.se[0]) for name in names}

    @quietly
    def confidence(
        self,
        interest: InterestSpec,
        method: str | None = None,
        *,
        continuity: bool = False,
        simulations: int = SIMULATIONS,
    ) -> Distribution:
        """The confidence distribution of the interest.

        `method` is "rstar", "exact", "simulated", "r" or "wald". Left out, it is r* where that is
        accurate, and else exact or simulated; the result's `method` says which. For counts the
        tails are mid-p values, and with `continuity` they keep to their nominal size or less.
        A simulated distribution draws `simulations` data sets at each of about ten values.
        """
        count = check_whole("simulations", simulations, MIN_SIMULATIONS, MAX_SIMULATIONS)
        options = Options(check_flag("continuity", continuity), count, notes=tuple(self.notes))
        chosen = self._method("method", "default" if method is None else method, bayesian=False)
        return chosen.distribution(self._profile(interest), options)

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
        if callable(prior):
            chosen = under(self.model.coordinates.compose(prior, self._near))
        else:
            chosen = self._method("prior", prior, bayesian=True)
        options = Options(expansion=method, notes=tuple(self.notes))
        return chosen.distribution(self._profile(interest), options)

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
    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.DataFrame:
        """Every parameter's estimate and default interval, from `low` to `high`.

        The display shows those, and the methods in ``attrs["method"]``. Further columns hold `se`;
        the Wald, r and r* intervals, such as `r_low` and `r_high`, with NaN where one does not
        exist; and the `nuisance` and `information` parts of r* − r, each at whichever end of the r
        interval it is the larger.
        `exponentiate` turns every unbounded parameter into a ratio, such as an odds ratio.
        """
        names = self.model.coordinates.names
        free = [name for name in names if self.model.parameter(name).support == REAL_LINE]
        return reports.summary_table(
            self._title,
            self.estimates,
            self._profile,
            self.methods,
            check_level(level),
            free if check_flag("exponentiate", exponentiate) else [],
            self.notes,
        )

    @quietly
    def coverage(
        self,
        interest: InterestSpec,
        methods: Sequence[str] = ("default", "r", "rstar"),
        replicates: int = 10_000,
        *,
        level: float = 0.95,
        at: Mapping[str, float] | None = None,
        continuity: bool = False,
        prior: Any = None,
        link: Any = "normal",
        weights: ArrayLike | str | None = None,
        rng: int | np.random.Generator | None = 0,
        n_jobs: int = 1,
        scheduler: str | None = None,
    ) -> pd.DataFrame:
        """Simulate the two tail errors of each method's interval, for this design.

        Methods are those of `confidence`, where "default" is its own rule, and r*_B with the
        "flat" or "matching" prior. Data are drawn at the estimates, but for any true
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
        names = coverage.method_names(methods, [*self.methods, *["bayes"] * (prior is not None)])
        simulation: coverage.Simulation
        if prior is None:
            if weights is not None or not (isinstance(link, str) and link == "normal"):
                raise ValueError("link and weights say how to combine with a prior. Give prior.")
            simulation = self.study(interest, names, at=at, level=level, continuity=continuity)
        else:
            if at is not None:
                raise ValueError("A prior draws the true values itself. Leave out at.")
            if continuity:
                raise ValueError("A prior is combined with the mid-p value. Leave out continuity.")
            profile = self._profile(interest).reduced
            require_regular(profile, "A true value to simulate from")
            simulation = coverage.UnderPrior(
                profile,
                as_distribution(prior),
                [self.methods.get(name) for name in names],
                Options(),
                link,
                coverage.weight_rule(weights),
            )
        return coverage.tail_errors(
            simulation,
            names,
            replicates=replicates,
            block=coverage.block_size(self.model),
            level=level,
            rng=rng,
            n_jobs=n_jobs,
            scheduler=scheduler,
            notes=self.notes,
        )

    @quietly
    def study(
        self,
        interest: InterestSpec,
        methods: Sequence[str],
        *,
        at: Mapping[str, float] | None = None,
        level: float = 0.95,
        continuity: bool = False,
    ) -> AtFixedTruth:
        """What `coverage` runs, for data sets of your own making, such as every possible one.

        Its `theta` is the true value for its `model`, and `scores(y)` gives each method's normal
        score there, for each row of y. An interval lies left of the truth if that exceeds 1.96.
        Simulation stops once it is clear whether a score passes that critical value.
        """
        profile = self._profile(interest)
        profile = profile.reduced if not at and profile.reduced.regular[0] else profile
        model, theta = profile.model, profile.mle.theta
        start = theta
        if at or not profile.regular[0]:
            values = self.estimates
            for name, value in (at or {}).items():
                infinite = isinstance(value, float) and np.isinf(value)  # A bound, as of a size.
                number = value if infinite else check_number(name, value)
                values[check_choice("parameter", name, values)] = number
            theta, start = model.truth(np.array(list(values.values())))
        low, high = profile.interest.support
        if not (np.isfinite(theta).all() and low <= profile.interest.value(theta)[0] <= high):
            raise ValueError(
                f"Cannot simulate: a true value is infinite or out of range. The estimates are "
                f"{self.estimates}. Give possible values by name in at=."
            )
        options = Options(check_flag("continuity", continuity), critical=critical_value(level))
        chosen = [self.methods[check_choice("method", name, self.methods)] for name in methods]
        return AtFixedTruth(model, profile.interest, theta, start, chosen, options)

    def __repr__(self) -> str:
        return repr(self._display())

    def _repr_html_(self) -> str:
        return self._display()._repr_html_()

    def _display(self) -> Table:
        errors = self.standard_errors
        return reports.estimates_display(self._title, self.estimates, errors, self.notes)

    @property
    def _title(self) -> str:
        return self.description[0].upper() + self.description[1:]

    @property
    def _near(self) -> Array:
        """A regular θ, at the estimate if that is one."""
        return self.model.start if self._unsettled else self._mle.theta[0]

    def _method(self, argument: str, name: object, *, bayesian: bool) -> Method:
        names = [key for key, method in self.methods.items() if method.bayesian == bayesian]
        return self.methods[check_choice(argument, name, names)]

    def _interest(self, spec: InterestSpec) -> Interest:
        model = self.model
        if isinstance(spec, Interest):
            if spec.coordinates is not model.coordinates:
                raise ValueError(f"The interest {spec.name} belongs to another fit. Make it anew.")
            return spec
        if isinstance(spec, str):
            return model.parameter(spec)
        if isinstance(spec, Mapping):
            terms = {key: check_number(f"The weight of {key!r}", w) for key, w in spec.items()}
            name = " ".join(f"{weight:+g}·{key}" for key, weight in terms.items())
            return self._from_function(name.removeprefix("+"), partial(_contrast, terms))
        if not callable(spec):
            raise ValueError(
                "interest must be a parameter's name, a dict of contrast weights or a function "
                f"of the named parameters, not {spec!r:.60}."
            )
        return self._from_function(getattr(spec, "__name__", "").replace("<lambda>", ""), spec)

    def _from_function(self, name: str, function: ParameterFunction) -> Interest:
        of_theta = self.model.coordinates.compose(function, self._near)
        return self.model.interest(name or "ψ", of_theta, self._near)

    def _profile(self, spec: InterestSpec) -> Profile:
        self.model.check_unchanged()
        return Profile(self.model, self.model.y[None], self._mle, self._interest(spec))

    def _along(self, interest: InterestSpec, psi: ArrayLike) -> tuple[Profile, Array]:
        return self._profile(interest).reduced, check_vector("psi", np.atleast_1d(psi))


def _contrast(weights: Mapping[str, float], parameters: Mapping[str, Any]) -> Any:
    return sum(weight * parameters[name] for name, weight in weights.items())
