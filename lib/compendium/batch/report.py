"""`compendium report`: one page that plots a batch's results, or compares two batches."""

import io
from base64 import b64encode
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special

from compendium import pages, paths, style
from compendium.batch import runs, tidy

MAX_PANELS = 12
# The chance that a comparison of two batches of the same design lists any difference in a table.
FALSE_ALARM = 0.01


def write_report(folder: Path, other: Path | None = None) -> Path:
    """Write report.html in `folder`. With `other`, it opens with what differs between the two."""
    batches = {place: runs.read(place) for place in filter(None, (folder, other))}
    sections, comparisons = [], []
    for notebook in dict.fromkeys(paths.unnumbered(run["notebook"]) for run in batches[folder]):
        own = {
            place: [run for run in every if paths.unnumbered(run["notebook"]) == notebook]
            for place, every in batches.items()
        }
        shared = tidy.names(other, own[other]) if other else []
        for name in tidy.names(folder, own[folder]):
            title, table = f"{notebook}: {name}", tidy.tidy(folder, own[folder], name, pool=True)
            if other:
                second = tidy.tidy(other, own[other], name, pool=True) if name in shared else None
                comparisons.append({"title": title, **(_compare(table, second) if second else {})})
            if not _varying(table):  # then show each seed
                table = tidy.tidy(folder, own[folder], name, pool=False)
            shown = [*_varying(table), *table.levels, *table.quantities, "outdated"]
            frame = table.frame[shown].replace("", np.nan).dropna(axis=1, how="all")
            sections.append({"title": title, "figures": _figures(table), "table": frame})
    page = folder / "report.html"
    pages.write(page, "report.md", batches=batches, sections=sections, comparisons=comparisons)
    return page


def _varying(table: tidy.Table) -> list[str]:
    """The parameters that take several values, with the best one for a plot's x-axis first."""
    counts = table.frame[table.parameters].astype(str).nunique()
    numeric = table.frame[table.parameters].select_dtypes("number")
    return sorted(counts.index[counts > 1], key=lambda name: (name not in numeric, -counts[name]))


def _long(table: tidy.Table) -> pd.DataFrame:
    """A row for each number, with its quantity's name in `_quantity`, `_value` and `_se`."""
    frame, errors = table.frame, [f"{name}_se" for name in table.quantities]
    names = [name for name in table.quantities if name not in errors]
    parts = [
        frame.assign(_quantity=name, _value=frame[name], _se=frame.get(f"{name}_se", np.nan))
        for name in frame[names].select_dtypes("number")
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def _figures(table: tidy.Table) -> list[dict[str, Any]]:
    """With one varying parameter, a panel for each quantity. With more, a figure for each."""
    long, varying = _long(table), _varying(table)
    if long.empty or not varying:
        return []
    x, *others = varying
    row = _labels(long, table.levels, named=False)
    old = long["outdated"].astype(bool).map({True: " (outdated)", False: ""})
    long["_panel"] = row if others else long["_quantity"]
    long["_line"] = (_labels(long, others, named=True) if others else row) + old
    groups = long.groupby("_quantity", sort=False) if others else [("", long)]
    return [_figure(part, x, str(quantity)) for quantity, part in groups]


def _labels(frame: pd.DataFrame, columns: list[str], named: bool) -> pd.Series:
    rows = frame[columns].to_dict("records") if columns else [{}] * len(frame)
    pattern = "{} = {}" if named else "{1}"
    return pd.Series([", ".join(pattern.format(*item) for item in row.items()) for row in rows])


@mpl.rc_context({"text.parse_math": False, "font.size": 9})  # a user's $ is no formula
def _figure(long: pd.DataFrame, x: str, quantity: str) -> dict[str, Any]:
    panels, lines = long["_panel"].unique(), list(long["_line"].unique())
    # Eight colours in three dashes tell 24 lines apart. More get shades, in the grid's order.
    looks = [(color, dashes) for dashes in ("-", "--", ":") for color in style.COLORS]
    if len(lines) > len(looks):
        looks = [(shade, "-") for shade in mpl.colormaps["viridis"](np.linspace(0, 1, len(lines)))]
    count = min(len(panels), MAX_PANELS)
    across, down = 2 if count == 4 else min(count, 3), -(-count // 3)
    height = 1 + 2.2 * down + min(len(lines), 24) / 20
    figure, handles = Figure((4 + 2 * across, height), layout="constrained"), {}
    for place, panel in enumerate(panels[:count], start=1):
        ax = figure.add_subplot(down, across, place, title=panel[:45], xlabel=x, ylabel=quantity)
        for line, part in long[long["_panel"] == panel].groupby("_line", sort=False):
            numeric = part[x].dtype.kind in "if"
            part = part.sort_values(x) if numeric else part
            places = part[x] if numeric else [str(value)[:20] for value in part[x]]
            value, error = (part[key].where(np.isfinite(part[key])) for key in ("_value", "_se"))
            color, dashes = looks[lines.index(line)]
            marks = f".{dashes}" if numeric else "o"
            bars = ax.errorbar(places, value, 2 * error.fillna(0), fmt=marks, color=color, lw=1)
            handles[line] = bars.lines[0]
    listed = [line for line in list(handles)[:: -(-len(handles) // 24)] if line]
    if listed:
        labels = [f" {line[:50]}" for line in listed]  # a leading _ would hide a label
        figure.legend([handles[k] for k in listed], labels, loc="outside upper center", ncols=3)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=style.SCREEN_DPI)
    png, alt = b64encode(image.getvalue()).decode(), f"{quantity or 'Each quantity'} against {x}"
    return {"png": png, "alt": alt, "omitted": len(panels) - count, "lines": len(handles)}


def _compare(first: tidy.Table, second: tidy.Table) -> dict[str, Any]:
    """The numbers that differ by more than simulation error, matched by parameters and row."""
    a, b = _long(first), _long(second)
    if a.empty or b.empty or len(first.levels) != len(second.levels):
        return {}
    b = b.rename(columns=dict(zip(second.levels, first.levels, strict=True)))
    varying = [name for name in _varying(first) + _varying(second) if name in a and name in b]
    keys = list(dict.fromkeys([*varying, *first.levels, "_quantity"]))
    a, b = (long.assign(**{key: long[key].map(str) for key in keys}) for long in (a, b))
    both = a.merge(b, on=keys, suffixes=("", "_other")).query("_quantity != 'failed'")
    error = np.hypot(both["_se"], both["_se_other"])
    gap = both["_value_other"] - both["_value"]
    # An error that comes from the scatter of a few seeds is itself uncertain, as in Student's t.
    scattered = both["_quantity"].isin([*first.scattered, *second.scattered])
    freedom = np.where(scattered, both[["runs", "runs_other"]].min(axis=1) - 1, np.inf)
    limit = special.stdtrit(freedom, 1 - FALSE_ALARM / (2 * max(len(both), 1)))
    unequal = ~np.isclose(both["_value"], both["_value_other"], rtol=1e-9, atol=0, equal_nan=True)
    columns = {"_quantity": "quantity", "_value": "first", "_value_other": "second"}
    shown = both[[*keys[:-1], *columns]].rename(columns=columns)
    with_z = pd.concat([shown, (gap / error).where(error > 0).rename("z")], axis=1)
    return {
        "compared": len(both),
        "unmatched": sum(a.merge(b, "outer", keys, indicator=True)["_merge"] != "both"),
        "beyond": with_z[unequal & error.notna() & ~(gap.abs() <= limit * error)],
        "unknown": shown[unequal & error.isna()],
    }
