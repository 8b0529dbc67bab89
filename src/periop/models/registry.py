"""Every model that a study can name. Nothing slow is imported until one is fitted or opened."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from periop.core.errors import InputError, import_extra, suggestion

if TYPE_CHECKING:
    from periop.models.base import RiskModel

_LIBRARY_OF_EXTRA = {"neural": "torch", "xgboost": "xgboost", "catboost": "catboost"}


@dataclass(frozen=True)
class Kind:
    path: str
    extra: str | None = None
    deployable: bool = True
    joint: bool = False
    gives_probabilities: bool = True

    def estimator(self) -> "type[RiskModel]":
        if self.extra:
            import_extra(_LIBRARY_OF_EXTRA[self.extra], self.extra)
        module, name = self.path.rsplit(".", 1)
        return getattr(import_module(f"periop.models.{module}"), name)


KINDS = {
    "default": Kind("default.DefaultModel"),
    "logistic": Kind("regression.Logistic"),
    "lightgbm": Kind("lightgbm.LightGBM"),
    "naive_bayes": Kind("naive_bayes.NaiveBayes", gives_probabilities=False),
    "knn": Kind("distances.NearestNeighbors", deployable=False, gives_probabilities=False),
    "svm": Kind("distances.SupportVectors", deployable=False, gives_probabilities=False),
    "tree": Kind("trees.DecisionTree", gives_probabilities=False),
    "random_forest": Kind("trees.RandomForest", gives_probabilities=False),
    "xgboost": Kind("boosting.XGBoost", "xgboost"),
    "catboost": Kind("boosting.CatBoost", "catboost", deployable=False),
    "mlp": Kind("neural.perceptrons.MLP", "neural"),
    "multitask": Kind("neural.perceptrons.Multitask", "neural", joint=True),
    "snn": Kind("neural.perceptrons.SNN", "neural"),
    "tabm": Kind("neural.tabm.TabM", "neural"),
    "node": Kind("neural.node.NODE", "neural"),
    "grownet": Kind("neural.grownet.GrowNet", "neural"),
    "tabnet": Kind("neural.tabnet.TabNet", "neural"),
    "transformer": Kind("neural.transformer.Transformer", "neural"),
}


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"unknown model '{name}'. {suggestion(name, KINDS)}")
    return KINDS[name]
