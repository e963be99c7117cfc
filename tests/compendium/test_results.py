"""A batch's results, as tables and as a page."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import compendium
from compendium import pairs, paths
from compendium.__main__ import main
from compendium.batch import driver
from compendium.batch.spec import Plan
from compendium.batch.worker import Outcome

LABEL = "=<b>$\\frac$</b>\n\n*x*"


def share(luck, tosses, chance):
    return np.random.default_rng(luck).binomial(tosses, chance) / tosses


def batch(coin, out, grid):
    coin.write(f"{out}.yml", f"notebook: coin\ngrid: {grid}")
    with coin.start("batch", f"{out}.yml", f"--out={out}") as process:
        process.communicate()
    return coin.root / out


@pytest.fixture
def stored(project, tmp_path):
    """Make a batch's folder with no kernel, from pairs of parameters and a table."""

    def make(*tables, out="out"):
        folder, plans = tmp_path / out, []
        made = pairs.stamp(pairs.read_built(paths.find_script("lesson")))["provenance"]
        made["roles"] = {"seed": "seed", "fast": "replicates", "slow": "replicates"}
        (scratch := tmp_path / "scratch").mkdir(exist_ok=True)
        for parameters, frame in tables:
            compendium.Run("01_lesson", {}, {}, scratch).record_table("t", frame)
            plans.append(Plan("01_lesson", parameters, parameters))
            files = {path.name: path.read_bytes() for path in scratch.iterdir()}
            driver.save(folder, Outcome(plans[-1], None, files, made | {"commit": None}))
        driver.gather(folder, plans)
        return folder

    return make


def test_repeated_labels_keep_their_rows_and_text_labels_their_spelling(stored):
    frame = pd.DataFrame({"runs": [1, 2, 6]}, pd.Index(["007", "007", "1e3"], name="run"))
    folder = stored(({"seed": 1}, frame), ({"seed": 2}, frame + 2))
    table = compendium.results(folder, "t", pool=True)
    assert table.row_run.tolist() == ["007", "007", "1e3"]
    assert table.quantity_runs.tolist() == [2, 3, 7] and set(table.runs) == {2}


def test_every_parameter_that_sets_the_replicates_weights_a_run(stored):
    runs = [(1, 300, 0.2), (1, 10, 0.9), (2, 100, 0.6)]
    folder = stored(
        *(({"seed": k, "fast": 5, "slow": n}, pd.DataFrame({"x": [x]})) for k, n, x in runs)
    )
    assert compendium.results(folder, "t", pool=True).x.tolist() == pytest.approx([0.3])


def test_a_comparison_counts_what_either_batch_lacks(stored):
    frame = pd.DataFrame({"x": [1.0]})
    a = stored(({"n": 1}, frame), ({"n": 2}, frame), out="a")
    b = stored(({"n": 2}, frame), ({"n": 3}, frame), out="b")
    assert main(["report", str(a), str(b)]) == 0
    assert "1 numbers were compared, and 2 had no match" in (a / "report.html").read_text("utf-8")


def test_a_table_with_no_figure_is_shown_and_keeps_its_text(stored):
    folder = stored(({"seed": 1}, pd.DataFrame({"label": ["*x* [a](b)"]})))
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text("utf-8")
    assert "<details open>" in page and "<td>*x* [a](b)</td>" in page


def test_results_are_tidy_and_pool_over_seeds(coin):
    folder = batch(coin, "a", {"bias": [0, 0.1], "luck": [1, 2, 3], "label": ["=1+1"]})
    table = compendium.results(folder, "heads")
    assert list(table) == [
        *["run", "notebook", "bias", "label", "tosses", "luck"],
        *["coin", "number", "share", "share_se", "odd", "outdated"],
    ]
    assert table[["coin", "number"]].to_numpy().tolist() == [["a / b", 1], ["=1+1", 2]] * 6
    shares = np.array([[share(k, 400, 0.25 + bias) for k in (1, 2, 3)] for bias in (0, 0.1)])
    assert table.share[::2].tolist() == shares.ravel().tolist()

    pooled = compendium.results(folder, "heads", pool=True)[::2]
    mean = shares.mean(axis=1)
    assert pooled.runs.tolist() == [3, 3] and "luck" not in pooled
    assert pooled.share.tolist() == pytest.approx(mean)
    assert pooled.share_se.tolist() == pytest.approx(np.sqrt(mean * (1 - mean) / 1200), rel=0.01)
    assert pooled.odd_se.tolist() == pytest.approx(shares.std(axis=1, ddof=1) / 3**0.5)

    lone = compendium.results(folder, "bias")
    assert lone.bias.tolist() == lone.parameter_bias.tolist()
    with pytest.raises(ValueError, match="They have: 'heads', 'bias'"):
        compendium.results(folder, "tails")

    coin.edit("notebooks/mydesign.py", "0.25", "0.35")
    batch(coin, "a", {"luck": [4], "label": ["=1+1"]})
    with pytest.warns(UserWarning, match="4 rows are outdated"):
        pooled = compendium.results(folder, "heads", pool=True)[::2]
    assert list(zip(pooled.runs, pooled.outdated.astype(bool), strict=True)) == [
        *[(3, True), (3, True), (1, False)]
    ]


def test_a_folder_of_format_1_is_read_and_marked(waiter):
    folder = shutil.copytree(Path(__file__).with_name("format_1"), waiter.root / "old")
    with pytest.warns(UserWarning, match="2 rows are outdated"):
        table = compendium.results(folder)
    assert table.k.tolist() == table.parameter_k.tolist() == [1, 2]
    assert main(["report", str(folder)]) == 0
    assert "an earlier release made it" in (folder / "report.html").read_text("utf-8")


def test_a_report_shows_failures_and_real_differences_and_keeps_text_as_text(coin):
    label = {"label": ["LABEL"], "tosses": [10_000]}
    quoted = '"' + LABEL.replace("\\", "\\\\").replace("\n", "\\n") + '"'

    def study(out, **grid):
        return batch(coin, out, str(grid | label).replace("'LABEL'", quoted))

    first, same = study("a", bias=[0, 0.1, 1], luck=[1]), study("b", bias=[0, 0.1], luck=[2])
    coin.edit("notebooks/mydesign.py", "0.25", "0.35")
    moved = study("c", bias=[0, 0.1], luck=[2])

    def page(*folders):
        assert main(["report", *map(str, folders)]) == 0
        return (folders[0] / "report.html").read_text("utf-8")

    text = page(first, same)
    assert "2 done, 1 failed" in text and "AssertionError" in text and "data:image/png" in text
    assert "mydesign.py has changed" in text and np.__version__ in text
    assert "&lt;b&gt;" in text and not re.search("<b>|<em>|<script|href=", text)
    assert "These differ by more" not in text and "have no standard error" in text
    assert page(first, moved).count("These differ by more") == 1


@pytest.mark.slow
def test_the_manual_goes_from_a_spec_to_a_figure_and_a_table(tmp_path):
    section = (paths.ROOT / "docs/batches.md").read_text("utf-8").partition("## From a spec")[2]
    command, program = re.findall(r"(?s)```\w+\n(.*?)```", section)[:2]
    shutil.copytree(paths.ROOT / "studies", tmp_path / "studies")
    subprocess.run([sys.executable, "-m", *command.split()], cwd=tmp_path, check=True)
    subprocess.run([sys.executable, "-W", "error", "-c", program], cwd=tmp_path, check=True)
    assert (tmp_path / "coverage.pdf").read_bytes().startswith(b"%PDF")
    rows = re.findall(
        r"(?m)^(\d+) & (\S+) & (\S+) & (\S+)", (tmp_path / "coverage.tex").read_text()
    )
    assert [row[0] for row in rows] == ["3", "5", "10", "30"]
    assert float(rows[0][2]) < 94 < float(rows[-1][2]) < 95.3  # an estimated weight costs coverage
