"""Finished work kept in a study's cache, as Parquet and JSON: a cache can run no code."""

import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

_CHECKSUMS = "checksums.json"


def cache_folder(study_folder: Path | None) -> Path | None:
    """The study's private, git-ignored cache; None where its folder cannot be written."""
    if study_folder is None or not os.access(study_folder, os.W_OK):
        return None
    folder = study_folder / ".periop-cache"
    if folder.exists() and not os.access(folder, os.W_OK):
        return None  # a colleague's
    folder.mkdir(mode=0o700, exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


@cache
def _code_state() -> str:
    package = Path(__file__).parents[1]
    files = sorted(p for p in package.rglob("*.*") if "__pycache__" not in p.parts)
    libraries = [version(name) for name in ("polars", "duckdb", "lightgbm", "scikit-learn")]
    return repr([(path.name, path.stat().st_mtime_ns) for path in files] + libraries)


def cache_key(*inputs: Any) -> str:
    """Changes with the inputs and with periop itself."""
    text = json.dumps([_code_state(), inputs], default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def checksum(path: Path) -> int:
    """Tells a file that was cut short or damaged, as by a power cut, from the one written."""
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value


def _checksums(folder: Path) -> dict[str, int]:
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != _CHECKSUMS)
    return {path.relative_to(folder).as_posix(): checksum(path) for path in files}


def is_cached(folder: Path) -> bool:
    """Whether `folder` is as `caching` left it. If damaged it is deleted, to be made again."""
    if not folder.is_dir():
        return False
    with suppress(OSError, ValueError):
        if json.loads((folder / _CHECKSUMS).read_text()).items() <= _checksums(folder).items():
            return True
    shutil.rmtree(folder, ignore_errors=True)
    return False


@contextmanager
def caching(folder: Path) -> Iterator[Path]:
    """Yield a private draft that becomes `folder`, unless another job got there first."""
    folder.parent.mkdir(mode=0o700, exist_ok=True)
    draft = Path(tempfile.mkdtemp(suffix=".partial", dir=folder.parent))
    try:
        yield draft
        (draft / _CHECKSUMS).write_text(json.dumps(_checksums(draft)))
        with suppress(OSError):
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_frames(folder: Path, frames: Mapping[str, pl.DataFrame], notes: Any) -> None:
    for number, frame in enumerate(frames.values()):
        frame.write_parquet(folder / f"{number}.parquet", compression="lz4", statistics=False)
    (folder / "index.json").write_text(json.dumps({"frames": list(frames), "notes": notes}))


def read_frames(folder: Path) -> tuple[dict[str, pl.DataFrame], Any]:
    index = json.loads((folder / "index.json").read_text())
    frames = {
        name: pl.read_parquet(folder / f"{number}.parquet", glob=False)
        for number, name in enumerate(index["frames"])
    }
    return frames, index["notes"]
