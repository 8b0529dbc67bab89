"""The canonical tables of some patients, typed and in memory."""

from dataclasses import dataclass

import polars as pl

# Naive times. They are UTC where the data carried offsets or the study states a time zone.
TIME = pl.Datetime("us")

TABLES = ("cases", "patients", "labs", "vitals", "drugs", "diagnoses", "procedures", "events")


@dataclass(frozen=True)
class Records:
    """Every row of some patients. None is a table that the extract lacks; empty is not None."""

    cases: pl.DataFrame | None = None
    patients: pl.DataFrame | None = None
    labs: pl.DataFrame | None = None
    vitals: pl.DataFrame | None = None
    drugs: pl.DataFrame | None = None
    diagnoses: pl.DataFrame | None = None
    procedures: pl.DataFrame | None = None
    events: pl.DataFrame | None = None
    timezone: str | None = None  # where calendar days begin and end
