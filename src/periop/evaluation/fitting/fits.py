"""One model fitted on one split: the unit of work that is spread over cores, and resumed."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Self

import polars as pl

from periop.core.cache import cache_key, caching, is_cached, read_frames, write_frames
from periop.core.errors import InputError
from periop.core.exhibits import Exhibit
from periop.core.parallel import finished_jobs
from periop.core.progress import note
from periop.evaluation.fitting import explaining, held_out
from periop.evaluation.fitting.design import Design, PreparedSplit
from periop.evaluation.fitting.replay import replayed_thresholds
from periop.features.base import YES_NO, Feature
from periop.models.entry import ModelEntry
from periop.models.fitted import FittedModel
from periop.study.validation import Explain
from periop.task.arrays import floats

_ODDS = "odds_ratios"
_ANSWERS = {
    "1 against 0": "yes against no",
    "2 against 1": "yes against no",  # one step up, from a column that is nearly always yes
    "missing against 0": "missing against no",
    "missing against 1": "missing against yes",
}


@dataclass(frozen=True)
class FitJob:
    prepared: PreparedSplit
    entry: ModelEntry
    leads: bool = False  # the study's first model, which is explained and saved
    final: bool = False  # fitted on all development rows
    share: float = 0.0  # this split's share of the rows to explain and to permute

    def is_permuted(self, explain: Explain) -> bool:
        named = explain.permutation_models
        asked = self.entry.name in named if named else self.leads and explain.permutation
        return bool(self.share and asked)

    @property
    def key(self) -> str:
        split = self.prepared.split
        rows = [cache_key(each.tobytes().hex()) for each in (split.train, split.test)]
        place = (split.fold, split.repeat, split.labels_until, self.leads, self.final, self.share)
        return cache_key(rows, place, self.entry.model_dump(mode="json"))


@dataclass
class Fit:
    """`frames`: predictions, moments, thresholds, importance, added_value and `shap/<outcome>`."""

    frames: dict[str, pl.DataFrame]
    exhibits: list[Exhibit] = field(default_factory=list)
    model: FittedModel | None = None

    def save(self, folder: Path) -> None:
        tables = {f"exhibit/{number}": each.table for number, each in enumerate(self.exhibits)}
        notes = [vars(each) | {"table": None} for each in self.exhibits]
        write_frames(folder, self.frames | tables, notes)
        if self.model:
            self.model.save(folder / "model")

    @classmethod
    def load(cls, folder: Path) -> Self:
        frames, notes = read_frames(folder)
        exhibits = [
            Exhibit(**each | {"table": frames.pop(f"exhibit/{number}")})
            for number, each in enumerate(notes)
        ]
        saved = folder / "model"
        return cls(frames, exhibits, FittedModel.load(saved) if saved.exists() else None)


def frames_of(fits: list[Fit], name: str) -> list[pl.DataFrame]:
    return [fit.frames[name] for fit in fits if name in fit.frames]


def fit_one(design: Design, job: FitJob) -> Fit:
    prepared, entry, split = job.prepared, job.entry, job.prepared.split
    moments, wider = design.with_every_moment(prepared)
    train, labels = wider.split.train, moments.training_labels(wider.split)
    try:
        training = moments.inputs(wider, train)
        weights = moments.weights()[train] if design.moments else None
        model = entry.fit(training, labels, moments.patients[train], design.seed, weights)
    except InputError as error:
        raise InputError(f"Fitting {entry.name} ({split.name}): {error}") from None
    found: dict[str, list[pl.DataFrame]] = defaultdict(list)
    for outcome, every_risk in model.predict(moments.inputs(wider, wider.split.test)).items():
        every_inner = model.inner_logits[outcome]
        inner_risk = model.target(outcome).predict(every_inner)
        replayed = replayed_thresholds(moments, outcome, train, labels[outcome], inner_risk)
        # Interim rows teach the model and feed the replay; all else counts a case once.
        inner = model.inner_logits[outcome] = every_inner[: len(split.train)]
        label, risk = floats(labels[outcome])[: len(inner)], every_risk[: len(split.test)]
        chosen = held_out.chosen_thresholds(design, label, inner_risk[: len(inner)]) | replayed
        if job.final:
            found["thresholds"].append(held_out.threshold_frame(outcome, entry.name, chosen))
        found["predictions"].append(
            held_out.prediction_frame(design, split, outcome, entry.name, risk, chosen)
        )
        if job.leads and job.share and design.moments:
            found["moments"].append(
                held_out.prediction_frame(
                    moments, wider.split, outcome, entry.name, every_risk, chosen
                )
            )
        if job.leads and job.share:
            found["added_value"] += held_out.added_value_frames(
                design, split, outcome, label, inner, risk
            )
            found[f"shap/{outcome}"] = [
                explaining.shap_frame(design, prepared, model, outcome, job.share)
            ]
    if job.share:
        found["importance"] = [explaining.gain_frame(model, entry.name)]
        if job.is_permuted(design.explain):
            found["importance"].append(
                explaining.permutation_frame(design, prepared, model, entry.name)
            )
    frames = {name: pl.concat(each) for name, each in found.items() if each}
    if not job.final:
        return Fit(frames)
    exhibits = _exhibits(model, entry.name, design.features(prepared), training.schema)
    return Fit(frames, exhibits, model if job.leads else None)


def _exhibits(
    model: FittedModel, name: str, features: list[Feature], types: pl.Schema
) -> list[Exhibit]:
    return [
        replace(
            each,
            name=f"{outcome}_{name}_{each.name}",
            title=f"{each.title} ({outcome}, {name})",
            table=_worded(each.table, features, types) if each.name == _ODDS else each.table,
        )
        for outcome in model.outcomes
        for each in model.exhibits(outcome)
    ]


def _worded(odds: pl.DataFrame, features: list[Feature], types: pl.Schema) -> pl.DataFrame:
    """An estimator knows its columns only by name, and yes and no only as 1 and 0."""
    labels = {each.name: each.label for each in features}
    yes_no = [f.name for f in features if f.unit == YES_NO or types[f.name] == pl.Boolean]
    column, compared = pl.col("Predictor"), pl.col("Comparison")
    as_answers = pl.when(column.is_in(yes_no)).then(compared.replace(_ANSWERS)).otherwise(compared)
    return odds.select(
        column.replace(labels),
        column.alias("Column"),
        as_answers,
        pl.exclude("Predictor", "Comparison"),
    )


def fit_all(
    design: Design, jobs: list[FitJob], fit_cache: Path | None, scheduler: str | None
) -> list[Fit]:
    """Each job's fit. Those finished are kept in `fit_cache`, where a later run finds them."""
    folders = {n: fit_cache / job.key for n, job in enumerate(jobs)} if fit_cache else {}
    fits = {number: Fit.load(folder) for number, folder in folders.items() if is_cached(folder)}
    if fits:
        note(f"Resuming: {len(fits)} of {len(jobs)} fits were finished by an earlier run.")
    # Locally one model goes at a time: a quick fit beside a slow one would leave its core idle.
    batches: dict[str, list[int]] = {}
    for number, job in enumerate(jobs):
        if number not in fits:
            batches.setdefault("models" if scheduler else job.entry.name, []).append(number)
    for turn, (name, batch) in enumerate(batches.items(), 1):
        name += f" (model {turn} of {len(batches)})" * (len(batches) > 1)
        waiting = [jobs[number] for number in batch]
        work = partial(fit_one, design)
        for place, fit in finished_jobs(work, waiting, f"Fitting {name}", scheduler=scheduler):
            fits[batch[place]] = fit
            if fit_cache and not (fit.model and fit.model.why_not_saved):
                with caching(folders[batch[place]]) as draft:
                    fit.save(draft)
    return [fits[number] for number in range(len(jobs))]
