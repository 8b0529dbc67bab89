"""One item of a study's `models:`: an estimator, its preparation, and how it is tuned."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import Field, field_serializer, model_validator
from pydantic_core import to_jsonable_python

from periop.core.errors import InputError, import_extra, suggestion
from periop.core.exhibits import Exhibit
from periop.core.options import Options, named_entry, parse_options
from periop.models.fitted import FittedModel, Head
from periop.models.fitting import Learner, too_few_events
from periop.models.holdout import has_both_classes
from periop.models.preparation.columns import ColumnStep
from periop.models.preparation.registry import Preparation
from periop.models.preparation.resampling import Augment, RowStep
from periop.models.recalibration import fit_line
from periop.models.registry import ADAPTER, built_in_kind, kind_named
from periop.models.rows import Rows
from periop.models.settings import checked_settings
from periop.models.tuning import Range, Settings, Space, Tuning, usual_space

_WEIGHTING_SETTINGS = {
    "scale_pos_weight", "is_unbalance", "pos_bagging_fraction", "neg_bagging_fraction",
}  # fmt: skip
_TRIALS_SHOWN = 10


class ModelEntry(Options):
    """`only` and `without` hold feature names, in which `*` stands for any text."""

    kind: str
    name: Annotated[str, Field(pattern=r"^\w[\w .+-]{0,59}$")]
    settings: dict[str, Any] = Field(default_factory=dict)
    prepare: tuple[Preparation, ...] = ()
    tune: Tuning | None = None
    only: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    recalibrate: bool = False

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        kind_named(self.kind)
        changes_rows = [isinstance(step, RowStep) for step in self.prepare]
        if changes_rows != sorted(changes_rows):
            raise ValueError("prepare: list resampling and class weights after the other steps")
        if self.tune and not self.space:
            raise ValueError(f"tune: '{self.kind}' has nothing left to tune. Give a `space`.")
        return self

    @field_serializer("settings", when_used="json")
    def _settings_as_text(self, settings: Settings) -> Any:
        return to_jsonable_python(settings, fallback=repr)

    @property
    def deployable(self) -> bool:
        return kind_named(self.kind).deployable

    @property
    def joint(self) -> bool:
        return kind_named(self.kind).joint

    @property
    def row_steps(self) -> list[RowStep]:
        return [step for step in self.prepare if isinstance(step, RowStep)]

    @property
    def space(self) -> Space:
        usual = usual_space(self.kind).items()
        unset = {name: choices for name, choices in usual if name not in self.settings}
        return (self.tune.space or unset) if self.tune else {}

    def check_installed(self) -> None:
        """Refuse a missing extra or a wrong setting, before any work is done."""
        try:
            self.describe()
            for name, one in self.space.items():
                for value in (one.low, one.high) if isinstance(one, Range) else one:
                    self.checked(self.settings | {name: value})
            if self.tune and self.tune.method == "optuna":
                import_extra("optuna", "tune")
        except InputError as error:
            raise InputError(f"models.{self.name}: {error}") from None

    def describe(self) -> str:
        settings = self.checked(self.settings)
        sentences = [kind_named(self.kind).estimator()(**settings).describe()]
        if self.only:
            sentences.append(f"It used only the features {', '.join(self.only)}.")
        if self.without:
            sentences.append(f"It left out the features {', '.join(self.without)}.")
        if self.prepare:
            steps = "; ".join(step.describe() for step in self.prepare)
            sentences.append(f"Preparation, fitted on training rows: {steps}.")
        if self.tune:
            sentences.append(self.tune.describe())
            sentences.append(f"The search replaced the values of {', '.join(self.space)}.")
        if self._needs_recalibration(settings | self.space):
            sentences.append(
                "Its scores were turned into risks by Platt scaling on held-out training patients, "
                "neither resampled nor weighted."
            )
        return " ".join(sentences)

    def fitted_together(self, outcomes: list[str]) -> list[list[str]]:
        """The outcomes of each estimator."""
        return [outcomes] if self.joint else [[name] for name in outcomes]

    def fit(
        self,
        X: pl.DataFrame,
        labels: pl.DataFrame,
        groups: np.ndarray,
        seed: int,
        weights: np.ndarray | None = None,
    ) -> FittedModel:
        """`labels` has a column per outcome, null where unknown; `groups` names the patients."""
        for step in self.prepare:
            if isinstance(step, Augment):
                step.check_outcomes(labels.columns)
        fitted = FittedModel(self.kind, self.chosen(X.columns), [], [], {})
        X = X[:, fitted.columns]
        patients = np.unique(groups, return_inverse=True)[1]
        # With one row a patient, a saved mean, leaf or level of five rows is of five people.
        shuffled = np.random.default_rng(seed).permutation(len(patients))
        one_each = np.sort(shuffled[np.unique(patients[shuffled], return_index=True)[1]])
        for step in self.prepare:
            if isinstance(step, ColumnStep):
                transform = step.fit(X[one_each], seed)
                fitted.transforms.append((step, transform))
                X = transform.apply(X)
        kept = set(X.columns)
        dropped = [name for name in fitted.columns if name not in kept]
        for outcomes in self.fitted_together(labels.columns):
            values = labels[:, outcomes].cast(pl.Float64).to_numpy()
            for outcome, label in zip(outcomes, values.T, strict=True):
                if not has_both_classes(label):
                    raise InputError(
                        f"The training rows need cases both with and without '{outcome}'. "
                        "Check the outcome's definition, the cohort and the split."
                    )
                fitted.fitting_exhibits[outcome] = [_dropped_exhibit(dropped)] if dropped else []
            each = None if weights is None else np.tile(weights[:, None], len(outcomes))
            self._add_estimator(fitted, Rows(X, values, patients, tuple(outcomes), each), seed)
        return fitted

    def _add_estimator(self, fitted: FittedModel, everyone: Rows, seed: int) -> None:
        labeled = np.flatnonzero(~np.isnan(everyone.labels).all(axis=1))
        rows = everyone.take(labeled)
        estimator = kind_named(self.kind).estimator()
        learner = Learner(estimator, self.checked(self.settings), self.row_steps, seed)
        if self.tune:
            trials = self.tune.search(learner, self.space, rows)
            learner = learner.changed(trials[0][0])
            for outcome in rows.outcomes:
                fitted.fitting_exhibits[outcome].append(_trials_exhibit(self.tune, trials))
        model, scores = learner.fit(rows)
        scores = learner.cross_fit(rows) if scores is None else scores
        for output, outcome in enumerate(rows.outcomes):
            score, label = scores[:, output], rows.labels[:, output]
            seen = ~np.isnan(score + label)
            head = Head(len(fitted.estimators), output)
            if self._needs_recalibration(learner.settings):
                if not has_both_classes(label[seen]):
                    raise too_few_events(rows)
                line = fit_line(score[seen], label[seen], rows.counted[seen, output])
                head = Head(head.estimator, output, *line)
            fitted.heads[outcome] = head
            fitted.inner_logits[outcome] = np.full(len(everyone), np.nan)
            fitted.inner_logits[outcome][labeled[seen]] = head.logits(score[seen])
        fitted.estimators.append(model)

    def _needs_recalibration(self, settings: Settings) -> bool:
        reweighted = self.row_steps or _WEIGHTING_SETTINGS & settings.keys()
        kind = kind_named(self.kind)
        as_risks = kind.gives_probabilities and kind.estimator()(**settings).gives_probabilities
        return bool(self.recalibrate or reweighted or not as_risks)

    def checked(self, settings: Settings) -> Settings:
        return checked_settings(kind_named(self.kind).estimator(), settings)

    def chosen(self, columns: list[str]) -> list[str]:
        def matching(patterns: tuple[str, ...]) -> set[str]:
            found: set[str] = set()
            for pattern in patterns:
                names = {name for name in columns if name == pattern or fnmatchcase(name, pattern)}
                if not names and "*" not in pattern:
                    hint = suggestion(pattern, columns)
                    raise InputError(f"models.{self.name}: no feature '{pattern}'. {hint}")
                found |= names
            return found

        kept = (matching(self.only) if self.only else set(columns)) - matching(self.without)
        if not kept:
            raise InputError(f"models.{self.name}: no feature is left. See `only` and `without`.")
        return [name for name in columns if name in kept]


def _dropped_exhibit(dropped: list[str]) -> Exhibit:
    caption = "Each was too closely correlated with an earlier feature in the training rows."
    table = pl.DataFrame({"Feature": dropped})
    return Exhibit("dropped_features", "Features left out", caption, table)


def _trials_exhibit(tuning: Tuning, trials: list[tuple[Settings, float]]) -> Exhibit:
    best = trials[:_TRIALS_SHOWN]
    table = {name: [_shown(settings[name]) for settings, _ in best] for name in best[0][0]}
    caption = (
        f"The best of {len(trials)} settings tried; the first was used. These scores chose the "
        "settings, so they flatter the model."
    )
    scores = pl.Series(f"Inner {tuning.metric_label}", [score for _, score in best])
    return Exhibit("tuning", "Settings tried", caption, pl.DataFrame(table).with_columns(scores))


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _with_estimator(entry: Any) -> dict[str, Any] | None:
    """An entry from `estimator`, `{name: estimator}` or `{name: {estimator: ..., ...}}`."""
    given = dict(entry) if isinstance(entry, Mapping) else {"estimator": entry}
    if len(given) == 1 and "estimator" not in given:
        [(name, inner)] = given.items()
        given = {"name": name, **(inner if isinstance(inner, Mapping) else {"estimator": inner})}
    if not hasattr(estimator := given.get("estimator"), "fit"):
        return None
    if isinstance(estimator, type):
        raise InputError(f"give an estimator, not its class: write {estimator.__name__}().")
    if kind := built_in_kind(given["estimator"]):
        settings = given.pop("estimator").get_params()
        del settings["random_state"]
        return {"kind": kind, "settings": settings} | given

    from sklearn.base import is_classifier

    last = getattr(estimator, "_final_estimator", estimator)
    name = type(last).__name__
    if not hasattr(estimator, "get_params") or (
        hasattr(estimator, "__sklearn_tags__")
        and not is_classifier(estimator)
        and not hasattr(estimator, "predict_proba")
    ):
        raise InputError(f"{name} is not a scikit-learn classifier.")
    return {"name": name, **given, "kind": ADAPTER}


def parse_model(entry: Any, folder: Path | None = None) -> ModelEntry:
    """Read `kind`, `{kind: settings}`, a scikit-learn estimator, or an entry as it is dumped."""
    if isinstance(entry, ModelEntry):
        return entry
    entry = _with_estimator(entry) or entry
    if isinstance(entry, Mapping) and "kind" in entry:
        kind, given = entry["kind"], {key: entry[key] for key in entry if key != "kind"}
    else:
        kind, given = named_entry(entry)
    kind_named(str(kind))
    if not isinstance(given, Mapping) or not isinstance(given.get("settings", {}), Mapping):
        raise InputError(f"write the settings of '{kind}' as `{kind}: {{setting: value}}`")
    own = {key: value for key, value in given.items() if key in ModelEntry.model_fields}
    loose = {key: value for key, value in given.items() if key not in own}
    if own.get("tune") is True:
        own["tune"] = {}
    whole = {"name": kind, **own, "kind": kind, "settings": {**own.get("settings", {}), **loose}}
    return parse_options(ModelEntry, whole, folder)
