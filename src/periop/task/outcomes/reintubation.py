"""Reintubation: a new invasive airway after extubation, other than for an anesthetic."""

from datetime import timedelta
from typing import TYPE_CHECKING, Literal, Self

import polars as pl

from periop.core.errors import InputError
from periop.core.options import Duration, format_duration
from periop.extract.records import LONGEST_ANESTHETIC, TIME, Records
from periop.task.outcomes.base import Outcome, require_columns, require_table
from periop.task.outcomes.event_dates import earliest, place_airway_dates
from periop.task.outcomes.timeline import MOMENT, events, timeline, with_schema
from periop.task.outcomes.window import (
    DIED,
    NOT_DISCHARGED,
    died_by,
    died_in_stay,
    fixed_window,
    outside_window,
)

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_AIRWAY_EVENTS = ("extubation", "intubation", "tracheostomy", "ventilator")
_UNORDERED = "an airway event has no time of day"
_WITHOUT_DISCHARGE = timedelta(days=30)
_A_DAY = timedelta(days=1)
_HANDOVER = timedelta(hours=6)  # by then a unit has charted a patient who arrived ventilated

_time, _event = pl.col("time"), pl.col("event")
_is_extubation = _event == "extubation"


class ReintubationOutcome(Outcome):
    kind: Literal["reintubation"] = "reintubation"
    within: Duration | None = None  # by default, until discharge
    counted_from: Literal["extubation", "end"] = "extubation"
    tube_change: Duration = timedelta(minutes=2)  # a new tube this soon is an exchange
    charting_lag: Duration = timedelta(minutes=30)  # ventilator rows may trail the real thing
    induction_margin: Duration = timedelta(minutes=15)  # an induction may precede `start`
    ventilator_gap: Duration | None = None  # a longer pause in charting implies an extubation
    longest_anesthetic: Duration = LONGEST_ANESTHETIC  # a case that lasts this long is a stay

    def reads(self) -> set[str]:
        return {"events", "patients"}

    def definition(self) -> str:
        origin = "extubation" if self.counted_from == "extubation" else "the anesthetic's end"
        until = "before discharge"
        if self.within:
            until = f"within {format_duration(self.within)} of {origin}"
        implied = ""
        if self.ventilator_gap:
            gap = format_duration(self.ventilator_gap)
            implied = f" A pause of over {gap} in ventilator charting counts as an extubation."
        return (
            f"After extubation and {until}: an intubation, a tracheostomy, or ventilator charting "
            f"more than {format_duration(self.charting_lag)} later. A tube changed within "
            f"{format_duration(self.tube_change)} and an airway for another anesthetic do not "
            f"count.{implied} Unknown with no airway record. Not at risk if never extubated, with "
            "a tracheostomy, or if reintubated by the moment."
        )

    def prepare(self, extract: "Extract") -> Self:
        require_table(extract, "events", "Reintubation")
        require_columns(extract.cases, ["start", "end"], "Reintubation")
        names = extract.names("events")
        if "extubation" not in names and not (self.ventilator_gap and "ventilator" in names):
            raise InputError(
                "Reintubation needs extubations, and events has none. Map their name under "
                "`terminology`, or infer them from pauses in ventilator charting with a setting "
                "such as `ventilator_gap: 12h`."
            )
        if self.within is None and extract.cases is not None and "discharged" not in extract.cases:
            return self.model_copy(update={"within": _WITHOUT_DISCHARGE})
        return self

    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        zone, anesthetics = records.timezone, self._anesthetics(records)
        airway, unordered = place_airway_dates(
            events(records, *_AIRWAY_EVENTS), anesthetics, self.induction_margin, zone
        )
        airway, cases = self._airway(airway, anesthetics), timeline(rows, records)
        start, end, stay_ends = pl.col("start"), pl.col("end"), pl.col("stay_ends")
        extubated = pl.col("extubated")
        asleep = pl.col("case_id").is_in(anesthetics["case_id"].implode()) | ~pl.col("is_case")
        spans = cases.select(
            "row", "patient_id", "start", "end", "admitted", "stay_ends",
            awake=pl.when(asleep).then(end).otherwise(start),  # a stay excuses no new tube
        )  # fmt: skip
        paired = spans.join(airway.drop("extubated"), on="patient_id", maintain_order="left_right")
        in_stay = (pl.coalesce(stay_ends, end + _WITHOUT_DISCHARGE) >= _time).fill_null(True)
        own = paired.filter(start - self.induction_margin <= _time, in_stay)
        # If the first sign of an airway is a new tube after the anesthetic, the case had none.
        carried_on = _is_extubation | ((_event == "ventilator") & (_time <= end + _HANDOVER))
        placed_later = (end < _time) & (~carried_on | (pl.col("anesthetic") > end))
        recorded = own.unique("row", keep="first").filter(~placed_later.fill_null(False))
        # A tube that came out and went back in during the anesthetic is still the anesthetic's.
        replaced = pl.col("next_airway") <= pl.col("awake")
        first_extubation = own.filter(_is_extubation, start < _time, ~replaced.fill_null(False))
        tracheostomy = paired.filter(
            _event == "tracheostomy", pl.coalesce("admitted", "start") <= _time, in_stay
        )
        unordered = spans.join(unordered, on="patient_id").filter(start < _time + _A_DAY, in_stay)
        cases = _with_first(
            cases, recorded=recorded, extubated=first_extubation, unordered=unordered
        )
        unplanned = paired.filter("new_airway", ~pl.col("planned"), pl.col("awake") < _time)
        unplanned = unplanned.join(cases.select("row", "extubated"), on="row")
        cases = _with_first(
            cases, tracheostomy=tracheostomy, reintubated=unplanned.filter(extubated < _time)
        )

        closes, died = stay_ends, died_in_stay()
        if self.within:
            origin = pl.coalesce(extubated, end) if self.counted_from == "extubation" else end
            closes = origin + self.within
            died = died_by(closes)
        still_intubated = extubated.is_null() | (extubated > closes)
        latest = pl.col("reintubated")
        soonest = earliest(latest, zone)
        unknown = [
            ("no start or end time", start.is_null() | end.is_null()),
            (NOT_DISCHARGED, closes.is_null()),
            *outside_window(closes),
            ("no airway record", pl.col("recorded").is_null()),
            (
                "not at risk: tracheostomy",
                pl.col("tracheostomy") <= pl.coalesce(extubated, "tracheostomy"),
            ),
            (_UNORDERED, pl.col("unordered") <= pl.coalesce(extubated, "unordered")),
            (DIED, still_intubated & (died | died_in_stay())),
            ("not at risk: never extubated", still_intubated),
            ("reintubated by the moment", soonest <= MOMENT),
            (_UNORDERED, (soonest <= closes) & (closes < latest) & bool(self.within)),
        ]
        return fixed_window(cases, closes, unknown, event_at=soonest, died_first=died)

    def _anesthetics(self, records: Records) -> pl.DataFrame:
        """The cases that are no stays, which last a day or begin with admission to an ICU."""
        start, end = pl.col("start"), pl.col("end")
        schema = {"case_id": pl.String, "patient_id": pl.String, "start": TIME, "end": TIME}
        cases = with_schema(records.cases, schema).drop_nulls()
        admissions = events(records, "icu_admission").select("patient_id", start="time")
        brief = cases.filter(end - start < self.longest_anesthetic)
        return brief.join(admissions, ["patient_id", "start"], "anti")

    def _airway(self, airway: pl.DataFrame, anesthetics: pl.DataFrame) -> pl.DataFrame:
        """Each patient's airway events in order, less tube changes and trailing ventilator rows.

        new_airway: it ends a time without one.  planned: it belongs to an anesthetic, which began
        at `anesthetic`.  next_airway: the time of the next intubation.
        """
        # At one time an extubation sorts first, so that out and in again is a tube change.
        airway = airway.sort("patient_id", "time", "event")
        if self.ventilator_gap:
            pause = _neighbor(_time, -1) - _time
            last = (_event == "ventilator") & (pause > self.ventilator_gap).fill_null(True)
            implied = airway.filter(last & _neighbor(_event, -1).ne_missing("extubation"))
            implied = implied.with_columns(_time + timedelta(seconds=1), event=pl.lit("extubation"))
            airway = pl.concat([airway, implied]).sort("patient_id", "time", "event")
        is_intubation = _event == "intubation"
        extubated = _carried(_is_extubation, "forward")
        airway = airway.with_columns(extubated=extubated).filter(
            ~(
                (_event == "ventilator") & (self.charting_lag >= _time - pl.col("extubated"))
            ).fill_null(False)
        )
        changed = _is_extubation & (_carried(is_intubation, "backward") - _time <= self.tube_change)
        airway = airway.filter(~changed.fill_null(False)).with_columns(
            new_airway=~_is_extubation
            & _neighbor(_is_extubation, 1).fill_null(_event != "ventilator"),
            next_airway=_carried(is_intubation, "backward"),
        )

        anesthetics = anesthetics.sort("patient_id", "start").select(
            "patient_id",
            induced=pl.col("start") - self.induction_margin,
            anesthetic="start",
            emerged=pl.col("end").cum_max().over("patient_id"),
        )
        airway = airway.join_asof(
            anesthetics, left_on="time", right_on="induced", by="patient_id", check_sortedness=False
        )
        # The tube of a return to theater may show only when the ward resumes its charting.
        trailing = (
            (_event == "ventilator")
            & (pl.col("emerged") + self.charting_lag >= _time)
            & (pl.col("extubated") < pl.col("anesthetic"))
        )
        planned = (pl.col("emerged") >= _time) | trailing
        return airway.with_columns(planned=planned.fill_null(False))


def _neighbor(value: pl.Expr, back: int) -> pl.Expr:
    """The value `back` rows earlier in the same patient."""
    patient = pl.col("patient_id")
    return pl.when(patient.shift(back) == patient).then(value.shift(back))


def _carried(condition: pl.Expr, direction: Literal["forward", "backward"]) -> pl.Expr:
    """The time of the patient's nearest event that meets the condition, earlier or later."""

    def nearest(column: str) -> pl.Expr:
        return pl.when(condition).then(column).fill_null(strategy=direction)

    return pl.when(nearest("patient_id") == pl.col("patient_id")).then(nearest("time"))


def _with_first(cases: pl.DataFrame, **found: pl.DataFrame) -> pl.DataFrame:
    """Add, under each name, the earliest time that its frame holds for the row."""
    for name, times in found.items():
        first = times.group_by("row").agg(_time.min().alias(name))
        cases = cases.join(first, on="row", how="left", maintain_order="left")
    return cases
