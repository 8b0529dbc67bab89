"""`periop table`: the analysis table."""

from pathlib import Path

import polars as pl

from periop.analysis.building import analyze, in_file_order, open_study, prepared, public_table
from periop.files import table_output
from periop.study.loading import StudyLike, load_study


def table(
    study: StudyLike,
    output: str | Path | None = None,
    *,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> pl.DataFrame:
    """One row per prediction: its outcomes, and its features as known at the moment.

    `output`, if given, is a .csv or .parquet file to write as well.
    """
    loaded = load_study(study)
    with table_output(output, overwrite) as write:
        extract = open_study(loaded)
        analysis = analyze(prepared(loaded, extract), extract, scheduler=scheduler)
        frame = in_file_order(public_table(loaded, analysis), extract)
        write(frame)
    return frame
