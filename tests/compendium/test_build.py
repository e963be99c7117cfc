import json

import pytest

from compendium import pairs
from compendium.build import build

SCRIPT, BUILT = "notebooks/01_lesson.py", "notebooks/01_lesson.ipynb"


def test_a_rebuild_gives_the_same_bytes(project):
    before = project.committed()
    (project.root / BUILT).unlink()
    (project.root / "figures/01_line.png").unlink()
    project.command("build", "lesson")
    assert project.committed() == before


def test_an_edit_to_the_script_reaches_the_notebook_and_its_figures(project):
    project.edit(SCRIPT, '"line"', '"curve"')
    project.edit(SCRIPT, "scale = 1.0", "scale = 2.0")
    project.write("figures/01_mine.png", "not from a notebook")
    project.command("build")
    assert "The total is 6.00." in (project.root / BUILT).read_text()
    assert {path.name for path in project.root.glob("figures/*")} == {"01_curve.png", "01_mine.png"}
    assert pairs.defaults(project.root / SCRIPT)["scale"] == 2


def test_metadata_added_to_the_notebook_follows_its_cell(project):
    notebook = json.loads((project.root / BUILT).read_text())
    notebook["metadata"]["authors"] = [{"name": "A reader"}]
    notebook["cells"][-1]["metadata"]["slideshow"] = {"slide_type": "slide"}
    project.write(BUILT, json.dumps(notebook))
    project.edit(SCRIPT, "# %%\nfig, ax", '# %% tags=["hide-input"]\nprint(1)\n\n# %%\nfig, (ax)')
    project.command("build")
    notebook = json.loads((project.root / BUILT).read_text())
    assert notebook["metadata"]["authors"] == [{"name": "A reader"}]
    assert [cell["metadata"] for cell in notebook["cells"][-2:]] == [
        {"jupyter": {"source_hidden": True}, "tags": ["hide-input"]},
        {"slideshow": {"slide_type": "slide"}},
    ]
    project.edit(SCRIPT, ' tags=["hide-input"]', "")
    project.command("build")
    assert "source_hidden" not in (project.root / BUILT).read_text()


def test_a_failing_cell_is_named_and_nothing_is_replaced(project):
    project.edit(SCRIPT, "n = 3", "n = 13")
    before = project.committed()
    output = project.command("build", status=1)
    assert "cell [3]" in output and "AssertionError: unlucky" in output
    assert project.committed() == before


def test_a_build_stops_at_an_edit_to_the_notebook(project):
    project.edit(BUILT, "# A lesson", "# My lesson")
    project.edit(SCRIPT, "n = 3", "n = 4")
    before = project.committed()
    assert "holds edits" in project.command("build", status=1)
    assert project.committed() == before


def test_an_edit_saved_while_the_cells_run_is_kept(waiter):
    waiter.command("build", "waiter")
    waiter.write("hold0", "")
    with waiter.start("build", "waiter") as process:
        waiter.wait_until(lambda: len(waiter.started()) == 2)
        waiter.edit("notebooks/02_waiter.ipynb", "k = 0", "k = 5")
        (waiter.root / "hold0").unlink()
        assert "holds edits" in process.communicate()[0]
    assert "k = 5" in (waiter.root / "notebooks/02_waiter.ipynb").read_text()


@pytest.mark.parametrize(
    "edit",
    [
        lambda cells: cells.pop(),
        lambda cells: cells.reverse(),
        lambda cells: cells[0]["metadata"].update(tags=["mine"]),
        lambda cells: cells[0].update(attachments={"a.png": {"image/png": ""}}),
        lambda cells: cells[0].update(cell_type="raw"),
    ],
)
def test_every_kind_of_edit_is_noticed(project, edit):
    notebook = json.loads((project.root / BUILT).read_text())
    edit(notebook["cells"])
    project.write(BUILT, json.dumps(notebook))
    with pytest.raises(ValueError, match="holds edits"):
        pairs.check_no_edit_is_lost(project.root / SCRIPT)


def test_an_edit_saved_to_both_files_is_built_but_does_not_move_the_defaults_before(project):
    for name in (SCRIPT, BUILT):
        project.edit(name, "n = 3", "n = 4")
    pairs.check_no_edit_is_lost(project.root / SCRIPT)
    assert pairs.defaults(project.root / SCRIPT)["n"] == 3


def test_a_derived_parameter_is_refused(project):
    project.edit(SCRIPT, "scale = 1.0", "scale = n / 3")
    with pytest.raises(ValueError, match="scale = n / 3"):
        pairs.parameters(pairs.read_script(project.root / SCRIPT))


def test_a_copied_notebook_must_start_under_its_own_name(project):
    project.write("notebooks/02_copy.py", (project.root / SCRIPT).read_text())
    with pytest.raises(ValueError, match="with 'lesson'; use 'copy'"):
        build(project.root / "notebooks/02_copy.py")
