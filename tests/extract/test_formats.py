"""One cohort, however it is handed over, gives one analysis table."""

import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import periop
from periop.core.errors import InputError
from periop.extract.records import TABLES
from tests.extract.support import read_all

PASSWORD = "not-for-any-log"
STUDY = {
    "outcomes": {"aki": {"kind": "aki"}, "death": {"kind": "death", "within": "30d"}},
    "predictors": ["age", "sex", "asa", "weight", "emergency"],
}
DATABASE = {"url_variable": "HOSPITAL_URL"}
SQL_TYPES = {
    pl.Datetime: "timestamp",
    pl.Date: "date",
    pl.Boolean: "boolean",
    pl.Float64: "numeric",
}


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = periop.simulate(12, tmp_path_factory.mktemp("cohort") / "extract")
    tables = {table: pl.read_parquet(folder / table) for table in TABLES}
    # Written out in decimals and whole seconds, as a hospital's systems hold them.
    return {
        table: frame.with_columns(
            pl.col(pl.Float32, pl.Float64).cast(pl.Float64).round(4),
            pl.col(pl.Datetime).dt.truncate("1s"),
            pl.col(pl.Categorical).cast(pl.String),
        )
        for table, frame in tables.items()
    }


@pytest.fixture(scope="module")
def expected(cohort):
    table = periop.table({"data": cohort, **STUDY})
    assert table["creatinine_last"].count() and table["map_min"].count() and table["aki"].count()
    return table


@pytest.fixture(scope="module")
def postgresql():
    """A real server on loopback: its URL, a function that runs SQL on it, and its log."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
    )
    if found is None:
        pytest.skip("install PostgreSQL to test reading from it")
    programs, user = Path(found).resolve().parent, "postgres" if os.geteuid() == 0 else None
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"postgresql://analyst:{PASSWORD}@127.0.0.1:{port}/postgres"
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments, text=None):
            command = [programs / program, *arguments]
            subprocess.run(
                command,
                input=text,
                text=True,
                check=True,
                capture_output=True,
                cwd=folder,
                user=user,
            )

        (Path(folder) / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
        run(
            "initdb",
            "-D",
            "data",
            "-U",
            "analyst",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "--no-sync",
        )
        settings = f"-h 127.0.0.1 -p {port} -k '' -F"
        run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", settings)
        try:
            log = Path(folder) / "log"
            yield url, lambda sql: run("psql", "-v", "ON_ERROR_STOP=1", url, text=sql), log
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")


def clean_csv(cohort, folder):
    for table, frame in cohort.items():
        frame.write_csv(folder / f"{table}.csv")
    return {"data": folder}


def european_csv(cohort, folder):
    for table, frame in cohort.items():
        text = frame.reverse().rename(str.upper).write_csv(
            separator=";", decimal_comma=True, line_terminator="\r\n", date_format="%d.%m.%Y",
            datetime_format="%d.%m.%Y %H:%M:%S",
        )  # fmt: skip
        (folder / f"{table}.csv").write_bytes(text.replace("μ", "µ").encode("cp1252"))
    return {"data": folder, "date_order": "day_first"}


def excel_with_titles(cohort, folder):
    with xlsxwriter.Workbook(folder / "hospital.xlsx") as book:
        for table, frame in cohort.items():
            frame.write_excel(book, table.title(), position="B3")
            book.get_worksheet_by_name(table.title()).write("A1", f"Export of {table}")
    return {"data": folder / "hospital.xlsx"}


def parquet(cohort, folder):
    for table, frame in cohort.items():
        frame.sample(fraction=1, shuffle=True, seed=0).write_parquet(folder / f"{table}.parquet")
    return {"data": folder}


@pytest.mark.parametrize("write", [clean_csv, european_csv, excel_with_titles, parquet])
def test_files(cohort, expected, tmp_path, write):
    table = periop.table(STUDY | write(cohort, tmp_path))  # in the file's order, which may differ
    assert_frame_equal(table.sort("case_id"), expected, check_exact=True)


def test_postgresql(cohort, expected, postgresql, monkeypatch):
    url, run_sql, _ = postgresql
    script = "CREATE SCHEMA lis;\n"
    for table, frame in cohort.items():
        name = 'lis."Lab Results"' if table == "labs" else table
        columns = (
            f'"{column}" {SQL_TYPES.get(dtype.base_type(), "text")}'
            for column, dtype in frame.schema.items()
        )
        script += f"CREATE TABLE {name} ({', '.join(columns)});\n"
        script += f"COPY {name} FROM STDIN CSV HEADER;\n{frame.write_csv()}\\.\n"
    run_sql(script)
    monkeypatch.setenv("HOSPITAL_URL", url)
    data = DATABASE | {"tables": {"labs": "lis.lab results"}}
    assert_frame_equal(periop.table(STUDY | {"data": data}), expected, check_exact=True)
    with pytest.raises(InputError, match=r"has no table 'lis\.nothing'"):
        read_all(DATABASE | {"tables": {"labs": "lis.nothing"}})


def test_a_refused_login_is_tried_once_and_does_not_show_the_url(postgresql, monkeypatch, capfd):
    monkeypatch.setenv("HOSPITAL_URL", postgresql[0].replace(PASSWORD, f"{PASSWORD}-old"))
    with pytest.raises(InputError, match="The database in HOSPITAL_URL could not be read") as error:
        read_all(DATABASE)
    shown = str(error.value) + "".join(capfd.readouterr())
    assert not any(secret in shown for secret in (PASSWORD, "analyst", "127.0.0.1"))
    # The first retry comes after 0.4 s, which a busy machine may let through.
    assert postgresql[2].read_text().count("password authentication failed") in (1, 2)


def test_sqlite(cohort, expected, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "hospital.db")) as connection:
        for table, frame in cohort.items():
            frame.to_pandas().to_sql(table, connection, index=False)
    monkeypatch.setenv("HOSPITAL_URL", f"sqlite://{tmp_path}/hospital.db")
    study = STUDY | {"data": DATABASE, "types": {"emergency": "boolean"}}  # SQLite has only 1 and 0
    assert_frame_equal(periop.table(study), expected, check_exact=True)


def test_the_url_stays_out_of_the_study(monkeypatch):
    with pytest.raises(InputError, match="Put it in an environment variable") as error:
        read_all(f"sqlite:///{PASSWORD}.db")
    assert PASSWORD not in str(error.value)
    monkeypatch.delenv("HOSPITAL_URL", raising=False)
    with pytest.raises(InputError, match="Set the environment variable HOSPITAL_URL"):
        read_all(DATABASE)
