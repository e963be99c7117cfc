import numpy as np
import pandas as pd
import pytest

from compendium.frames import render

FRAME = pd.DataFrame(
    {"count": [3, 40], "p": [-1e-9, np.nan], "ends": [(0.5, np.inf), (1.0, 2.0)]},
    index=pd.Index(["r", "r*"], name="method"),
)


def words(frame, digits=4):
    return [line.split() for line in render(frame, digits)["text/plain"].splitlines()]


def test_digits_are_fixed_by_column():
    assert words(FRAME, {"p": 2, "ends": 1})[2:] == [
        ["r", "3", "0.00", "(0.5,", "inf)"],
        ["r*", "40", "–", "(1.0,", "2.0)"],
    ]
    with pytest.raises(ValueError, match="not columns"):
        render(FRAME, {"q": 2})


def test_a_column_answers_to_any_of_its_headings():
    frame = pd.DataFrame({("a", "low"): [0.5], ("a", "high"): [0.5], ("b", "high"): [0.5]})
    assert words(frame, {"low": 1, "b": 2})[-1] == ["0.5", "0.5000", "0.50"]


def test_numbers_as_labels_lose_their_rounding_error():
    assert words(pd.DataFrame({0.1 + 0.2: [1]}, index=[1 - 0.9])) == [["0.3"], ["0.1", "1"]]


def test_nothing_is_cut_short_and_the_frame_is_unchanged():
    frame = pd.DataFrame(np.ones((100, 30))).assign(note="long " * 40)
    before = frame.copy()
    assert all("..." not in shown for shown in render(frame).values())
    assert frame.equals(before)


def test_text_stays_text():
    text = "<b>$a$</b> & more"
    frame = pd.DataFrame({text: [text]}, index=pd.Index([text], name=text))
    html = render(frame.rename_axis(columns=text))["text/html"]
    assert "<b>" not in html and html.count("&lt;b&gt;") == 5
    assert "mathjax_ignore" in html
