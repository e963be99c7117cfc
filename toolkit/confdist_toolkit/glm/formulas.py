"""From a formula and a table to a design matrix, and to its rows at new covariates."""

import math
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec
from formulaic.errors import FormulaicError

from confdist._numerics.arrays import Array, quietly
from confdist.inputs.checks import check_choice, check_number
from confdist_toolkit.columns import check_size, complete_rows
from confdist_toolkit.glm.covariates import (
    as_frame,
    check_spellings,
    check_truth_values,
    checked_column,
    is_numeric,
    value_of,
)
from confdist_toolkit.glm.syntax import FUNCTIONS, check_levels, names_in, parse, python_of

# Two ways to compute one entry of a design agree to this share of its size, despite rounding.
_AGREES = 1e-8
# An effective dose may lie far outside the data, so linearity is tested this many times further.
_FAR = 1e6
#: pandas swaps the global warning filters as it works, and two threads at once can leave one in.
ONE_AT_A_TIME = threading.Lock()


class Design:
    """The complete rows' response `y`, design `columns` and `extras`, such as trials.

    An extra is a column's name, or its values. All are numbers, but for `strata`, whose labels
    come back as the codes 0, 1, 2, ….
    """

    def __init__(self, formula: str, frame: Any, **extras: Any) -> None:
        frame = as_frame(frame)
        given = {
            key: frame[check_choice(f"{key} column", v, frame.columns)] if isinstance(v, str) else v
            for key, v in extras.items()
            if v is not None
        }
        labels = [name for name, kind in frame.dtypes.items() if kind.kind not in "iuf"]
        spent = [value for value in extras.values() if isinstance(value, str)]
        parsed = parse(formula, list(frame.columns), labels, spent)
        factors = [factor for term in (*parsed.lhs, *parsed.rhs) for factor in term.factors]
        uses = {f.expr: [n for n in names_in(f.token) if n in frame.columns] for f in factors}
        used = list(dict.fromkeys(name for names in uses.values() for name in names))
        if "strata" in given:
            given["strata"] = {"labels": given["strata"]}
        self.extras, self.complete, self.notes = complete_rows(
            {"frame": frame[used], **given},
            shared=given.keys() - {"strata"},
            tables=["frame", "strata"],
        )
        data = dict(self.extras.pop("frame").items())
        for name, column in data.items():
            declared = all(expr.startswith("C(") for expr, names in uses.items() if name in names)
            data[name] = checked_column(name, column, declared)
        width = sum(math.prod(_width(f, data) for f in term.factors) for term in parsed.rhs)
        check_size(int(self.complete.sum()), width)

        self._data = pd.DataFrame(data, copy=False)
        self._uses = {term: [n for f in term.factors for n in uses[f.expr]] for term in parsed.rhs}
        self._covariates = list(dict.fromkeys(n for names in self._uses.values() for n in names))
        left, right = _materialise(parsed, self._data)
        for factor in filter(_is_python, factors):
            check_truth_values(factor.token, data)
        self._spec, self.names = right.model_spec, list(right.model_spec.column_names)
        if self.names.count("Intercept") > 1:
            raise ValueError("The column 'Intercept' has the intercept's name. Rename it.")
        self.response = str(parsed.lhs)
        if left.shape[1] != 1 or left.model_spec.factor_contrasts:
            raise ValueError(
                f"The response {self.response!r} must be one column of numbers. For a text "
                "response write, say, I(y == 'yes') ~ x. For binomial counts, give trials."
            )
        self.y, self.columns = np.array(left, dtype=float)[:, 0], np.array(right, dtype=float)
        if "strata" in given:
            self.extras["strata"], sets = pd.factorize(self.extras["strata"]["labels"])
            check_spellings("strata", sets, "number the sets")

    def row(self, covariates: Mapping[str, Any]) -> Array:
        """The row of the design at new covariates."""
        if self._term_of_whole_columns:
            raise ValueError(
                f"{self._term_of_whole_columns} depends on the other rows, so it has no value at "
                "new covariates. Use center() or scale(), or write the number into the formula."
            )
        row = self._rows(self._new_data(covariates))[0]
        if not np.isfinite(row).all():
            raise ValueError(f"The model's terms are not all finite at {dict(covariates)}.")
        return row

    @quietly
    def dose_rows(self, dose: str, at: Mapping[str, Any]) -> tuple[Array, Array]:
        """The row of the design at a dose of 0, and its change for each unit of dose."""
        check_choice("dose", dose, dict.fromkeys([*self._covariates, *self.names]))
        is_column, places = dose in self._covariates, self._spec.term_indices
        own = [term for term in places if dose in (self.names[i] for i in places[term])]
        seen = self._data[[dose] if is_column else self._uses[own[0]]].drop_duplicates()
        self.row(at := {**at, **seen.iloc[0]})
        if is_number := is_column and is_numeric(seen[dose]):
            far = np.abs(seen[dose]).max() * np.array([0, 1, -_FAR, _FAR])
            seen = pd.DataFrame({dose: np.append(far, seen[dose])})
        with suppress(ValueError):  # A factor is no number, and a spline has none far out.
            rows = self._rows(self._new_data(at).drop(columns=seen.columns).merge(seen, "cross"))
            doses = seen[dose].to_numpy() if is_number else rows[:, self.names.index(dose)]
            other = (doses != doses[0]).argmax()
            slope = (rows[other] - rows[0]) / (doses[other] - doses[0])
            zero, rise = rows[0] - doses[0] * slope, np.outer(doses, slope)
            if (np.abs(rows - zero - rise) <= _AGREES * (np.abs(zero) + np.abs(rise))).all():
                return zero, slope
        raise ValueError(
            f"The model is not linear in {dose!r} alone. Name the term that is, such as "
            "'np.log(dose)', or give the interest as a function of the parameters."
        )

    @cached_property
    def _term_of_whole_columns(self) -> str | None:
        """A term, such as I(x - x.mean()), that changes when a row is built alone."""
        for term, places in self._spec.term_indices.items():
            if not any(map(_is_python, term.factors)):
                continue
            # The rows at the ends of the term, or of its covariates, are the ones to move most.
            fitted = self.columns[:, places]
            summaries = [fitted @ np.arange(1, len(places) + 1)]
            summaries += [self._data[n] for n in self._uses[term] if is_numeric(self._data[n])]
            for i in {end(summary) for summary in summaries for end in (np.argmin, np.argmax)}:
                alone = self._rows(self._data.iloc[[i]])[0, places]
                if not (np.abs(alone - fitted[i]) <= _AGREES * np.abs(fitted).max(axis=0)).all():
                    return str(term)
        return None

    def _new_data(self, covariates: Mapping[str, Any]) -> pd.DataFrame:
        """One row of covariates, each of the type that it had in the fit."""
        for name in covariates:
            check_choice("covariate", name, self._covariates)
        if absent := [name for name in self._covariates if name not in covariates]:
            raise ValueError(f"Give a value for every covariate. Missing: {absent}.")
        new: dict[str, Any] = {}
        for name, value in covariates.items():
            column = self._data[name]
            if is_numeric(column):
                number = check_number(f"The covariate {name!r}", value)
                new[name] = [bool(number) if column.dtype == bool and number in (0, 1) else number]
            else:
                levels = {str(level): level for level in column.cat.categories}
                if not (np.ndim(value) == 0 and value in levels.values()):
                    value = levels[check_choice(f"level of {name}", str(value), levels)]
                new[name] = pd.Categorical([value], dtype=column.dtype)
        return pd.DataFrame(new, index=[0])

    def _rows(self, data: pd.DataFrame) -> Array:
        data = data.reset_index(drop=True)
        # formulaic gives a level that it has not seen the first level's columns, and only warns.
        for factor, coding in self._spec.factor_contrasts.items():
            if _is_python(factor):
                formula, state = Formula(f"0 + _seen({factor.expr})"), self._spec.transform_state
                seen = partial(check_levels, levels=coding.levels)
                _materialise(ModelSpec(formula, transform_state=state), data, _seen=seen)
        return np.array(_materialise(self._spec, data), dtype=float)


@quietly
def _materialise(spec: Any, data: pd.DataFrame, **functions: Any) -> Any:
    try:
        context = FUNCTIONS | functions
        return spec.get_model_matrix(data, context=context, output="numpy", na_action="ignore")
    except (FormulaicError, TypeError) as error:
        raise ValueError(f"Cannot apply the formula to these data. {error}") from None


def _is_python(factor: Any) -> bool:
    return factor.eval_method is factor.EvalMethod.PYTHON


def _width(factor: Any, data: Mapping[str, pd.Series]) -> int:
    """Roughly how many columns a factor gives, known before any memory is spent on them."""
    name = factor.expr
    values = data[name] if name in data else value_of(python_of(factor.token), data)
    if name.startswith("C(") or (hasattr(values, "dtype") and not is_numeric(values)):
        return max(len(pd.unique(np.ravel(values))) - 1, 1)
    return len(values) if isinstance(values, dict) else math.prod(np.shape(values)[1:])
