"""Death in hospital, or within a horizon of the moment."""

from datetime import date, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

import polars as pl

from periop.core.errors import InputError
from periop.core.options import Duration, format_duration
from periop.extract.records import NEVER_FOLLOWED, Records
from periop.task.outcomes.base import AS_LIST, Outcome
from periop.task.outcomes.timeline import MOMENT, local_date, timeline
from periop.task.outcomes.window import (
    NOT_DISCHARGED,
    fixed_window,
    outside_window,
    time_of_death,
)

if TYPE_CHECKING:
    from periop.extract.reading import Extract

Evidence = Literal["flag", "date", "note", "flag_with_note"]

_NOTE_DELAY = timedelta(days=1)  # a death summary is often signed after the discharge is entered
_EVIDENCE_IN_WORDS = {
    "flag": "the died_in_hospital flag",
    "date": "a date of death between the moment and discharge",
    "note": "a death note between the moment and a day after discharge",
    "flag_with_note": "the died_in_hospital flag together with a death note",
}


class DeathOutcome(Outcome):
    kind: Literal["death"] = "death"
    within: Duration | None = None
    evidence: Annotated[tuple[Evidence, ...], AS_LIST] = ("flag", "date", "note")  # in hospital

    def columns(self) -> set[str]:
        return {"died_in_hospital", "discharged", "died"}

    def reads(self) -> set[str]:
        return {"patients"}

    def definition(self) -> str:
        if self.within is not None:
            return (
                f"Death within {format_duration(self.within)} of the moment, in or out of "
                "hospital; a death with a date but no time counts by calendar days. Unknown where "
                "the window runs past the end of follow-up, for those who died too."
            )
        return (
            f"Death in hospital after the moment, shown by {self._signs()}. "
            "Unknown where the stay has no recorded end, or ends after follow-up does."
        )

    def prepare(self, extract: "Extract") -> Self:
        if self.within is not None:
            _check_follow_up(extract.patients)
            return self
        columns = [] if extract.cases is None else extract.cases.columns
        flagged, timed = "died_in_hospital" in columns, "discharged" in columns
        dated = extract.patients is not None and extract.patients["died"].is_not_null().any()
        noted = "events" in extract.tables and "death_note" in extract.names("events")
        usable = {
            "flag": flagged,
            "date": timed and dated,
            "note": timed and noted,
            "flag_with_note": flagged and noted,
        }
        if not (found := tuple(sign for sign in self.evidence if usable[sign])):
            raise InputError(
                f"Death in hospital is shown by {self._signs()}, and the extract has none of "
                "these. Give cases `died_in_hospital`, or give cases `discharged` and patients "
                "`died`; or ask for a horizon, such as `within: 30d`."
            )
        return self.model_copy(update={"evidence": found})

    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        frame = timeline(rows, records)
        if self.within is None:
            return self._in_hospital(frame)
        closes, zone = MOMENT + self.within, records.timezone
        last_day = local_date(closes, zone)
        if not self.within % timedelta(days=1):  # calendar days, however the clocks change
            last_day = local_date(MOMENT, zone) + self.within
        died = (
            pl.when(pl.col("dead_from") < pl.col("dead_by"))
            .then(local_date(pl.col("dead_from"), zone) <= last_day)
            .otherwise(pl.col("dead_from") <= closes)
        )
        unknown = [
            ("no time of prediction", MOMENT.is_null()),
            *outside_window(closes),
            ("no end of follow-up", pl.col("followed_until").is_null()),
            ("died at an unknown time", pl.col("died_in_hospital") & pl.col("dead_from").is_null()),
        ]
        died_at = pl.when(died).then(time_of_death(closes))
        return fixed_window(frame, closes, unknown, event_at=died_at)

    def _signs(self) -> str:
        return ", or ".join(_EVIDENCE_IN_WORDS[sign] for sign in self.evidence)

    def _in_hospital(self, frame: pl.DataFrame) -> pl.DataFrame:
        flag, closes = pl.col("died_in_hospital"), pl.col("stay_ends")
        # Near the discharge a date or a note can belong to a death at home: a flag of no decides.
        left_alive = flag.eq_missing(False)
        died_by = pl.coalesce(pl.when(left_alive).then("dead_by"), "died")
        signs = {
            "flag": flag,
            "date": pl.col("died").is_not_null() & (died_by <= closes),
            "note": pl.col("noted")
            <= pl.when(left_alive).then(closes).otherwise(closes + _NOTE_DELAY),
            "flag_with_note": flag & pl.col("noted").is_not_null(),
        }
        died = pl.any_horizontal(signs[sign] for sign in self.evidence)
        by_flag = flag.is_not_null() & bool({"flag", "flag_with_note"} & set(self.evidence))
        by_time = bool({"date", "note"} & set(self.evidence))
        # For someone who died on an unknown day, the flag still tells how this stay ended.
        until = pl.col("followed_until")
        undated = until.dt.year() == date.fromisoformat(NEVER_FOLLOWED).year
        frame = frame.with_columns(pl.when(~(undated & by_flag)).then(until))
        unknown = [
            *outside_window(closes),
            (NOT_DISCHARGED, ~by_flag & closes.is_null() & by_time),
            ("not recorded", ~by_flag & (not by_time)),
        ]
        died_at = pl.when(died).then(time_of_death(closes))
        return fixed_window(frame, closes, unknown, event_at=died_at, happened=died)


def _check_follow_up(patients: pl.DataFrame | None) -> None:
    if patients is None or patients["followed_until"].is_null().all():
        raise InputError(
            "Death within a horizon needs the table 'patients', with `died`, and the last date on "
            "which a death would have been recorded: give patients a `followed_until` column, or "
            "set one date for all in the study, such as `followed_until: 2024-12-31`."
        )
    dead = patients.drop_nulls(["died", "followed_until"])
    ends_at_death = (dead["followed_until"] - dead["died"]).abs() <= timedelta(days=1)
    if dead.height >= 10 and ends_at_death.sum() > 0.9 * dead.height:
        raise InputError(
            "In patients, `followed_until` is the date of death for those who died, which would "
            "leave out every death. It must be the last date on which a death would have been "
            "recorded, such as the date of the registry search, for the living and the dead alike."
        )
