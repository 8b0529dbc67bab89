"""Excel sheets, read as the text that a CSV of them would hold."""

from pathlib import Path

import polars as pl

from periop.core.errors import InputError
from periop.extract.formats.header import HEADER_WITHIN, column_names, filled_rows, find_header


def sheet_names(path: Path) -> list[str]:
    import fastexcel

    return fastexcel.read_excel(path).sheet_names


def _cells(path: Path, sheet: str) -> pl.DataFrame:
    import fastexcel

    book = fastexcel.read_excel(path)
    # Read as booleans, only the cells that Excel holds as numbers are filled.
    text, numbers, numeric = (
        pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=kind).to_arrow())
        for kind in ("string", "float", "boolean")
    )
    columns = []
    for cells, exact, flags in zip(text, numbers, numeric, strict=True):
        # As text, a number has been rounded to nine decimals.
        rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
        cells = exact.cast(pl.String).zip_with(rounded, cells)
        # A number's point is never a thousands mark: a fourth decimal says so.
        spelled = cells.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
        # Excel keeps 15 digits, so a longer number is written as the rounded one that it is.
        spelled = exact.cast(pl.String).zip_with((exact >= 1e16).fill_null(False), spelled)
        cells = spelled.zip_with(flags.is_not_null(), cells)
        cells = cells.str.strip_prefix("1899-12-31 ")  # a time of day alone
        stamps = cells.filter(cells.str.contains(r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d"))
        is_timed = not stamps.str.ends_with(" 00:00:00").all()
        # In a workbook that counts from 1904, a time of day falls on that year's first day.
        if is_timed and stamps.str.starts_with("1904-01-").all():
            cells = cells.str.strip_prefix("1904-01-01 ")
        # Excel has no type for a date: it is a column in which every time is midnight.
        if len(stamps) and not is_timed:
            cells = cells.str.strip_suffix(" 00:00:00")
        columns.append(cells.alias(exact.name))
    return pl.DataFrame(columns)


def _width(cells: pl.DataFrame) -> int:
    """0 if empty, 1 for notes or a list, more for a table."""
    return max(sum(column.count() > 1 for column in cells), int(len(cells) > 0))


def sheet_widths(path: Path, sheets: list[str]) -> list[int]:
    return [_width(_cells(path, sheet)) for sheet in sheets]


def read_sheet(path: Path, sheet: str | None, origin: str) -> pl.DataFrame:
    """A named sheet, or else the only one that holds a table; notes fill a single column."""
    sheets = {name: _cells(path, name) for name in ([sheet] if sheet else sheet_names(path))}
    filled = {name: cells for name, cells in sheets.items() if len(cells)}
    tables = {name: cells for name, cells in filled.items() if _width(cells) > 1} or filled
    if not tables:
        raise InputError(f"{origin} is empty. A table needs at least its header.")
    if len(tables) > 1:
        raise InputError(
            f"{origin} has tables on the sheets {', '.join(tables)}. Name the one to read after "
            "its table, such as cases."
        )
    [cells] = tables.values()
    header = find_header(cells.head(HEADER_WITHIN).rows(), origin)
    names = column_names(cells.row(header), origin)
    return filled_rows(
        cells[header + 1 :].rename(dict(zip(cells.columns, names, strict=True))), header + 2
    )
