import os
import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import periop
from periop.extract.reading import Extract
from periop.extract.sharding import shards
from periop.review import charts
from tests.commands.test_check import hospital, study

MARKUP = "<script>alert(1)</script>"


def awkward():
    data = hospital()
    labs = data["labs"]
    labs = pl.concat([labs, labs.head(2).with_columns(test=pl.lit(MARKUP))])
    cases = data["cases"].with_columns(pl.lit(MARKUP).alias("<b>ward"))
    cases = cases.with_columns(age=pl.col("age").fill_null(-7)).rename({"site": "Hospital"})
    return study({"cases": cases, "labs": labs}, columns={"site": "Hospital"})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return periop.check(awkward(), tmp_path_factory.mktemp("review") / "review.html").page


def card(path, name):
    html = path.read_text(encoding="utf-8")
    found = re.search(rf"<h4>{name}[< ].*?</article>", html, re.DOTALL)
    return " ".join(re.sub("<[^>]+>", " ", found[0]).split())


def test_a_test_shows_its_meaning_unit_rejected_values_and_coverage(path):
    text = card(path, "creatinine")
    assert "Unit mg/dL" in text
    assert "1 missing: outside the plausible range 500" in text
    assert "Cases with it 67%" in text
    assert "thin in 2021-01 (0%)" in text
    assert "a (67%), b (67%)" in text


def test_a_column_shows_its_name_in_the_file_and_what_was_rejected(path):
    assert "In the file Hospital" in card(path, "site")
    assert "by hour of day" in card(path, "start")
    assert re.search(r"predictor .* years .* 9 missing: .* -7\S* ×9", card(path, "age"))


def test_a_wide_table_shows_each_header(tmp_path):
    labs = pl.DataFrame(
        {
            "patient_id": "p0",
            "time": datetime(2021, 3, 1, 8),
            "Creatinine (umol/L)": ["88.4", "lysed"],
        }
    )
    page = periop.check({"data": hospital() | {"labs": labs}}, tmp_path / "review.html").page
    assert re.search(r"file Creatinine \(umol/L\) Unit mg/dL .* lysed", card(page, "creatinine"))


def test_it_is_private_and_text_stays_text(path):
    html = path.read_text(encoding="utf-8")
    assert "Private." in html
    assert "<script" not in html
    assert "<b>ward" not in html
    assert "\x1b" not in html
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


def test_shards_change_nothing(path, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 500)
    assert periop.check(awkward(), tmp_path / "review.html").page.read_bytes() == path.read_bytes()


def test_it_is_written_despite_stops_but_over_nothing_unasked(tmp_path):
    pl.DataFrame({"age": [50, 60], "died": [0, 1]}).write_csv(data := tmp_path / "cases.csv")
    wrong, page = {"data": data, "predictors": ["frailty"]}, tmp_path / "review.html"
    assert periop.check(wrong, page).problems
    assert "frailty" in page.read_text(encoding="utf-8")
    with pytest.raises(periop.InputError, match="--overwrite"):
        periop.check(wrong, page)
    periop.check(wrong, page, overwrite=True)
    with pytest.raises(periop.InputError, match="would destroy"):
        periop.check(wrong, data, overwrite=True)
    with pytest.raises(periop.InputError, match=r"\.html"):
        periop.check(wrong, tmp_path / "review.csv")


def test_made_up_dates_are_never_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(Extract, "dated", False)
    result = periop.check(awkward(), tmp_path / "review.html")
    assert result.coverage["month"].count() == 0
    assert "2021-" not in str(result) + result.page.read_text(encoding="utf-8")
    assert "hours from start" in card(result.page, "end")


def test_free_text_in_place_of_names_is_bounded(tmp_path):
    labs = pl.DataFrame({"test": [f"note {number}" for number in range(1500)]}).with_columns(
        patient_id=pl.lit("p0"), time=datetime(2021, 3, 1, 8), value=1.5
    )
    data = hospital() | {"labs": labs}
    html = periop.check({"data": data}, tmp_path / "review.html").page.read_text(encoding="utf-8")
    assert html.count("<h4>note_") == 1000
    assert "500 rarer names are not drawn" in html


@pytest.mark.parametrize(
    "values",
    [np.arange(8.0), np.geomspace(1e-9, 1e20, 50), np.arange(50) / 10 - 2, 1e9 + np.arange(20.0)],
)
@pytest.mark.parametrize("pile", [1, 10**6])
def test_any_numbers_make_a_chart_of_few_bars(values, pile):
    rows = np.ones(len(values), np.int64)
    rows[3] = pile
    assert 0 < charts.histogram(values, rows).width <= 460


def test_one_wild_value_is_seen_and_does_not_squash_the_rest():
    bars = charts.histogram(np.append(np.arange(120.0, 160), 9999), np.append([1000] * 40, 1))
    assert bars.path.count("M") == 40
    assert bars.apart.count("M") == 1


def test_it_opens_alone_and_fits_a_phone(browser, path):
    page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
    problems, requests = [], []
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert problems == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
