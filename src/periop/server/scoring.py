"""A served model: raw tables in, explained risks out, by the path that `periop predict` takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC
from functools import cached_property
from typing import Any

import polars as pl

from periop.core.errors import InputError, suggestion
from periop.extract.cleaning.whole_tables import is_layout
from periop.extract.columns import CANONICAL, canonical_names, find_column, loose
from periop.extract.options import ReadingOptions
from periop.extract.parsing.values import to_identifier
from periop.extract.quality import DUPLICATE, UNKNOWN_PATIENT, Quality
from periop.extract.reading import read_records
from periop.pipeline.model import Model
from periop.task.arrays import positions

MOST_ROWS = 1000  # predicted in one request
MOST_ROWS_SAMPLED = 20  # by a model whose factors take many predictions each
LAB_DAY_COLUMNS = {"age", "sex", "day", "results", "location", "department"}  # need no case

_ACTIONS = {"dropped": "left out", "missing": "taken as missing"}

Answer = dict[str, Any]


class NotGiven(InputError):
    """The request lacks a table or a column that this model needs."""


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
    def canonical_reading(self) -> ReadingOptions:
        """For tables made from messages, which owe nothing to the layout of the study's files."""
        return self.reading.for_messages()

    @cached_property
    def tables(self) -> set[str]:
        return self.model.manifest.plan.tables

    @property
    def by_lab_day(self) -> bool:
        return self.model.manifest.plan.schedule.follows_results

    @property
    def lab_places(self) -> list[str]:
        """Which of a result's location and department the model uses."""
        profile = self.model.manifest.profile
        return [name for name in ("location", "department") if f"lab_{name}" in profile]

    def score(
        self, frames: Mapping[str, pl.DataFrame], reading: ReadingOptions, latest: bool = False
    ) -> list[Answer]:
        """`latest` keeps only each patient's last moment."""
        model, plan = self.model, self.model.manifest.plan
        try:
            model.check_tables(frames)
        except InputError as error:
            raise NotGiven(str(error)) from None
        used = {name: frames[name] for name in {*self.tables, "cases", "patients"} & set(frames)}
        if "cases" in used:
            used["cases"], sent_ids = self._needed(used["cases"], reading)
        records, quality = read_records(used, reading)
        quality.enforce()
        rows = plan.rows(records)
        if not self.by_lab_day and rows.height > 1:  # callers may go by position
            rows = rows[positions(sent_ids.unique(maintain_order=True), rows["case_id"])]
        if self.by_lab_day:
            rows = rows.filter(pl.col("results") > 0)
        if latest:
            rows = rows.filter(
                pl.col("predicted_at") == pl.col("predicted_at").max().over("patient_id")
            )
        if rows.is_empty():
            return []
        if rows.height > (most := MOST_ROWS if model.fitted.exact else MOST_ROWS_SAMPLED):
            raise InputError(
                f"The request has {rows.height:,} cases or moments, and the limit is {most:,}. "
                "Send fewer, or use `periop predict`."
            )
        rows = self._with_predictors(rows, quality)
        notes = self._notes(quality, rows)
        answers = self.answers(rows, model.inputs(records, rows))
        on_utc = reading.timezone or any(offset for _, offset in quality.clocks)
        for answer in answers:
            answer["warnings"] += notes
            if on_utc and answer["predicted_at"]:
                answer["predicted_at"] = answer["predicted_at"].replace(tzinfo=UTC)
        return answers

    def answers(
        self, rows: pl.DataFrame, inputs: pl.DataFrame, only: str | None = None
    ) -> list[Answer]:
        """One for each row and outcome, or for the outcome `only`."""
        manifest = self.model.manifest
        scored = self.model.score(rows, inputs, explain=True).to_dicts()
        moments = rows["predicted_at"].to_list()
        return [
            each
            | {
                "predicted_at": moments[index % len(moments)],
                "warnings": each["warnings"].split("; ") if each["warnings"] else [],
                "threshold": manifest.outcomes[each["outcome"]].threshold,
                "average_risk": manifest.outcomes[each["outcome"]].prevalence,
                "model": self.name,
                "model_version": self.model.version,
                "synthetic_model": manifest.synthetic,
            }
            for index, each in enumerate(scored)
            if only in (None, each["outcome"])
        ]

    def _needed(
        self, cases: pl.DataFrame, reading: ReadingOptions
    ) -> tuple[pl.DataFrame, pl.Series]:
        """Without other columns, which could only be refused; and the identifiers, as sent."""
        renames = reading.renames("cases")
        names = canonical_names("cases", cases.columns, renames, "cases", new_data=True)
        paired = [each for each in reading.headers("cases").values() if isinstance(each, tuple)]
        readable = self._readable.union(loose(header) for pair in paired for header in pair)
        needed = [old for old, new in names.items() if loose(new) in readable or is_layout(new)]
        given = next((cases[old] for old, new in names.items() if new == "case_id"), None)
        ids = pl.Series(range(1, cases.height + 1)) if given is None else given
        return cases[:, needed or cases.columns], to_identifier(ids)

    @cached_property
    def _readable(self) -> set[str]:
        return {*CANONICAL["cases"], *map(loose, self.model.manifest.plan.readable_columns)}

    def _with_predictors(self, rows: pl.DataFrame, quality: Quality) -> pl.DataFrame:
        """A predictor must be there, and must be readable or null: a slip is not an unknown."""
        predictors, columns = self.model.manifest.plan.predictors, rows.columns
        found = {name: find_column(name, columns) for name in predictors}
        if absent := [name for name, column in found.items() if column is None]:
            raise NotGiven(
                f"cases has no column '{absent[0]}', which the model needs. Give it, as null if it "
                "is unknown." + (f" Also absent: {', '.join(absent[1:])}." if absent[1:] else "")
            )
        for table, column, issue, action in quality.issues:
            if table == "cases" and action == "missing" and column in found.values():
                raise InputError(
                    f"cases, column '{column}': a value is {issue}. Correct it, or give null."
                )
        renamed = {str(column): name for name, column in found.items() if column != name}
        return rows.rename(renamed) if renamed else rows

    def _notes(self, quality: Quality, rows: pl.DataFrame) -> list[str]:
        """What was set aside in the request as a whole."""
        manifest = self.model.manifest
        notes = [
            f"{table}, {column}: not read ({issue})"
            if action == "unread"
            else f"{table}, {column}: {count:,} {_ACTIONS[action]} ({issue})"
            for (table, column, issue, action), count in quality.issues.items()
            if action != "kept" and issue != DUPLICATE
        ]
        notes += [
            f"{table}: {count:,} {'rows are' if count > 1 else 'row is'} {issue}, by {column}"
            for (table, column, issue, action), count in quality.issues.items()
            if action == "kept" and issue == UNKNOWN_PATIENT
        ]
        for table, names in quality.unmapped.items():
            if new := [name for name in names if name not in manifest.names.get(table, names)]:
                notes.append(f"{table}: names that the model does not know: {', '.join(new[:10])}")
        if absent := sorted(self._case_columns - set(rows.columns)):
            notes.append(f"cases has no {', '.join(absent)}: features that need it are missing")
        return notes

    @cached_property
    def _case_columns(self) -> set[str]:
        return self.model.manifest.plan.case_columns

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
