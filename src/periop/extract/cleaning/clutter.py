"""Rows and columns of a spreadsheet that are no case or patient."""

import re
from collections.abc import Collection

import polars as pl

from periop.extract.cleaning.redcap import one_row_a_case
from periop.extract.cleaning.summaries import SUMMARY_WORDS, Summaries
from periop.extract.columns import ROW, UNNAMED, loose, visible
from periop.extract.formats.header import FOOTNOTE, is_footnote
from periop.extract.parsing.values import is_unknown
from periop.extract.quality import Quality
from periop.extract.terms.meanings import meanings
from periop.extract.terms.units import is_unit

UNITS, HEADER, TOTALS = "a row of units", "a second header", "a row of totals"

_TOP, _BOTTOM = 4, 20  # the rows that are looked at whatever they hold
_SAMPLE = 200
_MOST_LABELLED = 500
_FIGURE = re.compile(r"[<>≤≥=~+ -]*[.,]?\d(?!.*(=|[^\W\d]{4}))[^\n]*|\d+[ -]?\w{3,9}[ -]\d.*")
_SCALE = re.compile(r"[01] ?[/–-] ?\d{1,3}")  # as in a header: 0/1, 1-5
_BODY_SIZE = re.compile(r"(body)?(weight|height)|wt|ht")


def without_clutter(
    table: str, frame: pl.DataFrame, quality: Quality, derived: Collection[str] = ()
) -> pl.DataFrame:
    """One row for each case or patient, without the headers, totals and notes among them.

    Args:
        table: `cases` or `patients`.
        frame: Its rows, untyped, under periop's names.
        quality: Gains the rows that are read, and those that are dropped.
        derived: The columns that the study will derive.
    """
    quality.rows_read[table] += len(frame)
    if ROW in frame.columns and not frame.is_empty():
        frame = frame.drop(c.name for c in frame if c.name.startswith(UNNAMED) and not c.count())
        cells = frame.select(
            name for name in visible(frame.columns) if frame[name].dtype == pl.String
        )
        key = next((name for name in ("case_id", "patient_id") if name in cells.columns), None)
        found = _Sheet(cells, key).clutter() if len(cells) > 1 else {}
        for issue in dict.fromkeys(found.values()):
            rows = [row for row in found if found[row] == issue]
            labels = cells[rows].select(pl.coalesce(pl.all())).to_series()
            quality.count(table, "", issue, "dropped", len(rows), values=labels)
        headers = cells[[row for row in found if found[row] in (UNITS, HEADER)]]
        frame = frame.filter(~pl.int_range(pl.len()).is_in(list(found))) if found else frame
        frame = frame.rename(_with_units(headers) if table == "cases" else {})
    return one_row_a_case(table, frame, quality, derived)


def _with_units(headers: pl.DataFrame) -> dict[str, str]:
    """`weight (lb)` for a weight above `lb`, `[lb]` or `Weight in lb`, so that it is converted."""
    names = {}
    for column in headers:
        for cell in column.drop_nulls() if _BODY_SIZE.fullmatch(loose(column.name)) else ():
            unit = re.search(r"([^\W\d]+)\W*$", cell)
            own = meanings("cases").get(column.name.lower())
            if unit and is_unit(unit[1]) and not (own and own.unit == unit[1].lower()):
                names[column.name] = f"{column.name} ({unit[1]})"
    return {old: new for old, new in names.items() if new not in headers.columns}


def _is_word(cell: str) -> bool:
    return not (_FIGURE.fullmatch(cell) or is_unknown(cell)) and any(map(str.isalpha, cell))


def _is_figures(sample: pl.Series) -> bool:
    """Whether a column is mostly numbers or dates."""
    cells = [cell for cell in sample.drop_nulls().to_list() if not is_unknown(cell)]
    return bool(cells) and 2 * sum(bool(_FIGURE.fullmatch(cell)) for cell in cells) >= len(cells)


def _unlike_identifiers(keys: pl.Series) -> pl.Series | None:
    """Which are blank, or words among numbers. None if identifiers are themselves words."""
    has_digit = keys.str.contains(r"\d")
    if 2 * has_digit.sum() < keys.count():
        return None
    odd = ~has_digit
    for mark in (r"[\s(=:*†]", r"\p{L}{4}"):
        marked = keys.str.contains(mark)
        odd |= marked & (2 * (marked & has_digit).sum() < has_digit.sum())
    return odd.fill_null(True)


class _Sheet:
    """A row is clutter only on evidence, and never if it has an identifier like the others."""

    def __init__(self, cells: pl.DataFrame, key: str | None) -> None:
        self._cells, self._key = cells, key
        self._odd = _unlike_identifiers(cells[key]) if key else None

    def clutter(self) -> dict[int, str]:
        """What each such row is, by its position."""
        cells, size = self._cells, len(self._cells)
        if self._odd is not None and not self._odd.any():
            return {}
        usual = cells if self._odd is None else cells.filter(~self._odd)
        sample = usual.gather_every(1 + len(usual) // _SAMPLE)
        self._figures = [c.name for c in sample if c.name != self._key and _is_figures(c)]
        found: dict[int, str] = {}
        if self._odd is None:
            suspects = {*range(max(size - _BOTTOM, 0), size), *self._labelled_rows()}
            for row in range(min(_TOP, size - 1)):
                if all(x in found for x in range(row)) and (issue := self._heading(row)):
                    found |= dict.fromkeys(self._copies(row), issue)
            suspects.add(next(row for row in range(size + 1) if row not in found))
        else:
            suspects = set(self._odd.arg_true())
            found = {row: issue for row in sorted(suspects) if (issue := self._heading(row))}
        suspects = {row for row in suspects if row < size and row not in found}
        notes = {row: FOOTNOTE for row in suspects if self._is_note(row)}
        summaries = Summaries(cells, self._figures, self._odd, [*found, *notes])
        found |= notes | dict.fromkeys(summaries.find(suspects - set(notes)), TOTALS)
        return found if len(found) < size else {}

    def _filled(self, row: int) -> dict[str, str]:
        cells = self._cells.row(row, named=True)
        return {name: cell for name, cell in cells.items() if cell not in (None, "-")}

    def _labelled_rows(self) -> list[int]:
        """Rows anywhere that begin with a word such as `Subtotal`, or with a sentence."""
        first = self._cells.select(pl.coalesce(pl.all())).to_series()
        is_labelled = first.str.contains(rf"(?i){SUMMARY_WORDS}|\S \S+ \S")
        # What many rows begin with is a kind of patient, as in `Total hip replacement`.
        rows = is_labelled.arg_true()
        return rows.to_list() if len(rows) <= _MOST_LABELLED else []

    def _copies(self, row: int) -> list[int]:
        """Files that were joined repeat their second header."""
        same = pl.all_horizontal(pl.col(c.name).eq_missing(c[row]) for c in self._cells)
        return self._cells.select(same).to_series().arg_true().to_list()

    def _heading(self, row: int) -> str | None:
        filled = self._filled(row)
        # A letter alone is more likely a sex or a grade than a unit.
        telling = any(len(cell) > 1 or not cell.isalnum() for cell in filled.values())
        telling |= self._odd is not None and not filled  # dashes, for no unit
        if row < _TOP and telling and all(map(is_unit, filled.values())):
            return UNITS
        figures = [filled[name] for name in self._figures if name in filled]
        words = set(filter(_is_word, figures))
        if not words or any(_FIGURE.fullmatch(x) and not _SCALE.fullmatch(x) for x in figures):
            return None
        if self._odd is not None:
            return HEADER if self._key in filled or row < _TOP else None
        # A patient whose numbers are all words still has a sex, or a yes, that others have too.
        copies, novel = self._copies(row), 0
        others = self._cells.filter(~pl.int_range(pl.len()).is_in(copies))
        for name, cell in filled.items():
            if cell in others[name]:
                return None
            novel += name not in self._figures and others[name].n_unique() < others[name].count()
        return HEADER if len(words) + novel > 1 else None

    def _is_note(self, row: int) -> bool:
        filled = self._filled(row)
        if not filled or len(filled) > 2 or len(filled) == self._cells.width:
            return False
        (name, cell), *more = filled.items()
        if more and not (_is_word(more[0][1]) and is_footnote(f"{cell} {more[0][1]}")):
            return False
        if self._odd is not None:
            return _is_word(cell) or is_footnote(cell) or bool(more)
        # Among words, a sentence may be all that is known of a patient.
        is_last = all(len(self._filled(x)) <= 2 for x in range(row, len(self._cells))[:_BOTTOM])
        is_marked = bool(re.match(r"[*†‡#]|[^\W\d][\w ]*[:：]", cell))
        return is_footnote(" ".join(filled.values())) and (
            (name in self._figures and not _FIGURE.fullmatch(cell)) or (is_last and is_marked)
        )
