"""Identifiers, text, yes and no, codes, sex and ASA class, however they are written."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import polars as pl

from periop.extract.terms.words import FALSE, MISSING, TRUE, UNKNOWN

_BOOLEANS = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
_MISSING, _NO_ANSWER = frozenset(MISSING), frozenset(MISSING + UNKNOWN)
_ASA_NUMERALS = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6}
_ASA_LABELS = {
    "healthy": 1, "mild systemic disease": 2, "severe systemic disease": 3,
    "incapacitating disease": 4, "moribund": 5, "brain dead": 6,
}  # fmt: skip
_ASA = re.compile(
    r"(?:asa[ -]*)?(?:(?:ps|p|class|grade)[ -]*)?([1-6](?:[.,]0+)?|vi|iv|v|i{1,3})"
    r"(?:[ ,/-]*\(?(e|emergency|emergent)\)?)?"
    r"(?: ?[-:] ?(?:no|mild|severe|life|moribund|healthy|brain|incapacitating)\b.*)?"
)
ROUNDED = r"^\d([.,]\d+)?[eE]\+\d+$"  # an identifier after a spreadsheet
_FEW = 64  # up to here a Python loop beats a query
FEW_TO_LOOK_UP = 500  # the same, where the loop only asks a dict


def look_up_few(texts: pl.Series, names: Iterable[str | None]) -> np.ndarray:
    """The position of each text among `names`, or -1. Null is never among them."""
    places = {name: place for place, name in enumerate(names) if name is not None}
    return np.array([places.get(text, -1) for text in texts.to_list()], np.int32)


def look_up(series: pl.Series, known: pl.Series) -> np.ndarray:
    """The position of each value among the `known` ones, or -1."""
    are_texts = series.dtype == known.dtype == pl.String and not known.has_nulls()
    if are_texts and len(series) + len(known) <= FEW_TO_LOOK_UP:
        return look_up_few(series, known)
    positions = pl.int_range(len(known), dtype=pl.Int32, eager=True)
    return series.replace_strict(known, positions, default=-1).cast(pl.Int32).to_numpy()


def distinct(series: pl.Series) -> tuple[np.ndarray, pl.Series]:
    """Each row's position among the distinct values, and those values (null is one of them)."""
    if series.null_count() == len(series):
        return np.zeros(len(series), np.uint32), series.head(1)
    if len(series) <= _FEW:
        return np.arange(len(series), dtype=np.uint32), series
    if series.dtype == pl.String:
        series = series.cast(pl.Categorical(pl.Categories.random()))
    if not isinstance(series.dtype, pl.Categorical | pl.Enum):
        values = series.unique()
        return look_up(series, values).view(np.uint32), values
    if isinstance(series.dtype, pl.Enum) and not series.has_nulls():
        return category_codes(series), series.dtype.categories
    from periop.extract.cleaning.kernels import number_codes

    # Polars' shared codes grow with the whole extract. NumPy's zeros cost nothing until touched.
    codes = category_codes(series)
    positions, firsts = number_codes(codes, np.zeros(int(codes.max()) + 1, np.uint32))
    return positions, series.gather(firsts).cast(pl.String)


def distinct_rows(first: pl.Series, *others: pl.Series) -> tuple[np.ndarray, list[tuple[Any, ...]]]:
    """As `distinct`, for the combinations of several columns' texts."""
    positions, values = distinct(first)
    found: list[tuple[Any, ...]] = [(text,) for text in as_string(values).to_list()]
    for column in others:
        more_positions, values = distinct(column)
        texts = as_string(values).to_list()
        pairs = positions.astype(np.int64) * len(texts) + more_positions
        if len(found) * len(texts) <= len(pairs):  # counting is faster than sorting
            occurs = np.bincount(pairs) > 0
            used, positions = np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[pairs]
        else:
            used, positions = np.unique(pairs, return_inverse=True)
        found = [(*found[pair // len(texts)], texts[pair % len(texts)]) for pair in used.tolist()]
    return positions.astype(np.uint32, copy=False), found


def levels_of(series: pl.Series) -> pl.Series:
    """The distinct values but null, in no order."""
    values = series.unique() if len(series) > 1 else series
    return values.drop_nulls() if values.has_nulls() else values


def category_codes(series: pl.Series) -> np.ndarray:
    """A Categorical or Enum column as small integers, of which null is one."""
    codes = series.to_physical()
    if codes.has_nulls():
        codes = (codes.cast(pl.UInt32) + 1).fill_null(0)
    return codes.to_numpy().astype(np.uint32)


def is_textual(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum)


def as_string(series: pl.Series) -> pl.Series:
    """Any values as text. A whole number loses the `.0` that a column of floats gave it."""
    if series.dtype == pl.String:
        return series
    if series.dtype.is_float() or series.dtype.is_decimal():
        return series.cast(pl.String).replace("NaN", None).str.replace(r"\.0+$", "")
    if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Duration, pl.Binary):
        return pl.Series(
            series.name, [x if x is None else str(x) for x in series.to_list()], pl.String
        )
    return series.cast(pl.String)


def tidy(text: str) -> str:
    """One spelling of accents, widths and spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def is_missing(text: str) -> bool:
    return text.casefold() in _MISSING


def is_unknown(text: str) -> bool:
    """Whether the text is missing, or says that the answer is not known."""
    return text.casefold() in _NO_ANSWER


def map_text(series: pl.Series, rule: Callable[[str], Any], dtype: Any = pl.String) -> pl.Series:
    """Apply `rule` once to each distinct value, as tidy text; missing markers become null."""
    positions, values = distinct(series) if len(series) > _FEW else (None, series)
    texts = (tidy(text or "") for text in as_string(values).to_list())
    results = pl.Series(series.name, [None if is_missing(x) else rule(x) for x in texts], dtype)
    return results if positions is None else results[positions]


def to_text(series: pl.Series) -> pl.Series:
    return map_text(series, str)


def to_identifier(series: pl.Series) -> pl.Series:
    """Text without outer spaces. `007` stays, and `7.0` is `7`."""
    if series.dtype.is_integer():
        return series.cast(pl.String)
    text = as_string(series)
    if len(text) <= _FEW and all(x and x.isalnum() and not is_missing(x) for x in text.to_list()):
        return text
    bare = pl.first().str.strip_chars().str.replace(r"^(\d+)\.0$", "$1")
    return (
        text.to_frame()
        .select(pl.when(~bare.str.to_lowercase().is_in(MISSING)).then(bare))
        .to_series()
    )


def parse_boolean(text: str) -> bool | None:
    return _BOOLEANS.get(text.casefold().rstrip("."))


def to_boolean(series: pl.Series) -> pl.Series:
    """yes/no, true/false and 1/0 in any letter case; anything else is null."""
    if series.dtype == pl.Boolean:
        return series
    return map_text(series, parse_boolean, pl.Boolean)


def parse_asa(value: object) -> tuple[int | None, bool]:
    """The class, and whether it is marked as an emergency. Merged classes are unknown."""
    text = tidy(str(value)).casefold()
    if match := _ASA.fullmatch(text):
        return _ASA_NUMERALS.get(match[1]) or int(match[1][0]), match[2] is not None
    return _ASA_LABELS.get(text), False


def asa_classes(column: pl.Series) -> pl.Series:
    return map_text(column, lambda value: parse_asa(value)[0], pl.Float64)
