"""What the networks share: their interface, cheap dropout, and sparse softmaxes."""

import random
from functools import lru_cache
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_SMALLEST_POOL = 1 << 20


class Inputs(NamedTuple):
    """A design's compact form: both are (rows, columns)."""

    slots: Tensor
    values: Tensor

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.slots[rows], self.values[rows])

    def dense(self, width: int) -> Tensor:
        return self.values.new_zeros(len(self.values), width).scatter_(1, self.slots, self.values)


class Targets(NamedTuple):
    """Both are (rows, outcomes). An unknown label has weight 0."""

    labels: Tensor
    weights: Tensor

    def take(self, rows: Tensor) -> Self:
        return type(self)(self.labels[rows], self.weights[rows])

    def cross_entropy(self, logits: Tensor) -> Tensor:
        """Summed over rows, and over any leading axis of `logits`."""
        labels = self.labels.expand_as(logits)
        return F.binary_cross_entropy_with_logits(logits, labels, self.weights, reduction="sum")


@lru_cache(maxsize=16)
def _mask_pool(rate: float, size: int, device: torch.device) -> Tensor:
    uniform = torch.rand(size, generator=torch.Generator(device).manual_seed(0), device=device)
    return (uniform >= rate) / (1 - rate)


class Dropout:
    """Each mask is a window at a random place in one long run of independent draws.

    Drawing every mask afresh takes half of a transformer's time on a CPU. A window is free, has
    the same distribution, and needs no global random state. Without a seed nothing is dropped.
    """

    def __init__(self, seed: int | None = None) -> None:
        self._random = None if seed is None else random.Random(seed)

    def __call__(self, x: Tensor, rate: float) -> Tensor:
        if self._random is None or not rate:
            return x
        size = max(_SMALLEST_POOL, 1 << (2 * x.numel()).bit_length())
        start = self._random.randrange(size - x.numel())
        return x * _mask_pool(rate, size, x.device)[start : start + x.numel()].view(x.shape)

    def alpha(self, x: Tensor, rate: float) -> Tensor:
        """Drop to SELU's floor, then restore the mean and variance."""
        if self._random is None or not rate:
            return x
        floor, kept = -1.7580993408473766, 1 - rate
        dropped = kept * (self(x - floor, rate) + floor)
        return dropped * (kept + floor**2 * kept * rate) ** -0.5


class Net(nn.Module):
    """`forward` gives (rows, outcomes), to which `prior`, the training log-odds, is added."""

    prior: Tensor
    # On a CPU, a wide net works through a batch in pieces of this many rows, which stay in cache.
    rows_at_once = 1 << 14

    def __init__(self, outcomes: int = 1) -> None:
        super().__init__()
        self.register_buffer("prior", torch.zeros(outcomes))

    def logits(self, inputs: Inputs) -> Tensor:
        return self(inputs, Dropout()) + self.prior

    def loss(self, inputs: Inputs, targets: Targets, dropout: Dropout) -> Tensor:
        return targets.cross_entropy(self(inputs, dropout) + self.prior)

    def start_epoch(self, epoch: int, sample: Inputs) -> None:
        """For a net that starts from the data, or grows."""


def _top_of(z: Tensor) -> tuple[Tensor, Tensor]:
    ordered = z.detach().sort(dim=-1, descending=True).values
    return ordered, torch.arange(1, z.shape[-1] + 1, device=z.device)


def _support(z: Tensor, ordered: Tensor, inside: Tensor) -> tuple[Tensor, Tensor]:
    last = inside.sum(-1, keepdim=True).clamp(min=1) - 1
    support = z >= ordered.gather(-1, last)
    return support, support.sum(-1, keepdim=True)


def sparsemax(z: Tensor) -> Tensor:
    """Martins and Astudillo 2016, over the last axis."""
    ordered, rank = _top_of(z)
    support, size = _support(z, ordered, 1 + rank * ordered > ordered.cumsum(-1))
    return F.relu(z - ((z * support).sum(-1, keepdim=True) - 1) / size)


def entmax15(z: Tensor) -> Tensor:
    """Peters, Niculae and Martins 2019, over the last axis."""
    z = (z - z.detach().amax(-1, keepdim=True)) / 2
    ordered, rank = _top_of(z)
    mass_above = (ordered**2).cumsum(-1) - 2 * ordered * ordered.cumsum(-1) + rank * ordered**2
    support, size = _support(z, ordered, mass_above < 1)
    mean = (z * support).sum(-1, keepdim=True) / size
    scatter = (((z - mean) * support) ** 2).sum(-1, keepdim=True)
    return F.relu(z - mean + ((1 - scatter) / size).clamp(min=1e-12).sqrt()) ** 2
