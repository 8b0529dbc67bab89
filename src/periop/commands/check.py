"""`periop check`: data quality, event counts and sample size. It fits nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from operator import add

import polars as pl

from periop.analysis.building import analyze, open_study, prepared
from periop.analysis.coverage import coverage, merge_coverage
from periop.analysis.predictors import refuse_leaks, with_subgroups
from periop.analysis.result import Analysis
from periop.commands.check_result import ASSUMED_AUROC, Check
from periop.errors import InputError
from periop.evaluation.adequacy import count_parameters
from periop.evaluation.sample_size import development_size, validation_size
from periop.experiment.development import check_models
from periop.extract.quality import Quality
from periop.extract.reading import Extract
from periop.extract.sharding.shards import Shard
from periop.parallel import run_jobs
from periop.study.loading import StudyLike, load_study


def check(study: StudyLike) -> Check:
    """What the study's data holds and lacks.

    Whatever would stop a run, once the files can be read at all, is listed under `problems`
    beside everything else that could be found out.
    """
    loaded = load_study(study, needs_outcomes=False)
    problems: list[str] = []
    extract = open_study(loaded)
    try:
        loaded = prepared(loaded, extract)
        analysis = analyze(loaded, extract, with_coverage=True)
    except InputError as error:
        result = _without_analysis(extract)
        with _collected(problems):
            result.quality.enforce()  # a wrong unit or key is the likelier cause
        problems = problems or [str(error)]
    else:
        result = replace(
            _with_analysis(extract, analysis),
            definitions={name: each.definition() for name, each in loaded.outcomes.items()},
        )
        problems += [
            f"outcomes.{row['outcome']}: {row['events']:,} of {row['known']:,} known labels are "
            "events, and a model needs both events and others. Check its definition."
            for row in result.outcomes.iter_rows(named=True)
            if row["events"] in (0, row["known"])
        ]
        with _collected(problems):
            refuse_leaks(with_subgroups(loaded, analysis), analysis)
    with _collected(problems):
        check_models(loaded)
    return replace(result, problems=problems)


@contextmanager
def _collected(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        problems.append(str(error))


def _survey(shard: Shard) -> tuple[Quality, pl.DataFrame]:
    records, quality = shard.load()
    return quality, coverage(records)


def _without_analysis(extract: Extract) -> Check:
    qualities, counts = zip(*run_jobs(_survey, extract.shards(), "Reading"), strict=True)
    quality = reduce(add, qualities, extract.quality)
    missing = _missing(extract.cases, "cases")
    return Check(extract.synthetic, quality, merge_coverage(list(counts)), missing)


def _with_analysis(extract: Extract, analysis: Analysis) -> Check:
    assert analysis.coverage is not None
    frames = {
        "cases": extract.cases,
        "feature": analysis.inputs.drop(analysis.plan.predictors),
        "comparator": pl.DataFrame({n: each["score"] for n, each in analysis.comparators.items()}),
    }
    parameters = count_parameters(analysis.inputs)
    return Check(
        synthetic=extract.synthetic,
        quality=analysis.quality,
        coverage=analysis.coverage,
        missing=pl.concat(_missing(frame, kind) for kind, frame in frames.items()),
        flow=analysis.flow,
        parameters=parameters,
        outcomes=pl.DataFrame(
            [_summary(name, labels, parameters) for name, labels in analysis.labels.items()]
        ),
        unknowns={
            name: dict(sorted(labels["unknown_reason"].drop_nulls().value_counts().iter_rows()))
            for name, labels in analysis.labels.items()
        },
    )


def _summary(name: str, labels: pl.DataFrame, parameters: int) -> dict[str, str | int | None]:
    known, events = labels["label"].count(), int(labels["label"].sum())
    rate = events / known if 0 < events < known else None
    return {
        "outcome": name,
        "known": known,
        "events": events,
        "unknown": labels.height - known,
        "died_first": int(labels["died_first"].sum()),
        "needed_to_develop": development_size(parameters, rate).needed
        if rate and parameters
        else None,
        "needed_to_validate": validation_size(rate, ASSUMED_AUROC).needed if rate else None,
    }


def _missing(frame: pl.DataFrame | None, kind: str) -> pl.DataFrame:
    columns = [] if frame is None else frame.get_columns()
    rows = [(kind, column.name, column.null_count(), len(column)) for column in columns]
    schema = {"kind": pl.String, "column": pl.String, "missing": pl.Int64, "rows": pl.Int64}
    return pl.DataFrame(rows, pl.Schema(schema), orient="row")
