"""FT-Transformer (Gorishniy et al. 2021), arranged to skip work that cannot change its output."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from periop.core.errors import InputError
from periop.models.neural.base import Layers, NeuralModel, Rate, Width
from periop.models.neural.layers import Dropout, Inputs, Net

_ACTIVATIONS_AT_ONCE = 3_500_000
_NARROWEST_CONVOLUTION = 64


def _weighted_sums(weights: Tensor, vectors: Tensor) -> Tensor:
    """`weights @ vectors`. BLAS is several times slower on a result that is under 16 wide."""
    return (vectors.mT @ weights.mT).mT if vectors.shape[-1] < 16 else weights @ vectors


def _each_token(layer: nn.Linear, x: Tensor) -> Tensor:
    """`layer(x)`. On a CPU a 1 x 1 convolution runs in oneDNN, up to twice as fast as BLAS."""
    if x.ndim == 2 or x.is_cuda or layer.in_features < _NARROWEST_CONVOLUTION:
        return layer(x)
    image = x[:, :, None].permute(0, 3, 1, 2)
    return F.conv2d(image, layer.weight[..., None, None], layer.bias).permute(0, 2, 3, 1).squeeze(2)


class _Attention(torch.autograd.Function):
    """Softmax attention with dropout, on (batch, tokens, head width).

    Its gradient takes two passes over the weights, in place, where autograd's makes copies.
    """

    @staticmethod
    def forward(ctx: Any, q: Tensor, k: Tensor, v: Tensor, dropout: Dropout, rate: float) -> Tensor:
        weights = (q @ k.mT).softmax(-1)
        kept = dropout(weights, rate)
        attended = _weighted_sums(kept, v)
        ctx.save_for_backward(q, k, v, weights, kept, attended)
        return attended

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Any:
        q, k, v, weights, kept, attended = ctx.saved_tensors
        mean = (gradient * attended).sum(-1, keepdim=True)
        scores = (gradient @ v.mT).mul_(kept).addcmul_(weights, mean, value=-1)
        pairs = ((scores, k), (scores.mT, q), (kept.mT, gradient))
        return *(_weighted_sums(*pair) for pair in pairs), None, None


class _Block(nn.Module):
    def __init__(self, width: int, heads: int, rates: tuple[float, float], first: bool) -> None:
        super().__init__()
        hidden = int(width * 4 / 3)
        self.heads, (self.attention_rate, self.hidden_rate) = heads, rates
        self.attention_norm = nn.Identity() if first else nn.LayerNorm(width)
        self.query, self.value = nn.Linear(width, width), nn.Linear(width, width)
        # A key's bias would add the same to all of a query's scores.
        self.key = nn.Linear(width, width, bias=False)
        self.mix, self.hidden_norm = nn.Linear(width, width), nn.LayerNorm(width)
        self.up, self.gate = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)
        self.scale = (width // heads) ** -0.5
        for layer in (self.query, self.value, self.mix):
            nn.init.zeros_(layer.bias)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, dropout: Dropout) -> Tensor:
        """All are (tokens, rows, width): in that order the heads need no copy to be batched."""
        q, k, v = (x.view(len(x), x.shape[1] * self.heads, -1).transpose(0, 1)
                   for x in (query, key, value))  # fmt: skip
        attended = _Attention.apply(q * self.scale, k, v, dropout, self.attention_rate)
        return attended.transpose(0, 1).reshape(query.shape)

    def attend_from_first(self, x: Tensor, dropout: Dropout) -> Tensor:
        """(tokens, rows, width) to (rows, width). With one query, the key and value matrices
        apply to that query and its result, not to every token."""
        width = x.shape[-1]
        query = self.query(x[0]).view(-1, self.heads, width // self.heads) * self.scale
        probes = torch.einsum("rhd,hdw->rhw", query, self.key.weight.view(self.heads, -1, width))
        rows = x.transpose(0, 1)
        weights = dropout(torch.bmm(probes, rows.mT).softmax(-1), self.attention_rate)
        matrices = self.value.weight.view(self.heads, -1, width)
        values = torch.einsum("rhw,hdw->rhd", torch.bmm(weights, rows), matrices)
        bias = weights.sum(-1, keepdim=True) * self.value.bias.view(self.heads, -1)
        return (values + bias).flatten(1)

    def finish(self, x: Tensor, attended: Tensor, dropout: Dropout) -> Tensor:
        x = x + _each_token(self.mix, attended)
        normal = self.hidden_norm(x)
        hidden = _each_token(self.up, normal) * F.relu(_each_token(self.gate, normal))
        return x + _each_token(self.down, dropout(hidden, self.hidden_rate))


class FTTransformer(Net):
    """A token is its bias plus each of its columns' value times the embedding of its slot.

    So a number scales a vector, and a level or a missing value picks one. Token 0 is CLS.
    """

    def __init__(
        self, slots: int, tokens: int, blocks: int, width: int, heads: int,
        rates: tuple[float, float],
    ) -> None:  # fmt: skip
        super().__init__()
        bound, self.tokens = width**-0.5, tokens + 1
        self.embeddings = nn.Parameter(
            torch.empty(self.tokens + slots, width).uniform_(-bound, bound)
        )
        self.blocks = nn.ModuleList(_Block(width, heads, rates, not n) for n in range(blocks))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.ReLU(), nn.Linear(width, 1))
        activations = self.tokens * (2 * heads * self.tokens + width)
        self.rows_at_once = 2 ** max(1, int(math.log2(_ACTIVATIONS_AT_ONCE / activations)))

    def _bags(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """For each token of each row, the embeddings that it sums and their multipliers."""
        rows, columns = inputs.slots.shape
        each = math.ceil(columns / (self.tokens - 1))

        def by_token(x: Tensor) -> Tensor:
            padded = F.pad(x, (each, each * (self.tokens - 1) - columns))
            return padded.view(rows, self.tokens, each).transpose(0, 1)

        own = torch.arange(self.tokens, device=inputs.slots.device).view(-1, 1, 1)
        picks = torch.cat([own.expand(-1, rows, 1), by_token(inputs.slots + self.tokens)], dim=2)
        return picks.flatten(0, 1), F.pad(by_token(inputs.values), (1, 0), value=1).flatten(0, 1)

    def forward(self, inputs: Inputs, dropout: Dropout) -> Tensor:
        picks, multipliers = self._bags(inputs)

        def tokens(table: Tensor) -> Tensor:
            summed = F.embedding_bag(picks, table, mode="sum", per_sample_weights=multipliers)
            return summed.view(self.tokens, len(inputs.slots), -1)

        x = tokens(self.embeddings)
        for number, block in enumerate(self.blocks):
            assert isinstance(block, _Block)
            normal = block.attention_norm(x)
            if number == len(self.blocks) - 1:
                x = block.finish(x[0], block.attend_from_first(normal, dropout), dropout)
                break
            layers = (block.query, block.key, block.value)
            if number == 0 and 2 * len(self.embeddings) < len(picks):
                # The first block has no norm, so projecting the embeddings projects the tokens.
                query, key, value = (tokens(self._projected(layer)) for layer in layers)
            else:
                query, key, value = (_each_token(layer, normal) for layer in layers)
            x = block.finish(x, block.attend(query, key, value, dropout), dropout)
        return self.head(x)

    def _projected(self, layer: nn.Linear) -> Tensor:
        biases, slots = self.embeddings.tensor_split([self.tokens])
        return torch.cat([layer(biases), F.linear(slots, layer.weight)])


@dataclass(repr=False, eq=False, kw_only=True)
class Transformer(NeuralModel):
    """Attention costs the square of the tokens, so past `max_tokens` neighbors share a token.

    Args:
        blocks: How many attention blocks there are.
        width: The size of each feature's token.
        heads: The attention heads of each block.
        attention_dropout, dropout: The shares dropped in attention, and after it.
        max_tokens: None gives each feature a token of its own.

    Example:
        >>> from periop.models.neural.transformer import Transformer
        >>> ages, died = [[age] for age in range(20, 100)], [age > 80 for age in range(20, 100)]
        >>> Transformer(blocks=1, epochs=2).fit(ages, died).predict_proba([[85]]).shape
        (1, 2)
    """

    blocks: Layers = 2
    width: Width = 32
    heads: Annotated[int, Field(ge=1, le=64)] = 4
    attention_dropout: Rate = 0.2
    dropout: Rate = 0.1
    max_tokens: PositiveInt | None = 64

    def _build(self, outcomes: int) -> Net:
        columns = len(self.design_.widths)
        tokens = math.ceil(columns / math.ceil(columns / (self.max_tokens or columns)))
        self._check_heads()
        rates = (self.attention_dropout, self.dropout)
        slots = len(self.design_.owners)
        return FTTransformer(slots, tokens, self.blocks, self.width, self.heads, rates)

    def _check_heads(self) -> None:
        if self.width % self.heads:
            raise InputError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")

    def _architecture(self) -> str:
        self._check_heads()
        sharing = f", past {self.max_tokens} features sharing tokens" if self.max_tokens else ""
        return (
            f"An FT-Transformer with {self.blocks} blocks of width {self.width} and {self.heads} "
            f"heads{sharing}"
        )
