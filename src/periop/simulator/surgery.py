"""The tables and the truth of one batch of surgical patients."""

import numpy as np
import polars as pl

from periop.simulator.analytes import as_reported
from periop.simulator.anesthetic import Anesthetic, give_anesthetics
from periop.simulator.coding import code_diagnoses
from periop.simulator.drugs import chart_drugs
from periop.simulator.frames import SI_SITE, SITES, Random, identifiers, named, rows
from periop.simulator.kidney import Kidney, follow_kidneys
from periop.simulator.operations import PROCEDURES, Operations, plan_operations
from periop.simulator.recovery import Recovery, chart_events, recover
from periop.simulator.risks import CLASSES, draw_fates, true_risks
from periop.simulator.settings import Simulation
from periop.simulator.surgical_labs import order_labs

# column: (lowest, highest, digits). Noisy functions of complexity, not the published scores.
_STAND_IN_SCORES = {
    "rachs1": (1, 6, 0),
    "aristotle": (1.5, 15, 1),
    "sts_eacts_mortality": (0.1, 5, 1),
    "sts_eacts_morbidity": (0.1, 5, 1),
}


def simulate_surgery(
    rng: Random, simulation: Simulation, case_numbers: np.ndarray, patient_ids: pl.Series
) -> dict[str, pl.DataFrame]:
    """Tables by the folder they go to. `patient_ids` has an identifier to spare for each case."""
    operations = plan_operations(rng, simulation, len(case_numbers))
    anesthetic, readings = give_anesthetics(rng, operations)
    risks = true_risks(operations, anesthetic)
    fates = draw_fates(rng, risks)
    recovery = recover(rng, operations, fates)
    kidney = follow_kidneys(rng, operations, fates["aki"], recovery)

    cases = pl.DataFrame(
        {
            "case_id": identifiers("C", case_numbers, 8),
            "patient_id": patient_ids.gather(recovery.patient),
            "encounter_id": identifiers("E", case_numbers, 8),
        }
    ).hstack(_describe(rng, operations, anesthetic, recovery, fates["death"]))

    def keyed(frame: pl.DataFrame, *keys: str) -> pl.DataFrame:
        return cases.select(keys)[frame["case"]].hstack(frame.drop("case"))

    time = pl.col("time")
    results = order_labs(rng, simulation, operations, anesthetic, recovery, kidney)
    labs = keyed(results, "patient_id", "admitted", "specialty").with_columns(
        site=operations.site[results["case"].to_numpy()],
        location=pl.when(time < pl.col("admitted"))
        .then(pl.lit("outpatient"))
        .otherwise(pl.lit("ward")),
        department="specialty",
    )
    codes = code_diagnoses(rng, operations, fates, recovery.coded)
    encounter = pl.col("encounter_id")
    events = chart_events(rng, operations, anesthetic, fates, recovery, kidney.new_dialysis)
    return {
        "cases": cases,
        "patients": rows(
            recovery.final,
            patient_id=cases["patient_id"],
            birth_date=operations.born,
            sex=cases["sex"],
            died=recovery.died,
            followed_until=recovery.followed_until,
        ),
        "labs": as_reported(rng, simulation, labs),
        "vitals": keyed(readings, "case_id"),
        "drugs": keyed(chart_drugs(rng, operations, anesthetic), "case_id"),
        "diagnoses": keyed(codes, "patient_id", "encounter_id").with_columns(
            pl.when(time.is_null()).then(encounter).otherwise(encounter + "-clinic"),
            system=pl.lit("icd10"),
        ),
        "procedures": cases.select("case_id", code="procedure", system=pl.lit("local")),
        "events": keyed(events, "patient_id"),
        "truth/cases": cases.select("case_id", "patient_id").hstack(
            _truth(operations, risks, fates, recovery, kidney)
        ),
    }


def _describe(
    rng: Random,
    operations: Operations,
    anesthetic: Anesthetic,
    recovery: Recovery,
    died: np.ndarray,
) -> pl.DataFrame:
    """The columns of `cases`."""
    count, child = len(operations), operations.child
    roman = operations.site == SI_SITE
    spellings = ["1", "2", "3", "4", "5", "I", "II", "III", "IV", "V"]
    asa = named(spellings, operations.asa - 1 + 5 * roman) + named(["", "E"], operations.emergency)

    def of_procedure(field: str) -> pl.Series:
        return named([getattr(procedure, field) for procedure in PROCEDURES], operations.procedure)

    def stand_in(lowest: float, highest: float, digits: int) -> np.ndarray:
        rank = ((operations.stress - 0.4) / 2.8 + rng.normal(0, 0.1, count)).clip(0, 1)
        return np.where(child, (lowest + rank * (highest - lowest)).round(digits), np.nan)

    through_side = (operations.stress < 1.2) & (rng.random(count) < 0.3)
    return rows(
        np.ones(count, dtype=bool),
        start=operations.start,
        end=operations.end,
        admitted=operations.admitted,
        discharged=recovery.discharged,
        died_in_hospital=died,
        age=np.where(child, operations.age.round(2), np.floor(operations.age)),
        sex=named(["M", "F"], operations.female),
        asa=asa,
        procedure=of_procedure("name"),
        site=named(SITES, operations.site),
        specialty=of_procedure("specialty"),
        diagnosis=of_procedure("diagnosis"),
        emergency=operations.emergency,
        anesthesia=named(["regional", "general"], operations.general_anesthesia),
        weight=operations.weight,
        height=operations.height,
        spo2_preop=operations.spo2,
        spo2_postop=np.where(child, anesthetic.spo2_after, np.nan),
        access=named([None, "sternotomy", "thoracotomy"], child * (1 + through_side)),
        **{name: stand_in(*scale) for name, scale in _STAND_IN_SCORES.items()},
    )


def _truth(
    operations: Operations,
    risks: dict[str, np.ndarray],
    fates: dict[str, np.ndarray],
    recovery: Recovery,
    kidney: Kidney,
) -> pl.DataFrame:
    """Each label, null where the records cannot tell, and its risk."""
    always = np.ones(len(operations), dtype=bool)
    known = {
        "aki": kidney.assessable,
        "reintubation": recovery.airway_charted & ~recovery.tracheostomy,
        "death": always,
        "death30": recovery.followed_30_days,
        **dict.fromkeys((*CLASSES, "complication"), recovery.coded),
    }

    def label(values: np.ndarray, where: np.ndarray) -> pl.Series:
        return pl.Series(np.where(where, values, np.nan), nan_to_null=True).cast(pl.Int8)

    columns: dict[str, pl.Series | np.ndarray] = {}
    for name, where in known.items():
        columns |= {name: label(fates[name], where), f"{name}_risk": risks[name]}
    return pl.DataFrame(columns).with_columns(
        pulmonary="lung",
        pulmonary_risk="lung_risk",
        high_asa=label(operations.asa > 2, always),
        high_asa_risk=operations.high_asa_risk,
        aki_stage=label(kidney.stage, kidney.assessable),
        renal_failure=label(fates["aki"] & fates["other"], recovery.coded),
        cluster=label(operations.cluster, operations.child),
    )
