"""What a notebook calls to show, save and record its results."""

import io
import json
import os
import re
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from compendium import pairs, paths, style, tables
from compendium.published import read_claims
from compendium.text import csv_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RESULT_COLUMNS = ("table", "row", "quantity", "value")
SCREEN_DPI = 100


def start(name: str, namespace: Mapping[str, Any]) -> "Run":
    """Begin a run of the notebook `name`, whose parameters are in `namespace`.

    >>> run = start("normal_circle", {"n": 25})
    >>> run.at_defaults
    False
    """
    script = paths.find_script(name)
    style.use_style()
    at_defaults = paths.BUILD_VARIABLE in os.environ or all(
        key in namespace and _same(key, namespace[key], default)
        for key, default in pairs.defaults(script).items()
    )
    folder = os.environ.get(paths.OUTPUT_VARIABLE)
    return Run(script.stem, at_defaults, Path(folder) if folder else None)


class Run:
    """One execution of a notebook.

    With a `folder`, figures and results go there. Without one, figures go to figures/, but only
    at the default parameters.
    """

    def __init__(self, notebook: str, at_defaults: bool, folder: Path | None = None) -> None:
        self.notebook = notebook
        self.at_defaults = at_defaults
        self.folder = folder
        self._inputs: dict[str, str] = {}
        self._results: dict[tuple[str, str], list[tuple[Any, ...]]] = {}

    def input(self, file: str | Path) -> Path:
        """The path of an input file, relative to the project's root unless it is absolute."""
        path = paths.resolve(file)
        if not path.is_file():
            raise ValueError(f"There is no file {str(path)!r}; check the path.")
        if self.folder:
            self._inputs[paths.portable(path)] = paths.file_hash(path)
            paths.replace_file(self.folder / "inputs.json", json.dumps(self._inputs))
        return path

    def say(self, markdown: str) -> None:
        """Show a sentence that holds computed numbers."""
        _show({"text/markdown": markdown, "text/plain": markdown})

    def table(self, frame: pd.DataFrame, digits: tables.Digits = tables.DEFAULT_DIGITS) -> None:
        """Show a table with fixed decimal places, given for all columns or by column."""
        _show(tables.render(pd.DataFrame(frame), digits))

    def figure(self, figure: "Figure", name: str, *, alt: str) -> None:
        """Save a figure as NN_name.png, after the notebook's number, and show it."""
        import matplotlib.pyplot as plt

        if not re.fullmatch(r"[\w-]+", name):
            raise ValueError(f"The figure name {name!r} must be letters, digits, _ and -.")
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=style.DPI, metadata={"Software": None})
        plt.close(figure)
        if self.folder or self.at_defaults:
            folder = self.folder / "figures" if self.folder else paths.FIGURES
            folder.mkdir(exist_ok=True)
            paths.replace_file(folder / f"{self.notebook[:2]}_{name}.png", image.getvalue())
        _show(
            {"image/png": b64encode(image.getvalue()).decode(), "text/plain": f"Figure: {alt}"},
            {"image/png": {"alt": alt, "width": round(figure.get_figwidth() * SCREEN_DPI)}},
        )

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
        self._results[name, ""] = [
            (name, _label(row), _label(quantity), value)
            for quantity, column in pd.DataFrame(frame).items()
            for row, value in column.items()
        ]
        self._save_results()

    def reproduce(
        self, values: Mapping[str, float], replicates: int | Mapping[str, int] | None = None
    ) -> None:
        """Show values beside the published ones, and keep them in the notebook for the ledger."""
        if not self.at_defaults:
            self.say("*The parameters are not the defaults, so no published number is compared.*")
            return
        claims = read_claims(self.input(paths.PUBLISHED))
        rows, entries = [], {}
        for key, value in values.items():
            if key not in claims:
                raise ValueError(f"data/published.csv has no {key!r}. {paths.suggest(key, claims)}")
            claim = claims[key]
            count = replicates.get(key) if isinstance(replicates, Mapping) else replicates
            count = None if count is None else int(count)
            # Digits past these differ between machines, and would dirty the committed notebook.
            computed = round(float(value), claim.digits + 3)
            verdict = claim.verdict(computed, count)
            entries[key] = {"computed": computed, "replicates": count}
            rows.append((claim.quantity, claim.published, claim.format(computed), verdict))
        frame = pd.DataFrame(rows, columns=["quantity", "published", "computed", "verdict"])
        _show(tables.render(frame), {"ledger": entries})

    def _save_results(self) -> None:
        if self.folder:
            rows = [row for group in self._results.values() for row in group]
            paths.replace_file(self.folder / "results.csv", csv_text([RESULT_COLUMNS, *rows]))


def _same(name: str, value: Any, default: Any) -> bool:
    if name.endswith("_file") and value and default:
        return paths.resolve(value) == paths.resolve(default)
    # Through JSON, as the defaults are stored, so that a tuple equals its list.
    value, default = json.loads(json.dumps([value, default], default=repr))
    return bool(value == default)


def _label(label: object) -> str:
    return " / ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _show(data: dict[str, str], metadata: dict[str, Any] | None = None) -> None:
    from IPython.core.getipython import get_ipython
    from IPython.display import publish_display_data

    if get_ipython() is None:
        print(data["text/plain"])
    else:
        publish_display_data(data, metadata or {})
