"""One file, member of a zip file or sheet of a workbook, whatever its format."""

import gzip
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

import polars as pl

from periop.core.errors import InputError, full_disk, is_full_disk
from periop.extract.formats.cache import Note
from periop.extract.formats.statistical import READERS, read_statistical
from periop.extract.formats.text import read_text, text_columns
from periop.extract.formats.workbooks import read_sheet, sheet_names, sheet_widths

TEXT = (".csv", ".tsv", ".tab", ".psv", ".txt")
EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
PLAIN = (*TEXT, *EXCEL, *READERS, *PARQUET)
SUFFIXES = (*PLAIN, *(f"{suffix}.gz" for suffix in PLAIN), ".zip")
# Formats that hold tables, and that periop does not read.
FOREIGN = (
    ".json", ".jsonl", ".ndjson", ".feather", ".arrow", ".rds", ".rdata", ".rda", ".dbf", ".por",
    ".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz",
)  # fmt: skip
_NO_DATA = re.compile(r"[._]|~\$|read[ _-]?me|licen[sc]e", re.IGNORECASE)

LARGEST_EXPANSION = 500  # times its packed size, once a file unpacks to over 100 MB
_FREE_EXPANSION = 100_000_000


@contextmanager
def reading_errors(origin: Path | str) -> Iterator[None]:
    """A damaged file is the user's to fix, whichever library trips on it."""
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


def suffix_of(name: str) -> str:
    return PurePosixPath(name.lower().removesuffix(".gz")).suffix


def is_hidden(name: str) -> bool:
    """Whether it is a README, a license, or something that a program or the user has put aside."""
    return bool(_NO_DATA.match(name))


def is_data(name: str) -> bool:
    return name.lower().endswith(SUFFIXES) and not is_hidden(name)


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


def members(path: Path) -> list[str]:
    """The files in a zip file, but for hidden ones."""
    with reading_errors(path), zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
    _check_expansion(sum(entry.file_size for entry in entries), path.stat().st_size, path)
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path} is locked with a password. Unpack it first.")
    names = (entry.filename for entry in entries if not entry.is_dir())
    return sorted(name for name in names if not is_hidden(PurePosixPath(name).name))


@dataclass(frozen=True)
class InputFile:
    """A file or a member of a zip file; or one sheet of either."""

    path: Path
    member: str | None = None
    sheet: str | None = None

    @property
    def name(self) -> str:
        return self.member or self.path.name

    @property
    def suffix(self) -> str:
        return suffix_of(self.name)

    @property
    def is_packed(self) -> bool:
        return self.member is not None or self.name.lower().endswith(".gz")

    @property
    def within(self) -> str:
        """What to write after the file's name."""
        return "".join(f" ({inner})" for inner in (self.member, self.sheet) if inner is not None)

    def __str__(self) -> str:
        return f"{self.path}{self.within}"

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (zipfile.Path(self.path, self.member) if self.member else self.path).open(
            "rb"
        ) as file:
            yield _Unpacked(str(self), fileobj=file) if self.name.lower().endswith(".gz") else file  # type: ignore[misc]

    @contextmanager
    def on_disk(self) -> Iterator[Path]:
        with reading_errors(str(self)), ExitStack() as cleanup:
            path = self.path
            if self.is_packed:
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="periop-"))
                path = Path(folder) / f"table{self.suffix}"
                with self.open() as packed, path.open("wb") as copy:
                    shutil.copyfileobj(packed, copy)
            if self.suffix in EXCEL and zipfile.is_zipfile(path):
                members(path)  # which refuses one that unpacks without end
            yield path

    def sheets(self) -> list[str]:
        with self.on_disk() as path:
            return sheet_names(path)

    def sheet_widths(self, sheets: list[str]) -> list[int]:
        with self.on_disk() as path:
            return sheet_widths(path, sheets)

    def columns(self, encoding: str | None) -> list[str]:
        """Its header, read cheaply where that is possible; none if it holds no table."""
        with suppress(InputError), reading_errors(str(self)):
            if self.suffix in TEXT:
                return text_columns(self.open, str(self), encoding)
            if self.suffix in PARQUET and not self.is_packed:
                return list(pl.read_parquet_schema(self.path))
            return next(self.batches(encoding, [])).columns
        return []

    def batches(self, encoding: str | None, notes: list[Note]) -> Iterator[pl.DataFrame]:
        """Its rows. What was done to them on the way is added to `notes`."""
        if self.suffix == ".zip":
            raise InputError(f"{self} is a zip file inside a zip file. Unpack it first.")
        if self.suffix in FOREIGN:
            raise InputError(f"periop does not read {self}. Export it as CSV or Parquet.")
        if self.suffix not in (*EXCEL, *READERS, *PARQUET):
            yield from read_text(self.open, str(self), encoding, notes)
            return
        with self.on_disk() as path:
            if self.suffix in EXCEL:
                frame = read_sheet(path, self.sheet, str(self))
            elif self.suffix in PARQUET:
                frame = pl.read_parquet(path, glob=False)
            else:
                frame = read_statistical(path, str(self), encoding, notes)
        yield frame
