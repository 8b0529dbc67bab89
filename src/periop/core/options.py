"""The base of everything a study can set: strict keys, durations, paths and named entries."""

import os
import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from periop.core.errors import InputError, suggestion

_SECONDS = {"y": 365 * 86400, "w": 7 * 86400, "d": 86400, "h": 3600, "min": 60, "s": 1}
_UNIT_SPELLINGS = {
    "year": "y", "week": "w", "day": "d", "hour": "h", "hr": "h", "minute": "min", "second": "s",
    "sec": "s",
}  # fmt: skip
_LONGEST_SECONDS = 200 * _SECONDS["y"]


class Options(BaseModel):
    """Frozen settings in which an unknown key is an error with a suggestion."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in given:
                if key not in known:
                    hint = suggestion(str(key), known) if known else "This takes no settings."
                    raise ValueError(f"unknown key '{key}'. {hint}")
        return given


OptionsT = TypeVar("OptionsT", bound=Options)


def parse_options(kind: type[OptionsT], given: Any, folder: Path | None = None) -> OptionsT:
    """Check settings, with paths taken from `folder`; an error names the key."""
    try:
        return kind.model_validate(given, context={"folder": folder})
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            lines.append(f"{key}: {message}" if key else message)
        raise InputError("\n".join(lines)) from None


def study_folder(info: ValidationInfo) -> Path | None:
    """The folder of the study being checked, for validators that parse nested settings."""
    return (info.context or {}).get("folder")


def named_entry(entry: Any) -> tuple[str, Any]:
    """Split a list entry written as `name` or as `{name: settings}`."""
    if isinstance(entry, str):
        return entry, {}
    if isinstance(entry, Mapping) and len(entry) == 1:
        [(name, settings)] = entry.items()
        return str(name), {} if settings is None else settings
    raise InputError(f"write a name, or `name: {{its settings}}`, not {entry!r}")


def parse_duration(given: Any) -> timedelta:
    """Read `30d`, `48h`, `10 minutes` and the like."""
    if isinstance(given, timedelta):
        return given
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *([a-z]+)", str(given).strip().lower())
    if match:
        word = match[2] if match[2] in _SECONDS else match[2].removesuffix("s")
        unit = _UNIT_SPELLINGS.get(word, word if word == "min" else match[2])
        if unit in _SECONDS and (seconds := float(match[1]) * _SECONDS[unit]) <= _LONGEST_SECONDS:
            return timedelta(seconds=seconds)
    raise InputError(
        f"'{given}' is not a duration. Write a number and one of s, min, h, d, w, y, "
        "such as 48h or 30d, of at most 200 years."
    )


def format_duration(duration: timedelta) -> str:
    """The shortest spelling that `parse_duration` reads back."""
    seconds = duration.total_seconds()
    for unit in ("d", "h", "min"):
        if seconds % _SECONDS[unit] == 0 and (unit != "d" or seconds > 2 * _SECONDS["d"]):
            return f"{int(seconds // _SECONDS[unit])}{unit}"
    return f"{seconds:f}".rstrip("0").rstrip(".") + "s"


def resolve_path(path: Path, info: ValidationInfo) -> Path:
    """Fill in `~` and `${PERIOP_DATA}`, and start a relative path at the study's folder."""
    text = str(path)
    if "${PERIOP_DATA}" in text:
        if not (data := os.environ.get("PERIOP_DATA")):
            raise InputError("set the environment variable PERIOP_DATA to the folder of data sets")
        text = text.replace("${PERIOP_DATA}", str(Path(data).resolve()))
    return ((study_folder(info) or Path()) / Path(text).expanduser()).resolve()


Duration = Annotated[timedelta, PlainValidator(parse_duration), PlainSerializer(format_duration)]
StudyPath = Annotated[Path, AfterValidator(resolve_path)]
