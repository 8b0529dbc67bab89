"""Patients known only to the laboratory: a medical stay, or a check-up.

A stay is a Markov chain over days. The hidden state moves the results, and gives the exact
chance of death within a week.
"""

import numpy as np
import polars as pl

from periop.simulator.analytes import TESTS, as_reported, measure, personal_levels
from periop.simulator.frames import (
    DAY,
    HOUR,
    SITE_SHARES,
    SITES,
    Random,
    chance,
    named,
    rows,
    stack,
)
from periop.simulator.operations import YEAR
from periop.simulator.settings import (
    FIRST_DAY,
    FOLLOWED_UNTIL,
    PERIOD_DAYS,
    Simulation,
    minutes,
    since,
)

_HOME, _DEAD = 5, 6
_CHARTED_DAYS, _HORIZON_DAYS = 28, 7
# From severities 0 to 4, home and dead, to the same seven on the next day.
_NEXT_DAY = np.array(
    [
        [0.66, 0.06, 0.004, 0, 0, 0.2758, 0.0002],
        [0.25, 0.685, 0.052, 0.003, 0, 0.0095, 0.0005],
        [0, 0.27, 0.653, 0.07, 0.005, 0, 0.002],
        [0, 0, 0.2, 0.6, 0.18, 0, 0.02],
        [0, 0, 0, 0.1, 0.62, 0, 0.28],
        [0, 0, 0, 0, 0, 1, 0],
        [0, 0, 0, 0, 0, 0, 1],
    ]
)
# Odds of worsening: under 60, to 80, older, and the same three once the drift has begun.
_FRAILTY = np.array([0.6, 1, 1.5, 1.2, 2, 3])
_DEPARTMENTS = ("medicine", "cardiology", "oncology", "emergency", "nephrology")
_LOCATIONS = ("ward", "icu", "palliative")


def simulate_wards(
    rng: Random, simulation: Simulation, patient_ids: pl.Series
) -> dict[str, pl.DataFrame]:
    count = len(patient_ids)
    person = np.arange(count)[:, None]
    age = np.where(
        chance(rng, 0.03, count), rng.uniform(3, 18, count), 18 + 80 * rng.beta(3, 2, count)
    )
    first_day = rng.integers(PERIOD_DAYS, size=count)
    days = minutes(FIRST_DAY) + (first_day[:, None] + np.arange(_CHARTED_DAYS)) * float(DAY)
    admitted = chance(rng, 0.8, count)
    frailty = np.searchsorted([60, 80], age) + 3 * since(simulation.drift_from, days[:, 0])
    states, risk = _stays(rng, admitted, frailty)
    dead = states == _DEAD
    # Deaths come before the morning's draws, so a week from any result is seven whole steps.
    died = days[:, 0] + dead.argmax(axis=1) * DAY + rng.integers(1, 5 * HOUR, count)
    severity = states[:, :_CHARTED_DAYS]
    tested = (severity < _HOME) & chance(rng, 0.6 + 0.1 * severity, severity.shape)
    tested[:, 0] = admitted

    # Long-term dialysis gives critical values that foretell nothing.
    on_dialysis = admitted & chance(rng, 0.04, count)
    levels = personal_levels(rng, count)
    for test, shift in (("creatinine", 8), ("bun", 3.5), ("potassium", 2.2)):
        levels[:, TESTS.index(test)] += shift * on_dialysis
    department = np.where(on_dialysis, 4, rng.choice(4, count, p=[0.45, 0.2, 0.2, 0.15]))
    intensive = severity + rng.normal(0, 0.9, (count, 1)) > 2.6
    location = intensive * np.where(department == 2, 2, 1)[:, None]

    draws = []
    for hour, share in (
        (5, 1.0),
        (12, 0.08 + 0.5 * (location == 1)),
        (18, 0.03 + 0.3 * (location == 1)),
    ):
        drawn = rows(
            tested & chance(rng, share, tested.shape),
            person=person,
            time=days + hour * HOUR + rng.integers(0, 3 * HOUR, days.shape),
            severity=severity,
            location=location,
            department=named(_DEPARTMENTS, department),
        )
        draws.append(drawn.with_columns(location=named(_LOCATIONS, drawn["location"].to_numpy())))
    checkup = {"severity": 0, "location": "outpatient", "department": "checkup"}
    draws.append(rows(~admitted[:, None], person=person, time=days[:, :1] + 9 * HOUR, **checkup))

    taken = stack(draws, "person", "time")
    who = taken["person"].to_numpy()
    site = rng.choice(len(SITES), count, p=SITE_SHARES)
    taken = taken.with_columns(patient_id=patient_ids.gather(who), site=site[who])
    in_icu = (taken["location"] == "icu").to_numpy()
    orders = {
        "renal": 0.9,
        "chemistry": 0.9,
        "blood": 0.8,
        "liver": 0.5,
        "clotting": 0.3,
        "local": 0.5,
    }
    results = measure(rng, simulation, taken, levels, {**orders, "gas": 0.05 + 0.7 * in_icu})
    sessions = on_dialysis[:, None] & (severity < _HOME) & (np.arange(_CHARTED_DAYS) % 2 == 0)
    truth = rows(
        np.ones_like(tested),
        patient_id=patient_ids,
        day=days,
        death7=dead[:, _HORIZON_DAYS:],
        death7_risk=risk,
    )
    with_results = results.select("patient_id", day=pl.col("time") // DAY * DAY)
    truth = truth.join(with_results, ["patient_id", "day"], "semi", maintain_order="left")
    return {
        "patients": rows(
            np.ones(count, dtype=bool),
            patient_id=patient_ids,
            birth_date=days[:, 0] - np.floor(age * YEAR / DAY) * DAY,
            sex=named(["M", "F"], chance(rng, 0.5, count)),
            died=np.where(dead[:, -1], died, np.nan),
            followed_until=float(FOLLOWED_UNTIL),
        ),
        "labs": as_reported(
            rng, simulation, results.sort("patient_id", "time", maintain_order=True)
        ),
        "events": rows(sessions, patient_id=patient_ids, time=days + 4 * HOUR, event="dialysis"),
        "truth/lab_days": truth.cast({"death7": pl.Int8}),
    }


def _stays(rng: Random, admitted: np.ndarray, frailty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's state on each day, and the chance of death within a week of a charted day."""
    worse = np.triu(np.ones_like(_NEXT_DAY, dtype=bool), 1) & (np.arange(_DEAD + 1) != _HOME)
    chains = _NEXT_DAY * np.where(worse, _FRAILTY[:, None, None], 1)
    chains /= chains.sum(axis=2, keepdims=True)
    bounds = chains.cumsum(axis=2)[..., :-1]
    count = len(admitted)
    history = [np.where(admitted, rng.choice(5, count, p=[0.35, 0.42, 0.18, 0.04, 0.01]), _HOME)]
    for _ in range(_CHARTED_DAYS + _HORIZON_DAYS - 1):
        history.append((rng.random((count, 1)) >= bounds[frailty, history[-1]]).sum(axis=1))
    states = np.column_stack(history)
    within_week = np.linalg.matrix_power(chains, _HORIZON_DAYS)[..., _DEAD]
    return states, within_week[frailty[:, None], states[:, :_CHARTED_DAYS]]
