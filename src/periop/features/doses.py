"""The known doses of each row as boluses and stretches of infusion, in any unit."""

from collections.abc import Mapping

import numpy as np

from periop.cohort.arrays import MINUTE, NEVER, floats, microseconds, positions
from periop.cohort.cut import Known
from periop.extract.parsing.values import levels_of
from periop.features.dose_units import conversion, inconvertible, parse_unit

_WEIGHT_KG = (0.2, 650)


class Doses:
    """A rate runs until its `stop`, the drug's next rate, the case's end or the moment.

    Fluids that share a name, such as saline and Ringer's, run in lines of their own.
    Methods take {drug: unit} and give (drugs, rows). NaN needs a weight that is missing.
    """

    def __init__(self, known: Known, weight: str | None, concentrations: Mapping[str, str]) -> None:
        table, self._concentrations = known.long("drugs"), concentrations
        self._height = known.rows.height
        self._drugs = sorted(levels_of(table["drug"]))
        named_units = sorted(levels_of(table["unit"]))
        self._units = [*named_units, None]
        drug = positions(table["drug"], self._drugs).astype(int)
        unit = positions(table["unit"], named_units) % len(self._units)
        line = positions(table["given_as"], levels_of(table["given_as"]).sort())
        parsed = [parse_unit(name or "") for name in self._units]
        lasting = np.array([kind.rate or kind.level for kind in parsed])[unit]
        row, dose = table["row"].to_numpy().astype(int), floats(table["dose"])
        times, stops = microseconds(table["time"]), microseconds(table["stop"])

        # Of two rates charted at one time the higher runs on, whatever the order of the rows.
        order = np.lexsort((stops, unit, dose, times, line, lasting, drug, row))
        row, drug, self._lasting = row[order], drug[order], lasting[order]
        self._row, self._drug, self._dose = row, drug, dose[order]
        self._line = line = line[order]
        self._pairs, self._pair = np.unique(
            drug * len(self._units) + unit[order], return_inverse=True
        )
        self._begins = (times[order] - known.moments[row]) / MINUTE

        end = known.minutes("end")[row]
        unstopped = np.where(self._begins <= end, end, np.inf)
        ends = np.where(
            stops[order] == NEVER, unstopped, (stops[order] - known.moments[row]) / MINUTE
        )
        ends[ends >= 0] = np.inf  # charted up to the moment, it still runs at the moment
        replaced = np.flatnonzero((np.diff([row, drug, line]) == 0).all(axis=0))
        ends[replaced] = np.minimum(ends[replaced], self._begins[replaced + 1])
        self._ends = ends
        self._infused = self._lasting & (ends > self._begins)

        kilograms = known.numbers(weight)
        usable = (kilograms >= _WEIGHT_KG[0]) & (kilograms <= _WEIGHT_KG[1])
        self.weight = np.where(usable, kilograms, np.nan)
        self.recorded = np.bincount(row, minlength=self._height) > 0

    def charted(self, drug: str) -> np.ndarray:
        own = self._drug == (self._drugs.index(drug) if drug in self._drugs else -1)
        return np.bincount(self._row[own], minlength=self._height) > 0

    def totals(
        self, units: Mapping[str, str], *, boluses_only: bool = False, strict: bool = True
    ) -> np.ndarray:
        """Without `strict`, a unit that cannot be converted gives NaN instead of an error."""
        minutes = np.where(self._lasting, np.minimum(self._ends, 0) - self._begins, 1.0)
        counted = ~self._lasting if boluses_only else minutes > 0
        at, slot, doses = self._converted(units, counted, strict)
        return self._reduce(np.add, len(units), slot, self._row[at], doses * minutes[at])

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
        for pair in np.unique(self._pair[among]).tolist():
            drug_index, unit_index = divmod(int(self._pairs[pair]), len(self._units))
            drug, unit = self._drugs[drug_index], self._units[unit_index]
            if drug not in places:
                continue
            slots[pair] = places[drug]
            if way := conversion(unit, units[drug], self._concentrations.get(drug)):
                factors[pair], powers[pair] = way
            elif strict:
                raise inconvertible(drug, unit, units[drug])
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
        return np.where(self.recorded, result.reshape(drugs, self._height), np.nan)
