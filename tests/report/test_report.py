import re
from dataclasses import replace
from xml.etree import ElementTree

import docx
import polars as pl
import pytest
from PIL import Image
from scipy.special import expit

from periop.core.exhibits import Exhibit
from periop.evaluation.targets import assess
from periop.report import wording
from periop.report.blocks import Page, Section
from periop.report.page import write_page
from periop.report.sections import cohort, exhibits, summary, waterfalls
from periop.report.tabulate import frame_table
from periop.report.writing import write_report
from tests.report.awkward import FORMULA, MARKUP, MATH, RARE_LEVEL, page_text, word_text

SVG = "{http://www.w3.org/2000/svg}"


def test_every_figure_and_table_is_also_a_file(folder):
    named = re.findall(r"(figures/\w+\.svg|tables/\w+\.csv)", page_text(folder / "report.html"))
    written = [f"{path.parent.name}/{path.name}" for path in folder.glob("*/*.[sc][vs][gv]")]
    assert sorted(named) == sorted(written)
    for kind in (
        "roc",
        "precision_recall",
        "calibration",
        "decision_curve",
        "error_bars",
        "subgroups",
        "stability",
        "shap_beeswarm",
        "shap_dependence",
        "logistic_permutation",
    ):
        with Image.open(folder / "figures" / f"icu_{kind}.png") as picture:
            assert picture.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    document = docx.Document(folder / "report.docx")
    assert len(document.tables) == len(list(folder.glob("tables/*.csv")))
    assert "1,000 bootstrap resamples of patients" in word_text(folder / "report.docx")


def test_no_identifier_or_rare_level_leaves_private(folder):
    for path in folder.rglob("*.*"):
        if "private" not in path.relative_to(folder).parts and path.suffix != ".png":
            text = {".docx": word_text, ".html": page_text}.get(path.suffix, type(path).read_text)(
                path
            )
            assert not re.search(f"CASE-|MRN-|{RARE_LEVEL}", text), path
    assert "CASE-" in page_text(folder / "private" / "waterfalls.html")


def test_point_clouds_are_pixels(folder):
    for name in ("icu_shap_beeswarm", "icu_shap_dependence", "icu_stability", "risks_icu_aki"):
        drawing = ElementTree.parse(folder / "figures" / f"{name}.svg")
        assert drawing.find(f".//{SVG}image") is not None
        assert len(drawing.findall(f".//{SVG}use")) < 60  # tick marks


def test_small_descriptive_counts_are_hidden(folder):
    for name, columns in (("icu_table_1", "^.*_count$"), ("icu_subgroups", "^(cases|events)$")):
        counts = pl.read_csv(folder / "tables" / f"{name}.csv").select(pl.col(columns)).unpivot()
        assert not counts["value"].is_between(1, 4).any()


def test_text_from_the_data_stays_text(folder):
    assert MARKUP not in (folder / "report.html").read_text()
    assert MARKUP in page_text(folder / "report.html")
    assert MARKUP in word_text(folder / "report.docx")
    assert f"'{FORMULA}" in pl.read_csv(folder / "tables" / "icu_table_1.csv")["level"]
    labels = "".join(
        ElementTree.parse(folder / "figures" / "icu_shap_importance.svg").getroot().itertext()
    )
    assert MATH[1:] in labels


def test_the_notice_is_given_once_and_synthetic_data_everywhere(folder):
    assert page_text(folder / "report.html").count("not an approved medical device") == 1
    for path in (
        folder / "report.html",
        *folder.glob("figures/*.svg"),
        *folder.glob("private/*.html"),
    ):
        assert "Synthetic data" in path.read_text()
    assert all(pl.read_csv(path)["synthetic_data"].all() for path in folder.rglob("*.csv"))
    assert (
        "Synthetic" in docx.Document(folder / "report.docx").sections[0].header.paragraphs[0].text
    )


def test_too_few_events_comes_before_any_result(evidence):
    noise = {f"noise{i}": pl.int_range(pl.len()) * (i + 1) for i in range(60)}
    wide = replace(evidence.analysis, inputs=evidence.analysis.inputs.with_columns(**noise))
    crowded = replace(evidence, analysis=wide)
    [top, *_] = summary.blocks(crowded, assess(crowded))
    assert top.items[0].lead == "Too few events for the number of predictors."


def test_risks_that_are_too_high_are_said_to_be(evidence):
    inflated = evidence.predictions.with_columns(pl.col("risk").sqrt())
    changed = replace(evidence, predictions=inflated, kind="validation")
    assert "Too high (observed / expected 0." in repr(summary.blocks(changed, assess(changed)))


@pytest.mark.parametrize("events", [0, 1])
def test_a_validation_set_almost_without_events_is_still_reported(evidence, tmp_path, events):
    predictions = evidence.predictions.filter(repeat=0)
    kept = predictions.filter(label=1, outcome="icu")["case_id"].head(events).implode()
    predictions = predictions.filter((pl.col("label") == 0) | pl.col("case_id").is_in(kept))
    empty = replace(
        evidence,
        kind="validation",
        predictions=predictions,
        explanations={},
        importance=None,
        added_value=None,
    )
    write_report(empty, assess(empty), tmp_path)
    text = page_text(tmp_path / "report.html")
    assert ("AUROC is undefined: no events" if events == 0 else "fewer than 5 events") in text
    metrics = pl.read_csv(tmp_path / "metrics.csv").filter(outcome="icu", model="logistic")
    assert metrics.filter(metric="brier")["value"][0] > 0


def test_a_waterfall_ends_at_the_risk_that_was_predicted(evidence):
    explanation = evidence.explanations["icu"]
    rows = evidence.predictions.filter(
        case_id=explanation.case_ids[3], outcome="icu", model="logistic", repeat=0
    )
    bars = waterfalls.waterfall(explanation, 3, "", False).bars
    assert bars[0].text == wording.percent(expit(explanation.base[3]))
    assert bars[-1].text == wording.percent(rows["risk"][0])


def test_each_kind_of_exhibit_is_drawn(tmp_path):
    table = pl.DataFrame({
        "Minute": [1, 2, 1, 2], "Cluster": ["_a", "_a", "b\x07", "b\x07"],
        "MAP": [70.0, None, 60.0, 65.0],
    })  # fmt: skip
    banded = table.with_columns(low=pl.col("MAP") - 3, high=pl.col("MAP") + 3)
    given = [
        Exhibit("../same name", "Line", "", banded, "line", "Minute", "MAP", "Cluster"),
        Exhibit("same/name", "Bar", "", banded, "bar", "Minute", "MAP", "Cluster"),
        Exhibit("grid", "Heatmap", "", table, "heatmap", "Minute", "Cluster", "MAP"),
        Exhibit("plain", "Table", "", table),
    ]
    write_page(
        Page("", "", False, [Section("All", exhibits.blocks(given))]), tmp_path / "page.html"
    )
    drawn = {
        path.stem: "".join(ElementTree.parse(path).getroot().itertext())
        for path in tmp_path.glob("figures/*.svg")
    }
    assert set(drawn) == {"same_name", "same_name_2", "grid"}
    assert all("_a" in text and "MAP" in text for text in drawn.values())
    assert pl.read_csv(tmp_path / "tables" / "plain.csv").equals(table)


def test_the_methods_say_what_ran(folder):
    text = word_text(folder / "report.docx")
    for words in ("repeated 2 times", "1 + c / √events", "shuffling each input", "as negative"):
        assert words in text
    assert "refitting without" not in text


def test_a_hidden_reason_cannot_be_had_from_the_total(evidence, statistics):
    reasons = {"no baseline": 120, "dialysis": 23, "died": 1}
    changed = replace(statistics.outcomes["aki"], unknown_reasons=reasons)
    blocks = cohort.flow(evidence, replace(statistics, outcomes={"aki": changed}))
    [table] = [block for block in blocks if getattr(block, "name", "") == "unknown_labels"]
    assert [row[-1] for row in table.rows] == ["120", "hidden", "hidden"]


@pytest.mark.parametrize(
    ("metric", "numbers", "signed", "expected"),
    [
        ("auroc", (0.002, -0.0004, 0.005), True, "+0.002 (−0.000 to +0.005)"),
        ("npv", (0.9997, 0.999, 1), False, ">99.9% (99.9 to 100.0)"),
    ],
)
def test_rounding_misleads_no_one(metric, numbers, signed, expected):
    record = dict(zip(("value", "low", "high"), numbers, strict=True), metric=metric)
    assert wording.estimate(record, " ", signed) == expected


def test_an_exhibits_interval_stands_under_its_estimate():
    data = pl.DataFrame({"Odds ratio": [1.40004], "low": [0.60591], "high": [3.23611], "%": [2.5]})
    assert frame_table("", "", "", data).rows == [["1.40\n(0.606 to 3.24)", "2.5"]]
