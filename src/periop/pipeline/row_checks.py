"""Warnings for rows that development gives no grounds to score: odd inputs, or another cohort."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from periop.core.disclosure import is_small
from periop.core.errors import InputError
from periop.extract.columns import find_column
from periop.extract.sql import columns_in, meets
from periop.features.base import Feature
from periop.pipeline.profile import MOST_LEVELS, Summary, as_numbers

WATCHED_FEATURES = 30  # besides the predictors; among hundreds, some value is always a record
RARELY_MISSING = 0.02
UNLIKE_TRAINING = "This combination of values is unlike any patient in training"
OUTSIDE_COHORT = "This patient is outside the model's cohort"

_SHRINKAGE = 0.1
_FAR_QUANTILE = 0.999


@dataclass(frozen=True)
class InputChecks:
    """`watched` are checked one by one, and `numeric` together by their Mahalanobis distance."""

    watched: list[str]
    numeric: list[str]
    precision: list[list[float]]
    farthest: float

    @classmethod
    def of(
        cls,
        inputs: pl.DataFrame,
        profile: Mapping[str, Summary],
        ranked: list[str],
        predictors: list[str],
    ) -> Self:
        """`ranked` are the features that the model uses, most important first."""
        top = ranked[:WATCHED_FEATURES]
        numeric = [name for name in top if profile[name].sd]
        scores = _z_scores(_numbers(inputs, numeric), numeric, profile, inputs.height)
        covariance = np.einsum("ri,rj->ij", scores, scores) / len(scores)
        shrunk = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * np.eye(len(numeric))
        precision = np.linalg.inv(shrunk).round(6)
        farthest = np.quantile(_distances(scores, precision), _FAR_QUANTILE)
        watched = list(dict.fromkeys(predictors + top))
        return cls(watched, numeric, precision.tolist(), float(f"{1.01 * farthest:.4g}"))

    def warnings(
        self,
        inputs: pl.DataFrame,
        profile: Mapping[str, Summary],
        features: Mapping[str, Feature],
        outside: Mapping[str, np.ndarray],
    ) -> pl.Series:
        """Each row's warnings as one text, or null. `outside` is from `outside_cohort`."""
        found: dict[int, list[str]] = defaultdict(list)
        for label, places in outside.items():
            for row in places.tolist():
                found[row].append(f"{OUTSIDE_COHORT} ({label})")
        measured = [name for name in self.watched if profile[name].levels is None]
        numbers = _numbers(inputs, measured)
        for name in self.watched:
            column = inputs.get_column(name)
            for rows, remark in _oddities(column, numbers.get(name), profile[name]):
                if len(rows):
                    values = column.gather(rows).to_list()
                    words = {
                        each: f"{features[name].phrase(each)} ({remark})" for each in set(values)
                    }
                    for row, value in zip(rows.tolist(), values, strict=True):
                        found[row].append(words[value])
        if self.numeric:
            scores = _z_scores(numbers, self.numeric, profile, inputs.height)
            far = _distances(scores, np.array(self.precision)) > self.farthest
            for row in np.flatnonzero(far).tolist():
                found[row].append(UNLIKE_TRAINING)
        texts: list[str | None] = [None] * inputs.height
        for row, each in found.items():
            texts[row] = "; ".join(each)
        return pl.Series(texts, dtype=pl.String)


def outside_cohort(rows: pl.DataFrame, cohort: Mapping[str, str]) -> dict[str, np.ndarray]:
    """The rows that fail each condition. One that the data leaves undecided excludes no one."""
    found = {}
    for label, sql in cohort.items():
        if rows.height and all(find_column(name, rows.columns) for name in columns_in(sql)):
            # A column may hold something else here than in development, and no risk rests on it.
            with suppress(InputError):
                found[label] = meets(rows, sql, "cohort").not_().arg_true().to_numpy()
    return found


def shares_outside(counts: Mapping[str, int], rows: int) -> list[str]:
    """For a report that is shared, so a small count is not told."""
    return [
        f"{'Some' if is_small(count) or is_small(rows - count) else f'{count / rows:.0%}'} of "
        f"these rows are outside the model's cohort ({label})."
        for label, count in counts.items()
        if count
    ]


def _numbers(inputs: pl.DataFrame, names: list[str]) -> dict[str, np.ndarray]:
    return {name: as_numbers(inputs.get_column(name)) for name in names}


def _oddities(
    column: pl.Series, numbers: np.ndarray | None, summary: Summary
) -> list[tuple[np.ndarray, str]]:
    found = []
    if summary.missing < RARELY_MISSING and column.has_nulls():
        found.append((column.is_null().arg_true().to_numpy(), "rarely missing in training"))
    if summary.levels is not None and len(summary.levels) < MOST_LEVELS:
        known = {level.lower() for level in summary.levels}
        values = column.unique() if len(column) > 1 else column
        if new := [each for each in values if each is not None and str(each).lower() not in known]:
            rows = column.is_in(new).arg_true().to_numpy()
            found.append((rows, "a level that was unseen or rare in training"))
    elif numbers is not None and summary.low is not None and summary.high is not None:
        slack = 1e-6 * (summary.high - summary.low)
        rows = np.flatnonzero((numbers < summary.low - slack) | (numbers > summary.high + slack))
        found.append((rows, f"outside the training range, {summary.low:g} to {summary.high:g}"))
    return found


def _z_scores(
    numbers: dict[str, np.ndarray], names: list[str], profile: Mapping[str, Summary], rows: int
) -> np.ndarray:
    scores = np.empty((rows, len(names)), order="F")
    for place, name in enumerate(names):
        scores[:, place] = (numbers[name] - profile[name].mean) / profile[name].sd
    return np.where(np.isfinite(scores), scores, 0)


def _distances(scores: np.ndarray, precision: np.ndarray) -> np.ndarray:
    return ((scores @ precision) * scores).sum(axis=1)
