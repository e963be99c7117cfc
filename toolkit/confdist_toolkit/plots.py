"""Drawing distributions and forests. Imported on first use, as matplotlib is slow to load."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from confdist._numerics.arrays import Array, quietly
from confdist._numerics.tolerances import HUGE
from confdist.core.interval import REAL_LINE, format_number
from confdist.display.formatting import method_label, percent
from confdist.inputs.checks import check_choice, check_flag, check_numbers, check_same_index

#: With more rows, a forest plot is taller than matplotlib can save at print resolution.
_MOST_ROWS = 500
#: A forest's labels are wrapped to this many characters and lines.
_LABEL_WIDTH, _LABEL_LINES = 32, 3
_Y_LABELS = {"density": "Density", "cdf": "Distribution function", "curve": "Confidence level"}
#: A curve has this many points, between the quantiles at the outer two of these scores.
_POINTS, _SCORES = 401, np.array([-3.5, -1, 1, 3.5])
#: A heavy tail is cut off at this many lengths of the central 68% interval beyond that interval.
_REACH = 3


def plot(
    H: Any,
    sources: Sequence[Any],
    kind: str,
    ax: Axes | None = None,
    x: ArrayLike | None = None,
    log: bool | None = None,
    **style: Any,
) -> Axes:
    """Draw H over its `sources`, which are dashed. See `Distribution.plot`."""
    if log is None:
        log = H.log_axis if ax is None else ax.get_xscale() == "log"
    log = check_flag("log", log)
    x = _points(H, sources, log) if x is None else check_numbers("x", x)
    for source in sources:
        ax = _curve(source, kind, ax, x, log, linestyle="--")
    return _curve(H, kind, ax, x, log, **style)


def _curve(H: Any, kind: str, ax: Axes | None, x: Array, log: bool, **style: Any) -> Axes:
    ylabel = _Y_LABELS[check_choice("kind", kind, _Y_LABELS)]
    if kind != "density":
        y = H.cdf(x) if kind == "cdf" else np.abs(2 * H.cdf(x) - 1)
    elif log:
        y, ylabel = x * H.pdf(x), "Density of the logarithm"
    else:
        # Keep off the bounds, where an infinite density would flatten the rest.
        (low, high), gap = H.support, 2 * min(np.ptp(x), H.scale) / (_POINTS - 1)
        y = H.pdf(np.where((x >= low) & (x <= high), x.clip(low + gap, high - gap), x))
    style = {"label": literal(method_label(H.method)), **style}
    ax = draw(x, y, ax=ax, xlabel=literal(H.name), ylabel=ylabel, log=log, **style)
    if kind == "density":
        _mass_on_bounds(H._smoothed, ax)
    return ax


def _mass_on_bounds(H: Any, ax: Axes) -> None:
    """Draw a labelled bar for each end of the support that holds mass, which a density omits."""
    color, box = ax.lines[-1].get_color(), {"color": "white", "alpha": 0.8, "pad": 1}
    for top, quantile in enumerate(H._quantile(_SCORES[[0, -1]])):
        bound = H.support[top]
        mass = H._one_sided(np.clip(bound, -HUGE, HUGE))[top] if quantile == bound else 0
        if round(mass, 3) == 0:
            continue
        # A bound that is off the axis, as ∞ always is, goes at its edge.
        on_axis = min(ax.get_xlim()) < bound < max(ax.get_xlim())
        x, frame = (bound, ax.get_xaxis_transform()) if on_axis else (top, ax.transAxes)
        style: dict[str, Any] = {"color": color, "transform": frame, "clip_on": False}
        ax.add_collection(LineCollection([[(x, 0), (x, mass)]], lw=5, **style), autolim=False)
        text, side = f"{mass:.1%} at {format_number(bound)}", "right" if top else "left"
        shift = -7 if top else 7, 0
        ax.annotate(text, (x, mass), shift, frame, "offset points", ha=side, color=color, bbox=box)


def _points(H: Any, others: Sequence[Any], log: bool) -> Array:
    """Points for several curves. A vague one among the `others` cannot squeeze H into a corner."""
    (low, high), *_ = spans = [_span(each, log) for each in [H, *others]]
    ends = np.clip(spans, low - (high - low), high + (high - low))
    x = np.linspace(ends.min(), ends.max(), 2 * _POINTS - 1 if others else _POINTS)
    return np.exp(x) if log else x


def _span(H: Any, log: bool) -> tuple[float, float]:
    """The range of nearly all of the mass, or of its log, short of a heavy tail's far reach."""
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
    return max(first, left - reach), min(last, right + reach)


def draw(x: Array, y: Array, *, ax: Axes | None, log: bool = False, **style: Any) -> Axes:
    """Add a curve to `ax`, or to a new figure, with a legend once there are two.

    `style` holds the `xlabel`, the `ylabel`, and matplotlib's keywords for the line.
    """
    if ax is None:
        _, ax = plt.subplots()
    ax.set(xlabel=style.pop("xlabel"), ylabel=style.pop("ylabel"))
    ax.plot(x, y, **style)
    if log:
        _log_axis(ax)
    if len(ax.get_legend_handles_labels()[0]) > 1:
        ax.legend()
    return ax


def forest(
    labels: Sequence[Any],
    studies: Iterable[Any],
    pooled: Mapping[str, Any],
    shares: Array,
    name: str,
    level: float,
    exponentiate: bool,
    ax: Axes | None,
) -> Axes:
    """Draw a square and a line for each study, then a diamond for each `pooled` result.

    Each is a distribution for the parameter `name`, and `shares` size the squares. A limit that
    is infinite, or 0 on a log axis, becomes an arrow. A dotted line marks no effect.
    """
    count, log = len(shares), any(H.log_axis for H in pooled.values())
    if count > _MOST_ROWS:
        raise ValueError(f"A forest plot holds at most {_MOST_ROWS} studies. Draw them in parts.")
    rows = np.array([_limits_and_median(H, level) for H in [*studies, *pooled.values()]])
    if check_flag("exponentiate", exponentiate):
        rows, log = quietly(np.exp)(rows), True
        name = name[4:] if name.lower().startswith("log ") else f"exp({name})"
    labels, texts = [_wrapped(label) for label in [*labels, *pooled]], _numbers(rows, log)
    if ax is None:
        # In inches: the text takes what it needs, and the intervals keep a width of their own.
        letters = min(max(map(len, labels)), _LABEL_WIDTH) + max(map(len, texts))
        height = 0.26 + 0.17 * max(label.count("\n") for label in labels)
        size = 3.8 + 0.09 * letters, 1.1 + height * len(rows)
        _, ax = plt.subplots(figsize=size, layout="constrained")
    ends = _extent(rows, log)
    low, middle, high = rows.clip(*ends).T
    y = np.arange(len(rows)) + 0.5 * (np.arange(len(rows)) >= count)

    ax.hlines(y[:count], low[:count], high[:count], color="C0", linewidth=1.2)
    visible = np.where(middle == rows[:, 1], middle, np.nan)
    ax.scatter(visible[:count], y[:count], 8 + 72 * shares / shares.max(), "C0", marker="s")
    for row in range(count, len(rows)):
        corners = [low[row], middle[row], high[row], middle[row]]
        ax.fill(corners, y[row] + np.array([0, 0.35, 0, -0.35]), color="C1")
    for end, cut, arrow in zip(ends, [rows[:, 0] < low, rows[:, 2] > high], "<>", strict=True):
        ax.scatter(np.full(cut.sum(), end), y[cut], 20, "C0", marker=arrow, clip_on=False)
    ax.axvline(float(log), color="black", linestyle=":", linewidth=1)

    ax.set(xlim=ends, ylim=(y[-1] + 0.7, -0.7), xlabel=_wrapped(name))
    if log:
        _log_axis(ax)
    ax.set_yticks(y, labels)
    numbers = ax.secondary_yaxis("right")
    numbers.set_yticks([*y], texts, family="monospace")
    heading = f"Estimate ({percent(level)} interval)"
    ax.annotate(heading, (1, 1), (8, 2), "axes fraction", "offset points", fontweight="bold")
    for axes in ax, numbers:
        axes.tick_params(axis="y", length=0, pad=8)
        axes.spines[["left", "right", "top"]].set_visible(False)
    return ax


def forest_of_sources(H: Any, labels: Any, *options: Any) -> Axes:
    """See `Combined.forest`, whose other arguments are the `options`."""
    if labels is None:
        labels = [source.name for source in H.sources]
        if len(set(labels)) < len(labels) or "ψ" in labels:
            labels = [f"Source {number + 1}" for number in range(len(labels))]
    if isinstance(labels, str | Mapping | set):
        raise ValueError("labels must be a list or a Series, in the order of the sources.")
    check_same_index({**H._indexed, "labels": labels})
    if len(labels := list(labels)) != len(H.sources):
        raise ValueError(f"labels has {len(labels)} entries for {len(H.sources)} studies.")
    shares = (H.weights / H.weights.max()) ** 2
    return forest(labels, H.sources, {"Combined": H}, shares, H.name, *options)


def _limits_and_median(H: Any, level: float) -> tuple[float, float, float]:
    """A forest's row, which is blank if the interval excludes nothing."""
    low, high = H.interval(level)
    return (np.nan, np.nan, np.nan) if (low, high) == H.support else (low, H.median(), high)


def _wrapped(label: Any) -> str:
    return literal(textwrap.fill(str(label), _LABEL_WIDTH, max_lines=_LABEL_LINES, placeholder="…"))


def literal(text: str) -> str:
    """Text that matplotlib shows as it is, even a column name with dollar signs."""
    return text.replace("$", r"\$")


def _extent(rows: Array, log: bool) -> Array:
    """Axis limits a little beyond the values that can be drawn, and beyond no effect if near."""
    values = np.log(rows[rows > 0]) if log else rows
    values = values[np.isfinite(values)]
    if log or not values.size or np.abs(values).min() < _REACH * np.ptp(values):
        values = np.append(values, 0)
    ends = np.array([values.min(), values.max()]) + np.array([-0.06, 0.06]) * (np.ptp(values) or 10)
    return np.exp(ends) if log else ends


@quietly
def _numbers(rows: Array, log: bool) -> list[str]:
    """Each row as "median (low, high)", in aligned columns with one number of decimals.

    The decimals give two digits of the shortest interval's length, and one of the smallest ratio.
    A number that would then be too long gets an exponent.
    """
    units = np.append((rows[:, 2] - rows[:, 0]) / 10, np.append(rows, 0.01) if log else [])
    unit = units[units > 0].min(initial=1)
    decimals = int(-np.floor(np.log10(unit)))

    def cell(value: float, width: float) -> str:
        text = f"{value:.{min(decimals, 6)}f}"
        plain = len(text) < 10 and unit * 1e6 >= 1 and np.isfinite(value)
        return (text if plain else format_number(value, width, digits=3)).replace("-", "−")

    cells = np.array([[cell(value, row[2] - row[0]) for value in row] for row in rows])
    cells = np.char.rjust(cells, np.char.str_len(cells).max(axis=0))
    texts = [f"{median} ({low}, {high})" for low, median, high in cells]
    return np.where(np.isnan(rows[:, 0]), "excludes no value", texts).tolist()


def _log_axis(ax: Axes) -> None:
    """Label a log axis with plain ratios, such as 0.5, 1 and 2."""
    ax.set_xscale("log")
    decades = np.ptp(np.log10(ax.get_xlim()))
    steps = ticker.LogLocator(subs=(1, 2, 5) if decades < 3 else (1,))
    ax.xaxis.set_major_locator(steps if decades > 1 else ticker.MaxNLocator(6))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_locator(ticker.NullLocator())
