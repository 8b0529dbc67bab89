"""When the event happened and how long the patient was watched. Times are hours after the end."""

import polars as pl
import pytest

from periop.commands.simulate import simulate
from periop.core.errors import InputError
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from periop.task.outcomes.base import Outcome
from periop.task.outcomes.window import fixed_window
from tests.outcomes.hospital import at, case, creatinine, events, extract_of, labeled, labels_of

AKI, DEATH30 = {"kind": "aki"}, {"kind": "death", "within": "30d"}


def hours(labels):
    """The label, then event_at, watched_until and died_at."""
    [(label, *times)] = labels.select("label", "event_at", "watched_until", "died_at").rows()
    return label, *(time and round((time - at(0)).total_seconds() / 3600, 3) for time in times)


def patient(died=None, until=2000):
    text = died if isinstance(died, str) else died and str(at(died))
    return [{"patient_id": "p", "died": text, "followed_until": at(until)}]


@pytest.mark.parametrize(
    ("person", "expected"),
    [
        (patient(), (0, None, 720, None)),
        (patient(100), (1, 100, 720, None)),
        (patient(720), (1, 720, 720, None)),
        (patient(721), (0, None, 720, None)),
        (patient("2021-03-06"), (1, 34, 720, None)),  # from the start of its day
        (patient("2021-03-04"), (1, 0, 720, None)),  # but never before the moment
        (patient(until=200), (None, None, 200, None)),
        (patient(100, until=200), (None, 100, 200, None)),
        (patient(-5), (None, None, None, None)),
        (patient(until=-5), (None, None, None, None)),
    ],
)
def test_death_within_30_days(person, expected):
    assert hours(labeled(DEATH30, patients=person)) == expected


@pytest.mark.parametrize(
    ("changes", "died", "expected"),
    [
        ({"died_in_hospital": False}, None, (0, None, 240, None)),
        ({"died_in_hospital": False}, 300, (0, None, 240, None)),
        ({"died_in_hospital": True}, 230, (1, 230, 240, None)),
        ({"died_in_hospital": True}, None, (1, 240, 240, None)),
    ],
)
def test_death_in_hospital(changes, died, expected):
    labels = labeled({"kind": "death"}, cases=[case(**changes)], patients=patient(died))
    assert hours(labels) == expected


@pytest.mark.parametrize(
    ("later", "stage", "person", "expected"),
    [
        ([(10, 1.0), (30, 1.4), (60, 2.2)], 1, patient(), (1, 30, 168, None)),
        ([(10, 1.0), (30, 1.4), (60, 2.2)], 2, patient(), (1, 60, 168, None)),
        ([(10, 1.0), (200, 3.0)], 1, patient(), (0, None, 168, None)),
        ([(10, 1.0)], 1, patient(50), (0, None, 168, 50)),
        ([], 1, patient(50), (None, None, 168, 50)),
        ([], 1, patient(), (None, None, None, None)),
        ([(30, 1.4)], 1, patient(until=40), (None, 30, 40, None)),
        ([(10, 1.0), (45, 1.4)], 1, patient(until=40), (None, None, 40, None)),
    ],
)
def test_aki(later, stage, person, expected):
    labs = creatinine((-20, 1.0), *later)
    assert hours(labeled(AKI | {"minimum_stage": stage}, labs=labs, patients=person)) == expected


def test_someone_not_at_risk_was_not_watched_though_follow_up_is_the_first_reason():
    tables = {"labs": creatinine((-20, 1.0), (30, 1.4)), "events": events((-40, "dialysis"))}
    labels = labeled(AKI, patients=patient(until=40), **tables)
    assert labels["unknown_reason"].item() == "window runs past the end of follow-up"
    assert hours(labels) == (None, None, None, None)


@pytest.mark.parametrize(
    ("within", "expected"),
    [(None, (1, 30, 240, None)), ("48h", (1, 30, 50, None)), ("24h", (0, None, 26, None))],
)
def test_reintubation(within, expected):
    airway = events((-2.9, "intubation"), (2, "extubation"), (30, "intubation"))
    assert hours(labeled({"kind": "reintubation", "within": within}, events=airway)) == expected


def test_a_coded_complication_has_no_time():
    codes = [{"patient_id": "p", "encounter_id": "e1", "code": "J18.9", "poa": "N"}]
    labels = labeled({"kind": "coded", "codes": "pulmonary"}, diagnoses=codes)
    assert hours(labels) == (1, None, 240, None)


@pytest.mark.parametrize(
    ("icu", "until", "expected"),
    [
        (1, 2000, (1, None, 72, None)),
        (0, 2000, (0, None, 72, None)),
        (0, 40, (None, None, 40, None)),
        (1, 40, (None, None, None, None)),  # it must not pass for 40 hours without the event
    ],
)
def test_a_recorded_outcome_has_no_time(icu, until, expected):
    tables = {"cases": [case(icu=icu)], "patients": patient(until=until)}
    assert hours(labeled({"column": "icu", "within": "72h"}, **tables)) == expected


@pytest.mark.parametrize(
    ("of", "later", "person", "expected"),
    [
        ("death", [(30, 1.4)], patient(100), (1, 30, 720, 100)),
        ("death", [], patient(100), (1, 100, 720, 100)),
        ("death", [(30, 1.0)], patient(), (0, None, 720, None)),
        ("death", [(30, 1.4)], patient(until=200), (None, 30, 200, None)),
        ("death", [], patient(), (None, None, None, None)),
        ("icu", [(30, 1.4)], patient(), (1, None, 240, None)),  # either may have come first
    ],
)
def test_a_composite_takes_its_first_event(of, later, person, expected):
    labs = creatinine((-20, 1.0), *later)
    outcomes = {"aki": AKI, "death": DEATH30, "icu": {"column": "icu"}}
    outcomes["any"] = {"kind": "any", "of": ["aki", of]}
    extract = extract_of(cases=[case(icu=1)], labs=labs, patients=person)
    assert hours(labels_of(extract, outcomes)["any"]) == expected


def test_a_shorter_window_follows_from_the_times_of_a_longer_one(tmp_path):
    folder = simulate(2000, tmp_path / "extract", seed=5)
    extract = open_extract(ReadingOptions(data=folder), tables={"labs", "events"})
    kinds = {
        "aki": AKI,
        "death": {"kind": "death"},
        "tube": {"kind": "reintubation", "counted_from": "end"},
    }

    def within(length):
        outcomes = {name: each | {"within": length} for name, each in kinds.items()}
        return labels_of(extract, outcomes | {"any": {"kind": "any", "of": ["aki", "death"]}})

    long, short = within("30d"), within("3d")
    for name, direct in short.items():
        frame = long[name].with_columns(
            closes=direct["matures_at"], dead_from="died_at", predicted_at=None
        )
        closes, watched = pl.col("closes"), pl.col("watched_until")
        derived = fixed_window(
            frame,
            closes,
            [("not watched", (watched < closes).fill_null(True))],
            event_at=pl.col("event_at"),
            died_first=pl.col("died_at") <= closes,
            watched_until=pl.min_horizontal(watched, closes),
        )
        # With no creatinine or no extubation in the first days, only the longer window is known.
        known, columns = direct["label"].is_not_null(), ["label", "event_at", "died_first"]
        assert 0 < direct["label"].sum() < long[name]["label"].sum(), name
        assert derived.filter(known)[columns].equals(direct.filter(known)[columns]), name


class Given(Outcome):
    values: list

    def definition(self):
        return "As given."

    def label(self, rows, records):
        return pl.DataFrame({"label": self.values})


def test_an_outcome_need_give_only_its_label():
    assert hours(labeled(Given(values=[True]))) == (1, None, None, None)


@pytest.mark.parametrize(
    ("values", "message"),
    [([2], "must be 1, 0"), ([0.5], "must be 1, 0"), (["1"], "must be 1, 0"), ([1, 0], "each row")],
)
def test_a_label_that_is_no_yes_or_no_stops_the_job(values, message):
    with pytest.raises(InputError, match=f"outcomes.y: .*{message}"):
        labeled(Given(values=values))
