"""The notebooks that take a reader's own file, on such files."""

import re
import shlex
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from compendium import paths
from compendium.run import Run

SOURCE = paths.find_script("your_own_data").read_text(encoding="utf-8")
BEETLES = {"data_file": "data/beetles.csv", "formula": "dead ~ dose", "trials": "total"}


@pytest.fixture(autouse=True)
def figures(monkeypatch):
    """The figures that a notebook shows, by name. They are kept undrawn, to save time."""
    shown = {}
    monkeypatch.setattr(Run, "figure", lambda _, figure, name, alt: shown.update({name: figure}))
    yield shown
    plt.close("all")


def answer(notebook="your_own_data", **parameters):
    """The notebook's variables once its cells have run, with these parameters put in."""
    source = paths.find_script(notebook).read_text(encoding="utf-8")
    before, start, after = source.partition("run = compendium.start")
    names = {}
    exec(before, names)
    names |= {"replicates": 20} | parameters
    exec(start + after, names)
    return names


@pytest.mark.parametrize(
    ("formula", "interest"),
    [
        ("dead ~ dose", "ED50"),
        ("dead ~ log(dose)", "ED50"),
        ("dead ~ np.log10(dose + 1)", "ld50 of dose"),
        pytest.param("dead ~ np.log(dose)", "ED50 of np.log(dose)", marks=pytest.mark.slow),
        pytest.param("dead ~ log2(dose / 10)", "ED50", marks=pytest.mark.slow),
        pytest.param("dead ~ I(dose / 1000)", "ED50", marks=pytest.mark.slow),
    ],
)
def test_an_ed50_is_in_the_doses_units_and_gets_no_prior_or_null(formula, interest, capsys):
    names = answer(**BEETLES | {"formula": formula, "interest": interest})
    assert names["best"].median() == pytest.approx(59.2, abs=0.3)
    assert (names["belief"], names["null"]) == (None, None)
    assert "ED50 of dose is about 59." in capsys.readouterr().out


def test_a_prior_for_an_ed50_is_in_the_doses_units_whatever_the_models():
    given = {"formula": "dead ~ log10(dose)", "interest": "ED50", "prior": "lognorm"}
    names = answer(**BEETLES | given, prior_arguments=[0.01, 0, 61])
    assert 59.5 < names["posterior"].median() < 60.5
    assert names["drawn"].median() == pytest.approx(np.log10(61))


def test_a_prior_without_arguments_is_stated_in_full(capsys):
    answer(**BEETLES, interest="dose", prior="norm")
    assert "`norm`, with location 0 and scale 1" in capsys.readouterr().out


def test_a_readers_file_is_drawn_and_named_as_plain_text(tmp_path, figures, capsys):
    beetles = pd.read_csv(paths.ROOT / "data" / "beetles.csv")
    beetles.to_csv(file := tmp_path / "cost $^$.csv", index=False)
    answer(**BEETLES | {"data_file": str(file)}, interest="ED50")
    assert "prostate" not in capsys.readouterr().out
    assert [figure.get_suptitle() for figure in figures.values()] == [file.name] * 2
    figures["data"].draw_without_rendering()  # as maths, that name would be an error
    curve, points = (line.get_xydata() for line in figures["data"].axes[0].lines)
    assert np.allclose(points, np.column_stack([beetles.dose, beetles.dead / beetles.total]))
    assert np.interp(0.5, curve[:, 1], curve[:, 0]) == pytest.approx(59.4, abs=0.1)


def test_a_ratio_by_name_is_tested_at_1_and_takes_a_prior_in_its_own_units():
    names = answer(**BEETLES, interest="odds ratio", prior="lognorm", prior_arguments=[1.0])
    assert np.allclose(names["best"].interval(), np.exp(names["fit"].confidence("dose").interval()))
    assert names["null"] == 1
    assert names["posterior"].median() == pytest.approx(names["best"].median(), abs=0.01)


def test_arguments_alone_give_a_normal_prior_and_none_gives_none():
    given = BEETLES | {"interest": "dose", "prior_arguments": [2.0, 3.0]}
    assert answer(**given)["belief"].cdf(5) == pytest.approx(0.8413, abs=1e-4)
    assert answer(**given, prior="none")["belief"] is None


def test_a_ratio_that_the_link_does_not_give_is_refused():
    with pytest.raises(ValueError, match="needs a model with the log link"):
        answer(**BEETLES, interest="risk ratio")


def trials(folder, a, n1, c, n2):
    pd.DataFrame({"a": a, "n1": n1, "c": c, "n2": n2}).to_csv(folder / "mine.csv", index=False)
    return str(folder / "mine.csv")


@pytest.mark.parametrize("given_as", ["tables_file", "studies_file"])
def test_sparse_counts_are_pooled_from_the_counts_and_alone(given_as, tmp_path, figures, capsys):
    file = trials(tmp_path, [1, 2, 1, 2], 30, [3, 4, 2, 3], 30)
    names = answer("meta_analysis", **{given_as: file})
    assert "fit" not in names and "BCG" not in capsys.readouterr().out
    assert names["common"].median() == pytest.approx(6 / 114 / (12 / 108), rel=0.03)
    assert {figure.get_suptitle() for figure in figures.values()} == {"mine.csv"}


@pytest.mark.slow
def test_ample_counts_give_a_risk_ratio_and_no_example(tmp_path, figures, capsys):
    file = trials(tmp_path, [20, 40, None, 30, 50], 500, [40, 80, 9, 60, 100], 500)
    names, said = answer("meta_analysis", studies_file=file), capsys.readouterr().out
    assert "common" not in names and "missing value: 1" in said
    assert np.exp(names["mean"].median()) == pytest.approx(0.5, abs=0.01)
    assert figures["studies"].axes[0].get_xlabel().startswith("Risk ratio")
    assert {figure.get_suptitle() for figure in figures.values()} == {"mine.csv"}


def test_more_events_than_patients_are_refused(tmp_path):
    with pytest.raises(ValueError, match="more events than people"):
        answer("meta_analysis", studies_file=trials(tmp_path, [12, 3], 10, [4, 5], 10))


@pytest.mark.slow
def test_conflict_and_assurance_follow_the_readers_histogram(tmp_path, capsys):
    (tmp_path / "gloom.csv").write_text("low,high,weight\n-0.4,-0.3,1\n")
    names = answer("expert_opinion_trial", opinion_file=str(tmp_path / "gloom.csv"))
    assert names["posterior"].conflict < 1e-4 and names["assurance"] < 1e-6
    said = capsys.readouterr().out
    assert "the trial conflict" in said and "stand-in" not in said


@pytest.mark.slow
def test_the_printed_command_works(tmp_path):
    command = re.search(r"```sh\n(.*?)# ```", SOURCE, re.S)[1].replace("\\\n", "").replace("#", "")
    arguments = [sys.executable, "-m", *shlex.split(command), "--out", tmp_path]
    subprocess.run(arguments, cwd=paths.ROOT, check=True)
    results = pd.read_csv(tmp_path / "results.csv").query("table == 'confidence'")
    assert results.query("quantity == 'median'").value.astype(float).between(59, 60).all()
