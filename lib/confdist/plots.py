"""Drawing from arrays. Imported on first use, because matplotlib is slow to load."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.display import percent
from confdist.interval import format_number

#: With more rows, a forest plot is taller than matplotlib can save at print resolution.
_MOST_ROWS = 500
_INCHES_A_ROW = 0.26


def draw(
    x: Array,
    y: Array,
    *,
    ax: Axes | None,
    label: str,
    xlabel: str,
    ylabel: str,
    log: bool = False,
    **style: Any,
) -> Axes:
    """Add one labelled curve to `ax`, or to a new figure, with a legend once there are two."""
    if ax is None:
        _, ax = plt.subplots()
    ax.plot(x, y, label=label, **style)
    ax.set(xlabel=xlabel, ylabel=ylabel)
    if log:
        _log_axis(ax)
    if len(ax.get_legend_handles_labels()[0]) > 1:
        ax.legend()
    return ax


def forest(
    labels: Sequence[Any],
    studies: ArrayLike,
    pooled: Mapping[str, ArrayLike],
    *,
    xlabel: str,
    level: float = 0.95,
    shares: ArrayLike | None = None,
    log: bool = False,
    null: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a square and a line for each study, then a diamond for each `pooled` result.

    Each is a row (low, estimate, high). A limit that is infinite, or 0 on a `log` axis, becomes
    an arrow, and NaN is left blank. `shares` size the squares, and `null` gets a dotted line.
    """
    rows = np.vstack([np.asarray(studies, float), *map(np.asarray, pooled.values())])
    count = len(rows) - len(pooled)
    if len(labels) != count:
        raise ValueError(f"labels has {len(labels)} entries for {count} studies.")
    if count > _MOST_ROWS:
        raise ValueError(f"A forest plot holds at most {_MOST_ROWS} studies. Draw them in parts.")
    if ax is None:
        _, ax = plt.subplots(figsize=(7.5, 1.1 + _INCHES_A_ROW * len(rows)), layout="constrained")
    ends = _extent(np.append(rows, [] if null is None else null), log)
    low, middle, high = rows.clip(*ends).T
    y = np.arange(len(rows)) + 0.5 * (np.arange(len(rows)) >= count)

    ax.hlines(y[:count], low[:count], high[:count], color="C0", linewidth=1.2)
    sizes = np.ones(count) if shares is None else np.asarray(shares, dtype=float)
    sizes = sizes / (3 if shares is None else sizes.max())
    visible = np.where(middle == rows[:, 1], middle, np.nan)
    ax.scatter(visible[:count], y[:count], 8 + 72 * sizes, "C0", marker="s")
    for row in range(count, len(rows)):
        corners = [low[row], middle[row], high[row], middle[row]]
        ax.fill(corners, y[row] + np.array([0, 0.35, 0, -0.35]), color="C1")
    for end, cut, arrow in zip(ends, [rows[:, 0] < low, rows[:, 2] > high], "<>", strict=True):
        ax.scatter(np.full(cut.sum(), end), y[cut], 20, "C0", marker=arrow, clip_on=False)
    if null is not None:
        ax.axvline(null, color="black", linestyle=":", linewidth=1)

    ax.set(xlim=ends, ylim=(y[-1] + 0.7, -0.7), xlabel=literal(xlabel))
    if log:
        _log_axis(ax)
    ax.set_yticks(y, [literal(str(label)) for label in [*labels, *pooled]])
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks([*y], [_row_text(*row) for row in rows])
    heading = f"Estimate ({percent(level)} interval)"
    ax.annotate(heading, (1, 1), (8, 2), "axes fraction", "offset points", fontweight="bold")
    for axes in ax, numbers:
        axes.tick_params(axis="y", length=0, pad=8)
        axes.spines[["left", "right", "top"]].set_visible(False)
    return ax


def literal(text: str) -> str:
    """Text that matplotlib shows as it is, even a column name with dollar signs."""
    return text.replace("$", r"\$")


def _extent(values: Array, log: bool) -> Array:
    """Axis limits a little beyond all of the values that can be drawn."""
    values = np.log(values[values > 0]) if log else values
    values = values[np.isfinite(values)]
    low, high = (values.min(), values.max()) if values.size else (0, 0)
    ends = np.array([low, high]) + np.array([-0.06, 0.06]) * (high - low or 10)
    return np.exp(ends) if log else ends


def _row_text(low: float, estimate: float, high: float) -> str:
    if np.isnan(low):
        return "no information"
    first, middle, last = (format_number(v, high - low, digits=3) for v in (low, estimate, high))
    return f"({first}, {last})" if np.isnan(estimate) else f"{middle} ({first}, {last})"


def _log_axis(ax: Axes) -> None:
    """Label a log axis with plain ratios, such as 0.5, 1 and 2."""
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    steps = ticker.LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
    ax.xaxis.set_major_locator(steps if decades > 1 else ticker.MaxNLocator(6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())
