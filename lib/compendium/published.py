"""The published numbers, and the rule that gives each its verdict."""

import csv
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from compendium import paths

VERDICTS = ("reproduced", "consistent", "input", "differs", "undetermined")
# Each kind of number, and its verdict when ours agrees.
KINDS = {
    "exact": "reproduced",
    "input": "input",
    "simulated": "consistent",
    "remainder": "consistent",
    "undetermined": "undetermined",
}
GROUPS = {"works": "numbers of the two works", "independent": "independent numbers"}
# The slides do not say how many replicates they used.
ASSUMED_REPLICATES = 10_000
# A miss of exactly one unit in the last place must not fail by rounding.
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Claim:
    """A row of data/published.csv, whose columns data/README.md describes."""

    id: str
    source: str
    place: str
    quantity: str
    published: str
    digits: int
    kind: str
    notebook: str
    expected: str
    note: str
    group: str = "works"
    tolerance: str = ""

    def verdict(self, computed: float | None, replicates: int | None = None) -> str:
        """Judge a computed value, which for a simulated claim is a share of `replicates`."""
        if self.kind == "undetermined" or computed is None:
            return "undetermined"
        allowed = float(self.tolerance or 10.0**-self.digits) * (1 + _ROUNDING)
        if KINDS[self.kind] == "consistent":
            if not replicates:
                raise ValueError(f"{self.id} is simulated; give its number of replicates.")
            variance = computed * (1 - computed) * (1 / ASSUMED_REPLICATES + 1 / replicates)
            allowed = 3 * math.sqrt(max(variance, 0))
        return KINDS[self.kind] if abs(computed - float(self.published)) <= allowed else "differs"

    @property
    def places(self) -> int:
        """The decimals of a computed value that are worth comparing."""
        if self.tolerance:
            return 1 - math.floor(math.log10(float(self.tolerance)))
        return self.digits if KINDS[self.kind] == "consistent" else self.digits + 2

    def format(self, computed: float | None) -> str:
        blank = self.kind == "undetermined" or computed is None
        return "" if blank else f"{computed:z.{self.places}f}"


def read_claims(path: Path) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        for row in rows:
            where = f"{path.name}, line {rows.line_num}"
            try:
                fields: dict[str, Any] = {**row, "digits": int(row["digits"])}
                claim = Claim(**fields)
                float(claim.published), float(claim.tolerance or 0)
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(f"{where} does not fit data/README.md: {error}.") from None
            if claim.id in claims:
                raise ValueError(f"{where} repeats the id {claim.id}; give each row its own.")
            for column, valid in ("kind", KINDS), ("expected", VERDICTS), ("group", GROUPS):
                if getattr(claim, column) not in valid:
                    raise ValueError(f"{where}: {column} must be one of {', '.join(valid)}.")
            claims[claim.id] = claim
    return claims


def compare(
    path: Path,
    values: Mapping[str, float | None],
    replicates: int | Mapping[str, int] | None = None,
    layout: pd.DataFrame | None = None,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table of values beside the published ones, and the record that the ledger reads."""
    claims, rows, record = read_claims(path), {}, {}
    for key, value in values.items():
        if key not in claims:
            raise ValueError(f"data/published.csv has no {key!r}. {paths.suggest(key, claims)}")
        claim = claims[key]
        count = replicates.get(key) if isinstance(replicates, Mapping) else replicates
        # Digits past these differ between machines, and would dirty the committed notebook.
        kept = claim.places + (3 if count else 1)
        computed = None if value is None else round(float(value), kept)
        record[key] = {"computed": computed, "replicates": count and int(count)}
        verdict = claim.verdict(computed, count)
        rows[key] = claim.quantity, claim.published, claim.format(computed), verdict
    table = pd.DataFrame(rows, ["quantity", "published", "computed", "verdict"]).T
    if layout is None:
        return table.reset_index(drop=True), record
    table["computed"] += [" (differs)" if found == "differs" else "" for found in table.verdict]
    shown = ["published", "computed"] if any(table.computed) else ["published"]
    parts = {name: layout.map(table[name].get) for name in shown}
    lines = {(row, name): parts[name].loc[row] for row in layout.index for name in shown}
    return pd.DataFrame(lines).T, record
