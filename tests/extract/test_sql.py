from datetime import datetime

import polars as pl
import pytest

from periop.core.errors import InputError
from periop.extract.sql import LONGEST_SQL, columns_in, connect, evaluate, single_select

CASES = pl.DataFrame({
    "patient_id": ["011", "25"], "sex": ["female", "male"], "RCRI score": [2.0, None],
    "priority": ["Elective", "Emergency"], "died": [True, False],
    "start": [datetime(2021, 3, 4, 8)] * 2,
    "end": [datetime(2021, 3, 4, 9), datetime(2021, 3, 4, 12)],
})  # fmt: skip


@pytest.mark.parametrize(
    ("sql", "result"),
    [
        ('"rcri score" >= 2', [True, None]),
        ("rcri_score + 1 -- a comment", [3, None]),
        ("patient_id % 10 < 3", [True, False]),
        ("patient_id = '011'", [True, False]),
        ("sex = 'F'", [True, False]),
        ("SEX in ('M', 'x')", [False, True]),
        ("priority = 'emergency'", [False, True]),
        ("died = 'yes' and died = 1", [True, False]),
        ("date_diff('minute', start, end)", [60, 240]),
        (
            "case when end - start > interval 2 hour then 'long' else 'the end' end",
            ["the end", "long"],
        ),
        ("start >= '2021-03-04'", [True, True]),
        ("row_number() over (order by end desc)", [2, 1]),
        ("true", [True, True]),
        ("'Zürich Nord μg' = 'Zu\u0308rich\u00a0Nord \u00b5g'", [True, True]),
    ],
)
def test_expressions(sql, result):
    assert evaluate(CASES, {"x": sql})["x"].to_list() == result


def test_columns_in():
    assert columns_in("Age > 1 and \"RCRI score\" > 2 and sex = 'died'") == {
        "Age",
        "RCRI score",
        "sex",
    }


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("priorty = 1", "no column 'priorty'. Did you mean 'priority'"),
        ("RCRI score > 1", "double quotes"),
        ("random() < 0.3", "another result on each run"),
        ("priority > 1", "In `priority > 1`"),
        ("1); select (2", "exactly one SELECT"),
        ("unnest([1, 2])", "one value for each case"),
        ("1 + " * LONGEST_SQL + "1", "at most 200,000 characters"),
        ("abs(" * 1000 + "1" + ")" * 1000, "(?i)depth|deep|memory exhausted"),
    ],
    ids=range(8),
)
def test_wrong_expressions(sql, message):
    with pytest.raises(InputError, match=message):
        evaluate(CASES, {"x": sql})


@pytest.mark.parametrize(
    "sql",
    ["COPY (SELECT 1) TO 'out.csv'", "SELECT 1; SELECT 2", "CREATE TABLE t AS SELECT 1",
     "INSTALL x", "SET threads = 1", "SELECT * FROM query('SELECT 1')",
     "SELECT * FROM glob('*')", "", "WITH a AS (COPY (SELECT 1) TO 'out.csv') SELECT 1",
     "SELECT (WITH a AS (DELETE FROM cases) SELECT 1)"],
)  # fmt: skip
def test_only_one_select_is_accepted(sql):
    with pytest.raises(InputError):
        single_select(sql)


def test_a_connection_reads_the_named_files_alone_and_writes_none(tmp_path):
    named, other = tmp_path / "named.csv", tmp_path / "other.csv"
    for path in (named, other):
        path.write_text("x\n1\n")
    with connect([named]) as connection:
        assert connection.sql(f"SELECT x FROM '{named}'").fetchall() == [(1,)]
    for sql in (
        f"FROM '{other}'",
        f"COPY (SELECT 1) TO '{tmp_path}/new.csv'",
        "SET enable_external_access = true",
    ):
        with pytest.raises(InputError), connect([named]) as connection:
            connection.execute(sql)
    with pytest.raises(InputError):
        evaluate(CASES, {"x": f"(SELECT count(*) FROM '{other}')"})
    assert sorted(tmp_path.iterdir()) == [named, other]
