from dataclasses import replace

import pytest

from compendium import ledger, paths
from compendium.__main__ import main
from compendium.published import Claim, read_claims

CLAIM = Claim("id", "", "", "", "0.0250", 4, "exact", "", "reproduced", "")


def test_every_published_number_has_its_expected_verdict():
    entries, problems = ledger.judge()
    assert problems == []
    assert paths.LEDGER.read_text("utf-8") == ledger.ledger_csv(entries), "run `make validate`"
    assert paths.LEDGER_PAGE.read_text("utf-8") == ledger.ledger_page(entries)


def test_digits_are_those_printed():
    for claim in read_claims(paths.PUBLISHED).values():
        assert len(claim.published.partition(".")[2]) == claim.digits


def test_an_exact_number_may_be_one_unit_away():
    verdicts = [CLAIM.verdict(x) for x in (0.0249, 0.0251, 0.02489, 0.02511, float("nan"))]
    assert verdicts == ["reproduced"] * 2 + ["differs"] * 3


def test_a_simulated_number_may_be_three_standard_errors_away():
    claim = replace(CLAIM, kind="simulated")
    # (p - 0.025)² = 9 p (1 - p) (1/10,000 + 1/100,000) at p = 0.030401.
    assert claim.verdict(0.0303, 100_000) == "consistent"
    assert claim.verdict(0.0305, 100_000) == "differs"
    assert claim.verdict(0.0305, 10_000) == "consistent"
    with pytest.raises(ValueError, match="replicates"):
        claim.verdict(0.025)


def test_a_match_without_the_inputs_is_not_a_reproduction():
    assert replace(CLAIM, kind="undetermined").verdict(0.025) == "undetermined"


def test_the_command_writes_the_ledger_and_links_each_verdict(project, capsys):
    assert main(["validate"]) == 0
    assert "1 reproduced" in capsys.readouterr().out
    assert paths.LEDGER.read_text().splitlines() == [
        "id,published,computed,verdict,note",
        "third,0.333,0.33333,reproduced,",
    ]
    assert "[reproduced](../notebooks/01_lesson.ipynb)" in paths.LEDGER_PAGE.read_text()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("data/published.csv", "0.333", "0.335", "third differs"),
        ("data/published.csv", "reproduced", "differs", "'differs' was expected"),
        ("data/published.csv", "\nthird,", "\nfourth,", "fourth is missing"),
        ("data/published.csv", "0.333", "O.333", "line 2"),
        ("notebooks/01_lesson.ipynb", '"computed": 0.333333', '"computed": 0.3', "third differs"),
        ("notebooks/01_lesson.py", "1 / n", "2 / n", "changed since it was last built"),
    ],
)
def test_the_command_fails_on_a_corrupted_number(project, capsys, file, old, new, message):
    project.edit(file, old, new)
    assert main(["validate"]) != 0
    assert message in "".join(capsys.readouterr())
