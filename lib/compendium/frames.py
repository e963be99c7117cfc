"""Show a DataFrame with fixed digits. pandas lays out text only, so its version changes nothing."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import pandas as pd

Digits = int | Mapping[Any, int]
DEFAULT_DIGITS = 4
# These classes keep MathJax away from a user's dollar signs.
_NO_MATHS = "mathjax_ignore tex2jax_ignore"


def render(frame: pd.DataFrame, digits: Digits = DEFAULT_DIGITS) -> dict[str, str]:
    """A frame's displays, by MIME type. An unnamed index of 0, 1, 2, ... is left out.

    >>> print(render(pd.DataFrame({"k": [5, 10], "p": [0.25, -1e-9]}), 2)["text/plain"])
     k    p
     5 0.25
    10 0.00
    """
    text = frame.astype(object)
    for column, places in enumerate(_places(frame, digits)):
        text.iloc[:, column] = [_cell(value, places) for value in text.iloc[:, column]]
    text = text.rename(index=_label, columns=_label)
    counting = frame.index.name is None and frame.index.equals(pd.RangeIndex(len(frame)))
    return {
        "text/plain": text.to_string(index=not counting),
        "text/html": text.to_html(index=not counting, border=0, classes=_NO_MATHS),
    }


def _places(frame: pd.DataFrame, digits: Digits) -> list[int]:
    """Each column's decimal places. A column under several headings answers to any of them."""
    if not isinstance(digits, Mapping):
        return [digits] * frame.shape[1]
    names = [(label, *label) if isinstance(label, tuple) else (label,) for label in frame.columns]
    if unknown := set(digits).difference(*names):
        raise ValueError(f"digits names {sorted(map(str, unknown))}, which are not columns.")
    return [next((digits[n] for n in aliases if n in digits), DEFAULT_DIGITS) for aliases in names]


def _label(value: object) -> str:
    return f"{value:z.10g}" if isinstance(value, float) else str(value)


def _cell(value: Any, places: int) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(_cell(part, places) for part in value)})"
    if pd.isna(value) is True:
        return "–"
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value):z.{places}f}"
    return str(value)
