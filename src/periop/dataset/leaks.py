"""The leak screen: identifiers, and columns that give an outcome away.

No statistic can tell when a column was known. What shows is a split of the rows that matches the
outcome far better than any honest risk factor does. Its strength is the odds ratio, taken at the
cautious end of its uncertainty, so that a lucky split of a few events does not count.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from periop.core.disclosure import levels_as_text

# A normally distributed marker reaches this at an AUROC near 0.96; ASA class reaches about 20.
_GIVEAWAY_ODDS_RATIO = 150
# Less evidence is needed when the column's own name speaks of what came after.
_SUSPECT_ODDS_RATIO = 30
_CAUTION_Z = 1.28
_FEWEST_ROWS_FOR_IDENTIFIER = 20

_AFTERMATH = re.compile(
    r"death|dead|\bdied|decease|expire|mortal|surviv|\balive|\bdod\b"
    r"|discharg|dispo|post ?op|outcome"
)
_FORECAST = re.compile(r"risk|predict|expected|score|prob")
_IDENTIFIER = re.compile(
    r"\b(id|mrn|nhs|ssn|csn|uuid|guid|key|identifier|accession)\b|\b(index|row|record|serial)$"
    r"|\b(case|subject|patient|pat|record|row|index|encounter|visit|study|hospital|account|log)"
    r" ?(id|no|nr|num|number)$"
)


@dataclass(frozen=True)
class _Split:
    odds_ratio: float
    events: int  # on the side where events gather
    others: int
    by_emptiness: bool


def name_words(column: str) -> str:
    """`PreopEGFR_2` as `preop egfr 2`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d)|(?<=\d)(?=[A-Za-z])", " ", column)
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def screen(
    candidates: pl.DataFrame, labels: dict[str, pl.Series], patients: pl.Series | None = None
) -> dict[str, str]:
    """The columns that must not be predictors, each with its reason.

    `labels` are aligned with `candidates`: 1, 0, or null where the outcome is unknown. Given
    `patients`, many rows of one patient count as one piece of evidence.
    """
    weights = {outcome: _weights(label, patients) for outcome, label in labels.items()}
    reasons = {}
    for column in candidates:
        if is_identifier(column):
            reasons[column.name] = f"is an identifier: {column.n_unique():,} different values"
            continue
        for outcome, label in labels.items():
            known = label.is_not_null()
            event = label.filter(known).cast(pl.Boolean).to_numpy()
            if reason := _giveaway(column.filter(known), event, weights[outcome]):
                reasons[column.name] = f"gives away '{outcome}' {reason}"
                break
    return reasons


def _weights(label: pl.Series, patients: pl.Series | None) -> tuple[float, ...]:
    """Patients per row, among events and among the others."""
    if patients is None:
        return 1, 1
    groups = (patients.filter(label.cast(pl.Boolean) == side) for side in (True, False))
    return tuple(group.n_unique() / max(len(group), 1) for group in groups)


def is_named_like_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name_words(name)))


def is_identifier(column: pl.Series) -> bool:
    """Whether the values name patients or cases rather than describe them."""
    values = column.drop_nulls()
    if len(values) < _FEWEST_ROWS_FOR_IDENTIFIER or values.dtype.is_temporal():
        return False
    distinct = values.n_unique() / len(values)
    if values.dtype.is_numeric() and (values.cast(pl.Float64) % 1 != 0).any():
        return False
    if is_named_like_identifier(column.name):
        return distinct > 0.25  # a surgeon's or a site's number is a category
    if not values.dtype.is_numeric():
        return distinct > 0.95 and len(values) >= 50
    # Measurements can all differ too, but then they lie far apart; a counter leaves few gaps.
    span = np.ptp(values.to_numpy()) + 1
    return bool(distinct == 1 and len(values) ** 2 / span > max(40, len(values) / 100))


def _giveaway(column: pl.Series, event: np.ndarray, weights: tuple[float, ...]) -> str | None:
    events, others = int(event.sum()), int((~event).sum())
    if min(events * weights[0], others * weights[1]) < 2.5:
        return None
    empty = column.is_null().to_numpy()
    splits = [_best_split(rank, event, weights, by_emptiness=True) for rank in (empty, ~empty)]
    splits += [
        _best_split(rank, event, weights, by_emptiness=False) for rank in _rankings(column, event)
    ]
    best = max(splits, key=lambda split: split.odds_ratio)
    words = name_words(column.name)
    suspect = _AFTERMATH.search(words) and not _FORECAST.search(words)
    two_states = best.by_emptiness or column.n_unique() == 2
    copy = two_states and (best.events, best.others) == (events, 0) and events * others >= 50
    if not copy and best.odds_ratio < (_SUSPECT_ODDS_RATIO if suspect else _GIVEAWAY_ODDS_RATIO):
        return None
    how = "by being empty or filled" if best.by_emptiness else "by its value"
    return (
        f"{how}: it alone picks out {best.events / events:.0%} of the cases with the outcome "
        f"and {best.others / others:.1%} of those without"
    )


def _rankings(column: pl.Series, event: np.ndarray) -> Iterator[np.ndarray]:
    """Orders of the rows in which events might come first."""
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        values = column.to_physical().cast(pl.Float64).to_numpy()
        empty = np.isnan(values)
        if empty.all():
            return
        # The lowest or highest value is often a stand-in for "did not happen": -1, 0 or 9999.
        stand_ins = [values == end for end in (np.nanmin(values), np.nanmax(values))]
        for absent in (empty, *(empty | rows for rows in stand_ins if rows.mean() > 0.25)):
            for signed in (values, -values):
                yield np.where(absent, -np.inf, signed)
        if empty.any():
            yield from (np.where(empty, np.inf, signed) for signed in (values, -values))
        if column.n_unique() > 30:
            return
    # A level's event rate among the other rows: its own row would make every rare level a match.
    level = levels_as_text(column).rank("dense").fill_null(0).to_numpy()
    hits = np.bincount(level, weights=event)[level] - event
    yield (hits + event.mean()) / np.bincount(level)[level]


def _best_split(
    rank: np.ndarray, event: np.ndarray, weights: tuple[float, ...], *, by_emptiness: bool
) -> _Split:
    """The strongest cut that has most events above it and most other rows below."""
    with_event, without = np.sort(rank[event]), np.sort(rank[~event])
    cuts = np.unique(with_event)
    events = len(with_event) - np.searchsorted(with_event, cuts)
    others = len(without) - np.searchsorted(without, cuts)
    spared = len(without) - others
    odds_ratio = _cautious_odds(events * weights[0], len(with_event) * weights[0])
    odds_ratio *= _cautious_odds(spared * weights[1], len(without) * weights[1])
    odds_ratio[(2 * events < len(with_event)) | (2 * spared < len(without))] = 0
    best = odds_ratio.argmax()
    return _Split(float(odds_ratio[best]), int(events[best]), int(others[best]), by_emptiness)


def _cautious_odds(right: np.ndarray, total: float) -> np.ndarray:
    """The odds at the lower Wilson bound of a proportion."""
    z = _CAUTION_Z
    margin = z * np.sqrt(right * (total - right) / total + z * z / 4)
    low = (right + z * z / 2 - margin) / (total + z * z)
    return low / (1 - low)
