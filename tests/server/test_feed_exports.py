"""The live feed reads dates, specimens and character sets as files of messages are read."""

import polars as pl
import pytest

from periop.extract.reading import read_records
from periop.server.feed.intake import Intake
from periop.server.feed.receiver import Receiver
from periop.server.observation import Metrics
from periop.server.store import read_store
from tests.server.support import answer, oru, potassium
from tests.server.test_feed import found, query


@pytest.mark.parametrize(
    ("timezone", "known_at"),
    [(None, "2024-06-01T23:59:59.999999"), ("America/New_York", "2024-06-02T03:59:59.999999")],
)
def test_a_date_alone_stays_a_date_and_is_known_at_its_end(open_feed, timezone, known_at):
    feed = open_feed()
    options = feed.assessor.options.model_copy(update={"timezone": timezone})
    feed.assessor.options = options
    feed.receiver = Receiver(feed.assessor.store, Intake(options), Metrics())
    listed = feed.send(potassium("7", 7.1, time="20240601"))
    assert found(listed["7"], "time") == [("2024-06-01",)]
    assert query(feed, "SELECT predicted_at FROM risks WHERE risk IS NOT NULL") == [(known_at,)]
    labs = read_records(read_store(feed.path), feed.assessor.options)[0].labs
    assert labs["known_at"].dt.to_string("%FT%T%.6f").to_list() == [known_at]
    assert "7" not in feed.send(potassium("7", 4.1, time="20240601", status="C"))


def test_a_timed_order_dates_its_result_and_a_real_midnight_stays_one(feed):
    dated = potassium("a", 4, time="202406011430").rstrip("\r") + "|||20240601"
    feed.send(dated, potassium("b", 4, time="202406010000"))
    assert query(feed, "SELECT predicted_at FROM risks ORDER BY patient_id") == [
        ("2024-06-01T14:30:00.000000",),
        ("2024-06-01T00:00:00.000000",),
    ]


def test_urine_raises_no_finding_and_an_unknown_tube_hides_none(feed):
    listed = feed.send(
        potassium("spm", 40) + "SPM|1|||UR^Urine",
        oru("loinc", ("2828-2^Potassium^LN", 40, "mmol/L")),
        potassium("tube", 7.1) + "SPM|1|||T17",
    )
    assert {name: found(entry, "verdict") for name, entry in listed.items() if found(entry)} == {
        "tube": [("high",)]
    }
    labs = read_records(read_store(feed.path), feed.assessor.options)[0].labs
    assert set(labs.filter(pl.col("patient_id") != "tube")["test"]) == {"potassium_in_urine"}


def test_a_message_is_read_in_its_character_set(feed):
    message = potassium("7", 4, name="Żółć^Ada").replace("|2.5.1", "|2.5.1||||||8859/2")
    assert answer(feed.receiver.receive(message.encode("iso8859-2"))) == ("AA", "")
    assert query(feed, "SELECT name FROM patients") == [("Żółć, Ada",)]
