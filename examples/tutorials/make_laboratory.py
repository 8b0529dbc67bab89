"""Write export/, a simulated laboratory's results and patients, and today.hl7, a few messages."""

import shutil
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import periop

FILES = {
    "labs": ("results.csv", {
        "patient_id": "MRN", "time": "Collected", "reported": "Authorised", "test": "Analyte",
        "value": "Result", "unit": "Units", "location": "Ward", "department": "Specialty",
    }),
    "patients": ("demographics.csv", {
        "patient_id": "MRN", "birth_date": "DOB", "sex": "Sex", "died": "Date of death",
    }),
}  # fmt: skip
TODAY = {
    "N001||Well^Wendy||19800214|F": [("Potassium", 4.1, "mmol/L"), ("Sodium", 140, "mmol/L")],
    "N002||Critical^Carl||19610709|M": [("Potassium", 7.1, "mmol/L"), ("Sodium", 139, "mmol/L")],
    # Far from normal, though none is beyond a critical limit.
    "N003||Frail^Frieda||19380302|F": [
        ("BUN", 95, "mg/dL"), ("Creatinine", 4.9, "mg/dL"), ("Albumin", 1.8, "g/dL"),
        ("Bicarbonate", 13, "mmol/L"), ("WBC", 29, "10*9/L"), ("Platelets", 50, "10*9/L"),
        ("Hemoglobin", 7.4, "g/dL"), ("Sodium", 127, "mmol/L"), ("CRP", 240, "mg/L"),
    ],
}  # fmt: skip

folder = Path("export")
folder.mkdir()
with TemporaryDirectory() as temporary:
    laboratory = periop.simulate(600, f"{temporary}/laboratory", population="laboratory")
    shutil.copy(laboratory / "SYNTHETIC.txt", folder)
    for table, (file, columns) in FILES.items():
        rows = pl.read_parquet(laboratory / table, columns=list(columns)).rename(columns)
        rows.write_csv(folder / file, datetime_format="%d/%m/%Y %H:%M", date_format="%d/%m/%Y")

now = f"{datetime.now().astimezone():%Y%m%d%H%M%z}"
segments = []
for number, (patient, results) in enumerate(TODAY.items()):
    segments += [
        f"MSH|^~\\&|LIS|HOSPITAL|||{now}||ORU^R01|{now}.{number}|P|2.5.1",
        f"PID|1||{patient}",
        "PV1|1|I|ward|||||||medicine",
        f"OBR|1||{now}.{number}|PANEL|||{now}",
        *(f"OBX||NM|{test}||{value}|{unit}|||||F" for test, value, unit in results),
    ]
Path("today.hl7").write_text("\n".join(segments) + "\n")
print("Wrote export/ and today.hl7")
