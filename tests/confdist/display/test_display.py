import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import confdist as cd
from confdist.display.formatting import Table
from confdist.display.summaries import SummaryFrame


def test_a_summary_shows_its_level_and_stays_a_series():
    summary = cd.normal(0.3, 0.2).summary(0.9, exponentiate=True)
    assert [summary["low"], summary.high] == pytest.approx(
        np.exp(stats.norm(0.3, 0.2).interval(0.9))
    )
    assert summary["mean"] == pytest.approx(np.exp(0.32))
    for shown in repr(summary), summary._repr_html_():
        assert "90% interval" in shown and "(0.9714, 1.876)" in shown
    assert type(summary * 2) is pd.Series
    summary["low"] = 0.125
    assert "0.125" in repr(summary) and "0.125" in summary._repr_html_()


def test_a_frame_shows_its_table_and_keeps_its_columns():
    table = Table("<b>", [["<i>", "<u>"]], ["", "<s>"], ["<q>"])
    frame = SummaryFrame({"a": [1.0, 2.0]}).showing(table)
    assert repr(frame) == repr(table) and frame["a"].name == "a"
    assert all(f"&lt;{tag}&gt;" in frame._repr_html_() for tag in "biusq")


def test_r_star_is_spelled_as_in_print(doses):
    H = cd.glm("dead ~ dose", doses, trials=20).confidence("dose", "rstar")
    assert H.method == "rstar" and "by r*" in repr(H) and "by r*" in H.summary()._repr_html_()


def test_an_open_end_says_why_on_any_scale():
    class Turning(cd.Distribution):
        def _score(self, x):
            return x.clip(max=1)

        def confidence_set(self, level=0.95):
            return [cd.Interval(special.ndtri((1 - level) / 2), np.inf, status=(None, "turned"))]

    H = Turning(method="a test", center=0, scale=1).transform(lambda x: np.exp(-x))
    assert H.interval().status == ("turned", "limit")
    assert "no lower limit: the score turns" in repr(H)


def test_a_small_limit_of_a_vast_interval_is_not_shown_as_0():
    assert repr(cd.Interval(0.45, 9e8)) == "(0.45, 9e+08)"
