import numpy as np
import polars as pl
import pytest

from periop.evaluation.fitting.explaining import IMPORTANCE_SCHEMA, mean_importance


def shuffles(**values):
    rows = [
        ("event", "trees", "permutation", "auroc", feature, value, None)
        for feature, each in values.items()
        for value in each
    ]
    return pl.DataFrame(rows, IMPORTANCE_SCHEMA, orient="row")


def test_a_feature_counts_as_nothing_in_the_splits_that_did_not_choose_it():
    splits = [
        shuffles(age=[0.1, 0.3], pair=[0.4, 0.8]),
        shuffles(age=[0.2, 0.2]),
        shuffles(age=[np.nan, np.nan]),  # no event to judge by
    ]
    found = mean_importance(splits)
    assert found.schema == IMPORTANCE_SCHEMA
    assert found["feature"].to_list() == ["age", "pair"]
    assert found["value"].to_list() == pytest.approx([0.2, 0.3])
    assert found["sd"][1] == pytest.approx(np.std([0.4, 0.8, 0, 0], ddof=1))
    assert mean_importance([]).schema == IMPORTANCE_SCHEMA
