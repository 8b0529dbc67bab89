"""Drugs, fluids, blood and losses up to the moment."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import NonNegativeInt, PositiveFloat

from periop.core.errors import InputError
from periop.core.options import format_duration
from periop.core.problems import raise_all
from periop.extract.columns import find_column
from periop.extract.terms.dose_units import FLUIDS, LOSSES, parse_unit
from periop.extract.terms.terminology import terminology
from periop.features.base import Block, Feature
from periop.features.charting import mostly_stays, rate_gap
from periop.features.doses import DoseRules, Doses
from periop.features.drug_units import DrugUnits, choose_units
from periop.features.statistics import checked_names, most_common
from periop.features.vasoactives import EQUIVALENTS, RATE, VASOACTIVE, VASOACTIVE_INOTROPIC
from periop.features.wording import plain
from periop.task.cut import Known
from periop.task.schedules.base import Schedule

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_WORDING = {
    "total": "Total {}",
    "per_kg": "Total {} per kg",
    "bolus_total": "Total {} in boluses",
    "peak_rate": "Peak rate of {}",
    "final_rate": "Final rate of {}",
}


class Drugs(Block, DoseRules):
    """Totals, rates, vasoactive scores and the fluid balance.

    The settings that default to None are fixed by `resolve`.

    Attributes:
        separate_feeds: Whether a case needs an entry for some drug to have 0 of the others, and
            one for some fluid to have 0 of the other fluids. If not, any entry will do.
        highest_daily: The most mL of a fluid or loss that is plausible in a day.
    """

    name: ClassVar[str] = "drugs"
    tables: ClassVar[tuple[str, ...]] = ("drugs",)

    drugs: tuple[str, ...] | None = None
    most_drugs: NonNegativeInt = 50
    exclude: tuple[str, ...] = ()
    skip_absent: bool = False
    units: dict[str, DrugUnits] = {}  # noqa: RUF012
    equivalents: Literal["goradia", "kotani"] = "goradia"
    vasoactive_scores: bool | None = None
    fluid_balance: bool | None = None
    separate_feeds: bool | None = None
    highest_daily: dict[str, PositiveFloat] = {}  # noqa: RUF012

    def resolve(self, extract: "Extract", schedule: Schedule) -> Self:
        present = {d: n for d, n in extract.names("drugs").items() if d not in self.exclude}
        if self.drugs is None:
            always = present.keys() & {*VASOACTIVE, *FLUIDS, *LOSSES}
            drugs = tuple(sorted(always.union(most_common(present, self.most_drugs))))
        else:
            drugs = checked_names(self.drugs, present, "drugs", self.skip_absent)
        columns = [] if extract.cases is None else extract.cases.columns
        weight = find_column(self.weight, columns) if self.weight else None
        if self.weight not in (None, "weight") and weight is None:
            raise InputError(f"features: drugs.weight: cases has no column '{self.weight}'.")
        units, unconverted = choose_units(
            drugs, extract, self, self.units, self.drugs or (), bool(weight)
        )
        scores, balance = self.vasoactive_scores, self.fluid_balance
        if scores is None:
            scores = any(units[drug].rate for drug in units.keys() & VASOACTIVE)
            scores &= bool(weight) or any(units[d].rate == RATE for d in units.keys() & VASOACTIVE)
        if balance is None:
            balance = not units.keys().isdisjoint(FLUIDS)
        gap, until_end = self.longest_gap, self.runs_until_end
        if until_end is None:
            until_end = gap is None and not mostly_stays(extract)
        return self.changed(
            drugs=tuple(units),
            units=units,
            weight=weight,
            vasoactive_scores=scores,
            fluid_balance=balance,
            unconverted=unconverted,
            totals_from=self.totals_from or "start",
            longest_gap=rate_gap(extract) if gap is None else gap,
            runs_until_end=until_end,
            separate_feeds=self.separate_feeds is not False,
            highest_daily=_highest_volumes(units, extract) | self.highest_daily,
        )

    def case_columns(self) -> set[str]:
        return {self.weight} if self.weight else set()

    def features(self) -> list[Feature]:
        features = [
            (f"{drug}_{kind}", _label(label, drug, unit), unit)
            for kind, label in _WORDING.items()
            for drug, unit in self._wanted(kind).items()
        ]
        if self.vasoactive_scores:
            for name, words, unit in (
                ("norepinephrine_equivalent", "norepinephrine equivalent", RATE),
                ("vasoactive_inotropic_score", "vasoactive-inotropic score", ""),
            ):
                features += [
                    (f"{name}_{w}", f"{w.title()} {words}", unit) for w in ("peak", "final")
                ]
        if self.fluid_balance:
            features.append(("fluid_balance", "Fluid balance", "mL"))
            if self.weight:
                features.append(("fluid_balance_per_kg", "Fluid balance per kg", "mL/kg"))
        return [Feature(*parts, self.name) for parts in features]

    def compute(self, known: Known) -> pl.DataFrame:
        doses = Doses(known, self)
        has_drugs, has_fluids = self._feeds(doses)
        charted = {
            drug: doses.measured(drug) if drug in LOSSES else has_fluids
            for drug in self.units.keys() & {*FLUIDS, *LOSSES}
        }
        excessive = doses.excessive(self.highest_daily)
        for drug, wrong in zip(self.highest_daily, excessive, strict=True):
            charted[drug] = charted.get(drug, has_drugs) & ~wrong
            known.count("drugs", drug, "cases with an implausible total", "missing", wrong.sum())

        def where_charted(values: np.ndarray, drugs: Iterable[str]) -> np.ndarray:
            for row, drug in zip(values, drugs, strict=True):
                row[~charted.get(drug, has_drugs)] = np.nan
            return values

        parts = []
        for kind in ("total", "per_kg", "bolus_total"):
            units = self._wanted(kind)
            totals = doses.totals(units, boluses_only=kind == "bolus_total")
            parts.append(where_charted(totals, units))
        units = self._wanted("peak_rate")
        parts += [where_charted(rates, units) for rates in doses.rates(units)]
        if self.vasoactive_scores:
            for factors in (EQUIVALENTS[self.equivalents], VASOACTIVE_INOTROPIC):
                scores = doses.combined({d: f for d, f in factors.items() if d not in self.exclude})
                parts += [np.where(has_drugs, score, np.nan) for score in scores]
        raise_all(doses.problems)
        if self.fluid_balance:
            balance = self._volume(doses, FLUIDS) - self._volume(doses, LOSSES)
            unknown = (has_fluids & np.isnan(balance)).sum()
            known.count("drugs", "unit", "cases with a fluid of unknown volume", "missing", unknown)
            balance[~has_fluids | excessive.any(axis=0)] = np.nan
            parts += [balance, balance / doses.weight] if self.weight else [balance]
        self._count(known, doses, has_drugs, has_fluids)
        return self.frame(np.vstack(parts))

    def _feeds(self, doses: Doses) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a record of drugs, and which of fluids: only there is no entry a 0."""
        if not self.separate_feeds:
            return (doses.any_of((), others=True),) * 2
        drugs, fluids = doses.any_of((*FLUIDS, *LOSSES), others=True), doses.any_of(FLUIDS)
        # Everyone gets crystalloid. Where it is never charted, most cases rightly have no fluid.
        return drugs, fluids if "crystalloid" in self.units else drugs | fluids

    def _count(
        self, known: Known, doses: Doses, has_drugs: np.ndarray, has_fluids: np.ndarray
    ) -> None:
        recorded = doses.any_of((), others=True)
        if self.units.keys() - {*FLUIDS, *LOSSES}:
            unfed = (recorded & ~has_drugs).sum()
            known.count("drugs", "drug", "cases with only fluids or losses", "missing", unfed)
        if not self.units.keys().isdisjoint(FLUIDS):
            unfed = (recorded & ~has_fluids).sum()
            known.count("drugs", "drug", "cases with no fluid charted", "missing", unfed)
        if self.longest_gap is not None:
            issue = f"rates taken to end after {format_duration(self.longest_gap)} with no entry"
            known.count("drugs", "time", issue, "kept", doses.lapsed)
        if self.weight:
            unweighed = (recorded & np.isnan(doses.weight)).sum()
            known.count(
                "cases", self.weight, "no usable weight for doses per kg", "missing", unweighed
            )

    def _wanted(self, kind: str) -> dict[str, str]:
        field = "rate" if kind.endswith("rate") else kind
        return {drug: unit for drug, own in self.units.items() if (unit := getattr(own, field))}

    def _volume(self, doses: Doses, fluids: tuple[str, ...]) -> np.ndarray:
        units = {fluid: "mL" for fluid in fluids if fluid not in self.exclude}
        return doses.totals(units, strict=False).sum(axis=0)


def _highest_volumes(drugs: Collection[str], extract: "Extract") -> dict[str, float]:
    """What is too much for one entry is too much for a day's entries together."""
    terms = terminology("drugs", extract.options).terms
    return {
        drug: most * parse_unit(unit).size
        for drug in (*FLUIDS, *LOSSES)
        if drug in drugs
        for unit, most in terms[drug].highest.items()
        if parse_unit(unit).form == ("mL", False, False)
    }


def _label(wording: str, drug: str, unit: str) -> str:
    wording = wording.replace("rate", "level") if parse_unit(unit).level else wording
    return wording.format(plain(drug))


def blood_loss(known: Known) -> pl.Series:
    """In mL; missing where none was charted."""
    doses = Doses(known, DoseRules(totals_from="start"))
    volume = np.where(doses.measured("blood_loss"), doses.totals({"blood_loss": "mL"})[0], np.nan)
    raise_all(doses.problems)
    return pl.Series("blood_loss", volume, nan_to_null=True)
