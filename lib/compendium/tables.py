"""Tables with fixed digits, whose text and HTML do not depend on the version of pandas."""

from collections.abc import Mapping
from html import escape
from itertools import groupby
from numbers import Integral, Real
from typing import Any

import pandas as pd

Digits = int | Mapping[Any, int]
DEFAULT_DIGITS = 4


def render(frame: pd.DataFrame, digits: Digits = DEFAULT_DIGITS) -> dict[str, str]:
    """A frame's displays, by MIME type. An unnamed index of 0, 1, 2, ... is left out.

    >>> print(render(pd.DataFrame({"k": [5, 10], "p": [0.25, -1e-9]}), 2)["text/plain"])
     k     p
     5  0.25
    10  0.00
    """
    counting = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    stubs = 0 if counting else frame.index.nlevels
    head = [
        [""] * stubs + [_label(label) for label in frame.columns.get_level_values(level)]
        for level in range(frame.columns.nlevels)
    ]
    head[-1][:stubs] = [_label(name) for name in frame.index.names[:stubs]]
    columns = [list(map(_label, frame.index.get_level_values(level))) for level in range(stubs)]
    is_text = [True] * stubs
    for (_, column), places in zip(frame.items(), _places(frame, digits), strict=True):
        columns.append([_cell(value, places) for value in column])
        is_text.append(all(isinstance(v, str) and not v[-1:].isdigit() for v in column))
    body = [list(row) for row in zip(*columns, strict=True)]
    return {
        "text/plain": _text(head + body, is_text),
        "text/html": _html(head, body, stubs, is_text),
    }


def _places(frame: pd.DataFrame, digits: Digits) -> list[int]:
    if not isinstance(digits, Mapping):
        return [digits] * frame.shape[1]
    names = [(label, *label) if isinstance(label, tuple) else (label,) for label in frame.columns]
    if unknown := set(digits).difference(*names):
        raise ValueError(f"digits names {sorted(map(str, unknown))}, which are not columns.")
    return [next((digits[n] for n in aliases if n in digits), DEFAULT_DIGITS) for aliases in names]


def _label(value: object) -> str:
    if isinstance(value, float):
        return f"{value:z.10g}"
    return "" if value is None else str(value)


def _cell(value: Any, places: int) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(_cell(part, places) for part in value)})"
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value):z.{places}f}"
    return str(value)


def _text(rows: list[list[str]], is_text: list[bool]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = "  ".join(
        f"{{:{'<' if left else '>'}{width}}}" for left, width in zip(is_text, widths, strict=True)
    )
    return "\n".join(layout.format(*row).rstrip() for row in rows)


def _html(head: list[list[str]], body: list[list[str]], stubs: int, is_text: list[bool]) -> str:
    def cells(row: list[str], headers: int) -> str:
        tags = ["th"] * headers + ["td"] * (len(row) - headers)
        aligns = [' style="text-align:left"' if left else "" for left in is_text]
        return "".join(
            f"<{tag}{align}>{escape(cell)}</{tag}>"
            for tag, align, cell in zip(tags, aligns, row, strict=True)
        )

    def spans(row: list[str]) -> str:
        return "".join(
            f'<th colspan="{len(list(group))}" style="text-align:center">{escape(label)}</th>'
            for label, group in groupby(row)
        )

    top = [*map(spans, head[:-1]), cells(head[-1], len(is_text))]
    return "\n".join(
        [
            '<table class="dataframe mathjax_ignore tex2jax_ignore"><thead>',
            *(f"<tr>{row}</tr>" for row in top),
            "</thead><tbody>",
            *(f"<tr>{cells(row, stubs)}</tr>" for row in body),
            "</tbody></table>",
        ]
    )
