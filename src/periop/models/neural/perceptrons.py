"""Fully connected networks: plain, self-normalizing, and one for several outcomes."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from scipy.special import expit
from sklearn.utils import check_consistent_length
from torch import Tensor, nn
from torch.nn import functional as F

from periop.core.errors import InputError
from periop.models.encoding import Encoder
from periop.models.holdout import has_both_classes
from periop.models.neural.base import Layers, NeuralModel, Rate, Width
from periop.models.neural.layers import Dropout, Inputs, Net


class _Perceptron(Net):
    def __init__(self, widths: list[int], outcomes: int, activation: str, rate: float) -> None:
        super().__init__(outcomes)
        layers = [nn.Linear(*pair) for pair in pairwise(widths)]
        self.slots, self.activation, self.rate = widths[0], activation, rate
        self.hidden, self.head = nn.ModuleList(layers), nn.Linear(widths[-1], outcomes)
        if activation == "selu":
            for layer in layers:
                nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
                nn.init.zeros_(layer.bias)

    def forward(self, inputs: Inputs, dropout: Dropout) -> Tensor:
        x = inputs.dense(self.slots)
        drop = dropout.alpha if self.activation == "selu" else dropout
        for layer in self.hidden:
            x = drop(getattr(F, self.activation)(layer(x)), self.rate)
        return self.head(x)


@dataclass(repr=False, eq=False, kw_only=True)
class _Layered(NeuralModel):
    layers: Layers = 2
    width: Width = 64
    dropout: Rate = 0.3

    def _perceptron(self, outcomes: int, activation: str) -> Net:
        widths = [len(self.design_.owners), *[self.width] * self.layers]
        return _Perceptron(widths, outcomes, activation, self.dropout)

    def _shape(self) -> str:
        return f"{self.layers} hidden layers of {self.width} units and dropout {self.dropout:g}"


@dataclass(repr=False, eq=False, kw_only=True)
class MLP(_Layered):
    activation: Literal["relu", "tanh"] = "relu"

    def _build(self, outcomes: int) -> Net:
        return self._perceptron(outcomes, self.activation)

    def _architecture(self) -> str:
        return f"A feed-forward network ({self.activation}) with {self._shape()}"


@dataclass(repr=False, eq=False, kw_only=True)
class SNN(_Layered):
    """Klambauer et al. 2017: SELU, LeCun's first weights and alpha dropout."""

    layers: Layers = 3
    dropout: Rate = 0.05

    def _build(self, outcomes: int) -> Net:
        return self._perceptron(outcomes, "selu")

    def _architecture(self) -> str:
        return f"A self-normalizing network with {self._shape()}"


@dataclass(repr=False, eq=False, kw_only=True)
class Multitask(MLP):
    """Given y of shape (rows, outcomes), NaN where unknown, its results gain an outcomes axis."""

    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, validation: Any = None
    ) -> Self:
        if np.asarray(y).ndim != 2 or np.asarray(y).shape[1] == 1:
            return super().fit(X, y, groups, sample_weight, validation)
        labels = np.asarray(y, float)
        check_consistent_length(X, labels, groups, sample_weight)
        if not np.isin(labels[~np.isnan(labels)], (0, 1)).all() or not has_both_classes(labels):
            raise InputError("Each column of y must hold both 0 and 1, and NaN where unknown.")
        patients = np.arange(len(labels)) if groups is None else np.asarray(groups)
        patients = np.unique(patients, return_inverse=True)[1]
        weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight)
        self.encoder_, self.classes_ = Encoder.fit(X, patients), np.array([0, 1])
        with self._watching(validation):
            self._fit(self.encoder_.transform(X), labels, patients, weights)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """For several outcomes, the risk of each: (rows, outcomes)."""
        logits = self.decision_function(X)
        return expit(logits if logits.ndim == 2 else np.column_stack([-logits, logits]))

    def _architecture(self) -> str:
        return (
            f"One feed-forward network ({self.activation}) for all outcomes, with {self._shape()} "
            "and no loss where a label is unknown"
        )
