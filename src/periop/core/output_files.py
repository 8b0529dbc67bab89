"""Outputs written whole or not at all, and never over other files unasked."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

import polars as pl

from periop.core.errors import InputError, full_disk, is_full_disk

_MARKER = ".periop"
_CLUTTER = re.compile(r"(^|/)(\.periop|\.DS_Store$|Thumbs\.db$)")
_TABLE_SUFFIXES = (".csv", ".parquet")
# What a spreadsheet would run. A bare sign or a signed number is only a value.
_FORMULA = r"^\s*[=@]|^[\t\r]|^\s*[+\-]"
_HARMLESS = r"^[+\-]+$|^[+\-][0-9.]+([eE][+\-]?[0-9]+)?$"


@contextmanager
def whole_folder(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    with _staging(target) as stage:
        _check_folder(target, overwrite)
        draft = stage / "new"
        draft.mkdir()
        yield draft
        lines = ["Made by periop, which may replace these with --overwrite:", *_contents(draft)]
        (draft / _MARKER).write_text("\n".join(lines) + "\n", encoding="utf-8")
        _check_folder(target, overwrite)
        try:
            if target.exists():
                target.rename(stage / "old")
            draft.rename(target)
        finally:
            if (stage / "old").exists() and not target.exists():  # stopped between the two
                (stage / "old").rename(target)


@contextmanager
def whole_file(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a path with the same name that becomes `path` if the block succeeds."""
    target = Path(path).expanduser().resolve()
    with _staging(target) as stage:
        if target.is_dir():
            raise InputError(f"{target} is a folder. Name a file to write.")
        if target.exists() and not overwrite:
            raise InputError(f"{target} exists. Choose another name, or add --overwrite.")
        yield stage / target.name
        (stage / target.name).replace(target)


def _check_folder(target: Path, overwrite: bool) -> None:
    if target.is_dir() and Path.cwd().is_relative_to(target):
        raise InputError(f"{target} holds the current folder. Name a new folder to write.")
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    if not (target / _MARKER).exists():
        raise InputError(f"{target} exists and was not made by periop. Choose another name.")
    if not overwrite:
        raise InputError(f"{target} exists. Choose another name, or add --overwrite.")
    made = set((target / _MARKER).read_text(encoding="utf-8").splitlines())
    if added := [name for name in _contents(target) if name not in made]:
        raise InputError(
            f"{target / added[0]} was put there after periop made the folder, and would be lost. "
            "Move it out, or choose another name."
        )


def _contents(folder: Path) -> list[str]:
    """Its files, but for the marker, caches and what file browsers leave behind."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in names if not _CLUTTER.search(name))


@contextmanager
def _staging(target: Path) -> Iterator[Path]:
    """A private folder beside the target, held by one process at a time."""
    from filelock import FileLock, Timeout

    stage = target.parent / f".{target.name}.partial"
    lock = target.parent / f".{target.name}.lock"
    target.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        try:
            cleanup.enter_context(FileLock(lock, blocking=False))
        except Timeout:
            raise InputError(f"Another job is writing {target}. Choose another name.") from None
        cleanup.callback(lock.unlink, missing_ok=True)
        cleanup.callback(shutil.rmtree, stage, ignore_errors=True)
        shutil.rmtree(stage, ignore_errors=True)  # left by a job that was killed
        stage.mkdir(mode=0o700)
        try:
            yield stage
        except Exception as error:
            if is_full_disk(error):
                raise full_disk() from None
            raise


@contextmanager
def table_output(
    path: str | Path | None, overwrite: bool
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Claim a table's file before the work starts, and yield its writer; None writes nothing."""
    if path is None:
        yield lambda frame: None
        return
    with table_file(path, overwrite) as draft:
        yield partial(write_table, path=draft)


@contextmanager
def table_file(path: str | Path, overwrite: bool) -> Iterator[Path]:
    """As `whole_file`, for a table."""
    if Path(path).suffix.lower() not in _TABLE_SUFFIXES:
        raise InputError(f"{path}: end the output's name with .csv or .parquet.")
    with whole_file(path, overwrite) as draft:
        draft.touch(mode=0o600)  # its rows are patients
        yield draft


def write_table(frame: pl.DataFrame, path: str | Path) -> None:
    """Write Parquet, or CSV in which no text can run as a spreadsheet formula."""
    if Path(path).suffix.lower() == ".parquet":
        frame.write_parquet(path)
    else:
        _write_csv(frame, path, header=True)


def write_table_parts(parts: Iterable[pl.DataFrame], path: Path) -> tuple[int, int]:
    """As `write_table`, holding one part at a time. Returns the rows and columns written."""
    import pyarrow.parquet as pq

    height, writer = 0, None
    with path.open("wb") as file, ExitStack() as closing:
        for part in parts:
            if path.suffix.lower() == ".csv":
                _write_csv(part, file, header=not height)
            else:
                columns = part.to_arrow()
                writer = writer or closing.enter_context(
                    pq.ParquetWriter(file, columns.schema, compression="zstd")
                )
                writer.write_table(columns)
            height += part.height
    return height, part.width


def _write_csv(frame: pl.DataFrame, target: str | Path | IO[bytes], header: bool) -> None:
    text = [
        name for name, kind in frame.schema.items() if kind in (pl.String, pl.Categorical, pl.Enum)
    ]
    safe = frame.with_columns(_as_text(frame[name].cast(pl.String)) for name in text)
    safe.columns = _as_text(pl.Series(frame.columns, dtype=pl.String)).to_list()
    safe.write_csv(target, include_header=header, datetime_format="%Y-%m-%d %H:%M:%S%.f")


def _as_text(cells: pl.Series) -> pl.Series:
    formula = (cells.str.contains(_FORMULA) & ~cells.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + cells).zip_with(formula, cells).alias(cells.name) if formula.any() else cells
