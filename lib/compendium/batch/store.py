"""A batch's output folder. A run is done only once its run.json, written last, says so."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compendium import paths
from compendium.batch.spec import Plan
from compendium.batch.worker import Outcome
from compendium.run import RESULT_COLUMNS
from compendium.text import csv_text

FORMAT = 1
COMMITTED = ("data", "docs", "figures", "lib", "notebooks", "tests")

Record = dict[str, Any]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._hashes: dict[str, str | None] = {}
        full = folder.resolve()
        if full == paths.ROOT or any(full.is_relative_to(paths.ROOT / n) for n in COMMITTED):
            raise ValueError(f"{folder} holds the project's own files; try OUT=runs/study.")
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file; give a folder as OUT.")
        manifest = _read(folder / "manifest.json")
        if manifest.get("kind") != "confdist batch":
            if (folder / "manifest.json").exists() or (folder / "results.csv").exists():
                raise ValueError(
                    f"{folder} has a results.csv or manifest.json that no batch wrote; give "
                    "another folder as OUT."
                )
        elif manifest["format"] > FORMAT:
            raise ValueError(f"{folder} is from a later release; update confdist, or change OUT.")
        folder.mkdir(parents=True, exist_ok=True)

    def finished(self, plan: Plan, code: dict[str, str]) -> Record | None:
        """The run's record, if it succeeded on this code and these inputs and is still whole."""
        folder = self.folder / plan.name
        record = _read(folder / "run.json")
        whole = (
            record.get("status") == "done"
            and record["code"] == code
            and all(self._input_hash(file) == known for file, known in record["inputs"].items())
            and all((folder / name).is_file() for name in record["files"])
            and _hash(folder / "results.csv") == record["results"]
        )
        return record if whole else None

    def save(self, outcome: Outcome) -> Record:
        """Replace a run's files. Any that the user has added to its folder stay."""
        folder = self.folder / outcome.plan.name
        earlier = _read(folder / "run.json").get("files", [])
        for name in ["run.json", "results.csv", *earlier]:
            (folder / name).unlink(missing_ok=True)
        folder.mkdir(exist_ok=True)
        for name, content in outcome.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            paths.replace_file(folder / name, content)
        record = {
            **_describe(outcome.plan, "failed" if outcome.failure else "done"),
            "failure": outcome.failure,
            **outcome.provenance,
            "files": sorted(outcome.files),
            "results": _hash(folder / "results.csv"),
        }
        paths.replace_file(folder / "run.json", json.dumps(record, indent=1) + "\n")
        return record

    def gather(self, plans: list[Plan], records: dict[str, Record]) -> None:
        """Write the manifest of all the runs, and the results of those that are done."""
        runs = [records.get(plan.name) or _describe(plan, "unfinished") for plan in plans]
        manifest = {"kind": "confdist batch", "format": FORMAT, "runs": runs}
        paths.replace_file(self.folder / "manifest.json", json.dumps(manifest, indent=1) + "\n")
        paths.replace_file(self.folder / "results.csv", self._results(runs))

    def _results(self, runs: list[Record]) -> Iterator[str]:
        names = list(dict.fromkeys(name for run in runs for name in run["parameters"]))
        taken = ("run", "notebook", *RESULT_COLUMNS)
        headings = [f"parameter_{name}" if name in taken else name for name in names]
        yield csv_text([("run", "notebook", *headings, *RESULT_COLUMNS)])
        for run in runs:
            if run["status"] != "done" or not run["results"]:
                continue
            values = [_cell(run["parameters"].get(name)) for name in names]
            path = self.folder / run["run"] / "results.csv"
            with path.open(encoding="utf-8", newline="") as file:
                rows = csv.reader(file)
                next(rows)
                yield csv_text((run["run"], run["notebook"], *values, *row) for row in rows)

    def _input_hash(self, file: str) -> str | None:
        if file not in self._hashes:
            self._hashes[file] = _hash(paths.resolve(file))
        return self._hashes[file]


def _describe(plan: Plan, status: str) -> Record:
    return {
        "format": FORMAT,
        "run": plan.name,
        "notebook": plan.notebook,
        "status": status,
        "parameters": plan.parameters,
        "seed": plan.parameters.get("seed"),
    }


def _cell(value: Any) -> Any:
    return (
        json.dumps(value, ensure_ascii=False) if isinstance(value, list | tuple | dict) else value
    )


def _hash(path: Path) -> str | None:
    return paths.file_hash(path) if path.is_file() else None


def _read(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record if isinstance(record, dict) else {}
