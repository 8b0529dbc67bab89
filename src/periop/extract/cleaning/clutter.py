"""Rows and columns of a spreadsheet that are no case or patient."""

import polars as pl

from periop.extract.columns import FILE, ROW, UNNAMED
from periop.extract.quality import Quality
from periop.extract.terms.terminology import is_unit


def without_clutter(table: str, frame: pl.DataFrame, quality: Quality) -> pl.DataFrame:
    """Drop empty columns that have no name, and a spreadsheet's rows of units and totals."""
    quality.rows_read[table] += len(frame)
    if ROW not in frame.columns or frame.is_empty():
        return frame
    frame = frame.drop(c.name for c in frame if c.name.startswith(UNNAMED) and not c.count())
    labels = [
        str(cell) for cell in frame.drop(ROW, FILE, strict=False).row(0) if cell not in (None, "-")
    ]
    # A letter alone is more likely a sex or a grade than a unit.
    telling = any(len(label) > 1 or not label.isalnum() for label in labels)
    if len(frame) > 1 and telling and all(map(is_unit, labels)):
        quality.count(table, "", "a row of units", "dropped", 1)
        frame = frame[1:]
    first = next((cell for cell in frame.drop(ROW).row(-1) if cell is not None), "")
    if str(first).casefold().rstrip(":") in ("total", "totals", "grand total", "sum"):
        column = next(c for c in frame if c[-1] == first)
        if (column == first).sum() == 1:
            quality.count(table, column.name, "a row of totals", "dropped", 1)
            return frame.head(-1)
    return frame
