"""A table's columns as a formula needs them, refusing those that would be misread."""

import ast
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from confdist._numerics.arrays import quietly
from confdist.inputs.checks import check_choice
from confdist.inputs.reading import meant_as_numbers
from confdist_toolkit.columns import as_table
from confdist_toolkit.glm.syntax import FUNCTIONS, python_of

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
    frame = as_table("frame", table)
    frame.columns = frame.columns.map(str)
    if not frame.columns.is_unique:
        name = frame.columns[frame.columns.duplicated()][0]
        raise ValueError(f"The table has two columns named {name!r}. Rename one.")
    return frame


@quietly
def value_of(node: ast.expr, data: Mapping[str, pd.Series]) -> Any:
    """Run part of a term, as formulaic would."""
    try:
        return eval(ast.unparse(node), {**FUNCTIONS, "Q": data.get, "_Q": data.get, **data})
    except Exception as error:
        raise ValueError(f"Cannot apply {ast.unparse(node)} to these data: {error}.") from None


def check_truth_values(token: Any, data: Mapping[str, pd.Series]) -> None:
    """Refuse arithmetic or text that is taken for logic, and comparisons that cannot hold."""

    def kind(node: ast.expr) -> str:
        return pd.api.types.infer_dtype(np.ravel(value_of(node, data)))

    for node in ast.walk(python_of(token)):
        match node:
            case ast.BinOp(op=ast.Add()) | ast.UnaryOp(op=ast.USub()) if kind(node) == "boolean":
                raise ValueError(
                    f"In {token}, + means 'or' and - means 'not', as these are truth values. "
                    "For numbers, multiply by 1, as in I(1 * a + b). For logic, use | and ~."
                )
            case ast.Call(
                ast.Attribute(ast.Name("np"), "where" | "logical_not"), [one, *_]
            ) | ast.Call(
                ast.Attribute(one, "astype"), [ast.Name("bool") | ast.Constant("bool")]
            ) if kind(one) == "string":
                raise ValueError(f"In {token}, any text counts as true. Compare it with a label.")
            case (
                ast.Compare(one, [ast.Eq() | ast.NotEq()], [other])
                | ast.Call(ast.Attribute(ast.Name("np"), "isin"), [one, other])
                | ast.Call(ast.Attribute(one, "isin"), [other])
            ) if [kind(one), kind(other)].count("string") == 1:
                raise ValueError(
                    f"{token} compares text with numbers or truth values. Remove the quotes if "
                    "the column holds no text, and add them if it does."
                )
            case ast.Compare(one, [ast.Eq() | ast.NotEq()], [ast.Constant(str(label))]):
                levels = sorted(set(map(str, np.ravel(value_of(one, data)))))
                # A response may be all "no", and still be compared with "yes".
                if len(levels) > 1 or levels[0].casefold() == label.casefold():
                    check_choice(f"level in {token}:", label, levels)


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
        _check_labels(name, column, levels, np.bincount(codes), declare or f"write C({name})")
    return pd.Series(pd.Categorical.from_codes(codes, levels, validate=False), column.index)


def _check_labels(name: str, column: pd.Series, levels: Any, counts: Any, declare: str) -> None:
    """Refuse dates, numbers and misspellings, each of which would make a level of its own."""

    def most(found: Any) -> bool:
        return bool(2 * sum(found) >= len(levels) or 2 * counts[found].sum() >= counts.sum())

    if column.dtype.kind in "mM" or most([bool(_DATE_OR_TIME.match(level)) for level in levels]):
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
    check_spellings(name, levels, declare)


def check_spellings(name: str, levels: Iterable[Any], declare: str) -> None:
    """Refuse labels that differ only in case or spaces. A space between digits does count."""
    spellings: dict[str, Any] = {}
    for level in levels:
        plain = re.sub(r"(?<!\d) | (?!\d)", "", " ".join(str(level).casefold().split()))
        if (twin := spellings.setdefault(plain, level)) != level:
            raise ValueError(
                f"The column {name!r} has levels that differ only in case or spaces: "
                f"{[twin, level]}. Spell them alike, or {declare} if they really differ."
            )
