"""What drives a fitted model, judged on held-out rows: SHAP, permutation and refitting."""

from collections.abc import Callable

import numpy as np
import polars as pl

from periop.evaluation.evidence import Explanation
from periop.evaluation.fitting.design import Design, PreparedSplit
from periop.evaluation.fitting.thresholds import choose_threshold
from periop.evaluation.targets import EVALUATIONS
from periop.models.fitted import FittedModel
from periop.study.validation import ThresholdRule
from periop.task.arrays import floats
from periop.task.targets.base import Target

SAMPLED_SHAP_ROWS = 100  # each such row takes hundreds of predictions
PERMUTATIONS = 3
MOST_PERMUTED_ROWS = 20_000

IMPORTANCE_SCHEMA = pl.Schema(
    dict.fromkeys(["outcome", "model", "method", "metric", "feature"], pl.String)
    | {"value": pl.Float64, "sd": pl.Float64}
)


def sampled(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(rows)[:count])


def shap_frame(
    design: Design, prepared: PreparedSplit, model: FittedModel, outcome: str, share: float
) -> pl.DataFrame:
    """Row, base value and contributions, for this split's `share` of the explained rows."""
    test = prepared.split.test
    wanted = design.explain.rows if model.exact else min(design.explain.rows, SAMPLED_SHAP_ROWS)
    labeled = test[design.labels[outcome][test].is_not_null().to_numpy()]
    rows = sampled(labeled, int(np.ceil(wanted * share)), design.seed)
    base, values = model.contributions(design.inputs(prepared, rows), outcome)
    return pl.DataFrame({"row": rows, "base": base, "values": values, "exact": model.exact})


def explanation(
    design: Design, outcome: str, model: str, pieces: list[tuple[PreparedSplit, pl.DataFrame]]
) -> Explanation:
    """One outcome's `shap_frame`s as one. A feature that a split lacks adds nothing there."""
    features = {each.name: each for prepared, _ in pieces for each in design.features(prepared)}
    position = {name: index for index, name in enumerate(features)}
    inputs, blocks = [], []
    for prepared, frame in pieces:
        inputs.append(design.inputs(prepared, frame["row"].to_numpy()))
        blocks.append(np.zeros((frame.height, len(features))))
        blocks[-1][:, [position[name] for name in inputs[-1].columns]] = frame["values"].to_numpy()
    whole = pl.concat(frame.drop("values") for _, frame in pieces)
    return Explanation(
        model=model,
        target=design.targets[outcome],
        rows=whole["row"].to_numpy(),
        exact=whole["exact"].all(),
        case_ids=design.analysis.rows["case_id"][whole["row"]].to_list(),
        features=list(features.values()),
        inputs=pl.concat(inputs, how="diagonal"),
        base=whole["base"].to_numpy(),
        contributions=np.concatenate(blocks),
    )


def _error(
    target: Target, metric: str, training_label: np.ndarray, inner_logits: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], float]:
    """From labels and scores; more is worse. F1 is at the best threshold of training."""
    if metric != "f1":
        error = EVALUATIONS[target.kind].error
        return lambda label, scores: error(metric, label, target.predict(scores))
    seen = ~np.isnan(training_label + inner_logits)
    threshold = choose_threshold(ThresholdRule(rule="f1"), training_label[seen], inner_logits[seen])

    def negative_f1(label: np.ndarray, logits: np.ndarray) -> float:
        flagged = (logits >= (np.inf if threshold is None else threshold)) & ~np.isnan(label)
        return -2 * label[flagged].sum() / max(flagged.sum() + np.nansum(label), 1)

    return negative_f1


def permutation_frame(
    design: Design, prepared: PreparedSplit, model: FittedModel, name: str
) -> pl.DataFrame:
    """One row for each outcome, feature and shuffle."""
    metric = design.explain.permutation or "auroc"
    rows = sampled(prepared.split.test, MOST_PERMUTED_ROWS, design.seed)
    inputs, labels = design.inputs(prepared, rows), design.labels[rows]
    training = design.training_labels(prepared.split)
    loss = {
        each: _error(model.target(each), metric, floats(training[each]), model.inner_logits[each])
        for each in labels.columns
    }
    before = {
        each: loss[each](floats(labels[each]), logits)
        for each, logits in model.logits(inputs).items()
    }
    random, found = np.random.default_rng(design.seed), []
    for feature in model.columns:
        for _ in range(PERMUTATIONS):
            shuffled = inputs.with_columns(inputs[feature][random.permutation(len(rows))])
            for outcome, after in model.logits(shuffled).items():
                value = loss[outcome](floats(labels[outcome]), after) - before[outcome]
                found.append((outcome, name, "permutation", metric, feature, value, None))
    return pl.DataFrame(found, IMPORTANCE_SCHEMA, orient="row")


def gain_frame(model: FittedModel, name: str) -> pl.DataFrame:
    found = [
        (outcome, name, "gain", "gain", feature, value, None)
        for outcome in model.outcomes
        for feature, value in (model.gain(outcome) or {}).items()
    ]
    return pl.DataFrame(found, IMPORTANCE_SCHEMA, orient="row")


def mean_importance(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Mean and SD over splits and shuffles. A feature that a split lacks counts as 0 there."""
    measure, value = ["outcome", "model", "method", "metric"], pl.col("value").fill_nan(None)
    found = pl.concat(
        frame.with_columns(split=split, draw=pl.int_range(pl.len()).over(*measure, "feature"))
        for split, frame in enumerate([pl.DataFrame(schema=IMPORTANCE_SCHEMA), *frames])
    )
    # NaN marks a split on which the metric has no value, as when it holds no event.
    draws = found.filter(value.is_not_null())[[*measure, "split", "draw"]].unique(
        maintain_order=True
    )
    return (
        found[[*measure, "feature"]]
        .unique(maintain_order=True)
        .join(draws, measure, maintain_order="left_right")
        .join(found, [*measure, "feature", "split", "draw"], "left", maintain_order="left")
        .group_by(*measure, "feature", maintain_order=True)
        .agg(value.fill_null(0).mean(), sd=value.fill_null(0).std())
    )
