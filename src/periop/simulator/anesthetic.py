"""What happens between `start` and `end`: the monitor's traces, bleeding and bypass."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from periop.simulator.frames import Random, chance, named, runs
from periop.simulator.operations import Operations

# mmHg above the child's usual pressure at equal steps through the operation, for each cluster.
_SHAPES = np.array(
    [
        [2, 0, -3, -4, -3, 0, 2],  # steady
        [14, 8, -16, -20, -14, 8, 16],  # a deep trough on bypass
        [18, 14, 6, -3, -10, -16, -19],  # a decline with no recovery
        [-15, -13, -6, 4, 13, 18, 20],  # a rise
    ]
)
_ARTIFACTS = (-66.0, 0.0, 264.0, 310.0)  # an open, zeroed or flushed line


@dataclass(frozen=True)
class Anesthetic:
    """One element for each operation. Bypass times are NaN for adults."""

    blood_loss: np.ndarray
    minutes_below_65: np.ndarray
    area_below_55: np.ndarray
    mean_heart_rate: np.ndarray
    dip_time: np.ndarray
    bypass_start: np.ndarray
    clamp_on: np.ndarray
    clamp_off: np.ndarray
    bypass_end: np.ndarray
    spo2_after: np.ndarray


def give_anesthetics(rng: Random, operations: Operations) -> tuple[Anesthetic, pl.DataFrame]:
    """The course of each anesthetic, and the readings (`case` is a position in `operations`)."""
    count, child, duration = len(operations), operations.child, operations.duration
    bleeding = rng.normal(0, 0.75, count)
    volume = np.where(child, operations.weight * 2.5, 65)
    blood_loss = (volume * np.exp(0.85 * operations.stress + bleeding) / 5).round() * 5
    on, off = rng.uniform(0.2, 0.32, count), rng.uniform(0.66, 0.8, count)
    dip = rng.uniform(0.25, 0.9, count)

    step = np.where(operations.arterial_line & ~child, 2, 5)
    case, tick = runs((duration // step + 1).astype(np.int64))
    minute = tick * step[case]
    progress = minute / duration[case]
    small = child[case]
    bypass = small & (progress >= on[case]) & (progress < off[case])
    clamp = small & (progress >= on[case] + 0.06) & (progress < off[case] - 0.1)

    def wander(sd: float) -> np.ndarray:
        kernel = 0.7 ** np.arange(8)
        white = rng.standard_normal(len(case) + len(kernel) - 1)
        return np.convolve(white, sd * kernel / np.linalg.norm(kernel), "valid")

    def around(mean: np.ndarray | float, sd: float) -> np.ndarray:
        return rng.normal(mean, sd, count)[case]

    fall = _falls(rng, operations, bleeding, dip, case, minute)
    pressure = np.where(
        small,
        around(50 + 1.2 * np.minimum(operations.age, 8), 2)
        + _shape(operations.cluster[case], progress)
        + wander(3.5),
        around(83 + 3 * operations.has("I10") - 4 * operations.drifted, 6.5) - fall + wander(4.5),
    ).clip(np.where(small, 20, 32), 160)
    pulse = np.where(bypass, 0, pressure * around(0.62, 0.07) + wander(2.5))
    resting = np.where(child, 140 - 12 * np.sqrt(operations.age), 70 + 9 * operations.emergency)
    heart_rate = (around(resting + 3 * bleeding, 9) + 0.4 * fall * ~small + wander(4)).clip(38)
    cold = np.minimum((progress - on[case]) / 0.1, (off[case] - progress) / 0.14).clip(0, 1) * small
    nadir = (35 - 4.2 * operations.stress + rng.normal(0, 1.3, count)).clip(18, 35.5)[case]
    warm = around(36.5, 0.3) - 0.5 * np.minimum(minute / 90, 1) * ~small + wander(0.07)
    spo2_after = (100 - rng.gamma(2, 0.7 + 0.6 * operations.stress)).round()
    saturation = np.where(progress < on[case], operations.spo2[case], spo2_after[case])

    charted = _charted(rng, operations, case, progress)
    line = charted & operations.arterial_line[case]
    cuff = charted & ~small & (~line | (tick % 15 == 0))
    slow = charted & ((step[case] == 5) | (tick % 3 == 0))
    artifact = np.where(chance(rng, 0.012, len(case)), rng.choice(_ARTIFACTS, len(case)), np.nan)
    cuff_pressure = pressure + rng.normal(0, 2.5, len(case))
    probe_out = chance(rng, 0.004, len(case)) & ~small

    def arterial(values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(artifact), values, artifact)

    signals = {
        "map": (line, arterial(pressure)),
        "sbp": (line, arterial(pressure + pulse * 2 / 3 + 1)),
        "dbp": (line, arterial(pressure - pulse / 3 - 1)),
        "map_cuff": (cuff, cuff_pressure),
        "sbp_cuff": (cuff, cuff_pressure + pulse * 2 / 3),
        "dbp_cuff": (cuff, cuff_pressure - pulse / 3),
        "heart_rate": (charted, heart_rate * ~clamp),
        "spo2": (
            slow,
            np.minimum(np.where(small, saturation, 98.7) + wander(0.9), 100) * ~probe_out,
        ),
        "etco2": (slow, (around(35, 2.5) - 0.1 * fall * ~small + wander(1.3)) * ~bypass),
        "temperature": (slow, warm + (nadir - warm) * cold),
    }

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(case, values, count) * step

    def at(fraction: np.ndarray) -> np.ndarray:
        return np.where(child, operations.start + np.floor(fraction * duration), np.nan)

    anesthetic = Anesthetic(
        blood_loss=blood_loss,
        minutes_below_65=total(~small & (pressure < 65)),
        area_below_55=total(~small * np.maximum(55 - pressure, 0)),
        mean_heart_rate=total(heart_rate) / total(np.ones(len(case))),
        dip_time=operations.start + np.floor(dip * duration),
        bypass_start=at(on),
        clamp_on=at(on + 0.06),
        clamp_off=at(off - 0.1),
        bypass_end=at(off) + 1,
        spo2_after=spo2_after,
    )
    return anesthetic, _readings(signals, case, operations.start[case] + minute)


def _falls(
    rng: Random,
    operations: Operations,
    bleeding: np.ndarray,
    dip: np.ndarray,
    case: np.ndarray,
    minute: np.ndarray,
) -> np.ndarray:
    """How far an adult's pressure is down: after induction, and once more during surgery."""
    count = len(operations)
    frailty = 0.12 * (operations.asa - 2) + 0.2 * operations.emergency
    induction = rng.gamma(3, 3.5, count) * np.exp(frailty)
    later = rng.gamma(2, 4.5, count) * np.exp(frailty + 0.15 * operations.stress + 0.3 * bleeding)
    width = rng.uniform(6, 28, count)
    from_dip = (minute - (dip * operations.duration)[case]) / width[case]
    return induction[case] * np.exp(-(((minute - 15) / 8) ** 2)) + later[case] * np.exp(
        -(from_dip**2)
    )


def _shape(cluster: np.ndarray, progress: np.ndarray) -> np.ndarray:
    knots = _SHAPES.shape[1]
    position = cluster * knots + progress * (knots - 1)
    return np.interp(position, np.arange(_SHAPES.size), _SHAPES.ravel())


def _charted(
    rng: Random, operations: Operations, case: np.ndarray, progress: np.ndarray
) -> np.ndarray:
    """A few records are lost whole, and a few have a gap."""
    count = len(operations)
    gap = np.where(chance(rng, 0.04, count), rng.uniform(0.2, 0.8, count), np.inf)
    return chance(rng, 0.99, count)[case] & (np.abs(progress - gap[case]) > 0.06)


def _readings(
    signals: dict[str, tuple[np.ndarray, np.ndarray]], case: np.ndarray, time: np.ndarray
) -> pl.DataFrame:
    """Long rows in the order of case, signal and time."""
    ticks = [np.flatnonzero(taken) for taken, _ in signals.values()]
    value = np.concatenate(
        [
            values[taken].round(1 if name == "temperature" else 0)
            for name, (taken, values) in signals.items()
        ]
    )
    signal = np.repeat(np.arange(len(signals)), [len(taken) for taken in ticks])
    tick = np.concatenate(ticks)
    order = np.argsort(case[tick], kind="stable")
    tick = tick[order]
    return pl.DataFrame(
        {
            "case": case[tick],
            "time": time[tick],
            "signal": named(list(signals), signal[order]),
            "value": value[order],
        }
    )
