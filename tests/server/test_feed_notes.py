"""The worklist says which of a patient's results were set aside, as the other routes do."""

import polars as pl

from tests.server.support import OMINOUS, oru

CRITICAL = ("Potassium", 7.1, "mmol/L")
UNUSABLE = [("Glucose", 5, "furlongs"), ("Chloride", "hemolyzed", "mmol/L"), ("Foo", 3, "U/L")]


def as_a_request(scorer, results):
    labs = pl.DataFrame(
        [(test, str(value), unit) for test, value, unit in results],
        ["test", "value", "unit"],
        orient="row",
    ).with_columns(patient_id=pl.lit("1"), time=pl.lit("2024-06-01 08:00"))
    patients = pl.DataFrame({"patient_id": ["1"], "birth_date": ["1940-03-02"], "sex": ["F"]})
    return scorer.score({"labs": labs, "patients": patients})[0]["warnings"]


def test_each_listed_patient_of_a_batch_gets_their_own_notes(feed, scorers):
    sent = {
        "critical": [CRITICAL, *UNUSABLE],
        "flagged": [*OMINOUS, ("Albumin", "hemolyzed", "g/dL"), UNUSABLE[2]],
        "clean": [CRITICAL],
    }
    listed = feed.send(*(oru(patient, *results) for patient, results in sent.items()))
    warnings = {patient: listed[patient]["current"]["warnings"] for patient in sent}
    assert warnings == {patient: as_a_request(scorers[0], own) for patient, own in sent.items()}
    assert [patient for patient in sent if "furlongs" in str(warnings[patient])] == ["critical"]
    assert listed["flagged"]["kinds"] == ["risk"]
    assert "not a number" in str(listed["flagged"]["findings"][0]["warnings"])
