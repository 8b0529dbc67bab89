"""Settle a study against its extract, before any shard is read."""

from typing import Any

from periop.dataset.dates import without_made_up_dates
from periop.dataset.failures import Failures, chosen_features, try_entries
from periop.dataset.predictors import column_named, predictor_columns
from periop.extract.columns import visible
from periop.extract.reading import Extract
from periop.extract.records import Records
from periop.features.plan import FeaturePlan, make_plan
from periop.scores.critical_values import CriticalValues
from periop.scores.registry import parse_comparator
from periop.study.schema import Study
from periop.study.validation import ThresholdRule


def with_entries_prepared(study: Study, extract: Extract, failures: Failures) -> Study:
    """The study with its outcomes and comparators settled, as far as they can be."""
    with failures.of("dates"):
        study = without_made_up_dates(study, extract)
    with failures.of("schedule"):
        study = _with_schedule_defaults(study, extract)
    outcomes, comparators = dict(study.outcomes), list(study.comparators)
    for name, outcome in study.outcomes.items():
        with failures.of("outcomes", name):
            outcomes[name] = outcome.prepare(extract)
    for place, comparator in enumerate(study.comparators):
        with failures.of("comparators", comparator.name):
            comparators[place] = comparator.prepare(extract, study.schedule)
    return study.model_copy(update={"outcomes": outcomes, "comparators": comparators})


def _with_schedule_defaults(study: Study, extract: Extract) -> Study:
    """Unless told otherwise: the schedule's comparators, and thresholds by replay if it can be."""
    schedule, comparators = study.schedule, study.comparators
    changes: dict[str, Any] = {}
    if "comparators" not in study.model_fields_set:
        defaults = map(parse_comparator, schedule.default_comparators)
        if comparators := [each for each in defaults if each.suits(extract)]:
            changes["comparators"] = comparators
    if "thresholds" not in study.model_fields_set and schedule.several_moments:
        listed = schedule.by_day and any(isinstance(each, CriticalValues) for each in comparators)
        rules = ["replay", "workload", "youden"] if listed else ["replay", "youden"]
        changes["thresholds"] = [ThresholdRule(rule=rule) for rule in rules]
    return study.model_copy(update=changes)


def plan_of(study: Study, extract: Extract) -> FeaturePlan:
    """Raises at the first predictor or feature that is wrong; `try_inputs` finds them all."""
    predictors = predictor_columns(study, _columns(extract))
    return make_plan(extract, study.schedule, study.lookback, predictors, study.features)


def try_inputs(study: Study, extract: Extract, failures: Failures) -> None:
    """Add each predictor, feature block and cohort condition that cannot work to `failures`."""
    columns = _columns(extract)
    for name in study.predictors:
        with failures.of("predictors", name):
            predictor_columns(study.model_copy(update={"predictors": [name]}), columns)
    for part in chosen_features(study, extract.tables):
        with failures.of("features", part.name):
            plan_of(study.model_copy(update={"predictors": [], "features": [part]}), extract)
    if extract.cases is None or not study.schedule.per_case:
        return  # such rows are made from the long tables, a shard at a time
    spelled = {
        column_named(name, study, columns): name
        for name in study.predictors
        if ("predictors", name) not in failures
    }
    plan, found = FeaturePlan(schedule=study.schedule, predictors=tuple(spelled)), Failures()
    records = Records(extract.cases, extract.patients, timezone=study.timezone)
    try_entries(records, found, plan, study.cohort, {}, [])
    for (key, name), problems in found.by_entry.items():
        failures.by_entry[key, spelled[name] if key == "predictors" else name] = problems


def _columns(extract: Extract) -> list[str]:
    return [] if extract.cases is None else visible(extract.cases.columns)
