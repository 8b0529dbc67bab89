"""Which columns of cases a study may predict from."""

import json

import polars as pl

from periop.core.errors import InputError
from periop.core.problems import Problem, raise_all
from periop.dataset.leaks import screen
from periop.dataset.result import Analysis
from periop.extract.columns import find_column, resolve_column
from periop.extract.sql import columns_in
from periop.features.function import FunctionFeature
from periop.study.schema import Study

# An outcome may be timed from these without using them up.
_LANDMARKS = {"start", "end", "admitted"}
_KNOWN_AT = "known_at"


def column_named(name: str, study: Study, columns: list[str]) -> str:
    """The column that a study means, by its new name or by its name in the file."""
    new_names = {old: new for new, old in study.renames("cases").items()}
    return find_column(name, columns) or find_column(new_names.get(name, name), columns) or name


def predictor_columns(study: Study, columns: list[str]) -> list[str]:
    """The study's predictors among `columns`; none may be, or come from, an outcome's column."""
    predictors = [column_named(name, study, columns) for name in study.predictors]
    for name, outcome in study.outcomes.items():
        defining = {column_named(column, study, columns) for column in outcome.columns()}
        defining = set().union(*(_sources(column, study, columns) for column in defining))
        for predictor in predictors:
            if shared := _sources(predictor, study, columns) & defining - _LANDMARKS:
                link = (
                    "defines"
                    if predictor in shared
                    else f"comes from '{min(shared)}', which defines"
                )
                raise InputError(
                    f"predictors: '{predictor}' {link} the outcome '{name}', so it cannot predict. "
                    "Remove it."
                )
    return predictors


def refuse_leaks(study: Study, analysis: Analysis) -> None:
    """Stop on a predictor that gives an outcome away, unless the study trusts it."""
    rows, columns = analysis.rows, analysis.rows.columns
    trusted = {column_named(name, study, columns) for name in study.trusted}
    suspects = [name for name in analysis.plan.predictors if name not in trusted]
    events = {
        name: study.outcomes[name].target.had_event(frame["label"])
        for name, frame in analysis.labels.items()
    }
    # A user's function is given only what was known, but it can look elsewhere.
    functions = [each for each in analysis.plan.blocks if isinstance(each, FunctionFeature)]
    for function in functions:
        if not any(analysis.inputs[name].count() for name in function.columns):
            raise InputError(
                f"features: `{function.called}` gave no value for any case. Check the names that "
                "it looks for: `periop check` lists them as they are read, such as map and sodium."
            )
    computed = [name for each in functions for name in each.columns if name not in trusted]
    screened = analysis.inputs[:, [*suspects, *computed]]
    reasons = screen(screened, events) if screened.width else {}
    for name in suspects:
        for source in sorted(_sources(name, study, columns)):
            link = "" if source == name else f"is worked out from '{source}', which "
            if _after_the_moment(source, rows):
                reasons[name] = f"{link}comes after the moment"
            elif (known := _known_at(source, columns)) and _after_the_moment(known, rows):
                reasons[name] = f"{link}is known only at '{known}', after the moment"
    raise_all(
        Problem(
            "cases",
            name,
            f"The predictor '{name}' {reason}, so it may not be known at the moment of prediction.",
            fix="Remove it from `predictors`, unless it truly is known by then.",
            setting=f"trusted: [{json.dumps(name, ensure_ascii=False)}]",
        )
        for name, reason in reasons.items()
    )


def _known_at(column: str, columns: list[str]) -> str | None:
    """`apache_known_at` is when every column that begins with `apache_` became known."""
    stamps = (name for name in columns if name.endswith(f"_{_KNOWN_AT}"))
    return next((s for s in stamps if f"{column}_".startswith(s.removesuffix(_KNOWN_AT))), None)


def _after_the_moment(column: str, rows: pl.DataFrame) -> bool:
    if column == "died_in_hospital":
        return True
    if rows.get_column(column, default=pl.Series()).dtype != pl.Datetime:
        return False
    if not rows["predicted_at"].count():
        return column == "discharged"
    later = rows[column] > rows["predicted_at"]
    return 2 * later.sum() > later.count()


def _sources(column: str, study: Study, columns: list[str]) -> set[str]:
    """The column, and all that it is derived from."""
    formulas = {column_named(name, study, columns): sql for name, sql in study.derive.items()}
    found, waiting = set(), [column]
    while waiting:
        found.add(name := waiting.pop())
        if name in formulas:
            waiting += {column_named(c, study, columns) for c in columns_in(formulas[name])} - found
    return found


def with_subgroups(study: Study, analysis: Analysis) -> Study:
    """The study with its subgroups spelled as the table has them."""
    columns = analysis.rows.columns
    names = [
        resolve_column(column_named(name, study, columns), columns) for name in study.subgroups
    ]
    return study.model_copy(update={"subgroups": names})
