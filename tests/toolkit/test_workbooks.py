import openpyxl
import pandas as pd
import pytest

from confdist import read_table

CLEAN = "group,dose,dead\nlow,0.5,1\nlow,1.25,4\nhigh,-12.125,1500\n"
EXPECTED = {"group": ["low", "low", "high"], "dose": [0.5, 1.25, -12.125], "dead": [1, 4, 1500]}


def test_a_workbook(tmp_path):
    frame = pd.DataFrame(
        {"ion": ["Na", "K", None], "x": [0.1 + 0.7, 1.5e-7, 1.125], "ok": [True, False, True]}
    )
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        frame.to_excel(book, sheet_name="ions", startrow=2, startcol=1, index=False)
        book.sheets["ions"]["A1"] = "A title"
        pd.DataFrame(EXPECTED).to_excel(book, sheet_name="doses")
    pd.testing.assert_frame_equal(read_table(tmp_path / "book.xlsx"), frame, atol=0, rtol=1e-14)
    assert read_table(tmp_path / "book.xlsx", sheet="doses").to_dict("list") == EXPECTED
    (tmp_path / "text.xlsx").write_text(CLEAN)
    with pytest.raises(ValueError, match="not a workbook"):
        read_table(tmp_path / "text.xlsx")


def saved(tmp_path, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    hidden = book.create_sheet("old", 0)
    hidden["A1"], hidden["A2"], hidden.sheet_state, book.active = "x", 9, "hidden", 1
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


def test_a_hidden_sheet_is_read_only_by_name(tmp_path):
    path = saved(tmp_path, [["x"], [1]])
    assert (read_table(path).x.item(), read_table(path, sheet="old").x.item()) == (1, 9)
    with pytest.raises(ValueError, match="Unknown sheet 1"):
        read_table(path, sheet=1)


def test_lost_cells_are_refused_where_they_are_wanted(tmp_path):
    rows = [["A title"], ["arm", "y", "se"], ["drug", 3, 0.5], [None, 2, "=1/4"]]
    path = saved(tmp_path, rows, "A1:C1", "A3:A4")
    assert read_table(path, ["y"]).y.tolist() == [3, 2]
    with pytest.raises(ValueError, match="A3:A4 are merged"):
        read_table(path, ["arm", "y"])
    with pytest.raises(ValueError, match="C4 is a formula"):
        read_table(path, ["se"])
    with pytest.raises(ValueError, match="A3 is text"):
        read_table(saved(tmp_path, [["n"], [1.125], ["13.598"]]))
