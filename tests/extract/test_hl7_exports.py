"""HL7 as laboratories send it: dates alone, other specimens and other character sets."""

from datetime import date, datetime

import pytest

from periop.extract.hl7 import messages as hl7
from periop.extract.hl7.charsets import decode_messages
from tests.extract.support import read_all
from tests.extract.test_hl7 import adt, kept, oru, potassium

END_OF_DAY = datetime(2024, 6, 1, 23, 59, 59, 999999)


def labs(folder, *messages, written="utf-8", **settings):
    (folder / "feed.hl7").write_bytes("\n".join(messages).encode(written))
    return read_all(folder, source="hl7", **settings)[0]["labs"]


@pytest.mark.parametrize(
    ("obx_14", "obr_7", "expected"),
    [
        ("20240601", "202406011430", datetime(2024, 6, 1, 14, 30)),
        ("20240601000000", "202406011430", datetime(2024, 6, 1, 14, 30)),
        ("202406011500", "202406011430", datetime(2024, 6, 1, 15)),
        ("20240602", "202406011430", date(2024, 6, 2)),
        ("20240601", "20240601", date(2024, 6, 1)),
        ("", "20240601", date(2024, 6, 1)),
        ("", "202406010000", datetime(2024, 6, 1)),
    ],
)
def test_the_more_exact_time_is_taken(obx_14, obr_7, expected):
    [result] = hl7.parse_message(f"{potassium(4, time=obr_7)}|||{obx_14}").results
    assert result.time == expected


def test_a_date_alone_is_known_at_the_end_of_its_day(tmp_path):
    found = labs(
        tmp_path,
        potassium(4, time="20240601", order="A"),
        potassium(5, time="202406010830", order="B", request="|" * 15 + "20240601"),
        potassium(6, time="202406010830", order="C"),
    )
    assert dict(found.select("value", "known_at").rows()) == {
        4: END_OF_DAY,
        5: END_OF_DAY,
        6: datetime(2024, 6, 1, 8, 30),
    }


def test_a_correction_reported_on_a_date_replaces_that_days_result():
    first = potassium("4.1", request="|" * 15 + "202406011000")
    corrected = potassium("6.9", "C", request="|" * 15 + "20240601")
    assert kept(first, corrected) == kept(corrected, first) == ["6.9"]


@pytest.mark.parametrize(
    ("test", "message", "expected"),
    [
        ("2161-8^Creatinine^LN", {}, "creatinine_in_urine"),
        ("C^Creatinine^L^2161-8^^LN", {}, "creatinine_in_urine"),
        ("C^Creatinine", {"tail": ["SPM|1|||122575003^^SCT"]}, "creatinine_in_urine"),
        ("C^Creatinine", {"tail": ["SPM|1|||PRT"]}, "creatinine_in_peritoneal_fluid"),
        ("C^Creatinine", {"request": "|" * 8 + "X1&Drain fluid&L"}, "creatinine_in_other_fluid"),
        ("C^Creatinine", {"request": "|" * 8 + "BLDV&&HL70070^^^LA"}, "creatinine"),
        ("C^Creatinine", {"tail": ["SPM|1|||USPEC^Source, Unspecified"]}, "creatinine"),
    ],
)
def test_code_and_specimen_overrule_the_name(tmp_path, test, message, expected):
    assert labs(tmp_path, oru(("NM", test, 2, "mg/dL", "F"), **message))["test"][0] == expected


@pytest.mark.parametrize(
    ("panel", "expected"),
    [("U^Urine electrolytes", "potassium_in_urine"), ("X^Urine and serum study", "potassium")],
)
def test_the_order_names_the_specimen_when_nothing_else_does(tmp_path, panel, expected):
    message = oru(("NM", "K^Potassium", 4, "mmol/L", "F")).replace("BMP", panel)
    assert labs(tmp_path, message)["test"][0] == expected


def named(name, character_set=""):
    message = oru(("NM", f"1^{name}", 1, "", "F"), order=name)
    return message.replace("|2.5.1", f"|2.5.1||||||{character_set}")


CHARACTER_SETS = [
    ("Kreatynina śródm.", "8859/2", "iso8859-2"),
    ("Креатинин", "8859/5", "iso8859-5"),
    ("Κρεατινίνη", "8859/7", "iso8859-7"),
    ("Креатинин", "windows-1251", "cp1251"),
    ("肌酐", "GB 18030-2000", "gb18030"),
    ("肌酸酐", "BIG-5", "big5"),
    ("크레아티닌", "KS X 1001", "euc-kr"),
    ("クレアチニン", "~ISO IR87", "iso2022_jp"),
    ("Créatinine", "8859/1", "utf-8"),  # converted on the way, with the header left as it was
    ("Créatinine", "UNICODE UTF-8", "cp1252"),
    ("Créatinine", "rot13", "utf-8"),
]


def test_each_message_of_a_file_is_read_in_its_own_character_set():
    texts = [named(name, declared) for name, declared, _ in CHARACTER_SETS]
    content = b"\r".join(
        text.encode(row[2]) for text, row in zip(texts, CHARACTER_SETS, strict=True)
    )
    found = map(hl7.parse_message, hl7.split_messages(decode_messages(content)))
    assert [message.results[0].test for message in found] == [row[0] for row in CHARACTER_SETS]


def test_the_studys_encoding_overrules_the_header(tmp_path):
    found = labs(tmp_path, named("Мочевина", "8859/1"), written="koi8-r", encoding="koi8-r")
    assert found["test"].to_list() == ["мочевина"]


@pytest.mark.parametrize(("disposition", "died"), [("20", True), ("EXP", True), ("01", None)])
def test_a_discharge_may_tell_of_a_death(disposition, died):
    [patient] = hl7.parse_message(adt("A03", "7", "PV1" + "|" * 36 + disposition)).patients
    assert patient.deceased is died
