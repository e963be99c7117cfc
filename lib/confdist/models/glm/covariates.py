"""A table's columns as a formula needs them, refusing those that would be misread."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic.utils.stateful_transforms import stateful_eval

from confdist._numerics.arrays import Array
from confdist.checks import check_choice, check_same_index
from confdist.models.glm.syntax import FUNCTIONS, python_of
from confdist.models.inputs import per_row
from confdist.reading import meant_as_numbers

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE_OR_TIME = re.compile(
    rf"""\d{{1,4}}([-/.])\d\d?\1\d | \d{{4}}[-/](0\d|1[0-2])$ | \d\d?:\d\d(?!\d) | \d+\ days\ \d\d:
    | \d\d?[-.\ ]+{_MONTH}[a-z]*[-.,\ ]+\d\d | {_MONTH}[a-z]*[-.\ ]+(\d\d?,?\ )?\d{{4}}""",
    re.IGNORECASE | re.VERBOSE,
)


def as_frame(table: Any) -> pd.DataFrame:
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


def check_truth_values(token: Any, data: Mapping[str, pd.Series]) -> None:
    """Refuse arithmetic that is taken for logic, and comparison with a label that is absent."""
    tree, aliases = python_of(token)
    columns = {**data, **{alias: data[name] for alias, name in aliases.items() if name in data}}
    scope = {**FUNCTIONS, "Q": data.get, **columns}
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(op=ast.Add()) | ast.UnaryOp(op=ast.USub()):
                with np.errstate(all="ignore"):
                    value = stateful_eval(ast.unparse(node), scope, None, None, None)
                if np.asarray(value).dtype == bool:
                    raise ValueError(
                        f"In {token}, + means 'or' and - means 'not', as these are truth values. "
                        "For numbers, multiply by 1, as in I(1 * a + b). For logic, use | and ~."
                    )
            case ast.Compare(
                ast.Name(name), [ast.Eq() | ast.NotEq()], [ast.Constant(str(label))]
            ) if name in columns:
                if is_numeric(columns[name]):
                    raise ValueError(f"{token} compares numbers with text. Remove the quotes.")
                levels = list(map(str, columns[name].cat.categories))
                # A response may be all "no", and still be compared with "yes".
                if len(levels) > 1 or levels[0].casefold() == label.casefold():
                    check_choice(f"level in {token}:", label, levels)


def extra_column(name: str, given: Any, frame: pd.DataFrame) -> Array:
    """A number for each row, or NaN where it is missing."""
    is_label = name == "strata"
    if isinstance(given, str):
        name, given = given, frame[check_choice(f"{name} column", given, frame.columns)]
    check_same_index(**{"the table": frame, name: given})
    if is_label and np.ndim(given) == 1:
        codes = pd.factorize(pd.Series(given))[0]
        given = np.where(codes < 0, np.nan, codes)
    return per_row(name, given, len(frame))


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "biuf"


def checked_column(
    name: str, column: pd.Series, declared_factor: bool = False, declare: str = ""
) -> pd.Series:
    """A column as plain numbers, or as a factor that is surely meant as one.

    `declare` tells the user how to insist on a factor, where there is no formula.
    """
    column = column.infer_objects() if column.dtype == object else column
    if is_numeric(column):
        plain = column if isinstance(column.dtype, np.dtype) else column.astype(column.dtype.type)
        # Powers and products of narrow or large integers would wrap around.
        return plain if declared_factor or plain.dtype in (bool, float) else plain.astype(float)
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    codes, levels = pd.factorize(column.astype(str).to_numpy(), sort=True)
    if not declared_factor:
        is_time, declare = column.dtype.kind in "mM", declare or f"write C({name})"
        _check_labels(name, levels, np.bincount(codes), is_time, declare)
    return pd.Series(pd.Categorical.from_codes(codes, levels, validate=False), column.index)


def _check_labels(name: str, levels: Any, counts: Any, is_time: bool, declare: str) -> None:
    """Refuse dates, numbers and misspellings, each of which would make a level of its own."""

    def most(found: Any) -> bool:
        return bool(2 * sum(found) >= len(levels) or 2 * counts[found].sum() >= counts.sum())

    if is_time or most([bool(_DATE_OR_TIME.match(level)) for level in levels]):
        raise ValueError(
            f"The column {name!r} holds dates or times. Convert them to numbers, such as days "
            f"from the first, or {declare} for a level for each."
        )
    if most(meant_as_numbers(levels, units=True)):
        example = levels[np.isnan(pd.to_numeric(levels, errors="coerce")).argmax()]
        raise ValueError(
            f"The column {name!r} looks numeric but holds text, such as {example!r}. Correct it "
            f"(for decimal commas, read it with read_table), or {declare} for a factor."
        )
    spellings: dict[str, str] = {}
    for level in levels:
        if (twin := spellings.setdefault(level.strip().casefold(), level)) != level:
            raise ValueError(
                f"The column {name!r} has levels that differ only in case or spaces: "
                f"{[twin, level]}. Spell them alike, or {declare} if they really differ."
            )
