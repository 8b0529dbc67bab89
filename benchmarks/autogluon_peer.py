"""Fit and time AutoGluon on the tables in a folder. Runs in .venv-peers, without periop."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from autogluon.tabular import TabularPredictor


def seconds(predictor: TabularPredictor, rows: pd.DataFrame) -> float:
    started = time.perf_counter()
    predictor.predict_proba(rows)
    return time.perf_counter() - started


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text())
    train, test = (pd.read_parquet(folder / f"{name}.parquet") for name in ("train", "test"))
    predictor = TabularPredictor(
        job["label"], eval_metric="roc_auc", path=str(folder / "models"), verbosity=0
    )
    started = time.perf_counter()
    predictor.fit(train, presets="medium", time_limit=job["time_limit"])
    fit_seconds = time.perf_counter() - started
    # Otherwise each prediction would read the models from disk again.
    predictor.persist()
    risks = predictor.predict_proba(test)[1].tolist()
    one_row = np.median([seconds(predictor, test.iloc[[row]]) for row in range(100)])
    batch = test.iloc[np.arange(job["batch_rows"]) % len(test)].reset_index(drop=True)
    answer = {
        "fit_seconds": fit_seconds,
        "one_row_seconds": one_row,
        "batch_seconds": min(seconds(predictor, batch) for _ in range(3)),
        "models": predictor.model_names(),
        "risks": risks,
    }
    (folder / "answer.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
