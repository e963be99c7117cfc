"""Read a user's CSV file: the clean table, or a message that names the cause."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd

MAX_MEGABYTES = 50
_MISSING = frozenset({"", "na", "n/a", "n.a.", "#n/a", "nan", "null", "."})
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
# Meant as a number, even if dressed up as 12%, $5, (3), <0.1 or 1 234.
_MEANT_AS_NUMBER = re.compile(r"[-+\u2212(<>$€£'\s]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[-%$€£)]?")

Rows = dict[int, list[str]]  # the cells, by line number


def read_table(path: str | Path, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Read a UTF-8 CSV file of at most 50 MB, as people and spreadsheets save it.

    Cells may be separated by commas, semicolons, tabs or bars, and numbers may have a decimal
    point or a decimal comma. Titles above the header and empty rows are skipped. Empty cells,
    ``NA`` and ``n/a`` are missing values. A column that mixes numbers and text is an error.

    Parameters
    ----------
    path
        The file.
    columns
        The columns to keep, matched in any letter case and returned under these spellings.
        Other columns are not interpreted. By default all are kept.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "doses.csv")
    ...     _ = path.write_text("Pilot study\\n\\nDose;Dead\\n0,5;1\\n1,25;4\\n")
    ...     read_table(path, ["dose", "dead"]).to_dict("list")
    {'dose': [0.5, 1.25], 'dead': [1, 4]}
    """
    import pandas as pd  # Slow to import.

    path = Path(path)
    try:
        text = _read_text(path)
        separator = max(",;\t|", key=lambda mark: _regularity(text, mark))
        header, rows = _header_and_body(_split(text, separator))
        cells = {
            name: [row[place] for row in rows.values()]
            for name, place in _locate(header, columns).items()
        }
        decimal = _decimal_mark(cells, separator)
        lines = list(rows)
        return pd.DataFrame({name: _convert(name, cells[name], lines, decimal) for name in cells})
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def _read_text(path: Path) -> str:
    if not path.is_file():
        raise ValueError("there is no such file. Check the path.")
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise ValueError(f"it is over {MAX_MEGABYTES} MB. Save only the columns that you need.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError('it is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _split(text: str, separator: str, *, strict: bool = True) -> Rows:
    """The rows that are not empty."""
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    try:
        return {line: row for line, row in rows if any(row)}
    except csv.Error:
        raise ValueError(
            f"a quote on or before line {reader.line_num} is misplaced or never closed. Remove it."
        ) from None


def _regularity(text: str, separator: str) -> tuple[int, bool]:
    """How many of the first rows the separator cuts into the same number of cells."""
    rows = _split(text[:100_000], separator, strict=False).values()
    widths = Counter(len(row) for row in rows if len(row) > 1)
    # A tie goes against the comma, which may be a decimal mark.
    return max(widths.values(), default=0), separator != ","


def _header_line(rows: Rows) -> int:
    """The first row that is as wide as most and more than half full. Titles are neither."""
    filled = {
        line: [place for place, cell in enumerate(row) if cell]
        for line, row in islice(rows.items(), 100)
    }
    last = mode(places[-1] for places in reversed(filled.values()))
    wide = {line: places for line, places in filled.items() if places[-1] >= last}
    usual = mode(len(places) for places in reversed(wide.values()))
    # pandas and R leave the column of row names unnamed.
    return next(line for line, places in wide.items() if 2 * len({0, *places}) > usual)


def _header_and_body(rows: Rows) -> tuple[list[str], Rows]:
    start = _header_line(rows) if rows else 0
    body = {line: row for line, row in rows.items() if line > start}
    if not body:
        raise ValueError("it has no data. It needs a row of column names, then the data.")
    header = rows[start]
    named = max(place for place, name in enumerate(header) if name) + 1
    for line, row in body.items():
        if len(row) < named or any(row[named:]):
            raise ValueError(
                f"line {line} has {len(row)} cells, but line {start} names {named} columns. "
                "Remove any notes, and check that line's separators and quotes."
            )
        if row[0].casefold() in ("total", "totals", "sum"):
            raise ValueError(f"line {line} is a row of totals, not an observation. Remove it.")
    return header, body


def _locate(header: list[str], columns: Sequence[str] | None) -> dict[str, int]:
    """Each wanted column's place. An exact match goes before one in another letter case."""
    names = [name for name in header if name]
    numeric = [bool(_NUMBER.fullmatch(name)) for name in names]
    if all(numeric) or (any(numeric) and columns is None):
        raise ValueError(
            f"its header {names} holds numbers. Put a name above each column. "
            "In a file with only one column, write decimal points, not commas."
        )
    places = {}
    for name in names if columns is None else [columns] if isinstance(columns, str) else columns:
        fold = str if name in header else str.casefold
        found = [place for place, other in enumerate(header) if fold(other) == fold(name)]
        if not found:
            raise ValueError(f"it has no column {name!r}. Its columns are {names}.")
        if len(found) > 1:
            raise ValueError(f"{len(found)} columns are called {name!r}. Rename all but one.")
        places[name] = found[0]
    return places


def _decimal_mark(cells: dict[str, list[str]], separator: str) -> str:
    """The mark of the first number that can be read in only one way."""
    doubtful = None
    for name, column in cells.items():
        for cell in column:
            if ("." in cell or "," in cell) and _NUMBER.fullmatch(cell):
                mark = "." if "." in cell else ","
                if not _MAYBE_THOUSANDS.fullmatch(cell) or (mark == "." and separator != ";"):
                    return mark
                doubtful = doubtful or f"{cell!r} in column {name!r}"
    if doubtful:
        raise ValueError(
            f"{doubtful} could be a decimal or a number of thousands. Save the file with "
            "commas between cells, decimal points and no thousands separators."
        )
    return "."


def _convert(name: str, cells: list[str], lines: list[int], decimal: str) -> ArrayLike:
    """Numbers, or labels if most cells are not meant as numbers."""
    # Swapping the marks makes a number with the other mark fail to parse, as 1_2 should.
    marks = str.maketrans(",.\u2212_", ".,-?" if decimal == "," else ",.-?")
    present = [row for row, cell in enumerate(cells) if cell.casefold() not in _MISSING]
    values, text = np.full(len(cells), np.nan), []
    for row in present:
        try:
            values[row] = float(cells[row].translate(marks))
        except ValueError:
            text.append(row)
    if not text:
        whole = ((values == values.round()) & (np.abs(values) < 2**53)).all()
        return values.astype(np.int64) if whole else values
    if 2 * sum(not _MEANT_AS_NUMBER.fullmatch(cells[row]) for row in text) > len(present):
        return np.array([None if cell.casefold() in _MISSING else cell for cell in cells], object)
    raise ValueError(
        f"column {name!r} holds numbers, but line {lines[text[0]]} has {cells[text[0]]!r}. Write "
        f"a plain number such as 1234{decimal}5, or leave the cell empty if the value is missing. "
        "If the column holds labels, start each with a letter."
    )
