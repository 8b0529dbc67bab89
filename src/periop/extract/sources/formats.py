"""Files that are not tables, unpacked into tables that a source's SQL can read."""

import gzip
import json
import re
import tarfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from periop.core.errors import InputError, import_extra
from periop.core.progress import tracked
from periop.extract.fhir.resources import ENCOUNTER_COLUMNS, FHIR_COLUMNS, fhir_tables
from periop.extract.hl7.replay import message_tables

NamedFrames = Iterator[tuple[str, pl.DataFrame]]

LARGEST_UNPACKED_BYTES = 2_000_000_000
_TRACK_LIST = re.compile(r"(trks|tracks|track_?list)\.csv(\.gz)?", re.IGNORECASE)
_TRACK_SCHEMA = {"caseid": pl.Int32, "track": pl.String, "seconds": pl.Float64, "value": pl.Float64}


@dataclass(frozen=True)
class Format:
    """`read` takes the files that match, the source's SQL and the study's `encoding`."""

    tables: tuple[str, ...]
    files: str  # a regular expression for the end of a path
    wanted: str
    read: Callable[[list[Path], str, str | None], NamedFrames]
    choose: Callable[[list[Path]], list[Path]] | None = None  # narrows the files that match


def _content(path: Path) -> bytes:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            content = file.read(LARGEST_UNPACKED_BYTES + 1)
    except (OSError, EOFError) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    if len(content) > LARGEST_UNPACKED_BYTES:
        raise InputError(f"{path} is larger than 2 GB. Split it into several files.")
    return content


def _physionet(files: list[Path], sql: str, encoding: str | None) -> NamedFrames:
    records: dict[str, dict[str, bytes]] = defaultdict(dict)
    for path in files:
        if path.suffix == ".txt":
            records[path.parent.name[-1]][path.stem] = path.read_bytes()
    for path in files:
        if path.suffix != ".txt" and (subset := path.name[len("set-")]) not in records:
            records[subset] = _archived_records(path)
    for subset, texts in sorted(records.items()):
        # One parse for all the files: each line gets its record's number in front.
        lines = b"".join(
            text.strip()[text.find(b"\n") :].replace(b"\n", b"\n%s," % record.encode())
            for record, text in sorted(texts.items())
        )
        schema = {
            "record_id": pl.Int64,
            "time": pl.String,
            "parameter": pl.String,
            "value": pl.Float64,
        }
        try:
            rows = pl.read_csv(
                ",".join(schema).encode() + lines.replace(b"\r", b""), schema=pl.Schema(schema)
            )
            clock = pl.col("time").str.split_exact(":", 1).struct
            minutes = clock[0].cast(pl.Int64) * 60 + clock[1].cast(pl.Int64)
            rows = rows.with_columns(subset=pl.lit(subset), minutes=minutes).drop("time")
        except pl.exceptions.PolarsError as error:
            problem = str(error).splitlines()[0]
            raise InputError(
                f"set-{subset}: rows must be Time,Parameter,Value. {problem}"
            ) from None
        yield "physionet_records", rows


def _archived_records(path: Path) -> dict[str, bytes]:
    records, size = {}, 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if (size := size + member.size) > LARGEST_UNPACKED_BYTES:
                    raise InputError(f"{path} unpacks to more than 2 GB.")
                name = re.search(r"(?:^|/)(\d+)\.txt$", member.name)
                if name and member.isfile() and (file := archive.extractfile(member)):
                    records[name[1]] = file.read()
    except (tarfile.TarError, OSError, EOFError) as error:
        raise InputError(f"{path} is damaged ({error}). Download it again.") from None
    return records


def _track_files(files: list[Path]) -> list[Path]:
    """CSV files are tracks only where their list is there too."""
    listed = any(_TRACK_LIST.fullmatch(path.name) for path in files)
    return [path for path in files if listed or path.suffix == ".vital"]


def _vitaldb(files: list[Path], sql: str, encoding: str | None) -> NamedFrames:
    # A case has up to 196 tracks, waveforms among them: only those that the SQL names are read.
    tracks = sorted(set(re.findall(r"'(\w+/\w+)'", sql)))
    recordings = [path for path in files if path.suffix == ".vital"]
    yield "vitaldb_tracks", pl.DataFrame(schema=pl.Schema(_TRACK_SCHEMA))
    for path in tracked(recordings, "Reading recordings"):
        recording = import_extra("vitaldb", "vitaldb").VitalFile(str(path), track_names=tracks)
        if not recording.dtstart:
            raise InputError(f"{path} is not a Vital Recorder file. Download it again.")
        rows = [
            (int(path.stem), name, record["dt"] - recording.dtstart, float(record["val"]))
            for name, track in recording.trks.items()
            if not track.srate
            for record in track.recs
        ]
        yield "vitaldb_tracks", pl.DataFrame(rows, pl.Schema(_TRACK_SCHEMA), orient="row")

    by_id = {path.name.partition(".")[0]: path for path in files}
    recorded = [int(path.stem) for path in recordings]
    for listing in (path for path in files if _TRACK_LIST.fullmatch(path.name)):
        listed = pl.read_csv(_content(listing), infer_schema=False)
        if not {"caseid", "tname", "tid"} <= set(listed.columns):
            raise InputError(f"{listing} must have the columns caseid, tname and tid.")
        listed = listed.with_columns(pl.col("caseid").cast(pl.Int32)).filter(
            pl.col("tname").is_in(tracks),
            pl.col("tid").is_in(list(by_id)),
            ~pl.col("caseid").is_in(recorded),
        )
        for case in tracked(listed.partition_by("caseid"), "Reading tracks"):
            named = case.select("caseid", "tname", "tid").rows()
            yield (
                "vitaldb_tracks",
                pl.concat(_track(by_id[tid], number, name) for number, name, tid in named),
            )


def _track(path: Path, caseid: int, name: str) -> pl.DataFrame:
    try:
        rows = pl.read_csv(_content(path), infer_schema=False)
        rows = rows.select(caseid=caseid, track=pl.lit(name), seconds=pl.nth(0), value=pl.nth(1))
        return rows.cast(pl.Schema(_TRACK_SCHEMA)).drop_nulls()
    except pl.exceptions.PolarsError:
        raise InputError(f"{path} must be two columns of numbers: Time,{name}") from None


def _json_documents(files: list[Path]) -> Iterator[Any]:
    for path in tracked(files, "Reading FHIR"):
        content = _content(path)
        by_line = re.search(r"\.(ndjson|jsonl)", path.name, re.IGNORECASE)
        for number, text in enumerate(content.splitlines() if by_line else [content], 1):
            try:
                yield json.loads(text) if text.strip() else None
            except (ValueError, RecursionError) as error:
                where = f"{path}, line {number}" if by_line else path
                raise InputError(f"{where} is not valid JSON: {error}") from None


def _fhir(files: list[Path], sql: str, encoding: str | None) -> NamedFrames:
    for table, frame in fhir_tables(_json_documents(files), by_encounter=True).items():
        yield f"fhir_{table}", frame


def _hl7(files: list[Path], sql: str, encoding: str | None) -> NamedFrames:
    contents = ((path, _content(path)) for path in tracked(files, "Reading messages"))
    for table, frame in message_tables(contents, encoding).items():
        yield f"hl7_{table}", frame


FORMATS = (
    Format(
        ("physionet_records",),
        r"(^|/)set-[a-z](/\d+\.txt|\.tar\.gz|\.tgz)",
        "set-a/ or set-a.tar.gz",
        _physionet,
    ),
    Format(
        ("vitaldb_tracks",),
        r"(^|/)\d+\.vital|\.csv(\.gz)?",
        ".vital files, or track files with their list trks.csv",
        _vitaldb,
        _track_files,
    ),
    Format(
        tuple(f"fhir_{table}" for table in FHIR_COLUMNS | ENCOUNTER_COLUMNS),
        r"\.(json|ndjson|jsonl)(\.gz)?",
        ".json or .ndjson files",
        _fhir,
    ),
    Format(("hl7_patients", "hl7_labs"), r"\.(hl7|txt|msg|out)(\.gz)?", ".hl7 files", _hl7),
)
