"""The words for no, unknown and withdrawn mean the same in every table."""

import numpy as np
import polars as pl
import pytest

from periop.extract.options import ReadingOptions
from periop.extract.parsing.values import distinct_rows
from periop.extract.reading import read_records
from periop.extract.terms.meanings import data_file
from periop.extract.terms.words import FALSE, TRUE, UNKNOWN
from tests.extract.support import read_all


def read(table, settings=None, **columns):
    frame = pl.DataFrame({"patient_id": "p", "time": "2021-03-04 08:00", **columns})
    records, quality = read_records({table: frame}, ReadingOptions(**settings or {}))
    return getattr(records, table), quality


def test_yaml_leaves_every_word_as_text():
    lists = data_file("words")
    assert all(isinstance(word, str) for kind in lists for word in (kind, *lists[kind]))


@pytest.mark.parametrize("words", [FALSE, UNKNOWN], ids=["no", "unknown"])
def test_an_event_marked_no_or_unknown_is_not_taken_to_have_happened(words):
    events, _ = read("events", event="dialysis", value=[word.title() for word in words])
    assert events.is_empty()


def test_an_event_marked_yes_happened_without_remark():
    events, quality = read("events", event=[f"e{n}" for n in range(len(TRUE))], value=TRUE)
    assert len(events) == len(TRUE)
    assert not quality.issues


def test_a_study_can_overrule_a_word_for_no():
    own = {"terminology": {"actions": {"given": ["non"]}}}
    assert len(read("events", own, event="dialysis", value=["non"])[0]) == 1


@pytest.mark.parametrize("status", ["Entered in error", "entered-in-error", "ENTERED_IN_ERROR"])
def test_a_result_entered_in_error_is_dropped(status):
    labs, _ = read("labs", test="creatinine", value=[9.0, 1.0], status=[status, "final"])
    assert labs["value"].to_list() == [1.0]


@pytest.mark.parametrize(
    ("header", "cells", "doses"),
    [
        ("Given", ["Checked", "Unchecked"], [50, 0]),
        ("administered", [1.0, 0.0], [50, 0]),
        ("given", [True, False], [50, 0]),
        ("action", ["Given", "Checked"], [50, 0]),
    ],
)
def test_a_ticked_box_is_a_dose_given(header, cells, doses):
    drugs = {"case_id": "a", "time": ["2021-03-04 08:00", "2021-03-04 08:05"], header: cells}
    drugs |= {"drug": "fentanyl", "dose": 50, "unit": "ug"}
    frames = {"cases": pl.DataFrame({"case_id": ["a"]}), "drugs": pl.DataFrame(drugs)}
    assert read_records(frames, ReadingOptions())[0].drugs["dose"].to_list() == doses
    assert read_all(frames)[0]["drugs"]["dose"].to_list() == doses


@pytest.mark.parametrize(("rows", "levels"), [(0, 3), (20, 3), (500, 3), (500, 200)])
def test_distinct_rows_lead_back_to_every_row(rows, levels):
    texts = pl.Series([None, *map(str, range(levels))])
    columns = [texts[each] for each in np.random.default_rng(0).integers(levels, size=(3, rows))]
    positions, found = distinct_rows(*columns)
    assert [found[position] for position in positions] == list(zip(*columns, strict=True))
