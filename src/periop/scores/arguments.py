"""The arguments of a score: single values or columns, with NaN wherever one is missing."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from periop.core.errors import InputError, suggestion
from periop.extract.columns import snake_case
from periop.extract.parsing.values import map_text, parse_asa
from periop.extract.terms.words import FALSE, TRUE

Values = Any  # one value, or a list, array or pandas or Polars series of them

_ANSWERS = dict.fromkeys(TRUE, 1.0) | dict.fromkeys(FALSE, 0.0)


def number(name: str, given: Values, low: float, high: float, unit: str) -> np.ndarray:
    """A stray value outside the range is missing. When most are, the unit is wrong."""
    try:
        values = np.asarray(given, dtype=float)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, in {unit}.") from None
    outside = (values < low) | (values > high)
    if 2 * outside.sum() > np.isfinite(values).sum():
        raise InputError(
            f"{name} must be in {unit}, from {low:g} to {high:g}, not {values[outside].flat[0]:g}."
        )
    # Rounding keeps a converted value on its limit: 176.8 µmol/L is not above 2.0 mg/dL.
    return np.where(outside, np.nan, values.round(5))


def flag(name: str, given: Values) -> np.ndarray:
    return level(name, given, _ANSWERS)


def level(name: str, given: Values, values: Mapping[str, float]) -> np.ndarray:
    def value_of(text: str) -> float:
        if (key := snake_case(text)) not in values:
            raise InputError(f"{name} cannot be '{text}'. {suggestion(key, values)}")
        return values[key]

    return _each(given, value_of)


def asa_class(given: Values) -> np.ndarray:
    return _each(given, lambda text: parse_asa(text)[0])


def look_up(index: np.ndarray, values: Sequence[float]) -> np.ndarray:
    """`values[index]`; NaN where the index is NaN or not in the list."""
    listed = np.isin(index, range(len(values)))
    return np.where(listed, np.take(values, np.where(listed, index, 0).astype(int)), np.nan)


def band(
    value: np.ndarray,
    edges: Sequence[float],
    points: Sequence[float],
    *,
    edge_goes_up: bool = False,
) -> np.ndarray:
    """The points of the band that holds each value. An edge belongs to the band below it."""
    index = np.searchsorted(edges, value, side="right" if edge_goes_up else "left")
    return np.where(np.isnan(value), np.nan, np.take(points, index))


def _each(given: Values, rule: Callable[[str], Any]) -> np.ndarray:
    series = given
    if not isinstance(given, pl.Series):
        series = pl.Series([str(value) for value in np.ravel(np.asarray(given, dtype=object))])
        series = series.replace("None", None).str.replace(r"\.0$", "")
    return map_text(series, rule, pl.Float64).to_numpy().reshape(np.shape(given))
