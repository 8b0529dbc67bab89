"""Neural oblivious decision ensembles (Popov et al. 2019)."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from periop.models.neural.base import Layers, NeuralModel, Width
from periop.models.neural.layers import Dropout, Inputs, Net, entmax15


def _entmoid(x: Tensor) -> Tensor:
    """The first of entmax15([x, 0])."""
    half = (x / 2).clamp(-1, 1)
    return (1 + half * (2 - half * half).sqrt()) / 2


class _Trees(nn.Module):
    """Each level of a tree picks a sparse mix of features and splits softly on it."""

    def __init__(self, features: int, trees: int, depth: int) -> None:
        super().__init__()
        self.choice = nn.Parameter(torch.rand(depth, trees, features))
        self.threshold = nn.Parameter(torch.zeros(depth, trees, 1))
        self.log_scale = nn.Parameter(torch.zeros(depth, trees, 1))
        self.leaves = nn.Parameter(torch.randn(2**depth, trees, 1))
        self.register_buffer("quantile", torch.rand(depth, trees, 1))

    @torch.no_grad()
    def start_from(self, x: Tensor) -> None:
        """Put the splits among the rows, soft enough that every row has a gradient."""
        mixed = entmax15(self.choice) @ x
        ranks = (self.get_buffer("quantile") * (x.shape[1] - 1)).long()
        self.threshold.copy_(mixed.sort().values.gather(-1, ranks))
        self.log_scale.copy_(((mixed - self.threshold).abs().amax(-1, keepdim=True) + 1e-6).log())

    def forward(self, x: Tensor) -> Tensor:
        """(features, rows) to (trees, rows)."""
        gates = _entmoid((entmax15(self.choice) @ x - self.threshold) * (-self.log_scale).exp())
        values: Tensor = self.leaves
        for gate in gates:
            left, right = values.chunk(2)
            values = torch.addcmul(left, gate, right - left)
        return values[0]


class _Node(Net):
    rows_at_once = 1024

    def __init__(self, slots: int, layers: int, trees: int, depth: int) -> None:
        super().__init__()
        self.slots = slots
        self.layers = nn.ModuleList(_Trees(slots + n * trees, trees, depth) for n in range(layers))

    def start_epoch(self, epoch: int, sample: Inputs) -> None:
        if epoch == 0:
            self(sample, Dropout(), starting=True)

    def forward(self, inputs: Inputs, dropout: Dropout, starting: bool = False) -> Tensor:
        x = inputs.dense(self.slots).T
        for layer in self.layers:
            assert isinstance(layer, _Trees)
            if starting:
                layer.start_from(x)
            x = torch.cat([x, layer(x)])
        return x[self.slots :].mean(0)[:, None]


@dataclass(repr=False, eq=False, kw_only=True)
class NODE(NeuralModel):
    layers: Layers = 1
    trees: Width = 48
    depth: Annotated[int, Field(ge=1, le=8)] = 4
    learning_rate: PositiveFloat = 0.03

    def _build(self, outcomes: int) -> Net:
        return _Node(len(self.design_.owners), self.layers, self.trees, self.depth)

    def _architecture(self) -> str:
        return (
            f"Neural oblivious decision ensembles (NODE): {self.layers} x {self.trees} "
            f"soft trees of depth {self.depth}"
        )
