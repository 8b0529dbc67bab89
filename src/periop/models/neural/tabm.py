"""TabM (Gorishniy et al. 2025): many perceptrons that share their matrices."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from periop.models.neural.base import Layers, NeuralModel, Rate, Width
from periop.models.neural.layers import Dropout, Inputs, Net, Targets


class _SharedLinear(nn.Module):
    """One matrix; each member scales its inputs and outputs, and has its own bias."""

    def __init__(self, before: int, after: int, members: int) -> None:
        super().__init__()
        self.shared = nn.Linear(before, after, bias=False)
        self.scale_in = nn.Parameter(torch.ones(members, before, 1))
        self.scale_out = nn.Parameter(torch.ones(members, 1, after))
        self.bias = nn.Parameter(torch.empty(after).uniform_(-1, 1).repeat(members, 1, 1))
        self.bias.data *= before**-0.5

    def forward(self, x: Tensor) -> Tensor:
        """(members, rows, before) to (members, rows, after)."""
        return torch.baddbmm(self.bias, x, self.shared.weight.T * self.scale_in * self.scale_out)


class _TabM(Net):
    rows_at_once = 512

    def __init__(self, widths: list[int], members: int, rate: float) -> None:
        super().__init__()
        layers = [_SharedLinear(*pair, members) for pair in pairwise(widths)]
        layers[0].scale_in.data.bernoulli_().mul_(2).sub_(1)
        self.slots, self.rate, self.hidden = widths[0], rate, nn.ModuleList(layers)
        bound = widths[-1] ** -0.5
        self.head_weight = nn.Parameter(torch.empty(members, widths[-1], 1).uniform_(-bound, bound))
        self.head_bias = nn.Parameter(torch.zeros(members, 1, 1))

    def forward(self, inputs: Inputs, dropout: Dropout) -> Tensor:
        """(members, rows, 1): each member is trained on its own loss."""
        x = inputs.dense(self.slots).expand(len(self.head_bias), -1, -1)
        for layer in self.hidden:
            x = dropout(F.relu(layer(x)), self.rate)
        return torch.baddbmm(self.head_bias, x, self.head_weight)

    def loss(self, inputs: Inputs, targets: Targets, dropout: Dropout) -> Tensor:
        return super().loss(inputs, targets, dropout) / len(self.head_bias)

    def logits(self, inputs: Inputs) -> Tensor:
        """The logit of the members' mean risk."""
        each = super().logits(inputs)
        return F.logsigmoid(each).logsumexp(0) - F.logsigmoid(-each).logsumexp(0)


@dataclass(repr=False, eq=False, kw_only=True)
class TabM(NeuralModel):
    members: Annotated[int, Field(ge=1, le=128)] = 16
    layers: Layers = 2
    width: Width = 64
    dropout: Rate = 0.1
    learning_rate: Annotated[float, Field(gt=0)] = 0.004

    def _build(self, outcomes: int) -> Net:
        widths = [len(self.design_.owners), *[self.width] * self.layers]
        return _TabM(widths, self.members, self.dropout)

    def _architecture(self) -> str:
        return (
            f"TabM with {self.members} members, {self.layers} hidden layers of {self.width} units "
            f"and dropout {self.dropout:g}"
        )
