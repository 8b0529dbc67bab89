import numpy as np
import polars as pl
import pytest

from periop.extract.cleaning.clutter import without_clutter
from periop.extract.columns import ROW
from periop.extract.quality import Quality
from tests.extract.support import issues, read_all

HEADER = "case_id,ward,age,weight,died"
ROWS = ["1,north,70,80.5,1", "2,north,61,70,0", "3,south,55,71,1", "4,south,48,93,0"]


def kept(lines, header=HEADER):
    frame = pl.read_csv("\n".join([header, *lines]).encode(), infer_schema=False)
    quality = Quality()
    frame = without_clutter("cases", frame.with_row_index(ROW), quality)
    assert len(lines) - len(frame) == sum(quality.issues.values())
    return [lines[row] for row in frame[ROW]]


@pytest.mark.parametrize("header", [HEADER, HEADER.replace("case_id", "number")])
@pytest.mark.parametrize(
    "lines",
    [
        *([*ROWS, *last] for last in (
            ["TOTAL (n=4),,,314.5,2"],
            ["Yhteensä,,234,314.5,2"],
            ["Keskiarvo,,58.5,78.63,0.5"],
            ["Keskiarvo,,59,79,"],
            [",,,314.5,2"],
            [",Razem,234,314.5,"],
            ["Total,,,999,7"],
            ['Summe,,,"314,5",2'],
            ["Tous,,58.5 (9.3),78.6 (10.7),2 (50%)"],
            ["Összesen,,234,314.5,2", "Átlag,,58.5,78.6,0.5", "Szórás,,9.33,10.69,0.58"],
            ["Min,,48,70,0", "Max,,70,93,1"],
            ["Total,,234,314.5,2", "* Weighed on admission,,,,", "Source: ward book,,,,"],
        )),
        ["Kaikki,,234,314.5,2", *ROWS],
        [*ROWS[:2], "Pohjoinen,,131,150.5,1", *ROWS[2:], "Etelä,,103,164,1", "Kaikki,,234,314.5,2"],
        ["Study number,Ward,Age at operation,Body mass,Died", *ROWS],
        ["Nr,Station,Alter,Gewicht,0=nein 1=ja", ",,years,,", *ROWS],
        ["Study number,Ward,Age at operation,Mass,0/1", *ROWS],
        ["编号,病区,年龄,体重,30天死亡情况", *ROWS],
        ["No,Ward,Age,Mass,Died", *ROWS[:2], "No,Ward,Age,Mass,Died", *ROWS[2:]],
    ],
)  # fmt: skip
def test_what_is_no_patient_is_dropped_and_counted(lines, header):
    assert kept(lines, header) == ROWS


@pytest.mark.parametrize(
    ("header", "lines"),
    [
        (HEADER, [*ROWS, "5,Total,234,314.5,2"]),
        (HEADER, [*ROWS, "pilot,north,66,75,1"]),
        (HEADER, ["0,north,unknown,refused,no", *ROWS]),
        (HEADER, [*ROWS, "5,,,,"]),
        ("case_id,age,weight", ["Anna,60,70", "Ben,70,80", "Max,65,90"]),
        ("kind,age,died", ["Partial,60,0", "Subtotal,72,1", "Partial,65,0", "Total,61,1"]),
        ("age,weight", ["60,60", "70,70", "80,80", "70,70"]),
        ("age,los,n", ["60,1,1", "70,2,1", ",3,2"]),
        ("sex,age,weight", ["F,adult,obese", "F,70,70", "M,80,80", "M,70,75"]),
        ("operation,age,x", ["Hernia,60,1", "Hernia,70,2", "Total hip joint replacement,,"]),
    ],
)
def test_a_patient_is_never_dropped(header, lines):
    assert kept(lines, header) == lines


def test_dashes_are_units_too():
    assert kept([",,-,-,-", *ROWS]) == ROWS


def test_no_row_of_random_patients_is_dropped():
    random = np.random.default_rng(0)
    for size in random.integers(3, 30, 150):
        columns = [
            random.choice(["Total", "Subtotal", "Wedge", "Other"], size),
            random.integers(18, 90, size),
            random.normal(80, 15, size).round(1),
            random.poisson(4, size),
            random.integers(0, 2, size),
        ]
        lines = [
            ",".join("" if random.random() < 0.1 else str(cell) for cell in row)
            for row in zip(*columns, strict=True)
        ]
        assert kept(lines, "kind,age,weight,los,died") == lines


@pytest.mark.parametrize("row", [",years,lb,in", "Number,Age (years),Weight in lb,Height [in]"])
def test_units_under_the_header_stay_with_weight_and_height(row):
    text = f"case_id,age,weight,height\n{row}\n1,70,200,70\n2,60,150,65\n"
    frame = pl.read_csv(text.encode(), infer_schema=False).with_row_index(ROW)
    columns = without_clutter("cases", frame, Quality()).columns
    assert columns[2:] == ["age", "weight (lb)", "height (in)"]


def test_clutter_in_a_long_table_and_a_bare_footnote(tmp_path):
    (tmp_path / "cases.csv").write_text("patient_id,age\np1,70\np2,60\nExported by the ward\n")
    (tmp_path / "labs.csv").write_text(
        "patient_id,time,test,value\nPatient,Drawn at,Test,Result\n"
        "p1,2021-03-02 07:00,sodium,140\np2,2021-03-02 07:00,sodium,130\nTotal,,,270\n"
    )
    tables, quality = read_all(tmp_path)
    assert tables["labs"]["value"].to_list() == [140, 130]
    assert issues(quality)["cases", "", "a note or heading"] == 1
    assert sum(n for key, n in quality.issues.items() if key[::3] == ("labs", "dropped")) == 2
