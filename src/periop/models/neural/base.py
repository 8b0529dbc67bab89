"""The estimator around a network: inputs, device, optimizer, explanations and files."""

import threading
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from scipy.special import logit

from periop.models.base import Arrays
from periop.models.calibration import fit_blend
from periop.models.design import Design
from periop.models.holdout import has_both_classes
from periop.models.neural.layers import Inputs, Net, Targets
from periop.models.neural.training import predict, train, workers
from periop.models.recalibration import LEAST_SLOPE
from periop.models.sampled_shap import reference_rows, sampled_contributions
from periop.models.stopping import StoppingModel

Rate = Annotated[float, Field(ge=0, lt=1)]
Layers = Annotated[int, Field(ge=1, le=32)]
Width = Annotated[int, Field(ge=1, le=4096)]

# PyTorch's layers draw their first weights from one global generator.
_BUILDING = threading.Lock()
_FEWEST_ROWS_FOR_CUDA = 1000
_SLOPE_SD = 0.5  # of the calibration slope around 1, before the watched patients are seen


@dataclass(repr=False, eq=False, kw_only=True)
class NeuralModel(StoppingModel):
    """What every network has.

    Args:
        optimizer, learning_rate, weight_decay: How it learns.
        momentum: For "sgd".
        batch_size: The most rows in a step.
        epochs: The most passes over the training rows.
        patience: It stops after this many epochs without gain on the watched patients.
        device: "auto" uses CUDA when PyTorch sees it.
        random_state: The seed.
    """

    learning_rate: PositiveFloat = 0.002
    weight_decay: NonNegativeFloat = 0.01
    optimizer: Literal["adamw", "sgd"] = "adamw"
    momentum: Rate = 0.9
    batch_size: Annotated[int, Field(ge=4)] = 256
    epochs: PositiveInt = 100
    patience: PositiveInt = 6
    device: Literal["auto", "cpu"] = "auto"
    random_state: int = 0

    def _build(self, outcomes: int) -> Net:
        """A new network for `design_`."""
        raise NotImplementedError

    def _architecture(self) -> str:
        raise NotImplementedError

    def describe(self) -> str:
        method = "AdamW" if self.optimizer == "adamw" else f"SGD with momentum {self.momentum:g}"
        return (
            f"{self._architecture()}, trained by {method} (learning rate {self.learning_rate:g}, "
            f"weight decay {self.weight_decay:g}, batches of up to {self.batch_size}) for at most "
            f"{self.epochs} epochs, stopping after {self.patience} without gain on a fifth of the "
            "training patients, on whom its logits were then calibrated."
        )

    def _device(self) -> torch.device:
        return torch.device(
            "cuda" if self.device == "auto" and torch.cuda.is_available() else "cpu"
        )

    def _new_net(self, outcomes: int) -> Net:
        with _BUILDING, torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.random_state)
            return self._build(outcomes)

    def _new_optimizer(self, net: Net) -> torch.optim.Optimizer:
        decayed: list[torch.Tensor] = []
        others: list[torch.Tensor] = []
        for name, parameter in net.named_parameters():
            is_matrix = name.endswith("weight") and parameter.ndim > 1
            (decayed if is_matrix else others).append(parameter)
        groups: Any = [{"params": decayed, "weight_decay": self.weight_decay}, {"params": others}]
        if self.optimizer == "sgd":
            return torch.optim.SGD(groups, self.learning_rate, self.momentum, foreach=True)
        return torch.optim.AdamW(groups, self.learning_rate, weight_decay=0, fused=True)

    def _inputs(self, matrix: np.ndarray, device: torch.device) -> Inputs:
        return Inputs(*(torch.from_numpy(part).to(device) for part in self.design_.compact(matrix)))

    def _fit(
        self, matrix: np.ndarray, labels: np.ndarray, patients: np.ndarray, weights: np.ndarray
    ) -> None:
        watched, device = self._watched(labels, patients), self._device()
        labels = labels.reshape(len(matrix), -1)
        weights = weights.reshape(len(matrix), -1) * ~np.isnan(labels)
        labels = np.nan_to_num(labels)
        self.design_ = Design.fit(matrix, self.encoder_.level_counts)
        self.references_ = reference_rows(matrix, self.random_state)
        net = self._new_net(labels.shape[1])
        net.prior.copy_(torch.from_numpy(logit(np.average(labels, axis=0, weights=weights))))
        parts = (labels, weights / weights[weights > 0].mean())
        train(
            net.to(device),
            self._new_optimizer(net),
            self._inputs(matrix, device),
            Targets(*(torch.tensor(part, dtype=torch.float32, device=device) for part in parts)),
            watched,
            batch_size=self.batch_size,
            epochs=self.epochs,
            patience=self.patience,
            seed=self.random_state,
        )
        # In float64 a risk does not depend on the device, or on the rows scored beside it.
        self.net_ = net.cpu().double()
        self.line_ = np.repeat([[0.0], [1.0]], labels.shape[1], axis=1)
        held_out = np.full(labels.shape, np.nan)
        if watched.any():
            raw = self._logits(matrix[watched]).reshape(watched.sum(), -1)
            outcomes = zip(raw.T, labels[watched].T, weights[watched].T, strict=True)
            self.line_ = np.column_stack([_calibration(*each) for each in outcomes])
            held_out[watched] = self.line_[0] + self.line_[1] * raw
        self.held_out_logits_ = held_out if labels.shape[1] > 1 else held_out[:, 0]

    def _run(self, net: Net, matrix: np.ndarray) -> np.ndarray:
        device = self._device() if len(matrix) >= _FEWEST_ROWS_FOR_CUDA else torch.device("cpu")
        net = net if device.type == "cpu" else deepcopy(net).to(device)
        slots, values = self._inputs(matrix, device)
        inputs = Inputs(slots, values.to(net.prior.dtype))
        with workers(device) as spread:
            logits = predict(net, inputs, torch.arange(len(matrix), device=device), spread)
        calibrated = self.line_[0] + self.line_[1] * logits.cpu().numpy()
        return calibrated if calibrated.shape[1] > 1 else calibrated[:, 0]

    def _logits(self, matrix: np.ndarray) -> np.ndarray:
        return self._run(self.net_, matrix)

    def _contributions(self, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        quick = partial(self._run, deepcopy(self.net_).float())
        return sampled_contributions(quick, matrix, self.references_)

    def _state(self) -> tuple[dict[str, Any], Arrays]:
        weights = deepcopy(self.net_).float().state_dict()
        arrays = {f"net.{name}": value.numpy() for name, value in weights.items()}
        arrays |= {"references": self.references_, "line": self.line_}
        return {}, arrays | self.design_.arrays()

    def _restore(self, state: dict[str, Any], arrays: Arrays) -> None:
        self.design_, self.references_ = Design.from_arrays(arrays), arrays["references"]
        self.line_ = arrays["line"]
        self.net_ = self._new_net(len(arrays["net.prior"])).double().eval()
        names = self.net_.state_dict()
        self.net_.load_state_dict({name: torch.tensor(arrays[f"net.{name}"]) for name in names})


def _calibration(logits: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Intercept and slope. Even at its best epoch, a net fitted on few rows is too sure."""
    known = weights > 0
    if not has_both_classes(labels[known]):
        return np.array([0.0, 1.0])
    intercept, slope = fit_blend(logits[None, known], labels[known], weights[known], _SLOPE_SD)
    return np.array([intercept, max(slope[0], LEAST_SLOPE)])
