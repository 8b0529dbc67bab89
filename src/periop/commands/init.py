"""`periop init`: a first study, drafted from the data."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from periop.drafting.layout import Layout, propose_layout
from periop.drafting.outcomes import asked_outcomes, possible_outcomes
from periop.drafting.presets import preset_for
from periop.drafting.survey import survey
from periop.drafting.writing import study_text
from periop.errors import InputError
from periop.extract.options import ReadingOptions
from periop.extract.parsing.times import to_local
from periop.extract.reading import Extract, open_extract
from periop.files import whole_file
from periop.options import parse_options
from periop.progress import note
from periop.stash import cache_folder

_SETTINGS = ("date_order", "decimal", "timezone")


def init(
    data: str | Path,
    outcome: str | Sequence[str] | None = None,
    output: str | Path = "study.yaml",
    *,
    date_order: str | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a commented study for `data`, a file or a folder, and return its path.

    Each `outcome` is a column of two values, an SQL condition, or `aki`, `death` or `reintubation`;
    without one, the data's likely outcomes are proposed. Where renaming columns is not enough, a
    source file is written beside the study. The other settings are the study's of the same names.
    """
    if not isinstance(data, str | Path):
        raise InputError(
            f"init reads a file or a folder, not a {type(data).__name__}. Save it first."
        )
    path, study = Path(data).expanduser().resolve(), Path(output).expanduser().resolve()
    if study.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{output}: end the study's name with .yaml.")
    given = dict(zip(_SETTINGS, (date_order, decimal, timezone), strict=True))
    settings = {key: value for key, value in given.items() if value}
    asked = [outcome] if isinstance(outcome, str) else list(outcome or ())
    with whole_file(study, overwrite) as draft, tempfile.TemporaryDirectory() as scratch:
        cache = cache_folder(study.parent)
        layout = propose_layout(path, cache)
        source = layout.source
        if layout.sql:
            source = str(Path(scratch, study.with_suffix(".sql").name))
            Path(source).write_text(layout.sql, encoding="utf-8")

        def opened() -> Extract:
            return _open({"data": layout.data, "source": source, **settings}, layout, cache)

        extract = opened()
        if last_death := _missing_follow_up(extract):
            settings["followed_until"] = last_death
            extract = opened()
        renames = layout.columns.get("cases", {})
        preset = preset_for(layout.source)
        candidates = asked_outcomes(asked, extract, renames) or preset.outcomes
        found = survey(extract, candidates or possible_outcomes(extract), bool(asked), preset)

        head = {"data": _path_from(study.parent, layout.data)}
        if source:
            head["source"] = Path(source).name
        draft.write_text(study_text(head | settings, layout, extract, found), encoding="utf-8")
        if layout.sql:
            with whole_file(study.with_suffix(".sql"), overwrite) as sql:
                sql.write_text(layout.sql, encoding="utf-8")
    if layout.unused:
        note(f"Not matched to a table, and not read: {', '.join(layout.unused)}")
    for problem in found.problems:
        note(f"Fix before running: {problem}")
    if not any(each.on for each in found.outcomes.values()):
        note("No outcome with events was found: name one in the study, or with --outcome.")
    return study


def _open(settings: dict[str, Any], layout: Layout, cache: Path | None) -> Extract:
    columns = layout.columns.get("cases", {}) | {
        table: names for table, names in layout.columns.items() if table != "cases"
    }
    try:
        options = parse_options(
            ReadingOptions, settings | {"columns": columns, "derive": layout.derive}
        )
        extract = open_extract(options, cache=cache)
        extract.shards()
    except InputError as error:
        flags = [f"--{key.replace('_', '-')}" for key in _SETTINGS if f"{key}: " in str(error)]
        hint = f"\nTo periop init, give that setting as {flags[0]}." if flags else ""
        raise InputError(f"{error}{hint}") from None
    return extract


def _missing_follow_up(extract: Extract) -> str | None:
    """Deaths were being recorded at least until the last one; lab-day studies need such a date."""
    patients = extract.patients
    if extract.cases is not None or patients is None or not patients["died"].count():
        return None
    if patients["followed_until"].count() > len(patients) / 2:
        return None
    return str(to_local(patients["died"], extract.options.timezone).dt.date().max())


def _path_from(folder: Path, path: Path) -> str:
    """Relative where the two are near, so that they can move together."""
    near = path.is_relative_to(folder.parent) and folder.parent != Path(folder.anchor)
    return Path(os.path.relpath(path, folder)).as_posix() if near else str(path)
