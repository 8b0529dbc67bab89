"""Delimited text, read as text: no cell is typed here, and no row is lost."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice
from typing import IO, Any, TextIO

import polars as pl

from periop.core.decoding import CODE_PAGES, WESTERN, encoding_of
from periop.core.errors import InputError
from periop.core.problems import Problem, ProblemError
from periop.extract.formats.cache import Note
from periop.extract.formats.header import (
    FOOTNOTE,
    HEADER_WITHIN,
    column_names,
    filled_rows,
    find_header,
    is_footnote,
)

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

LONGEST_LINE = 1_000_000

_DELIMITERS = "\t;|,"  # a header that has one of the earlier ones may have commas in its names
_BLOCK = 1 << 22
_SAMPLE = 1 << 16
_ENCLOSED = re.compile(r'(?:^|(?<=[\t;|,])) ?"(?:[^"]|"")*+"|\([^()\n]{0,40}\)', re.MULTILINE)
# Cells under another delimiter than the header's, which a footnote does not have.
_OTHER_CELLS = re.compile(r"\t|\S[;|,]\S.*[;|,]\S")
# Lines that hold no data: separators alone, a code fence, a database client's last words.
_FILLER = re.compile(r"[\s,;|\x1a+-]*|```\w*|\(\d+ rows?(?: affected)?\)\s*|Completion time: \S+")

# Other alphabets' code pages look much like these two, so the user is told which was chosen.
_GUESSED = {page: f"read as {name} text" for page, name in CODE_PAGES.items() if page != WESTERN}
_SAVE_AGAIN, _SAY_WHICH = "Save it as CSV UTF-8.", "encoding: NAME  # such as gbk or windows-1251"
ADVICE = dict.fromkeys(
    _GUESSED.values(), ("If its words look wrong, save the file as CSV UTF-8.", _SAY_WHICH)
)


def _encoding(opener: Opener, stated: str | None) -> str:
    """Judged from the first stretch that is more than ASCII, however far down it lies."""
    with opener() as file:
        while block := file.read(_SAMPLE) + file.readline(_SAMPLE):
            if not block.isascii() or b"\0" in block:
                break
    return encoding_of(block, stated)


def _layout(head: str, origin: str) -> tuple[int, int, str, list[str]]:
    """The header's row and its position in `head`, the delimiter, and the column names."""
    # Of the same length, but with no delimiter or line break inside a cell, and no quotes.
    bare = _ENCLOSED.sub(lambda cell: re.sub(r"[\t;|,\n]", " ", cell[0]), head)
    lines = re.sub("[\"']", " ", bare).split("\n")
    # A list in a cell, such as I10|E11|N18, may have more of its mark than the row has delimiters.
    filled = [line for line in lines if line.strip()]
    common = [mark for mark in _DELIMITERS if all(mark in line for line in filled)] or _DELIMITERS
    header = find_header([
        [cell.strip() for cell in line.split(max(common, key=line.count))] for line in lines
    ], origin)  # fmt: skip
    start = sum(map(len, lines[:header])) + header
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    delimiter = "\t"  # for a single column, whose numbers may have commas
    if set(lines[header]) & set(_DELIMITERS):
        delimiter = sniffer.sniff(lines[header], _DELIMITERS).delimiter
    names, *rows = csv.reader(io.StringIO(head[start:]), delimiter=delimiter, skipinitialspace=True)
    # Some programs end each data row with a delimiter, but not the header.
    rows = [row for row in rows[:-1] or rows if any(map(str.strip, row))]
    if rows and all(len(row) == len(names) + 1 and not row[-1].strip() for row in rows):
        names.append("")
    return header, start, delimiter, column_names(names, origin)


@contextmanager
def _opened(opener: Opener, origin: str, stated: str | None) -> Iterator[tuple[str, TextIO]]:
    """The first lines, and the rest."""
    encoding = _encoding(opener, stated)
    try:
        with opener() as file:
            text = io.TextIOWrapper(file, encoding)
            lines = list(islice(iter(lambda: text.readline(LONGEST_LINE), ""), HEADER_WITHIN))
            if not any(line.strip("\ufeff \t\n") for line in lines):
                raise InputError(f"{origin} is empty. A table needs at least its header.")
            if max(map(len, lines)) == LONGEST_LINE:
                raise InputError(f"{origin} has a line of over {LONGEST_LINE:,} characters.")
            yield "".join(lines).lstrip("\ufeff"), text
    except UnicodeError:
        issue = f"{origin} is not {stated or 'UTF-8, UTF-16 or Windows'} text."
        raise ProblemError(Problem("", "", issue, fix=_SAVE_AGAIN, setting=_SAY_WHICH)) from None


def text_columns(opener: Opener, origin: str, encoding: str | None) -> list[str]:
    with _opened(opener, origin, encoding) as (head, _):
        return _layout(head, origin)[-1]


def read_text(
    opener: Opener, origin: str, encoding: str | None = None, notes: list[Note] | None = None
) -> Iterator[pl.DataFrame]:
    """The table in batches, of which there is at least one. `notes` gains what was done to it."""
    notes = [] if notes is None else notes
    with tempfile.TemporaryFile() as copy:
        with _opened(opener, origin, encoding) as (head, text):
            guessed = None if encoding else _GUESSED.get(text.encoding)
            header, start, delimiter, names = _layout(head, origin)
            block = head[start:]
            # A quote opens a cell only if no space comes before it.
            is_spaced = f"{delimiter} " in block.partition("\n")[0]
            while block:
                if is_spaced:
                    block = block.replace(f'{delimiter} "', f'{delimiter}"')
                copy.write(block.encode())
                block = text.read(_BLOCK) + text.readline(LONGEST_LINE)
        copy.write(b"\n")
        copy.seek(0)
        rows = 0
        for batch in _parse(copy, header, delimiter, names, origin, notes):
            rows += len(batch)
            yield batch
    if guessed:
        notes.append(("", guessed, "kept", rows))


def _parse(
    file: IO[bytes], header: int, delimiter: str, names: list[str], origin: str, notes: list[Note]
) -> Iterator[pl.DataFrame]:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    ragged = []

    def on_ragged(row: Any) -> str:
        if _FILLER.fullmatch(row.text) or row.number == 1:
            return "skip"
        if row.actual_columns == 1 and is_footnote(row.text) and not _OTHER_CELLS.search(row.text):
            notes.append(("", FOOTNOTE, "dropped", 1))
            return "skip"
        ragged.append(row)
        return "error"

    yield filled_rows(pl.DataFrame(schema=dict.fromkeys(names, pl.String)), 1)
    # A quote that never closes swallows the rows after it, delimiters and all.
    swallowed = rf"\n(?:[^\n{delimiter}]*[{delimiter}]){{{min(len(names), 20) - 1},}}[^\n]*\n"
    row = header + 2
    try:
        for batch in arrow_csv.open_csv(
            file,
            arrow_csv.ReadOptions(
                column_names=names, skip_rows_after_names=1, block_size=_BLOCK, use_threads=False
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        ):
            cells = pl.DataFrame(batch)
            # A search of a column's bytes costs far less than one of each cell.
            if any(b"\n" in column.buffers()[2].to_pybytes() for column in batch.columns):
                swallowing = cells.select(pl.any_horizontal(pl.all().str.contains(swallowed)))
                if len(unclosed := swallowing.to_series().arg_true()):
                    raise InputError(
                        f"{origin}, row {row + unclosed[0]}: a quote is never closed. Close it."
                    )
            yield filled_rows(cells, row)
            row += len(cells)
    except pa.ArrowInvalid:
        if not ragged:
            raise InputError(
                f"{origin}, after row {row - 1}: a quote is never closed, or a row is over "
                f"{LONGEST_LINE:,} characters long."
            ) from None
        raise InputError(
            f"{origin}, row {header + ragged[0].number} has {ragged[0].actual_columns} cells, and "
            f"its header has {len(names)}. Put cells that hold {delimiter!r} in double quotes, "
            "fill in what is left out, or delete the row."
        ) from None
