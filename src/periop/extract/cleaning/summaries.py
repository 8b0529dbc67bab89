"""Rows that sum up the others, told by their arithmetic in any language."""

import re
from contextlib import suppress

import numpy as np
import polars as pl

from periop.extract.parsing.values import is_unknown

# These only lower the evidence that is needed: a gastrectomy can be total or subtotal too.
SUMMARY_WORDS = (
    r"\b((sub|grand)?[ -]?tota+l[es]?|sums?|mean|average|avg|median|sd|std|min(imum)?|max(imum)?"
    r"|count|overall|\w*summe|summa|gesamt|mittelwert|somme|moyenne|suma|soma|promedio|итого|всего)\b"
    r"|\bn ?= ?\d|合计|总计|小计|合計|平均"
)
_LABEL = re.compile(SUMMARY_WORDS, re.IGNORECASE)
_NUMBER = re.compile(r"(?:[nN] ?= ?)?(-?\d[\d.,' ]*)(?:[%(±].*|[^\W\d]{1,4})?")
_SMALLEST_SUM = 10  # smaller numbers add up by chance
_MOST_COLUMNS = 16  # are evidence enough

Readings = list[tuple[float, float]]
NO_MATCH, WEAK, FAIR, STRONG = range(4)


def _readings(cell: str) -> Readings:
    """The number that a cell opens with, under either decimal mark, and how far it was rounded."""
    readings = []
    if number := _NUMBER.fullmatch(cell):
        digits = re.sub("[' ]", "", number[1])
        for thousands in ",.":
            text = re.sub(rf"[{thousands}](?=\d{{3}}(?!\d))", "", digits).replace(",", ".")
            with suppress(ValueError):
                readings.append((float(text), 0.5 * 0.1 ** len(text.partition(".")[2])))
    return readings


def _is_near(numbers: dict[int, Readings], totals: np.ndarray) -> bool:
    """A quick test that few patients pass: a third of the telling numbers are sums or means."""
    sums, means = totals[0], totals[0] / totals[1].clip(1)
    near = [
        any(min(abs(x - sums[at]), abs(x - means[at])) <= off + 1e-6 for x, off in readings)
        for at, readings in numbers.items()
        if readings[0][0] not in (0, 1)
    ]
    return any(near) and 3 * sum(near) >= len(near)


def _match(readings: Readings, values: np.ndarray) -> int:
    """How unlikely it is that a patient's value would agree with the others' as this one does."""
    values, best = values[~np.isnan(values)], NO_MATCH
    for number, rounding in readings if len(values) else ():
        rounding += 1e-9 * abs(number)
        total, mean = values.sum(), values.mean()
        if abs(number - total) <= rounding and np.count_nonzero(values) > 1:
            best = max(best, STRONG if total >= _SMALLEST_SUM else FAIR)
        if abs(number - mean) <= rounding and values.min() < number < values.max():
            # No value that was measured has as many decimals as this mean.
            coarser = values / (20 * rounding)
            is_finer = np.allclose(coarser, coarser.round(), 0, 1e-3) and rounding < 0.4
            best = max(best, STRONG if is_finer and number % 1 else FAIR)
        spread = [values.std(ddof=1), values.std()] if len(values) > 1 else []
        others = [total, mean, 100 * mean, len(values), *np.quantile(values, [0, 0.5, 1]), *spread]
        if np.abs(number - np.array(others)).min() <= rounding:
            best = max(best, WEAK)
    return best


class Summaries:
    """Totals, subtotals and means among rows of text.

    Args:
        cells: The rows.
        figures: The columns that hold numbers or dates.
        odd: Whose identifier is unlike the others; None where identifiers cannot tell.
        dropped: Rows that are known to be no case.
    """

    def __init__(
        self,
        cells: pl.DataFrame,
        figures: list[str],
        odd: pl.Series | None,
        dropped: list[int],
    ) -> None:
        self._cells, self._figures, self._odd = cells, figures, odd
        texts = pl.col(figures[:_MOST_COLUMNS]).str.replace(",", ".", literal=True)
        parsed = cells.select(texts.cast(pl.Float64, strict=False))
        self._names = [column.name for column in parsed if column.count()]
        self._values = np.empty((len(cells), 0))
        if self._names:
            self._values = parsed[self._names].to_numpy(writable=True)
        self._values[~np.isfinite(self._values)] = np.nan
        self._is_case = np.ones(len(cells), bool)
        self._is_case[dropped] = False
        self._values[dropped] = np.nan

    def find(self, suspects: set[int]) -> list[int]:
        """Which of the suspects, and of any rows that equal a running sum, are summaries."""
        # By row: the sum and the count of each column, over the rows above it.
        own = np.stack([np.nan_to_num(self._values), ~np.isnan(self._values)], axis=1)
        above = np.concatenate([np.zeros_like(own[:1]), own.cumsum(axis=0)])
        large = self._large_rows(own[:, 0]) if self._odd is None else set()
        found: list[int] = []
        start, top, summed = 0, self._is_case.argmax(), above[0].copy()
        for row in sorted(suspects | large):
            group = above[row] - above[start]
            if row not in suspects and not (abs(self._values[row] - group[0]) < 1e-6).any():
                continue
            totals = [above[-1] - own[row]] if row == top else [group, above[row] - summed]
            if self._is_summary(row, start, totals, row - 1 in found[-1:]):
                found.append(row)
                self._is_case[row], start, summed = False, row + 1, summed + own[row]
        return found

    def _large_rows(self, filled: np.ndarray) -> set[int]:
        """A sum is at least as large as the two rows above it together."""
        large = (filled[2:] >= filled[1:-1] + filled[:-2] - 1e-6) & (filled[2:] >= _SMALLEST_SUM)
        return set((np.flatnonzero(large.any(axis=1)) + 2).tolist())

    def _is_summary(
        self, row: int, start: int, totals: list[np.ndarray], follows_one: bool
    ) -> bool:
        """`totals` are those of its group and of all above it; at the top, of all below it."""
        cells = self._cells.row(row, named=True)
        filled = {name: cell for name, cell in cells.items() if cell and not is_unknown(cell)}
        first, label = next(iter(filled.items()), ("", ""))
        # No identifier, number or date is called Total.
        if _LABEL.search(label) and (first in self._figures or self._odd is not None):
            return True
        numbers = {
            place: readings
            for place, name in enumerate(self._names)
            if (readings := _readings(filled.get(name, "")))
        }
        if not (follows_one or any(_is_near(numbers, each) for each in totals)):
            return False
        cases = np.flatnonzero(self._is_case)
        scopes = [cases[(cases >= start) & (cases < row)], cases[cases < row]]
        for scope in filter(len, [cases[1:]] if len(totals) == 1 else scopes):
            matches = [_match(each, self._values[scope, at]) for at, each in numbers.items()]
            if any(matches) and self._convinces(row, matches, scope, follows_one):
                return True
        return False

    def _convinces(self, row: int, matches: list[int], scope: np.ndarray, follows: bool) -> bool:
        """The less that sets a row apart from the patients, the more its numbers have to agree."""
        strong, fair = matches.count(STRONG), sum(match >= FAIR for match in matches)
        every, most = all(matches), 2 * sum(map(bool, matches)) >= len(matches)
        if self._odd is not None:
            return most and (fair > 0 or (every and (follows or len(matches) > 2)))
        blanks, labels = self._marks(row, scope)
        if strong > 1:
            return every or (most and blanks + labels > 0)
        if not every:
            return bool(most and strong and labels and len(scope) > 2)
        if strong:
            return blanks + labels > (0 if len(scope) > 2 else 1)
        return labels > 0 and len(matches) > 1 and (follows or (fair > 1 and blanks > 0))

    def _marks(self, row: int, scope: np.ndarray) -> tuple[int, int]:
        """Its blanks where no case has one; and its words that are like no case's."""
        blanks = labels = 0
        for column in self._cells[scope[-1000:]]:
            cell = self._cells[row, column.name]
            if cell is None:
                blanks += not column.has_nulls()
            elif cell in column or is_unknown(cell):
                continue
            elif column.name in self._figures:
                labels += not re.search(r"\d", cell)
            elif _LABEL.search(cell):
                labels += not column.str.contains(f"(?i){SUMMARY_WORDS}").any()
            else:
                labels += 2 * column.n_unique() <= len(column)  # a new level among a few
        return blanks, labels
