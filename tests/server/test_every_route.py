"""One raw case gets one risk and the same warnings, whichever way it comes."""

import json
import re

import polars as pl
import pytest
from playwright.sync_api import expect

import periop
from periop.report.wording import percent
from periop.server.store import reading
from tests.pipeline.support import LB, cases, in_pounds, study
from tests.server.records import bundle, fhir_resources, hl7_messages, tables_of
from tests.server.support import TOKEN, Server
from tests.server.test_scoring import assessments, hook, rest, valid_cards
from tests.server.training import train

POUNDS = 216.0
CASE = {"case_id": "c", "patient_id": "p", "age": 97, "weight": f"{POUNDS} lb", "height": 172}
CASE |= {"emergency": "yes"}
SUBJECT = {"subject": {"reference": "Patient/p"}}


def observation(name, **value):
    return {"resourceType": "Observation", "id": name, "code": {"text": name}} | SUBJECT | value


RESOURCES = [
    {"resourceType": "Patient", "id": "p", "birthDate": "1927-03-04"},
    {"resourceType": "Procedure", "id": "c", "performedDateTime": "2024-03-03T06:00:00Z"} | SUBJECT,
    observation("weight", valueQuantity={"value": POUNDS * LB, "unit": "kg"}),
    observation("height", valueQuantity={"value": 1.72, "unit": "m"}),
    observation("emergency", valueString="yes"),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory, lab_model):
    folder = tmp_path_factory.mktemp("routes")
    surgery = study(
        in_pounds(cases()),
        derive={"weight": f"weight * {LB}", "bmi": "weight / (height / 100) ^ 2"},
        cohort={"where": {"Emergency": "not emergency"}},
        predictors=["age", "weight", "bmi"],
    )
    lab = study(
        lab_model.parent / "extract",
        predict_at="lab_day",
        outcomes={"death": {"kind": "death", "within": "30d"}},
        cohort={"where": {"Male": "sex = 'female'"}, "lab_days": {"part_days": False}},
        predictors=["age"],
        models=["default"],
    )
    return train(surgery, folder / "pounds"), train(lab, folder / "women")


@pytest.fixture(scope="module")
def running(models, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server"), *models) as server:
        yield server


def check_requests(server, name, tables, resources, risk, warnings):
    answer = rest(server, name, tables)[-1]
    assert (answer.risk, answer.warnings) == (pytest.approx(risk, abs=1e-6), warnings)

    (assessment,) = assessments(server, name, bundle(resources))
    assert float(assessment.prediction[0].probabilityDecimal) == pytest.approx(100 * risk, abs=1e-4)
    assert [each.text for each in assessment.note[:-1] if "SYNTHETIC" not in each.text] == warnings

    call = hook(resources, resources[0]["id"])
    (card,) = valid_cards(server.http.post(f"/cds-services/{name}", json=call))
    cautions = re.findall(r"\*\*(.*)\*\*", card["detail"].replace("\\", ""))
    assert percent(risk) in card["summary"]
    assert [each for each in cautions if "SYNTHETIC" not in each] == warnings


def predicted(model, tables):
    row = periop.predict(model, {name: pl.DataFrame(rows) for name, rows in tables.items()})[-1]
    return row["risk"].item(), row["warnings"].item().split("; ")


def test_an_operation(running, models):
    risk, warnings = predicted(models[0], {"cases": [CASE]})
    assert "outside the model's cohort (Emergency)" in warnings[0] and "Age: 97" in warnings[1]
    check_requests(running, "pounds", {"cases": [CASE]}, RESOURCES, risk, warnings)

    doubtful = {"cases": [CASE | {"weight": POUNDS * LB}]}
    assert running.http.post("/v1/predict?model=pounds", json=doubtful).status_code == 422
    stated = running.http.post("/v1/predict?model=pounds&ready_made=weight", json=doubtful)
    assert stated.json()["predictions"][0]["risk"] == pytest.approx(risk)


def test_the_risk_page(running, models, browser):
    risk, warnings = predicted(models[0], {"cases": [CASE]})
    page = browser.new_page()
    page.goto(running.url)
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#fields label")).to_have_count(4)
    expect(page.locator("#fields")).to_contain_text("Weight lb")
    page.locator("[name=emergency]").select_option("true")
    for name, value in {"age": 97, "height": 172, "weight": POUNDS}.items():
        page.locator(f"[name={name}]").fill(str(value))
    expect(page.locator(".number")).to_have_text(percent(risk))
    for warning in warnings:
        expect(page.locator("#results")).to_contain_text(warning)

    page.locator("[name=weight]").fill("110")  # typed under `lb`, so it is not in doubt
    lighter = predicted(models[0], {"cases": [CASE | {"weight": "110 lb"}]})[0]
    expect(page.locator(".number")).to_have_text(percent(lighter))
    page.close()


def test_laboratory_results(running, models, lab_model):
    tables = tables_of(lab_model, "P000000002", "patients", "labs")
    tables["patients"][0]["sex"] = "M"
    risk, warnings = predicted(models[1], tables)
    assert "outside the model's cohort (Male)" in warnings[0]
    check_requests(running, "women", tables, list(fhir_resources(tables)), risk, warnings)

    running.send(*hl7_messages(tables))
    running.worklist()
    with reading(running.folder) as database:
        live = json.loads(database.execute("SELECT * FROM explanations").fetchone()[1])
    assert (live["risk"], live["warnings"]) == (pytest.approx(risk, abs=1e-6), warnings)
