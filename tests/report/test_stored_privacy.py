"""The data behind shared figures, and run.json, say no more than the report shows."""

import html
import json

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure as Canvas

from periop.report.charts import Line, Scale, lines
from periop.report.stored_figures import stored


def marks_of(figure, kind):
    return [mark for panel in figure["panels"] for mark in panel["marks"] if mark["kind"] == kind]


def read(folder, name):
    return json.loads((folder / "figures" / f"{name}.json").read_text())


def drawn(line):
    lines(canvas := Canvas(), [line], Scale("", (0, 10)), Scale("", (0, 1)))
    return stored(canvas)


def test_a_line_keeps_only_the_points_that_shape_what_is_seen():
    points = pl.DataFrame({"x": [0, 1, 2, 3, 4, 11, 12], "y": [0.5, -1, -2, -3, 0.5, 0.6, 0.7]})
    [line] = marks_of(drawn(Line("", points)), "line")
    np.testing.assert_array_equal(
        line["points"], [[0, 1, 2, 3, 4, 11], [0.5, -1, np.nan, -3, 0.5, 0.6]]
    )


def test_a_dot_beyond_the_axes_is_not_kept_and_its_bar_ends_at_the_edge():
    points = pl.DataFrame({"x": [-1, 2], "y": [0.3, -0.2], "low": [0.1, -0.4], "high": [0.5, 0.6]})
    figure = drawn(Line("", points, {"color": "k", "linestyle": "none", "marker": "o"}, band=True))
    np.testing.assert_array_equal(marks_of(figure, "line")[0]["points"], [[2], [np.nan]])
    np.testing.assert_array_equal(marks_of(figure, "bars")[0]["points"], [[[2, 0], [2, 0.6]]])


def test_the_spread_of_risks_does_not_end_at_a_patients_risk(folder, evidence):
    risks = evidence.predictions.filter(outcome="icu", model="logistic", repeat=0)["risk"]
    [outline] = marks_of(read(folder, "icu_calibration"), "areas")[-1]["points"]
    low, high = np.quantile(np.array(outline)[:, 0], [0, 1])
    assert low < risks.min() and risks.max() < high
    assert [low, high] == pytest.approx([float(f"{low:.1g}"), float(f"{high:.1g}")])


def test_each_step_of_a_stored_roc_curve_has_five_cases(folder, statistics):
    tested = statistics.outcomes["icu"].held_out["logistic"]
    false_rate, sensitivity = np.array(marks_of(read(folder, "icu_roc"), "line")[0]["points"])
    flagged = false_rate * (tested.cases - tested.events) + sensitivity * tested.events
    assert np.diff(flagged).round().min() >= 5


def test_every_sentence_of_run_json_is_in_the_report(folder):
    about = json.loads((folder / "run.json").read_text())
    report = html.unescape((folder / "report.html").read_text())
    said = [about["title"], about["subtitle"], *about["warnings"]]
    said += [text for box in about["concerns"].values() for text in box]
    assert len(said) > 2
    assert all(sentence in report for text in said for sentence in text.split(". "))
