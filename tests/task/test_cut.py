"""Nothing after the moment, no order of rows and no neighbor in a shard changes any feature."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from periop.commands.simulate import simulate
from periop.extract.options import ReadingOptions
from periop.extract.reading import read_records
from periop.extract.records import TABLES, TIME
from tests.features.tables import at, cut_data, one_case, prepare

MOMENTS = ["start", "start + 45min", "end", "end + 6h", "lab_day"]
BLOCKS = ["labs", "vitals", "phases", "drugs", "diagnoses"]
OWNER = {"vitals": "case_id", "drugs": "case_id", "procedures": "case_id"}
LONG = TABLES[2:]


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    folder = simulate(120, tmp_path_factory.mktemp("cut") / "extract", seed=3)
    raw = {table: pl.read_parquet(folder / table) for table in TABLES}
    days = [*BLOCKS, "lab_context"]
    studies = {m: prepare(raw, days if m == "lab_day" else BLOCKS, m) for m in MOMENTS}
    return raw, studies


def inputs(plan, records, case_ids=None, every_moment=False):
    rows = plan.rows(records, every_moment)
    if case_ids is not None:
        rows = rows.filter(pl.col("prediction_id").is_in(case_ids))
    found = plan.inputs(plan.known(records, rows))
    return rows.select(case_id="prediction_id").hstack(found).sort("case_id")


def of_patients(records, patients):
    cases = records.cases.filter(pl.col("patient_id").is_in(patients))
    keys = {"patient_id": patients, "case_id": cases["case_id"].to_list()}
    own = {table: OWNER.get(table, "patient_id") for table in TABLES}
    return replace(
        records,
        **{
            table: getattr(records, table).filter(pl.col(key).cast(pl.String).is_in(keys[key]))
            for table, key in own.items()
        },
    )


def other_future(records, moment, random):
    """Delete some rows after the moment, change the rest, and add copies of earlier ones."""
    changed = {}
    for table in ("labs", "vitals", "drugs", "diagnoses", "events"):
        rows = getattr(records, table)
        clock = "known_at" if table == "labs" else "time"
        past = rows.filter((pl.col(clock) <= moment).fill_null(True))
        future = pl.concat([rows.filter(pl.col(clock) > moment), past.drop_nulls(clock)])
        future = future.filter(random.random(future.height) < random.choice([0, 0.5, 1]))
        waits = pl.Series(random.choice([1, 10**6, 10**9], future.height)).cast(pl.Duration("us"))
        future = future.with_columns((moment + waits).alias(clock))
        for column in {"value", "dose"}.intersection(future.columns):
            future = future.with_columns(pl.col(column) * random.uniform(0.3, 3, future.height))
        if table == "drugs":
            runs_on = (pl.col("stop") > moment) & pl.col("unit").str.ends_with("min")
            past = past.with_columns(stop=pl.when(~runs_on).then("stop"))
        changed[table] = pl.concat([past, future]).sort(OWNER.get(table, "patient_id"), clock)
    later = pl.col(TIME)
    shift = timedelta(minutes=int(random.integers(1, 5000)))
    cases = records.cases.with_columns(
        pl.when(later > moment).then(later + shift).otherwise(later).name.keep(),
        ~pl.col("died_in_hospital"),
    )
    return replace(records, cases=cases, **changed)


@pytest.mark.parametrize("moment", MOMENTS)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_nothing_after_the_moment_changes_a_feature(hospital, moment, seed):
    plan, records, rows, _ = hospital[1][moment]
    if moment == "lab_day":  # a later result that day would be a new whole day, but not a part-day
        rows = plan.rows(records, every_moment=True)
    random = np.random.default_rng(seed)
    keys = rows.select("prediction_id", "patient_id", "predicted_at")
    case, patient, predicted_at = keys.row(int(random.integers(rows.height)))
    own = of_patients(records, [patient])
    before = inputs(plan, own, [case], every_moment=True)
    after = inputs(plan, other_future(own, predicted_at, random), [case], every_moment=True)
    assert before.height == 1
    assert before.row(0, named=True) == after.row(0, named=True)


@pytest.mark.parametrize("moment", ["end", "lab_day"])
def test_shards_change_nothing(hospital, moment):
    plan, records, *_ = hospital[1][moment]
    patients = records.patients["patient_id"].to_list()
    shards = [patients[:1], patients[1::2], patients[2::2], []]
    parts = pl.concat(inputs(plan, of_patients(records, shard)) for shard in shards)
    assert_frame_equal(parts.sort("case_id"), inputs(plan, records), check_exact=True)


@pytest.mark.parametrize("moment", ["end", "lab_day"])
def test_the_order_of_rows_changes_nothing_even_with_ties(hospital, moment):
    raw, plan = dict(hospital[0]), hospital[1][moment][0]
    for table, column in {"labs": "value", "vitals": "value", "drugs": "dose"}.items():
        if raw[table][column].dtype.is_numeric():
            tied = raw[table].gather_every(7).with_columns(pl.col(column) * 1.02)
            if table == "drugs":  # of two rates at one time, the later row runs
                tied = tied.filter(~pl.col("unit").cast(pl.String).str.contains("/"))
            raw[table] = pl.concat([raw[table], tied], how="vertical_relaxed")
    results = []
    for seed in (0, 1):
        shuffled = {t: rows.sample(fraction=1, shuffle=True, seed=seed) for t, rows in raw.items()}
        results.append(inputs(plan, read_records(shuffled, ReadingOptions())[0]))
    assert_frame_equal(*results, check_exact=True)


def test_known_shows_no_time_after_the_moment(hospital):
    plan, records, rows, _ = hospital[1]["start + 45min"]
    known = plan.known(records, rows)
    for table in LONG:
        seen = known.long(table)
        assert seen.height
        moments = known.rows["predicted_at"].gather(seen["row"])
        assert not any((column > moments).any() for column in seen.select(pl.col(TIME)))
    assert not any((c > rows["predicted_at"]).any() for c in known.rows.select(pl.col(TIME)))
    assert "died_in_hospital" not in known.rows.columns


def test_each_operation_of_a_patient_is_cut_at_its_own_moment():
    data = one_case({"end": 60}, labs=[(0, "sodium", 130), (2000, "sodium", 140)])
    second = data["cases"].with_columns(case_id=pl.lit("d"), start=at(3000), end=at(3060))
    plan, known = cut_data(data | {"cases": pl.concat([data["cases"], second])})
    assert plan.inputs(known)["sodium_last"].to_list() == [130, 140]
