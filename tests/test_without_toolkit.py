"""The two works stand on `lib` alone."""

import os
import shutil
import subprocess
import sys

import pytest

from compendium import ledger, pairs, paths
from compendium.published import read_claims

# The notebooks after these are about other people's data and models.
ON_THE_WORKS = [script for script in paths.scripts() if int(script.name[:2]) <= 12]


@pytest.mark.parametrize("script", ON_THE_WORKS, ids=lambda script: script.stem)
def test_the_last_build_imported_nothing_from_the_toolkit(script):
    used = pairs.stamp(pairs.read_built(script))["provenance"]["code"]["library"]
    assert {name.partition("/")[0] for name in used} == {"compendium", "confdist"}


@pytest.mark.slow
def test_every_verdict_is_reached_with_the_toolkit_deleted(tmp_path):
    for name in ("data", "lib", "notebooks"):
        shutil.copytree(
            paths.ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.ipynb")
        )
    # This hides any installed copy.
    (tmp_path / "lib/confdist_toolkit.py").write_text("raise ModuleNotFoundError(name=__name__)")
    command = [sys.executable, "-m", "compendium", "build", *(s.stem for s in ON_THE_WORKS)]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "lib")}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)

    built = {s.stem: pairs.read_built(tmp_path / "notebooks" / s.name) for s in ON_THE_WORKS}
    values = {name: ledger.recorded(notebook) for name, notebook in built.items()}
    entries, problems = ledger.judge(read_claims(paths.PUBLISHED).values(), values)
    assert problems == []
    assert sum(entry.claim.group == "works" for entry in entries) == 75
