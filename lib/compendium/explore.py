"""Sliders over a figure, and the still comparison that stands in for them."""

import io
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from inspect import signature
from typing import Any

from ipywidgets import HTML, Dropdown, FloatSlider, Image, IntSlider, VBox
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from compendium import style

Draw = Callable[..., object]
STEPS = 50  # at least, along a slider, unless its range gives the step


def make_controls(draw: Draw, ranges: Mapping[str, Sequence[Any]]) -> dict[str, Any]:
    """A widget for each range, set at `draw`'s default for that argument."""
    arguments = dict(list(signature(draw).parameters.items())[1:])
    if not ranges:
        raise ValueError("Give a range to explore, as in run.explore(draw, prior_sd=(0.1, 5)).")
    for name in ranges:
        if name not in arguments or arguments[name].default is arguments[name].empty:
            raise ValueError(
                f"To explore {name}, the function must take the axes and then {name} with its "
                f"first value, as in def draw(ax, {name}=1.0)."
            )
    return {name: _control(name, span, arguments[name].default) for name, span in ranges.items()}


def _control(name: str, span: Sequence[Any], first: Any) -> Any:
    look = {"description": name, "style": {"description_width": "9em"}, "layout": {"width": "32em"}}
    if isinstance(span, list):
        return Dropdown(options=span if first in span else [*span, first], value=first, **look)
    if not isinstance(span, tuple) or len(span) not in (2, 3) or not span[0] < span[1]:
        raise ValueError(f"{name} must be (low, high), (low, high, step) or a list, not {span!r}.")
    low, high, *step = span
    if all(isinstance(number, int) for number in (*span, first)):
        slider, step = IntSlider, step or [1]
    else:
        # A browser moves the value to a whole number of steps from the low end, so keep both round.
        digits = math.ceil(math.log10(STEPS / (high - low)))
        low, high = round(low, digits) or low, round(high, digits) or high
        step = step or [10.0**-digits]
        # Fixed decimals, since the browser's sum of steps can miss 0 by 1e-16.
        places = len(f"{step[0]:.12f}".rstrip("0").partition(".")[2])
        slider = partial(FloatSlider, readout_format=f".{places}f")
    # A reader's own parameter may lie outside the author's range.
    return slider(value=first, min=min(low, first), max=max(high, first), step=step[0], **look)


def still(draw: Draw, controls: Mapping[str, Any]) -> Figure:
    """A row for each control, at its two ends, with the others at their first values."""
    figure = Figure(figsize=(style.WIDTH, 0.8 + 2 * len(controls)))
    rows = figure.subplots(len(controls), 2, sharex=True, sharey=True, squeeze=False)
    for row, (name, control) in zip(rows, controls.items(), strict=True):
        choices = control.options if isinstance(control, Dropdown) else (control.min, control.max)
        for ax, value in zip(row, (choices[0], choices[-1]), strict=True):
            _paint(ax, draw, {name: value})
            setting = f"{name} = {value:.3g}" if isinstance(value, float) else f"{name} = {value}"
            ax.set_title(f"{setting}\n{ax.get_title()}".strip())
            ax.label_outer()
    _add_legend(figure)
    return figure


def live(draw: Draw, controls: Mapping[str, Any]) -> Any:
    """The controls, over an image that follows them."""
    figure = Figure(dpi=style.SCREEN_DPI)
    ax = figure.subplots()
    _paint(ax, draw, {})
    _add_legend(figure)
    # Laying out a figure takes longer than drawing it, and would make the axes jump.
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    image, message = Image(format="png", layout={"width": f"{style.WIDTH}in"}), HTML()

    def redraw(_: object = None) -> None:
        # ax.clear() would make every tick anew, which takes longer than all the rest.
        for artist in [*ax.lines, *ax.collections, *ax.patches, *ax.texts, *ax.images]:
            artist.remove()
        ax.set_prop_cycle(None)
        try:
            _paint(ax, draw, {name: control.value for name, control in controls.items()})
            message.value = ""
        except Exception as error:  # JupyterLab would bury it in the log console
            message.value = escape(f"{type(error).__name__}: {error}")
        ax.set(**limits)
        png = io.BytesIO()
        FigureCanvasAgg(figure).print_png(png, pil_kwargs={"compress_level": 1})
        image.value = png.getvalue()

    for control in controls.values():
        control.observe(redraw, "value")
    redraw()
    hint = HTML("Move the sliders, and the figure follows.")
    return VBox([hint, *controls.values(), message, image]).add_class("compendium-sliders")


def _paint(ax: Axes, draw: Draw, values: Mapping[str, Any]) -> None:
    draw(ax, **values)
    if legend := ax.get_legend():  # one legend stands above the axes, where no curve can cross it
        legend.remove()


def _add_legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        figure.legend(handles, labels, loc="outside upper center", ncols=min(len(labels), 4))
