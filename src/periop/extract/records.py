"""The canonical tables of some patients, typed and in memory."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

import polars as pl

# Naive times. They are UTC where the data carried offsets or the study states a time zone.
TIME = pl.Datetime("us")

TABLES = ("cases", "patients", "labs", "vitals", "drugs", "diagnoses", "procedures", "events")

# Whether dates are those of the calendar; or made up, so that only the time between two means
# anything; or made up with a patient's stays in no known order.
Calendar = Literal["real", "relative", "unordered"]
# Times that come as offsets are counted from here, and stays in no known order lie this far apart.
ORIGIN = datetime(2000, 1, 1)
STAYS_APART = timedelta(days=5 * 365)
LONGEST_ANESTHETIC = timedelta(hours=20)  # periop's own limit: a longer case is a stay
# The end of follow-up for someone who died on an unknown day: it covers no window, and is not one
# of the placeholder dates that are read as missing.
NEVER_FOLLOWED = "1900-12-30"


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
    # Where a patient's stays cannot be put in order, no feature looks back further than this.
    history: timedelta | None = None
