"""Tables from tidy frames."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from periop.report import wording
from periop.report.blocks import Table
from periop.study.validation import rule_name

Column = tuple[str, Callable[[dict[str, Any]], str]]  # a header, and the cell for a record
RULE: Column = ("Threshold rule", lambda record: rule_name(record["rule"]))
_MOST_ROWS, _FOLDED_ROWS = 300, 15
TOP_ROWS = 25  # of a ranked list, whose tail would fill pages in print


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
    name: str,
    title: str,
    caption: str,
    data: pl.DataFrame,
    folded: bool = False,
    most_rows: int = _MOST_ROWS,
) -> Table:
    """Any frame, as it is; a long one is folded, and a very long one is whole only in its CSV."""
    if len(data) > most_rows:
        caption += f" The first {most_rows} of {len(data):,} rows; the CSV file has all."
    columns = {column.name: _cells(column) for column in data.head(most_rows)}
    for estimate, *ends in zip(data.columns, data.columns[1:], data.columns[2:], strict=False):
        if ends == ["low", "high"] and data[estimate].dtype.is_float():
            cells = zip(columns[estimate], columns.pop("low"), columns.pop("high"), strict=True)
            columns[estimate] = [
                value if wording.DASH in (value, low) else f"{value}\n({low} to {high})"
                for value, low, high in cells
            ]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    leading_text = next((i for i, kind in enumerate(data.dtypes) if kind.is_numeric()), data.width)
    folded = folded or len(data) > _FOLDED_ROWS
    return Table(name, title, caption, list(columns), rows, leading_text, data, folded)


def _cells(column: pl.Series) -> list[str]:
    """Numbers that were rounded already keep their decimals; others get three digits."""
    write: Callable[[Any], str] = str
    if column.dtype == pl.Boolean:
        write = {True: "yes", False: "no"}.__getitem__
    elif column.dtype.is_float():
        column = column.fill_nan(None)
        decimals = next((d for d in range(4) if (column.round(d) == column).all()), None)

        def write(value: Any) -> str:
            if decimals is None:
                return wording.significant(value, zeros=True)
            return f"{value:z,.{decimals}f}".replace("-", "−")

    return [wording.DASH if value is None else write(value) for value in column]
