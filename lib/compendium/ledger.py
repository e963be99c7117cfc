"""Judge every published number against the value that its executed notebook holds."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from compendium import pairs, paths
from compendium.published import ASSUMED_REPLICATES, VERDICTS, Claim, read_claims
from compendium.text import csv_text, escape_markdown

MEANINGS = {
    "reproduced": "Within one unit of the last printed digit, since some entries are truncated.",
    "consistent": "A simulated share within 3 standard errors of the printed one.",
    "differs": "Neither of those. The note explains why.",
    "undetermined": "The inputs were not published, so the number cannot be checked.",
}

INTRODUCTION = f"""\
<!-- Written by `make validate` from data/published.csv and the executed notebooks. -->
# The ledger

Every number that the two works print for their examples, beside the value computed here. Each
verdict links to the notebook that computes it. The [errata](errata.md) list the works' slips, and
[ledger.csv](../data/ledger.csv) has these rows for programs.

| Verdict | Count | Meaning |
|---|--:|---|
{{counts}}

For a share $p$ that we estimate from $N$ replicates, the squared standard error is
$p(1 - p)(1/M + 1/N)$. The slides do not give their number of replicates, $M$; it is assumed to be
{ASSUMED_REPLICATES:,}.
"""


@dataclass(frozen=True)
class Entry:
    claim: Claim
    computed: str
    verdict: str


def validate() -> bool:
    """Write the ledger and its page, and print a summary. Returns whether all is as expected."""
    entries, problems = judge()
    paths.replace_file(paths.LEDGER, ledger_csv(entries))
    paths.replace_file(paths.LEDGER_PAGE, ledger_page(entries))
    counts = Counter(entry.verdict for entry in entries)
    summary = ", ".join(f"{counts[v]} {v}" for v in (*VERDICTS, "missing") if counts[v])
    print(f"{len(entries)} published numbers: {summary.replace('differs', 'differ')}.")
    for entry in entries:
        if entry.verdict == "differs" == entry.claim.expected:
            print(f"  {_compare(entry)}. {entry.claim.note}")
    print("The ledger is in data/ledger.csv and docs/ledger.md.")
    for problem in problems:
        print(f"FAILED {problem}")
    return not problems


def judge() -> tuple[list[Entry], list[str]]:
    """An entry for each published number, and a sentence for each thing that is not as expected."""
    claims = read_claims(paths.PUBLISHED)
    recorded, problems = _recorded()
    entries = []
    for claim in claims.values():
        value = recorded.pop((claim.notebook, claim.id), None)
        if value is None:
            entries.append(Entry(claim, "", "missing"))
            problems.append(f"{claim.id} is missing: {claim.notebook} does not record it.")
            continue
        verdict = claim.verdict(value["computed"], value["replicates"])
        entries.append(Entry(claim, claim.format(value["computed"]), verdict))
        if verdict != claim.expected:
            problems.append(f"{_compare(entries[-1])}, but {claim.expected!r} was expected.")
        elif verdict in ("differs", "undetermined") and not claim.note:
            problems.append(f"{claim.id} needs a note in data/published.csv to explain it.")
    problems += [
        f"{notebook} records {key}, which data/published.csv does not assign to it."
        for notebook, key in recorded
    ]
    return entries, problems


def _recorded() -> tuple[dict[tuple[str, str], Any], list[str]]:
    values, problems = {}, []
    for script in paths.scripts():
        built = pairs.read_built(script)
        if built is None or pairs.stamp(built).get("cells") != pairs.script_hash(script):
            problems.append(f"{script.name} has changed since it was last built; run `make`.")
        for cell in built["cells"] if built else []:
            for output in cell.get("outputs", []):
                for key, value in output.get("metadata", {}).get("ledger", {}).items():
                    values[script.stem, key] = value
    return values, problems


def _compare(entry: Entry) -> str:
    claim = entry.claim
    return f"{claim.id} {entry.verdict}: printed {claim.published}, computed {entry.computed}"


def ledger_csv(entries: list[Entry]) -> str:
    rows = [(e.claim.id, e.claim.published, e.computed, e.verdict, e.claim.note) for e in entries]
    return csv_text([("id", "published", "computed", "verdict", "note"), *rows])


def ledger_page(entries: list[Entry]) -> str:
    counts = Counter(entry.verdict for entry in entries)
    table = "\n".join(f"| {v} | {counts[v]} | {MEANINGS[v]} |" for v in VERDICTS)
    sections = [
        _section(list(group))
        for _, group in groupby(entries, lambda entry: (entry.claim.source, entry.claim.place))
    ]
    return "\n".join([INTRODUCTION.format(counts=table), *sections])


def _section(entries: list[Entry]) -> str:
    """One printed table. A note that all its rows share stands once, above it."""
    sentences = [_sentences(entry.claim.note) for entry in entries]
    shared = [s for s in sentences[0] if all(s in others for others in sentences)]
    first = entries[0].claim
    lines = [f"## {escape_markdown(first.place)}", ""]
    lines += [escape_markdown(" ".join([f"From {first.source}.", *shared])), ""]
    lines += ["| Quantity | Published | Computed | Verdict |", "|---|--:|--:|---|"]
    numbers: dict[str, int] = {}
    for entry, own in zip(entries, sentences, strict=True):
        claim, mark = entry.claim, ""
        if note := " ".join(sentence for sentence in own if sentence not in shared):
            mark = f" (note&nbsp;{numbers.setdefault(note, len(numbers) + 1)})"
        verdict = f"[{entry.verdict}](../notebooks/{claim.notebook}.ipynb){mark}"
        quantity = escape_markdown(claim.quantity)
        lines.append(f"| {quantity} | {claim.published} | {entry.computed} | {verdict} |")
    notes = [f"{number}. {escape_markdown(note)}" for note, number in numbers.items()]
    return "\n".join([*lines, "", *notes, ""] if notes else [*lines, ""])


def _sentences(note: str) -> list[str]:
    return note.replace(". ", ".\n").splitlines()
