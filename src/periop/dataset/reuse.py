"""Keep a study's last analysis table, so that changing only its models rebuilds nothing."""

import shutil
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from typing import Any

import polars as pl

from periop.core.cache import (
    cache_folder,
    cache_key,
    caching,
    is_cached,
    read_frames,
    write_frames,
)
from periop.core.progress import note
from periop.dataset.building import analyze
from periop.dataset.result import Analysis
from periop.extract.formats.cache import hash_file
from periop.extract.quality import Quality
from periop.extract.reading import Extract
from periop.features.plan import FeaturePlan
from periop.study.schema import Study
from periop.task.cohort import FlowStep

_AFTER_THE_TABLE = {
    "recipe", "trusted", "models", "validation", "also_validate", "thresholds", "explain",
    "subgroups", "seed",
}  # fmt: skip
_BY_NAME = ("labels", "comparators", "collected")
_INTERIM = "interim"


def table_key(study: Study, extract: Extract) -> str:
    settings = study.model_dump(mode="json", exclude=_AFTER_THE_TABLE)
    plugins = [each.code_state() for each in study.plugins]
    return cache_key(settings, extract.fingerprint(), _named_files(settings), plugins)


def reused_analysis(study: Study, extract: Extract, scheduler: str | None) -> Analysis:
    """The analysis of a prepared study: from its cache if nothing that shapes it has changed."""
    if (cache := cache_folder(study.folder)) is None:
        return analyze(study, extract, scheduler=scheduler, interim=True)
    # The kept table lists the files that were left unread, which are in no fingerprint.
    files = sorted(issue for issue in extract.quality.issues if not issue[0])
    folder = cache / f"table-{study.title}" / cache_key(table_key(study, extract), files)
    if is_cached(folder):
        note("The data and its definitions have not changed: reusing the analysis table.")
        return _read(folder)
    shutil.rmtree(folder.parent, ignore_errors=True)
    analysis = analyze(study, extract, scheduler=scheduler, interim=True)
    with caching(folder) as draft:
        _write(analysis, draft)
    return analysis


def _named_files(settings: Any) -> list[str]:
    """Hashes of the files that settings point to, such as a source or a score's table."""
    if isinstance(settings, dict | list):
        parts = settings.values() if isinstance(settings, dict) else settings
        return [digest for part in parts for digest in _named_files(part)]
    if isinstance(settings, str) and (path := Path(settings)).is_absolute():
        with suppress(OSError):  # a folder, or SQL that opens with /*
            return [hash_file(path)]
    return []


def _write(analysis: Analysis, folder: Path) -> None:
    frames = {"rows": analysis.rows, "inputs": analysis.inputs}
    for field in _BY_NAME:
        frames |= {f"{field}/{name}": frame for name, frame in getattr(analysis, field).items()}
    notes = {
        "plan": analysis.plan.model_dump(mode="json"),
        "flow": [astuple(step) for step in analysis.flow],
        "quality": analysis.quality.to_json(),
        "dated": analysis.dated,
    }
    write_frames(folder, frames, notes)
    if analysis.interim:
        (folder / _INTERIM).mkdir()
        _write(analysis.interim, folder / _INTERIM)


def _read(folder: Path) -> Analysis:
    frames, notes = read_frames(folder)
    plan = FeaturePlan.model_validate(notes["plan"])
    rows, inputs = frames.pop("rows"), frames.pop("inputs")
    by_name: dict[str, Any] = {field: {} for field in _BY_NAME}
    for key, frame in frames.items():
        field, _, name = key.partition("/")
        by_name[field][name] = frame
    return Analysis(
        rows=rows,
        inputs=inputs if inputs.width else pl.DataFrame(height=rows.height),
        features=plan.features(),
        plan=plan,
        flow=[FlowStep(*step) for step in notes["flow"]],
        quality=Quality.from_json(notes["quality"]),
        dated=notes["dated"],
        interim=_read(folder / _INTERIM) if (folder / _INTERIM).is_dir() else None,
        **by_name,
    )
