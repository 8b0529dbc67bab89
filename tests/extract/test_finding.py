import io
import zipfile

import polars as pl
import pytest
import xlsxwriter

from periop.core.errors import InputError
from periop.extract.formats.naming import table_of
from tests.extract.support import read_all

CASES = "case_id,patient_id,age\nc1,p1,70\nc2,p2,60\n"
MORE_CASES = "case_id,patient_id,age\nc3,p3,50\nc4,p4,40\n"
HEADER = "patient_id,time,test,value,unit\n"
FIRST, SECOND = (f"{HEADER}p{n},2021-03-02 07:00,creatinine,{n},mg/dL\n" for n in (1, 2))
OTHER = "ward,beds\nnorth,3\nsouth,4\n"


def content(name, given):
    """Text is a table; a dict is a workbook's sheets or a zip file's members."""
    file = io.BytesIO()
    if name.endswith(".xlsx"):
        with xlsxwriter.Workbook(file) as book:
            for title, text in (given if isinstance(given, dict) else {"Sheet1": given}).items():
                sheet = book.add_worksheet(title)
                for row, line in enumerate(text.splitlines()):
                    sheet.write_row(row, 0, line.split(","))
    elif name.endswith(".zip"):
        with zipfile.ZipFile(file, "w") as archive:
            for member, inner in given.items():
                archive.writestr(member, content(member, inner))
    else:
        file.write(given.encode())
    return file.getvalue()


def read(folder, files, data="", **settings):
    for name, given in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content(name, given))
    (folder / ".cache").mkdir(exist_ok=True)
    tables, quality = read_all(folder / data, cache=folder / ".cache", **settings)
    unread = [key[1] for key in quality.issues if not key[0] and key[3] == "unread"]
    return tables, sorted(unread)


@pytest.mark.parametrize(
    "files",
    [
        *({"labs.csv": FIRST, name: SECOND} for name in (
            "labs_2.csv", "labs2.txt", "labs (1).csv", "labs 2021.xlsx", "Labs-part2.csv",
            "labs_2021-03-01.csv", "labs_2021Q2.csv", "labs_march_2021.csv", "labs.2.csv",
            "2021_labs.csv", "labs_2/a.csv",
        )),
        {"labs_1.csv": FIRST, "labs_2.csv": SECOND},
        {"lab1.csv": FIRST, "lab2.csv": SECOND},
        {"labs.csv": FIRST + SECOND, "labs (1).csv": SECOND},
        *({name: FIRST + SECOND} for name in (
            "lab.csv", "Lab results.csv", "laboratory.csv", "preop_labs.csv", "lbas.csv",
            "labs.deidentified.csv", "labevents.csv",
        )),
        {"labs.xlsx": {"labs": FIRST, "labs2": SECOND}},
        {"labs/2021.xlsx": {"labs": FIRST, "labs (2)": SECOND}},
        {"hospital.xlsx": {"Labs": FIRST, "Labs 2": SECOND}},
        {"labs.zip": {"a.csv": FIRST, "b.csv": SECOND}},
        {"more.zip": {"labs.csv": FIRST, "labs_2.csv": SECOND}},
    ],
    ids=lambda files: " ".join(files),
)  # fmt: skip
def test_parts_and_near_names_are_read(tmp_path, files):
    tables, unread = read(tmp_path, {"cases.csv": CASES} | files)
    assert (tables["labs"]["value"].to_list(), unread) == ([1, 2], [])


@pytest.mark.parametrize(
    ("name", "inside", "unread"),
    [
        ("all.xlsx", {"cases": CASES, "labs": FIRST, "labs2": SECOND, "wards": OTHER, "x": ""},
         "all.xlsx (wards)"),
        ("all.zip", {"cases.csv": CASES, "x/lab.csv": FIRST, "x/lab_2.csv": SECOND, "y.csv": OTHER},
         "all.zip (y.csv)"),
        ("all.zip", {"a.xlsx": {"cases": CASES, "labs": FIRST + SECOND, "wards": OTHER}},
         "all.zip (a.xlsx) (wards)"),
        ("cases.xlsx", {"cases": CASES, "Lab results": FIRST + SECOND, "wards": OTHER},
         "cases.xlsx (wards)"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("in_folder", [False, True])
def test_sheets_and_members(tmp_path, name, inside, unread, in_folder):
    tables, found = read(tmp_path, {name: inside}, "" if in_folder else name)
    assert (len(tables["cases"]), tables["labs"]["value"].to_list(), found) == (2, [1, 2], [unread])


@pytest.mark.parametrize(
    ("name", "inside", "data"),
    [
        ("cases.xlsx", {"Patients": CASES}, ""),
        ("cases.xlsx", {"Data": CASES, "labs": FIRST}, ""),
        ("study.xlsx", {"Patient": CASES}, "study.xlsx"),
        ("study.zip", {"patient_data.csv": CASES}, "study.zip"),
        ("lab.csv", CASES, "lab.csv"),
    ],
)
def test_one_table_of_cases_may_lie_under_any_name(tmp_path, name, inside, data):
    assert read(tmp_path, {name: inside}, data)[0]["cases"]["age"].to_list() == [70, 60]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        *(({name: SECOND}, "could be labs. If they are parts") for name in (
            "labs_old.csv", "labs - Copy.csv", "labs_v2.csv", "Lab results.csv", "more labs.xlsx"
        )),
        ({"x.xlsx": {"labs": SECOND, "y": OTHER}}, "could be labs"),
        ({"labs_2.csv": OTHER}, "have different columns"),
        ({"labs_2.json": "[]"}, "does not read"),
        ({"vital.csv": OTHER}, "has no column"),
        ({"cases_2024.csv": MORE_CASES}, "could be cases"),
        ({"cases.csv": OTHER, "cases (1).csv": OTHER}, "If it is a copy"),
    ],
)  # fmt: skip
def test_a_doubt_stops_the_job(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, {"cases.csv": CASES, "labs.csv": FIRST} | files)


def test_every_other_file_is_listed_but_not_periops_own(tmp_path):
    listed = dict.fromkeys(["wards.csv", "lab_codes.csv", "x.mdb", "labs/notes.json"], OTHER)
    listed["new_cases.csv"] = MORE_CASES
    quiet = dict.fromkeys(["README.txt", "study.yaml", "_labs_old.csv", "run/.periop"], FIRST)
    quiet |= {"run/metrics.csv": OTHER, "risks.csv": "case_id,patient_id,outcome,risk\n1,1,y,0.1"}
    quiet["cases_table.csv"] = "case_id,patient_id,predicted_at,y\nc1,p1,,1\n"
    tables = {"cases.csv": CASES, "cases_2.csv": MORE_CASES, "labs/a.csv": FIRST}
    found, unread = read(tmp_path, listed | quiet | tables | {"old/labs.csv": SECOND})
    assert (len(found["cases"]), len(found["labs"]), unread) == (4, 1, sorted([*listed, "old"]))


def test_the_names_that_an_output_may_not_have():
    assert [table_of(name) for name in ("labs_2.csv", "Diagnosis.csv")] == ["labs", "diagnoses"]
    assert not any(map(table_of, ("table.csv", "risks.csv", "cases_table.csv", "2021.csv")))


def test_a_source_lists_what_it_does_not_read_and_stops_at_a_part(tmp_path):
    source = {"source_tables": {"cases": "FROM ops", "labs": "FROM results"}}
    files = {"ops.csv": CASES, "results.csv": FIRST, "wards.csv": OTHER, "README.md": ""}
    assert read(tmp_path, files, **source)[1] == ["wards.csv"]
    with pytest.raises(InputError, match=r"results_2\.csv may be a part of results"):
        read(tmp_path, {"results_2.csv": SECOND}, **source)


def test_parts_of_different_formats(tmp_path):
    pl.read_csv(SECOND.encode(), try_parse_dates=True).write_parquet(tmp_path / "labs_2.parquet")
    labs = read(tmp_path, {"cases.csv": CASES, "labs.csv": FIRST})[0]["labs"]
    assert labs["value"].to_list() == [1, 2] and labs["time"].n_unique() == 1
