"""Training speed and accuracy of the FT-Transformer, against its authors' package.

Both have that package's default architecture and dropout, and the same batches and optimizer.
The data are simulated.
"""

import time

import numpy as np
import rtdl_revisiting_models as rtdl
import torch
from sklearn.metrics import roc_auc_score
from torch.nn import functional as F

from benchmarks.measure import Result
from periop.core.parallel import threads
from periop.models.neural.transformer import Transformer

PEER = "rtdl_revisiting_models"
BATCH = 256
RATE, DECAY = 3e-4, 1e-3


def simulated(rows: int, features: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, features)).astype(np.float32)
    logit = 1.5 * X[:, 0] - X[:, 1] + np.abs(X[:, 2]) + X[:, 0] * X[:, 3] - 1
    return X, (logit + random.logistic(size=rows) > 0).astype(np.float32)


def train_ours(X: np.ndarray, y: np.ndarray, epochs: int, seed: int, device: str) -> Transformer:
    """The last 16 rows are watched: the whole of `fit` is timed, encoding and stopping too."""
    return Transformer(
        blocks=3, width=192, heads=8, attention_dropout=0.2, dropout=0.1, max_tokens=None,
        learning_rate=RATE, weight_decay=DECAY, batch_size=BATCH, epochs=epochs, patience=epochs,
        device="cpu" if device == "cpu" else "auto", random_state=seed,
    ).fit(X, y, validation=np.arange(len(y)) >= len(y) - 16)  # fmt: skip


def train_peer(
    X: np.ndarray, y: np.ndarray, epochs: int, seed: int, device: str
) -> torch.nn.Module:
    torch.manual_seed(seed)
    net = rtdl.FTTransformer(
        n_cont_features=X.shape[1], cat_cardinalities=[], d_out=1,
        **rtdl.FTTransformer.get_default_kwargs(),
    ).to(device)  # fmt: skip
    optimizer = torch.optim.AdamW(net.make_parameter_groups(), RATE, weight_decay=DECAY)
    inputs, labels = torch.from_numpy(X).to(device), torch.from_numpy(y).to(device)
    for _ in range(epochs):
        for batch in torch.randperm(len(y), device=device).split(BATCH):
            optimizer.zero_grad()
            logits = net(inputs[batch], None)[:, 0]
            F.binary_cross_entropy_with_logits(logits, labels[batch]).backward()
            optimizer.step()
    return net.eval()


def compare(features: int, batches: int, test_rows: int, device: str = "cpu") -> Result:
    """One pass over fresh rows, so that neither side has an epoch to choose."""
    rows = batches * BATCH
    X, y = simulated(rows + 16, features, 0)
    test_X, test_y = simulated(test_rows, features, 1)
    for train in (train_ours, train_peer):
        train(*simulated(64, 4, 0), 1, 0, device)
    started = time.perf_counter()
    ours = train_ours(X, y, 1, 0, device)
    between = time.perf_counter()
    peer = train_peer(X[:rows], y[:rows], 1, 0, device).cpu()
    seconds, peer_seconds = between - started, time.perf_counter() - between
    with torch.no_grad():
        parts = torch.from_numpy(test_X).to(device).split(32)
        scores = torch.cat([peer.to(device)(part, None) for part in parts]).cpu()
    auroc = roc_auc_score(test_y, ours.decision_function(test_X))
    return Result(
        f"Train the FT-Transformer on {rows:,} rows of {features} features",
        seconds,
        PEER,
        peer_seconds,
        target="2x" if device == "cpu" else "",
        remark=f"{rows / seconds:.0f} against {rows / peer_seconds:.0f} rows/s; "
        f"AUROC {auroc:.3f} against {roc_auc_score(test_y, scores):.3f} on simulated rows",
    )


def measure() -> list[Result]:
    torch.set_num_threads(threads())
    return [compare(50, 40, 4000), compare(151, 36, 2000)]


if __name__ == "__main__":
    print(*measure(), sep="\n")
