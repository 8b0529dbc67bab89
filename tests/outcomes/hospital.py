"""A one-patient extract that tests change as they need. Times are hours after the anesthetic."""

from datetime import datetime, timedelta

import polars as pl

from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from periop.features.plan import FeaturePlan
from periop.task.outcomes.registry import label_all, parse_outcomes

END = datetime(2021, 3, 4, 14)


def at(hours):
    return END + timedelta(hours=hours)


def case(**changes):
    times = {"admitted": at(-30), "start": at(-3), "end": at(0), "discharged": at(240)}
    return {"case_id": "c1", "patient_id": "p", "encounter_id": "e1", **times, **changes}


def creatinine(*results, unit="mg/dL"):
    return [
        {"patient_id": "p", "time": at(hours), "test": "creatinine", "value": float(value)}
        | {"unit": unit}
        for hours, value in results
    ]


def events(*happenings):
    return [{"patient_id": "p", "time": at(hours), "event": name} for hours, name in happenings]


def extract_of(reading=None, **tables):
    tables = {"cases": [case()], **tables}
    frames = {name: pl.DataFrame(rows) for name, rows in tables.items() if rows is not None}
    return open_extract(ReadingOptions(data=frames, **reading or {}))


def labels_of(extract, outcomes, moment="end"):
    prepared = {name: each.prepare(extract) for name, each in parse_outcomes(outcomes).items()}
    plan, shards = FeaturePlan(schedule=moment), []
    for shard in extract.shards():
        records, _ = shard.load()
        rows = plan.rows(records)
        labels = label_all(prepared, rows, records)
        shards.append({name: rows.select("case_id").hstack(each) for name, each in labels.items()})
    return {name: pl.concat(shard[name] for shard in shards).sort("case_id") for name in outcomes}


def labeled(outcome, moment="end", reading=None, **tables):
    return labels_of(extract_of(reading, **tables), {"y": outcome}, moment)["y"]


def shown(labels, column="label"):
    """Each row's label or stage, or the reason that it has none."""
    return [row["unknown_reason"] or row[column] for row in labels.iter_rows(named=True)]
