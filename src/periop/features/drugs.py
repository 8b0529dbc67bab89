"""Drugs, fluids, blood and losses up to the moment.

Norepinephrine equivalents: Goradia et al., J Crit Care 2021, or Kotani et al., Crit Care 2023.
Vasoactive-inotropic score: Gaies et al., Pediatr Crit Care Med 2010. Neither counts boluses.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import AfterValidator, NonNegativeInt

from periop.cohort.cut import Known
from periop.cohort.moments import Moment
from periop.errors import InputError
from periop.extract.columns import find_column
from periop.features.base import Block, Feature
from periop.features.dose_units import conversion, inconvertible, parse_concentration, parse_unit
from periop.features.doses import Doses
from periop.features.statistics import checked_names, most_common
from periop.features.wording import plain
from periop.options import Options

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_RATE = "ug/kg/min"
_CATECHOLAMINES = {
    "norepinephrine": (1.0, _RATE),
    "epinephrine": (1.0, _RATE),
    "dopamine": (0.01, _RATE),
}
_EQUIVALENTS = {
    "goradia": {
        **_CATECHOLAMINES,
        "phenylephrine": (0.1, _RATE),
        "vasopressin": (2.5, "U/min"),
        "metaraminol": (0.125, _RATE),
        "angiotensin_ii": (10.0, _RATE),
    },
    "kotani": {
        **_CATECHOLAMINES,
        "phenylephrine": (0.06, _RATE),
        "vasopressin": (2.5, "U/min"),
        "angiotensin_ii": (0.0025, "ng/kg/min"),
    },
}
_VASOACTIVE_INOTROPIC = {
    "norepinephrine": (100.0, _RATE),
    "epinephrine": (100.0, _RATE),
    "dopamine": (1.0, _RATE),
    "dobutamine": (1.0, _RATE),
    "milrinone": (10.0, _RATE),
    "vasopressin": (10_000.0, "U/kg/min"),
}
_VASOACTIVE = _VASOACTIVE_INOTROPIC | _EQUIVALENTS["goradia"]
_FLUIDS = (
    "crystalloid", "colloid", "red_cells", "plasma", "platelets", "cryoprecipitate", "cell_saver",
    "whole_blood",
)  # fmt: skip
_LOSSES = ("blood_loss", "urine")
_WORDING = {
    "total": "Total {}",
    "per_kg": "Total {} per kg",
    "bolus_total": "Total {} in boluses",
    "peak_rate": "Peak rate of {}",
    "final_rate": "Final rate of {}",
}


def _checked_concentration(text: str) -> str:
    parse_concentration(text)
    return text


class DrugUnits(Options):
    """The unit of each of a drug's features; null leaves that feature out."""

    total: str | None = None
    per_kg: str | None = None
    bolus_total: str | None = None
    rate: str | None = None


class Drugs(Block):
    """A drug that a charted case was not given is 0; a loss that was not charted is missing."""

    name: ClassVar[str] = "drugs"
    tables: ClassVar[tuple[str, ...]] = ("drugs",)

    drugs: tuple[str, ...] | None = None
    most_drugs: NonNegativeInt = 50
    exclude: tuple[str, ...] = ()
    skip_absent: bool = False
    weight: str | None = "weight"  # the column of cases, in kg
    concentrations: dict[str, Annotated[str, AfterValidator(_checked_concentration)]] = {}  # noqa: RUF012
    units: dict[str, DrugUnits] = {}  # noqa: RUF012
    equivalents: Literal["goradia", "kotani"] = "goradia"
    vasoactive_scores: bool | None = None
    fluid_balance: bool | None = None

    def resolve(self, extract: "Extract", moment: Moment) -> Self:
        present = {d: n for d, n in extract.names("drugs").items() if d not in self.exclude}
        if self.drugs is None:
            always = present.keys() & {*_VASOACTIVE, *_FLUIDS, *_LOSSES}
            drugs = tuple(sorted(always.union(most_common(present, self.most_drugs))))
        else:
            drugs = checked_names(self.drugs, present, "drugs", self.skip_absent)
        columns = [] if extract.cases is None else extract.cases.columns
        weight = find_column(self.weight, columns) if self.weight else None
        if self.weight not in (None, "weight") and weight is None:
            raise InputError(f"features: drugs.weight: cases has no column '{self.weight}'.")
        given = extract.units("drugs")
        units = {d: self.units.get(d) or self._units_of(d, given[d], bool(weight)) for d in drugs}
        scores, balance = self.vasoactive_scores, self.fluid_balance
        if scores is None:
            scores = any(units[drug].rate for drug in units.keys() & _VASOACTIVE)
            scores &= bool(weight) or any(
                units[d].rate == _RATE for d in units.keys() & _VASOACTIVE
            )
        if balance is None:
            balance = not units.keys().isdisjoint(_FLUIDS)
        return self.changed(
            drugs=drugs, units=units, weight=weight, vasoactive_scores=scores, fluid_balance=balance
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
                ("norepinephrine_equivalent", "norepinephrine equivalent", _RATE),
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
        doses = Doses(known, self.weight, self.concentrations)
        parts = []
        for kind in ("total", "per_kg", "bolus_total"):
            units = self._wanted(kind)
            parts.append(doses.totals(units, boluses_only=kind == "bolus_total"))
            for loss in units.keys() & _LOSSES:
                parts[-1][list(units).index(loss), ~doses.charted(loss)] = np.nan
        parts += doses.rates(self._wanted("peak_rate"))
        if self.vasoactive_scores:
            for factors in (_EQUIVALENTS[self.equivalents], _VASOACTIVE_INOTROPIC):
                parts += doses.combined({d: f for d, f in factors.items() if d not in self.exclude})
        if self.fluid_balance:
            balance = self._volume(doses, _FLUIDS) - self._volume(doses, _LOSSES)
            parts += [balance, balance / doses.weight] if self.weight else [balance]
            unknown = (doses.recorded & np.isnan(balance)).sum()
            known.count("drugs", "unit", "cases with a fluid of unknown volume", "missing", unknown)
        if self.weight:
            unweighed = (doses.recorded & np.isnan(doses.weight)).sum()
            known.count(
                "cases", self.weight, "no usable weight for doses per kg", "missing", unweighed
            )
        return self.frame(np.vstack(parts))

    def _wanted(self, kind: str) -> dict[str, str]:
        field = "rate" if kind.endswith("rate") else kind
        return {drug: unit for drug, own in self.units.items() if (unit := getattr(own, field))}

    def _volume(self, doses: Doses, fluids: tuple[str, ...]) -> np.ndarray:
        units = {fluid: "mL" for fluid in fluids if fluid not in self.exclude}
        return np.where(doses.recorded, sum(doses.totals(units, strict=False)), np.nan)

    def _units_of(self, drug: str, given: Mapping[str | None, int], weighed: bool) -> DrugUnits:
        """The customary units of a drug that periop knows, else those it is most often given in."""
        if None in given:
            raise inconvertible(drug, None, "")
        units = sorted((unit for unit in given if unit), key=lambda unit: (-given[unit], unit))
        parsed, concentration = [parse_unit(unit) for unit in units], self.concentrations.get(drug)
        if all(unit.level for unit in parsed):
            return DrugUnits(rate=units[0])
        amount = parsed[0].amount
        if drug in _VASOACTIVE:
            amount = parse_unit(_VASOACTIVE[drug][1]).amount
        elif drug in (*_FLUIDS, *_LOSSES) and (parsed[0].kind != "U" or concentration):
            amount = "mL"
        for unit in units:
            if not conversion(unit, amount, concentration):
                raise inconvertible(drug, unit, amount)
        by_weight = {unit.per_kg for unit in parsed}
        if len(by_weight) > 1 and not weighed:
            raise InputError(
                f"drugs: {drug} is given both per kg and not ({', '.join(units)}), and cases has "
                "no `weight`. Add it, or name its column in features: drugs: {weight: COLUMN}."
            )
        rates = [name for name, unit in zip(units, parsed, strict=True) if unit.rate]
        rate = rates[0] if rates else None
        if rate and drug in _VASOACTIVE:
            usual = _VASOACTIVE[drug][1]
            rate = usual if weighed or by_weight == {parse_unit(usual).per_kg} else rate
        total = amount if weighed or by_weight == {False} else None
        return DrugUnits(
            total=total,
            per_kg=f"{amount}/kg" if weighed or by_weight == {True} else None,
            bolus_total=total if rates and len(rates) < len(units) else None,
            rate=rate,
        )


def _label(wording: str, drug: str, unit: str) -> str:
    wording = wording.replace("rate", "level") if parse_unit(unit).level else wording
    return wording.format(plain(drug))


def blood_loss(known: Known) -> pl.Series:
    """In mL; missing where none was charted."""
    doses = Doses(known, "weight", {})
    volume = np.where(doses.charted("blood_loss"), doses.totals({"blood_loss": "mL"})[0], np.nan)
    return pl.Series("blood_loss", volume, nan_to_null=True)
