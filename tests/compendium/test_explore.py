import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

from compendium import explore


def draw(ax, slope=1.0, count=3, color="red"):
    if count == 5:
        raise ValueError("<five>")
    ax.plot(slope * np.arange(count), color=color, label="line")
    ax.bar([1], [slope])  # in the next colour of the cycle
    ax.axvline(slope / 50)


def test_the_still_figure_has_both_ends_of_each_range():
    ranges = {"slope": (2, 4), "count": (2, 9), "color": ["red", "green", "blue"]}
    axes = explore.still(draw, explore.make_controls(draw, ranges)).axes
    assert [ax.get_title() for ax in axes] == [
        *("slope = 1", "slope = 4"),  # widened to hold the first value
        *("count = 2", "count = 9"),
        *("color = red", "color = blue"),
    ]
    assert [ax.lines[0].get_ydata()[-1] for ax in axes] == [2, 8, 1, 8, 2, 2]


def test_a_slider_moves_the_curve_and_not_the_axes():
    controls = explore.make_controls(draw, {"slope": (0, 50), "count": (2, 9)})
    *_, message, image = explore.live(draw, controls).children
    before = plt.imread(io.BytesIO(image.value))
    controls["slope"].value = 50
    moved = (plt.imread(io.BytesIO(image.value)) != before).any(axis=2)
    assert moved.any()
    assert not moved[:, : moved.shape[1] // 8].any()  # the labels of the vertical axis
    controls["slope"].value = 1
    assert (plt.imread(io.BytesIO(image.value)) == before).all()
    controls["count"].value = 5
    assert message.value == "ValueError: &lt;five&gt;"
    controls["count"].value = 6
    assert message.value == ""


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({}, "Give a range"),
        ({"slop": (0, 1)}, r"def draw\(ax, slop"),
        ({"slope": (1, 0)}, "slope must be"),
        ({"slope": 3}, "slope must be"),
    ],
)
def test_mistakes_are_named(ranges, message):
    with pytest.raises(ValueError, match=message):
        explore.make_controls(draw, ranges)


def test_a_slider_steps_through_round_numbers():
    slider = explore.make_controls(draw, {"slope": (0.2683, 5.366)})["slope"]
    assert (slider.min, slider.value, slider.max, slider.step) == (0.3, 1, 5.4, 0.1)
