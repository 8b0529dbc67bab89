"""What periop knows, for any source's SQL to use: small tables, and the function `periop.died`."""

import re
from collections.abc import Callable
from importlib.resources import files

from periop.extract.options import ReadingOptions
from periop.extract.terms.dispositions import died_in_sql
from periop.extract.terms.terminology import built_in_terms

_BLOOD_GAS_SATURATION = "2708-6"  # a monitor's reading only where its record says so


def _study(options: ReadingOptions) -> str:
    day = f"'{options.followed_until}'" if options.followed_until else "NULL"
    return f"SELECT {day}::DATE AS followed_until"


def _signals(options: ReadingOptions) -> str:
    rows = ", ".join(
        f"('{code}', '{name}')"
        for name, term in built_in_terms("vitals").items()
        for code in term.loinc
        if code != _BLOOD_GAS_SATURATION
    )
    return f"FROM (VALUES {rows}) AS signals (loinc, signal)"


def _mimic_items(options: ReadingOptions) -> str:
    return (files(__package__) / "mimic_items.sql").read_text(encoding="utf-8")


_TABLES: dict[str, Callable[[ReadingOptions], str]] = {
    "study": _study,
    "signals": _signals,
    "mimic_items": _mimic_items,
}


def lookups_in(sql: str, options: ReadingOptions) -> dict[str, str]:
    """The SELECT behind each of periop's lookup tables that the SQL names."""
    named = {name.lower() for name in re.findall(r"(?i)\bperiop\.(\w+)", sql)}
    return {name: select(options) for name, select in _TABLES.items() if name in named}


def functions() -> str:
    """The statements that define periop's functions, once the schema `periop` exists."""
    return f"CREATE MACRO periop.died(disposition) AS {died_in_sql('disposition')}"
