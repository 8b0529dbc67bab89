"""Encounters: when a hospital stay began and ended, and whether it ended in death."""

import re
from datetime import date, datetime, timedelta

from periop.extract.fhir.elements import Resource, Row, codes_of, codings_of, names_of, with_a_day
from periop.extract.terms.dispositions import died_by_disposition

# The systems whose numbers are the patient discharge status of US claims.
_STATUS_SYSTEMS = re.compile(r"(?i)nubc|ub-?04|ub-?92|0112|113883\.(12\.112|6\.301\.5)$|^$")
_FIRST_DAY = timedelta(hours=24)


def disposition_of(encounter: Resource) -> tuple[bool, bool | None]:
    """Whether the encounter has a discharge disposition, and whether that says death."""
    concept = encounter.get("hospitalization", {}).get("dischargeDisposition")
    statuses = (
        str(coding.get("code", ""))
        for coding in codings_of(concept)
        if _STATUS_SYSTEMS.search(coding.get("system", ""))
    )
    names = names_of(concept)
    return bool(names), died_by_disposition(" ".join(names), next(statuses, ""))


def stay_of(encounter: Resource) -> Row:
    """The columns that every case of the encounter shares."""
    period = encounter.get("period", {})
    return {
        "encounter_id": encounter["id"],
        "admitted": with_a_day(period.get("start")),
        "discharged": with_a_day(period.get("end")),
        "died_in_hospital": disposition_of(encounter)[1],
        "class": encounter.get("class", {}).get("code"),
    }


def first_day_of(encounter: Resource, stay: Row) -> Row:
    """The encounter as a case: its first 24 hours, as in every other layout."""
    start = stay["admitted"]
    try:
        end = ((datetime if "T" in start else date).fromisoformat(start) + _FIRST_DAY).isoformat()
    except (TypeError, ValueError, OverflowError):  # cleaning says what is wrong with `start`
        end = None
    return stay | {
        "case_id": encounter["id"],
        "start": start,
        "end": end,
        "type": next(iter(codes_of(encounter.get("type"))), None),
    }
