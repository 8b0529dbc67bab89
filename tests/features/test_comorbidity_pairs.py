from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.stats import chi2_contingency

from periop import InputError
from periop.features.comorbidity_pairs import ComorbidityPairs, log_likelihood_ratio
from tests.features.tables import DAY, cut_data, one_case


def cohort_of(code_lists, patients=None, **labels):
    ids = [f"c{number:03}" for number in range(len(code_lists))]
    rows = [(case, code) for case, codes in zip(ids, code_lists, strict=True) for code in codes]
    collected = pl.DataFrame(rows, {"prediction_id": pl.String, "code": pl.String}, orient="row")
    return collected, pl.DataFrame({"prediction_id": ids, "patient_id": patients or ids, **labels})


def test_the_ratio_of_a_worked_example():
    assert log_likelihood_ratio(np.array([[30, 20], [70, 880]])) == pytest.approx(83.04, abs=0.005)


@pytest.mark.parametrize("seed", range(3))
def test_ranks_and_columns_match_brute_force(seed):
    random = np.random.default_rng(seed)
    code_lists = [
        random.choice(list("ABCDEFGH"), random.integers(0, 8)).tolist() for _ in range(400)
    ]
    labels = random.choice([0, 1, None], 400, p=[0.5, 0.4, 0.1]).tolist()
    known = [(set(c), y) for c, y in zip(code_lists, labels, strict=True) if c and y is not None]
    expected = []
    for pair in combinations("ABCDEFGH", 2):
        table = np.array(
            [
                [sum((set(pair) <= c, y) == (has, label) for c, y in known) for label in (1, 0)]
                for has in (True, False)
            ]
        )
        ratio = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        rates = table[:, 0] / table.sum(axis=1)
        expected.append((-round(ratio, 9), pair, *table[0], np.sign(rates[0] - rates[1])))
    expected = sorted(expected)[:10]
    step, (collected, training) = ComorbidityPairs(top=10), cohort_of(code_lists, bad=labels)
    state = step.fit(collected, training, 0)
    [exhibit] = step.exhibits(state, collected, training, training[["bad"]])
    assert exhibit.table.rows() == [
        (
            str(1 + rank // 2),
            " + ".join(pair),
            "higher" if sign > 0 else "lower",
            round(-ratio, 2),
            events,
            others,
        )
        for rank, (ratio, pair, events, others, sign) in enumerate(expected)
    ]
    columns = step.apply(state, collected, training["prediction_id"].reverse()).reverse()
    for _, (a, b), *_ in expected:
        assert columns[f"pair_{a}_{b}"].to_list() == [
            (a in c and b in c) if c else None for c in code_lists
        ]


def test_no_rare_pair_and_no_small_count_is_kept():
    # One patient's many stays; codes that are common, but seldom together; and a common pair.
    code_lists = [["X", "Y"]] * 20 + [["A", "C"]] * 4 + [["A", "B"]] * 12 + [["C"]] * 30
    patients = ["often"] * 20 + [f"p{number}" for number in range(46)]
    collected, training = cohort_of(code_lists, patients, bad=[1] * 26 + [0] * 40)
    [pair] = ComorbidityPairs(fewest_patients=5).fit(collected, training, 0)["bad"]["pairs"]
    assert pair == {
        "codes": ["A", "B"],
        "ratio": 3,
        "direction": -1,
        "events": None,
        "others": None,
    }


def test_each_outcome_brings_its_own_pairs():
    code_lists = [["A", "B"]] * 10 + [["C", "D"]] * 10 + [["E"]] * 20
    cohort = cohort_of(
        code_lists, one=[1] * 10 + [0] * 30, two=[0] * 10 + [1] * 10 + [0] * 20, none=[0] * 40
    )
    step = ComorbidityPairs(top=1)
    state = step.fit(*cohort, 0)
    assert [feature.name for feature in step.features(state)] == ["pair_A_B", "pair_C_D"]
    collected, rows = cohort_of([[], ["Z"]])
    assert step.apply(state, collected, rows["prediction_id"]).rows() == [(None, None), (0, 0)]
    assert step.apply(state, collected.clear(), rows["prediction_id"].clear()).shape == (0, 2)


@pytest.mark.parametrize("codes", [[], ["A"]])
def test_no_pair_at_all_is_refused(codes):
    with pytest.raises(InputError, match="no pair of codes is shared by 10 patients"):
        ComorbidityPairs().fit(*cohort_of([codes] * 20, bad=[0, 1] * 10), 0)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, {"I509", "E8809", "icd9:E8809"}), ({"characters": 3}, {"I50", "E88", "icd9:E88"})],
)
def test_only_codes_known_in_time_are_paired(settings, expected):
    diagnoses = [
        (" i50.9", "before", -DAY, None, None), ("E88.09", "before", -DAY, None, "icd10"),
        ("E880.9", "before", -DAY, None, "icd9"), ("N17.9", "now", -10, "N", None),
        ("J18.9", "later", DAY, None, None),
    ]  # fmt: skip
    data = one_case({"end": 60, "encounter_id": "now"}, diagnoses=diagnoses)
    plan, known = cut_data(data, features=[{"comorbidity_pairs": settings}])
    assert set(plan.collect(known)["comorbidity_pairs"]["code"]) == expected
