"""From what models gave for held-out rows to a run's evidence, for development and validation."""

from functools import partial
from typing import Any

import polars as pl

from periop.core.parallel import run_jobs
from periop.evaluation.evidence import Evidence
from periop.evaluation.fitting import explaining, held_out
from periop.evaluation.fitting.design import Design, PreparedSplit
from periop.evaluation.fitting.fits import Fit, frames_of
from periop.evaluation.fitting.replay_calls import replayed_calls
from periop.evaluation.fitting.splits import Split, splits_frame
from periop.study.schema import Study


def all_predictions(design: Design, fits: list[Fit], splits: list[Split]) -> pl.DataFrame:
    """Those of `fits`, and those of the comparators, whose risks are fitted on `splits`."""
    each = run_jobs(partial(held_out.comparator_frames, design), splits, "Comparators")
    frames = frames_of(fits, "predictions") + [frame for own, _ in each for frame in own]
    return held_out.with_keys(design, frames)


def gather_evidence(
    study: Study,
    design: Design,
    fits: list[tuple[PreparedSplit, Fit]],
    *,
    models: list[str],
    splits: list[Split],
    comparator_splits: list[Split],
    final: Split,
    warnings: list[str],
    **own: Any,
) -> Evidence:
    """What both kinds of run observe.

    Args:
        study: The study that ran.
        design: Its rows and labels.
        fits: What each model gave on each split. Only a final fit gives thresholds.
        models: Their names. The first is explained.
        splits: Those that the models were tested on.
        comparator_splits: Those on which comparators' risks are fitted and tested.
        final: The split whose training rows set the comparators' reported thresholds.
        warnings: For the first screen.
        **own: The other fields of `Evidence`.
    """
    every, asked = [fit for _, fit in fits], design.analysis.comparators
    predictions = all_predictions(design, every, comparator_splits)
    labeled, added = predictions.drop_nulls("label"), frames_of(every, "added_value")
    present = set(labeled["model"].unique())
    named = [name for each in asked for name in (each, held_out.published_name(each))]
    left_out = [
        f"The comparator {name} is left out: too few labeled rows have a value for it."
        for name in asked
        if name not in present
    ]
    explanations = {}
    for outcome in design.labels.columns:
        key = f"shap/{outcome}"
        pieces = [(prepared, fit.frames[key]) for prepared, fit in fits if key in fit.frames]
        explanations[outcome] = explaining.explanation(design, outcome, models[0], pieces)
    return Evidence(
        study=study,
        analysis=design.analysis,
        models=models,
        comparators=[name for name in named if name in present],
        predictions=labeled,
        unlabeled=predictions.filter(pl.col("label").is_null(), repeat=0),
        thresholds=pl.concat(
            frames_of(every, "thresholds") + held_out.comparator_frames(design, final)[1]
        ),
        splits=splits_frame(splits, design.labels.height),
        added_value=held_out.with_keys(design, added).drop_nulls("label") if added else None,
        explanations=explanations,
        replays=replayed_calls(design, frames_of(every, "moments")),
        warnings=warnings + left_out,
        **own,
    )
