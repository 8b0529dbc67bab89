"""A frozen model on other data, and its recalibration there."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.dataset.result import Analysis
from periop.evaluation.evidence import Evidence
from periop.evaluation.fitting import case_mix, explaining, held_out
from periop.evaluation.fitting.design import Design, PreparedSplit
from periop.evaluation.fitting.fits import Fit
from periop.evaluation.fitting.gathering import gather_evidence
from periop.evaluation.fitting.packaging import outcome_card
from periop.evaluation.fitting.splits import USUAL_FOLDS, Split, make_splits
from periop.evaluation.targets import EVALUATIONS
from periop.pipeline.model import Model
from periop.study.schema import Study
from periop.study.validation import Validation
from periop.task.arrays import floats
from periop.task.targets.base import Target


@dataclass(frozen=True)
class Update:
    """A new score is `intercept + slope *` the frozen one, so no ranking changes."""

    target: Target
    intercept: float
    slope: float

    @classmethod
    def fit(cls, target: Target, outcome: str, label: np.ndarray, scores: np.ndarray) -> "Update":
        seen = ~np.isnan(label)
        return cls(target, *EVALUATIONS[target.kind].update(outcome, label[seen], scores[seen]))

    def risks(self, scores: np.ndarray) -> np.ndarray:
        return self.target.predict(self.intercept + self.slope * scores)

    def thresholds(self, frozen: held_out.Thresholds) -> held_out.Thresholds:
        """They flag the same patients as before."""
        return {
            rule: risk and float(self.risks(self.target.scores(np.array(risk))))
            for rule, risk in frozen.items()
        }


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
    design, whole = Design.of(study, analysis), _all_tested(analysis)
    inputs, risks = _scored(model, analysis)
    prepared = PreparedSplit(whole, manifest.steps, inputs[:, analysis.inputs.width :])
    # An update rescales the scores themselves, which a risk that rounds to 1 no longer tells.
    scores = model.fitted.logits(inputs) if recalibrate else {}
    # Comparators' risks and the update are fitted here, so each row gets those of other patients.
    folds = []
    if recalibrate or analysis.comparators:
        crossed = Validation(folds=USUAL_FOLDS, repeats=1)
        folds = make_splits(crossed, analysis, design.targets, study.seed)[0]
        folds = [replace(split, fold=0) for split in folds]

    frames, thresholds, updates = [], [], {}
    for outcome, target in design.targets.items():
        frozen, risk = manifest.outcomes[outcome].thresholds, risks[outcome]
        frames.append(held_out.prediction_frame(design, whole, outcome, name, risk, frozen))
        thresholds.append(held_out.threshold_frame(outcome, name, frozen))
        if not recalibrate:
            continue
        label, score, title = floats(design.labels[outcome]), scores[outcome], updated_name(model)
        updates[outcome] = Update.fit(target, outcome, label, score)
        thresholds.append(
            held_out.threshold_frame(outcome, title, updates[outcome].thresholds(frozen))
        )
        for split in folds:
            update = Update.fit(target, outcome, label[split.train], score[split.train])
            moved = update.risks(score[split.test])
            frames.append(
                held_out.prediction_frame(
                    design, split, outcome, title, moved, frozen, risk[split.test]
                )
            )
    found = {
        f"shap/{outcome}": explaining.shap_frame(design, prepared, model.fitted, outcome, 1)
        for outcome in study.outcomes
    } | {"predictions": pl.concat(frames), "thresholds": pl.concat(thresholds)}
    if design.moments:
        found["moments"] = _every_moment(model, design.moments)
    evidence = gather_evidence(
        study,
        design,
        [(prepared, Fit(found))],
        kind="validation",
        models=[name, updated_name(model)] if recalibrate else [name],
        splits=[whole],
        comparator_splits=folds,
        final=Split("", whole.test, whole.train),
        warnings=case_mix.warnings(model, study, analysis, inputs),
        methods={},
        exhibits=[case_mix.exhibit(model, inputs, design.labels)],
        earlier_aurocs={
            each: manifest.outcomes[each].performance.get("auroc") for each in study.outcomes
        },
        **about,
    )
    return replace(evidence, methods=_methods(model, updates, bool(evidence.comparators))), updates


def _scored(model: Model, analysis: Analysis) -> tuple[pl.DataFrame, dict[str, np.ndarray]]:
    """The model's inputs and each outcome's risks, as `predict` and the server get them."""
    inputs = model.with_steps(analysis.inputs, analysis.collected, analysis.rows["prediction_id"])
    scored = model.score(analysis.rows, inputs, explain=False)
    return inputs, {
        name: scored.filter(outcome=name)["risk"].to_numpy() for name in analysis.labels
    }


def _every_moment(model: Model, moments: Design) -> pl.DataFrame:
    whole, manifest = _all_tested(moments.analysis), model.manifest
    return pl.concat(
        held_out.prediction_frame(
            moments, whole, name, manifest.model, risk, manifest.outcomes[name].thresholds
        )
        for name, risk in _scored(model, moments.analysis)[1].items()
    )


def _all_tested(analysis: Analysis) -> Split:
    return Split("All rows", np.arange(0), np.arange(analysis.rows.height))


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
        ways = dict.fromkeys(
            EVALUATIONS[each.target.kind].update_in_words for each in updates.values()
        )
        methods[updated_name(model)] = (
            f"{' '.join(ways)} Results are cross-fitted over five folds of patients: no row is "
            f"judged by an update that saw it. The saved update used all rows ({lines})."
        )
    return methods
