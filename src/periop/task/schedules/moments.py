"""The moment at which a prediction is made, and the rows that it gives."""

import re
from datetime import timedelta
from typing import Any, Literal

import polars as pl
from pydantic import model_serializer, model_validator

from periop.core.errors import InputError
from periop.core.options import Options, format_duration, parse_duration
from periop.extract.records import TIME, Records
from periop.task.schedules.lab_days import LabDays, lab_day_rows

_SPELLING = re.compile(r"(start|end|admitted|discharged) *(?:([+-])(.+))?|lab_day")


class Moment(Options):
    """Written as `end`, `start + 48h`, `start - 1h` or `lab_day`."""

    anchor: Literal["start", "end", "admitted", "discharged", "lab_day"] = "end"
    offset: timedelta = timedelta(0)

    @model_validator(mode="before")
    @classmethod
    def _read_text(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return given
        match = _SPELLING.fullmatch(str(given).strip())
        if not match:
            raise InputError(
                f"'{given}' is not a moment. Write start, end, admitted, discharged or lab_day; "
                "all but lab_day take an offset, as in 'start + 48h'."
            )
        offset = parse_duration(match[3]) if match[2] else timedelta(0)
        return {"anchor": match[1] or "lab_day", "offset": -offset if match[2] == "-" else offset}

    @model_serializer
    def _write_text(self) -> str:
        return str(self)

    def __str__(self) -> str:
        if not self.offset:
            return self.anchor
        sign = "+" if self.offset > timedelta(0) else "-"
        return f"{self.anchor} {sign} {format_duration(abs(self.offset))}"


def prediction_rows(
    records: Records, moment: Moment, lab_days: LabDays | None = None, part_days: bool = False
) -> pl.DataFrame:
    """One row per prediction: case_id, patient_id, predicted_at and the columns of cases."""
    if moment.anchor == "lab_day":
        return lab_day_rows(records, lab_days or LabDays(), part_days)
    cases = records.cases
    if cases is None:
        raise InputError(
            "The extract has no `cases` table. Add one, or set `predict_at: lab_day` to predict "
            "from `labs` and `patients` alone."
        )
    if moment.anchor in cases.columns:
        at = cases[moment.anchor] + moment.offset if moment.offset else cases[moment.anchor]
    else:
        at = pl.Series(dtype=TIME).clear(cases.height)
    rest = (c for c in cases if c.name not in ("case_id", "patient_id", "predicted_at"))
    return pl.DataFrame([cases["case_id"], cases["patient_id"], at.alias("predicted_at"), *rest])
