"""The known doses of each row as boluses and stretches of infusion, in any unit."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator

from periop.core.options import Duration, Options
from periop.core.problems import Problem
from periop.extract.parsing.values import levels_of
from periop.extract.records import LONGEST_ANESTHETIC
from periop.extract.terms.dose_units import conversion, parse_concentration, parse_unit
from periop.task.arrays import MINUTE, NEVER, floats, microseconds, positions
from periop.task.cut import Known

_WEIGHT_KG = (0.2, 650)
_ONE_MINUTE, _MINUTES_A_DAY = timedelta(minutes=1), 1440


def _checked_concentration(text: str) -> str:
    parse_concentration(text)
    return text


class DoseRules(Options):
    """How doses are read: the settings of the block `drugs` that need no list of drugs.

    Attributes:
        weight: The column of cases, in kg.
        concentrations: By drug, the strength that turns a volume into an amount.
        unconverted: Drugs whose doses in a unit that does not convert leave a case's features
            missing. For any other drug such a dose stops the job.
        totals_from: Whether totals and peaks count from `start` or from the `first` entry.
        longest_gap: How long a rate runs without a new entry or a `stop`.
        runs_until_end: Whether a rate set during an anesthetic is exempt from `longest_gap`.
    """

    weight: str | None = "weight"
    concentrations: dict[str, Annotated[str, AfterValidator(_checked_concentration)]] = {}  # noqa: RUF012
    unconverted: tuple[str, ...] = ()
    totals_from: Literal["start", "first"] | None = None
    longest_gap: Duration | None = None
    runs_until_end: bool | None = None


def inconvertible(drug: str, given: str | None, wanted: str, rows: int = 0) -> Problem:
    """The problem of doses that have no unit, or one that does not lead to `wanted`."""
    if not given:
        issue, fix = f"drugs: some doses of {drug} have no `unit`.", "Fill it in."
    else:
        issue = f"drugs: {drug} in '{given}' cannot be converted to {wanted}."
        fix = "Correct the `unit`."
    return Problem("drugs", drug, issue, rows, fix=fix)


class Doses:
    """A rate runs until its `stop`, the drug's next rate, the case's end or the moment, or lapses.

    Fluids that share a name, such as saline and Ringer's, run in lines of their own.
    Methods take {drug: unit} and give (drugs, rows). A result is NaN where it needs a dose that is
    unknown or a weight that is missing, and 0 where nothing was given. Doses that cannot be
    converted are NaN too, and are added to `problems` unless the rules expect them.
    """

    def __init__(self, known: Known, rules: DoseRules) -> None:
        table, self._rules = known.long("drugs"), rules
        self.problems: list[Problem] = []
        self._height = known.rows.height
        self._drugs = sorted(levels_of(table["drug"]))
        named_units = sorted(levels_of(table["unit"]))
        self._units = [*named_units, None]
        drug = positions(table["drug"], self._drugs).astype(int)
        unit = positions(table["unit"], named_units) % len(self._units)
        line = positions(table["given_as"], levels_of(table["given_as"]).sort())
        row, dose = table["row"].to_numpy().astype(int), floats(table["dose"])
        times, stops = microseconds(table["time"]), microseconds(table["stop"])
        lasting = table["lasting"].to_numpy()

        # Of two rates charted at one time the later row runs on, unless it ends as it begins.
        # Amounts go by size, so that the order of the rows cannot change a sum's last digit.
        last = np.where(lasting, stops != times, dose)
        order = np.lexsort((np.where(lasting, 0, unit), last, times, line, lasting, drug, row))
        self._row, self._drug, self._line = row[order], drug[order], line[order]
        self._dose, self._lasting = dose[order], lasting[order]
        self._pairs, self._pair = np.unique(
            self._drug * len(self._units) + unit[order], return_inverse=True
        )
        moments, stops = known.moments[self._row], stops[order]
        self._begins = (times[order] - moments) / MINUTE
        self._stops = np.where(stops == NEVER, np.nan, (stops - moments) / MINUTE)
        # A date alone stands as the last microsecond of its day.
        self._ends, lapsed = self._run_out(known, stops % 1_000_000 == 999_999)

        # Before `start` and at it, nothing has been given since: all that is known counts.
        start = known.minutes("start")[self._row]
        self._since = np.where((rules.totals_from == "start") & (start < 0), start, -np.inf)
        self._infused = self._lasting & (self._ends > np.maximum(self._begins, self._since))
        self.lapsed = int((lapsed & self._infused).sum())

        kilograms = known.numbers(rules.weight)
        usable = (kilograms >= _WEIGHT_KG[0]) & (kilograms <= _WEIGHT_KG[1])
        self.weight = np.where(usable, kilograms, np.nan)

    def _run_out(self, known: Known, dated_stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """When each rate ends, infinite if it still runs; and which ones lapse."""
        begins, stated = self._begins, ~np.isnan(self._stops)
        start, end = (known.minutes(name)[self._row] for name in ("start", "end"))
        ends = np.where(begins <= end, end, np.inf)
        ends = np.where(stated & ~dated_stop, self._stops, np.fmin(ends, self._stops))
        ends[ends >= 0] = np.inf  # charted up to the moment, it still runs at the moment
        lines = [self._row, self._drug, self._line]
        replaced = np.flatnonzero((np.diff(lines) == 0).all(axis=0))
        ends[replaced] = np.minimum(ends[replaced], begins[replaced + 1])
        if self._rules.longest_gap is None:
            return ends, np.zeros(len(ends), bool)
        # A stop that was charted says how long it ran, however late it comes.
        stated[replaced] |= self._dose[replaced + 1] == 0
        lapses = begins + self._rules.longest_gap / _ONE_MINUTE
        if self._rules.runs_until_end:
            brief = np.nan_to_num(end) - start < LONGEST_ANESTHETIC / _ONE_MINUTE
            stated |= brief & (begins <= np.nan_to_num(end)) & (lapses >= start)
        lapsed = ~stated & (lapses < np.minimum(ends, 0)) & (self._dose > 0)  # unknown stays so
        return np.where(lapsed, lapses, ends), lapsed

    def any_of(self, drugs: Collection[str], *, others: bool = False) -> np.ndarray:
        """Which rows have a known entry for one of these drugs, or for any but these."""
        return self._rows_with(self._are(drugs) != others)

    def measured(self, loss: str) -> np.ndarray:
        """Which rows have an entry for it in the time that totals cover."""
        latest = np.where(self._lasting, self._ends, np.fmax(self._begins, self._stops))
        return self._rows_with(self._are([loss]) & (latest >= self._since))

    def excessive(self, daily: Mapping[str, float]) -> np.ndarray:
        """Where a fluid or loss adds up to more mL than this for each day, and at least for one."""
        days = np.ones(self._height)
        np.maximum.at(days, self._row, -np.maximum(self._begins, self._since) / _MINUTES_A_DAY)
        volumes = self.totals(dict.fromkeys(daily, "mL"), strict=False)
        return volumes > np.array(list(daily.values()))[:, None] * days

    def _are(self, drugs: Collection[str]) -> np.ndarray:
        return np.array([drug in drugs for drug in self._drugs], bool)[self._drug]

    def _rows_with(self, entries: np.ndarray) -> np.ndarray:
        return np.bincount(self._row[entries], minlength=self._height) > 0

    def totals(
        self, units: Mapping[str, str], *, boluses_only: bool = False, strict: bool = True
    ) -> np.ndarray:
        """Without `strict`, a unit that cannot be converted is no problem."""
        begins, since, stops = self._begins, self._since, self._stops
        minutes = np.minimum(self._ends, 0) - np.maximum(begins, since)
        share = np.where(begins >= since, 1.0, 0.0)
        going_in = (begins < since) & (stops > since)
        np.divide(stops - since, stops - begins, share, where=going_in)
        times = np.where(self._lasting, minutes, share)
        counted = (times > 0) & ~(self._lasting & boluses_only)
        # A rate with only a date has run for some of that day.
        counted |= self._infused & np.isnan(self._dose) & (not boluses_only)
        at, slot, doses = self._converted(units, counted, strict)
        return self._reduce(np.add, len(units), slot, self._row[at], doses * times[at])

    def rates(self, units: Mapping[str, str]) -> tuple[np.ndarray, np.ndarray]:
        """The peak rates, and those running at the moment."""
        at, slot, rates = self._converted(units, self._infused, True)
        return self._added(at, rates, self._line[at], slot, len(units))

    def combined(self, factors: Mapping[str, tuple[float, str]]) -> tuple[np.ndarray, np.ndarray]:
        """(1, rows): the peak and final sum of factor × rate, over rates that run together."""
        units = {drug: unit for drug, (_, unit) in factors.items()}
        at, drug, rates = self._converted(units, self._infused, True)
        rates = rates * np.array([factor for factor, _ in factors.values()])[drug]
        return self._added(at, rates, drug, np.zeros_like(drug), 1)

    def _added(
        self, at: np.ndarray, rates: np.ndarray, line: np.ndarray, slot: np.ndarray, slots: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """In each slot, the peak and final sum over lines that each run one rate at a time."""
        order = np.lexsort((self._begins[at], self._row[at], slot))
        at, rates, line, slot = at[order], rates[order], line[order], slot[order]
        row, begins, ends = self._row[at], self._begins[at], self._ends[at]
        sums, index, group = np.zeros(len(at)), np.arange(len(at)), slot * self._height + row
        for each in np.unique(line):  # a sum peaks just as some rate begins
            latest = np.maximum.accumulate(np.where(line == each, index, -1))
            runs = (latest >= 0) & (group[latest] == group) & (ends[latest] > begins)
            sums += np.where(runs, rates[latest], 0.0)
        peak = self._reduce(np.maximum, slots, slot, row, sums)
        return peak, self._reduce(np.add, slots, slot, row, np.where(ends > 0, rates, 0.0))

    def _converted(
        self, units: Mapping[str, str], among: np.ndarray, strict: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The entries of these drugs: where each is, its drug's place in `units`, and its dose."""
        places = {drug: place for place, drug in enumerate(units)}
        slots, powers = np.full(len(self._pairs), -1), np.zeros(len(self._pairs))
        factors = np.full(len(self._pairs), np.nan)
        dosed = set(np.unique(self._pair[among & (self._dose > 0)]).tolist())
        for pair in np.unique(self._pair[among]).tolist():
            drug_index, unit_index = divmod(int(self._pairs[pair]), len(self._units))
            drug, unit = self._drugs[drug_index], self._units[unit_index]
            if drug not in places:
                continue
            slots[pair] = places[drug]
            if way := conversion(unit, units[drug], self._rules.concentrations.get(drug)):
                factors[pair], powers[pair] = way
            elif strict and pair in dosed and drug not in self._rules.unconverted:
                self.problems.append(inconvertible(drug, unit, parse_unit(units[drug]).amount))
        at = np.flatnonzero(among & (slots[self._pair] >= 0))
        pair, dose = self._pair[at], self._dose[at]
        converted = dose * factors[pair] * self.weight[self._row[at]] ** powers[pair]
        return at, slots[pair], np.where(dose == 0, 0.0, converted)

    def _reduce(
        self, ufunc: np.ufunc, drugs: int, slot: np.ndarray, row: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        result = np.zeros(drugs * self._height)
        with np.errstate(invalid="ignore"):
            ufunc.at(result, slot * self._height + row, values)
        return result.reshape(drugs, self._height)
