"""Tables fit to paste into a report, as aligned text and as HTML."""

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass

_SPELLINGS = {"rstar": "r*", "wald": "Wald"}


def method_label(method: str) -> str:
    """A method as a report spells it.

    >>> method_label("rstar with a continuity correction")
    'r* with a continuity correction'
    """
    return re.sub(r"\b(rstar|wald)\b", lambda found: _SPELLINGS[found[0]], method)


def percent(level: float) -> str:
    """A level such as 0.95 or 0.9999, as a percentage with no digit lost."""
    return f"{100 * level:.10g}%"


@dataclass(frozen=True, repr=False)
class Table:
    """Rows of text under a title, with notes below. Each row starts with its label.

    Under a `header` the cells are numbers, set flush right. Without one they are set flush left.

    >>> Table("Fit", [["a", "1.5", "0.2"], ["slope", "-12.25", "3"]], ["", "estimate", "SE"])
    Fit
             estimate   SE
      a           1.5  0.2
      slope    -12.25    3
    """

    title: str
    rows: Sequence[Sequence[str]]
    header: Sequence[str] = ()
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        rows = [self.header, *self.rows] if self.header else self.rows
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        pad = str.rjust if self.header else str.ljust
        lines = ["  ".join([row[0].ljust(first), *map(pad, row[1:], widths)]) for row in rows]
        return "\n  ".join([self.title, *map(str.rstrip, lines), *self.notes])

    def _repr_html_(self) -> str:
        side = "right; white-space: nowrap" if self.header else "left"

        def line(row: Sequence[str], tag: str) -> str:
            cells = "".join(_cell(tag, text, side) for text in row[1:])
            return f"<tr>{_cell('th', row[0])}{cells}</tr>"

        def across(tag: str, text: str) -> str:
            return f"<tr>{_cell(tag, text, span=len(self.rows[0]))}</tr>"

        head = across("th", self.title) + (line(self.header, "th") if self.header else "")
        body = [*(line(row, "td") for row in self.rows), *(across("td", n) for n in self.notes)]
        # These classes keep Jupyter and Sphinx from reading dollar signs as mathematics.
        return (
            '<table class="dataframe tex2jax_ignore mathjax_ignore">'
            f"<thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
        )


def _cell(tag: str, text: str, side: str = "left", span: int = 1) -> str:
    spans = f' colspan="{span}"' if span > 1 else ""
    return f'<{tag}{spans} style="text-align: {side}">{html.escape(text)}</{tag}>'
