"""What the shipped sets hold, and when codes cannot give an answer."""

import pytest

from tests.features.tables import DAY, features_of
from tests.outcomes.hospital import case, labeled, shown


def label(outcome, *codes, poa="N", encounter="e1", **tables):
    rows = [{"patient_id": "p", "encounter_id": encounter, "code": c, "poa": poa} for c in codes]
    flagged = {"patient_id": "p", "encounter_id": "other", "code": "I10", "poa": "Y"}
    outcome = {"codes": outcome} if isinstance(outcome, str) else outcome
    return shown(labeled({"kind": "coded", **outcome}, diagnoses=[*rows, flagged], **tables))[0]


@pytest.mark.parametrize(
    ("name", "held", "left_out"),
    [
        ("pulmonary", "J96.90 J96.9 J12.82 J10.00 J98.1 480.9 518.5", "J96.10 J93.81 J91.0 518.83"),
        (
            "other",
            "I80.10 I80.209 451.11 451.19 I82.401 I82.9 I82.220 453.41 I64 I60.9 433.11 K91.82",
            "I82.501 I82.721 I82.91 I82.221 I82.A21 453.50 453.72 I80.00 451.0 434.90 R18.0",
        ),
        ("cardiac", "I97.711 I27.2 I27.20", "I27.24"),
        ("infectious", "R65.21 R57.2 R65.1 T81.44XA", "R65.10 R65.2"),
    ],
)
def test_members(name, held, left_out):
    expected = dict.fromkeys(held.split(), 1) | dict.fromkeys(left_out.split(), 0)
    assert {code: label(name, code) for code in expected} == expected


def test_every_code_of_a_list_counts():
    assert label("renal_failure", "518.81, 584.9") == label("renal_failure", "J96.01;N17.9") == 1
    assert label("renal_failure", "J96.01;N17.9", poa="N;Y") == 0
    assert label("renal_failure", "I10;J96.01;N17.9", poa="N;Y") == "a code's flag cannot be read"


def test_an_encounter_matches_without_its_zeros():
    assert label("renal_failure", "N17.9", encounter="7.0", cases=[case(encounter_id="007")]) == 1


def test_codes_of_another_system_leave_it_unknown():
    unknown = "encounter has no codes of the outcome's system"
    assert label("renal_failure", "584900001") == label({"icd10": "N17"}, "584.9") == unknown
    assert label("renal_failure", "584900001", "I10") == 0


def test_a_category_counts_only_where_all_its_codes_do():
    assert label("pulmonary", "J95") == "a code is too short to tell"
    assert label("pulmonary", "J95", "J18") == 1
    assert label("pulmonary", "K35") == label("pulmonary", "J95", poa="Y") == 0


def test_comorbidities_that_codes_cannot_tell_are_missing():
    def found(*codes):
        return features_of({"end": 60}, diagnoses=[(code, None, -99 * DAY) for code in codes])

    cut = found("E11", "I50")
    assert (cut["charlson_congestive_heart_failure"], cut["charlson_dementia"]) == (1, 0)
    assert cut["charlson_diabetes_with_chronic_complication"] is cut["charlson"] is None
    assert found("C78", "I50")["charlson"] == 7
    assert found("E11", "E11.22")["charlson"] == 2
    assert found("F05")["charlson"] == 0
    assert found("428251008")["charlson"] is None
