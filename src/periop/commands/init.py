"""`periop init`: a first study, drafted from the data."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from periop.core.cache import cache_folder
from periop.core.errors import InputError
from periop.core.options import parse_options
from periop.core.output_files import whole_file
from periop.core.problems import Problem
from periop.core.progress import note
from periop.core.yaml_text import parse_yaml
from periop.drafting.layout import propose_layout
from periop.drafting.outcomes import asked_outcomes, possible_outcomes
from periop.drafting.presets import preset_for
from periop.drafting.survey import Survey, survey
from periop.drafting.writing import study_text
from periop.extract.options import ReadingOptions
from periop.extract.parsing.times import to_local
from periop.extract.reading import Extract, open_extract

_SETTINGS = ("date_order", "decimal", "timezone", "encoding", "offsets")


def init(
    data: str | Path,
    outcome: str | Sequence[str] | None = None,
    output: str | Path = "study.yaml",
    *,
    date_order: str | None = None,
    decimal: str | None = None,
    timezone: str | None = None,
    encoding: str | None = None,
    offsets: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Draft a commented study from the data, for you to read and change.

    Where the files have other names than periop's tables, a source file is written beside it.

    Args:
        data: A file or a folder.
        outcome: One or several: a column of two values, an SQL condition, or `aki`, `death` or
            `reintubation`. Without one, the data's likely outcomes are proposed.
        output: The .yaml file to write.
        date_order: `day_first` or `month_first`, for dates that could be read either way.
        decimal: `point` or `comma`, for numbers that could be read either way.
        timezone: The zone of times that name none, such as `Europe/Berlin`.
        encoding: The encoding of text files, such as `gbk`, where the default reading is wrong.
        offsets: The unit of times that are given as numbers: `min`, or `min from start`.
        overwrite: Whether to replace an earlier study of that name.

    Returns:
        The study's path.

    Example:
        >>> extract = periop.simulate(300, "extract")
        >>> study = periop.init(extract, outcome="aki")
        >>> "aki" in study.read_text()
        True
    """
    if not isinstance(data, str | Path):
        raise InputError(
            f"init reads a file or a folder, not a {type(data).__name__}. Save it first."
        )
    path, study = Path(data).expanduser().resolve(), Path(output).expanduser().resolve()
    if study.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(f"{output}: end the study's name with .yaml.")
    given = dict(zip(_SETTINGS, (date_order, decimal, timezone, encoding, offsets), strict=True))
    settings: dict[str, Any] = {key: value for key, value in given.items() if value}
    if offsets and " from " in offsets:
        settings["offsets"] = dict(zip(("unit", "from"), offsets.split(" from "), strict=False))
    asked = [outcome] if isinstance(outcome, str) else list(outcome or ())
    with whole_file(study, overwrite) as draft, TemporaryDirectory() as scratch, _with_flags():
        cache = cache_folder(study.parent)
        layout = propose_layout(path, cache, parse_options(ReadingOptions, settings))
        source = layout.source
        if layout.sql:
            source = str(Path(scratch, study.with_suffix(".sql").name))
            Path(source).write_text(layout.sql, encoding="utf-8")

        def surveyed() -> tuple[Extract, Survey]:
            place = {"data": layout.data, "source": source, "columns": layout.columns}
            extract = _open(place | settings, cache)
            if "followed_until" not in settings and (last_death := _missing_follow_up(extract)):
                settings["followed_until"] = last_death
                extract = _open(place | settings, cache)
            preset, renames = preset_for(layout.source), extract.options.renames("cases")
            candidates = asked_outcomes(asked, extract, renames) or preset.outcomes
            candidates = candidates or possible_outcomes(extract)
            return extract, survey(extract, candidates, bool(asked), preset)

        extract, found = surveyed()
        if codes := _missing_codes(found.problems):
            settings["missing"] = codes
            extract, found = surveyed()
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


def _open(settings: dict[str, Any], cache: Path | None) -> Extract:
    extract = open_extract(parse_options(ReadingOptions, settings), cache=cache)
    extract.shards()
    return extract


@contextmanager
def _with_flags() -> Iterator[None]:
    """There is no study yet to write a setting in."""
    try:
        yield
    except InputError as error:
        flags = [f"--{key.replace('_', '-')}" for key in _SETTINGS if f"{key}: " in str(error)]
        if not flags:
            raise
        hint = f"To periop init, give that setting as {' or '.join(flags)}."
        raise InputError(f"{error}\n{hint}") from None


def _missing_codes(problems: Iterable[Problem]) -> dict[str, list[Any]]:
    """What reading proposes for `missing`, by column."""
    codes: dict[str, list[Any]] = {}
    for problem in problems:
        if problem.setting.startswith("missing: {"):
            for name, own in parse_yaml(problem.setting)["missing"].items():
                codes.setdefault(str(name), []).extend(own)
    return codes


def _missing_follow_up(extract: Extract) -> str | None:
    """Deaths were being recorded at least until the last one; some studies need such a date."""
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
