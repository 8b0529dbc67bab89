"""A simulated hospital in which the outcome is noise and each patient is there twice."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tests.cohorts import developed


def check_chance(hospital, table, step, rate, **kept):
    cases = pl.read_parquet(hospital / "cases")
    records = pl.read_parquet(hospital / table).filter(True, **kept)
    cases = cases.with_columns(event=np.random.default_rng(0).random(cases.height) < rate)

    def twice(frame):
        return (
            pl.concat([frame, frame.with_columns(pl.col("case_id") + "b")])
            if "case_id" in frame
            else frame
        )

    study = {
        "data": {"cases": twice(cases), table: twice(records)},
        "outcomes": {"noise": {"column": "event"}},
        "features": [step],
        "models": [{"lightgbm": {"prepare": ["smote"], "num_iterations": 30}}],
        "validation": {"folds": 2},
    }
    held_out = developed(study).evidence.predictions
    assert roc_auc_score(held_out["label"], held_out["risk"]) == pytest.approx(0.5, abs=0.07)
    assert held_out["risk"].mean() == pytest.approx(cases["event"].mean(), rel=0.15)
