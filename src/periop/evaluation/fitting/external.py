"""A frozen model on other data, and its recalibration there."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import expit, logit

from periop.core.errors import InputError
from periop.dataset.result import Analysis
from periop.evaluation.calls import Calls
from periop.evaluation.evidence import Evidence
from periop.evaluation.fitting import case_mix, explaining, held_out
from periop.evaluation.fitting.design import Design, Part
from periop.evaluation.fitting.packaging import outcome_card
from periop.evaluation.fitting.replay_calls import replayed_calls
from periop.evaluation.fitting.splits import USUAL_FOLDS, Split, make_splits, splits_frame
from periop.evaluation.metrics import calibration_intercept, calibration_slope
from periop.models.holdout import has_both_classes
from periop.pipeline.model import Model
from periop.pipeline.steps import step_inputs
from periop.study.schema import Study
from periop.study.validation import Validation
from periop.task.arrays import floats

EVENTS_FOR_A_SLOPE = 100  # with fewer, a new slope is mostly noise


@dataclass(frozen=True)
class Update:
    """A new logit is `intercept + slope *` the frozen one, so no ranking changes."""

    intercept: float
    slope: float

    @classmethod
    def fit(cls, outcome: str, label: np.ndarray, logits: np.ndarray) -> "Update":
        seen = ~np.isnan(label)
        label, logits = label[seen], logits[seen]
        if not has_both_classes(label):
            raise InputError(f"'{outcome}' has too few events here to recalibrate on.")
        enough = min(label.sum(), len(label) - label.sum()) >= EVENTS_FOR_A_SLOPE
        slope = calibration_slope(label, expit(logits)) if enough else 1.0
        if not slope > 0:
            raise InputError(
                f"The model does not rank '{outcome}' here (calibration slope {slope:.2f}), so "
                "recalibrating cannot fix it. Train a new model."
            )
        return cls(calibration_intercept(label, expit(slope * logits)), slope)

    def risks(self, logits: np.ndarray) -> np.ndarray:
        return expit(self.intercept + self.slope * logits)

    def thresholds(self, frozen: held_out.Thresholds) -> held_out.Thresholds:
        """They flag the same patients as before."""
        return {rule: risk and float(self.risks(logit(risk))) for rule, risk in frozen.items()}


def updated_name(model: Model) -> str:
    return f"{model.manifest.model} recalibrated"


def validate_model(
    model: Model, study: Study, analysis: Analysis, recalibrate: bool, **about: Any
) -> tuple[Evidence, dict[str, Update]]:
    """The evidence, and with `recalibrate` each outcome's update, fitted on all rows."""
    manifest, name = model.manifest, model.manifest.model
    for outcome, frame in analysis.labels.items():
        if not frame["label"].count():
            raise InputError(
                f"outcomes.{outcome} is unknown in every row, so there is nothing to test the "
                "model against. `periop check` shows why."
            )
    design = Design.of(study, analysis)
    everyone = np.arange(analysis.rows.height)
    whole = Split("All rows", everyone[:0], everyone)
    learned = step_inputs(
        analysis.plan, manifest.steps, analysis.collected, analysis.rows["prediction_id"]
    )
    part = Part(whole, manifest.steps, learned)
    inputs = design.inputs(part, everyone)
    logits = model.fitted.logits(inputs)
    # Comparators' risks and the update are fitted here, so each row gets those of other patients.
    crossed = Validation(folds=USUAL_FOLDS, repeats=1)
    folds = (
        make_splits(crossed, analysis, study.seed)[0] if recalibrate or analysis.comparators else []
    )
    folds = [replace(split, fold=0) for split in folds]

    frames, thresholds, updates = [], [], {}
    for outcome in study.outcomes:
        frozen, risk = manifest.outcomes[outcome].thresholds, expit(logits[outcome])
        frames.append(held_out.prediction_frame(design, whole, outcome, name, risk, frozen))
        thresholds.append(held_out.threshold_frame(outcome, name, frozen))
        if not recalibrate:
            continue
        label, title = floats(design.labels[outcome]), updated_name(model)
        updates[outcome] = Update.fit(outcome, label, logits[outcome])
        thresholds.append(
            held_out.threshold_frame(outcome, title, updates[outcome].thresholds(frozen))
        )
        for split in folds:
            update = Update.fit(outcome, label[split.train], logits[outcome][split.train])
            moved = update.risks(logits[outcome][split.test])
            frames.append(
                held_out.prediction_frame(
                    design, split, outcome, title, moved, frozen, risk[split.test]
                )
            )
    frames += [frame for split in folds for frame in held_out.comparator_frames(design, split)[0]]
    thresholds += held_out.comparator_frames(design, Split("", everyone, everyone[:0]))[1]
    predictions = held_out.with_keys(design, frames)
    comparators, left_out = held_out.scored_comparators(design, predictions)
    evidence = Evidence(
        kind="validation",
        study=study,
        analysis=analysis,
        models=[name, updated_name(model)] if recalibrate else [name],
        comparators=comparators,
        predictions=predictions.drop_nulls("label"),
        thresholds=pl.concat(thresholds),
        splits=splits_frame([whole], len(everyone)),
        unlabeled=predictions.filter(pl.col("label").is_null()),
        methods=_methods(model, updates, bool(comparators)),
        explanations={
            outcome: explaining.explanation(
                design,
                name,
                [(part, explaining.shap_frame(design, part, model.fitted, outcome, 1))],
            )
            for outcome in study.outcomes
        },
        exhibits=[case_mix.exhibit(model, inputs, design.labels)],
        earlier_aurocs={
            each: manifest.outcomes[each].performance.get("auroc") for each in study.outcomes
        },
        replays=_replays(model, design, part),
        warnings=case_mix.warnings(model, study, analysis, inputs) + left_out,
        **about,
    )
    return evidence, updates


def _replays(model: Model, design: Design, part: Part) -> dict[str, Calls]:
    if design.moments is None:
        return {}
    moments, wider = design.with_every_moment(part)
    logits = model.fitted.logits(moments.inputs(wider, wider.split.test))
    name, cards = model.manifest.model, model.manifest.outcomes
    frames = [
        held_out.prediction_frame(
            moments, wider.split, each, name, expit(logits[each]), cards[each].thresholds
        )
        for each in design.labels.columns
    ]
    return replayed_calls(design, frames)


def recalibrated(
    model: Model, updates: dict[str, Update], evidence: Evidence, metrics: pl.DataFrame
) -> Model:
    """The model with the updated outcomes alone: the others were not checked on this data."""
    heads = {
        outcome: replace(
            head := model.fitted.heads[outcome],
            intercept=update.intercept + update.slope * head.intercept,
            slope=update.slope * head.slope,
        )
        for outcome, update in updates.items()
    }
    labels, name = evidence.analysis.labels, updated_name(model)
    changes = {
        "outcomes": {
            outcome: outcome_card(evidence, metrics, outcome, name, labels[outcome]["label"])
            for outcome in updates
        },
        "recalibrated_from": model.version,
        "synthetic": evidence.synthetic,
    }
    return Model(model.manifest.model_copy(update=changes), replace(model.fitted, heads=heads))


def _methods(model: Model, updates: dict[str, Update], has_comparators: bool) -> dict[str, str]:
    manifest = model.manifest
    methods = {
        "validation": f"The frozen model (version {model.version}, developed on {manifest.rows:,} "
        "rows) scored every eligible row, with its own features and thresholds."
        + " Comparators' risks and thresholds were cross-fitted over five folds of patients."
        * has_comparators,
        manifest.model: manifest.description,
    }
    if updates:
        lines = "; ".join(
            f"{outcome}: {update.intercept:.4f} + {update.slope:.4f} × logit"
            for outcome, update in updates.items()
        )
        methods[updated_name(model)] = (
            f"The frozen model's intercept was refitted, and with {EVENTS_FOR_A_SLOPE} events or "
            "more its slope too. Results are cross-fitted over five folds of patients: no row is "
            f"judged by an update that saw it. The saved update used all rows ({lines})."
        )
    return methods
