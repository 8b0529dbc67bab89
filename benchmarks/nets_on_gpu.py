"""Every network on CUDA, on simulated rows with a planted interaction. Needs a GPU.

Each must learn the interaction, repeat itself, and give the same risks once saved and opened on
the CPU. Its time to fit stands beside the same machine's CPU.
"""

import tempfile
import time

import numpy as np
import torch
from sklearn.metrics import roc_auc_score

from benchmarks import transformer
from benchmarks.measure import Result
from periop.models.registry import KINDS

ROWS, FEATURES, TEST_ROWS = 20_000, 30, 5000


def planted(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, FEATURES))
    y = (4 * X[:, 0] * X[:, 1] + random.logistic(size=rows) > 0).astype(np.int8)
    X[random.random(X.shape) < 0.02] = np.nan
    return X, y


def check(kind: str) -> Result:
    estimator, (X, y), (new, truth) = (
        KINDS[kind].estimator(),
        planted(ROWS, 0),
        planted(TEST_ROWS, 1),
    )
    first = estimator().fit(X, y).decision_function(new)
    started = time.perf_counter()
    model = estimator().fit(X, y)
    between = time.perf_counter()
    on_cpu = estimator(device="cpu").fit(X, y)
    seconds, cpu_seconds = between - started, time.perf_counter() - between
    logits = model.decision_function(new)
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        opened = estimator.load(folder).set_params(device="cpu")
    auroc, cpu_auroc = (
        roc_auc_score(truth, each.decision_function(new)) for each in (model, on_cpu)
    )
    return Result(
        f"Fit {kind} on {ROWS:,} rows of {FEATURES} features, on CUDA",
        seconds,
        "CPU",
        cpu_seconds,
        remark=f"AUROC {auroc:.3f} against {cpu_auroc:.3f}; logits differ by up to "
        f"{np.abs(opened.decision_function(new) - logits).max():.0e} when opened on the CPU, and "
        f"{np.abs(first - logits).max():.0e} when refitted",
    )


def measure() -> list[Result]:
    if not torch.cuda.is_available():
        return []
    nets = [check(name) for name, kind in KINDS.items() if kind.extra == "neural"]
    return nets + [transformer.compare(features, 400, 20_000, "cuda") for features in (50, 151)]


if __name__ == "__main__":
    print(*measure(), sep="\n")
