"""Outcomes in the label schema of MEDS, the Medical Event Data Standard."""

import re
from pathlib import Path

import polars as pl

from periop.core.errors import InputError
from periop.extract.parsing.times import to_local
from periop.extract.reading import Extract


def meds_label_file(folder: str | Path, outcome: str) -> Path:
    if not re.fullmatch(r"\w[\w .-]{0,99}", outcome):
        raise InputError(
            f"The outcome '{outcome}' cannot name a file. Rename it, with letters, digits and _."
        )
    return Path(folder, f"{outcome}.parquet")


def meds_label_rows(table: pl.DataFrame, outcome: str, extract: Extract) -> pl.DataFrame:
    """One outcome of the analysis table. The schema has no empty label: unknowns are left out."""
    patients, moments = table["patient_id"], table["predicted_at"]
    if moments.has_nulls():
        raise InputError(
            "MEDS labels need the time of each prediction, and the cases have none. Say which "
            "column it is in the study, such as columns: {end: ITS_NAME}"
        )
    if extract.numbered and patients.equals(table["case_id"]):
        raise InputError(
            "MEDS labels need each case's patient. Say which column it is in the study: "
            "columns: {patient_id: ITS_NAME}"
        )
    subjects = patients.cast(pl.Int64, strict=False)
    if len(others := patients.filter(subjects.is_null())):
        raise InputError(
            f"MEDS identifies patients by whole numbers, and '{others[0]}' is not one. "
            "Map patient_id to the subject_id of your MEDS data under `columns`."
        )
    if subjects.n_unique() < patients.n_unique():
        raise InputError(
            "MEDS identifies patients by whole numbers, which would merge patients such as 007 and "
            "7. Map patient_id to the subject_id of your MEDS data under `columns`."
        )
    # MEDS times carry no zone, so they are on the clock that the records were written on.
    times = to_local(moments, extract.options.timezone)
    labels = table[outcome].cast(pl.Boolean)
    rows = pl.DataFrame({"subject_id": subjects, "prediction_time": times, "boolean_value": labels})
    return rows.drop_nulls().sort(rows.columns)
