"""A single tree and a random forest, grown by scikit-learn, with log-odds in their leaves."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import logit

from periop.core.parallel import threads
from periop.models.base import Arrays, RiskModel
from periop.models.design import Design
from periop.models.forest import Forest


@dataclass(repr=False, eq=False, kw_only=True)
class DecisionTree(RiskModel):
    """A node's risk leans toward its parent's, as if `smoothing` of the parent's rows joined it."""

    exact_contributions: ClassVar[bool] = True

    max_depth: PositiveInt | None = 7
    max_leaf_nodes: Annotated[int, Field(ge=2)] | None = None
    min_samples_leaf: PositiveInt = 30
    criterion: Literal["gini", "entropy"] = "entropy"
    smoothing: PositiveFloat = 50.0
    random_state: int = 0

    def describe(self) -> str:
        return f"A decision tree {self._size()}."

    def gain(self) -> dict[str, float]:
        return dict(zip(self.encoder_.columns, self.gains_.tolist(), strict=True))

    def _size(self) -> str:
        depth = f"of depth at most {self.max_depth} " if self.max_depth else ""
        return f"{depth}with at least {self.min_samples_leaf} rows in a leaf"

    def _grow(self, points: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Any:
        from sklearn.tree import DecisionTreeClassifier

        return DecisionTreeClassifier(**self._growth()).fit(points, labels, weights)

    def _growth(self) -> dict[str, Any]:
        return {name: value for name, value in self.get_params().items() if name != "smoothing"}

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        self.design_ = Design.fit(matrix, self.encoder_.level_counts)
        grown = self._grow(self.design_.dense(matrix), labels, weights)
        prior = np.average(labels, weights=weights)
        trees = [tree.tree_ for tree in getattr(grown, "estimators_", [grown])]
        self.forest_ = Forest.of_trees(trees, lambda tree: self._log_odds(tree, prior))
        self.gains_ = np.bincount(self.design_.owners, grown.feature_importances_)

    def _log_odds(self, tree: Any, prior: float) -> np.ndarray:
        rows, observed = tree.n_node_samples, tree.value[:, 0, 1]
        risk, level = np.full(tree.node_count, prior), np.array([0])
        while len(level := level[tree.children_left[level] >= 0]):
            below = np.array([tree.children_left[level], tree.children_right[level]])
            trust = rows[below] / (rows[below] + self.smoothing)
            risk[below] = trust * observed[below] + (1 - trust) * risk[level]
            level = below.ravel()
        return logit(risk.clip(1e-9, 1 - 1e-9))

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return self.forest_.predict(self.design_.dense(matrix))

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.forest_.shap(self.design_.dense(matrix), self.design_.owners)

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        return {}, {"gains": self.gains_} | self.design_.arrays() | self.forest_.arrays("forest")

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.design_, self.gains_ = Design.from_arrays(arrays), arrays["gains"]
        self.forest_ = Forest.from_arrays(arrays, "forest", len(self.design_.owners))


@dataclass(repr=False, eq=False, kw_only=True)
class RandomForest(DecisionTree):
    """The trees' log-odds are averaged, not their risks, so that SHAP is exact for the logit."""

    n_estimators: PositiveInt = 200
    max_features: Literal["sqrt", "log2"] | Annotated[float, Field(gt=0, le=1)] = "sqrt"
    max_depth: PositiveInt | None = None
    max_leaf_nodes: Annotated[int, Field(ge=2)] | None = 256
    min_samples_leaf: PositiveInt = 10
    smoothing: PositiveFloat = 10.0

    def describe(self) -> str:
        return (
            f"A random forest of {self.n_estimators} trees {self._size()}, "
            "averaged on the logit scale."
        )

    def _grow(self, points: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(**self._growth(), n_jobs=threads())
        return forest.fit(points, labels, weights)
