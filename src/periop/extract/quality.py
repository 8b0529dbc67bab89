"""What was read, and every row that was dropped, blanked or doubted on the way."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from typing import Literal, SupportsInt

import polars as pl

from periop.core.problems import Problem, raise_all, worst_first

Action = Literal["unread", "dropped", "missing", "kept"]
Issue = tuple[str, str, str, Action]  # table, column, what is wrong, what was done

OUT_OF_RANGE = "outside the plausible range"
UNKNOWN_UNIT = "in a unit that cannot be converted"
NOT_A_NUMBER = "not a number"
NOT_A_TIME = "not a time"
MISSING_CODE = "a code for missing"
DATE_ONLY = "no time of day; known at the end of that day"
UNKNOWN_CASE = "not in cases"
UNKNOWN_PATIENT = "not in cases or patients"
DUPLICATE = "exact duplicate"
BLANK = "blank"
CENSORED = "censored; the bound is used"
UNREAD_COLUMN = "not one of this table's columns"

_FEWEST_TO_STOP = 2  # one wild result of a rare test says nothing about its unit
_FEWEST_IN_A_PILE = 3
_MOST_REJECTED = 20  # different values that are kept of each count


def _is_wholesale(rows: int, total: int) -> bool:
    """Most rows; or a tenth and more than a few, as when one part has another format."""
    return 2 * rows > total or (10 * rows > total and rows >= 10)


@dataclass
class Quality:
    """Counts that add up over shards. Only `rejected` and `stops` hold patients' values."""

    rows_read: Counter[str] = field(default_factory=Counter)
    issues: Counter[Issue] = field(default_factory=Counter)
    unmapped_rows: Counter[tuple[str, str]] = field(default_factory=Counter)
    # (table, test or signal, unit as given, "" or what is wrong): numeric values
    measured: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    # (table.column, whether its times carry offsets); noted only when no time zone is stated
    clocks: Counter[tuple[str, bool]] = field(default_factory=Counter)
    # (table, column, issue, the value as given): the commonest that were not used
    rejected: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    advice: dict[Issue, tuple[str, str]] = field(default_factory=dict)  # the fix and the setting
    # Issues that stop the job when they hit over half of this many rows, over all shards.
    among: Counter[Issue] = field(default_factory=Counter)
    # (table, test or signal, a usual code for missing, whether it is the code or only near it)
    piles: Counter[tuple[str, str, str, bool]] = field(default_factory=Counter)
    stops: list[Problem] = field(default_factory=list)

    def __add__(self, other: "Quality") -> "Quality":
        total = Quality()
        total.include(self)
        total.include(other)
        return total

    def include(self, other: "Quality") -> None:
        for name, part in vars(other).items():
            if name != "stops":
                getattr(self, name).update(part)
        self.stops += other.stops

    def to_json(self) -> str:
        parts = {name: list(part.items()) for name, part in vars(self).items() if name != "stops"}
        return json.dumps({**parts, "stops": [astuple(stop) for stop in self.stops]})

    @classmethod
    def from_json(cls, text: str) -> "Quality":
        parts = json.loads(text)
        quality = cls(stops=[Problem(*stop) for stop in parts.pop("stops")])
        for name, entries in parts.items():
            for key, value in entries:
                getattr(quality, name)[key if isinstance(key, str) else tuple(key)] = value
        return quality

    def count(
        self,
        table: str,
        column: str,
        issue: str,
        action: Action,
        rows: SupportsInt,
        *,
        values: pl.Series | None = None,
        fix: str = "",
        setting: str = "",
        among: SupportsInt = 0,
    ) -> None:
        """Record that some rows have an issue.

        Args:
            table: Whose rows they are.
            column: The column, test, signal or drug. It and `issue` appear in shared reports.
            issue: A few words on what is wrong, with no patient's value in them.
            action: What was done with the rows.
            rows: How many there are. None is no issue.
            values: Their values as given, for the private review page.
            fix: A sentence on how to correct the data.
            setting: A line for the study that would settle it.
            among: How many rows could have had the issue. If given, the job stops when most of
                them do. Every shard must then give it, also where no row has the issue.
        """
        key = table, column, issue, action
        if among:
            self.among[key] += int(among)
        if not rows:
            return
        self.issues[key] += int(rows)
        if fix or setting:
            self.advice[key] = fix, setting
        if values is not None:
            counts = values.cast(pl.String).drop_nulls().alias("value").value_counts()
            commonest = counts.sort("count", "value", descending=[True, False])
            for value, times in commonest.head(_MOST_REJECTED).iter_rows():
                self.rejected[table, column, issue, value[:80]] += times

    @property
    def unmapped(self) -> dict[str, dict[str, int]]:
        """Rows under each name that the terminology lacks, commonest first."""
        tables: dict[str, dict[str, int]] = {}
        for (table, name), rows in sorted(self.unmapped_rows.items(), key=lambda x: (-x[1], x[0])):
            tables.setdefault(table, {})[name] = rows
        return tables

    def frame(self) -> pl.DataFrame:
        """table, column, issue, action (unread, dropped, missing or kept), rows."""
        rows = [(*key, count) for key, count in self.issues.items()]
        units = Counter(key[:2] for key in self.measured if key[:2] in self.unmapped_rows)
        rows += [
            (table, name, f"one of several units, not converted: {unit or 'none'}", "kept", count)
            for (table, name, unit, _), count in self.measured.items()
            if units[table, name] > 1
        ]
        schema = dict.fromkeys(["table", "column", "issue", "action"], pl.String)
        return pl.DataFrame(sorted(rows), pl.Schema({**schema, "rows": pl.Int64}), orient="row")

    def problems(self) -> list[Problem]:
        """Everything that was found, worst first."""
        counted = [
            Problem(table, column, issue, rows, action, *self.advice.get(key, ()))
            for table, column, issue, action, rows in self.frame().iter_rows()
            for key in [(table, column, issue, action)]
        ]
        return worst_first([*self.stopping(), *counted])

    def stopping(self) -> list[Problem]:
        """What cannot be read, and counts that point to a wrong unit, key or clock."""
        found = (self._wrong_units(), self._wrong_columns(), self._piled(), self._mixed_clocks())
        return worst_first([*self.stops, *(problem for each in found for problem in each)])

    def enforce(self) -> None:
        raise_all(self.stopping())

    def _wrong_units(self) -> Iterator[Problem]:
        by_name: Counter[tuple[str, ...]] = Counter()
        by_unit: Counter[tuple[str, ...]] = Counter()
        for key, rows in self.measured.items():
            by_name[key[:2]] += rows
            by_unit[key[:3]] += rows
        for (table, name, unit, issue), rows in sorted(self.measured.items()):
            total = by_unit[table, name, unit] if issue == OUT_OF_RANGE else by_name[table, name]
            enough = rows >= min(_FEWEST_TO_STOP, self.rows_read[table])
            if not issue or 2 * rows <= total or not enough:
                continue
            given = f"in '{unit}'" if unit else "with no unit"
            if not unit:
                fix, setting = "Give their unit.", f"units: {{{name}: UNIT}}"
            else:
                is_range = issue == OUT_OF_RANGE
                entry = "range: [LOW, HIGH]" if is_range else f"convert: {{'{unit}': FACTOR}}"
                fix = "Correct their unit."
                setting = f"terminology: {{{table}: {{{name}: {{{entry}}}}}}}"
            what = f"{table}: {rows} of {total} {name} values {given} are {issue}."
            yield Problem(table, name, what, rows, fix=fix, setting=setting)

    def _wrong_columns(self) -> Iterator[Problem]:
        for key, rows in sorted(self.issues.items()):
            table, column, issue, _ = key
            total, setting = self.rows_read[table], ""
            if key in self.among and 2 * rows > self.among[key] and rows >= _FEWEST_TO_STOP:
                what = f"{rows} of {self.among[key]} values of '{column}' are {issue}."
                fix, setting = self.advice.get(key, ("", ""))
            elif issue in (UNKNOWN_CASE, UNKNOWN_PATIENT) and rows == total >= _FEWEST_TO_STOP:
                what = f"every {column} is {issue}."
                fix = "Export the identifiers the same way in each table."
            elif issue == NOT_A_TIME and table != "cases" and _is_wholesale(rows, total):
                what = f"{rows} of {total} values of '{column}' are not times."
                fix = "Write them like 2021-03-04 14:30."
            elif issue == BLANK and rows == total >= _FEWEST_TO_STOP:
                what, fix = f"'{column}' is blank in every row.", "Fill it in."
            else:
                continue
            yield Problem(table, column, f"{table}: {what}", rows, fix=fix, setting=setting)

    def _piled(self) -> Iterator[Problem]:
        for (table, name, code, is_code), rows in sorted(self.piles.items()):
            if (
                is_code
                and rows >= _FEWEST_IN_A_PILE
                and rows > self.piles[table, name, code, False]
            ):
                yield Problem(
                    table,
                    name,
                    f"{table}: {rows} {name} values are {code}, far from the rest, like a code "
                    "for missing.",
                    rows,
                    fix="Blank them.",
                    setting=f"missing: {{{name}: [{code}]}}  # or [], if they are real values",
                )

    def _mixed_clocks(self) -> Iterator[Problem]:
        zoned = sorted(column for column, offset in self.clocks if offset)
        local = sorted(column for column, offset in self.clocks if not offset)
        if zoned and local:
            table, _, column = local[0].partition(".")
            yield Problem(
                table,
                column,
                f"Times in {zoned[0]} carry a UTC offset, and times in {local[0]} do not.",
                self.clocks[local[0], False],
                fix="Write every time with its offset.",
                setting="timezone: America/Los_Angeles  # or wherever the clocks hang",
            )
