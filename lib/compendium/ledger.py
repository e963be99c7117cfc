"""Judge every published number against the value that its executed notebook holds."""

import re
from collections import Counter
from itertools import groupby
from typing import Any, NamedTuple

from compendium import pairs, paths
from compendium.published import GROUPS, VERDICTS, Claim, read_claims
from compendium.text import csv_text, escape_markdown

# The page is written by hand down to this line.
MARKER = "<!-- `make validate` writes the rest, from data/published.csv and the notebooks. -->\n"
NOMINAL_TAIL = 0.025


class Entry(NamedTuple):
    claim: Claim
    computed: str
    verdict: str
    evidence: str = ""
    anchor: str = ""


def validate() -> bool:
    """Write the ledger and its page, and print a summary. Returns whether all is as expected."""
    entries, problems = judge()
    paths.replace_file(paths.LEDGER, ledger_csv(entries))
    paths.replace_file(paths.LEDGER_PAGE, ledger_page(entries))
    print(*_counts(entries), "The ledger is in data/ledger.csv and docs/ledger.md.", sep="\n")
    for problem in problems:
        print(f"FAILED {problem}")
    return not problems


def judge() -> tuple[list[Entry], list[str]]:
    """An entry for each published number, and a sentence for each thing that is not as expected."""
    recorded, problems = _recorded()
    entries = []
    for claim in read_claims(paths.PUBLISHED).values():
        if (claim.notebook, claim.id) not in recorded:
            entries.append(Entry(claim, "", "missing"))
            problems.append(f"{claim.id} is missing: {claim.notebook} does not record it.")
            continue
        value, replicates, anchor = recorded.pop((claim.notebook, claim.id))
        verdict, shown = claim.verdict(value, replicates), claim.format(value)
        evidence = _evidence(claim, replicates) if verdict == "consistent" else ""
        entries.append(Entry(claim, shown, verdict, evidence, anchor))
        if verdict != claim.expected:
            found = f"{claim.id} {verdict}: printed {claim.published}, computed {shown}"
            problems.append(f"{found}, but {claim.expected!r} was expected.")
        elif verdict in ("input", "differs", "undetermined") and not claim.note:
            problems.append(f"{claim.id} needs a note in data/published.csv to explain it.")
    problems += [
        f"{notebook} records {key}, which data/published.csv does not assign to it."
        for notebook, key in recorded
    ]
    return entries, problems


def _evidence(claim: Claim, replicates: int) -> str:
    """How much a simulated share's agreement shows. Little, if the nominal rate agrees as well."""
    if claim.kind == "remainder":
        return "none"
    return "weak" if claim.verdict(NOMINAL_TAIL, replicates) == "consistent" else "strong"


def _recorded() -> tuple[dict[tuple[str, str], Any], list[str]]:
    """Each value, its replicates and its section's anchor, by notebook and id."""
    values, problems = {}, []
    for script in paths.scripts():
        built, anchor = pairs.read_built(script), ""
        if built is None or pairs.stamp(built).get("cells") != pairs.script_hash(script):
            changed = f"{script.name} has changed since it was last built"
            problems.append(f"{changed}; run `compendium build {script.stem}`.")
        for cell in built["cells"] if built else []:
            if cell["cell_type"] == "markdown":
                for title in re.findall(r"^#{2,3} (.+)", "".join(cell["source"]), re.MULTILINE):
                    anchor = "#" + re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for output in cell.get("outputs", []):
                for key, value in output.get("metadata", {}).get("ledger", {}).items():
                    values[script.stem, key] = value["computed"], value["replicates"], anchor
    return values, problems


def _counts(entries: list[Entry]) -> list[str]:
    lines = []
    for group, name in GROUPS.items():
        if counts := Counter(entry.verdict for entry in entries if entry.claim.group == group):
            parts = ", ".join(f"{counts[v]} {v}" for v in (*VERDICTS, "missing") if counts[v])
            lines.append(f"{counts.total()} {name}: {parts.replace('differs', 'differ')}.")
    if counts := Counter(entry.evidence for entry in entries if entry.evidence):
        parts = ", ".join(f"{counts[weight]} {weight}" for weight in ("strong", "weak", "none"))
        lines.append(f"Evidence in the {counts.total()} consistent ones: {parts}.")
    return lines


def ledger_csv(entries: list[Entry]) -> str:
    rows = [
        (claim.id, claim.published, computed, verdict, claim.note, claim.group, evidence)
        for claim, computed, verdict, evidence, _ in entries
    ]
    header = "id", "published", "computed", "verdict", "note", "group", "evidence"
    return csv_text([header, *rows])


def ledger_page(entries: list[Entry]) -> str:
    page = paths.LEDGER_PAGE.read_text("utf-8") if paths.LEDGER_PAGE.exists() else ""
    introduction = page.rpartition(MARKER)[0] or "# The ledger\n\n"
    lines = [introduction + MARKER, "## Counts", "", *(f"- {line}" for line in _counts(entries))]
    for (source, place), group in groupby(entries, lambda e: (e.claim.source, e.claim.place)):
        lines += ["", f"## {escape_markdown(f'{source}: {place}')}", "", *_section(list(group))]
    return "\n".join(lines) + "\n"


def _section(entries: list[Entry]) -> list[str]:
    """One printed table, with each different note once below it."""
    lines = ["| Quantity | Published | Computed | Verdict | Note |", "|---|--:|--:|---|--:|"]
    notes = list(dict.fromkeys(entry.claim.note for entry in entries if entry.claim.note))
    for claim, computed, verdict, evidence, anchor in entries:
        link = f"[{verdict}](../notebooks/{claim.notebook}.ipynb{anchor})"
        link += f" (evidence: {evidence})" if evidence else ""
        note = notes.index(claim.note) + 1 if claim.note else ""
        quantity = escape_markdown(claim.quantity)
        lines.append(f"| {quantity} | {claim.published} | {computed} | {link} | {note} |")
    numbered = [f"{i}. {escape_markdown(note)}" for i, note in enumerate(notes, 1)]
    return [*lines, "", *numbered] if notes else lines
