import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import confdist as cd
from confdist_toolkit import plots

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plots.plt.close("all")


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


@pytest.mark.parametrize("indexed", ["sources", "weights"])
def test_a_forests_labels_must_share_the_index_of_its_sources(indexed):
    given = {"sources": [cd.normal(0, 1), cd.normal(1, 1)], "weights": [1, 2]}
    given[indexed] = pd.Series(given[indexed], ["a", "b"])
    both, labels = cd.combine(**given), pd.Series({"a": "Oslo", "b": "Lima"})
    given[indexed].index = ["b", "a"]  # too late to count
    shown = both.forest(labels=labels).get_yticklabels()
    assert [label.get_text() for label in shown] == ["Oslo", "Lima", "Combined"]
    with pytest.raises(ValueError, match=f"labels has another index than {indexed}"):
        both.forest(labels=labels[::-1])
    with pytest.raises(ValueError, match="a list or a Series"):
        both.forest(labels=labels.to_dict())
