"""Risks of held-out rows, with the flags of thresholds chosen on training rows."""

import numpy as np
import polars as pl

from periop.evaluation.fitting.design import Design
from periop.evaluation.fitting.splits import Split
from periop.evaluation.fitting.thresholds import choose_threshold
from periop.models.targets import CALIBRATIONS
from periop.task.arrays import floats
from periop.task.targets.base import Target

Thresholds = dict[str, float | None]

THRESHOLD_SCHEMA = pl.Schema(
    {"outcome": pl.String, "model": pl.String, "rule": pl.String, "threshold": pl.Float64}
)


def chosen_thresholds(design: Design, label: np.ndarray, score: np.ndarray) -> Thresholds:
    """The rules that replay results are left without a threshold here."""
    seen = ~np.isnan(label + score)
    return {
        rule.name: None if rule.replayed else choose_threshold(rule, label[seen], score[seen])
        for rule in design.thresholds
    }


def threshold_frame(outcome: str, model: str, thresholds: Thresholds) -> pl.DataFrame:
    rows = [(outcome, model, rule, value) for rule, value in thresholds.items()]
    return pl.DataFrame(rows, THRESHOLD_SCHEMA, orient="row")


def prediction_frame(
    design: Design,
    split: Split,
    outcome: str,
    model: str,
    risk: np.ndarray,
    thresholds: Thresholds,
    score: np.ndarray | None = None,
) -> pl.DataFrame:
    """A split's test rows that have a risk, labeled or not. Thresholds apply to the score."""
    frame = pl.DataFrame(
        {"row": split.test, "risk": risk, "score": risk if score is None else score}
    )
    labels = design.analysis.labels[outcome][split.test, design.targets[outcome].columns.names()]
    return frame.select(
        "row",
        outcome=pl.lit(outcome),
        model=pl.lit(model),
        repeat=pl.lit(split.repeat, pl.Int32),
        fold=pl.lit(split.fold, pl.Int32),
        **labels.to_dict(),
        risk="risk",
        score="score",
        **{
            f"flag_{rule}": pl.col("score") >= pl.lit(value, pl.Float64)
            for rule, value in thresholds.items()
        },
    ).filter(pl.col("risk").is_not_nan())


def with_keys(design: Design, frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Prediction frames as one, each model's rows in the table's order, with their identifiers."""
    whole = pl.concat(frames).with_row_index("place")
    firsts = [pl.col("place").min().over(key) for key in ("outcome", "model")]
    whole = whole.sort(*firsts, "repeat", "row")
    keys = design.analysis.rows[:, ["prediction_id", "case_id", "patient_id"]][whole["row"]]
    return keys.hstack(whole.drop("row", "place"))


def comparator_frames(
    design: Design, split: Split
) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    """Predictions and thresholds. A comparator ranks by its raw value; a line gives its risks."""
    predictions, thresholds = [], []
    for outcome, column in design.training_labels(split).to_dict().items():
        label, target = floats(column), design.targets[outcome]
        for name, frame in design.analysis.comparators.items():
            score = floats(frame["score"])
            trained, tested = score[split.train], score[split.test]
            chosen = chosen_thresholds(design, label, trained)
            thresholds.append(threshold_frame(outcome, name, chosen))
            if (line := _line(target, trained, label)) is not None:
                risk = target.predict(line[0] + line[1] * tested)
                predictions.append(
                    prediction_frame(design, split, outcome, name, risk, chosen, tested)
                )
            if "published_risk" in frame.columns:
                risk, title = floats(frame["published_risk"]), published_name(name)
                chosen = chosen_thresholds(design, label, risk[split.train])
                thresholds.append(threshold_frame(outcome, title, chosen))
                predictions.append(
                    prediction_frame(design, split, outcome, title, risk[split.test], chosen)
                )
    return predictions, thresholds


def published_name(comparator: str) -> str:
    return f"{comparator} as published"


def added_value_frames(
    design: Design,
    split: Split,
    outcome: str,
    label: np.ndarray,
    inner: np.ndarray,
    risk: np.ndarray,
) -> list[pl.DataFrame]:
    """Each comparator joined with a model, by weights from the model's `inner` training scores."""
    frames, target = [], design.targets[outcome]
    for name, frame in design.analysis.comparators.items():
        score = floats(frame["score"])
        trained = score[split.train]
        seen = ~np.isnan(trained + inner + label)
        if (line := _line(target, trained[seen], label[seen])) is None:
            continue
        both = np.array([line[0] + line[1] * trained[seen], inner[seen]])
        intercept, slopes = CALIBRATIONS[target.kind].blend(both, label[seen], np.ones(seen.sum()))
        tested = np.array([line[0] + line[1] * score[split.test], target.scores(risk)])
        joined = target.predict(intercept + slopes @ tested)
        frames.append(prediction_frame(design, split, outcome, f"{name} + predictors", joined, {}))
    return frames


def _line(target: Target, score: np.ndarray, label: np.ndarray) -> tuple[float, float] | None:
    seen = ~np.isnan(score + label)
    fit = CALIBRATIONS[target.kind].line
    return fit(score[seen], label[seen]) if target.can_fit(label[seen]) else None
