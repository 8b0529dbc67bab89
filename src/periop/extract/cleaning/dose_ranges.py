"""The highest plausible doses, rates and volumes."""

import numpy as np
import polars as pl

from periop.extract.cleaning.rows import Rows
from periop.extract.quality import OUT_OF_RANGE
from periop.extract.terms.dose_units import AMOUNTS, DoseUnit, parse_unit
from periop.extract.terms.terminology import terminology


def implausible(rows: Rows, doses: pl.DataFrame) -> np.ndarray:
    """Which doses are too high. They are counted, and most of a drug's stop the job.

    `doses` has drug, dose (null where nothing was given), unit, and the minutes until `stop`.
    """
    terms = terminology("drugs", rows.options).terms
    found = np.zeros(len(doses), bool)
    limited = [name for name, term in terms.items() if term.highest]
    judged = doses.with_row_index().filter(pl.col("dose") > 0, pl.col("drug").is_in(limited))
    index, dose, minutes = (judged[name].to_numpy() for name in ("index", "dose", "minutes"))
    groups: dict[str, list[tuple[str | None, np.ndarray]]] = {}
    places = judged.select("drug", "unit").with_row_index("place")
    for drug, unit, at in places.group_by("drug", "unit").agg("place").iter_rows():
        groups.setdefault(drug, []).append((unit, np.array(at)))
    for drug, by_unit in groups.items():
        highest = {_form(parse_unit(unit)): (parse_unit(unit), most)
                   for unit, most in terms[drug].highest.items()}  # fmt: skip
        wrong: dict[str, list[np.ndarray]] = {}
        for unit, at in by_unit:
            parsed = parse_unit(unit or "")
            if (over := at[dose[at] > _limit(highest, parsed, minutes[at]) * (1 + 1e-9)]).size:
                wrong.setdefault(parsed.amount, []).append(index[over])
        # A wrong unit is the usual cause, so strays in different units do not add up to a stop.
        among = sum(len(at) for _, at in by_unit)
        for amount in {*AMOUNTS, *(unit.amount for unit, _ in highest.values())}:
            issue = f"{OUT_OF_RANGE} (charted in {amount})"
            if amount not in wrong:
                rows.count(drug, issue, "missing", 0, among=among)
                continue
            strays = np.concatenate(wrong[amount])
            found[strays] = True
            rows.count(
                drug,
                issue,
                "missing",
                len(strays),
                values=doses[strays].select(pl.format("{} {}", "dose", "unit")).to_series(),
                fix="Correct their unit.",
                setting=f"terminology: {{drugs: {{{drug}: {{highest: {{UNIT: DOSE}}}}}}}}",
                among=among,
            )
    return found


def _form(unit: DoseUnit) -> tuple[str, bool, bool]:
    return unit.kind, unit.per_kg, unit.rate


def _limit(
    highest: dict[tuple[str, bool, bool], tuple[DoseUnit, float]],
    unit: DoseUnit,
    minutes: np.ndarray,
) -> np.ndarray | float:
    """In `unit`. An amount that went in over some minutes may be as much as a rate allows."""

    def most(wanted: DoseUnit, otherwise: float) -> float:
        stated = highest.get(_form(wanted))
        return stated[1] * stated[0].size / unit.size if stated else otherwise

    if unit.rate:
        return most(unit, np.inf)
    return np.fmax(most(unit, np.inf), most(unit._replace(rate=True), 0.0) * minutes)
