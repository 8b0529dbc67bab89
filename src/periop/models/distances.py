"""Models that keep training rows to measure distances to. They are for comparison only."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import logit
from sklearn import neighbors
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from periop.models.base import RiskModel
from periop.models.design import Design

_DISTANCES_AT_ONCE = 4_000_000
# Squared distances this close are tied: float32 products round differently from batch to batch.
_TIE = 1e-4
_SPARE_NEIGHBORS = 32


class _DistanceModel(RiskModel):
    deployable: ClassVar[bool] = False

    def _points(self, matrix: np.ndarray) -> np.ndarray:
        self.design_ = Design.fit(matrix, self.encoder_.level_counts)
        return self.design_.dense(matrix)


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
        self.search_ = neighbors.NearestNeighbors(algorithm="brute").fit(points)
        self.labels_, self.weights_ = labels[used], weights[used] / weights[used].mean()
        usual = min(round(2 * len(points) ** 0.5), len(points) // 4)
        self.k_ = min(self.n_neighbors or max(usual, 1), len(points))

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return logit(self._risks(self.design_.dense(matrix), self.k_ + _SPARE_NEIGHBORS))

    def _risks(self, points: np.ndarray, count: int) -> np.ndarray:
        """Looks at `count` neighbors, and at more for the rows whose ties reach that far."""
        prior, count = (
            np.average(self.labels_, weights=self.weights_),
            min(count, len(self.labels_)),
        )
        risks = []
        for batch in _batches(points, count):
            distances, found = self.search_.kneighbors(batch, count)
            near = distances**2 <= distances[:, self.k_ - 1, None] ** 2 + _TIE
            weights = near * self.weights_[found]
            # One more neighbor of average risk keeps the logit finite.
            risk = ((weights * self.labels_[found]).sum(axis=1) + prior) / (weights.sum(axis=1) + 1)
            if count < len(self.labels_) and (tied := near[:, -1]).any():
                risk[tied] = self._risks(batch[tied], 4 * count)
            risks.append(risk)
        return np.concatenate(risks)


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
        features = points if self.kernel == "linear" else self._mapped(points, weights)
        center = features.mean(axis=0)
        features -= center
        # LIBLINEAR penalizes the intercept, which centering keeps small. Its own tolerance, unlike
        # scikit-learn's, spares the last steps, which are slow and hardly move a margin.
        machine = LinearSVC(C=self.C, dual=False, tol=0.01, random_state=0)
        slopes = machine.fit(features, labels, weights).coef_[0]
        self.intercept_ = machine.intercept_[0] - center @ slopes
        self.coef_ = slopes if self.kernel == "linear" else self.map_.normalization_.T @ slopes

    def _mapped(self, points: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Landmarks are drawn by weight, so that the rarer class gets its share."""
        count = min(self.landmarks, int(np.count_nonzero(weights)))
        random = np.random.default_rng(self.random_state)
        chosen = random.choice(len(points), count, replace=False, p=weights / weights.sum())
        self.gamma_ = self.gamma / (2 * points.var(axis=0, dtype=float).sum() or 1)
        self.map_ = Nystroem(gamma=self.gamma_, n_components=count, random_state=0)
        return self.map_.fit(points[chosen].astype(float)).transform(points.astype(float))

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        parts = _batches(self.design_.dense(matrix).astype(float), self.landmarks)
        if self.kernel == "linear":
            return np.concatenate(parts) @ self.coef_ + self.intercept_
        landmarks = self.map_.components_
        margins = [rbf_kernel(part, landmarks, self.gamma_) @ self.coef_ for part in parts]
        return np.concatenate(margins) + self.intercept_
