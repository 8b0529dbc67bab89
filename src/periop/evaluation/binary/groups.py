"""Discrimination and calibration within subgroups, folds and further validations."""

import numpy as np
import polars as pl

from periop.core.disclosure import MISSING, SMALLEST_SHOWN_COUNT, hidden_cells, is_small, shown
from periop.evaluation.binary.metrics import HEADLINE
from periop.evaluation.binary.performance import Performance
from periop.evaluation.evidence import Evidence
from periop.evaluation.intervals import Estimate
from periop.evaluation.records import Record, estimated
from periop.evaluation.subgroups import groups

REPORTED = ("auroc", "calibration_slope", "oe_ratio")


def within(performance: Performance, group: pl.Series, seed: int) -> list[Record]:
    """For each level of `group`, an Enum beside the rows; its patients are resampled alone."""
    frame = performance.frame.select("patient_id", "label", "risk", "score", level=group)
    parts = frame.sort("level", nulls_last=True, maintain_order=True).partition_by("level")
    counts = np.array(
        [[len(part), (events := part["label"].sum()), len(part) - events] for part in parts]
    )
    records = []
    for part, cells, hidden in zip(parts, counts, hidden_cells(counts), strict=True):
        if is_small(cells[1:].min()):
            reason = f"fewer than {SMALLEST_SHOWN_COUNT} cases with, or without, the event"
            estimates = dict.fromkeys(REPORTED, Estimate(np.nan, note=f"hidden: {reason}"))
        else:
            inside = Performance.of(part, seed, performance.cross_validated)
            estimates = {metric: inside.estimate(metric) for metric in REPORTED}
        records += estimated(
            estimates,
            level=part["level"][0] or MISSING,
            cases=None if hidden[0] else int(cells[0]),
            events=None if hidden[1] else int(cells[1]),
        )
    return records


def in_subgroups(evidence: Evidence, performance: Performance) -> list[Record]:
    rows, records = evidence.analysis.rows, []
    for name in evidence.study.subgroups if len(performance.frame) else []:
        values = (rows if name in rows.columns else evidence.analysis.inputs)[name]
        group = groups(values, rows["patient_id"]).gather(performance.frame["row"])
        found = within(performance, group, evidence.study.seed)
        records += [{"variable": name} | record for record in found]
    return records


def in_folds(evidence: Evidence, performance: Performance) -> list[Record]:
    if performance.frame["fold"].n_unique() < 2:
        return []
    names = dict(evidence.splits.filter(repeat=0).select("fold", "name").rows())
    levels = pl.Enum(list(dict.fromkeys(names.values())))
    group = performance.frame["fold"].replace_strict(names, return_dtype=pl.String).cast(levels)
    variable = evidence.study.validation.leave_out or "fold"
    found = within(performance, group, evidence.study.seed)
    return [{"variable": variable} | record for record in found]


def in_further_validations(evidence: Evidence, outcome: str) -> list[Record]:
    records = []
    for title, predictions in evidence.further.items():
        for model in evidence.models + evidence.comparators:
            frame = predictions.filter(outcome=outcome, model=model, repeat=0)
            performance = Performance.of(frame, evidence.study.seed, frame["fold"].n_unique() > 1)
            records += estimated(
                {metric: performance.estimate(metric) for metric in HEADLINE},
                validation=title,
                model=model,
                cases=shown(len(frame)),
                events=shown(performance.ranking.events),
            )
    return records
