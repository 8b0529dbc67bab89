"""Stretches of a long table's rows: row groups of a Parquet file, or slices of a frame."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import polars as pl

from periop.extract.cleaning.rows import TIME_COLUMNS
from periop.extract.formats.parts import reading_errors

BATCH_ROWS = 1_000_000  # read at once in a pass over a table
MEMORY_ROWS = 12_000_000  # the most of one table that is held in memory


@dataclass(frozen=True)
class RowGroup:
    path: Path
    number: int
    rows: int
    names: dict[str, str]  # in the file: in periop

    def __len__(self) -> int:
        return self.rows


Piece = RowGroup | pl.DataFrame


def row_groups(path: Path, names: dict[str, str]) -> list[RowGroup]:
    import pyarrow.parquet as pq

    with reading_errors(path):
        metadata = pq.read_metadata(path)
    sizes = (metadata.row_group(number).num_rows for number in range(metadata.num_row_groups))
    return [RowGroup(path, number, rows, names) for number, rows in enumerate(sizes) if rows]


def batches(pieces: list[Piece], rows: int) -> Iterator[list[Piece]]:
    batch: list[Piece] = []
    size = 0
    for piece in pieces:
        if batch and size + len(piece) > rows:
            yield batch
            batch, size = [], 0
        batch.append(piece)
        size += len(piece)
    if batch:
        yield batch


def _series(name: str, column: Any) -> pl.Series:
    """An Arrow column in one chunk. A dictionary keeps its codes, so no row's text is hashed."""
    import pyarrow as pa

    if not pa.types.is_dictionary(column.type):
        return pl.Series(name, column).rechunk()
    coded = column.unify_dictionaries().combine_chunks()
    levels = pl.Series(coded.dictionary)
    if levels.dtype == pl.String and len(levels) and not levels.has_nulls():
        levels = levels.cast(pl.Enum(levels))
    # Indexing by UInt32 is four times as fast as `gather`, which converts each index first.
    return levels[pl.Series(coded.indices.cast(pa.uint32(), safe=False))].alias(name)


def read_pieces(pieces: list[Piece], columns: list[str]) -> pl.DataFrame:
    """Pieces of one table, which are all frames or all row groups."""
    groups = [piece for piece in pieces if isinstance(piece, RowGroup)]
    if not groups:
        return pl.concat(piece[:, columns] for piece in pieces if isinstance(piece, pl.DataFrame))

    import pyarrow as pa
    import pyarrow.parquet as pq

    names = {old: new for old, new in groups[0].names.items() if new in columns}
    repetitive = [old for old, new in names.items() if new not in TIME_COLUMNS]
    tables = []
    for path, members in groupby(groups, lambda group: group.path):
        with reading_errors(path), pq.ParquetFile(path, read_dictionary=repetitive) as file:
            numbers = [group.number for group in members]
            tables.append(file.read_row_groups(numbers, columns=list(names), use_threads=False))
    table = pa.concat_tables(tables, promote_options="permissive")
    return pl.DataFrame([_series(new, table[old]) for old, new in names.items()])
