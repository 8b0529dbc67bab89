"""Find the files of an extract, and read any of them without typing it."""

import gzip
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import polars as pl

from periop.errors import InputError, full_disk, is_full_disk
from periop.extract.columns import FILE, ROW, find_column, loose, refuse_pattern
from periop.extract.formats.cache import cached_parquet
from periop.extract.formats.text import read_text
from periop.extract.formats.workbooks import read_sheet, sheet_names
from periop.extract.quality import Quality
from periop.extract.records import TABLES

TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_STATISTICAL = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
}
PARQUET = (".parquet", ".pq")
_PLAIN = (*TEXT, *EXCEL, *_STATISTICAL, *PARQUET)
SUFFIXES = (*_PLAIN, *(f"{suffix}.gz" for suffix in _PLAIN), ".zip")
# A table in one of these would otherwise be passed over in silence.
_FOREIGN = (
    ".json",
    ".jsonl",
    ".ndjson",
    ".feather",
    ".arrow",
    ".rds",
    ".bz2",
    ".xz",
    ".zst",
    ".7z",
)
_NO_DATA = re.compile(r"[._]|~\$|readme|licen[sc]e", re.IGNORECASE)

MOST_FILES = 200_000
DEEPEST_FOLDER = 10
LARGEST_EXPANSION = 500  # times its packed size, once a file unpacks to over 100 MB
_FREE_EXPANSION = 100_000_000
PIECE_ROWS = 130_000  # the grain at which a shard picks its rows


@dataclass(frozen=True)
class Raw:
    """A table as it came. `parquet` are files of one schema that hold exactly its rows."""

    origin: str
    frame: pl.LazyFrame
    parquet: list[Path] = field(default_factory=list)


@contextmanager
def reading_errors(origin: Path | str) -> Iterator[None]:
    """A damaged file is the user's to mend, whichever library trips on it."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if is_full_disk(error):
            raise full_disk() from None
        libraries = ("pyarrow", "fastexcel", "_fastexcel", "pyreadstat", "_csv")
        damage = (OSError, EOFError, zlib.error, zipfile.BadZipFile, pl.exceptions.ComputeError)
        if not isinstance(error, damage) and not type(error).__module__.startswith(libraries):
            raise
        reason = str(error).partition("\n")[0]
        raise InputError(
            f"{origin} cannot be read ({reason}). Check it, or export it again."
        ) from None


def _suffix(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def _is_data(path: PurePosixPath | Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and not _NO_DATA.match(path.name)


def table_of(name: str) -> str | None:
    table = loose(name.partition(".")[0])
    return table if table in TABLES else None


class _Unpacked(gzip.GzipFile):
    """Stops a gzip file that unpacks without end."""

    def read(self, size: int | None = -1) -> bytes:
        _check_expansion(self.tell(), self.fileobj.tell(), self.name)  # type: ignore[union-attr]
        return super().read(size)


def _check_expansion(size: int, packed: int, origin: object) -> None:
    if size > max(_FREE_EXPANSION, LARGEST_EXPANSION * packed):
        raise InputError(
            f"{origin} unpacks to over {LARGEST_EXPANSION} times its size. "
            "If it is sound, unpack it first."
        )


def _members(path: Path) -> list[str]:
    with reading_errors(path), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    _check_expansion(sum(entry.file_size for entry in entries), path.stat().st_size, path)
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path} is locked with a password. Unpack it first.")
    return sorted(entry.filename for entry in entries if _is_data(PurePosixPath(entry.filename)))


@dataclass(frozen=True)
class _Part:
    """A file, or a member of a zip file, or a sheet of a workbook."""

    path: Path
    inner: str | None = None

    @property
    def is_member(self) -> bool:
        return self.inner is not None and self.path.suffix.lower() == ".zip"

    @property
    def name(self) -> str:
        return str(self.inner) if self.is_member else self.path.name

    def __str__(self) -> str:
        return str(self.path) if self.inner is None else f"{self.path} ({self.inner})"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            zipfile.Path(self.path, self.name).open("rb")
            if self.is_member
            else self.path.open("rb") as file
        ):
            yield _Unpacked(str(self), fileobj=file) if self.name.lower().endswith(".gz") else file  # type: ignore[misc]

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        if not self.is_member and not self.name.lower().endswith(".gz"):
            yield self.path
            return
        with tempfile.TemporaryDirectory(prefix="periop-") as folder:
            path = Path(folder) / f"table{_suffix(self.name)}"
            with self.open() as packed, path.open("wb") as copy:
                shutil.copyfileobj(packed, copy)
            yield path

    def batches(self) -> Iterator[pl.DataFrame]:
        suffix = _suffix(self.name)
        if suffix == ".zip":
            raise InputError(f"{self} is a zip file inside a zip file. Unpack it first.")
        if suffix in _FOREIGN:
            raise InputError(f"periop does not read {self}. Export it as CSV or Parquet.")
        if suffix not in (*EXCEL, *_STATISTICAL, *PARQUET):
            yield from read_text(self.open, str(self))
            return
        with self.on_disk() as path:
            if suffix in EXCEL:
                if zipfile.is_zipfile(path):
                    _members(path)
                yield read_sheet(path, None if self.is_member else self.inner, str(self))
            elif suffix in PARQUET:
                yield pl.read_parquet(path, glob=False)
            else:
                yield _read_statistical(path, _STATISTICAL[suffix])


def _read_statistical(path: Path, reader: str) -> pl.DataFrame:
    """Codes become their labels where each has one: `1 = Male`, but not a lone `99 = Refused`."""
    import pyreadstat

    frame, about = getattr(pyreadstat, reader)(str(path), output_format="polars")
    for name, labels in about.variable_value_labels.items():
        values = frame[name].drop_nulls().unique().to_list()
        if values and all(value in labels for value in values):
            texts = [str(labels[value]) for value in values]
            frame = frame.with_columns(
                frame[name].replace_strict(values, texts, default=None, return_dtype=pl.String)
            )
    return frame


def _write(batches: Iterable[pl.DataFrame], path: Path) -> None:
    import pyarrow.parquet as pq

    batches = iter(batches)
    first = next(batches).to_arrow()
    with pq.ParquetWriter(path, first.schema, compression="lz4", write_statistics=False) as writer:
        writer.write_table(first, PIECE_ROWS)
        for batch in batches:
            writer.write_table(batch.to_arrow(), PIECE_ROWS)


def _read_part(part: _Part, cache: Path | None) -> Raw:
    with reading_errors(str(part)):
        if part.path.suffix.lower() in PARQUET:
            path = part.path
        elif cache is not None:
            path = cached_parquet(
                part.path,
                f"{part.inner} {_suffix(part.name)}",
                cache,
                partial(_write, part.batches()),
            )
        else:
            return Raw(str(part), pl.concat(part.batches()).lazy())
        frame = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        for name in frame.collect_schema():
            refuse_pattern(name, str(part))
    return Raw(str(part), frame, [path])


def _partitions(path: Path, root: Path) -> dict[str, Any]:
    """The columns that a partitioned export keeps in folder names, such as `site=north`."""
    from urllib.parse import unquote

    folders = (name.partition("=") for name in path.relative_to(root).parts[:-1])
    return {
        name: pl.lit(None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value), pl.String)
        for name, sign, value in folders
        if sign
    }


def _read_parts(parts: list[_Part], root: Path, cache: Path | None) -> Raw:
    if not parts:
        raise InputError(f"{root} holds no file that periop reads: {', '.join(_PLAIN)}.")
    raws = [_read_part(part, cache) for part in parts]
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
    )


def _parts(path: Path, depth: int = 0) -> list[_Part]:
    if not path.is_dir():
        is_zip = path.suffix.lower() == ".zip"
        return [_Part(path, member) for member in _members(path)] if is_zip else [_Part(path)]
    if depth > DEEPEST_FOLDER:
        raise InputError(f"{path} lies over {DEEPEST_FOLDER} folders deep in a table. Move it up.")
    parts: list[_Part] = []
    for entry in sorted(path.iterdir()):
        if _is_data(entry) or (entry.is_dir() and not entry.name.startswith((".", "_"))):
            parts += _parts(entry, depth + 1)
        if len(parts) > MOST_FILES:
            raise InputError(f"{path} has over {MOST_FILES:,} files. Join them into fewer.")
    return parts


def read_raw(path: Path, cache: Path | None) -> pl.LazyFrame:
    """One file, or a folder or zip file of parts. Text and Excel give columns of text."""
    return _read_parts(_parts(path), path, cache).frame.drop(ROW, FILE, strict=False)


def _inner_tables(path: Path) -> dict[str, list[_Part]]:
    """The tables that a workbook's sheets or a zip file's members are named after."""
    found: dict[str, list[_Part]] = {}
    if path.suffix.lower() in EXCEL:
        with reading_errors(path):
            inner = [(sheet, [sheet]) for sheet in sheet_names(path)]
    else:
        members = _members(path) if path.suffix.lower() == ".zip" else []
        inner = [(member, member.split("/")[::-1]) for member in members]
    for name, steps in inner:
        if table := next(filter(None, map(table_of, steps)), None):
            found.setdefault(table, []).append(_Part(path, name))
    return found


def find_tables(
    data: Path, cache: Path | None, encoding: str | None = None, quality: Quality | None = None
) -> dict[str, tuple[list[Path], Callable[[], Raw]]]:
    """By table: its files, and a function that reads them."""
    if not data.exists():
        raise InputError(f"{data} does not exist. Paths start at the study's folder.")
    places: dict[str, tuple[Path, list[_Part]]] = {}
    if data.is_dir():
        for entry in sorted(data.iterdir()):
            if (entry.is_dir() or _is_data(entry)) and (table := table_of(entry.name)):
                if table in places:
                    raise InputError(
                        f"Both {places[table][0]} and {entry} could be {table}. Move one away."
                    )
                sheets = _inner_tables(entry).get(table) if entry.suffix.lower() in EXCEL else None
                places[table] = entry, sheets or _parts(entry)
        for entry in sorted(data.iterdir()):
            if entry.suffix.lower() in _FOREIGN and table_of(entry.name) not in (None, *places):
                raise InputError(f"periop does not read {entry}. Export it as CSV or Parquet.")
    else:
        found = _inner_tables(data) or {"cases": _parts(data)}
        places = {table: (data, parts) for table, parts in found.items()}
    if not places.keys() & {"cases", "labs"}:
        raise InputError(
            f"{data} has no table named cases or labs, such as cases.csv. Name each file after its "
            "table, or give one file of cases as the data. For another layout, give a study that "
            "reads it, which `periop init` drafts."
        )
    return {
        table: (sorted({part.path for part in parts}), partial(_read_parts, parts, root, cache))
        for table, (root, parts) in places.items()
    }
