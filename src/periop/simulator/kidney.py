"""Creatinine around surgery, and the KDIGO stage that the reported values show.

Values are whole steps of the reporting unit (0.01 mg/dL or 1 µmol/L), so many lie exactly on a
threshold and the stage needs no floating-point comparison.
"""

from dataclasses import dataclass

import numpy as np

from periop.simulator.analytes import MICROMOLES_PER_MG_DL
from periop.simulator.frames import DAY, HOUR, SI_SITE, Random, chance
from periop.simulator.operations import Operations
from periop.simulator.recovery import Recovery

_HOURS_AFTER = np.array([6, 22, 40, 70, 116, 156])
_EARLY = _HOURS_AFTER < 48
# The share of its peak that a rise has reached at each draw.
_EARLY_INJURY = np.array([0.35, 1, 0.9, 0.6, 0.3, 0.1])
_LATE_INJURY = np.array([0, 0.15, 0.45, 1, 0.7, 0.35])
_PEAK_RATIOS = np.array([[1.0, 1.9], [2.0, 2.9], [3.0, 4.5]])


@dataclass(frozen=True)
class Kidney:
    """Column 0 of the (operations, draws) arrays is an old value, 1 the baseline."""

    time: np.ndarray
    creatinine: np.ndarray  # mg/dL
    drawn: np.ndarray
    new_dialysis: np.ndarray
    stage: np.ndarray
    assessable: np.ndarray


def follow_kidneys(
    rng: Random, operations: Operations, injured: np.ndarray, recovery: Recovery
) -> Kidney:
    count, si = len(operations), (operations.site == SI_SITE)[:, None]
    steps = np.where(si, MICROMOLES_PER_MG_DL, 100)
    least_rise, stage_3_level = np.where(si, 27, 30), np.where(si, 354, 400)
    baseline = (operations.creatinine[:, None] * steps).round()
    by_ratio = np.ceil(1.5 * baseline)
    threshold = np.where(_EARLY, np.minimum(baseline + least_rise, by_ratio), by_ratio)

    usual = (baseline * rng.lognormal(0, 0.09, threshold.shape)).round()
    late = chance(rng, 0.2, (count, 1))
    course = np.where(late, _LATE_INJURY, _EARLY_INJURY)
    ratio = rng.uniform(*_PEAK_RATIOS[rng.choice(3, count, p=[0.74, 0.16, 0.1])].T)[:, None]
    peak = np.maximum(baseline * ratio, np.where(late, by_ratio, threshold[:, :1]))
    after = np.where(
        injured[:, None],
        (baseline + (peak - baseline) * course).round(),
        np.minimum(usual, threshold - 1),
    )
    time = operations.end[:, None] + _HOURS_AFTER * HOUR + rng.integers(0, 4 * HOUR, after.shape)
    drawn = (time < recovery.discharged[:, None]) & ((course == 1) | chance(rng, 0.75, after.shape))
    drawn[:, 1] = True
    drawn &= chance(rng, 0.95, (count, 1))
    # A returning patient's earlier stay would give a baseline, so only a first can lack one.
    has_baseline = ~operations.first | chance(rng, 0.95, count)
    assessable = has_baseline & drawn.any(axis=1) & ~operations.on_dialysis

    met = drawn & (after >= threshold)
    severe = (after >= 3 * baseline) | (after >= stage_3_level)
    stage = (met * np.select([severe, after >= 2 * baseline], [3, 2], 1)).max(axis=1)
    new_dialysis = assessable & recovery.final & (stage >= 2) & chance(rng, 0.2, count)

    old_time = operations.start - np.floor(rng.uniform(8, 28, count) * DAY)
    old = (baseline * rng.lognormal(0, 0.08, (count, 1))).round()
    return Kidney(
        time=np.column_stack([old_time, operations.admitted + 30, time]),
        creatinine=np.column_stack([old, baseline, after]) / steps,
        drawn=np.column_stack([has_baseline & chance(rng, 0.3, count), has_baseline, drawn]),
        new_dialysis=new_dialysis,
        stage=np.where(new_dialysis, 3, stage),
        assessable=assessable,
    )
