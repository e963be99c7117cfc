"""A batch's output folder. A run is done only once its run.json, written last, says so."""

import hashlib
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from compendium import paths, provenance
from compendium.batch import runs
from compendium.batch.runs import FORMAT, Record, read_json
from compendium.batch.spec import Plan
from compendium.batch.worker import Outcome
from compendium.run import RESULT_COLUMNS
from compendium.text import csv_text

COMMITTED = ("data", "docs", "figures", "lib", "notebooks", "tests", "toolkit")


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        full = folder.resolve()
        if full == paths.ROOT or any(full.is_relative_to(paths.ROOT / n) for n in COMMITTED):
            raise ValueError(f"{folder} holds the project's own files; choose one under runs/.")
        if folder.exists() and not folder.is_dir():
            raise ValueError(f"{folder} is a file; give a folder as OUT.")
        if (folder / "manifest.json").exists() or (folder / "results.csv").exists():
            runs.manifest(folder)  # refuses files that no batch wrote

    def finished(self, plan: Plan, files: provenance.Files) -> bool:
        """Whether the run succeeded on these files, and still has all that the plan asks for."""
        folder = self.folder / plan.name
        run = read_json(folder / "run.json")
        return (
            run.get("status") == "done"
            and plan.figures in (run.get("figures"), "none")
            and all((folder / name).is_file() for name in run["files"])
            and not files.changes(plan.notebook, run)
            and runs.is_unedited(self.folder, run, "results.csv")
        )

    def save(self, outcome: Outcome) -> None:
        """Replace a run's files. Any that the user has added stay, and any edited are set aside."""
        folder = self.folder / outcome.plan.name
        earlier = read_json(folder / "run.json")
        # The first folders of format 1 have a hash of the results alone.
        known = {"results.csv": earlier.get("results"), **earlier.get("hashes", {})}
        hashes = {name: _digest([content]) for name, content in outcome.files.items()}
        (folder / "run.json").unlink(missing_ok=True)
        for path in list(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            if name in hashes or name in earlier.get("files", []):
                _keep_if_edited(path, known.get(name), hashes.get(name))
                path.unlink(missing_ok=True)
        for name, content in outcome.files.items():
            paths.replace_file(folder / name, content)
        record = {
            **_describe(outcome.plan, "failed" if outcome.failure else "done"),
            "figures": outcome.plan.figures,
            "failure": outcome.failure,
            **outcome.provenance,
            "files": sorted(hashes),
            "hashes": hashes,
            "results": hashes.get("results.csv"),
        }
        paths.replace_file(folder / "run.json", json.dumps(record, indent=1) + "\n")

    def gather(self, plans: list[Plan]) -> list[Record]:
        """Write the manifest and results of all runs here. Returns those of other batches."""
        earlier = read_json(self.folder / "manifest.json")
        found = {run["run"]: run for run in runs.stored(self.folder, provenance.Files())}
        ours = [found.pop(plan.name, _describe(plan, "unfinished")) for plan in plans]
        every, results = [*found.values(), *ours], self.folder / "results.csv"

        known = earlier.get("results") or _digest(self._results(earlier.get("runs", [])))
        digest = _digest(self._results(every))
        _keep_if_edited(results, known, digest)
        manifest = {"kind": runs.KIND, "format": FORMAT, "results": digest, "runs": every}
        pieces = json.JSONEncoder(indent=1).iterencode(manifest)
        paths.replace_file(self.folder / "manifest.json", itertools.chain(pieces, "\n"))
        paths.replace_file(results, self._results(every))
        return [run for run in found.values() if run["status"] == "done"]

    def _results(self, every: list[Record]) -> Iterator[str]:
        names = list(dict.fromkeys(name for run in every for name in run["parameters"]))
        taken = ("run", "notebook", *RESULT_COLUMNS, "outdated")
        headings = [f"parameter_{name}" if name in taken else name for name in names]
        # The first folders had no last column, and their file is written again to see any edit.
        last = ["outdated"] if all("outdated" in run for run in every) else []
        yield csv_text([("run", "notebook", *headings, *RESULT_COLUMNS, *last)])
        for run in every:
            values = [runs.cell(run["parameters"].get(name)) for name in names]
            start, end = [run["run"], run["notebook"], *values], [run[key] for key in last]
            yield csv_text([*start, *row, *end] for row in runs.rows(self.folder, run))


def _keep_if_edited(path: Path, *ours: str | None) -> None:
    """Set a file aside under a new name, unless its hash shows that a batch wrote it."""
    if path.is_file() and runs.exact_hash(path) not in ours:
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
        "outdated": "",
    }
