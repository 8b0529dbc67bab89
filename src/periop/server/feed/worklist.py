"""The callback worklist as the page shows it, and the record of each call."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from periop.core.errors import InputError
from periop.extract.terms.terminology import terminology
from periop.features.artifacts import ADULT_AGE
from periop.features.wording import sentence_case
from periop.server.feed.assessor import Assessor, latest_result
from periop.server.feed.intake import insert
from periop.server.feed.worklist_items import OPEN, raise_correction, shown_result
from periop.server.store import TEST_MARK, Database, now, reading, stamp

MOST_LISTED = 200  # patients, but never fewer than all who have a critical value

_ADULT_LIMITS = (
    "Critical limits are a survey's means for adults, applied at every age. The server's "
    "--critical-values gives the laboratory's own."
)
_CLOCK_SLACK = timedelta(minutes=5)
_DAY = timedelta(days=1)


class Callback(BaseModel):
    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    findings: Annotated[
        list[Annotated[int, Field(gt=0, lt=2**63)]],
        Field(min_length=1, max_length=10_000, description="The ids that the call covered"),
    ]
    called: str = Field("", max_length=200, description="Who was told; optional for a review")
    called_at: AwareDatetime | None = Field(None, description="By default, now")
    note: str = Field("", max_length=2000)


class AlreadyClosed(InputError):
    """Someone else got there first."""


@dataclass(frozen=True)
class Worklist:
    assessor: Assessor
    quiet_after: timedelta

    def measures(self) -> dict[str, float]:
        with reading(self.assessor.store.path) as database:
            return _measures(database)

    def view(self) -> dict[str, Any]:
        scorer, silent = self.assessor.scorer, self.assessor.silent
        with reading(self.assessor.store.path) as database:
            by_patient = defaultdict(list)
            for row in database.execute(f"SELECT * FROM findings WHERE {OPEN} ORDER BY id"):
                if not (silent and row["kind"] == "risk"):
                    by_patient[row["patient_id"]].append(self._item(row))
            entries = [self._entry(database, *each) for each in by_patient.items()]
            entries.sort(key=_urgency)
            critical = sum(bool({"critical", "correction"} & {*each["kinds"]}) for each in entries)
            listed = entries[: max(MOST_LISTED, critical)]
            for entry in listed:
                entry["results"] = self._recent_results(database, entry["patient_id"])
            return {
                "patients": listed,
                "not_listed": len(entries) - len(listed),
                "done": self._done(database),
                "feed": self._feed(database),
                "silent": silent,
                "limits": _ADULT_LIMITS if self.assessor.limits.adults_only else None,
                "model": scorer and scorer.card(),
                "synthetic_model": bool(scorer and scorer.model.manifest.synthetic),
                "now": f"{now()}Z",
            }

    def record(self, callback: Callback, who: str) -> str:
        """Close just the items that the caller saw, and say whose they were."""
        moment = datetime.now(UTC)
        called_at = callback.called_at or moment
        if not moment - 366 * _DAY <= called_at <= moment + _CLOCK_SLACK:
            raise InputError("called_at: the time of the call must lie in the past year.")
        chosen = "id IN (SELECT value FROM json_each(?))"
        ids = json.dumps(callback.findings)
        with self.assessor.store.writing() as database:
            items = database.execute(f"SELECT * FROM findings WHERE {chosen}", [ids]).fetchall()
            patient_id, *others = {item["patient_id"] for item in items} or [None]
            if others or len(items) != len(set(callback.findings)):
                raise InputError("findings: give the ids of one patient's findings.")
            if any(item["callback"] for item in items):
                raise AlreadyClosed("A call about this was recorded already.")
            if not callback.called and any(item["kind"] != "review" for item in items):
                raise InputError("called: say who was told.")
            row = {
                "patient_id": patient_id,
                "called": callback.called or None,
                "called_at": stamp(called_at.astimezone(UTC)),
                "note": callback.note or None,
                "recorded_by": who,
                "recorded_at": now(),
            }
            number = insert(database, "callbacks", row)
            database.execute(f"UPDATE findings SET callback = ? WHERE {chosen}", [number, ids])
            for item in items:
                if item["withdrawn_at"]:  # revised while the call was being made
                    raise_correction(database, item)
        return str(patient_id)

    def _labeled(self, result: dict[str, Any]) -> dict[str, Any]:
        terms, name = terminology("labs", self.assessor.options), result["name"]
        low, high = self.assessor.limits.limits.get(name, (None, None))
        label = sentence_case(terms.label(name)) if name in terms.terms else result["test"]
        return result | {"label": label, "low": low, "high": high, "limit_unit": terms.unit(name)}

    def _item(self, row: Any) -> dict[str, Any]:
        detail = json.loads(row["detail"])
        return {
            "id": row["id"],
            "kind": row["kind"],
            "raised_at": f"{row['raised_at']}Z",
            **(detail if row["kind"] == "risk" else self._labeled(detail)),
        }

    def _entry(self, database: Database, patient_id: str, items: list[Any]) -> dict[str, Any]:
        risk = database.execute(
            """SELECT flagged, detail, patient_id IN (SELECT patient_id FROM pending) AS outdated,
                iif(risk IS NULL, NULL, predicted_at) || iif((
                    SELECT utc FROM results WHERE patient_id = ?1 ORDER BY known_at DESC LIMIT 1
                ), 'Z', '') AS predicted_at
            FROM risks JOIN explanations USING (patient_id)
            WHERE patient_id = ?1 ORDER BY risk IS NULL DESC, risks.predicted_at DESC LIMIT 1""",
            [patient_id],
        ).fetchone()
        current = None
        if risk and self.assessor.scorer and not self.assessor.silent:
            current = json.loads(risk["detail"]) | {"predicted_at": risk["predicted_at"]}
            current |= {name: bool(risk[name]) for name in ("flagged", "outdated")}
        person = _person(database, patient_id)
        adults_born = f"{datetime.now(UTC) - ADULT_AGE * 365.25 * _DAY:%F}"
        is_child = (person.get("birth_date") or "") > adults_born
        return person | {
            "child": is_child and self.assessor.limits.adults_only,
            "kinds": sorted({item["kind"] for item in items}),
            "findings": items,
            "waiting_since": items[0]["raised_at"],
            "current": current,
        }

    def _recent_results(self, database: Database, patient_id: str) -> list[dict[str, Any]]:
        """Each test's latest result of the last day, with the one before it."""
        last = latest_result(database, patient_id)
        rows = database.execute(
            """SELECT * FROM results
            WHERE patient_id = ? AND known_at BETWEEN ? AND ? AND status != 'canceled'
            ORDER BY known_at DESC, time DESC LIMIT 400""",
            [patient_id, stamp(last - 30 * _DAY), stamp(last)],
        )
        latest: dict[str, dict[str, Any]] = {}
        since = stamp(last - _DAY)
        for row in rows:
            if row["name"] not in latest and row["known_at"] >= since:
                latest[row["name"]] = self._labeled(shown_result(row)) | {"previous": None}
            elif row["name"] in latest and not latest[row["name"]]["previous"]:
                latest[row["name"]]["previous"] = shown_result(row)
        return list(latest.values())

    def _done(self, database: Database) -> list[dict[str, Any]]:
        calls = database.execute("SELECT * FROM callbacks ORDER BY id DESC LIMIT 30").fetchall()
        covered = "SELECT * FROM findings WHERE callback = ? AND NOT (? AND kind = 'risk')"
        return [
            _person(database, call["patient_id"])
            | {name: call[name] for name in ("called", "note", "recorded_by")}
            | {
                "called_at": f"{call['called_at']}Z",
                "findings": [
                    self._item(row)
                    for row in database.execute(covered, [call["id"], self.assessor.silent])
                ],
            }
            for call in calls
        ]

    def _feed(self, database: Database) -> dict[str, Any]:
        measures = _measures(database)
        refusals = database.execute(
            """SELECT received_at || 'Z' AS received_at, sender, control_id, refusal,
                count(*) OVER () AS total
            FROM messages WHERE refusal IS NOT NULL AND received_at > ?
            ORDER BY received_at DESC LIMIT 20""",
            [stamp(datetime.now(UTC) - _DAY)],
        )
        unknown = database.execute("SELECT * FROM unknown_tests ORDER BY results DESC LIMIT 100")
        terms = terminology("labs", self.assessor.options)
        idle = measures.get("seconds_since_result")
        return measures | {
            "quiet": idle is None or idle > self.quiet_after.total_seconds(),
            "refusals": [dict(row) for row in refusals],
            "unknown_tests": [dict(r) for r in unknown if terms.find(r["name"]) not in terms.terms],
        }


def _person(database: Database, patient_id: str) -> dict[str, Any]:
    row = database.execute(
        "SELECT name, birth_date, sex, deceased FROM patients WHERE patient_id = ?", [patient_id]
    ).fetchone()
    return {"patient_id": patient_id, "test_message": patient_id.endswith(TEST_MARK), **(row or {})}


def _urgency(entry: dict[str, Any]) -> tuple[Any, ...]:
    """Critical values, then corrections, high risks and reviews. Risk orders within each."""
    rank = min(("critical", "correction", "risk", "review").index(kind) for kind in entry["kinds"])
    current = entry["current"] or {}
    risk = current["risk"] if current.get("flagged") else 0
    return rank, entry["test_message"], bool(entry.get("deceased")), -risk, entry["waiting_since"]


def _measures(database: Database) -> dict[str, float]:
    seconds_since = "round((julianday('now') - julianday({})) * 86400, 1)"
    row = database.execute(
        f"""SELECT
        (SELECT {seconds_since.format("received_at")} FROM messages WHERE results
            ORDER BY rowid DESC LIMIT 1) AS seconds_since_result,
        (SELECT {seconds_since.format("min(queued_at)")} FROM pending) AS seconds_behind,
        (SELECT count(*) FROM pending) AS pending_patients,
        (SELECT count(*) FROM risks WHERE risk IS NULL) AS unscored_patients,
        (SELECT count(*) FROM findings WHERE {OPEN}) AS open_findings"""
    ).fetchone()
    found = {name: value for name, value in dict(row).items() if value is not None}
    return {"seconds_behind": 0.0} | found
