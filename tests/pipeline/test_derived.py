import polars as pl
import pytest

import periop
from periop import InputError
from periop.commands.serve import load_scorers
from periop.server.form import case_fields
from tests.pipeline.support import LB, cases, in_pounds, model_of, risks, served

OLD, NEW = cases(), cases(40, seed=1)
TO_KG = {"weight": f"weight * {LB}"}
BMI = {"bmi": "weight / (height / 100) ^ 2"}
WITH_BMI = pl.col("weight") / (pl.col("height") / 100) ** 2


@pytest.fixture(scope="module")
def right(tmp_path_factory):
    """The risks of a model that never saw pounds or SQL."""
    folder, predictors = tmp_path_factory.mktemp("plain"), ["age", "weight", "bmi"]
    model = model_of(folder, OLD.with_columns(bmi=WITH_BMI), predictors=predictors)
    return periop.predict(model, NEW.with_columns(bmi=WITH_BMI))["risk"].to_list()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    keys = {"derive": TO_KG | BMI, "predictors": ["age", "weight", "bmi"]}
    return model_of(tmp_path_factory.mktemp("pounds"), in_pounds(OLD), **keys)


def typed(frame, unit):
    return frame.with_columns(pl.format(f"{{}} {unit}", "weight").alias("weight"))


@pytest.mark.parametrize(
    "frame",
    [
        in_pounds(NEW),
        NEW,
        NEW.with_columns(bmi=WITH_BMI).drop("height"),
        in_pounds(NEW).with_columns(bmi=pl.when(pl.col("age") > 50).then(WITH_BMI * LB)),
        typed(NEW, "kg"),
        typed(in_pounds(NEW), "lb"),
        NEW.rename({"weight": "Weight (kg)"}),
        in_pounds(NEW).rename({"weight": "WEIGHT", "height": "Height"}),
    ],
    ids=["raw", "in kg", "ready", "some ready", "typed kg", "typed lb", "header", "spelled"],
)
def test_raw_and_ready_made_columns_give_the_same_risks(model, right, frame):
    assert periop.predict(model, frame)["risk"].to_list() == pytest.approx(right, abs=1e-6)
    assert risks(served(model, frame)) == pytest.approx(right, abs=1e-6)


@pytest.mark.parametrize(
    ("frame", "derive"),
    [(in_pounds(NEW), TO_KG), (in_pounds(NEW), TO_KG | BMI), (NEW, {"weight": "weight"})],
)
def test_a_study_that_derives_a_column_has_it_derived_once(model, right, frame, derive):
    found = periop.predict(model, {"data": frame.head(2), "derive": derive})
    assert found["risk"].to_list() == pytest.approx(right[:2], abs=1e-6)


def test_a_value_that_could_be_either_must_be_stated(model):
    def case(weight):
        return NEW.head(1).with_columns(weight=weight)

    for score in (served, periop.predict):
        with pytest.raises(InputError, match=r"\?raw=weight.*derive: \{weight: weight\}"):
            score(model, case(110))
    assert risks(served(model, case(110), raw=["weight"])) == pytest.approx(
        risks(served(model, case(110 * LB), ready_made=["weight"]))
    )
    assert served(model, case(170), raw=["weight"])[0]["warnings"] == []
    assert "taken as raw (in lb)" in served(model, case(216))[0]["warnings"][-1]
    assert "taken as derived already" in served(model, case(55))[0]["warnings"][-1]
    with pytest.raises(InputError, match="do not show whether"):
        periop.predict(model, pl.concat([NEW.head(20), in_pounds(NEW.tail(20))]))


def test_the_page_asks_for_raw_columns_and_a_message_names_them(model):
    fields = {each["name"]: each for each in case_fields(*load_scorers([model]))}
    assert list(fields) == ["age", "weight", "height"]
    assert (fields["weight"]["unit"], fields["weight"]["form"]) == ("lb", "raw")
    with pytest.raises(InputError, match=r"no column 'bmi'.*Or give 'height' and 'weight'"):
        served(model, NEW.drop("height"))
    with pytest.raises(InputError, match="column 'height'"):
        served(model, NEW.head(1).with_columns(weight=216, height=pl.lit("tall")))


@pytest.mark.parametrize(
    ("name", "sql", "ready"),
    [
        (
            "grade",
            "case grade when 'I' then 1 when 'II' then 2 else 3 end",
            pl.col("grade").str.len_chars(),
        ),
        (
            "grade",
            "case when grade = 'I' then 'low' else 'high' end",
            pl.when(grade="I").then(pl.lit("low")).otherwise(pl.lit("high")),
        ),
        ("weight", "least(weight, 85)", pl.col("weight").clip(upper_bound=85)),
        ("weight", "weight > 85", pl.col("weight") > 85),
        ("weight", "height - 100", pl.col("height") - 100),
    ],
)
def test_other_changes_in_place(tmp_path, name, sql, ready):
    model = model_of(tmp_path, OLD, derive={name: sql}, predictors=["age", name])
    plain = model_of(
        tmp_path / "plain", OLD.with_columns(ready.alias(name)), predictors=["age", name]
    )
    made = NEW.with_columns(ready.alias(name))
    right = pytest.approx(periop.predict(plain, made)["risk"].to_list())
    for data in (NEW, made, {"data": NEW, "derive": {name: sql}}):
        assert periop.predict(model, data)["risk"].to_list() == right
    assert [risks(served(model, row))[0] for row in NEW.iter_slices(1)] == right


@pytest.mark.parametrize(
    ("change", "keys"),
    [
        (in_pounds, {"derive": TO_KG}),
        (in_pounds, {"derive": TO_KG, "units": {"weight": "lb"}}),
        (in_pounds, {}),
        (in_pounds, {"derive": {"kg": "weight / 2.2"}, "predictors": ["kg"]}),
        (
            lambda frame: in_pounds(frame).with_columns(pl.col("height") / 2.54),
            {"derive": {"bmi": "703 * weight / height ^ 2"}, "predictors": ["bmi"]},
        ),
        (
            lambda frame: frame.with_columns(pl.col("height") / 100),
            {"derive": {"bmi": "weight / height ^ 2"}, "predictors": ["bmi"]},
        ),
        (lambda frame: frame, {"derive": {"height": "height / 100"}, "predictors": ["height"]}),
    ],
)
def test_kilograms_and_centimetres_from_fhir_become_what_the_file_had(tmp_path, change, keys):
    model = model_of(tmp_path, change(OLD), **keys)
    (scorer,) = load_scorers([model])
    right = periop.predict(model, {"data": change(NEW), "derive": keys.get("derive", {})})
    found = risks(scorer.score({"cases": NEW}, from_messages=True))
    assert found == pytest.approx(right["risk"].to_list(), abs=1e-6)


def test_a_column_made_from_raw_values_is_not_made_from_changed_ones(tmp_path):
    derive = {"heavy": "weight > 200"} | TO_KG
    model = model_of(tmp_path, in_pounds(OLD), derive=derive, predictors=["heavy", "weight"])
    with pytest.raises(InputError, match="all the derived columns ready-made, or none"):
        periop.predict(model, NEW)


def saved_text(folder):
    return "".join(path.read_text() for path in folder.rglob("*.json"))


def test_the_model_keeps_no_sql_about_one_patient_or_an_outcome(tmp_path):
    where = [
        "patient_id not in ('700123', '9912345')",
        "nhs <> 4000017",
        "procedure <> 'face transplant'",
        "procedure not like '%transpl%'",
        "stay < 77",
        "age >= 18 -- and not Mrs Example",
    ]
    derive = {
        "stay": "days + 0.125",
        "unused": "age * 31337",
        "major": "procedure in ('hip', 'face transplant')",
        "centered": "weight - avg(weight) over ()",
        "joint": "case when procedure like 'kn%' and age > 50 then 'knee' else 'other' end",
    }
    predictors = ["major", "centered", "joint"]
    model = model_of(tmp_path, OLD, cohort={"where": where}, derive=derive, predictors=predictors)
    text = saved_text(tmp_path)
    for private in (
        "700123",
        "9912345",
        "4000017",
        "transpl",
        "Example",
        "days +",
        "31337",
        "avg(",
    ):
        assert private not in text
    assert list(model.manifest.cohort.values()) == ["age >= 18"]
    with pytest.raises(InputError, match=r"no column 'major'.*Also absent: centered.$"):
        periop.predict(model, NEW)
    ready = NEW.with_columns(major=True, centered=0.0)
    assert periop.predict(model, ready)["risk"].n_unique() == 2


def test_a_change_in_place_that_could_not_be_kept_is_never_skipped(tmp_path):
    derive = {"weight": "case when patient_id = '700123' then 80 else weight / 2.2 end"}
    model = model_of(tmp_path, in_pounds(OLD), derive=derive)
    with pytest.raises(InputError, match="keeps no SQL"):
        served(model, in_pounds(NEW))
    assert len(served(model, NEW)) == NEW.height and "700123" not in saved_text(tmp_path)
