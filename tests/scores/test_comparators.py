import pickle

import pytest

from periop.core.errors import InputError
from periop.scores.registry import KINDS, parse_comparator
from periop.task.cut import Known
from periop.task.schedules.moments import Moment
from tests.outcomes.hospital import at, case, creatinine, extract_of


def scored(entry, moment="end", **tables):
    extract, moment = extract_of(**tables), Moment.from_entry(moment)
    comparator = parse_comparator(entry).prepare(extract, moment)
    assert (
        parse_comparator(comparator.entry()) == comparator == pickle.loads(pickle.dumps(comparator))
    )
    assert comparator.definition().endswith(".")
    [shard] = extract.shards()
    records, _ = shard.load()
    rows = moment.rows(records)
    return comparator.score(Known(records, rows), rows).to_dict(as_series=False)


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        ([0.5, None, 2], {}, [0.5, None, 2]),
        ([1, 3], {"lower_is_worse": True}, [-1, -3]),
        (["IV-VI", "I", "III", "II", None], {}, [4, 1, 3, 2, None]),
        (["G10", "G2"], {}, [10, 2]),
        (["None", "Severe", "mild"], {}, [0, 3, 1]),
        (["yes", "no"], {}, [1, 0]),
        (["Red", "green"], {"order": ["green", "amber", "red"]}, [2, 0]),
    ],
)
def test_a_column(values, settings, expected):
    assert scored({"grade": settings}, cases={"grade": values}) == {"score": expected}


def test_text_of_unknown_order_is_refused():
    with pytest.raises(InputError, match="List all its levels"):
        scored("grade", cases={"grade": ["red", "green"]})


def test_a_column_of_risks_is_judged_as_it_stands():
    assert scored({"old": {"is_risk": True}}, cases={"old": [0.1]})["published_risk"] == [0.1]
    with pytest.raises(InputError, match="divide them by 100"):
        scored({"old": {"is_risk": True}}, cases={"old": [10.0]})


def test_asa():
    assert scored("asa", cases={"ASA": ["IIIE", "2", None]}) == {"score": [3, 2, None]}
    assert scored({"asa": {"column": "ps"}}, cases={"ps": ["ASA 4E"]}) == {"score": [4]}


def operation():
    readings = [(-2.5, 80, 90), (-2.45, 60, 80), (-2.4, -66, 95), (1, 45, 50)]
    vitals = [
        {"case_id": "c1", "time": at(hours), "map": pressure, "heart_rate": rate}
        for hours, pressure, rate in readings
    ]
    drugs = [{"case_id": "c1", "time": at(-1), "drug": "blood_loss", "dose": 0.2, "unit": "L"}]
    return {"vitals": vitals, "drugs": drugs}


def test_surgical_apgar_from_the_record():
    assert scored("surgical_apgar", **operation()) == {"score": [-5]}
    assert scored("surgical_apgar", "end + 2h", **operation()) == {"score": [-5]}
    assert scored("surgical_apgar", "start + 1h", **operation()) == {"score": [None]}


@pytest.mark.parametrize("tables", [operation(), {"cases": {"surgical_apgar": [5]}}])
def test_surgical_apgar_at_the_start_is_an_error(tables):
    with pytest.raises(InputError, match="known only when surgery ends"):
        scored("surgical_apgar", "start", **tables)


def test_surgical_apgar_from_columns():
    inputs = {"blood_loss": "EBL", "lowest_map": "map", "lowest_heart_rate": "hr"}
    cases = {"ebl": [200, None], "map": [60, 60], "hr": [80, 80]}
    assert scored({"surgical_apgar": inputs}, cases=cases) == {"score": [-5, None]}


def test_sort_as_published():
    cases = [case(age=70, asa=3, priority="urgent", cancer="yes")]
    inputs = {"urgency": "priority", "high_risk_specialty": True, "major_complex": True}
    risk = scored({"sort": inputs}, cases=cases)["published_risk"]
    assert risk == pytest.approx([0.1467], abs=5e-5)
    with pytest.raises(InputError, match="urgency: COLUMN, high_risk_specialty: COLUMN"):
        scored("sort", cases=cases)


def test_rcri_takes_the_preoperative_creatinine():
    inputs = dict.fromkeys(["heart_failure", "cerebrovascular_disease", "insulin"], False)
    cases = [case(high_risk_surgery=1, ischemic_heart_disease=1)]
    labs = creatinine((-24, 2.0), (-1, 2.5))
    assert scored({"rcri": inputs}, cases=cases, labs=labs) == {
        "score": [2],
        "published_risk": [0.066],
    }


def test_a_ready_made_score_keeps_its_published_risk():
    expected = {"score": [0, None], "published_risk": [0.004, None]}
    assert scored("rcri", cases={"RCRI": [0, None]}) == expected
    assert scored({"rcri": {"column": "RCRI score"}}, cases={"RCRI score": [0, None]}) == expected


def test_ariscat_needs_a_planned_length_at_the_start():
    cases = [case(age=67, spo2=94, incision="upper abdominal", hb=13, planned=1.5)]
    inputs = {"respiratory_infection": False, "emergency": False, "hemoglobin": "hb"}
    assert scored({"ariscat": inputs}, cases=cases)["score"] == [42]
    assert scored({"ariscat": inputs | {"hours": "planned"}}, "start", cases=cases)["score"] == [26]
    with pytest.raises(InputError, match="planned length"):
        scored({"ariscat": inputs}, "start", cases=cases)


def test_pospom_and_smpm():
    cases = [case(age=70, surgery="Major gastrointestinal", tumor=1, asa=3, procedure_risk="high")]
    assert scored({"pospom": {"comorbidities": {"cancer": "tumor"}}}, cases=cases) == {
        "score": [30]
    }
    assert scored({"smpm": {"emergency": True}}, cases=cases) == {"score": [7]}


DIAGNOSES = [
    {"patient_id": "p", "encounter_id": "old", "time": at(-900), "code": "428.0"},
    {"patient_id": "p", "encounter_id": "e1", "time": at(-30), "code": "197.7"},
]


def test_charlson_sees_only_earlier_encounters():
    assert scored("charlson", diagnoses=DIAGNOSES) == {"score": [1]}
    assert scored({"charlson": {"weights": 2011}}, diagnoses=DIAGNOSES) == {"score": [2]}


def test_scores_from_the_users_tables(tmp_path):
    table = tmp_path / "table.csv"
    table.write_text("code,score,age_days\n007,2,<=30\n007,1,>30\n7,5,\n")
    patients = [{"patient_id": "p", "birth_date": "2021-02-02"}]
    procedures = [{"case_id": "c1", "code": "007"}, {"case_id": "c1", "code": "01.31"}]
    assert scored({"rachs1": {"table": table}}, patients=patients, procedures=procedures) == {
        "score": [2]
    }
    assert scored({"aristotle": {"table": table}}, cases={"procedure": ["7", "x"]}) == {
        "score": [5, None]
    }
    rqi = {"table": table, "coefficients": {"intercept": -8, "procedure": 1, "asa": 1}}
    assert scored({"rqi": rqi}, cases=[case(procedure="7", asa=3)])["published_risk"] == [0.5]

    table.write_text("dp_code_cox,beta\nD428,1\nD1977,4\nP0131,0.5\n")
    assert scored({"rsi": {"table": table}}, diagnoses=DIAGNOSES, procedures=procedures) == {
        "score": [1.5]
    }


@pytest.mark.parametrize("kind", ["rsi", "rqi", "rachs1", "aristotle", "sts_eacts_morbidity"])
def test_unshipped_scores_come_from_a_column_or_not_at_all(kind):
    assert scored(kind, cases={kind: [2.5]}) == {"score": [2.5]}
    with pytest.raises(InputError, match="does not ship"):
        scored(kind)


def test_a_comparator_is_named_for_its_kind_or_its_label():
    assert [parse_comparator(kind).name for kind in KINDS if kind != "column"] == list(KINDS)[1:]
    assert parse_comparator({"charlson": {"label": "new", "weights": 2011}}).name == "new"
    assert parse_comparator({"column": "sort"}).name == "sort"
    assert parse_comparator({"column": "sort", "label": "ours"}).name == "ours"
