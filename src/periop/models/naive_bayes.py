"""Naive Bayes: Gaussian for numbers, and counts for levels and for missingness."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.models.base import Arrays, RiskModel
from periop.models.design import Design


@dataclass(repr=False, eq=False, kw_only=True)
class NaiveBayes(RiskModel):
    """`alpha` is added to each count, and `var_smoothing` to each standardized variance."""

    exact_contributions: ClassVar[bool] = True

    alpha: PositiveFloat = 1.0
    var_smoothing: PositiveFloat = 0.2
    random_state: int = 0

    def describe(self) -> str:
        return "Naive Bayes, Gaussian for numbers and with smoothed counts for categories."

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        self.design_ = Design.fit(matrix, self.encoder_.level_counts)
        slots, values = self.design_.compact(matrix)
        owners = self.design_.owners

        def moments(row_weights: np.ndarray) -> list[np.ndarray]:
            parts = (row_weights[:, None] * values**power for power in range(3))
            return [np.bincount(slots.ravel(), part.ravel(), len(owners)) for part in parts]

        # A class's log density in a slot is a quadratic in the value; so is their difference.
        quadratics, described = [], np.ones(len(owners), bool)
        for side in (0, 1):
            count, total, squares = moments(weights * (labels == side))
            rows = np.bincount(slots[labels == side].ravel(), minlength=len(owners))
            described &= (rows >= SMALLEST_SHOWN_COUNT) & (count > 0)
            mean = total / np.where(count, count, 1)
            variance = squares / np.where(count, count, 1) - mean**2 + self.var_smoothing
            share = (count + self.alpha) / np.bincount(owners, count + self.alpha)[owners]
            constant = -(np.log(variance) + mean**2 / variance) / 2
            quadratics.append(np.array([np.log(share), constant, mean / variance, -0.5 / variance]))
        share, *gaussian = quadratics[1] - quadratics[0]
        self.coefficients_ = np.array(gaussian) * described
        self.coefficients_[0] += share
        self.mean_terms_ = np.average(self._terms(matrix), axis=0, weights=weights)
        self.prior_ = float(np.log(weights[labels == 1].sum() / weights[labels == 0].sum()))

    def _terms(self, matrix: np.ndarray) -> np.ndarray:
        slots, values = self.design_.compact(matrix)
        constant, linear, square = self.coefficients_
        return constant[slots] + values * (linear[slots] + values * square[slots])

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return self.prior_ + self._terms(matrix).sum(axis=1)

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        base = np.full(len(matrix), self.prior_ + self.mean_terms_.sum())
        return base, self._terms(matrix) - self.mean_terms_

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        arrays = {"coefficients": self.coefficients_, "mean_terms": self.mean_terms_}
        return {"prior": self.prior_}, arrays | self.design_.arrays()

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.design_, self.prior_ = Design.from_arrays(arrays), state["prior"]
        self.coefficients_, self.mean_terms_ = arrays["coefficients"], arrays["mean_terms"]
