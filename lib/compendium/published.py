"""The published numbers, and the rule that gives each its verdict."""

import csv
import io
import math
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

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
# A simulated share differs if it is more than this many standard errors from the printed one.
Z_LIMIT = 3
# Chance moves our own share by more than this many of its standard errors once in a million runs.
CHANCE = 5
# What the first format of the file, which lacks the column `replicates`, meant for every share.
_FIRST_FORMAT = {"replicates": "10000", "nominal": "0.025"}
# A miss of exactly one unit in the last place must not fail by rounding.
_ROUNDING = 1 + 1e-9

# Our values by id, and the replicates behind all of them or behind each.
Values = Mapping[str, float | None]
Replicates = int | Mapping[str, int] | None


class Claim(NamedTuple):
    """A row of data/published.csv, whose columns docs/validation.md describes."""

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
    method: str = ""
    replicates: str = ""
    nominal: str = ""
    pinned: str | None = None  # None in a file without this column

    @property
    def is_simulated(self) -> bool:
        return KINDS[self.kind] == "consistent"

    def verdict(self, computed: float | None, replicates: int | None = None) -> str:
        """Judge a computed value, which for a simulated claim is a share of `replicates`."""
        if self.kind == "undetermined" or computed is None:
            return "undetermined"
        gap = abs(computed - float(self.published))
        return KINDS[self.kind] if gap <= self.allowed(computed, replicates) else "differs"

    def allowed(self, computed: float, replicates: float | None) -> float:
        """The largest gap from the printed number that counts as agreement."""
        if self.is_simulated:
            return Z_LIMIT * self.standard_error(computed, replicates)
        return float(self.tolerance or 10.0**-self.digits) * _ROUNDING

    def standard_error(self, share: float, replicates: float | None) -> float:
        """Of the gap between two shares: from both simulations, and the printed one's rounding."""
        if not replicates:
            raise ValueError(f"{self.id} is simulated; give its number of replicates.")
        paper = self._variance(share) / float(self.replicates or math.inf)
        return math.sqrt(paper + self._variance(share) / replicates + 100.0**-self.digits / 12)

    def _variance(self, share: float) -> float:
        # A share of exactly 0 or 1 would claim to have no error, so the printed one stands in.
        share = share if 0 < share < 1 else float(self.published)
        return share * (1 - share)

    def objection(self, computed: float | None, replicates: int | None) -> str | None:
        """Why this result fails validation, if it does. Chance alone never makes it fail."""
        verdict, chance = self.verdict(computed, replicates), 0.0
        found = f"{self.id} {verdict}: printed {self.published}, computed {self.format(computed)}"
        possible = {verdict}
        if self.is_simulated and computed is not None and replicates:
            # What is expected is the verdict of an endless run. These are the ones it could give.
            variance = max(map(self._variance, (computed, float(self.pinned or self.published))))
            chance = CHANCE * math.sqrt(variance / replicates)
            excess = abs(computed - float(self.published)) - self.allowed(computed, math.inf)
            possible = {"consistent" if excess + d <= 0 else "differs" for d in (-chance, chance)}
        if self.expected not in possible:
            return f"{found}, but {self.expected!r} was expected."
        if self.pinned and computed is not None:
            moved = abs(computed - float(self.pinned))
            unit = max(_unit(self.pinned), 10.0 ** -(self.places + 1))  # no more digits are stored
            if not moved <= unit * _ROUNDING + chance:
                return f"{found}, but our value is pinned at {self.pinned}."
        return self._omission()

    def _omission(self) -> str | None:
        """What the row must still say, for a reader to trust its verdict."""
        if self.expected == "differs" and self.pinned == "":
            return f"{self.id} is known to differ; put our value under `pinned` in published.csv."
        if self.pinned and _unit(self.pinned) > float(self.tolerance or _unit(self.published)):
            return f"{self.id} is pinned at {self.pinned}; give it more digits."
        is_loose = float(self.tolerance or 10.0**-self.digits) > _unit(self.published) * _ROUNDING
        if is_loose and not self.note:
            return f"{self.id} needs a note in data/published.csv to explain its wide tolerance."
        if self.expected in ("input", "differs", "undetermined") and not self.note:
            return f"{self.id} needs a note in data/published.csv to explain it."
        return None

    @property
    def places(self) -> int:
        """The decimals of a computed value that are worth comparing."""
        if self.is_simulated:
            return max(self.digits, 4)
        if self.tolerance:
            return max(1 - math.floor(math.log10(float(self.tolerance))), min(self.digits, 4), 0)
        return max(self.digits + 2, 0)

    def format(self, computed: float | None) -> str:
        blank = self.kind == "undetermined" or computed is None
        return "" if blank else f"{computed:z.{self.places}f}"


def _unit(number: str) -> float:
    """One unit of the last digit of a number as it is written."""
    return 10.0 ** int(Decimal(number).as_tuple().exponent)


def read_claims(path: Path) -> dict[str, Claim]:
    claims: dict[str, Claim] = {}
    try:
        rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")), restval="", strict=True)
        header = rows.fieldnames = [name.strip().lower() for name in rows.fieldnames or []]
        # A spreadsheet may add empty rows and columns.
        filled = [(rows.line_num, row) for row in rows if "".join(map(str, row.values())).strip()]
    except UnicodeDecodeError:
        raise ValueError(f"{path.name} is not UTF-8 text; save it as CSV UTF-8.") from None
    except csv.Error:
        raise ValueError(f"{path.name} has a stray quote after line {rows.line_num}.") from None
    required = [name for name in Claim._fields if name not in Claim._field_defaults]
    if wrong := [*(set(required) - set(header)), *(set(header) - {*Claim._fields, ""})]:
        raise ValueError(
            f"The first line of {path.name} must name its columns, with commas between them: "
            f"{', '.join(required)}, and any of {', '.join(Claim._field_defaults)}. "
            f"Check {min(wrong)!r}."
        )
    for line, row in filled:
        try:
            claim = _claim(row if "replicates" in header else _FIRST_FORMAT | row)
            if claims.setdefault(claim.id, claim) is not claim:
                raise ValueError(f"it repeats the id {claim.id}; give each row its own")
        except ValueError as error:
            raise ValueError(f"{path.name}, line {line}: {error}.") from None
    return claims


def _claim(row: dict[Any, Any]) -> Claim:
    if None in row or row.pop("", "").strip():
        raise ValueError("it has too many fields; put text that has a comma in double quotes")
    row = {column: text.strip() for column, text in row.items()}
    for column, valid in ("kind", KINDS), ("expected", VERDICTS):
        row[column] = row[column].lower()
        if row[column] not in valid:
            raise ValueError(f"{column} must be one of {', '.join(valid)}")
    for column in ("published", "digits", "tolerance", "replicates", "nominal", "pinned"):
        low, above = (0, " above 0") if column in ("tolerance", "replicates") else (-math.inf, "")
        is_read = row.get(column) or column in ("published", "digits")
        if is_read and not low < pd.to_numeric(row[column], errors="coerce") < math.inf:
            raise ValueError(f"{column} must be a number{above}, not {row[column]!r}")
    row |= {"digits": int(float(row["digits"])), "group": row.get("group") or "works"}
    claim = Claim(**row)
    if claim.is_simulated and not 0 <= float(claim.published) <= 1:
        raise ValueError("a simulated number must be a share from 0 to 1, such as 0.95 for 95%")
    return claim


def compare(
    path: Path, values: Values, replicates: Replicates = None, layout: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """A table of values beside the published ones, and the record that the ledger reads."""
    claims, rows, record = read_claims(path), {}, {}
    for key, value in values.items():
        if key not in claims:
            raise ValueError(f"data/published.csv has no {key!r}. {paths.suggest(key, claims)}")
        claim = claims[key]
        if value is not None and not math.isfinite(value):
            raise ValueError(f"The value for {key} is {value}. Give a finite number, or None.")
        count = replicates.get(key) if isinstance(replicates, Mapping) else replicates
        # Digits past these differ between machines, and would dirty the committed notebook.
        kept = claim.places + (3 if count else 1)
        computed = None if value is None else round(float(value), kept)
        record[key] = {"computed": computed, "replicates": count and int(count)}
        verdict = claim.verdict(computed, count)
        wide = f" (within {claim.tolerance})" if claim.tolerance and verdict != "differs" else ""
        rows[key] = claim.quantity, claim.published, claim.format(computed) + wide, verdict
    table = pd.DataFrame(rows, ["quantity", "published", "computed", "verdict"]).T
    if layout is None:
        return table.reset_index(drop=True), record
    table["computed"] += [" (differs)" if found == "differs" else "" for found in table.verdict]
    shown = ["published", "computed"] if any(table.computed) else ["published"]
    parts = {name: layout.map(table[name].get) for name in shown}
    lines = {(row, name): parts[name].loc[row] for row in layout.index for name in shown}
    return pd.DataFrame(lines).T, record
