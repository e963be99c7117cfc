"""Plant a slip in a formula, and see whether the ledger notices, as its page says."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from compendium import ledger, pairs, paths
from compendium.published import read_claims

RSTAR, RECIPE = "lib/confdist/likelihood/rstar.py", "lib/confdist/links/recipe.py"
CIRCLE = "notebooks/08_normal_circle.py"
# As the page words it: the file, the right text and the wrong text.
SLIPS = {
    "q_B has the wrong sign": (RSTAR, "np.log(tilde.slope)", "np.log(-tilde.slope)"),
    "q_B lacks the nuisance determinant": (RSTAR, "(tilde.log_det - mle", "(0 - mle"),
    "q_B has the prior's ratio upside down": (RSTAR, "log_q += log_prior", "log_q -= log_prior"),
    "a flat prior stands in for the matching one": (RSTAR, "log_q += log_prior", "_ = log_prior"),
    "q_F lacks the nuisance determinant": (RSTAR, " - point.optimum.log_det) / 2", ") / 2"),
    "q_F lacks the Jacobians of φ": (RSTAR, "= log_jacobians + np", "= np"),
    "the correction is subtracted from r": (
        RSTAR,
        "(term(profile, point) /",
        "(-term(profile, point) /",
    ),
    "the correction is 5% too large": (
        RSTAR,
        "(term(profile, point) /",
        "(1.05 * term(profile, point) /",
    ),
    "the circle's formula has k for k − 1": (CIRCLE, "return (k - 1) /", "return k /"),
    "the normal link squares its weights": (RECIPE, "(weights * scores)", "(weights**2 * scores)"),
    "the Laplace link is Fisher's": (
        RECIPE,
        '"Laplace", laplace_scores',
        '"Laplace", fisher_scores',
    ),
}
each_slip = pytest.mark.parametrize("slip", SLIPS)


def stated(slip):
    """Whether the ledger's page says that this slip is caught."""
    page = paths.LEDGER_PAGE.read_text("utf-8").replace("<sub>", "_").replace("</sub>", "")
    return {"yes": True, "no": False}[re.search(rf"\| {re.escape(slip)} \| (yes|no)\b", page)[1]]


@each_slip
def test_a_slip_has_its_place_in_the_code_and_on_the_page(slip):
    file, right, _ = SLIPS[slip]
    assert (paths.ROOT / file).read_text("utf-8").count(right) == 1
    stated(slip)


@pytest.mark.slow
@each_slip
def test_the_ledger_catches_the_slips_that_its_page_says(slip, tmp_path):
    for name in ("data", "lib", "notebooks"):
        shutil.copytree(paths.ROOT / name, tmp_path / name)
    file, right, wrong = SLIPS[slip]
    path = tmp_path / file
    path.write_text(path.read_text("utf-8").replace(right, wrong), "utf-8")

    claims = read_claims(paths.PUBLISHED).values()
    scripts = {paths.find_script(claim.notebook) for claim in claims}
    for script in scripts:  # The notebooks' own checks would stop a build before the ledger's turn.
        copy = tmp_path / "notebooks" / script.name
        text = re.sub(r"(?m)^( *)assert ", r"\1_ = ", copy.read_text("utf-8"))
        copy.write_text(text.replace("run.compare(", "(lambda *_, **__: None)("), "utf-8")
    names = [script.stem for script in scripts if file != CIRCLE or script.name == path.name]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "lib"), paths.FIGURES_VARIABLE: "none"}
    for name in names:
        (tmp_path / "notebooks" / f"{name}.ipynb").unlink()
    command = [sys.executable, "-m", "compendium", "build", *names]
    subprocess.run(command, cwd=tmp_path, env=environment, check=False)

    built = {
        script.stem: pairs.read_built(tmp_path / "notebooks" / script.name) for script in scripts
    }
    values = {name: ledger.recorded(notebook) for name, notebook in built.items()}
    problems = ledger.judge(claims, values)[1]
    print(slip, len(problems), *problems, sep="\n")
    assert bool(problems) == stated(slip)
