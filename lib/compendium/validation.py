"""`compendium validate`: of the stored notebooks, of a rerun of them, or of a batch."""

import difflib
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from compendium import copies, ledger, pages, pairs, paths, provenance
from compendium.batch import runs
from compendium.published import Claim, read_claims

# The ledger's page is written by hand above the first of these lines, and below the second.
BEGIN = "<!-- `make validate` writes the rest, from data/published.csv and the notebooks. -->\n"
END = "<!-- Text below this line is yours, and is kept. -->\n"

Notebooks = dict[str, pairs.Notebook]


def validate() -> bool:
    """Check and judge the stored notebooks, and write the ledger. Returns whether all is well."""
    stored = read_notebooks(paths.NOTEBOOKS)
    entries, problems = judge(stored, stored)
    paths.replace_file(paths.LEDGER, ledger.as_csv(entries))
    paths.replace_file(paths.LEDGER_PAGE, ledger_page(entries, problems))
    remarks = [*_other_versions(stored), "The ledger is in data/ledger.csv and docs/ledger.md."]
    return _conclude(entries, remarks, problems)


def judge(stored: Notebooks, judged: Notebooks) -> tuple[list[ledger.Entry], list[str]]:
    """The ledger of `judged`, and a sentence for each problem in it and each stale `stored`."""
    files, affected = provenance.Files(), defaultdict(list)
    for name, notebook in stored.items():
        for change in files.staleness(name, notebook):
            affected[change].append(name)
    stale = [
        f"{change}, so {', '.join(names) if len(names) < 4 else f'{len(names)} notebooks'} cannot "
        "be trusted. Restore the file, or run `compendium build --stale`."
        for change, names in affected.items()
    ]
    values = {name: ledger.recorded(notebook) for name, notebook in judged.items()}
    entries, problems = ledger.judge(read_claims(paths.PUBLISHED).values(), values)
    return entries, stale + problems


def ledger_page(entries: list[ledger.Entry], problems: list[str]) -> str:
    page = paths.LEDGER_PAGE.read_text("utf-8") if paths.LEDGER_PAGE.exists() else ""
    if page.strip() and BEGIN not in page:
        raise ValueError(
            f"docs/ledger.md has text that would be lost. Move it, or end it with the line {BEGIN}"
        )
    above, below = page.rpartition(BEGIN)[0] or "# The ledger\n\n", page.partition(END)[2]
    middle = pages.fill("ledger.md", entries=entries, problems=problems, links=True)
    return f"{above}{BEGIN}\n{middle}\n{END}{below}"


def validate_rerun(page: Path, n_jobs: int) -> bool:
    """Build a scratch copy, compare it with the stored notebooks, and write a referee's page."""
    if page.suffix != ".html":
        raise ValueError(f"The page's name must end in .html, and {page} does not.")
    stored = read_notebooks(paths.NOTEBOOKS)
    fresh = _rerun(stored, n_jobs)
    entries, problems = judge(stored, fresh)
    claims = {entry.claim.id: entry.claim for entry in entries}
    differences, remarks = {}, _other_versions(stored)
    for name, notebook in fresh.items():
        if notebook is None:
            problems.append(f"{name} failed to run; `compendium build {name}` shows why.")
            continue
        before, after = _text(stored[name], claims), _text(notebook, claims)
        lines = difflib.unified_diff(before, after, "stored", "rerun", n=1)
        if difference := "".join(lines):
            differences[name] = difference
            problems.append(f"{name}: the rerun differs from the stored outputs.\n{difference}")
        if _pictures(stored[name]) != _pictures(notebook):
            remarks.append(f"{name}: a figure has other pixels, as other fonts or versions cause.")
    made = {name: pairs.made(notebook) for name, notebook in fresh.items()}
    details = {"differences": differences, "remarks": remarks, "made": made}
    pages.write(page, "referee.md", entries=entries, problems=problems, **details)
    return _conclude(entries, [*remarks, f"The page for a referee is {page}."], problems)


def validate_batch(folder: Path) -> bool:
    """Judge a batch's runs. Simulated shares are pooled, and every other value must pass alone."""
    claims, every = read_claims(paths.PUBLISHED), runs.read(folder)
    problems, usable, found = [], [], defaultdict(list)
    for run in every:
        edited = not runs.is_unedited(folder, run, f"{run['notebook']}.ipynb")
        if run["status"] != "done":
            problems.append(f"{run['run']} is {run['status']}. Run its batch again.")
        elif reason := run["outdated"] or (edited and "its notebook was edited"):
            problems.append(f"{run['run']} is left out, as {reason}. Run its batch again.")
        else:
            usable.append(run)
    for run in runs.independent(usable):
        if values := ledger.recorded(pairs.read_built(folder / run["run"] / run["notebook"])):
            found[paths.unnumbered(run["notebook"])].append(values)
    if not found and not problems:
        raise ValueError(
            f"No run in {folder} is compared with a published number. A run is compared only if "
            "it changes nothing but the seed and the number of replicates."
        )
    pooled = {notebook: _pool(results, claims) for notebook, results in found.items()}
    chosen = [claim for claim in claims.values() if paths.unnumbered(claim.notebook) in pooled]
    entries, objections = ledger.judge(chosen, pooled)
    paths.replace_file(folder / "ledger.csv", ledger.as_csv(entries))
    if entries:
        table = pd.read_csv(folder / "ledger.csv", dtype=str, keep_default_na=False)
        shown = table.drop(columns=["note", "group", "evidence"])
        print(shown.rename(columns={"replicates": "N"}).to_string(index=False))
    remark = (
        f"{sum(map(len, found.values()))} of {len(every)} runs are pooled; a run is not if it "
        f"repeats a seed or changes the design. The verdicts are in {folder / 'ledger.csv'}."
    )
    return _conclude(entries, [remark], problems + objections)


def _pool(each_run: list[ledger.Values], claims: dict[str, Claim]) -> ledger.Values:
    keys = dict.fromkeys(key for values in each_run for key in values)
    return {k: _pool_one([run[k] for run in each_run if k in run], claims.get(k)) for k in keys}


def _pool_one(results: list[dict[str, Any]], claim: Any) -> dict[str, Any]:
    if claim is None or any(result["computed"] is None for result in results):
        return results[0]
    if not claim.is_simulated or not results[0]["replicates"]:  # a run that fails speaks for all
        return max(results, key=lambda r: bool(claim.objection(r["computed"], r["replicates"])))
    total = sum(result["replicates"] for result in results)
    share = sum(result["computed"] * result["replicates"] for result in results) / total
    return results[0] | {"computed": share, "replicates": total}


def _conclude(entries: list[ledger.Entry], remarks: list[str], problems: list[str]) -> bool:
    by_chance = [
        f"{entry.claim.id} is borderline: this run says {entry.verdict!r} (z = {entry.z:.1f}), "
        f"but its simulation error allows the expected {entry.claim.expected!r}."
        for entry in entries
        if entry.verdict != entry.claim.expected and not entry.objection
    ]
    failures = [f"FAILED {problem}" for problem in problems]
    print(*ledger.counts(entries), *by_chance, *remarks, *failures, sep="\n")
    return not problems


def read_notebooks(folder: Path) -> Notebooks:
    return {script.stem: pairs.read_built(folder / script.name) for script in paths.scripts()}


def _other_versions(stored: Notebooks) -> list[str]:
    then = {pair for one in stored.values() for pair in pairs.made(one).get("packages", {}).items()}
    return [
        f"Results were made with {name} {version}, and this is {now}. That is no failure."
        for name, version in sorted(then)
        if (now := provenance.version(name)) != version
    ]


def _rerun(stored: Notebooks, n_jobs: int) -> Notebooks:
    """Build a scratch copy of notebooks/, of data/, and of what else the last build read."""
    records = filter(None, map(pairs.made, stored.values()))
    used = [name for made in records for name in made["inputs"] | made["code"]["modules"]]
    inside = [name for name in used if not Path(name).anchor and ".." not in Path(name).parts]
    # From beside the working copy, a relative path out of it leads to the same file.
    beside = paths.ROOT.parent if os.access(paths.ROOT.parent, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=".rerun-", dir=beside) as scratch:
        copies.copy(paths.ROOT, ["notebooks", "data", *inside], Path(scratch))
        for name in stored:
            Path(scratch, "notebooks", f"{name}.ipynb").unlink(missing_ok=True)
        subprocess.run([*copies.COMMAND, "build", f"--jobs={n_jobs}"], cwd=scratch, check=False)
        return read_notebooks(Path(scratch, "notebooks"))


def _text(notebook: pairs.Notebook | None, claims: dict[str, Claim]) -> list[str]:
    """Every line that a notebook shows, as text or as HTML, and every value that it recorded."""
    lines = []
    for output in pairs.outputs(notebook):
        shown = [text for kind, text in sorted(output.items()) if kind.startswith("text/")]
        # A cell that ends in `ax.plot(...)` shows where that line lies in memory, which varies.
        lines += re.sub(r" at 0x[0-9a-fA-F]+", "", "\n".join(shown)).splitlines()
    for key, value in ledger.recorded(notebook).items():
        lines.append(f"{key}: {claims[key].format(value['computed']) if key in claims else value}")
    return [f"{line}\n" for line in lines]


def _pictures(notebook: pairs.Notebook | None) -> list[str]:
    return [output["image/png"] for output in pairs.outputs(notebook) if "image/png" in output]
