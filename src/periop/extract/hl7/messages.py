"""HL7 v2 ORU and ADT messages, as results, patient updates and merges.

Fields are split only when asked for, since a feed's messages hold far more than is used here.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Literal

from periop.errors import InputError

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
_EXPIRED_DISPOSITIONS = {"20", "40", "41", "42"}
_PATIENT_CLASSES = {"I": "ward", "O": "outpatient", "E": "emergency"}
_SEXES = {"F": "female", "M": "male", "O": "other", "A": "other"}
_OTHER_SPECIMENS = re.compile(
    r"\bur\b|urin|csf|spinal|fluid|pleur|periton|ascit|synov|drain|stool|\bstl\b|dialysate", re.I
)
_TIME = re.compile(
    r"(\d{4})(\d\d)(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:\.(\d{1,6}))?)?)?)?(?:([+-])(\d\d)([0-5]\d))?",
    re.ASCII,
)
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

    A result with no `item` cancels its whole order.
    """

    patient_id: str
    order: str  # number^panel; the number may be empty
    item: str  # tells the results of an order apart
    status: Status
    time: datetime
    reported: datetime | None
    sent: datetime | None
    test: str = ""
    code: str | None = None  # LOINC
    value: str | None = None  # as text, so that `<15` stays censored
    unit: str | None = None
    flag: str | None = None  # the laboratory's own: H, LL, AA, ...
    location: str | None = None
    department: str | None = None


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


class _Segment:
    """Numbers are the standard's: `get(3, 2)` of an OBX is OBX-3.2."""

    def __init__(self, line: str, marks: str, zone: tzinfo | None = None) -> None:
        self.fields = line.split(marks[0])
        self.name, self.marks, self.zone = self.fields[0], marks, zone
        if self.name == "MSH":
            self.fields.insert(1, marks[0])

    def repeats(self, number: int) -> list[list[str]]:
        text = self.fields[number] if number < len(self.fields) else ""
        return [repeat.split(self.marks[1]) for repeat in text.split(self.marks[2])]

    def part(self, components: list[str], position: int) -> str:
        if position > len(components):
            return ""
        text = components[position - 1].partition(self.marks[4])[0].strip()
        if (escape := self.marks[3]) in text:
            meanings = dict(zip("FSRET", self.marks, strict=True))
            pattern = re.escape(escape).join(("", "(.*?)", ""))
            text = re.sub(pattern, lambda match: meanings.get(match[1], " "), text).strip()
        return "" if text == '""' else text

    def get(self, number: int, position: int = 1) -> str:
        if number >= len(self.fields) or not (text := self.fields[number]):
            return ""
        if text.isalnum():  # as most are, so there is nothing to split or unescape
            return text if position == 1 else ""
        return self.part(text.partition(self.marks[2])[0].split(self.marks[1]), position)

    def when(self, number: int) -> date | None:
        try:
            return parse_time(text, self.zone) if (text := self.get(number)) else None
        except InputError as error:
            raise InputError(f"{self.name}-{number} {error}") from None

    def time(self, number: int) -> datetime | None:
        when = self.when(number)
        if when is None or isinstance(when, datetime):
            return when
        return parse_time(f"{when:%Y%m%d}00", self.zone)  # type: ignore[return-value]

    def identifier(self, number: int) -> tuple[str, str]:
        """The medical record number among the repeats, else the first, with its issuer."""
        given = [parts for parts in self.repeats(number) if self.part(parts, 1)] or [[]]
        best = next((parts for parts in given if self.part(parts, 5) in ("MR", "MRN")), given[0])
        return self.part(best, 1), self.part(best, 4)


def parse_time(text: str, zone: tzinfo | None = None) -> date:
    """A date, or a datetime: in UTC if the text has an offset or `zone` is given, else naive."""
    problem = InputError("is not a time of the form YYYYMMDD[HH[MM[SS[.S]]]][+ZZZZ]")
    if not (match := _TIME.fullmatch(text)):
        raise problem
    year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
    try:
        if match[4] is None:
            return date(year, month, day)
        microsecond = int((match[7] or "").ljust(6, "0"))
        time = datetime(year, month, day, hour, minute, second, microsecond, _zone(text) or zone)
        return time.astimezone(UTC) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise problem from None


def _zone(text: str) -> tzinfo | None:
    if not (match := _TIME.fullmatch(text)) or not match[8]:
        return None
    offset = timedelta(hours=int(match[9]), minutes=int(match[10]))
    return timezone(-offset if match[8] == "-" else offset)


def split_messages(text: str) -> list[str]:
    """The messages of a file, without batch segments or MLLP framing."""
    text = re.sub(r"[\ufeff\x0b\x1c]", "\r", text)
    pieces = re.split(r"(?:^|(?<=[\r\n]))(?=MSH\W)", text)
    return [piece for piece in pieces if piece.startswith("MSH")]


def _lines(message: str) -> tuple[list[str], str]:
    lines = re.split(r"[\r\n]+", message.lstrip("\ufeff\x0b\r\n ").rstrip("\x1c\r\n"))
    marks = lines[0][3:8]
    if not lines[0].startswith("MSH") or len(set(marks)) < 5 or re.search(r"[\w\s]", marks):
        raise InputError("a message must start with an MSH segment and its separators: MSH|^~\\&|")
    return lines, marks


def parse_header(message: str) -> Header:
    """Enough to answer a message, even one whose body is wrong."""
    lines, marks = _lines(message)
    msh = _Segment(lines[0], marks)
    sender = f"{msh.get(3)}^{msh.get(4)}"
    return Header(sender, msh.get(10), msh.get(9), msh.get(9, 2), msh.get(11), msh.get(12))


def parse_message(message: str) -> Message:
    """Read one ORU or ADT message. An error names the field and quotes no patient data."""
    header = parse_header(message)
    if header.type not in ("ORU", "ADT"):
        raise UnsupportedMessage(f"MSH-9 is '{header.type[:10]}': only ORU and ADT are read")
    lines, marks = _lines(message)
    msh = _Segment(lines[0], marks)
    parsed = Message(header, msh.time(7))
    zone = _zone(msh.get(7))  # by the standard, the default for the whole message
    segments = [_Segment(line, marks, zone) for line in lines[1:]]
    if any(segment.name == "MSH" for segment in segments):
        raise InputError("there is a second MSH segment: send one message at a time")
    for pid, rest in _groups(segments, "PID"):
        visit = _first(rest, "PV1", marks)
        patient = _patient(pid, visit, header)
        parsed.patients.append(patient)
        if header.type == "ORU":
            for request, details in _groups(rest, "OBR"):
                parsed.results.extend(_results(patient, visit, request, details, parsed.sent))
        elif header.event in _MERGE_EVENTS:
            merge = _first(rest, "MRG", marks)
            number, issuer = merge.identifier(1) if merge.identifier(1)[0] else merge.identifier(4)
            if not number:
                raise InputError("MRG-1 is empty: a merge must name the identifier to retire")
            parsed.merges.append((Patient(number, issuer or patient.authority), patient))
    if not parsed.patients:
        raise InputError("there is no PID segment, so the patient is unknown")
    if header.type == "ORU" and not any(segment.name == "OBR" for segment in segments):
        raise InputError("there is no OBR segment: an ORU's results follow their order")
    return parsed


def _groups(segments: list[_Segment], name: str) -> Iterator[tuple[_Segment, list[_Segment]]]:
    starts = [index for index, segment in enumerate(segments) if segment.name == name]
    for start, stop in zip(starts, [*starts[1:], None], strict=False):
        yield segments[start], segments[start + 1 : stop]


def _first(segments: list[_Segment], name: str, marks: str) -> _Segment:
    return next((each for each in segments if each.name == name), None) or _Segment(name, marks)


def _patient(pid: _Segment, visit: _Segment, header: Header) -> Patient:
    patient_id, authority = pid.identifier(3) if pid.identifier(3)[0] else pid.identifier(2)
    if not patient_id:
        raise InputError("PID-3 is empty: it must identify the patient")
    died = pid.when(29)
    expired = header.type == "ADT" and visit.get(36) in _EXPIRED_DISPOSITIONS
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
    visit: _Segment,
    request: _Segment,
    details: list[_Segment],
    sent: datetime | None,
) -> Iterator[Result]:
    specimen = _first(details, "SPM", request.marks)
    material = _OTHER_SPECIMENS.search(f"{specimen.get(4)} {specimen.get(4, 2)} {request.get(15)}")
    collected, reported = request.time(7) or specimen.time(17), request.time(22)
    order = f"{request.get(3) or request.get(2)}^{request.get(4)}"
    location = visit.get(3) or _PATIENT_CLASSES.get(visit.get(2))
    department = visit.get(10) or None

    def taken(own: datetime | None) -> datetime:
        # Without a collection time, a time by which the result was known is safe for any cut.
        if time := own or collected or reported or sent:
            return time
        raise InputError("a result has no time: fill OBX-14 or OBR-7")

    if request.get(25) == "X":
        yield Result(patient.patient_id, order, "", "canceled", taken(None), reported, sent)
        return
    seen: Counter[tuple[str, datetime, Status]] = Counter()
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
        loinc = next((obx.part(test, at) for at in (1, 4) if obx.part(test, at + 2) == "LN"), None)
        item, time = f"{obx.part(test, 1) or name}^{obx.get(4)}", taken(obx.time(14))
        # A comment or a rerun under the same name, with no OBX-4, does not revise its neighbor.
        repeat = seen[item, time, status]
        seen[item, time, status] += 1
        yield Result(
            patient.patient_id,
            order,
            f"{item}^{repeat}" if repeat else item,
            status,
            time,
            reported or obx.time(19),
            sent,
            # Urine and fluid tests share their names with blood tests.
            test=f"{name} ({material[0].lower()})" if material else name,
            code=None if material else loinc,
            value=value or None,
            unit=obx.get(6) or obx.get(6, 2) or None,
            flag=flag or None,
            location=location,
            department=department,
        )


def _flag(obx: _Segment) -> str:
    """The first of OBX-8, unless another says that the result is critical."""
    flags = [obx.part(parts, 1).upper() for parts in obx.repeats(8)]
    return next((flag for flag in flags if flag in PANIC_FLAGS), flags[0])


def _value(obx: _Segment) -> str:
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
        if old_times := [_naive(old.time) for old in revised if _revises(old, new)]:
            versions = [
                old for old in revised if not new.item or _naive(old.time) == max(old_times)
            ]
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
    if new.reported and old.reported and new.reported != old.reported:
        return _naive(new.reported) > _naive(old.reported)
    # A resent message is stamped anew, so its status says more than its header's time.
    if new.status != old.status and "final" in (new.status, old.status):
        return _RANKS[new.status] > _RANKS[old.status]
    return not (new.sent and old.sent) or _naive(new.sent) >= _naive(old.sent)


def _naive(time: datetime) -> datetime:
    return time.replace(tzinfo=None)
