"""The outcomes that the user asked for, or that the data could support."""

import re

import polars as pl

from periop.core.errors import InputError, suggestion
from periop.dataset.leaks import name_words
from periop.drafting.quoting import sql_name, sql_text
from periop.drafting.vocabulary import COLUMNS, sounds_like_outcome
from periop.extract.columns import find_column, loose, snake_case, visible
from periop.extract.parsing.values import to_boolean
from periop.extract.reading import Extract
from periop.extract.terms.words import DIED

Settings = dict[str, str]

_EVENT_WORDS = re.compile(rf"(yes|positive|{'|'.join(DIED)})\b")
_KINDS = ("aki", "death", "reintubation")


def asked_outcomes(
    asked: list[str], extract: Extract, renames: dict[str, str]
) -> dict[str, Settings]:
    """Each is a column of two values, an SQL condition, or a kind of outcome."""
    cases = _cases(extract)
    outcomes = {}
    for text in asked:
        new_name = next((new for new, old in renames.items() if loose(old) == loose(text)), None)
        if not new_name and re.fullmatch(COLUMNS["died_in_hospital"][0], loose(text)):
            new_name = "died_in_hospital"
        if column := find_column(text, cases.columns) or find_column(
            new_name or text, cases.columns
        ):
            if (settings := _from_column(cases[column])) is None:
                raise InputError(
                    f"'{column}' has {cases[column].drop_nulls().n_unique():,} different values, "
                    f"not two. Give a condition instead, such as --outcome '{sql_name(column)} "
                    f"> 1'."
                )
            outcomes[_name(column)] = settings
        elif text in _KINDS:
            outcomes[text] = {"kind": text}
        elif re.search(r"[<>=]| (in|is|like|between) ", text, re.IGNORECASE):
            outcomes[f"outcome_{len(outcomes) + 1}" if outcomes else "outcome"] = {"where": text}
        else:
            raise InputError(
                f"--outcome: there is no column '{text}'. {suggestion(text, cases.columns)}"
            )
    return outcomes


def possible_outcomes(extract: Extract) -> dict[str, Settings]:
    """Those worked out from the tables come first."""
    if extract.cases is None:
        return {"death7": {"kind": "death", "within": "7d"}}
    outcomes = {"death": {"kind": "death"}}
    if {"start", "end"} & set(extract.cases.columns):
        outcomes["death30"] = {"kind": "death", "within": "30d"}
        if "end" in extract.cases.columns and "creatinine" in extract.names("labs"):
            outcomes["aki"] = {"kind": "aki"}
        if "extubation" in extract.names("events"):
            outcomes["reintubation"] = {"kind": "reintubation"}
        if "diagnoses" in extract.tables:
            outcomes["pulmonary"] = {"kind": "coded", "codes": "pulmonary"}
    for column in _cases(extract):
        named = column.name != "died_in_hospital" and sounds_like_outcome(column.name)
        recorded = named or _no_event_level(column)
        if recorded and (settings := _from_column(column)):
            name = _name(column.name)
            outcomes[
                f"{name}_recorded" if name in outcomes and len(extract.tables) > 1 else name
            ] = settings
        elif level := _death_level(column):
            where = f"{sql_name(column.name)} = {sql_text(level)}"
            outcomes.setdefault("death_recorded", {"where": where})
    return outcomes


def _cases(extract: Extract) -> pl.DataFrame:
    cases = extract.cases
    return pl.DataFrame() if cases is None else cases[:, visible(cases.columns)]


def _death_level(column: pl.Series) -> str | None:
    """`Expired` among the places that patients were discharged to."""
    if column.dtype != pl.String:
        return None
    deaths = [level for level in column.drop_nulls().unique() if level.lower() in DIED]
    return deaths[0] if len(deaths) == 1 else None


def _no_event_level(column: pl.Series) -> str | None:
    """A registry's `No Complication`, beside the name of the complication."""
    if column.dtype != pl.String:
        return None
    levels = column.drop_nulls().unique()
    return next((level for level in levels if loose(level) == "nocomplication"), None)


def _name(column: str) -> str:
    name = re.sub(r"[^a-z0-9_]", "", snake_case(column)).strip("_") or "outcome"
    return name if name[0].isalpha() else f"outcome_{name}"


def _from_column(column: pl.Series) -> Settings | None:
    """Of two levels that are not yes and no, the event is the one so named, else the rarer."""
    if column.count() and to_boolean(column).count() == column.count():
        return {"column": column.name}
    if level := _no_event_level(column):
        return {"where": f"{sql_name(column.name)} <> {sql_text(level)}"}
    counts = column.drop_nulls().alias("level").value_counts().sort("count", "level")
    if len(counts) != 2:
        return None
    levels = counts["level"].to_list()
    event = next(
        (level for level in levels if _EVENT_WORDS.match(name_words(str(level)))), levels[0]
    )
    return {"where": f"{sql_name(column.name)} = {sql_text(str(event))}"}
