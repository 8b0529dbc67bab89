"""Recognize a built-in source, or propose how the files reach periop's tables."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from periop.core.errors import InputError
from periop.drafting.column_roles import case_columns, table_columns
from periop.drafting.matching import Sample
from periop.drafting.quoting import sql_name
from periop.extract.columns import loose, snake_case
from periop.extract.formats.files import find_tables
from periop.extract.formats.naming import split_counter, table_of
from periop.extract.formats.parts import SUFFIXES, reading_errors
from periop.extract.formats.raw import read_raw
from periop.extract.options import Headers, ReadingOptions
from periop.extract.records import TABLES
from periop.extract.sources.inputs import list_files, list_sheets, sheet_rows

_SAMPLE_ROWS = 200_000
_MOST_TABLES = 50
_NO_TABLE = re.compile(r"readme|licen[sc]e|synthetic$|sha256|notes?$|.*dictionary|codebook", re.I)

# Each source, and a pattern for every file that marks it.
_MARKS = {
    "physionet2012": (r"outcomes-\w\.txt", r"set-\w(/\d+\.txt|\.tar\.gz|\.tgz)"),
    "mimic-iv": (r"admissions\..*", r"patients\..*", r"(labevents|icustays|transfers)\..*"),
    "eicu": (r"patient\..*", r"(apache(patientresult|apsvar|predvar)|vitala?periodic)\..*"),
    "omop": (r"person[./].*", r"visit_occurrence[./].*"),
    "meds": (r"data/.*\.parquet", r"metadata/(dataset\.json|codes\.parquet)"),
    "vitaldb": (r"clinical_data\..*", r"(\w+_parameters|lab_data|trks|track_names)\..*|\d+\.vital"),
    "inspire": (r"operations\..*", r"(ward_vitals|parameters)\..*"),
    "mover": (r"patient_information\..*",),
    "fhir": (r".*\.(ndjson|jsonl)(\.gz)?",),
    "hl7": (r".*\.hl7(\.gz)?",),
}  # fmt: skip
_FIRST_COLUMNS = {
    "vitaldb": {"caseid", "subjectid", "casestart", "anestart"},
    "inspire": {"opid", "subjectid", "orintime"},
    "eicu": {"patientunitstayid", "uniquepid", "unitdischargeoffset", "hospitaladmittime24"},
}


@dataclass
class Layout:
    """`columns` is the study's setting, by table; `sql` says which file is which table."""

    data: Path
    source: str | None = None
    columns: dict[str, dict[str, Headers]] = field(default_factory=dict)
    sql: str | None = None
    unused: list[str] = field(default_factory=list)


def propose_layout(data: Path, cache: Path | None, options: ReadingOptions | None = None) -> Layout:
    """`options` hold what the user has said about reading the files."""
    files = list_files(data)
    if source := _marked_source(files):
        return Layout(data, source)
    places = _places(data, files)
    if len(places) == 1 and (only := places[0]).is_file() and not table_of(only.name):
        data = only
    samples = _samples(data, places, cache, options or ReadingOptions())
    if data.is_dir():
        for source, columns in _FIRST_COLUMNS.items():
            if any(columns <= set(map(loose, s.types)) for s in samples):
                return Layout(data, source)
    tables = _assign(samples)
    cases = tables["cases"].one_row_a_case() if "cases" in tables else None
    keys = case_columns(cases, [s for t, s in tables.items() if t != "cases"]) if cases else {}
    layout, read = Layout(data), {}
    for table, sample in tables.items():
        parts = keys if table == "cases" else table_columns(table, sample, cases, keys)
        if parts is not None:
            read[table] = sample
            if renames := sample.renames(parts):
                layout.columns[table] = renames
    unused = [sample for sample in samples if sample not in read.values()]
    layout.unused = [file for sample in unused for file in sample.files]
    misnamed = any(table_of(file) != table for table in read for file in read[table].files)
    if (misnamed and len(samples) > 1) or any(map(table_of, layout.unused)):
        layout.sql = "\n".join(_select(table, sample) for table, sample in read.items())
    elif misnamed and data.is_dir():  # one table, in parts
        layout.sql = _select(*read.popitem())
    return layout


def _select(table: str, sample: Sample) -> str:
    selects = (f"SELECT * FROM {sql_name(snake_case(file))}" for file in sample.files)
    return f"-- table: {table}\n" + "\nUNION ALL BY NAME\n".join(selects) + "\n"


def _marked_source(files: dict[str, Path]) -> str | None:
    for source, marks in _MARKS.items():
        if all(any(re.search(f"(^|/)({mark})$", name, re.I) for name in files) for mark in marks):
            return source
    if any(name.lower().endswith(SUFFIXES) and not name.endswith(".txt") for name in files):
        return None
    for path in list(files.values())[:_MOST_TABLES]:
        with path.open("rb") as file:
            start = file.read(2000)
        if re.match(rb"\W*(MSH|FHS|BHS)\|", start):
            return "hl7"
        if b'"resourceType"' in start:
            return "fhir"
    return None


def _stem(path: Path) -> str:
    return path.name.partition(".")[0]


def _places(data: Path, files: dict[str, Path]) -> list[Path]:
    """The files, and folders of parts, that could each be a table."""
    if data.is_file():
        return [data]
    tops = {data / name.partition("/")[0] for name in files if name.lower().endswith(SUFFIXES)}
    places = sorted(path for path in tops if not _NO_TABLE.match(_stem(path)))
    if "cases" in (loose(_stem(path)) for path in places):  # other folders hold something else
        places = [path for path in places if path.is_file() or loose(path.name) in TABLES]
    if not 0 < len(places) <= _MOST_TABLES:
        raise InputError(
            f"{data} holds no table that periop reads, or more than {_MOST_TABLES}. Name one file, "
            "or a folder with a file or a folder of parts for each table."
        )
    return places


def _samples(
    data: Path, places: list[Path], cache: Path | None, options: ReadingOptions
) -> list[Sample]:
    """Numbered files with the same columns, such as one for each year, are one sample."""
    sheets = [sheet for sheet in list_sheets(data) if not _NO_TABLE.match(sheet)]
    if len(sheets) > 1:
        frames = {sheet: sheet_rows(data, sheet) for sheet in sheets}
    elif data.is_file():
        found = find_tables(data, cache, options.encoding)
        frames = {table: read().as_written for table, (_, read) in found.items()}
    else:
        frames = {_stem(path): read_raw(path, cache, options.encoding) for path in places}
    parts: dict[tuple[str, frozenset[str]], dict[str, pl.DataFrame]] = {}
    for name, frame in frames.items():
        with reading_errors(name):
            rows = frame.head(_SAMPLE_ROWS).collect()
        parts.setdefault((split_counter(name)[0], frozenset(rows.columns)), {})[name] = rows
    return [
        Sample(list(own), pl.concat(own.values(), how="diagonal_relaxed")[:_SAMPLE_ROWS], options)
        for own in parts.values()
    ]


def _assign(samples: list[Sample]) -> dict[str, Sample]:
    """The file for each table: by exact name, then by a telling name, then by contents."""
    tables = {table: s for s in reversed(samples) if (table := table_of(s.name))}
    tables |= {loose(s.name): s for s in samples if loose(s.name) in TABLES}
    if len(samples) == 1:
        return tables if "labs" in tables else {"cases": samples[0]}
    for guess in (Sample.table_by_name, Sample.table_by_contents):
        for sample in samples:
            if sample not in tables.values() and (table := guess(sample)):
                tables.setdefault(table, sample)
    if "cases" not in tables:
        left = [s for s in samples if s not in tables.values() or s is tables.get("procedures")]
        if left or "labs" not in tables:
            cases = max(left or samples, key=lambda sample: sample.frame.width)
            tables = {table: s for table, s in tables.items() if s is not cases} | {"cases": cases}
    return {table: tables[table] for table in TABLES if table in tables}
