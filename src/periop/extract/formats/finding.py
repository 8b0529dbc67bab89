"""Find which files, members of zip files and sheets hold each table of an extract."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import polars as pl

from periop.core.errors import InputError
from periop.core.problems import Problem
from periop.extract.columns import KEY, REQUIRED, loose, visible
from periop.extract.formats.cache import Note, cached_parquet
from periop.extract.formats.naming import Naming, naming, table_of
from periop.extract.formats.parts import (
    EXCEL,
    FOREIGN,
    InputFile,
    is_data,
    is_hidden,
    members,
)
from periop.extract.formats.raw import parts_of
from periop.extract.formats.unread import could_hold_data, is_own_output

PUT_ASIDE = "put _ before its name, or move it away"
_EXPORT = "Export it as CSV or Parquet."
_OF_PATIENTS = {"birthdate", "died", "followeduntil"}


@dataclass(frozen=True)
class Place:
    """Something that is named after a table, and the parts in it."""

    naming: Naming
    origin: InputFile
    parts: list[InputFile]
    is_buried: bool = False  # inside a workbook or zip file that is named after no table


class Finder:
    """Gathers the places that are named after tables, and chooses among them."""

    def __init__(self, data: Path, cache: Path | None, encoding: str | None) -> None:
        self.data, self._cache, self._encoding = data, cache, encoding
        self.places: list[Place] = []
        self.unread: list[InputFile] = []
        self.stops: list[Problem] = []

    def search_folder(self) -> None:
        for entry in sorted(self.data.iterdir()):
            named = naming(entry.name)
            if entry.is_dir() and (named is None or named.kind == "hint"):
                self._pass_over(entry)
            elif entry.is_dir() and not is_hidden(entry.name):
                self._add(named, InputFile(entry), parts_of(entry, self.unread))
            elif entry.suffix.lower() == ".zip" and is_data(entry.name):
                self._guarded(self._search_zip, InputFile(entry), named)
            elif is_data(entry.name):
                self._guarded(self._search_file, InputFile(entry), named)
            elif InputFile(entry).suffix in FOREIGN and not is_hidden(entry.name):
                self._add(named, InputFile(entry), [InputFile(entry)])
            else:
                self.unread.append(InputFile(entry))

    def search_one_file(self) -> None:
        """It holds cases, unless its sheets or members are named after tables."""
        search = self._search_zip if self.data.suffix.lower() == ".zip" else self._search_file
        search(InputFile(self.data), Naming("cases", "exact"))
        self.places = [replace(place, is_buried=False) for place in self.places]

    def _guarded(
        self,
        search: Callable[[InputFile, Naming | None], None],
        part: InputFile,
        named: Naming | None,
    ) -> None:
        """A file that cannot be opened stops the job only if it is named after a table."""
        try:
            search(part, named)
        except InputError:
            if named and named.kind != "hint":
                raise
            self.unread.append(part)

    def _pass_over(self, folder: Path) -> None:
        """List a folder that is no table, unless periop or a program made it."""
        made = [folder / ".periop", folder / "pyvenv.cfg"]
        if folder.name == "truth":
            made.append(self.data / "SYNTHETIC.txt")
        if not is_hidden(folder.name) and not any(path.exists() for path in made):
            files = (InputFile(path) for path in folder.rglob("*.*") if path.is_file())
            if any(map(could_hold_data, files)):
                self.unread.append(InputFile(folder))

    def _add(
        self,
        named: Naming | None,
        origin: InputFile,
        parts: list[InputFile],
        is_buried: bool = False,
    ) -> None:
        if named is None:
            self.unread += parts
        elif named.kind != "exact" and is_own_output(origin):
            return
        else:
            sheets = [sheet for part in parts for sheet in self._own_sheets(part, named.table)]
            self.places.append(Place(named, origin, sheets, is_buried))

    def _search_zip(self, archive: InputFile, named: Naming | None) -> None:
        inside: dict[InputFile, Naming | None] = {}
        for name in members(archive.path):
            steps = map(naming, name.split("/")[::-1])
            found = sorted(filter(None, steps), key=lambda each: each.kind == "hint")
            inside[InputFile(archive.path, name)] = found[0] if found else None
        self.unread += [part for part in inside if not is_data(PurePosixPath(part.name).name)]
        inside = {part: inside[part] for part in inside if is_data(PurePosixPath(part.name).name)}
        if named and not _names_tables(list(inside.values()), named):
            if len(inside) == 1 and next(iter(inside)).suffix in EXCEL:
                self._search_file(next(iter(inside)), named)
            else:
                self._add(named, archive, list(inside))
            return
        folders: dict[Naming, list[InputFile]] = defaultdict(list)
        for part, inner in inside.items():
            if inner and inner.kind == "exact":  # in any folders, as in a partitioned export
                folders[inner].append(part)
            elif inner is None and named and archive.path != self.data:
                folders[named].append(part)
            else:
                self._search_file(part, inner, named is None)
        for inner, parts in folders.items():
            self._add(inner, parts[0], parts, named is None)

    def _search_file(self, file: InputFile, named: Naming | None, is_buried: bool = False) -> None:
        sheets = {name: naming(name) for name in file.sheets()} if file.suffix in EXCEL else {}
        owner = named if named and named.kind != "hint" else None
        if not _names_tables(list(sheets.values()), owner) or (
            owner and len(sheets) == 1 and file.path != self.data
        ):
            self._add(named, file, [file], is_buried)
            return
        sure = {name: inner for name, inner in sheets.items() if inner and inner.kind != "hint"}
        rest = self._filled(file, [name for name in sheets if name not in sure])
        # The file's own table may lie on a sheet of any name, beside sheets of other tables.
        if owner and file.path != self.data and all(x.table != owner.table for x in sure.values()):
            if not any(width > 1 for width in rest.values()):
                self._add(owner, file, [file], is_buried)
                return
            tables = [name for name, width in rest.items() if width > 1]
            if len(tables) == 1:
                sure[tables[0]] = owner
        for name in [*sure, *(name for name in rest if name not in sure)]:
            inner, sheet = sure.get(name) or sheets[name], replace(file, sheet=name)
            if inner and owner and inner.table == owner.table:
                inner = replace(inner, counter=owner.counter + inner.counter)
            self._add(inner, sheet, [sheet], is_buried or owner is None)

    def _own_sheets(self, part: InputFile, table: str) -> list[InputFile]:
        """Of a workbook, the sheets that are named after the table, else the one with a table."""
        if part.suffix not in EXCEL or part.sheet is not None or len(sheets := part.sheets()) < 2:
            return [part]
        own = [name for name in sheets if table_of(name) == table]
        rest = self._filled(part, [name for name in sheets if name not in own])
        own = own or [name for name, width in rest.items() if width > 1] or list(rest)
        if len(own) != 1 and any(table_of(name) != table for name in own or [""]):
            return [part]  # reading it says which sheets are in doubt
        self.unread += [replace(part, sheet=name) for name in rest if name not in own]
        return [replace(part, sheet=name) for name in own]

    def _filled(self, workbook: InputFile, sheets: list[str]) -> dict[str, int]:
        """Those of the sheets that hold anything, with their widths. Finding out is slow."""
        sheets = [name for name in sheets if not is_hidden(name)]

        def write(path: Path) -> list[Note]:
            pl.DataFrame({"width": workbook.sheet_widths(sheets)}).write_parquet(path)
            return []

        if self._cache is None or not sheets:
            widths = workbook.sheet_widths(sheets) if sheets else []
        else:
            key = repr(("widths", workbook.within, sheets))
            copy, _ = cached_parquet([workbook.path], key, self._cache, write)
            widths = pl.read_parquet(copy, glob=False)["width"].to_list()
        return {name: width for name, width in zip(sheets, widths, strict=True) if width}

    def choose(self, table: str) -> list[Place]:
        """The places to read a table from. The rest are left unread, or stop the job."""
        places = [place for place in self.places if place.naming.table == table]
        ranks = [
            (place.origin.suffix in FOREIGN, place.naming.kind == "hint", place.is_buried,
             place.naming.kind != "exact")
            for place in places
        ]  # fmt: skip
        chosen = [place for place, rank in zip(places, ranks, strict=True) if rank == min(ranks)]
        if chosen[0].naming.kind == "hint" or (chosen[0].is_buried and table != "cases"):
            chosen = [place for place in chosen if self._fits(place, table, [])]
        elif chosen[0].origin.suffix in FOREIGN:
            self._stop(table, f"periop does not read {chosen[0].origin}.", _EXPORT)
        self._check_apart(table, chosen)
        for place in places:
            if any(place is each for each in chosen):
                continue
            if place.origin.suffix in FOREIGN and place.naming.kind != "hint":
                if place.naming.counter not in [each.naming.counter for each in chosen]:
                    self._stop(table, f"periop does not read {place.origin}.", _EXPORT)
            elif chosen and not _is_archive(place, chosen) and self._fits(place, table, chosen):
                self._in_doubt(table, chosen[0], place)
            self.unread += place.parts or [place.origin]
        return chosen

    def _fits(self, place: Place, table: str, chosen: list[Place]) -> bool:
        """Whether its columns are the table's. Other cases are often new data for a model."""
        if table == "cases" or not place.parts or place.origin.suffix in FOREIGN:
            return False
        own = set(map(loose, visible(place.parts[0].columns(self._encoding))))
        if table != "patients" and own >= set(map(loose, REQUIRED[table])):
            return True
        if not chosen or not chosen[0].parts:
            return table == "patients" and loose(KEY[table]) in own and len(own & _OF_PATIENTS) > 0
        known = set(map(loose, visible(chosen[0].parts[0].columns(self._encoding))))
        return 3 * len(own & known) > 2 * len(own | known)

    def _check_apart(self, table: str, chosen: list[Place]) -> None:
        """Places are parts of one table if their numbers or dates tell them apart."""
        seen: dict[str, Place] = {}
        for place in chosen:
            if (other := seen.setdefault(loose(place.naming.counter), place)) is not place:
                self._in_doubt(table, other, place)
        # cases_2024.csv beside cases.csv may as well be new data, or a later export of the same.
        dated = [place for place in chosen if place.naming.is_dated]
        if table == "cases" and "" in seen and dated:
            self._in_doubt(table, seen[""], dated[0])

    def _in_doubt(self, table: str, first: Place, second: Place) -> None:
        fix = (
            f"If they are parts of one table, put them in a folder named {table}, or number them: "
            f"{table}_1, {table}_2. If one is not needed, {PUT_ASIDE}."
        )
        self._stop(table, f"Both {first.origin} and {second.origin} could be {table}.", fix)

    def _stop(self, table: str, issue: str, fix: str) -> None:
        self.stops.append(Problem(table, "", issue, fix=fix))


def _names_tables(inner: list[Naming | None], outer: Naming | None) -> bool:
    """Whether a file's sheets or members name tables, and not only the file itself does."""
    sure = [each for each in inner if each and each.kind != "hint"]
    if outer is None:
        return bool(sure)
    return any(
        each.table == outer.table or (each.kind == "exact" and not each.counter) for each in sure
    )


def _is_archive(place: Place, chosen: list[Place]) -> bool:
    """Whether it is a member of a zip file that was unpacked beside it."""
    unpacked = {part.path.name for each in chosen for part in each.parts}
    return place.origin.member is not None and PurePosixPath(place.origin.name).name in unpacked
