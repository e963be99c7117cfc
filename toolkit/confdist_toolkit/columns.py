"""The one way in for columns of data: pairing their rows, and checking counts and sizes."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from confdist._numerics.arrays import Array, Mask
from confdist.inputs.checks import check_numbers, check_same_index

MAX_COUNT = 1e12
MAX_COEFFICIENTS = 500
MAX_CELLS = 50_000_000


def complete_rows(
    given: Mapping[str, Any],
    unit: str = "rows",
    *,
    shared: Collection[str] = (),
    matrices: Collection[str] = (),
    tables: Collection[str] = (),
    carried: Collection[str] = (),
) -> tuple[dict[str, Any], Mask, list[str]]:
    """Pair the rows of a call's arguments, and leave out each row that lacks a value.

    `given` maps each argument's name to what the user passed, unconverted, so that it still has
    its index and its mask. The first sets the number of rows. Rows are paired by position, so
    arguments of another length, and pandas objects whose indexes disagree, are refused. So are
    data with no complete row. NaN, None, `pd.NA` and masked entries are missing; infinity is not.

    An argument is a flat column of numbers, and comes back as floats, unless it is named in:

    - `shared`: it may also be one number for all the rows, and comes back as a column.
    - `matrices`: it may also have several numbers in a row.
    - `tables`: a DataFrame, a dict of columns or an array, which may hold text. It comes back as
      a DataFrame with the index 0, 1, 2, …. None stays None.
    - `carried`: a sequence of anything, such as labels or distributions. It follows the rows, but
      never causes one to be left out, and comes back as a list. None stays None.

    Returns the arguments in the order given, a mask of the rows that were kept, and a list with
    a note that counts the `unit` left out, if any were.

    >>> given = {"events": [3, None, 5], "size": 20, "labels": ["A", "B", "C"]}
    >>> columns, kept, notes = complete_rows(given, "studies", shared=["size"], carried=["labels"])
    >>> columns
    {'events': array([3., 5.]), 'size': array([20., 20.]), 'labels': ['A', 'C']}
    >>> notes
    ['Missing values: 1 of 3 studies left out.']
    """
    check_same_index(given)
    columns: dict[str, Any] = {}
    for name, value in given.items():
        if name not in (*tables, *carried):
            column = columns[name] = np.atleast_1d(check_numbers(name, value))
            if column.ndim > 1 + (name in matrices):
                raise ValueError(f"{name} must be a flat list, not of shape {column.shape}.")
        elif value is not None:
            if isinstance(value, str) or not np.iterable(value):
                raise ValueError(f"{name} must have an entry for each of the {unit}.")
            columns[name] = as_table(name, value) if name in tables else np.fromiter(value, object)
    first = next(iter(columns))
    kept = np.ones(count := len(columns[first]), bool)
    for name, column in columns.items():
        if name in shared and len(column) == 1:
            column = columns[name] = column.repeat(count)
        if len(column) != count:
            raise ValueError(
                f"{name} has {len(column)} values for the {count} {unit} of {first}. "
                f"Give {'one, or ' * (name in shared)}one for each."
            )
        if name not in carried:
            missing = column.isna().to_numpy(bool) if name in tables else np.isnan(column)
            kept &= ~missing.any(axis=tuple(range(1, missing.ndim)))
            if count and not kept.any():
                empty = column.columns[missing.all(axis=0)].tolist() if name in tables else []
                cause = f"The column {empty[0]!r} is empty" if empty else f"{name} lacks values"
                raise ValueError(f"There are no complete {unit}. {cause}.")
    for name, column in columns.items():
        column = column if kept.all() else column[kept]
        if name in tables:
            column = column.reset_index(drop=True)
        columns[name] = list(column) if name in carried else column
    notes = [f"Missing values: {count - kept.sum()} of {count} {unit} left out."]
    return {name: columns.get(name) for name in given}, kept, [] if kept.all() else notes


def as_table(name: str, value: Any) -> Any:
    """A DataFrame with its rows as they were given, which pandas alone would sort by label."""
    import pandas as pd  # Slow to import.

    check_same_index({name: value})
    try:
        return pd.DataFrame(dict(value) if isinstance(value, Mapping) else value)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold flat columns of one length ({error}).") from None


def check_counts(name: str, counts: Array) -> Array:
    """Return `counts` if they are whole numbers from 0 to the limit."""
    bad = counts[~((counts >= 0) & (counts <= MAX_COUNT) & (counts == np.round(counts)))]
    if bad.size:
        kind = "a negative count" if bad[0] < 0 else "the value"
        raise ValueError(
            f"{name!r} has {kind} {bad[0]:g}. Counts are whole numbers from 0 to {MAX_COUNT:g}."
        )
    return counts


def check_size(rows: int, coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS or rows * coefficients > MAX_CELLS:
        raise ValueError(
            f"The model has {rows:,} rows and about {coefficients:,} coefficients. The limits are "
            f"{MAX_COEFFICIENTS} coefficients, and {MAX_CELLS:,} for rows × coefficients. "
            "Check for an identifier used as a factor."
        )
