import re

import pytest
from myst_parser.mdit_to_docutils.base import default_slugify

from compendium import ledger, pairs, paths, validation
from compendium.__main__ import main
from compendium.published import Claim


def judged():
    stored = validation.read_notebooks(paths.NOTEBOOKS)
    return validation.judge(stored, stored)


def test_every_published_number_has_its_expected_verdict():
    entries, problems = judged()
    assert problems == []
    assert paths.LEDGER.read_text("utf-8") == ledger.as_csv(entries), "run `make validate`"
    assert paths.LEDGER_PAGE.read_text("utf-8") == validation.ledger_page(entries, [])


def test_the_longer_studies_on_the_page_are_the_notebooks():
    outputs = pairs.outputs(pairs.read_built(paths.find_script("logistic_regression")))
    shown = " ".join(" ".join(output["text/plain"] for output in outputs).split())
    section = paths.LEDGER_PAGE.read_text("utf-8").partition("### A larger run")[2]
    rows = re.findall(r"(?m)^\|.*\d \|$", section.partition("###")[0].replace("\\", ""))
    assert len(rows) == 7
    assert all(" ".join(row.replace("|", " ").split()) in shown for row in rows)


def test_evidence_is_strong_only_where_the_nominal_rate_would_fail():
    evidence = {entry.claim.id: entry.evidence for entry in judged()[0]}
    assert evidence["urine_0.86_flat_right"] == "strong"  # printed 0.1210
    assert evidence["urine_0.86_rstar_right"] == "weak"  # printed 0.0243
    assert evidence["urine_0.86_flat_center"] == "none"


def test_the_joint_test_adds_up_a_methods_squared_gaps():
    claim = Claim("", "", "", "", "0.500000", 6, "simulated", "", "", "", "mine", method="t")
    rows = [(claim, 0.4), (claim, 0.6), (claim._replace(kind="remainder"), 0.1)]
    entries = [ledger.enter(claim, share, 96) for claim, share in rows]
    # Each gap is 0.1, with a variance of 0.24/96, so z = ±2; and P(χ² > 8) = exp(−4) on 2 df.
    assert "mine, t: of 2, 2 consistent. Jointly, χ² = 8.0 on 2 df, p = 0.018." in ledger.counts(
        entries
    )


def test_each_verdict_links_to_a_heading_as_the_site_spells_it():
    for entry in judged()[0]:
        script = paths.find_script(entry.claim.notebook).read_text("utf-8")
        titles = re.findall(r"^# #{2,3} ([^$]+?)$", script, re.MULTILINE)
        assert entry.link.partition("#")[2] in map(default_slugify, titles), entry.claim.id


def test_the_command_writes_the_ledger_and_links_each_verdict(project, capsys):
    assert main(["validate"]) == 0
    assert "1 reproduced" in capsys.readouterr().out
    assert paths.LEDGER.read_text().splitlines() == [
        "id,published,computed,verdict,note,group,evidence,tolerance,replicates,z",
        "third,0.333,0.33333,reproduced,,works,,0.001,,",
    ]
    assert "[reproduced](../notebooks/01_lesson.ipynb)" in paths.LEDGER_PAGE.read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("data/published.csv", "0.333", "0.335", "third differs"),
        ("data/published.csv", "reproduced", "differs", "'differs' was expected"),
        ("data/published.csv", "\nthird,", "\nfourth,", "fourth is missing"),
        ("data/published.csv", "0.333", "O.333", "line 2"),
        ("data/published.csv", "exact", "exakt", "kind must be one of"),
        ("notebooks/01_lesson.ipynb", '"computed": 0.333333', '"computed": 0.3', "third differs"),
        ("notebooks/01_lesson.py", "1 / n", "2 / n", "01_lesson.py has changed"),
    ],
)
def test_the_command_fails_on_a_corrupted_number(project, capsys, file, old, new, message):
    project.edit(file, old, new)
    assert main(["validate"]) != 0
    assert message in "".join(capsys.readouterr())


def test_a_page_of_the_users_own_is_not_replaced(project, capsys):
    project.write("docs/ledger.md", "My notes\n")
    assert main(["validate"]) == 2
    assert paths.LEDGER_PAGE.read_text() == "My notes\n"
    project.write("docs/ledger.md", "My notes\n" + capsys.readouterr().err.partition("line ")[2])
    assert main(["validate"]) == 0
    assert paths.LEDGER_PAGE.read_text().startswith("My notes\n")
