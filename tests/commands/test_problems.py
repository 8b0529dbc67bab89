"""One attempt lists every problem, and every command says what it did not use."""

import numpy as np
import polars as pl
import pytest
import yaml

import periop
from periop.commands.check_result import Check
from periop.commands.losses import note_losses
from periop.core.problems import Problem, ProblemError
from periop.dataset.building import build_analysis
from periop.extract.quality import Quality
from periop.extract.sharding import shards
from periop.review.grouping import grouped
from periop.study.loading import load_study
from tests.commands.test_check import hospital, study


def flat(rows=300):
    random = np.random.default_rng(0)
    age = random.normal(60, 10, rows).round()
    ids = [f"{n}" if n % 2 else f"x{n}" for n in random.permutation(rows)]
    died = random.random(rows) < 1 / (1 + np.exp(1 - (age - 60) / 10))
    return pl.DataFrame({"case_id": ids, "age": age, "died": died})


def keys(data, **more):
    outcomes = {"death": {"column": "died"}}
    plain = {"outcomes": outcomes, "predictors": ["age"], "models": ["logistic"]}
    return {"data": data, **plain, **more}


def said(problems):
    return "\n".join(map(str, problems))


MANY = {
    "outcomes": {
        "aki": {"kind": "aki"},
        "icu": {"column": "icu_stay"},
        "late": {"column": "late_stay"},
        "either": {"kind": "any", "of": ["aki", "icu"]},
    },
    "predictors": ["age", "frailty", "smoker"],
    "features": [{"labs": {"tests": ["unobtainium"]}}, "vitals"],
    "comparators": ["charlson"],
    "cohort": {"where": ["elective", "age > 0"]},
}
NAMED = [
    "icu_stay",
    "late_stay",
    "frailty",
    "smoker",
    "unobtainium",
    "vitals",
    "diagnoses",
    "elective",
]


def test_check_lists_every_wrong_part_once_and_does_the_rest():
    result = periop.check(study(hospital(), **MANY, subgroups=["ward"]))
    assert len(result.problems) == len(NAMED) + 1
    assert all(name in said(result.problems) for name in [*NAMED, "ward"])
    assert result.waiting == ["outcomes: either"]
    assert result.outcomes["outcome"].to_list() == ["aki"]
    assert result.all_problems[: len(result.problems)] == result.problems
    assert {each.effect for each in result.all_problems} > {"stops", "dropped"}


def test_table_stops_for_all_of_them_together():
    with pytest.raises(ProblemError) as stop:
        periop.table(study(hospital(), **MANY))
    assert all(name in str(stop.value) for name in NAMED)
    assert len(stop.value.problems) == len(NAMED)


def test_shards_repeat_no_problem(monkeypatch):
    wrong = study(hospital(), cohort={"where": "elective"}, predictors=["frailty", "smoker"])
    monkeypatch.setattr(shards, "SHARD_ROWS", 500)
    with pytest.raises(ProblemError) as stop:
        periop.table(wrong)
    assert len(stop.value.problems) == 3


def test_a_wrong_unit_is_not_followed_by_an_outcome_without_events():
    data = hospital()
    data["labs"] = data["labs"].with_columns(pl.col("value") * 80).drop("unit")
    first, second = periop.check(study(data, predictors=["frailty"])).problems
    assert (first.table, first.column) == ("labs", "creatinine")
    assert "frailty" in second.issue


def test_what_needs_an_unreadable_table_waits():
    data = hospital()
    data["labs"] = data["labs"].drop("time")
    result = periop.check(study(data, features=["labs"], predictors=["frailty"]))
    assert len(result.problems) == 2
    assert "no column 'time'" in said(result.problems)
    assert result.waiting == ["outcomes: aki", "features: labs"]


def test_unreadable_columns_have_no_follow_on_errors():
    data = hospital()
    data["cases"] = data["cases"].with_columns(end=pl.lit("soon"), age=pl.lit("old"))
    result = periop.check(study(data, predictors=["age", "frailty"], features=["labs"]))
    assert sorted(each.column for each in result.problems) == ["", "age", "end"]


def test_what_needs_a_column_that_could_not_be_derived_waits():
    wrong = {"derive": {"bmi": "mass / 3"}, "cohort": {"where": "bmi > 20"}}
    result = periop.check(study(hospital(), **wrong, predictors=["bmi", "frailty"]))
    assert len(result.problems) == 2
    assert all(name in said(result.problems) for name in ("mass", "frailty"))


def test_data_that_cannot_be_opened_is_a_problem_too(tmp_path):
    result = periop.check(keys(tmp_path / "absent.csv"), tmp_path / "review.html")
    assert "absent.csv" in said(result.problems)
    assert "absent.csv" in result.page.read_text(encoding="utf-8")


def test_the_terminal_shows_the_worst_first_with_a_line_to_paste():
    problems = [
        Problem("labs", "sodium", "a code for missing", 9, "missing", "", "missing: {sodium: [0]}"),
        Problem("labs", "ph", "a code for missing", 7, "missing", "", "missing: {ph: [-99]}"),
        Problem("labs", "comment", "not one of its columns", 1, "unread"),
        Problem("", "labs_old.csv", "not a table", 1, "unread"),
        Problem("cases", "age", "Ages are in days.", fix="Give years."),
    ]
    text = str(Check(all_problems=problems))
    places = [text.index(words) for words in ("in days", "labs_old.csv", "comment", "sodium")]
    assert places == sorted(places)
    assert "No findings" not in text
    [line] = grouped(problems)[-1].settings
    assert yaml.safe_load(line) == {"missing": {"sodium": [0], "ph": [-99]}}
    assert line in text


def test_many_losses_are_told_in_a_few_lines(capsys):
    quality = Quality()
    for number in range(40):
        quality.count("labs", f"test_{number}", "outside the plausible range", "missing", 1)
        quality.count("vitals", "time", f"reason {number}", "dropped", number + 1)
    note_losses(quality)
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 6
    assert lines[0] == "vitals.time: 40 dropped (reason 39)."
    assert "and 35 more" in lines[4]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    cases = flat().with_columns(age=pl.when(pl.int_range(300) < 30).then(-4).otherwise("age"))
    cases.write_csv(folder / "cases.csv")
    (folder / "study.yaml").write_text(yaml.safe_dump(keys("cases.csv")))
    periop.run(folder / "study.yaml", folder / "run")
    return folder


def test_each_command_says_what_it_lost_even_from_the_cache(folder, capsys):
    periop.run(folder / "study.yaml", folder / "again")
    told = capsys.readouterr().err
    assert "reusing" in told
    assert "cases.age: 30 missing" in told
    for command in (
        lambda: periop.table(folder / "study.yaml"),
        lambda: periop.predict(folder / "run", folder / "cases.csv"),
        lambda: periop.validate(folder / "run", folder / "study.yaml", folder / "external"),
    ):
        command()
        assert "cases.age: 30 missing" in capsys.readouterr().err


@pytest.mark.parametrize("shard_rows", [shards.SHARD_ROWS, 2000])
def test_rows_keep_the_order_of_the_input(folder, monkeypatch, shard_rows):
    monkeypatch.setattr(shards, "SHARD_ROWS", shard_rows)
    cases, cohort = flat(), {"where": "age > 55"}
    kept = cases.filter(pl.col("age") > 55)["case_id"]
    assert periop.table(keys(cases, cohort=cohort))["case_id"].equals(kept)
    assert periop.predict(folder / "run", keys(cases, cohort=cohort))["case_id"].equals(kept)
    assert periop.predict(folder / "run", cases)["case_id"].equals(cases["case_id"])


def test_held_out_predictions_keep_it_too_and_training_ignores_it(folder):
    held_out = pl.read_parquet(folder / "run" / "private" / "predictions.parquet")["case_id"]
    assert held_out.equals(flat()["case_id"])
    one, other = (build_analysis(load_study(keys(cases))) for cases in (flat(), flat().reverse()))
    assert one.rows.equals(other.rows)
