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

from compendium.published import read_claims

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")
EXAMPLE = "".join(re.findall(r"```pycon\n(.*?)```", README, re.DOTALL))


def test_the_example_prints_what_is_shown():
    example = doctest.DocTestParser().get_doctest(EXAMPLE, {}, "README", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert (failed, attempted) == (0, EXAMPLE.count(">>>"))


@pytest.mark.parametrize(
    ("chosen", "start"),
    [
        (lambda claim: claim.group == "works" and claim.kind != "remainder", "Of the other {},"),
        (lambda claim: claim.group == "independent" and claim.method == "r*", "Of its {} numbers"),
    ],
)
def test_the_counts_are_the_ledgers(chosen, start):
    claims = read_claims(ROOT / "data" / "published.csv")
    with open(ROOT / "data" / "ledger.csv", encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if chosen(claims[row["id"]])]
    counts = Counter(row["verdict"] for row in rows)
    sentence = " ".join(README.split()).partition(start.format(counts.total()))[2].partition(".")[0]
    stated = re.findall(
        r"(\d+) (?:are )?(reproduced|consistent|input|differ|undetermined)", sentence
    )
    assert {name.replace("differ", "differs"): int(count) for count, name in stated} == counts


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_works_without_a_clone(route, tmp_path):
    """Both routes install the last commit, and not uncommitted changes."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(*command, folder=tmp_path, status=0):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    source = f"git+{ROOT.as_uri()}".replace("///", "//localhost/")  # older pips ask for a host
    if route == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", source)
        source = next(tmp_path.glob("confdist-*.whl")).as_uri()
    venv.create(tmp_path / "clean")
    programs = tmp_path / "clean" / ("Scripts" if os.name == "nt" else "bin")
    python, compendium = programs / "python", programs / "compendium"
    install = (
        sys.executable,
        "-m",
        "pip",
        "--python",
        tmp_path / "clean",
        "install",
        "--no-compile",
    )

    run(*install, f"confdist @ {source}")
    (tmp_path / "example.txt").write_text(EXAMPLE, encoding="utf-8")
    run(python, "-m", "doctest", "example.txt")
    assert not [*tmp_path.glob("clean/**/site-packages/ipykernel")]
    assert "install confdist[notebooks]" in run(compendium, "new", "copy", status=1)

    run(*install, f"confdist[notebooks,site] @ {source}")
    for command in (["build"], ["validate"], ["run", "normal_mean"], ["batch", "study.yml"]):
        assert "compendium new FOLDER" in run(compendium, *command, status=2)
    run(compendium, "new", "my copy")
    copy = tmp_path / "my copy"
    (copy / "notebooks/01_normal_mean.ipynb").unlink()
    assert "built 01_normal_mean" in run(compendium, "build", "normal_mean", folder=copy)
    ledger = (copy / "data/ledger.csv").read_bytes()
    (copy / "data/ledger.csv").unlink()
    run(python, "-m", "compendium", "validate", folder=copy / "notebooks")
    assert (copy / "data/ledger.csv").read_bytes() == ledger
    run(compendium, "run", "your_own_data", "link=None", "replicates=200", folder=copy)
    (copy / "study.yml").write_text("notebook: normal_mean")
    run(compendium, "batch", "study.yml", folder=copy)
    assert "normal_mean" in (copy / "runs/study/results.csv").read_text(encoding="utf-8")
    if route == "wheel":
        run(compendium, "site", "--strict", folder=copy)
        follow_the_page_on_another_paper(lambda *words, **k: run(compendium, *words, **k), tmp_path)


def follow_the_page_on_another_paper(compendium, folder):
    """Run each command, write each file that is named above a block, and expect each output."""
    page, printed = (ROOT / "docs/another-paper.md").read_text("utf-8"), ""
    for above, language, block in re.findall(r"(?s)(\S+)\n\n```(\w+)\n(.*?)```", page):
        if language == "sh":
            for program, *words in map(str.split, block.splitlines()):
                if program == "cd":
                    folder = folder / words[0]
                else:
                    printed = compendium(*words, folder=folder)
                    assert "WARNING" not in printed
        elif above.startswith("`"):
            with (folder / above.strip("`:")).open("a", encoding="utf-8") as file:
                file.write(block)
        else:
            assert block in printed
    assert "Wald p-value" in (folder / "site/docs/ledger.html").read_text("utf-8")
    assert "rerunning: passed" in (folder / "runs/validation.html").read_text("utf-8")
