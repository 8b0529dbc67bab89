"""How records become a model's inputs. Training, batch scoring and serving share this path."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import polars as pl
import yaml
from pydantic import PlainSerializer, PlainValidator

from periop.core.errors import InputError, suggestion
from periop.core.options import Options
from periop.core.problems import Problem, collected, raise_all
from periop.extract.columns import find_column
from periop.extract.records import Records
from periop.features.base import Block, Feature, Step
from periop.features.function import FunctionFeature
from periop.features.registry import default_blocks, dump_feature, parse_feature
from periop.features.wording import predictor_feature
from periop.task.cut import Known, Lookback
from periop.task.schedules.base import Schedule
from periop.task.schedules.moments import Moment
from periop.task.schedules.registry import ScheduleEntry

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_TIMED_TABLES = {"labs", "vitals", "drugs", "events"}
_SAMPLED_ROWS = 300


def _parse(entry: Any) -> Block | Step:
    return parse_feature(entry)


class FeaturePlan(Options):
    """What a saved model keeps of the study: it holds no SQL, no path and no patient's data."""

    schedule: ScheduleEntry = Moment()
    lookback: Lookback = Lookback()
    predictors: tuple[str, ...] = ()
    blocks: tuple[Annotated[Block, PlainValidator(_parse), PlainSerializer(dump_feature)], ...] = ()
    steps: tuple[Annotated[Step, PlainValidator(_parse), PlainSerializer(dump_feature)], ...] = ()

    @property
    def tables(self) -> set[str]:
        """The tables that must be there to predict, if only empty."""
        own = set(self.schedule.tables)
        return own.union(*(b.reads() for b in self.blocks), *(s.reads() for s in self.steps))

    @property
    def timed(self) -> bool:
        """Whether a row needs a moment to have features."""
        return not self.tables.isdisjoint(_TIMED_TABLES)

    @property
    def case_columns(self) -> set[str]:
        """Columns of cases that blocks draw on; without them some features are missing."""
        return set().union(*(block.case_columns() for block in self.blocks))

    @property
    def readable_columns(self) -> list[str]:
        """Every column of cases that can change a risk, besides periop's own."""
        optional = (block.optional_columns() for block in self.blocks)
        return [*self.predictors, *sorted(self.case_columns.union(*optional))]

    def features(self) -> list[Feature]:
        """Predictors first, in the order of the columns of `inputs`."""
        features = [predictor_feature(name) for name in self.predictors]
        for block, renamed in zip(self.blocks, self._renamed(), strict=True):
            features += [replace(f, name=renamed.get(f.name, f.name)) for f in block.features()]
        return features

    def rows(self, records: Records, every_moment: bool = False) -> pl.DataFrame:
        """The schedule's `rows` or `every_moment`, with columns spelled as the plan has them."""
        schedule = self.schedule
        if self.timed and records.cases is not None and records.cases.height:
            for anchor in schedule.time_columns:
                if anchor not in records.cases:
                    raise InputError(
                        f"cases has no `{anchor}` column, so nothing says which rows of "
                        f"{', '.join(sorted(self.tables & _TIMED_TABLES))} were known in time. Add "
                        "the column, map it under `columns`, or choose another `predict_at`."
                    )
        return self._respelled((schedule.every_moment if every_moment else schedule.rows)(records))

    def interim_rows(self, records: Records, rows: pl.DataFrame) -> pl.DataFrame | None:
        """The schedule's `interim_rows`, with columns spelled as the plan has them."""
        interim = self.schedule.interim_rows(records, rows)
        return None if interim is None else self._respelled(interim)

    def _respelled(self, rows: pl.DataFrame) -> pl.DataFrame:
        # New data may spell a column otherwise than the development data did.
        present = rows.columns
        absent = sorted({*self.predictors, *self.case_columns}.difference(present))
        found = {name: spelled for name in absent if (spelled := find_column(name, present))}
        return rows.hstack([rows[spelled].alias(name) for name, spelled in found.items()])

    def known(self, records: Records, rows: pl.DataFrame) -> Known:
        if rows["predicted_at"].has_nulls() and self.timed:
            case = rows.filter(pl.col("predicted_at").is_null())["case_id"][0]
            anchor = "` or `".join(self.schedule.time_columns)
            raise InputError(
                f"cases, case '{case}': `{anchor}` is empty or impossible, and the "
                "prediction is timed from it. Fill it in, or leave the case out."
            )
        return Known(records, rows, self.lookback, self.schedule)

    def inputs(self, known: Known) -> pl.DataFrame:
        columns = [_predictor(known.rows, name) for name in self.predictors]
        parts = [pl.DataFrame(columns)] if columns else []
        for block, renamed in zip(self.blocks, self._renamed(), strict=True):
            if block.columns:
                computed = block.compute(known)
                parts.append(computed.rename(renamed) if renamed else computed)
        # `hstack` would make a Python object of every column.
        return (
            pl.concat(parts, how="horizontal") if parts else pl.DataFrame(height=known.rows.height)
        )

    def collect(self, known: Known) -> dict[str, pl.DataFrame]:
        return {step.name: step.collect(known) for step in self.steps}

    def _renamed(self) -> list[dict[str, str]]:
        """For each block, new names for the columns that a predictor or an earlier block has."""
        taken, renamed = set(self.predictors), []
        for block in self.blocks:
            names = {}
            for name in taken.intersection(block.columns):
                names[name] = f"{block.name}_{name}"
                while names[name] in taken:
                    names[name] += "_"
            taken.update(block.columns, names.values())
            renamed.append(names)
        return renamed


def make_plan(
    extract: "Extract",
    schedule: Schedule,
    lookback: Lookback,
    predictors: Sequence[str],
    features: Sequence[Block | Step] | None,
) -> FeaturePlan:
    """Resolve a study's features against its extract. `features` is None for the default."""
    chosen = default_blocks(extract.tables, schedule) if features is None else features
    for part in chosen:
        if absent := [table for table in part.tables if table not in extract.tables]:
            raise InputError(
                f"features: `{part.name}` needs the table `{absent[0]}`, which the extract lacks."
            )
    resolved, problems = [], []
    for part in chosen:
        found: list[Problem] = []
        with collected(found):
            resolved.append(part.resolve(extract, schedule))
        problems += [_with_whole_line(problem, part, chosen) for problem in found]
    raise_all(problems)
    plan = FeaturePlan(
        schedule=schedule.resolve(extract),
        lookback=lookback,
        predictors=tuple(dict.fromkeys(predictors)),
        blocks=tuple(part for part in resolved if isinstance(part, Block) and part.columns),
        steps=tuple(part for part in resolved if isinstance(part, Step)),
    )
    blocks = [
        block.settled(plan.predictors, _samples(plan, extract))
        if isinstance(block, FunctionFeature)
        else block
        for block in plan.blocks
    ]
    return plan.model_copy(update={"blocks": tuple(blocks)})


def _samples(plan: FeaturePlan, extract: "Extract") -> Iterator[Known]:
    """Some rows of each shard, which show what a user's function returns."""
    for shard in extract.shards():
        rows = plan.rows(records := shard.load()[0])
        rows = rows.drop_nulls("predicted_at") if plan.timed else rows
        yield plan.known(records, rows.gather_every(rows.height // _SAMPLED_ROWS + 1))


def _with_whole_line(
    problem: Problem, part: Block | Step, chosen: Sequence[Block | Step]
) -> Problem:
    """A block's setting as the study's whole `features` line, which replaces the default list."""
    if not problem.setting.startswith(f"{part.name}: "):
        return problem
    line, mark, remark = problem.setting.partition("  # ")
    entries: list[Any] = []
    for each in chosen:
        settings = each.model_dump(mode="json", exclude_defaults=True)
        settings |= yaml.safe_load(line)[part.name] if each is part else {}
        entries.append({each.name: settings} if settings else each.name)
    listed = yaml.safe_dump(entries, default_flow_style=True, width=math.inf, sort_keys=False)
    return replace(problem, setting=f"features: {listed.strip()}{mark}{remark}")


def _predictor(rows: pl.DataFrame, name: str) -> pl.Series:
    if name == "died_in_hospital":
        raise InputError("predictors: `died_in_hospital` is never known at the moment. Remove it.")
    column = rows.get_column(name, default=None)
    if column is None:
        raise InputError(
            f"cases has no column '{name}', which is a predictor. {suggestion(name, rows.columns)}"
        )
    return column
