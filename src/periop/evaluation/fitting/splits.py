"""Which rows train and which test. A patient is never on both sides."""

from dataclasses import dataclass
from datetime import datetime, time

import numpy as np
import polars as pl

from periop.core.disclosure import is_small, without_identifiers
from periop.core.errors import InputError
from periop.dataset.result import Analysis
from periop.evaluation.bootstrap import with_patient_numbers
from periop.extract.columns import resolve_column
from periop.extract.parsing.times import to_utc
from periop.extract.records import TIME
from periop.extract.sql import meets
from periop.models.holdout import inner_folds
from periop.study.validation import Validation
from periop.task.targets.base import Target

USUAL_FOLDS = 5
SMALL_COHORT_ROWS = 2000
SMALL_COHORT_REPEATS = 5
MOST_SITES = 100


@dataclass(frozen=True)
class Split:
    """Row positions. Training may use only the labels that had matured by `labels_until`."""

    name: str
    train: np.ndarray
    test: np.ndarray
    fold: int = 0
    repeat: int = 0
    labels_until: datetime | None = None


def patient_codes(rows: pl.DataFrame) -> np.ndarray:
    return with_patient_numbers(rows[:, ["patient_id"]])["patient"].to_numpy()


def make_splits(
    validation: Validation,
    analysis: Analysis,
    targets: dict[str, Target],
    seed: int,
    timezone: str | None = None,
) -> tuple[list[Split], str]:
    """The splits, and how they were made in words."""
    rows, patients = analysis.rows, patient_codes(analysis.rows)
    if validation.test:
        return _by_condition(validation.test, rows, patients)
    if validation.leave_out:
        return _by_site(resolve_column(validation.leave_out, rows.columns), rows, patients)
    if validation.test_after or validation.test_latest:
        return _by_date(validation, rows, patients, timezone)
    strata = np.hstack([each.strata(analysis.labels[name]) for name, each in targets.items()])
    if validation.test_fraction:
        return _by_fraction(validation.test_fraction, strata, patients, seed)
    return _by_folds(validation, strata, patients, seed)


def _holding_out(
    name: str, test: np.ndarray, train: np.ndarray, patients: np.ndarray, fold: int = 0,
    labels_until: datetime | None = None,
) -> Split:  # fmt: skip
    train = train & ~np.isin(patients, patients[test])
    if not test.any() or not train.any():
        side = "train on, once the test patients are set aside" if test.any() else "test on"
        raise InputError(f"validation: no row is left to {side}. Choose another split.")
    return Split(name, np.flatnonzero(train), np.flatnonzero(test), fold, 0, labels_until)


def _by_folds(
    validation: Validation, strata: np.ndarray, patients: np.ndarray, seed: int
) -> tuple[list[Split], str]:
    folds = validation.folds or USUAL_FOLDS
    small = len(patients) < SMALL_COHORT_ROWS
    repeats = validation.repeats or (SMALL_COHORT_REPEATS if small else 1)
    if (count := patients.max() + 1) < folds:
        raise InputError(f"validation: {folds} folds need {folds} patients, and there are {count}.")
    splits = []
    for repeat in range(repeats):
        dealt = inner_folds(strata, patients, folds, seed + repeat)
        splits += [
            Split(
                f"Fold {k + 1}", np.flatnonzero(dealt != k), np.flatnonzero(dealt == k), k, repeat
            )
            for k in range(folds)
        ]
    again = f", repeated {repeats} times" if repeats > 1 else ""
    return splits, (
        f"Performance was estimated by {folds}-fold cross-validation{again}, stratified by "
        "outcome, with each patient in one fold. The saved model was then fitted on all rows."
    )


def _by_fraction(
    fraction: float, strata: np.ndarray, patients: np.ndarray, seed: int
) -> tuple[list[Split], str]:
    # One fold per patient gives each one's place in the stratified, shuffled queue.
    place = inner_folds(strata, patients, patients.max() + 1, seed)
    test = np.floor((place + 1) * fraction + 0.5) > np.floor(place * fraction + 0.5)
    return [_holding_out("Test set", test, ~test, patients)], (
        f"A random {fraction:.0%} of patients, stratified by outcome, were held out for testing. "
        "The saved model was fitted on the rest."
    )


def _by_condition(
    condition: str, rows: pl.DataFrame, patients: np.ndarray
) -> tuple[list[Split], str]:
    met = meets(rows, condition, "validation.test")
    test, train = met.fill_null(False).to_numpy(), (~met).fill_null(False).to_numpy()
    return [_holding_out("Test set", test, train, patients)], (
        f"Rows meeting `{without_identifiers(condition)}` were the test set. The saved model was "
        "fitted on the rest, without the test patients' other rows or any row where the condition "
        "is unknown."
    )


def _by_site(column: str, rows: pl.DataFrame, patients: np.ndarray) -> tuple[list[Split], str]:
    sites = rows[column]
    levels = sites.drop_nulls().unique().sort()
    if not 2 <= len(levels) <= MOST_SITES:
        raise InputError(
            f"validation.leave_out: '{column}' has {len(levels)} values, not 2 to {MOST_SITES}."
        )
    splits = []
    for fold, level in enumerate(levels):
        test = sites.eq_missing(level).to_numpy()
        shown = f"{level:zg}" if isinstance(level, float) else str(level)
        name = f"Small group {fold + 1}" if is_small(len(np.unique(patients[test]))) else shown
        splits.append(
            _holding_out(name, test, ~test & sites.is_not_null().to_numpy(), patients, fold)
        )
    return splits, (
        f"Each value of {column} was held out in turn, and its patients' rows elsewhere were "
        "left out of that training. The saved model was then fitted on all rows."
    )


def _by_date(
    validation: Validation, rows: pl.DataFrame, patients: np.ndarray, timezone: str | None
) -> tuple[list[Split], str]:
    moments = rows["predicted_at"]
    if not moments.count():
        raise InputError(
            "validation: a split by date needs each case's time. Map it under `columns`, such as "
            "{end: surgery_date}."
        )
    day = validation.test_after
    if day is None:
        earlier = int(moments.count() * (1 - (validation.test_latest or 0)))
        day = moments.drop_nulls().sort()[min(earlier, moments.count() - 1)].date()
    boundary = to_utc(pl.Series([datetime.combine(day, time())], dtype=TIME), timezone)[0]
    test = (moments >= boundary).fill_null(False).to_numpy()
    train = (moments < boundary).fill_null(False).to_numpy()
    return [_holding_out(f"From {day}", test, train, patients, labels_until=boundary)], (
        f"Rows from {day} on were held out for testing. The saved model was fitted on earlier "
        "rows, without those of patients who returned later or labels still open on that date."
    )


def splits_frame(splits: list[Split], rows: int) -> pl.DataFrame:
    return pl.DataFrame(
        [
            (s.repeat, s.fold, s.name, len(s.train), len(s.test), rows - len(s.train) - len(s.test))
            for s in splits
        ],
        ["repeat", "fold", "name", "training_rows", "test_rows", "dropped_rows"],
        orient="row",
    )
