"""Try each entry of a study by itself, so that one attempt finds all that is wrong with it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from periop.core.problems import Problem, collected, raise_all, worst_first
from periop.extract.quality import Quality
from periop.extract.records import Records
from periop.extract.sharding.shards import Shard
from periop.features.base import Block, Step
from periop.features.plan import FeaturePlan
from periop.features.registry import default_blocks
from periop.scores.base import Comparator
from periop.study.schema import Study
from periop.task.cohort import CohortOptions, select
from periop.task.outcomes.base import Outcome
from periop.task.outcomes.composite import AnyOutcome

StudyEntry = tuple[str, str]  # a key of the study and an item there, such as ("outcomes", "aki")
MOMENT: StudyEntry = ("predict_at", "")
_FIRST_CASE: StudyEntry = ("cohort", "first_case")


@dataclass
class Failures:
    """What stopped each entry. One with no problem of its own waits for another to be fixed."""

    by_entry: dict[StudyEntry, list[Problem]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.by_entry)

    def __contains__(self, entry: StudyEntry) -> bool:
        return entry in self.by_entry

    @contextmanager
    def of(self, key: str, name: str = "") -> Iterator[None]:
        """Record whatever stops the block under this entry, and go on."""
        problems: list[Problem] = []
        with collected(problems):
            yield
        if problems:
            self.by_entry.setdefault((key, name), []).extend(problems)

    def include(self, other: "Failures") -> None:
        """Add another shard's. It words the same problem with its own examples and counts."""
        for entry, problems in other.by_entry.items():
            own = self.by_entry.setdefault(entry, [])
            seen = {(each.table, each.column, each.setting) for each in own}
            own += [p for p in problems if (p.table, p.column, p.setting) not in seen]

    def problems(self) -> list[Problem]:
        """Each once, however many entries it stopped."""
        found: dict[Problem, Problem] = {}
        for (key, name), problems in self.by_entry.items():
            lead = f"outcomes.{name}: " * (key == "outcomes")
            for problem in problems:
                found.setdefault(problem, replace(problem, issue=lead + problem.issue))
        return worst_first(found.values())

    def stop(self, *others: Problem) -> None:
        """Raise them all, with `others`, if there are any."""
        raise_all([*others, *self.problems()])

    def excuse(self, columns: Collection[str]) -> None:
        """Let the entries wait that complain of these columns, which could not be read."""
        if columns:
            names = "|".join(map(re.escape, columns))
            # Not where the name is only offered: "Did you mean 'start'?"
            quoted = re.compile(rf"(?<!mean )['\"`](?:{names})['\"`]", re.IGNORECASE)
            for problems in self.by_entry.values():
                problems[:] = [each for each in problems if not quoted.search(each.issue)]

    def waiting(self) -> list[str]:
        """The entries that could not be tried, as a study names them."""
        return [
            f"{key}: {name}" if name else key
            for (key, name), problems in self.by_entry.items()
            if not problems and key != "tables"
        ]

    def lost_tables(self) -> set[str]:
        return {name for key, name in self.by_entry if key == "tables"}

    def sound_cohort(self, cohort: CohortOptions) -> CohortOptions:
        where = {k: sql for k, sql in cohort.conditions().items() if ("cohort", k) not in self}
        first_case = None if _FIRST_CASE in self else cohort.first_case
        return cohort.model_copy(update={"where": where, "first_case": first_case})

    def sound_entries(self, study: Study, tables: Collection[str]) -> Study:
        """The study without its failed entries. Those that rest on them are marked to wait."""
        lost = self.lost_tables()

        def sound(key: str, name: str, waits: object) -> bool:
            if waits:
                self.by_entry[key, name] = []  # what it says now may be a mere consequence
            return (key, name) not in self

        outcomes = dict(study.outcomes)
        for _ in study.outcomes:  # a composite may include another
            outcomes = {
                name: each
                for name, each in outcomes.items()
                if sound("outcomes", name, lost & each.reads() or _lacks(each, outcomes))
            }
        features = [
            entry
            for entry in chosen_features(study, tables)
            if sound("features", entry.name, lost & entry.reads() or MOMENT in self)
        ]
        comparators = [
            each
            for each in study.comparators
            if sound("comparators", each.name, lost & each.reads())
        ]
        changes = {
            "outcomes": outcomes,
            "features": features,
            "comparators": comparators,
            "predictors": [name for name in study.predictors if ("predictors", name) not in self],
            "cohort": self.sound_cohort(study.cohort),
        }
        return study.model_copy(update=changes)


def _lacks(outcome: Outcome, others: Mapping[str, Outcome]) -> bool:
    return isinstance(outcome, AnyOutcome) and not others.keys() >= set(outcome.of)


def chosen_features(study: Study, tables: Collection[str]) -> Sequence[Block | Step]:
    return default_blocks(tables, study.schedule) if study.features is None else study.features


def readable_tables(shard: Shard, failures: Failures) -> tuple[Records, Quality]:
    """As `Shard.load`, without the tables that cannot be cleaned."""
    records, quality = shard.load(())
    for table in shard.parts:
        with failures.of("tables", table):
            own, found = shard.load([table])
            records = replace(records, **{table: getattr(own, table)})
            quality.include(found)
    return records, quality


def try_entries(
    records: Records,
    failures: Failures,
    plan: FeaturePlan,
    cohort: CohortOptions,
    outcomes: Mapping[str, Outcome],
    comparators: Sequence[Comparator],
) -> None:
    """Add to `failures` each entry that cannot be worked out for these records."""
    lost, schedule = failures.lost_tables(), plan.schedule
    with failures.of(*MOMENT):
        rows = plan.rows(records)
        for label, condition in cohort.conditions().items():
            with failures.of("cohort", label):
                select(
                    rows, CohortOptions(where=condition, skip_absent=cohort.skip_absent), schedule
                )
        with failures.of(*_FIRST_CASE):
            select(rows, CohortOptions(first_case=cohort.first_case), schedule)
        rows, _ = select(rows, failures.sound_cohort(cohort), schedule, timed=plan.timed)
        known = plan.known(records, rows)
        for name in plan.predictors:
            with failures.of("predictors", name):
                FeaturePlan(predictors=(name,)).inputs(known)
        features: list[Block | Step] = [*plan.blocks, *plan.steps]
        for entry in features:
            if lost.isdisjoint(entry.reads()):
                with failures.of("features", entry.name):
                    entry.compute(known) if isinstance(entry, Block) else entry.collect(known)
        for comparator in comparators:
            if lost.isdisjoint(comparator.reads()):
                with failures.of("comparators", comparator.name):
                    comparator.score(known, rows)
        for name, outcome in outcomes.items():
            if lost.isdisjoint(outcome.reads()) and not isinstance(outcome, AnyOutcome):
                with failures.of("outcomes", name):
                    outcome.label(rows, records)
