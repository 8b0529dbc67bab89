"""Frames as they come, turned into one matrix of numbers and category codes."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT, levels_as_text
from periop.core.errors import InputError

# Up to this many rows a Python loop is quicker than starting a Polars query.
_FEW_ROWS = 256
_PLAIN = {float, int, bool, type(None)}
_MICROSECONDS_A_DAY = 86_400e6


@dataclass
class Encoder:
    """Numbers stay numbers; text becomes the position of its level; what is missing becomes NaN.

    `levels` holds each text column's levels, the commonest first. They are matched in any letter
    case. Levels of fewer than five patients are not kept: they share the code
    `len(levels[name])` with levels first seen at prediction.
    """

    columns: list[str]
    levels: dict[str, list[str]]
    by_name: bool = True
    empty: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._codes = {
            name: {_folded(level): code for code, level in enumerate(levels)}
            for name, levels in self.levels.items()
        }
        empty = set(self.empty)
        self._used = {index for index, name in enumerate(self.columns) if name not in empty}
        self._numeric = [index for index in self._used if self.columns[index] not in self.levels]

    @classmethod
    def fit(cls, X: Any, groups: np.ndarray | None = None) -> Self:
        frame, by_name = as_frame(X)
        if not frame.width or not frame.height:
            raise InputError(f"A model needs rows and predictors; it was given {frame.shape}.")
        patients = pl.Series(np.arange(frame.height) if groups is None else groups)
        levels = {
            column.name: _common_levels(column, patients) for column in frame if _is_text(column)
        }
        empty = [column.name for column in frame if column.null_count() == frame.height]
        return cls(frame.columns, levels, by_name, empty)

    @property
    def level_counts(self) -> np.ndarray:
        """For each column its number of codes, the pooled one included; 0 for numbers."""
        return np.array(
            [len(self.levels[name]) + 1 if name in self.levels else 0 for name in self.columns]
        )

    def transform(self, X: Any) -> np.ndarray:
        """A float32 matrix (rows, columns), stored by column. Infinities count as missing."""
        frame, by_name = as_frame(X)
        if by_name and self.by_name and frame.columns != self.columns:
            given = set(frame.columns)
            if absent := [name for name in self.columns if name not in given]:
                raise InputError(
                    f"The model needs the column '{absent[0]}'. Add it, empty where unknown."
                )
            frame = pl.DataFrame([frame.get_column(name) for name in self.columns])
        elif frame.width != len(self.columns):
            raise InputError(
                f"X has {frame.width} features, but model is expecting {len(self.columns)} "
                "features as input."
            )
        matrix = np.full(frame.shape, np.nan, np.float32, order="F")
        left = self._used
        with np.errstate(over="ignore"):
            if frame.height == 1:  # far quicker than a Series for each of hundreds of columns
                cells = frame.row(0)
                plain = [index for index in self._numeric if type(cells[index]) in _PLAIN]
                matrix[0, plain] = np.array([cells[index] for index in plain], float)
                left = left.difference(plain)
            for index in sorted(left):
                column, codes = frame.to_series(index), self._codes.get(self.columns[index])
                matrix[:, index] = _numbers(column) if codes is None else _coded(column, codes)
        matrix[np.isinf(matrix)] = np.nan
        return matrix

    def state(self) -> dict[str, Any]:
        """Plain JSON, read back by `Encoder(**state)`."""
        return {key: getattr(self, key) for key in ("columns", "levels", "by_name", "empty")}


def as_frame(X: Any) -> tuple[pl.DataFrame, bool]:
    """A Polars frame, and whether its column names are the user's own."""
    if isinstance(X, pl.DataFrame):
        return X, True
    if hasattr(X, "iloc") and X.ndim == 2:
        by_name = all(isinstance(name, str) for name in X.columns)
        names = X.columns if by_name else [f"x{index}" for index in range(X.shape[1])]
        columns = [_from_pandas(X.iloc[:, index]).alias(name) for index, name in enumerate(names)]
        return pl.DataFrame(columns), by_name

    from sklearn.utils import check_array

    array = check_array(X, dtype=np.float64, ensure_all_finite=False)
    names = [f"x{index}" for index in range(array.shape[1])]
    return pl.from_numpy(array, schema=names, orient="row"), False


def _from_pandas(column: Any) -> pl.Series:
    if column.dtype.name not in ("object", "category"):
        return pl.Series(pl.from_pandas(column))
    values = column.astype(object).where(column.notna(), None).tolist()
    series = pl.Series(values, strict=False)
    return _text(series) if column.dtype.name == "category" else series


def _is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def _text(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        # A code such as 3 reaches here as 3.0 when every value in a batch looks like a number.
        return levels_as_text(column.fill_nan(None))
    return column if column.dtype == pl.String else column.cast(pl.String)


def _folded(level: str) -> str:
    return level.strip().casefold()


def _common_levels(column: pl.Series, patients: pl.Series) -> list[str]:
    rows = pl.DataFrame({"spelling": _text(column), "patient": patients}).drop_nulls("spelling")
    spellings = rows["spelling"].value_counts().sort("count", "spelling", descending=[True, False])
    folded = {spelling: _folded(spelling) for spelling in spellings["spelling"]}
    shown: dict[str, str] = {}
    for spelling, level in folded.items():
        shown.setdefault(level, spelling.strip())
    as_level = pl.col("spelling").replace_strict(folded, return_dtype=pl.String)
    counted = rows.group_by(as_level).agg(pl.col("patient").n_unique()).sort("spelling")
    return [
        shown[name]
        for name, count in Counter(dict(counted.iter_rows())).most_common()
        if name and count >= SMALLEST_SHOWN_COUNT
    ]


def _coded(column: pl.Series, codes: dict[str, int]) -> np.ndarray:
    def code(spelling: str | None) -> float:
        level = _folded(spelling or "")
        return float(codes.get(level, len(codes))) if level else np.nan

    text = _text(column)
    if len(text) <= _FEW_ROWS:
        return np.array([code(spelling) for spelling in text.to_list()])
    spellings = text.unique().drop_nulls()
    positions = text.cast(pl.Enum(spellings)).to_physical().cast(pl.UInt32)
    table = np.array([*map(code, spellings.to_list()), np.nan], np.float32)
    return table[positions.fill_null(len(spellings)).to_numpy()]


def _numbers(column: pl.Series) -> np.ndarray:
    kind = column.dtype
    if kind.is_float() or kind.is_integer():
        return column.to_numpy()
    if isinstance(kind, pl.Date | pl.Datetime):
        return column.dt.epoch("us").to_numpy() / _MICROSECONDS_A_DAY
    if isinstance(kind, pl.Duration):
        return column.dt.total_microseconds().to_numpy() / _MICROSECONDS_A_DAY
    if kind.is_nested() or isinstance(kind, pl.Object | pl.Binary):
        raise InputError(f"Column '{column.name}' holds {kind}. Give numbers or text.")
    if _is_text(column):
        column = _text(column).str.strip_chars().replace("", None)
    numbers = column.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        row = (numbers.is_null() & column.is_not_null()).arg_true()[0]
        raise InputError(
            f"Column '{column.name}' held numbers in training, but row {row + 1} is text. "
            "Give a number, or leave it empty."
        )
    return numbers.to_numpy()
