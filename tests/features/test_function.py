from datetime import datetime, timedelta

import polars as pl
import pytest

import periop
from periop.core.errors import InputError
from periop.features.registry import parse_feature

END = datetime(2024, 3, 1, 12)


def at(*hours):
    return [END + timedelta(hours=each) for each in hours]


DATA = {
    "cases": pl.DataFrame(
        {
            "case_id": ["a", "b"], "patient_id": ["p", "q"], "start": at(-2, -2), "end": at(0, 0),
            "discharged": at(50, 50), "age": [50, 70], "icu": [1, 0], "days_in_icu": [3, 0],
        }
    ),
    "labs": pl.DataFrame(
        {
            "patient_id": "p", "test": "sodium", "value": [131, 132, 133, 134],
            "time": at(-5, -4, -1, 1), "reported": at(0, -3, 0.5, 2),
        }
    ),
    "vitals": pl.DataFrame(
        {"case_id": "a", "signal": "heart_rate", "value": [61, 62, 63], "time": at(-1, 0, 0.1)}
    ),
    "drugs": pl.DataFrame(
        {
            "case_id": "a", "drug": "propofol", "dose": [100, 200], "unit": "mg/h",
            "time": at(-1, 1), "stop": at(0.5, 2),
        }
    ),
    "events": pl.DataFrame(
        {"patient_id": "p", "event": ["intubation", "extubation"], "time": at(-2, 1)}
    ),
    "diagnoses": pl.DataFrame({"patient_id": "p", "code": ["I10", "N17.9"], "time": at(-9000, 30)}),
}  # fmt: skip


def table(*features, **more):
    study = {"data": DATA, "outcomes": {"icu": {"column": "icu"}}, "predictors": ["age"]}
    return periop.table(study | {"features": list(features)} | more)


def test_it_is_given_only_what_was_known():
    seen = {}

    def spy(case, labs, vitals, drugs, events, diagnoses):
        seen[case["age"]] = case, labs, vitals, drugs, events, diagnoses

    table(spy)
    case, labs, vitals, drugs, events, diagnoses = seen[50]
    assert case == {
        "predicted_at": END,
        "admitted": None,
        "start": at(-2)[0],
        "end": END,
        "age": 50,
    }
    assert labs.value.tolist() == [131, 132] and vitals.value.tolist() == [61, 62]
    assert len(drugs) == 1 and drugs.stop.isna().all()
    assert events.event.tolist() == ["intubation"] and diagnoses.code.tolist() == ["I10"]
    assert all(frame.empty for frame in seen[70][1:])
    table(spy, predict_at="start")
    case, labs, vitals, *_ = seen[50]
    assert case["end"] is None and labs.value.tolist() == [132] and vitals.empty


def test_numbers_dicts_and_polars():
    def sodium(labs: pl.DataFrame):
        return {"high": labs["value"].max(), "any": True} if labs.height else {}

    made = table(sodium, {"old": lambda case: case["age"] > 60})
    assert made["sodium_high", "sodium_any", "old"].rows() == [(132, 1, 0), (None, None, 1)]


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (lambda labs: 1, "give this function a name"),
        ({"labs": lambda labs: 1}, "one of periop's features"),
        ({"f": lambda rows: 1}, "cannot supply the argument 'rows'"),
        ({"f": lambda procedures: 1}, "needs the table `procedures`"),
        ({"f": lambda case: case["days_in_icu"]}, "KeyError.*only the study's `predictors`"),
        ({"f": lambda labs: labs.value.iloc[0]}, "failed for case 'b'"),
        ({"f": lambda case: "7"}, "returned text"),
        ({"f": {"function": lambda case: {"x": 1}, "returns": ["y"]}}, "under `returns`"),
        ({"f": {"function": "os.getcwd"}}, "plain Python function"),
    ],
)
def test_a_mistake_is_explained(feature, message):
    with pytest.raises(InputError, match=message):
        table(feature)


def test_the_fingerprint_follows_code_constants_and_helpers(tmp_path):
    def fingerprint(text):
        (path := tmp_path / f"{len(list(tmp_path.iterdir()))}.py").write_text(text)
        exec(compile(text, str(path), "exec"), names := {"__name__": "mine"})
        return parse_feature(names["f"]).code

    text = (
        "LOW = 65\ndef low(x): return x < LOW\ndef f(vitals): return sum(low(x) for x in vitals)\n"
    )
    assert fingerprint(text) == fingerprint("\n" + text.replace("x < LOW", "x<LOW  # mmHg"))
    for old, new in [("65", "60"), ("<", "<="), ("sum", "max")]:
        assert fingerprint(text) != fingerprint(text.replace(old, new))
