"""Recognize a built-in source, or propose how the files reach periop's tables."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from periop.drafting.keys import KEYS, case_key, linking_key, mixes_people, patient_key
from periop.drafting.matching import TIME_PARTS, Sample
from periop.drafting.quoting import sql_name
from periop.errors import InputError
from periop.extract.columns import FILE, KEY, NAME, OPTIONAL, REQUIRED, ROW, loose, snake_case
from periop.extract.formats.files import SUFFIXES, find_tables, read_raw, reading_errors
from periop.extract.records import TABLES
from periop.extract.sources.inputs import list_files, list_sheets, sheet_rows

_SAMPLE_ROWS = 200_000
_MOST_TABLES = 50
_NO_TABLE = re.compile(r"readme|licen[sc]e|synthetic$|sha256|notes?$|.*dictionary|codebook", re.I)
_KEY_FINDERS = {"case_id": case_key, "patient_id": patient_key}
_READ_BY_RULE = ("age", "asa")  # as plain numbers, `90+` and `IIIE` would be missing
_SAME_DAY_END = "end_on_first_day"  # its time of day with the start's date; a night adds a day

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
    """`columns` is the study's setting, by table; `sql` is a source of the user's own."""

    data: Path
    source: str | None = None
    columns: dict[str, dict[str, str]] = field(default_factory=dict)
    derive: dict[str, str] = field(default_factory=dict)
    sql: str | None = None
    unused: list[str] = field(default_factory=list)


def propose_layout(data: Path, cache: Path | None) -> Layout:
    files = list_files(data)
    if source := _marked_source(files):
        return Layout(data, source)
    places = _places(data, files)
    if len(places) == 1 and (only := places[0]).is_file() and loose(_stem(only)) not in TABLES:
        data = only
    samples = _samples(data, places, cache)
    if data.is_dir():
        for source, columns in _FIRST_COLUMNS.items():
            if any(columns <= set(map(loose, s.types)) for s in samples):
                return Layout(data, source)
    tables = _assign(samples)
    layout = Layout(
        data, unused=[sample.name for sample in samples if sample not in tables.values()]
    )
    cases = tables.get("cases")
    keys = _case_columns(cases, [s for s in tables.values() if s is not cases]) if cases else {}
    selects, plain = {}, True
    for table, sample in tables.items():
        if table == "cases":
            selects[table], parts = _select_cases(sample, keys), keys
            if sample.dates.get(keys.get("start", ""), "") == sample.dates.get(keys.get("end", "")):
                parts = {_SAME_DAY_END if new == "end" else new: old for new, old in keys.items()}
                layout.derive["end"] = f"{_SAME_DAY_END} + to_days(({_SAME_DAY_END} < start)::INT)"
        elif matched := _match(table, sample, cases, keys):
            parts, needs_sql = matched
            selects[table] = _select(table, sample, parts, keys)
            plain = plain and not needs_sql
        else:
            layout.unused.append(sample.name)
            continue
        plain = plain and loose(sample.name) == table and not sample.dates.keys() & parts.values()
        layout.columns[table] = {new: old for new, old in parts.items() if loose(new) != loose(old)}
    if not plain or any(loose(name) in TABLES for name in layout.unused):
        layout.columns = {"cases": layout.columns.get("cases", {})}
        layout.sql = "\n".join(f"-- table: {table}\n{sql}\n" for table, sql in selects.items())
    layout.columns = {table: names for table, names in layout.columns.items() if names}
    return layout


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


def _samples(data: Path, places: list[Path], cache: Path | None) -> list[Sample]:
    sheets = [sheet for sheet in list_sheets(data) if not _NO_TABLE.match(sheet)]
    if len(sheets) > 1:
        frames = {sheet: sheet_rows(data, sheet) for sheet in sheets}
    elif data.is_file():
        frames = {table: read().frame for table, (_, read) in find_tables(data, cache).items()}
    else:
        frames = {_stem(path): read_raw(path, cache) for path in places}
    samples = []
    for name, frame in frames.items():
        with reading_errors(name):
            rows = frame.drop(ROW, FILE, strict=False).head(_SAMPLE_ROWS).collect()
        samples.append(Sample(name, rows, timed=len(frames) > 1))
    return samples


def _assign(samples: list[Sample]) -> dict[str, Sample]:
    """The file for each table: by exact name, then by a telling name, then by contents."""
    tables = {loose(s.name): s for s in samples if loose(s.name) in TABLES}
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


def _case_columns(cases: Sample, others: list[Sample]) -> dict[str, str]:
    """A flat file keeps its own names, apart from those that are read by rules of their own."""
    parts: dict[str, str] = {}
    for part in OPTIONAL["cases"]:
        finder = _KEY_FINDERS.get(part)
        name = finder(cases, parts.values()) if finder else cases.by_name(part, parts.values())
        own = cases.own(part)
        if own and own != name and own not in parts.values():  # periop's name on other contents
            parts[f"{part}_as_given"] = own
        if name and (others or part in (*KEYS, *_READ_BY_RULE) or name == own):
            parts[part] = name
    unnamed = others and not {"start", "end"} & parts.keys()
    if unnamed and len(spans := cases.spans(parts.values())) == 1:
        parts["start"], parts["end"] = spans[0]
    shared = {loose(name) for other in others for name in other.types}
    spare = [name for name in cases.identifiers() if name not in parts.values()]
    if "case_id" not in parts and (key := next(filter(cases.is_key, spare), None)):
        parts["case_id"] = key
    linked = (name for name in spare if loose(name) in shared and name not in parts.values())
    linked = (name for name in linked if not mixes_people(cases, name))
    if "patient_id" not in parts and (key := next(linked, None)):
        parts["patient_id"] = key
    return parts


def _match(
    table: str, sample: Sample, cases: Sample | None, keys: dict[str, str]
) -> tuple[dict[str, str], bool] | None:
    """The column for each part, and whether renaming is not enough. None if a part is lacking."""
    parts: dict[str, str] = {}
    for key in (KEY[table], *KEYS):
        usable = key == KEY[table] or (key in keys and not parts and table != "patients")
        if usable and (name := linking_key(sample, key, cases, keys)):
            parts[key] = name
    if not parts:
        return None
    if table in NAME and (name := sample.by_name(NAME[table]) or sample.term_column(table)[1]):
        parts[NAME[table]] = name
    for part in REQUIRED[table] + OPTIONAL[table]:
        if part not in parts and (name := sample.by_name(part, parts.values())):
            parts[part] = name
    spare = {
        "time": next(iter(sample.of_type("time", parts.values())), None),
        "code": sample.code_column(parts.values()) if table == "diagnoses" else None,
    }
    spare["dose"] = spare["value"] = sample.value_column(parts.values())
    spare["unit"] = sample.unit_column(parts.values())
    # Without these, values would go unconverted and diagnoses undated.
    for part in {"labs": ("unit",), "vitals": ("unit",), "diagnoses": ("time",)}.get(table, ()):
        if name := parts.get(part) or spare[part]:
            parts[part] = name
    wide = table in ("labs", "vitals") and NAME[table] not in parts and bool(spare["value"])
    wanted = (
        ("time",)
        if wide
        else REQUIRED[table][1:] + (("signal", "value") if table == "vitals" else ())
    )
    for part in wanted:
        if not (name := parts.get(part) or spare.get(part)):
            return None
        parts[part] = name
    if wide:
        parts = {part: name for part, name in parts.items() if part in (*KEYS, *TIME_PARTS)}
    return parts, KEY[table] not in parts or (wide and table == "labs")


def _file(sample: Sample) -> str:
    return sql_name(snake_case(sample.name))


def _select_cases(sample: Sample, keys: dict[str, str]) -> str:
    joined = [f"{sample.sql(c)} AS {sql_name(c)}" for c in keys.values() if c in sample.dates]
    replaced = " REPLACE (\n    " + ",\n    ".join(joined) + "\n)" if joined else ""
    return f"SELECT *{replaced} FROM {_file(sample)}"


def _select(table: str, sample: Sample, parts: dict[str, str], keys: dict[str, str]) -> str:
    source, join = f"{_file(sample)} AS given", ""
    columns = [f"{sample.sql(name, 'given.')} AS {part}" for part, name in parts.items()]
    if KEY[table] not in parts:  # reached through cases
        link = next(key for key in KEYS if key in parts)
        wanted = keys.get(KEY[table]) or keys.get("case_id") or keys[link]
        columns[0] = f"cases.{sql_name(wanted)} AS {KEY[table]}"
        ours, theirs = sql_name(keys[link]), sql_name(parts[link])
        join = f"\nLEFT JOIN periop.cases ON cases.{ours}::VARCHAR = given.{theirs}::VARCHAR"
    if table in ("labs", "vitals") and NAME[table] not in parts:  # one column for each name
        ids = [*parts.values(), *sample.identifiers(), *(sample.by_name(key) for key in KEYS)]
        measured = [sql_name(name) for name in sample.of_type("number") if name not in ids]
        dates = [sample.dates[name] for name in parts.values() if name in sample.dates]
        others = map(sql_name, dict.fromkeys([*parts.values(), *dates]))
        kept = ", ".join([*others, *(f"{c}::VARCHAR AS {c}" for c in measured)])
        source = (
            f"(SELECT {kept} FROM {_file(sample)})\n"
            f"UNPIVOT (value FOR {NAME[table]} IN ({', '.join(measured)})) AS given"
        )
        columns += [f"given.{NAME[table]}", "given.value"]
    return "SELECT\n    " + ",\n    ".join(columns) + f"\nFROM {source}{join}"
