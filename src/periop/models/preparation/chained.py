"""Imputation by chained equations, with a random forest for each incomplete number."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.models.design import Design
from periop.models.encoding import Encoder
from periop.models.forest import Forest
from periop.models.preparation.numbers import as_number, well_observed

_ROUNDS = 3
_TREES = 20
_ROWS_PER_FOREST = 5000


@dataclass(frozen=True)
class ChainedImputer:
    """Gaps start at the column's center; then each forest in turn predicts its own column's.

    A fill is a mean over leaves of five rows or more, never one donor's value. A number that was
    complete in training has no forest, and is filled with its center.
    """

    encoder: Encoder
    design: Design
    centers: dict[str, float]
    forests: dict[str, Forest]

    @classmethod
    def fit(cls, X: pl.DataFrame, seed: int) -> Self:
        from sklearn.ensemble import RandomForestRegressor

        encoder = Encoder.fit(X)
        matrix = encoder.transform(X)
        numeric = well_observed(X)
        centers = {one.name: float(one.drop_nulls().to_numpy().mean()) for one in numeric}
        imputer = cls(encoder, Design.fit(matrix, encoder.level_counts), centers, {})
        incomplete = sorted((one for one in numeric if one.has_nulls()), key=pl.Series.null_count)
        points, random = imputer._start(matrix), np.random.default_rng(seed)
        for column in incomplete * _ROUNDS:
            index, missing = encoder.columns.index(column.name), column.is_null().to_numpy()
            known = random.permutation(np.flatnonzero(~missing))[:_ROWS_PER_FOREST]
            others = points[known] * (imputer.design.owners != index)
            grown = RandomForestRegressor(
                _TREES,
                max_features=min(1 / 3, 2 / np.sqrt(points.shape[1])),
                min_samples_leaf=SMALLEST_SHOWN_COUNT,
                max_leaf_nodes=64,
                random_state=int(random.integers(2**31)),
            ).fit(others, column.to_numpy()[known])
            trees = [tree.tree_ for tree in grown.estimators_]
            imputer.forests[column.name] = Forest.of_trees(trees, lambda tree: tree.value[:, 0, 0])
            imputer._refill(column.name, np.flatnonzero(missing), points)
        return imputer

    def apply(self, X: pl.DataFrame) -> pl.DataFrame:
        matrix = self.encoder.transform(X)
        points, fills = self._start(matrix), {}
        for name in [*self.forests] * _ROUNDS:
            gaps = np.flatnonzero(np.isnan(matrix[:, self.encoder.columns.index(name)]))
            if len(gaps):
                fills[name] = np.zeros(X.height)
                fills[name][gaps] = self._refill(name, gaps, points)
        return X.with_columns(
            as_number(name).fill_null(pl.Series(fills[name]) if name in fills else center)
            for name, center in self.centers.items()
        )

    def _start(self, matrix: np.ndarray) -> np.ndarray:
        """Whether a number was measured is hidden: a forest learns only from rows where its own
        column was, and would misread the gaps that come with its own."""
        centers = np.array([self.centers.get(name, np.nan) for name in self.encoder.columns])
        return self.design.dense(np.where(np.isnan(matrix), centers, matrix))

    def _refill(self, name: str, gaps: np.ndarray, points: np.ndarray) -> np.ndarray:
        fills = self.forests[name].predict(points[gaps])
        index = self.encoder.columns.index(name)
        column = Design(*(part[[index]] for part in vars(self.design).values()))
        points[gaps, self.design.widths[:index].sum()] = column.dense(fills[:, None])[:, 0]
        return fills

    def save(self, folder: Path) -> None:
        state = {"encoder": self.encoder.state(), "centers": self.centers, "order": [*self.forests]}
        arrays = self.design.arrays()
        for number, forest in enumerate(self.forests.values()):
            arrays |= forest.arrays(f"forest{number}")
        (folder / "imputer.json").write_text(json.dumps(state))
        (folder / "imputer.safetensors").write_bytes(save(arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        state = json.loads((folder / "imputer.json").read_text())
        arrays = load_file(folder / "imputer.safetensors")
        design = Design.from_arrays(arrays)
        forests = {
            name: Forest.from_arrays(arrays, f"forest{number}", len(design.owners))
            for number, name in enumerate(state["order"])
        }
        return cls(Encoder(**state["encoder"]), design, state["centers"], forests)
