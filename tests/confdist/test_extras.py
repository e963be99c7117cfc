"""Without the toolkit, a call gives its usual answer or says what is missing."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import confdist as cd
from confdist.extras import from_toolkit

PAIR = [cd.normal(0, 1), cd.student_t([1, 2, 4])]


def hide_toolkit(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("confdist_toolkit.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "confdist_toolkit", None)


def test_every_name_that_the_library_asks_for_exists():
    source = "".join(path.read_text("utf-8") for path in Path(cd.__file__).parent.rglob("*.py"))
    wanted = re.findall(r'from_toolkit\(\s*"([\w.]+)", "(\w+)"', source)
    assert wanted and all(callable(from_toolkit(*place)) for place in wanted)


@pytest.mark.parametrize("link", ["normal", "laplace", "uniform", "fisher", stats.logistic()])
def test_sources_combine_without_the_toolkit(link, monkeypatch):
    usual = cd.combine([*PAIR, PAIR[1]], link).transform(np.sinh).interval()
    hide_toolkit(monkeypatch)
    assert cd.combine([*PAIR, PAIR[1]], link).transform(np.sinh).interval() == usual


@pytest.mark.parametrize(
    "call",
    [
        lambda: cd.combine(PAIR).forest(),
        lambda: PAIR[0].plot(),
    ],
)
def test_the_rest_says_that_the_toolkit_is_missing(call, monkeypatch):
    hide_toolkit(monkeypatch)
    with pytest.raises(ImportError, match="part of the toolkit"):
        call()
