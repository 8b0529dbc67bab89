"""A frame's numeric columns, as the preparation steps read them."""

import polars as pl

from periop.core.disclosure import SMALLEST_SHOWN_COUNT


def numbers(X: pl.DataFrame) -> pl.DataFrame:
    """The numeric columns as floats, with null for whatever is not finite."""
    return X.select(as_number(name) for name, kind in X.schema.items() if kind.is_numeric())


def as_number(name: str) -> pl.Expr:
    value = pl.selectors.by_name(name).as_expr().cast(pl.Float64)
    return pl.when(value.is_finite()).then(value)


def well_observed(X: pl.DataFrame) -> list[pl.Series]:
    """Numeric columns with so many values that a summary of them gives none away."""
    return [column for column in numbers(X) if column.count() >= SMALLEST_SHOWN_COUNT]
