"""Everything that a study can say."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    StrictInt,
    ValidationInfo,
    model_validator,
)

from periop.core.errors import suggestion
from periop.core.options import study_folder
from periop.core.plugins import Plugin
from periop.extract.columns import refuse_pattern
from periop.extract.options import ReadingOptions
from periop.extract.sources.script import SOURCES
from periop.extract.sql import columns_in
from periop.features.base import Block, Step
from periop.features.registry import FEATURES, dump_feature, parse_feature
from periop.models.entry import ModelEntry, parse_model
from periop.models.registry import MODELS
from periop.scores.base import Comparator
from periop.scores.critical_values import CriticalValues
from periop.scores.registry import parse_comparator
from periop.study.validation import Explain, ThresholdRule, Validation
from periop.task.cohort import CohortOptions
from periop.task.cut import Lookback
from periop.task.outcomes.base import AS_LIST, Outcome
from periop.task.outcomes.registry import OUTCOMES, parse_outcomes
from periop.task.schedules.base import Schedule
from periop.task.schedules.moments import Moment
from periop.task.schedules.registry import ScheduleEntry


def _parsed_by(parse: Callable[[Any, Path | None], Any]) -> PlainValidator:
    def validate(given: Any, info: ValidationInfo) -> Any:
        return parse(given, study_folder(info))

    return PlainValidator(validate)


def _dump_outcomes(outcomes: dict[str, Outcome]) -> dict[str, Any]:
    return {name: outcome.model_dump(mode="json") for name, outcome in outcomes.items()}


def _number_as_name(given: Any) -> Any:
    return str(given) if type(given) is int else given


Columns = Annotated[list[Annotated[str, BeforeValidator(_number_as_name)]], AS_LIST]
Outcomes = Annotated[
    dict[str, Outcome], _parsed_by(parse_outcomes), PlainSerializer(_dump_outcomes)
]
FeatureEntry = Annotated[Block | Step, _parsed_by(parse_feature), PlainSerializer(dump_feature)]
ComparatorEntry = Annotated[
    Comparator, _parsed_by(parse_comparator), PlainSerializer(lambda each: each.entry())
]
Model = Annotated[
    ModelEntry, _parsed_by(parse_model), PlainSerializer(lambda each: each.model_dump(mode="json"))
]
Models = Annotated[list[Model], AS_LIST]


class Study(ReadingOptions):
    """The keys about reading data are in `ReadingOptions`."""

    recipe: str | None = None
    predict_at: ScheduleEntry = Moment()
    lookback: Lookback = Lookback()
    cohort: CohortOptions = CohortOptions()
    outcomes: Outcomes = Field(default_factory=dict)
    predictors: Columns = Field(default_factory=list)
    trusted: Columns = Field(default_factory=list)
    features: Annotated[list[FeatureEntry], AS_LIST] | None = None
    models: Models = Field(default=["default", "logistic"], validate_default=True, min_length=1)
    comparators: Annotated[list[ComparatorEntry], AS_LIST] = Field(default_factory=list)
    validation: Validation = Validation()
    also_validate: Annotated[list[Validation], AS_LIST] = Field(default_factory=list)
    thresholds: Annotated[list[ThresholdRule], AS_LIST] = Field(
        default=["youden", "f1"], validate_default=True, min_length=1
    )
    explain: Explain = Explain()
    subgroups: Columns = Field(default_factory=list)
    seed: Annotated[StrictInt, Field(ge=0, lt=2**31 - 1000)] = 0

    _path: Path | None = PrivateAttr(None)
    _text: str = PrivateAttr("")

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def folder(self) -> Path | None:
        """Where its file lies; None for a study given in Python."""
        return self._path and self._path.parent

    @property
    def title(self) -> str:
        return self._path.stem if self._path else "study"

    @property
    def text(self) -> str:
        """As it was written."""
        return self._text

    @property
    def plugins(self) -> list[Plugin]:
        """The installed plug-ins that it names."""
        return [
            *SOURCES.plugins([self.source] if self.source and SOURCES.get(self.source) else []),
            *OUTCOMES.plugins(getattr(each, "kind", "") for each in self.outcomes.values()),
            *FEATURES.plugins(each.name for each in self.features or []),
            *MODELS.plugins(each.kind for each in self.models),
        ]

    @property
    def may_use_any_column(self) -> bool:
        return bool(self.derive or self.outcomes or self.cohort.conditions())

    @property
    def named_columns(self) -> set[str]:
        """The columns of cases that it names, as it spells them."""
        formulas = [*self.derive.values(), *self.cohort.conditions().values()]
        return set(self.predictors).union(
            *map(columns_in, formulas),
            *(outcome.columns() for outcome in self.outcomes.values()),
            filter(None, (getattr(each, "column", None) for each in self.comparators)),
        )

    @property
    def schedule(self) -> Schedule:
        """When it predicts: `predict_at`, with any settings that it has under `cohort`."""
        return self.predict_at.with_cohort(self.cohort)

    @model_validator(mode="after")
    def _check_schedule(self) -> Self:
        if self.predict_at.model_fields_set and self.schedule is not self.predict_at:
            raise ValueError(f"predict_at: the settings of `{self.schedule}` go under `cohort`.")
        return self

    @model_validator(mode="after")
    def _check_replayed_rules(self) -> Self:
        listed = any(isinstance(each, CriticalValues) for each in self.comparators)
        for rule in self.thresholds:
            if rule.replayed and not self.schedule.several_moments:
                raise ValueError(
                    f"thresholds: `{rule.rule}` replays results, so it needs `predict_at: lab_day` "
                    "with `cohort.lab_days.part_days` on."
                )
            if rule.rule == "workload" and not listed:
                raise ValueError("thresholds: `workload` needs the comparator critical_values.")
        return self

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for name in (*self.outcomes, *self.derive):
            refuse_pattern(name, "outcomes" if name in self.outcomes else "derive")
        models = [model.name for model in self.models]
        lists = {
            "models and comparators": models + [each.name for each in self.comparators],
            "features": [each.name for each in self.features or [] if isinstance(each, Step)],
            "thresholds": [rule.name for rule in self.thresholds],
        }
        for key, names in lists.items():
            if twice := next((name for name in names if names.count(name) > 1), None):
                fix = (
                    " Give a model a `name`, or a comparator a `label`." if "models" in key else ""
                )
                raise ValueError(f"{key}: '{twice}' is there twice.{fix}")
        for name in self.explain.permutation_models or []:
            if name not in models:
                hint = suggestion(name, models)
                raise ValueError(f"explain.permutation_models: no model '{name}'. {hint}")
        return self
