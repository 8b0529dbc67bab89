"""A source file: SELECT statements under `-- table:` lines, and `-- input:` lines for its files."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

from periop.core.decoding import decode
from periop.core.errors import InputError, suggestion
from periop.core.plugins import Registry
from periop.extract.options import ReadingOptions
from periop.extract.records import TABLES, Calendar
from periop.extract.sources.lookups import lookups_in

FOLDER = Path(__file__).parent
LARGEST_SOURCE_BYTES = 1_000_000

_TABLE = re.compile(r"^--[ \t]*table:(.*)$", re.MULTILINE | re.IGNORECASE)
_INPUT = re.compile(r"^--[ \t]*input:(.*)$", re.MULTILINE | re.IGNORECASE)
_DATES = re.compile(r"^--[ \t]*dates:(.*)$", re.MULTILINE | re.IGNORECASE)
_INPUT_PARTS = re.compile(r"(\w+)( +optional)? *(?:=([^()]+))?(?:\(([\w, ]*)\))?")


@dataclass(frozen=True)
class Select:
    sql: str
    optional: bool = False  # left out when an input is absent or it finds no rows


@dataclass(frozen=True)
class Input:
    patterns: tuple[str, ...]
    optional: bool = False  # an empty table when absent
    columns: tuple[str, ...] = ()  # filled with NULL when absent


@dataclass(frozen=True)
class Script:
    name: str
    tables: dict[str, list[Select]]  # several SELECTs for one table are stacked
    inputs: dict[str, Input]
    calendar: Calendar = "real"

    def input(self, name: str) -> Input:
        return self.inputs.get(name, Input((name,)))

    @property
    def sql(self) -> str:
        return "\n".join(select.sql for selects in self.tables.values() for select in selects)


def _adopted(name: str, given: Any) -> Path | str:
    if not isinstance(given, str) and not given.is_file():
        raise TypeError("it must be SQL text, or the Path of an SQL file")
    return given


SOURCES: Registry[Path | str] = Registry(
    "source", {path.stem: path for path in FOLDER.glob("*.sql")}, _adopted
)


def load_script(options: ReadingOptions) -> Script:
    """The study's source, with the study's own `source_tables` in place of its tables."""
    name = Path(options.source).name if options.source else "source_tables"
    text = _text(options.source) if options.source else ""
    tables: dict[str, list[Select]] = defaultdict(list)
    _, *sections = _TABLE.split(text)
    for heading, sql in zip(sections[::2], sections[1::2], strict=True):
        if not (match := re.fullmatch(r"(\w+)( +optional)?", heading.strip().lower())):
            raise InputError(f"{name}: write `-- table: NAME`, not `-- table:{heading[:60]}`.")
        tables[match[1]].append(Select(sql, bool(match[2])))
    if not options.source:  # the study's other tables are read as they lie
        tables |= {table: [Select(f"FROM {table}", optional=True)] for table in TABLES}
    for table, sql in options.source_tables.items():
        if not re.fullmatch(r"\w+", table):
            raise InputError(f"source_tables: '{table}' is not a name. {suggestion(table, TABLES)}")
        tables[table.lower()] = [Select(sql)]
    if not set(tables) & set(TABLES):
        raise InputError(
            f"{name} defines none of periop's tables. Put a line such as `-- table: cases` above "
            f"each SELECT. The tables are: {', '.join(TABLES)}."
        )
    all_sql = "\n".join([text, *options.source_tables.values()])
    for table, sql in lookups_in(all_sql, options).items():
        tables.setdefault(table, [Select(sql)])
    inputs = {}
    for line in _INPUT.findall(text):
        if not (match := _INPUT_PARTS.fullmatch(line.strip())):
            raise InputError(f"{name}: write `-- input: NAME = FILE`, not `-- input:{line[:60]}`.")
        inputs[match[1].lower()] = Input(
            _items(match[3] or match[1]), bool(match[2]), _items(match[4])
        )
    dates = _DATES.search(text)
    if (calendar := dates[1].strip().lower() if dates else "real") not in get_args(Calendar):
        raise InputError(f"{name}: after `-- dates:` write {' or '.join(get_args(Calendar))}.")
    return Script(name, dict(tables), inputs, cast(Calendar, calendar))


def _items(text: str | None) -> tuple[str, ...]:
    return tuple(item.strip() for item in (text or "").split(",") if item.strip())


def _text(source: str) -> str:
    if not source.lower().endswith(".sql"):
        if (found := SOURCES.get(source)) is None:
            raise InputError(
                f"source: '{source}' is neither built in nor the path of a .sql file. "
                + suggestion(source, SOURCES.names())
            )
        return found if isinstance(found, str) else found.read_text(encoding="utf-8")
    path = Path(source)
    if not path.is_file() or path.stat().st_size > LARGEST_SOURCE_BYTES:
        raise InputError(f"source: {path} must be an SQL file of at most 1 MB.")
    return decode(path.read_bytes())
