"""Every statistic of a run's yes-or-no outcomes."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small, shown
from periop.core.parallel import run_jobs
from periop.evaluation.binary import adequacy, comparisons, groups, multilabel, variation
from periop.evaluation.binary.classification import Confusion, flags, is_flag, measures
from periop.evaluation.binary.curves import curves
from periop.evaluation.binary.metrics import HEADLINE, METRICS
from periop.evaluation.binary.performance import Performance
from periop.evaluation.evidence import Evidence
from periop.evaluation.pooled import PooledPredictions
from periop.evaluation.records import Record, estimated, tidy
from periop.evaluation.statistics import (
    ALL_OUTCOMES,
    METRICS_SCHEMA,
    Counts,
    OutcomeStatistics,
    Statistics,
    describe_outcome,
)


@dataclass(frozen=True)
class BinaryStatistics(OutcomeStatistics):
    """A frame is empty where it does not apply. Estimates are value, low, high and note."""

    metrics: pl.DataFrame  # model, metric, estimate, and the spread over folds and repeats
    curves: pl.DataFrame
    confusion: pl.DataFrame  # model, rule, threshold, the four counts
    classification: pl.DataFrame  # model, rule, metric, estimate
    differences: pl.DataFrame  # model, other, cases, metric, both values, estimate, p, p_delong
    added_value: pl.DataFrame  # as `differences`
    accuracy_tests: pl.DataFrame  # model, other, rule, both accuracies, p_mcnemar, p_fisher
    false_alarms: pl.DataFrame  # model, other, metric, estimate
    subgroups: pl.DataFrame  # variable, level, cases, events, metric, estimate; the first model
    folds: pl.DataFrame  # as `subgroups`
    further: pl.DataFrame  # validation, model, cases, events, metric, estimate
    unknown_as_negative: pl.DataFrame  # model, metric, estimate
    stability: variation.Stability | None
    size: adequacy.Adequacy | None


def measure(pooled: PooledPredictions, names: list[str]) -> Statistics:
    evidence = pooled.evidence
    results = run_jobs(partial(_measure_outcome, pooled), names, "Measuring")
    outcomes = {found.name: found for found, _ in results}
    records = [record for found in outcomes.values() for record in _metric_records(found)]

    parts = {found.name: each for found, each in results if not _is_composite(evidence, found.name)}
    combined = [name for name, each in parts.items() if not each[evidence.models[0]].missing_class]
    combined, agreements = combined if len(combined) > 1 else [], []
    for model in evidence.models + evidence.comparators if combined else []:
        scored = pl.concat(pooled.with_unlabeled(outcome, model) for outcome in combined)
        estimates = multilabel.over_outcomes([parts[outcome][model] for outcome in combined])
        estimates |= multilabel.any_outcome(
            scored, len(combined), pooled.seed, pooled.cross_validated
        )
        records += estimated(estimates, outcome=ALL_OUTCOMES, model=model)
        if model == evidence.models[0]:
            agreements = multilabel.agreements(scored, combined)
    metrics = pl.DataFrame(records, METRICS_SCHEMA).fill_nan(None)
    return Statistics(metrics, dict(outcomes), combined, agreements)


def _is_composite(evidence: Evidence, outcome: str) -> bool:
    return getattr(evidence.study.outcomes[outcome], "kind", None) == "any"


def _performance(
    pooled: PooledPredictions, outcome: str, model: str, repeats: dict[str, np.ndarray]
) -> Performance:
    first = pooled.frame(outcome, model).filter(repeat=0)
    return Performance(
        first, pooled.resamples, pooled.cross_validated, variation.variances(repeats)
    )


def _measure_outcome(
    pooled: PooledPredictions, outcome: str
) -> tuple[BinaryStatistics, dict[str, Performance]]:
    evidence = pooled.evidence
    each, metrics = {}, []
    for model in evidence.models + evidence.comparators:
        repeats = variation.in_each(pooled.frame(outcome, model), "repeat")
        each[model] = performance = _performance(pooled, outcome, model, repeats)
        folds = variation.in_each(performance.frame, "fold")
        metrics += [
            record
            | variation.spread(folds.get(record["metric"]), "fold")
            | variation.spread(repeats.get(record["metric"]), "repeat")
            for record in estimated(
                {name: performance.estimate(name) for name in METRICS}, model=model
            )
        ]
    saved, cohort = evidence.models[0], describe_outcome(pooled, outcome)
    given: Record = vars(cohort) | _thresholds(evidence, outcome, each) | _pairs(evidence, each)
    found = BinaryStatistics(
        **given,
        metrics=tidy(metrics),
        curves=curves(each),
        added_value=tidy(_added_value(pooled, outcome, each)),
        subgroups=tidy(groups.in_subgroups(evidence, each[saved])),
        folds=tidy(groups.in_folds(evidence, each[saved])),
        further=tidy(groups.in_further_validations(evidence, outcome)),
        unknown_as_negative=tidy(_unknown_as_negative(pooled, outcome, each)),
        stability=variation.Stability.of(pooled.frame(outcome, saved)),
        size=_size(pooled, outcome, each[saved], cohort.trained),
    )
    return found, each


def _size(
    pooled: PooledPredictions, outcome: str, tested: Performance, trained: Counts | None
) -> adequacy.Adequacy | None:
    evidence = pooled.evidence
    label = evidence.analysis.labels[outcome]["label"]
    events = int(label.sum())
    prevalence = events / max(label.count(), 1)
    if evidence.kind == "validation":
        return adequacy.for_validation(events, prevalence, np.nan_to_num(tested.ranking.auroc))
    explained = evidence.explanations.get(outcome)
    inputs, features = evidence.analysis.inputs, explained.features if explained else []
    computed = set(inputs.columns)
    learned = [each.name for each in features if each.name not in computed]
    used = evidence.study.models[0].chosen(inputs.columns + learned)
    given = inputs.select(pl.selectors.by_name(used, require_all=False))
    # Each feature that a step learned counts as one.
    parameters = adequacy.count_parameters(given) + len(used) - given.width
    training = trained.events if trained else events
    return adequacy.for_development(training, prevalence, parameters)


def _thresholds(
    evidence: Evidence, outcome: str, each: dict[str, Performance]
) -> dict[str, pl.DataFrame]:
    chosen = evidence.thresholds.filter(outcome=outcome).select("model", "rule", "threshold")
    thresholds = {(model, rule): threshold for model, rule, threshold in chosen.rows()}
    counts, classification = [], []
    for model, performance in each.items():
        if performance.frame.is_empty() or is_small(performance.ranking.events):
            continue
        for rule, flag in flags(performance).items():
            confusion = Confusion.of(performance, flag)
            keys = {"model": model, "rule": rule}
            counts.append(
                keys | {"threshold": thresholds.get((model, rule))} | confusion.observed()
            )
            classification += estimated(measures(confusion, performance.rarer_patients), **keys)
    return {"confusion": tidy(counts), "classification": tidy(classification)}


def _differences(model: Performance, other: Performance, names: tuple[str, str]) -> list[Record]:
    keys = {"model": names[0], "other": names[1], "cases": shown(len(model.frame))}
    return [keys | comparisons.difference(model, other, metric) for metric in comparisons.COMPARED]


def _pairs(evidence: Evidence, each: dict[str, Performance]) -> dict[str, pl.DataFrame]:
    differences, tests, alarms = [], [], []
    pairs = [(model, other) for model in evidence.models for other in evidence.comparators]
    for names in sorted(
        pairs + list(combinations(evidence.models, 2)), key=lambda p: list(each).index(p[0])
    ):
        model, other = each[names[0]].among(each[names[1]]), each[names[1]].among(each[names[0]])
        keys = {"model": names[0], "other": names[1]}
        differences += _differences(model, other, names)
        tests += [keys | record for record in comparisons.accuracy_tests(model, other)]
        if is_flag(other):
            [flag] = flags(other).values()
            alarms += estimated(comparisons.at_equal_sensitivity(model, flag), **keys)
    return {
        "differences": tidy(differences),
        "accuracy_tests": tidy(tests),
        "false_alarms": tidy(alarms),
    }


def _added_value(
    pooled: PooledPredictions, outcome: str, each: dict[str, Performance]
) -> list[Record]:
    records = []
    for name in pooled.evidence.comparators:
        both = _performance(pooled, outcome, f"{name} + predictors", {})
        if len(both.frame):
            pair = both.among(each[name]), each[name].among(both)
            records += _differences(*pair, (f"{name} + predictors", name))
    return records


def _unknown_as_negative(
    pooled: PooledPredictions, outcome: str, each: dict[str, Performance]
) -> list[Record]:
    records = []
    for model in each:
        frame = pooled.with_unlabeled(outcome, model)
        if frame["label"].null_count() >= SMALLEST_SHOWN_COUNT:
            filled = frame.with_columns(pl.col("label").fill_null(0))
            performance = Performance.of(filled, pooled.seed, pooled.cross_validated)
            records += estimated(
                {name: performance.estimate(name) for name in HEADLINE}, model=model
            )
    return records


def _metric_records(found: BinaryStatistics) -> list[Record]:
    records = found.metrics.to_dicts()
    for record in found.classification.to_dicts():
        records.append(record | {"metric": f"{record['metric']}_at_{record['rule']}"})
    for record in found.false_alarms.to_dicts():
        if not record["metric"].startswith("flag_"):
            records.append(
                record | {"metric": f"{record['metric']}_at_{record['other']}_sensitivity"}
            )
    return [record | {"outcome": found.name} for record in records]
