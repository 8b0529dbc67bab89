"""Polars columns as the plain arrays that compiled kernels read."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from periop.extract.parsing.values import FEW_TO_LOOK_UP, look_up_few

MINUTE = 60_000_000  # in the microseconds that times are stored in
NEVER = -(2**62)  # stands for a missing moment: nothing is known by then


def frozen(array: np.ndarray) -> np.ndarray:
    """Polars lends read-only arrays and copies writable ones; Numba would compile for each."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def microseconds(times: pl.Series) -> np.ndarray:
    if isinstance(times.dtype, pl.Datetime):
        ticks = times.to_numpy().view(np.int64)  # a missing time is the lowest integer
        return frozen(np.maximum(ticks, NEVER) if times.has_nulls() else ticks)
    stamps = times.to_physical()
    return frozen((stamps.fill_null(NEVER) if stamps.has_nulls() else stamps).to_numpy())


def floats(values: pl.Series) -> np.ndarray:
    """Missing values become NaN."""
    return frozen(values.cast(pl.Float64).to_numpy())


def positions(texts: pl.Series, names: Sequence[str] | pl.Series) -> np.ndarray:
    """The index of each text in `names`, which are distinct; -1 where it is not among them."""
    if len(texts) + len(names) <= FEW_TO_LOOK_UP:
        return frozen(look_up_few(texts, names))
    from periop.extract.cleaning.kernels import take

    if texts.dtype == pl.String:
        texts = texts.cast(pl.Categorical(pl.Categories.random()))
    wanted = pl.Series(names, dtype=pl.String).cast(texts.dtype, strict=False).to_physical()
    codes = texts.to_physical()
    spare = int(max(codes.max() or 0, wanted.max() or 0)) + 1  # type: ignore[arg-type]
    if codes.has_nulls():
        codes = codes.cast(pl.UInt32).fill_null(spare)
    # Counted from 1, as zeros cost nothing until touched and shared codes grow with the extract.
    table = np.zeros(spare + 1, np.int32)
    table[wanted.cast(pl.Int64).fill_null(spare).to_numpy()] = np.arange(len(wanted)) + 1
    table[spare] = 0
    found = take(table, frozen(codes.cast(pl.UInt32).to_numpy()))
    found -= 1
    return frozen(found)


def ranges(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every index of the ranges first[i]:stop[i], and the `i` of each."""
    lengths = stop - first
    owners = np.repeat(np.arange(len(first)), lengths)
    return np.arange(len(owners)) + (first - np.cumsum(lengths) + lengths)[owners], owners
