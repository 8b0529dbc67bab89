"""What may be shared: no count from 1 to 4, and no level that points at a few patients."""

import re

import numpy as np
import polars as pl

SMALLEST_SHOWN_COUNT = 5
POOLED = "Other (pooled)"
MISSING = "Missing"
_MOST_GRADES = 7
_SOUGHT_IDENTIFIER = re.compile(
    r"""(?ix) (\b(?:(?:\w*_|case|patient|subject|record|study)?(?:id|mrn|csn|no|number)
    |uniquepid|(?:patient|pat|last|first|full)?_?name)\b ["\s]*
    (?:=|<>|!=|(?:not\s+)?(?:in|i?like)\b) \s*) (?:\([^)]*\)|'+[^']*'+|\d+)"""
)


def without_identifiers(text: str) -> str:
    """SQL, or text that quotes it, without what it looks for in a column of identifiers."""
    return _SOUGHT_IDENTIFIER.sub(r"\1(withheld)", text)


def is_small(count: int) -> bool:
    return 0 < count < SMALLEST_SHOWN_COUNT


def shown(count: int) -> int | None:
    return None if is_small(count) else int(count)


def shown_percent(part: int, whole: int) -> float | None:
    """None where the part or the rest is a small count."""
    return None if is_small(part) or is_small(whole - part) else round(100 * part / whole, 1)


def hidden_cells(counts: np.ndarray) -> np.ndarray:
    """The small cells of a table, and enough others that its margins do not give them away."""
    hidden = (counts > 0) & (counts < SMALLEST_SHOWN_COUNT)
    while True:
        before = hidden.sum()
        for table, covered in ((counts.T, hidden.T), (counts, hidden)):
            for cells, marks in zip(table, covered, strict=True):
                partners = np.flatnonzero(~marks & (cells > 0))
                if marks.sum() == 1 and len(partners):
                    # A partner that crosses a hidden cell's line needs none of its own.
                    alone = covered[:, partners].sum(axis=0) == 0
                    marks[partners[np.lexsort((cells[partners], alone))[0]]] = True
        if hidden.sum() == before:
            return hidden


def is_measurement(values: pl.Series) -> bool:
    """Numbers, other than a few whole grades such as ASA's."""
    if not values.dtype.is_numeric():
        return False
    distinct = values.drop_nulls().unique()
    return len(distinct) > _MOST_GRADES or not (distinct == distinct.round()).all()


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype == pl.Boolean:
        return values.replace_strict({True: "Yes", False: "No"}, return_dtype=pl.String)
    return levels_as_text(values)


def levels_as_text(values: pl.Series) -> pl.Series:
    """Equal values get equal text: 3.0 is `3`, and -0.0, which rounding leaves, is `0`."""
    text = values.cast(pl.String)
    return text.str.strip_suffix(".0").replace("-0", "0") if values.dtype.is_float() else text


def pooled(
    values: pl.Series, patients: pl.Series, most: int, fewest: int = SMALLEST_SHOWN_COUNT
) -> pl.Series:
    """Values as an ordered Enum that names only the `most` common levels of `fewest` patients."""
    common = (
        pl.DataFrame({"level": values, "patient": patients})
        .drop_nulls("level")
        .group_by("level")
        .agg(pl.col("patient").n_unique())
        .filter(pl.col("patient") >= fewest)
        .sort("patient", "level", descending=[True, False])
        .head(most)["level"]
        .sort()
    )
    names = list(dict.fromkeys([*as_text(common), POOLED]))
    kept = values.is_in(common.implode()).fill_null(True)
    return as_text(values).zip_with(kept, pl.Series([POOLED])).cast(pl.Enum(names))
