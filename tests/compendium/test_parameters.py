import jupytext
import pytest

from compendium.__main__ import main
from compendium.parameters import check_conditions, declared

CELL = """\
# %% tags=["parameters"]
label = "ψ; # needs nothing"  # needs care; a label
# needs min(sizes) >= least
sizes = [1, 2]  # of the samples
least = 1
draws = 10  # sets the replicates
seed = 0
"""
PARAMETERS = declared(jupytext.reads(CELL, "py:percent"))
DEFAULTS = {name: parameter.default for name, parameter in PARAMETERS.items()}


def test_a_comment_declares_a_meaning_a_condition_and_a_role():
    assert {name: parameter[1:] for name, parameter in PARAMETERS.items()} == {
        "label": ("needs care; a label", "", ""),
        "sizes": ("of the samples", "min(sizes) >= least", ""),
        "least": ("", "", ""),
        "draws": ("", "", "replicates"),
        "seed": ("", "", "seed"),
    }


@pytest.mark.parametrize("change", [{"sizes": []}, {"least": 2}, {"sizes": "many"}])
def test_a_broken_condition_names_each_value_in_it(change):
    check_conditions(PARAMETERS, DEFAULTS)
    with pytest.raises(ValueError, match=r"^sizes is .* and least is \d, but this notebook needs"):
        check_conditions(PARAMETERS, DEFAULTS | change)


def test_help_lists_a_notebooks_parameters(project, capsys):
    assert main(["run", "lesson", "--help"]) == 0
    assert "  n = 3\n      of parts\n      needs n > 0\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scale = 1.0", "scale = (1.0", "Correct the parameters cell"),
        ("needs n > 0", "needs n < np.inf", "cannot use np"),
    ],
)
def test_a_slip_in_the_parameters_cell_is_named(project, capsys, old, new, message):
    project.edit("notebooks/01_lesson.py", old, new)
    assert main(["run", "lesson"]) == 2
    assert message in capsys.readouterr().err


def test_a_setting_may_follow_an_option(project, capsys):
    assert main(["run", "lesson", "--figures=none", "n=-5"]) == 2
    assert "n is -5" in capsys.readouterr().err
