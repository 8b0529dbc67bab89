import numpy as np
import polars as pl
import pytest

from tests.features.tables import DAY, features_of, frame, table

CASE = {"end": 60, "encounter_id": "now", "admitted": -DAY}


def history(*codes):
    return [(code, "then", -100 * DAY) for code in codes]


def test_worked_example():
    found = features_of(CASE, diagnoses=history("I500", "E119", "N183", "C189", "C787", "E669"))
    assert (found["charlson"], found["charlson_2011"], found["elixhauser"]) == (10, 9, 20)
    assert (found["charlson_metastatic_solid_tumor"], found["charlson_any_malignancy"]) == (1, 0)
    assert found["elixhauser_obesity"] == 1


@pytest.mark.parametrize(
    ("codes", "points"),
    [
        (["I21.1", "I21.2"], 1),
        (["I50.9", "I509", " i50.9"], 1),
        (["428.0", "I50.9", "V43.4"], 2),
        (["016.72"], 0),
        (["K35.2"], 0),
    ],
)
def test_charlson_points(codes, points):
    assert features_of(CASE, diagnoses=history(*codes))["charlson"] == points


@pytest.mark.parametrize(
    ("diagnosis", "lookback", "seen"),
    [
        (("now", -300 * DAY), {}, False),  # the case's own encounter, however it is dated
        (("now", -60, "Y"), {"own_diagnoses": "present_on_admission"}, True),
        (("now", -60, "N"), {"own_diagnoses": "present_on_admission"}, False),
        (("now", -60), {"own_diagnoses": "dated"}, True),
        (("now", 61), {"own_diagnoses": "dated"}, False),
        (("now", None), {"own_diagnoses": "all"}, True),
        (("then", -3000 * DAY), {}, True),
        (("then", -3000 * DAY), {"diagnoses": "1y"}, False),
        (("later", 61), {}, False),
        ((None, -60), {}, False),  # no encounter, but dated within this stay
        ((None, -2 * DAY), {}, True),
        ((None, None), {}, False),
        ((None, None), {"undated_diagnoses": True}, True),
    ],
)
def test_which_diagnoses_are_known(diagnosis, lookback, seen):
    found = features_of(CASE, lookback=lookback, diagnoses=[("I50.9", *diagnosis)])
    assert found["charlson"] == (1 if seen else None)


def test_an_undated_code_is_known_once_its_encounter_is_discharged():
    stays = [
        ("a", "first", 60, 5 * DAY),
        ("b", "second", 4 * DAY, 9 * DAY),
        ("c", "third", 20 * DAY, None),
    ]
    names = ("case_id", "encounter_id", "end", "discharged")
    cases = frame([dict(zip(names, stay, strict=True)) for stay in stays], patient_id="p")
    diagnoses = frame([{"code": "I50.9", "encounter_id": "first"}], patient_id="p")
    assert table({"cases": cases, "diagnoses": diagnoses})["charlson"].to_list() == [None, None, 1]


@pytest.mark.parametrize(("system", "letters"), [("icd10", "BCEFGIJKN"), ("icd9", "12345V")])
def test_indices_agree_with_pycomorb(system, letters):
    from pycomorb import comorbidity

    random = np.random.default_rng(0)
    codes = pl.DataFrame(
        {
            "id": [f"{i:03}" for i in range(300) for _ in range(15)],
            "code": [
                f"{random.choice(list(letters))}{n:03}" for n in random.integers(0, 999, 4500)
            ],
        }
    )
    cases = frame([{"case_id": f"{i:03}"} for i in range(300)], end=60)
    diagnoses = codes.rename({"id": "patient_id"}).with_columns(system=pl.lit(system))
    found = table({"cases": cases, "diagnoses": diagnoses}, lookback={"undated_diagnoses": True})
    for index in ("charlson", "elixhauser"):
        scores = comorbidity(index, codes.with_columns(age=40), icd_version=system).sort("id")
        assert found[index].to_list() == scores[f"{index.title()} Comorbidity Index"].to_list()
        assert found[index].n_unique() > 5
