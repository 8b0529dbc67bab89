"""The report's section on the calls that a live feed would have asked for."""

from typing import Any

import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small
from periop.core.exhibits import Exhibit
from periop.evaluation.calls import LIST, Calls
from periop.pipeline.alerts import ALERT_PAUSE
from periop.report.blocks import Block
from periop.report.sections import exhibits

_POINTS = 60
_SHOWN = pl.col("caught") >= SMALLEST_SHOWN_COUNT


def blocks(outcome: str, calls: Calls) -> list[Block]:
    table = Exhibit(
        f"{outcome}_calls", f"Calls and catches: {outcome}", _caption(calls), callers_table(calls)
    )
    figures = [_trade_off(outcome, calls), _lead_times(outcome, calls)]
    return exhibits.blocks([table]) + exhibits.blocks(figures)


def callers_table(calls: Calls) -> pl.DataFrame:
    def record(row: dict[str, Any]) -> dict[str, Any]:
        rates = {"Calls a day": float(f"{row['calls_a_day']:.3g}")} if calls.cases_a_day else {}
        rates[_rate(calls)] = round(100 * row["calls"] / calls.cases, 1)
        right = 100 * row["true_calls"] / (row["calls"] or 1)
        catches = {
            "Calls with the outcome ahead, %": round(right, 1),
            _caught(calls): row["caught"],
            f"{_caught(calls)}, % (95% interval)": "{:.0f} ({:.0f} to {:.0f})".format(
                *(100 * row[each] for each in ("share", "low", "high"))
            ),
        }
        if calls.of_death:
            catches["Median lead time, hours"] = round(row["lead_hours"]) if row["caught"] else None
        return {
            "Who calls": row["caller"],
            **(dict.fromkeys(rates) if is_small(row["calls"]) else rates),
            **(dict.fromkeys(catches) if is_small(row["caught"]) else catches),
        }

    return pl.DataFrame([record(row) for row in calls.callers.iter_rows(named=True)])


def _rate(calls: Calls) -> str:
    return f"Calls per 100 {calls.noun}s"


def _caught(calls: Calls) -> str:
    return "Deaths caught" if calls.of_death else "Events caught"


def _caption(calls: Calls) -> str:
    caption = (
        f"The results of held-out patients were replayed in time order: {calls.cases:,} "
        f"{calls.noun}s and {calls.events:,} {'deaths' if calls.of_death else 'events'}. The model "
        "calls at the first moment whose risk reaches a threshold chosen on training rows, then "
        f"not for that patient for {ALERT_PAUSE.days} days. A patient is caught if the outcome "
        "follows a call within its window; lead time runs from the first such call."
    )
    if calls.cases_a_day:
        caption += (
            f" Calls a day are scaled to the cohort's {calls.cases_a_day:,.1f} {calls.noun}s for "
            "each calendar day, so they need true dates."
        )
    if LIST in calls.callers["caller"]:
        caption += (
            " The list calls at each moment that brings a critical result. Patients whom it does "
            "not cover are left out of every row. It exists to get treatable values treated, so "
            "the model adds to it and cannot replace it."
        )
    return caption


def _trade_off(outcome: str, calls: Calls) -> Exhibit:
    trials = calls.thresholds.filter(_SHOWN).rows()
    points = [("Model", *trial) for trial in trials[:: -(len(trials) // _POINTS + 1)]]
    for caught in calls.callers.filter(caller=LIST)["caught"]:
        if points and not is_small(caught):
            points += [("Caught by the list", made, caught) for made in (0, points[0][1])]
    x, y = _rate(calls), f"{_caught(calls)}, %"
    table = pl.DataFrame(points, ["Line", x, y], orient="row").with_columns(
        pl.col(x).cast(pl.Float64) * 100 / calls.cases,
        pl.col(y).cast(pl.Float64) * 100 / calls.events,
    )
    caption = "Each point is one threshold, replayed on the held-out patients."
    title = f"What more calls would catch: {outcome}"
    return Exhibit(f"{outcome}_calls_trade_off", title, caption, table, "line", x, y, "Line")


def _lead_times(outcome: str, calls: Calls) -> Exhibit:
    x, y = "Days before death, at least", "Deaths caught, %"
    points = [
        (caller, hours / 24, 100 * caught / calls.events)
        for caller, hours, caught in calls.leads.filter(_SHOWN).iter_rows()
    ]
    caption = "A death with a date but no time is counted from the start of its day."
    table = pl.DataFrame(points, ["Who calls", x, y], orient="row")
    title = f"How early the call comes: {outcome}"
    return Exhibit(f"{outcome}_lead_time", title, caption, table, "line", x, y, "Who calls")
