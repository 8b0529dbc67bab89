"""What was read, and every row that was dropped, blanked or doubted on the way."""

import json
from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Literal, SupportsInt

import polars as pl

from periop.errors import OR_IN_STUDY, InputError

Action = Literal["dropped", "missing", "kept"]

OUT_OF_RANGE = "outside the plausible range"
UNKNOWN_UNIT = "in a unit that cannot be converted"
NOT_A_NUMBER = "not a number"
NOT_A_TIME = "not a time"
UNKNOWN_CASE = "not in cases"
UNKNOWN_PATIENT = "not in cases or patients"
DUPLICATE = "exact duplicate"
BLANK = "blank"

_FEWEST_TO_STOP = 2  # one wild result of a rare test says nothing about its unit


@dataclass
class Quality:
    """Counts that add up over shards. It holds no identifier and no value."""

    rows_read: Counter[str] = field(default_factory=Counter)
    issues: Counter[tuple[str, str, str, Action]] = field(default_factory=Counter)
    unmapped_rows: Counter[tuple[str, str]] = field(default_factory=Counter)
    # (table, test or signal, unit as given, "" or what is wrong): numeric values
    measured: Counter[tuple[str, str, str, str]] = field(default_factory=Counter)
    # (table.column, whether its times carry offsets); noted only when no time zone is stated
    clocks: Counter[tuple[str, bool]] = field(default_factory=Counter)

    def __add__(self, other: "Quality") -> "Quality":
        total = Quality()
        for part in fields(self):
            for addend in (self, other):
                getattr(total, part.name).update(getattr(addend, part.name))
        return total

    def to_json(self) -> str:
        return json.dumps({name: list(counts.items()) for name, counts in vars(self).items()})

    @classmethod
    def from_json(cls, text: str) -> "Quality":
        quality = cls()
        for name, counts in json.loads(text).items():
            for key, rows in counts:
                getattr(quality, name)[key if isinstance(key, str) else tuple(key)] = rows
        return quality

    def count(self, table: str, column: str, issue: str, action: Action, rows: SupportsInt) -> None:
        if rows:
            self.issues[table, column, issue, action] += int(rows)

    @property
    def unmapped(self) -> dict[str, dict[str, int]]:
        """Rows under each name that the terminology lacks, commonest first."""
        tables: dict[str, dict[str, int]] = {}
        for (table, name), rows in sorted(self.unmapped_rows.items(), key=lambda x: (-x[1], x[0])):
            tables.setdefault(table, {})[name] = rows
        return tables

    def frame(self) -> pl.DataFrame:
        """table, column, issue, action (dropped, missing or kept), rows."""
        rows = [(*key, count) for key, count in self.issues.items()]
        units = Counter(key[:2] for key in self.measured if key[:2] in self.unmapped_rows)
        rows += [
            (table, name, f"one of several units, not converted: {unit or 'none'}", "kept", count)
            for (table, name, unit, _), count in self.measured.items()
            if units[table, name] > 1
        ]
        schema = dict.fromkeys(["table", "column", "issue", "action"], pl.String)
        return pl.DataFrame(sorted(rows), pl.Schema({**schema, "rows": pl.Int64}), orient="row")

    def problems(self) -> list[str]:
        """Where the counts point to a wrong unit, key or clock rather than to stray rows."""
        return [*self._wrong_units(), *self._wrong_columns(), *self._mixed_clocks()]

    def enforce(self) -> None:
        if problems := self.problems():
            raise InputError("\n".join(problems))

    def _wrong_units(self) -> list[str]:
        by_name: Counter[tuple[str, ...]] = Counter()
        by_unit: Counter[tuple[str, ...]] = Counter()
        for key, rows in self.measured.items():
            by_name[key[:2]] += rows
            by_unit[key[:3]] += rows
        problems = []
        for (table, name, unit, issue), rows in sorted(self.measured.items()):
            total = by_unit[table, name, unit] if issue == OUT_OF_RANGE else by_name[table, name]
            enough = rows >= min(_FEWEST_TO_STOP, self.rows_read[table])
            if not issue or 2 * rows <= total or not enough:
                continue
            given = f"in '{unit}'" if unit else "with no unit"
            term = f"terminology.{table}.{name}"
            settings = [] if unit else [f"state it as units: {{{name}: UNIT}}"]
            if issue == OUT_OF_RANGE:
                settings.append(f"set {term}.range if the values are right")
            elif unit:
                settings.append(f"give the factor under {term}.convert")
            in_data = "Correct their unit" if unit else "Give their unit"
            mend = f"{in_data}. {OR_IN_STUDY} {', or '.join(settings)}"
            problems.append(
                f"{table}: {rows} of {total} {name} values {given} are {issue}. {mend}."
            )
        return problems

    def _wrong_columns(self) -> list[str]:
        problems = []
        for (table, column, issue, _), rows in sorted(self.issues.items()):
            total = self.rows_read[table]
            if issue in (UNKNOWN_CASE, UNKNOWN_PATIENT) and rows == total >= _FEWEST_TO_STOP:
                problems.append(
                    f"{table}: every {column} is {issue}. Identifiers are text, so 007 is not 7: "
                    "export them the same way in each table."
                )
            elif issue == NOT_A_TIME and table != "cases" and 2 * rows > total:
                problems.append(
                    f"{table}: {rows} of {total} values of '{column}' are not times. "
                    "Write them like 2021-03-04 14:30."
                )
            elif issue == BLANK and rows == total >= _FEWEST_TO_STOP:
                problems.append(f"{table}: '{column}' is blank in every row. Fill it in.")
        return problems

    def _mixed_clocks(self) -> list[str]:
        zoned = sorted(column for column, offset in self.clocks if offset)
        local = sorted(column for column, offset in self.clocks if not offset)
        if not (zoned and local):
            return []
        return [
            f"Times in {zoned[0]} carry a UTC offset, and times in {local[0]} do not. Write "
            f"every time with its offset. {OR_IN_STUDY} say where the clocks hang, such as "
            "timezone: America/Los_Angeles."
        ]
