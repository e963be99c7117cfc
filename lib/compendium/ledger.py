"""The ledger: every published number, judged against the value that a notebook recorded."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from scipy import special

from compendium import pairs, paths
from compendium.published import VERDICTS, Claim
from compendium.text import csv_text

# A notebook's values by id. Each has `computed`, `replicates`, and its section's `anchor`.
Values = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Entry:
    """A published number and our value for it, which is a share of `replicates` if simulated."""

    claim: Claim
    verdict: str
    value: float | None = None
    replicates: int | None = None
    link: str = ""

    @property
    def computed(self) -> str:
        return self.claim.format(self.value)

    @property
    def z(self) -> float | None:
        """Our share less the printed one, in standard errors."""
        if self.value is None or not self.claim.is_simulated:
            return None
        error = self.claim.standard_error(self.value, self.replicates)
        return (self.value - float(self.claim.published)) / error

    @property
    def tolerance(self) -> str:
        if self.value is None or not self.computed:
            return ""
        allowed = self.claim.allowed(self.value, self.replicates)
        return self.claim.format(allowed) if self.claim.is_simulated else f"{allowed:.6g}"

    @property
    def evidence(self) -> str:
        """How much a share's agreement shows. Little, if the nominal rate would agree as well."""
        claim = self.claim
        if self.verdict != "consistent" or claim.kind == "remainder" or not claim.nominal:
            return "none" if claim.kind == "remainder" else ""
        agrees = claim.verdict(float(claim.nominal), self.replicates) == "consistent"
        return "weak" if agrees else "strong"

    def row(self) -> dict[str, Any]:
        """The entry as data/ledger.csv has it."""
        claim, z = self.claim, self.z
        return {
            "id": claim.id,
            "published": claim.published,
            "computed": self.computed,
            "verdict": self.verdict,
            "note": claim.note,
            "group": claim.group,
            "evidence": self.evidence,
            "tolerance": self.tolerance,
            "replicates": "" if z is None else self.replicates,
            "z": "" if z is None else f"{z:z.2f}",
        }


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
    entries, problems = [], []
    unclaimed = {(name, key) for name, values in notebooks.items() for key in values}
    stems = {paths.unnumbered(name): name for name in notebooks}
    for claim in claims:
        name = stems.get(paths.unnumbered(claim.notebook), "")
        if (name, claim.id) not in unclaimed:
            entries.append(Entry(claim, "missing"))
            problems.append(f"{claim.id} is missing: {claim.notebook} does not record it.")
            continue
        unclaimed.remove((name, claim.id))
        found = notebooks[name][claim.id]
        value, count = found["computed"], found["replicates"]
        link = f"../notebooks/{name}.ipynb{found['anchor']}"
        entries.append(Entry(claim, claim.verdict(value, count), value, count, link))
        problems += filter(None, [claim.objection(value, count)])
    problems += [
        f"{name} records {key}, which data/published.csv does not assign to it."
        for name, key in sorted(unclaimed)
    ]
    return entries, problems


def counts(entries: list[Entry]) -> list[str]:
    """A sentence for each group's verdicts, and for each method's within it.

    Remainders are left out, since each only repeats what two other rows say.
    """
    lines = []
    counted = [entry for entry in entries if entry.claim.kind != "remainder"]
    for group, members in grouped(counted, lambda claim: claim.group).items():
        lines.append(f"{group}: {_tally(members)}")
        for method, rows in grouped(members, lambda claim: claim.method).items():
            lines += [f"{group}, {method}: {_tally(rows)}{_joint_test(rows)}"] if method else []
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


def grouped(entries: list[Entry], key: Callable[[Claim], str]) -> dict[str, list[Entry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry.claim)].append(entry)
    return dict(groups)


def as_csv(entries: list[Entry]) -> str:
    rows = [entry.row() for entry in entries]
    return csv_text([*map(list, rows[:1]), *(list(row.values()) for row in rows)])
