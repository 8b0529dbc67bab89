"""Every statistic of a run, as tidy frames."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, is_small, shown
from periop.core.parallel import run_jobs
from periop.evaluation import adequacy, comparisons, multilabel, subgroups, variation
from periop.evaluation.bootstrap import Resamples
from periop.evaluation.classification import Confusion, flags, is_flag, measures
from periop.evaluation.curves import curves
from periop.evaluation.description import Variable, describe, variables
from periop.evaluation.evidence import Evidence
from periop.evaluation.metrics import METRICS
from periop.evaluation.performance import Performance, with_patient_numbers
from periop.evaluation.records import Record, estimated, tidy

ALL_OUTCOMES = "all_outcomes"
HEADLINE = ("auroc", "auprc", "brier", "calibration_slope", "oe_ratio")
_METRICS_SCHEMA = {
    "outcome": pl.String, "model": pl.String, "metric": pl.String, "value": pl.Float64,
    "low": pl.Float64, "high": pl.Float64, "note": pl.String, "fold_mean": pl.Float64,
    "fold_sd": pl.Float64, "folds_defined": pl.Int64, "repeat_mean": pl.Float64,
    "repeat_sd": pl.Float64,
}  # fmt: skip


@dataclass(frozen=True)
class Counts:
    cases: int
    patients: int
    events: int

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "Counts":
        return cls(len(frame), frame["patient_id"].n_unique(), int(frame["label"].sum()))


@dataclass(frozen=True)
class OutcomeFindings:
    """A frame is empty where it does not apply. Estimates are value, low, high and note."""

    name: str
    labeled: Counts
    held_out: dict[str, Counts]  # by model or comparator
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
    table_one: pl.DataFrame
    trained: Counts | None  # where one part trained and another tested
    parts: pl.DataFrame  # as `table_one`, "with" meaning tested and "without" trained on
    unknown_reasons: dict[str, int]
    unlabeled: pl.DataFrame  # as `table_one`, "with" meaning unlabeled
    unknown_as_negative: pl.DataFrame  # model, metric, estimate
    stability: variation.Stability | None
    size: adequacy.Adequacy | None


@dataclass(frozen=True)
class Findings:
    metrics: pl.DataFrame  # metrics.csv
    outcomes: dict[str, OutcomeFindings]
    combined: list[str]  # the outcomes that the averages under ALL_OUTCOMES cover
    agreements: list[multilabel.Agreement]


def assess(evidence: Evidence) -> Findings:
    """Estimates are of cross-validation's first repeat; later ones widen their intervals."""
    held_out = _HeldOut(evidence)
    described = variables(evidence.analysis)
    results = run_jobs(
        lambda outcome: _assess_outcome(held_out, outcome, described),
        evidence.analysis.labels,
        "Measuring",
    )
    outcomes = {found.name: found for found, _ in results}
    records = [record for found in outcomes.values() for record in _metric_records(found)]

    parts = {found.name: each for found, each in results if not _is_composite(evidence, found.name)}
    combined = [name for name, each in parts.items() if not each[evidence.models[0]].missing_class]
    combined, agreements = combined if len(combined) > 1 else [], []
    for model in evidence.models + evidence.comparators if combined else []:
        scored = pl.concat(held_out.with_unlabeled(outcome, model) for outcome in combined)
        estimates = multilabel.over_outcomes([parts[outcome][model] for outcome in combined])
        estimates |= multilabel.any_outcome(
            scored, len(combined), held_out.seed, held_out.cross_validated
        )
        records += estimated(estimates, outcome=ALL_OUTCOMES, model=model)
        if model == evidence.models[0]:
            agreements = multilabel.agreements(scored, combined)
    metrics = pl.DataFrame(records, _METRICS_SCHEMA).fill_nan(None)
    return Findings(metrics, outcomes, combined, agreements)


def _is_composite(evidence: Evidence, outcome: str) -> bool:
    return getattr(evidence.study.outcomes[outcome], "kind", None) == "any"


class _HeldOut:
    """The predictions by outcome and model, in one order of cases, under one set of resamples."""

    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.seed = evidence, evidence.study.seed
        rows = evidence.analysis.rows.select("case_id", "patient_id").with_row_index("row")
        tested = rows.join(evidence.predictions, "case_id", "semi", maintain_order="left")
        self._cases = with_patient_numbers(tested).drop("patient_id")
        self.resamples = Resamples(self._cases["patient"].n_unique(), self.seed)
        self.cross_validated = evidence.kind == "development" and len(evidence.splits) > 1
        frames = [evidence.predictions, evidence.added_value]
        every = pl.concat([frame for frame in frames if frame is not None], how="diagonal_relaxed")
        every = every.join(self._cases, "case_id").sort("row", "repeat")
        self._none = every.clear()
        self._frames = every.partition_by("outcome", "model", as_dict=True)

    def frame(self, outcome: str, model: str) -> pl.DataFrame:
        return self._frames.get((outcome, model), self._none)

    def performance(self, outcome: str, model: str, repeats: dict[str, np.ndarray]) -> Performance:
        first = self.frame(outcome, model).filter(repeat=0)
        return Performance(
            first, self.resamples, self.cross_validated, variation.variances(repeats)
        )

    def with_unlabeled(self, outcome: str, model: str) -> pl.DataFrame:
        columns = ["case_id", "patient_id", "outcome", "risk", "score"]
        labeled = self.frame(outcome, model).filter(repeat=0).select(*columns, "label")
        unlabeled = self.evidence.unlabeled.filter(outcome=outcome, model=model).select(columns)
        return pl.concat([labeled, unlabeled], how="diagonal_relaxed")


def _assess_outcome(
    held_out: _HeldOut, outcome: str, described: list[Variable]
) -> tuple[OutcomeFindings, dict[str, Performance]]:
    evidence = held_out.evidence
    each, metrics = {}, []
    for model in evidence.models + evidence.comparators:
        repeats = variation.by_part(held_out.frame(outcome, model), "repeat")
        each[model] = performance = held_out.performance(outcome, model, repeats)
        folds = variation.by_part(performance.frame, "fold")
        metrics += [
            record
            | variation.spread(folds.get(record["metric"]), "fold")
            | variation.spread(repeats.get(record["metric"]), "repeat")
            for record in estimated(
                {name: performance.estimate(name) for name in METRICS}, model=model
            )
        ]
    saved = evidence.models[0]
    labels = evidence.analysis.labels[outcome]
    label = labels["label"]
    unknown = labels.filter(label.is_null())["unknown_reason"].fill_null("no label").value_counts()
    many_unknown = label.null_count() >= SMALLEST_SHOWN_COUNT
    cases = evidence.analysis.rows.select("patient_id", label=label)
    trained, is_tested = None, pl.repeat(None, len(label), dtype=pl.Boolean, eager=True)
    if outcome in evidence.trained and not held_out.cross_validated:
        trained = Counts.of(cases[evidence.trained[outcome]])
        is_tested.scatter(evidence.trained[outcome], False).scatter(each[saved].frame["row"], True)
    found = OutcomeFindings(
        name=outcome,
        labeled=Counts.of(cases.drop_nulls()),
        held_out={model: Counts.of(performance.frame) for model, performance in each.items()},
        metrics=tidy(metrics),
        curves=curves(each),
        **_thresholds(evidence, outcome, each),
        **_pairs(evidence, each),
        added_value=tidy(_added_value(held_out, outcome, each)),
        subgroups=tidy(_subgroups(evidence, each[saved])),
        folds=tidy(_folds(evidence, each[saved])),
        further=tidy(_further(evidence, outcome)),
        table_one=describe(described, label),
        trained=trained,
        parts=describe(described if trained else [], is_tested),
        unknown_reasons=dict(sorted(unknown.rows(), key=lambda row: (-row[1], row[0]))),
        unlabeled=describe(described if many_unknown else [], label.is_null()),
        unknown_as_negative=tidy(_unknown_as_negative(held_out, outcome, each)),
        stability=variation.Stability.of(held_out.frame(outcome, saved)),
        size=_size(held_out, outcome, each[saved], trained),
    )
    return found, each


def _size(
    held_out: _HeldOut, outcome: str, tested: Performance, trained: Counts | None
) -> adequacy.Adequacy | None:
    evidence = held_out.evidence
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


def _added_value(held_out: _HeldOut, outcome: str, each: dict[str, Performance]) -> list[Record]:
    records = []
    for name in held_out.evidence.comparators:
        both = held_out.performance(outcome, f"{name} + predictors", {})
        if len(both.frame):
            pair = both.among(each[name]), each[name].among(both)
            records += _differences(*pair, (f"{name} + predictors", name))
    return records


def _subgroups(evidence: Evidence, performance: Performance) -> list[Record]:
    rows, records = evidence.analysis.rows, []
    for name in evidence.study.subgroups if len(performance.frame) else []:
        values = (rows if name in rows.columns else evidence.analysis.inputs)[name]
        group = subgroups.groups(values, rows["patient_id"]).gather(performance.frame["row"])
        found = subgroups.within(performance, group, evidence.study.seed)
        records += [{"variable": name} | record for record in found]
    return records


def _folds(evidence: Evidence, performance: Performance) -> list[Record]:
    if performance.frame["fold"].n_unique() < 2:
        return []
    names = dict(evidence.splits.filter(repeat=0).select("fold", "name").rows())
    levels = pl.Enum(list(dict.fromkeys(names.values())))
    group = performance.frame["fold"].replace_strict(names, return_dtype=pl.String).cast(levels)
    variable = evidence.study.validation.leave_out or "fold"
    found = subgroups.within(performance, group, evidence.study.seed)
    return [{"variable": variable} | record for record in found]


def _further(evidence: Evidence, outcome: str) -> list[Record]:
    records = []
    for title, predictions in evidence.further.items():
        for model in evidence.models + evidence.comparators:
            frame = predictions.filter(outcome=outcome, model=model, repeat=0)
            performance = Performance.of(frame, evidence.study.seed, frame["fold"].n_unique() > 1)
            records += estimated(
                {metric: performance.estimate(metric) for metric in HEADLINE},
                validation=title,
                model=model,
                cases=shown(len(frame)),
                events=shown(performance.ranking.events),
            )
    return records


def _unknown_as_negative(
    held_out: _HeldOut, outcome: str, each: dict[str, Performance]
) -> list[Record]:
    records = []
    for model in each:
        frame = held_out.with_unlabeled(outcome, model)
        if frame["label"].null_count() >= SMALLEST_SHOWN_COUNT:
            filled = frame.with_columns(pl.col("label").fill_null(0))
            performance = Performance.of(filled, held_out.seed, held_out.cross_validated)
            records += estimated(
                {name: performance.estimate(name) for name in HEADLINE}, model=model
            )
    return records


def _metric_records(found: OutcomeFindings) -> list[Record]:
    records = found.metrics.to_dicts()
    for record in found.classification.to_dicts():
        records.append(record | {"metric": f"{record['metric']}_at_{record['rule']}"})
    for record in found.false_alarms.to_dicts():
        if not record["metric"].startswith("flag_"):
            records.append(
                record | {"metric": f"{record['metric']}_at_{record['other']}_sensitivity"}
            )
    return [record | {"outcome": found.name} for record in records]
