"""Every model that a study can name. Nothing slow is imported until one is fitted or opened."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from periop.errors import InputError, import_extra, suggestion

if TYPE_CHECKING:
    from periop.models.base import RiskModel

_LIBRARY_OF_EXTRA = {"neural": "torch", "xgboost": "xgboost", "catboost": "catboost"}


@dataclass(frozen=True)
class Kind:
    """`microseconds` is the rough cost of one default fit, per row and feature, on one core."""

    path: str
    microseconds: float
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
    "default": Kind("default.DefaultModel", 25),
    "logistic": Kind("logistic.Logistic", 3),
    "lightgbm": Kind("lightgbm.LightGBM", 5),
    "naive_bayes": Kind("naive_bayes.NaiveBayes", 0.1, gives_probabilities=False),
    "knn": Kind("distances.NearestNeighbors", 2, deployable=False, gives_probabilities=False),
    "svm": Kind("distances.SupportVectors", 3, deployable=False, gives_probabilities=False),
    "tree": Kind("trees.DecisionTree", 0.3, gives_probabilities=False),
    "random_forest": Kind("trees.RandomForest", 4, gives_probabilities=False),
    "xgboost": Kind("boosting.XGBoost", 4, "xgboost"),
    "catboost": Kind("boosting.CatBoost", 15, "catboost", deployable=False),
    "mlp": Kind("neural.perceptrons.MLP", 8, "neural"),
    "multitask": Kind("neural.perceptrons.Multitask", 8, "neural", joint=True),
    "snn": Kind("neural.perceptrons.SNN", 8, "neural"),
    "tabm": Kind("neural.tabm.TabM", 40, "neural"),
    "node": Kind("neural.node.NODE", 30, "neural"),
    "grownet": Kind("neural.grownet.GrowNet", 20, "neural"),
    "tabnet": Kind("neural.tabnet.TabNet", 40, "neural"),
    "transformer": Kind("neural.transformer.Transformer", 80, "neural"),
}


def kind_named(name: str) -> Kind:
    if name not in KINDS:
        raise InputError(f"unknown model '{name}'. {suggestion(name, KINDS)}")
    return KINDS[name]
