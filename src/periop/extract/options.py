"""What a study can say about reading its data."""

import io
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import polars as pl
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from periop.core.decoding import decode
from periop.core.errors import InputError, suggestion
from periop.core.options import Options, resolve_path
from periop.core.yaml_text import parse_yaml
from periop.extract.records import TABLES
from periop.extract.terms.meanings import meanings, ratio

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
        return list(map(ratio, parts))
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
    fraction_below: float | None = None  # a percentage up to this was written as a fraction
    built_in: bool = True  # False starts the term afresh, without what periop knows of its name
    since: int = 1  # the first format of saved models that knew the built-in term


def _term(given: Any) -> Any:
    if isinstance(given, str | int):
        given = [given]
    return {"synonyms": given} if isinstance(given, list) else given


Terms = dict[str, Annotated[Term, BeforeValidator(_term)]]


Headers = str | tuple[str, str]  # a column of the file; or one of dates and one of times of day
EVERY_COLUMN = "*"
AS_GIVEN = "as given"  # under `units`: the column is not converted, whatever its header says


def _code(given: Any) -> Any:
    if isinstance(given, bool) or given is None:
        raise ValueError("put each word in quotes, such as 'No' or 'null'")
    return str(given)


class Offsets(Options):
    """Times written as numbers of `unit` since a moment of the case. A bare unit will do."""

    model_config = ConfigDict(serialize_by_alias=True)

    unit: Literal["s", "min", "h", "d"]
    anchor: Literal["admitted", "start", "end"] = Field("admitted", alias="from")

    @field_validator("unit", mode="before")
    @classmethod
    def _read_unit(cls, unit: Any) -> Any:
        return "min" if str(unit).lower().startswith("min") else str(unit).lower()[:1]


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
    columns: dict[str, Headers | dict[str, Headers]] = Field(default_factory=dict)
    derive: dict[str, str] = Field(default_factory=dict)
    types: dict[str, ColumnType] = Field(default_factory=dict)
    timezone: str | None = None
    date_order: DateOrder | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    missing: dict[str, list[Annotated[str, BeforeValidator(_code)]]] = Field(default_factory=dict)
    offsets: Offsets | None = None
    followed_until: date | None = None
    terminology: dict[
        Literal["labs", "vitals", "drugs", "events", "actions", "specimens", "sex"], Terms
    ] = Field(default_factory=dict)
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

    @field_validator("missing", mode="before")
    @classmethod
    def _codes_by_column(cls, given: Any) -> Any:
        by_column = given if isinstance(given, Mapping) else {EVERY_COLUMN: given}
        return {
            str(name): codes if isinstance(codes, list | tuple) else [codes]
            for name, codes in by_column.items()
        }

    @field_validator("offsets", mode="before")
    @classmethod
    def _read_bare_unit(cls, given: Any) -> Any:
        return {"unit": given} if isinstance(given, str) else given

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

    def headers(self, table: str) -> dict[str, Headers]:
        """What `columns` says of one table. Entries outside any table are for cases."""
        bare = {new: old for new, old in self.columns.items() if not isinstance(old, dict)}
        nested = self.columns.get(table)
        return (bare if table == "cases" else {}) | (nested if isinstance(nested, dict) else {})

    def renames(self, table: str) -> dict[str, str]:
        """New name: name in the file."""
        return {new: old for new, old in self.headers(table).items() if isinstance(old, str)}

    def for_messages(self) -> "ReadingOptions":
        """For tables made from HL7 or FHIR, which owe nothing to the study's own files."""
        return self.model_copy(
            update={
                "columns": {},
                "decimal": "point",
                "offsets": None,
                "terminology": {key: own for key, own in self.terminology.items() if key != "sex"},
                "units": {
                    name: unit
                    for name, unit in self.units.items()
                    if name not in meanings("cases") or unit == AS_GIVEN
                },
            }
        )

    def portable(self) -> dict[str, Any]:
        """What a saved model keeps for reading new data the same way: no SQL and no paths."""
        return self.model_dump(mode="json", include=_PORTABLE, exclude_defaults=True)
