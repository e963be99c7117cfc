"""Working copies, and where a notebook finds its files."""

import tomllib

import matplotlib as mpl
import pytest

import compendium
from compendium import copies, pairs, paths
from compendium.__main__ import main


@pytest.fixture
def start(project):
    defaults = pairs.defaults(paths.find_script("lesson"))
    with mpl.rc_context():
        yield lambda **changes: compendium.start("lesson", {**defaults, **changes})


def test_a_users_file_goes_before_the_projects_but_only_as_a_parameter(start, project, monkeypatch):
    for name in ("numbers", "published"):
        project.write(f"../mine/data/{name}.csv", "7")
    monkeypatch.chdir(project.root / "../mine")  # as under plain papermill
    assert start().input("data/numbers.csv").read_text() == "7"
    assert start().input("data/published.csv") == paths.PUBLISHED


def test_a_file_beside_the_notebooks_is_found(start, project):
    project.write("notebooks/upload.csv", "7")
    assert start(data_file="upload.csv").input("upload.csv").read_text() == "7"


def test_a_stored_name_never_leads_to_another_file(project):
    project.write("notebooks/data/numbers.csv", "7")
    for path in project.root.rglob("numbers.csv"):
        assert paths.resolve(paths.portable(path)) == path


def test_a_new_copy_has_the_notebooks_and_overwrites_nothing(tmp_path, capsys):
    assert main(["new", str(tmp_path / "copy")]) == 0
    copied, ours = (
        folder.rglob("*.py") for folder in (tmp_path / "copy/notebooks", paths.NOTEBOOKS)
    )
    assert {path.name for path in copied} == {p.name for p in ours if ".ipynb_" not in str(p)}
    for name in (".gitignore", "LICENSE", "requirements.txt", "docs/_static/site.css"):
        assert (tmp_path / "copy" / name).is_file()
    (tmp_path / "copy/README.md").write_text("mine")
    assert main(["new", str(tmp_path / "copy")]) == 2
    assert "not an empty folder" in capsys.readouterr().err
    assert (tmp_path / "copy/README.md").read_text() == "mine"


def test_the_wheel_carries_all_that_is_copied():
    settings = tomllib.loads((paths.ROOT / "pyproject.toml").read_text())
    carried = settings["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    assert carried == {
        name: f"compendium/template/{name}" for name in (*copies.COMMON, *copies.CONTENTS)
    }
