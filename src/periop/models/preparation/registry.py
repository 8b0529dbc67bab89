"""The steps that `prepare:` can name."""

from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from periop.core.errors import InputError, suggestion
from periop.core.options import named_entry, parse_options
from periop.models.preparation.columns import Clip, ColumnStep, Decorrelate, Impute, ZScore
from periop.models.preparation.resampling import Augment, ClassWeights, RowStep, Smote, Undersample

_ALL: list[type[ColumnStep | RowStep]] = [
    Impute, Clip, ZScore, Decorrelate, ClassWeights, Undersample, Smote, Augment,
]  # fmt: skip
STEPS = {step.name: step for step in _ALL}


def parse_step(entry: Any) -> ColumnStep | RowStep:
    if isinstance(entry, ColumnStep | RowStep):
        return entry
    name, settings = named_entry(entry)
    if name not in STEPS:
        raise InputError(f"unknown step '{name}'. {suggestion(name, STEPS)}")
    if name == Impute.name and isinstance(settings, str):
        settings = {"method": settings}
    return parse_options(STEPS[name], settings)


def dump_step(step: ColumnStep | RowStep) -> dict[str, Any]:
    return {step.name: step.model_dump(mode="json")}


Preparation = Annotated[
    ColumnStep | RowStep, PlainValidator(parse_step), PlainSerializer(dump_step)
]
