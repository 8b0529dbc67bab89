"""Turn a run's final fit into a deployable model."""

from datetime import date
from typing import Any

import numpy as np
import polars as pl

import periop
from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.dataset.result import Analysis
from periop.evaluation.evidence import Evidence
from periop.evaluation.fitting.development import Development
from periop.evaluation.fitting.explaining import sampled
from periop.evaluation.fitting.splits import patient_codes
from periop.evaluation.intervals import Z
from periop.extract.cleaning.cases import column_types
from periop.extract.options import Term
from periop.extract.reading import Extract
from periop.extract.terms.terminology import terminology
from periop.pipeline.manifest import Manifest, OutcomeCard
from periop.pipeline.model import Model
from periop.pipeline.profile import Summary
from periop.pipeline.row_checks import InputChecks
from periop.pipeline.saved_sql import SavedSql
from periop.study.schema import Study
from periop.task.outcomes.base import Outcome
from periop.task.outcomes.column import ConditionOutcome
from periop.task.outcomes.death import DeathOutcome

_HEADLINES = ("auroc", "auprc", "brier", "log_loss", "calibration_slope", "oe_ratio")
_MOST_PROFILED_ROWS = 200_000


def package(development: Development, metrics: pl.DataFrame, extract: Extract) -> Model:
    evidence, design, part = development.evidence, development.design, development.prepared
    study, analysis, name = evidence.study, evidence.analysis, evidence.models[0]
    rows = sampled(part.split.train, _MOST_PROFILED_ROWS, study.seed)
    inputs, patients = design.inputs(part, rows), design.patients[rows]
    ranked = _ranked(evidence, development.model.columns)
    profile = {each: Summary.of(inputs[each], patients) for each in ranked}
    predictors = [each for each in analysis.plan.predictors if each in profile]
    names = {
        table: _name_shares(extract, table)
        for table in sorted(analysis.plan.tables & {"labs", "vitals", "drugs"})
    }
    fixed = _with_units_fixed(study, analysis, names)
    reading = fixed.model_copy(update=extract.learned.added_to(fixed)).portable()
    sql = SavedSql(study, extract, analysis.plan, analysis.rows)
    reading["types"] = column_types(inputs[:, list(analysis.plan.predictors)]) | sql.types
    labels = design.training_labels(part.split)
    manifest = Manifest(
        name=study.title,
        model=name,
        description=evidence.methods[name],
        periop_version=periop.__version__,
        synthetic=evidence.synthetic,
        rows=len(part.split.train),
        period=months_of(analysis, part.split.train),
        outcomes={
            outcome: outcome_card(evidence, metrics, outcome, name, labels[outcome])
            for outcome in study.outcomes
        },
        reading=reading,
        derive=sql.derivations,
        cohort=sql.cohort,
        plan=analysis.plan,
        steps=dict(part.states),
        profile=profile,
        names=names,
        input_checks=InputChecks.of(inputs, profile, ranked, predictors),
    )
    return Model(manifest, development.model)


def _with_units_fixed(
    study: Study, analysis: Analysis, names: dict[str, dict[str, float]]
) -> Study:
    """Unknown tests and signals become terms in their units of training, so no other passes."""
    terms: dict[Any, dict[str, Term]] = {
        table: dict(own) for table, own in study.terminology.items()
    }
    units: dict[tuple[str, str], list[str]] = {}
    for table, name, unit, _ in sorted(analysis.quality.measured):
        if unit and name in names.get(table, ()):
            units.setdefault((table, name), []).append(unit)
    for (table, name), (unit, *others) in units.items():
        if name not in terminology(table, study).terms:
            term = Term.model_validate({"unit": unit, "convert": dict.fromkeys(others, 1)})
            terms.setdefault(table, {})[name] = term
    return study.model_copy(update={"terminology": terms})


def outcome_card(
    evidence: Evidence, metrics: pl.DataFrame, outcome: str, model: str, labels: pl.Series
) -> OutcomeCard:
    held_out = pl.concat(
        rows.filter(outcome=outcome, model=model).select("patient_id", "risk")
        for rows in (evidence.predictions.filter(repeat=0), evidence.unlabeled)
    )
    rule = evidence.study.outcomes[outcome]
    thresholds = evidence.thresholds.filter(outcome=outcome, model=model)
    threshold = thresholds["threshold"].drop_nulls().first()
    headlines = metrics.filter(pl.col("metric").is_in(_HEADLINES), outcome=outcome, model=model)
    return OutcomeCard(
        definition=definition_without_sql(rule),
        prevalence=round(int(labels.sum()) / labels.count(), 6),
        thresholds=dict(thresholds.select("rule", "threshold").iter_rows()),
        risks=Summary.of(held_out["risk"], patient_codes(held_out)),
        alert_rate=None if threshold is None else (held_out["risk"] >= threshold).to_numpy().mean(),
        held_out_patients=held_out["patient_id"].n_unique(),
        auroc_error=headlines.filter(metric="auroc")
        .select(((pl.col("high") - pl.col("low")) / (2 * Z)).fill_nan(None).first())
        .item(),
        death_within=rule.within if isinstance(rule, DeathOutcome) else None,
        performance=dict(headlines.select("metric", pl.col("value").fill_nan(None)).iter_rows()),
    )


def definition_without_sql(outcome: Outcome) -> str:
    if isinstance(outcome, ConditionOutcome):
        return f"A condition on {', '.join(sorted(outcome.columns()))}, stated in the study."
    return outcome.definition()


def months_of(
    analysis: Analysis, rows: np.ndarray | slice = slice(None)
) -> tuple[date, date] | None:
    """The first and last month of these rows, where their dates are real."""
    months = analysis.rows["predicted_at"][rows].drop_nulls().dt.date().dt.month_start().sort()
    return (months[0], months[-1]) if len(months) and analysis.dated else None


def _ranked(evidence: Evidence, columns: list[str]) -> list[str]:
    """By the largest share of any outcome's mean absolute SHAP value."""
    weight = dict.fromkeys(columns, 0.0)
    for explanation in evidence.explanations.values():
        shares = explanation.importance / max(explanation.importance.sum(), np.finfo(float).tiny)
        for feature, share in zip(explanation.features, shares, strict=True):
            weight[feature.name] = max(weight.get(feature.name, 0.0), share)
    return sorted(columns, key=lambda name: -weight[name])


def _name_shares(extract: Extract, table: str) -> dict[str, float]:
    counts = extract.names(table)
    most = max(counts.values(), default=1)
    return {
        name: round(count / most, 4)
        for name, count in sorted(counts.items())
        if count >= SMALLEST_SHOWN_COUNT
    }
