"""The one training loop: shuffled batches, and early stopping on watched rows."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from periop.core.parallel import threads
from periop.models.fitting import DivergedError
from periop.models.neural.layers import Dropout, Inputs, Net, Targets

Map = Callable[..., Iterator[Any]]
_FEWEST_STEPS_AN_EPOCH = 12
_SMALLEST_BATCH = 16
_ROWS_AT_ONCE_ON_CUDA = 1024


def _use_one_thread() -> int:
    before = torch.get_num_threads()
    if before != 1:
        torch.set_num_threads(1)
    return before


@contextmanager
def workers(device: torch.device) -> Iterator[Map]:
    """An ordered map over pieces of a batch. Each piece runs on one thread, and the pieces do
    not depend on how many threads there are, so neither do the results."""
    before = _use_one_thread()
    try:
        with ThreadPoolExecutor(threads(), initializer=_use_one_thread) as pool:
            shared = device.type == "cpu" and threads() > 1
            yield lambda job, *lists: (pool.map if shared and len(lists[0]) > 1 else map)(
                job, *lists
            )
    finally:
        if before != 1:
            torch.set_num_threads(before)


def _pieces(net: Net, rows: Tensor) -> tuple[Tensor, ...]:
    size = max(net.rows_at_once, _ROWS_AT_ONCE_ON_CUDA) if rows.is_cuda else net.rows_at_once
    return rows.tensor_split(math.ceil(len(rows) / size))


def predict(net: Net, inputs: Inputs, rows: Tensor, spread: Map) -> Tensor:
    @torch.no_grad()
    def logits(piece: Tensor) -> Tensor:
        return net.logits(inputs.take(piece))

    return torch.cat(list(spread(logits, _pieces(net, rows))))


def steps_an_epoch(rows: int, batch_size: int) -> int:
    """Few rows get smaller batches, or patience would run out before anything was learned."""
    return max(math.ceil(rows / batch_size), min(_FEWEST_STEPS_AN_EPOCH, rows // _SMALLEST_BATCH))


def train(
    net: Net,
    optimizer: torch.optim.Optimizer,
    inputs: Inputs,
    targets: Targets,
    watched: np.ndarray,
    *,
    batch_size: int,
    epochs: int,
    patience: int,
    seed: int,
) -> None:
    """Leave `net` as it was after its best epoch."""
    device, random = inputs.values.device, np.random.default_rng(seed)
    training = np.flatnonzero(~watched)
    held = torch.from_numpy(np.flatnonzero(watched) if watched.any() else training).to(device)
    steps = steps_an_epoch(len(training), batch_size)
    best_loss, best_epoch, best_state = math.inf, 0, None
    with workers(device) as spread:
        for epoch in range(epochs):
            shuffled = torch.from_numpy(random.permutation(training)).to(device)
            net.train().start_epoch(epoch, inputs.take(shuffled[:1024]))
            for batch in shuffled.tensor_split(steps):
                _set_gradients(net, inputs, targets, batch, random, spread)
                optimizer.step()
            loss = targets.take(held).cross_entropy(predict(net.eval(), inputs, held, spread))
            if loss < best_loss:
                best_loss, best_epoch, best_state = float(loss), epoch, deepcopy(net.state_dict())
            elif epoch - best_epoch >= patience:
                break
    if best_state is None:
        raise DivergedError("The network's loss was never finite. Lower its `learning_rate`.")
    net.load_state_dict(best_state)
    net.zero_grad()


def _set_gradients(
    net: Net,
    inputs: Inputs,
    targets: Targets,
    batch: Tensor,
    random: np.random.Generator,
    spread: Map,
) -> None:
    parameters = list(net.parameters())

    def gradients(piece: Tensor, seed: int) -> tuple[Tensor, ...]:
        loss = net.loss(inputs.take(piece), targets.take(piece), Dropout(seed)) / len(batch)
        return torch.autograd.grad(loss, parameters, allow_unused=True)

    pieces = _pieces(net, batch)
    results = spread(gradients, pieces, random.integers(2**62, size=len(pieces)).tolist())
    totals = next(results)
    for more in results:
        totals = [None if a is None else a + b for a, b in zip(totals, more, strict=True)]
    for parameter, total in zip(parameters, totals, strict=True):
        # The fused optimizers read a gradient's memory in the parameter's order.
        parameter.grad = None if total is None else total.contiguous()
