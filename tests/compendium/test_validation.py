"""What a referee might try, on a scratch project."""

import csv
import json
import re
import sys

import numpy as np
import pytest

import compendium
from compendium import pairs, paths, provenance
from compendium.__main__ import main

BUILT = "notebooks/01_lesson.ipynb"


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("data/numbers.csv", b"1", b"0"),
        ("data/numbers.csv", None, None),
        (BUILT, b"The total is 3.00", b"The total is 4.00"),
        (BUILT, b"<td>0.33333", b"<td>0.33300"),
        (BUILT, b"# A lesson", b"# A claim"),
        (BUILT, None, None),
        ("figures/01_line.png", b"IDAT", b"IDAT "),
        ("figures/01_line.png", None, None),
        ("notebooks/01_lesson.py", b"scale = 1.0", b"scale = 2.0"),
        ("lib/confdist/progress.py", b"SECONDS = 1.0", b"SECONDS = 2.0"),
        ("lib/compendium/figures.mplstyle", b"cividis", b"viridis"),
    ],
)
def test_an_edited_or_deleted_file_fails_and_is_named(project, capsys, file, old, new):
    path = project.root / file
    if old is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes().replace(old, new))
    assert main(["validate"]) == 1
    assert re.search(f"FAILED .*{file}.*`compendium build --stale`", capsys.readouterr().out)
    assert "Validation failed" in paths.LEDGER_PAGE.read_text("utf-8")


def test_windows_line_endings_and_other_versions_are_no_failure(project, capsys):
    project.edit(BUILT, f'"numpy": "{np.__version__}"', '"numpy": "1.0"')
    for path in project.root.rglob("*"):
        if path.suffix in (".py", ".csv", ".ipynb"):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert main(["validate"]) == 0
    assert "made with numpy 1.0" in capsys.readouterr().out


def test_a_notebook_that_jupyterlab_has_only_saved_is_unchanged(project):
    project.edit(BUILT, '"width": 200', '"width": 200.0')  # JavaScript has one kind of number
    assert main(["validate"]) == 0


def test_only_stale_notebooks_are_rebuilt(coin):
    coin.write("data/extra.txt", "1")
    coin.edit("notebooks/02_coin.py", "run.record(bias=bias)", "open('../data/extra.txt').close()")
    coin.command("build", "--stale")
    coin.edit(
        "lib/compendium/batch/report.py", "MAX_PANELS = ", "MAX_PANELS = 1"
    )  # no notebook uses it
    assert "Nothing is stale" in coin.command("build", "--stale")
    coin.write("data/extra.txt", "2")
    coin.edit("notebooks/mydesign.py", "0.25", "0.26")
    output = coin.command("validate", status=1)
    assert "data/extra.txt has changed" in output and "notebooks/mydesign.py has changed" in output
    assert re.findall(r"built (\w+)", coin.command("build", "--stale")) == ["02_coin"]
    assert main(["validate"]) == 0


def test_another_python_alone_leaves_the_record_as_it_is(project):
    version = provenance.version("python")
    project.edit(BUILT, f'"python": "{version}"', '"python": "3.0.0"')
    before = project.committed()
    project.command("build")
    assert project.committed() == before


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0.340,3,exact,lesson,differs,A slip.,,0.3333", None),
        ("0.340,3,exact,lesson,differs,A slip.,,0.2493", "pinned at 0.2493"),
        ("0.340,3,exact,lesson,differs,A slip.,,", "put our value under `pinned`"),
        ("0.340,3,exact,lesson,differs,A slip.,,0.3", "give it more digits"),
        ("0.990,3,exact,lesson,reproduced,,0.9,", "explain its wide tolerance"),
        ("0.990,0,exact,lesson,reproduced,,,", "explain its wide tolerance"),
        ("0.990,3,exact,lesson,reproduced,Read off a graph.,0.9,", None),
    ],
)
def test_a_difference_is_pinned_and_a_wide_tolerance_is_explained(project, capsys, row, message):
    """The record is brought up to date, as a rebuild would, so that only the row is judged."""
    before = provenance.file_hash(paths.PUBLISHED)
    project.edit("data/published.csv", "note\n", "note,tolerance,pinned\n")
    project.edit("data/published.csv", "0.333,3,exact,01_lesson,reproduced,", row)
    project.edit(BUILT, before, provenance.file_hash(paths.PUBLISHED))
    assert main(["validate"]) == (1 if message else 0)
    assert (message or "of 1") in capsys.readouterr().out
    page = paths.LEDGER_PAGE.read_text("utf-8")
    assert ("| ± 0.9 |" in page) == (",0.9," in row)
    assert ("<mark" in page) == ("differs" in row)


def test_a_rerun_changes_nothing_and_sees_through_a_forged_hash(project):
    project.edit("notebooks/01_lesson.py", "assert n != 13", "open('left', 'w').close()  #")
    # A warning's file and an object's address vary between honest runs.
    project.edit("notebooks/01_lesson.py", "ax.plot(sizes)", "print(ax.plot(sizes), np.log(0))")
    project.edit("data/published.csv", "one third", "<script>one</script>")
    project.command("build")
    (project.root / "notebooks/left").unlink()
    before = project.committed()
    project.command("validate", "--rerun")
    assert project.committed() == before and not (project.root / "notebooks/left").exists()
    page = (project.root / "runs/validation.html").read_text("utf-8")
    assert "passed" in page and np.__version__ in page
    assert provenance.file_hash(project.root / "data/numbers.csv") in page
    assert "&lt;script&gt;one" in page and not re.search("<script|href=|src=", page)

    project.edit(BUILT, "The total is 3.00", "The total is 4.00")
    notebook = json.loads((project.root / BUILT).read_text())
    pairs.stamp(notebook)["provenance"]["outputs"] = provenance.digest(pairs.outputs(notebook))
    project.write(BUILT, json.dumps(notebook))
    assert main(["validate"]) == 0
    project.command("validate", "--rerun", "--out=mine.html", status=1)
    page = (project.root / "mine.html").read_text("utf-8")
    assert "-The total is 4.00." in page and "+The total is 3.00." in page


def test_a_rerun_finds_inputs_by_relative_paths_out_of_the_copy(project):
    project.write("../shared/numbers.csv", "4\n")
    project.edit("notebooks/01_lesson.py", "data/numbers.csv", "../shared/numbers.csv")
    project.edit("notebooks/01_lesson.py", "assert n != 13", "open(f'../{data_file}').close()  #")
    project.command("build")
    project.command("validate", "--rerun")
    assert {path.name for path in project.root.parent.iterdir()} == {"my project", "shared"}


def test_a_batch_is_pooled_over_independent_runs_of_the_published_design(coin, capsys):
    grid = "grid: {luck: [1, 2], tosses: [100, 3000]}\n---\nnotebook: coin\nparameters: {bias: 0.2}"
    coin.write("study.yml", f"notebook: coin\n{grid}")
    coin.command("batch", "study.yml")
    folder = coin.root / "runs/study"
    assert main(["validate", str(folder)]) == 0
    assert "2 of 5 runs are pooled" in capsys.readouterr().out
    share = sum(np.random.default_rng(luck).binomial(3000, 0.25) for luck in (1, 2)) / 6000
    z = (share - 0.25) / np.sqrt(share * (1 - share) * (1 / 1000 + 1 / 6000))
    (row,) = csv.DictReader((folder / "ledger.csv").read_text().splitlines())
    assert (row["replicates"], row["verdict"]) == ("6000", "consistent")
    assert [float(row["computed"]), float(row["z"])] == pytest.approx(
        [share, z], rel=0.02, abs=6e-3
    )

    coin.edit("data/published.csv", "0.250", "0.400")
    assert main(["validate", str(folder)]) == 1
    assert "heads differs" in capsys.readouterr().out
    # No reader takes that edit to outdate a run, though the run is redone if it is asked for.
    assert "1 ran" in coin.command("run", "coin", "tosses=100", f"--out={folder}")
    assert not any(row["outdated"] for row in coin.results(folder))
    assert not compendium.results(folder).outdated.any()
    coin.edit("notebooks/mydesign.py", "0.25", "0.40")
    assert main(["validate", str(folder)]) == 1
    assert "mydesign.py has changed" in capsys.readouterr().out


def test_a_blank_compendium_validates(tmp_path):
    assert main(["new", "--blank", str(tmp_path / "mine")]) == 0
    assert "0.413,0.41274,reproduced" in (tmp_path / "mine/data/ledger.csv").read_text()
    assert [path.name for path in tmp_path.glob("mine/notebooks/*.py")] == ["01_first_number.py"]


def test_a_copy_inside_pythons_own_folder_has_its_files_noticed(project, monkeypatch, tmp_path):
    hooks = []
    monkeypatch.setattr(sys, "addaudithook", hooks.append)
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    log = provenance.FileLog()
    hooks[0]("open", (project.root / "data/numbers.csv", "r", 0))
    assert not log.is_outdated()
    project.write("data/numbers.csv", "7")
    assert log.is_outdated()
