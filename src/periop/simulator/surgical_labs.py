"""Blood tests before, during and after surgery."""

import numpy as np
import polars as pl

from periop.simulator.analytes import measure
from periop.simulator.anesthetic import Anesthetic
from periop.simulator.frames import DAY, Random, rows, stack
from periop.simulator.kidney import Kidney
from periop.simulator.operations import Operations
from periop.simulator.recovery import Recovery
from periop.simulator.settings import Simulation


def order_labs(
    rng: Random,
    simulation: Simulation,
    operations: Operations,
    anesthetic: Anesthetic,
    recovery: Recovery,
    kidney: Kidney,
) -> pl.DataFrame:
    case = np.arange(len(operations))[:, None]
    everyone = np.ones_like(case, dtype=bool)

    def draw(
        where: np.ndarray, time: np.ndarray, severity: np.ndarray | float, **orders: float
    ) -> pl.DataFrame:
        draws = rows(where, case=case, person=case, time=time, severity=severity)
        return measure(rng, simulation, draws, operations.levels, dict(orders))

    before, after = kidney.time[:, 1:2], kidney.time[:, 2:]
    # Values worsen over the last five days of a life.
    days_left = np.nan_to_num((recovery.died[:, None] - after) / DAY, nan=np.inf)
    severity = np.maximum(0.3 * operations.stress[:, None], 4 - 0.7 * days_left)
    shock = np.minimum(np.log1p(anesthetic.minutes_below_65 / 30), 2)[:, None]
    adult_baseline = kidney.drawn[:, 1:2] & ~operations.child[:, None]
    filtration = _filtration(kidney.creatinine[:, 1], operations.age, operations.female)
    results = [
        draw(everyone, before, 0.0, chemistry=0.93, liver=0.8, clotting=0.9, blood=0.97),
        draw(
            operations.arterial_line[:, None],
            anesthetic.dip_time[:, None],
            shock,
            gas=0.9,
            blood=0.4,
        ),
        draw(kidney.drawn[:, 2:], after, severity, chemistry=0.6, blood=0.4, liver=0.1),
        rows(kidney.drawn, case=case, time=kidney.time, test="creatinine", value=kidney.creatinine),
        rows(adult_baseline, case=case, time=before, test="egfr", value=filtration[:, None]),
    ]
    return stack(results, "case", "time")


def _filtration(creatinine: np.ndarray, age: np.ndarray, female: np.ndarray) -> np.ndarray:
    """The eGFR that the laboratory prints beside a creatinine (CKD-EPI 2021)."""
    ratio = creatinine / np.where(female, 0.7, 0.9)
    exponent = np.where(ratio > 1, -1.2, np.where(female, -0.241, -0.302))
    return 142 * ratio**exponent * 0.9938**age * np.where(female, 1.012, 1)
