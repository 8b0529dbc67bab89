"""Random input gives a right answer or an InputError, and never a traceback."""

import csv
import io
import json
import math
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from periop.core.decoding import decode
from periop.core.errors import InputError
from periop.core.options import format_duration, parse_duration
from periop.extract.columns import ROW
from periop.extract.fhir.resources import fhir_tables
from periop.extract.formats.text import read_text
from periop.extract.hl7 import messages as hl7
from periop.extract.hl7.segments import parse_time
from periop.extract.parsing.codes import normalize_code
from periop.extract.parsing.numerals import parse_number, to_numbers
from periop.extract.parsing.times import to_times
from periop.extract.parsing.values import parse_asa
from periop.extract.quality import Quality
from periop.extract.terms.units import normalize_unit

PIECES = [
    *"0123456789", *"0123456789", *" .,:/-+<>=eE%()^'TZ", "2021", "-03-04", "12:30", "1e999", "mar",
    "pm", "²", "٣", "½", "\0", "\n", "inf", "nan", "III", "mg/dL", "d", "min", "µ", "9" * 20,
]  # fmt: skip
CELLS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
MESSAGE = (
    "MSH|^~\\&|LAB|H|X|Y|20240601090000+0100||ORU^R01|1|P|2.5\r"
    "PID|1||007^^^H^MR||Doe^Jo||19500102|F\rPV1|1|I|W3\rOBR|1||55|BMP|||20240601083000\r"
    "OBX|1|NM|2823-3^Potassium^LN||6.8|mmol/L|||||F\rOBX|2|SN|GLU^Glucose||>^32|mmol/L|||||C\r"
)
SUBJECT = {"subject": {"reference": "Patient/p"}}
PERIOD = {"start": "2021-03-04T08:00:00Z", "end": "2021-03-04T10:00:00Z"}
OBSERVED = SUBJECT | {
    "resourceType": "Observation",
    "effectiveDateTime": PERIOD["start"],
    "valueQuantity": {"value": 70, "unit": "kg"},
}
RESOURCES = [
    {"resourceType": "Patient", "id": "p", "birthDate": "1950", "deceasedDateTime": "2022-01-01"},
    {"resourceType": "Encounter", "id": "e", "period": PERIOD, "class": {"code": "IMP"}} | SUBJECT,
    {"resourceType": "Procedure", "id": "c", "performedPeriod": PERIOD} | SUBJECT,
    *(
        OBSERVED | {"id": code, "code": {"coding": [{"system": "http://loinc.org", "code": code}]}}
        for code in ("29463-7", "8867-4", "2160-0")
    ),
    {"resourceType": "Condition", "code": {"coding": [{"system": "icd-10", "code": "I50"}]}},
    SUBJECT | {
        "resourceType": "MedicationAdministration", "effectivePeriod": PERIOD,
        "medicationCodeableConcept": {"text": "propofol"}, "dosage": {"dose": {"value": 1}},
    },
]  # fmt: skip


@given(st.lists(CELLS, min_size=1, max_size=30), st.booleans())
def test_any_text_is_a_finite_number_or_none(cells, decimal_comma):
    values = to_numbers(pl.Series(cells), decimal_comma, flagged=True)["value"]
    assert all(value is None or math.isfinite(value) for value in values)
    for cell in cells:
        assert parse_asa(cell)[0] in (None, 1, 2, 3, 4, 5, 6)
        assert normalize_code(normalize_code(cell)) == normalize_code(cell)
        normalize_unit(cell)
        with suppress(InputError):
            assert parse_duration(format_duration(parse_duration(cell))) == parse_duration(cell)


@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["", "<", ">= "]))
def test_a_written_number_reads_back(number, bound):
    assert parse_number(f"{bound}{number!r}").value == number
    assert parse_number(f"{bound}{number!r}".replace(".", ","), True).value == number


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_any_text_is_a_time_in_range_or_none(zone):
    draw = random.Random(0)
    cells = ["".join(draw.choices(PIECES, k=draw.randrange(12))) for _ in range(20_000)]
    times = to_times(pl.Series("time", cells), None, zone, "labs", Quality()).values
    assert times.count() and times.dt.year().is_between(1849, 2400).all()


def test_written_times_read_back():
    seconds = random.Random(0).sample(range(300 * 365 * 86400), 2000)
    moments = [datetime(1900, 1, 1) + timedelta(seconds=each) for each in seconds]
    forms = {
        "%d.%m.%Y %H:%M:%S": "day_first", "%m/%d/%Y %I:%M:%S %p": "month_first",
        "%d%b%Y:%H:%M:%S": None, "%Y%m%d%H%M%S": None, "%a, %B %d, %Y %H%M:%S": None,
    }  # fmt: skip
    for form, order in forms.items():
        texts = pl.Series("time", [moment.strftime(form) for moment in moments])
        assert to_times(texts, order, None, "labs", Quality()).values.to_list() == moments


def test_offsets_agree_with_python():
    zones = (timezone(timedelta(minutes=minutes)) for minutes in range(-12 * 60, 14 * 60))
    zoned = [datetime(2021, 12, 31, 23, 30, 1, 250_000, zone) for zone in zones]
    assert [parse_time(f"{each:%Y%m%d%H%M%S.%f%z}") for each in zoned] == zoned
    texts = pl.Series([each.isoformat() for each in zoned])
    times = to_times(texts, None, None, "labs", Quality()).values
    assert [time.replace(tzinfo=UTC) for time in times] == zoned


@given(
    st.lists(st.lists(st.text('ab1 ,;|\t"é\n', max_size=6), min_size=3, max_size=3), max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_cells_written_by_pythons_csv_read_back(rows, delimiter, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["case_id", "age", "note"], *rows])
    with suppress(InputError):  # a cell whose lines look like rows is taken for an open quote
        frame = pl.concat(read_text(lambda: io.BytesIO(text.getvalue().encode(encoding)), "file"))
        cells = [tuple(cell.strip() or None for cell in row) for row in rows]
        assert frame.drop(ROW).rows() == [row for row in cells if any(row)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@given(st.text("aeZ ,:\nüéµ°ß€", max_size=40))
def test_a_small_file_reads_back(encoding, text):
    content = f"data: {text}\n".replace("\n", "\r\n").encode(encoding)
    with suppress(UnicodeError):  # a few pairs of Windows letters are valid UTF-8 too
        if encoding == "cp1252" and content.decode() != content.decode(encoding):
            return
    assert decode(content) == f"data: {text}\n"


@given(
    st.lists(
        st.tuples(st.integers(0, len(MESSAGE)), st.integers(0, 9), CELLS | st.text("|^~\\&\r")),
        max_size=4,
    )
)
def test_a_damaged_message_is_read_or_refused(edits):
    text = MESSAGE
    for start, length, new in edits:
        text = text[:start] + new + text[start + length :]
    with suppress(InputError):
        stored = []
        for result in hl7.parse_message(text).results:
            assert isinstance(result.time, datetime)
            stored = hl7.apply_result(stored, result)


def places(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from places(node[key])


@pytest.mark.parametrize("wrong", [None, 7, "x", [7], {"a": 1}, "0001-01-01"], ids=str)
def test_fhir_with_any_one_element_wrong_is_read_or_refused(wrong):
    resources = json.loads(json.dumps(RESOURCES))
    for node, key in list(places(resources)):
        right, node[key] = node[key], wrong
        with suppress(InputError):
            assert len(fhir_tables([resources])["cases"]) <= 1
        node[key] = right
