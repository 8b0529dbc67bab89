from datetime import datetime, timedelta

import polars as pl
import pytest

from periop.core.errors import InputError
from periop.pipeline.alerts import alerts
from periop.server.feed import assessor, verdicts
from periop.server.feed.history import load_history
from periop.server.feed.worklist import AlreadyClosed, Callback
from periop.server.store import read_store, reading
from tests.server.support import OMINOUS, adt, answer, oru, potassium


def stored(feed, *columns):
    return read_store(feed.path)["labs"].select(columns or "value").sort(pl.all()).rows()


def query(feed, text):
    with reading(feed.path) as database:
        return [tuple(row) for row in database.execute(text)]


def found(entry, *keys):
    """Of the findings that owe nothing to the model."""
    chosen = [each for each in entry["findings"] if each["kind"] != "risk"]
    return [tuple(each[key] for key in keys) for each in chosen]


def call(feed, entry):
    ids = [finding["id"] for finding in entry["findings"]]
    feed.worklist.record(Callback(findings=ids, called="Ward nurse"), "technician")


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\r", "\n", "\r\n"])
def test_any_line_ending_and_mark_give_the_same_results(feed, ending, mark):
    message = oru("7", ("Sodium", 140, "mmol/L"), ("Creatinine", 88, "µmol/L"))
    feed.send(mark + message.replace("\r", ending))
    assert stored(feed, "value", "unit") == [("140.0", "mmol/L"), ("88.0", "µmol/L")]


def test_an_offset_becomes_utc(feed):
    feed.send(potassium("7", 4, time="20240601083000.25+0200"))
    assert stored(feed, "time") == [("2024-06-01T06:30:00.250000Z",)]


def test_bounds_stay_censored(feed):
    feed.send(oru("7", ("ALT", "<15", "U/L"), ("Bicarbonate", ">=^32", "mmol/L")))
    assert stored(feed) == [("<15.0",), (">32.0",)]


def test_critical_limits_come_before_cleaning(feed):
    listed = feed.send(oru("a", ("Calcium", 3.5, "mg/dL")), potassium("b", ">10"))
    assert found(listed["a"], "kind", "verdict") == [("critical", "low")]
    assert found(listed["b"], "kind", "verdict") == [("critical", "high")]


def test_a_repeat_is_stored_once_a_correction_replaces_and_a_cancellation_removes(feed):
    first = potassium("7", 7.1)
    assert found(feed.send(first, first)["7"], "value") == [("7.1",)]
    assert stored(feed) == [("7.1",)]
    assert "7" not in feed.send(potassium("7", 4.1, status="C"))
    assert stored(feed) == [("4.1",)]
    assert "7" not in feed.send(potassium("7", "", status="X"), potassium("7", 7.1))
    assert stored(feed) == query(feed, "SELECT * FROM risks") == []


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (("Glucose", 2.0, "mmol/L"), ("critical", "low")),  # 36 mg/dL
        (("Potassium", "6,8", "mmol/L"), ("critical", "high")),
        (("Troponin Q", 9, "ng/L", "HH"), ("critical", "flagged")),
        (("Potassium", 5, "furlongs", "HH"), ("critical", "flagged")),
        (("Potassium", 270, "furlongs"), ("review", "unit")),
        (("Potassium", "6.9 on repeat; 7.0", "mmol/L"), ("review", "unreadable")),
    ],
)
def test_no_result_slips_past_the_limits(feed, result, expected):
    assert found(feed.send(oru("7", result))["7"], "kind", "verdict") == [expected]


def test_a_laboratorys_own_limits_replace_the_built_in_ones(open_feed, tmp_path):
    own = tmp_path / "limits.csv"
    own.write_text("test,low,high,unit\npotassium,3,5.5,mmol/L\nzinc,,20,umol/L\n")
    listed = open_feed(critical_values=own).send(
        potassium("a", 5.8), oru("b", ("Zinc", 25, "umol/L")), oru("c", ("Zinc", 2, "mg/L"))
    )
    assert [found(listed[each], "verdict") for each in "abc"] == [[("high",)]] * 2 + [[("unit",)]]


def test_a_failing_model_hides_no_critical_value(feed, monkeypatch, caplog):
    def fail(self, pending):
        raise ValueError("about " + pending[0]["patient_id"])

    monkeypatch.setattr(assessor.Assessor, "_scored", fail)
    entry = feed.send(potassium("MRN-1", 7))["MRN-1"]
    assert (entry["kinds"], entry["current"]["risk"]) == (["critical"], None)
    assert feed.worklist.measures()["unscored_patients"] == 1
    assert "ValueError" in caplog.text and "MRN-1" not in caplog.text


def test_without_a_model_critical_values_are_listed_alone(feed):
    feed.assessor.scorer = None
    listed = feed.send(oru("risk", *OMINOUS), potassium("critical", 7))
    assert [(key, each["current"]) for key, each in listed.items()] == [("critical", None)]


def test_a_result_that_cannot_be_checked_holds_up_no_other(feed, monkeypatch):
    check = verdicts._by_limits

    def fail_on_one(results, *more):
        assert all(row["patient_id"] != "bad" for row in results)
        return check(results, *more)

    monkeypatch.setattr(verdicts, "_by_limits", fail_on_one)
    listed = feed.send(potassium("a", 7), potassium("bad", 4), potassium("b", 2))
    verdict = {patient: found(entry, "verdict")[0][0] for patient, entry in listed.items()}
    assert verdict == {"a": "high", "bad": "unreadable", "b": "low"}


def test_the_most_urgent_come_first(feed):
    listed = feed.send(
        oru("review", ("Potassium", 4, "furlongs"), born="20000101"),
        oru("risk", *OMINOUS),
        potassium("test", 7, processing="T"),
        potassium("critical", 6.3, born="20000101"),
        oru("both", *OMINOUS, ("Potassium", 7, "mmol/L")),
    )
    assert list(listed) == ["both", "critical", "test^TEST", "risk", "review"]
    assert "test^TEST" not in read_store(feed.path)["labs"]["patient_id"]


def test_a_finding_alerts_once_and_a_called_value_that_changes_is_called_again(feed):
    entry = feed.send(potassium("7", 7.1, status="P"))["7"]
    call(feed, entry)
    with pytest.raises(AlreadyClosed):
        call(feed, entry)
    assert feed.send(potassium("7", "7.10")) == {}
    revised = feed.send(potassium("7", 4.1, status="C"))["7"]
    assert found(revised, "kind", "value", "revised") == [("correction", "7.1", "4.1 mmol/L")]
    assert query(feed, "SELECT called, recorded_by FROM callbacks") == [
        ("Ward nurse", "technician")
    ]


def test_a_call_closes_only_what_the_caller_saw(feed):
    seen = feed.send(potassium("7", 7.1))["7"]
    feed.send(potassium("7", 7.9, time="202406010900"))
    call(feed, seen)
    assert found(feed.send()["7"], "value") == [("7.9",)]


def test_live_alerts_are_those_that_a_replay_counts(feed):
    times = [
        datetime(2024, 6, 1, 8) + timedelta(hours=hours) for hours in (0, 5, 167, 168, 200, 400)
    ]
    for time in times:
        for entry in feed.send(oru("7", *OMINOUS, time=f"{time:%Y%m%d%H%M}")).values():
            call(feed, entry)
    assert query(feed, "SELECT flagged FROM risks") == [(1,)] * len(times)
    live = [datetime.fromisoformat(key) for (key,) in query(feed, "SELECT key FROM findings")]
    moments = pl.Series(times)
    replayed = alerts(
        *(each.to_numpy() for each in (pl.Series([0] * 6), moments, moments.is_not_null()))
    )
    assert live == moments.filter(replayed).to_list() == [times[0], times[3], times[5]]


def test_silent_mode_records_risks_and_shows_critical_values_alone(open_feed):
    feed = open_feed(silent=True)
    listed = feed.send(oru("risk", *OMINOUS), oru("both", *OMINOUS, ("Potassium", 7, "mmol/L")))
    assert [(key, each["kinds"], each["current"]) for key, each in listed.items()] == [
        ("both", ["critical"], None)
    ]
    assert query(feed, "SELECT flagged FROM risks") == [(1,), (1,)]


def test_late_arrivals_and_merges_give_the_risk_of_an_orderly_feed(feed):
    early, late = {"time": "202406010600"}, {"time": "202406011200"}
    first, second = OMINOUS[:4], [*OMINOUS[4:], ("Potassium", 7, "mmol/L")]
    feed.send(oru("orderly", *first, **early), oru("late", *second, **late))
    feed.send(oru("old", *second, **late), oru("merged", *first, **early))
    feed.send(oru("orderly", *second, **late), oru("late", *first, **early))
    listed = feed.send(adt("A40", "merged", "MRG|old"), oru("part", *second, **late))
    risk = {patient: entry["current"]["risk"] for patient, entry in listed.items()}
    assert risk["orderly"] == risk["late"] == risk["merged"] != risk["part"]
    assert found(listed["merged"], "value") == [("7",)]
    assert "old" not in feed.send(potassium("old", 2, time="202406020000"))


def test_two_issuers_of_one_number_are_two_patients(feed):
    listed = feed.send(potassium("7", 7, issuer="NORTH"), potassium("7", 2, issuer="SOUTH"))
    assert set(listed) == {"7", "7^SOUTH"}


def test_history_counts_toward_the_risk_and_raises_nothing(feed):
    earlier = [*OMINOUS, ("Potassium", 7, "mmol/L")]
    labs = pl.DataFrame(earlier, ["test", "value", "unit"], orient="row", infer_schema_length=None)
    history = {
        "labs": labs.with_columns(patient_id=pl.lit("loaded"), time=datetime(2024, 5, 31, 8)),
        "patients": pl.DataFrame({"patient_id": ["loaded"]}),
    }
    for _ in range(2):
        assert load_history(feed.assessor.store, feed.assessor.scorer.model, history, None) == 10
    assert feed.send() == {}
    feed.send(oru("fed", *earlier, time="202405310800"))
    listed = feed.send(*(potassium(patient, 2) for patient in ("loaded", "fed", "new")))
    risk = {patient: entry["current"]["risk"] for patient, entry in listed.items()}
    assert risk["loaded"] == pytest.approx(risk["fed"], abs=1e-9) != risk["new"]
    assert found(listed["loaded"], "value") == [("2",)]


def test_the_worklist_says_when_the_feed_is_quiet_or_refusing(feed):
    assert feed.worklist.view()["feed"]["quiet"]
    feed.send(potassium("7", 4))
    assert not feed.worklist.view()["feed"]["quiet"]
    with feed.assessor.store.writing() as database:
        database.execute("UPDATE messages SET received_at = '2024-01-01T00:00:00'")
    feed.send(adt("A08", "7"))
    assert answer(feed.receiver.receive(potassium("", 7).encode()))[0] == "AE"
    state = feed.worklist.view()["feed"]
    assert state["quiet"] and "PID-3" in state["refusals"][0]["refusal"]


def test_a_message_that_cannot_be_stored_is_not_acknowledged(feed):
    with feed.assessor.store.writing() as database:
        database.execute("PRAGMA max_page_count = 1")  # as on a full disk
    message = oru("7", *[(f"Test {number}", 1, "") for number in range(200)])
    code, reason = answer(feed.receiver.receive(message.encode()))
    assert (code, stored(feed)) == ("AR", []) and "send it again" in reason
    with feed.assessor.store.writing() as database:
        database.execute("PRAGMA max_page_count = 100000")
    feed.send(message)
    assert len(stored(feed)) == 200


def test_one_server_to_a_store(open_feed):
    open_feed()
    with pytest.raises(InputError, match="Another server"):
        open_feed()
