"""A composite outcome: any of the study's other outcomes."""

from collections.abc import Sequence
from typing import Literal

import polars as pl
from pydantic import Field

from periop.extract.records import Records
from periop.task.outcomes.base import Outcome, verdict
from periop.task.outcomes.timeline import DIED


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
        matures_at = pl.max_horizontal(each("matures_at"))
        return verdict(parts[0], event, unknown, matures_at, pl.any_horizontal(each("died_first")))
