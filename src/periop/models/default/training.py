"""The training rows as the members see them, and how their bags advance together."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import expit, logit

from periop.models.default.bins import Bins
from periop.models.holdout import patient_folds
from periop.models.likelihood import log_loss

BAGS = 8


@dataclass(frozen=True)
class Training:
    """Bag `k` learns from the rows outside fold `k`, and is judged on the rows inside it.

    `codes` (columns, rows) holds the binned columns, then each bag's own rate columns:
    `views[k]` says which of its rows bag `k` reads for each binned column.
    """

    codes: np.ndarray
    views: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    folds: np.ndarray
    pool: Executor

    @classmethod
    def of(
        cls,
        bins: Bins,
        matrix: np.ndarray,
        labels: np.ndarray,
        patients: np.ndarray,
        weights: np.ndarray,
        seed: int,
        pool: Executor,
    ) -> Self:
        folds = patient_folds(labels, patients, BAGS, seed)
        rates = [
            bins.honest_rates(matrix, labels, patients, weights, folds == bag, seed + bag)
            for bag in range(BAGS)
        ]
        views = np.tile(np.arange(len(bins.owners)), (BAGS, 1))
        views[:, matrix.shape[1] :] += len(rates[0]) * np.arange(1, BAGS + 1)[:, None]
        codes = np.concatenate([bins.transform(matrix), *rates])
        return cls(codes, views, bins.sizes, labels, weights, folds, pool)

    @cached_property
    def base_logit(self) -> float:
        return float(logit(np.average(self.labels, weights=self.weights)))

    @property
    def events(self) -> int:
        """The rows of the rarer class."""
        return int(np.bincount(self.labels).min())

    def bag_weights(self, bag: int) -> np.ndarray:
        return np.where(self.folds == bag, 0.0, self.weights)

    def each_bag(self, job: Callable[[int], None]) -> None:
        list(self.pool.map(job, range(BAGS)))

    def held_out(self, by_bag: np.ndarray) -> np.ndarray:
        """From values (bags, rows), each row's value in the bag that did not see it."""
        return by_bag.ravel()[self._held_out_places].astype(np.float64)

    def loss(self, logits: np.ndarray) -> float:
        return float(log_loss(logits, self.weights, self.weights * self.labels))

    def shifts(self, logits: np.ndarray) -> np.ndarray:
        """What to add to each bag's logits (bags, rows) for a mean risk near the event rate."""
        mean_risks = np.average(expit(logits), axis=1, weights=self.weights)
        return self.base_logit - logit(mean_risks)

    @cached_property
    def _held_out_places(self) -> np.ndarray:
        return self.folds * len(self.folds) + np.arange(len(self.folds))
