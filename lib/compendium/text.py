"""Keep text as text in Markdown and in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Sequence


def escape_markdown(text: object) -> str:
    r"""Text that Markdown shows as it is, with no emphasis, links, HTML or maths.

    >>> print(escape_markdown("r*_F <b>"))
    r\*\_F \<b\>
    """
    escaped = re.sub(r"([\\`*_\[\]<>|&~#{}])", r"\\\1", " ".join(str(text).split()))
    # JupyterLab looks for maths after it has removed backslashes, but never across elements.
    return escaped.replace("$", "<span>&#36;</span>")


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    """Rows as CSV, with an apostrophe before text that a spreadsheet would run as a formula.

    >>> print(csv_text([["=1+1", -2.5]]), end="")
    '=1+1,-2.5
    """
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return buffer.getvalue()


def from_csv(text: str) -> str:
    """A field as it was before `csv_text` guarded it."""
    return text[1:] if text.startswith("'") and _inert(text[1:]) == text else text


def _inert(value: object) -> str:
    text = "" if value is None else str(value)
    try:
        float(text)
    except ValueError:
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return text
