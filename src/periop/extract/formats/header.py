"""The one rule for finding a table's header among titles and notes."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.extract.columns import CANONICAL, ROW, UNNAMED, loose, refuse_pattern
from periop.extract.parsing.values import is_missing, tidy

HEADER_WITHIN = 50
MOST_COLUMNS = 10_000

_KNOWN = {name for names in CANONICAL.values() for name in names}
_FIGURES = re.compile(r"[<>+-]?\d[\d.,:/ TZ+-]*")
_LETTER = re.compile(r"[^\W\d]")
# REDCap's label exports name columns by their questions, which repeat from form to form.
_REDCAP = re.compile(r"Complete\?|Record ID|Repeat Instrument|Event Name|.*\(choice=.*\)")

FOOTNOTE = "a note or heading"


def is_footnote(cell: str) -> bool:
    """Whether a cell that is alone in its row reads like a sentence, and not like a value."""
    words = len(re.findall(r"[^\W\d]{2,}", cell))
    return words >= 3 or bool(words and re.search(r"^\W*[*†‡#¹²³]|[^\W\d](: |：| = )", cell))


def find_header(rows: Sequence[Sequence[str | None]], origin: str) -> int:
    """The first row with the most of periop's column names or, failing that, the most words."""

    def score(row: Sequence[str | None]) -> tuple[int, int]:
        words = {cell for cell in row if cell and _LETTER.search(cell)}
        known = len({loose(word) for word in words} & _KNOWN)
        # R and pandas leave the first column without a name.
        return known if known > 1 else 0, len(words) + (len(words) > 1 and not row[0])

    header = max(range(len(rows)), key=lambda number: score(rows[number]))
    if not score(rows[header])[0] and _is_data(rows[header], rows):
        raise InputError(f"{origin} has no header. Add a first row that names the columns.")
    return header


def _is_data(header: Sequence[str | None], rows: Sequence[Sequence[str | None]]) -> bool:
    """Whether no column of numbers or dates has a name. Names may count up, as years do."""
    others = [row for row in rows if len(row) == len(header) and row is not header]
    names = [
        name
        for name, *cells in zip(header, *others, strict=True)
        if name and not is_missing(name)
        if 2 * sum(bool(_FIGURES.fullmatch(cell or "")) for cell in cells) > len(cells)
    ]
    counts_up = all(map(str.isdecimal, names)) and set(np.diff([*map(float, names)])) == {1}
    return bool(names) and all(map(_FIGURES.fullmatch, names)) and not counts_up


def column_names(cells: Sequence[str | None], origin: str) -> list[str]:
    if len(cells) > MOST_COLUMNS:
        raise InputError(
            f"{origin} has {len(cells):,} columns; periop reads up to {MOST_COLUMNS:,}."
        )
    names = [tidy(cell or "") or f"{UNNAMED}{number}" for number, cell in enumerate(cells, 1)]
    if any(map(_REDCAP.fullmatch, names)):
        names = _numbered(names)
    seen = {ROW}
    for name in names:
        if name in seen:
            raise InputError(f"{origin} has two columns named '{name}'. Rename or delete one.")
        refuse_pattern(name, origin)
        seen.add(name)
    return names


def _numbered(names: list[str]) -> list[str]:
    """None keeps the shared name, so that a study has to say which one it means."""
    times, seen = Counter(names), Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} {seen[name]}" if times[name] > 1 else name)
    return numbered


def filled_rows(cells: pl.DataFrame, first_row: int) -> pl.DataFrame:
    """Cells without outer spaces, in the rows that hold anything, numbered as in the file."""
    cells = cells.select(pl.all().str.strip_chars())
    gapped = (column for column in cells if (column == "").any())
    cells = cells.with_columns(column.set(column.eq_missing(""), None) for column in gapped)
    # Exports write ="007" so that a spreadsheet keeps the zeros.
    guarded = (column for column in cells if column.str.starts_with('="').any())
    cells = cells.with_columns(column.str.replace(r'^="(.*)"$', "$1") for column in guarded)
    numbered = cells.with_columns(pl.int_range(first_row, first_row + pl.len()).alias(ROW))
    kept = pl.any_horizontal(pl.exclude(ROW).is_not_null())
    if len(named := [column for column in cells if not column.name.startswith(UNNAMED)][:3]) > 1:
        # The header again, as in files that were joined; or a database client's line under it.
        first = named[0]
        if (first.str.ends_with(first.name) | first.str.starts_with("---")).any():
            again = [column.str.strip_prefix("\ufeff") == column.name for column in named]
            ruler = [column.str.starts_with("---") for column in named]
            kept &= ~(pl.all_horizontal(again) | pl.all_horizontal(ruler)).fill_null(False)
    return numbered.filter(kept)
