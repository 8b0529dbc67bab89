"""The laboratory: its tests, how illness moves them, and how each site reports them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from periop.simulator.frames import LOINC_SITE, SI_SITE, Random, chance, named, rows
from periop.simulator.settings import Simulation, minutes, since

MICROMOLES_PER_MG_DL = 88.4
_GLUCOSE_MG_DL_PER_MMOL = 18.016


class Analyte(NamedTuple):
    test: str
    panel: str
    median: float
    spread: float  # SD of the logarithm
    illness: float  # SDs of shift for each step of severity
    digits: int
    unit: str | None


ANALYTES = (
    Analyte("creatinine", "renal", 0.85, 0.25, 0.7, 2, "mg/dL"),
    Analyte("bun", "chemistry", 15, 0.33, 0.9, 0, "mg/dL"),
    Analyte("sodium", "chemistry", 139, 0.022, -0.35, 0, "mmol/L"),
    Analyte("potassium", "chemistry", 4.1, 0.1, 0.35, 1, "mmol/L"),
    Analyte("chloride", "chemistry", 103, 0.03, 0, 0, "mmol/L"),
    Analyte("bicarbonate", "chemistry", 25, 0.11, -0.7, 0, "mmol/L"),
    Analyte("glucose", "chemistry", 108, 0.24, 0.4, 0, "mg/dL"),
    Analyte("calcium", "chemistry", 9.2, 0.055, -0.5, 1, "mg/dL"),
    Analyte("albumin", "liver", 4.0, 0.12, -0.8, 1, "g/dL"),
    Analyte("bilirubin", "liver", 0.6, 0.45, 0.6, 1, "mg/dL"),
    Analyte("alt", "liver", 22, 0.45, 0.5, 0, "U/L"),
    Analyte("ldh", "liver", 190, 0.22, 0.9, 0, "U/L"),
    Analyte("crp", "liver", 3, 0.8, 0.9, 1, "mg/L"),
    Analyte("ast", "clotting", 23, 0.38, 0.8, 0, "U/L"),
    Analyte("pt", "clotting", 12.3, 0.08, 0.8, 1, "s"),
    Analyte("inr", "clotting", 1.02, 0.08, 0.8, 2, None),
    Analyte("aptt", "clotting", 30, 0.12, 0.5, 1, "s"),
    Analyte("hemoglobin", "blood", 13, 0.13, -0.6, 1, "g/dL"),
    Analyte("hematocrit", "blood", 39, 0.12, -0.6, 1, "%"),
    Analyte("rbc", "blood", 4.4, 0.1, -0.6, 2, "10^12/L"),
    Analyte("mcv", "blood", 89, 0.05, 0, 1, "fL"),
    Analyte("mch", "blood", 29.6, 0.06, 0, 1, "pg"),
    Analyte("mchc", "blood", 33.3, 0.025, 0, 1, "g/dL"),
    Analyte("rdw", "blood", 13.4, 0.08, 0.6, 1, "%"),
    Analyte("wbc", "blood", 7, 0.3, 0.6, 1, "10^9/L"),
    Analyte("platelets", "blood", 245, 0.28, -0.7, 0, "10^9/L"),
    Analyte("lactate", "gas", 1.1, 0.33, 1.0, 1, "mmol/L"),
    Analyte("ph", "gas", 7.4, 0.005, -0.7, 2, None),
    Analyte("pco2", "gas", 40, 0.11, 0.2, 0, "mmHg"),
    Analyte("po2", "gas", 95, 0.18, -0.4, 0, "mmHg"),
    # Tests that no terminology knows. Every third one follows the patient's state.
    *(
        Analyte(
            f"local_assay_{number:02}", "local", 3.0 * number, 0.3, 0.9 * (number % 3 == 0), 1, "AU"
        )
        for number in range(1, 41)
    ),
)
TESTS = tuple(analyte.test for analyte in ANALYTES)
PANELS = ("renal", "chemistry", "liver", "clotting", "blood", "gas", "local")

_PANEL_OF = np.array([PANELS.index(analyte.panel) for analyte in ANALYTES])
_MEDIAN, _SPREAD, _ILLNESS = np.array([analyte[2:5] for analyte in ANALYTES]).T
# Tests that move with another: (leader, correlation).
_FOLLOWERS = {
    "hematocrit": ("hemoglobin", 0.97), "rbc": ("hemoglobin", 0.85), "mcv": ("hemoglobin", 0.4),
    "mch": ("mcv", 0.9), "rdw": ("hemoglobin", -0.5), "inr": ("pt", 0.97), "alt": ("ast", 0.7),
}  # fmt: skip
# test: (unit, SI units in one usual unit, digits)
_SI_UNITS = {
    "creatinine": ("µmol/L", MICROMOLES_PER_MG_DL, 0), "hemoglobin": ("g/L", 10.0, 0),
    "glucose": ("mmol/L", 1 / _GLUCOSE_MG_DL_PER_MMOL, 1), "albumin": ("g/L", 10.0, 0),
    "bilirubin": ("umol/L", 17.1, 0), "calcium": ("mmol/L", 1 / 4.008, 2),
}  # fmt: skip
_LOINC = {
    "creatinine": "2160-0", "hemoglobin": "718-7", "potassium": "2823-3", "sodium": "2951-2",
    "platelets": "777-3",
}  # fmt: skip


def personal_levels(rng: Random, people: int) -> np.ndarray:
    """Each person's usual level of each test, in SDs from the median."""
    levels = rng.standard_normal((people, len(TESTS)), dtype=np.float32)
    for test, (leader, correlation) in _FOLLOWERS.items():
        own = np.sqrt(1 - correlation**2) * levels[:, TESTS.index(test)]
        levels[:, TESTS.index(test)] = correlation * levels[:, TESTS.index(leader)] + own
    return levels.clip(-3.5, 3.5)


def measure(
    rng: Random,
    simulation: Simulation,
    draws: pl.DataFrame,
    levels: np.ndarray,
    orders: dict[str, np.ndarray | float],
) -> pl.DataFrame:
    """The results of blood draws, in the usual units.

    `draws` has `person` (a row of `levels`), `time` and `severity` (0 to 4); its other columns
    are passed on. `orders` is the chance that a draw includes each panel.
    """
    count = len(draws)
    panels = np.column_stack([chance(rng, orders.get(panel, 0), count) for panel in PANELS])
    ordered = panels[:, _PANEL_OF]
    local = np.equal(_PANEL_OF, PANELS.index("local"))
    ordered[:, local] &= chance(rng, 0.15, (count, int(local.sum())))
    drifted = since(simulation.drift_from, draws["time"].to_numpy())
    ordered[:, TESTS.index("ldh")] &= ~drifted
    ordered[:, TESTS.index("albumin")] &= ~drifted | chance(rng, 0.4, count)

    draw, test = np.nonzero(ordered)
    severity = draws["severity"].to_numpy()[draw]
    noise = (0.3 + 0.22 * severity) * rng.standard_normal(len(draw))
    deviation = levels[draws["person"].to_numpy()[draw], test] + _ILLNESS[test] * severity + noise
    value = _MEDIAN[test] * np.exp(_SPREAD[test] * deviation)
    results = draws.drop("person", "severity")[draw].with_columns(
        test=named(TESTS, test), value=value
    )
    return pl.concat([results, _new_assay(rng, draws, drifted & panels[:, PANELS.index("liver")])])


def _new_assay(rng: Random, draws: pl.DataFrame, where: np.ndarray) -> pl.DataFrame:
    """A test that the laboratory offers only once the drift has begun."""
    added = rows(where, test="new_assay", value=rng.lognormal(2, 0.3, len(draws)))
    return draws.drop("person", "severity").filter(where).hstack(added)


def as_reported(rng: Random, simulation: Simulation, results: pl.DataFrame) -> pl.DataFrame:
    """Results as text, under the names and in the units of each site."""
    test, at_si_site = pl.col("test"), pl.col("site") == SI_SITE
    usual = {analyte.test: (analyte.unit, 1.0, analyte.digits) for analyte in ANALYTES}
    usual |= {"egfr": ("mL/min/1.73m2", 1.0, 0), "new_assay": ("AU", 1.0, 1)}
    formats = pl.DataFrame(
        [
            (name, si, *(_SI_UNITS.get(name, form) if si else form))
            for name, form in usual.items()
            for si in (False, True)
        ],
        schema=["test", "si", "unit", "factor", "digits"],
        orient="row",
    )
    results = results.with_columns(si=at_si_site).join(
        formats, ["test", "si"], maintain_order="left"
    )
    if simulation.unit_change_from:
        # The analyzer moves to mmol/L, and the interface goes on saying mg/dL.
        changed = (test == "glucose") & ~at_si_site
        changed &= pl.col("time") >= minutes(simulation.unit_change_from)
        results = results.with_columns(
            factor=pl.when(changed).then(1 / _GLUCOSE_MG_DL_PER_MMOL).otherwise("factor"),
            digits=pl.when(changed).then(1).otherwise("digits"),
        )
    number = pl.col("value") * pl.col("factor")
    text = (
        pl.when((test == "potassium") & pl.Series(chance(rng, 0.01, len(results))))
        .then(pl.lit("hemolyzed"))
        .when((test == "crp") & (number < 1))
        .then(pl.lit("<1.0"))
        .when(pl.col("digits") == 0)
        .then(number.round().cast(pl.Int64).cast(pl.String))
        .otherwise(
            pl.when(pl.col("digits") == 1)
            .then(number.round(1))
            .otherwise(number.round(2))
            .cast(pl.String)
        )
    )
    # One analyzer run reports all the tests of a draw together, 20 to 90 minutes after it.
    delay = 20 + pl.col("time").floor() * 37 % 71
    return results.select(
        "patient_id",
        "time",
        pl.when(pl.col("site") == LOINC_SITE).then(test.replace(_LOINC)).otherwise(test),
        text.alias("value"),
        "unit",
        (pl.col("time") + delay).alias("reported"),
        "location",
        "department",
    )
