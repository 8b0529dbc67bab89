"""One prediction for each case, at a moment that is timed from one of its columns."""

import re
from datetime import timedelta
from typing import Any, Literal, Self

import polars as pl

from periop.core.errors import InputError
from periop.core.options import format_duration, parse_duration
from periop.extract.records import TIME, Records
from periop.task.schedules.base import KEYS, Schedule

_SPELLING = re.compile(r"(start|end|admitted|discharged) *(?:([+-])(.+))?")
_IN_WORDS = {
    "start": "the start of the case",
    "end": "the end of the case",
    "admitted": "admission",
    "discharged": "discharge",
}


class Moment(Schedule):
    """Written as `end`, `start + 48h` or `start - 1h`."""

    anchor: Literal["start", "end", "admitted", "discharged"] = "end"
    offset: timedelta = timedelta(0)

    @classmethod
    def from_entry(cls, given: Any) -> Self:
        match = _SPELLING.fullmatch(str(given).strip())
        if not match:
            raise InputError(
                f"'{given}' is not a moment. Write start, end, admitted, discharged or lab_day; "
                "all but lab_day take an offset, as in 'start + 48h'."
            )
        offset = parse_duration(match[3]) if match[2] else timedelta(0)
        return cls.model_validate(
            {"anchor": match[1], "offset": -offset if match[2] == "-" else offset}
        )

    def entry(self) -> str:
        return str(self)

    def __str__(self) -> str:
        if not self.offset:
            return self.anchor
        sign = "+" if self.offset > timedelta(0) else "-"
        return f"{self.anchor} {sign} {format_duration(abs(self.offset))}"

    def in_words(self) -> str:
        return str(self).replace(self.anchor, _IN_WORDS[self.anchor])

    @property
    def time_columns(self) -> tuple[str, ...]:
        return (self.anchor,)

    @property
    def before_start(self) -> bool:
        return self.anchor in ("start", "admitted") and self.offset <= timedelta(0)

    @property
    def before_end(self) -> bool:
        if self.anchor in ("start", "admitted"):
            return self.offset <= timedelta(0)
        return self.anchor == "end" and self.offset < timedelta(0)

    def rows(self, records: Records) -> pl.DataFrame:
        cases = records.cases
        if cases is None:
            raise InputError(
                "The extract has no `cases` table. Add one, or set `predict_at: lab_day` to "
                "predict from `labs` and `patients` alone."
            )
        if self.anchor in cases.columns:
            at = cases[self.anchor] + self.offset if self.offset else cases[self.anchor]
        else:
            at = pl.Series(dtype=TIME).clear(cases.height)
        ids = cases["case_id"]
        keys = ids.alias("prediction_id"), ids, cases["patient_id"], at.alias("predicted_at")
        return pl.DataFrame([*keys, *(column for column in cases if column.name not in KEYS)])
