"""Draw the outlines of regions. Imported on first use, because matplotlib is slow to load."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from confdist.plots import literal
from confdist.regions.region import Region


def draw(
    regions: Sequence[Region],
    ax: Axes | None,
    names: Sequence[str],
    label: str,
    style: dict[str, Any],
) -> Axes:
    """Outline nested regions in one colour, the inner ones fainter, under one legend entry."""
    if not regions or len(names) != 2:
        raise ValueError("A plot needs at least one level, and two names for its axes.")
    outlines = [region.outline() for region in regions]
    if ax is None:
        _, ax = plt.subplots()
    levels = [f"{100 * region.level:g}%" + " is empty" * region.empty for region in regions]
    style = {"label": literal(f"{label} ({', '.join(reversed(levels))})"), **style}
    gap = np.full((1, 2), np.nan)
    for curves in outlines:
        points = np.vstack([gap, *(np.vstack([curve, gap]) for curve in curves)])
        (line,) = ax.plot(*points.T, **style)
        style = {"alpha": 0.5, **style, "color": line.get_color(), "label": None}
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]))
    ax.legend()
    return ax
