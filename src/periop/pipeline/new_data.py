"""Open data for a saved model, reading it as the model's own data was read."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from periop.core.cache import cache_folder
from periop.core.errors import InputError
from periop.core.progress import note
from periop.dataset.building import analyze, prepared
from periop.dataset.result import Analysis
from periop.extract.columns import find_column
from periop.extract.options import AS_GIVEN, ReadingOptions, Terms
from periop.extract.reading import Extract, open_extract
from periop.extract.records import TABLES
from periop.extract.terms.terminology import extended
from periop.pipeline.derived import Deriver, guesses
from periop.pipeline.model import Model
from periop.study.schema import Study
from periop.study.validation import ThresholdRule


def open_for_model(model: Model, study: Study, tables: Iterable[str] = ()) -> Extract:
    """The model's tables and `tables`. What the study says about reading comes first."""
    plan, own = model.manifest.plan, model.reading
    if "predict_at" in study.model_fields_set and str(study.predict_at) != str(plan.schedule):
        raise InputError(
            f"The model predicts at '{plan.schedule}', and the study at '{study.predict_at}'. "
            "Remove `predict_at` from the study."
        )
    for name in model.manifest.rewritten:
        if find_column(name, study.derive) is None:
            raise InputError(
                f"The model's study changed the column '{name}' under `derive`, and format 1 keeps "
                "no SQL. Give a study that derives it in the same way; for values that are "
                f"changed already, write derive: {{{name}: {name}}}."
            )
    inherited = {key: getattr(own, key) for key in own.model_fields_set - study.model_fields_set}
    as_given = {name: unit for name, unit in own.units.items() if unit == AS_GIVEN}
    # A column whose type the study's own `derive` changes is left for the data to type.
    retyped = {
        name
        for name, column in model.manifest.derive.columns.items()
        if column.raw_type not in (None, column.type) and find_column(name, study.derive)
    }
    joined = {
        "types": study.types | {n: kind for n, kind in own.types.items() if n not in retyped},
        "terminology": _joined_terms(own, study),
        "missing": own.missing | study.missing,
        "units": as_given | (study.units or own.units),
    }
    reading = study.model_copy(update=inherited | joined)
    extract = open_extract(
        reading,
        tables={*plan.tables, *tables},
        cache=cache_folder(study.folder),
        new_data=True,
        complete=Deriver(model.manifest.derive),
    )
    model.check_tables(extract.tables)
    if extract.cases is not None and plan.schedule.per_case:
        model.check_columns(extract.cases.columns, [*plan.predictors, *sorted(plan.case_columns)])
    for text in guesses(extract.quality):
        note(f"{text}.")
    return extract


def _joined_terms(own: ReadingOptions, study: Study) -> dict[Any, Terms]:
    """A study's terms add to the model's, whose units its features were learned in."""
    joined = {table: dict(terms) for table, terms in own.terminology.items()}
    for table, terms in study.terminology.items():
        known = joined.setdefault(table, {})
        for name, term in terms.items():
            name = find_column(name, known) or name
            known[name] = extended(known.get(name), term)
    return joined


def shared_outcomes(model: Model, study: Study) -> list[str]:
    if not (shared := [name for name in study.outcomes if name in model.manifest.outcomes]):
        raise InputError(
            f"The model predicts {', '.join(model.manifest.outcomes)}, and the study defines "
            f"{', '.join(study.outcomes)}. Give the study's outcomes the model's names."
        )
    return shared


def analyze_for_model(model: Model, study: Study) -> tuple[Study, Extract, Analysis]:
    """The model's features beside the study's labels, for the outcomes that both have."""
    manifest, shared = model.manifest, shared_outcomes(model, study)
    extract = open_for_model(model, study, TABLES)
    thresholds = [ThresholdRule.from_name(rule) for rule in manifest.outcomes[shared[0]].thresholds]
    changes = {"predict_at": manifest.plan.schedule, "thresholds": thresholds}
    study = study.model_copy(update=changes)
    study = prepared(study, extract)
    analysis = analyze(study, extract, manifest.plan, interim=True)
    return (
        study.model_copy(update={"outcomes": {name: study.outcomes[name] for name in shared}}),
        extract,
        replace(analysis, labels={name: analysis.labels[name] for name in shared}),
    )
