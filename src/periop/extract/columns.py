"""The columns of each table, and how names in files and studies find them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from periop.errors import OR_IN_STUDY, InputError, suggestion
from periop.extract.records import TABLES
from periop.extract.terms.meanings import meanings

# Added by the readers, so that a message can point into the file.
ROW, FILE = "__row", "__file"
UNNAMED = "unnamed_column_"

# Before a column's name: its values as the file coded them, which conditions may ask for.
CODED = "__coded_"

REQUIRED = {
    table: tuple(name for name, meaning in meanings(table).items() if meaning.required)
    for table in TABLES
}
OPTIONAL = {
    table: tuple(
        name
        for name, meaning in meanings(table).items()
        if not meaning.required and meaning.kind != "measure"
    )
    for table in TABLES
}
KEY = {table: required[0] for table, required in REQUIRED.items() if required}
NAME = {"labs": "test", "vitals": "signal", "drugs": "drug", "events": "event"}


@lru_cache(maxsize=65536)
def snake_case(name: str) -> str:
    """Lower snake case that keeps `Neutrophils %` apart from `Neutrophils #`."""
    text = unicodedata.normalize("NFKC", name).casefold()
    text = text.replace("%", " pct ").replace("#", " count ")
    return re.sub(r"[\W_]+", "_", text).strip("_")


@lru_cache(maxsize=65536)
def loose(name: str) -> str:
    """What is left of a name without letter case, spaces and punctuation."""
    return snake_case(name).replace("_", "")


CANONICAL = {
    table: {loose(name): name for name in REQUIRED[table] + OPTIONAL[table]} for table in TABLES
}
_SYNONYMS = {
    table: {loose(other): name for name, own in meanings(table).items() for other in own.synonyms}
    for table in TABLES
}


def visible(columns: Iterable[str]) -> list[str]:
    """The columns that a user would know, without those that the readers add."""
    return [name for name in columns if name not in (ROW, FILE) and not name.startswith(CODED)]


def find_column(name: str, columns: Iterable[str]) -> str | None:
    """The one column that `name` means: exactly, else in any letter case, else loosely."""
    columns = list(columns)
    if name in columns:
        return name
    for fold in (str.casefold, loose):
        if len(matches := [column for column in columns if fold(column) == fold(name)]) == 1:
            return matches[0]
    return None


def resolve_column(name: str, columns: Iterable[str], table: str = "cases") -> str:
    """As `find_column`, but a name that means no column is an error."""
    columns = visible(columns)
    if (found := find_column(name, columns)) is None:
        raise InputError(f"{table} has no column '{name}'. {suggestion(name, columns)}")
    return found


def refuse_pattern(name: str, origin: str) -> None:
    """Polars takes these names for patterns, and would pick other columns or none."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        raise InputError(f"{origin}: the name '{name}' reads as a pattern. Rename it.")


def is_wide(table: str, columns: Iterable[str]) -> bool:
    return table == "vitals" and not {"signal", "value"} & set(columns)


def canonical_names(
    table: str, columns: list[str], renames: Mapping[str, str], origin: str, *, new_data: bool
) -> dict[str, str]:
    """Name in the file: name in periop, for the columns that periop uses.

    `new_data` is data for a saved model, which need not have every column that the study renamed.
    """
    names: dict[str, str] = {}
    for new, old in renames.items():
        if not new_data or find_column(old, columns):
            names[resolve_column(old, columns, origin)] = CANONICAL[table].get(loose(new), new)
    candidates: dict[str, list[str]] = {}
    for column in columns:
        name = CANONICAL[table].get(loose(column))
        if name and column not in names and name not in names.values():
            candidates.setdefault(name, []).append(column)
    for name, free in candidates.items():
        if len(free) > 1 and name not in free:
            raise InputError(
                f"{origin}: both '{free[0]}' and '{free[1]}' could be {name}. Rename one."
            )
        names[name if name in free else free[0]] = name
    for synonym, name in _SYNONYMS[table].items():
        found = next((c for c in columns if loose(c) == synonym and c not in names), None)
        if found and name not in names.values():
            names[found] = name

    wide = is_wide(table, names.values())
    for name in REQUIRED[table] + (("signal", "value") if table == "vitals" and not wide else ()):
        if name not in names.values():
            shown = ", ".join(column for column in columns[:30] if column not in (ROW, FILE))
            raise InputError(
                f"{origin} has no column '{name}'; it has: {shown}. Rename the column. "
                f"{OR_IN_STUDY} say which it is: columns: {{{table}: {{{name}: ITS_NAME}}}}"
            )
    taken = {name.casefold() for name in names.values()}
    for column in columns:
        is_signal = wide and loose(column) not in ("patientid", "encounterid", "indexlevel0")
        is_signal &= not column.startswith(UNNAMED)
        if column not in names and (table == "cases" or is_signal or column in (ROW, FILE)):
            names[column] = f"{column}_original" if column.casefold() in taken else column
    for name in (*names, *names.values()):
        refuse_pattern(name, origin)
    return {column: names[column] for column in columns if column in names}
