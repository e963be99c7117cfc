"""Columns are paired row by row or refused, and incomplete rows are left out and counted."""

import numpy as np
import pandas as pd
import pytest

from confdist_toolkit.columns import complete_rows

Y = pd.Series([1.0, 2, 3, 4], index=list("dcba"))


@pytest.mark.parametrize(
    "gappy",
    [
        [5, None, 7, 8],
        np.ma.masked_equal([5, -9, 7, 8], -9),
        pd.Series([5, pd.NA, 7, 8], Y.index, dtype="Int64"),
    ],
)
def test_a_gap_takes_its_row_from_every_argument(gappy):
    for x, tables in [(gappy, []), ({"x": gappy}, ["x"])]:
        given = {"y": Y, "x": x, "n": 9, "names": ["p", "q", None, "s"], "absent": None}
        columns, kept, notes = complete_rows(
            given, "studies", shared=["n"], tables=tables, carried=["names", "absent"]
        )
        assert kept.tolist() == [True, False, True, True]
        assert notes == ["Missing values: 1 of 4 studies left out."]
        assert np.ravel(columns["x"]).tolist() == [5, 7, 8]
        assert (columns["y"].tolist(), columns["n"].tolist()) == ([1, 3, 4], [9, 9, 9])
        assert (columns["names"], columns["absent"]) == (["p", None, "s"], None)


@pytest.mark.parametrize(
    ("x", "kind", "message"),
    [
        (Y[::-1], "shared", "x has another index than y"),
        (Y[::-1], "carried", "x has another index than y"),
        (Y.to_frame()[::-1], "matrices", "x has another index than y"),
        ({"u": Y, "v": Y[::-1]}, "tables", r"x\['v'\] has another index than y"),
        ([1, 2], "shared", "2 values for the 4 rows of y"),
        (3, "matrices", "1 values for the 4 rows of y"),
        (np.eye(4), "shared", "flat list"),
        ("abcd", "carried", "an entry for each"),
        ({"u": [1, 2, 3, 4], "v": [1, 2]}, "tables", "columns of one length"),
        ({"u": [1, 2, 3, 4], "v": [None] * 4}, "tables", "'v' is empty"),
    ],
)
def test_rows_that_cannot_be_paired_are_refused(x, kind, message):
    with pytest.raises(ValueError, match=message):
        complete_rows({"y": Y, "x": x}, **{kind: ["x"]})
