"""Results as tidy rows."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from periop.evaluation.intervals import Estimate

Record = dict[str, Any]


def tidy(records: Iterable[Record]) -> pl.DataFrame:
    """A frame in which an undefined number is null."""
    frame = pl.DataFrame(list(records), infer_schema_length=None)
    return frame.with_columns(pl.col(pl.Float64).fill_nan(None))


def first(frame: pl.DataFrame, **equal: Any) -> Record | None:
    """The first row with these values, if there is one."""
    rows = frame.iter_rows(named=True)
    return next((row for row in rows if all(row[key] == equal[key] for key in equal)), None)


def estimated(estimates: dict[str, Estimate], **keys: Any) -> list[Record]:
    """One record for each metric."""
    return [keys | {"metric": name} | found._asdict() for name, found in estimates.items()]
