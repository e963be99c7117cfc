import numpy as np
import pandas as pd
import pytest

from compendium import paths
from compendium.published import Claim, compare, read_claims

CLAIM = Claim("id", "", "", "", "0.0250", 4, "exact", "", "reproduced", "")


def test_digits_are_those_printed():
    for claim in read_claims(paths.PUBLISHED).values():
        assert len(claim.published.partition(".")[2]) == claim.digits


def test_an_exact_number_may_be_one_unit_away_or_its_own_tolerance():
    verdicts = [CLAIM.verdict(x) for x in (0.0249, 0.0251, 0.02489, 0.02511, float("nan"))]
    assert verdicts == ["reproduced"] * 2 + ["differs"] * 3
    loose = CLAIM._replace(tolerance="0.001")
    assert [loose.verdict(x) for x in (0.0259, 0.0261)] == ["reproduced", "differs"]


def test_a_simulated_number_may_be_three_standard_errors_away():
    claim = CLAIM._replace(kind="simulated", replicates="10000")
    # (p - 0.025)² = 9 p (1 - p) (1/10,000 + 1/100,000) at p = 0.030401.
    assert claim.verdict(0.0303, 100_000) == "consistent"
    assert claim.verdict(0.0305, 100_000) == "differs"
    assert claim.verdict(0.0305, 10_000) == "consistent"
    with pytest.raises(ValueError, match="replicates"):
        claim.verdict(0.025)


def test_a_papers_own_number_of_replicates_sets_the_tolerance():
    few, many = (CLAIM._replace(kind="simulated", replicates=count) for count in ("1000", ""))
    assert (few.verdict(0.03, 10**6), many.verdict(0.03, 10**6)) == ("consistent", "differs")


@pytest.mark.parametrize("replicates", [200, 10_000, 1_000_000])
@pytest.mark.parametrize(("truth", "expected"), [(0.0300, "consistent"), (0.0303, "differs")])
def test_what_is_required_does_not_hang_on_the_seed(replicates, truth, expected):
    """An endless run would differ from a truth of 0.0301 on, so both lie beside the limit."""
    pinned = f"{truth:.4f}" if expected == "differs" else ""
    claim = CLAIM._replace(kind="simulated", replicates="10000", expected=expected, note="why")
    claim = claim._replace(pinned=pinned)
    shares = np.random.default_rng(0).binomial(replicates, truth, 2000) / replicates
    assert {claim.verdict(share, replicates) for share in shares} == {"consistent", "differs"}
    assert not any(claim.objection(share, replicates) for share in shares)
    assert claim.objection(truth + 2 / replicates**0.5, replicates)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",", ";", "commas between them"),
        (",note", ",notes", "Check 'note'"),
        ("one third", "one, third", "line 2: it has too many fields"),
        ("0.333,3,exact", "33.3,1,simulated", "a share from 0 to 1"),
        ("0.333", "nan", "published must be a number"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(project, old, new, message):
    project.edit("data/published.csv", old, new)
    with pytest.raises(ValueError, match=message):
        read_claims(paths.PUBLISHED)


def test_the_first_format_keeps_its_meaning_however_it_is_saved(project):
    project.edit("data/published.csv", "exact", "Simulated")
    text = paths.PUBLISHED.read_text().replace("id,", "ID,") + ",,,,,,,,,\n"
    paths.PUBLISHED.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (claim,) = read_claims(paths.PUBLISHED).values()
    assert (claim.kind, claim.replicates, claim.nominal) == ("simulated", "10000", "0.025")


def test_a_number_that_gave_us_its_input_is_not_reproduced_but_must_still_agree():
    claim = CLAIM._replace(kind="input")
    assert [claim.verdict(x) for x in (0.025, 0.03)] == ["input", "differs"]


def test_no_value_stands_beside_an_undetermined_number():
    claim = CLAIM._replace(kind="undetermined")
    assert (claim.verdict(0.025), claim.format(0.025)) == ("undetermined", "")
    table, _ = compare(paths.PUBLISHED, {"ed50_r_left": None}, None, pd.DataFrame(["ed50_r_left"]))
    assert table.to_numpy().tolist() == [["0.0711"]]


def test_a_layout_gives_the_printed_shape_and_marks_what_differs():
    layout = pd.DataFrame([["circle_k5_0.5", "circle_k5_0.25"]], ["k = 5"], ["half", "quarter"])
    values = {"circle_k5_0.5": 0.49912, "circle_k5_0.25": 0.25}
    table, record = compare(paths.PUBLISHED, values, layout=layout)
    assert table.loc["k = 5"].to_dict("index") == {
        "published": {"half": "0.4991", "quarter": "0.2494"},
        "computed": {"half": "0.499120", "quarter": "0.250000 (differs)"},
    }
    assert {key: entry["computed"] for key, entry in record.items()} == values


def test_a_share_that_is_not_a_number_never_passes(project):
    claim = CLAIM._replace(kind="simulated", expected="consistent")
    assert claim.objection(float("nan"), 1000)
    with pytest.raises(ValueError, match="value for third is nan"):
        compare(paths.PUBLISHED, {"third": np.nan})


def test_a_pin_may_have_more_digits_than_are_stored():
    claim = CLAIM._replace(expected="differs", note="why", pinned="0.3333333333")
    assert not claim.objection(0.3333333, None)
    assert "pinned" in claim.objection(0.3333343, None)


def test_what_a_spreadsheet_adds_is_ignored_but_a_stray_quote_is_not(project):
    clean = read_claims(paths.PUBLISHED)
    text = paths.PUBLISHED.read_text().replace(",3,", ",3.0,").replace("\n", ",\n  \n")
    paths.PUBLISHED.write_text(text)
    assert read_claims(paths.PUBLISHED) == clean
    paths.PUBLISHED.write_text(text.replace("reproduced,", 'reproduced,"a note'))
    with pytest.raises(ValueError, match="stray quote"):
        read_claims(paths.PUBLISHED)
