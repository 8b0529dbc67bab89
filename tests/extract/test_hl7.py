from datetime import UTC, date, datetime
from functools import reduce
from itertools import permutations

import pytest

from periop.core.decoding import decode
from periop.core.errors import InputError
from periop.extract.hl7 import messages as hl7
from periop.extract.hl7.segments import parse_time
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from periop.extract.terms.terminology import terminology


def oru(
    *results, patient="7", order="A1", time="202406010830", sent="202406010900", request="", tail=()
):
    """Each result is (type, test, value, unit, status)."""
    return "\r".join(
        [
            f"MSH|^~\\&|LAB|H|||{sent}||ORU^R01|1|P|2.5.1",
            f"PID|1||999^^^STATE^SS~{patient}^^^H^MR||Doe^Jo||19500102|F",
            "PV1|1|I|icu^4",
            f"OBR|1||{order}|BMP|||{time}{request}",
            *(
                f"OBX|1|{kind}|{test}||{value}|{unit}|||||{status}"
                for kind, test, value, unit, status in results
            ),
            *tail,
        ]
    )


def potassium(value, status="F", **message):
    return oru(("NM", "2823-3^K^LN", value, "mmol/L", status), **message)


def adt(event, pid, *rest, sent="202406020000"):
    return "\r".join([f"MSH|^~\\&|ADT|H|||{sent}||ADT^{event}|2|P|2.5", f"PID|1||{pid}", *rest])


def kept(*messages):
    results = [result for text in messages for result in hl7.parse_message(text).results]
    return sorted(r.value for r in reduce(hl7.apply_result, results, []) if r.status != "canceled")


@pytest.mark.parametrize("separator", ["\r", "\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_line_ends_and_encodings_give_the_same_result(separator, encoding):
    text = oru(("NM", "C1^Creatinine^L^2160-0^^LN", "88", "µmol/L", "F")).replace("\r", separator)
    [result] = hl7.parse_message(decode(text.encode(encoding))).results
    assert (result.patient_id, result.test, result.code) == ("7", "Creatinine", "2160-0")
    assert (result.value, result.unit, result.location) == ("88", "µmol/L", "icu")
    assert result.time == datetime(2024, 6, 1, 8, 30)


def test_times():
    assert parse_time("20240601083000.25+0200") == datetime(2024, 6, 1, 6, 30, 0, 250000, UTC)
    assert parse_time("20240601") == date(2024, 6, 1)
    [result] = hl7.parse_message(potassium(4, sent="202406010900-0500")).results
    assert result.time == datetime(2024, 6, 1, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("kind", "given", "value"),
    [
        ("NM", "<15", "<15"),
        ("SN", ">=^32", ">=32"),
        ("SN", "^182", "182"),
        ("SN", "^1^:^64", "1:64"),
        ("CWE", "260385009^Negative^SCT", "Negative"),
        ("ST", r"a\T\b\S\c", "a&b^c"),
    ],
)
def test_values(kind, given, value):
    assert hl7.parse_message(oru((kind, "X", given, "", "F"))).results[0].value == value


def test_other_separators():
    text = potassium("4.1").translate(str.maketrans("|^~", "#*!"))
    assert hl7.parse_message(text).results == hl7.parse_message(potassium("4.1")).results


def test_a_urine_result_cannot_pass_for_blood():
    message = oru(("NM", "2160-0^Creatinine^LN", "90", "mg/dL", "F"), tail=["SPM|1|||UR^Urine"])
    [result] = hl7.parse_message(message).results
    assert (
        terminology("labs").find(result.test, result.code, result.specimen) == "creatinine_in_urine"
    )


def test_versions_of_a_result_settle_the_same_in_any_order():
    first, final = potassium("4.0", "P", sent="202406010840"), potassium("4.1")
    corrected, canceled = (
        potassium("6.9", "C", sent="202406011000"),
        potassium("", "D", sent="202406011100"),
    )
    for messages, expected in [
        ((final, final), ["4.1"]),
        ((first, final), ["4.1"]),
        ((first, final, corrected, final), ["6.9"]),
        ((first, final, corrected, canceled), []),
    ]:
        assert all(kept(*order) == expected for order in permutations(messages))


def test_samples_stay_apart_unless_one_corrects_the_other():
    later = {"time": "202406011200", "sent": "202406011230"}
    assert kept(potassium("4.1"), potassium("5.0", **later)) == ["4.1", "5.0"]
    assert kept(potassium("4.1"), potassium("5.0", "C", **later)) == ["5.0"]
    assert kept(potassium("4.1", order=""), potassium("5.0", "C", order="", **later)) == [
        "4.1",
        "5.0",
    ]


def test_a_canceled_order_takes_all_its_results():
    both = oru(("NM", "K", "4", "", "F"), ("NM", "NA", "140", "", "F"))
    canceled = oru(request="|" * 18 + "X", sent="202406011000")
    assert kept(both) == ["140", "4"]
    assert kept(both, canceled) == kept(canceled, both) == []


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("hello", "must start with an MSH"),
        (potassium(4).replace("ORU^R01", "ORM^O01"), "only ORU and ADT"),
        (potassium(4).replace("PID", "ZID"), "no PID"),
        (potassium(4).replace("OBR", "ZBR"), "no OBR"),
        (adt("A08", ""), "PID-3 is empty"),
        (adt("A40", "7"), "MRG-1 is empty"),
        (potassium(4, time="20241301"), "OBR-7 is not a time"),
        (potassium(4, sent="202406010900+9900"), "MSH-7 is not a time"),
    ],
)
def test_bad_messages_are_refused_with_the_field(message, reason):
    with pytest.raises(InputError, match=reason):
        hl7.parse_message(message)


def test_files_are_replayed_with_merges_deaths_and_corrections(tmp_path):
    messages = [
        potassium("4.1", patient="old"),
        adt("A40", "mid", "MRG|old"),
        adt("A40", "new", "MRG|mid", sent="202406020100"),
        adt("A40", "mid", "MRG|old", sent="202406020000"),
        potassium("<2", "C", patient="new", sent="202406030000"),
        adt("A03", "new" + "|" * 26 + "20240604|Y", sent="202406050000"),
        adt("A08", "undated" + "|" * 27 + "Y"),
    ]
    (tmp_path / "feed.hl7").write_text("FHS|^~\\&\n" + "".join(f"\x0b{m}\x1c\r" for m in messages))
    extract = open_extract(
        ReadingOptions(data=tmp_path, source="hl7", followed_until=date(2024, 12, 31))
    )
    assert extract.patients.select("patient_id", "sex", "died").rows() == [
        ("new", "female", datetime(2024, 6, 4)),
        ("undated", None, None),
    ]
    assert extract.patients["followed_until"].dt.year().to_list() == [2024, 1900]
    labs = extract.shards()[0].load()[0].labs
    assert labs.select("patient_id", "test", "value", "censored").rows() == [
        ("new", "potassium", 2, -1)
    ]


def test_one_number_from_two_issuers_is_two_patients(tmp_path):
    (tmp_path / "a.hl7").write_text(potassium(4) + "\r" + potassium(5).replace("^^^H^", "^^^G^"))
    patients = open_extract(ReadingOptions(data=tmp_path, source="hl7")).patients
    assert patients["patient_id"].to_list() == ["7^G", "7^H"]
