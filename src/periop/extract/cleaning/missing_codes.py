"""Values that stand for "missing": those that a study names, and those that the data betrays."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from periop.extract.columns import loose
from periop.extract.options import EVERY_COLUMN, ReadingOptions
from periop.extract.parsing.numerals import parse_number
from periop.extract.parsing.values import map_text

# The usual codes of registries and statistics packages.
_SMALL_NEGATIVE = (-9, -8, -7, -1)
NEGATIVE = (
    -9999999, -999999, -99999, -9999, -9998, -999.9, -999, -998, -997, -888, -777, -99.9, -99, -98,
    -97, -96, -88, -77,
)  # fmt: skip
LARGE = (9999, 99999, 999999, 9999999, 99999999)
_POSITIVE = (9, 88, 99, 99.9, 777, 888, 997, 998, 999, 999.9, 8888, 9998, *LARGE)
_CANDIDATES = np.array([*NEGATIVE, *_SMALL_NEGATIVE, *_POSITIVE])
_USUAL = frozenset(_CANDIDATES.tolist())


def _own_lists(options: ReadingOptions, names: Iterable[str]) -> list[list[str]]:
    wanted = set(map(loose, names)) - {""}
    return [codes for name, codes in options.missing.items() if loose(name) in wanted]


def stated_codes(options: ReadingOptions, names: Iterable[str]) -> list[str]:
    """What the study lists under `missing` for a column that goes by these names."""
    own = (code for codes in _own_lists(options, names) for code in codes)
    return [*options.missing.get(EVERY_COLUMN, []), *own]


def has_no_codes(options: ReadingOptions, names: Iterable[str]) -> bool:
    """Whether the study says, by an empty list, that even a -99 in this column is a value."""
    return [] in _own_lists(options, names)


def _spelling(text: str) -> str | float:
    number = parse_number(text)
    return number.value if number and not number.censored and not number.unit else text.casefold()


def is_among(column: pl.Series, codes: Iterable[str]) -> pl.Series:
    """Words match in any letter case, and -99 matches -99.0."""
    spellings = set(map(_spelling, codes))
    if column.dtype == pl.Float64 or column.dtype.is_integer():
        numbers = [code for code in spellings if isinstance(code, float)]
        return pl.Series(np.isin(column.to_numpy(), numbers))
    if column.dtype.is_temporal():
        days = [code[:10] for code in spellings if isinstance(code, str)]
        return column.cast(pl.String).str.head(10).is_in(days).fill_null(False)
    return map_text(column, lambda text: _spelling(text) in spellings, pl.Boolean).fill_null(False)


def likely_codes(values: np.ndarray, *, few_rows: bool = False) -> list[float]:
    """The usual codes that lie far from all other values of a column.

    With `few_rows`, as in new data for a model, only a code that is hardly ever a value counts.
    """
    if len(values) < 100 and not _USUAL.intersection(values.tolist()):
        return []  # a request has many columns and one row
    values = values[~np.isnan(values)]
    suspect = np.isin(values, _CANDIDATES)
    candidates, counts = np.unique(values[suspect], return_counts=True)
    found: list[float] = []
    # From the farthest inward, so that -999 does not make -99 look ordinary.
    counted = zip(candidates.tolist(), counts, strict=True)
    for code, count in sorted(counted, key=lambda pair: -abs(pair[0])):
        if few_rows and code not in (*NEGATIVE, *LARGE):
            continue
        is_kin = suspect & (values / code > 0.7) & (abs(code) > 9)  # 998 beside 999
        rest = values[~np.isin(values, [code, *found]) & ~is_kin]
        if _is_far_below(code, count, rest) if code < 0 else _is_far_above(code, count, rest):
            found.append(code)
    return found


def _is_far_below(code: float, count: int, rest: np.ndarray) -> bool:
    if code in NEGATIVE:
        return bool(np.count_nonzero(rest < code / 2) * 10 < count)
    rest = rest[~np.isin(rest, _SMALL_NEGATIVE)] if code < -1 else rest
    if not len(rest) or rest.min() < 0:
        return False
    if code < -1:  # once, among values on either side of 9, it is as likely a value
        return bool(count > 1 or not rest.min() < 9 < rest.max())
    # -1 is also one step below 0, and the other half of a coding by -1 and 1.
    levels, sizes = np.unique(rest, return_counts=True)
    if levels[0] > 0:
        return len(levels) > 2
    return len(levels) > 10 and count >= 5 and count > 2 * sizes[:3].max()


def _is_far_above(code: float, count: int, rest: np.ndarray) -> bool:
    if not len(rest):
        return code in LARGE
    if code == 9:
        levels = set(rest.tolist())
        return levels == {0, 1} or (5 <= count < len(rest) and levels <= {0, 1, 2, 3, 4})
    if count < 3:
        return bool(code > rest.max() * (3 if count > 1 else 6) and (code > 100 or count > 1))
    # A pile with no tail that leads up to it; or a large one with no neighbors but round numbers.
    tail = np.count_nonzero(rest > code * (0.7 if code > 100 else 0.4))
    near = rest[(np.abs(rest / code - 1) < 0.15) & ((rest % 50 != 0) | (code < 100))]
    return bool(
        tail * 10 < count or (count >= 10 and len(near) * (2 if code > 100 else 10) < count)
    )
