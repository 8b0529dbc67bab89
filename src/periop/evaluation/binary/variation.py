"""How results move between folds, and between repeats of cross-validation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from periop.evaluation.binary.metrics import METRICS, RANK_METRICS
from periop.evaluation.records import Record

# The ICI is left out: in a fold's few rows it measures little but noise.
SPREAD = [name for name in METRICS if name != "ici"]


def in_each(predictions: pl.DataFrame, part: str) -> dict[str, np.ndarray]:
    """Each metric in each fold or repeat; nothing where there is only one."""
    if predictions[part].n_unique() < 2:
        return {}
    parts = predictions.select(part, "label", "risk", "score").sort(part, maintain_order=True)
    arrays = [
        {name: frame[name].to_numpy() for name in frame.columns}
        for frame in parts.partition_by(part)
    ]
    return {
        metric: np.array([
            METRICS[metric](each["label"], each["score" if metric in RANK_METRICS else "risk"])
            for each in arrays
        ])
        for metric in SPREAD
    }  # fmt: skip


def variances(parts: dict[str, np.ndarray]) -> dict[str, float]:
    return {name: values.var(ddof=1) for name, values in parts.items() if np.isfinite(values).all()}


def spread(values: np.ndarray | None, part: str) -> Record:
    """Mean and SD over the parts in which the metric is defined."""
    defined = np.empty(0) if values is None else values[np.isfinite(values)]
    return {
        f"{part}_mean": defined.mean() if len(defined) else np.nan,
        f"{part}_sd": defined.std(ddof=1) if len(defined) > 1 else np.nan,
        f"{part}s_defined": None if values is None else len(defined),
    }


@dataclass(frozen=True)
class Stability:
    """How one model's held-out risks differ between repeats, each from a different fit."""

    repeats: int
    risks: np.ndarray  # (cases x repeats, 2): the case's mean risk, and its risk in one repeat
    median_range: float
    wide_range: float  # that 1 case in 20 exceeds

    @classmethod
    def of(cls, predictions: pl.DataFrame) -> "Stability | None":
        if predictions["repeat"].n_unique() < 2:
            return None
        wide = predictions.pivot("repeat", index="prediction_id", values="risk").drop_nulls()
        if wide.is_empty():
            return None
        risks = wide.drop("prediction_id").to_numpy()
        pairs = np.column_stack([np.tile(risks.mean(axis=1), risks.shape[1]), risks.T.ravel()])
        return cls(risks.shape[1], pairs, *np.quantile(np.ptp(risks, axis=1), [0.5, 0.95]))
