"""What a study can say about reading its data."""

import io
import re
from collections.abc import Mapping
from datetime import date
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import polars as pl
from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from periop.decoding import decode
from periop.errors import InputError, suggestion
from periop.extract.records import TABLES
from periop.options import Options, resolve_path
from periop.yaml_text import parse_yaml

ColumnType = Literal["number", "text", "boolean", "time"]
DateOrder = Literal["day_first", "month_first", "year_first"]

LARGEST_TERMINOLOGY_BYTES = 5_000_000
_PORTABLE = {
    "columns",
    "types",
    "timezone",
    "date_order",
    "decimal",
    "terminology",
    "units",
    "encoding",
    "missing",
    "offsets",
}


def _conversion(given: Any) -> Any:
    """Read `0.1`, `1/88.4` or `[factor, offset]` as (factor, offset)."""
    parts = given if isinstance(given, list | tuple) else [given, 0]
    try:
        ratios = [str(part).partition("/") for part in parts]
        return [float(Fraction(float(top)) / Fraction(float(low or 1))) for top, _, low in ratios]
    except (ValueError, ArithmeticError):
        raise ValueError("write a factor, such as 0.1 or 1/88.4, or [factor, offset]") from None


class Term(Options):
    """One test, signal, drug or event. A bare list gives its synonyms."""

    synonyms: list[Annotated[str, BeforeValidator(str)]] = Field(default_factory=list)
    label: str | None = None
    loinc: list[str] = Field(default_factory=list)
    unit: str | None = None
    convert: dict[str, Annotated[tuple[float, float], BeforeValidator(_conversion)]] = Field(
        default_factory=dict
    )
    range: tuple[float, float] | None = None
    highest: dict[str, float] = Field(default_factory=dict)  # a drug's plausible doses, by unit
    becomes: str | None = None  # another term, whose unit `convert` leads to


def _term(given: Any) -> Any:
    if isinstance(given, str | int):
        given = [given]
    return {"synonyms": given} if isinstance(given, list) else given


Terms = dict[str, Annotated[Term, BeforeValidator(_term)]]


class Database(Options):
    """A database, whose URL stays in the environment."""

    url_variable: str
    tables: dict[str, str] = Field(default_factory=dict)  # periop's name: the database's

    @field_validator("url_variable")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not name.isidentifier():  # it may be the URL itself, so the message does not quote it
            raise ValueError(
                "write the name of an environment variable alone, such as HOSPITAL_URL"
            )
        return name


def _as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    if not hasattr(frame, "iloc") or frame.ndim != 2:
        raise ValueError("give a folder, a file, {url_variable: NAME}, or pandas or Polars frames")
    if any(frame.index.names):
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    frame = frame.copy(deep=False)  # `rename`, `assign` and `astype` would each copy every column
    frame.columns = list(map(str, frame.columns))
    for name, dtype in frame.dtypes.items():
        if dtype.name.startswith("Sparse"):
            frame[name] = frame[name].sparse.to_dense()
        # Python objects may mix numbers and text; they are typed like text from a file.
        if dtype.kind in "Oc" and dtype.name != "str":
            frame[name] = frame[name].astype("string")
    return pl.from_pandas(frame)


def _data(given: Any, info: ValidationInfo) -> Path | Database | dict[str, pl.DataFrame] | None:
    if given is None or isinstance(given, Database):
        return given
    if isinstance(given, str | Path):
        if "://" in str(given):
            raise ValueError(
                "a URL does not belong in a study. Put it in an environment variable, and write "
                "data: {url_variable: ITS_NAME}"
            )
        return resolve_path(Path(given), info)
    if not isinstance(given, Mapping):
        return {"cases": _as_polars(given)}
    if any(isinstance(value, str) for value in given.values()):
        return Database.model_validate(given)
    return {str(name): _as_polars(frame) for name, frame in given.items()}


def _describe_data(data: Any) -> Any:
    if isinstance(data, Database):
        return data.model_dump()
    return str(data) if isinstance(data, Path) else None


Data = Annotated[Any, PlainValidator(_data), PlainSerializer(_describe_data, when_used="json")]


class ReadingOptions(Options):
    """`data` ends up as a Path, a Database, or Polars frames by table."""

    data: Data = None
    source: str | None = None
    source_tables: dict[str, str] = Field(default_factory=dict)
    columns: dict[str, str | dict[str, str]] = Field(default_factory=dict)
    derive: dict[str, str] = Field(default_factory=dict)
    types: dict[str, ColumnType] = Field(default_factory=dict)
    timezone: str | None = None
    date_order: DateOrder | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    followed_until: date | None = None
    terminology: dict[Literal["labs", "vitals", "drugs", "events"], Terms] = Field(
        default_factory=dict
    )
    units: dict[str, str] = Field(default_factory=dict)

    @property
    def may_use_any_column(self) -> bool:
        """Whether columns of cases matter besides those of a saved model."""
        return True

    @field_validator("source")
    @classmethod
    def _find_source(cls, source: str | None, info: ValidationInfo) -> str | None:
        is_file = source is not None and source.lower().endswith(".sql")
        return str(resolve_path(Path(str(source)), info)) if is_file else source

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, zone: str | None) -> str | None:
        try:
            return ZoneInfo(zone).key if zone else None
        except (KeyError, ValueError, OSError):
            hint = suggestion(str(zone), available_timezones())
            raise ValueError(f"'{zone}' is not a time zone. {hint}") from None

    @field_validator("encoding", mode="before")
    @classmethod
    def _check_encoding(cls, name: Any) -> str | None:
        try:
            return None if name is None else io.TextIOWrapper(io.BytesIO(), str(name)).encoding
        except LookupError:
            raise ValueError(f"'{name}' is not an encoding, such as gbk or windows-1251") from None

    @field_validator("followed_until", mode="before")
    @classmethod
    def _check_day(cls, day: Any) -> Any:
        if isinstance(day, str | int) and not re.match(r"\d{4}-\d\d-\d\d", str(day)):
            raise ValueError(f"write '{day}' with the year first, like 2023-12-31")
        return day

    @field_validator("decimal", mode="before")
    @classmethod
    def _name_mark(cls, mark: Any) -> Any:
        return {".": "point", ",": "comma"}.get(mark, mark) if isinstance(mark, str) else mark

    @field_validator("terminology", mode="before")
    @classmethod
    def _read_terminology(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, str | Path):
            return given
        path = resolve_path(Path(given), info)
        if not path.is_file() or path.stat().st_size > LARGEST_TERMINOLOGY_BYTES:
            raise ValueError(f"{path} must be a YAML file of at most 5 MB")
        try:
            return parse_yaml(decode(path.read_bytes())) or {}
        except InputError as error:
            raise ValueError(f"{path}: {error}") from None

    @model_validator(mode="after")
    def _check_column_tables(self) -> "ReadingOptions":
        for table, mapping in self.columns.items():
            if isinstance(mapping, dict) and table not in TABLES:
                raise InputError(f"columns: '{table}' is not a table. {suggestion(table, TABLES)}")
        return self

    def renames(self, table: str) -> dict[str, str]:
        """New name: name in the file. Entries outside any table are for cases."""
        bare = {new: old for new, old in self.columns.items() if isinstance(old, str)}
        nested = self.columns.get(table)
        return (bare if table == "cases" else {}) | (nested if isinstance(nested, dict) else {})

    def portable(self) -> dict[str, Any]:
        """What a saved model keeps for reading new data the same way: no SQL and no paths."""
        return self.model_dump(mode="json", include=_PORTABLE, exclude_defaults=True)
