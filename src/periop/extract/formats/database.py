"""Tables from a database. Its URL comes from the environment, and goes into no message."""

import os
import re
import subprocess
import sys
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from periop.core.errors import InputError
from periop.extract.options import Database, ReadingOptions

# By URL scheme: the quotes around a name, and a query for the tables and views within reach.
_POSTGRESQL = (
    '""',
    "SELECT nspname::text, relname::text, pg_table_is_visible(c.oid)::int FROM pg_class c "
    "JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind IN ('r', 'v', 'm', 'p', 'f') "
    "AND nspname NOT IN ('pg_catalog', 'information_schema')",
)
_DIALECTS = {
    "postgresql": _POSTGRESQL,
    "postgres": _POSTGRESQL,
    "mysql": (
        "``",
        "SELECT table_schema, table_name, CAST(table_schema = DATABASE() AS SIGNED) AS own "
        "FROM information_schema.tables",
    ),
    "mssql": (
        "[]",
        "SELECT TABLE_SCHEMA, TABLE_NAME, "
        "CASE WHEN TABLE_SCHEMA = SCHEMA_NAME() THEN 1 ELSE 0 END AS own "
        "FROM INFORMATION_SCHEMA.TABLES",
    ),
    "oracle": (
        '""',
        "SELECT owner, object_name, CASE WHEN owner = USER THEN 1 ELSE 0 END AS own "
        "FROM all_objects WHERE object_type IN ('TABLE', 'VIEW')",
    ),
    "sqlite": (
        '""',
        "SELECT 'main' AS owner, name, 1 AS own FROM sqlite_master WHERE type IN ('table', 'view')",
    ),
}

_MYSQL_COLUMNS = (
    "SELECT table_schema, table_name, column_name, CAST(column_type AS CHAR(64)) AS kind "
    "FROM information_schema.columns WHERE table_schema NOT IN "
    "('information_schema', 'performance_schema', 'mysql', 'sys') ORDER BY ordinal_position"
)


def encrypted(url: str) -> str:
    """Unless asked, ConnectorX would send SQL Server's rows in the clear."""
    address, _, query = url.partition("?")
    settings = [each for each in query.split("&") if each]
    # ConnectorX knows only this spelling, and takes `Encrypt=yes` for no.
    asked = [each.lower() for each in settings if each.lower().startswith("encrypt=")]
    is_off = bool(asked) and asked[-1].removeprefix("encrypt=") in ("false", "no", "0")
    others = [each for each in settings if each.lower() not in asked]
    return f"{address}?{'&'.join([*others, f'encrypt={str(not is_off).lower()}'])}"


def _mysql_value(column: str, kind: str) -> str:
    """ConnectorX gives bits as bytes, and panics at dates such as 0000-00-00."""
    if kind.startswith("bit"):
        return f"CAST({column} AS SIGNED) AS {column}"
    if kind.startswith(("date", "timestamp")):
        return f"CASE WHEN MONTH({column}) > 0 AND DAY({column}) > 0 THEN {column} END AS {column}"
    return column


def _first_refusal(url: str, sql: str) -> str | None:
    """ConnectorX retries a refused login for 30 seconds, which can lock the account.

    So it first logs in from a process of its own, which is ended at the first failure that its
    connection pool logs.
    """
    script = "import connectorx; connectorx.read_sql(input(), input(), return_type='arrow')"
    with subprocess.Popen(
        [sys.executable, "-P", "-c", script],
        env=os.environ | {"RUST_LOG": "r2d2=error"},
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as trial:
        assert trial.stdin and trial.stderr
        try:
            print(url, sql, sep="\n", file=trial.stdin, flush=True)
            return next(
                (line.partition("]")[2].strip() for line in trial.stderr if "ERROR r2d2]" in line),
                None,
            )
        finally:
            trial.kill()


class _Connection:
    """Sends only queries of its own making: a study names tables, and its SQL runs in DuckDB."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._variable = variable = database.url_variable
        if not (url := os.environ.get(variable, "").strip()):
            raise InputError(f"Set the environment variable {variable} to the database's URL.")
        scheme, _, rest = url.partition("://")
        self._scheme = scheme.partition("+")[0].lower()  # SQLAlchemy's URLs also name a driver
        if self._scheme not in _DIALECTS or not rest:
            raise InputError(
                f"The URL in {variable} must start with one of: {'://, '.join(_DIALECTS)}://"
            )
        self._url = f"{self._scheme}://{rest}"
        if self._scheme == "mssql":
            self._url = encrypted(self._url)
        if self._scheme == "sqlite" and not Path(unquote(rest)).is_file():
            raise InputError(f"The URL in {variable} names no file. Write sqlite:///full/path.db")
        self._quotes, listing = _DIALECTS[self._scheme]
        if self._scheme != "sqlite" and (refusal := _first_refusal(self._url, listing)):
            raise self._unreadable(refusal)
        self._tables = self._query(listing).rows()

    def _query(self, sql: str) -> pl.DataFrame:
        os.environ.setdefault("RUST_LOG", "off")  # its log would show parts of the URL
        import connectorx

        try:
            return pl.DataFrame(connectorx.read_sql(self._url, sql, return_type="arrow"))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # it panics at a column type that it does not know
            raise self._unreadable(str(error)) from None

    def _unreadable(self, reason: str) -> InputError:
        reason = reason.replace(self._url, "the URL")
        secrets = re.split(r"[:@/?&=]", self._url.partition("://")[2])
        for secret in sorted(secrets, key=len, reverse=True):
            for spelling in filter(None, (secret, unquote(secret))):
                reason = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", reason)
        if self._scheme == "mssql" and re.search("certificate|tls|ssl", reason, re.IGNORECASE):
            reason += (
                " The connection is encrypted, so this computer must trust the server's "
                "certificate. To skip that check, add ?trust_server_certificate=true to the URL."
            )
        return InputError(f"The database in {self._variable} could not be read: {reason}")

    def _quoted(self, name: str) -> str:
        opening, closing = self._quotes[0], self._quotes[1]
        return opening + name.replace(closing, closing * 2) + closing

    def fetch(self, table: str) -> pl.DataFrame | None:
        """The table that the study gives for this name, else the one so named; None if neither."""
        wanted = self._database.tables.get(table, table)
        matches = [
            (schema, name)
            for schema, name, is_own in self._tables
            if wanted.casefold() == f"{schema}.{name}".casefold()
            or (is_own and wanted.casefold() == name.casefold())
        ]
        if not matches and table in self._database.tables:
            raise InputError(
                f"The database in {self._variable} has no table '{wanted}' that you may read."
            )
        if not matches:
            return None
        schema, name = min(matches, key=lambda match: match[1] != wanted.rpartition(".")[2])
        place = f"{self._quoted(schema)}.{self._quoted(name)}"
        if self._scheme != "mysql":
            return self._query(f"SELECT * FROM {place}")
        kinds = {column: kind for *own, column, kind in self._columns if own == [schema, name]}
        values = (_mysql_value(self._quoted(column), kind) for column, kind in kinds.items())
        rows = self._query(f"SELECT {', '.join(values) or '*'} FROM {place}")
        return rows.cast({column: pl.Boolean for column in kinds if kinds[column] == "bit(1)"})

    @cached_property
    def _columns(self) -> list[tuple[str, ...]]:
        return self._query(_MYSQL_COLUMNS).cast(pl.String).rows()


def fetch_tables(options: ReadingOptions, names: Iterable[str]) -> dict[str, pl.DataFrame]:
    """Those of the named tables that the study's database has."""
    connection = _Connection(options.data)
    fetched = {name: connection.fetch(name) for name in dict.fromkeys(names)}
    return {name: frame for name, frame in fetched.items() if frame is not None}
