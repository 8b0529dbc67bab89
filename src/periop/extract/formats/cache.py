"""Content hashes, and Parquet copies of files that are slow to read."""

import atexit
import hashlib
import json
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import polars as pl

import periop
from periop.core.cache import checksum
from periop.extract.quality import Action

_LAYOUT = 4  # raise it when a file would be read differently
_VERSION = f"{periop.__version__} {_LAYOUT}"
_MOVED_SECONDS = 86_400  # a file that is gone may only have moved, so its copy waits this long

# What a reader did to a file's rows: the column, what is wrong, what was done, how many rows.
Note = tuple[str, str, Action, int]

_jobs: dict[Path, Any] = {}  # by cache, the lock that tells other processes that this one uses it


@lru_cache(maxsize=65536)
def _digest(path: Path, *_state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _touched(path: Path) -> list[int]:
    status = path.stat()
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def hash_file(path: Path) -> str:
    return _digest(path, *_touched(path))


def hash_frame(frame: pl.DataFrame) -> str:
    """The same whatever the row order, within one version of Polars."""
    digest = hashlib.sha256(str(frame.schema).encode())
    if frame.width:
        text = frame.with_columns(pl.col(pl.Categorical).cast(pl.String))
        digest.update(text.hash_rows().sort().to_numpy().tobytes())
    return digest.hexdigest()


@contextmanager
def _replacing(target: Path) -> Iterator[Path]:
    handle, name = tempfile.mkstemp(suffix=".partial", dir=target.parent)
    os.close(handle)
    try:
        yield Path(name)
        Path(name).chmod(0o600)
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)


def _record(copy: Path) -> dict[str, Any]:
    """What is written beside a copy; nothing if that is lost, damaged or another version's."""
    with suppress(OSError, ValueError):
        digest, _, text = copy.with_suffix(".about").read_text().partition(" ")
        if digest == _short_hash(_VERSION + text):
            return dict(json.loads(text))
    return {}


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def cached_parquet(
    sources: Sequence[Path], part: str, cache: Path, write: Callable[[Path], list[Note]]
) -> tuple[Path, list[Note]]:
    """The file that `write` makes of one `part` of `sources`, and its notes.

    It is made once for each content, and again if the copy is damaged.
    """
    states = {str(path.absolute()): (hash_file(path), _touched(path)) for path in sources}
    key = repr((_VERSION, [digest for digest, _ in states.values()], part))
    copy = cache / f"read-{_short_hash(key)}.parquet"
    record = _record(copy)
    if not (record and copy.is_file() and checksum(copy) == record["checksum"]):
        with _replacing(copy) as draft:
            record = {"notes": write(draft), "checksum": checksum(draft)}
    # Written on every use, so that it says where the files are now, and when they were last read.
    text = json.dumps(record | {"sources": states})
    with _replacing(copy.with_suffix(".about")) as draft:
        draft.write_text(f"{_short_hash(_VERSION + text)} {text}")
    return copy, [tuple(note) for note in record["notes"]]


def delete_stale_copies(cache: Path | None) -> None:
    """Call before reading. It waits for a later job if another is running, which may need them."""
    if cache is None:
        return
    from filelock import FileLock

    # Where a file system has no locks, nothing is deleted.
    with suppress(OSError, NotImplementedError), FileLock(cache / "jobs.lock", mode=0o600):
        if cache not in _jobs or not Path(_jobs[cache].lock_file).exists():
            lock = FileLock(cache / f"job-{uuid.uuid4().hex}.lock", mode=0o600, thread_local=False)
            lock.acquire()
            atexit.register(_leave, lock)
            _jobs[cache] = lock
        others = set(cache.glob("job-*.lock")) - {Path(_jobs[cache].lock_file)}
        if not any(map(_is_running, others)):
            for copy in filter(_is_stale, list(cache.glob("read-*.parquet"))):
                copy.unlink()
                copy.with_suffix(".about").unlink(missing_ok=True)


def _leave(lock: Any) -> None:
    lock.release()
    with suppress(OSError):
        Path(lock.lock_file).unlink()


def _is_running(job: Path) -> bool:
    from filelock import FileLock, Timeout

    try:
        FileLock(job, blocking=False).acquire().lock.release()
    except Timeout:
        return True
    job.unlink(missing_ok=True)
    return False


def _is_stale(copy: Path) -> bool:
    if not (record := _record(copy)):
        return True
    try:
        # Other studies' files are hashed only if they were touched since.
        return any(
            _touched(Path(name)) != touched and hash_file(Path(name)) != digest
            for name, (digest, touched) in record["sources"].items()
        )
    except OSError:
        return time.time() - copy.with_suffix(".about").stat().st_mtime > _MOVED_SECONDS
