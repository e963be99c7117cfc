"""Generalised linear models, from a formula or from arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, Mask, quietly
from confdist.inputs.checks import check_choice
from confdist_toolkit.columns import complete_rows
from confdist_toolkit.glm.binomial import Binomial
from confdist_toolkit.glm.families import Family
from confdist_toolkit.glm.fitted import GLMFit
from confdist_toolkit.glm.matched import matched_fit
from confdist_toolkit.glm.measurements import Gamma, Gaussian
from confdist_toolkit.glm.poisson import NegativeBinomial, Poisson
from confdist_toolkit.glm.predictor import LINKS, Data
from confdist_toolkit.inputs import check_counts, check_size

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
        Whole numbers: how many times each row occurred. With `strata`, within its set.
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
    _check_finite(columns, names, {response: y, **extras})
    trials, weights = extras.get("trials", ones), extras.get("weights", ones)
    check_counts("weights", weights)
    data = Data(names, columns, y, trials, extras.get("offset", 0 * ones), weights)
    occurs = trials * weights != 0
    if not 0 < len(names) <= occurs.sum():
        raise ValueError(
            f"The model has {len(names)} coefficients and {occurs.sum()} complete rows. It needs "
            "at least one coefficient, and as many rows as parameters."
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
        fit = matched_fit(
            given, data, np.unique(extras["strata"][occurs], return_inverse=True)[1], used
        )
    else:
        raise ValueError("strata needs the binomial logit model. For others, use C(stratum).")
    fit.notes[:0] = notes
    return fit


def _check_finite(columns: Array, names: list[str], others: dict[str, Array]) -> None:
    bad = [names[i] for i in np.flatnonzero(~np.isfinite(columns).all(axis=0))]
    bad += [name for name, values in others.items() if not np.isfinite(values).all()]
    if bad:
        raise ValueError(
            f"{bad[0]!r} has an infinite or undefined value, such as the log of 0. "
            "Correct or remove those rows."
        )
