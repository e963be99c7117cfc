"""Notebook 13 on a reader's questions."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from compendium import paths

SOURCE = paths.find_script("your_own_data").read_text(encoding="utf-8")
BEETLES = {"data_file": "data/beetles.csv", "formula": "dead ~ dose", "trials": "total"}


def answer(**parameters):
    """The notebook's variables once its cells have run, with these parameters put in."""
    before, start, after = SOURCE.partition("run = compendium.start")
    names = {}
    exec(before, names)
    names |= {"replicates": 20} | parameters
    exec(start + after, names)
    return names


@pytest.mark.parametrize(
    ("formula", "interest"),
    [("dead ~ dose", "ED50"), ("dead ~ np.log(dose)", "ld50 of dose")],
)
def test_an_ed50_is_in_the_doses_units_and_gets_no_prior_or_null(formula, interest, capsys):
    names = answer(**BEETLES | {"formula": formula, "interest": interest})
    assert names["best"].median() == pytest.approx(59.2, abs=0.3)
    assert (names["belief"], names["null"]) == (None, None)
    assert "ED50 of dose is about 59." in capsys.readouterr().out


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


@pytest.mark.slow
def test_the_printed_command_works(tmp_path):
    command = re.search(r"```sh\n(.*?)# ```", SOURCE, re.S)[1].replace("\\\n", "").replace("#", "")
    arguments = [sys.executable, "-m", *shlex.split(command), "--out", tmp_path]
    subprocess.run(arguments, cwd=paths.ROOT, check=True)
    results = pd.read_csv(tmp_path / "results.csv").query("table == 'confidence'")
    assert results.query("quantity == 'median'").value.astype(float).between(59, 60).all()
