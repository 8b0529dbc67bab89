"""`periop check`: every problem, event counts and sample size. It fits nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from periop.commands.check_result import ASSUMED_AUROC, Check
from periop.commands.fit_problems import column_problems, model_problems
from periop.commands.outputs import protect_inputs
from periop.core.errors import InputError
from periop.core.output_files import whole_file
from periop.core.problems import Problem, collected, worst_first
from periop.dataset.building import open_study, refuse_no_cases
from periop.dataset.examining import Examination, examine
from periop.dataset.result import Analysis
from periop.evaluation.binary.adequacy import count_parameters
from periop.evaluation.sample_size import development_size, validation_size
from periop.extract.columns import find_column, visible
from periop.extract.reading import Extract
from periop.review.advice import advised
from periop.study.loading import StudyLike, load_study
from periop.study.schema import Study
from periop.task.targets.base import Target


def check(study: StudyLike, output: str | Path | None = None, *, overwrite: bool = False) -> Check:
    """What the study's data holds and lacks, with every problem that one attempt can find.

    Args:
        study: A study file, or a dictionary with its keys.
        output: An .html file to write as well: a page that shows each column and test as it was
            read. It holds patients' values, so only its owner may read it.
        overwrite: Whether to replace an earlier page.

    Returns:
        What was found. Whatever would stop a run is under `problems`, and is not raised.

    Example:
        >>> extract = periop.simulate(200, "extract")
        >>> study = {"data": extract, "outcomes": {"aki": {"kind": "aki"}}, "predictors": ["age"]}
        >>> checked = periop.check(study)
        >>> checked.problems
        []
        >>> checked.outcomes.columns[:4]
        ['outcome', 'known', 'events', 'unknown']
    """
    loaded = load_study(study, needs_outcomes=False)
    with _page_file(output, loaded, overwrite) as draft:
        stops: list[Problem] = []
        found = None
        with collected(stops):
            found = examine(loaded, open_study(loaded, strict=False))
        result = _result(found) if found else Check()
        problems = worst_first([*stops, *result.all_problems, *model_problems(loaded)])
        result = replace(result, all_problems=list(map(advised, problems)))
        if draft and output:
            from periop.review.page import write_review

            write_review(loaded, found, result.all_problems, draft)
            result = replace(result, page=Path(output).expanduser().resolve())
    return result


@contextmanager
def _page_file(output: str | Path | None, study: Study, overwrite: bool) -> Iterator[Path | None]:
    """Claim the page's file before the work starts."""
    if output is None:
        yield None
        return
    protect_inputs(output, study)
    if Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{output}: end the page's name with .html.")
    with whole_file(output, overwrite) as draft:
        draft.touch(mode=0o600)
        yield draft


def _result(found: Examination) -> Check:
    extract, analysis = found.extract, found.analysis
    problems = found.quality.problems()
    # An entry of the study may meet a problem of reading again, such as a formula's syntax.
    read = tuple(each.issue for each in problems if each.effect == "stops")
    problems += [each for each in found.failures.problems() if not each.issue.endswith(read)]
    if analysis is None:
        missing = _missing(_own_columns(extract), "cases")
        result = Check(extract.synthetic, found.quality, found.coverage, missing)
    else:
        result = _with_analysis(found.study, extract, analysis)
        problems += _unusable(found, analysis)
    return replace(result, all_problems=problems, waiting=found.failures.waiting())


def _unusable(found: Examination, analysis: Analysis) -> list[Problem]:
    """What is wrong with the finished table, unless data that was not read would explain it."""
    stops, study = found.quality.stopping(), found.study
    problems: list[Problem] = []
    if not analysis.rows.height:
        if not any(stop.table in ("cases", "patients", "labs") for stop in stops):
            with collected(problems):
                refuse_no_cases(analysis.flow)
        return problems
    for name, labels in analysis.labels.items():
        outcome, label = study.outcomes[name], labels["label"]
        sources = outcome.columns()
        explained = any(
            find_column(stop.column, sources)
            if sources
            else stop.table in {"cases", *outcome.reads()} or not outcome.reads()
            for stop in stops
        )
        if not (outcome.target.can_fit(label.to_numpy()) or explained):
            events, known = outcome.target.had_event(label).sum(), label.count()
            issue = (
                f"outcomes.{name}: {events:,} of {known:,} known labels are events, and a model "
                "needs both events and others."
            )
            problems.append(Problem("", "", issue, fix="Check its definition."))
    return problems + column_problems(study, analysis)


def _own_columns(extract: Extract) -> pl.DataFrame | None:
    return None if extract.cases is None else extract.cases[:, visible(extract.cases.columns)]


def _with_analysis(study: Study, extract: Extract, analysis: Analysis) -> Check:
    assert analysis.coverage is not None
    frames = {
        "cases": _own_columns(extract),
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
            _summary(name, study.outcomes[name].target, labels, parameters)
            for name, labels in analysis.labels.items()
        ),
        definitions={name: each.definition() for name, each in study.outcomes.items()},
        unknowns={
            name: dict(sorted(labels["unknown_reason"].drop_nulls().value_counts().iter_rows()))
            for name, labels in analysis.labels.items()
        },
    )


def _summary(name: str, target: Target, labels: pl.DataFrame, parameters: int) -> dict[str, Any]:
    known, events = labels["label"].count(), int(target.had_event(labels["label"]).sum())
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
