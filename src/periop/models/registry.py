"""Every model that a study can name. Nothing slow is imported until one is fitted or opened."""

import inspect
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from periop.core.errors import import_extra
from periop.core.plugins import Registry, subclass_of

if TYPE_CHECKING:
    from periop.models.base import RiskModel

_LIBRARY_OF_EXTRA = {"neural": "torch", "xgboost": "xgboost", "catboost": "catboost"}


@dataclass(frozen=True)
class Kind:
    """`path` is under periop.models, or else a plug-in's class itself."""

    path: "str | type[RiskModel]"
    extra: str | None = None
    deployable: bool = True
    joint: bool = False
    gives_probabilities: bool = True

    def estimator(self) -> "type[RiskModel]":
        if not isinstance(self.path, str):
            return self.path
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


def _adopted(name: str, given: Any) -> Kind:
    from periop.models.base import RiskModel

    if "random_state" not in inspect.signature(subclass_of(RiskModel, given)).parameters:
        raise TypeError("its constructor must take `random_state`")
    return Kind(given, deployable=given.deployable)


ADAPTER = "sklearn"
MODELS = Registry("model", KINDS | {ADAPTER: Kind("adapter.ScikitLearnModel")}, _adopted)
kind_named = MODELS.named


def built_in_kind(estimator: Any) -> str | None:
    """The name of an estimator that is one of periop's own."""
    own = type(estimator)
    names = (name for name, kind in KINDS.items() if str(kind.path).endswith(f".{own.__name__}"))
    return next(names, None) if own.__module__.startswith("periop.") else None
