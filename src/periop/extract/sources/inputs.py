"""The files, frames or database tables behind the names that a source's SQL reads."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import polars as pl

from periop.core.errors import InputError, suggestion
from periop.core.problems import Problem
from periop.extract.columns import find_column, loose
from periop.extract.formats.cache import Note
from periop.extract.formats.database import fetch_tables
from periop.extract.formats.finding import PUT_ASIDE
from periop.extract.formats.naming import split_counter
from periop.extract.formats.parts import EXCEL, SUFFIXES, InputFile, is_data, reading_errors
from periop.extract.formats.raw import DEEPEST_FOLDER, MOST_FILES, parts_of, read_part, read_parts
from periop.extract.formats.unread import list_unread
from periop.extract.options import Database, ReadingOptions
from periop.extract.quality import Quality
from periop.extract.sources.formats import FORMATS, Format
from periop.extract.sources.script import Script


class AbsentInput(InputError):
    """The data lacks something that the source reads."""


def list_files(data: Path) -> dict[str, Path]:
    """Every visible file by its path from `data`, which may be one file."""
    if not data.exists():
        raise InputError(f"{data} does not exist. Paths start at the study's folder.")
    if data.is_file():
        return {data.name: data}
    files, folders = {}, [("", data)]
    for prefix, folder in folders:
        for entry in sorted(folder.iterdir()):
            if entry.name.startswith((".", "_", "~$")):
                continue
            if not entry.is_dir():
                files[prefix + entry.name] = entry
            elif prefix.count("/") < DEEPEST_FOLDER and not (entry / ".periop").exists():
                folders.append((f"{prefix}{entry.name}/", entry))
        if len(files) + len(folders) > MOST_FILES:
            raise InputError(f"{data} has over {MOST_FILES:,} files. Point `data` at fewer.")
    return files


def list_sheets(data: object) -> list[str]:
    """The sheets of `data`, if it is one workbook."""
    if not isinstance(data, Path) or data.suffix.lower() not in EXCEL:
        return []
    return InputFile(data).sheets()


def sheet_rows(workbook: Path, sheet: str) -> pl.LazyFrame:
    return read_part(InputFile(workbook, sheet=sheet), None).as_written


def table_places(files: dict[str, Path]) -> dict[str, list[Path]]:
    """Table files, and the folders above them, by loose name; the shallowest hide the rest."""
    places: dict[str, dict[Path, int]] = defaultdict(dict)
    for name, path in files.items():
        if name.lower().endswith(SUFFIXES):
            depth = name.count("/")
            places[loose(path.name.partition(".")[0])][path] = depth
            for up in range(depth):
                places[loose(path.parents[up].name)][path.parents[up]] = depth - up - 1
    return {
        name: [path for path, depth in found.items() if depth == min(found.values())]
        for name, found in places.items()
    }


def _format_of(name: str) -> Format | None:
    return next((kind for kind in FORMATS if name in kind.tables), None)


class Inputs:
    """Finds inputs at once, and reads each when it is first wanted."""

    def __init__(self, script: Script, options: ReadingOptions, cache: Path | None) -> None:
        self._script, self._options, self._cache = script, options, cache
        self._files = list_files(options.data) if isinstance(options.data, Path) else {}
        self._sheets = list_sheets(options.data)
        self._paths: dict[str, list[Path]] = {}
        self._frames: dict[str, pl.DataFrame | None] = {}
        self._staged: dict[str, list[Path]] = {}
        self.notes: dict[str, list[Note]] = defaultdict(list)  # by input, once it is staged

    @cached_property
    def _places(self) -> dict[str, list[Path]]:
        return table_places(self._files)

    def paths(self, name: str) -> list[Path]:
        if name not in self._paths:
            self._paths[name] = self._find(name)
        return self._paths[name]

    def _find(self, name: str) -> list[Path]:
        if kind := _format_of(name):
            found = self._matching(f"(?:{kind.files})$")
            return kind.choose(found) if kind.choose else found
        if find_column(name, self._sheets):
            return [self._options.data]
        for pattern in self._script.input(name).patterns:
            if re.search(r"[*?./]", pattern):
                wild = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
                pieces = re.findall(r"\*\*/|.", pattern)
                found = self._matching(
                    "(?:^|/)" + "".join(wild.get(p, re.escape(p)) for p in pieces) + "$"
                )
            elif len(found := self._places.get(loose(pattern), [])) > 1:
                raise InputError(
                    f"Both {found[0]} and {found[1]} could be {pattern}. Move one away."
                )
            if found:
                return found
        return []

    def _matching(self, pattern: str) -> list[Path]:
        search = re.compile(pattern, re.IGNORECASE).search
        return [path for name, path in self._files.items() if search(name)]

    def files(self, names: Iterable[str]) -> list[Path]:
        """The files behind these names, with folders of parts opened out."""
        places = {path for name in names for path in self.paths(name)}
        folders = [path for path in places if path.is_dir()]
        return [
            path
            for path in self._files.values()
            if path in places or any(map(path.is_relative_to, folders))
        ]

    def account_for_the_rest(self, names: set[str], quality: Quality) -> None:
        """List what lies behind none of these names, and stop at a further part of one."""
        if not isinstance(data := self._options.data, Path):
            return
        read = set(self.files(names))
        sheets = {find_column(name, self._sheets) for name in names}
        rest = [InputFile(path) for path in self._files.values() if path not in read]
        if any(sheets):
            others = [sheet for sheet in self._sheets if sheet not in sheets]
            widths = InputFile(data).sheet_widths(others)
            rest += [
                InputFile(data, sheet=x) for x, width in zip(others, widths, strict=True) if width
            ]
        wanted = {
            loose(pattern): name
            for name in names
            if not _format_of(name)
            for pattern in self._script.input(name).patterns
        }
        for part in rest:
            base, counter = split_counter(part.sheet or part.name)
            if not (counter and base in wanted and is_data(part.name)):
                continue
            found = self.paths(wanted[base])
            if part.sheet or not found or found[0].parent == part.path.parent:
                issue = f"{part} may be a part of {wanted[base]}, which {self._script.name} reads."
                fix = (
                    f"If it is, put all the parts in a folder named {wanted[base]}, or on one "
                    f"sheet. If not, {PUT_ASIDE}."
                )
                quality.stops.append(Problem("", "", issue, fix=fix))
        list_unread(rest, data, quality, "")

    def _frame(self, name: str) -> pl.DataFrame | None:
        if name not in self._frames:
            names, data = self._script.input(name).patterns, self._options.data
            frames = fetch_tables(self._options, names) if isinstance(data, Database) else data
            found = (find_column(each, frames) for each in names)
            self._frames[name] = next((frames[each] for each in found if each), None)
        return self._frames[name]

    def has(self, name: str) -> bool:
        if isinstance(self._options.data, Path):
            found = bool(self.paths(name))
        else:
            found = self._frame(name) is not None
        return found or self._script.input(name).optional

    def absent(self, name: str) -> AbsentInput:
        kind, data = _format_of(name), self._options.data
        wanted = kind.wanted if kind else " or ".join(self._script.input(name).patterns)
        where = data if isinstance(data, Path) else "the data"
        hint = f" {suggestion(name, self._places)}" if self._places and not kind else ""
        return AbsentInput(f"{self._script.name} reads {wanted}, which {where} lacks.{hint}")

    def stage(self, name: str, folder: Path) -> list[Path]:
        """The input as Parquet files in `folder`; the SQL can see no others."""
        if name in self._staged:
            return self._staged[name]
        if kind := _format_of(name):
            self._staged |= {table: [] for table in kind.tables}
            unpacked = kind.read(self.paths(name), self._script.sql, self._options.encoding)
            for number, (table, part) in enumerate(unpacked):
                self._staged[table].append(folder / f"{table}-{number}.parquet")
                part.write_parquet(self._staged[table][-1], compression="lz4")
            return self._staged[name]
        if sheet := find_column(name, self._sheets):
            parts = [sheet_rows(self._options.data, sheet)]
        elif isinstance(self._options.data, Path):
            raws = [
                read_parts(parts_of(path), path, self._cache, self._options.encoding)
                for path in self.paths(name)
            ]
            self.notes[name] = [note for raw in raws for note in raw.notes]
            parts = [raw.as_written for raw in raws]
        else:
            parts = [frame.lazy() for frame in [self._frame(name)] if frame is not None]
        path = folder / f"input-{len(self._staged)}.parquet"
        with reading_errors(name):
            rows = pl.concat(parts, how="diagonal_relaxed") if parts else pl.LazyFrame()
            columns = rows.collect_schema().names()
            absent = [c for c in self._script.input(name).columns if not find_column(c, columns)]
            filler = pl.LazyFrame(schema=dict.fromkeys(absent, pl.String))
            pl.concat([rows, filler], how="diagonal").sink_parquet(path, compression="lz4")
        self._staged[name] = [path]
        return [path]
