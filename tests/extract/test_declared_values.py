"""What SAS, SPSS, Stata, Excel and MySQL say about their values."""

import getpass
import shutil
import socket
import subprocess
from datetime import date, datetime, time, timedelta

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from periop.extract.columns import CODED
from periop.extract.formats.database import encrypted, fetch_tables
from periop.extract.formats.files import find_tables
from periop.extract.formats.raw import read_raw
from periop.extract.options import ReadingOptions
from periop.extract.quality import MISSING_CODE
from tests.extract.support import issues, read_all

WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}
MOMENT = datetime(2021, 3, 4, 14, 30, 15)
SINCE_1960, SINCE_1582 = (MOMENT - datetime(1960, 1, 1), MOMENT - datetime(1582, 10, 14))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
@pytest.mark.parametrize(
    ("labels", "values"),
    [
        ({1: "No", 2: "Yes", 9: "Unknown"}, ["No", "Yes", None]),
        ({1: "Done", 2: "Not done", 9: "9 = Don't know / refused"}, ["Done", "Not done", None]),
        ({1: "None", 2: "Unknown primary", 9: "-"}, ["None", "Unknown primary", "-"]),
        ({9: "Not done"}, [1, 2, None]),
        ({9: "N/A"}, [1, 2, None]),
        ({9: "Worst pain"}, [1, 2, 9]),
    ],
)
def test_labels(tmp_path, suffix, labels, values):
    path = tmp_path / f"cases.{suffix}"
    WRITERS[suffix](pd.DataFrame({"x": [1, 2, 9]}), str(path), variable_value_labels={"x": labels})
    assert read_raw(path, None).collect().to_dict(as_series=False) == {"x": values}
    cases = find_tables(tmp_path, None)["cases"][1]().frame.collect()
    assert cases.get_column(f"{CODED}x", default=cases["x"]).to_list() == [1, 2, 9]


def test_declared_missing_values_are_counted_from_the_cache_too(tmp_path):
    frame, path = pd.DataFrame({"x": [5, 77, 98, 99]}), tmp_path / "cases.sav"
    pyreadstat.write_sav(frame, str(path), missing_ranges={"x": [77, {"lo": 98, "hi": 99}]})
    for _ in range(2):
        tables, quality = read_all(path, cache=tmp_path)
        assert tables["cases"]["x"].to_list() == [5, None, None, None]
        assert issues(quality) == {("cases", "x", MISSING_CODE): 3}


@pytest.mark.parametrize(
    ("suffix", "display", "number", "value"),
    [
        *(("dta", x, SINCE_1960.days, MOMENT.date()) for x in ("%tdDD/NN/CCYY", "%-td", "%dD_m_Y")),
        *(("dta", x, SINCE_1960.total_seconds() * 1000, MOMENT)
          for x in ("%tc", "%tcDDmonCCYY_HH:MM", "%tcHH:MM")),
        ("dta", "%tcHh:MM_am", 52_215_000, MOMENT.time()),
        ("dta", "%tq", 244, "2021q1"),
        ("dta", "%ty", 2021, 2021),
        ("dta", "%9.0g", 22343, 22343),
        ("sav", "DATETIME22", SINCE_1582.total_seconds(), MOMENT),
        *(("sav", x, SINCE_1582.days * 86400, MOMENT.date()) for x in ("EDATE10", "MOYR8")),
        ("sav", "TIME5", 30_600, time(8, 30)),
        ("sav", "TIME8", 90_000, timedelta(hours=25)),
        *(("xpt", x, SINCE_1960.days, MOMENT.date()) for x in ("DATE9.", "WORDDATE18.", "MONYY7.")),
        *(("xpt", x, SINCE_1960.total_seconds(), MOMENT) for x in ("E8601DZ25.", "DTDATE9.")),
        ("xpt", "TOD8.", 30_600, time(8, 30)),
    ],
)  # fmt: skip
def test_dates_and_times(tmp_path, suffix, display, number, value):
    path, frame = tmp_path / f"cases.{suffix}", pd.DataFrame({"x": [None, float(number)]})
    WRITERS[suffix](frame, str(path), variable_format={"x": display})
    assert read_raw(path, None).collect()["x"].to_list() == [None, value]


@pytest.mark.parametrize("is_1904", [False, True])
def test_times_of_day_in_a_workbook(tmp_path, is_1904):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"date_1904": is_1904}) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": "hh:mm"})
        sheet.write_row(0, 0, ["clock", "day"])
        sheet.write_column(1, 0, [0.5, 0], style)
        sheet.write_column(1, 1, [date(2021, 3, 4)] * 2, book.add_format({"num_format": "d/m/yy"}))
    rows = read_raw(tmp_path / "a.xlsx", None).collect().rows()
    assert rows == [("12:00:00", "2021-03-04"), ("00:00:00", "2021-03-04")]


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        ("", "?encrypt=true"),
        ("?trusted_connection=true", "?trusted_connection=true&encrypt=true"),
        ("?Encrypt=yes&appname=x", "?appname=x&encrypt=true"),
        ("?encrypt=false", "?encrypt=false"),
    ],
)
def test_sql_server_is_encrypted_unless_the_url_declines(given, sent):
    assert encrypted(f"mssql://a:b@server/name{given}") == f"mssql://a:b@server/name{sent}"


@pytest.fixture
def mariadb(tmp_path):
    """The URL of a real server on loopback, with one table."""
    if not (program := shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")):
        pytest.skip("install MariaDB to test reading from it")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (tmp_path / "data").mkdir()
    (tmp_path / "init.sql").write_text(
        "SET sql_mode = '';\nCREATE DATABASE h;\nCREATE TABLE h.cases (`case id` INT, "
        "urgent BIT(1), flags BIT(4), born DATE, seen DATETIME(3), at TIMESTAMP NULL);\n"
        "INSERT INTO h.cases VALUES (1, 1, 5, '1950-01-02', '2021-03-04 14:30:15', NULL), "
        "(2, 0, 0, '0000-00-00', '0000-00-00 00:00:00', 0), "
        "(3, NULL, NULL, '1950-00-00', NULL, 0);\n"
    )
    settings = [
        f"--datadir={tmp_path}/data", f"--init-file={tmp_path}/init.sql", f"--port={port}",
        "--socket=mariadb.sock", "--bind-address=127.0.0.1", f"--user={getpass.getuser()}",
        "--skip-grant-tables", "--innodb-log-file-size=4M",
    ]  # fmt: skip
    command = [program, "--no-defaults", *settings]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert any("ready for connections" in line for line in server.stderr)
            yield f"mysql://analyst:secret@127.0.0.1:{port}/h"
        finally:
            server.kill()


def test_mysqls_bits_and_zero_dates(mariadb, monkeypatch):
    monkeypatch.setenv("HOSPITAL_URL", mariadb)
    options = ReadingOptions(data={"url_variable": "HOSPITAL_URL"})
    assert fetch_tables(options, ["cases"])["cases"].rows() == [
        (1, True, 5, date(1950, 1, 2), MOMENT, None),
        (2, False, 0, None, None, None),
        (3, None, None, None, None, None),
    ]
