import json
import shutil
import subprocess
import sys

import pytest

from compendium import paths

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")
TEXT = "my $(shell touch a) `touch b` $HOME; 'it' \"is\" #1 *.yml"


@pytest.mark.parametrize(
    ("target", "variables", "expected"),
    [
        ("batch", ["SPEC", "OUT"], ["batch", f"--out={TEXT}", "--", TEXT]),
        (
            "run",
            ["NOTEBOOK", "SET", "JOBS"],
            ["run", f"--jobs={TEXT}", f"--set={TEXT}", "--", TEXT],
        ),
        ("notebooks", ["NOTEBOOK"], ["build", TEXT]),
        ("notebooks", [], ["build"]),
    ],
)
def test_variables_reach_the_command_as_text(tmp_path, target, variables, expected):
    shutil.copy(paths.ROOT / "Makefile", tmp_path)
    (tmp_path / "echo.py").write_text("import json, sys; print(json.dumps(sys.argv[3:]))")
    command = [shutil.which("make"), target, f"PY='{sys.executable}' echo.py", "INSTALLED="]
    settings = [f"{name}={TEXT}" for name in variables]
    output = subprocess.check_output(
        [*command, *settings], cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}
    )
    assert json.loads(output) == expected
    assert {path.name for path in tmp_path.iterdir()} == {"Makefile", "echo.py"}
