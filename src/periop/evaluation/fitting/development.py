"""Fit a study's models on its splits, and gather what they show."""

from dataclasses import dataclass
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from periop.core.errors import InputError
from periop.core.exhibits import Exhibit
from periop.core.parallel import run_jobs
from periop.dataset.result import Analysis
from periop.evaluation.evidence import Evidence, Explanation
from periop.evaluation.fitting import explaining, held_out
from periop.evaluation.fitting.design import Design, Part
from periop.evaluation.fitting.fits import Fit, FitJob, fit_all
from periop.evaluation.fitting.replay_calls import replayed_calls
from periop.evaluation.fitting.splits import Split, make_splits, splits_frame
from periop.models.entry import ModelEntry
from periop.models.fitted import FittedModel
from periop.study.schema import Study
from periop.study.validation import Validation
from periop.task.arrays import floats


@dataclass(frozen=True)
class Development:
    evidence: Evidence
    design: Design
    part: Part  # the rows and steps that `model` was fitted with
    model: FittedModel


@dataclass(frozen=True)
class _Runner:
    study: Study
    design: Design
    fit_cache: Path | None
    scheduler: str | None

    def splits(self, validation: Validation) -> tuple[list[Split], str]:
        return make_splits(validation, self.design.analysis, self.study.seed, self.study.timezone)

    def parts(self, splits: list[Split]) -> list[Part]:
        scheduler = self.scheduler if self.design.analysis.plan.steps else None
        return run_jobs(self.design.fit_steps, splits, "Learning features", scheduler=scheduler)

    def fit(self, jobs: list[FitJob]) -> list[Fit]:
        return fit_all(self.design, jobs, self.fit_cache, self.scheduler)

    def predictions(self, fits: list[Fit], splits: list[Split]) -> pl.DataFrame:
        each = run_jobs(partial(held_out.comparator_frames, self.design), splits, "Comparators")
        frames = _frames(fits, "predictions") + [frame for own, _ in each for frame in own]
        return held_out.with_keys(self.design, frames)


def check_models(study: Study) -> None:
    """Refuse, before any work, what could not be fitted or saved."""
    if not (first := study.models[0]).deployable:
        raise InputError(
            f"models: '{first.name}' is for comparison only, since it has no plain format that is "
            "free of training rows. The first model is the one saved: put another before it."
        )
    for entry in study.models:
        entry.check_installed()


def develop(
    study: Study, analysis: Analysis, fit_cache: Path | None, scheduler: str | None, **about: Any
) -> Development:
    """`about` holds the evidence's provenance and whether its data is synthetic."""
    check_learnable(analysis)
    # Threads go to whole fits and to libraries whose sums do not depend on their number.
    with threadpool_limits(1, "blas"):
        return _develop(_Runner(study, Design.of(study, analysis), fit_cache, scheduler), about)


def _develop(runner: _Runner, about: dict[str, Any]) -> Development:
    study, design, analysis = runner.study, runner.design, runner.design.analysis
    splits, method = runner.splits(study.validation)
    further = [runner.splits(validation) for validation in study.also_validate]
    everyone = np.arange(analysis.rows.height)
    parts = runner.parts(splits + [Split("All rows", everyone, everyone[:0])] * (len(splits) > 1))
    final = parts[-1]
    jobs = _jobs(study.models, parts[: len(splits)], final)
    further_jobs = [
        [FitJob(part, entry) for entry, part in product(study.models, runner.parts(more))]
        for more, _ in further
    ]
    # All at once, so that no core is idle.
    finished = iter(runner.fit([job for each in (jobs, *further_jobs) for job in each]))
    fits, *further_fits = (list(islice(finished, len(each))) for each in (jobs, *further_jobs))
    leading = [(job.part, fit) for job, fit in zip(jobs, fits, strict=True) if job.leads]
    finals = [fit for job, fit in zip(jobs, fits, strict=True) if job.final]
    explanations = {
        outcome: explaining.explanation(
            design,
            study.models[0].name,
            [(part, fit.frames[key]) for part, fit in leading if key in fit.frames],
        )
        for outcome in analysis.labels
        for key in [f"shap/{outcome}"]
    }
    predictions = runner.predictions(fits, splits)
    importance = _frames(fits, "importance") + _refits(runner, leading, explanations)
    added = _frames(fits, "added_value")
    comparators, left_out = held_out.scored_comparators(design, predictions)
    evidence = Evidence(
        kind="development",
        study=study,
        analysis=analysis,
        models=[entry.name for entry in study.models],
        comparators=comparators,
        predictions=predictions.drop_nulls("label"),
        thresholds=pl.concat(
            _frames(finals, "thresholds") + held_out.comparator_frames(design, final.split)[1]
        ),
        splits=splits_frame(splits, len(everyone)),
        unlabeled=predictions.filter(pl.col("label").is_null(), repeat=0),
        methods={"validation": method} | {entry.name: entry.describe() for entry in study.models},
        importance=explaining.mean_importance(importance),
        added_value=held_out.with_keys(design, added).drop_nulls("label") if added else None,
        further={
            words.partition(". ")[0]: runner.predictions(own, more).drop_nulls("label")
            for (more, words), own in zip(further, further_fits, strict=True)
        },
        explanations=explanations,
        exhibits=_step_exhibits(design, final) + [each for fit in finals for each in fit.exhibits],
        replays=replayed_calls(design, _frames(fits, "moments")),
        trained={
            name: final.split.train[label.is_not_null().to_numpy()]
            for name, label in design.training_labels(final.split).to_dict().items()
        },
        warnings=left_out,
        **about,
    )
    assert finals[0].model is not None
    return Development(evidence, design, final, finals[0].model)


def _jobs(entries: list[ModelEntry], parts: list[Part], final: Part) -> list[FitJob]:
    tested = sum(len(part.split.test) for part in parts if not part.split.repeat)
    jobs = []
    for entry in entries:
        leads = entry is entries[0]
        for part in parts:
            share = 0.0 if part.split.repeat else len(part.split.test) / tested
            jobs.append(FitJob(part, entry, leads, part is final, share))
        # Besides the saved model, only the logistic equation needs a fit on all rows.
        if final is not parts[0] and (leads or entry.kind == "logistic"):
            jobs.append(FitJob(final, entry, leads, final=True))
    return jobs


def _frames(fits: list[Fit], name: str) -> list[pl.DataFrame]:
    return [fit.frames[name] for fit in fits if name in fit.frames]


def _refits(
    runner: _Runner, leading: list[tuple[Part, Fit]], explanations: dict[str, Explanation]
) -> list[pl.DataFrame]:
    """How much worse the first model is on each split when refitted without a top feature."""
    explain, entry = runner.study.explain, runner.study.models[0]
    metric = "auroc" if explain.permutation in (None, "f1") else str(explain.permutation)
    top = {
        outcome: [each.features[i].name for i in each.ranking[: explain.refit_without_top]]
        for outcome, each in explanations.items()
    }
    pairs = [
        (feature, part, fit)
        for feature in dict.fromkeys(name for names in top.values() for name in names)
        for part, fit in leading
        if len(part.split.test) and not part.split.repeat
        if feature in [each.name for each in runner.design.features(part)]
    ]
    jobs = [
        FitJob(part, entry.model_copy(update={"without": (*entry.without, feature)}))
        for feature, part, _ in pairs
    ]
    found = []
    for (feature, _, fit), refit in zip(pairs, runner.fit(jobs), strict=True):
        for outcome in (name for name in top if feature in top[name]):
            full, less = (f.frames["predictions"].filter(outcome=outcome) for f in (fit, refit))
            label = floats(full["label"])
            before, after = (
                explaining.badness(metric, label, f["risk"].to_numpy()) for f in (full, less)
            )
            value = after - before
            found.append((outcome, entry.name, "refit", metric, feature, value, None))
    return [pl.DataFrame(found, explaining.IMPORTANCE_SCHEMA, orient="row")]


def _step_exhibits(design: Design, part: Part) -> list[Exhibit]:
    analysis = design.analysis
    return [
        exhibit
        for step in analysis.plan.steps
        for exhibit in step.exhibits(
            part.states[step.name], analysis.collected[step.name], analysis.rows, design.labels
        )
    ]


def check_learnable(analysis: Analysis) -> None:
    if not analysis.features and not analysis.plan.steps:
        raise InputError(
            "The study has nothing to predict from. List under `predictors` the columns that are "
            "known at the moment; `periop init` drafts that list."
        )
    for name, frame in analysis.labels.items():
        events = int(frame["label"].sum())
        others, unknown = frame["label"].count() - events, frame["label"].null_count()
        if min(events, others) < 2:
            reason = frame["unknown_reason"].drop_nulls().mode().min()
            raise InputError(
                f"outcomes.{name}: {events:,} rows have it, {others:,} do not and {unknown:,} are "
                f"unknown{f' (mostly: {reason!s})' if reason else ''}. A model needs many of "
                "both kinds. `periop check` shows the counts and how many are enough."
            )
