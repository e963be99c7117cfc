"""A fitted model, and everything that users ask of one."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.newton import Status
from confdist.core.distribution import Distribution
from confdist.core.interval import format_number
from confdist.display.formatting import Table
from confdist.extras import from_toolkit
from confdist.fits import coverage
from confdist.fits.coverage import AtFixedTruth
from confdist.inputs import checks
from confdist.likelihood import rstar
from confdist.likelihood.coordinates import ParameterFunction
from confdist.likelihood.curve import Curve
from confdist.likelihood.interest import Interest
from confdist.likelihood.model import Model
from confdist.likelihood.profile import Point, Profile
from confdist.likelihood.standardised import Standardised
from confdist.likelihood.working import WorkingModel
from confdist.methods import METHODS, Method, Options
from confdist.methods.posterior import under
from confdist.tuning import SIMULATIONS

if TYPE_CHECKING:
    import pandas as pd

InterestSpec = str | Mapping[str, float] | ParameterFunction | Interest

#: The fewest and the most draws that the bootstrap accepts.
MIN_SIMULATIONS, MAX_SIMULATIONS = 100, 10**6


class Fit:
    """A model fitted by maximum likelihood. `glm`, `fit`, `meta` and `counting` also return one.

    An *interest* is the one quantity that a question is about, and all else is a nuisance. It is a
    parameter's name, a contrast such as ``{"a": 1, "b": -1}``, or a smooth function of the named
    parameters such as ``lambda p: -p["Intercept"] / p["dose"]``.

    Parameters
    ----------
    model : Model
        The model with its data. `Model` has examples of how to write one.
    description : str, optional
        A title for displays. By default, the name of the model's class.
    notes : sequence of str, optional
        Sentences to show with each result.

    Attributes
    ----------
    notes : list of str
        What a reader should know, such as that an estimate is on a bound.

    Examples
    --------
    >>> import numpy as np
    >>> import confdist as cd
    >>> class Means(cd.Model):
    ...     natural = True
    ...     def loglik(self, theta, y):
    ...         return -((y - theta) ** 2).sum(axis=1) / 2, y - theta, -np.eye(y.shape[1])
    ...     def simulate(self, theta, rng):
    ...         return rng.normal(theta)
    >>> fit = cd.Fit(Means([3, 4], start={"a": 0, "b": 0}))
    >>> {name: round(value, 6) for name, value in fit.estimates.items()}
    {'a': 3.0, 'b': 4.0}
    >>> round(fit.standard_errors["a"], 6)
    1.0
    >>> fit.confidence(lambda p: np.hypot(p["a"], p["b"]), "r").interval()
    (3.04, 6.96)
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
                "Check the data for impossible values, give a better start, or simplify the model."
            )
        self._edge_estimates: dict[str, float] = {}
        if self._mle.status[0] == Status.EDGE:
            self._edge_estimates = model.edge_estimates(self._mle)
            self.notes.append(model.describe_edge(", ".join(map(repr, self._edge_estimates))))
        #: A regular θ, at the estimate if that is one.
        self._near = model.start if self._edge_estimates else self._mle.theta[0]

    @property
    @quietly
    def estimates(self) -> dict[str, float]:
        """The maximum-likelihood estimates by name. Under separation some are infinite."""
        return self.model.coordinates.named(self._mle.theta[0]) | self._edge_estimates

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

        Parameters
        ----------
        interest : str, dict or callable
            A parameter's name, contrast weights, or a smooth function of the named parameters.
        method : {"rstar", "exact", "simulated", "r", "wald"}, optional
            By default r* where it is accurate, and otherwise an exact or a simulated distribution.
        continuity : bool, default False
            For the toolkit's models of counts. Tails are mid-p values by default, and so near their
            nominal size on average. With True, each is at most its nominal size.
        simulations : int from 100 to 10⁶, default 2000
            The most data sets that "simulated" draws at each of about six values of the interest.
            They are the same on every run; the result's `simulation_error` gives their effect.

        Returns
        -------
        Distribution
            Its `method` says which method was used.

        References
        ----------
        Reid (2008).

        Examples
        --------
        >>> import confdist as cd
        >>> assay = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", assay, "binomial", trials=20)
        >>> fit.confidence("dose", "rstar").interval()
        (0.8629, 1.69)
        """
        count = checks.check_whole("simulations", simulations, MIN_SIMULATIONS, MAX_SIMULATIONS)
        continuity = checks.check_flag("continuity", continuity)
        options = Options(continuity, count, notes=tuple(self.notes))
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

        Parameters
        ----------
        interest : str, dict or callable
            A parameter's name, contrast weights, or a smooth function of the named parameters.
        prior : {"flat", "matching"} or callable, default "flat"
            A prior for all the parameters. "flat" is flat in the named parameters. "matching" needs
            natural parameters and a linear interest. A function gives the log density of the named
            parameters. For a prior on the interest alone, use `combine`.
        method : {"rstar", "mode"}, optional
            Expand about the estimate, as Reid's formula does, or about the posterior mode. By
            default it is the mode only if the prior has over 30% of the data's information in some
            direction, or the estimate is infinite or on a bound.

        Returns
        -------
        Distribution
            Where the likelihood is positive at a bound, this is renormalised to the possible
            values.

        Raises
        ------
        ValueError
            If the posterior appears improper, if the prior is 0 where the likelihood has weight, or
            if a ratio's denominator is within 2.58 standard errors of 0. The test for propriety
            reads the tails at fixed points, and so can miss a slow divergence.

        References
        ----------
        Reid (2008).

        Examples
        --------
        >>> import confdist as cd
        >>> assay = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", assay, "binomial", trials=20)
        >>> fit.posterior("dose", lambda p: -p["dose"] ** 2 / 2).interval()
        (0.8767, 1.681)
        """
        if method is not None:
            checks.check_choice("method", method, ["rstar", "mode"])
        if callable(prior):
            chosen = under(self.model.coordinates.compose(prior, self._near))
        else:
            chosen = self._method("prior", prior, bayesian=True)
        options = Options(expansion=method, notes=tuple(self.notes))
        return chosen.distribution(self._profile(interest), options)

    @quietly
    def profile(self, interest: InterestSpec, psi: ArrayLike) -> pd.DataFrame:
        """The pieces of r* at given values of the interest, with no smoothing of any turn.

        Parameters
        ----------
        interest : str, dict or callable
            A parameter's name, contrast weights, or a smooth function of the named parameters.
        psi : array_like
            Values at which to hold the interest.

        Returns
        -------
        DataFrame
            A row for each value. `r` has the sign of ψ̂ − ψ, and `rstar` is `r` + `nuisance` +
            `information`. `rstar_flat` is r*_B under the flat prior. `profile` and `modified` are
            the profile and modified profile log-likelihoods. `log_matching_prior` is the log prior
            density at the constrained estimates that makes q_B = q_F. The last three are 0 at ψ̂.

        References
        ----------
        Reid (2008).

        Examples
        --------
        >>> import confdist as cd
        >>> assay = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", assay, "binomial", trials=20)
        >>> fit.profile("dose", [1.0, 1.5]).rstar.round(3).tolist()
        [1.188, -1.197]
        """
        profile, point = self._constrained(interest, psi)
        flat_prior = rstar.bayesian(lambda _, at: profile.model.coordinates.log_jacobian(at.theta))
        terms = [rstar.frequentist, rstar.nuisance, flat_prior]
        r, whole, part, flat = rstar.corrections(profile, point, terms)
        columns = {
            "r": r,
            "rstar": r + whole,
            "nuisance": part,
            "information": whole - part,
            "rstar_flat": r + flat,
            "profile": -(r**2) / 2,
            "modified": -(r**2) / 2 - r * part,
            "log_matching_prior": r * (flat - whole),
        }
        return _by_interest(profile.interest, point.psi, columns)

    @quietly
    def constrained_estimates(self, interest: InterestSpec, psi: ArrayLike) -> pd.DataFrame:
        """The estimates of all parameters with the interest held fixed.

        Parameters
        ----------
        interest : str, dict or callable
            A parameter's name, contrast weights, or a smooth function of the named parameters.
        psi : array_like
            Values at which to hold the interest.

        Returns
        -------
        DataFrame
            A row for each value, and a column for each parameter.

        Examples
        --------
        >>> import confdist as cd
        >>> assay = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", assay, "binomial", trials=20)
        >>> fit.constrained_estimates("dose", [1.0, 1.5]).Intercept.round(3).tolist()
        [-2.225, -3.367]
        """
        profile, point = self._constrained(interest, psi)
        columns = profile.model.coordinates.named(point.optimum.theta)
        return _by_interest(profile.interest, point.psi, columns)

    @quietly
    def summary(self, level: float = 0.95, *, exponentiate: bool = False) -> pd.DataFrame:
        """Every parameter's estimate and default interval.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        exponentiate : bool, default False
            Whether to turn every unbounded parameter into a ratio, such as an odds ratio.

        Returns
        -------
        DataFrame
            It displays `estimate`, `low`, `high`, and the methods in ``attrs["method"]``. It also
            holds `se`, and the Wald, r and r* intervals, such as `r_low` and `r_high`, with NaN
            where one does not exist. `nuisance` and `information` are the two parts of r* − r, each
            at the end of the r interval where it is the larger.

        Examples
        --------
        >>> import confdist as cd
        >>> assay = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", assay, "binomial", trials=20)
        >>> round(float(fit.summary(exponentiate=True).loc["dose", "estimate"]), 2)
        3.52
        """
        return from_toolkit("extensions.fit_summary", "summary")(self, level, exponentiate)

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

        Parameters
        ----------
        interest : str, dict or callable
            A parameter's name, contrast weights, or a smooth function of the named parameters.
        methods : sequence of str, default ("default", "r", "rstar")
            Methods of `confidence`, or "flat" or "matching" for r*_B. "default" applies its rule to
            each data set. With a `prior` there is also "bayes", the posterior that is flat in all
            else.
        replicates : int, default 10000
            The number of data sets, up to 10⁹.
        level : float, default 0.95
            The confidence level.
        at : dict, optional
            True values by name, which may be on a bound. Others are taken at their estimates.
        continuity : bool, default False
            As in `confidence`.
        prior : distribution, optional
            A prior for the interest. Each replicate then draws the interest from it, and takes the
            nuisances from the constrained estimate there. Each method is combined with the prior.
        link, weights : optional
            As in `combine`, with the prior first. ``weights="observed"`` weights each data set by
            its own standard error at the estimate, to show what that costs.
        rng : int or numpy.random.Generator, default 0
            The seed. Results depend on it, but not on `n_jobs` or `scheduler`.
        n_jobs : int, default 1
            The number of processes.
        scheduler : str, optional
            The address of a Dask scheduler.

        Returns
        -------
        DataFrame
            A row for each method. `left`, `center` and `right` are the shares of intervals that lie
            wholly left of the truth, cover it, and lie wholly right of it. `left_se` and its like
            are their simulation errors. `failed` counts the replicates in which the method gave no
            answer, and the shares are among the others.

        Notes
        -----
        Only the true value is tested, so this is the coverage of `confidence_set`. The bootstrap
        draws afresh for each replicate, and stops at 24, 100 or 400 draws once its verdict is
        clear.

        References
        ----------
        Reid (2008).

        Examples
        --------
        >>> import confdist as cd
        >>> assay = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", assay, "binomial", trials=20)
        >>> errors = fit.coverage("dose", ["wald", "rstar"], replicates=10_000, rng=1)
        >>> errors.right.round(3).to_dict()
        {'wald': 0.014, 'rstar': 0.022}
        """
        names = coverage.method_names(methods, [*self.methods, *["bayes"] * (prior is not None)])
        simulation: coverage.Simulation
        if prior is None:
            if weights is not None or not (isinstance(link, str) and link == "normal"):
                raise ValueError("link and weights say how to combine with a prior. Give prior.")
            simulation = self.study(interest, names, at=at, level=level, continuity=continuity)
        elif at is not None:
            raise ValueError("A prior draws the true values itself. Leave out at.")
        elif continuity:
            raise ValueError("A prior is combined with the mid-p value. Leave out continuity.")
        else:
            profile, chosen = self._profile(interest).reduced, list(map(self.methods.get, names))
            simulation = coverage.UnderPrior(profile, prior, chosen, link, weights)
        block, workers = coverage.block_size(self.model), {"n_jobs": n_jobs, "scheduler": scheduler}
        counts = coverage.count_errors(simulation, replicates, block, level, rng, **workers)
        return coverage.error_table(counts, names, level, self.notes)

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

        Parameters
        ----------
        interest : str, dict or callable
            A parameter's name, contrast weights, or a smooth function of the named parameters.
        methods : sequence of str
            As in `coverage`.
        level : float, default 0.95
            The confidence level.
        at : dict, optional
            True values by name, which may be on a bound. Others are taken at their estimates.
        continuity : bool, default False
            As in `confidence`.

        Returns
        -------
        AtFixedTruth
            Its ``scores(y)`` gives each method's normal score at the true value, for each row of y.
            At level 0.95, an interval lies left of the truth if that exceeds 1.96. A bootstrap
            stops once its side of that value is clear. Its `theta` is the true value, in the
            working coordinates of its `model`.

        Examples
        --------
        >>> import confdist as cd
        >>> assay = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", assay, "binomial", trials=20)
        >>> import numpy as np
        >>> study = fit.study("dose", ["r"], at={"dose": 1})
        >>> study.scores(np.array([[1.0, 4, 9, 13, 18, 20]])).round(2)
        array([[-1.31]])
        """
        profile = self._profile(interest)
        if not at and profile.reduced.regular[0]:
            profile = profile.reduced
            theta = start = profile.mle.theta
        else:
            values = self.estimates
            for name, value in (at or {}).items():
                infinite = isinstance(value, float) and np.isinf(value)  # A bound, as of a size.
                number = value if infinite else checks.check_number(name, value)
                values[checks.check_choice("parameter", name, values)] = number
            theta, start = self.model.truth(np.array(list(values.values())))
        low, high = profile.interest.support
        if not (np.isfinite(theta).all() and low <= profile.interest.value(theta)[0] <= high):
            raise ValueError(
                f"Cannot simulate: a true value is infinite or out of range. The estimates are "
                f"{self.estimates}. Give possible values by name in at=."
            )
        continuity = checks.check_flag("continuity", continuity)
        options = Options(continuity, critical=checks.critical_value(level))
        chosen = [self.methods[checks.check_choice("method", key, self.methods)] for key in methods]
        return AtFixedTruth(profile.model, profile.interest, theta, start, chosen, options)

    def __repr__(self) -> str:
        return repr(self._display())

    def _repr_html_(self) -> str:
        return self._display()._repr_html_()

    def _display(self) -> Table:
        rows, estimates = [], self.estimates
        for name, se in self.standard_errors.items():
            error = "" if np.isnan(se) else format_number(se)
            rows.append([name, format_estimate(estimates[name], 4 * se), error])
        title = self.description[0].upper() + self.description[1:]
        return Table(title, rows, ["", "estimate", "SE"], self.notes)

    def _method(self, argument: str, name: object, *, bayesian: bool) -> Method:
        names = [key for key, method in self.methods.items() if method.bayesian == bayesian]
        return self.methods[checks.check_choice(argument, name, names)]

    def _interest(self, spec: InterestSpec) -> Interest:
        model = self.model
        if isinstance(spec, Interest):
            if spec.coordinates is not model.coordinates:
                raise ValueError(f"The interest {spec.name} belongs to another fit. Make it anew.")
            return spec
        if isinstance(spec, str):
            return model.parameter(spec)
        if isinstance(spec, Mapping):
            weights = {k: checks.check_number(f"The weight of {k!r}", w) for k, w in spec.items()}
            name = " ".join(f"{w:+g}·{key}" for key, w in weights.items()).removeprefix("+")
            return self._from_function(name, lambda p: sum(w * p[k] for k, w in weights.items()))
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

    def _constrained(self, interest: InterestSpec, psi: ArrayLike) -> tuple[Profile, Point]:
        values = checks.check_vector("psi", np.atleast_1d(psi))
        profile = self._profile(interest).reduced
        point = Curve(profile, method="r").constrained(values)
        if np.isnan(point.r).any():
            raise ValueError(
                f"The likelihood could not be maximised with {profile.interest.name} held at "
                f"{values[np.isnan(point.r)][0]:.6g}. Check that the model can have that value."
            )
        return profile, point


def format_estimate(value: float, width: float) -> str:
    """Separation can leave an estimate free to take any value."""
    return "any" if np.isnan(value) else format_number(value, width)


def _by_interest(interest: Interest, psi: Array, columns: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns, pd.Index(psi, name=interest.name))
