"""What every model shares: scikit-learn's interface on frames as they come, and plain files."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from safetensors.numpy import load_file, save
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from periop.core.errors import InputError
from periop.core.exhibits import Exhibit
from periop.core.parallel import threads
from periop.models.encoding import Encoder
from periop.models.sampled_shap import reference_rows, sampled_contributions

Arrays = dict[str, np.ndarray]
_FEWEST_CELLS_FOR_THREADS = 1_000_000


class RiskModel(ClassifierMixin, BaseEstimator):
    """A yes/no classifier that takes missing values, text and Booleans, and works in logits.

    A subclass writes `_fit`, `_logits` and `describe`. It adds `_state` and `_restore` to be saved,
    and `_contributions` if it can explain itself better than sampling does. Its constructor takes
    `random_state`, and its other arguments are its settings in a study. `_fit` may set
    `held_out_logits_`: each training row's logit from a fit that did not see it.

    Attributes:
        exact_contributions: Whether `_contributions` gives exact SHAP values.
        deployable: False for a model that keeps training rows, and so must never be saved.
        gives_probabilities: False if its scores must be calibrated to become risks.
    """

    exact_contributions: ClassVar[bool] = False
    deployable: ClassVar[bool] = True
    gives_probabilities: ClassVar[bool] = True
    random_state: int

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """`groups` names each row's patient, who is then kept on one side of any inner split."""
        if y is None:
            raise InputError("A model requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        check_consistent_length(X, y, groups)
        patients = np.arange(len(y))
        if groups is not None:
            patients = np.unique(np.asarray(groups), return_inverse=True)[1]
        self.encoder_ = Encoder.fit(X, patients)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) > 2:
            raise InputError("Only binary classification is supported. Give a yes/no outcome.")
        weights = _checked_weights(sample_weight, len(y))
        if len(np.unique(labels[weights > 0])) < 2:
            raise InputError(
                "The training rows hold one class only. A model needs cases with the outcome and "
                "cases without it."
            )
        matrix = self.encoder_.transform(X)
        if self._samples_contributions:
            self.references_ = reference_rows(matrix[weights > 0], self.random_state)
        self._fit(matrix, labels.astype(np.int8), patients, weights)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The logit of each row's risk."""
        return self._logits(self._encoded(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        logits = self.decision_function(X)
        return expit(np.column_stack([-logits, logits]))

    def predict(self, X: Any) -> np.ndarray:
        likelier = self.decision_function(X) > 0
        return self.classes_[likelier.astype(int)]

    def contributions(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """SHAP base values (rows,) and values (rows, training columns), which sum to the logit."""
        return self._contributions(self._encoded(X))

    def logit_range(self, X: Any) -> tuple[np.ndarray, np.ndarray] | None:
        """Each row's lowest and highest plausible logit, from a model that can say."""
        return None

    def gain(self) -> dict[str, float] | None:
        """Each column's share of the gain of all splits, from a model that has splits."""
        return None

    def exhibits(self) -> list[Exhibit]:
        """The model's own tables for the report."""
        return []

    def describe(self) -> str:
        """A sentence or two for a methods section."""
        raise NotImplementedError

    def why_not_saved(self) -> str | None:
        """What keeps this fit out of a model's folder, if anything does."""
        return "it has no `_state` method" if type(self)._state is RiskModel._state else None

    def sharing_warning(self) -> str | None:
        """What to know before this fit's files are shared, if anything."""
        return None

    def save(self, folder: Path | str) -> None:
        """Write JSON and safetensors: nothing that runs when opened, and no training row."""
        state, arrays = self._state()
        if self._samples_contributions:
            arrays = arrays | {"references": self.references_}
        document = {
            "settings": self._saved_settings(),
            "classes": self.classes_.tolist(),
            "encoder": self.encoder_.state(),
            "state": state,
        }
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "estimator.json").write_text(json.dumps(document), encoding="utf-8")
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        (folder / "arrays.safetensors").write_bytes(save(contiguous))

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        document = json.loads((Path(folder) / "estimator.json").read_text(encoding="utf-8"))
        model = cls(**document["settings"])
        model.classes_ = np.array(document["classes"])
        model.encoder_ = Encoder(**document["encoder"])
        arrays = load_file(Path(folder) / "arrays.safetensors")
        if model._samples_contributions:
            model.references_ = arrays.pop("references")
        model._restore(document["state"], arrays)
        return model

    @property
    def n_features_in_(self) -> int:
        return len(self.encoder_.columns)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.encoder_.by_name:
            raise AttributeError("The model was fitted on columns without names.")
        return np.array(self.encoder_.columns, dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.classifier_tags.multi_class = False
        return tags

    @property
    def _samples_contributions(self) -> bool:
        return type(self)._contributions is RiskModel._contributions

    def _saved_settings(self) -> dict[str, Any]:
        return self.get_params()

    def _encoded(self, X: Any) -> np.ndarray:
        if not hasattr(self, "encoder_"):
            raise NotFittedError(f"Fit this {type(self).__name__} before using it.")
        return self.encoder_.transform(X)

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        """Learn from the training rows.

        Args:
            matrix: (rows, features), with NaN where a value is missing. Text is the position of
                its level in `self.encoder_.levels[name]`; the names are `self.encoder_.columns`.
            labels: 0 or 1.
            patients: Each row's patient, counted from 0, for any inner split.
            weights: How much each row counts; ones unless given.
        """
        raise NotImplementedError

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        """The log odds of the outcome for each row of a matrix like that of `_fit`."""
        raise NotImplementedError

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return sampled_contributions(self._logits, matrix, self.references_)

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        """What prediction needs, as JSON values and named arrays."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        """Take back what `_state` gave."""
        raise NotImplementedError


def _checked_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if sample_weight is None:
        return np.ones(rows)
    weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    if weights.shape != (rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(f"sample_weight must be {rows} numbers, none negative or missing.")
    if not weights.any():
        raise InputError("sample_weight is all zero. Give some row a weight above zero.")
    return weights


def boosting_threads(matrix: np.ndarray) -> int:
    """On a small table the threads mostly wait for each other, and on a busy machine they spin."""
    return threads() if matrix.size >= _FEWEST_CELLS_FOR_THREADS else 1
