"""The encounters of diagnoses, spelled as those of cases."""

import re

import polars as pl

from periop.extract.quality import Quality

UNMATCHED = "on none of the patient's diagnoses"

_NUMBER = re.compile(r"0*(\d+)(?:\.0+)?")


def _bare(encounter: str) -> str:
    return number[1] if (number := _NUMBER.fullmatch(encounter)) else encounter.casefold()


def match_encounters(
    diagnoses: pl.DataFrame, cases: pl.DataFrame | None, quality: Quality
) -> pl.DataFrame:
    """Give each diagnosis its patient's own spelling of the encounter: 007, 7 and 7.0 are one."""
    if cases is None or "encounter_id" not in cases or not diagnoses["encounter_id"].count():
        return diagnoses
    keys = ["patient_id", "encounter_id"]
    stays = cases[:, keys].drop_nulls().rows()
    named = set(diagnoses[:, keys].drop_nulls().unique().iter_rows())
    spelled = {(patient, _bare(stay)): stay for patient, stay in sorted(stays)}
    changes = [
        (patient, given, stay)
        for patient, given in named.difference(stays)
        if (stay := spelled.get((patient, _bare(given))))
    ]
    coded = named | {(patient, stay) for patient, _, stay in changes}
    patients = {patient for patient, _ in named}
    unmatched = [
        stay for patient, stay in stays if patient in patients and (patient, stay) not in coded
    ]
    quality.count(
        "cases", "encounter_id", UNMATCHED, "kept", len(unmatched),
        fix="If these stays have been coded, export encounter_id the same way in both tables.",
    )  # fmt: skip
    if not changes:
        return diagnoses
    respelled = pl.DataFrame(changes, [*keys, "stay"], orient="row")
    stay = diagnoses[:, keys].join(respelled, keys, "left", maintain_order="left")["stay"]
    return diagnoses.with_columns(encounter_id=stay.fill_null(diagnoses["encounter_id"]))
