"""GrowNet (Badirli et al. 2020): gradient boosting of shallow networks."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from periop.models.neural.base import NeuralModel, Rate, Width
from periop.models.neural.layers import Dropout, Inputs, Net, Targets


class _Learner(nn.Module):
    def __init__(self, before: int, width: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(before, width), nn.Linear(width, width)
        self.head = nn.Linear(width, 1)
        self.boost = nn.Parameter(torch.tensor([0.5]))

    def forward(self, x: Tensor, dropout: Dropout, rate: float) -> tuple[Tensor, Tensor]:
        hidden = F.leaky_relu(self.second(dropout(F.leaky_relu(self.first(x)), rate)))
        return hidden, self.head(hidden)


class _GrowNet(Net):
    """Epochs alternate: a new learner fits the Newton step alone, then all are corrected.

    Each learner sees the features and the last hidden layer of the one before it.
    """

    grown: Tensor

    def __init__(self, slots: int, learners: int, width: int, rate: float) -> None:
        super().__init__()
        self.slots, self.rate, self.boosting = slots, rate, False
        self.learners = nn.ModuleList(
            _Learner(slots + (width if number else 0), width) for number in range(learners)
        )
        self.register_buffer("grown", torch.ones(1, dtype=torch.int64))

    def start_epoch(self, epoch: int, sample: Inputs) -> None:
        self.boosting = epoch % 2 == 0 and epoch // 2 < len(self.learners)
        self.grown.fill_(min(epoch // 2 + 1, len(self.learners)))

    def _sum(self, x: Tensor, count: int, dropout: Dropout) -> tuple[Tensor, Tensor]:
        """The first learners' total, and the next one's input."""
        total, seen = x.new_zeros(len(x), 1), x
        for learner in list(self.learners)[:count]:
            hidden, step = learner(seen, dropout, self.rate)
            total, seen = total + learner.get_parameter("boost") * step, torch.cat([x, hidden], 1)
        return total, seen

    def forward(self, inputs: Inputs, dropout: Dropout) -> Tensor:
        return self._sum(inputs.dense(self.slots), int(self.grown), dropout)[0]

    def loss(self, inputs: Inputs, targets: Targets, dropout: Dropout) -> Tensor:
        if not self.boosting:
            return super().loss(inputs, targets, dropout)
        newest = int(self.grown) - 1
        with torch.no_grad():
            total, seen = self._sum(inputs.dense(self.slots), newest, Dropout())
            risk = (total + self.prior).sigmoid()
        step = self.learners[newest](seen, dropout, self.rate)[1]
        second_order = (risk - targets.labels) * step + risk * (1 - risk) * step**2 / 2
        return (targets.weights * second_order).sum()


@dataclass(repr=False, eq=False, kw_only=True)
class GrowNet(NeuralModel):
    learners: Annotated[int, Field(ge=1, le=200)] = 10
    width: Width = 32
    dropout: Rate = 0.2

    def _build(self, outcomes: int) -> Net:
        return _GrowNet(len(self.design_.owners), self.learners, self.width, self.dropout)

    def _architecture(self) -> str:
        return f"GrowNet with up to {self.learners} boosted networks of 2 x {self.width} units"
