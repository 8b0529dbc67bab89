"""A composite outcome: any of the study's other outcomes."""

from collections.abc import Sequence
from typing import Literal

import polars as pl
from pydantic import Field

from periop.extract.records import Records
from periop.task.outcomes.base import Outcome
from periop.task.outcomes.window import (
    DIED,
    fixed_window,
)


class AnyOutcome(Outcome):
    kind: Literal["any"] = "any"
    of: list[str] = Field(min_length=2)

    def definition(self) -> str:
        return (
            f"Any of: {', '.join(self.of)}. Unknown where a part is unknown, unless death kept "
            "that part from being assessed and another part is an event."
        )

    def label(self, rows: pl.DataFrame, records: Records) -> pl.DataFrame:
        raise TypeError("A composite is labeled from its parts: call label_all.")

    def combine(self, parts: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Labels from those of the outcomes in `of`, in that order."""

        def each(column: str) -> list[pl.Expr]:
            return [pl.lit(part[column]) for part in parts]

        event = pl.max_horizontal(each("label")) == 1
        reasons = each("unknown_reason")
        # Keeping the events among rows with an unknown part would inflate the rate.
        unknown = [
            (f"{name} is unknown", why != DIED) for name, why in zip(self.of, reasons, strict=True)
        ]
        unknown.append((DIED, pl.coalesce(reasons).is_not_null() & ~event.fill_null(False)))
        # Each part has its own window. Only one that follow-up cut short ends the watch early.
        closes, times, watched = each("matures_at"), each("event_at"), each("watched_until")
        cut = [pl.when(end < close).then(end) for end, close in zip(watched, closes, strict=True)]
        untimed = pl.any_horizontal(
            label.eq_missing(1) & time.is_null()
            for label, time in zip(each("label"), times, strict=True)
        )
        last_close, cut_short = pl.max_horizontal(closes), pl.min_horizontal(cut)
        watched_all = pl.all_horizontal(end.is_not_null() for end in watched)
        return fixed_window(
            parts[0].with_columns(dead_from=pl.min_horizontal(each("died_at")), predicted_at=None),
            last_close,
            unknown,
            event_at=pl.when(~untimed).then(pl.min_horizontal(times)),
            happened=event,
            died_first=pl.any_horizontal(each("died_first")),
            watched_until=pl.when(watched_all & ~(untimed & cut_short.is_not_null())).then(
                pl.coalesce(cut_short, last_close)
            ),
        )
