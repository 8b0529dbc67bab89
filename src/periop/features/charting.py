"""How often an extract is charted, judged from a sample of its cases.

The sample depends on the cases' identifiers alone, so not on the order of rows or on shards.
"""

from datetime import timedelta
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from periop.extract.records import LONGEST_ANESTHETIC, TIME

if TYPE_CHECKING:
    from periop.extract.reading import Extract

# All of these limits are periop's own.
HOLD = timedelta(minutes=10)  # of a reading, unless readings are usually further apart
_LONGEST_RATE = timedelta(hours=12)  # where only changes are charted
_SHORTEST_RATE = timedelta(hours=4)
# A routine shows in a few even steps, or in many series however uneven.
_FEWEST_STEPS, _MANY_SERIES = 3, 10
_SAMPLED_ROWS, _SAMPLED_CASES, _CLUSTERS = 400_000, (16, 400), 8
_PRESSURES = ("map", "sbp", "map_cuff", "sbp_cuff")

_reading_gaps: "WeakKeyDictionary[Extract, timedelta]" = WeakKeyDictionary()
_time = pl.col("time")


def reading_gap(extract: "Extract") -> timedelta:
    """How long a vital sign holds: twice the usual interval, so that one may be missed."""
    if extract not in _reading_gaps:
        interval, step = _reading_interval(extract) or HOLD, timedelta(minutes=5)
        _reading_gaps[extract] = step * round(2 * interval / step) if interval > HOLD else HOLD
    return _reading_gaps[extract]


def _reading_interval(extract: "Extract") -> timedelta | None:
    """That of blood pressure, or else of any signal; during the case, if it is read then."""
    if (vitals := _sample(extract, "vitals")) is None or extract.cases is None:
        return None
    pressures = vitals.filter(pl.col("signal").cast(pl.String).is_in(_PRESSURES))
    readings = (vitals if pressures.is_empty() else pressures).select("case_id", "time").unique()
    spans = extract.cases.select(
        "case_id", *(name if name in extract.cases else pl.lit(None, TIME).alias(name)
                     for name in ("start", "end"))
    )  # fmt: skip
    readings = readings.cast({"case_id": pl.String}).join(spans, "case_id")
    during = readings.filter(
        (_time >= pl.col("start")).fill_null(True), (_time <= pl.col("end")).fill_null(True)
    )
    return _usual_step(during, ["case_id"], 0.75) or _usual_step(readings, ["case_id"], 0.75)


def rate_gap(extract: "Extract") -> timedelta | None:
    """How long an infusion runs without a new entry; None where most rates state their `stop`."""
    if (drugs := _sample(extract, "drugs")) is None:
        return None
    rates = drugs.filter("lasting", pl.col("dose") > 0).sort("time", "dose")
    if 2 * rates["stop"].count() >= len(rates) > 0:
        return None
    line = ["case_id", "drug", "given_as"]
    repeated = rates.select((pl.col("dose").diff() == 0).over(line).mean()).item()
    step = _usual_step(rates, line, 0.5)
    if not step or (repeated or 0) < 0.25:  # only changes are charted
        return _LONGEST_RATE
    gap = timedelta(hours=round(4 * step / timedelta(hours=1)))
    return min(max(gap, _SHORTEST_RATE), _LONGEST_RATE)


def mostly_stays(extract: "Extract") -> bool:
    """Whether most cases last too long to be anesthetics."""
    cases = extract.cases
    if cases is None or not {"start", "end"} <= set(cases.columns):
        return False
    lasts = (cases["end"] - cases["start"]) >= LONGEST_ANESTHETIC
    return 2 * lasts.sum() > lasts.count()


def _usual_step(rows: pl.DataFrame, series: list[str], share: float) -> timedelta | None:
    """This share of the series is charted at least this often, each by its median step."""
    step = _time.unique().sort().diff().drop_nulls()
    even = ((step - step.median()).abs() <= step.median() / 5).sum()
    steps = rows.group_by(series).agg(step=step.median(), steps=step.len(), even=even)
    steps = steps.filter(pl.col("steps") >= _FEWEST_STEPS)
    if len(steps) < _MANY_SERIES:
        steps = steps.filter(
            pl.col("even") >= pl.max_horizontal(_FEWEST_STEPS, pl.col("steps") / 2)
        )
    usual = steps["step"].sort()
    return usual[int(share * (len(usual) - 1))] if len(usual) else None


def _sample(extract: "Extract", table: str) -> pl.DataFrame | None:
    """The clean rows of some runs of neighboring cases, which mostly lie together in a file."""
    if extract.cases is None or extract.cases.is_empty() or table not in extract.tables:
        return None
    extract.names(table)  # which counts its rows
    case = pl.col("case_id")
    ids = extract.cases.select(case.sort_by(case.str.len_bytes(), case))["case_id"]
    affordable = _SAMPLED_ROWS * len(ids) // max(extract.quality.rows_read[table], 1)
    if (count := int(np.clip(affordable, *_SAMPLED_CASES))) < len(ids):
        firsts = np.arange(_CLUSTERS) * len(ids) // _CLUSTERS
        ids = ids.gather((firsts[:, None] + np.arange(count // _CLUSTERS)).ravel())
    return extract.sample(table, ids)
