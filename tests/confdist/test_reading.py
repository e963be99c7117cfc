import numpy as np
import pandas as pd
import pytest

from confdist import read_table, reading

CLEAN = "group,dose,dead\nlow,0.5,1\nlow,1.25,4\nhigh,-12.125,1500\n"
EXPECTED = {"group": ["low", "low", "high"], "dose": [0.5, 1.25, -12.125], "dead": [1, 4, 1500]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, columns=None, encoding="utf-8"):
        path = tmp_path / "table.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path, columns)

    return read


SAVED_AS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "tabs and decimal commas": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": 'group,dose,dead\nlow,"0,5",1\nlow,"1,25",4\nhigh,"-12,125",1500\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "title": "Pilot study\n" + CLEAN,
    "title with a comma": "Pilot study, 2024\n\n" + CLEAN,
    "padded titles": "Pilot study;;\nSecond run, corrected;;\n;;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("dead,", "dead"),
    "row names": pd.DataFrame(EXPECTED).to_csv(),
    "typeset minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_usual_form_gives_the_clean_table(read, form):
    assert read(SAVED_AS[form]).to_dict("list") == EXPECTED


def test_wanted_columns_match_in_any_case_and_take_the_wanted_spelling(read):
    table = read(CLEAN.upper(), ["dead", "Dose"])
    assert list(table) == ["dead", "Dose"]
    assert table["Dose"].tolist() == EXPECTED["dose"]


def test_an_exact_match_goes_before_another_case(read):
    assert read("n,N\n1,2\n", ["N"])["N"].tolist() == [2]


def test_unwanted_columns_are_not_interpreted(read):
    assert read("id,x\n1,5\n2,6\n2b,7\n", ["x"])["x"].tolist() == [5, 6, 7]


@pytest.mark.parametrize("marker", ["", "NA", "n/a", "N/A", "#N/A", "NaN"])
def test_a_missing_value_leaves_the_column_numeric(read, marker):
    np.testing.assert_equal(
        read(EUROPEAN.replace("1,25", marker))["dose"].to_numpy(), [0.5, np.nan, -12.125]
    )


def test_labels_stay_labels(read):
    labels = ["None", "10-20", "B", "2"]
    assert read("\n".join(["arm", *labels]))["arm"].tolist() == labels


def test_numbers_survive_to_the_last_digit(read):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(0, 10, (200, 2)), columns=["a", "b"])
    for style in ({}, {"sep": ";", "decimal": ","}):
        assert read(frame.to_csv(index=False, **style)).equals(frame)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no data"),
        ("a,b\n", "no data"),
        ("1,2\n3,4\n", "holds numbers. Put a name"),
        ("x\n1,5\n2,5\n", "one column, write decimal points"),
        ("a,a\n1,2\n", "2 columns are called 'a'"),
        (CLEAN.replace("1.25", "about 1"), "'dose' holds numbers, but line 3 has 'about 1'"),
        (CLEAN.replace("1500", '"1,500"'), "'dead' holds numbers, but line 4 has '1,500'"),
        (EUROPEAN.replace("1500", "1.500"), "'dead' holds numbers, but line 4 has '1.500'"),
        ("a,b\n1,5%\n2,7%\n", "'b' holds numbers, but line 2 has '5%'"),
        ("a;b\n1;1,500\n2;2,250\n", "decimal or a number of thousands"),
        ("a;b\n1;1.500\n2;2.250\n", "decimal or a number of thousands"),
        (CLEAN.replace("1.25", "1,25"), "line 3 has 4 cells"),
        (CLEAN + "Source: the lab\n", "line 5 has 1 cells"),
        (CLEAN + "Total,3,1505\n", "line 5 is a row of totals"),
        ('a,b\n1,"x\n2,y\n3,z\n', "quote"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_a_missing_column_lists_those_present(read):
    with pytest.raises(ValueError, match=r"no column 'age'.*'dose'"):
        read(CLEAN, ["age"])


def test_unreadable_files_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="UTF-8"):
        read(CLEAN, encoding="utf-16")
    monkeypatch.setattr(reading, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(ValueError, match="is over"):
        read(CLEAN)
