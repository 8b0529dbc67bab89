"""One message into the store: duplicates, revisions, late arrivals and merges."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from datetime import UTC, date, datetime
from datetime import time as time_of_day
from functools import cache, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from periop.extract.hl7 import messages as hl7
from periop.extract.hl7.identity import Register
from periop.extract.hl7.segments import naive
from periop.extract.options import ReadingOptions
from periop.extract.parsing.numerals import parse_number
from periop.extract.terms.terminology import terminology
from periop.server.store import TEST_MARK, Database, now, stamp

OVERRULED = "^OVERRULED"  # ends the order of a result that is kept only to be checked

_TIMES = ("time", "reported", "sent")
_RESULT_FIELDS = [field.name for field in fields(hl7.Result) if field.name != "specimen"]
_LATEST = stamp(datetime.max)


@cache
def _insertion(table: str, *names: str) -> str:
    columns, places = ", ".join(f'"{name}"' for name in names), ", ".join("?" * len(names))
    return f"INSERT OR REPLACE INTO {table} ({columns}) VALUES ({places})"


def insert(database: Database, table: str, row: dict[str, Any]) -> int:
    return database.execute(_insertion(table, *row), [*row.values()]).lastrowid or 0


def queue(database: Database, patient_id: str, since: str = _LATEST) -> None:
    """Have the patient assessed again: the latest moment, and any from `since` on."""
    database.execute(
        """INSERT INTO pending (patient_id, since, queued_at) VALUES (?, ?, ?)
        ON CONFLICT DO UPDATE SET since = min(since, excluded.since), changes = changes + 1""",
        [patient_id, since, now()],
    )


class Intake:
    def __init__(self, reading: ReadingOptions) -> None:
        self._terms = terminology("labs", reading)
        self._zone = ZoneInfo(reading.timezone) if reading.timezone else None

    def take(self, database: Database, text: str, message: hl7.Message) -> bool:
        """False for a message that was taken before."""
        header = message.header
        mark = TEST_MARK if header.processing in ("T", "D") else ""
        # Not the whole header: a sender may stamp a repeat anew, and may reuse its control IDs.
        body = re.split(r"[\r\n]+", text.strip())[1:]
        identity = [header.sender, header.control_id, header.event, header.processing, *body]
        noted = database.execute(
            "INSERT OR IGNORE INTO messages VALUES (?, ?, ?, ?, ?, NULL)",
            [
                hashlib.sha256("\r".join(identity).encode()).digest(),
                now(),
                header.sender,
                header.control_id,
                0 if mark else len(message.results),  # or tests would hide a quiet feed
            ],
        )
        if not noted.rowcount:
            return False
        changes = set()
        for result in _StoredPatients(database, self._apply).admit(message, mark):
            times = {name: self._on_one_clock(getattr(result, name)) for name in _TIMES}
            plain = replace(result, **times)  # type: ignore[arg-type]
            timed = (each for each in (result.time, result.sent) if isinstance(each, datetime))
            utc = bool(self._zone or next(timed, datetime.min).tzinfo)
            changes |= self._apply(database, self._named_for_specimen(plain), utc)
        for change in changes:
            queue(database, *change)
        return True

    def _on_one_clock(self, time: date | None) -> date | None:
        return self._instant(time) if isinstance(time, datetime) else time

    def _instant(self, time: datetime) -> datetime:
        if self._zone and not time.tzinfo:
            time = time.replace(tzinfo=self._zone).astimezone(UTC)
        return time.replace(tzinfo=None)

    def _known_at(self, result: hl7.Result) -> datetime:
        """As in an extract: at its report unless that precedes it, and a date at its day's end."""

        def at(when: date, clock: time_of_day) -> datetime:
            is_timed = isinstance(when, datetime)
            return naive(when) if is_timed else self._instant(datetime.combine(when, clock))

        reported = at(result.reported, time_of_day.max) if result.reported else None
        if reported and reported >= at(result.time, time_of_day.min):
            return reported
        return at(result.time, time_of_day.max)

    def _named_for_specimen(self, result: hl7.Result) -> hl7.Result:
        """The store keeps the specimen in the name, as in `creatinine_in_urine`."""
        name = self._terms.find(result.test, result.code, result.specimen)
        if name == self._terms.find(result.test, result.code):
            return replace(result, specimen=None)
        return replace(result, test=name, code=None, specimen=None)

    def _apply(self, database: Database, result: hl7.Result, utc: bool) -> set[tuple[str, str]]:
        """The patient and the moments at which their results changed."""
        patient_id, time = result.patient_id, stamp(result.time)
        rows = database.execute(
            """SELECT * FROM results WHERE patient_id = ?1 AND "order" = ?2 AND (?3 OR time = ?4)
            AND (?5 = '' OR item IN (?5, ''))""",
            [patient_id, result.order, not result.order.startswith("^"), time, result.item],
        )
        stored = {_result(row): row for row in rows}
        kept = hl7.apply_result(stored, result)
        changes = set()
        for gone in (row for each, row in stored.items() if each not in kept):
            database.execute("DELETE FROM results WHERE id = ?", [gone["id"]])
            changes.add((patient_id, gone["known_at"]))
        if stored and (result in stored or result not in kept):
            if _is_overruled_news(result, kept):
                order = f"{result.order}^{result.value}{OVERRULED}"
                return self._apply(database, replace(result, order=order, status="canceled"), utc)
            return changes
        name = self._terms.canonical(result.test, result.code)
        known_at = stamp(self._known_at(result))
        database.execute(
            """DELETE FROM results
            WHERE patient_id = ? AND "order" IS NULL AND time = ? AND name = ?""",
            [patient_id, time, name],
        )
        row = {field: getattr(result, field) for field in _RESULT_FIELDS}
        row |= {field: row[field] and stamp(row[field]) for field in _TIMES}
        row |= {"utc": utc, "known_at": known_at, "name": name, "number": _number(result.value)}
        to_judge = result.status != "canceled" or result.order.endswith(OVERRULED)
        insert(database, "results", row | {"verdict": None if to_judge else "none"})
        return changes | {(patient_id, known_at)}


@dataclass(frozen=True)
class _StoredPatients(Register):
    database: Database
    apply: Callable[[Database, hl7.Result, bool], set[tuple[str, str]]]  # stores a result

    def issuer(self, patient_id: str) -> str:
        holder = self.database.execute(
            """SELECT authority FROM patients WHERE patient_id = ?1
            UNION ALL SELECT authority FROM merges WHERE retired = ?1""",
            [patient_id],
        )
        return (holder.fetchone() or [""])[0]

    def surviving(self, patient_id: str) -> str:
        query = "SELECT surviving FROM merges WHERE retired = ?"
        return (self.database.execute(query, [patient_id]).fetchone() or [patient_id])[0]

    def update(self, said: hl7.Patient) -> None:
        database, stored = self.database, _patient(self.database, said.patient_id)
        patient = stored.updated(said) if stored else said
        if patient == stored:
            return
        row = {name: getattr(patient, name) for name in patient.__slots__}
        dates = {name: row[name] and row[name].isoformat() for name in ("birth_date", "died")}
        insert(database, "patients", row | dates)
        scored = database.execute("SELECT 1 FROM risks WHERE patient_id = ?", [said.patient_id])
        if scored.fetchone():
            queue(database, said.patient_id)

    def merge(self, old: str, retired: hl7.Patient, kept: hl7.Patient) -> None:
        database, new = self.database, kept.patient_id
        stored = _patient(database, old)
        issuer = (stored and stored.authority) or retired.authority
        database.execute("DELETE FROM merges WHERE retired = ?", [new])
        database.execute("UPDATE merges SET surviving = ? WHERE surviving = ?", [new, old])
        database.execute("INSERT INTO merges VALUES (?, ?, ?)", [old, new, issuer])
        if stored:
            self.update(stored.updated(_patient(database, new) or kept))
        moved = database.execute(
            'SELECT * FROM results WHERE patient_id = ? AND "order" IS NOT NULL ORDER BY id', [old]
        ).fetchall()
        database.execute(
            'UPDATE results SET patient_id = ? WHERE patient_id = ? AND "order" IS NULL', [new, old]
        )
        for table in ("findings", "callbacks", "risks"):
            query = f"UPDATE OR IGNORE {table} SET patient_id = ? WHERE patient_id = ?"
            database.execute(query, [new, old])
        for table in ("patients", "results", "pending", "risks", "explanations"):
            database.execute(f"DELETE FROM {table} WHERE patient_id = ?", [old])
        for row in moved:
            for change in self.apply(database, replace(_result(row), patient_id=new), row["utc"]):
                queue(database, *change)
        queue(database, new)


def _is_overruled_news(result: hl7.Result, standing: list[hl7.Result]) -> bool:
    """Sent last, yet outranked: a stale copy, or a rerun that must not vanish if it is critical."""
    return result.status != "canceled" and all(
        each.sent and result.sent and each.sent < result.sent
        and (each.status == "canceled" or each.value != result.value)
        for each in standing
    )  # fmt: skip


@lru_cache(maxsize=16384)
def _number(value: str | None) -> str | None:
    """Read alone, so that no other patient's decimal comma can change it. HL7's mark is a point."""
    if not (number := parse_number(value or "", False)):
        return None
    return f"{' ><'[number.censored]}{number.value!r} {number.unit or ''}".strip()


def _patient(database: Database, patient_id: str) -> hl7.Patient | None:
    row = database.execute("SELECT * FROM patients WHERE patient_id = ?", [patient_id]).fetchone()
    if row is None:
        return None
    dates = {name: _when(row[name]) for name in ("birth_date", "died")}
    deceased = None if row["deceased"] is None else bool(row["deceased"])
    return hl7.Patient(**{**row, **dates, "deceased": deceased})


def _when(text: str | None) -> date | None:
    return (datetime if "T" in text else date).fromisoformat(text) if text else None


def _result(row: Any) -> hl7.Result:
    times: dict[str, Any] = {name: _when(row[name]) for name in _TIMES}
    return hl7.Result(**{name: row[name] for name in _RESULT_FIELDS} | times)
