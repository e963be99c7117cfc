from collections import namedtuple

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import compendium
from compendium import pairs, paths


@pytest.fixture
def start(project):
    defaults = pairs.defaults(paths.find_script("lesson"))
    with mpl.rc_context():
        yield lambda **changes: compendium.start("lesson", {**defaults, **changes})


def test_defaults_are_recognised_in_any_spelling(start, project):
    assert start(scale=1, sizes=(1, 2), data_file=project.root / "data/numbers.csv").at_defaults
    for change in ({"n": 4}, {"sizes": np.arange(2)}, {"data_file": "other.csv"}, {"seed": 2}):
        assert not start(**change).at_defaults


def test_changed_parameters_claim_nothing_and_leave_the_figures(start, project, capsys):
    before = project.committed()
    run = start(n=4)
    run.reproduce({"third": 1 / 3})
    run.figure(plt.figure(), "line", alt="empty")
    assert "0.333" not in capsys.readouterr().out
    assert project.committed() == before
    start().reproduce({"third": 1 / 3})
    assert capsys.readouterr().out.split()[-3:] == ["0.333", "0.33333", "reproduced"]


def test_a_run_with_another_seed_is_still_compared(start, capsys):
    run = start(seed=2)
    run.reproduce({"third": 1 / 3})
    assert not run.at_defaults and "reproduced" in capsys.readouterr().out


def test_a_parameter_changed_after_the_start_claims_nothing(project, capsys):
    before = project.committed()
    namespace = dict(pairs.defaults(paths.find_script("lesson")))
    with mpl.rc_context():
        run = compendium.start("lesson", namespace)
    run.figure(plt.figure(), "line", alt="an edited plot, at the default parameters")
    for namespace["n"] in (4, 3):  # changed back, but its results may remain
        run.reproduce({"third": 1 / 4})
        run.figure(plt.figure(), "line", alt="empty")
    assert "differs" not in capsys.readouterr().out
    assert project.committed() == before


def test_a_build_refuses_a_parameter_that_is_assigned_again(start, monkeypatch):
    monkeypatch.setenv(paths.BUILD_VARIABLE, "1")
    assert start().at_defaults
    with pytest.raises(ValueError, match="parameter n was changed"):
        start(n=4).reproduce({"third": 1 / 4})


def test_a_pair_is_shown_and_must_agree(start, capsys):
    run = start()
    run.compare({"p": (0.25, np.float64(0.25001)), "ends": ([1e6, np.inf], (1e6 + 1, np.inf))}, 3)
    assert capsys.readouterr().out.split()[:6] == ["by", "hand", "library", "p", "0.250", "0.250"]
    run.compare({"p": (0.25, 0.26)}, tolerance=0.02)
    for pair in (0.25, 0.26), (np.nan, np.nan), ((1, 2), (1, 3)), ((1, 1), 1):
        with pytest.raises(AssertionError, match=r"p is .* by hand"):
            run.compare({"p": pair})


def test_mistakes_are_named(start):
    with pytest.raises(ValueError, match="nearest valid name is 'third'"):
        start().reproduce({"thrid": 0.3})
    with pytest.raises(ValueError, match=r"no file .*absent\.csv"):
        start().input("absent.csv")
    with pytest.raises(ValueError, match="not columns"):
        start().table(pd.DataFrame({"a": [1.0]}), {"b": 2})


def test_results_are_tidy_and_exact(tmp_path):
    run = compendium.Run("01_lesson", {}, {}, folder=tmp_path)
    run.record(a=0.0)
    run.record(a=np.float64(1 / 3), ends=namedtuple("Interval", "low high")(-np.inf, -1e-9))
    run.record_table("t", pd.DataFrame({"x": [2]}, index=pd.MultiIndex.from_tuples([("r", 5)])))
    assert (tmp_path / "results.csv").read_text().splitlines() == [
        "table,row,quantity,value",
        ",,a,0.3333333333333333",
        ",low,ends,-inf",
        ",high,ends,-1e-09",
        "t,r / 5,x,2",
    ]
