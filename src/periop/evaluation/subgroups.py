"""The groups of cases within which a model is also judged."""

import numpy as np
import polars as pl

from periop.core.disclosure import is_measurement, pooled

_MOST_LEVELS = 30


def groups(values: pl.Series, patients: pl.Series) -> pl.Series:
    """Levels as an ordered Enum: thirds of a measurement, years of a time, or the common values."""
    if values.dtype.is_temporal():
        values = values.dt.year().cast(pl.String)
    if not is_measurement(values):
        return pooled(values, patients, _MOST_LEVELS)
    numbers = values.cast(pl.Float64).to_numpy()
    cuts = sorted({float(f"{cut:z.3g}") for cut in np.nanquantile(numbers, [1 / 3, 2 / 3])})
    names = [f"up to {cuts[0]:g}", f"over {cuts[-1]:g}"]
    if len(cuts) == 2:
        names.insert(1, f"over {cuts[0]:g} to {cuts[1]:g}")
    thirds = pl.Series(names, dtype=pl.Enum(names)).gather(np.searchsorted(cuts, numbers))
    return thirds.scatter(values.is_null().arg_true(), None)
