"""What a saved model says of itself. It holds no path and no patient's data."""

from datetime import date, timedelta
from typing import Any

from periop.core.errors import count_of
from periop.core.options import Duration, Options
from periop.features.plan import FeaturePlan
from periop.pipeline.derived import Derivations
from periop.pipeline.profile import Summary
from periop.pipeline.row_checks import InputChecks

SYNTHETIC_WARNING = "This model learned from SYNTHETIC data: its risks say nothing about patients."


class OutcomeCard(Options):
    """`thresholds` are risks by rule; the first one that was met flags a prediction."""

    definition: str
    prevalence: float
    thresholds: dict[str, float | None]
    risks: Summary  # of held-out rows, labeled or not
    alert_rate: float | None  # among the same rows
    held_out_patients: int
    performance: dict[str, float | None]  # on held-out rows, by metric
    auroc_error: float | None  # its standard error
    death_within: Duration | None = None  # the one outcome that a laboratory's feed can show

    @property
    def threshold(self) -> float | None:
        return next((value for value in self.thresholds.values() if value is not None), None)


class Manifest(Options):
    name: str
    model: str
    description: str
    periop_version: str
    synthetic: bool
    rows: int
    period: tuple[date, date] | None  # the first days of the first and last months of development
    outcomes: dict[str, OutcomeCard]
    reading: dict[str, Any]
    derive: Derivations
    cohort: dict[str, str]  # SQL conditions, by the words that warn of a row outside
    rewritten: tuple[str, ...] = ()  # format 1: columns changed in place by SQL that it lacks
    plan: FeaturePlan
    steps: dict[str, dict[str, Any]]
    profile: dict[str, Summary]  # by feature, most important first
    names: dict[str, dict[str, float]]  # by table: how common each name was, the commonest being 1
    input_checks: InputChecks
    recalibrated_from: str | None = None  # the version of the model that this one updates

    def outcome_in_words(self, name: str) -> str:
        """`death within 7 days` where the card says so, and otherwise the outcome's own name."""
        if (within := self.outcomes[name].death_within) is None:
            return name.replace("_", " ")
        if within % timedelta(days=1):
            return f"death within {within / timedelta(hours=1):g} h"
        return f"death within {count_of(within.days, 'day')}"
