"""One estimator fitted on resampled rows, with scores for untouched rows of other patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from periop.core.errors import InputError
from periop.models.holdout import INNER_FOLDS, has_both_classes, inner_folds, validation_rows
from periop.models.preparation.resampling import RowStep
from periop.models.rows import Rows
from periop.models.settings import checked_settings

# Once this many of each class are scored, further inner folds change little.
ENOUGH_OF_A_CLASS = 200


class DivergedError(InputError):
    """A fit's loss was never finite. In a search, that only rules its settings out."""


@dataclass(frozen=True)
class Learner:
    estimator: type
    settings: dict[str, Any]
    steps: Sequence[RowStep]
    seed: int

    def changed(self, settings: dict[str, Any]) -> Self:
        return replace(self, settings=self.settings | checked_settings(self.estimator, settings))

    def fit(self, rows: Rows) -> tuple[Any, np.ndarray | None]:
        """The model, and such held-out scores (rows, outcomes) as the fit gave for free."""
        model = self.estimator(**self.settings, random_state=self.seed)
        if self.steps and getattr(model, "stops_early", False):
            return model, self._fit_watching_untouched_rows(model, rows)
        _fit(model, self._resampled(rows))
        held_out = None if self.steps else getattr(model, "held_out_logits_", None)
        return model, None if held_out is None else held_out.reshape(rows.labels.shape)

    def score(self, training: Rows, X: pl.DataFrame) -> np.ndarray:
        return self.fit(training)[0].decision_function(X).reshape(X.height, -1)

    def cross_fit(self, rows: Rows) -> np.ndarray:
        """Held-out scores from further fits; NaN for the rows that were not needed."""
        scores = np.full(rows.labels.shape, np.nan)
        folds = inner_folds(rows.labels, rows.groups, INNER_FOLDS, self.seed)
        for fold in np.unique(folds):
            training, held = rows.take(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
            if has_both_classes(training.labels):
                scores[held] = self.score(training, rows.X[held])
            scored = np.where(np.isnan(scores), np.nan, rows.labels)
            if min((scored == side).sum(axis=0).min() for side in (0, 1)) >= ENOUGH_OF_A_CLASS:
                break
        return scores

    def _resampled(self, rows: Rows) -> Rows:
        random = np.random.default_rng(self.seed)
        for step in self.steps:
            rows = step.resample(rows, random)
        return rows

    def _fit_watching_untouched_rows(self, model: Any, rows: Rows) -> np.ndarray:
        watched = validation_rows(rows.labels, rows.groups, self.seed)
        training = rows.take(np.flatnonzero(~watched))
        if not has_both_classes(training.labels):
            raise too_few_events(rows)
        training, held = self._resampled(training), rows.take(np.flatnonzero(watched))
        # Watched rows get the training rows' balance, or the shift in risk would pass for misfit.
        held_weights = np.zeros(held.labels.shape)
        for side in (0, 1):
            share = (training.counted * (training.labels == side)).sum(axis=0) / len(training)
            own = held.counted * (held.labels == side)
            held_weights += own * share * len(held) / np.maximum(own.sum(axis=0), 1e-9)
        both = Rows(
            pl.concat([training.X, held.X], how="vertical_relaxed"),
            np.concatenate([training.labels, held.labels]),
            np.concatenate([training.groups, held.groups]),
            rows.outcomes,
            np.concatenate([training.counted, held_weights]),
        )
        _fit(model, both, validation=np.arange(len(both)) >= len(training))
        scores = np.full(rows.labels.shape, np.nan)
        scores[watched] = model.held_out_logits_[len(training) :].reshape(held.labels.shape)
        return scores


def _fit(model: Any, rows: Rows, **more: Any) -> None:
    if len(rows.outcomes) == 1:
        weights = None if rows.weights is None else rows.weights[:, 0]
        rows = replace(rows, labels=rows.labels[:, 0].astype(np.int8), weights=weights)
    model.fit(rows.X, rows.labels, groups=rows.groups, sample_weight=rows.weights, **more)


def too_few_events(rows: Rows) -> InputError:
    return InputError(
        f"Too few patients with or without {' or '.join(rows.outcomes)} to set some aside for "
        "tuning or recalibration. Use more cases, or the model `logistic` with no resampling."
    )
