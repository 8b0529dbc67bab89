"""The tables of an extract that lies in files."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from periop.core.errors import InputError
from periop.core.problems import Problem, ProblemError, raise_all
from periop.extract.columns import CODED, FILE, ROW, loose
from periop.extract.formats.cache import delete_stale_copies
from periop.extract.formats.finding import PUT_ASIDE, Finder, Place
from periop.extract.formats.parts import FOREIGN, reading_errors
from periop.extract.formats.raw import Raw, count_notes, read_parts
from periop.extract.formats.unread import label, list_unread
from periop.extract.quality import Quality


def _read_table(
    table: str, places: list[Place], data: Path, cache: Path | None, encoding: str | None,
    quality: Quality,
) -> Raw:  # fmt: skip
    root = places[0].origin.path if len(places) == 1 else data
    raw = read_parts([part for place in places for part in place.parts], root, cache, encoding)
    count_notes(table, raw.notes, quality)
    if len(places) > 1:
        raw = replace(raw, origin=" and ".join(str(place.origin) for place in places[:3]))
    if table != "cases":
        codes = [name for name in raw.frame.collect_schema() if name.startswith(CODED)]
        return replace(raw, frame=raw.frame.drop(codes))
    if len(places) > 1:
        _refuse_copies(raw)
    return raw


def _refuse_copies(cases: Raw) -> None:
    """Without a case_id, nothing else would notice that `cases (1).csv` repeats `cases.csv`."""
    if "caseid" in map(loose, cases.frame.collect_schema()):
        return
    with reading_errors(cases.origin):
        frame = cases.frame.drop(ROW).collect()
    rows = frame.select(FILE, row=frame.drop(FILE).hash_rows()).unique()
    repeated = rows.with_columns(pl.col("row").is_duplicated()).group_by(FILE).mean()
    if len(copies := repeated.filter(pl.col("row") > 0.9)[FILE].sort()):
        issue = f"Nearly every row of {copies[0]} is in another file of cases too."
        raise ProblemError(Problem("cases", "", issue, fix=f"If it is a copy, {PUT_ASIDE}."))


def find_tables(
    data: Path, cache: Path | None, encoding: str | None = None, quality: Quality | None = None
) -> dict[str, tuple[list[Path], Callable[[], Raw]]]:
    """By table: its files, and a function that reads them.

    Args:
        data: A folder, a workbook, a zip file, or one file of cases.
        cache: Where copies of files that are slow to read are kept, if anywhere.
        encoding: The study's setting.
        quality: Gains the files that are left unread, and those whose table is in doubt.
            Without it, a doubt is raised.
    """
    if not data.exists():
        raise InputError(f"{data} does not exist. Paths start at the study's folder.")
    delete_stale_copies(cache)
    finder = Finder(data, cache, encoding)
    if data.is_dir():
        finder.search_folder()
    else:
        finder.search_one_file()
    named = dict.fromkeys(place.naming.table for place in finder.places)
    tables = {table: places for table in named if (places := finder.choose(table))}
    if quality is None or any(x[0].origin.suffix in FOREIGN for x in tables.values()):
        raise_all(finder.stops)
    if not tables.keys() & {"cases", "labs"}:
        raise InputError(
            f"{data} has no table named cases or labs, such as cases.csv. Name each file after its "
            "table, or give one file of cases as the data. For another layout, give a study that "
            "reads it, which `periop init` drafts."
        )
    quality = Quality() if quality is None else quality
    quality.stops += finder.stops
    list_unread(finder.unread, data, quality, "If periop should read it, name it after its table.")
    for table, places in tables.items():
        for place in places:
            if place.naming.kind != "exact" or place.is_buried:
                quality.count("", label(place.origin, data), f"read as {table}", "kept", 1)
    return {
        table: (
            sorted({part.path for place in places for part in place.parts}),
            partial(_read_table, table, places, data, cache, encoding, quality),
        )
        for table, places in tables.items()
    }
