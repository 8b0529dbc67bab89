from datetime import date

import polars as pl
import pytest

import periop
from periop.dataset.coverage import gaps
from periop.evaluation.sample_size import development_size
from periop.extract.sharding.shards import Shard
from tests.outcomes.hospital import at, case, creatinine

JANUARY = -24 * 60  # more than 30 days from the others, which are in March


def hospital():
    """60 cases in March at two sites; 30 in January, whose labs are lost. Every fifth has AKI."""
    cases, labs = [], []
    for number in range(90):
        who, shift = {"patient_id": f"p{number}"}, JANUARY * (number >= 60)
        times = {"start": at(shift - 3), "end": at(shift), "admitted": at(shift - 30)}
        age = None if number < 9 else 40 + number % 7
        cases.append(case(case_id=f"c{number}", site="ab"[number % 2], age=age, **who, **times))
        if not shift:
            labs += [row | who for row in creatinine((-24, 1), (24, 1 + (number % 5 == 0)))]
    cases[-1]["end"] = at(-9000)
    labs += [labs[0], labs[0] | {"test": "[red]Mystery\x1b[2J"}, labs[0] | {"patient_id": "nobody"}]
    labs.append(labs[0] | {"value": 500.0, "time": at(-48)})
    return {"cases": pl.DataFrame(cases), "labs": pl.DataFrame(labs)}


def study(data, **keys):
    outcomes = {"aki": {"kind": "aki"}}
    return {"data": data, "outcomes": outcomes, "predictors": ["age"], "features": [], **keys}


@pytest.fixture(scope="module")
def checked():
    return periop.check(study(hospital()))


def test_rows_that_are_wrong_are_counted_by_reason(checked):
    assert checked.quality.rows_read == {"cases": 90, "labs": 124}
    assert set(checked.quality.frame().select("issue", "rows").rows()) >= {
        ("exact duplicate", 1),
        ("not in cases or patients", 1),
        ("outside the plausible range", 1),
        ("before start", 1),
    }
    assert list(checked.quality.unmapped["labs"].values()) == [1]
    assert checked.missing.filter(column="age").rows() == [("cases", "age", 9, 90)]


def test_a_lost_month_shows_in_coverage(checked):
    assert checked.coverage.filter(month=date(2021, 3, 1))["covered"].to_list() == [30, 30]
    assert gaps(checked.coverage).select("month", "site", "covered").rows() == [
        (date(2021, 1, 1), "a", 0),
        (date(2021, 1, 1), "b", 0),
    ]


def test_events_and_sample_size(checked):
    [row] = checked.outcomes.to_dicts()
    assert (row["known"], row["events"], row["unknown"]) == (60, 12, 30)
    assert row["needed_to_develop"] == development_size(1, 0.2).needed
    assert checked.unknowns == {"aki": {"no baseline creatinine": 29, "no start or end time": 1}}
    assert checked.problems == []


def test_the_rows_are_cleaned_once(monkeypatch):
    loads, load = [], Shard.load
    monkeypatch.setattr(Shard, "load", lambda shard: loads.append(shard) or load(shard))
    periop.check(study(hospital()))
    assert len(loads) == 1


def test_it_reads_as_plain_text(checked):
    text = str(checked)
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 100
    for words in ("2021-01", "no baseline creatinine", "KDIGO", "too few", "20.0%"):
        assert words in text


def test_what_would_stop_a_run_comes_with_the_rest():
    data = hospital()
    data["labs"] = data["labs"].with_columns(pl.col("value") * 80).drop("unit")
    result = periop.check(study(data))
    assert "outside the plausible range" in str(result)
    with pytest.raises(periop.InputError, match="creatinine"):
        result.raise_problems()


def test_a_leak_and_an_outcome_without_events_are_problems():
    died = [number % 10 == 0 for number in range(400)]
    cases = pl.DataFrame({"died": died, "days": [3 if each else None for each in died], "never": 0})
    outcomes = {"death": {"column": "died"}, "never": {"column": "never"}}
    none, leak = periop.check(
        {"data": cases, "outcomes": outcomes, "predictors": ["days"]}
    ).problems
    assert "outcomes.never: 0 of 400" in str(none)
    assert "'days'" in str(leak)


def test_labs_alone():
    patients = pl.DataFrame({"patient_id": ["p0"], "died": ["2021-03-06"]})
    data = {"labs": hospital()["labs"], "patients": patients}
    outcomes = {"death": {"kind": "death", "within": "7d"}}
    result = periop.check(
        {
            "data": data,
            "predict_at": "lab_day",
            "outcomes": outcomes,
            "followed_until": "2022-01-01",
        }
    )
    assert result.coverage.filter(table="patients").select("cases", "covered").rows() == [(61, 1)]
    assert result.outcomes["events"].to_list() == [3]
