"""The published numbers, and the rule that gives each its verdict."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

VERDICTS = ("reproduced", "consistent", "differs", "undetermined")
KINDS = ("exact", "simulated", "undetermined")
# The slides do not say how many replicates they used.
ASSUMED_REPLICATES = 10_000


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

    def verdict(self, computed: float, replicates: int | None = None) -> str:
        """Judge a computed value, which for a simulated claim is a share of `replicates`."""
        if self.kind == "undetermined":
            return "undetermined"
        gap = abs(computed - float(self.published))
        if self.kind == "exact":
            return "reproduced" if gap <= 10.0**-self.digits * (1 + 1e-9) else "differs"
        if not replicates:
            raise ValueError(f"{self.id} is simulated; give its number of replicates.")
        variance = computed * (1 - computed) * (1 / ASSUMED_REPLICATES + 1 / replicates)
        return "consistent" if variance >= 0 and gap <= 3 * math.sqrt(variance) else "differs"

    def format(self, computed: float) -> str:
        """A computed value to the digits worth comparing: two more than printed, if exact."""
        return f"{computed:z.{self.digits + 2 * (self.kind == 'exact')}f}"


def read_claims(path: Path) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        for row in rows:
            where = f"{path.name}, line {rows.line_num}"
            try:
                fields: dict[str, Any] = {**row, "digits": int(row["digits"])}
                claim = Claim(**fields)
                float(claim.published)
            except (KeyError, TypeError, ValueError) as error:
                raise ValueError(f"{where} does not fit data/README.md: {error}.") from None
            if claim.id in claims:
                raise ValueError(f"{where} repeats the id {claim.id}; give each row its own.")
            if claim.kind not in KINDS or claim.expected not in VERDICTS:
                raise ValueError(f"{where}: kind must be in {KINDS}, and expected in {VERDICTS}.")
            claims[claim.id] = claim
    return claims
