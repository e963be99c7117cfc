"""Drawing distributions and forests. Imported on first use, as matplotlib is slow to load."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array
from confdist.core.interval import REAL_LINE, format_number
from confdist.display.formatting import method_label, percent
from confdist.inputs.checks import check_choice, check_flag, check_numbers

#: With more rows, a forest plot is taller than matplotlib can save at print resolution.
_MOST_ROWS = 500
_INCHES_A_ROW = 0.26
_Y_LABELS = {"density": "Density", "cdf": "Distribution function", "curve": "Confidence level"}
#: A curve has so many points, between the outer scores here but at most so many times the inner
#: ones' distance beyond those.
_POINTS, _SCORES, _REACH = 401, np.array([-3.5, -1, 1, 3.5]), 3


def distribution(
    H: Any, kind: str, ax: Axes | None, x: ArrayLike | None, log: bool | None, style: dict[str, Any]
) -> Axes:
    """See `Distribution.plot`."""
    ylabel, log = _Y_LABELS[check_choice("kind", kind, _Y_LABELS)], wants_log(H, ax, log)
    x = _points(H, log) if x is None else check_numbers("x", x)
    if kind != "density":
        y = H.cdf(x) if kind == "cdf" else np.abs(2 * H.cdf(x) - 1)
    elif log:
        y, ylabel = x * H.pdf(x), "Density of the logarithm"
    else:
        # Keep off the bounds, where an infinite density would flatten the rest.
        (low, high), gap = H.support, 2 * min(np.ptp(x), H.scale) / (_POINTS - 1)
        y = H.pdf(np.where((x >= low) & (x <= high), x.clip(low + gap, high - gap), x))
    style = {"label": literal(method_label(H.method)), **style}
    return draw(x, y, ax=ax, xlabel=literal(H.name), ylabel=ylabel, log=log, **style)


def wants_log(H: Any, ax: Axes | None, log: bool | None) -> bool:
    if log is None:
        return H.log_axis if ax is None else ax.get_xscale() == "log"
    return check_flag("log", log)


def shared_points(H: Any, others: Sequence[Any], log: bool) -> Array:
    """Points for several curves. A vague one among the `others` cannot squeeze H into a corner."""
    points = np.array([_points(each, log) for each in [H, *others]])
    own, *_ = points = np.log(points) if log else points
    wide = points.clip(own[0] - np.ptp(own), own[-1] + np.ptp(own))
    x = np.linspace(wide.min(), wide.max(), 2 * _POINTS - 1)
    return np.exp(x) if log else x


def _points(H: Any, log: bool) -> Array:
    """Points over nearly all of the mass, leaving out the far reach of a heavy tail."""
    x, center, scale = H._smoothed._quantile(_SCORES), H.center, H.scale
    if log:
        if x[-1] <= 0:
            raise ValueError(f"{H.name} is negative, so it has no log axis. Pass log=False.")
        with np.errstate(divide="ignore"):
            x, center, scale = np.log(x.clip(0)), 0.0, 1.0
    first, left, right, last = x
    left = left if np.isfinite(left) else min(center, right) - scale
    right = right if np.isfinite(right) else max(center, left) + scale
    if not 0 < float(right) - float(left) < np.inf:
        left, right = center - scale, center + scale
        first, last = REAL_LINE if log else H.support
    reach = _REACH * (right - left)
    points = np.linspace(max(first, left - reach), min(last, right + reach), _POINTS)
    return np.exp(points) if log else points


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


def forest_row(H: Any, level: float) -> tuple[float, float, float]:
    low, high = H.interval(level)
    return low, H.median(), high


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
