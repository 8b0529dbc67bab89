"""The stay after surgery: the airway, discharge or death, and which records were kept.

Whether a record is kept never depends on the outcome that it would show, so the true risks
hold among the cases whose label is known.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from periop.simulator.anesthetic import Anesthetic
from periop.simulator.frames import DAY, HOUR, Random, chance, rows, stack
from periop.simulator.operations import Operations
from periop.simulator.settings import FOLLOWED_UNTIL


@dataclass(frozen=True)
class Recovery:
    """One element for each operation."""

    patient: np.ndarray
    final: np.ndarray  # the patient's last operation
    discharged: np.ndarray
    died: np.ndarray
    followed_until: np.ndarray
    followed_30_days: np.ndarray
    airway_charted: np.ndarray
    tracheostomy: np.ndarray
    coded: np.ndarray


def recover(rng: Random, operations: Operations, fates: dict[str, np.ndarray]) -> Recovery:
    count, end = len(operations), operations.end
    # Operations planned for someone who died go to a new patient, so that a death is never
    # undone and the number of cases is exact.
    final = operations.last | fates["death30"]
    tracheostomy = operations.last & (operations.stress > 1.4) & chance(rng, 0.01, count)
    days = 1.5 + rng.gamma(2, 0.4 + 0.7 * operations.stress) + 2 * operations.child
    days += (
        3 * fates["aki"] + 5 * fates["reintubation"] + 3 * fates["complication"] + 8 * tracheostomy
    )
    discharged = end + np.floor(np.minimum(days, 21) * DAY)
    at_home = discharged + np.floor(rng.uniform(0.5, 3, count) * DAY)
    moved_away = operations.last & chance(rng, 0.01, count)
    return Recovery(
        patient=np.cumsum(final) - final,
        final=final,
        discharged=discharged,
        died=np.select([fates["death"], fates["death30"]], [discharged, at_home], np.nan),
        followed_until=np.where(moved_away, (end // DAY + 26) * DAY, FOLLOWED_UNTIL),
        followed_30_days=~moved_away,
        airway_charted=operations.general_anesthesia & chance(rng, 0.97, count),
        tracheostomy=tracheostomy,
        coded=chance(rng, 0.975, count),
    )


def chart_events(
    rng: Random,
    operations: Operations,
    anesthetic: Anesthetic,
    fates: dict[str, np.ndarray],
    recovery: Recovery,
    new_dialysis: np.ndarray,
) -> pl.DataFrame:
    count, start, end = len(operations), operations.start, operations.end
    charted = []

    def chart(where: np.ndarray, event: str, time: np.ndarray) -> None:
        charted.append(rows(where, case=np.arange(count), time=time, event=event))

    def hours(low: float, high: float) -> np.ndarray:
        return np.floor(rng.uniform(low, high, count) * HOUR)

    def ventilate(where: np.ndarray, begun: np.ndarray, ended: np.ndarray) -> None:
        for time in begun + 6 * HOUR * np.arange(8)[:, None]:
            chart(where & (time < ended), "ventilator", time)

    airway, weaned = recovery.airway_charted, recovery.airway_charted & ~recovery.tracheostomy
    sedated = (
        operations.child | recovery.tracheostomy | chance(rng, 0.07 * operations.stress, count)
    )
    extubated = np.where(sedated, end + hours(3, 30), end - 3)
    chart(airway, "intubation", start + 5)
    chart(sedated, "icu_admission", end + 15)
    ventilate(airway & sedated, end + 20, extubated)
    chart(weaned, "extubation", extubated)
    chart(airway & recovery.tracheostomy, "tracheostomy", end + 7 * DAY)

    failed = weaned & fates["reintubation"]
    again = extubated + hours(3, 60)
    freed = again + hours(12, 48)
    # A quarter of reintubations show only as ventilator charting that resumes.
    chart(failed & chance(rng, 0.75, count), "intubation", again)
    chart(failed & ~sedated, "icu_admission", again)
    ventilate(failed, again + 10, freed)
    chart(failed & ~fates["death"], "extubation", freed)

    for event in ("bypass_start", "clamp_on", "clamp_off", "bypass_end"):
        chart(operations.child, event, getattr(anesthetic, event))
    for day in (-4, -2, 1):
        chart(operations.on_dialysis, "dialysis", end + day * DAY)
    chart(new_dialysis, "dialysis", end + hours(80, 100))
    chart(fates["death"], "death_note", recovery.discharged)
    return stack(charted, "case", "time")
