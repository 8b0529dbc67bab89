"""Small extracts written as tables, with times in minutes from the start of surgery."""

from datetime import datetime, timedelta

import polars as pl

from periop.core.options import parse_options
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from periop.features.plan import make_plan
from periop.features.registry import parse_feature
from periop.task.cohort import CohortOptions, select
from periop.task.cut import Lookback
from periop.task.schedules.registry import parse_schedule

START = datetime(2021, 3, 10, 8)
DAY = 1440
COLUMNS = {
    "labs": ("time", "test", "value", "reported"),
    "vitals": ("time", "signal", "value"),
    "drugs": ("time", "drug", "dose", "unit", "stop"),
    "diagnoses": ("code", "encounter_id", "time", "poa", "system"),
    "events": ("time", "event"),
}
TIMES = ("time", "reported", "stop", "start", "end", "admitted", "discharged")


def at(minutes):
    return None if minutes is None else START + timedelta(minutes=minutes)


def frame(rows, **everywhere):
    rows = [everywhere | row for row in rows]
    timed = [{k: at(v) if k in TIMES else v for k, v in row.items()} for row in rows]
    return pl.DataFrame(timed, infer_schema_length=None, strict=False)


def trace(signal, values, every=5, since=0):
    return [(since + i * every, signal, float(value)) for i, value in enumerate(values)]


def one_case(case, **tables):
    """An extract of case `c` of patient `p`. Each table is a list of tuples, as in COLUMNS."""
    data = {"cases": frame([case], case_id="c", patient_id="p", start=0, age=60)}
    for table, rows in tables.items():
        key = {"case_id": "c"} if table in ("vitals", "drugs") else {"patient_id": "p"}
        data[table] = frame([dict(zip(COLUMNS[table], row, strict=False)) for row in rows], **key)
    return data


def prepare(
    data, features=None, moment="end", lookback=None, predictors=(), cohort=None, **reading
):
    extract = open_extract(parse_options(ReadingOptions, {"data": data, **reading}))
    cohort = parse_options(CohortOptions, cohort or {})
    plan = make_plan(
        extract,
        parse_schedule(moment).with_cohort(cohort),
        parse_options(Lookback, lookback or {}),
        predictors,
        features and [parse_feature(entry) for entry in features],
    )
    [shard] = extract.shards()
    records = shard.load()[0]
    rows, flow = select(plan.rows(records), cohort, plan.schedule, timed=plan.timed)
    return plan, records, rows, flow


def cut_data(data, **study):
    plan, records, rows, _ = prepare(data, **study)
    return plan, plan.known(records, rows)


def table(data, **study):
    plan, known = cut_data(data, **study)
    inputs = plan.inputs(known)
    assert inputs.columns == [feature.name for feature in plan.features()]
    return known.rows.select("case_id", "predicted_at").hstack(inputs)


def features_of(case, features=None, moment="end", lookback=None, **tables):
    """The one case's features by name."""
    data = one_case(case, **tables)
    return table(data, features=features, moment=moment, lookback=lookback).row(0, named=True)
