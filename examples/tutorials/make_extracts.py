"""Write two simulated hospitals, ours/ and theirs/, as a data warehouse would export them."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import periop

FILES = {
    "cases": ("OR_LOG", {
        "case_id": "LOG_ID", "patient_id": "PAT_MRN", "start": "AN_START_DTTM",
        "end": "AN_STOP_DTTM", "admitted": "HOSP_ADMSN_TIME", "discharged": "HOSP_DISCH_TIME",
        "asa": "ASA_RATING", "specialty": "SERVICE", "emergency": "EMERGENT_YN",
        "weight": "WEIGHT_KG",
    }),
    "patients": ("PAT_DEMOG", {
        "patient_id": "PAT_MRN", "birth_date": "DOB", "sex": "GENDER", "died": "DEATH_DTTM",
    }),
    "labs": ("LIS_RESULTS", {
        "patient_id": "PAT_MRN", "time": "SPECIMN_TAKEN_TIME", "reported": "RESULT_TIME",
        "test": "COMPONENT", "value": "ORD_VALUE", "unit": "REFERENCE_UNIT",
    }),
    "vitals": ("AIMS_FLOWSHEET", {
        "case_id": "LOG_ID", "time": "RECORDED_TIME", "signal": "FLO_MEAS_NAME",
        "value": "MEAS_VALUE",
    }),
}  # fmt: skip
# The tests and signals that were asked for, under the hospital's names.
NAMES = {
    "creatinine": "CREAT SER", "2160-0": "CREAT SER", "hemoglobin": "HGB", "718-7": "HGB",
    "bun": "BUN", "glucose": "GLUCOSE", "albumin": "ALBUMIN",
    "map": "ART MEAN", "map_cuff": "NIBP MEAN",
}  # fmt: skip


def export(folder: Path, **settings: int | str) -> None:
    folder.mkdir()
    with TemporaryDirectory() as temporary:
        hospital = periop.simulate(1500, f"{temporary}/hospital", population="adults", **settings)
        shutil.copy(hospital / "SYNTHETIC.txt", folder)
        for table, (file, columns) in FILES.items():
            rows = pl.read_parquet(hospital / table, columns=list(columns))
            for name in {"test", "signal"} & set(columns):
                local = pl.col(name).replace_strict(NAMES, default=None)
                rows = rows.with_columns(local).drop_nulls(name)
            rows.rename(columns).write_csv(
                folder / f"{file}.txt", separator="|", null_value="NULL",
                datetime_format="%m/%d/%Y %H:%M", date_format="%m/%d/%Y",
            )  # fmt: skip
    print(f"Wrote {folder}/")


export(Path("ours"))
export(Path("theirs"), seed=1, drift_from="2020-01-01")
