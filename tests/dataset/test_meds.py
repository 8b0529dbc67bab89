from datetime import datetime

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import periop
from periop.core.errors import InputError

# LabelSchema of the meds package 0.4, which allows no other column and no null.
SCHEMA = pa.schema({
    "subject_id": pa.int64(), "prediction_time": pa.timestamp("us"), "boolean_value": pa.bool_(),
})  # fmt: skip
CASES = pl.DataFrame({
    "case_id": ["a", "b", "c"], "patient_id": ["10", "9", "9"], "icu": ["yes", None, "no"],
    "end": ["2021-03-04 10:00", "2021-07-04 11:00", "2021-07-05 12:30"], "days": [1, 5, 9],
})  # fmt: skip
OUTCOMES = {"icu": {"column": "icu"}, "long": {"where": "days > 2"}}


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_known_labels_are_written_on_the_records_clock(tmp_path, zone):
    periop.table({"data": CASES, "outcomes": OUTCOMES, "timezone": zone}, meds_labels=tmp_path)
    assert pq.read_schema(tmp_path / "icu.parquet") == SCHEMA
    assert pl.read_parquet(tmp_path / "icu.parquet").rows() == [
        (9, datetime(2021, 7, 5, 12, 30), False),
        (10, datetime(2021, 3, 4, 10), True),
    ]
    assert pl.read_parquet(tmp_path / "long.parquet")["boolean_value"].sum() == 2
    with pytest.raises(InputError, match="add --overwrite"):
        periop.table({"data": CASES, "outcomes": OUTCOMES}, meds_labels=tmp_path)


@pytest.mark.parametrize(
    ("cases", "outcomes", "message"),
    [
        (CASES.drop("patient_id"), OUTCOMES, "whole numbers, and 'a' is not one"),
        (CASES.with_columns(patient_id=pl.Series(["007", "7", "8"])), OUTCOMES, "would merge"),
        (CASES.drop("case_id", "patient_id"), OUTCOMES, "need each case's patient"),
        (CASES.drop("end"), OUTCOMES, "need the time of each prediction"),
        (CASES, {"../icu": {"column": "icu"}}, "cannot name a file"),
    ],
)
def test_what_meds_cannot_hold_is_refused_and_nothing_is_written(
    tmp_path, cases, outcomes, message
):
    with pytest.raises(InputError, match=message):
        periop.table(
            {"data": cases, "outcomes": outcomes}, tmp_path / "t.csv", meds_labels=tmp_path / "meds"
        )
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
