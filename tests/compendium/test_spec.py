import pytest

from compendium import paths
from compendium.batch.spec import read_settings, read_spec

STUDIES = sorted(paths.ROOT.glob("studies/*.yml"))


@pytest.fixture
def read(project):
    def read(text, encoding="utf-8"):
        path = project.root / "specs/study.yml"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return read_spec(path)

    return read


@pytest.mark.parametrize("path", STUDIES, ids=lambda path: path.stem)
def test_the_example_specs_are_valid(path):
    assert read_spec(path)


def test_a_grid_is_every_combination_over_the_defaults(read):
    plans = read("notebook: lesson\nparameters: {seed: 7}\ngrid: {n: [1, 2], scale: [3, 4]}")
    points = [tuple(plan.parameters[k] for k in ("n", "scale", "seed", "loud")) for plan in plans]
    assert points == [(1, 3, 7, True), (1, 4, 7, True), (2, 3, 7, True), (2, 4, 7, True)]
    assert len({plan.name for plan in plans}) == 4


def test_a_run_keeps_its_name_however_it_is_asked_for(read):
    (one,) = read("notebook: lesson\ngrid: {scale: [2]}")
    (other,) = read("notebook: 01_Lesson.ipynb\nparameters: {n: 3, scale: 2.0}")
    assert one.name == other.name == read_settings("lesson", ["scale=2e0"])[0].name


def test_values_arrive_as_what_they_are(read):
    values = {"scale": "1e-6", "n": "1e6", "loud": "false", "label": "no", "sizes": "[010, 2]"}
    expected = "{'scale': 1e-06, 'n': 1000000, 'loud': False, 'label': 'no', 'sizes': [10, 2]}"
    lines = "".join(f"\n  {name}: {value}" for name, value in values.items())
    assert repr(read(f"notebook: lesson\nparameters:{lines}")[0].given) == expected
    assert (
        repr(read_settings("lesson", [f"{k}={v}" for k, v in values.items()])[0].given) == expected
    )


def test_a_default_may_be_given_as_the_notebook_spells_it(read, project):
    project.edit("notebooks/01_lesson.py", "seed = 1", "seed = 1\nlink = None\nends = (0.5, None)")
    (plain,) = read_settings("lesson", [])
    assert (
        read_settings("lesson", ["link=None", "ends=(0.5, None)", "loud=True"])[0].name
        == plain.name
    )
    assert read("notebook: lesson\nparameters: {link: None}")[0].name == plain.name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_saved_on_windows(read, encoding):
    (plan,) = read("notebook: lesson\r\n\r\nparameters:\r\n  label: é\r\n", encoding)
    assert plan.given == {"label": "é"}


def test_input_paths_start_from_the_spec(read, project):
    project.write("specs/mine.csv", "5")
    (plan,) = read("notebook: lesson\nparameters: {data_file: mine.csv}")
    assert paths.resolve(plan.given["data_file"]) == project.root / "specs/mine.csv"


def test_documents_may_name_different_notebooks(read, waiter):
    plans = read("notebook: lesson\n---\nnotebook: waiter\ngrid: {k: [1, 2]}\n---\n")
    assert [plan.notebook for plan in plans] == ["01_lesson", "02_waiter", "02_waiter"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameters: {scael: 2}", "no parameter 'scael'. The nearest valid name is 'scale'"),
        ("grid: {N: [2]}", "nearest valid name is 'n'"),
        ("params: {n: 2}", "nearest valid name is 'parameters'"),
        ("parameters: {n: 2.5}", "n: 2.5 is not a whole number"),
        ("parameters: {n: true}", "not a whole number"),
        ("parameters: {n: .inf}", "not a whole number"),
        ("parameters: {scale: .nan}", "not a number"),
        ("parameters: {scale: }", "an empty value is not a number"),
        ("parameters:\n  scale: 0,5", "'0,5' is text, not a number"),
        ("parameters: {loud: 0}", "not true or false"),
        ("parameters: {label: 2027-01-02}", "in quotes"),
        ("parameters: {sizes: [1, x]}", "'x' is text, not a whole number"),
        ("parameters: {data_file: data/numbers.csv}", "no file .*specs/data/numbers.csv"),
        ("parameters: [n, 2]", "lines of `name: value`"),
        ("parameters: {n: 1, n: 2}", "Line 2 .*duplicate key"),
        ("parameters:\n\tn: 1", "Line 3 .*Indent with spaces"),
        ("parameters: {n: 1}\ngrid: {n: [2]}", "both"),
        ("grid: {sizes: [1, 2]}", "1 is not a list"),
        ("grid: {n: 2}", "needs a list"),
        ("grid: {n: []}", "needs a list"),
        ("grid: {n: [1,000, 2,000]}", "repeats a value"),
        ("grid: {n: [1, -5]}", "n is -5, but this notebook needs n > 0"),
        ("figures: jpeg", "figures must be one of"),
        ("format: 2", "format 1"),
        ("---\nnotebook: leson", "nearest valid name is 'lesson'"),
        ("---\ngrid: {}", "names no notebook"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(f"notebook: lesson\n{text}")


def test_an_absurd_grid_is_refused_without_being_expanded(read):
    axis = list(range(1000))
    with pytest.raises(ValueError, match="1,000,000,000 runs"):
        read(f"notebook: lesson\ngrid: {{n: {axis}, seed: {axis}, scale: {axis}}}")
