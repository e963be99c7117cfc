import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import confdist as cd
from confdist.display import plots
from confdist.display.formatting import Table
from confdist.display.summaries import SummaryFrame

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plots.plt.close("all")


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


def test_a_ratio_is_drawn_on_a_log_axis():
    H = cd.from_interval(0.5, 8, scale="log")
    ax = H.plot()
    x, y = ax.lines[0].get_data()
    assert ax.get_xscale() == "log" and H.plot(log=False).get_xscale() == "linear"
    np.testing.assert_allclose(y, stats.norm(np.log(2), np.log(4) / 1.959964).pdf(np.log(x)), 1e-5)
    assert cd.combine([stats.lognorm(1), H]).plot().get_xscale() == "log"
    with pytest.raises(ValueError, match="no log axis"):
        cd.normal(-9, 1).plot(log=True)


def test_a_forest_draws_each_interval():
    studies = [cd.normal(-1, 0.5, name=r"$\oops$"), cd.normal(0.2, 0.3, name="B")]
    ax = cd.combine(studies).forest(0.9, exponentiate=True)
    ax.figure.canvas.draw()
    drawn = [segment[:, 0] for segment in ax.collections[0].get_segments()]
    np.testing.assert_allclose(drawn, np.exp([study.interval(0.9) for study in studies]))
    assert ax.get_xscale() == "log" and "90%" in ax.texts[0].get_text()
    assert [label.get_text() for label in ax.get_yticklabels()][1:] == ["B", "Combined"]
    with pytest.raises(ValueError, match="1 entries for 2"):
        cd.combine(studies).forest(labels=["only one"])


def numbers_in(ax):
    return [label.get_text() for label in ax.child_axes[0].get_yticklabels()]


def test_a_forest_marks_open_ends_with_arrows():
    ax = cd.meta_tables([0, 0, 3], 20, [4, 0, 0], 20).forest()
    left, right = (arrows.get_offsets().tolist() for arrows in ax.collections[2:])
    assert (left, right) == ([[ax.get_xlim()[0], 0]], [[ax.get_xlim()[1], 2]])
    assert numbers_in(ax)[1] == "excludes no value"


@pytest.mark.parametrize(
    ("unit", "exponentiate", "first", "second"),
    [
        (1, False, "−0.50 (−0.99, −0.01)", "12.00 (10.04, 13.96)"),
        (1000, False, " −500 ( −990,   −10)", "12000 (10040, 13960)"),
        (0.5, True, "  0.78 (  0.61,    1.00)", "403.43 (151.41, 1074.90)"),
    ],
)
def test_a_forests_numbers_line_up(unit, exponentiate, first, second):
    studies = [cd.normal(-0.5 * unit, 0.25 * unit), cd.normal(12 * unit, unit)]
    assert numbers_in(cd.combine(studies).forest(exponentiate=exponentiate))[:2] == [first, second]


def test_a_forest_of_log_ratios_can_show_ratios():
    ax = cd.meta([-0.7, 0.1, -0.3], [0.2, 0.3, 0.4]).forest(exponentiate=True)
    assert ax.get_xscale() == "log" and numbers_in(ax)[0] == "0.50 (0.34, 0.73)"


def test_long_names_leave_a_forest_its_width():
    name = "The Multicentre International Randomised Trial of 1987"
    ax = cd.combine([cd.normal(0, 1, name=name), cd.normal(1, 1, name=4 * name)]).forest()
    ax.figure.canvas.draw()
    assert ax.get_position().width * ax.figure.get_figwidth() > 2
    assert ax.get_yticklabels()[0].get_text().split() == name.split()


def test_text_is_not_taken_for_true():
    both = cd.combine([cd.normal(0, 1), cd.normal(1, 1)])
    with pytest.raises(ValueError, match="exponentiate must be True or False"):
        both.forest(exponentiate="no")
    with pytest.raises(ValueError, match="sources must be True or False"):
        both.plot(sources="no")


@pytest.mark.parametrize(
    ("function", "log", "label"),
    [
        (lambda x: x, False, "15.9% at 0"),
        (lambda x: x, True, "15.9% at 0"),
        (lambda x: 3 - x, False, "15.9% at 3"),
        (np.log, False, "15.9% at -∞"),
        (np.reciprocal, True, "15.9% at ∞"),
    ],
)
def test_a_density_shows_the_mass_on_a_bound(function, log, label):
    class Censored(cd.Distribution):
        def _score(self, x):
            return x - 1

    H = Censored(method="a test", center=1, scale=1, support=(0, np.inf))
    ax = H.transform(function).plot(log=log)
    assert [text.get_text() for text in ax.texts] == [label]
    assert ax.collections[0].get_segments()[0][1, 1] == pytest.approx(stats.norm.cdf(-1))
    assert not cd.as_distribution(stats.gamma(0.01)).plot().texts


def test_a_small_limit_of_a_vast_interval_is_not_shown_as_0():
    assert repr(cd.Interval(0.45, 9e8)) == "(0.45, 9e+08)"
