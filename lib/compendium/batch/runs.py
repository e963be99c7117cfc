"""Read a batch's folder: each run's record, whether it is out of date, and its rows of results."""

import csv
import json
import math
from pathlib import Path
from typing import Any

from compendium import paths, provenance
from compendium.parameters import ROLES
from compendium.provenance import Record

FORMAT = 1
KIND = "confdist batch"


def manifest(folder: Path) -> Record:
    found = read_json(folder / "manifest.json")
    if found.get("kind") != KIND:
        raise ValueError(f"{folder} has no manifest.json that a batch wrote; name another folder.")
    if found["format"] > FORMAT:
        raise ValueError(f"{folder} is from a later release; update confdist.")
    return found


def read(folder: Path) -> list[Record]:
    """The record of every run that a batch was asked for, finished or not."""
    listed = manifest(folder)["runs"]
    unfinished = {run["run"]: run for run in listed if run["status"] == "unfinished"}
    return list((unfinished | stored(folder)).values())


def stored(folder: Path) -> dict[str, Record]:
    """Each run.json, in the manifest's order. `outdated` says why a run is, and is else empty."""
    # The published numbers are no source of a run's results, and `validate` judges those afresh.
    harmless = f"{paths.portable(paths.PUBLISHED)} has changed"
    found, files = {}, provenance.Files()
    names = [run["run"] for run in read_json(folder / "manifest.json").get("runs", [])]
    for name in dict.fromkeys([*names, *sorted(p.parent.name for p in folder.glob("*/run.json"))]):
        if (run := read_json(folder / name / "run.json")).get("run") != name:
            continue
        changes = [] if is_unedited(folder, run, "results.csv") else ["its results.csv was edited"]
        changes += files.changes(run["notebook"], run) if run["status"] == "done" else []
        if isinstance(run.get("code", {}).get("library"), dict):  # long, and alike in most runs
            run["code"]["library"] = provenance.digest(run["code"]["library"])
        found[name] = run | {"outdated": "; ".join([c for c in changes if c != harmless][:3])}
    return found


def hashes(run: Record) -> dict[str, str | None]:
    """The hash of each file that a run wrote. The first folders have that of the results alone."""
    return {"results.csv": run.get("results"), **run.get("hashes", {})}


def is_unedited(folder: Path, run: Record, name: str) -> bool:
    """Whether a run's file is as it was written, apart from its line endings."""
    path, known = folder / run["run"] / name, hashes(run).get(name)
    return any(provenance.file_hash(path, exact) == known for exact in (True, False))


def rows(folder: Path, run: Record) -> list[list[str]]:
    """A run's table, row, quantity and value for each result, unless it failed or was edited."""
    if run["status"] != "done" or not run["results"] or not is_unedited(folder, run, "results.csv"):
        return []
    with (folder / run["run"] / "results.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def settings(run: Record, role: str = "") -> dict[str, Any]:
    """The parameters that set the "seed" or the "replicates". With no role, all the others."""
    roles = run.get("roles", dict(zip(ROLES, ROLES, strict=True)))
    return {k: cell(value) for k, value in run["parameters"].items() if roles.get(k, "") == role}


def design(run: Record) -> str:
    """A key that runs share if they differ only in their seed and their number of replicates."""
    made = [run["outdated"], run["code"], run["inputs"]] if run["outdated"] else None
    return provenance.digest([paths.unnumbered(run["notebook"]), settings(run), made])


def size(run: Record) -> float:
    """A run's weight. Where several parameters set the replicates, each of them counts."""
    return math.prod(n for n in settings(run, "replicates").values() if isinstance(n, int | float))


def independent(runs: list[Record]) -> list[Record]:
    """Of runs with one design and one seed, the largest alone, since they share their draws."""
    largest = {(design(run), str(settings(run, "seed"))): run for run in sorted(runs, key=size)}
    names = {run["run"] for run in largest.values()}
    return [run for run in runs if run["run"] in names]


def cell(value: Any) -> Any:
    """A parameter's value as one cell of a table."""
    is_compound = isinstance(value, list | tuple | dict)
    return json.dumps(value, ensure_ascii=False) if is_compound else value


def read_json(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}
