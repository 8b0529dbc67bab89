"""What goes on the worklist and what comes off it. The same item never goes on twice.

The store's table of items, and the API's field for them, are named `findings`.
"""

import json
from datetime import datetime
from typing import Any

from periop.pipeline.alerts import pause_is_over
from periop.server.feed.intake import OVERRULED, insert
from periop.server.store import Database, now

OPEN = "callback IS NULL AND withdrawn_at IS NULL"

_CRITICAL = ("low", "high", "flagged")
_SHOWN = ("name", "test", "value", "unit", "flag", "verdict", "status", "location")


def shown_result(row: Any) -> dict[str, Any]:
    in_utc = row["utc"] and "T" in row["time"]  # a date alone is in no zone
    return {name: row[name] for name in _SHOWN} | {"time": row["time"] + "Z" * in_utc}


def _raise(database: Database, patient_id: str, kind: str, key: str, detail: Any) -> None:
    row = {"patient_id": patient_id, "kind": kind, "key": key, "detail": json.dumps(detail)}
    insert(database, "findings", row | {"raised_at": now()})


def _standing(database: Database, patient_id: str, *kinds: str) -> list[Any]:
    query = "SELECT * FROM findings WHERE patient_id = ? AND withdrawn_at IS NULL"
    return [row for row in database.execute(query, [patient_id]) if row["kind"] in kinds]


def _withdraw(database: Database, item: Any) -> None:
    database.execute("UPDATE findings SET withdrawn_at = ? WHERE id = ?", [now(), item["id"]])


def follow_results(database: Database, patient_id: str) -> None:
    """Make the patient's items match their judged results."""
    concerning = database.execute(
        "SELECT * FROM results WHERE patient_id = ? AND verdict != 'none'", [patient_id]
    )
    due = {}
    for row in concerning:
        key = "|".join(
            [row["name"], row["time"], row["number"] or row["value"] or "", row["verdict"]]
        )
        if row["status"] != "canceled":
            due[key] = shown_result(row)
        elif not _was_raised(database, patient_id, key):
            due[key + OVERRULED] = shown_result(row) | {"verdict": "overruled", "status": "final"}
    standing = _standing(database, patient_id, "critical", "review", "correction")
    listed = {item["key"] for item in standing if item["kind"] != "correction"}
    for key, detail in due.items():
        if key not in listed:
            kind = "critical" if detail["verdict"] in _CRITICAL else "review"
            _raise(database, patient_id, kind, key, detail)
    unjudged = "SELECT 1 FROM results WHERE patient_id = ? AND verdict IS NULL"
    if not standing or database.execute(unjudged, [patient_id]).fetchone():
        return  # a result that is not judged yet may be the final copy of a listed one
    for item in standing:
        if item["kind"] == "correction":
            said = json.loads(item["detail"])
            if said != (latest := _corrected(database, item)):  # revised once more
                _withdraw(database, item)
                _raise(database, patient_id, "correction", item["key"], latest)
        elif item["key"] not in due:
            _withdraw(database, item)
            if item["callback"]:
                raise_correction(database, item)


def _was_raised(database: Database, patient_id: str, key: str) -> bool:
    query = "SELECT 1 FROM findings WHERE patient_id = ? AND key = ?"
    return bool(database.execute(query, [patient_id, key]).fetchone())


def raise_correction(database: Database, item: Any) -> None:
    """Someone was told a value that no longer stands, and may be acting on it."""
    if item["kind"] == "critical":
        detail = _corrected(database, item)
        _raise(database, item["patient_id"], "correction", item["key"], detail)


def _corrected(database: Database, item: Any) -> dict[str, Any]:
    patient_id, told = item["patient_id"], json.loads(item["detail"])
    revised = database.execute(
        """SELECT value, unit FROM results
        WHERE patient_id = ? AND name = ? AND time = ? AND status != 'canceled' ORDER BY id DESC""",
        [patient_id, told["name"], told["time"].rstrip("Z")],
    ).fetchone()
    return told | {"revised": revised and " ".join(filter(None, revised))}


def follow_risks(
    database: Database, patient_id: str, flagged: list[tuple[str, dict[str, Any]]]
) -> None:
    """`flagged` are the moments just scored above the threshold, in order, with their details."""
    alerts = []
    for item in _standing(database, patient_id, "risk"):
        reason = database.execute(
            """SELECT 1 FROM risks
            WHERE patient_id = ? AND predicted_at >= ? AND (flagged OR risk IS NULL)""",
            [patient_id, item["key"]],
        )
        if item["callback"] or reason.fetchone():
            alerts.append(item)
        else:
            _withdraw(database, item)
    if not all(item["callback"] for item in alerts):
        return  # one is still waiting for its call
    last = max((datetime.fromisoformat(item["key"]) for item in alerts), default=None)
    for moment, detail in flagged:
        if last is None or pause_is_over(datetime.fromisoformat(moment), last):
            _raise(database, patient_id, "risk", moment, detail)
            return
