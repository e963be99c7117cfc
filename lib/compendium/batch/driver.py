"""Bring a batch's folder up to date. A run is done once its run.json, written last, says so."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path

from compendium import paths, provenance
from compendium.batch import runs
from compendium.batch.spec import Plan
from compendium.batch.worker import Outcome, perform
from compendium.run import RESULT_COLUMNS
from compendium.text import csv_text
from confdist.progress import progress
from confdist.workers import run_tasks

COMMITTED = ("data", "docs", "figures", "lib", "notebooks", "tests", "toolkit")


def run_batch(plans: list[Plan], out: Path, n_jobs: int = 1, scheduler: str | None = None) -> bool:
    """Run what the folder `out` still lacks of `plans`. Returns whether every run is done."""
    full = out.resolve()
    if full == paths.ROOT or any(full.is_relative_to(paths.ROOT / name) for name in COMMITTED):
        raise ValueError(f"{out} holds the project's own files; choose one under runs/.")
    if out.exists() and not out.is_dir():
        raise ValueError(f"{out} is a file; give a folder as OUT.")
    if (out / "manifest.json").exists() or (out / "results.csv").exists():
        runs.manifest(out)  # refuses files that no batch wrote

    files, failed = provenance.Files(), 0
    tasks = [plan for plan in plans if not is_finished(out, plan, files)]
    outcomes = run_tasks(perform, tasks, n_jobs=n_jobs, scheduler=scheduler, threads=True)
    gather(out, plans)  # so that a kill leaves no outdated row unmarked
    try:
        with progress(len(tasks), "run") as bar:
            for plan, failure, saved, made in outcomes:
                if not failure and (new := files.changes(plan.notebook, made)):
                    cause = f"{new[0]} since the batch began, or a worker lacks the same copy of it"
                    failure, saved = f"{cause}. Run the command again.", {}
                save(out, Outcome(plan, failure, saved, made))
                if failure:
                    failed += 1
                    given = json.dumps(plan.given, ensure_ascii=False)
                    bar.write(f"FAILED {out / plan.name} {given}: {failure}")
                bar.update()
    finally:
        others = gather(out, plans)

    print(f"{len(tasks) - failed} ran, {len(plans) - len(tasks)} already done, {failed} failed.")
    if others:
        old = sum(bool(run["outdated"]) for run in others)
        print(f"The results also hold {len(others)} earlier runs; {old} are marked as outdated.")
    print(f"Results: {out / 'results.csv'}")
    if len(plans) == 1:
        print(f"Notebook: {out / plans[0].name / plans[0].notebook}.ipynb")
    return not failed


def is_finished(out: Path, plan: Plan, files: provenance.Files) -> bool:
    """Whether the run succeeded on these files, and still has all that the plan asks for.

    Its notebook must show the present published numbers, too. Their digits decide how many of
    ours it keeps.
    """
    run = runs.read_json(out / plan.name / "run.json")
    return (
        run.get("status") == "done"
        and plan.figures in (run.get("figures"), "none")
        and all((out / plan.name / name).is_file() for name in run["files"])
        and not files.changes(plan.notebook, run)
        and runs.is_unedited(out, run, "results.csv")
    )


def save(out: Path, outcome: Outcome) -> None:
    """Replace a run's files. Any that the user has added stay, and any edited are set aside."""
    plan, folder = outcome.plan, out / outcome.plan.name
    earlier = runs.read_json(folder / "run.json")
    hashes = {name: provenance.sha256([content]) for name, content in outcome.files.items()}
    (folder / "run.json").unlink(missing_ok=True)
    for path in list(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if name in hashes or name in earlier.get("files", []):
            _keep_if_edited(path, runs.hashes(earlier).get(name), hashes.get(name))
            path.unlink(missing_ok=True)
    for name, content in outcome.files.items():
        paths.replace_file(folder / name, content)
    record = _describe(plan, "failed" if outcome.failure else "done")
    record |= {"figures": plan.figures, "failure": outcome.failure, **outcome.provenance}
    record |= {"files": sorted(hashes), "hashes": hashes, "results": hashes.get("results.csv")}
    paths.replace_file(folder / "run.json", json.dumps(record, indent=1) + "\n")


def gather(out: Path, plans: list[Plan]) -> list[runs.Record]:
    """Write the manifest and results of all runs in `out`. Returns those of other batches."""
    earlier, found = runs.read_json(out / "manifest.json"), runs.stored(out)
    ours = [found.pop(plan.name, _describe(plan, "unfinished")) for plan in plans]
    every = [*found.values(), *ours]

    known = earlier.get("results") or provenance.sha256(_results(out, earlier.get("runs", [])))
    digest = provenance.sha256(_results(out, every))
    _keep_if_edited(out / "results.csv", known, digest)
    manifest = {"kind": runs.KIND, "format": runs.FORMAT, "results": digest, "runs": every}
    pieces = json.JSONEncoder(indent=1).iterencode(manifest)
    paths.replace_file(out / "manifest.json", itertools.chain(pieces, "\n"))
    paths.replace_file(out / "results.csv", _results(out, every))
    return [run for run in found.values() if run["status"] == "done"]


def _results(out: Path, every: list[runs.Record]) -> Iterator[str]:
    """The batch's results.csv, a run at a time, so that memory does not grow with it."""
    names = list(dict.fromkeys(name for run in every for name in run["parameters"]))
    taken = ("run", "notebook", *RESULT_COLUMNS, "outdated")
    headings = [f"parameter_{name}" if name in taken else name for name in names]
    # The first folders had no last column, and their file is written again to see any edit.
    last = ["outdated"] if all("outdated" in run for run in every) else []
    yield csv_text([("run", "notebook", *headings, *RESULT_COLUMNS, *last)])
    for run in every:
        values = [runs.cell(run["parameters"].get(name)) for name in names]
        start, end = [run["run"], run["notebook"], *values], [run[key] for key in last]
        yield csv_text([*start, *row, *end] for row in runs.rows(out, run))


def _keep_if_edited(path: Path, *ours: str | None) -> None:
    """Set a file aside under a new name, unless its hash shows that a batch wrote it."""
    if path.is_file() and provenance.file_hash(path, exact=True) not in ours:
        names = (path.with_stem(f"{path.stem}.kept-{number}") for number in itertools.count(1))
        kept = path.rename(next(name for name in names if not name.exists()))
        print(f"{path.name} may have been edited, so it is kept as {kept}")


def _describe(plan: Plan, status: str) -> runs.Record:
    about = {"format": runs.FORMAT, "run": plan.name, "notebook": plan.notebook, "status": status}
    values = {"parameters": plan.parameters, "seed": plan.parameters.get("seed")}
    return {**about, **values, "outdated": ""}
