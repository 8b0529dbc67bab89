"""LightGBM, with its own parameter names."""

import re
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from periop.core.errors import InputError, suggestion
from periop.core.parallel import threads
from periop.models.base import Arrays, RiskModel, boosting_threads

if TYPE_CHECKING:
    from lightgbm import Booster

# The library's own defaults overfit a rare outcome badly.
_USUAL = {
    "num_iterations": 200, "learning_rate": 0.04, "num_leaves": 15, "min_data_in_leaf": 20,
    "lambda_l2": 10.0, "feature_fraction": 0.5, "bagging_fraction": 0.8,
}  # fmt: skip
# These keep the output a logit, the result repeatable and the files ours to name.
_FIXED = {
    "objective": "binary", "sigmoid": 1.0, "deterministic": True, "force_col_wise": True,
    "linear_tree": False, "tree_learner": "serial", "verbosity": -1,
}  # fmt: skip
_SIZE = ("num_iterations", "num_leaves")
_NOT_SETTABLE = {
    *_FIXED, "num_threads", "seed", "categorical_feature", "force_row_wise", "machines",
    "machine_list_filename", "num_machines", "forcedsplits_filename", "forcedbins_filename",
    "parser_config_file", "early_stopping_round", "num_class",
}  # fmt: skip


class LightGBM(RiskModel):
    """Takes any of LightGBM's learning parameters, under any of their names."""

    exact_contributions: ClassVar[bool] = True

    def __init__(self, random_state: int = 0, **parameters: Any) -> None:
        self.random_state = random_state
        self._parameters = parameters

    @staticmethod
    def checked_settings(given: dict[str, Any]) -> dict[str, Any]:
        return canonical_parameters(given)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"random_state": self.random_state, **self._parameters}

    def set_params(self, **parameters: Any) -> Self:
        self.random_state = parameters.pop("random_state", self.random_state)
        self._parameters = self._parameters | parameters
        return self

    def _settings(self) -> dict[str, Any]:
        return _USUAL | canonical_parameters(self._parameters)

    def describe(self) -> str:
        settings = ", ".join(f"{name} = {value}" for name, value in self._settings().items())
        return f"Gradient-boosted trees (LightGBM) with {settings}."

    def gain(self) -> dict[str, float]:
        gains = self.booster_.feature_importance("gain")
        return dict(zip(self.encoder_.columns, (gains / (gains.sum() or 1)).tolist(), strict=True))

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        import lightgbm

        settings = self._settings() | _FIXED
        settings |= {"seed": self.random_state, "num_threads": boosting_threads(matrix)}
        if settings["bagging_fraction"] != 1:
            # LightGBM ignores a row fraction unless it is also told how often to draw.
            settings.setdefault("bagging_freq", 1)
        categorical = np.flatnonzero(self.encoder_.level_counts).tolist()
        rows = lightgbm.Dataset(matrix, labels, weight=weights, categorical_feature=categorical)
        try:
            self.booster_: Booster = lightgbm.train(settings, rows)
        except lightgbm.basic.LightGBMError as error:
            raise InputError(f"LightGBM refused its settings: {error}") from None

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return np.asarray(self.booster_.predict(matrix, raw_score=True, num_threads=threads()))

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = np.asarray(self.booster_.predict(matrix, pred_contrib=True, num_threads=threads()))
        return parts[:, -1], parts[:, :-1]

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        # LightGBM notes each feature's extremes: single patients' values, which scoring never uses.
        unsaid = "feature_infos=" + " ".join(["none"] * self.n_features_in_)
        text = re.sub(r"(?m)^feature_infos=.*$", unsaid, self.booster_.model_to_string(), count=1)
        return {"booster": text}, {}

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        import lightgbm

        self.booster_ = lightgbm.Booster(model_str=state["booster"])


def canonical_parameters(given: dict[str, Any]) -> dict[str, Any]:
    """LightGBM's main name for each parameter. It would pass over a mistyped one in silence."""
    from lightgbm.basic import _ConfigAliases

    main_names = {
        alias: name
        for name, aliases in _ConfigAliases._get_all_param_aliases().items()
        for alias in aliases
        if name not in _NOT_SETTABLE
    }
    for name in given:
        if name not in main_names:
            raise InputError(f"lightgbm has no setting '{name}'. {suggestion(name, main_names)}")
    parameters = {main_names[name]: value for name, value in given.items()}
    for name in parameters.keys() & _SIZE:
        if not isinstance(parameters[name], Integral) or parameters[name] < 1:
            raise InputError(f"lightgbm: {name} must be a whole number above 0.")
    return parameters
