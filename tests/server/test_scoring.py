import json
import socket
import tarfile
from collections import Counter

import polars as pl
import pytest
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.capabilitystatement import CapabilityStatement
from fhir.resources.R4B.operationoutcome import OperationOutcome

import periop
from periop.pipeline.model import Model
from periop.report.wording import percent
from periop.server.rest import Predictions
from periop.server.scoring import Scorer
from periop.server.store import reading
from periop.server.uploads import json_frames
from tests.server.records import bundle, fhir_resources, hl7_messages, tables_of

FHIR = "/fhir/RiskAssessment/$predict"
PATIENTS = ["P000000001", "P000000002", "P000000005"]


def rest(server, model, tables):
    response = server.http.post("/v1/predict", params={"model": model}, json=tables)
    assert response.status_code == 200, response.text
    return Predictions.model_validate_json(response.content).predictions


def assessments(server, model, document):
    """Checked by fhir.resources. Its R4B has R4's Bundle and RiskAssessment."""
    response = server.http.post(FHIR, params={"model": model}, json=document)
    assert response.headers["content-type"] == "application/fhir+json"
    if response.status_code != 200:
        assert response.status_code == 422
        return OperationOutcome.model_validate_json(response.content).issue[0].diagnostics
    return [entry.resource for entry in Bundle.model_validate_json(response.content).entry]


def hook(resources, patient_id):
    patient, *others = resources
    kinds = ("Observation", "Procedure", "Encounter")
    prefetch = {kind: bundle(r for r in others if r["resourceType"] == kind) for kind in kinds}
    return {
        "hook": "patient-view",
        "hookInstance": "d1577c69-dfbe-44ad-ba6d-3e05e953b2ea",
        "context": {"userId": "Practitioner/1", "patientId": patient_id},
        "prefetch": {"Patient": patient, **prefetch},
    }


def valid_cards(response):
    assert response.status_code == 200, response.text
    for card in (cards := response.json()["cards"]):
        assert set(card) == {"uuid", "summary", "detail", "indicator", "source"}
        assert 0 < len(card["summary"]) < 140 and card["source"]["label"]
        assert card["indicator"] in ("info", "warning", "critical")
    return cards


@pytest.fixture(scope="module")
def batch(surgery_model, lab_model):
    """The risks of `periop predict` on each model's whole extract."""
    names = ("cases", "patients", "labs", "vitals")
    frames = {name: pl.read_parquet(surgery_model.parent / "extract" / name) for name in names}
    frames["cases"] = frames["cases"].drop("age")  # FHIR gives a date of birth alone
    return {
        "surgery": periop.predict(surgery_model, frames),
        "lab": periop.predict(lab_model, lab_model.parent / "extract"),
    }


@pytest.fixture(scope="module")
def case(surgery_model):
    return tables_of(surgery_model, PATIENTS[0], "cases", "patients", "labs", "vitals")


@pytest.mark.parametrize("patient_id", PATIENTS)
def test_an_operation_has_one_risk_by_every_way_in(server, surgery_model, batch, patient_id):
    tables = tables_of(surgery_model, patient_id, "cases", "patients", "labs", "vitals")
    own = batch["surgery"].filter(patient_id=patient_id).select("case_id", "outcome", "risk")
    expected = pytest.approx({(case, name): risk for case, name, risk in own.rows()}, abs=1e-6)
    answers = rest(server, "surgery", tables)
    assert {(each.case_id, each.outcome): each.risk for each in answers} == expected

    by_fhir = {}
    for each in assessments(server, "surgery", bundle(fhir_resources(tables))):
        (prediction,) = each.prediction
        key = each.basis[0].reference.removeprefix("Procedure/"), prediction.outcome.text
        by_fhir[key] = float(prediction.probabilityDecimal) / 100
        assert (each.status, each.subject.reference) == ("final", f"Patient/{patient_id}")
    assert by_fhir == expected

    call = hook(fhir_resources(tables), patient_id)
    cards = valid_cards(server.http.post("/cds-services/surgery", json=call))
    latest = [each for each in answers if each.predicted_at == max(a.predicted_at for a in answers)]
    for card, each in zip(cards, latest, strict=True):
        assert f"SYNTHETIC MODEL. Risk of {each.outcome}: {percent(each.risk)}" in card["summary"]
        assert (card["indicator"] == "warning") == each.flagged


@pytest.mark.parametrize("patient_id", PATIENTS)
def test_a_lab_day_has_one_risk_by_every_way_in(server, lab_model, batch, patient_id):
    tables = tables_of(lab_model, patient_id, "patients", "labs")
    expected = dict(batch["lab"].filter(patient_id=patient_id).select("case_id", "risk").rows())
    answers = rest(server, "lab", tables)
    assert {each.case_id: each.risk for each in answers} == pytest.approx(expected, abs=1e-6)

    last = pytest.approx(expected[max(expected)], abs=1e-6)
    (assessment,) = assessments(server, "lab", bundle(fhir_resources(tables)))
    assert float(assessment.prediction[0].probabilityDecimal) / 100 == last

    server.send(*hl7_messages(tables))
    server.worklist()
    with reading(server.folder) as database:
        query = "SELECT risk FROM risks WHERE patient_id = ? ORDER BY predicted_at DESC"
        assert database.execute(query, [patient_id]).fetchone()["risk"] == last


def test_an_answer_explains_itself(server, surgery_model, case):
    odd = case | {"cases": [case["cases"][0] | {"age": 3}]}
    odd["labs"] = [*case["labs"], case["labs"][0] | {"test": "sodium", "unit": "furlongs"}]
    first = rest(server, "surgery", odd)[0]
    assert first.low <= first.risk <= first.high and first.factors
    assert first.flagged == (first.risk >= first.threshold)
    assert first.model_version == periop.load_model(surgery_model).version
    assert any("Age: 3 years (outside the training range" in each for each in first.warnings)
    assert any("furlongs" in each for each in first.warnings)


def test_without_a_name_each_model_answers_that_was_given_enough(server, lab_model):
    tables = tables_of(lab_model, PATIENTS[0], "patients", "labs")
    answer = server.http.post("/v1/predict", json=tables).json()
    assert {each["model"] for each in answer["predictions"]} == {"lab"}
    assert "'cases'" in answer["skipped_models"]["surgery"]


@pytest.mark.parametrize(
    ("table", "change", "named"),
    [
        ("cases", {"age": "old"}, "'age'"),
        ("cases", {"age": [60]}, "'age'"),
        ("cases", {"end": None}, "`end`"),
        ("cases", {"end": "teatime"}, "end"),
        ("cases", {"asa": ...}, "'asa'"),
        ("labs", {"test": ...}, "test"),
        ("labs", {"time": "teatime"}, "time"),
        ("vitals", None, "'vitals'"),
        ("vitals", "none", "vitals must be a list"),
        ("lab", [], "'labs'"),
    ],
)
def test_bad_input_names_its_field(server, case, table, change, named):
    if isinstance(change, dict):
        change = [{k: v for k, v in (case[table][0] | change).items() if v is not ...}]
    tables = {name: rows for name, rows in (case | {table: change}).items() if rows is not None}
    response = server.http.post("/v1/predict?model=surgery", json=tables)
    assert response.status_code == 422 and named in response.json()["detail"], response.text
    assert "study" not in response.text


@pytest.mark.parametrize(
    "path", ["/v1/predict", FHIR, "/cds-services/lab", "/v1/worklist/callbacks"]
)
@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"null", b"{}", b"[" * 5000, b"\xff"])
def test_a_body_that_is_no_request_is_refused(server, path, body):
    assert server.http.post(path, content=body).status_code == 422


def test_too_many_cases_are_refused(server, case):
    cases = [case["cases"][0] | {"case_id": str(number)} for number in range(1001)]
    response = server.http.post(
        "/v1/predict?model=surgery", json=case | {"cases": cases, "vitals": []}
    )
    assert response.status_code == 422 and "limit is 1,000" in response.text


def test_the_api_describes_itself_and_its_examples_work(server):
    CapabilityStatement.model_validate_json(server.http.get("/fhir/metadata").content)
    route = server.http.get("/openapi.json").json()["paths"]["/v1/predict"]["post"]
    examples = route["requestBody"]["content"]["application/json"]["examples"]
    assert all(rest(server, name, examples[name]["value"]) for name in ("surgery", "lab"))


def test_a_hook_needs_its_prefetch_and_calls_no_one(server, case):
    services = {each["id"]: each for each in server.http.get("/cds-services").json()["services"]}
    assert services["lab"]["hook"] == "patient-view" and services["lab"]["description"]
    assert services["lab"]["prefetch"] == {
        "Patient": "Patient/{{context.patientId}}",
        "Encounter": "Encounter?patient={{context.patientId}}",
        "Observation": "Observation?patient={{context.patientId}}",
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        call = hook(fhir_resources(case), PATIENTS[0]) | {"fhirServer": address}
        call["prefetch"]["Observation"]["link"] = [{"relation": "next", "url": address}]
        call["prefetch"]["Encounter"] = None  # none on record
        (card,) = valid_cards(server.http.post("/cds-services/lab", json=call))
        assert "only the first was read" in card["detail"]
        assert "Risk of death within 30 days: " in card["summary"]
        assert (
            server.http.post("/cds-services/lab", json=call | {"prefetch": {}}).status_code == 412
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    other = call | {"context": {"patientId": "someone-else"}}
    assert server.http.post("/cds-services/lab", json=other).status_code == 422


def samples(real_data, name):
    with tarfile.open(real_data / f"formats/{name}.tar.gz") as archive:
        for member in archive:
            if member.name.endswith(".json"):
                yield member.name.rpartition("/")[2], json.load(archive.extractfile(member))


def test_public_bundles_are_scored_or_refused_for_a_reason(server, real_data):
    fates = {}
    for name, document in samples(real_data, "fhir-r4"):
        if "data" in document or name.startswith("Bundle"):
            given = bundle(document["data"]) if "data" in document else document
            answer = assessments(server, "lab", given)
            fates[name.removesuffix(".json")] = answer if isinstance(answer, str) else len(answer)
    scored = [name for name, fate in fates.items() if fate == 1]
    assert len(scored) == 7 and {"Bundle-ghp", "Bundle-lri-example"} <= set(scored)
    for name in fates.keys() - scored:
        undated = name in ("Bundle-101", "Bundle-lipids", "Bundle-micro")
        assert ("'time' is blank" if undated else "nothing to score") in fates[name]
    assert "must be a Bundle" in assessments(server, "lab", {"resourceType": "Patient"})


def test_public_hook_calls_are_answered_or_refused_for_a_reason(server, real_data):
    statuses = Counter()
    for _, call in samples(real_data, "cds-hooks"):
        response = server.http.post("/cds-services/lab", json=call)
        statuses[response.status_code] += 1
        if call.get("hook") != "patient-view":
            assert "answers patient-view" in response.text
        elif "Observation" not in (call.get("prefetch") or {}):
            assert "prefetch lacks" in response.text
        else:
            assert len(valid_cards(response)) == 1
    assert statuses == {200: 1, 412: 7, 422: 7}


@pytest.mark.parametrize("ids", [[], [*range(30, 18, -1)]])
def test_answers_keep_the_order_sent_and_unused_columns_do_not_matter(server, ids):
    moment = {"start": "2024-03-04 08:00", "end": "2024-03-04 10:00", "sex": "F", "asa": 3}
    cases = [moment | {"age": 30 + 5 * number} for number in range(12)]
    more = [{"visit": "03/04/2021", "cost": "1,234"} for _ in cases]
    for row, case_id in zip(more, ids, strict=False):
        row["case_id"] = case_id

    def risks(rows):
        answers = rest(server, "surgery", {"cases": rows, "labs": [], "vitals": []})
        return [each.risk for each in answers if each.outcome == "aki"]

    alone = [risks([each])[0] for each in cases]
    assert len(set(alone)) > 1
    assert risks([a | b for a, b in zip(cases, more, strict=True)]) == pytest.approx(alone)


def test_a_childs_height_reaches_the_features(surgery_model, monkeypatch):
    scorer, seen = Scorer("surgery", periop.load_model(surgery_model)), []
    score = Model.score
    monkeypatch.setattr(Model, "score", lambda *given: seen.append(given[2]) or score(*given))
    own = {"case_id": "1", "patient_id": "1"}
    moments = {"start": "2024-03-04 08:00", "end": "2024-03-04 10:00"}
    result = {"time": "2024-03-03 08:00", "test": "creatinine", "value": 0.5, "unit": "mg/dL"}
    case = own | moments | {"age": 8, "sex": "F", "asa": 2, "height": 130}
    tables = {"cases": [case], "labs": [own | result], "vitals": []}
    scorer.score(json_frames(tables))
    assert seen[0]["egfr"][0] == pytest.approx(0.413 * 130 / 0.5)


@pytest.mark.parametrize(
    ("path", "code"), [("/fhir/Patient", "not-found"), (FHIR, "not-supported")]
)
def test_a_wrong_fhir_address_or_method_gets_an_operation_outcome(server, path, code):
    assert OperationOutcome.model_validate_json(server.http.get(path).content).issue[0].code == code
