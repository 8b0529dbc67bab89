"""HL7 v2 ORU and ADT messages, as results, patient updates and merges."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Literal

from periop.core.errors import InputError
from periop.extract.hl7.segments import (
    Segment,
    first_named,
    groups,
    lines_of,
    most_exact,
    naive,
    parse_time,
    zone_of,
)
from periop.extract.terms.dispositions import died_by_disposition
from periop.extract.terms.samples import best_loinc, named_fluid

Status = Literal["preliminary", "final", "corrected", "canceled"]

PANIC_FLAGS = {"LL", "HH", "AA"}  # HL7 table 0078

_STATUSES: dict[str, Status] = {
    **dict.fromkeys("PRS", "preliminary"),
    **dict.fromkeys("CAB", "corrected"),
    **dict.fromkeys("DWX", "canceled"),
}
_RANKS = {"preliminary": 0, "final": 1, "corrected": 2, "canceled": 3}
_DOCUMENT_TYPES = {"ED", "RP", "FT"}
_MERGE_EVENTS = {"A18", "A30", "A34", "A36", "A39", "A40", "A47"}
_PATIENT_CLASSES = {"I": "ward", "O": "outpatient", "E": "emergency"}
_SEXES = {"F": "female", "M": "male", "O": "other", "A": "other"}
_LOINC_SYSTEMS = {"LN", "LOINC", "2.16.840.1.113883.6.1"}
_NO_SPECIMEN = {"XXX", "USPEC", "UDENT"}  # unspecified, in tables 0070 and 0487
_BLOOD_TOO = re.compile(r"(?i)blood|serum|plasma|clearance|excretion|\bfe(na|urea)\b")
_LONGEST_TEXT = 200


class UnsupportedMessage(InputError):
    """Well formed, but of a type that carries nothing for periop."""


@dataclass(frozen=True, slots=True)
class Header:
    sender: str  # application^facility
    control_id: str
    type: str  # ORU, ADT, ...
    event: str  # R01, A08, ...
    processing: str  # P for production, T for training, D for debugging
    version: str


@dataclass(frozen=True, slots=True)
class Result:
    """One OBX. Times are UTC where the message gave an offset, and naive where it did not.

    A `time` or `reported` that was sent with no time of day is a date.
    A result with no `item` cancels its whole order.
    """

    patient_id: str
    order: str  # number^panel; the number may be empty
    item: str  # tells the results of an order apart
    status: Status
    time: date
    reported: date | None
    sent: datetime | None
    test: str = ""
    code: str | None = None  # LOINC
    value: str | None = None  # as text, so that `<15` stays censored
    unit: str | None = None
    flag: str | None = None  # the laboratory's own: H, LL, AA, ...
    location: str | None = None
    department: str | None = None
    specimen: str | None = None


@dataclass(frozen=True, slots=True)
class Patient:
    """What one message says of a patient. None is `not said`, and changes nothing."""

    patient_id: str
    authority: str = ""  # who issued the identifier
    name: str | None = None
    birth_date: date | None = None
    sex: str | None = None
    deceased: bool | None = None
    died: date | None = None  # a datetime where the time of day is given

    def updated(self, newer: "Patient") -> "Patient":
        said = {name: getattr(newer, name) for name in self.__slots__}
        merged = replace(self, **{k: v for k, v in said.items() if v not in (None, "")})
        return replace(merged, died=None) if newer.deceased is False else merged


@dataclass(frozen=True, slots=True)
class Message:
    header: Header
    sent: datetime | None
    patients: list[Patient] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)
    merges: list[tuple[Patient, Patient]] = field(default_factory=list)  # (retired, surviving)


def split_messages(text: str) -> list[str]:
    """The messages of a file, without batch segments or MLLP framing."""
    text = re.sub(r"[\ufeff\x0b\x1c]", "\r", text)
    pieces = re.split(r"(?:^|(?<=[\r\n]))(?=MSH\W)", text)
    return [piece for piece in pieces if piece.startswith("MSH")]


def parse_header(message: str) -> Header:
    """Enough to answer a message, even one whose body is wrong."""
    lines, marks = lines_of(message)
    msh = Segment(lines[0], marks)
    sender = f"{msh.get(3)}^{msh.get(4)}"
    return Header(sender, msh.get(10), msh.get(9), msh.get(9, 2), msh.get(11), msh.get(12))


def parse_message(message: str) -> Message:
    """Read one ORU or ADT message. An error names the field and quotes no patient data."""
    header = parse_header(message)
    if header.type not in ("ORU", "ADT"):
        raise UnsupportedMessage(f"MSH-9 is '{header.type[:10]}': only ORU and ADT are read")
    lines, marks = lines_of(message)
    msh = Segment(lines[0], marks)
    parsed = Message(header, msh.time(7))
    zone = zone_of(msh.get(7))  # by the standard, the default for the whole message
    segments = [Segment(line, marks, zone) for line in lines[1:]]
    if any(segment.name == "MSH" for segment in segments):
        raise InputError("there is a second MSH segment: send one message at a time")
    for pid, rest in groups(segments, "PID"):
        visit = first_named(rest, "PV1", marks)
        patient = _patient(pid, visit, header)
        parsed.patients.append(patient)
        if header.type == "ORU":
            for request, details in groups(rest, "OBR"):
                parsed.results.extend(_results(patient, visit, request, details, msh))
        elif header.event in _MERGE_EVENTS:
            merge = first_named(rest, "MRG", marks)
            number, issuer = merge.identifier(1) if merge.identifier(1)[0] else merge.identifier(4)
            if not number:
                raise InputError("MRG-1 is empty: a merge must name the identifier to retire")
            parsed.merges.append((Patient(number, issuer or patient.authority), patient))
    if not parsed.patients:
        raise InputError("there is no PID segment, so the patient is unknown")
    if header.type == "ORU" and not any(segment.name == "OBR" for segment in segments):
        raise InputError("there is no OBR segment: an ORU's results follow their order")
    return parsed


def _patient(pid: Segment, visit: Segment, header: Header) -> Patient:
    patient_id, authority = pid.identifier(3) if pid.identifier(3)[0] else pid.identifier(2)
    if not patient_id:
        raise InputError("PID-3 is empty: it must identify the patient")
    died = pid.when(29)
    expired = header.type == "ADT" and died_by_disposition(visit.words(36, 1, 2), visit.get(36))
    deceased = True if died or expired or pid.get(30) == "Y" else None
    if not deceased and header.type == "ADT" and pid.get(30) == "N":
        deceased = False  # a laboratory's copy of the register may be stale, so only ADT revives
    born = pid.get(7)[:8]
    if len(born) == 8:
        pid.when(7)  # names the field if it is wrong
    return Patient(
        patient_id,
        authority,
        name=", ".join(filter(None, (pid.get(5), pid.get(5, 2)))) or None,
        birth_date=parse_time(born) if len(born) == 8 else None,
        sex=_SEXES.get(pid.get(8).upper()),
        deceased=deceased,
        died=died or (visit.when(45) if expired else None),
    )


def _results(
    patient: Patient,
    visit: Segment,
    request: Segment,
    details: list[Segment],
    msh: Segment,
) -> Iterator[Result]:
    spm, sent = first_named(details, "SPM", request.marks), msh.time(7)
    specimen, reported = _specimen(request, spm), request.when(22)
    order = f"{request.get(3) or request.get(2)}^{request.get(4)}"
    location = visit.get(3) or _PATIENT_CLASSES.get(visit.get(2))
    department = visit.get(10) or None

    def taken(*own: tuple[Segment, int]) -> date:
        # Without a collection time, a time by which the result was known is safe for any cut.
        if time := most_exact(*own, (request, 7), (spm, 17)) or reported or msh.when(7):
            return time
        raise InputError("a result has no time: fill OBX-14 or OBR-7")

    if request.get(25) == "X":
        yield Result(patient.patient_id, order, "", "canceled", taken(), reported, sent)
        return
    seen: Counter[tuple[str, date, Status]] = Counter()
    for obx in details:
        if obx.name != "OBX":
            continue
        flag, is_document = _flag(obx), obx.get(2) in _DOCUMENT_TYPES
        if is_document and flag not in PANIC_FLAGS:
            continue
        status = _STATUSES.get(obx.get(11) or request.get(25), "final")
        if not (value := _value(obx)) and status != "canceled" and flag not in PANIC_FLAGS:
            if status != "corrected":
                continue  # still pending
            status = "canceled"
        test = obx.repeats(3)[0]
        if not (name := obx.part(test, 2) or obx.part(test, 1)):
            raise InputError("OBX-3 is empty: it must name the test")
        coded = (at for at in (1, 4) if obx.part(test, at + 2).upper() in _LOINC_SYSTEMS)
        loinc = best_loinc([code for at in coded if (code := obx.part(test, at))])
        item, time = f"{obx.part(test, 1) or name}^{obx.get(4)}", taken((obx, 14))
        # A comment or a rerun under the same name, with no OBX-4, does not revise its neighbor.
        repeat = seen[item, time, status]
        seen[item, time, status] += 1
        yield Result(
            patient.patient_id,
            order,
            f"{item}^{repeat}" if repeat else item,
            status,
            time,
            most_exact((request, 22), (obx, 19)),
            sent,
            test=name,
            code=loinc,
            value=value or None,
            unit=obx.get(6) or obx.get(6, 2) or None,
            flag=flag or None,
            location=location,
            department=department,
            specimen=specimen or named_fluid([obx.part(test, 5), _panel(request)], loinc),
        )


def _specimen(request: Segment, spm: Segment) -> str:
    """The codes and words of SPM-4, else of OBR-15."""
    for segment, number, positions in ((spm, 4, (1, 2, 4, 5)), (request, 15, (1, 2, 3))):
        if (words := segment.words(number, *positions)) and segment.get(number) not in _NO_SPECIMEN:
            return words[:_LONGEST_TEXT]
    return ""


def _panel(request: Segment) -> str:
    """The order's name, such as `Urine electrolytes`, unless it takes in blood as well."""
    name = request.get(4, 2)
    return "" if _BLOOD_TOO.search(name) else name


def _flag(obx: Segment) -> str:
    """The first of OBX-8, unless another says that the result is critical."""
    flags = [obx.part(parts, 1).upper() for parts in obx.repeats(8)]
    return next((flag for flag in flags if flag in PANIC_FLAGS), flags[0])


def _value(obx: Segment) -> str:
    repeats, kind = obx.repeats(5), obx.get(2)
    if kind == "SN":  # comparator ^ number ^ separator ^ number
        return "".join(obx.part(repeats[0], at) for at in (1, 2, 3, 4)).removeprefix("=")
    if kind in ("CE", "CWE", "CNE"):
        return obx.get(5, 2) or obx.get(5)
    return "; ".join(filter(None, (obx.part(parts, 1) for parts in repeats)))[:_LONGEST_TEXT]


def apply_result(stored: Iterable[Result], new: Result) -> list[Result]:
    """What to keep of one patient's one order after `new` arrives.

    Canceled results stay in the list, so that a late copy of the original cannot revive them.
    """
    stored = list(stored)
    numbered = not new.order.startswith("^")
    same_item = [old for old in stored if not new.item or old.item in (new.item, "")]
    versions = [old for old in same_item if old.time == new.time]
    if numbered and (not new.item or not versions):
        # Under one order number another time is another sample, unless one revises the other.
        revised = [old for old in same_item if (old.status, new.status) != ("final", "final")]
        if old_times := [naive(old.time) for old in revised if _revises(old, new)]:
            versions = [old for old in revised if not new.item or naive(old.time) == max(old_times)]
    if new.item and any(not _is_newer(new, old) for old in versions):
        return stored
    gone = [old for old in versions if _is_newer(new, old) and (old.item or not new.item)]
    return [old for old in stored if old not in gone] + ([] if new in stored else [new])


def _revises(old: Result, new: Result) -> bool:
    """Whether two results of one item with different times are one result."""
    finalized = (old.status, new.status) == ("preliminary", "final")
    return finalized or new.status in ("corrected", "canceled") or not old.item


def _is_newer(new: Result, old: Result) -> bool:
    if new == old or (new.status == "preliminary" and old.status != "preliminary"):
        return False
    if new.reported and old.reported:
        times: list[date] = [naive(new.reported), naive(old.reported)]
        if type(new.reported) is not type(old.reported):  # a date alone cannot order one day's
            times = [date(time.year, time.month, time.day) for time in times]
        if times[0] != times[1]:
            return times[0] > times[1]
    # A resent message is stamped anew, so its status says more than its header's time.
    if new.status != old.status and "final" in (new.status, old.status):
        return _RANKS[new.status] > _RANKS[old.status]
    return not (new.sent and old.sent) or naive(new.sent) >= naive(old.sent)
