"""Read a table's parts as one, without typing it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from periop.core.errors import InputError
from periop.extract.columns import FILE, ROW, find_column, refuse_pattern, visible
from periop.extract.formats.cache import Note, cached_parquet
from periop.extract.formats.parts import PARQUET, PLAIN, InputFile, is_data, members, reading_errors
from periop.extract.formats.text import ADVICE
from periop.extract.quality import Quality

MOST_FILES = 200_000
DEEPEST_FOLDER = 10
PIECE_ROWS = 130_000  # the grain at which a shard picks its rows


@dataclass(frozen=True)
class Raw:
    """A table as it came. `parquet` are files of one schema that hold exactly its rows."""

    origin: str
    frame: pl.LazyFrame
    parquet: list[Path] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)

    @property
    def as_written(self) -> pl.LazyFrame:
        """Without the columns that the readers add."""
        columns = self.frame.collect_schema().names()
        return self.frame.drop(set(columns) - set(visible(columns)))


def count_notes(table: str, notes: Sequence[Note], quality: Quality) -> None:
    for column, issue, action, rows in notes:
        fix, setting = ADVICE.get(issue, ("", ""))
        quality.count(table, column, issue, action, rows, fix=fix, setting=setting)


def _write(part: InputFile, encoding: str | None, path: Path) -> list[Note]:
    import pyarrow.parquet as pq

    notes: list[Note] = []
    batches = part.batches(encoding, notes)
    first = next(batches).to_arrow()
    with pq.ParquetWriter(path, first.schema, compression="lz4", write_statistics=False) as writer:
        writer.write_table(first, PIECE_ROWS)
        for batch in batches:
            writer.write_table(batch.to_arrow(), PIECE_ROWS)
    return notes


def read_part(part: InputFile, cache: Path | None, encoding: str | None = None) -> Raw:
    notes: list[Note] = []
    with reading_errors(str(part)):
        if part.path.suffix.lower() in PARQUET:
            path = part.path
        elif cache is not None:
            key = repr((part.within, part.suffix, encoding))
            path, notes = cached_parquet([part.path], key, cache, partial(_write, part, encoding))
        else:
            return Raw(str(part), pl.concat(part.batches(encoding, notes)).lazy(), [], notes)
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        for name in frame.collect_schema():
            refuse_pattern(name, str(part))
    return Raw(str(part), frame, [path], notes)


def _partitions(path: Path, root: Path) -> dict[str, Any]:
    """The columns that a partitioned export keeps in folder names, such as `site=north`."""
    from urllib.parse import unquote

    folders = (name.partition("=") for name in path.relative_to(root).parts[:-1])
    return {
        name: pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pl.String)
        for name, sign, value in folders
        if sign
    }


def read_parts(parts: list[InputFile], root: Path, cache: Path | None, encoding: str | None) -> Raw:
    if not parts:
        raise InputError(f"{root} holds no file that periop reads: {', '.join(PLAIN)}.")
    raws = [read_part(part, cache, encoding) for part in parts]
    extra = [_partitions(part.path, root) for part in parts]
    if len(raws) == 1 and not any(extra):
        return raws[0]
    frames, columns = [], [name for name in raws[0].frame.collect_schema() if name != ROW]
    for raw, constants in zip(raws, extra, strict=True):
        names = raw.frame.collect_schema().names()
        frame = raw.frame if ROW in names else raw.frame.with_row_index(ROW, 1)
        renames = {name: find_column(name, columns) or name for name in names}
        frame, own = frame.rename(renames), set(renames.values()) - {ROW}
        shared = own & set(columns)
        # Parts of wide vitals may have little in common but their time.
        if 2 * len(shared) <= min(len(own), len(columns)) and not find_column("time", shared):
            raise InputError(
                f"{raws[0].origin} and {raw.origin} have different columns, so they are not parts "
                "of one table. Give each part the same header, and each table a file of its own."
            )
        frames.append(frame.with_columns(pl.lit(raw.origin).alias(FILE), **constants))
    alike = not any(extra) and all(
        raw.frame.collect_schema() == raws[0].frame.collect_schema() for raw in raws
    )
    files = [path for raw in raws for path in raw.parquet]
    return Raw(
        str(root),
        pl.concat(frames, how="diagonal_relaxed"),
        files if alike and len(files) == len(raws) else [],
        [note for raw in raws for note in raw.notes],
    )


def parts_of(path: Path, others: list[InputFile] | None = None, depth: int = 0) -> list[InputFile]:
    """A file, or the parts in a folder or zip file. What else is there goes to `others`."""
    others = [] if others is None else others
    if not path.is_dir():
        if path.suffix.lower() != ".zip":
            return [InputFile(path)]
        inner = {InputFile(path, name): is_data(PurePosixPath(name).name) for name in members(path)}
        others += [part for part in inner if not inner[part]]
        return [part for part in inner if inner[part]]
    if depth > DEEPEST_FOLDER:
        raise InputError(f"{path} lies over {DEEPEST_FOLDER} folders deep in a table. Move it up.")
    parts: list[InputFile] = []
    for entry in sorted(path.iterdir()):
        if is_data(entry.name) or (entry.is_dir() and not entry.name.startswith((".", "_"))):
            parts += parts_of(entry, others, depth + 1)
        elif not entry.is_dir():
            others.append(InputFile(entry))
        if len(parts) > MOST_FILES:
            raise InputError(f"{path} has over {MOST_FILES:,} files. Join them into fewer.")
    return parts


def read_raw(path: Path, cache: Path | None, encoding: str | None = None) -> pl.LazyFrame:
    """One file, or a folder or zip file of parts. Text and Excel give columns of text."""
    return read_parts(parts_of(path), path, cache, encoding).as_written
