"""From a formula and a table to a design matrix, refusing columns that were misread."""

from __future__ import annotations

import math
import re
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic import Formula
from formulaic.errors import DataMismatchWarning, FormulaicError

from confdist._numerics.arrays import Array
from confdist.checks import check_choice
from confdist.models.inputs import check_size, per_row

# A number with a decimal comma, a grouping mark, a unit, or a sign such as $, % or <.
_NUMBER = re.compile(r"\W*\d[\d.,'\s]*([eE][-+]?\d+)?( [^\W\d]{1,3}(/\w+)?)?\W*")


class Design:
    """The complete rows' response `y`, design `columns` and `extras`, such as trials."""

    def __init__(self, formula: str, frame: Any, **extras: Any) -> None:
        frame = _as_frame(frame)
        parsed = _parse(formula, list(frame.columns))
        factors = [factor for term in (*parsed.lhs, *parsed.rhs) for factor in term.factors]
        uses = {factor.expr: _columns_in(factor, frame.columns) for factor in factors}
        data = {name: frame[name] for names in uses.values() for name in names}
        given = {key: _extra(key, v, frame) for key, v in extras.items() if v is not None}

        missing = [column.isna().to_numpy() for column in data.values()]
        missing += [np.isnan(values) for values in given.values()]
        self.complete = ~np.any([np.zeros(len(frame), bool), *missing], axis=0)
        if not self.complete.any():
            empty = [name for name, column in data.items() if column.isna().all()]
            cause = f"The column {empty[0]!r} is empty." if empty else "Each lacks some value."
            raise ValueError(f"The table has no complete rows. {cause}")
        if not self.complete.all():
            data = {name: column[self.complete] for name, column in data.items()}
        for name, column in data.items():
            declared = all(expr.startswith("C(") for expr, names in uses.items() if name in names)
            data[name] = _checked(name, column, declared)
        check_size(int(self.complete.sum()), _width(parsed.rhs, uses, data))

        self._data = pd.DataFrame(data, copy=False)
        self._covariates = list(
            dict.fromkeys(n for term in parsed.rhs for f in term.factors for n in uses[f.expr])
        )
        left, right = _materialise(parsed, self._data)
        self._spec, self.names = right.model_spec, list(right.model_spec.column_names)
        self.response = str(parsed.lhs)
        if left.shape[1] != 1:
            raise ValueError(
                f"The response {self.response!r} must be one column of numbers. For a text "
                "response write, say, I(y == 'yes') ~ x. For binomial counts, give trials."
            )
        self.y, self.columns = np.array(left, dtype=float)[:, 0], np.array(right, dtype=float)
        self.extras = {key: values[self.complete] for key, values in given.items()}

    def row(self, covariates: Mapping[str, Any]) -> Array:
        """The row of the design at new covariates."""
        for name in covariates:
            check_choice("covariate", name, self._covariates)
        if absent := [name for name in self._covariates if name not in covariates]:
            raise ValueError(f"Give a value for every covariate. Missing: {absent}.")
        new = pd.DataFrame({name: [value] for name, value in covariates.items()}, index=[0])
        for name, column in new.items():
            if _is_numeric(self._data[name]) and not _is_numeric(column):
                raise ValueError(f"The covariate {name!r} must be a number, not {column[0]!r}.")
        row = np.array(_materialise(self._spec, new), dtype=float)[0]
        if not np.isfinite(row).all():
            raise ValueError(f"The model's terms are not all finite at {dict(covariates)}.")
        return row

    def dose_rows(self, dose: str, at: Mapping[str, Any]) -> tuple[Array, Array]:
        """The row of the design at a dose of 0, and its change for each unit of dose."""
        check_choice("dose", dose, dict.fromkeys([*self._covariates, *self.names]))
        if dose in self._covariates:
            zero, one, far = (self._row_or_nan({**at, dose: value}) for value in (0.0, 1.0, -3.0))
            if np.allclose(far, zero - 3 * (one - zero)):
                return zero, one - zero
        else:
            inside = [name for name in self._covariates if _mentions(dose, name)]
            if sum(any(_mentions(n, v) for v in inside) for n in self.names) == 1:
                unit = np.eye(len(self.names))[self.names.index(dose)]
                row = self.row({**at, **{name: self._data[name].iloc[0] for name in inside}})
                return row * (1 - unit), unit
        raise ValueError(
            f"The model is not linear in {dose!r} alone. Name the term that is, such as "
            "'np.log(dose)', or give the interest as a function of the parameters."
        )

    def _row_or_nan(self, covariates: Mapping[str, Any]) -> Array:
        try:
            return self.row(covariates)
        except ValueError as error:
            if "not all finite" in str(error):
                return np.full(len(self.names), np.nan)
            raise


def _as_frame(table: Any) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame | Mapping):
        raise ValueError(
            f"frame must be a DataFrame or a dict of columns, not {type(table).__name__}. "
            "To read a CSV file, use read_table."
        )
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    if not frame.columns.is_unique:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The table has two columns named {name!r}. Rename one.")
    return frame


def _parse(formula: str, columns: list[str]) -> Any:
    try:
        parsed = Formula(formula, _context={"__formulaic_variables_available__": columns})
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"Cannot read the formula {formula!r}: {reason}") from None
    if not hasattr(parsed, "lhs") or isinstance(parsed.rhs, tuple):
        raise ValueError(f"The formula {formula!r} must have the form 'response ~ covariates'.")
    return parsed


def _materialise(spec: Any, data: pd.DataFrame) -> Any:
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            return spec.get_model_matrix(data, context={}, output="numpy", na_action="ignore")
    except (FormulaicError, DataMismatchWarning) as error:
        raise ValueError(f"Cannot apply the formula to these data. {error}") from None


def _mentions(expression: str, name: object) -> bool:
    """Whether the name stands in the expression, and not as a function, module or keyword."""
    return bool(re.search(rf"(?<![\w.]){re.escape(str(name))}(?![\w.(]|\s*=[^=])", expression))


def _columns_in(factor: Any, columns: Iterable[str]) -> list[str]:
    # formulaic's own list leaves out names with dots, and the arguments of center() and poly().
    if factor.eval_method is factor.EvalMethod.LITERAL:
        return []
    if factor.eval_method is factor.EvalMethod.PYTHON:
        return [name for name in columns if _mentions(factor.expr, name)]
    return [check_choice("column", factor.expr, map(str, columns))]


def _extra(name: str, given: Any, frame: pd.DataFrame) -> Array:
    """Trials or an offset, as a number for each row."""
    if isinstance(given, str):
        name, given = given, frame[check_choice(f"{name} column", given, map(str, frame.columns))]
    if isinstance(given, pd.Series):
        if len(given) == len(frame) and not given.index.equals(frame.index):
            raise ValueError(f"{name} has another index than the table. Pass its .to_numpy().")
        given = (
            given.where(given.notna(), np.nan) if not _is_numeric(given) else given.astype(float)
        )
    return per_row(name, given, len(frame))


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _checked(name: str, column: pd.Series, declared_factor: bool) -> pd.Series:
    """A column as plain numbers, or as a factor that is surely meant as one."""
    column = column.infer_objects() if column.dtype == object else column
    if _is_numeric(column):
        plain = column if isinstance(column.dtype, np.dtype) else column.astype(column.dtype.type)
        # Powers and products of narrow or large integers would wrap around.
        return plain.astype(float) if plain.dtype.kind in "iu" and not declared_factor else plain
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if column.dtype.kind in "mM":
        raise ValueError(f"The column {name!r} holds dates or times. Convert them to numbers.")
    column = column.astype(str)
    counts = column.value_counts()
    numeric = np.array([bool(_NUMBER.fullmatch(level)) for level in counts.index])
    if not declared_factor and (numeric.mean() >= 0.5 or counts[numeric].sum() >= len(column) / 2):
        odd = counts.index[pd.to_numeric(counts.index, errors="coerce").isna()]
        example = odd[0] if len(odd) else counts.index[0]
        raise ValueError(
            f"The column {name!r} looks numeric but holds text, such as {example!r}. Correct it "
            f"(for decimal commas, read it with decimal=','), or write C({name}) for a factor."
        )
    folded = counts.index.str.strip().str.casefold()
    if folded.has_duplicates and not declared_factor:
        twins = list(counts.index[folded == folded[folded.duplicated()][0]])
        raise ValueError(
            f"The column {name!r} has levels that differ only in case or spaces: {twins}. "
            f"Spell them alike, or write C({name}) if they really differ."
        )
    return column.astype("category")


def _width(terms: Iterable[Any], uses: Mapping[str, list[str]], data: Mapping[str, Any]) -> int:
    """Roughly how many columns the terms give, known before any memory is spent on them."""

    def columns(factor: Any) -> int:
        return math.prod(
            max(data[name].nunique() - 1, 1)
            for name in uses[factor.expr]
            if factor.expr.startswith("C(") or (factor.expr == name and not _is_numeric(data[name]))
        )

    return sum(math.prod(map(columns, term.factors)) for term in terms)
