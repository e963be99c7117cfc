"""Run what a batch still lacks, and report on it."""

import json
from pathlib import Path

from compendium.batch.spec import Plan
from compendium.batch.store import Store
from compendium.batch.worker import code_hashes, perform
from confdist.progress import progress
from confdist.workers import run_tasks


def run_batch(plans: list[Plan], out: Path, n_jobs: int = 1, scheduler: str | None = None) -> bool:
    """Bring the folder `out` up to date with `plans`. Returns whether every run is done."""
    code = {notebook: code_hashes(notebook) for notebook in {plan.notebook for plan in plans}}
    store = Store(out)
    records = {p.name: record for p in plans if (record := store.finished(p, code[p.notebook]))}
    kept = len(records)
    tasks = [(plan, code[plan.notebook]) for plan in plans if plan.name not in records]
    outcomes = run_tasks(perform, tasks, n_jobs=n_jobs, scheduler=scheduler, threads=True)

    store.gather(plans, records)  # so that a kill leaves no outdated rows behind
    failed = 0
    try:
        with progress(len(tasks), "run") as bar:
            for outcome in outcomes:
                records[outcome.plan.name] = store.save(outcome)
                if outcome.failure:
                    failed += 1
                    given = json.dumps(outcome.plan.given, ensure_ascii=False)
                    bar.write(f"FAILED {out / outcome.plan.name} {given}: {outcome.failure}")
                bar.update()
    finally:
        others = store.gather(plans, records)

    print(f"{len(tasks) - failed} ran, {kept} already done, {failed} failed.")
    if others:
        print(f"The results also hold {others} earlier runs, which were not checked or redone.")
    print(f"Results: {out / 'results.csv'}")
    if len(plans) == 1:
        print(f"Notebook: {out / plans[0].name / plans[0].notebook}.ipynb")
    return not failed
