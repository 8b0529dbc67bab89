"""The risk on the page is that of what its fields show, whatever else was uploaded."""

import polars as pl
import pytest
from playwright.sync_api import expect

from periop.report.wording import percent
from tests.pipeline.support import LB, cases, in_pounds, study
from tests.server.support import TOKEN, Server
from tests.server.training import train

CASE = {"case_id": "c", "patient_id": "p", "age": 40, "height": 170}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uploads")
    derive = {"weight": f"weight * {LB}", "bmi": "weight / (height / 100) ^ 2"}
    keys = study(in_pounds(cases()), derive=derive, predictors=["age", "weight", "bmi"])
    with Server(tmp_path_factory.mktemp("server"), train(keys, folder / "pounds")) as server:
        yield server


@pytest.fixture
def page(running, browser):
    page = browser.new_page()
    page.goto(running.url)
    page.get_by_label("Token").fill(TOKEN)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("#fields")).to_contain_text("Weight lb")
    yield page
    page.close()


def upload(page, columns):
    content = pl.DataFrame([CASE | columns]).write_csv().encode()
    page.set_input_files("#upload", {"name": "a.csv", "mimeType": "text/csv", "buffer": content})


def check_risk(page, running, weight):
    answer = running.http.post("/v1/predict", json={"cases": [CASE | {"weight": weight}]}).json()
    expect(page.locator(".number")).to_have_text(percent(answer["predictions"][0]["risk"]))


@pytest.mark.parametrize(
    ("columns", "shown"),
    [
        ({"weight": 242.51, "bmi": 38.06}, "242.51"),
        ({"weight": 110, "weight_unit": "kg"}, "242.51 lb"),
        ({"Weight (kg)": 110}, "242.51 lb"),
        ({"weight": "110 kg", "height": 1.7, "height_unit": "m"}, "242.51 lb"),
    ],
)
def test_no_hidden_column_outlives_an_edit(page, running, columns, shown):
    upload(page, columns)
    expect(page.locator("[name=weight]")).to_have_value(shown)
    check_risk(page, running, "110 kg")
    page.locator("[name=weight]").fill("130")
    page.locator("[name=height]").fill("170")
    check_risk(page, running, "130 lb")
    expect(page.locator("#results")).to_contain_text("Weight: 59 kg")


@pytest.mark.parametrize("columns", [{"weight": 55}, {"weight": 110}, {"weight": 110, "bmi": 38}])
def test_a_weight_that_may_not_be_in_pounds_must_be_typed_again(page, running, columns):
    upload(page, columns)
    expect(page.locator("#results")).to_have_text(
        "The uploaded weight may not be in lb. Check it, and type it in again in lb."
    )
    page.locator("[name=weight]").fill("121")
    check_risk(page, running, "121 lb")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("raw=wieght", "'weight'"),
        ("ready_made=height", "'height'"),
        ("raw=weight&ready_made=Weight", "both raw and ready_made"),
    ],
)
def test_a_statement_that_cannot_be_meant_is_refused(running, query, words):
    answer = running.http.post(f"/v1/predict?{query}", json={"cases": [CASE | {"weight": 216}]})
    assert answer.status_code == 422 and words in answer.json()["detail"]
