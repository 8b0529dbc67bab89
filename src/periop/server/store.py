"""The feed's SQLite store: versioned, private, and on disk before anything is acknowledged."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, date, datetime
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import polars as pl

from periop.core.errors import InputError
from periop.extract.records import NEVER_FOLLOWED

FORMAT_VERSION = 1
STORE_FILE = "store.sqlite"
TEST_MARK = "^TEST"  # ends the identifiers from training and debugging messages

_APPLICATION = int.from_bytes(b"peri")
_REAL = f"patient_id NOT GLOB '*{TEST_MARK}'"

Database = sqlite3.Connection


@lru_cache(maxsize=64)  # a message's results share their times
def stamp(time: date) -> str:
    """Text that sorts as the times do. An aware time must be in UTC, and a date stays a date."""
    if not isinstance(time, datetime):
        return time.isoformat()
    return time.replace(tzinfo=None).isoformat(timespec="microseconds")


def now() -> str:
    return stamp(datetime.now(UTC))


class Store:
    """One writer at a time, from any thread; readers do not wait for it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        path.chmod(0o600)  # SQLite gives its log the same mode
        self._lock = threading.Lock()
        self._writer = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        self._writer.row_factory = sqlite3.Row
        with suppress(sqlite3.DatabaseError):  # undoes a creation that a crash cut short
            self._writer.execute("PRAGMA user_version")
        if path.stat().st_size == 0:
            self._writer.executescript(
                f"BEGIN; PRAGMA application_id = {_APPLICATION};"
                f"PRAGMA user_version = {FORMAT_VERSION};"
                f"{(files('periop.server') / 'store.sql').read_text()} COMMIT;"
            )
        _check_format(self._writer, path)
        self._writer.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")

    @contextmanager
    def writing(self) -> Iterator[Database]:
        with self._lock, self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            yield self._writer

    def close(self) -> None:
        with self._lock:
            self._writer.close()


@contextmanager
def reading(path: str | Path) -> Iterator[Database]:
    """One consistent view of a store, or of the one in a server's folder."""
    file = _file(path)
    if not file.is_file():
        raise InputError(f"There is no store at {path}. `periop serve --mllp-port` makes one.")
    with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as database:
        database.row_factory = sqlite3.Row
        _check_format(database, file)
        database.execute("BEGIN")
        yield database


def _file(path: str | Path) -> Path:
    return Path(path) / STORE_FILE if Path(path).is_dir() else Path(path)


def _check_format(database: Database, path: Path) -> None:
    try:
        application, version = database.execute(
            "SELECT * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
    except sqlite3.DatabaseError as error:
        raise InputError(f"The store {path} cannot be read ({error}). Restore a backup.") from None
    if application != _APPLICATION:
        raise InputError(f"{path} is not a periop store. Move it away, or use another folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"The store {path} has format {version}, and this periop opens formats up to "
            f"{FORMAT_VERSION}. Upgrade periop."
        )


def is_store(path: object) -> bool:
    """Whether this names a store, or a server's folder that holds one."""
    file = _file(path) if isinstance(path, str | Path) else None
    return file is not None and file.suffix == ".sqlite" and file.is_file()


def _text_frame(database: Database, query: str) -> pl.DataFrame:
    cursor = database.execute(query)
    cursor.row_factory = None
    schema = {column[0]: pl.String for column in cursor.description}
    parts = iter(lambda: cursor.fetchmany(100_000), [])
    frames = (pl.DataFrame(part, schema, orient="row") for part in parts)
    return pl.concat([pl.DataFrame(schema=schema), *frames])


def feed_began(path: str | Path) -> str | None:
    """When the feed's first result was known; what lies before it is history."""
    with reading(path) as database:
        query = f'SELECT min(known_at) FROM results WHERE "order" IS NOT NULL AND {_REAL}'
        return database.execute(query).fetchone()[0]


def read_store(path: str | Path) -> dict[str, pl.DataFrame]:
    """`labs` and `patients` as an extract's raw tables, with history and without test messages.

    A feed says nothing of follow-up.
    """
    labs = f"""
        SELECT patient_id, time || iif(utc AND time GLOB '*T*', 'Z', '') AS time,
            reported || iif(utc AND reported GLOB '*T*', 'Z', '') AS reported,
            test, code, number AS value, unit, location, department
        FROM results WHERE status != 'canceled' AND {_REAL}"""
    patients = f"""
        SELECT patient_id, birth_date, sex, died,
            iif(deceased AND died IS NULL, '{NEVER_FOLLOWED}', NULL) AS followed_until
        FROM patients WHERE {_REAL}"""
    with reading(path) as database:
        return {"labs": _text_frame(database, labs), "patients": _text_frame(database, patients)}
