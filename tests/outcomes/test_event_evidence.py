"""Events that did not happen, events with only a date, and stays that are no anesthetics."""

import polars as pl
import pytest

from periop.extract.options import ReadingOptions
from periop.extract.reading import read_records
from periop.task.outcomes.aki import AkiOutcome
from periop.task.outcomes.reintubation import ReintubationOutcome

IN, OUT = "intubation", "extubation"
OPERATION = ("10 08:00", "10 10:00")


def labels(outcome, events, spans=(OPERATION,), **columns):
    """Times are days of May 2022, with or without a time of day."""

    def may(times):
        return [f"2022-05-{time}" for time in times]

    starts, ends = zip(*spans, strict=True)
    times, names = zip(*events, strict=True)
    cases = {"case_id": list("abc")[: len(spans)], "start": may(starts), "end": may(ends)}
    tables = {
        "cases": cases | {"discharged": "2022-05-28 12:00"},
        "labs": {"time": may(["09 08:00", "11 06:00"]), "test": "creatinine", "value": 0.9},
        "events": {"time": may(times), "event": names, **columns},
    }
    frames = {name: pl.DataFrame({"patient_id": "p"} | own) for name, own in tables.items()}
    frames["labs"] = frames["labs"].with_columns(unit=pl.lit("mg/dL"))
    records, _ = read_records(frames, ReadingOptions())
    return outcome.label(records.cases.with_columns(predicted_at="end"), records)["label"].to_list()


@pytest.mark.parametrize(
    ("column", "given", "expected"),
    [
        *(("value", no, 0) for no in (0, 0.0, False, "0", "No", "FALSE", "not done", "off")),
        *(("value", yes, 1) for yes in (1, True, "Y", "CVVHDF", 240, None)),
        *(("status", no, 0) for no in ("not-done", "Cancelled", "entered-in-error", "planned")),
        *(("status", yes, 1) for yes in ("completed", "in-progress", "stopped", None)),
    ],
)
def test_an_event_counts_only_if_it_happened(column, given, expected):
    assert labels(AkiOutcome(), [("12 08:00", "rrt")], **{column: [given]}) == [expected]


@pytest.mark.parametrize(("day", "expected"), [("09", None), ("10", None), ("11", 1), ("18", 0)])
def test_dialysis_with_only_a_date(day, expected):
    assert labels(AkiOutcome(), [(day, "dialysis")]) == [expected]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([("10", IN), ("10", OUT)], 0),
        ([("10", IN), ("10 09:55", OUT)], 0),
        ([("10", IN), ("10", OUT), ("12", IN)], 1),
        ([("10", IN), ("10", OUT), ("12", IN), ("12", OUT)], 1),
        ([("10 08:05", IN), ("10 09:55", OUT), ("10", "ventilator")], 0),
        ([("10 08:05", IN), ("10 09:55", OUT), ("10", IN)], None),
        ([("10 08:05", IN), ("10", OUT), ("10 15:00", IN), ("13 09:00", OUT)], None),
        ([("10", IN), ("12", OUT), ("12", IN), ("14", OUT)], None),
    ],
)
def test_airway_events_with_only_a_date(events, expected):
    assert labels(ReintubationOutcome(), events) == [expected]


def test_a_date_on_the_last_day_of_the_window_is_unknown():
    events = [("10 08:05", IN), ("10 09:55", OUT), ("12", IN)]
    assert labels(ReintubationOutcome(within="48h"), events) == [None]


@pytest.mark.parametrize(
    ("second", "more", "expected"),
    [
        (("12 12:00", "13 12:00"), [], 1),
        (("12 12:00", "12 20:00"), [("12 12:00", "icu_admission")], 1),
        (("12 13:50", "12 17:00"), [], 0),
        (("12 13:50", "13 04:00"), [("13 04:00", "icu_admission")], 0),
    ],
)
def test_only_an_anesthetic_excuses_a_new_tube(second, more, expected):
    events = [("10 02:00", IN), ("11 06:00", OUT), ("12 14:00", IN), *more]
    spans = [("10 01:00", "11 01:00"), second]
    assert labels(ReintubationOutcome(within="72h"), events, spans)[0] == expected


def test_a_stay_does_not_excuse_its_own_reintubation():
    events = [("10 02:00", IN), ("10 06:00", OUT), ("10 14:00", IN), ("12 09:00", OUT)]
    assert labels(ReintubationOutcome(), events, [("10 01:00", "11 01:00")]) == [None]
