"""Discrimination and calibration within groups of cases."""

import numpy as np
import polars as pl

from periop.core.disclosure import (
    MISSING,
    SMALLEST_SHOWN_COUNT,
    hidden_cells,
    is_measurement,
    is_small,
    pooled,
)
from periop.evaluation.intervals import Estimate
from periop.evaluation.performance import Performance
from periop.evaluation.records import Record, estimated

REPORTED = ("auroc", "calibration_slope", "oe_ratio")
_MOST_LEVELS = 30


def groups(values: pl.Series, patients: pl.Series) -> pl.Series:
    """Levels as an ordered Enum: thirds of a measurement, years of a time, or the common values."""
    if values.dtype.is_temporal():
        values = values.dt.year().cast(pl.String)
    if not is_measurement(values):
        return pooled(values, patients, _MOST_LEVELS)
    numbers = values.cast(pl.Float64).to_numpy()
    cuts = sorted({float(f"{cut:z.3g}") for cut in np.nanquantile(numbers, [1 / 3, 2 / 3])})
    names = [f"up to {cuts[0]:g}", f"over {cuts[-1]:g}"]
    if len(cuts) == 2:
        names.insert(1, f"over {cuts[0]:g} to {cuts[1]:g}")
    thirds = pl.Series(names, dtype=pl.Enum(names)).gather(np.searchsorted(cuts, numbers))
    return thirds.scatter(values.is_null().arg_true(), None)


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
