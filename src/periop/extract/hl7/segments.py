"""The syntax of HL7 v2: segments, their fields, and times.

Fields are split only when asked for, since a feed's messages hold far more than is used here.
"""

import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from periop.core.errors import InputError

_TIME = re.compile(
    r"(\d{4})(\d\d)(\d\d)(?:(\d\d)(?:(\d\d)(?:(\d\d)(?:\.(\d{1,6}))?)?)?)?(?:([+-])(\d\d)([0-5]\d))?",
    re.ASCII,
)


class Segment:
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

    def words(self, number: int, *positions: int) -> str:
        """These components with the code and the wording in each, as one text."""
        components = self.repeats(number)[0]
        chosen = [components[at - 1] for at in positions if at <= len(components)]
        pieces = (piece for text in chosen for piece in text.split(self.marks[4])[:2])
        return " ".join(dict.fromkeys(filter(None, (self.part([piece], 1) for piece in pieces))))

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
        time = datetime(year, month, day, hour, minute, second, microsecond, zone_of(text) or zone)
        return time.astimezone(UTC) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise problem from None


def zone_of(text: str) -> tzinfo | None:
    if not (match := _TIME.fullmatch(text)) or not match[8]:
        return None
    offset = timedelta(hours=int(match[9]), minutes=int(match[10]))
    return timezone(-offset if match[8] == "-" else offset)


def lines_of(message: str) -> tuple[list[str], str]:
    lines = re.split(r"[\r\n]+", message.lstrip("\ufeff\x0b\r\n ").rstrip("\x1c\r\n"))
    marks = lines[0][3:8]
    if not lines[0].startswith("MSH") or len(set(marks)) < 5 or re.search(r"[\w\s]", marks):
        raise InputError("a message must start with an MSH segment and its separators: MSH|^~\\&|")
    return lines, marks


def groups(segments: list[Segment], name: str) -> Iterator[tuple[Segment, list[Segment]]]:
    starts = [index for index, segment in enumerate(segments) if segment.name == name]
    for start, stop in zip(starts, [*starts[1:], None], strict=False):
        yield segments[start], segments[start + 1 : stop]


def first_named(segments: list[Segment], name: str, marks: str) -> Segment:
    return next((each for each in segments if each.name == name), None) or Segment(name, marks)


def most_exact(*fields: tuple[Segment, int]) -> date | None:
    """The first of these times that is given, unless another has the time of day that it lacks.

    A date alone, which some senders pad with 0000, yields to a time on that day or after it.
    """
    given = [(text, segment, number) for segment, number in fields if (text := segment.get(number))]
    if not given:
        return None
    text, segment, number = given[0]
    own = segment.when(number)
    if _has_time_of_day(text):
        return own
    timed = (
        other.when(at)
        for clock, other, at in given
        if _has_time_of_day(clock) and clock >= text[:8]
    )
    return next(timed, own)


def _has_time_of_day(text: str) -> bool:
    return bool(re.match(r"\d{8}[0.]*[1-9]", text))


def naive(time: date) -> datetime:
    """For putting times in order: a date is its midnight."""
    if isinstance(time, datetime):
        return time.replace(tzinfo=None)
    return datetime(time.year, time.month, time.day)
