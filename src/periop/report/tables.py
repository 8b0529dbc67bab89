"""Tables from tidy frames."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from periop.report import wording
from periop.report.blocks import Table

Column = tuple[str, Callable[[dict[str, Any]], str]]  # a header, and the cell for a record
_MOST_ROWS, _FOLDED_ROWS = 300, 15


def text(header: str, field: str) -> Column:
    return header, lambda record: record[field]


def counts(header: str, field: str) -> Column:
    return header, lambda record: wording.count(record[field])


def records_table(
    name: str, title: str, caption: str, data: pl.DataFrame, columns: Sequence[Column], **style: Any
) -> list[Table]:
    """A row for each record. Like its siblings, it gives no table where there is no data."""
    rows = [[cell(record) for _, cell in columns] for record in data.iter_rows(named=True)]
    header = [header for header, _ in columns]
    return [Table(name, title, caption, header, rows, data=data, **style)] if rows else []


def estimates_table(
    name: str,
    title: str,
    caption: str,
    data: pl.DataFrame,
    keys: Sequence[str],
    columns: Sequence[Column],
    metrics: Sequence[str],
    signed: bool = False,
    **style: Any,
) -> list[Table]:
    """A row for each value of `keys`, and after `columns` one estimate for each metric."""
    if data.is_empty() or (data := data.filter(pl.col("metric").is_in(metrics))).is_empty():
        return []
    groups: dict[tuple, dict[str, dict[str, Any]]] = {}
    reasons: dict[str, list[str]] = {}
    for record in data.iter_rows(named=True):
        groups.setdefault(tuple(record[key] for key in keys), {})[record["metric"]] = record
        if record["note"]:
            reasons.setdefault(record["note"], []).append(str(record[keys[-1]]))
    rows = [
        [cell(next(iter(found.values()))) for _, cell in columns]
        + [wording.estimate(found.get(metric), signed=signed) for metric in metrics]
        for found in groups.values()
    ]
    for reason, names in reasons.items():
        caption += f" {wording.capitalized(reason)} ({', '.join(dict.fromkeys(names))})."
    header = [header for header, _ in columns] + [wording.metric_name(name) for name in metrics]
    return [Table(name, title, caption, header, rows, data=data, **style)]


def frame_table(
    name: str, title: str, caption: str, data: pl.DataFrame, folded: bool = False
) -> Table:
    """Any frame, as it is; a long one is folded, and a very long one is whole only in its CSV."""
    if len(data) > _MOST_ROWS:
        caption += f" The first {_MOST_ROWS} of {len(data):,} rows; the CSV file has all."
    rows = [[_cell(value) for value in row] for row in data.head(_MOST_ROWS).iter_rows()]
    leading_text = next((i for i, kind in enumerate(data.dtypes) if kind.is_numeric()), data.width)
    folded = folded or len(data) > _FOLDED_ROWS
    return Table(name, title, caption, data.columns, rows, leading_text, data, folded)


def _cell(value: Any) -> str:
    if value is None or value != value:
        return wording.DASH
    if isinstance(value, bool):
        return "yes" if value else "no"
    return wording.significant(value, 4) if isinstance(value, float) else str(value)
