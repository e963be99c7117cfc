"""From a formula and a table to a design matrix, refusing columns that were misread."""

from __future__ import annotations

import ast
import math
import re
import warnings
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.utils.stateful_transforms import stateful_eval

from confdist._numerics.arrays import Array
from confdist.checks import check_choice, check_number
from confdist.models.glm.syntax import FUNCTIONS, names_in, parse, python_of
from confdist.models.inputs import check_same_index, check_size, per_row
from confdist.reading import meant_as_numbers

# Two ways to compute one entry of a design agree to this share of its size, despite rounding.
_ROUNDING = 1e-8
# An effective dose may lie far outside the data, so linearity is tested this many times further.
_FAR = 1e6
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE_OR_TIME = re.compile(
    rf"""\d{{1,4}}([-/.])\d\d?\1\d | \d{{4}}[-/](0\d|1[0-2])$ | \d\d?:\d\d(?!\d) | \d+\ days\ \d\d:
    | \d\d?[-.\ ]+{_MONTH}[a-z]*[-.,\ ]+\d\d | {_MONTH}[a-z]*[-.\ ]+(\d\d?,?\ )?\d{{4}}""",
    re.IGNORECASE | re.VERBOSE,
)


class Design:
    """The complete rows' response `y`, design `columns` and `extras`, such as trials.

    An extra is a column's name, or its values. All are numbers, but for `strata`, whose labels
    come back as the codes 0, 1, 2, ….
    """

    def __init__(self, formula: str, frame: Any, **extras: Any) -> None:
        frame = _as_frame(frame)
        given = {key: _extra(key, v, frame) for key, v in extras.items() if v is not None}
        labels = [name for name, kind in frame.dtypes.items() if kind.kind not in "iuf"]
        spent = [value for value in extras.values() if isinstance(value, str)]
        parsed = parse(formula, list(frame.columns), labels, spent)
        factors = [factor for term in (*parsed.lhs, *parsed.rhs) for factor in term.factors]
        uses = {f.expr: [n for n in _names(f) if n in frame.columns] for f in factors}
        data = {name: frame[name] for names in uses.values() for name in names}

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
        self._uses = {term: [n for f in term.factors for n in uses[f.expr]] for term in parsed.rhs}
        self._covariates = list(dict.fromkeys(n for names in self._uses.values() for n in names))
        left, right = _materialise(parsed, self._data)
        for factor in filter(_is_python, factors):
            _check_truth_values(factor.token, data)
        self._spec, self.names = right.model_spec, list(right.model_spec.column_names)
        self.response = str(parsed.lhs)
        if left.shape[1] != 1 or left.model_spec.factor_contrasts:
            raise ValueError(
                f"The response {self.response!r} must be one column of numbers. For a text "
                "response write, say, I(y == 'yes') ~ x. For binomial counts, give trials."
            )
        self.y, self.columns = np.array(left, dtype=float)[:, 0], np.array(right, dtype=float)
        self.extras = {key: values[self.complete] for key, values in given.items()}
        if "strata" in given:
            self.extras["strata"] = pd.factorize(self.extras["strata"])[0]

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

    def dose_rows(self, dose: str, at: Mapping[str, Any]) -> tuple[Array, Array]:
        """The row of the design at a dose of 0, and its change for each unit of dose."""
        check_choice("dose", dose, dict.fromkeys([*self._covariates, *self.names]))
        is_column, places = dose in self._covariates, self._spec.term_indices
        own = [term for term in places if dose in (self.names[i] for i in places[term])]
        inside = {dose} if is_column else set(self._uses[own[0]])
        at = {**at, **{name: self._data[name].iloc[0] for name in inside}}
        row = self.row(at)
        if is_column and (line := self._line(dose, at)):
            return line
        moved = [i for term in places if inside & set(self._uses[term]) for i in places[term]]
        if not is_column and len(moved) == 1:
            unit = np.eye(len(row))[moved[0]]
            return row * (1 - unit), unit
        raise ValueError(
            f"The model is not linear in {dose!r} alone. Name the term that is, such as "
            "'np.log(dose)', or give the interest as a function of the parameters."
        )

    def _line(self, dose: str, at: Mapping[str, Any]) -> tuple[Array, Array] | None:
        """Intercept and slope, if the rows lie on a line at every observed dose and far beyond."""
        if not _is_numeric(self._data[dose]):
            return None
        seen = self._data[dose].unique().astype(float)
        doses = np.append(np.abs(seen).max() * np.array([0, 1, -_FAR, _FAR]), seen)
        try:
            rows = self._rows(self._new_data(at).iloc[[0] * len(doses)].assign(**{dose: doses}))
        except ValueError:  # a spline or a factor, which has no value there
            return None
        if not np.isfinite(rows).all():
            return None
        zero, slope = rows[0], (rows[1] - rows[0]) / doses[1]
        rise = np.outer(doses, slope)
        straight = np.abs(rows - zero - rise) <= _ROUNDING * (np.abs(zero) + np.abs(rise))
        return (zero, slope) if straight.all() else None

    @cached_property
    def _term_of_whole_columns(self) -> str | None:
        """A term, such as I(x - x.mean()), that changes when a row is built alone."""
        for term, places in self._spec.term_indices.items():
            if not any(map(_is_python, term.factors)):
                continue
            # The rows at the ends of the term, or of its covariates, are the ones to move most.
            fitted = self.columns[:, places]
            scores = [fitted @ np.arange(1, len(places) + 1)]
            scores += [self._data[n] for n in self._uses[term] if _is_numeric(self._data[n])]
            for i in {end(score) for score in scores for end in (np.argmin, np.argmax)}:
                alone = self._rows(self._data.iloc[[i]])[0, places]
                if not (np.abs(alone - fitted[i]) <= _ROUNDING * np.abs(fitted).max(axis=0)).all():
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
            if _is_numeric(column):
                number = check_number(f"The covariate {name!r}", value)
                new[name] = [bool(number) if column.dtype == bool and number in (0, 1) else number]
            else:
                levels = {str(level): level for level in column.cat.categories}
                if not (np.ndim(value) == 0 and value in levels.values()):
                    value = levels[check_choice(f"level of {name}", str(value), levels)]
                new[name] = pd.Categorical([value], dtype=column.dtype)
        return pd.DataFrame(new, index=[0])

    def _rows(self, data: pd.DataFrame) -> Array:
        return np.array(_materialise(self._spec, data.reset_index(drop=True)), dtype=float)


def _as_frame(table: Any) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame | Mapping):
        raise ValueError(
            f"frame must be a DataFrame or a dict of columns, not {type(table).__name__}. "
            "To read a CSV file, use read_table."
        )
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    if frame.columns.inferred_type != "string":
        frame = frame.rename(columns=str)
    if not frame.columns.is_unique:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The table has two columns named {name!r}. Rename one.")
    return frame


def _materialise(spec: Any, data: pd.DataFrame) -> Any:
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)
            return spec.get_model_matrix(
                data, context=FUNCTIONS, output="numpy", na_action="ignore"
            )
    except (FormulaicError, DataMismatchWarning) as error:
        raise ValueError(f"Cannot apply the formula to these data. {error}") from None


def _is_python(factor: Any) -> bool:
    return factor.eval_method is factor.EvalMethod.PYTHON


def _names(factor: Any) -> list[str]:
    return names_in(factor.token) if factor.token else [factor.expr]  # `.` leaves no token


def _check_truth_values(token: Any, data: Mapping[str, pd.Series]) -> None:
    """Refuse a sum that Python takes for "or", and a comparison with a label that is not there."""
    tree, aliases = python_of(token)
    columns = {**data, **{alias: data[name] for alias, name in aliases.items() if name in data}}
    scope = {**FUNCTIONS, "Q": data.get, **columns}
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(op=ast.Add(), left=left, right=right):
                with np.errstate(all="ignore"):
                    total = stateful_eval(ast.unparse(node), scope, None, None, None)
                if np.asarray(total).dtype == bool:
                    one, other = (f"({ast.unparse(part)})" for part in (left, right))
                    raise ValueError(
                        f"{token} adds truth values, which gives 'or'. To count them, write "
                        f"1 * {one} + {other}. For either, write {one} | {other}."
                    )
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq()], [ast.Constant(str(label))]
            ) if name in columns:
                if _is_numeric(columns[name]):
                    raise ValueError(f"{token} compares numbers with text. Remove the quotes.")
                levels = list(map(str, columns[name].cat.categories))
                # A response may be all "no", and still be compared with "yes".
                if len(levels) > 1 or levels[0].casefold() == label.casefold():
                    check_choice(f"level in {token}:", label, levels)


def _extra(name: str, given: Any, frame: pd.DataFrame) -> Array:
    """A number for each row, or NaN where it is missing."""
    is_label = name == "strata"
    if isinstance(given, str):
        name, given = given, frame[check_choice(f"{name} column", given, frame.columns)]
    check_same_index(**{"the table": frame, name: given})
    if is_label and np.ndim(given) == 1:
        codes = pd.factorize(pd.Series(given))[0]
        given = np.where(codes < 0, np.nan, codes)
    return per_row(name, given, len(frame))


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def _checked(name: str, column: pd.Series, declared_factor: bool) -> pd.Series:
    """A column as plain numbers, or as a factor that is surely meant as one."""
    column = column.infer_objects() if column.dtype == object else column
    if _is_numeric(column):
        plain = column if isinstance(column.dtype, np.dtype) else column.astype(column.dtype.type)
        # Powers and products of narrow or large integers would wrap around.
        return plain if declared_factor or plain.dtype in (bool, float) else plain.astype(float)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    is_time, column = column.dtype.kind in "mM", column.astype(str)
    if declared_factor:
        return column.astype("category")
    counts = column.value_counts()

    def most(found: Any) -> bool:
        return bool(np.mean(found) >= 0.5 or counts[found].sum() >= len(column) / 2)

    if is_time or most([bool(_DATE_OR_TIME.match(level)) for level in counts.index]):
        raise ValueError(
            f"The column {name!r} holds dates or times. Convert them to numbers, such as days "
            f"from the first, or write C({name}) for a level for each."
        )
    if most(meant_as_numbers(counts.index, units=True)):
        odd = counts.index[pd.to_numeric(counts.index, errors="coerce").isna()]
        example = odd[0] if len(odd) else counts.index[0]
        raise ValueError(
            f"The column {name!r} looks numeric but holds text, such as {example!r}. Correct it "
            f"(for decimal commas, read it with read_table), or write C({name}) for a factor."
        )
    folded = counts.index.str.strip().str.casefold()
    if folded.has_duplicates:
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
