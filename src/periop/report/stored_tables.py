"""A run's CSV files as frames again, with numbers as numbers."""

from collections.abc import Collection, Iterator
from pathlib import Path

import polars as pl

from periop.report.wording import DASH, HIDDEN, count

_NO_NUMBER = [DASH, HIDDEN, count(1), ""]
# A number, perhaps with its share or its interval: `288 (11.9%)`, `94 (83 to 98)`.
_CELL = r"^(?<value>\S+)(?: \((?:(?<share>\S+)%|(?<low>\S+) to (?<high>\S+))\))?$"
_ESCAPED = r"^'(\s*[=@+\-]|[\t\r])"  # so that a spreadsheet would not run it


def read_table(path: Path, text: Collection[str]) -> pl.DataFrame:
    """The columns named in `text` stay text, even a level called 1. A hidden count is null."""
    cells = pl.read_csv(path, infer_schema=False, glob=False).drop("synthetic_data", strict=False)
    cells = cells.with_columns(pl.all().str.replace(_ESCAPED, "$1"))
    cells.columns = pl.Series(cells.columns).str.replace(_ESCAPED, "$1").to_list()
    return pl.DataFrame(
        [each for column in cells for each in ([column] if column.name in text else _typed(column))]
    )


def _typed(column: pl.Series) -> Iterator[pl.Series]:
    known = column.replace(_NO_NUMBER, None)
    if known.count() and known.drop_nulls().is_in(["true", "false"]).all():
        yield known == "true"
        return
    plain = known.str.replace_all(r",(\d{3})\b", "$1").str.replace_all("−", "-")
    value, *others = plain.str.extract_groups(_CELL).struct.unnest()
    numbers = value.cast(pl.Float64, strict=False)
    if numbers.count() < known.count():
        yield column
        return
    whole = value.cast(pl.Int64, strict=False)
    yield (whole if 0 < whole.count() == numbers.count() else numbers).alias(column.name)
    for part, ending in zip(others, ("%", "low", "high"), strict=True):
        if part.count():
            yield part.cast(pl.Float64, strict=False).alias(f"{column.name}, {ending}")
