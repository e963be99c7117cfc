"""Generalised linear models, from a formula or from arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag, lapack

from confdist._numerics.arrays import Array
from confdist.checks import check_choice, check_number, check_numbers, missing_note
from confdist.fits.fit import Fit
from confdist.likelihood.coordinates import Coordinates, Range
from confdist.likelihood.failures import quietly
from confdist.likelihood.interest import Interest, Linear, Ratio
from confdist.models.glm.families import FAMILIES, Binomial, Dispersed, Family, Gamma, Poisson
from confdist.models.glm.regression import Counts, Measurements, Predictor
from confdist.models.inputs import check_counts, check_size, per_row

if TYPE_CHECKING:
    from confdist.models.glm.formulas import Design

_COLLINEAR = 1e-11


class GLMFit(Fit):
    """A fitted generalised linear model. It adds two kinds of interest to `Fit`."""

    model: Counts | Measurements
    _design: Design | None = None

    def mean_at(self, covariates: Mapping[str, Any], offset: float = 0.0) -> Interest:
        """The mean response at new covariates, as an interest. For a binomial, the probability.

        >>> import confdist as cd
        >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
        >>> fit.confidence(fit.mean_at({"dose": 3})).interval()
        (0.598, 0.8273)
        """
        link = self.model.family.link
        form = self._predictor_at(self._formula().row(dict(covariates)), offset)
        return Linear("mean", form, link, link.support, coordinates=self.model.coordinates)

    def effective_dose(
        self, p: float, dose: str, at: Mapping[str, Any] | None = None, offset: float = 0.0
    ) -> Interest:
        """ED(p), the `dose` at which a binomial's probability is `p`, as an interest.

        `dose` is a column, or a term such as "np.log(dose)". `at` gives the other covariates.

        >>> import confdist as cd
        >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
        >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
        >>> fit.confidence(fit.effective_dose(0.5, "dose")).interval()
        (1.824, 2.647)
        """
        if not isinstance(self.model.family, Binomial):
            raise ValueError("effective_dose needs family='binomial'. Use a function of p instead.")
        if not 0 < check_number("p", p) < 1:
            raise ValueError(f"p must lie strictly between 0 and 1, not {p:g}. For ED50, pass 0.5.")
        target = float(self.model.family.link.inverse(np.array(p)))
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
        return _sign(self.model.family) * np.append(row @ coordinates.basis[:size], constant)


def glm(
    formula: str,
    frame: Any,
    family: str = "binomial",
    link: str | None = None,
    trials: str | ArrayLike | None = None,
    offset: str | ArrayLike | None = None,
) -> GLMFit:
    """Fit a generalised linear model to the columns of a DataFrame or a dict.

    Families, with the default link first: "binomial" (logit, probit, cloglog), "poisson" (log),
    "gaussian" (identity) and "gamma" (log, inverse). The last two add a parameter "sigma" or
    "shape". `trials` and `offset` are a column's name, an array or a number. Rows with a missing
    value are left out, and the result's notes say how many.

    >>> import confdist as cd
    >>> data = {"dose": [0, 1, 2, 3, 4, 5], "dead": [1, 4, 9, 13, 18, 20]}
    >>> fit = cd.glm("dead ~ dose", data, family="binomial", trials=20)
    >>> fit.confidence("dose")
    dose by rstar
      median        1.233
      95% interval  (0.8629, 1.69)
    """
    from confdist.models.glm.formulas import Design  # formulaic and pandas are slow to import.

    design = Design(formula, frame, trials=trials, offset=offset)
    fit = _fit(
        design.columns, design.names, design.y, design.response, family, link, **design.extras
    )
    fit.description += f": {formula}"
    fit.notes[:0] = missing_note(design.complete)
    fit._design = design
    return fit


def glm_arrays(
    design: ArrayLike,
    y: ArrayLike,
    family: str = "binomial",
    link: str | None = None,
    trials: ArrayLike | None = None,
    offset: ArrayLike | None = None,
    names: Sequence[str] | None = None,
) -> GLMFit:
    """`glm` for a ready design matrix, which holds any intercept column.

    Coefficients have the given `names`, or a DataFrame's column names, or "x0", "x1", ….

    >>> import confdist as cd
    >>> cd.glm_arrays([[1]], [5], trials=[20]).confidence("x0", method="r").interval()
    (-2.222, -0.1504)
    """
    columns, response = check_numbers("design", design), check_numbers("y", y)
    if columns.ndim != 2 or response.shape != columns.shape[:1]:
        raise ValueError(
            f"design has shape {columns.shape} and y {response.shape}. Give a row for each y."
        )
    if names is None:
        names = getattr(design, "columns", [f"x{i}" for i in range(columns.shape[1])])
    labels = [str(name) for name in names]
    if not len(labels) == len(set(labels)) == columns.shape[1]:
        raise ValueError(f"names must be {columns.shape[1]} different names, one for each column.")
    extras = {"trials": trials, "offset": offset}
    given = {key: per_row(key, v, len(response)) for key, v in extras.items() if v is not None}
    complete = ~np.isnan(sum(given.values(), response + np.abs(columns).sum(axis=1)))
    given = {key: values[complete] for key, values in given.items()}
    fit = _fit(columns[complete], labels, response[complete], "y", family, link, **given)
    fit.notes[:0] = missing_note(complete)
    return fit


@quietly
def _fit(
    columns: Array,
    names: list[str],
    y: Array,
    response: str,
    family_name: str,
    link: str | None,
    trials: Array | None = None,
    offset: Array | None = None,
) -> GLMFit:
    kind, links = FAMILIES[check_choice("family", family_name, FAMILIES)]
    link = links[0] if link is None else check_choice(f"{family_name} link", link, links)
    check_size(*columns.shape)
    _check_finite(columns, names, {response: y, "trials": trials, "offset": offset})
    _check_response(kind, y, response, trials)
    if trials is not None and not trials.all():
        used = trials > 0
        columns, y, trials = columns[used], y[used], trials[used]
        offset = None if offset is None else offset[used]
    needed = len(names) + issubclass(kind, Dispersed)
    if not names or len(y) < needed:
        raise ValueError(
            f"The model has {needed} parameters and {len(y)} complete rows. It needs at least "
            "one coefficient, and as many rows as parameters."
        )
    size = y + 0.5 if kind is Poisson else np.ones(len(y)) if trials is None else trials
    model = _whitened(kind(link, size), columns, names, y, offset)
    return GLMFit(model, f"{family_name} regression with the {link} link, on {len(y)} rows")


def _whitened(
    family: Family, columns: Array, names: list[str], y: Array, offset: Array | None
) -> Counts | Measurements:
    """The model in coordinates where the information at a first guess is the identity."""
    sign = _sign(family)
    offset = None if offset is None else sign * offset
    shift = 0.0 if offset is None else offset
    eta = family.first_guess(y[None])
    _, residual, weight = family.terms(eta, y[None])
    root = np.sqrt(weight[0])
    target = (eta + residual / weight)[0] - shift
    triangle = np.asarray(np.linalg.qr(np.column_stack([columns, target]) * root[:, None], "r"))
    size = len(names)
    basis, start = _inverse_factor(triangle[:size, :size], names), triangle[:size, -1]
    if isinstance(family, Binomial | Poisson):
        coordinates = Coordinates(tuple(names), np.zeros(size), basis)
        return Counts(family, Predictor(columns @ basis, offset), y, coordinates, start, columns)

    assert isinstance(family, Dispersed)
    # Measure from the first guess, in units of its residual spread.
    first = basis @ start
    eta = columns @ first + shift
    half_deviance = -family.terms(eta[None], y[None])[0][0]
    if isinstance(family, Gamma) and np.isnan(half_deviance):
        level = np.full(len(y), family.link.inverse(y.mean())) - shift
        first = np.linalg.lstsq(columns, level)[0]
        eta = columns @ first + shift
        half_deviance = -family.terms(eta[None], y[None])[0][0]
    spread = np.sqrt(2 * np.maximum(half_deviance, 0) / len(y))
    if spread <= (1e-7 if isinstance(family, Gamma) else 1e-14 * np.abs(y).max()):
        raise ValueError("The model fits the response exactly, so there is no spread to estimate.")
    basis = basis * spread
    name = family.parameter + "_" * (family.parameter in names)
    coordinates = Coordinates(
        (*names, name),
        np.append(sign * first, -2 * family.power * np.log(spread)),
        block_diag(sign * basis, family.power * np.sqrt(2 / len(y))),
        {size: Range(low=0.0)},
    )
    return Measurements(family, Predictor(columns @ basis, eta), y, coordinates, np.zeros(size + 1))


def _inverse_factor(triangle: Array, names: list[str]) -> Array:
    """Invert the R of a QR decomposition, or name the columns that make it singular."""
    lengths = np.linalg.norm(triangle, axis=0)
    dependent = np.flatnonzero(np.abs(triangle.diagonal()) <= _COLLINEAR * lengths)
    if not dependent.size:
        return lapack.dtrtri(triangle)[0]
    last = dependent[0]
    if not lengths[last]:
        raise ValueError(f"The column {names[last]!r} is all zeros. Remove it from the model.")
    shares = np.linalg.solve(triangle[:last, :last], triangle[:last, last]) * lengths[:last]
    others = [names[i] for i in np.flatnonzero(np.abs(shares) > 1e-7 * np.abs(shares).max())]
    raise ValueError(
        f"Collinear columns: {names[last]!r} is a linear combination of "
        f"{', '.join(map(repr, others))}. Remove one of them from the model."
    )


def _sign(family: Family) -> int:
    """The inverse link works with −1/mean, while users' coefficients are those of 1/mean."""
    return -1 if family.link_name == "inverse" else 1


def _check_finite(columns: Array, names: list[str], others: Mapping[str, Array | None]) -> None:
    bad = [names[i] for i in np.flatnonzero(~np.isfinite(columns).all(axis=0))]
    bad += [name for name, v in others.items() if v is not None and not np.isfinite(v).all()]
    if bad:
        raise ValueError(
            f"{bad[0]!r} has an infinite or undefined value, such as the log of 0. "
            "Correct or remove those rows."
        )


def _check_response(kind: type[Family], y: Array, name: str, trials: Array | None) -> None:
    if trials is not None and kind is not Binomial:
        raise ValueError("trials is for family='binomial'. For an exposure, use a log offset.")
    if kind is Gamma and (y <= 0).any():
        raise ValueError(f"A gamma response must be above 0, but {name!r} has {y.min():g}.")
    if kind in (Binomial, Poisson):
        check_counts(name, y)
    if trials is not None:
        check_counts("trials", trials)
    if kind is Binomial and (y > (1 if trials is None else trials)).any():
        limit = "1. For counts, give trials" if trials is None else "its number of trials"
        raise ValueError(f"The binomial response {name!r} has a value above {limit}.")
