"""XGBoost and CatBoost. Unless told how many trees to grow, they find it by early stopping."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.special import logit

from periop.core.errors import import_extra
from periop.core.parallel import threads
from periop.models.base import Arrays, boosting_threads
from periop.models.holdout import has_both_classes
from periop.models.stopping import StoppingModel

Fraction = Annotated[float, Field(gt=0, le=1)]
WeightedRows = tuple[np.ndarray, np.ndarray, np.ndarray]  # the matrix, labels and weights
_MOST_TREES = 2000
_PATIENCE = 50
_TREES_WITH_NOTHING_TO_WATCH = 50


@dataclass(repr=False, eq=False, kw_only=True)
class _Boosting(StoppingModel):
    exact_contributions: ClassVar[bool] = True

    n_estimators: PositiveInt | None = None
    learning_rate: Fraction = 0.05
    random_state: int = 0

    @property
    def stops_early(self) -> bool:
        return self.n_estimators is None

    def _trees(self) -> str:
        count = self.n_estimators or "as many as early stopping on held-out patients chose"
        return f"learning rate {self.learning_rate:g}, number of trees: {count}"

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        def part(rows: np.ndarray) -> WeightedRows:
            return matrix[rows], labels[rows], weights[rows]

        trees, used = self.n_estimators or _TREES_WITH_NOTHING_TO_WATCH, weights > 0
        watched = self._watched(labels, patients)
        if (
            self.stops_early
            and (watched & used).any()
            and has_both_classes(labels[used & ~watched])
        ):
            trees = self._boost(_MOST_TREES, part(used & ~watched), part(used & watched))
            self.held_out_logits_ = np.full(len(labels), np.nan)
            self.held_out_logits_[watched] = self._logits(matrix[watched])
            if self._validation is not None:
                return
        self._boost(trees, part(used), None)

    def _boost(self, trees: int, training: WeightedRows, watched: WeightedRows | None) -> int:
        """Fit, and say how many trees were kept."""
        raise NotImplementedError


@dataclass(repr=False, eq=False, kw_only=True)
class XGBoost(_Boosting):
    max_depth: Annotated[int, Field(ge=1, le=30)] = 4
    min_child_weight: NonNegativeFloat = 2.0
    subsample: Fraction = 0.8
    colsample_bytree: Fraction = 0.5
    reg_lambda: NonNegativeFloat = 10.0
    reg_alpha: NonNegativeFloat = 0.0
    gamma: NonNegativeFloat = 0.0
    scale_pos_weight: PositiveFloat = 1.0

    def describe(self) -> str:
        return f"Gradient-boosted trees (XGBoost) of depth {self.max_depth}, {self._trees()}."

    def gain(self) -> dict[str, float]:
        gains = self.booster_.get_score(importance_type="total_gain")
        total = sum(gains.values()) or 1
        columns = enumerate(self.encoder_.columns)
        return {name: gains.get(f"f{index}", 0) / total for index, name in columns}

    def _rows(self, matrix: np.ndarray, labels: Any = None, weights: Any = None) -> Any:
        types = ["c" if levels else "q" for levels in self.encoder_.level_counts]
        return import_extra("xgboost", "xgboost").DMatrix(
            matrix, labels, weight=weights, feature_types=types, enable_categorical=True, nthread=1
        )

    def _boost(self, trees: int, training: WeightedRows, watched: WeightedRows | None) -> int:
        settings = self.get_params() | {"objective": "binary:logistic"}
        settings["nthread"] = boosting_threads(training[0])
        del settings["n_estimators"]
        booster = import_extra("xgboost", "xgboost").train(
            settings,
            self._rows(*training),
            trees,
            evals=[(self._rows(*watched), "watched")] if watched else [],
            early_stopping_rounds=_PATIENCE if watched else None,
            verbose_eval=False,
        )
        self.booster_ = booster[: booster.best_iteration + 1] if watched else booster.reset()
        return self.booster_.num_boosted_rounds()

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return self.booster_.predict(self._rows(matrix), output_margin=True).astype(float)

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = self.booster_.predict(self._rows(matrix), pred_contribs=True).astype(float)
        return parts[:, -1], parts[:, :-1]

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        return {"booster": self.booster_.save_raw("json").decode()}, {}

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        saved = bytearray(state["booster"].encode())
        self.booster_ = import_extra("xgboost", "xgboost").Booster(model_file=saved)


@dataclass(repr=False, eq=False, kw_only=True)
class CatBoost(_Boosting):
    """For comparison only: its files hold counts of events for combinations of levels."""

    deployable: ClassVar[bool] = False

    depth: Annotated[int, Field(ge=1, le=16)] = 5
    l2_leaf_reg: NonNegativeFloat = 10.0
    rsm: Fraction = 0.5

    def describe(self) -> str:
        return (
            f"Gradient-boosted symmetric trees (CatBoost) of depth {self.depth}, {self._trees()}."
        )

    def _rows(self, matrix: np.ndarray, labels: Any = None, weights: Any = None) -> Any:
        import pandas as pd

        text = np.flatnonzero(self.encoder_.level_counts).tolist()
        frame = (
            pd.DataFrame(matrix).fillna(dict.fromkeys(text, -1)).astype(dict.fromkeys(text, int))
        )
        pool = import_extra("catboost", "catboost").Pool
        return pool(frame, labels, cat_features=text, weight=weights, thread_count=1)

    def _boost(self, trees: int, training: WeightedRows, watched: WeightedRows | None) -> int:
        matrix, labels, weights = training
        self.prior_ = float(logit(np.average(labels, weights=weights)))
        self.booster_: Any = None
        # CatBoost refuses rows in which nothing varies.
        if (np.nan_to_num(matrix) == np.nan_to_num(matrix[0])).all():
            return trees
        self.booster_ = import_extra("catboost", "catboost").CatBoostClassifier(
            **(self.get_params() | {"n_estimators": trees}),
            boost_from_average=True,
            one_hot_max_size=16,
            border_count=64,
            thread_count=threads(),
            allow_writing_files=False,
            silent=True,
        )
        self.booster_.fit(
            self._rows(*training),
            eval_set=self._rows(*watched) if watched else None,
            early_stopping_rounds=_PATIENCE if watched else None,
        )
        return self.booster_.tree_count_

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        if self.booster_ is None:
            return np.full(len(matrix), self.prior_)
        return self.booster_.predict(self._rows(matrix), "RawFormulaVal", thread_count=threads())

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.booster_ is None:
            return self._logits(matrix), np.zeros(matrix.shape)
        parts = self.booster_.get_feature_importance(
            self._rows(matrix), type="ShapValues", thread_count=threads()
        )
        return parts[:, -1], parts[:, :-1]
