"""One card for each column, test, signal, drug and event: how it was read, and what it holds."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from periop.core.errors import count_of
from periop.core.problems import Problem, worst_first
from periop.dataset.examining import Examination
from periop.dataset.predictors import column_named
from periop.extract.columns import NAME
from periop.extract.layouts.wide import measured_columns
from periop.extract.parsing.inference import column_type
from periop.extract.parsing.times import to_local
from periop.extract.terms.meanings import meanings
from periop.extract.terms.terminology import terminology
from periop.review import charts
from periop.review.charts import Bars, Level, number
from periop.review.strips import Strip, Strips
from periop.review.tallies import MOST_NAMES, SUBJECT, Tallies, shown_columns
from periop.study.schema import Study

_MOST_LISTED = 8
_MOST_UNITS = 4
_MOST_GRADES = 7
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_KINDS = {"boolean": "yes or no", "measure": "number", "sex": "female or male", "asa": "class"}


@dataclass(frozen=True)
class Drawing:
    caption: str
    bars: Bars | None = None
    levels: list[Level] = field(default_factory=list)


@dataclass
class Card:
    name: str
    meaning: str
    role: str = ""  # what the study uses it for
    facts: list[tuple[str, str]] = field(default_factory=list)
    drawings: list[Drawing] = field(default_factory=list)
    # Each with the values that it rejected, and how often.
    problems: list[tuple[Problem, list[tuple[str, int]]]] = field(default_factory=list)
    strips: list[Strip] = field(default_factory=list)
    rows: int = 0
    anchor: str = ""

    @property
    def flag(self) -> str:
        """Its worst effect, since problems come worst first."""
        return self.problems[0][0].effect if self.problems else ""


class Cards:
    """Makes the cards of one extract."""

    def __init__(
        self, study: Study, found: Examination, tallies: Tallies, problems: Sequence[Problem]
    ) -> None:
        self._extract, self._quality = found.extract, found.quality
        self._parts = {
            name: frame.partition_by(SUBJECT, as_dict=True, include_key=False)
            for name, frame in tallies.frames()
            if name != "cases"
        }
        self._headers: dict[str, dict[str, list[str]]] = {}
        self._strips = Strips(tallies.cases)
        self._roles = _roles(study, shown_columns(found.extract, "cases"))
        self._problems: dict[tuple[str, str], list[Problem]] = defaultdict(list)
        for problem in problems:
            if problem.effect != "unread":
                self._problems[problem.table, problem.column].append(problem)
        self._rejected: dict[tuple[str, str, str], list[tuple[str, int]]] = defaultdict(list)
        for (table, column, issue, value), rows in sorted(
            found.quality.rejected.items(), key=lambda item: (-item[1], item[0])
        ):
            if found.extract.dated or not _DATE.match(value):
                self._rejected[table, column, issue].append((value, rows))
        self._units: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for (table, name, unit, _), rows in found.quality.measured.items():
            self._units[table, self._read_as(table, name)][unit or "none"] += rows

    def columns(self, table: str, headers: dict[str, str]) -> list[Card]:
        """In the file's order; then any that could not be read."""
        whole = table in ("cases", "patients")
        names = shown_columns(self._extract, table) if whole else []
        names += [name for name in meanings(table) if name in headers and not whole]
        names += [
            column
            for own, column in self._problems
            if own == table and column and (table not in NAME or column in meanings(table))
        ]
        return [self._column(table, name, headers.get(name)) for name in dict.fromkeys(names)]

    def names(self, table: str) -> list[Card]:
        """Those with a problem first, and then the commonest."""
        if table not in NAME:
            return []
        names = {
            key[2] for part in self._parts.values() for key in part if key[:2] == (table, "name")
        }
        troubled: dict[str, list[Problem]] = defaultdict(list)
        for (own, column), problems in self._problems.items():
            if own == table and column and column not in meanings(table):
                troubled[self._read_as(table, column)] += problems
        cards = [self._name(table, name, troubled[name]) for name in {*names, *troubled} if name]
        order = ["stops", "dropped", "missing"]
        cards.sort(key=lambda c: (order.index(c.flag) if c.flag in order else 3, -c.rows, c.name))
        return cards[:MOST_NAMES]

    def _read_as(self, table: str, name: str) -> str:
        if table not in NAME or (table, "name", name) in self._parts["numbers"]:
            return name
        return terminology(table, self._extract.options).canonical(name)

    def _column(self, table: str, name: str, header: str | None) -> Card:
        meaning, frame = meanings(table).get(name), getattr(self._extract, table, None)
        values = None if frame is None else frame.get_column(name, default=None)
        kind = meaning.kind if meaning else _kind_of(values)
        words = [meaning.label] if meaning else []
        card = Card(name, " · ".join([*words, _KINDS.get(kind, kind)]))
        card.role = self._roles.get(name, "") if table == "cases" else ""
        if header and header != name:
            card.facts.append(("In the file", header))
        if table == "cases" and (sql := self._extract.options.derive.get(name)):
            card.facts.append(("Derived as", sql))
        elif not header and values is not None:
            card.facts.append(("In the file", "absent; worked out by periop"))
        if meaning:
            card.facts += _unit_and_range(meaning.unit, meaning.range)
        if kind == "identifier" and values is not None:
            distinct = values.drop_nulls().unique().sort()
            ends = dict.fromkeys([*distinct.head(2), *distinct.tail(1)])
            card.facts.append(("Values", f"{len(distinct):,} different, such as {', '.join(ends)}"))
        else:
            caption = "hours from start" if kind == "time" else ""
            self._draw(card, (table, "column", name), caption)
        if kind == "time" and not self._extract.dated:
            card.facts.append(("Dates", "made up, so not shown"))
        elif values is not None and values.dtype == pl.Datetime and values.count():
            span = to_local(values.drop_nulls().sort()[[0, -1]], self._extract.options.timezone)
            card.facts.append(("Dates", " to ".join(span.dt.to_string("%Y-%m-%d"))))
        if values is not None and (blank := values.null_count()):
            share = f"{blank / len(values):.1%}"
            card.facts.append(("Missing", f"{blank:,} of {len(values):,} ({share})"))
            card.strips = self._strips.of(self._part("covered", (table, "column", name)))[1:]
        elif values is not None:
            card.facts.append(("Missing", "none"))
        self._add_problems(card, self._problems.get((table, name), []))
        return card

    def _name(self, table: str, name: str, problems: list[Problem]) -> Card:
        terms, subject = terminology(table, self._extract.options), (table, "name", name)
        term = terms.terms.get(name)
        card = Card(
            name,
            f"read as {terms.label(name)}" if term else "not in the terminology; used as it is",
        )
        if (given := self._part("given", subject)) is not None:
            card.facts.append(("In the file", _listed(Counter(dict(given.iter_rows())))))
        elif headers := self._wide_headers(table).get(name):
            card.facts.append(("In the file", "; ".join(headers)))
        if term:
            card.facts += _unit_and_range(term.unit, term.range)
        if term and term.highest:
            limits = (f"{number(most)} {unit}" for unit, most in term.highest.items())
            card.facts.append(("Plausible", "up to " + "; ".join(limits)))
        if units := self._units.get((table, name)):
            card.facts.append(("Units as given", _listed(units)))
        self._draw(card, subject, "")
        card.strips = self._strips.of(self._part("covered", subject))
        self._add_problems(card, problems)
        return card

    def _wide_headers(self, table: str) -> dict[str, list[str]]:
        """Where each test has a column of its own, the headers that were read as each."""
        if table not in self._headers:
            headers, self._headers[table] = self._extract.headers(table), defaultdict(list)
            for column in measured_columns(table, list(headers)):
                self._headers[table][self._read_as(table, column)].append(headers[column])
        return self._headers[table]

    def _part(self, name: str, subject: tuple[str, str, str]) -> pl.DataFrame | None:
        return self._parts[name].get(subject)

    def _draw(self, card: Card, subject: tuple[str, str, str], unit: str) -> None:
        if (numbers := self._part("numbers", subject)) is not None:
            ends = self._part("ends", subject)
            card.rows = int(numbers["rows"].sum())
            card.drawings = list(_numbers(numbers, numbers if ends is None else ends, unit))
        elif (hours := self._part("hours", subject)) is not None:
            card.rows, timed = int(hours["rows"].sum()), dict(hours.drop_nulls().iter_rows())
            card.drawings = [
                Drawing(f"{card.rows:,} times", charts.clock(timed) if timed else None)
            ]
        elif (levels := self._part("levels", subject)) is not None:
            counts = levels.sort("rows", "level", descending=[True, False]).rows()
            card.drawings = [Drawing("", levels=charts.levels(counts))]

    def _add_problems(self, card: Card, problems: list[Problem]) -> None:
        card.problems = [
            (each, self._rejected.get((each.table, each.column, each.issue), [])[:_MOST_LISTED])
            for each in worst_first(problems)
        ]


def _numbers(counts: pl.DataFrame, exact: pl.DataFrame, own_unit: str) -> Iterator[Drawing]:
    """One drawing for each unit. `exact` holds the lowest and highest values, unrounded."""
    parts = counts.filter(pl.col("value").is_finite()).sort("value").partition_by("unit")
    parts.sort(key=lambda part: (-part["rows"].sum(), part["unit"][0]))
    for part in parts[:_MOST_UNITS]:
        ends = exact.filter(unit=part["unit"][0])["value"].sort()
        values, rows = part["value"].to_numpy(), part["rows"].to_numpy()
        unit = part["unit"][0] or own_unit
        caption = count_of(int(rows.sum()), "value") + f" in {unit}" * bool(unit)
        if len(values) <= _MOST_GRADES:
            pairs = [(number(value), int(n)) for value, n in zip(values, rows, strict=True)]
            yield Drawing(caption, levels=charts.levels(pairs))
            continue
        [median] = charts.quantiles(values, rows, [0.5])
        low, high = (number(end) for end in (ends[0], ends[-1]))
        yield Drawing(
            f"{caption}: {low} to {high}, median {number(median)}", charts.histogram(values, rows)
        )
    if rest := parts[_MOST_UNITS:]:
        yield Drawing(f"Also in {', '.join(part['unit'][0] or 'no unit' for part in rest)}")


def _roles(study: Study, columns: list[str]) -> dict[str, str]:
    roles = dict.fromkeys(study.predictors, "predictor")
    for outcome in study.outcomes.values():
        roles |= dict.fromkeys(outcome.columns(), "outcome")
    return {column_named(name, study, columns): role for name, role in roles.items()}


def _kind_of(values: pl.Series | None) -> str:
    if values is None:
        return "not read"
    return column_type(values.dtype)


def _unit_and_range(unit: str | None, limits: tuple[float, float] | None) -> list[tuple[str, str]]:
    facts = [("Unit", unit)] if unit else []
    return facts + ([("Plausible", " to ".join(map(number, limits)))] if limits else [])


def _listed(counts: Counter[str]) -> str:
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0] or ""))
    if len(ranked) == 1:
        return (ranked[0][0] or "")[:80]
    shown = "; ".join(f"{(name or '')[:80]} ({rows:,})" for name, rows in ranked[:_MOST_LISTED])
    return shown + f"; and {len(ranked) - _MOST_LISTED:,} more" * (len(ranked) > _MOST_LISTED)
