"""Files as database clients, laboratories and spreadsheets really write them."""

import zipfile
from datetime import datetime, time

import pytest
import xlsxwriter

import periop
from periop.core.errors import InputError
from periop.core.yaml_text import parse_yaml
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from periop.scores.critical_values import critical_limits
from periop.scores.lookups import highest_score
from tests.extract.support import cases_of, labs_of, read_all


def workbook(path, rows):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    "text",
    [
        "case_id|age\n-------|---\n01|50\n02|60\n\n(2 rows affected)\nCompletion time: 2021\n",
        " case_id | age \n---------+-----\n 01 | 50\n 02 | 60\n(2 rows)\n",
        'case_id,age\n="01",50\n="02",60\n',
        "\ufeffcase_id,age\n01,50\n\ufeffcase_id,age\n02,60\n",
    ],
    ids=["sqlcmd", "psql", "guarded zeros", "two files joined"],
)
def test_what_is_no_data_is_passed_over(tmp_path, text):
    (tmp_path / "cases.txt").write_bytes(text.encode())
    cases = read_all(tmp_path)[0]["cases"]
    assert cases.select("case_id", "age").rows() == [("01", 50), ("02", 60)]


def test_an_open_quote_swallows_no_rows_in_any_column(tmp_path):
    (tmp_path / "cases.csv").write_text('case_id,note,age\n1,"big,50\n2,x,60\n3,y",70\n')
    with pytest.raises(InputError, match="row 2: a quote is never closed"):
        read_all(tmp_path)


def test_other_files_in_a_zip_do_not_become_rows(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("ops.csv", "id,age\n1,50\n")
        archive.writestr("README.txt", "About\nAsk the analyst\n")
    assert read_all(tmp_path / "export.zip")[0]["cases"]["age"].to_list() == [50]
    with zipfile.ZipFile(tmp_path / "export.zip", "a") as archive:
        archive.writestr("blood.csv", "id,test,result\n1,Na,140\n")
    with pytest.raises(InputError, match="not parts of one table"):
        read_all(tmp_path / "export.zip")


def test_excels_numbers_keep_their_point_beside_decimal_commas(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["x", "y"], [1.234, "1.234"], ["<0,1", "0,5"], [2, "2"]])
    assert read_all(path)[0]["cases"].select("x", "y").rows() == [(1.234, 1234), (0.1, 0.5), (2, 2)]


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("start", [time(8, 30)], "'08:30:00' is not a time like"),
        ("case_id", [1234567890123456789], "has lost digits"),
        (
            "start",
            [*(datetime(2021, month, 3, 8) for month in (4, 5, 6)), "25/03/2021 09:00"],
            "probably swapped their day and month",
        ),
    ],
)
def test_what_a_spreadsheet_has_damaged_stops_the_job(tmp_path, name, cells, message):
    path = workbook(tmp_path / "a.xlsx", [[name, "age"], *([cell, 50] for cell in cells)])
    with pytest.raises(InputError, match=message):
        read_all(path)


def test_abnormal_results_are_not_lost_to_their_flags():
    given = ["2.5 H", "2.6 (H)", "2.7*", "0.3L", "<0.2 LL", "3,1 ↑"]
    labs, _ = labs_of([("creatinine", value, "mg/dL") for value in given])
    assert labs["value"].to_list() == [2.5, 2.6, 2.7, 0.3, 0.2, 3.1]


def test_old_ages_clocks_without_a_colon_and_zero_dates():
    starts = ["3/25/2021 1430", "3/26/2021 0930", "0000-00-00 00:00:00"]
    cases, _ = cases_of({"age": ["90+", "90 or older", "50"], "start": starts})
    assert cases["age"].to_list() == [90, 90, 50]
    assert list(cases["start"]) == [
        datetime(2021, 3, 25, 14, 30), datetime(2021, 3, 26, 9, 30), None,
    ]  # fmt: skip


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_small_files_in_any_encoding(tmp_path, encoding):
    files = {
        "study.yaml": "data: .\nsource: own.sql\nterminology: terms.yaml\n"
        "outcomes: {far: {where: \"site = 'Zürich'\"}}\n",
        "own.sql": "-- table: cases\n"
        "WITH ops AS (FROM ops) SELECT *, 'Zürich' AS site FROM ops\n"
        "-- table: labs\nSELECT case_id AS patient_id, '2021-03-03' AS time, "
        "'Kréatinine' AS test, 88.4 AS value, 'µmol/L' AS unit FROM ops\n",
        "terms.yaml": "labs: {creatinine: [Kréatinine]}\n",
        "ops.csv": "case_id,end\n1,2021-03-04 10:00\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding, newline="\r\n")
    table = periop.table(tmp_path / "study.yaml")
    assert table.select("far", "creatinine_last").rows() == [(1, 1)]


def test_lists_with_decimal_commas(tmp_path):
    (tmp_path / "scores.csv").write_text("code;score\n06.01;1,125\n47.01;4\n")
    with pytest.raises(InputError, match="decimal or a thousands"):
        highest_score(["0601"], tmp_path / "scores.csv")
    (tmp_path / "scores.csv").write_text("code;score\n06.01;1,125\n47.01;4,5\n")
    assert highest_score(["0601"], tmp_path / "scores.csv") == 1.125
    (tmp_path / "a.csv").write_text(
        "test;low;high;unit\npH;<=7,215;7,6;\nplatelets;20;1.000;K/uL\n"
    )
    (tmp_path / "b.csv").write_text("test,low,high,unit\npH,<=7.215,7.6,\nplatelets,20,1000,K/uL\n")
    assert critical_limits(tmp_path / "a.csv") == critical_limits(tmp_path / "b.csv")


def test_a_code_that_yaml_would_change_needs_quotes():
    with pytest.raises(InputError, match="put 0123 in quotes"):
        parse_yaml("labs: {creatinine: [0123]}")


def test_a_url_in_place_of_its_variable_is_not_shown():
    with pytest.raises(InputError, match="name of an environment variable") as error:
        read_all({"url_variable": "sqlite:///secret.db"})
    assert "secret" not in str(error.value)


def test_a_dose_brings_its_own_unit(tmp_path):
    (tmp_path / "cases.csv").write_text("case_id\n1\n")
    (tmp_path / "drugs.csv").write_text(
        "case_id,time,drug,dose,unit\n1,2021-03-04 10:00,fentanyl,50 mcg,\n"
        "1,2021-03-04 10:30,fentanyl,0.1,mg\n"
    )
    units = open_extract(ReadingOptions(data=tmp_path)).units("drugs")
    assert units == {"fentanyl": {"mg": 1, "ug": 1}}
