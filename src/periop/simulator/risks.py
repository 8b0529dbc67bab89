"""The true risks at the end of surgery, and what then befalls each patient.

Every coefficient here is made up. None is a clinical finding.
"""

import numpy as np
from scipy.special import expit, ndtr, ndtri

from periop.simulator.anesthetic import Anesthetic
from periop.simulator.frames import Random
from periop.simulator.operations import Operations

CLASSES = ("lung", "cardiac", "rhythm", "infectious", "other")
CLUSTER_LOG_ODDS = np.array([-0.7, 0.7, 1.5, -0.2])
DRIFT_LOG_ODDS = 0.8

# Complications come together: each one loads on a hidden course that the patient's outcomes share.
_SHARED = 0.6
_OWN = np.sqrt(1 - _SHARED**2)


def true_risks(operations: Operations, anesthetic: Anesthetic) -> dict[str, np.ndarray]:
    adult, child = _adult_logits(operations, anesthetic), _child_logits(operations, anesthetic)
    shift = DRIFT_LOG_ODDS * operations.drifted
    risks = {
        name: expit(np.where(operations.child, child[name], adult[name]) + shift) for name in adult
    }
    risks["death30"] = 1 - (1 - risks["death"]) ** 1.25
    risks["complication"] = _any_of([risks[name] for name in CLASSES])
    return risks


def draw_fates(rng: Random, risks: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Correlated events, each with exactly its stated probability (a Gaussian copula)."""
    count = len(risks["death"])
    course = _SHARED * rng.standard_normal(count)
    luck = {
        name: ndtr(course + _OWN * rng.standard_normal(count))
        for name in ("aki", "reintubation", "death", *CLASSES)
    }
    luck["death30"] = luck["death"]
    fates = {name: luck[name] < risks[name] for name in luck}
    fates["complication"] = np.any([fates[name] for name in CLASSES], axis=0)
    return fates


def _any_of(risks: list[np.ndarray]) -> np.ndarray:
    """The chance of at least one event, integrated over the shared course."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(16)
    spared = ndtr((_SHARED * nodes - ndtri(np.array(risks))[..., None]) / _OWN).prod(axis=0)
    return 1 - (spared * weights).sum(axis=1) / weights.sum()


def _above(values: np.ndarray, knee: float) -> np.ndarray:
    return np.maximum(values - knee, 0)


def _adult_logits(operations: Operations, anesthetic: Anesthetic) -> dict[str, np.ndarray]:
    stress, emergency = operations.stress, operations.emergency
    heart, lungs = operations.has("I50.9"), operations.has("J44.9")
    asa = operations.asa - 2
    old = _above(operations.age, 62) / 10
    anemia = _above(-operations.level("hemoglobin"), 0.5)
    wasting = _above(-operations.level("albumin"), 0.3)
    kidney = np.minimum(_above(operations.creatinine, 1.0), 1.2)
    hypoxia = _above(-operations.spo2, -96)
    hypotension = np.log1p(anesthetic.minutes_below_65 / 10)
    deep = np.log1p(anesthetic.area_below_55 / 40)
    bleeding = np.log1p(anesthetic.blood_loss / 400)
    tachycardia = _above(anesthetic.mean_heart_rate, 80) / 10
    long = _above(operations.duration, 180) / 120
    sodium = np.minimum(operations.level("sodium") ** 2, 6)
    return {
        "aki": -4.4 + 0.2 * asa + 0.35 * old + 1.3 * kidney + 0.8 * hypotension + 0.4 * deep
        + 1.2 * kidney * hypotension + 0.9 * bleeding + 0.7 * anemia + 0.7 * emergency
        + 0.7 * operations.has("E11.9") + 0.3 * stress,
        "reintubation": -5.6 + 0.3 * asa + 0.5 * old + 1.1 * lungs + 0.35 * hypoxia + 0.9 * long
        + 1.1 * lungs * long + 0.9 * heart + 0.9 * wasting + 0.9 * emergency + 0.65 * stress,
        "lung": -4.7 + 0.2 * asa + 0.5 * old + 0.7 * lungs + 0.4 * hypoxia + 0.75 * stress
        + 0.5 * lungs * stress + 0.7 * long + 0.8 * wasting + 0.7 * emergency + 0.4 * bleeding,
        "death": -6.5 + 0.4 * asa + 0.65 * old + 1.2 * emergency + 0.55 * emergency * old
        + 1.0 * heart + 1.1 * wasting + 0.7 * deep + 0.9 * bleeding + 0.8 * tachycardia
        + 0.25 * sodium + 1.4 * operations.has("C78.7") + 0.35 * stress,
        "cardiac": -5.2 + 0.3 * asa + 0.3 * old + 1.2 * heart + 0.6 * deep + 0.4 * tachycardia,
        "rhythm": -4.4 + 0.5 * old + 0.7 * heart + 0.4 * stress,
        "infectious": -4.0 + 0.6 * wasting + 0.5 * long + 0.7 * emergency + 0.3 * stress,
        "other": -3.9 + 0.2 * asa + 0.6 * bleeding + 0.6 * kidney + 0.3 * hypotension,
    }  # fmt: skip


def _child_logits(operations: Operations, anesthetic: Anesthetic) -> dict[str, np.ndarray]:
    trace = CLUSTER_LOG_ODDS[operations.cluster]
    complexity = operations.stress - 1.4
    infant = np.exp(-operations.age / 0.4)
    bypass = _above(anesthetic.bypass_end - anesthetic.bypass_start, 90) / 60
    hypoxia = _above(-anesthetic.spo2_after, -96) / 3
    strain = 0.3 * complexity + 0.6 * infant + 0.4 * bypass + 0.5 * infant * bypass
    return {
        "aki": -2.5 + strain + 0.7 * trace,
        "reintubation": -3.6 + strain + 0.5 * trace + 0.4 * hypoxia,
        "lung": -2.5 + strain + trace + 0.6 * hypoxia,
        "death": -4.8 + 1.3 * strain + 0.8 * trace,
        "cardiac": -3.9 + strain + 1.2 * trace,
        "rhythm": -3.2 + 0.5 * complexity + 0.5 * bypass + 0.6 * trace,
        "infectious": -3.6 + 1.1 * infant + 0.4 * bypass + 0.3 * trace,
        "other": -3.3 + 0.7 * strain + 0.7 * trace,
    }
