from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from periop import InputError
from periop.core.options import format_duration, parse_duration
from periop.study.loading import load_study

LEAST = "data: extract\noutcomes: {icu: {column: icu}}\n"


def study_from(tmp_path, text):
    (tmp_path / "study.yaml").write_text(text, encoding="utf-8")
    return load_study(tmp_path / "study.yaml")


def test_defaults_and_paths(tmp_path):
    study = study_from(tmp_path, "\ufeff" + LEAST + "predictors:\n# - age\n")
    assert study.data == tmp_path / "extract"
    assert [model.name for model in study.models] == ["default", "logistic"]
    assert (str(study.predict_at), study.predictors, study.seed) == ("end", [], 0)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("predictor: [age]", "unknown key 'predictor'. Did you mean 'predictors'"),
        ("validation: {fold: 3}", "validation: unknown key 'fold'. Did you mean 'folds'"),
        ("validation: {folds: 3, test_fraction: 0.3}", "give one of folds and test_fraction"),
        ("validation: {test_fraction: 30}", "less than 1"),
        ("models: [logistik]", "Did you mean 'logistic'"),
        ("models: [logistic, logistic]", "'logistic' is there twice"),
        ("recipe: transformr", "Did you mean 'transformer'"),
        ("thresholds: [sensitivity]", "write {sensitivity: 0.8}"),
        ("predict_at: noon", "not a moment"),
        ("data: elsewhere", "line 3: 'data' is given twice"),
        ("predictors: [@age]", "line 3: not valid YAML"),
        ("validation: {test_after: 2021-13-45}", "not valid YAML"),
        ("seed: " + "[" * 5000, "nested more than"),
        ("trusted: &loop [*loop]", "nested more than"),
    ],
    ids=lambda text: text[:30],
)
def test_a_wrong_study_is_refused_with_the_fix(tmp_path, more, message):
    with pytest.raises(InputError) as refusal:
        study_from(tmp_path, LEAST + more)
    assert message in str(refusal.value)


def test_a_studys_keys_replace_its_recipes(tmp_path):
    recipe = study_from(tmp_path, "data: extract\nrecipe: multitask")
    changed = study_from(tmp_path, "data: extract\nrecipe: multitask\nmodels: [default]")
    assert [model.name for model in changed.models] == ["default"]
    assert changed.outcomes == recipe.outcomes


@pytest.mark.parametrize(
    ("text", "hours"),
    [("48h", 48), ("30d", 720), ("2 Weeks", 336), ("90 mins", 1.5), ("1.5 hrs", 1.5)],
)
def test_durations(text, hours):
    assert parse_duration(text) == timedelta(hours=hours)


@pytest.mark.parametrize("text", ["30", "6m", "5ms", "-1d", "1e9d", "99999999999999y", "", "3ds"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(text)


@given(st.text("0123456789. dhminswy-e", max_size=8))
def test_any_text_is_a_duration_that_reads_back_or_is_refused(text):
    try:
        duration = parse_duration(text)
    except InputError:
        return
    assert parse_duration(format_duration(duration)) == duration
