"""Random-effects meta-analysis and meta-regression, from estimates and their standard errors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtr, ndtri, softmax

from confdist._numerics.arrays import Array, Rows, quietly
from confdist._numerics.roots import find_roots
from confdist.core.distribution import Distribution, Wrapper
from confdist.display.formatting import Table
from confdist.fits.fit import Fit
from confdist.inputs.checks import check_choice, check_number, check_vector, critical_value
from confdist.likelihood.coordinates import Range
from confdist.likelihood.interest import Linear
from confdist.likelihood.profile import Profile
from confdist.methods import METHODS, WALD, Method, Options
from confdist.sources.parametric import normal, student_t
from confdist.sources.steps import Smooth
from confdist_toolkit.columns import check_size, complete_rows
from confdist_toolkit.glm.predictor import whiten
from confdist_toolkit.meta.studies import Studies, regress

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_STUDIES, MAX_MODERATORS = 10**6, 100
#: Beyond this ratio of standard errors, rounding in one study outweighs the data of another.
MAX_SE_RATIO = 1e6
#: The normal scores of τ² over which a prediction averages.
_SCORES = np.linspace(-6, 6, 241)
#: The normal scores at which a prediction's quantiles are found, the 95% limits among them.
_KNOTS = critical_value(0.95) * np.arange(-36, 37) / 16


def _effect(profile: Profile) -> tuple[Studies, Linear, Array, Array]:
    """The model and the interest, with its REML estimate and its Hartung–Knapp standard error."""
    model, interest = profile.model, profile.interest
    if not (isinstance(model, Studies) and model.is_effect(interest)):
        raise ValueError('"hartung_knapp" is for the mean, a moderator, or a contrast of them.')
    theta, variance = model.hartung_knapp(profile.y, interest.top[:-1])
    return model, interest, theta @ interest.top[:-1] + interest.top[-1], np.sqrt(variance)


def _student(model: Studies, estimate: float, se: float, name: str = "ψ") -> Distribution:
    if model.fits_exactly:
        raise ValueError(
            "The estimates agree exactly, apart from any moderators, so Hartung and Knapp's "
            "interval has no width. Leave method out."
        )
    return student_t(estimate=estimate, se=se, df=model.df, name=name)


def _hartung_knapp(profile: Profile, options: Options) -> Distribution:
    model, interest, (estimate,), (se,) = _effect(profile)
    linear = _student(model, estimate, se)
    shown = linear if interest.outer == Range() else linear.transform(interest.outer.forward)
    return Wrapper(shown, method="hartung_knapp", name=interest.name, notes=options.notes)


def _hartung_knapp_scores(profile: Profile, psi: Array, options: Options) -> Array:
    model, interest, estimate, se = _effect(profile)
    t = (interest.outer.inverse(psi) - estimate) / se
    return student_t(estimate=0, se=1, df=model.df).score(t)


def _wald(call: Any, profile: Profile, *arguments: Any) -> Any:
    """Where τ² is estimated as 0, an effect has the standard error of a common one."""
    model, theta, profile = profile.model, profile.mle.theta, copy(profile)
    if isinstance(model, Studies) and model.is_effect(profile.interest):
        common = np.sqrt(model.variance(theta, profile.interest.gradient(theta)))
        profile.se, profile.regular = np.where(profile.regular, profile.se, common), common > 0
    return call(profile, *arguments)


class MetaFit(Fit):
    """The result of `meta`. It adds heterogeneity, prediction and a forest plot to `Fit`.

    `confidence` and `coverage` also take the method "hartung_knapp", with τ² by REML. That is
    refused if the estimates agree exactly, since its interval then has no width.

    Attributes
    ----------
    labels : list of str
        The studies' names.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> import confdist as cd
    >>> fit = cd.meta([-0.9, 0.4, -0.7, 0.2, -1.5], se=[0.2, 0.15, 0.3, 0.25, 0.2])
    >>> round(fit.standard_errors["mean"], 2), round(float(fit.heterogeneity.I2), 2)
    (0.32, 0.94)
    >>> np.round(fit.prediction().interval(), 1)
    array([-2.9,  1.9])
    >>> ax = fit.forest(ax=Figure().subplots())
    """

    model: Studies
    methods = METHODS | {
        "hartung_knapp": Method("hartung_knapp", _hartung_knapp, _hartung_knapp_scores),
        "wald": Method("wald", partial(_wald, WALD.make), partial(_wald, WALD.score)),
    }

    def __init__(self, model: Studies, labels: Sequence[str], notes: Sequence[str] = ()) -> None:
        super().__init__(model, f"random-effects meta-analysis of {len(labels)} studies", notes)
        self.labels = list(labels)

    @property
    def standard_errors(self) -> dict[str, float]:
        """As for any fit. Where τ² is estimated as 0, they are those of a common effect."""
        effects = self.model.coordinates.names[:-1]
        return super().standard_errors | {n: self.confidence(n, "wald").scale for n in effects}

    @cached_property
    @quietly
    def heterogeneity(self) -> pd.Series:
        """Cochran's `Q` with its `df` and `pvalue`, `I2` = (Q − df)/Q, and three estimates of τ².

        Those are by ML (`tau2`), by REML (`tau2_reml`), and DerSimonian and Laird's (`tau2_dl`).
        With moderators, all describe what the moderators leave unexplained.
        """
        import pandas as pd

        model, weights = self.model, self.model.se**-2
        fixed = regress(model.design, model.y, weights)
        q, df = float(weights @ fixed.residuals**2), model.df
        excess, tau2 = max(q - df, 0), self.estimates["tau2"]
        reml = model.coordinates.values(model.hartung_knapp(model.y[None], model.start)[0])[0, -1]
        values = {"Q": q, "df": df, "pvalue": chdtrc(df, q), "I2": excess / max(q, df)}
        moments = excess / (weights @ (1 - fixed.leverage))
        return pd.Series(values | {"tau2": tau2, "tau2_reml": reml, "tau2_dl": moments})

    @quietly
    def prediction(
        self, at: Mapping[str, float] | None = None, method: str | None = None
    ) -> Distribution:
        """The distribution of the true effect in a new study.

        Parameters
        ----------
        at : dict, optional
            The new study's value of each moderator.
        method : "hartung_knapp", optional
            This gives the usual t distribution, which takes τ² as known.

        Returns
        -------
        Distribution
            For the new study's true effect.

        Notes
        -----
        Given τ², the effect is normal. That is averaged over τ²'s exact confidence distribution,
        much as by Nagashima, Noma and Furukawa (2019). A new study cannot be better known than the
        mean, so a limit that would fall inside the mean's interval moves out to that one's end.

        In five simulated designs of 2 to 5 unequal studies, the 95% interval missed at most 5% of
        the time, give or take a point. It is very cautious with two studies, or a small τ².
        """
        model, at = self.model, {} if at is None else dict(at)
        names = model.coordinates.names[1:-1]
        if missing := {check_choice("moderator", name, names) for name in at} ^ set(names):
            raise ValueError(f"Give the new study's {sorted(missing)} by name in at=.")
        row = np.array([1, *(check_number(name, at[name]) for name in names), 0])
        slopes, constant = row @ model.coordinates.basis, row @ model.coordinates.origin
        unit = model.coordinates.basis[-1, -1]
        if method is not None:
            check_choice("method", method, ["hartung_knapp"])
            theta, variance = model.hartung_knapp(model.y[None], slopes)
            se = np.sqrt(variance[0] + unit * theta[0, -1])
            return _student(model, theta[0] @ slopes + constant, se, "new study")
        mean = self.confidence({"mean": 1, **at} if at else "mean")._quantile(_KNOTS)
        theta = model.exceeded(ndtr(_SCORES))
        sds = np.sqrt(unit * theta[:, -1] + model.variance(theta, slopes))
        x = _mixture_quantiles(theta @ slopes + constant, sds)
        x = np.where((mean - x) * _KNOTS > 0, mean, x)
        x, first = np.unique(x[finite := np.isfinite(x)], return_index=True)
        return Smooth(x, _KNOTS[finite][first], "averaging over tau2", "new study")

    def forest(
        self, level: float = 0.95, ax: Axes | None = None, *, exponentiate: bool = False
    ) -> Axes:
        """Draw each study's interval, and below them the mean's and a new study's.

        With moderators, the mean and the new study are at the moderators' averages.

        Parameters
        ----------
        level : float
            The intervals' confidence level.
        ax : matplotlib Axes, optional
            Where to draw.
        exponentiate : bool
            Whether to show log ratios, such as log odds ratios, as ratios on a log axis.

        Returns
        -------
        matplotlib Axes
            The axes drawn on.
        """
        from confdist_toolkit import plots

        model = self.model
        names = model.coordinates.names[1:-1]
        at = dict(zip(names, model.averages[1:].tolist(), strict=True))
        mean = self.confidence({"mean": 1, **at} if at else "mean")
        pooled = {"Mean at average moderators" if at else "Mean": mean}
        pooled["New study"] = self.prediction(at)
        studies = map(normal, model.y, model.se)
        shares = 1 / (model.se**2 + self.estimates["tau2"])
        return plots.forest(self.labels, studies, pooled, shares, "Effect", level, exponentiate, ax)

    def _display(self) -> Table:
        table, found = super()._display(), self.heterogeneity
        test = f"Q = {found.Q:.4g} on {found.df:.0f} df (p = {found.pvalue:.2g})"
        return replace(table, notes=[f"{test}; I² = {found.I2:.0%}.", *table.notes])


def _mixture_quantiles(means: Array, sds: Array) -> Array:
    """The quantiles at `_KNOTS` of a mixture of normals, one for each of `_SCORES`."""
    weights, each = softmax(-(_SCORES**2) / 2), means + np.outer(_KNOTS, sds)

    def excess(x: Array, rows: Rows) -> Array:
        return ndtri(ndtr((x[:, None] - means) / sds) @ weights) - _KNOTS[rows]

    # Each quantile of a mixture lies among those of its parts.
    return find_roots(excess, each.min(axis=1) - sds.min(), each.max(axis=1) + sds.min())


def meta(
    estimates: ArrayLike, se: ArrayLike, labels: ArrayLike | None = None, moderators: Any = None
) -> MetaFit:
    """Fit a random-effects meta-analysis, or with moderators a meta-regression.

    Each estimate is normal about its study's true effect. Those are normal, with variance τ².

    Parameters
    ----------
    estimates : array_like
        One for each of up to a million studies, with ratios as logs. A study with a missing value
        is left out, and counted in the `notes`. pandas inputs must have the same index.
    se : array_like
        Their standard errors, not their variances.
    labels : array_like, optional
        The studies' names.
    moderators : DataFrame or dict, optional
        Each column gives a parameter, up to 100. Text gives one for each level but the first. Text
        that looks like numbers or dates, or has levels that differ only in case, is refused unless
        it is a `pd.Categorical`.

    Returns
    -------
    MetaFit
        Its parameters are "mean", any moderators, and "tau2". The mean is the effect where all
        the moderators are 0.

    Examples
    --------
    >>> import confdist as cd
    >>> fit = cd.meta([-0.9, 0.4, -0.7, 0.2], se=[0.2, 0.15, 0.3, 0.25])
    >>> round(fit.estimates["mean"], 3), round(float(fit.heterogeneity.I2), 2)
    (-0.232, 0.91)
    """
    if (count := np.size(estimates)) > MAX_STUDIES:
        raise ValueError(f"estimates has {count:,} studies. Give at most {MAX_STUDIES:,}.")
    given = {"estimates": estimates, "se": se, "labels": labels, "moderators": moderators}
    rows, kept, notes = complete_rows(given, "studies", tables=["moderators"], carried=["labels"])
    y, errors = check_vector("estimates", rows["estimates"]), check_vector("se", rows["se"])
    names, design = _design(rows["moderators"], len(y))
    shown = rows["labels"] or [f"Study {k + 1}" for k in np.flatnonzero(kept)]
    if not errors.min() > errors.max() / MAX_SE_RATIO:
        raise ValueError(
            f"se runs from {errors.min():g} to {errors.max():g}. Each must be above 0, and within "
            f"a factor of {MAX_SE_RATIO:g} of the others."
        )
    with np.errstate(all="ignore"):
        return MetaFit(Studies(y, errors, design, names), list(map(str, shown)), notes)


def _design(table: pd.DataFrame | None, count: int) -> tuple[list[str], Array]:
    names, columns = ["mean"], [np.ones(count)]
    for label, given in () if table is None else table.items():
        import pandas as pd

        from confdist_toolkit.glm.covariates import checked_column

        label = label if isinstance(label, str) else f"x{label}"
        checked = checked_column(label, given, declare="make it a pd.Categorical")
        if len(names) + (checked.nunique() - 2) * (checked.dtype == "category") > MAX_MODERATORS:
            raise ValueError(
                f"With {label!r} there are over {MAX_MODERATORS} moderators, counting one for each "
                "level but the first. Leave out some, and any identifier."
            )
        # A lone level is kept, to be refused below as a constant.
        coded = pd.get_dummies(checked.to_frame(label), drop_first=checked.nunique() > 1)
        names += map(str, coded.columns)
        columns += [check_vector(f"The moderator {name!r}", x) for name, x in coded.items()]
    if count <= len(names):
        raise ValueError(
            f"There are {count} studies with no missing value, and estimating tau2 takes at least "
            f"{len(names) + 1}: two, and one more for each moderator. For one study, use cd.normal."
        )
    if len({*names, "tau2"}) <= len(names):
        raise ValueError("Give the moderators distinct names other than 'mean' and 'tau2'.")
    check_size(count, len(names))
    # This refuses a moderator that is constant or follows from the others, and names them.
    whiten(design := np.column_stack(columns), names, columns[0], columns[0])
    return names, design
