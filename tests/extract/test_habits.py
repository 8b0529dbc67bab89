"""A simulated extract, rewritten with random habits of real exports, gives the same table."""

import random

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import periop
from periop.core.errors import InputError
from tests.extract import habits

TESTS = ["creatinine", "sodium", "hemoglobin", "potassium"]
TIMED = ("labs", "vitals", "drugs", "events", "diagnoses")
STUDY = {
    "timezone": "Europe/London",
    "outcomes": {
        "aki": {"kind": "aki"},
        "death": {"kind": "death", "within": "30d"},
        "reintubation": {"kind": "reintubation"},
        "lung": {"kind": "coded", "codes": "pulmonary"},
        "elective": {"where": "not emergency"},
    },
    "predictors": ["age", "sex", "asa", "weight", "height", "spo2_preop"],
    "features": [{"labs": {"tests": TESTS}}, "vitals", "phases", "drugs", "diagnoses"],
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = periop.simulate(60, tmp_path_factory.mktemp("habits") / "extract", seed=3)
    tables = {name: pl.read_parquet(folder / name) for name in ("cases", "patients", *TIMED)}
    for name, frame in tables.items():
        keys = [key for key in ("case_id", "patient_id") if key in frame.columns]
        tables[name] = frame.with_columns(pl.col(keys).str.slice(1))  # digits, with zeros in front
    gapped = pl.col("asa", "spo2_preop", "height", "emergency")
    tables["cases"] = tables["cases"].with_columns(
        pl.when(pl.int_range(pl.len()) % 9 > 0).then(gapped)
    )
    results = tables["labs"].filter(pl.col("test").is_in(TESTS)).select(pl.exclude("department"))
    tables["labs"] = results.unique(
        ["patient_id", "time", "test"], keep="first", maintain_order=True
    )
    return tables


def table_after(chosen, tables, folder, rng=None, **settings):
    tables, study = dict(tables), STUDY | settings
    for habit in chosen:
        habit(tables, study)
    folder.mkdir()
    european = rng is not None and rng.random() < 0.5
    for name, frame in tables.items():
        if rng and name in ("vitals", "drugs", "events") and rng.random() < 0.3:
            frame.write_parquet(folder / f"{name}.parquet")
        else:
            text = frame.write_csv(separator=";" if european else ",")
            (folder / f"{name}.csv").write_text(text, "cp1252" if european else "utf-8")
    return periop.table(study | {"data": folder})


@pytest.fixture(scope="module")
def clean_table(clean, tmp_path_factory):
    table = table_after([], clean, tmp_path_factory.mktemp("habits") / "clean")
    assert table["aki"].sum() and table["norepinephrine_total"].sum() and table["charlson"].sum()
    return table


def some_habits(rng):
    return [habit for habit in habits.HABITS if rng.random() < 0.5]


@pytest.mark.parametrize("seed", range(10))
def test_any_habits_give_the_clean_table(clean, clean_table, tmp_path, seed):
    rng = random.Random(seed)
    chosen = some_habits(rng) if seed else habits.HABITS
    assert_frame_equal(table_after(chosen, clean, tmp_path / "data", rng), clean_table)


@pytest.mark.parametrize("seed", range(4))
def test_ambiguous_habits_stop_and_are_named(clean, tmp_path, seed):
    rng = random.Random(seed)
    ambiguous = list(habits.STOPS)[seed]
    # These rewrite the same columns.
    clashing = {
        habits.spanish_sexes,
        habits.events_that_did_not_happen,
        habits.dates_apart_from_times,
    }
    chosen = [ambiguous, *(habit for habit in some_habits(rng) if habit not in clashing)]
    with pytest.raises(InputError, match=habits.STOPS[ambiguous]):
        table_after(chosen, clean, tmp_path / "data", rng)


def with_another_future(tables, moment):
    """Every fact that came after the moment of a patient's last case, changed."""
    last = tables["cases"].group_by("patient_id").agg(moment=pl.col(moment).max())
    own = tables["cases"].select("case_id", moment=moment)
    changes = {
        "labs": pl.lit("5").alias("value"),
        "vitals": pl.lit(44.0).alias("value"),
        "drugs": pl.col("dose") / 2,
        "events": pl.lit("bypass_start").alias("event"),
        "diagnoses": pl.lit("C78.7").alias("code"),
    }
    changed = dict(tables)
    for name, change in changes.items():
        moments = own if "case_id" in tables[name].columns else last
        rows = tables[name].join(moments, moments.columns[0], "left", maintain_order="left")
        is_later = pl.col("time") > pl.col("moment")
        if name == "labs":
            is_later = (pl.col("reported") > pl.col("moment")) & (pl.col("test") == "potassium")
        column = change.meta.output_name()
        rows = rows.with_columns(pl.when(is_later).then(change).otherwise(column))
        assert not rows[column].equals(tables[name][column])
        changed[name] = rows.drop("moment")
    return changed


@pytest.mark.parametrize("seed", range(6))
def test_no_habit_lets_a_later_fact_into_a_feature(clean, tmp_path, seed):
    rng = random.Random(seed)
    dated = [name for name in TIMED if not seed or rng.random() < 0.6]
    # A time of day that is gone cannot be written as minutes, or with a zone.
    timed = {habits.minutes_from_the_start, habits.names_of_time_zones}
    chosen = [habit for habit in some_habits(rng) if habit not in timed]
    chosen.insert(0, lambda tables, study: habits.dates_as_midnight(tables, dated))
    tables = clean | {
        "cases": clean["cases"].with_columns(end=pl.col("start") + pl.duration(minutes=30))
    }
    # A stay's own codes are entered on the evening of its operation.
    evenings = clean["cases"].group_by("encounter_id").agg(coded=pl.col("end").max())
    codes = clean["diagnoses"].join(evenings, "encounter_id", "left", maintain_order="left")
    tables["diagnoses"] = codes.with_columns(pl.col("time").fill_null(pl.col("coded"))).drop(
        "coded"
    )
    first, second = (
        table_after(chosen, each, tmp_path / str(n), random.Random(seed)).drop(
            *STUDY["outcomes"], "aki_stage"
        )
        for n, each in enumerate((tables, with_another_future(tables, "end")))
    )
    shared = [name for name in first.columns if name in second.columns]
    assert first["potassium_last"].count() and len(shared) > 200
    assert_frame_equal(first[shared], second[shared])
