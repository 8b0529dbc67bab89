"""Ways in which a critical value could go unseen, or a stale one pass for current."""

import pytest

from periop.server.feed.assessor import Assessor
from tests.server.support import OMINOUS, adt, answer, oru, potassium
from tests.server.test_feed import call, found, stored


def sent_later(message):
    return message.replace("202406010800||ORU", "202406011000||ORU")


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (("Potassium", ">6", "mmol/L"), [("review", "bound")]),
        (("Glucose", "<3", "mmol/L"), [("review", "bound")]),
        (("Bilirubin", "<0.2", "mg/dL"), []),  # it has no low limit
        (("Glucose", 50, ""), [("review", "unit")]),
        (("Potassium", 4, ""), []),  # its units are all of one size
        (("Troponin Q", 9, "ng/L", "H~HH"), [("critical", "flagged")]),
        (("Blood film", "", "", "AA"), [("critical", "flagged")]),
    ],
)
def test_a_result_that_may_be_critical_is_listed(feed, result, expected):
    entry = feed.send(oru("7", result)).get("7", {"findings": []})
    assert found(entry, "kind", "verdict") == expected


def test_a_written_report_that_is_flagged_critical_is_listed(feed):
    message = oru("7", ("Blood culture", "Cocci seen", "", "AA")).replace("|NM|", "|FT|")
    assert found(feed.send(message)["7"], "kind", "value") == [("critical", "Cocci seen")]


def test_a_comment_under_a_results_name_does_not_replace_it(feed):
    message = oru("7", ("Potassium", 7.1, "mmol/L"), ("Potassium", "Checked twice", ""))
    assert ("critical", "7.1") in found(feed.send(message)["7"], "kind", "value")


@pytest.mark.parametrize("revision", [{"value": "", "status": "X"}, {"value": 4, "status": "C"}])
def test_a_critical_rerun_after_a_revision_is_reviewed_and_a_stale_copy_is_not(feed, revision):
    feed.send(potassium("7", 7.1))
    feed.send(potassium("7", **revision))
    standing = stored(feed)
    assert "7" not in feed.send(sent_later(potassium("7", 7.1)), sent_later(potassium("7", 5)))
    entry = feed.send(sent_later(potassium("7", 7.8)))["7"]
    assert found(entry, "kind", "value", "verdict") == [("review", "7.8", "overruled")]
    assert stored(feed) == standing
    assert found(feed.send(adt("A40", "8", "MRG|7"))["8"], "value") == [("7.8",)]


def test_a_correction_gives_the_latest_value(feed):
    call(feed, feed.send(potassium("7", 7.1))["7"])
    feed.send(potassium("7", 4.1, status="C"))
    entry = feed.send(potassium("7", 5.9, status="C"))["7"]
    assert found(entry, "kind", "value", "revised") == [("correction", "7.1", "5.9 mmol/L")]


def test_a_merge_retires_the_number_of_the_issuer_that_it_names(feed):
    feed.send(potassium("7", 7, issuer="NORTH"), potassium("7", 2, issuer="SOUTH"))
    later = {"time": "202406020800"}
    listed = feed.send(
        adt("A40", "9^^^SOUTH", "MRG|7^^^NORTH"),
        potassium("7", 7.5, issuer="NORTH", **later),
        potassium("7", 2.5, issuer="SOUTH", **later),
        potassium("9", 8, issuer="SOUTH", time="202406030800"),
    )
    values = {patient: sorted(found(entry, "value")) for patient, entry in listed.items()}
    assert values == {"9": [("7",), ("7.5",), ("8",)], "7^SOUTH": [("2",), ("2.5",)]}


def test_a_risk_says_when_it_is_from_and_whether_results_have_come_since(feed):
    current = feed.send(oru("7", *OMINOUS, time="202406010800+0200"))["7"]["current"]
    assert (current["predicted_at"], current["outdated"]) == ("2024-06-01T06:00:00.000000Z", False)
    assert answer(feed.receiver.receive(potassium("7", 4).encode()))[0] == "AA"
    assert feed.worklist.view()["patients"][0]["current"]["outdated"]


@pytest.mark.parametrize("damage", ["risk = NULL", "risk = 0, model_version = 'earlier'"])
def test_a_restart_rescores_failures_and_those_listed_by_another_model(feed, damage):
    risk = feed.send(potassium("7", 7))["7"]["current"]["risk"]
    with feed.assessor.store.writing() as database:
        database.execute(f"UPDATE risks SET {damage}")
    Assessor(**vars(feed.assessor)).catch_up()
    with feed.assessor.store.writing() as database:
        assert [each[0] for each in database.execute("SELECT risk FROM risks")] == [risk]


def test_a_child_is_marked_while_the_limits_are_for_adults(feed):
    listed = feed.send(potassium("child", 7, born="20240101"), potassium("adult", 7))
    assert {key: entry["child"] for key, entry in listed.items()} == {"child": True, "adult": False}


def test_test_messages_do_not_hide_a_quiet_feed(feed):
    feed.send(potassium("7", 4, processing="T"))
    assert feed.worklist.view()["feed"]["quiet"]
