"""Whether the values of a column that a study changed in place are raw or derived already."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from periop.pipeline.profile import Summary, as_numbers

Form = Literal["raw", "ready_made", "either"]

# Log odds. Raw is the way to send a column, so ready-made needs more evidence.
_LIKELY_RAW, _SURELY_READY = math.log(2), math.log(100)
_MOST_FROM_A_ROW = 7.0  # an outlier is unlike either, and must not decide for the others
_MANY = 10  # rows of one cohort share its shift, so more of them prove no more
_MIXED_SHARE = 0.1
_PLAUSIBLE = 0.25  # how far beyond the range in development, as a share of its bound
_POSSIBLE = 4  # the same, in widths of that range
_MOST_MEDIANS = 2.5  # a plausible value, unless the column is skewed
_AGREEING = 0.1  # a BMI may be rounded, or be from another day's weight


@dataclass(frozen=True)
class Reading:
    """Some values, typed as one of the two forms, beside that form in development."""

    values: pl.Series
    then: Summary

    def plausible(self) -> np.ndarray:
        then = self.then
        low, high = then.low or 0, then.high or 0
        most = high + _PLAUSIBLE * abs(high)
        if (middle := then.median) and middle > 0:  # one outlier must not make everything plausible
            top = then.edges[-1]
            most = min(most, max(_MOST_MEDIANS * middle, top * (top / middle) ** 2))
        return self._within(_PLAUSIBLE * abs(low), most - high)

    def possible(self) -> np.ndarray:
        reach = _POSSIBLE * ((self.then.high or 0) - (self.then.low or 0))
        return self._within(reach, reach) | self.plausible()

    def is_usual(self) -> bool:
        """Whether the middle value lies between the outer deciles of development."""
        if not (edges := self.then.edges):
            return True
        return bool(edges[0] <= np.median(as_numbers(self.values.drop_nulls())) <= edges[-1])

    def _within(self, below: float, above: float) -> np.ndarray:
        then = self.then
        if then.levels:
            text = self.values.cast(pl.String).str.to_lowercase()
            return text.is_in([each.lower() for each in then.levels]).fill_null(False).to_numpy()
        if then.low is None or then.high is None:
            return self.values.is_not_null().to_numpy()
        numbers = as_numbers(self.values)
        return (numbers >= then.low - below) & (numbers <= then.high + above)


def by_values(raw: Reading, ready: Reading, is_suspect: bool) -> Form:
    """`is_suspect`: the caller has derived other columns, and so perhaps this one too."""
    odds = raw.then.log_likelihood(raw.values) - ready.then.log_likelihood(ready.values)
    each = np.clip(odds, -_MOST_FROM_A_ROW, _MOST_FROM_A_ROW)
    if min((each > _SURELY_READY).mean(), (each < -_SURELY_READY).mean()) > _MIXED_SHARE:
        return "either"
    evidence, are_many = each.mean() * min(len(each), _MANY), len(each) >= _MANY
    # A few patients may all be heavy or light, so the likelier form is not enough.
    if evidence >= _LIKELY_RAW:
        as_ready = ready.possible() if is_suspect else ready.plausible()
        if not as_ready.all() or (are_many and raw.is_usual()):
            return "raw"
    if evidence <= -_SURELY_READY and (
        not raw.plausible().all() or (are_many and ready.is_usual())
    ):
        return "ready_made"
    return "either"


def by_agreement(sent: pl.Series, if_raw: pl.Series, if_ready: pl.Series) -> Form | None:
    """By a ready-made column that is derived from the one in doubt. None if it cannot tell."""
    raw, ready = (_agrees(sent, each) for each in (if_raw, if_ready))
    telling = sent.is_not_null() & (if_raw.is_not_null() | if_ready.is_not_null()) & ~(raw & ready)
    if not telling.any():
        return None
    enough = (1 - _MIXED_SHARE) * int(telling.sum())
    if (raw & telling).sum() >= enough:
        return "raw"
    return "ready_made" if (ready & telling).sum() >= enough else "either"


def _agrees(sent: pl.Series, derived: pl.Series) -> pl.Series:
    if sent.dtype.is_numeric() and derived.dtype.is_numeric():
        return ((sent - derived).abs() <= _AGREEING * sent.abs()).fill_null(False)
    first, second = (each.cast(pl.String).str.to_lowercase() for each in (sent, derived))
    return (first == second).fill_null(False)
