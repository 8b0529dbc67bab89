"""How rows are held out, where alerts are drawn and what is explained."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, StrictInt, model_validator

from periop.core.errors import suggestion
from periop.core.options import Options, named_entry

Share = Annotated[float, Field(gt=0, lt=1)]

_WAYS = ("folds", "test", "test_fraction", "test_after", "test_latest", "leave_out")
_BEST_POINTS = ("youden", "f1", "replay", "workload")
_TARGETS = ("sensitivity", "specificity", "precision", "alert_rate", "calls_a_day", "caught")
_REPLAYED = ("replay", "workload", "calls_a_day", "caught")
_RULE_NAMES = {
    "youden": "Youden's index", "f1": "best F1", "flagged": "as flagged",
    "replay": "replay of results", "workload": "the list's workload",
}  # fmt: skip


class Validation(Options):
    """One way to hold rows out; with none given, five folds."""

    folds: Annotated[StrictInt, Field(ge=2, le=100)] | None = None
    repeats: Annotated[StrictInt, Field(ge=1, le=100)] | None = None
    test: str | None = None
    test_fraction: Share | None = None
    test_after: Annotated[date, Field(ge=date(1850, 1, 1), le=date(2400, 1, 1))] | None = None
    test_latest: Share | None = None
    leave_out: str | None = None

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        chosen = [way for way in _WAYS if getattr(self, way) is not None]
        if len(chosen) > 1:
            raise ValueError(
                f"give one of {' and '.join(chosen)}; further splits go under `also_validate`"
            )
        if self.repeats and chosen not in ([], ["folds"]):
            raise ValueError("`repeats` goes with `folds` only")
        return self


class ThresholdRule(Options):
    """Written as `youden`, `f1`, or a target such as `{sensitivity: 0.8}`."""

    rule: str
    target: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_entry(cls, given: Any) -> Any:
        if isinstance(given, dict) and "rule" in given:
            return given
        rule, target = named_entry(given)
        if rule not in _BEST_POINTS + _TARGETS:
            raise ValueError(f"unknown rule '{rule}'. {suggestion(rule, _BEST_POINTS + _TARGETS)}")
        if (target != {}) != (rule in _TARGETS):
            raise ValueError(
                f"write {{{rule}: 0.8}}" if rule in _TARGETS else f"write {rule} alone"
            )
        return {"rule": rule, "target": None if target == {} else target}

    @model_validator(mode="after")
    def _check_share(self) -> Self:
        if self.rule != "calls_a_day" and (self.target or 0) >= 1:
            raise ValueError(f"the target of {self.rule} must be less than 1, such as 0.8")
        return self

    @property
    def replayed(self) -> bool:
        """Whether it counts the calls of a live feed, where the others count rows."""
        return self.rule in _REPLAYED

    @classmethod
    def from_name(cls, name: str) -> Self:
        rule, _, target = name.rpartition("_")
        return cls(rule=rule, target=float(target)) if rule else cls(rule=name)

    @property
    def name(self) -> str:
        return self.rule if self.target is None else f"{self.rule}_{self.target:g}"


class Explain(Options):
    """SHAP of the saved model always runs; the rest costs time and is asked for."""

    rows: Annotated[StrictInt, Field(ge=20, le=100_000)] = 1000
    permutation: Literal["auroc", "auprc", "brier", "log_loss", "f1"] | None = None
    permutation_models: list[str] | None = None
    refit_without_top: Annotated[StrictInt, Field(ge=0, le=100)] = 0


def rule_name(rule: str) -> str:
    """In words, from `ThresholdRule.name`; `flagged` is the rule of a 0/1 comparator."""
    if rule in _RULE_NAMES:
        return _RULE_NAMES[rule]
    name, _, target = rule.rpartition("_")
    if name == "calls_a_day":
        return f"a limit of {target} calls a day"
    return f"{name.replace('_', ' ')} {100 * float(target):g}%"
