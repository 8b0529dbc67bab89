"""The columns of each table, and how names in files and studies find them."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from periop.core.errors import InputError, suggestion
from periop.core.problems import Problem, ProblemError, collected, raise_all
from periop.extract.records import TABLES
from periop.extract.terms.meanings import meanings

# Added by the readers, so that a message can point into the file.
ROW, FILE = "__row", "__file"
UNNAMED = "unnamed_column_"

# Before a column's name: its values as the file coded them, which conditions may ask for.
CODED = "__coded_"
_NOT_MEASURED = ("caseid", "patientid", "encounterid", "indexlevel0")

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
    """Whether the table has a column for each test or signal."""
    return table in ("labs", "vitals") and not {NAME[table], "value"} & set(columns)


def matched_names(
    table: str, columns: list[str], renames: Mapping[str, str], origin: str, *, new_data: bool
) -> dict[str, str]:
    """Name in the file: name in periop, for the columns that are periop's own or are renamed.

    `new_data` is data for a saved model, which need not have every column that the study renamed.
    """
    names: dict[str, str] = {}
    problems: list[Problem] = []
    for new, old in renames.items():
        if not new_data or find_column(old, columns):
            with collected(problems, table, new):
                names[resolve_column(old, columns, origin)] = CANONICAL[table].get(loose(new), new)
    candidates: dict[str, list[str]] = {}
    for column in columns:
        name = CANONICAL[table].get(loose(column))
        if name and column not in names and name not in names.values():
            candidates.setdefault(name, []).append(column)
    for name, free in candidates.items():
        if len(free) > 1 and name not in free:
            issue = f"{origin}: both '{free[0]}' and '{free[1]}' could be {name}."
            setting = f"columns: {{{table}: {{{name}: '{free[0]}'}}}}"
            problems.append(Problem(table, name, issue, fix="Rename one.", setting=setting))
        names[name if name in free else free[0]] = name
    raise_all(problems)
    by_spelling = {loose(column): column for column in columns if column not in names}
    for synonym, name in _SYNONYMS[table].items():
        if synonym in by_spelling and name not in names.values():
            names[by_spelling[synonym]] = name
    return names


def refuse_absent(table: str, absent: list[str], columns: list[str], origin: str) -> None:
    if absent:
        listed = " or ".join(f"'{name}'" for name in absent)
        issue = f"{origin} has no column {listed}; it has: {', '.join(visible(columns)[:30])}."
        setting = f"columns: {{{table}: {{{', '.join(f'{name}: ITS_NAME' for name in absent)}}}}}"
        raise ProblemError(
            Problem(table, absent[0], issue, fix="Rename the column.", setting=setting)
        )


def canonical_names(
    table: str, columns: list[str], renames: Mapping[str, str], origin: str, *, new_data: bool
) -> dict[str, str]:
    """As `matched_names`, with every other column of cases and of a wide table.

    It stops if a required column is not there.
    """
    names = matched_names(table, columns, renames, origin, new_data=new_data)
    required = list(REQUIRED[table])
    if wide := is_wide(table, names.values()):
        required = [name for name in required if name not in (NAME[table], "value")]
    elif table == "vitals":
        required += ["signal", "value"]
    refuse_absent(table, [name for name in required if name not in names.values()], columns, origin)
    taken = {name.casefold() for name in names.values()}
    for column in visible(columns):
        is_measured = wide and loose(column) not in _NOT_MEASURED and not column.startswith(UNNAMED)
        if column not in names and (table == "cases" or is_measured):
            names[column] = f"{column}_original" if column.casefold() in taken else column
    if table in ("cases", "patients"):
        names |= {CODED + old: CODED + new for old, new in names.items()}
    names |= {ROW: ROW, FILE: FILE}
    for name in (*names, *names.values()):
        refuse_pattern(name, origin)
    return {column: names[column] for column in columns if column in names}
