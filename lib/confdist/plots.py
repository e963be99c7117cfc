"""Drawing curves from arrays. Imported on first use, because matplotlib is slow to load."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from confdist._numerics.arrays import Array


def draw(
    x: Array, y: Array, *, ax: Axes | None, label: str, xlabel: str, ylabel: str, **style: Any
) -> Axes:
    """Add one labelled curve to `ax`, or to a new figure, with a legend once there are two."""
    if ax is None:
        _, ax = plt.subplots()
    ax.plot(x, y, label=label, **style)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if len(ax.get_legend_handles_labels()[0]) > 1:
        ax.legend()
    return ax


def literal(text: str) -> str:
    """Text that matplotlib shows as it is, even a column name with dollar signs."""
    return text.replace("$", r"\$")
