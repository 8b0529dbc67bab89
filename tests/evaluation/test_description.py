from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from periop.core.disclosure import POOLED, hidden_cells, pooled
from periop.evaluation import subgroups
from periop.evaluation.binary.adequacy import count_parameters, for_development
from periop.evaluation.binary.groups import within
from periop.evaluation.binary.performance import Performance
from periop.evaluation.description import Variable, describe, variables
from periop.evaluation.records import first, tidy
from periop.features.base import Feature
from tests.evaluation.samples import predictions

RANDOM = np.random.default_rng(0)
GROUP = RANDOM.random(400) < 0.3
AGE = (RANDOM.normal(60, 12, 400) + 4 * GROUP).round()
GRADE = RANDOM.choice(["a", "b", "c"], 400)
SMOKER = RANDOM.random(400) < 0.2 + 0.2 * GROUP


def table(**columns):
    patients = pl.Series(range(400))
    described = [Variable.of(name, pl.Series(values), patients) for name, values in columns.items()]
    return describe(described, pl.Series(GROUP))


def test_table_one_agrees_with_scipy():
    found = table(age=AGE, grade=GRADE, smoker=SMOKER)
    age, grade, smoker = (
        first(found, variable=name, level=None) for name in ("age", "grade", "smoker")
    )
    assert [age[f"with_{key}"] for key in ("q1", "median", "q3")] == np.quantile(
        AGE[GROUP], [0.25, 0.5, 0.75]
    ).tolist()
    assert age["p"] == pytest.approx(stats.mannwhitneyu(AGE[GROUP], AGE[~GROUP]).pvalue)
    assert age["p_bonferroni"] == pytest.approx(3 * age["p"])
    spread = np.sqrt((AGE[GROUP].var(ddof=1) + AGE[~GROUP].var(ddof=1)) / 2)
    assert age["standardized_difference"] == pytest.approx(
        (AGE[GROUP].mean() - AGE[~GROUP].mean()) / spread
    )
    counts = stats.contingency.crosstab(GRADE, GROUP).count
    assert grade["p"] == pytest.approx(stats.chi2_contingency(counts).pvalue)
    assert first(found, variable="grade", level="b")["with_count"] == counts[1, 1]
    a, b = SMOKER[GROUP].mean(), SMOKER[~GROUP].mean()
    assert smoker["standardized_difference"] == pytest.approx(
        abs(a - b) / np.sqrt((a * (1 - a) + b * (1 - b)) / 2)
    )


def test_missing_values_are_counted_and_left_out_of_tests():
    found = table(age=[None] * 100 + AGE[100:].tolist())
    assert first(found, level="Missing")["all_count"] == 100
    assert found["p"][0] == pytest.approx(
        stats.mannwhitneyu(AGE[100:][GROUP[100:]], AGE[100:][~GROUP[100:]]).pvalue
    )


def test_rare_levels_are_pooled_and_small_counts_hidden():
    found = table(grade=["Jane Roe", "x", "x", *GRADE[3:]])
    assert found["level"].to_list() == [None, "a", "b", "c", POOLED]
    assert first(found, level=POOLED)["all_count"] is None
    assert found["all_count"].drop_nulls().len() == 2


def test_a_level_of_one_patient_is_pooled_however_many_rows_it_has():
    values, patients = (
        pl.Series(["own"] * 9 + ["common"] * 5 + [None]),
        pl.Series([0] * 9 + [1, 2, 3, 4, 5, 6]),
    )
    assert pooled(values, patients, 10).to_list() == [POOLED] * 9 + ["common"] * 5 + [None]


@given(arrays(int, (4, 2), elements=st.integers(0, 12)))
def test_no_hidden_count_stands_alone_in_its_row_or_column(cells):
    counts = np.column_stack([cells.sum(axis=1), cells])
    hidden = hidden_cells(counts)
    assert hidden[(counts > 0) & (counts < 5)].all()
    assert (hidden.sum(axis=1) != 1).all()
    assert ((hidden.sum(axis=0) != 1) | ((counts > 0).sum(axis=0) == 1)).all()


def test_a_measurement_is_cut_into_thirds():
    groups = subgroups.groups(pl.Series([None, *range(1, 91)]), pl.Series(range(91)))
    assert groups.value_counts().sort(groups.name).rows() == [
        (None, 1), ("up to 30.7", 30), ("over 30.7 to 60.3", 30), ("over 60.3", 30),
    ]  # fmt: skip


def test_a_subgroup_without_events_has_a_reason_and_the_rest_a_result():
    frame = predictions()
    group = pl.Series(
        np.where((frame["label"].to_numpy() == 0) & (np.arange(600) < 100), "well", "mixed")
    )
    levels = subgroups.groups(group, frame["patient_id"])
    found = tidy(within(Performance.of(frame), levels, seed=0))
    assert first(found, level="well", metric="auroc")["note"] == "undefined: no events"
    assert first(found, level="mixed", metric="auroc")["low"] > 0.6


def test_parameters_and_the_events_that_they_need():
    inputs = pl.DataFrame({"age": AGE, "grade": GRADE, "smoker": SMOKER, "constant": np.ones(400)})
    assert count_parameters(inputs) == 4
    assert for_development(100, 0.0079, 46).needed_events == 246  # of 31,098 rows


def test_partners_are_hidden_where_they_cover_for_each_other():
    table = np.array([[234, 218, 16], [14, 14, 0], [44, 41, 3], [8, 8, 0]])
    assert np.argwhere(hidden_cells(table)).tolist() == [[0, 1], [0, 2], [2, 1], [2, 2]]


def test_a_group_of_under_five_cannot_be_had_by_subtraction():
    grade = Variable.of("grade", pl.Series(GRADE), pl.Series(range(400)))
    table = describe([grade], pl.Series(np.arange(400) < 3))
    assert table["all_count"].sum() == 400
    assert not [name for name in table.columns if name.startswith("with")]


def test_table_one_takes_clinical_values_from_among_many_features():
    tests = [*(f"assay{number}" for number in range(30)), "creatinine"]
    names = [f"{test}_{kind}" for test in tests for kind in ("first", "last", "hours_since_last")]
    analysis = SimpleNamespace(
        rows=pl.DataFrame({"patient_id": range(400)}),
        inputs=pl.DataFrame(dict.fromkeys(names, AGE)),
        features=[Feature(name, name, source="labs") for name in names],
    )
    labels = [variable.label for variable in variables(analysis)]
    assert labels == ["creatinine_last", *(f"assay{number}_last" for number in range(19))]
