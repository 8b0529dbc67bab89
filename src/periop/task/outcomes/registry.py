"""From the `outcomes` of a study to labels."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import polars as pl

from periop.core.errors import InputError, suggestion
from periop.core.options import parse_options
from periop.core.plugins import Registry, subclass_of
from periop.extract.records import Records
from periop.task.outcomes.aki import AkiOutcome
from periop.task.outcomes.base import FOLLOW_UP, Outcome
from periop.task.outcomes.coded import CodedOutcome
from periop.task.outcomes.column import ColumnOutcome, ConditionOutcome
from periop.task.outcomes.composite import AnyOutcome
from periop.task.outcomes.death import DeathOutcome
from periop.task.outcomes.reintubation import ReintubationOutcome

KINDS: dict[str, type[Outcome]] = {
    "aki": AkiOutcome,
    "death": DeathOutcome,
    "reintubation": ReintubationOutcome,
    "coded": CodedOutcome,
    "any": AnyOutcome,
}


def _adopted(name: str, given: Any) -> type[Outcome]:
    if getattr(subclass_of(Outcome, given).model_fields.get("kind"), "default", None) != name:
        raise TypeError(f"it needs the field `kind: str = {name!r}`")
    return given


OUTCOMES = Registry("outcome", KINDS, _adopted)


def parse_outcomes(mapping: Any, folder: Path | None = None) -> dict[str, Outcome]:
    if not isinstance(mapping, Mapping) or not mapping:
        raise InputError("name at least one outcome, such as `icu: {column: icu_admission}`")
    outcomes = {}
    for name, settings in mapping.items():
        try:
            outcomes[str(name)] = _parse_outcome(str(name), settings, folder)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    _parts_first(outcomes)
    return outcomes


def label_all(
    outcomes: Mapping[str, Outcome], rows: pl.DataFrame, records: Records
) -> dict[str, pl.DataFrame]:
    labels: dict[str, pl.DataFrame] = {}
    for name in _parts_first(outcomes):
        outcome = outcomes[name]
        if isinstance(outcome, AnyOutcome):
            labels[name] = outcome.combine([labels[part] for part in outcome.of])
        else:
            labels[name] = _checked(name, outcome, outcome.label(rows, records), rows.height)
    return {name: labels[name] for name in outcomes}


def _checked(name: str, outcome: Outcome, labels: pl.DataFrame, rows: int) -> pl.DataFrame:
    needed = outcome.target.columns.names()
    if labels.height != rows or not set(needed) <= set(labels.columns):
        raise InputError(f"outcomes.{name}: its `label` must give {needed} for each row.")
    absent = {column: blank for column, blank in FOLLOW_UP.items() if column not in labels}
    try:
        return outcome.target.checked(labels.with_columns(**absent))
    except InputError as error:
        raise InputError(f"outcomes.{name}: {error}") from None


def _parse_outcome(name: str, settings: Any, folder: Path | None) -> Outcome:
    if isinstance(settings, Outcome):
        return settings
    given = dict(settings) if isinstance(settings, Mapping) else {}
    if "kind" in given:
        kind = str(given["kind"])
        if kind == "coded" and not given.keys() & {"codes", "icd9", "icd10"}:
            given["codes"] = name
        return parse_options(OUTCOMES.named(kind, "kind"), given, folder)
    if "column" in given:
        return parse_options(ColumnOutcome, given, folder)
    if "where" in given:
        return parse_options(ConditionOutcome, given, folder)
    hint = f" {suggestion(str(next(iter(given))), ['column', 'where', 'kind'])}" if given else ""
    raise InputError(
        "write {column: NAME}, {where: CONDITION} or {kind: KIND}, "
        f"where KIND is one of {', '.join(KINDS)}.{hint}"
    )


def _parts_first(outcomes: Mapping[str, Outcome]) -> list[str]:
    parts = {
        name: each.of if isinstance(each, AnyOutcome) else [] for name, each in outcomes.items()
    }
    for name, needed in parts.items():
        for part in needed:
            if part not in outcomes:
                hint = suggestion(part, outcomes)
                raise InputError(f"{name}: '{part}' is not an outcome of this study. {hint}")
    try:
        return list(TopologicalSorter(parts).static_order())
    except CycleError as error:
        raise InputError(f"a composite includes itself: {' > '.join(error.args[1])}") from None
