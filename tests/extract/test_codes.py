"""Codes as hospitals write them: listed, described, of other systems, or through a spreadsheet."""

import polars as pl
import pytest

from periop.core.errors import InputError
from periop.extract.cleaning.codes import CUT, NOT_ICD, UNREAD_FLAGS
from periop.extract.options import ReadingOptions
from periop.extract.parsing.codes import normalize_system
from periop.extract.reading import read_records


def read(codes, table="diagnoses", **columns):
    key = "patient_id" if table == "diagnoses" else "case_id"
    frames = {
        "cases": pl.DataFrame({"case_id": ["1"], "patient_id": ["1"]}),
        table: pl.DataFrame({"code": codes, key: "1", **columns}),
    }
    records, quality = read_records(frames, ReadingOptions())
    return getattr(records, table), quality


def icd(*codes, **columns):
    return set(read(list(codes), **columns)[0]["icd"])


def counted(quality):
    return {issue: rows for (_, _, issue, _), rows in quality.issues.items()}


@pytest.mark.parametrize(
    "cell",
    [
        "I50.9,N17.9", "I50.9, N17.9", "I509;N179", "I50.9|N17.9|", "I50.9 N17.9", "i50.9/n17.9",
        "I50.9\nN17.9", "I50.9 + N17.9", "I50.9†N17.9*", "I50,9;N17,9", "I50,9, N17,9",
        "I50,9,N17,9", "['I50.9', 'N17.9']", "{I50.9,N17.9}", "DI509 DN179", "I50.9;;NA;N17.9",
        "I50.9 - Heart failure, unspecified; N17.9 - Kidney failure", "I50.9 G, N17.9 G",
        "Heart failure, unspecified (I50.9), Kidney failure [N17.9]", ["I50.9", "N17.9"],
        "Heart and kidney failure (I50.9, N17.9)", "I50.9 Heart failure, N17.9 Kidney failure",
    ],
)  # fmt: skip
def test_a_cell_may_list_codes(cell):
    assert icd(cell) == {"icd10:I509", "icd10:N179"}


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("401.9, 428.0", ["4019", "4280"]), ("4019,4280", ["4019", "4280"]),
        ("401,9;428,0", ["4019", "4280"]), ("486,570", ["486", "570"]), ("584,9", ["5849"]),
        ("38,9", ["0389"]), ("42,731", ["42731"]), ("486--", ["486"]), ("428 0", ["4280"]),
    ],
)  # fmt: skip
def test_a_comma_is_a_point_or_a_separator(cell, codes):
    assert read([cell])[0]["code"].to_list() == codes


@pytest.mark.parametrize(
    "cell",
    [
        "DI509", "DI50.9", "I50.9†", "I50.9*", "I50.9!", "I50.9-", "I50 9", "I 50.9", "ICD10:I50.9",
        "Heart failure (I50.9)", "Heart failure - I50.9", "I50.9: Heart failure",
        "I50.9^Heart failure^I10", "Failure with low B12 (I50.9)", "I50.9 (Heart failure)",
        "Heart failure (2019) (I50.9)",
    ],
)  # fmt: skip
def test_what_can_be_read_one_way_is_read(cell):
    assert icd(cell) == {"icd10:I509"}


@pytest.mark.parametrize(
    "cell",
    [
        "42343007", "428251008", "G30..", "G580.", "C10E.", "BD10", "2C25.0", "DA42.1", "DB90",
        "Heart failure", "B12 deficiency", "Fracture (2019)", "I20-I25", "I21.9?", "I21.9 V",
        "Rule out I21.9", "428-LOCAL1", "1E+05", "2021-04-08", "7",
    ],
)  # fmt: skip
def test_strangers_match_nothing_and_are_shown(cell):
    diagnoses, quality = read([cell, "I10", "K35.2"])
    assert set(diagnoses["icd"]) == {None, "icd10:I10", "icd10:K352"}
    assert quality.rejected == {("diagnoses", "code", NOT_ICD, cell): 1}
    quality.enforce()


def test_a_danish_code_that_icd11_has_too_needs_company():
    assert icd("DC61", "DI509") == {"icd10:C61", "icd10:I509"}
    assert icd("DC61", system="SKS") == {"icd10:C61"}


def test_a_code_must_fit_the_system_that_it_names():
    assert icd("428.0", system="ICD-10") == icd("I50.9", system="9") == {None}
    assert icd("I50.9", system="local") == icd("G30", system="Read v2") == {None}


def test_mostly_strangers_stop_the_job_unless_their_system_is_named():
    codes = ["42343007", "84114007", "I10"]
    with pytest.raises(InputError, match=r"2 of 3 values of 'code' are not in the format.*system"):
        read(codes)[1].enforce()
    read(codes, system=["SNOMED", "SNOMED", "ICD10CM"])[1].enforce()
    with pytest.raises(InputError, match="system whose name is not known"):
        read(["I10", "I50.9"], system="2")[1].enforce()


@pytest.mark.parametrize(
    ("system", "names"),
    [
        ("icd10", ["ICD10CM", "10", "10.0", "0", "I10", "CIM-10", "ICD-10-CM 2019", "ICD-10-SE",
                   "urn:oid:2.16.840.1.113883.6.90", "http://hl7.org/fhir/sid/icd-10-cm",
                   "http://fhir.de/CodeSystem/bfarm/icd-10-gm", "http://id.who.int/icd/release/10"]),
        ("icd9", ["9", "09", "9.0", "ICD9Proc", "I9C", "2.16.840.1.113883.6.103", "ICD-9-CM dx"]),
        ("icd11", ["ICD-11", "11", "http://id.who.int/icd/release/11/mms"]),
        ("snomed", ["http://snomed.info/sct", "2.16.840.1.113883.6.96"]),
        (None, ["ICD", "ICD-9/10", "ICD9/ICD10"]),
    ],
)  # fmt: skip
def test_names_of_systems(system, names):
    assert {name: normalize_system(name) for name in names} == dict.fromkeys(names, system)


@pytest.mark.parametrize(
    ("code", "others", "revision"),
    [
        ("E878.8", ["I10"], "icd9"), ("E87.1", ["4280"], "icd10"),
        ("E8788", ["I10", "4280"], "icd9"), ("E871", ["I10", "4280"], "icd10"),
        ("E8720", ["4280"], "icd9"), ("E8720", ["I10"], "icd10"), ("V434", ["4280"], "icd9"),
        ("V43.4", ["S72.0"], "icd10"), ("V43.52XA", ["4280"], "icd10"), ("V434", [], "icd9"),
    ],
)  # fmt: skip
def test_e_and_v_codes_go_by_their_shape_and_their_column(code, others, revision):
    assert f"{revision}:{code.replace('.', '')}" in icd(code, *others)


@pytest.mark.parametrize("dtype", [pl.String, pl.Float64, pl.Float32])
def test_codes_with_points_survive_a_spreadsheet(dtype):
    codes = pl.Series(["518", "8.45", "38.9", "584.8999", "42", "426.1"]).cast(dtype)
    assert set(read(codes)[0]["icd"].str.slice(5)) == {
        "51800", "00845", "03890", "58490", "04200", "42610",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("codes", "cause"),
    [
        (["389", "5849"], "389 may stand for 0389"),
        (["7054", "4280"], "leading zeros"),
        ([4111, 4280], "4111 may stand for 04111"),
        (["8-Apr", "584.9"], "became a date or a number"),
        (["2021-04-08 00:00:00", "584.9"], "became a date or a number"),
        (["1E+05", "584.9"], "became a date or a number"),
    ],
)
def test_codes_that_a_spreadsheet_changed_for_good_stop_the_job(codes, cause):
    with pytest.raises(InputError, match=f"{cause}.*as text"):
        read(codes)


def test_procedures_among_diagnoses_that_kept_their_zeros_are_strangers():
    assert icd("008.45", "38.12", "43.5", "38.9") == {"icd9:00845", None, "icd9:0389"}


def test_numbers_that_lost_nothing_are_read():
    assert icd(4280, 5849) == icd("4280.0", "5849.0") == {"icd9:4280", "icd9:5849"}
    assert icd("4111", "401") == {"icd9:4111", "icd9:401"}


@pytest.mark.parametrize(
    ("poa", "flags"),
    [
        ("Y;N;Y", "YNY"), ("Yes, No, Exempt", "YN1"), ("YNY", "YNY"), ("Y N Y", "YNY"),
        ("Y||N", ["Y", None, "N"]), ("Y;N;Y;;", "YNY"), ("Not present on admission", "NNN"),
        ("Y;N", "???"), ("maybe", "???"),
    ],
)  # fmt: skip
def test_flags_are_listed_beside_their_codes(poa, flags):
    diagnoses, quality = read(["I10;J18.9;N17.9"], poa=poa)
    assert diagnoses["poa"].to_list() == list(flags)
    assert counted(quality).get(UNREAD_FLAGS, 0) == flags.count("?")


@pytest.mark.parametrize(
    ("cell", "codes"),
    [
        ("33533, 33518", ["33518", "33533"]), ("0DTJ4ZZ|0FT44ZZ", ["0DTJ4ZZ", "0FT44ZZ"]),
        ("36,15", ["3615"]), ("5-351.02; 5-361.13", ["5-35102", "5-36113"]),
        ("VSD repair, patch", ["VSDREPAIR,PATCH"]), ("Norwood 1", ["NORWOOD1"]),
    ],
)  # fmt: skip
def test_procedures_are_listed_too_but_a_name_stays_whole(cell, codes):
    assert read([cell], "procedures")[0]["code"].to_list() == codes


def test_a_cpt_code_is_no_icd9_procedure():
    assert icd("36415", "36.15", table="procedures") == {None, "icd9:3615"}
    assert icd("1.31", table="procedures", system="icd9") == {"icd9:0131"}


def test_many_rows_keep_their_own_codes_and_flags():
    cells, flags = ["I10;N17.9", None, "J18.9"] * 40, ["Y;N", "Y", "N"] * 40
    diagnoses, _ = read(cells, poa=flags, encounter_id=list(map(str, range(120))))
    assert set(diagnoses.select(pl.col("encounter_id").cast(int) % 3, "code", "poa").rows()) == {
        (0, "I10", "Y"), (0, "N179", "N"), (2, "J189", "N"),
    }  # fmt: skip
    assert len(diagnoses) == 120


def test_codes_cut_to_three_characters_are_said_to_be():
    assert counted(read(["E11", "I50", "J95"])[1]) == {CUT: 3}
    assert not counted(read(["E11.9", "I10", "J80"])[1])
