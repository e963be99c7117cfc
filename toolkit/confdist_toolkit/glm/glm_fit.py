"""Generalised linear models: the calls that fit one, and the fit with its diagnostics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from confdist._numerics.arrays import Array, Mask, quietly
from confdist.fits.fit import Fit
from confdist.inputs.checks import check_choice, check_number
from confdist.likelihood.interest import Interest, Linear, Ratio
from confdist_toolkit.calibration import OVERDISPERSION_LEVEL, OVERDISPERSION_RATIO
from confdist_toolkit.columns import check_counts, check_size, complete_rows
from confdist_toolkit.extensions.toolkit_model import ToolkitModel
from confdist_toolkit.glm.binomial import Binomial
from confdist_toolkit.glm.families import Family
from confdist_toolkit.glm.matched import Matched, matched_model
from confdist_toolkit.glm.measurements import Dispersed, Gamma, Gaussian
from confdist_toolkit.glm.poisson import NegativeBinomial, Poisson
from confdist_toolkit.glm.predictor import LINKS, Data

if TYPE_CHECKING:
    from confdist_toolkit.glm.formulas import Design

FAMILIES: dict[str, type[Family]] = {
    "binomial": Binomial,
    "poisson": Poisson,
    "negative_binomial": NegativeBinomial,
    "gaussian": Gaussian,
    "gamma": Gamma,
}


def glm(
    formula: str,
    frame: Any,
    family: str | type[Family] = "binomial",
    link: str | None = None,
    trials: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
    *,
    weights: str | ArrayLike | None = None,
    strata: str | ArrayLike | None = None,
) -> GLMFit:
    """Fit a generalised linear model to the columns of a table.

    Parameters
    ----------
    formula : str
        In formulaic's notation, such as ``"y ~ C(centre) + np.log(dose)"``.
    frame : DataFrame or dict of columns
        The data. Rows are paired by position, so pandas columns whose indexes disagree are
        refused. Rows with a missing value are left out, and the fit's `notes` say how many.
    family : str or subclass of Family
        "binomial", "poisson", "negative_binomial", "gaussian" or "gamma". The last three add a
        parameter: "size", "sigma" or "shape". The size is infinite if the counts vary no more
        than Poisson ones.
    link : str, optional
        The default comes first: "logit", "probit", "cloglog" or "log" for a binomial; "log" for
        other counts; "identity" for a Gaussian; "log" or "inverse" for a gamma. The binomial "log"
        gives risk ratios, and its notes say if the best fit has a probability of 1.
    trials : str or array_like, optional
        For a binomial count, the number of trials. This and the next two are each a column's name,
        an array or a number.
    offset : str or array_like, optional
        A known term, on the scale of the link.
    weights : str or array_like, optional
        Whole numbers: how many times each row occurred. With `strata`, within its set. If they add
        up to over 100,000, only a binomial or Poisson fit can simulate. Any other then has no
        `coverage`, and uses r in place of its bootstrap.
    strata : str or array_like, optional
        Labels of matched sets, for conditional logistic regression. Labels that differ only in
        case or spacing are refused. The sum over sets of size × cases × (coefficients + 1) may be
        up to 50 million, where "cases" is the smaller of the two groups.

    Returns
    -------
    GLMFit
        Ask it for `confidence`, `posterior` or `coverage`.

    References
    ----------
    Reid, N. (2008). Applied asymptotics: Bayesian and frequentist inference.

    Examples
    --------
    >>> import confdist as cd
    >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
    >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
    >>> fit.confidence("dose")
    dose by r*
      median        1.233
      95% interval  (0.8629, 1.69)
    """
    from confdist_toolkit.glm.formulas import ONE_AT_A_TIME, Design  # Slow to import.

    with ONE_AT_A_TIME:
        design = Design(
            formula, frame, trials=trials, offset=offset, weights=weights, strata=strata
        )
    rows = design.names, design.columns, design.y, design.response, design.complete
    fit = _fit(*rows, design.notes, family, link, design.extras)
    fit.description += f": {formula}"
    fit._design = design
    return fit


def glm_arrays(
    design: ArrayLike,
    y: ArrayLike,
    family: str | type[Family] = "binomial",
    link: str | None = None,
    trials: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    names: Sequence[str] | None = None,
    *,
    weights: ArrayLike | None = None,
    strata: ArrayLike | None = None,
) -> GLMFit:
    """Fit a generalised linear model to a ready design matrix.

    Parameters
    ----------
    design : array_like
        A row for each response, and a column for each coefficient, with any intercept.
    y : array_like
        The responses.
    family, link, trials, offset, weights
        As in `glm`, but not by a column's name.
    names : sequence of str, optional
        The coefficients' names. By default a DataFrame's column names, or "x0", "x1", ….
    strata : array_like, optional
        A number for each row, shared within a matched set.

    Returns
    -------
    GLMFit
        As from `glm`, but without `mean_at` and `effective_dose`, which need a formula.

    Examples
    --------
    >>> import confdist as cd
    >>> cd.glm_arrays([[1]], [5], trials=[20]).confidence("x0", method="r").interval()
    (-2.222, -0.1504)
    """
    extras = {"trials": trials, "offset": offset, "weights": weights, "strata": strata}
    extras = {key: value for key, value in extras.items() if value is not None}
    given, complete, notes = complete_rows(
        {"design": design, "y": y, **extras}, shared=extras, matrices=["design"]
    )
    columns = given.pop("design")
    if columns.ndim != 2:
        raise ValueError(f"design has shape {columns.shape}. Give a row for each y.")
    if names is None:
        names = getattr(design, "columns", [f"x{i}" for i in range(columns.shape[1])])
    labels = [str(name) for name in names]
    if not len(labels) == len(set(labels)) == columns.shape[1]:
        raise ValueError(f"names must be {columns.shape[1]} different names, one for each column.")
    return _fit(labels, columns, given.pop("y"), "y", complete, notes, family, link, given)


@quietly
def _fit(
    names: list[str],
    columns: Array,
    y: Array,
    response: str,
    complete: Mask,
    notes: list[str],
    family: str | type[Family],
    link: str | None,
    extras: dict[str, Any],
) -> GLMFit:
    if isinstance(family, type) and issubclass(family, Family):
        kind, name = family, family.__name__
    else:
        kind, name = FAMILIES[check_choice("family", family, FAMILIES)], str(family)
    link = kind.links[0] if link is None else check_choice(f"{name} link", link, kind.links)
    chosen, ones = LINKS[check_choice("link", link, LINKS)], np.ones(len(y))
    check_size(*columns.shape)
    for label, values in [*zip(names, columns.T, strict=True), (response, y), *extras.items()]:
        if not np.isfinite(values).all():
            raise ValueError(
                f"{label!r} has an infinite or undefined value, such as the log of 0. "
                "Correct or remove those rows."
            )
    trials, weights = extras.get("trials", ones), extras.get("weights", ones)
    check_counts("weights", weights)
    data = Data(names, columns, y, trials, extras.get("offset", 0 * ones), weights)
    occurs = trials * weights != 0
    if (size := len(names) + issubclass(kind, Dispersed)) > occurs.sum() or not names:
        raise ValueError(
            f"The model has {size} {'coefficients' if size == len(names) else 'parameters'} and "
            f"{occurs.sum()} complete rows. It needs a coefficient, and as many rows as parameters."
        )
    kind(chosen, data).check(response, y)
    data, used = data if occurs.all() else data.take(occurs), complete.copy()
    used[complete] = occurs
    given = kind(chosen, data)
    if "strata" not in extras:
        plain = data if (data.weights == 1).all() else given._unweighted(data)
        title = f"{name.replace('_', ' ')} regression with the {link} link"
        fit = GLMFit(kind(chosen, plain)._model(plain), title, given, data, used)
    elif (name, link) == ("binomial", "logit"):
        labels, strata = np.unique(extras["strata"][occurs], return_inverse=True)
        title = f"conditional logistic regression in {len(labels)} strata"
        fit = MatchedFit(matched_model(given, data, strata), title, given, data, used)
    else:
        raise ValueError("strata needs the binomial logit model. For others, use C(stratum).")
    fit.notes[:0] = notes
    return fit


class GLMFit(Fit):
    """The result of `glm`. It adds two kinds of interest to `Fit`, and diagnostics.

    `fitted` and `residuals` have an entry for each row of the table: NaN if it was left out.

    Attributes
    ----------
    family : Family
        The family, with its link.
    notes : list of str
        Rows that were left out, separation, or overdispersion.

    Examples
    --------
    >>> import confdist as cd
    >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
    >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
    >>> round(fit.loglik, 2), round(fit.deviance, 2)
    (-8.11, 1.88)
    >>> fit.fitted[:2].round(2).tolist(), fit.residuals[:2].round(2).tolist()
    ([0.06, 0.17], [-0.13, 0.3])
    """

    _design: Design | None = None

    def __init__(
        self, model: ToolkitModel, title: str, family: Family, data: Data, used: Mask
    ) -> None:
        """`data` holds the `used` rows of the table, with their weights."""
        super().__init__(model, f"{title}, on {len(data.y)} rows")
        values = model.coordinates.values(self._mle.theta[0])
        self._coefficients, further = np.split(values, [len(data.names)])
        self.family = family._with(extra=further[0]) if further.size else family
        self._data, self._used = data, used
        if family.discrete and not further.size:
            self.notes += self._overdispersion()

    @property
    @quietly
    def loglik(self) -> float:
        """The maximised log-likelihood, with all its constants."""
        return float(self._data.weights @ self.family.log_density(self._data.y, self._means()))

    @property
    def deviance(self) -> float:
        """Twice the drop from a model that fits each row exactly, at unit `sigma` or `shape`.

        For a Gaussian model it is the residual sum of squares.
        """
        return float(np.sum(self.residuals[self._used] ** 2))

    @property
    @quietly
    def fitted(self) -> Array:
        """Each row's estimated mean. For a binomial, its probability."""
        return self._by_row(np.minimum(self._means() / self._data.trials, self.family.means[1]))

    @property
    @quietly
    def residuals(self) -> Array:
        """Each row's deviance residual, times the root of any weight."""
        y, means = self._data.y, self._means()
        squares = self._data.weights * np.maximum(self.family._deviances(y, means), 0)
        return self._by_row(np.copysign(np.sqrt(squares), y - means))

    def mean_at(self, covariates: Mapping[str, Any], offset: float = 0.0) -> Interest:
        """The mean response at new covariates. For a binomial, the probability.

        Parameters
        ----------
        covariates : dict
            A value for each column that the formula's right side uses.
        offset : float
            The offset there.

        Returns
        -------
        Interest
            To pass to `confidence`, `posterior` or `coverage`.

        Examples
        --------
        >>> import confdist as cd
        >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
        >>> fit.confidence(fit.mean_at({"dose": 3})).interval()
        (0.598, 0.8273)
        """
        family = self.family
        form = self._predictor_at(self._formula().row(dict(covariates)), offset)
        return Linear("mean", form, family.link, family.means, self.model.coordinates)

    def effective_dose(
        self, p: float, dose: str, at: Mapping[str, Any] | None = None, offset: float = 0.0
    ) -> Interest:
        """ED(p), the dose at which a binomial's probability is `p`.

        Parameters
        ----------
        p : float
            The probability, such as 0.5 for the ED50.
        dose : str
            A column, or a term such as "np.log(dose)", in which the model is linear.
        at : dict, optional
            The values of the other covariates.
        offset : float
            The offset there.

        Returns
        -------
        Interest
            To pass to `confidence`, `posterior` or `coverage`.

        Examples
        --------
        >>> import confdist as cd
        >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
        >>> fit.confidence(fit.effective_dose(0.5, "dose")).interval()
        (1.824, 2.647)
        """
        if self.family.means != (0, 1):
            raise ValueError("effective_dose needs family='binomial'. Use a function of p instead.")
        if not 0 < check_number("p", p) < 1:
            raise ValueError(f"p must lie strictly between 0 and 1, not {p:g}. For ED50, pass 0.5.")
        target = float(self.family.link.inverse(np.array(p)))
        at_zero, per_unit = self._formula().dose_rows(dose, dict(at or {}))
        top = -self._predictor_at(at_zero, offset - target)
        bottom = self._predictor_at(per_unit, 0.0)
        return Ratio(f"ED{100 * p:g}", top, bottom, coordinates=self.model.coordinates)

    def _formula(self) -> Design:
        if self._design is None:
            raise ValueError("This fit has no formula. Give the interest as a function of p.")
        return self._design

    def _predictor_at(self, row: Array, offset: float) -> Array:
        """The linear predictor at a row of the design, as an affine form in θ."""
        coordinates, size = self.model.coordinates, len(row)
        constant = row @ coordinates.origin[:size] + check_number("offset", offset)
        return self.family.link.sign * np.append(row @ coordinates.basis[:size], constant)

    def _means(self) -> Array:
        eta = self._data.columns @ self._coefficients + self._data.offset
        return self.family._mean(self.family.link.sign * eta)

    def _by_row(self, values: Array) -> Array:
        whole = np.full(len(self._used), np.nan)
        whole[self._used] = values
        return whole

    def _overdispersion(self) -> list[str]:
        """A note, if the counts vary more than the family allows.

        Each row gives its term of Dean's (1992) test, (y − μ)² − V′(y − μ) − V. Over
        1 + V, these add up to Pearson's statistic in large counts, and stay tame in sparse ones.
        """
        means, weights = self._means(), self._data.weights
        below, variance, above = (self.family.variance(means + move) for move in (-1, 0, 1))
        miss, df = self._data.y - means, weights.sum() - len(self._coefficients)
        # 1 + V″/2, which is 0 for a binary response: that cannot be overdispersed.
        room = np.round(1 + (above + below) / 2 - variance, 3).clip(0)
        share, unfitted = (room > 0) / (1 + variance), df / weights.sum()
        expected = unfitted * weights @ (share * variance)
        if not expected > 0:
            return []
        # One pair of counts in the same sparse row is no evidence, and is taken off.
        seen = weights @ (share * miss * (miss - (above - below) / 2)) - 2 * share.max()
        freedom = expected**2 / (unfitted * weights @ (room * (share * variance) ** 2))
        ratio = seen / expected
        pvalue = special.chdtrc(freedom, freedom * ratio)
        if not (ratio > OVERDISPERSION_RATIO and pvalue < OVERDISPERSION_LEVEL):
            return []
        remedy = "Use family='negative_binomial'"
        if self.family.means[1] == 1:
            remedy = "Look for a missing covariate, or fit a beta-binomial with fit"
        return [
            f"Overdispersion: the counts vary {ratio:,.1f} times as much as this model allows "
            f"(deviance {self.deviance:,.1f} on {df:,.0f} degrees of freedom), so its intervals "
            f"are too short, whatever coverage reports. {remedy}."
        ]


class MatchedFit(GLMFit):
    """Its likelihood and its `fitted` chances are given each stratum's number of cases."""

    model: Matched

    @property
    def loglik(self) -> float:
        return min(float(self._mle.loglik[0]), 0.0)  # Under separation, rounding can exceed 0.

    @property
    def deviance(self) -> float:
        return -2 * self.loglik

    def _means(self) -> Array:
        return self.model.expected_cases(self._mle.theta) / self._data.weights

    def _overdispersion(self) -> list[str]:
        return []

    def _formula(self) -> NoReturn:
        raise ValueError("With strata there is no intercept, so no mean. Ask for a coefficient.")
