"""Discrimination and calibration, on predictions old enough for their outcomes to be known."""

from dataclasses import replace

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.core.exhibits import Exhibit
from periop.evaluation.binary import metrics
from periop.evaluation.binary.performance import Performance
from periop.evaluation.intervals import standard_error
from periop.monitoring.notices import SURE, Checked, Notice
from periop.monitoring.observing import Observed
from periop.monitoring.periods import Period, shown_months
from periop.pipeline.manifest import OutcomeCard
from periop.pipeline.model import Model

OE_RATIO = 1.25
LOWEST_SLOPE = 0.7
AUROC_DROP = 0.05
ENOUGH_EVENTS = 100
LONGEST_MONTHS = 12
_FEWEST_EVENTS = 10
_MATURED_SHARE = 0.95
_RATIO = "Observed / expected"
_MONTHLY = pl.Schema(
    {"Outcome": pl.String, "Month": pl.String, "Labeled": pl.Int64, "Events": pl.Int64}
    | dict.fromkeys(("AUROC", _RATIO), pl.Float64)
)
_JUDGED = pl.Schema(
    dict.fromkeys(("Outcome", "Period", "Measure"), pl.String)
    | dict.fromkeys(("Now", "95% from", "to", "In development"), pl.Float64)
)
_MEASURES = {"auroc": "AUROC", "oe_ratio": _RATIO, "calibration_slope": "Calibration slope"}
_FROM_FEED = " A feed misses deaths outside hospital, so validate on an extract before you act."
_CALLBACKS = " Callbacks that save lives would look like this too, so it prompts no change."


def matured(observed: Observed, outcome: str) -> pl.DataFrame:
    """Labeled rows predicted long enough ago that nearly all their windows have closed.

    Choosing by each row's own window would keep the short stays and so miss the sickest.
    """
    rows = observed.rows.hstack(observed.labels[outcome][:, ["label", "matures_at"]])
    rows = rows.with_columns(risk=observed.risks[outcome], score=observed.risks[outcome])
    moment = pl.col("predicted_at")
    wait = (pl.col("matures_at") - moment).quantile(_MATURED_SHARE, "higher")
    return rows.filter((moment + wait <= moment.max()).fill_null(True)).drop_nulls("label")


def check_results(model: Model, observed: Observed, from_feed: bool) -> tuple[Checked, bool]:
    """Also whether every outcome had enough events to show that the model still holds."""
    notices, monthly, judged = [], [], []
    holds = not from_feed and observed.labels.keys() >= model.manifest.outcomes.keys()
    for outcome, card in model.manifest.outcomes.items():
        if outcome not in observed.labels:
            text = f"The results for {outcome} were not checked: no study defines it for this data."
            notices.append(Notice("unchecked", outcome, text))
            continue
        rows = matured(observed, outcome)
        rows = rows.with_columns(event=model.fitted.target(outcome).had_event(rows["label"]))
        monthly += [(outcome, month, *_month(rows[at])) for month, at, _ in shown_months(rows)]
        period = _judged_period(rows)
        recent = Performance.of(period.of(rows))
        holds &= recent.rarer_patients >= ENOUGH_EVENTS
        if max(recent.rarer_patients, recent.risk.sum()) < _FEWEST_EVENTS:
            text = f"Too few events of {outcome} have matured to judge the model by."
            notices.append(Notice("unchecked", outcome, text))
            continue
        if recent.rarer_patients >= SMALLEST_SHOWN_COUNT:
            judged += [
                (outcome, str(period), name, *recent.estimate(key)[:3], card.performance.get(key))
                for key, name in _MEASURES.items()
            ]
        for notice, may_be_callbacks in _declines(outcome, card, recent, period):
            holds = False
            if from_feed:
                notice = replace(notice, text=notice.text + _FROM_FEED, action=None)
            elif may_be_callbacks and model.manifest.plan.schedule.follows_results:
                notice = replace(notice, text=notice.text + _CALLBACKS, action=None)
            notices.append(notice)
    return Checked("Results", notices, _exhibits(judged, monthly, from_feed)), holds


def _exhibits(judged: list[tuple], monthly: list[tuple], from_feed: bool) -> list[Exhibit]:
    recent, table = (
        pl.DataFrame(rows, schema, orient="row").with_columns(
            pl.col(pl.Float64).fill_nan(None).round(3)
        )
        for rows, schema in ((judged, _JUDGED), (sorted(monthly, key=lambda row: row[1]), _MONTHLY))
    )
    hidden = f"A month with fewer than {SMALLEST_SHOWN_COUNT} events is left blank."
    return [
        Exhibit(
            "results", "Recent results",
            "On matured outcomes, with intervals from resampled patients." + _FROM_FEED * from_feed,
            recent,
        ),
        Exhibit(
            "calibration", "Observed over expected events by month", f"1 is ideal. {hidden}",
            table.drop("AUROC"), "line", "Month", _RATIO, "Outcome",
        ),
        Exhibit(
            "discrimination", "AUROC by month", hidden,
            table.drop(_RATIO), "line", "Month", "AUROC", "Outcome",
        ),
    ]  # fmt: skip


def _judged_period(rows: pl.DataFrame) -> Period:
    """The recent months, lengthened up to a year to hold enough events."""
    recent, events = Period.recent(rows), Period.recent(rows.filter("event"), ENOUGH_EVENTS)
    if recent.first is None or events.first is None:
        return recent
    earliest = rows["month"].drop_nulls().unique().sort().tail(LONGEST_MONTHS)[0]
    return Period(min(recent.first, max(events.first, earliest)), recent.last)


def _month(rows: pl.DataFrame) -> tuple[int, int | None, float | None, float | None]:
    label, risk = rows["label"].to_numpy(), rows["risk"].to_numpy()
    events = int(rows["event"].sum())
    if min(events, len(label) - events) < SMALLEST_SHOWN_COUNT:
        return len(label), None, None, None
    return len(label), events, metrics.auroc(label, risk), metrics.oe_ratio(label, risk)


def _declines(
    outcome: str, card: OutcomeCard, recent: Performance, period: Period
) -> list[tuple[Notice, bool]]:
    """Each with whether acting on the model's alerts could have caused it."""
    found = []
    now, then = recent.value("auroc"), card.performance.get("auroc")
    if then is not None and then - now >= AUROC_DROP:
        error = np.hypot(standard_error(recent.draws("auroc")), card.auroc_error or 0)
        if then - now >= SURE * error:
            text = f"In {period}, the AUROC for {outcome} is {now:.2f}, down from {then:.2f}."
            found.append((Notice("discrimination", outcome, text, "Retrain"), True))
    ratio = recent.value("oe_ratio")
    # Resamples of few events are too alike, so the error is at least what the risks imply.
    implied = np.sqrt(recent.risk @ (1 - recent.risk)) / recent.risk.sum()
    error = np.fmax(standard_error(recent.draws("oe_ratio")), implied)
    if not 1 / OE_RATIO <= ratio <= OE_RATIO and abs(ratio - 1) >= SURE * error:
        size = f"{ratio:.2f} times as often as"
        if recent.rarer_patients < SMALLEST_SHOWN_COUNT:
            size = f"far {'less' if ratio < 1 else 'more'} often than"
        text = f"In {period}, {outcome} happened {size} the model predicted."
        found.append((Notice("calibration", outcome, text, "Recalibrate"), ratio < 1))
    slope = recent.value("calibration_slope")
    if slope < LOWEST_SLOPE and 1 - slope >= SURE * standard_error(
        recent.draws("calibration_slope")
    ):
        text = f"In {period}, the risks of {outcome} are too extreme (slope {slope:.2f})."
        found.append((Notice("calibration", outcome, text, "Recalibrate"), True))
    return found
