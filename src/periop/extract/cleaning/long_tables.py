"""The long tables, typed and cleaned for one set of patients."""

from collections.abc import Callable

import polars as pl

from periop.extract.cleaning.codes import clean_diagnoses, clean_procedures
from periop.extract.cleaning.drugs import clean_drugs
from periop.extract.cleaning.events import clean_events
from periop.extract.cleaning.measurements import clean_labs, clean_vitals
from periop.extract.cleaning.rows import Rows

_CLEANERS: dict[str, Callable[[Rows], pl.DataFrame]] = {
    "labs": clean_labs,
    "vitals": clean_vitals,
    "drugs": clean_drugs,
    "diagnoses": clean_diagnoses,
    "procedures": clean_procedures,
    "events": clean_events,
}


def clean(rows: Rows) -> pl.DataFrame:
    if rows.options.missing:
        rows.blank_stated_codes()
    return _CLEANERS[rows.table](rows)
