"""Diagnosis codes: the history taken at a clinic visit, and the coded stay."""

import numpy as np
import polars as pl

from periop.simulator.conditions import CODES
from periop.simulator.frames import DAY, Random, chance, named, rows, stack
from periop.simulator.operations import PROCEDURES, Operations

_COMPLICATIONS = {
    "lung": ("J18.9", "J98.11", "J90", "J95.821", "J95.811"),
    "cardiac": ("R57.0", "I46.9", "I31.4"),
    "rhythm": ("I47.1", "I44.2", "I48.91"),
    "infectious": ("A41.9", "N39.0", "T81.41XA"),
    "other": ("I82.90", "R18.8", "K72.00"),
}


def code_diagnoses(
    rng: Random, operations: Operations, fates: dict[str, np.ndarray], coded: np.ndarray
) -> pl.DataFrame:
    """Rows of the clinic visit have a time; those of the stay have a `poa` flag."""
    count = len(operations)
    case = np.arange(count)
    visit = operations.start - np.floor(rng.uniform(3, 45, count) * DAY)
    principal = named([procedure.diagnosis for procedure in PROCEDURES], operations.procedure)
    history: list[tuple[np.ndarray, str | pl.Series]] = [
        (np.ones(count, dtype=bool), principal),
        (operations.on_dialysis, "N18.6"),
        *((operations.has(code), code) for code in CODES),
    ]
    found = [rows(has, case=case, code=code, time=visit, poa=None) for has, code in history]

    def code_stay(where: np.ndarray, code: str | pl.Series, poa: str) -> None:
        found.append(rows(where & coded, case=case, code=code, poa=poa))

    for has, code in history:
        code_stay(has, code, "Y")
    for name, codes in _COMPLICATIONS.items():
        chosen = named(codes, rng.integers(len(codes), size=count))
        code_stay(fates[name], chosen, "N")
        # The same code on arrival is no complication.
        code_stay(~fates[name] & chance(rng, 0.01, count), chosen, "Y")
    # Coders miss most kidney injury: it is coded only beside another complication.
    code_stay(fates["aki"] & fates["other"], "N17.9", "N")
    code_stay(~operations.child & chance(rng, 0.1, count), "Z87.891", "1")
    return stack(found, "case")
