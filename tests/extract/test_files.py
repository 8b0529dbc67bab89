import gzip
import zipfile
from datetime import date, datetime

import pandas as pd
import polars as pl
import pyreadstat
import pytest
import xlsxwriter

from periop.core.errors import InputError
from periop.extract.formats import parts as part_files
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from tests.extract.support import issues, read_all

CLEAN = (
    "case_id,site,weight,start\n007,Zürich,70.5,2021-03-25 08:00\n8,Genève,80,2021-03-26 09:30\n"
)
ROWS = [
    ("007", "007", "Zürich", 70.5, datetime(2021, 3, 25, 8)),
    ("8", "8", "Genève", 80, datetime(2021, 3, 26, 9, 30)),
]
EUROPEAN = CLEAN.replace(",", ";").replace("70.5", "70,5").replace("2021-03-25", "25.03.2021")
SAVED = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "UTF-16 with no mark": CLEAN.encode("utf-16-le"),
    "European": EUROPEAN.encode("cp1252"),
    "pipes": CLEAN.replace(",", "|").encode(),
    "title": f"Operations, 2021\nExported by,IT\n\n{CLEAN}".encode(),
    "sep line": f"sep=;\n{EUROPEAN}".encode(),
    "empty rows": CLEAN.replace("\n8", "\n\n,,,\n  \n8").encode() + b",,,\n\n(2 rows affected)\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()).encode(),
    "delimiter after data rows": CLEAN.replace("0\n", "0,\n").encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("Zürich", '"Zürich"').encode(),
    "headers in words": CLEAN.replace("case_id,site", "Case ID,SITE").rstrip().encode(),
    "units": CLEAN.replace("\n007", "\n,,[kg],\n007").encode(),
    "totals": f"{CLEAN}Total,,150.5,\n".encode(),
}


def cases_in(path, **settings):
    return read_all(path, **settings)[0]["cases"]


@pytest.mark.parametrize("form", SAVED)
def test_text_as_people_save_it(tmp_path, form):
    (tmp_path / "ops.txt").write_bytes(SAVED[form])
    assert cases_in(tmp_path / "ops.txt").rows() == ROWS


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('"Body\nweight",smoker,ward\n70,yes,north\n', ["Body weight", "smoker", "ward"]),
        ("Weight, kg;Height, cm\n70,5;180,5\n", ["Weight, kg", "Height, cm", "weight", "height"]),
        ("a,b,c,30day\nhip; left; old,x,y,yes\n", ["a", "b", "c", "30day"]),
        (",ward,smoker\nrow1,north,yes\n", ["unnamed_column_1", "ward", "smoker"]),
        ("weight\n70,5\n", ["weight"]),
    ],
)
def test_headers_with_none_of_periops_names(tmp_path, text, names):
    (tmp_path / "cases.csv").write_text(text)
    cases = cases_in(tmp_path)
    assert (len(cases), cases.columns[2:]) == (1, names)


def test_a_windows_letter_far_down_a_file(tmp_path):
    (tmp_path / "cases.csv").write_bytes(
        b"site,x\n" + b"Bern,1\n" * 30_000 + "Zürich,2\n".encode("cp1252")
    )
    assert cases_in(tmp_path).filter(x=2)["site"].to_list() == ["Zürich"]


def test_no_row_is_taken_for_a_comment_and_quotes_hold_line_breaks(tmp_path):
    (tmp_path / "cases.csv").write_text('x,note\n#NULL!,"a, ""b""\nc"\n2,5" tube\n')
    assert cases_in(tmp_path).select("x", "note").rows() == [(None, 'a, "b" c'), (2, '5" tube')]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cases.csv", b"Title\n\nage,x\n1,2\n3,4,5\n", r"cases\.csv, row 5 has 3 cells"),
        ("cases.csv", b"age,x\n1,2\n3\n", "row 3 has 1 cells"),
        ("cases.csv", b'age,x\n1,"2\n3,4\n5,6\n', "row 2: a quote is never closed"),
        ("cases.csv", b"age,x,x\n1,2,3\n", "two columns named 'x'"),
        ("cases.csv", b"Age,AGE\n1,2\n", "both 'Age' and 'AGE' could be age"),
        (
            "cases.csv",
            b"Title\n\nage,start\n\n1,2021-03-04\n2,never\n",
            r"cases\.csv, row 6, column 'start'",
        ),
        ("cases.csv", b"\n", "is empty"),
        ("cases.csv", b"x" * 2_000_000, "a line of over"),
        ("cases.csv", b",".join(b"c%d" % n for n in range(10_001)), "up to 10,000"),
        ("cases.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
        ("cases.parquet", b"not Parquet", "cannot be read"),
        ("cases.xlsx", b"not Excel", "cannot be read"),
        ("cases.sav", b"not SPSS", "cannot be read"),
        ("cases.zip", b"not zip", "cannot be read"),
        ("labs.json", b"[]", "does not read"),
        ("operations.csv", CLEAN.encode(), "no table named cases"),
    ],
    ids=range(16),
)
def test_a_wrong_file_says_what_to_change(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_all(tmp_path)


def test_a_file_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(part_files, "_FREE_EXPANSION", 10_000)
    content = b"x\n" + b"1\n" * 5_000_000
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", content)
    for name in ("a.csv.gz", "a.zip"):
        with pytest.raises(InputError, match="unpacks to over 500 times"):
            read_all(tmp_path / name)


def test_gzip_zip_and_parts(tmp_path):
    header, first, second = CLEAN.splitlines(keepends=True)
    (parts := tmp_path / "parts" / "Cases").mkdir(parents=True)
    (parts / "1.csv.gz").write_bytes(gzip.compress((header + first).encode()))
    (parts / "2.CSV").write_text(header.upper() + second)
    (parts / "_SUCCESS").touch()
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("export/cases.csv", CLEAN)
        archive.writestr("export/events.csv", "patient_id,time,event\n8,2021-03-27,dialysis\n")
        archive.writestr("__MACOSX/export/._cases.csv", "\0")
    assert cases_in(tmp_path / "parts").rows() == cases_in(tmp_path / "all.zip").rows() == ROWS
    assert read_all(tmp_path / "all.zip")[0]["events"]["event"].to_list() == ["dialysis"]


def test_partitioned_parquet_keeps_the_columns_in_its_folder_names(tmp_path):
    frame = pl.DataFrame({"case_id": ["a", "b"], "site": ["St Luke's", "north"]})
    frame.to_pandas().to_parquet(tmp_path / "cases", partition_cols=["site"])
    assert cases_in(tmp_path).select(frame.columns).equals(frame)


def test_two_files_for_one_table(tmp_path):
    for name in ("cases.csv", "cases.txt"):
        (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match="could be cases"):
        read_all(tmp_path)


def test_excel_cells_of_every_kind(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Read me").write_column(0, 0, ["Notes", "Handle with care"])
        sheet = book.add_worksheet("Sheet1")
        sheet.write("B2", "Operations")
        sheet.write_row("B4", ["case_id", "x", "flag", "discharged"])
        sheet.write_row("B5", ["007", 1 / 3, True])
        sheet.write_row("B6", [8, "<0.1", False])
        sheet.write_row("B7", [1234567890123, 2e-12, "yes"])
        sheet.write_datetime("E5", date(2021, 3, 4), book.add_format({"num_format": "dd/mm/yyyy"}))
    assert cases_in(tmp_path / "book.xlsx").drop("patient_id").rows() == [
        ("007", 1 / 3, True, datetime(2021, 3, 4, 23, 59, 59, 999999)),
        ("1234567890123", 2e-12, True, None),
        ("8", 0.1, False, None),
    ]


@pytest.mark.parametrize(
    ("suffix", "writer"), [("sav", "write_sav"), ("dta", "write_dta"), ("xpt", "write_xport")]
)
def test_statistical_packages(tmp_path, suffix, writer):
    frame = pd.DataFrame(
        {"case_id": ["007", "8"], "start": [row[4] for row in ROWS], "sex": [1, 2], "x": [99, 3]}
    )
    labels = {"variable_value_labels": {"sex": {1: "Male", 2: "Female"}, "x": {99: "Refused"}}}
    getattr(pyreadstat, writer)(
        frame, str(tmp_path / f"cases.{suffix}"), **({} if suffix == "xpt" else labels)
    )
    cases = cases_in(tmp_path)
    assert cases.select("case_id", "start", "x").rows() == [
        ("007", ROWS[0][4], 99 if suffix == "xpt" else None),
        ("8", ROWS[1][4], 3),
    ]
    assert cases["sex"].to_list() == (["1", "2"] if suffix == "xpt" else ["male", "female"])


def test_pandas_frames():
    frame = pd.DataFrame(
        {"case_id": [1.0, 2.0], "age": [50, ">89"], "grade": pd.Categorical(["a", None])}
    )
    assert cases_in(frame.set_index("case_id")).rows() == [
        ("1", "1", 50, "a"),
        ("2", "2", 89, None),
    ]


def test_the_cache_is_by_content_and_private(tmp_path, monkeypatch):
    (cache := tmp_path / ".cache").mkdir()
    (data := tmp_path / "cases.csv").write_text(CLEAN)
    assert cases_in(data, cache=cache).rows() == ROWS
    before = open_extract(ReadingOptions(data=data)).fingerprint()
    [copy] = cache.glob("*.parquet")
    assert copy.stat().st_mode & 0o777 == 0o600
    with monkeypatch.context() as patch:
        patch.setattr(part_files, "read_text", None)
        assert cases_in(data.rename(tmp_path / "moved.csv"), cache=cache).rows() == ROWS
    data.write_text(CLEAN.replace("70.5", "71.5"))
    assert cases_in(data, cache=cache)["weight"][0] == 71.5
    assert open_extract(ReadingOptions(data=data)).fingerprint() != before


def test_real_flat_files(real_data):
    tables, quality = read_all(real_data / "cares" / "cares.csv.gz")
    cares = tables["cases"]
    assert (len(cares), cares["thirtydaymortality"].sum(), cares["ICUAdmgt24h"].sum()) == (
        90785,
        539,
        1264,
    )
    assert "None" in cares["Anemia category"] and cares["RDW15.7"].drop_nulls().n_unique() == 2
    assert not issues(quality)
    vitaldb = cases_in(
        real_data / "vitaldb" / "clinical_data.csv.gz", columns={"patient_id": "subjectid"}
    )
    assert (len(vitaldb), vitaldb["patient_id"].n_unique(), vitaldb["age"].count()) == (
        6388,
        6090,
        6388,
    )


def test_a_list_in_a_cell_does_not_change_the_delimiter(tmp_path):
    (tmp_path / "cases.csv").write_text("n,minutes,path\n1,30,a|b|c|d|e\n2,40,a\n")
    assert cases_in(tmp_path)["path"].to_list() == ["a|b|c|d|e", "a"]
