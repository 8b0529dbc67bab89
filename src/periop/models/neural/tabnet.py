"""TabNet (Arik and Pfister 2021): steps that each attend to a sparse set of features."""

from dataclasses import dataclass
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat
from torch import Tensor, nn
from torch.nn import functional as F

from periop.models.neural.base import Layers, NeuralModel, Width
from periop.models.neural.layers import Dropout, Inputs, Net, Targets, sparsemax


class _FeatureTransformer(nn.Module):
    """A gated layer whose matrix all steps share, then one of the step's own."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(width, 2 * width, bias=False)
        self.shared_norm, self.own_norm = nn.BatchNorm1d(2 * width), nn.BatchNorm1d(2 * width)

    def forward(self, shared: Tensor) -> Tensor:
        x = F.glu(self.shared_norm(shared))
        return (x + F.glu(self.own_norm(self.own(x)))) * 0.5**0.5


class _TabNet(Net):
    def __init__(
        self, slots: int, columns: int, steps: int, width: int, relaxation: float, sparsity: float
    ) -> None:
        super().__init__()
        self.slots, self.relaxation, self.sparsity = slots, relaxation, sparsity
        self.shared = nn.Linear(slots, 4 * width, bias=False)
        self.transformers = nn.ModuleList(_FeatureTransformer(2 * width) for _ in range(steps + 1))
        norms = [nn.BatchNorm1d(columns) for _ in range(steps)]
        for norm in norms:
            # Attention starts out broad: a feature that is masked out gets no gradient.
            nn.init.constant_(norm.weight, 1 / columns)
        self.attention = nn.ModuleList(
            nn.Sequential(nn.Linear(width, columns, bias=False), norm) for norm in norms
        )
        self.head = nn.Linear(width, 1)

    @torch.no_grad()
    def start_epoch(self, epoch: int, sample: Inputs) -> None:
        """Masked inputs are tiny, so running variances that start at 1 take epochs to catch up."""
        if epoch == 0:
            norms = [each for each in self.modules() if isinstance(each, nn.BatchNorm1d)]
            for norm in norms:
                norm.momentum = 1.0
            self._decide(sample)
            for norm in norms:
                norm.momentum = 0.2

    def _decide(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The output, and the masks (steps, rows, columns). A column's slots share one mask."""
        first, *later = self.transformers
        state = first(self.shared(inputs.dense(self.slots))).chunk(2, dim=1)[1]
        unused, decisions, masks = torch.ones_like(inputs.values), [], []
        for attend, transformer in zip(self.attention, later, strict=True):
            mask = sparsemax(attend(state) * unused)
            unused = unused * (self.relaxation - mask)
            masked = Inputs(inputs.slots, inputs.values * mask).dense(self.slots)
            decision, state = transformer(self.shared(masked)).chunk(2, dim=1)
            decisions.append(F.relu(decision))
            masks.append(mask)
        return self.head(torch.stack(decisions).sum(0)), torch.stack(masks)

    def forward(self, inputs: Inputs, dropout: Dropout) -> Tensor:
        return self._decide(inputs)[0]

    def loss(self, inputs: Inputs, targets: Targets, dropout: Dropout) -> Tensor:
        output, masks = self._decide(inputs)
        entropy = -(masks * (masks + 1e-10).log()).sum() / len(masks)
        return targets.cross_entropy(output + self.prior) + self.sparsity * entropy


@dataclass(repr=False, eq=False, kw_only=True)
class TabNet(NeuralModel):
    steps: Layers = 3
    width: Width = 16
    relaxation: Annotated[float, Field(ge=1)] = 1.3
    sparsity: NonNegativeFloat = 0.0001
    learning_rate: PositiveFloat = 0.005
    batch_size: Annotated[int, Field(ge=4, le=Net.rows_at_once)] = 512

    def _build(self, outcomes: int) -> Net:
        slots, columns = len(self.design_.owners), len(self.design_.widths)
        return _TabNet(slots, columns, self.steps, self.width, self.relaxation, self.sparsity)

    def _architecture(self) -> str:
        return f"TabNet with {self.steps} decision steps of width {self.width}"
