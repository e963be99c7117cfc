"""Read a user's file: the clean table, or a message that names the cause."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress, count
from pathlib import Path
from statistics import multimode
from typing import TYPE_CHECKING

import numpy as np

from confdist._numerics.arrays import Mask
from confdist.extras import from_toolkit

if TYPE_CHECKING:
    import pandas as pd  # Slow to import, so `read_table` asks for it.

Rows = list[list[str]]

MAX_MEGABYTES = 50
# The layout is judged from this much of the file's start.
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 100_000, 100
# The evidence that marks a row of totals. With less, data such as 5, 7, 12 would be refused.
_EVIDENCE_OF_TOTALS = 5
# Relative tolerances for an exact sum, and for a labelled total of numbers that were rounded.
_EXACT, _ROUNDED = 1e-9, 0.005

_NO_DATA = "it has no data. It needs a row of column names, then the data."
_MISSING = ("", "na", "n/a", "n.a.", "#n/a", "nan", "null", ".")
_NUMBER = r"[-+\u2212]?(?:(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+\u2212]?\d+)?|[Ii]nf)"
_MARKED = re.compile(rf"(?=.*[.,]){_NUMBER}")
MAYBE_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
_TOTAL = r"(?i)\W*(grand |sub-? ?)?(totals?|sum)\b *(\(.*)?\W*"
_POOLED = r"(?i)\W*(overall|pooled|summary|(random|fixed|common).effects?|[rfec]e model)\b.*"
_MAYBE_TOTAL = re.compile(r"(?i)|.*(tota|gesamt|\b(sum(a|me)?|somme|(over)?all|pooled)\b).*")


def read_table(
    path: str | Path, columns: Sequence[str] | None = None, sheet: str | int = 0
) -> pd.DataFrame:
    """Read a text file or an .xlsx workbook of at most 50 MB, as Excel, R and people save them.

    Cells may be separated by commas, semicolons, tabs, bars or spaces, and numbers may have a
    decimal point or a decimal comma. Titles, empty rows and row names are skipped. Empty cells,
    ``NA`` and ``n/a`` are missing values. A column that mixes numbers and text is an error, and
    so are a row of totals or pooled results, merged cells and a formula with no stored value.

    Parameters
    ----------
    path : str or Path
        The file.
    columns : sequence of str, optional
        The columns to keep, matched in any letter case and returned under these spellings.
        Other columns are not interpreted. By default all are kept.
    sheet : str or int, default 0
        A workbook's sheet, by name or by place among the visible ones. By default the first.

    Returns
    -------
    pandas.DataFrame
        Columns of numbers, of truth values (``TRUE`` and ``FALSE``, in any letter case), or of
        labels. Labels are kept as typed, so ``Low`` and ``low`` differ.

    Notes
    -----
    Missing values are an empty cell, ``NA``, ``n/a``, ``n.a.``, ``#N/A``, ``NaN``, ``null`` and
    ``.``, in any letter case, and a workbook's error cells. Among labels, ``Na``, ``Nan`` and
    ``Null`` are labels.

    The decimal mark is judged from the columns asked for, and if they leave it in doubt, from the
    others. If nothing settles it, ``1,500`` is an error. So is ``1.500`` between semicolons, and
    either as text in a workbook.

    A row of totals is known by its label, such as ``Total``, ``Overall`` or ``Pooled``, or by being
    the sum of the others in more ways than chance explains. Small numbers such as 1, 2, 3 are data.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "doses.csv")
    ...     _ = path.write_text("Pilot study\\n\\nDose;Dead\\n0,5;1\\n1,25;4\\n")
    ...     read_table(path, ["dose", "dead"]).to_dict("list")
    {'dose': [0.5, 1.25], 'dead': [1, 4]}
    """
    import pandas as pd

    path = Path(path).expanduser()
    try:
        if not path.is_file():
            raise ValueError("there is no such file. Check the path.")
        if path.stat().st_size > MAX_MEGABYTES * 10**6:
            raise ValueError(f"it is over {MAX_MEGABYTES} MB. Save only the columns that you need.")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            text, separator = "", "\t"
            rows, lost = from_toolkit("workbooks", "read_workbook")(path, sheet)
        else:
            separator = _separator((text := _decode(path))[:_SAMPLE_CHARACTERS])
            rows, lost = _split(text, separator), {}
        header, lines = _header_and_body(rows, text, separator)
        body = pd.DataFrame(list(lines.values()), list(lines))
        places = _locate(header, columns)
        cells = {name: body[place] for name, place in places.items()}
        for (line, column), cause in lost.items():
            if body.index[0] <= line <= body.index[-1] and column - 1 in places.values():
                raise ValueError(cause)
        _check_no_totals(body, has_row_names=not header[0])
        decimal = _decimal_mark(cells, body, separator)
        table = pd.DataFrame({name: _convert(name, cells[name], decimal) for name in cells})
        return table.reset_index(drop=True)
    except ValueError as error:
        raise ValueError(f"Cannot read {path}: {error}") from None


def meant_as_numbers(cells: Iterable[str], *, units: bool = False) -> Mask:
    """Which cells are numbers, even if dressed up. With `units`, "5 mg" is one too.

    >>> meant_as_numbers(["12%", "$5", "(3)", "<0.1", "1 234", "10-20", "5 mg"]).tolist()
    [True, True, True, True, True, False, False]
    """
    unit = r"( °?[^\W\d]{1,3}(/\w+)?)?" if units else ""
    number = rf"[-+\u2212(<>≤≥=~$€£'\s]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?{unit}[-%*$€£)]?\s*"
    return np.array([bool(match) for match in map(re.compile(number).fullmatch, cells)], bool)


def _decode(path: Path) -> str:
    from charset_normalizer import from_path

    # Its scores of how natural a text looks mislead on short tables, so they are not used.
    found = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=np.inf)
    text = str(min(found, key=lambda match: match.encoding == "cp1252", default="\0"))
    if "\0" in text:
        raise ValueError('it is not UTF-8, UTF-16 or Windows-1252 text. Save it as "CSV UTF-8".')
    return io.StringIO(text, newline=None).read()


def _split(text: str, separator: str, strict: bool = True) -> Rows:
    file = io.StringIO(text)
    try:
        return list(csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict))
    except csv.Error as error:
        raise ValueError(f"a quote or a separator is misplaced ({error}). Remove it.") from None


def _separator(sample: str) -> str:
    """The mark that cuts the most rows into the same number of cells."""

    def regular(mark: str) -> int:
        widths = Counter(len(row) for row in _split(sample, mark, strict=False) if len(row) > 1)
        return max(widths.values(), default=0)

    # Labels have spaces too, so these separate only where no mark could, and a value follows.
    bare = re.sub(r'"[^"]*"|(?<=\d),(?=\d)', "0", sample)
    spaced = not re.search(r"[,;\t|]", bare) and re.search(r" ([-+.]?\d|NA\b|TRUE|FALSE)", bare)
    if spaced and 2 * regular(" ") > len(re.findall(".+", bare)):
        return " "
    return max("\t;|,", key=regular)  # a tie goes against the comma, which may be a decimal mark


def _header_and_body(
    grid: Rows, text: str, separator: str
) -> tuple[list[str], dict[int, list[str]]]:
    """The names, and the rows below them by line number."""
    stripped = ([cell.strip() for cell in row] for row in grid)
    rows = {line: row for line, row in enumerate(stripped, 1) if any(row)}
    widths = {line: max(compress(count(1), row)) for line, row in rows.items()}
    if len(rows) < 2:
        raise ValueError(_NO_DATA)

    # The header is the first row that is as wide as most and more than half full, as titles are
    # not. pandas and R leave the column of row names unnamed.
    first = list(rows)[:_SAMPLE_ROWS]
    usual = max(multimode(widths[line] for line in first))
    wide = [line for line in first if widths[line] >= usual]
    full = max(multimode(sum(map(bool, rows[line])) for line in wide))
    start = max(wide, key=lambda line: 2 * (sum(map(bool, rows[line][1:])) + 1) > full)
    header, named = rows[start], widths[start]

    above = max((line for line in first if line < start), default=start)
    if widths[above] == named - 1 and meant_as_numbers(header).any():
        # write.table puts no cell above its row names. Decimal commas can look the same.
        labels = [row[0] for line, row in rows.items() if line >= start]
        counted = labels == [str(row + 1) for row in range(len(labels))]
        bare = separator in " \t" and named > 2 and (counted or not meant_as_numbers(labels).any())
        if len(set(labels)) == len(labels) and (bare or f'\n"{header[0]}"{separator}' in text):
            start, header = above, ["", *rows[above]]

    if not (body := {line: row[:named] for line, row in rows.items() if line > start}):
        raise ValueError(_NO_DATA)
    for line, row in body.items():
        if len(row) < named or widths[line] > named:
            raise ValueError(
                f"line {line} has {len(rows[line])} cells, but line {start} names {named} columns. "
                "Remove any notes, and check that line's separators and quotes."
            )
    return header[:named], body


def _locate(header: list[str], columns: Sequence[str] | None) -> dict[str, int]:
    """Each wanted column's place. An exact match goes before one in another letter case."""
    names = [name for name in header if name]
    numeric = [bool(re.fullmatch(_NUMBER, name)) for name in names]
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


def _check_no_totals(body: pd.DataFrame, has_row_names: bool) -> None:
    """Refuse a row that is called a total, or that sums the others beyond coincidence."""
    numbers = body.apply(lambda cells: _numbers(cells.where(cells.str.fullmatch(_NUMBER), "nan")))
    # The label is in the first column, unless that only numbers the rows or is empty.
    place = int(has_row_names and (numbers[0].notna() | (body[0] == "")).all())
    if has_row_names:
        numbers[0] = np.nan
    values = np.nan_to_num(numbers.to_numpy(float), posinf=0, neginf=0)
    is_number, terms = numbers.notna().to_numpy(), np.count_nonzero(values, axis=0) - 1
    others = np.sort(np.abs(values), axis=0)[-2:][0]
    sums = np.isclose(2 * values, values.sum(axis=0), _EXACT, 0) & (np.abs(values) > others)
    # 1, 2, 3 and its multiples sum in this way by design.
    counting = (terms == 2) & np.isclose(3 * others, np.abs(values).sum(axis=0))
    is_label = ~is_number & ~body.apply(lambda cells: cells.duplicated(keep=False)).to_numpy()
    # A column that sums gives a point of evidence for each term. Small counts can sum by chance,
    # so a whole total gives at most log₂ of its size.
    bits = np.where((values % 1).any(axis=0), np.inf, np.log2(1 + np.abs(values).max(axis=0)))
    evidence = (sums & ~counting) @ np.minimum(terms, bits)
    # A first or last row with a unique label gains two points. A number that is no sum costs two.
    evidence[[0, -1]] += 2 * is_label[[0, -1]].any(axis=1)
    evidence -= 2 * (is_number & ~sums).sum(axis=1)

    # "Total" is enough where it occurs once. Otherwise, and for a last row with a vaguer label,
    # most numbers must be the sums of those above.
    running = np.sum(np.isclose(2 * values, values.cumsum(axis=0), _ROUNDED, 0) & (values > 0), 1)
    closes = (running > 0) & (2 * running >= is_number.sum(axis=1)) & (np.arange(len(body)) > 1)
    alone = is_label[:, place]
    called = body[place].str.fullmatch(_TOTAL).to_numpy() & (alone | closes)
    called |= body[place].str.fullmatch(_POOLED).to_numpy() & alone
    called[-1] |= closes[-1] and alone[-1] and bool(_MAYBE_TOTAL.fullmatch(body[place].iloc[-1]))
    for line in body.index[called | (evidence >= _EVIDENCE_OF_TOTALS)]:
        raise ValueError(
            f"line {line} is a row of totals or pooled results, not an observation. Remove it. "
            "If it only looks like one, read the file with pandas."
        )


def _decimal_mark(cells: dict[str, pd.Series], body: pd.DataFrame, separator: str) -> str:
    """The mark of the first number that can be read in only one way.

    Where the wanted `cells` leave it in doubt, the rest of the `body` settles it.
    """
    marked = [(name, cell) for name in cells for cell in cells[name] if _MARKED.fullmatch(cell)]
    for cell in chain((cell for _, cell in marked), body.to_numpy().flat if marked else ()):
        if _MARKED.fullmatch(cell) and not re.fullmatch(MAYBE_THOUSANDS, cell):
            return "." if "." in cell else ","
    for name, cell in marked:
        if "," in cell or separator == ";":
            raise ValueError(
                f"{cell!r} in column {name!r} could be a decimal or a number of thousands. Save "
                "the file with commas between cells, decimal points and no thousands separators."
            )
    return "."


def _convert(name: str, cells: pd.Series, decimal: str) -> pd.Series:
    """Numbers or truth values, or labels if most cells are meant as neither."""
    folded = cells.str.casefold()
    present = ~folded.isin(_MISSING)
    is_word = cells.isin(["Na", "Nan", "Null"])  # missing among numbers, but labels among labels
    if present.any() and folded[present].isin(["true", "false"]).all():
        return (folded == "true").astype(bool if present.all() else "boolean").where(present)
    text = cells[present & ~cells.str.fullmatch(_NUMBER.replace("[.,]", f"[{decimal}]"))]
    if text.empty and (present.any() or not is_word.any()):
        values = _numbers(cells.where(present, "nan"))
        whole = ((values == values.round()) & (values.abs() < 2**53)).all()
        return values.astype(np.int64) if whole else values
    if text.empty or 2 * (~meant_as_numbers(text)).sum() > present.sum():
        return cells.where(present | is_word)
    raise ValueError(
        f"column {name!r} holds numbers, but line {text.index[0]} has {text.iloc[0]!r}. Write "
        f"a plain number such as 1234{decimal}5, or leave the cell empty if the value is missing. "
        "If the column holds labels, start each with a letter."
    )


def _numbers(cells: pd.Series) -> pd.Series:
    return cells.str.replace(",", ".").str.replace("\u2212", "-").astype(float)
