"""`periop table`: the analysis table."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from periop.commands.losses import note_losses
from periop.commands.outputs import protect_inputs
from periop.core.output_files import table_file, table_output, write_table_parts
from periop.dataset.building import analyze, in_file_order, open_prepared, public_table
from periop.dataset.meds import meds_label_file, meds_label_rows
from periop.dataset.result import Analysis
from periop.dataset.spilling import Spill
from periop.study.loading import StudyLike, load_study
from periop.study.schema import Study


def table(
    study: StudyLike,
    output: str | Path | None = None,
    *,
    meds_labels: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> pl.DataFrame:
    """A row for each prediction: its outcomes, and its features as known at its moment.

    Args:
        study: A study file, or a dictionary with its keys.
        output: A .csv or .parquet file to write as well. Only its owner may read it.
        meds_labels: A folder in which to write each outcome as NAME.parquet, in the label schema
            of MEDS.
        overwrite: Whether to replace earlier files.
        scheduler: The address of a Dask cluster to work on, in place of this machine.

    Returns:
        The analysis table, in the order of the data. It holds patients' values.

    Example:
        >>> extract = periop.simulate(200, "extract")
        >>> study = {"data": extract, "outcomes": {"aki": {"kind": "aki"}}, "predictors": ["age"]}
        >>> periop.table(study).select("case_id", "aki", "age").shape
        (200, 3)
    """
    loaded = load_study(study)
    protect_inputs(output, loaded)
    with (
        table_output(output, overwrite) as write,
        _built(loaded, meds_labels, overwrite, scheduler) as frame,
    ):
        write(frame)
    return frame


def stream_table(
    study: StudyLike,
    output: str | Path,
    *,
    meds_labels: str | Path | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> tuple[int, int]:
    """Write what `table` writes without holding its features in memory, and return its shape."""
    loaded = load_study(study)
    protect_inputs(output, loaded)
    with table_file(output, overwrite) as draft, tempfile.TemporaryFile(dir=draft.parent) as file:
        spill = Spill(file)
        with _built(loaded, meds_labels, overwrite, scheduler, spill.emptied) as frame:
            return write_table_parts(spill.refilled(frame), draft)


@contextmanager
def _built(
    study: Study,
    meds_labels: str | Path | None,
    overwrite: bool,
    scheduler: str | None,
    kept: Callable[[Analysis], Analysis] = lambda part: part,
) -> Iterator[pl.DataFrame]:
    """Yield the table. Its MEDS labels appear only if the block succeeds."""
    with ExitStack() as outputs:
        label_writers = {
            name: outputs.enter_context(table_output(meds_label_file(meds_labels, name), overwrite))
            for name in study.outcomes
            if meds_labels is not None
        }
        study, extract = open_prepared(study)
        analysis = analyze(study, extract, scheduler=scheduler, kept=kept)
        note_losses(analysis.quality)
        frame = in_file_order(public_table(study, analysis), extract)
        for name, write_labels in label_writers.items():
            write_labels(meds_label_rows(frame, name, extract))
        yield frame
