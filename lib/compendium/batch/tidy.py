"""A batch's results as tidy tables: a row for each observation, and a column for each variable."""

import contextlib
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compendium.batch import runs
from compendium.text import from_csv


class Table(NamedTuple):
    """A tidy frame, and which of its columns are parameters, index levels and quantities.

    `scattered` are the quantities that record no standard error, and get one only by pooling.
    """

    frame: pd.DataFrame
    parameters: list[str]
    levels: list[str]
    quantities: list[str]
    scattered: list[str]


def results(folder: str | Path, table: str = "", *, pool: bool = False) -> pd.DataFrame:
    """One recorded table from every run of a batch, as a tidy DataFrame.

    Parameters
    ----------
    folder : str or Path
        The batch's output folder.
    table : str
        The name that the notebook gave to ``run.record_table`` or to ``run.record``. If it is
        left out, you get everything that was given to ``run.record``.
    pool : bool
        Average over runs that differ only in their seed and number of replicates, with those
        numbers as weights, and only the largest run of each seed.
        A quantity ``x`` then has its standard error in ``x_se``. That comes
        from the runs' own ``x_se`` if they record one, and else from the scatter between them.
        The column ``failed``, which counts replicates, is added up.

    Returns
    -------
    DataFrame
        A column for each parameter, each level of the table's index and each quantity. The column
        ``outdated`` says what has changed since a row was computed, and is empty if nothing has.
        A name that two columns would share gets the prefix ``parameter_``, ``row_`` or
        ``quantity_``. A table with repeated labels gains the level ``position``.

    Examples
    --------
    >>> compendium.results("runs/circle", "tail_areas")  # doctest: +SKIP
    """
    folder = Path(folder).expanduser()
    every = runs.read(folder)
    frame = tidy(folder, every, table, pool).frame
    lacking = sum(run["status"] != "done" or "was edited" in run["outdated"] for run in every)
    if lacking or frame["outdated"].any():
        warnings.warn(
            f"In {folder}, {lacking} runs gave no rows, and {frame['outdated'].astype(bool).sum()} "
            "rows are outdated. Run the batch again, or see the causes with `compendium report`.",
            stacklevel=2,
        )
    return frame


def names(folder: Path, every: list[runs.Record]) -> list[str]:
    """The tables that the runs recorded. A value from `run.record` counts as a table of its own."""
    found = (from_csv(row[0] or row[2]) for run in every for row in runs.rows(folder, run))
    return list(dict.fromkeys(found))


def tidy(folder: Path, every: list[runs.Record], table: str, pool: bool) -> Table:
    """The table of this name from these runs, pooled over seeds or not."""
    done = [run for run in every if run["status"] == "done"]
    chosen = runs.independent(done) if pool else done
    rows = [(run, *row) for run in chosen for row in _rows(folder, run, table)]
    if not rows:
        known = ", ".join(map(repr, names(folder, every))) or "none"
        raise ValueError(f"No finished run in {folder} recorded {table!r}. They have: {known}.")
    owners, labels, quantities = map(list, zip(*rows, strict=True))
    values, levels = pd.DataFrame(quantities).apply(_numeric), pd.DataFrame(labels)
    if not _index(folder, owners[0], table):  # then the labels' types were not stored
        levels = levels.apply(_numeric)
    given = [runs.settings(run) if pool else run["parameters"] for run in owners]
    parameters = pd.DataFrame([{k: runs.cell(v) for k, v in each.items()} for each in given])
    taken = ["run", "runs", "notebook", "outdated"]
    for prefix, part in ("quantity", values), ("row", levels), ("parameter", parameters):
        part.columns = [f"{prefix}_{name}" if name in taken else name for name in part]
        taken += list(part)
    about = pd.DataFrame(owners, columns=["run", "notebook", "outdated"])
    frame = pd.concat([about, parameters, levels], axis=1)
    scattered = [name for name in values if f"{name}_se" not in values]
    if pool:
        group = pd.Series([(runs.design(run), str(label)) for run, label, _ in rows]).factorize()[0]
        frame = frame.drop(columns="run").groupby(group).head(1).assign(runs=np.bincount(group))
        values = _pooled(values, group, np.array([runs.size(run) for run in owners], float))
    frame = pd.concat([frame.reset_index(drop=True), values], axis=1)
    frame["outdated"] = frame.pop("outdated")  # as the last column
    return Table(frame, list(parameters), list(levels), list(values), scattered)


def _index(folder: Path, run: runs.Record, table: str) -> dict[str, Any]:
    """The names and labels of a table's index. The first folders have only the joined labels."""
    return runs.read_json(folder / run["run"] / "indexes.json").get(table, {})


def _rows(folder: Path, run: runs.Record, table: str) -> list[tuple[dict[str, Any], Any]]:
    """For each row of one run's table: its label in each level of the index, and its quantities."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for name, row, quantity, value in (map(from_csv, row) for row in runs.rows(folder, run)):
        if table in (name, name or quantity):
            found[row][quantity] = value
    index, rows = _index(folder, run, table), []
    for row, quantities in found.items():
        label = index.get("labels", {}).get(row, row.split(" / ") if row else [])
        parts = label if isinstance(label, list) else [label]
        unnamed = ["row"] if len(parts) == 1 else [f"row_{i + 1}" for i in range(len(parts))]
        given = [*index.get("names", []), *[None] * len(parts)]
        levels = [str(name or other) for name, other in zip(given, unnamed, strict=False)]
        rows.append((dict(zip(levels, parts, strict=True)), quantities))
    return rows


def _numeric(column: pd.Series) -> pd.Series:
    """Text as numbers, to the last digit, if all of it is numbers."""
    for kind in (int, float) if pd.api.types.infer_dtype(column) == "string" else ():
        with contextlib.suppress(ValueError, OverflowError):
            return column.map(lambda text, kind=kind: kind(text or "nan"))
    return column


def _pooled(values: pd.DataFrame, group: np.ndarray, size: np.ndarray) -> pd.DataFrame:
    """Each group's mean, weighted by the runs' sizes, and its standard error."""
    pooled, weight = {}, size / np.bincount(group, size)[group]
    freedom = pd.Series(np.bincount(group) - 1).where(lambda count: count > 0)
    for name, column in values.items():
        if name == "failed":
            pooled[name] = column.groupby(group).sum()
        elif column.dtype.kind not in "if":
            pooled[name] = column.groupby(group).agg(lambda s: " / ".join(s.dropna().unique()))
        elif not (str(name).endswith("_se") and str(name)[:-3] in values):
            mean = np.bincount(group, weight * column)
            variance = np.bincount(group, weight * (column - mean[group]) ** 2) / freedom
            if f"{name}_se" in values:
                variance = np.bincount(group, (weight * values[f"{name}_se"]) ** 2)
            pooled[name], pooled[f"{name}_se"] = mean, variance**0.5
    return pd.DataFrame(pooled)
