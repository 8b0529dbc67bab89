"""Long-standing conditions, and the planted pairs of them that raise the ASA class."""

from typing import NamedTuple

import numpy as np

from periop.simulator.frames import Random, chance


class Condition(NamedTuple):
    code: str
    share: float  # at age 55
    aging: float  # log of the change in share for each 20 years
    asa: float  # log odds of a higher class


CONDITIONS = (
    Condition("I50.9", 0.05, 0.8, 1.6),
    Condition("J44.9", 0.07, 0.6, 1.1),
    Condition("N18.3", 0.06, 0.8, 0.8),
    Condition("C18.9", 0.06, 0.5, 0.7),
    Condition("C78.7", 0.012, 0.5, 1.3),
    Condition("I25.10", 0.08, 0.8, 0.8),
    Condition("I73.9", 0.03, 0.7, 0.6),
    Condition("I69.30", 0.025, 0.8, 0.8),
    Condition("K74.60", 0.012, 0.2, 1.2),
    Condition("I10", 0.25, 0.5, 0.1),
    Condition("E11.9", 0.1, 0.4, 0.2),
    *(
        Condition(code, 0.07, 0, 0)
        for code in (
            "E66.9", "G47.33", "D50.9", "K64.9", "E03.9", "E78.5", "J45.909", "K21.9", "F32.9",
            "F17.210", "M54.2", "G43.909", "L30.9", "J30.9", "F41.9", "K59.00", "H52.4", "E55.9",
            "M19.90", "G47.00",
        )
    ),
)  # fmt: skip
CODES = tuple(condition.code for condition in CONDITIONS)
PLANTED_PAIRS = (
    ("E11.9", "I10"), ("E66.9", "G47.33"), ("D50.9", "K64.9"), ("E03.9", "E78.5"),
    ("J45.909", "K21.9"), ("F17.210", "F32.9"),
)  # fmt: skip
PAIR_LOG_ODDS = 2.5

_SHARE, _AGING, _ASA = np.array([condition[1:] for condition in CONDITIONS]).T
_PAIRS = np.array([[CODES.index(code) for code in pair] for pair in PLANTED_PAIRS])


def draw_conditions(rng: Random, age: np.ndarray) -> np.ndarray:
    """Which conditions each adult has: (people, conditions)."""
    share = _SHARE * np.exp(_AGING * (age[:, None] - 55) / 20)
    present = chance(rng, share, share.shape)
    for pair in _PAIRS:
        present[:, pair] |= chance(rng, 0.015, (len(age), 1))
    return present & (age >= 18)[:, None]


def burden(present: np.ndarray) -> np.ndarray:
    """What the conditions add to the log odds of a higher ASA class."""
    pairs = present[:, _PAIRS].all(axis=2).sum(axis=1)
    return (present * _ASA).sum(axis=1) + PAIR_LOG_ODDS * pairs
