"""Judges new results and rescores their patients, in batches, apart from the acknowledgments."""

import json
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import polars as pl

from periop.core.errors import InputError
from periop.extract.options import ReadingOptions
from periop.extract.parsing.times import to_utc
from periop.extract.terms.terminology import terminology
from periop.pipeline.scoring import notes_by_patient
from periop.scores.critical_values import CriticalLimits
from periop.server.feed.intake import queue
from periop.server.feed.verdicts import verdicts
from periop.server.feed.worklist_items import OPEN, follow_results, follow_risks
from periop.server.observation import audit, log_failure
from periop.server.scoring import Scorer
from periop.server.store import Database, Store, reading, stamp

MIXED_CLOCKS = "Some of these results carry a UTC offset and some do not: serve with --timezone"

_PAUSE_SECONDS = 0.25
_MOST_RESULTS, _MOST_PATIENTS = 5000, 200  # in a batch
_DAY = timedelta(days=1)
_LISTED_OR_MAY_BE = f"""SELECT patient_id FROM findings WHERE {OPEN}
    UNION SELECT patient_id FROM results WHERE verdict IS NULL"""


@dataclass
class Assessor:
    """With no `scorer` it lists critical values alone. `silent` stores risks and raises none."""

    store: Store
    scorer: Scorer | None
    options: ReadingOptions
    limits: CriticalLimits
    silent: bool = False

    def __post_init__(self) -> None:
        if self.scorer is None:
            return
        plan = self.scorer.model.manifest.plan
        if more := sorted(
            plan.tables - {"labs", "patients"} | set(plan.predictors) - plan.schedule.own_columns
        ):
            raise InputError(
                f"The model '{self.scorer.name}' needs '{more[0]}', which an HL7 feed does not "
                "bring. Train one that needs only labs and patients, as `recipe: lab-day` does."
            )
        with self.store.writing() as database:  # who was left unscored, or listed by another model
            for row in database.execute(
                f"""SELECT patient_id, predicted_at FROM risks WHERE risk IS NULL
                UNION SELECT patient_id, max(predicted_at) FROM risks
                WHERE patient_id IN (SELECT patient_id FROM findings WHERE {OPEN})
                GROUP BY patient_id HAVING model_version != ?""",
                [self.scorer.model.version],
            ).fetchall():
                queue(database, *row)

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()

        def work() -> None:
            behind = False
            while not stop.wait(0 if behind else _PAUSE_SECONDS):
                try:
                    behind = self.catch_up()
                except Exception as error:  # the work stays queued, and the worklist says so
                    log_failure("assessing results", error)
                    behind = stop.wait(5)

        thread = threading.Thread(target=work, name="assessor")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def catch_up(self) -> bool:
        """One batch; true if it was full. Critical values come first, and need no model."""
        with reading(self.store.path) as database:
            oldest = "SELECT * FROM pending ORDER BY queued_at LIMIT ?"
            pending = database.execute(oldest, [_MOST_PATIENTS]).fetchall()
            results = database.execute(
                "SELECT * FROM results WHERE verdict IS NULL LIMIT ?", [_MOST_RESULTS]
            ).fetchall()
        if results or pending:
            self._judge(results, {row["patient_id"] for row in (*results, *pending)})
        if pending:
            self._rescore(pending)
        return len(results) == _MOST_RESULTS or len(pending) == _MOST_PATIENTS

    def _judge(self, results: list[Any], patient_ids: set[str]) -> None:
        found = verdicts(results, self.limits, self.options)
        known = terminology("labs", self.options).terms
        with self.store.writing() as database:
            database.executemany(
                "UPDATE results SET verdict = ? WHERE id = ?",
                [(verdict, number) for number, verdict in found.items()],
            )
            database.executemany(
                """INSERT INTO unknown_tests VALUES (?, 1)
                ON CONFLICT DO UPDATE SET results = results + 1""",
                [[row["test"]] for row in results if row["number"] and row["name"] not in known],
            )
            for patient_id in sorted(patient_ids):
                follow_results(database, patient_id)

    def _rescore(self, pending: list[Any]) -> None:
        scored = self._scored_apart(pending) if self.scorer else {}
        with self.store.writing() as database:
            for row in pending:
                patient_id = row["patient_id"]
                merged = database.execute("SELECT 1 FROM merges WHERE retired = ?", [patient_id])
                if self.scorer and not merged.fetchone():
                    self._keep(database, patient_id, row["since"], scored.get(patient_id, []))
                database.execute(
                    "DELETE FROM pending WHERE patient_id = ? AND changes = ? AND queued_at = ?",
                    [patient_id, row["changes"], row["queued_at"]],
                )
        if self.scorer and scored:
            folder, version = self.store.path.parent, self.scorer.model.version
            audit(folder, "HL7 feed", "score", patients=[*scored], models=[version])

    def _scored_apart(self, pending: list[Any]) -> dict[str, list[dict[str, Any]]]:
        """One patient whom the model cannot score must not hold up the others."""
        try:
            return self._scored(pending)
        except Exception as error:
            if half := len(pending) // 2:
                return self._scored_apart(pending[:half]) | self._scored_apart(pending[half:])
            log_failure("scoring a patient of the feed", error)
            failure = {"predicted_at": pending[0]["since"], "risk": None, "flagged": False}
            return {pending[0]["patient_id"]: [failure | {"factors": [], "warnings": []}]}

    def _scored(self, pending: list[Any]) -> dict[str, list[dict[str, Any]]]:
        """Each patient's new moments in order: none is skipped because results came quickly."""
        assert self.scorer is not None
        with reading(self.store.path) as database:
            frames, mixed = self._frames(database, [row["patient_id"] for row in pending])
            listed = {patient_id for (patient_id,) in database.execute(_LISTED_OR_MAY_BE)}
        if frames["labs"].is_empty():
            return {}
        since = {row["patient_id"]: datetime.fromisoformat(row["since"]) for row in pending}
        at = pl.col("predicted_at")
        latest = at.max().over("patient_id")
        changed = at >= pl.col("patient_id").replace_strict(since)
        due = (at == latest) | (changed & (at > latest - _DAY))
        answers = self.scorer.score(
            frames, from_messages=True, choose=lambda rows: rows.filter(due), live=True
        )
        model, scored = self.scorer.model, defaultdict(list)
        outcome = next(iter(model.manifest.outcomes))
        answers = [each for each in answers if each["outcome"] == outcome]
        # Reading a patient alone is slow, so it is done only for risks that someone can see.
        shown = {a["patient_id"] for a in answers if a["flagged"] or a["patient_id"] in listed}
        notes = notes_by_patient(model, frames, self.scorer.message_reading, shown)
        for answer in answers:
            answer["warnings"] += notes.get(answer["patient_id"], [])
            answer["warnings"] += [MIXED_CLOCKS] * (answer["patient_id"] in mixed)
            answer["predicted_at"] = stamp(answer["predicted_at"])
            scored[answer["patient_id"]].append(answer)
        return scored

    def _frames(
        self, database: Database, patient_ids: Sequence[str]
    ) -> tuple[dict[str, pl.DataFrame], set[str]]:
        """The results that the model may look back on, and the patients who are on two clocks."""
        assert self.scorer is not None
        lookback = self.scorer.model.manifest.plan.lookback.labs
        results: list[Any] = []
        patients: list[Any] = []
        cursor = database.cursor()
        cursor.row_factory = None
        for patient_id in patient_ids:
            last = latest_result(database, patient_id)
            first = stamp(last - lookback - 3 * _DAY) if lookback else ""
            results += cursor.execute(
                """SELECT patient_id, time, known_at, test, code, number, unit, location,
                    department, utc
                FROM results
                WHERE patient_id = ? AND known_at BETWEEN ? AND ? AND status != 'canceled'""",
                [patient_id, first, stamp(last)],
            )
            query = "SELECT patient_id, birth_date, sex FROM patients WHERE patient_id = ?"
            patients += cursor.execute(query, [patient_id])
        names = "patient_id time reported test code value unit location department utc"
        labs = pl.DataFrame(results, dict.fromkeys(names.split(), pl.String), orient="row")
        clocks = labs.select("patient_id", "utc").unique()["patient_id"]
        zone = "UTC" if self.options.timezone else None
        times = pl.col("time", "reported").str.to_datetime(
            "%FT%T%.f", time_unit="us", time_zone=zone, strict=False
        )
        # A date alone begins at the local midnight, as in an extract.
        days = labs["time"].str.to_datetime("%F", time_unit="us", strict=False)
        midnights = to_utc(days, self.options.timezone).dt.replace_time_zone(zone)
        labs = labs.with_columns(times).with_columns(pl.col("time").fill_null(midnights))
        people = pl.DataFrame(
            patients, dict.fromkeys(["patient_id", "birth_date", "sex"], pl.String), orient="row"
        ).with_columns(pl.col("birth_date").str.to_date("%F"))
        frames = {"labs": labs.drop("utc"), "patients": people}
        return frames, set(clocks.filter(clocks.is_duplicated()))

    def _keep(
        self, database: Database, patient_id: str, since: str, answers: list[dict[str, Any]]
    ) -> None:
        assert self.scorer is not None
        if answers and answers[-1]["risk"] is not None:
            # Earlier days keep the risks that were given at the time.
            last = answers[-1]["predicted_at"]
            since = min(max(since, stamp(datetime.fromisoformat(last) - _DAY)), last)
        database.execute(
            "DELETE FROM risks WHERE patient_id = ? AND (predicted_at >= ? OR risk IS NULL)",
            [patient_id, since],
        )
        database.executemany(
            "INSERT OR REPLACE INTO risks VALUES (?, ?, ?, ?, ?)",
            [
                (
                    patient_id,
                    each["predicted_at"],
                    each["risk"],
                    each["flagged"],
                    self.scorer.model.version,
                )
                for each in answers
            ],
        )
        details = [{key: each[key] for key in ("risk", "factors", "warnings")} for each in answers]
        if details:
            query = "INSERT OR REPLACE INTO explanations VALUES (?, ?)"
            database.execute(query, [patient_id, json.dumps(details[-1])])
        dead = "SELECT 1 FROM patients WHERE patient_id = ? AND deceased"
        alerting = not self.silent and not database.execute(dead, [patient_id]).fetchone()
        flagged = [
            (answer["predicted_at"], detail)
            for answer, detail in zip(answers, details, strict=True)
            if answer["flagged"] and alerting
        ]
        follow_risks(database, patient_id, flagged)


def latest_result(database: Database, patient_id: str) -> datetime:
    """A result dated in the future by mistake does not count, unless all are."""
    tomorrow = stamp(datetime.now(UTC) + _DAY)
    newest = "SELECT max(known_at) FROM results WHERE patient_id = ?1 AND status != 'canceled'"
    query = f"SELECT coalesce(({newest} AND known_at < ?2), ({newest}), ?2)"
    found = database.execute(query, [patient_id, tomorrow]).fetchone()[0]
    return datetime.fromisoformat(max(found, "1900-01-01"))
