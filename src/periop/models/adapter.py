"""Any scikit-learn classifier or pipeline as one of periop's models."""

import re
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import logit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from periop.core.disclosure import SMALLEST_SHOWN_COUNT
from periop.core.errors import InputError, suggestion
from periop.core.exhibits import Exhibit
from periop.models import adapter_files
from periop.models.base import Arrays, RiskModel

_RARE_LEVEL = "(other)"
_LEAST_RISK = 1e-6
_WEIGHTING = {
    "class_weight",
    "class_weights",
    "auto_class_weights",
    "scale_pos_weight",
    "is_unbalance",
}


class ScikitLearnModel(RiskModel):
    """Gives a copy of `estimator` a pandas frame, with text and gaps as far as it takes them.

    Args:
        estimator: A classifier or pipeline. It is never fitted itself.
        random_state: Goes to each of its `random_state`s that is None.
        parameters: For its `set_params`.
    """

    def __init__(self, estimator: Any = None, random_state: int = 0, **parameters: Any) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self._parameters = parameters

    @classmethod
    def checked_settings(cls, given: dict[str, Any]) -> dict[str, Any]:
        if hasattr(given.get("estimator"), "fit"):
            known = given["estimator"].get_params()
            for name in given.keys() - {"estimator", *known}:
                raise InputError(f"unknown key '{name}'. {suggestion(name, known)}")
        return given

    @property
    def gives_probabilities(self) -> bool:  # type: ignore[override]
        own = self._copy()
        reweighted = any(
            hasattr(value, "fit_resample") or (name.split("__")[-1] in _WEIGHTING and value)
            for name, value in own.get_params().items()
        )
        return hasattr(own, "predict_proba") and not reweighted

    def describe(self) -> str:
        return (
            f"The study's own estimator, {estimator_text(self._copy())}. If it took no text, each "
            "level became a column of 0 and 1; if it took no missing values, they took the "
            "training median or the commonest level."
        )

    def exhibits(self) -> list[Exhibit]:
        filled = np.array(self.encoder_.columns)[~np.isnan(self.fills_)]
        ways = {
            "Text": "a column of 0 and 1 for each level" if self.one_hot_ else "as it is",
            "Missing values": f"filled in for {len(filled)} of {len(self.fills_)} features",
        }
        table = pl.DataFrame({"Input": list(ways), "Given to the estimator": list(ways.values())})
        caption = "periop changed only what the estimator refused."
        return [Exhibit("inputs", "The estimator's inputs", caption, table)]

    def why_not_saved(self) -> str | None:
        return adapter_files.why_not_saved(self.fitted_)

    def sharing_warning(self) -> str | None:
        return adapter_files.small_leaves(self.fitted_)

    def _copy(self) -> Any:
        if not hasattr(self.estimator, "fit"):
            raise InputError("give a scikit-learn classifier as `estimator`, in a Python study.")
        own = clone(self.estimator).set_params(**self._parameters)
        seeds = (name for name, value in own.get_params().items() if value is None)
        return own.set_params(
            **{name: self.random_state for name in seeds if name.split("__")[-1] == "random_state"}
        )

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        is_text = self.encoder_.level_counts > 0
        usual = np.array(
            [0 if text else _median(one) for text, one in zip(is_text, matrix.T, strict=True)]
        )
        # Only a pipeline is likely to have a plan for text; a bare estimator might read "3" as 3.
        nested = any(hasattr(value, "fit") for value in self._copy().get_params().values())
        codings = [not nested, nested] if is_text.any() else [False]
        errors: list[Exception] = []
        self.pools_ = False
        for self.one_hot_ in codings:
            for filled in [False, True] if np.isnan(matrix).any() else [False]:
                self.fills_ = usual if filled else np.full(len(usual), np.nan)
                try:
                    self._fit_once(matrix, labels, patients, weights)
                except Exception as error:
                    errors.append(error)
                else:
                    return self._prepare_for_new_rows(matrix, usual, is_text)
        reasons = dict.fromkeys(f"{type(error).__name__}: {error}" for error in errors)
        raise InputError(
            f"The estimator could not be fitted. {' Then: '.join(reasons)}"
        ) from errors[0]

    def _fit_once(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        last = own = self._copy()
        prefix, more = "", {}
        while isinstance(last, Pipeline):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        if (weights != 1).any() and has_fit_parameter(last, "sample_weight"):
            more[f"{prefix}sample_weight"] = weights
        elif (weights != 1).any():
            random = np.random.default_rng(self.random_state)
            drawn = random.choice(len(labels), len(labels), p=weights / weights.sum())
            matrix, labels, patients = matrix[drawn], labels[drawn], patients[drawn]
        grouped_folds = "Group" in type(getattr(last, "cv", None)).__name__
        if grouped_folds or has_fit_parameter(last, "groups"):
            more[f"{prefix}groups"] = patients
        own.fit(self._frame(matrix), labels.astype(int), **more)
        self.fitted_ = getattr(own, "best_estimator_", own)

    def _prepare_for_new_rows(
        self, matrix: np.ndarray, usual: np.ndarray, is_text: np.ndarray
    ) -> None:
        """Try the gaps and the new levels that training lacked, before a patient brings them."""

        def refuses(columns: np.ndarray, values: Any) -> bool:
            try:
                self._logits(np.where(columns, values, matrix[:1]))
            except InputError:
                return True
            return False

        complete = ~np.isnan(matrix).any(axis=0)
        for columns in (complete & is_text, complete & ~is_text):
            if refuses(columns, np.nan):
                self.fills_ = np.where(columns, usual, self.fills_)
        self.pools_ = refuses(is_text, self.encoder_.level_counts - 1)
        self.seen_ = (matrix == self.encoder_.level_counts - 1).any(axis=0)

    def _frame(self, matrix: np.ndarray) -> pd.DataFrame:
        matrix = np.where(np.isnan(matrix), self.fills_, matrix)
        columns: dict[str, np.ndarray] = {}
        for index, name in enumerate(self.encoder_.columns):
            values, levels = matrix[:, index], self.encoder_.levels.get(name)
            if levels is None:
                columns[name] = values
            elif self.one_hot_:
                columns |= {f"{name}__{n}": 1.0 * (values == n) for n in range(len(levels) + 1)}
            else:
                rare = levels[0] if self.pools_ and not self.seen_[index] else _RARE_LEVEL
                names = np.array([*levels, rare, np.nan], object)
                columns[name] = names[np.nan_to_num(values, nan=-1).astype(int)]
        return pd.DataFrame(columns)

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        frame, own = self._frame(matrix), self.fitted_
        try:
            if hasattr(own, "predict_proba"):
                risks = np.asarray(own.predict_proba(frame), float)[:, 1]
                scores = logit(risks.clip(_LEAST_RISK, 1 - _LEAST_RISK))
            else:
                scores = np.asarray(getattr(own, "decision_function", own.predict)(frame), float)
        except Exception as error:
            raise InputError(
                f"The estimator failed to score: {type(error).__name__}: {error}"
            ) from error
        if not np.isfinite(scores).all():
            raise InputError("The estimator gave a score that is not a number.")
        return scores.reshape(len(matrix))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"estimator": self.estimator, "random_state": self.random_state, **self._parameters}

    def _saved_settings(self) -> dict[str, Any]:
        return {}

    def save(self, folder: Path | str) -> None:
        super().save(folder)
        adapter_files.write(self.fitted_, Path(folder))

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        model = super().load(folder)
        model.fitted_ = adapter_files.read(Path(folder))
        return model

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        state = {"one_hot": self.one_hot_, "pools": self.pools_}
        return state, {"fills": self.fills_, "seen": self.seen_}

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.one_hot_, self.pools_ = state["one_hot"], state["pools"]
        self.fills_, self.seen_ = arrays["fills"], arrays["seen"]


def estimator_text(estimator: Any) -> str:
    """On one line, and without the addresses in memory that differ from run to run."""
    return re.sub(r" at 0x\w+", "", " ".join(repr(estimator).split()))


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) >= SMALLEST_SHOWN_COUNT else 0.0
