import json
import re

import polars as pl
import pytest
from playwright.sync_api import expect

from periop.report.wording import percent
from tests.server.records import tables_of
from tests.server.support import OMINOUS, TOKEN, oru, potassium

MARKUP = "<img src=x onerror=alert(1)>"

expect.set_options(timeout=60_000)


@pytest.fixture
def visit(browser, server):
    """Signs in on a phone. Afterward, nothing may have failed or come from elsewhere."""
    page = browser.new_page(viewport={"width": 360, "height": 740})
    page.set_default_timeout(60_000)
    problems, requests = [], []
    page.on("pageerror", lambda error: problems.append(error.message))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))

    def signed_in(path):
        page.goto(server.url + path)
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()
        return page

    yield signed_in
    width = page.evaluate("document.documentElement.scrollWidth")
    page.close()
    assert width == 360
    assert [each for each in problems if not each.startswith("Failed to load resource")] == []
    assert [url for url in requests if not url.startswith((server.url, "data:"))] == []


def expect_risks(page, server, model, tables, case_id=None):
    answers = server.http.post(f"/v1/predict?model={model}", json=tables).json()["predictions"]
    risks = [
        each["risk"] for each in answers if each["case_id"] == (case_id or answers[-1]["case_id"])
    ]
    expect(page.locator("#results[aria-busy=false] .number")).to_have_text([*map(percent, risks)])
    return risks


def test_a_typed_case_is_scored_and_its_risk_moves(visit, server):
    page = visit("/")
    case = {"start": "2024-03-04 08:00", "end": "2024-03-04 10:00", "age": 40}
    for name, value in case.items():
        page.fill(f"#fields [name={name}]", str(value))
    page.get_by_label("Sex").select_option("male")
    tables = {"cases": [case | {"sex": "male", "asa": None}], "labs": [], "vitals": []}
    young = expect_risks(page, server, "surgery", tables)

    page.get_by_label("Age").fill("88")
    page.get_by_label("ASA class").select_option("4")
    tables["cases"][0] |= {"age": 88, "asa": 4}
    old = expect_risks(page, server, "surgery", tables)
    card = page.locator(".outcome").last
    assert old[-1] > young[-1]
    for text in (f"About {round(100 * old[-1])} in 100", "The cohort's average", "up from"):
        expect(card).to_contain_text(text)

    page.emulate_media(media="print")
    expect(card).to_be_visible()
    expect(page.get_by_text("learned from SYNTHETIC data")).to_be_visible()
    expect(page.get_by_role("button", name="Print")).to_be_hidden()
    page.emulate_media(media="screen")
    page.get_by_label("Age").fill("old")
    expect(page.get_by_role("alert")).to_contain_text("'age'")
    expect(card).to_be_hidden()


def test_an_upload_of_two_patients_is_scored_one_at_a_time(visit, server, surgery_model, tmp_path):
    names = ("cases", "patients", "labs", "vitals")
    first, second = (tables_of(surgery_model, f"P00000000{n}", *names) for n in (1, 2))
    for name in names:
        pl.DataFrame(first[name] + second[name]).write_csv(tmp_path / f"{name}.csv")
    page = visit("/")
    expect(page.get_by_text("Enter a case")).to_be_visible()
    page.get_by_label("Upload a case").set_input_files([*tmp_path.iterdir()])
    for tables in (second, first):
        page.get_by_label("From the upload").select_option(case_id := tables["cases"][0]["case_id"])
        expect_risks(page, server, "surgery", tables, case_id)


def test_lab_results_are_uploaded_and_added_to(visit, server, tmp_path):
    row = {
        "patient_id": MARKUP,
        "time": "2024-06-01 08:00",
        "test": "bun",
        "value": 15,
        "unit": "mg/dL",
    }
    tables = {"labs": [row], "patients": [{"patient_id": MARKUP, "birth_date": "1940-03-02"}]}
    (tmp_path / "case.json").write_text(json.dumps(tables))
    page = visit("/")
    page.get_by_label("Model").select_option("lab")
    page.get_by_label("Upload a case").set_input_files(tmp_path / "case.json")
    before = expect_risks(page, server, "lab", tables)
    expect(page.locator("#origin")).to_have_text(f"Patient {MARKUP}")

    for test, value, unit in OMINOUS[1:4]:
        page.get_by_role("button", name="Add a row").click()
        added = {"test": test, "value": value, "unit": unit}
        for column, text in added.items():
            page.get_by_label(f"labs {column}").last.fill(str(text))
        tables["labs"].append(row | added)
    assert expect_risks(page, server, "lab", tables) > before


def test_a_technician_records_a_call(visit, server):
    page = visit("/worklist")
    expect(page.locator("#status")).to_contain_text("most urgent first")
    server.send(oru("PAGE-2", *OMINOUS), potassium("PAGE-1", 7.4, name=MARKUP, location="Ward 5"))
    cards = page.locator(".patient", has_text="PAGE-")
    expect(cards).to_contain_text(["Potassium 7.4 mmol/L", "High risk"])
    expect(cards.first.locator("h2")).to_have_text(MARKUP)
    expect(cards.last).to_contain_text(re.compile(r"Latest risk \S+%, as of 2024-06-01 08:00"))
    cards.last.get_by_text("Results behind it").click()
    expect(cards.last.get_by_role("cell", name="7.5 mmol/L")).to_be_visible()

    cards.first.get_by_role("button", name="Record call").click()
    page.get_by_label("Who was told").fill("Nurse in charge")
    page.get_by_role("button", name="Save").click()
    expect(cards).to_contain_text(["PAGE-2"])
    expect(page.locator("#done tbody tr").first).to_contain_text("Nurse in charge")
    expect(cards).to_have_count(1)
    latest = server.worklist()["done"][0]
    assert (latest["patient_id"], latest["recorded_by"]) == ("PAGE-1", "PERIOP_TOKEN")

    page.context.set_offline(True)
    expect(page.locator("#notices")).to_contain_text("out of date")


def test_the_api_docs_load_and_signing_out_ends_the_session(visit, server):
    page = visit("/docs")
    expect(page.get_by_text("/v1/predict")).to_be_visible()
    page.goto(server.url)
    page.get_by_role("button", name="Sign out").click()
    page.get_by_label("Token").fill("wrong")
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("alert")).to_contain_text("not valid")
