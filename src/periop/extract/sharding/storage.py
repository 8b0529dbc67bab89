"""Long tables where they lie, and how each shard finds its rows without reading the others'."""

import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from periop.core.parallel import run_jobs
from periop.extract.cleaning.dose_entries import ENTRY_COLUMNS, units_given
from periop.extract.cleaning.rows import (
    TIME_COLUMNS,
    key_codes,
    settle_table,
)
from periop.extract.columns import FILE, KEY, NAME, ROW, is_wide
from periop.extract.formats.raw import PIECE_ROWS
from periop.extract.layouts.arranging import Arranged
from periop.extract.options import ReadingOptions
from periop.extract.parsing.conventions import Conventions
from periop.extract.parsing.values import look_up
from periop.extract.sharding.pieces import (
    BATCH_ROWS,
    MEMORY_ROWS,
    Piece,
    RowGroup,
    batches,
    read_pieces,
    row_groups,
)
from periop.extract.sharding.survey import Survey, survey
from periop.extract.terms.terminology import terminology
from periop.extract.terms.units import normalize_unit

_REREAD = 3  # rows read over rows used, beyond which a table is first regrouped by shard


class Scratch:
    """A private folder that lasts as long as anything that points into it in this process."""

    def __init__(self, cache: Path | None) -> None:
        self._cache = cache
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._files = 0

    def new_file(self) -> Path:
        if self._folder is None:
            self._folder = tempfile.TemporaryDirectory(prefix="periop-scratch-", dir=self._cache)
        self._files += 1
        return Path(self._folder.name) / f"{self._files}.parquet"

    def __getstate__(self) -> dict[str, object]:
        return {}  # a worker must not delete it


@dataclass
class Stored:
    """One long table, untyped, under canonical column names."""

    table: str
    columns: list[str]
    pieces: list[Piece]
    conventions: Conventions
    options: ReadingOptions
    empty: pl.DataFrame = field(repr=False)

    @classmethod
    def of(
        cls,
        table: str,
        arranged: Arranged,
        parquet: list[Path],
        options: ReadingOptions,
        scratch: Scratch,
        exact_times: bool,
    ) -> "Stored":
        """`parquet` are the files that hold exactly the table's rows, if there are any."""
        names = arranged.names
        frame = arranged.frame.lazy().select(list(names)).rename(names)
        conventions = settle_table(table, frame, options, arranged, exact_times)
        names = {old: new for old, new in names.items() if old not in (ROW, FILE)}
        frame, files = frame.select(list(names.values())), [] if arranged.changed else parquet
        if not files and frame.select(pl.len()).collect(engine="streaming").item() > MEMORY_ROWS:
            files, names = [scratch.new_file()], {name: name for name in names.values()}
            frame.sink_parquet(files[0], compression="lz4", row_group_size=PIECE_ROWS)
        pieces: list[Piece] = [piece for file in files for piece in row_groups(file, names)]
        if not files:
            repeated = pl.col(pl.String).exclude(TIME_COLUMNS)
            whole = frame.with_columns(repeated.cast(pl.Categorical)).collect(engine="streaming")
            pieces = list(whole.iter_slices(PIECE_ROWS))
        empty = pl.DataFrame(schema=frame.collect_schema())
        return cls(table, list(names.values()), pieces, conventions, options, empty)

    @cached_property
    def survey(self) -> Survey:
        return survey(self.table, self.pieces, self.columns, self.options)

    @cached_property
    def units(self) -> dict[str, dict[str | None, int]]:
        """Rows by canonical name and normalized unit."""
        terms = terminology(self.table, self.options)
        counts: dict[str, Counter[str | None]] = {}
        if is_wide(self.table, self.columns):
            return {}
        for batch in batches(self.pieces, BATCH_ROWS):
            if self.table == "drugs":  # a dose or a product's name can bring its own unit
                frame = read_pieces(batch, [name for name in ENTRY_COLUMNS if name in self.columns])
                for (name, unit), rows in units_given(frame, self.options).items():
                    counts.setdefault(name, Counter())[unit] += rows
                continue
            frame = read_pieces(batch, [NAME[self.table], "unit"])
            for name, unit, rows in frame.group_by(NAME[self.table], "unit").len().iter_rows():
                name = terms.canonical(str(name or ""))
                unit = normalize_unit(str(unit or "")) or terms.assumed_unit(name)
                counts.setdefault(name, Counter())[unit] += rows
        return {
            name: dict(sorted(counts[name].items(), key=str)) for name in sorted(counts) if name
        }

    def pieces_with(self, keys: pl.Series) -> list[Piece] | None:
        """Those that hold these keys' rows; None if they are too many to read at once."""
        if (places := self.survey.places) is None:
            return None
        numbers = places.filter(pl.col("key").is_in(keys.implode()))["piece"].unique().sort()
        pieces = [self.pieces[number] for number in numbers] or [self.empty]
        return pieces if sum(map(len, pieces)) <= MEMORY_ROWS else None

    def split(self, shard_of: pl.DataFrame, shards: int, scratch: Scratch) -> list[list[Piece]]:
        """For each shard, pieces that hold all its rows. `shard_of` has `key` and `shard`."""
        places = self.survey.places
        if places is not None:
            places = places.join(shard_of, "key").select("shard", "piece").unique()
        sizes = np.array([len(piece) for piece in self.pieces], np.int64)
        if places is None or sizes[places["piece"].to_numpy()].sum() > _REREAD * sizes.sum():
            return self._regroup(shard_of, shards, scratch if sizes.sum() > MEMORY_ROWS else None)
        split: list[list[Piece]] = [[] for _ in range(shards)]
        for shard, piece in places.sort("shard", "piece").iter_rows():
            split[shard].append(self.pieces[piece])
        return split

    def _regroup(
        self, shard_of: pl.DataFrame, shards: int, scratch: Scratch | None
    ) -> list[list[Piece]]:
        """One pass that deals the rows out: in memory, or into files with a row group per shard."""
        jobs = [
            (batch, scratch.new_file() if scratch else None)
            for batch in batches(self.pieces, MEMORY_ROWS // 2 if scratch else BATCH_ROWS)
        ]
        deal = partial(self._deal, shard_of, shards)
        dealt = run_jobs(deal, jobs, f"Grouping {self.table} by patient")
        return [[each[shard] for each in dealt if shard in each] for shard in range(shards)]

    def _deal(
        self, shard_of: pl.DataFrame, shards: int, job: tuple[list[Piece], Path | None]
    ) -> Mapping[int, Piece]:
        import pyarrow.parquet as pq

        from periop.extract.cleaning.kernels import take

        batch, path = job
        frame = read_pieces(batch, self.columns)
        codes, identifiers = key_codes(frame[KEY[self.table]])
        lookup = np.append(shard_of["shard"].to_numpy(), shards).astype(np.min_scalar_type(shards))
        targets = take(lookup[look_up(identifiers, shard_of["key"])], codes)
        order = np.argsort(targets, kind="stable").astype(np.uint32)
        ends = np.searchsorted(targets[order], np.arange(shards, dtype=targets.dtype), "right")
        frame = pl.DataFrame([_joinable(column.rechunk()[order]) for column in frame])
        parts = {
            shard: frame[start:end]
            for shard, (start, end) in enumerate(pairwise([0, *ends.tolist()]))
            if end > start
        }
        if path is None:
            return parts
        as_text = pl.col(pl.Categorical).cast(pl.String)
        schema = frame.clear().with_columns(as_text).to_arrow().schema
        with pq.ParquetWriter(path, schema, compression="lz4", write_statistics=False) as writer:
            for part in parts.values():
                writer.write_table(part.with_columns(as_text).to_arrow(), row_group_size=len(part))
        same_names = {name: name for name in self.columns}
        return {
            shard: RowGroup(path, group, len(part), same_names)
            for group, (shard, part) in enumerate(parts.items())
        }


def _joinable(column: pl.Series) -> pl.Series:
    """Each batch has levels of its own. A plain cast would look up every row's text."""
    if not isinstance(column.dtype, pl.Enum):
        return column
    levels = column.dtype.categories.cast(pl.Categorical)
    return levels[column.to_physical().cast(pl.UInt32)].alias(column.name)
