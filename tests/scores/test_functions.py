import numpy as np
import pandas as pd
import polars as pl
import pytest

from periop import scores
from periop.core.errors import InputError

SORT_NOTHING = {
    "age": 40, "asa": 1, "urgency": "elective", "high_risk_specialty": False,
    "major_complex": False, "cancer": False,
}  # fmt: skip
ARISCAT_NOTHING = {
    "age": 50, "spo2": 96, "respiratory_infection": False, "hemoglobin": 10.1,
    "incision": "peripheral", "hours": 2, "emergency": False,
}  # fmt: skip


def test_asa():
    np.testing.assert_equal(
        scores.asa(["ASA IIIE", "3E", "III", 3.0, "IV/V"]), [3, 3, 3, 3, np.nan]
    )
    assert scores.asa("II") == 2


def test_surgical_apgar_and_each_edge_of_its_bands():
    def apgar(loss=5000, pressure=30, rate=100):
        return scores.surgical_apgar(blood_loss=loss, lowest_map=pressure, lowest_heart_rate=rate)

    assert apgar(200, 60, 80) == 5
    assert apgar(loss=[100, 101, 600, 601, 1000, 1001]).tolist() == [3, 2, 2, 1, 1, 0]
    assert apgar(pressure=[39.9, 40, 54.9, 55, 69.9, 70]).tolist() == [0, 1, 1, 2, 2, 3]
    assert apgar(rate=[55, 56, 65, 66, 75, 76, 85, 86]).tolist() == [4, 3, 3, 2, 2, 1, 1, 0]
    assert np.isnan(apgar(loss=None))


def test_sort():
    assert scores.sort(**SORT_NOTHING) == pytest.approx(0.00063, abs=5e-6)
    bowel = scores.sort(
        age=70, asa="III", urgency="Urgent", high_risk_specialty="yes", major_complex=1, cancer=True
    )
    assert bowel == pytest.approx(0.1467, abs=5e-5)
    risks = scores.sort(**SORT_NOTHING | {"age": [64.9, 65, 79.9, 80]})
    assert np.log(risks / (1 - risks)) + 7.366 == pytest.approx([0, 0.777, 0.777, 1.591])
    assert np.isnan(scores.sort(**SORT_NOTHING | {"asa": 6}))


def test_pospom():
    points = scores.pospom(age=70, surgery="major gastrointestinal", cancer=True)
    assert (points, scores.pospom_risk(points)) == (30, pytest.approx(0.07403))
    by_age = scores.pospom(age=[17, 18, 20.9, 21, 25, 95, 96, 110], surgery="ophthalmic")
    np.testing.assert_equal(by_age, [np.nan, 0, 0, 1, 1, 15, 16, 16])
    totals = np.arange(1, 52)
    fitted = 1 / (1 + np.exp(11.5999 - 0.30245 * totals))
    assert scores.pospom_risk(totals) == pytest.approx(fitted, abs=1e-4)


def test_rcri():
    points = scores.rcri(
        high_risk_surgery=True, ischemic_heart_disease=True, heart_failure=False,
        cerebrovascular_disease=False, insulin=False, creatinine=[2.0, 176.8 / 88.4, 2.1],
    )  # fmt: skip
    assert points.tolist() == [2, 2, 3]
    assert scores.rcri_risk([0, 1, 2, 3, 6]).tolist() == [0.004, 0.009, 0.066, 0.11, 0.11]


@pytest.mark.parametrize(
    ("changes", "points"),
    [
        ({}, 0),
        ({"age": 67, "spo2": 94, "incision": "upper abdominal", "hours": 2.5}, 42),
        ({"age": 80.9, "spo2": 91, "hours": 3}, 27),
        ({"age": 81, "spo2": 90, "hours": 3.1}, 63),
        ({"hemoglobin": 10, "incision": "intrathoracic"}, 35),
        ({"respiratory_infection": "Y", "emergency": 1}, 25),
    ],
)
def test_ariscat(changes, points):
    assert scores.ariscat(**ARISCAT_NOTHING | changes) == points


def test_ariscat_bands():
    assert scores.ariscat_risk([25, 26, 44, 45]).tolist() == [0.016, 0.13, 0.13, 0.42]


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series])
def test_smpm_takes_any_kind_of_column(column):
    classes, emergency = column([3.0, 1.0, 5.0, None]), column([True, False, None, True])
    points = scores.smpm(asa=classes, procedure_risk="high", emergency=emergency)
    np.testing.assert_equal(points, [7, 2, np.nan, np.nan])


def test_charlson():
    codes = ["I500", "E119", "N183", "C189", "C787", "E669"]
    assert scores.charlson(codes) == 10
    assert scores.charlson(codes, age=72) == 13
    assert scores.charlson(codes, weights=2011) == 9
    assert scores.charlson(["I21.1", "I21.2"]) == 1


def test_wrong_units_and_levels_are_refused():
    with pytest.raises(InputError, match="hemoglobin must be in g/dL"):
        scores.ariscat(**ARISCAT_NOTHING | {"hemoglobin": [120, 135]})
    with pytest.raises(InputError, match="Did you mean 'urgent'"):
        scores.sort(**SORT_NOTHING | {"urgency": "urgnt"})
    with pytest.raises(InputError, match="Did you mean 'cancer'"):
        scores.pospom(age=70, surgery="other", cancr=True)


def test_the_highest_procedure_counts():
    table = pl.DataFrame(
        [("ASD", 1, None), ("VSD", 2, None), ("Coarctation", 2, "<=30"), ("Coarctation", 1, ">30")],
        ["procedure", "category", "age_days"],
        orient="row",
    )
    assert scores.highest_score(["asd", "VSD", "unlisted"], table) == 2
    assert scores.highest_score(["Coarctation"], table, age_days=30) == 2
    assert scores.highest_score(["Coarctation"], table, age_days=31) == 1
    assert np.isnan(scores.highest_score(["ASD", "Coarctation"], table))
    assert np.isnan(scores.highest_score(["unlisted"], table))
    assert scores.highest_score("Norwood", pl.DataFrame({"code": "norwood", "score": 14.5})) == 14.5


def test_a_faulty_table_is_refused(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("code,score\n007,1\n7,high\n")
    with pytest.raises(InputError, match=r"mine\.csv, row 3: score 'high' is not a number"):
        scores.highest_score(["7"], path)
    path.write_text("code,score\n7,1\n7,2\n")
    with pytest.raises(InputError, match="two scores"):
        scores.highest_score(["7"], path)


def test_rsi():
    table = pl.DataFrame({"dp_code_cox": ["D4321", "D4019", "D250", "D78"]})
    table = table.with_columns(beta=pl.Series([1.211242, -0.261280, 0.5, 9]))
    assert scores.rsi(["432.1", "784.5", "401.9"], ["01.31"], table) == pytest.approx(0.949962)
    # Two codes that reach one parent both count; one code given twice does not.
    assert scores.rsi(["250.00", "250.01", "25001"], [], table.with_columns(PopBeta=0.25)) == 0.75


def test_rqi_with_made_up_coefficients():
    table, coefficients = (
        pl.DataFrame({"code": "1", "score": 20}),
        {"intercept": -5, "procedure": 0.1},
    )
    assert scores.rqi(["1"], table, coefficients | {"asa": 1}, asa=3) == pytest.approx(0.5)
    with pytest.raises(InputError, match="asa, intercept, procedure"):
        scores.rqi(["1"], table, coefficients, asa=3)
