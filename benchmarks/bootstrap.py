"""1,000 bootstrap resamples of patients, against a scikit-learn loop."""

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.measure import Result, best_seconds
from periop.evaluation.binary.metrics import METRICS, RANK_METRICS
from periop.evaluation.binary.performance import Performance
from periop.evaluation.bootstrap import RESAMPLES


def predictions(rows: int, tied: bool) -> pl.DataFrame:
    random = np.random.default_rng(0)
    logit = random.normal(-3, 1.5, rows)
    risk = 1 / (1 + np.exp(-(logit.round() if tied else logit)))
    patient = random.integers(rows // 2, size=rows) if tied else np.arange(rows)
    label = (random.random(rows) < risk).astype(np.int8)
    return pl.DataFrame({"patient_id": patient, "label": label, "risk": risk, "score": risk})


def intervals(frame: pl.DataFrame, metrics: tuple[str, ...]) -> None:
    performance = Performance.of(frame)
    for metric in metrics:
        performance.estimate(metric)


def scikit_learn_loop(frame: pl.DataFrame) -> None:
    random = np.random.default_rng(0)
    patient = np.unique(frame["patient_id"], return_inverse=True)[1]
    label, score, patients = frame["label"].to_numpy(), frame["score"].to_numpy(), patient.max() + 1
    for _ in range(RESAMPLES):
        drawn = np.bincount(random.integers(patients, size=patients), minlength=patients)
        rows = np.repeat(np.arange(len(frame)), drawn[patient])
        roc_auc_score(label[rows], score[rows])
        average_precision_score(label[rows], score[rows])


def measure() -> list[Result]:
    intervals(predictions(500, tied=False), tuple(METRICS))  # loads the compiled kernels
    results = []
    for rows, tied in ((12_000, False), (12_000, True), (90_000, False)):
        frame = predictions(rows, tied)
        results.append(
            Result(
                f"1,000 bootstrap AUROC and AP, {rows:,} rows"
                + (", ties and repeated patients" if tied else ""),
                best_seconds(lambda frame=frame: intervals(frame, RANK_METRICS)),
                "scikit-learn loop",
                best_seconds(lambda frame=frame: scikit_learn_loop(frame), repeats=1),
                target="50 times as fast",
                remark="one thread each; includes drawing the resamples",
            )
        )
    for rows in (90_000, 1_000_000):
        frame = predictions(rows, tied=False)
        seconds = best_seconds(lambda frame=frame: intervals(frame, tuple(METRICS)), repeats=1)
        results.append(Result(f"All eight measures with intervals, {rows:,} rows", seconds))
    return results


if __name__ == "__main__":
    for result in measure():
        print(result)
