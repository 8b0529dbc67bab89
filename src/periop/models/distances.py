"""Models that keep training rows to measure distances to. They are for comparison only."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.optimize import minimize
from scipy.special import logit

from periop.models.base import RiskModel
from periop.models.design import Design
from periop.models.sampled_shap import reference_rows, sampled_contributions

_DISTANCES_AT_ONCE = 4_000_000
# Squared distances this close are tied: float32 products round differently from batch to batch.
_TIE = 1e-4


class _DistanceModel(RiskModel):
    deployable: ClassVar[bool] = False
    random_state: int

    def _points(self, matrix: np.ndarray) -> np.ndarray:
        self.design_ = Design.fit(matrix, self.encoder_.level_counts)
        self.references_ = reference_rows(matrix, self.random_state)
        return self.design_.dense(matrix)

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return sampled_contributions(self._logits, matrix, self.references_)


def _batches(points: np.ndarray, others: int) -> list[np.ndarray]:
    size = max(64, _DISTANCES_AT_ONCE // others)
    return [points[first : first + size] for first in range(0, len(points), size)]


@dataclass(repr=False, eq=False, kw_only=True)
class NearestNeighbors(_DistanceModel):
    """Rows tied with the last neighbor all count. By default k is twice the root of the rows."""

    n_neighbors: PositiveInt | None = None
    random_state: int = 0

    def describe(self) -> str:
        k = self.n_neighbors or "twice the square root of the number of rows"
        return f"Nearest neighbors by Euclidean distance on standardized features (k = {k})."

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        used = weights > 0
        points = self._points(matrix[used])
        self.scaled_points_, self.norms_ = -2 * points.T, (points**2).sum(axis=1)
        self.labels_, self.weights_ = labels[used], weights[used] / weights[used].mean()
        usual = min(round(2 * len(points) ** 0.5), len(points) // 4)
        self.k_ = min(self.n_neighbors or max(usual, 1), len(points))

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        prior = np.average(self.labels_, weights=self.weights_)
        risks = []
        for points in _batches(self.design_.dense(matrix), len(self.labels_)):
            distances = points @ self.scaled_points_
            distances += self.norms_
            reach = np.partition(distances, self.k_ - 1, axis=1)[:, self.k_ - 1, None] + _TIE
            row, neighbor = np.divmod(np.flatnonzero(distances <= reach), len(self.labels_))
            weights = self.weights_[neighbor]
            events = np.bincount(row, weights * self.labels_[neighbor])
            # One more neighbor of average risk keeps the logit finite.
            risks.append((events + prior) / (np.bincount(row, weights) + 1))
        return logit(np.concatenate(risks))


@dataclass(repr=False, eq=False, kw_only=True)
class SupportVectors(_DistanceModel):
    """Squared hinge loss with balanced classes. Its scores are margins until recalibrated.

    The RBF kernel is exact up to `landmarks` rows, and past that is Nystroem's approximation,
    so time grows in step with the rows. `gamma` multiplies 1 / (mean squared distance).
    """

    kernel: Literal["rbf", "linear"] = "rbf"
    C: PositiveFloat = 0.1
    gamma: PositiveFloat = 0.5
    landmarks: Annotated[int, Field(ge=10, le=5000)] = 500
    random_state: int = 0

    def describe(self) -> str:
        kernel = f"an RBF kernel on up to {self.landmarks} Nystroem landmarks"
        return (
            f"A support vector machine with {kernel if self.kernel == 'rbf' else 'a linear kernel'}"
            f", squared hinge loss, balanced classes and C = {self.C:g}."
        )

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        points = self._points(matrix)
        weights = weights * weights.sum() / (2 * np.bincount(labels, weights))[labels]
        if self.kernel == "rbf":
            self._place_landmarks(points, weights)
        features = self._features(points)
        center = features.mean(axis=0)
        features -= center
        signs = 2.0 * labels - 1

        def loss_and_gradient(theta: np.ndarray) -> tuple[float, np.ndarray]:
            margins = features @ theta[1:].astype(np.float32) + theta[0]
            shortfall = np.maximum(1 - signs * margins, 0)
            pull = -2 * self.C * weights * signs * shortfall
            loss = (theta[1:] ** 2).sum() / 2 + self.C * (weights * shortfall**2).sum()
            # einsum adds the rows in one order, whatever the number of BLAS threads.
            slopes = np.einsum("r,rf->f", pull.astype(np.float32), features)
            return loss, np.append(pull.sum(), theta[1:] + slopes)

        start = np.zeros(features.shape[1] + 1)
        options = {"maxiter": 300, "ftol": 1e-6}
        theta = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        self.coef_, self.intercept_ = theta[1:], theta[0] - center @ theta[1:]

    def _place_landmarks(self, points: np.ndarray, weights: np.ndarray) -> None:
        count = min(self.landmarks, int(np.count_nonzero(weights)))
        random = np.random.default_rng(self.random_state)
        chosen = random.choice(len(points), count, replace=False, p=weights / weights.sum())
        self.landmarks_ = points[chosen].astype(float)
        self.gamma_ = self.gamma / (2 * points.var(axis=0, dtype=float).sum() or 1)
        strengths, directions = np.linalg.eigh(self._similarity(self.landmarks_))
        kept = strengths > 1e-6 * strengths[-1]
        self.whitening_ = directions[:, kept] / np.sqrt(strengths[kept])

    def _similarity(self, points: np.ndarray) -> np.ndarray:
        norms = (points.astype(float) ** 2).sum(axis=1)[:, None] + (self.landmarks_**2).sum(axis=1)
        return np.exp(self.gamma_ * (2 * points @ self.landmarks_.T - norms))

    def _features(self, points: np.ndarray) -> np.ndarray:
        if self.kernel == "linear":
            return points
        parts = (self._similarity(part) for part in _batches(points, self.landmarks))
        return np.concatenate([(part @ self.whitening_).astype(np.float32) for part in parts])

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        points = self.design_.dense(matrix)
        if self.kernel == "linear":
            return points @ self.coef_ + self.intercept_
        dual = self.whitening_ @ self.coef_
        margins = [self._similarity(part) @ dual for part in _batches(points, self.landmarks)]
        return np.concatenate(margins) + self.intercept_
