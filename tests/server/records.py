"""A simulated patient's records as JSON, FHIR and HL7."""

import json
from datetime import date
from itertools import groupby

import polars as pl

from tests.server.support import oru


def tables_of(model, patient_id, *names):
    """JSON for one patient of the extract that lies beside the model."""
    frames = {name: pl.read_parquet(model.parent / "extract" / name) for name in names}
    own = {"patient_id": [patient_id]}
    if "cases" in frames:
        own["case_id"] = frames["cases"].filter(patient_id=patient_id)["case_id"].to_list()
        frames["cases"] = frames["cases"].select("case_id", "patient_id", "start", "end", "asa")
    frames["patients"] = frames["patients"].select("patient_id", "birth_date", "sex")
    tables = {}
    for name, frame in frames.items():
        key = "patient_id" if "patient_id" in frame.columns else "case_id"
        tables[name] = frame.filter(pl.col(key).is_in(own[key])).to_dicts()
    return json.loads(json.dumps(tables, default=lambda time: time.isoformat()))


def _observation(subject, category, name, time, value, unit=None):
    text = str(value)
    quantity = {"value": float(text.lstrip("<>")) if text[-1].isdigit() else None, "unit": unit}
    quantity |= {"comparator": text[0]} if text[0] in "<>" else {}
    return {
        "resourceType": "Observation",
        "status": "final",
        "subject": subject,
        "category": [{"coding": [{"code": category}]}],
        "code": {"text": name},
        "effectiveDateTime": time,
        **({"valueQuantity": quantity} if unit and quantity["value"] else {"valueString": text}),
    }


def fhir_resources(tables):
    (patient,) = tables["patients"]
    subject = {"reference": f"Patient/{patient['patient_id']}"}
    yield {
        "resourceType": "Patient",
        "id": patient["patient_id"],
        "birthDate": patient["birth_date"],
        "gender": {"F": "female", "M": "male"}[patient["sex"]],
    }
    for case in tables.get("cases", ()):
        yield {
            "resourceType": "Procedure",
            "id": case["case_id"],
            "status": "completed",
            "subject": subject,
            "performedPeriod": {"start": case["start"], "end": case["end"]},
        }
        yield _observation(subject, "survey", "ASA physical status", case["start"], case["asa"])
    places = sorted({(row["location"], row["department"]) for row in tables["labs"]}, key=str)
    for number, (location, department) in enumerate(places):
        yield {
            "resourceType": "Encounter",
            "id": f"stay-{number}",
            "subject": subject,
            "location": [{"location": {"display": location}}],
            "serviceType": {"text": department},
        }
    for row in tables["labs"]:
        cells = (row[column] for column in ("test", "time", "value", "unit"))
        stay = {"reference": f"Encounter/stay-{places.index((row['location'], row['department']))}"}
        yield _observation(subject, "laboratory", *cells) | {
            "issued": row["reported"],
            "encounter": stay,
        }
    for row in tables.get("vitals", ()):
        reading = _observation(subject, "vital-signs", row["signal"], row["time"], row["value"])
        yield reading | {"partOf": [{"reference": f"Procedure/{row['case_id']}"}]}


def bundle(resources):
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def hl7_messages(tables):
    def stamp(text):
        return "".join(filter(str.isdigit, text))

    def panel(row):
        return row["reported"], row["time"], row["location"], row["department"]

    (patient,) = tables["patients"]
    born = f"{date.fromisoformat(patient['birth_date']):%Y%m%d}"
    for (reported, time, location, department), rows in groupby(
        sorted(tables["labs"], key=panel), panel
    ):
        results = [(row["test"], row["value"], row["unit"] or "") for row in rows]
        times = {"time": stamp(time), "reported": stamp(reported)}
        place = {"location": location, "department": department}
        yield oru(patient["patient_id"], *results, born=born, sex=patient["sex"], **times, **place)
