"""What a notebook calls to show, save and record its results."""

import io
import json
import math
import os
import re
import sys
from base64 import b64encode
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import publish_display_data

from compendium import frames, pairs, parameters, paths, provenance, style
from compendium.published import Replicates, Values, compare
from compendium.text import csv_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESULT_COLUMNS = ("table", "row", "quantity", "value")
# For each format of figure: the metadata that would vary, and the field for the run's identity.
_METADATA = {
    "png": ("Software", "Description"),
    "pdf": ("CreationDate", "Subject"),
    "svg": ("Date", "Description"),
}


def start(name: str, namespace: Mapping[str, Any]) -> "Run":
    """Begin a run of the notebook `name`, whose parameters are in `namespace`, and check them.

    >>> run = start("normal_circle", {"n": 25})
    >>> run.at_defaults
    False
    """
    script = paths.find_script(name)
    style.use_style()
    if str(paths.NOTEBOOKS) not in sys.path:  # so that it finds its modules from any folder
        sys.path.append(str(paths.NOTEBOOKS))
    building = paths.BUILD_VARIABLE in os.environ
    defaults = pairs.parameters(pairs.read_script(script)) if building else pairs.defaults(script)
    declared = parameters.check_live(script, namespace, defaults)
    folder = os.environ.get(paths.OUTPUT_VARIABLE)
    simulation = [name for name, parameter in declared.items() if parameter.role]
    run = Run(script.stem, defaults, namespace, Path(folder) if folder else None, simulation)
    if shell := get_ipython():
        # A value that is changed, used and changed back leaves its results behind.
        shell.events.register("post_run_cell", lambda _: run.at_defaults)
    return run


@dataclass(repr=False, eq=False)
class Run:
    """One execution of a notebook.

    Figures and results are saved only to a `folder`, which builds and batches give. So nothing
    done in a live notebook can change a committed figure. `simulation` names the parameters that
    set only a seed or a number of replicates.
    """

    notebook: str
    defaults: Mapping[str, Any]
    namespace: Mapping[str, Any]
    folder: Path | None = None
    simulation: Collection[str] = ()

    def __post_init__(self) -> None:
        self._changed: set[str] = set()
        self._format = os.environ.get(paths.FIGURES_VARIABLE, "png")
        self._indexes: dict[str, dict[str, Any]] = {}
        self._results: dict[tuple[str, str], list[tuple[Any, ...]]] = {}

    @property
    def at_defaults(self) -> bool:
        """Whether every parameter has had its default value ever since `start`."""
        for name, default in self.defaults.items():
            if name not in self.namespace or not _same(name, self.namespace[name], default):
                self._changed.add(name)
        if self._changed and paths.BUILD_VARIABLE in os.environ:
            raise ValueError(
                f"The parameter {min(self._changed)} was changed below its cell. "
                "Give the new value another name."
            )
        return not self._changed

    @property
    def at_published_design(self) -> bool:
        """Whether only the seed and the number of replicates, if any, have left their defaults."""
        return self.at_defaults or self._changed.issubset(self.simulation)

    def input(self, file: str | Path) -> Path:
        """The path of an input. A parameter's file is sought in the current folder first."""
        given = [self.namespace.get(name) for name in self.defaults if name.endswith("_file")]
        path = paths.resolve(file, Path.cwd() if file in given else paths.ROOT)
        if not path.is_file():
            raise ValueError(
                f"There is no file {str(file)!r} in {Path.cwd()} or {paths.ROOT}; check the path."
            )
        sys.audit(provenance.INPUT_EVENT, str(path))
        return path

    def say(self, markdown: str) -> None:
        """Show a sentence that holds computed numbers."""
        _show({"text/markdown": markdown, "text/plain": markdown})

    def table(self, frame: pd.DataFrame, digits: frames.Digits = frames.DEFAULT_DIGITS) -> None:
        """Show a table with fixed decimal places, given for all columns or by column."""
        _show(frames.render(pd.DataFrame(frame), digits))

    def figure(self, figure: "Figure", name: str, *, alt: str) -> None:
        """Save a figure as NN_name.png, after the notebook's number, and show it.

        A batch may ask for another format, or for no figures.
        """
        import matplotlib.pyplot as plt

        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"The figure name {name!r} must be letters, digits, _ and -.")
        plt.close(figure)
        if self._format == "none":
            return
        image = _image(figure)
        if self.folder:
            file = self.folder / "figures" / f"{self.notebook[:2]}_{name}.{self._format}"
            content = image if self._format == "png" else _image(figure, self._format)
            paths.replace_file(file, content)
        _show(*_image_display(image, figure, alt))

    def compare(
        self, rows: Mapping[str, tuple[Any, Any]], digits: int = 4, tolerance: float | None = None
    ) -> None:
        """Show each row's value by hand beside the library's, and raise if the two differ.

        They may differ by `tolerance`, which is a unit of the last digit unless it is given, and
        is relative for values above 1. A value is a number, or a sequence such as an interval.
        """
        tolerance = 10.0**-digits if tolerance is None else tolerance
        shown = {label: [_plain(value) for value in pair] for label, pair in rows.items()}
        self.table(pd.DataFrame(shown, index=["by hand", "library"]).T, digits)
        for label, (by_hand, library) in shown.items():
            parts = zip(np.ravel(by_hand), np.ravel(library), strict=False)
            close = (math.isclose(*part, rel_tol=tolerance, abs_tol=tolerance) for part in parts)
            if np.shape(by_hand) != np.shape(library) or not all(close):
                raise AssertionError(f"{label} is {by_hand} by hand, but {library} in the library.")

    def explore(self, draw: Callable[..., object], /, **ranges: Sequence[Any]) -> None:
        """Show sliders over the figure that `draw(ax, name=first_value, ...)` draws.

        A range is (low, high), (low, high, step) or a list of choices. The axes keep the limits
        that `draw` first sets, and its docstring describes the figure. Where nobody can move a
        slider, as in a build or on the site, the figure is shown at the ends of each range.
        """
        if self._format == "none":
            return
        from compendium import explore
        from confdist.progress import in_live_notebook

        controls = explore.make_controls(draw, ranges)
        figure = explore.still(draw, controls)
        alt = " ".join((draw.__doc__ or f"The effect of {', '.join(ranges)}.").split())
        data, metadata = _image_display(_image(figure), figure, alt)
        if in_live_notebook():
            from compendium import pages

            _show(explore.live(draw, controls)._repr_mimebundle_() | {"text/plain": ""})
            image = {"png": data["image/png"], "alt": alt, "width": style.WIDTH * style.SCREEN_DPI}
            data["text/html"] = pages.fill("still.html", **image)
        _show(data, metadata)

    def record(self, **values: Any) -> None:
        """Store numbers, or sequences of them such as intervals, for a batch's results."""
        for name, value in values.items():
            if isinstance(value, Mapping | pd.Series):
                rows = list(value.items())
            elif np.ndim(value) == 0:
                rows = [("", value)]
            else:
                items = np.ravel(value)
                rows = list(zip(getattr(value, "_fields", range(items.size)), items, strict=True))
            self._results["", name] = [("", _label(row), name, item) for row, item in rows]
        self._save_results()

    def record_table(self, name: str, frame: pd.DataFrame) -> None:
        """Store a table for a batch's results. Its index labels the rows."""
        frame = pd.DataFrame(frame)
        if frame.index.has_duplicates:  # or else rows with one label would be read back as one
            frame = frame.set_index(pd.RangeIndex(len(frame), name="position"), append=True)
        labels = dict(zip(map(_label, frame.index), frame.index.tolist(), strict=True))
        self._indexes[name] = {"names": list(frame.index.names), "labels": labels}
        self._results[name, ""] = [
            (name, _label(row), _label(quantity), value)
            for quantity, column in frame.items()
            for row, value in column.items()
        ]
        self._save_results()

    def reproduce(
        self, values: Values, replicates: Replicates = None, layout: pd.DataFrame | None = None
    ) -> None:
        """Show values beside the published ones, and keep them in the notebook for the ledger.

        An undetermined number's value is None. `layout` holds ids in the printed table's shape.
        """
        if not self.at_published_design:
            self.say("*The design is not the default one, so no published number is compared.*")
            return
        table, record = compare(self.input(paths.PUBLISHED), values, replicates, layout)
        _show(frames.render(table), {"ledger": record})

    def _save_results(self) -> None:
        if self.folder:
            rows = [row for group in self._results.values() for row in group]
            paths.replace_file(self.folder / "results.csv", csv_text([RESULT_COLUMNS, *rows]))
            if self._indexes:
                indexes = json.dumps(self._indexes, default=str)
                paths.replace_file(self.folder / "indexes.json", indexes)


def _same(name: str, value: Any, default: Any) -> bool:
    if name.endswith("_file") and value and default:
        return paths.resolve(str(value), Path.cwd()) == paths.resolve(default, paths.ROOT)
    # Through JSON, so that a tuple equals its list.
    value, default = json.loads(json.dumps([value, default], default=repr))
    return bool(value == default)


def _label(label: object) -> str:
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _plain(value: Any) -> float | tuple[float, ...]:
    return float(value) if np.ndim(value) == 0 else tuple(map(float, value))


def _image(figure: "Figure", kind: str = "png") -> bytes:
    """A figure's file. It has no date, so that a rerun gives the same bytes."""
    unwanted, place = _METADATA[kind]
    image, metadata = io.BytesIO(), {unwanted: None, place: os.environ.get(paths.IDENTITY_VARIABLE)}
    figure.savefig(image, format=kind, dpi=style.DPI, metadata=metadata)
    return image.getvalue()


def _image_display(png: bytes, figure: "Figure", alt: str) -> tuple[dict[str, Any], dict[str, Any]]:
    return (
        {"image/png": b64encode(png).decode(), "text/plain": f"Figure: {alt}"},
        {"image/png": {"alt": alt, "width": round(figure.get_figwidth() * style.SCREEN_DPI)}},
    )


def _show(data: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
    if get_ipython() is None:
        print(data["text/plain"])
    else:
        publish_display_data(data, metadata or {})
