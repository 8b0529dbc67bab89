"""Who comes to surgery, when, and for what: everything known before the first incision."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from periop.simulator.analytes import TESTS, personal_levels
from periop.simulator.conditions import CODES, burden, draw_conditions
from periop.simulator.frames import DAY, HOUR, SITE_SHARES, SITES, Random, chance, runs
from periop.simulator.settings import FIRST_DAY, PERIOD_DAYS, Simulation, minutes, since

YEAR = 365.25 * DAY
CONGENITAL = "congenital_cardiac"
CLUSTER_SHARES = (0.35, 0.25, 0.2, 0.2)


class Procedure(NamedTuple):
    name: str
    specialty: str
    share: float  # within adults, or within children
    minutes: float
    stress: float  # 0 to 3
    diagnosis: str


PROCEDURES = (
    Procedure("hysterectomy", "gynecology", 0.08, 130, 0.7, "D25.9"),
    Procedure("myomectomy", "gynecology", 0.05, 110, 0.5, "D25.1"),
    Procedure("ovarian_cystectomy", "gynecology", 0.05, 75, 0.2, "N83.209"),
    Procedure("hernia_repair", "general", 0.1, 70, 0.2, "K40.90"),
    Procedure("cholecystectomy", "general", 0.11, 90, 0.6, "K80.20"),
    Procedure("colectomy", "general", 0.14, 190, 1.8, "K57.32"),
    Procedure("pancreatectomy", "general", 0.04, 310, 2.6, "D13.6"),
    Procedure("hip_replacement", "orthopedic", 0.14, 120, 1.0, "M16.9"),
    Procedure("spinal_fusion", "orthopedic", 0.09, 200, 1.3, "M43.16"),
    Procedure("lobectomy", "thoracic", 0.08, 180, 2.0, "R91.1"),
    Procedure("aortic_repair", "vascular", 0.05, 250, 2.8, "I71.4"),
    Procedure("craniotomy", "neurosurgery", 0.07, 220, 1.5, "D32.0"),
    Procedure("asd_repair", CONGENITAL, 0.22, 150, 0.6, "Q21.1"),
    Procedure("vsd_repair", CONGENITAL, 0.33, 180, 1.1, "Q21.0"),
    Procedure("tetralogy_repair", CONGENITAL, 0.18, 240, 1.7, "Q21.3"),
    Procedure("avsd_repair", CONGENITAL, 0.12, 260, 2.1, "Q21.2"),
    Procedure("arterial_switch", CONGENITAL, 0.1, 310, 2.5, "Q20.3"),
    Procedure("norwood", CONGENITAL, 0.05, 360, 3.0, "Q23.4"),
)
_SHARE, _MINUTES, _STRESS = np.array([procedure[2:5] for procedure in PROCEDURES]).T
_SPECIALTY = np.array([procedure.specialty for procedure in PROCEDURES])
# Shares of patients: women in gynecology, other adults, children.
_MIX = {
    "hospital": (0.16, 0.73, 0.11), "adults": (0.18, 0.82, 0), "gynecology": (1, 0, 0),
    "children": (0, 0, 1),
}  # fmt: skip
_ASA_CUTS = np.array([-1.2, 2.2, 5.6, 9.0])


@dataclass(frozen=True)
class Operations:
    """One element for each operation. A person's operations are adjacent, in time order."""

    first: np.ndarray
    last: np.ndarray
    child: np.ndarray
    female: np.ndarray
    born: np.ndarray
    age: np.ndarray
    weight: np.ndarray
    height: np.ndarray
    site: np.ndarray
    conditions: np.ndarray  # (operations, conditions)
    on_dialysis: np.ndarray
    levels: np.ndarray  # (operations, tests), in SDs
    creatinine: np.ndarray
    spo2: np.ndarray
    procedure: np.ndarray
    stress: np.ndarray
    emergency: np.ndarray
    general_anesthesia: np.ndarray
    arterial_line: np.ndarray
    asa: np.ndarray
    high_asa_risk: np.ndarray
    cluster: np.ndarray  # the planted shape of a child's pressure trace
    drifted: np.ndarray
    admitted: np.ndarray
    start: np.ndarray
    duration: np.ndarray

    def __len__(self) -> int:
        return len(self.start)

    @property
    def end(self) -> np.ndarray:
        return self.start + self.duration

    def has(self, code: str) -> np.ndarray:
        return self.conditions[:, CODES.index(code)]

    def level(self, test: str) -> np.ndarray:
        return self.levels[:, TESTS.index(test)]


def plan_operations(rng: Random, simulation: Simulation, count: int) -> Operations:
    kind = rng.choice(3, count, p=_MIX[simulation.population])
    visits = np.where(kind == 2, 1, rng.choice([1, 2, 3], count, p=[0.87, 0.1, 0.03]))
    person = runs(visits)[0][:count]
    first = np.diff(person, prepend=-1) > 0
    gynecology, child = kind[person] == 0, kind[person] == 2

    def personal(values: np.ndarray) -> np.ndarray:
        return values[person]

    day = _days(rng, person)
    drifted = since(simulation.drift_from, day)
    procedure = _procedures(rng, gynecology, child)
    stress = _STRESS[procedure]
    emergency = chance(rng, np.where(child, 0.04, 0.07 + 0.04 * stress + 0.15 * drifted), count)
    hour = np.where(emergency, rng.uniform(0, 24, count), rng.uniform(7.5, 15, count))
    start = day + np.floor(hour * HOUR)

    first_age = np.select(
        [gynecology, child],
        [rng.uniform(20, 47, count), np.minimum(rng.lognormal(1.6 - 1.4 * stress, 0.7), 16)],
        18 + 76 * rng.beta(3.4, 2.6, count),
    )[first][person]
    born = np.floor((day[first][person] - first_age * YEAR) / DAY - 2) * DAY
    age = (start - born) / YEAR
    female = gynecology | personal(chance(rng, 0.44, count))
    conditions = draw_conditions(rng, first_age[first])[person]
    on_dialysis = ~gynecology & ~child & personal(chance(rng, 0.012, count))

    levels = 0.8 * personal(personal_levels(rng, count)) + 0.6 * personal_levels(rng, count)
    for test in ("hemoglobin", "hematocrit", "rbc"):
        levels[:, TESTS.index(test)] += 0.3 - 0.6 * female - 0.8 * drifted
    levels[:, TESTS.index("glucose")] += 1.5 * conditions[:, CODES.index("E11.9")]
    kidney = conditions[:, CODES.index("N18.3")]
    creatinine = np.where(child, 0.3 + 0.02 * age, 0.95 - 0.2 * female + 0.002 * (age - 55))
    creatinine *= np.exp(
        0.17 * levels[:, TESTS.index("creatinine")] + 0.6 * kidney + 1.9 * on_dialysis
    )

    anemia = np.maximum(-levels[:, TESTS.index("hemoglobin")] - 0.5, 0)
    illness = burden(conditions) + 0.04 * (age - 50) + 0.9 * anemia + 0.4 * stress + 4 * on_dialysis
    illness += 0.4 * np.maximum(levels[:, TESTS.index("pt")], 0) - 0.7
    illness = np.where(child, 2 + 1.4 * stress, illness)
    height = np.where(child, 50 + 27 * age**0.55, 176 - 13 * female)
    height *= 1 + 0.04 * personal(rng.standard_normal(count))
    mass_index = np.where(child, 15, 26 + 8 * conditions[:, CODES.index("E66.9")])
    mass_index = mass_index * personal(rng.lognormal(0, 0.12, count))
    lungs = 3 * conditions[:, CODES.index("J44.9")] + 14 * (child & (stress > 1.5))
    return Operations(
        first=first,
        last=np.roll(first, -1),
        child=child,
        female=female,
        born=born,
        age=age,
        weight=(mass_index * (height / 100) ** 2).round(1),
        height=height.round(),
        site=personal(rng.choice(len(SITES), count, p=SITE_SHARES)),
        conditions=conditions,
        on_dialysis=on_dialysis,
        levels=levels,
        creatinine=creatinine.clip(0.2, 14),
        spo2=(100 - lungs - rng.gamma(2.5, 1, count)).round(),
        procedure=procedure,
        stress=stress,
        emergency=emergency,
        general_anesthesia=(stress > 1) | child | chance(rng, 0.88, count),
        arterial_line=child | chance(rng, expit(2 * stress - 3.4), count),
        asa=1 + np.searchsorted(_ASA_CUTS, illness + rng.logistic(size=count)),
        high_asa_risk=expit(illness - _ASA_CUTS[1]),
        cluster=rng.choice(len(CLUSTER_SHARES), count, p=CLUSTER_SHARES),
        drifted=drifted,
        admitted=start - np.floor(rng.uniform(4, 26, count) * HOUR),
        start=start,
        duration=(_MINUTES[procedure] * rng.lognormal(0, 0.25, count)).round().clip(35, 700),
    )


def _days(rng: Random, person: np.ndarray) -> np.ndarray:
    """Days of surgery, months apart for one person. They wrap, so that every month is alike."""
    count = len(person)
    gaps = np.cumsum(rng.integers(90, 400, count))
    day = (rng.integers(PERIOD_DAYS, size=count)[person] + gaps) % PERIOD_DAYS
    return minutes(FIRST_DAY) + day[np.lexsort((day, person))] * float(DAY)


def _procedures(rng: Random, gynecology: np.ndarray, child: np.ndarray) -> np.ndarray:
    chosen = np.zeros(len(child), dtype=np.int64)
    for patients, offered in (
        (gynecology, _SPECIALTY == "gynecology"),
        (child, _SPECIALTY == CONGENITAL),
        (~gynecology & ~child, ~np.isin(_SPECIALTY, ["gynecology", CONGENITAL])),
    ):
        shares = _SHARE * offered
        chosen[patients] = rng.choice(len(PROCEDURES), patients.sum(), p=shares / shares.sum())
    return chosen
