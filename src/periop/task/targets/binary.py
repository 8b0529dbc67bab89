"""Yes or no: a label of 1 or 0, a score in log odds, and a risk as the prediction."""

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.task.targets.base import Target


class Binary(Target):
    kind = "binary"
    columns = pl.Schema({"label": pl.Int8})
    scale = "log odds"

    def checked(self, labels: pl.DataFrame) -> pl.DataFrame:
        label = labels["label"]
        countable = label.dtype.is_numeric() or label.dtype in (pl.Boolean, pl.Null)
        if not countable or not label.cast(pl.Float64).is_in([0.0, 1.0]).all():
            raise InputError("a yes-or-no label must be 1, 0, or null where it is unknown.")
        return labels.cast(self.columns)

    def shortage(self, labels: pl.DataFrame) -> str | None:
        events = int(labels["label"].sum())
        others, unknown = labels["label"].count() - events, labels["label"].null_count()
        if min(events, others) >= 2:
            return None
        reason = labels["unknown_reason"].drop_nulls().mode().min()
        return (
            f"{events:,} rows have it, {others:,} do not and {unknown:,} are "
            f"unknown{f' (mostly: {reason!s})' if reason else ''}. A model needs many of "
            "both kinds."
        )

    def can_fit(self, label: np.ndarray) -> bool:
        return bool(((label == 1).any(axis=0) & (label == 0).any(axis=0)).all())

    def had_event(self, label: pl.Series) -> pl.Series:
        return label == 1

    def strata(self, labels: pl.DataFrame) -> np.ndarray:
        return labels.select(pl.col("label").eq_missing(1)).to_numpy()

    def predict(self, scores: np.ndarray) -> np.ndarray:
        from scipy.special import expit  # slow to import, and reading a study does not need it

        return expit(scores)

    def scores(self, predictions: np.ndarray) -> np.ndarray:
        from scipy.special import logit

        return logit(predictions)

    def losses(self, label: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        given = np.where(label, predictions, 1 - predictions)
        return -np.log(np.maximum(given, np.finfo(float).eps))


BINARY = Binary()
