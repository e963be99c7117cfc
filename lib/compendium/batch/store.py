"""A batch's output folder. A run is done only once its run.json, written last, says so."""

import csv
import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator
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
            raise ValueError(
                f"{folder} holds the project's own files; choose one such as runs/study."
            )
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
            and self._has_results(record)
        )
        return record if whole else None

    def save(self, outcome: Outcome) -> Record:
        """Replace a run's files. Any that the user has added stay, and any edited are set aside."""
        folder = self.folder / outcome.plan.name
        earlier = _read(folder / "run.json")
        # The first folders of format 1 have a hash of the results alone.
        known = {"results.csv": earlier.get("results"), **earlier.get("hashes", {})}
        hashes = {name: _digest([content]) for name, content in outcome.files.items()}
        (folder / "run.json").unlink(missing_ok=True)
        for path in list(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            if name in hashes or name in earlier.get("files", []):
                _keep_if_edited(path, known.get(name), hashes.get(name))
                path.unlink(missing_ok=True)
        folder.mkdir(exist_ok=True)
        for name, content in outcome.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            paths.replace_file(folder / name, content)
        record = {
            **_describe(outcome.plan, "failed" if outcome.failure else "done"),
            "failure": outcome.failure,
            **outcome.provenance,
            "files": sorted(hashes),
            "hashes": hashes,
            "results": hashes.get("results.csv"),
        }
        paths.replace_file(folder / "run.json", json.dumps(record, indent=1) + "\n")
        return record

    def gather(self, plans: list[Plan], records: dict[str, Record]) -> int:
        """Write the manifest and results of all runs here. Returns how many are other batches'."""
        earlier = _read(self.folder / "manifest.json")
        names = [run["run"] for run in earlier.get("runs", [])]
        names += sorted(path.parent.name for path in self.folder.glob("*/run.json"))
        ours = {p.name: records.get(p.name) or _describe(p, "unfinished") for p in plans}
        found = {name: _read(self.folder / name / "run.json") for name in names if name not in ours}
        others = [run for name, run in found.items() if run.get("run") == name]
        runs, results = [*others, *ours.values()], self.folder / "results.csv"

        known = earlier.get("results") or _digest(self._results(earlier.get("runs", [])))
        digest = _digest(self._results(runs))
        _keep_if_edited(results, known, digest)
        manifest = {"kind": "confdist batch", "format": FORMAT, "results": digest, "runs": runs}
        paths.replace_file(self.folder / "manifest.json", json.dumps(manifest, indent=1) + "\n")
        paths.replace_file(results, self._results(runs))
        return sum(run["status"] == "done" for run in others)

    def _has_results(self, run: Record) -> bool:
        return _hash(self.folder / run["run"] / "results.csv") == run["results"]

    def _results(self, runs: list[Record]) -> Iterator[str]:
        names = list(dict.fromkeys(name for run in runs for name in run["parameters"]))
        taken = ("run", "notebook", *RESULT_COLUMNS)
        headings = [f"parameter_{name}" if name in taken else name for name in names]
        yield csv_text([("run", "notebook", *headings, *RESULT_COLUMNS)])
        for run in runs:
            if run["status"] != "done" or not run["results"] or not self._has_results(run):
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


def _keep_if_edited(path: Path, *ours: str | None) -> None:
    """Set a file aside under a new name, unless its hash shows that a batch wrote it."""
    if path.is_file() and paths.file_hash(path) not in ours:
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        print(f"{path.name} may have been edited, so it is kept as {kept}")


def _digest(pieces: Iterable[str | bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece.encode() if isinstance(piece, str) else piece)
    return digest.hexdigest()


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
