"""`periop predict`: risks for new cases."""

from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import Any

import polars as pl

from periop.commands.losses import note_losses
from periop.commands.outputs import protect_inputs
from periop.core.errors import InputError, count_of
from periop.core.output_files import table_output
from periop.core.progress import note
from periop.dataset.building import in_file_order
from periop.pipeline.derived import guesses
from periop.pipeline.manifest import SYNTHETIC_WARNING
from periop.pipeline.mismatch import FEWEST_TO_STOP, Tally, mismatches, tally
from periop.pipeline.model import Model
from periop.pipeline.new_data import open_for_model
from periop.pipeline.scoring import Scored, reading_notes, score_extract, with_warnings
from periop.pipeline.storage import load_model
from periop.study.loading import study_for_data
from periop.task.cohort import FlowStep


def predict(
    model: str | Path | Model,
    data: Any,
    output: str | Path | None = None,
    *,
    explain: bool = False,
    anyway: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
) -> pl.DataFrame:
    """Score new cases with a saved model.

    Args:
        model: A run folder, its `model/` folder, or what `load_model` gave.
        data: A file, a folder, a frame, frames by table, or a study, whose source, derived columns
            and cohort then apply.
        output: A `.csv` or `.parquet` file to write as well.
        explain: Whether to add each risk's range and main factors.
        anyway: Whether to score data in which a whole column is unlike that of training.
        overwrite: Whether to replace an earlier output.
        scheduler: The address of a Dask cluster to score on.

    Returns:
        A row for each prediction and outcome, in the order of the input, with case_id, patient_id,
        predicted_at, outcome, risk, flagged and warnings.

    Example:
        >>> new = periop.simulate(10, "new-cases", seed=1)
        >>> periop.predict("periop-demo", new).columns[:5]
        ['case_id', 'patient_id', 'predicted_at', 'outcome', 'risk']
    """
    loaded = load_model(model)
    study = study_for_data(data)
    protect_inputs(output, study, model)
    with table_output(output, overwrite) as write:
        extract = open_for_model(loaded, study)
        keep = partial(_risks_and_tally, loaded)
        parts, flow, quality = score_extract(
            loaded, extract, study.cohort, keep, explain=explain, scheduler=scheduler
        )
        quality.enforce()
        note_losses(quality)
        frames, tallies = zip(*parts, strict=True)
        _check_match(dict(mismatches(loaded, reduce(add, tallies), quality)), anyway)
        risks = in_file_order(pl.concat(frames), extract)
        if flow[0].remaining == flow[-1].remaining and risks["patient_id"].unique().len() == 1:
            # What was set aside can only be this patient's, so it is said as the server says it.
            risks = with_warnings(risks, reading_notes(loaded, quality))
        else:
            risks = with_warnings(risks, guesses(quality))
        if explain:
            risks = risks.with_columns(_factors_in_words())
        if loaded.manifest.synthetic:
            risks = risks.with_columns(synthetic_model=True)
        write(risks)
    _say_what_to_know(loaded, risks, flow)
    return risks


def _risks_and_tally(model: Model, scored: Scored) -> tuple[pl.DataFrame, Tally]:
    return scored.predictions, tally(model, scored.inputs, scored.rows)


def _check_match(found: dict[str, int], anyway: bool) -> None:
    if not anyway and max(found.values(), default=0) >= FEWEST_TO_STOP:
        fix = "Give the data in the units and codes of training; or, if it is, add --anyway."
        raise InputError("\n".join([*found, fix]))
    for text in found:
        note(text)


def _factors_in_words() -> pl.Expr:
    factor = pl.element().struct
    effect = pl.when(factor["log_odds"] > 0).then(pl.lit("raises")).otherwise(pl.lit("lowers"))
    odds = factor["log_odds"].exp().round_sig_figs(3)
    words = pl.format("{} ({} risk, odds x {})", factor["text"], effect, odds)
    return pl.col("factors").list.eval(words).list.join("; ")


def _say_what_to_know(model: Model, risks: pl.DataFrame, flow: list[FlowStep]) -> None:
    if model.manifest.synthetic:
        note(SYNTHETIC_WARNING)
    for step in flow:
        if step.excluded:
            note(f"Not scored: {step.excluded:,} ({step.label}).")
    if warned := risks.drop_nulls("warnings")["case_id"].n_unique():
        cases = count_of(warned, "case")
        note(
            f"There are warnings for {cases}, such as an unusual input: see the column `warnings`."
        )
