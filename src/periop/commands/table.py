"""`periop table`: the analysis table."""

from contextlib import ExitStack
from pathlib import Path

import polars as pl

from periop.analysis.building import analyze, in_file_order, open_study, prepared, public_table
from periop.analysis.meds import meds_label_file, meds_label_rows
from periop.files import table_output
from periop.study.loading import StudyLike, load_study


def table(
    study: StudyLike,
    output: str | Path | None = None,
    *,
    meds_labels: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> pl.DataFrame:
    """One row per prediction: its outcomes, and its features as known at the moment.

    `output`, if given, is a .csv or .parquet file to write as well. `meds_labels` is a folder in
    which to write each outcome as NAME.parquet, in the label schema of MEDS.
    """
    loaded = load_study(study)
    with table_output(output, overwrite) as write, ExitStack() as outputs:
        label_writers = {
            name: outputs.enter_context(table_output(meds_label_file(meds_labels, name), overwrite))
            for name in loaded.outcomes
            if meds_labels is not None
        }
        extract = open_study(loaded)
        analysis = analyze(prepared(loaded, extract), extract, scheduler=scheduler)
        frame = in_file_order(public_table(loaded, analysis), extract)
        write(frame)
        for name, write_labels in label_writers.items():
            write_labels(meds_label_rows(frame, name, extract))
    return frame
