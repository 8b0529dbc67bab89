"""What surrounds a lab day's results: how many, from where, and whether on dialysis."""

from datetime import timedelta
from typing import TYPE_CHECKING, ClassVar, Self

import polars as pl

from periop.core.errors import InputError
from periop.core.options import Duration
from periop.features.base import YES_NO, Block, Feature
from periop.task.cut import Known
from periop.task.schedules.base import Schedule
from periop.task.schedules.lab_days import LabDays

if TYPE_CHECKING:
    from periop.extract.reading import Extract


class LabContext(Block):
    """A setting left out is on where the extract gives it."""

    name: ClassVar[str] = "lab_context"
    tables: ClassVar[tuple[str, ...]] = ("labs",)

    results: bool = True
    location: bool = True
    department: bool = True
    dialysis: bool | None = None
    dialysis_within: Duration = timedelta(days=7)

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        if not isinstance(schedule, LabDays):
            raise InputError("features: `lab_context` is for studies with `predict_at: lab_day`.")
        if self.dialysis is not None:
            return self
        return self.changed(
            dialysis="events" in extract.tables and "dialysis" in extract.names("events")
        )

    def reads(self) -> set[str]:
        return {"labs", "events"} if self.dialysis else {"labs"}

    def features(self) -> list[Feature]:
        offered = [
            (self.results, "results_today", "Results that day", ""),
            (self.location, "lab_location", "Location", ""),
            (self.department, "lab_department", "Requesting department", ""),
            (self.dialysis, "on_dialysis", "Recent dialysis", YES_NO),
        ]
        return [Feature(name, label, unit, self.name) for on, name, label, unit in offered if on]

    def compute(self, known: Known) -> pl.DataFrame:
        rows = known.rows
        columns = {
            "results_today": rows["results"],
            "lab_location": rows["location"],
            "lab_department": rows["department"],
        }
        if self.dialysis:
            events = known.long("events").filter(pl.col("event") == "dialysis")
            waited = rows["predicted_at"].gather(events["row"]) - events["time"]
            recent = events["row"].filter(waited <= self.dialysis_within)
            index = pl.int_range(rows.height, dtype=pl.UInt32, eager=True)
            columns["on_dialysis"] = index.is_in(recent.implode()).cast(pl.Float64)
        return pl.DataFrame({name: columns[name] for name in self.columns})
