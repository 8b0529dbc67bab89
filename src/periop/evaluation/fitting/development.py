"""Fit a study's models on its splits, and gather what they show."""

from dataclasses import dataclass, replace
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
from periop.evaluation.fitting import explaining
from periop.evaluation.fitting.design import Design, PreparedSplit
from periop.evaluation.fitting.fits import Fit, FitJob, fit_all, frames_of
from periop.evaluation.fitting.gathering import all_predictions, gather_evidence
from periop.evaluation.fitting.splits import Split, make_splits
from periop.evaluation.targets import EVALUATIONS
from periop.models.entry import ModelEntry
from periop.models.fitted import FittedModel
from periop.study.schema import Study
from periop.study.validation import Validation
from periop.task.arrays import floats


@dataclass(frozen=True)
class Development:
    evidence: Evidence
    design: Design
    prepared: PreparedSplit  # the rows and steps that `model` was fitted with
    model: FittedModel


@dataclass(frozen=True)
class _Runner:
    study: Study
    design: Design
    fit_cache: Path | None
    scheduler: str | None

    def splits(self, validation: Validation) -> tuple[list[Split], str]:
        design = self.design
        return make_splits(
            validation, design.analysis, design.targets, design.seed, self.study.timezone
        )

    def prepare(self, splits: list[Split]) -> list[PreparedSplit]:
        scheduler = self.scheduler if self.design.analysis.plan.steps else None
        return run_jobs(self.design.fit_steps, splits, "Learning features", scheduler=scheduler)

    def fit(self, jobs: list[FitJob]) -> list[Fit]:
        return fit_all(self.design, jobs, self.fit_cache, self.scheduler)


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
    check_learnable(study, analysis)
    # Threads go to whole fits and to libraries whose sums do not depend on their number.
    with threadpool_limits(1, "blas"):
        return _develop(_Runner(study, Design.of(study, analysis), fit_cache, scheduler), about)


def _develop(runner: _Runner, about: dict[str, Any]) -> Development:
    study, design, analysis = runner.study, runner.design, runner.design.analysis
    splits, method = runner.splits(study.validation)
    further = [runner.splits(validation) for validation in study.also_validate]
    everyone = np.arange(analysis.rows.height)
    every = runner.prepare(splits + [Split("All rows", everyone, everyone[:0])] * (len(splits) > 1))
    final = every[-1]
    jobs = _jobs(study.models, every[: len(splits)], final)
    further_jobs = [
        [FitJob(prepared, entry) for entry, prepared in product(study.models, runner.prepare(more))]
        for more, _ in further
    ]
    # All at once, so that no core is idle.
    finished = iter(runner.fit([job for each in (jobs, *further_jobs) for job in each]))
    fits, *further_fits = (list(islice(finished, len(each))) for each in (jobs, *further_jobs))
    done = [(job.prepared, fit) for job, fit in zip(jobs, fits, strict=True)]
    leading = [pair for job, pair in zip(jobs, done, strict=True) if job.leads]
    finals = [fit for job, fit in zip(jobs, fits, strict=True) if job.final]
    assert finals[0].model is not None
    evidence = gather_evidence(
        study,
        design,
        done,
        kind="development",
        models=[entry.name for entry in study.models],
        splits=splits,
        comparator_splits=splits,
        final=final.split,
        warnings=_saving_notes(finals[0].model),
        methods={"validation": method} | {entry.name: entry.describe() for entry in study.models},
        further={
            words.partition(". ")[0]: all_predictions(design, own, more).drop_nulls("label")
            for (more, words), own in zip(further, further_fits, strict=True)
        },
        exhibits=_step_exhibits(design, final) + [each for fit in finals for each in fit.exhibits],
        trained={
            name: final.split.train[label.is_not_null().to_numpy()]
            for name, label in design.training_labels(final.split).to_dict().items()
        },
        **about,
    )
    importance = frames_of(fits, "importance") + _refits(runner, leading, evidence.explanations)
    evidence = replace(evidence, importance=explaining.mean_importance(importance))
    return Development(evidence, design, final, finals[0].model)


def _saving_notes(model: FittedModel) -> list[str]:
    if reason := model.why_not_saved:
        return [f"No model was saved, because {reason}. To get one, list another model first."]
    warnings = {each.sharing_warning() for each in model.estimators}
    return [f"The model was saved, but {warning}." for warning in warnings if warning]


def _jobs(
    entries: list[ModelEntry], every: list[PreparedSplit], final: PreparedSplit
) -> list[FitJob]:
    tested = sum(len(prepared.split.test) for prepared in every if not prepared.split.repeat)
    jobs = []
    for entry in entries:
        leads = entry is entries[0]
        for prepared in every:
            share = 0.0 if prepared.split.repeat else len(prepared.split.test) / tested
            jobs.append(FitJob(prepared, entry, leads, prepared is final, share))
        # Besides the saved model, only the logistic equation needs a fit on all rows.
        if final is not every[0] and (leads or entry.kind == "logistic"):
            jobs.append(FitJob(final, entry, leads, final=True))
    return jobs


def _refits(
    runner: _Runner, leading: list[tuple[PreparedSplit, Fit]], explanations: dict[str, Explanation]
) -> list[pl.DataFrame]:
    """How much worse the first model is on each split when refitted without a top feature."""
    explain, entry = runner.study.explain, runner.study.models[0]
    metric = "auroc" if explain.permutation in (None, "f1") else str(explain.permutation)
    top = {
        outcome: [each.features[i].name for i in each.ranking[: explain.refit_without_top]]
        for outcome, each in explanations.items()
    }
    pairs = [
        (feature, prepared, fit)
        for feature in dict.fromkeys(name for names in top.values() for name in names)
        for prepared, fit in leading
        if len(prepared.split.test) and not prepared.split.repeat
        if feature in [each.name for each in runner.design.features(prepared)]
    ]
    jobs = [
        FitJob(prepared, entry.model_copy(update={"without": (*entry.without, feature)}))
        for feature, prepared, _ in pairs
    ]
    found = []
    for (feature, _, fit), refit in zip(pairs, runner.fit(jobs), strict=True):
        for outcome in (name for name in top if feature in top[name]):
            full, less = (f.frames["predictions"].filter(outcome=outcome) for f in (fit, refit))
            error, label = (
                EVALUATIONS[explanations[outcome].target.kind].error,
                floats(full["label"]),
            )
            before, after = (error(metric, label, f["risk"].to_numpy()) for f in (full, less))
            found.append((outcome, entry.name, "refit", metric, feature, after - before, None))
    return [pl.DataFrame(found, explaining.IMPORTANCE_SCHEMA, orient="row")]


def _step_exhibits(design: Design, prepared: PreparedSplit) -> list[Exhibit]:
    analysis = design.analysis
    return [
        exhibit
        for step in analysis.plan.steps
        for exhibit in step.exhibits(
            prepared.states[step.name], analysis.collected[step.name], analysis.rows, design.labels
        )
    ]


def check_learnable(study: Study, analysis: Analysis) -> None:
    if not analysis.features and not analysis.plan.steps:
        raise InputError(
            "The study has nothing to predict from. List under `predictors` the columns that are "
            "known at the moment; `periop init` drafts that list."
        )
    for name, labels in analysis.labels.items():
        if shortage := study.outcomes[name].target.shortage(labels):
            raise InputError(
                f"outcomes.{name}: {shortage} "
                "`periop check` shows the counts and how many are enough."
            )
