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
from periop.extract.hl7.identity import Register
from periop.extract.records import NEVER_FOLLOWED


class _Register(Register):
    def __init__(self) -> None:
        self.said: list[hl7.Patient] = []
        self._issuers: dict[str, str] = {}
        self._merged: dict[str, str] = {}

    def issuer(self, patient_id: str) -> str:
        return self._issuers.get(patient_id, "")

    def surviving(self, patient_id: str) -> str:
        while patient_id in self._merged:
            patient_id = self._merged[patient_id]
        return patient_id

    def merge(self, old: str, retired: hl7.Patient, kept: hl7.Patient) -> None:
        self._issuers[old] = self.issuer(old) or retired.authority
        self._merged.pop(kept.patient_id, None)
        self._merged[old] = kept.patient_id

    def update(self, said: hl7.Patient) -> None:
        self._issuers[said.patient_id] = self.issuer(said.patient_id) or said.authority
        self.said.append(said)


def message_tables(
    files: Iterable[tuple[Path, bytes]], encoding: str | None = None
) -> dict[str, pl.DataFrame]:
    """`patients` and `labs` as they stand after the last message, as text."""
    register = _Register()
    sent = [result for each in _parsed(files, encoding) for result in register.admit(each)]
    shared = {each.patient_id.partition("^")[0] for each in register.said if "^" in each.patient_id}
    if count := len(shared):
        note(f"{count:,} identifiers in PID-3 have several issuers, and count as several patients.")

    def final(patient_id: str) -> str:
        """With all messages at hand, the first holder of a shared number gets an issuer too."""
        current = register.surviving(patient_id)
        return f"{current}^{register.issuer(current)}" if current in shared else current

    patients: dict[str, hl7.Patient] = {}
    for said in register.said:
        said = replace(said, patient_id=final(said.patient_id))
        patients[said.patient_id] = patients.get(said.patient_id, said).updated(said)
    orders: dict[tuple[str, str, object], list[hl7.Result]] = defaultdict(list)
    for result in sent:
        if (current := final(result.patient_id)) != result.patient_id:
            result = replace(result, patient_id=current)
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


def _as_text(items: list[Any], columns: str) -> pl.DataFrame:
    def text(value: Any) -> str | None:
        return value.isoformat() if isinstance(value, date) else value

    return pl.DataFrame(
        pl.Series(name, [text(getattr(item, name)) for item in items], pl.String)
        for name in columns.split()
    )
