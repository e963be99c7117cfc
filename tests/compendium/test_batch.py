import hashlib
import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import psutil
import pytest

import confdist
import confdist_toolkit
from compendium import provenance
from compendium.__main__ import main
from compendium.batch.driver import is_finished
from compendium.batch.spec import read_settings
from compendium.batch.worker import perform


def test_a_batch_from_spec_to_results(project):
    git = ["git", "-C", project.root, "-c", "user.name=a", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "a"], check=True)
    project.write("specs/mine.csv", "4\n6\n")
    project.write(
        "specs/study.yml",
        "notebook: lesson\ngrid: {n: [13, 4]}\nparameters:\n  data_file: mine.csv\n  seed: 5\n"
        "  scale: 1e-6\n  loud: false\n  sizes: [3, 1]\n  label: '=\"é\" \\n $HOME'\n",
    )
    before = project.committed()
    output = project.command("batch", "specs/study.yml", "--jobs=1", status=1)
    assert project.committed() == before
    assert '"n": 13' in output and "cell [4]" in output and "assert n != 13" in output

    rows = project.results("runs/study")
    assert {(row["n"], row["sizes"], row["loud"]) for row in rows} == {("4", "[3, 1]", "False")}
    assert {row["quantity"]: row["value"] for row in rows} == {
        "total": str(1e-6 * 10),
        "draw": str(np.random.default_rng(5).normal()),
        "label": '\'="é" \\n $HOME',
        "types": "int float list bool",
    }
    manifest = project.manifest("runs/study")
    failed, done = manifest["runs"]
    assert (manifest["format"], failed["status"], done["status"]) == (1, "failed", "done")
    assert done["seed"] == 5 and done["packages"]["numpy"] == np.__version__
    assert done["inputs"] == {"specs/mine.csv": hashlib.sha256(b"4\n6\n").hexdigest()}
    assert done["commit"] == subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    assert done["uncommitted_changes"]

    folder = project.root / "runs/study" / done["run"]
    assert (folder / "figures/01_line.png").is_file()
    notebook = (folder / "01_lesson.ipynb").read_text()
    assert "no published number is compared" in notebook and "reproduced" not in notebook


def test_only_what_changed_is_redone(project):
    project.command("run", "lesson", "--set=label='two words' n=4", "--out=out")
    (plan,) = read_settings("lesson", ["label=two words", "n=4"])

    def is_done():
        return is_finished(project.root / "out", plan, provenance.Files())

    project.write("data/unrelated.csv", "1")
    assert is_done()
    for name, old, new in [
        ("notebooks/01_lesson.py", "A lesson", "The lesson"),
        ("lib/confdist/progress.py", "SECONDS = 1.0", "SECONDS = 2.0"),
        ("data/numbers.csv", "2", "3"),
        (f"out/{plan.name}/results.csv", "total", "tot"),
        (f"out/{plan.name}/run.json", '"status": "done"', '"status": "do'),
    ]:
        original = (project.root / name).read_text()
        project.edit(name, old, new)
        assert not is_done(), name
        project.write(name, original)
        assert is_done(), name

    project.write(f"out/{plan.name}/notes.txt", "mine")
    (project.root / f"out/{plan.name}/figures/01_line.png").unlink()
    assert "1 ran" in project.command("run", "lesson", "label=two words", "n=4", "--out=out")
    assert is_done() and (project.root / f"out/{plan.name}/notes.txt").exists()


@pytest.fixture
def interruptible():
    """A shell's background job ignores Ctrl-C, and would pass that on to the batch."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("interruptible")
@pytest.mark.parametrize(
    ("stop", "jobs"), [(signal.SIGKILL, 2), (signal.SIGINT, 2), (signal.SIGINT, 1)]
)
def test_a_stopped_batch_resumes(waiter, stop, jobs):
    waiter.write("study.yml", "notebook: waiter\ngrid: {k: [1, 2]}")
    waiter.write("hold2", "")
    command = ("batch", "study.yml", f"--jobs={jobs}")
    with waiter.start(*command) as process:
        waiter.wait_until(
            lambda: len(waiter.started()) == 2 and list(waiter.root.glob("runs/*/*/run.json"))
        )
        kernel = psutil.Process(dict(waiter.started())[2])
        process.send_signal(stop)
        output = process.communicate(timeout=50)[0]
    assert process.returncode != 0 and "Traceback" not in output

    def kernel_has_ended():
        try:
            return kernel.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    waiter.wait_until(kernel_has_ended)
    # Run 2 had written its result before it was stopped. That must not count.
    assert "2" not in [row["value"] for row in waiter.results("runs/study")]

    (waiter.root / "hold2").unlink()
    assert "1 ran, 1 already done" in waiter.command(*command)
    assert sorted(k for k, _ in waiter.started()) == [1, 2, 2]
    assert [row["value"] for row in waiter.results("runs/study")] == ["1", "2"]


def test_a_dead_kernel_fails_alone_and_no_later_batch_drops_rows(waiter):
    waiter.write("study.yml", "notebook: waiter\ngrid: {k: [-1, 1, 2]}")
    output = waiter.command("batch", "study.yml", status=1)
    assert "os._exit(1)" in output and "kernel died" in output
    assert [row["value"] for row in waiter.results("runs/study")] == ["1", "2"]
    waiter.write("study.yml", "notebook: waiter\ngrid: {k: [2]}")
    assert "0 ran, 1 already done" in waiter.command("batch", "study.yml")
    assert "2 earlier runs" in waiter.command("run", "waiter", "k=3", "--out=runs/study")
    assert [row["value"] for row in waiter.results("runs/study")] == ["1", "2", "3"]
    assert not list(waiter.root.rglob("*.kept-*"))


def test_a_redo_sets_aside_what_was_edited_and_nothing_else(project):
    command = ("run", "lesson", "--out=out")
    project.command(*command)
    (folder,) = (project.root / "out").glob("lesson-*")
    project.edit(folder / "01_lesson.ipynb", "# A lesson", "# My notes")
    project.edit("out/results.csv", "total", "my total")
    project.write("data/numbers.csv", "5")
    assert "01_lesson.kept-1.ipynb" in project.command(*command)
    assert "My notes" in (folder / "01_lesson.kept-1.ipynb").read_text()
    assert "my total" in (project.root / "out/results.kept-1.csv").read_text()
    assert "The total is 5.00" in (folder / "01_lesson.ipynb").read_text()
    assert len(list(project.root.rglob("*.kept-*"))) == 2


def test_a_folder_of_format_1_opens_and_loses_nothing(waiter):
    """format_1 is as commit 5ae40fc wrote it. It has no hashes that would show an edit."""
    out = shutil.copytree(Path(__file__).with_name("format_1"), waiter.root / "out")
    waiter.command("run", "waiter", "k=3", "--out=out")
    assert [row["value"] for row in waiter.results("out")] == ["1", "2", "3"]

    notebook = out / waiter.manifest("out")["runs"][0]["run"] / "02_waiter.ipynb"
    waiter.edit(notebook, "finished", "my notes")
    assert "2 ran" in waiter.command("batch", "out/study.yml", "--out=out")
    assert sorted(row["value"] for row in waiter.results("out")) == ["1", "2", "3"]
    assert "my notes" in notebook.with_stem("02_waiter.kept-1").read_text()
    assert not list(out.glob("*.kept-*"))


def test_a_spec_cannot_run_code_through_a_formula(project):
    for package in (confdist, confdist_toolkit):
        copy = project.root / "lib" / package.__name__
        shutil.copytree(package.__path__[0], copy, dirs_exist_ok=True)
    project.write(
        "notebooks/03_model.py",
        '# %% tags=["parameters"]\nformula = "y ~ x"\nterms = ["x"]\n\n# %%\nimport confdist\n\n'
        'confdist.glm("y ~ " + " + ".join(terms), {"x": [1, 2, 3], "y": [0, 1, 0]})\n',
    )
    term = "I(x.to_csv('written'))"
    with pytest.raises(ValueError, match="not allowed"):
        read_settings("model", [f"formula=y ~ {term}"])
    assert "not allowed" in project.command("run", "model", f"terms={[term]}", status=1)
    assert not list(project.root.rglob("written"))


def test_results_are_the_same_for_any_workers(project, template, cluster):
    project.write("study.yml", "notebook: lesson\ngrid: {seed: [2, 3]}")
    address = cluster(template.environment)  # another clone, as on another machine
    for out, option in {"a": "--jobs=1", "b": "--jobs=2", "c": f"--scheduler={address}"}.items():
        project.command("batch", "study.yml", f"--out={out}", option)
    a, b, c = (
        {
            path.relative_to(project.root / out): path.read_bytes()
            for path in (project.root / out).rglob("*.*")
        }
        for out in "abc"
    )
    assert len(a) == 10 and a == b == c


def test_a_run_on_a_worker_with_other_files_fails(project, template, cluster):
    project.write("data/numbers.csv", "7")
    address = cluster(template.environment)
    output = project.command("run", "lesson", f"--scheduler={address}", status=1)
    assert "data/numbers.csv" in output and "same copy" in output
    assert project.results("runs/lesson") == []


def test_a_run_is_redone_when_a_module_of_the_readers_changes(coin):
    coin.command("run", "coin", "bias=0.1")
    coin.edit("notebooks/mydesign.py", "0.25", "0.35")
    assert "1 are marked as outdated" in coin.command("run", "coin", "bias=0.2")
    marks = {(row["bias"], row["outdated"]) for row in coin.results("runs/coin")}
    assert marks == {("0.1", "notebooks/mydesign.py has changed"), ("0.2", "")}
    assert "1 ran" in coin.command("run", "coin", "bias=0.1")
    assert not any(row["outdated"] for row in coin.results("runs/coin"))
    assert not list(coin.root.rglob("*.kept-*"))


@pytest.mark.parametrize("kind", ["pdf", "svg"])
def test_a_vector_figure_names_its_run(project, kind):
    project.write("study.yml", "notebook: lesson\nfigures: none")
    project.command("batch", "study.yml")
    assert not list(project.root.glob("runs/study/*/figures/*"))
    assert "1 ran" in project.command("batch", "study.yml", f"--figures={kind}")
    (figure,) = project.root.glob("runs/study/*/figures/*")
    assert figure.name == f"01_line.{kind}"
    assert figure.read_bytes().startswith({"pdf": b"%PDF", "svg": b"<?xml"}[kind])
    assert f"Run {figure.parents[1].name}".encode() in figure.read_bytes()


def test_a_batch_survives_windows_output_a_backslash_and_a_long_temporary_path(coin, tmp_path):
    (long := tmp_path / ("x" * 120)).mkdir()
    coin.environment |= {"PYTHONIOENCODING": "cp1252", "TMPDIR": str(long)}
    coin.write("study.yml", 'notebook: coin\nparameters: {label: "\\u03c8"}\ngrid: {bias: [1, 0]}')
    assert "1 ran, 0 already done, 1 failed" in coin.command("batch", "study.yml", status=1)
    coin.command("run", "coin", r"--set=label=C:\new#1")
    assert coin.results("runs/coin")[0]["label"] == r"C:\new#1"


@pytest.mark.parametrize(
    "out", [".", "figures", "notebooks/runs", "mine", "later", "mine/results.csv"]
)
def test_an_output_folder_that_holds_other_work_is_refused(project, out):
    project.write("mine/results.csv", "mine")
    project.write("later/manifest.json", json.dumps({"kind": "confdist batch", "format": 2}))
    before = set(project.root.rglob("*"))
    assert main(["run", "lesson", f"--out={project.root / out}"]) == 2
    assert set(project.root.rglob("*")) == before
    assert (project.root / "mine/results.csv").read_text() == "mine"


def test_a_mistake_in_the_last_run_stops_the_first(waiter, capsys):
    waiter.write("study.yml", "notebook: waiter\ngrid: {k: [1, two]}")
    assert main(["batch", str(waiter.root / "study.yml"), f"--out={waiter.root / 'out'}"]) == 2
    assert "'two' is text, not a whole number" in capsys.readouterr().err
    assert not waiter.started() and not (waiter.root / "out").exists()


def test_a_default_that_is_edited_during_a_batch_mislabels_no_run(project):
    (plan,) = read_settings("lesson", ["seed=2"])
    project.edit("notebooks/01_lesson.py", "scale = 1.0", "scale = 2.0")
    assert "A default has changed" in perform(plan).failure
