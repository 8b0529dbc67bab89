"""A served model: raw tables in, explained risks out, by the path that `periop predict` takes."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from typing import Any

import polars as pl

from periop.core.errors import InputError, suggestion
from periop.extract.options import ReadingOptions
from periop.pipeline.derived import Deriver
from periop.pipeline.model import Model
from periop.pipeline.scoring import score_tables
from periop.task.schedules.base import Schedule

MOST_ROWS = 1000  # predicted in one request
MOST_ROWS_SAMPLED = 20  # by a model whose factors take many predictions each

Answer = dict[str, Any]
Stated = Mapping[str, Collection[str]]  # the columns that a caller says are `raw` or `ready_made`


@dataclass(frozen=True)
class Scorer:
    name: str
    model: Model
    timezone: str | None = None  # in place of the model's own

    @cached_property
    def reading(self) -> ReadingOptions:
        own = self.model.reading
        return own.model_copy(update={"timezone": self.timezone or own.timezone})

    @cached_property
    def message_reading(self) -> ReadingOptions:
        """For tables made from messages, which owe nothing to the layout of the study's files."""
        return self.reading.for_messages()

    @cached_property
    def tables(self) -> set[str]:
        return self.model.manifest.plan.tables

    @property
    def schedule(self) -> Schedule:
        return self.model.manifest.plan.schedule

    @property
    def lab_places(self) -> list[str]:
        """Which of a result's location and department the model uses."""
        profile = self.model.manifest.profile
        return [name for name in ("location", "department") if f"lab_{name}" in profile]

    def score(
        self,
        frames: Mapping[str, pl.DataFrame],
        stated: Stated | None = None,
        *,
        from_messages: bool = False,
        choose: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
        live: bool = False,
    ) -> list[Answer]:
        """An answer for each chosen row and outcome. See `score_tables` for `choose` and `live`."""
        model, manifest = self.model, self.model.manifest
        reading = self.message_reading if from_messages else self.reading
        said = stated or {}
        deriver = Deriver(
            manifest.derive,
            said.get("raw", ()),
            said.get("ready_made", ()),
            from_messages,
            said.get("uploaded", ()),
        )
        chosen = choose if live else lambda rows: self._within_limit(choose(rows))
        if not (scored := score_tables(model, frames, reading, deriver, chosen, live=live)):
            return []
        on_utc = not live and (reading.timezone or any(each for _, each in scored.quality.clocks))
        answers = scored.predictions.to_dicts()
        for each in answers:
            card, moment = manifest.outcomes[each["outcome"]], each["predicted_at"]
            each |= {
                "predicted_at": moment.replace(tzinfo=UTC) if on_utc and moment else moment,
                "warnings": each["warnings"].split("; ") if each["warnings"] else [],
                "threshold": card.threshold,
                "average_risk": card.prevalence,
                "model": self.name,
                "model_version": model.version,
                "synthetic_model": manifest.synthetic,
            }
        return answers

    def _within_limit(self, rows: pl.DataFrame) -> pl.DataFrame:
        if rows.height > (most := MOST_ROWS if self.model.fitted.exact else MOST_ROWS_SAMPLED):
            raise InputError(
                f"The request has {rows.height:,} cases or moments, and the limit is {most:,}. "
                "Send fewer, or use `periop predict`."
            )
        return rows

    def card(self) -> dict[str, Any]:
        """What a client needs to know of the model, and what the risk page is made from."""
        manifest, plan = self.model.manifest, self.model.manifest.plan
        return {
            "name": self.name,
            "version": self.model.version,
            "synthetic": manifest.synthetic,
            "description": manifest.description,
            "rows": manifest.rows,
            "period": manifest.period,
            "predict_at": str(plan.schedule),
            "part_days": plan.schedule.several_moments,
            "per_case": plan.schedule.per_case,
            "cohort": list(manifest.cohort.values()),
            "tables": sorted(self.tables),
            "outcomes": [
                {"name": name, "label": manifest.outcome_in_words(name)}
                | {"threshold": card.threshold}
                | card.model_dump(include={"definition", "prevalence", "performance"})
                for name, card in manifest.outcomes.items()
            ],
        }


def choose(scorers: list[Scorer], name: str | None) -> list[Scorer]:
    chosen = [scorer for scorer in scorers if name in (None, scorer.name)]
    if not chosen:
        hint = suggestion(str(name)[:100], [scorer.name for scorer in scorers])
        raise InputError(f"model: no model of that name is served. {hint}")
    return chosen
