"""Content hashes, and Parquet copies of files that are slow to read."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import polars as pl

import periop

_LAYOUT = 3  # raise it when a file would be read differently


@lru_cache(maxsize=65536)
def _digest(path: Path, *_state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_file(path: Path) -> str:
    status = path.stat()
    return _digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def hash_frame(frame: pl.DataFrame) -> str:
    """The same whatever the row order, within one version of Polars."""
    digest = hashlib.sha256(str(frame.schema).encode())
    if frame.width:
        text = frame.with_columns(pl.col(pl.Categorical).cast(pl.String))
        digest.update(text.hash_rows().sort().to_numpy().tobytes())
    return digest.hexdigest()


def cached_parquet(source: Path, part: str, cache: Path, write: Callable[[Path], None]) -> Path:
    """The file that `write` makes of one `part` of `source`; made once for each content."""
    key = f"{periop.__version__} {_LAYOUT} {hash_file(source)} {part}"
    target = cache / f"read-{hashlib.sha256(key.encode()).hexdigest()[:32]}.parquet"
    if not target.exists():
        handle, name = tempfile.mkstemp(suffix=".partial", dir=cache)  # readable by its owner alone
        os.close(handle)
        try:
            write(Path(name))
            Path(name).chmod(0o600)
            Path(name).replace(target)
        finally:
            Path(name).unlink(missing_ok=True)
    return target
