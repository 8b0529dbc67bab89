"""The moments before a lab day's last result, at which a live feed scores the day too."""

from typing import Any

import polars as pl

from periop.extract.reading import Extract
from periop.extract.records import Records
from periop.features.plan import FeaturePlan
from periop.scores.critical_values import CriticalValues, critical_limits
from periop.study.schema import Study
from periop.study.validation import ThresholdRule

WHOLE_DAY = "whole_day_id"


def earlier_rows(plan: FeaturePlan, records: Records, days: pl.DataFrame) -> pl.DataFrame:
    """The part-days of `days`, each with its day's identifier under WHOLE_DAY."""
    ends = days.select("patient_id", "day", pl.col("case_id").alias(WHOLE_DAY), ends="predicted_at")
    rows = plan.rows(records, part_days=True)
    if step := plan.lab_days.part_day_step:
        # Where each result has a time of its own, rows would be as many as results.
        interval = pl.col("predicted_at").dt.truncate(step)
        rows = rows.filter(pl.struct("patient_id", "day", interval).is_last_distinct())
    keys = rows.select("patient_id", "day").join(
        ends, ["patient_id", "day"], "left", maintain_order="left"
    )
    return rows.with_columns(keys[WHOLE_DAY]).filter(rows["predicted_at"] < keys["ends"])


def with_lab_day_defaults(study: Study, extract: Extract) -> Study:
    """Unless told otherwise, lab days are judged beside the critical value list, and replayed."""
    if study.predict_at.anchor != "lab_day":
        return study
    changes: dict[str, Any] = {}
    on_the_list = not extract.names("labs").keys().isdisjoint(critical_limits().entries)
    if "comparators" not in study.model_fields_set and on_the_list:
        changes["comparators"] = [CriticalValues()]
    if "thresholds" not in study.model_fields_set and study.replays:
        listed = any(
            isinstance(each, CriticalValues)
            for each in changes.get("comparators", study.comparators)
        )
        rules = ["replay", "workload", "youden"] if listed else ["replay", "youden"]
        changes["thresholds"] = [ThresholdRule(rule=rule) for rule in rules]
    return study.model_copy(update=changes)
