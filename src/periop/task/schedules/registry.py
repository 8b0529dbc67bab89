"""The schedules that `predict_at` can name."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from periop.task.schedules.base import Schedule
from periop.task.schedules.lab_days import LabDays
from periop.task.schedules.moments import Moment

# By the word, or the key of a mapping, that tells each kind. Anything else is one moment.
KINDS: dict[str, type[Schedule]] = {"lab_day": LabDays}


def parse_schedule(given: Any) -> Schedule:
    """The value of `predict_at`, or what a saved model keeps of it."""
    if isinstance(given, Schedule):
        return given
    words = given if isinstance(given, Mapping) else [str(given).strip()]
    return next((KINDS[word] for word in words if word in KINDS), Moment).from_entry(given)


ScheduleEntry = Annotated[
    Schedule, PlainValidator(parse_schedule), PlainSerializer(lambda each: each.entry())
]
