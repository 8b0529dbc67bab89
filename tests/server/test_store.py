import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from periop.core.errors import InputError
from periop.extract.options import ReadingOptions
from periop.extract.reading import read_records
from periop.server.store import FORMAT_VERSION, Store, is_store, read_store
from tests.server.support import potassium

FIRST_FORMAT = Path(__file__).parents[1] / "fixtures" / "store_v1" / "store.sql"


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def test_a_store_of_the_first_format_opens_whole(open_feed, tmp_path):
    run_sql(tmp_path / "store.sqlite", FIRST_FORMAT.read_text("utf-8"))
    assert is_store(tmp_path)
    records = read_records(read_store(tmp_path), ReadingOptions())[0]
    assert records.labs["patient_id"].unique_counts().to_list() == [1, 9, 1, 1]

    feed = open_feed()
    listed = feed.send(potassium("RETIRED", 2, time="202406020800"))
    assert "critical" in listed["WAITING"]["kinds"]  # queued when the store was closed
    assert listed["RISK"]["kinds"] == ["risk"] and listed["RISK"]["current"]["factors"]
    values = [finding.get("value") for finding in listed["SURVIVING"]["findings"]]
    assert {"270", "2"} <= set(values) and "CALLED" not in listed
    assert feed.worklist.view()["done"][0]["called"] == "Ward nurse"


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        (f"PRAGMA user_version = {FORMAT_VERSION + 1}", "Upgrade"),
        ("PRAGMA application_id = 1", "not a periop store"),
    ],
)
def test_a_newer_or_foreign_store_is_refused(tmp_path, script, reason):
    Store(path := tmp_path / "store.sqlite").close()
    run_sql(path, script)
    for opening in (Store, read_store):
        with pytest.raises(InputError, match=reason):
            opening(path)


def test_a_damaged_store_is_left_as_it_is(tmp_path):
    (path := tmp_path / "store.sqlite").write_bytes(damaged := b"not a database" * 100)
    with pytest.raises(InputError, match="Restore a backup"):
        Store(path)
    assert path.read_bytes() == damaged
