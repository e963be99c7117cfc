"""Run what a batch still lacks, and report on it."""

import json
from dataclasses import replace
from pathlib import Path

from compendium import provenance
from compendium.batch.spec import Plan
from compendium.batch.store import Store
from compendium.batch.worker import perform
from confdist.progress import progress
from confdist.workers import run_tasks


def run_batch(plans: list[Plan], out: Path, n_jobs: int = 1, scheduler: str | None = None) -> bool:
    """Bring the folder `out` up to date with `plans`. Returns whether every run is done."""
    store, files = Store(out), provenance.Files()
    tasks = [plan for plan in plans if not store.finished(plan, files)]
    outcomes = run_tasks(perform, tasks, n_jobs=n_jobs, scheduler=scheduler, threads=True)

    store.gather(plans)  # so that a kill leaves no outdated row unmarked
    failed = 0
    try:
        with progress(len(tasks), "run") as bar:
            for outcome in outcomes:
                plan = outcome.plan
                if not outcome.failure and (
                    new := files.changes(plan.notebook, outcome.provenance)
                ):
                    cause = f"{new[0]} since the batch began, or a worker lacks the same copy of it"
                    outcome = replace(outcome, failure=f"{cause}. Run the command again.", files={})
                store.save(outcome)
                if outcome.failure:
                    failed += 1
                    given = json.dumps(plan.given, ensure_ascii=False)
                    bar.write(f"FAILED {out / plan.name} {given}: {outcome.failure}")
                bar.update()
    finally:
        others = store.gather(plans)

    print(f"{len(tasks) - failed} ran, {len(plans) - len(tasks)} already done, {failed} failed.")
    if others:
        old = sum(bool(run["outdated"]) for run in others)
        print(f"The results also hold {len(others)} earlier runs; {old} are marked as outdated.")
    print(f"Results: {out / 'results.csv'}")
    if len(plans) == 1:
        print(f"Notebook: {out / plans[0].name / plans[0].notebook}.ipynb")
    return not failed
