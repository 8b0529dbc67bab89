"""Columns that may be raw or ready-made get the right risk, a warning or a stop."""

import polars as pl
import pytest

import periop
from periop import InputError
from periop.pipeline.saved_sql import _clauses
from tests.pipeline.support import LB, cases, in_pounds, model_of, risks, served

OLD, NEW = cases(), cases(40, seed=1)
DERIVE = {"weight": f"weight * {LB}", "bmi": "weight / (height / 100) ^ 2"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    where = "age >= 30 AND not emergency and patient_id <> '700123' -- and not Mrs Example"
    keys = {"derive": DERIVE, "predictors": ["age", "weight", "bmi"], "cohort": {"where": where}}
    return model_of(tmp_path_factory.mktemp("pounds"), in_pounds(OLD), **keys)


def case(**values):
    usual = {"case_id": "c", "patient_id": "p", "age": 60, "height": 170, "emergency": "no"}
    return pl.DataFrame([usual | values])


@pytest.mark.parametrize("kg", [55, 110, 150, 200])
def test_a_ready_made_column_shows_the_form_of_its_source(model, kg):
    right, bmi = pytest.approx(risks(served(model, case(weight=f"{kg} kg")))), kg / 1.7**2
    assert risks(served(model, case(weight=kg, bmi=bmi))) == right
    assert risks(served(model, case(weight=kg / LB, bmi=bmi))) == right
    with pytest.raises(InputError, match="do not show whether"):
        served(model, case(weight=kg, bmi=0.7 * bmi))


@pytest.mark.parametrize(
    "frame",
    [
        case(weight=130),
        case(weight=160),
        NEW.head(3).with_columns(weight=pl.Series([135, 140, 150])),
        case(weight=200, bmi=69).drop("height"),
    ],
)
def test_a_few_values_that_are_plausible_both_ways_stop(model, frame):
    with pytest.raises(InputError, match="do not show whether"):
        served(model, frame)


def test_one_outlier_in_development_does_not_put_every_value_in_doubt(tmp_path):
    old = OLD.with_columns(OLD["weight"].clone().scatter(5, 290))
    model = model_of(tmp_path, in_pounds(old), derive=DERIVE)
    right = risks(served(model, case(weight=216), raw=["weight"]))
    assert risks(served(model, case(weight=216))) == right


def test_every_risk_that_rests_on_a_guess_says_so(model):
    warnings = periop.predict(model, in_pounds(NEW))["warnings"]
    assert warnings.str.contains("taken as raw").sum() == NEW.height


def test_a_value_with_its_unit_is_read_in_it_whatever_is_stated(model):
    right = pytest.approx(risks(served(model, case(weight=180), raw=["weight"])))
    for weight in ("180 lb", f"{180 * LB:.6f} kg"):
        assert risks(served(model, case(weight=weight), ready_made=["weight"])) == right


def test_an_unreadable_source_stops(model):
    with pytest.raises(InputError, match="Most values of 'height' cannot be read"):
        periop.predict(model, in_pounds(NEW).with_columns(pl.col("height") / 100))


def test_a_predictor_that_no_one_has_once_it_is_derived_stops(tmp_path):
    derive = {"stage": "case grade when 'I' then 1 when 'II' then 2 when 'III' then 3 end"}
    model = model_of(tmp_path, OLD, derive=derive, predictors=["age", "stage"])
    with pytest.raises(InputError, match=r"'stage'.*cannot be derived for any case. Check grade"):
        periop.predict(model, NEW.with_columns(grade="G" + pl.col("grade")))
    assert periop.predict(model, NEW.with_columns(grade=None)).height == NEW.height


def test_each_clause_of_the_cohort_is_kept_and_checked_alone(model):
    assert list(model.manifest.cohort.values()) == ["age >= 30", "not emergency"]
    (answer,) = served(model, case(age=17, weight="70 kg").drop("emergency"))
    assert answer["warnings"][0].endswith("cohort (not meeting age >= 30)")


@pytest.mark.parametrize(
    "clauses",
    [
        ["a between 1 and 2", "b = 'x and y'", '"c and d" > 0'],
        ["(a or b and c)", "not (a and b)", "case when a and b then c else d end", "end > start"],
        ["a and b or c"],
    ],
)
def test_only_a_top_level_and_is_split(clauses):
    assert _clauses(" AND ".join(clauses)) == clauses
    assert _clauses("((a and b) and (c))") == ["a", "b", "(c)"]
