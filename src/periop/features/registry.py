"""The blocks and fitted steps that a study can name."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from periop.core.errors import InputError, suggestion
from periop.core.options import named_entry, parse_options
from periop.features.base import Block, Step
from periop.features.comorbidity_pairs import ComorbidityPairs
from periop.features.diagnoses import Diagnoses
from periop.features.drugs import Drugs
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


def parse_feature(entry: Any, folder: Path | None = None) -> Block | Step:
    """One item of `features:`, written as `name` or as `{name: settings}`."""
    if isinstance(entry, Block | Step):
        return entry
    name, settings = named_entry(entry)
    if name not in KINDS:
        raise InputError(f"unknown feature '{name}'. {suggestion(name, KINDS)}")
    try:
        return parse_options(KINDS[name], settings, folder)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def dump_feature(feature: Block | Step) -> dict[str, Any]:
    """The entry that `parse_feature` reads back."""
    return {feature.name: feature.model_dump(mode="json")}


def default_blocks(tables: Collection[str], schedule: Schedule) -> list[Block | Step]:
    """The schedule's own choice, or else each general block whose table is there."""
    if schedule.default_features is not None:
        return [parse_feature(entry) for entry in schedule.default_features]
    general: list[Block] = [Labs(), Vitals(), Phases(), Drugs(), Diagnoses()]
    return [block for block in general if block.tables[0] in tables]
