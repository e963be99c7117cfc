"""The ledger: every published number, judged against the value that a notebook recorded."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from scipy import special

from compendium import pairs, paths
from compendium.published import VERDICTS, Claim
from compendium.text import csv_text

# A notebook's values by id. Each has `computed`, `replicates`, and its section's `anchor`.
Values = dict[str, dict[str, Any]]
HEADER = "id,published,computed,verdict,note,group,evidence,tolerance,replicates,z\n"


class Entry(NamedTuple):
    """A published number, and how ours compares with it."""

    claim: Claim
    verdict: str
    objection: str | None  # why it fails validation, if it does
    computed: str = ""
    link: str = ""
    tolerance: str = ""
    replicates: int | None = None
    z: float | None = None  # our share less the printed one, in standard errors

    @property
    def evidence(self) -> str:
        """How much a share's agreement shows. Little, if the nominal rate would agree as well."""
        claim = self.claim
        if self.verdict != "consistent" or claim.kind == "remainder" or not claim.nominal:
            return "none" if claim.kind == "remainder" else ""
        agrees = claim.verdict(float(claim.nominal), self.replicates) == "consistent"
        return "weak" if agrees else "strong"


def enter(claim: Claim, value: float | None, replicates: int | None, link: str = "") -> Entry:
    """Judge our value, which for a simulated claim is a share of `replicates`."""
    verdict, objection = claim.verdict(value, replicates), claim.objection(value, replicates)
    entry = Entry(claim, verdict, objection, claim.format(value), link)
    if value is None or not entry.computed:
        return entry
    allowed = claim.allowed(value, replicates)
    if not claim.is_simulated:
        return entry._replace(tolerance=f"{allowed:.6g}")
    z = (value - float(claim.published)) / claim.standard_error(value, replicates)
    return entry._replace(tolerance=claim.format(allowed), replicates=replicates, z=z)


def recorded(notebook: pairs.Notebook | None) -> Values:
    """The values that an executed notebook gave to `run.reproduce`."""
    values, anchor = {}, ""
    for cell in notebook["cells"] if notebook else []:
        if cell["cell_type"] == "markdown":
            for title in re.findall(r"^#{2,3} (.+)", "".join(cell["source"]), re.MULTILINE):
                anchor = "#" + re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        for output in cell.get("outputs", []):
            for key, value in output.get("metadata", {}).get("ledger", {}).items():
                values[key] = {**value, "anchor": anchor}
    return values


def judge(claims: Iterable[Claim], notebooks: dict[str, Values]) -> tuple[list[Entry], list[str]]:
    """An entry for each claim, and a sentence for each thing that is not as expected."""
    entries, stems = [], {paths.unnumbered(name): name for name in notebooks}
    unclaimed = {(name, key): notebooks[name][key] for name in notebooks for key in notebooks[name]}
    for claim in claims:
        name = stems.get(paths.unnumbered(claim.notebook), "")
        if found := unclaimed.pop((name, claim.id), None):
            link = f"../notebooks/{name}.ipynb{found['anchor']}"
            entries.append(enter(claim, found["computed"], found["replicates"], link))
        else:
            objection = f"{claim.id} is missing: {claim.notebook} does not record it."
            entries.append(Entry(claim, "missing", objection))
    problems = [entry.objection for entry in entries if entry.objection]
    for name, key in sorted(unclaimed):
        problems.append(f"{name} records {key}, which data/published.csv does not assign to it.")
    return entries, problems


def counts(entries: list[Entry]) -> list[str]:
    """A sentence for each group's verdicts, and for each method's within it.

    Remainders are left out, since each only repeats what two other rows say.
    """
    lines, counted = [], [entry for entry in entries if entry.claim.kind != "remainder"]
    for group in dict.fromkeys(entry.claim.group for entry in counted):
        members = [entry for entry in counted if entry.claim.group == group]
        lines.append(f"{group}: {_tally(members)}")
        for method in dict.fromkeys(entry.claim.method for entry in members if entry.claim.method):
            rows = [entry for entry in members if entry.claim.method == method]
            lines.append(f"{group}, {method}: {_tally(rows)}{_joint_test(rows)}")
    if remainders := len(entries) - len(counted):
        lines.append(f"Not counted: {remainders} remainders, each 1 minus two other shares.")
    return lines


def _tally(entries: list[Entry]) -> str:
    found = Counter(entry.verdict for entry in entries)
    parts = [f"{found[name]} {name}" for name in (*VERDICTS, "missing") if found[name]]
    text = f"of {len(entries)}, {', '.join(parts)}."
    return text if found["differs"] == 1 else text.replace("differs", "differ")


def _joint_test(entries: list[Entry]) -> str:
    """The sum of z², which is roughly χ² if the rows agree and are nearly independent."""
    squares = [entry.z**2 for entry in entries if entry.z is not None]
    if len(squares) < 2:
        return ""
    total, size = sum(squares), len(squares)
    return f" Jointly, χ² = {total:.1f} on {size} df, p = {special.chdtrc(size, total):.2g}."


def as_csv(entries: list[Entry]) -> str:
    rows = []
    for entry in entries:
        claim, z = entry.claim, "" if entry.z is None else f"{entry.z:z.2f}"
        first = [claim.id, claim.published, entry.computed, entry.verdict, claim.note, claim.group]
        rows.append([*first, entry.evidence, entry.tolerance, entry.replicates, z])
    return HEADER + csv_text(rows)
