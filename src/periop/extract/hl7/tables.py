"""Files of HL7 v2 messages, replayed into tables of patients and results."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from periop.core.errors import InputError
from periop.core.progress import note
from periop.extract.hl7 import messages as hl7
from periop.extract.hl7.charsets import decode_messages
from periop.extract.records import NEVER_FOLLOWED


def message_tables(
    files: Iterable[tuple[Path, bytes]], encoding: str | None = None
) -> dict[str, pl.DataFrame]:
    """`patients` and `labs` as they stand after the last message, as text."""
    messages = _apart_by_issuer(_parsed(files, encoding))
    survivors = _survivors(messages)
    patients: dict[str, hl7.Patient] = {}
    orders: dict[tuple[str, str, object], list[hl7.Result]] = defaultdict(list)
    for message in messages:
        for said in message.patients:
            said = replace(said, patient_id=survivors.get(said.patient_id, said.patient_id))
            patients[said.patient_id] = patients.get(said.patient_id, said).updated(said)
        for result in message.results:
            if result.patient_id in survivors:
                result = replace(result, patient_id=survivors[result.patient_id])
            key = result.patient_id, result.order, result.order.startswith("^") and result.time
            orders[key] = hl7.apply_result(orders[key], result)

    people = list(patients.values())
    results = [each for order in orders.values() for each in order if each.status != "canceled"]
    undated = [NEVER_FOLLOWED if each.deceased and not each.died else None for each in people]
    return {
        "patients": _as_text(people, "patient_id birth_date sex died").with_columns(
            followed_until=pl.Series(undated, dtype=pl.String)
        ),
        "labs": _as_text(
            results, "patient_id time reported test code specimen value unit location department"
        ),
    }


def _parsed(files: Iterable[tuple[Path, bytes]], encoding: str | None) -> list[hl7.Message]:
    """In the order in which they were sent."""
    messages, skipped = [], Counter[str]()
    for path, content in files:
        for number, text in enumerate(hl7.split_messages(decode_messages(content, encoding)), 1):
            try:
                messages.append(hl7.parse_message(text))
            except hl7.UnsupportedMessage:
                skipped[hl7.parse_header(text).type] += 1
            except InputError as error:
                raise InputError(
                    f"{path}, message {number}: {error}. Correct or remove it."
                ) from None
    if not messages:
        raise InputError("The data holds no ORU or ADT message. Each must start with MSH|.")
    if skipped:
        counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(skipped.items()))
        note(f"Messages other than ORU and ADT were skipped: {counts}.")
    return sorted(messages, key=lambda each: f"{each.sent:%Y%m%d%H%M%S%f}" if each.sent else "~")


def _apart_by_issuer(messages: list[hl7.Message]) -> list[hl7.Message]:
    """Two hospitals may give one number to two people: those become `number^issuer`."""
    issuers: dict[str, set[str]] = defaultdict(set)
    for message in messages:
        for patient in (*message.patients, *(retired for retired, _ in message.merges)):
            issuers[patient.patient_id] |= {patient.authority} - {""}
    if not (shared := {number for number, names in issuers.items() if len(names) > 1}):
        return messages
    note(
        f"{len(shared):,} identifiers in PID-3 have several issuers, and count as several patients."
    )

    def apart(message: hl7.Message) -> hl7.Message:
        issuer = {patient.patient_id: patient.authority for patient in message.patients}

        def renamed(item: Any, authority: str) -> Any:
            number = item.patient_id
            return replace(item, patient_id=f"{number}^{authority}") if number in shared else item

        return replace(
            message,
            patients=[renamed(each, each.authority) for each in message.patients],
            results=[renamed(each, issuer[each.patient_id]) for each in message.results],
            merges=[
                (renamed(old, old.authority), renamed(new, new.authority))
                for old, new in message.merges
            ],
        )

    return list(map(apart, messages))


def _survivors(messages: list[hl7.Message]) -> dict[str, str]:
    """Each retired identifier, and the one in use after all merges."""
    merged: dict[str, str] = {}

    def current(patient_id: str) -> str:
        while patient_id in merged:
            patient_id = merged[patient_id]
        return patient_id

    for message in messages:
        for retired, kept in message.merges:
            if retired.patient_id == (surviving := kept.patient_id):
                continue
            if (old := current(retired.patient_id)) != surviving:
                merged.pop(surviving, None)
                merged[old] = surviving
    return {patient_id: current(patient_id) for patient_id in merged}


def _as_text(items: list[Any], columns: str) -> pl.DataFrame:
    def text(value: Any) -> str | None:
        return value.isoformat() if isinstance(value, date) else value

    return pl.DataFrame(
        pl.Series(name, [text(getattr(item, name)) for item in items], pl.String)
        for name in columns.split()
    )
