"""Boluses, infusions, fluids and losses, each in the unit that its site charts."""

import numpy as np
import polars as pl

from periop.simulator.anesthetic import Anesthetic
from periop.simulator.frames import SI_SITE, Random, chance, rows, stack
from periop.simulator.operations import Operations


def chart_drugs(rng: Random, operations: Operations, anesthetic: Anesthetic) -> pl.DataFrame:
    count, child, weight = len(operations), operations.child, operations.weight
    start, end, dip = operations.start, operations.end, anesthetic.dip_time
    low, loss = anesthetic.minutes_below_65, anesthetic.blood_loss
    everyone, asleep = np.ones(count, dtype=bool), operations.general_anesthesia
    other_units = operations.site == SI_SITE
    hours = operations.duration / 60
    given = []

    def about(dose: np.ndarray | float) -> np.ndarray:
        return dose * rng.lognormal(0, 0.25, count)

    def give(
        where: np.ndarray,
        time: np.ndarray,
        drug: str,
        dose: np.ndarray,
        unit: str,
        stop: np.ndarray | float = np.nan,
    ) -> None:
        dose = dose.round(0 if unit == "mL" else 3)
        case = np.arange(count)
        given.append(rows(where, case=case, time=time, drug=drug, dose=dose, unit=unit, stop=stop))

    give(asleep, start + 2, "propofol", about(2 * weight).round(), "mg")
    give(asleep, start + 3, "rocuronium", about(0.7 * weight).round(), "mg")
    fentanyl = about(2 * weight).round()
    give(~other_units, start + 1, "fentanyl", fentanyl, "mcg")
    give(other_units, start + 1, "fentanyl", fentanyl / 1000, "mg")
    give(
        ~child & chance(rng, 0.15 + low / 40, count),
        start + 16,
        "ephedrine",
        about(8).round(),
        "mg",
    )
    for repeat in range(3):
        needed = ~child & chance(rng, low / (15 + 25 * repeat), count)
        give(
            needed, np.minimum(dip + 3 * repeat, end), "phenylephrine", about(100).round(-1), "mcg"
        )

    # The rate is turned down halfway, and some infusions leave the room with the patient.
    pressor = ~child & chance(rng, (low - 8) / 50, count)
    rate, halfway = about(0.04 + low / 800), np.floor((dip + end) / 2)
    stop = np.where(chance(rng, 0.3, count), end + 180, end - 1)
    for begun, ended, dose in ((dip, halfway, rate), (halfway, stop, rate / 2)):
        give(pressor & ~other_units, begun, "norepinephrine", dose, "mcg/kg/min", ended)
        give(pressor & other_units, begun, "norepinephrine", dose * weight, "mcg/min", ended)
    give(pressor & (anesthetic.area_below_55 > 200), dip, "vasopressin", about(0.03), "U/min", stop)
    for drug, usual, share in (
        ("milrinone", 0.5, 0.7),
        ("dopamine", 5, 0.5),
        ("epinephrine", 0.05, 0.4),
    ):
        needed = child & chance(rng, share * (0.5 + 0.3 * operations.stress), count)
        give(needed, anesthetic.clamp_off, drug, about(usual), "mcg/kg/min", end + 720)

    crystalloid = about(weight * (4 + 4 * hours) + 0.7 * loss).round()
    give(~other_units, end - 5, "crystalloid", crystalloid, "mL")
    give(other_units, end - 5, "crystalloid", crystalloid / 1000, "L")
    give(loss > 7 * weight, dip, "colloid", about(6 * weight), "mL")
    transfused = loss > weight * (14 + 3 * operations.level("hemoglobin"))
    give(transfused, dip, "red_cells", about(0.5 * loss), "mL")
    give(everyone, end - 2, "blood_loss", loss, "mL")
    give(hours > 1.5, end - 2, "urine", about(weight * hours * 1.2 / (1 + low / 60)), "mL")
    return stack(given, "case", "time")
