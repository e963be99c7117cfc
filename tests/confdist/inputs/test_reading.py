import numpy as np
import pandas as pd
import pytest

from confdist import read_table
from confdist.inputs import reading

CLEAN = "group,dose,dead\nlow,0.5,1\nlow,1.25,4\nhigh,-12.125,1500\n"
EXPECTED = {"group": ["low", "low", "high"], "dose": [0.5, 1.25, -12.125], "dead": [1, 4, 1500]}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
WRITE_TABLE = '"group" "dose" "dead"\n"1" "low" 0.5 1\n"2" "low" 1.25 4\n"3" "high" -12.125 1500\n'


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
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "spaces between cells": CLEAN.replace(",", " "),
    "aligned columns": pd.DataFrame(EXPECTED).to_string(index=False),
    "write.table": WRITE_TABLE,
    "write.table with decimal commas": WRITE_TABLE.replace(".", ","),
    "write.table with tabs": WRITE_TABLE.replace(" ", "\t"),
    "write.table with commas": WRITE_TABLE.replace(" ", ","),
    "write.table without quotes": WRITE_TABLE.replace('"', ""),
    "write.table with named rows": WRITE_TABLE.replace('\n"', '\n"rat '),
    "a title of two words above three": "Pilot study\n" + CLEAN.replace(",", " "),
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
        ("dose,dead\n1,5,3\n2,5,4\n3,5,9\n", "holds numbers"),
        ("x\n1 234\n2 345\n", "holds numbers"),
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
        read(CLEAN, encoding="utf-32")
    monkeypatch.setattr(reading, "MAX_MEGABYTES", 1e-5)
    with pytest.raises(ValueError, match="is over"):
        read(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["é", "Malmö", "µg ±½ °C ×€", "ÉÈÀ ßøÅ", "“São” – ñ"])
def test_each_encoding_keeps_its_letters(read, encoding, label):
    assert read(f"{label};y\n{label};1\n", None, encoding).to_dict("list") == {
        label: [label],
        "y": [1],
    }


@pytest.mark.parametrize("columns", [None, ["n"]])
def test_other_columns_show_what_the_decimal_mark_is(read, columns):
    with pytest.raises(ValueError, match=r"line 2 has '1\.500'"):
        read("n\tx\n1.500\t0,5\n20\t0,7\n", columns)
    assert read("n;x\n1,500;0,5\n20;0,7\n", columns).n.tolist() == [1.5, 20]


def test_sodium_is_a_label_and_truth_values_are_not(read):
    table = read("ion,y,ok,seen\nNa,1,TRUE,true\nNA,Na,FALSE,\nCl,2,TRUE,False\n")
    assert table.isna().sum().tolist() == [1, 1, 0, 1]
    assert table.ion[0] == "Na" and table.ok.tolist() == [True, False, True]
    assert table.seen.dropna().tolist() == [True, False]
    assert read("ion,y\nNa,1\nNa,2\n").ion.tolist() == ["Na", "Na"]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("arm,ill,n\na,12,30\nb,8,31\nAll,20,61\n", 4),
        ("arm;ill;n\nInsgesamt;2,5;9\na;1,2;3\nb;1,0;4\nc;0,3;2\n", 2),
        ("dose,ill,n,share\n1,2,10,0.2\n2,3,10,0.3\n4,7,10,0.7\n,12,30,0.4\n", 5),
        ("x,y\n1,3\n2,5\n4,9\n7,17\n", 5),
        (",ill,n\n0,12,30\n1,8,31\n2,20,61\n", 4),
        ("arm,y\na,2\nb,5\nSubtotal,7\nc,1\nd,3\nSubtotal,4\n", 4),
        ("arm,ill,n\na,1,5\nb,2,5\nAll patients,3,10\n", 4),
        ("arm,y\na,1.11\nb,2.22\nc,3.34\nSumme,6.68\n", 5),
        (",arm,mean\n0,a,2\n1,b,5\n2,Total,3.5\n", 4),
        ("study,y,se\nA,.5,.21\nB,.7,.32\nOverall,.56,.18\n", 4),
        ("study,y,se\nPooled estimate,.56,.18\nA,.5,.21\nB,.7,.32\n", 2),
        ("study,y,se\nA,.5,.21\nB,.7,.32\nTotal (95% CI),.56,.18\n", 4),
        ("study,y,se\nA,.5,.21\nB,.7,.32\nRandom-effects model,.56,.18\n", 4),
        ("arm,mean\na,2\nb,5\nGrand total:,3.5\n", 4),
    ],
)
def test_totals_are_refused_whatever_their_label(read, text, line):
    with pytest.raises(ValueError, match=f"line {line} is a row of totals"):
        read(text)


@pytest.mark.parametrize(
    "text",
    [
        "x\n1\n2\n3\n",
        "outcome,y\noverall survival,9\nrelapse,4\noverall survival,8\n",
        "id,x,y,z\na,1,2,10\nb,2,4,20\nc,3,6,30\n",
        "x,y\n0,0\n1,1\n2,0\n3,1\n",
        "dose,dead\n1,0\n2,2\n3,5\n4,9\n10,20\n",
        "sign\n" + "1\n-1\n" * 9 + "1\n1\n",
        "surgery,days\ntotal,9\npartial,4\ntotal,8\npartial,6\n",
    ],
)
def test_ordinary_data_are_not_totals(read, text):
    assert len(read(text)) == text.count("\n") - 1
