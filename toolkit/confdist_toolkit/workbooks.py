"""An Excel sheet as rows of text, for `read_table`."""

import re
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile

import pandas as pd
from openpyxl import load_workbook

from confdist.inputs.checks import check_choice
from confdist.inputs.reading import MAYBE_THOUSANDS, Rows


def read_workbook(path: Path, sheet: str | int) -> tuple[Rows, dict[tuple[int, int], str]]:
    """The cells as text, and by line and column, why any cell's value is lost or in doubt."""
    try:
        book, typed = load_workbook(path, data_only=True), load_workbook(path)
    except (BadZipFile, KeyError):
        raise ValueError("it is not a workbook. Save it as .xlsx, with no password.") from None
    visible = [page.title for page in book if page.sheet_state == "visible"]
    places: dict[str | int, str] = dict(enumerate(visible))
    name = check_choice("sheet", places.get(sheet, sheet), book.sheetnames)
    page = book[name]
    lost: dict[tuple[int, int], str] = {}
    for area in page.merged_cells:
        cause = f"cells {area} are merged. Unmerge them, and give each its own value."
        lost |= dict.fromkeys(area.cells, cause)
    for cell in chain.from_iterable(typed[name]):
        at = cell.row, cell.column
        stored, where = page.cell(*at), f"cell {cell.coordinate}"
        # A formula that gave empty text has another type than one that was never worked out.
        if cell.data_type == "f" and stored.value is None and stored.data_type == "n":
            stored.value = "NA"
            lost[at] = f"{where} is a formula with no stored value. Save the file in a spreadsheet."
        elif stored.data_type == "s" and re.fullmatch(MAYBE_THOUSANDS, stored.value or ""):
            lost[at] = f"{where} is text, so may be a decimal or thousands. Store it as a number."
    grid = pd.read_excel(book, name, header=None, dtype=str, na_filter=False, engine="openpyxl")
    return grid.fillna("#N/A").to_numpy().tolist(), lost  # a cell that shows an error
