"""The README's example and counts are true, also for a library installed away from the checkout."""

import csv
import doctest
import os
import re
import subprocess
import sys
import venv
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```pycon\n(.*?)```", README, re.DOTALL)[1]


def test_the_example_prints_what_is_shown():
    example = doctest.DocTestParser().get_doctest(EXAMPLE, {}, "README", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert (failed, attempted) == (0, EXAMPLE.count(">>>"))


def test_the_counts_are_the_ledgers():
    with open(ROOT / "data" / "ledger.csv", encoding="utf-8") as file:
        counts = Counter(row["verdict"] for row in csv.DictReader(file))
    stated = re.findall(r"(\d+) (?:are )?(reproduced|consistent|differ|undetermined)", README)
    assert {name.replace("differ", "differs"): int(count) for count, name in stated} == counts
    assert f"Of the {counts.total()} numbers" in README


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_example_runs_in_a_clean_environment(route, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", source)
        (source,) = tmp_path.glob("confdist-*.whl")
    venv.create(tmp_path / "clean", with_pip=True)
    python = tmp_path / "clean" / "bin" / "python"
    run(python, "-m", "pip", "install", "--quiet", source)
    (tmp_path / "example.txt").write_text(EXAMPLE, encoding="utf-8")
    run(python, "-m", "doctest", "example.txt")
    installed = {path.name for path in tmp_path.glob("clean/lib/*/site-packages/*")}
    assert "confdist" in installed
    assert not installed & {"jupyter_core", "ipykernel", "matplotlib"}
