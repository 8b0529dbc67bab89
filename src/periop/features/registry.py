"""The blocks and fitted steps that a study can name."""

import inspect
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from periop.core.errors import InputError
from periop.core.options import named_entry, parse_options
from periop.core.plugins import Registry, subclass_of
from periop.features.base import Block, Step
from periop.features.comorbidity_pairs import ComorbidityPairs
from periop.features.diagnoses import Diagnoses
from periop.features.drugs import Drugs
from periop.features.function import FunctionFeature
from periop.features.lab_context import LabContext
from periop.features.lab_deviation import LabDeviation
from periop.features.labs import Labs
from periop.features.phases import Phases
from periop.features.trajectories import Trajectories
from periop.features.vitals import Vitals
from periop.task.schedules.base import Schedule

KINDS: dict[str, type[Block] | type[Step]] = {
    kind.name: kind
    for kind in (
        Labs,
        LabContext,
        Vitals,
        Phases,
        Drugs,
        Diagnoses,
        Trajectories,
        ComorbidityPairs,
        LabDeviation,
    )
}


def _adopted(name: str, given: Any) -> Any:
    if not inspect.isfunction(given):
        subclass_of(Step if isinstance(given, type) and issubclass(given, Step) else Block, given)
        if given.name != name:
            raise TypeError(f"its `name` must be '{name}'")
    return given


FEATURES: Registry[Any] = Registry("feature", KINDS, _adopted)


def parse_feature(entry: Any, folder: Path | None = None) -> Block | Step:
    """One item of `features:`: `name`, `{name: settings}`, a function, or `{name: function}`."""
    if isinstance(entry, Block | Step):
        return entry
    if callable(entry):
        if not getattr(entry, "__name__", "").isidentifier():
            raise InputError("give this function a name, as in {'my_feature': function}")
        entry = {entry.__name__: entry}
    name, settings = named_entry(entry)
    settings = {"function": settings} if callable(settings) else settings
    own = settings.get("function") if isinstance(settings, Mapping) else None
    if own and name in KINDS:
        raise InputError(f"'{name}' is one of periop's features. Give the function another name.")
    kind = own or FEATURES.named(name)
    if own or inspect.isfunction(kind):
        if isinstance(settings, Mapping):
            settings = {**settings, "function": kind, "called": name}
        kind = FunctionFeature
    try:
        return parse_options(kind, settings, folder)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def supply_functions(entries: list[dict[str, Any]], functions: Any) -> None:
    """Put the caller's functions, a list or a dict by name, into a saved plan's blocks."""
    given = functions if isinstance(functions, Mapping) else {f.__name__: f for f in functions}
    for name, settings in map(named_entry, entries):
        if {"called", "code"} <= settings.keys():
            settings["function"] = given.get(name) or FEATURES.get(name)
            if settings["function"] is None:
                raise InputError(
                    f"This model needs the Python function `{name}`, and a model holds no code. "
                    f"Open it with periop.load_model(folder, functions=[{name}]), or install a "
                    "package that registers the function under `periop.features`."
                )


def dump_feature(feature: Block | Step) -> dict[str, Any]:
    """The entry that `parse_feature` reads back."""
    return {feature.name: feature.model_dump(mode="json")}


def default_blocks(tables: Collection[str], schedule: Schedule) -> list[Block | Step]:
    """The schedule's own choice, or else each general block whose table is there."""
    if schedule.default_features is not None:
        return [parse_feature(entry) for entry in schedule.default_features]
    general: list[Block] = [Labs(), Vitals(), Phases(), Drugs(), Diagnoses()]
    return [block for block in general if block.tables[0] in tables]
