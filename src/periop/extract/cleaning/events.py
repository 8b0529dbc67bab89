"""Events, such as an intubation or the start of dialysis."""

import polars as pl

from periop.extract.cleaning.rows import Rows


def clean_events(rows: Rows) -> pl.DataFrame:
    return rows.finish(rows.known_at("time", required=True), rows.canonical_names())
