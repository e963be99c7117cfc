"""Each notebook away from its defaults, on the settings in far_settings/."""

import functools

import pytest
from ruamel.yaml import YAML

from compendium import pairs, paths
from compendium.batch.spec import Plan
from compendium.batch.worker import perform
from compendium.parameters import check, check_conditions, declared

DEFAULTS = {s.stem: pairs.parameters(pairs.read_script(s)) for s in paths.scripts()}
PARAMETERS = [(notebook, name) for notebook, names in DEFAULTS.items() for name in names]


def settings(notebook, group):
    groups = YAML(typ="safe").load(paths.ROOT / "tests" / "far_settings" / f"{notebook}.yml")
    values = groups[group] or {}
    return {k: check(k, value, DEFAULTS[notebook], paths.ROOT) for k, value in values.items()}


def run(notebook, given):
    plan = Plan(notebook, given, {**DEFAULTS[notebook], **given})
    outcome = perform(plan)
    assert outcome.failure is None, outcome.failure
    return outcome.files


def results(notebook, given):
    return set(run(notebook, given)["results.csv"].splitlines())


@functools.cache
def quick_results(notebook):
    return results(notebook, settings(notebook, "quick"))


@pytest.mark.parametrize("notebook", DEFAULTS)
def test_the_settings_are_valid_and_cover_every_parameter(notebook):
    quick, changed = settings(notebook, "quick"), settings(notebook, "changed")
    assert settings(notebook, "far")
    parameters = declared(pairs.read_script(paths.find_script(notebook)))
    for group in ("quick", "far"):
        check_conditions(parameters, DEFAULTS[notebook] | settings(notebook, group))
    for name, parameter in parameters.items():
        assert parameter.meaning and "needs " not in parameter.meaning, name
    assert changed.keys() == DEFAULTS[notebook].keys()
    assert all(changed[name] != value for name, value in {**DEFAULTS[notebook], **quick}.items())


@pytest.mark.slow
@pytest.mark.parametrize("notebook", DEFAULTS)
def test_it_runs_far_from_its_defaults_and_claims_nothing(notebook):
    files = run(notebook, {**settings(notebook, "quick"), **settings(notebook, "far")})
    executed = files[f"{notebook}.ipynb"].decode()
    assert '"ledger": {' not in executed
    assert '"name": "stderr"' not in executed, "a warning was emitted"


@pytest.mark.slow
@pytest.mark.parametrize(("notebook", "name"), PARAMETERS)
def test_each_parameter_changes_the_results(notebook, name):
    given = {**settings(notebook, "quick"), name: settings(notebook, "changed")[name]}
    # New rows are asked for, since leaving the defaults can drop rows by itself.
    assert results(notebook, given) - quick_results(notebook)
