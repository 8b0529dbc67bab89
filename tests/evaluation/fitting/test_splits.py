from datetime import datetime

import numpy as np
import polars as pl
import pytest

from periop import InputError
from periop.dataset.building import build_analysis
from periop.evaluation.fitting.design import Design
from periop.evaluation.fitting.splits import make_splits
from periop.study.loading import load_study
from periop.study.validation import Validation
from periop.task.targets.binary import BINARY
from tests.cohorts import flat_cohort, flat_study

STUDY = load_study(flat_study(flat_cohort()))


@pytest.fixture(scope="module")
def analysis():
    return build_analysis(STUDY)


def splits_of(analysis, **way):
    return make_splits(Validation(**way), analysis, dict.fromkeys(analysis.labels, BINARY), 0)[0]


@pytest.mark.parametrize(
    "way",
    [
        {},
        {"test_fraction": 0.3},
        {"test": "age > 70"},
        {"test_after": "2021-06-01"},
        {"test_latest": 0.2},
        {"leave_out": "site"},
    ],
    ids=str,
)
def test_no_patient_is_on_both_sides(analysis, way):
    patients = analysis.rows["patient_id"]
    for split in splits_of(analysis, **way):
        assert len(split.train) and len(split.test)
        assert not set(patients[split.train]) & set(patients[split.test])


def test_a_small_cohort_gets_repeated_stratified_folds(analysis):
    splits = splits_of(analysis)
    label = analysis.labels["bad"]["label"].to_numpy()
    assert len(splits) == 25
    assert sorted(np.concatenate([split.test for split in splits[:5]])) == list(range(600))
    assert np.ptp([label[split.test].sum() for split in splits]) <= 3
    assert not np.array_equal(splits[0].test, splits[5].test)


def test_a_test_fraction_keeps_the_event_rate(analysis):
    [split] = splits_of(analysis, test_fraction=0.3)
    label = analysis.labels["bad"]["label"].to_numpy()
    assert len(split.test) == 180
    assert label[split.test].sum() == pytest.approx(0.3 * label.sum(), abs=2)


def test_a_split_by_date_keeps_later_cases_and_drops_open_labels(analysis):
    [split] = splits_of(analysis, test_after="2021-06-01")
    boundary, rows = datetime(2021, 6, 1), analysis.rows
    assert list(split.test) == (rows["end"] >= boundary).arg_true().to_list()
    training = rows[split.train].hstack(Design.of(STUDY, analysis).training_labels(split))
    assert training["bad"].has_nulls()
    assert training.select(
        (pl.col("bad").is_null() == (pl.col("discharged") > boundary)).all()
    ).item()


@pytest.mark.parametrize(
    ("way", "message"),
    [({"test": "age > 200"}, "no row is left to test"), ({"test": "age"}, "not true or false")],
)
def test_an_empty_side_is_refused(analysis, way, message):
    with pytest.raises(InputError, match=message):
        splits_of(analysis, **way)
