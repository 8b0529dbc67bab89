from datetime import datetime

import polars as pl
import pytest

from periop.commands.simulate import simulate
from periop.core.errors import InputError
from periop.extract.records import TABLES
from periop.simulator import writing


def contents(folder):
    return {
        path.relative_to(folder): pl.read_parquet(path).rows() for path in folder.rglob("*.parquet")
    }


def test_every_table_is_filled_and_marked_synthetic(hospital):
    assert "SYNTHETIC" in (hospital / "SYNTHETIC.txt").read_text()
    tables = {name: pl.read_parquet(hospital / name) for name in TABLES}
    cases, patients = tables["cases"], tables["patients"]
    assert len(cases) == cases["case_id"].n_unique() == 6000
    assert patients["patient_id"].is_unique().all()
    assert cases["patient_id"].n_unique() < 5600
    assert 270 < len(tables["vitals"]) / len(cases) < 330
    for frame in tables.values():
        owners, key = (cases, "case_id") if "case_id" in frame else (patients, "patient_id")
        assert len(frame) and frame.join(owners, on=key, how="anti").is_empty()
        assert frame[key].is_sorted()


def test_the_data_is_as_untidy_as_a_hospitals(hospital):
    labs, vitals = pl.read_parquet(hospital / "labs"), pl.read_parquet(hospital / "vitals")
    assert set(labs.filter(test="creatinine")["unit"]) == {"mg/dL", "µmol/L"}
    assert {"hemolyzed", "<1.0"} < set(labs["value"].unique())
    assert {"2160-0", "local_assay_01"} < set(labs["test"].unique())
    assert (labs["reported"] > labs["time"]).all()
    assert {-66, 264} < set(vitals.filter(signal="map")["value"].unique())
    assert {"3", "3E", "III", "IIIE"} < set(pl.read_parquet(hospital / "cases")["asa"])


def test_bypass_is_cold_and_pulseless(hospital):
    events = pl.read_parquet(hospital / "events")
    clamps = events.filter(event="clamp_off").select("patient_id", clamp_off="time")
    clamps = clamps.join(
        events.filter(event="clamp_on").select("patient_id", clamp_on="time"), on="patient_id"
    )
    clamped = (
        pl.read_parquet(hospital / "vitals")
        .join(pl.read_parquet(hospital / "cases").join(clamps, on="patient_id"), on="case_id")
        .filter(pl.col("time").is_between("clamp_on", "clamp_off", closed="none"))
        .pivot("signal", index=["case_id", "time"], values="value")
    )
    assert (clamped["sbp"] - clamped["dbp"]).max() <= 3
    assert clamped["heart_rate"].max() == 0
    assert clamped["temperature"].median() < 32 and clamped["temperature"].min() < 24


def test_the_seed_alone_decides_the_data(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "BATCH_CASES", 10)
    made = []
    for name, seed, workers in (("a", 3, 1), ("b", 3, 3), ("c", 4, 1)):
        monkeypatch.setattr("periop.core.parallel.threads", lambda workers=workers: workers)
        made.append(contents(simulate(25, tmp_path / name, seed=seed)))
    assert made[0] == made[1] != made[2]


@pytest.mark.parametrize(
    "population", ["hospital", "adults", "gynecology", "children", "laboratory"]
)
def test_a_last_batch_of_one_has_the_same_columns(tmp_path, monkeypatch, population):
    monkeypatch.setattr(writing, "BATCH_CASES", 40)
    folder = simulate(41, tmp_path / "out", population=population)
    for first in folder.rglob("part-00000.parquet"):
        assert pl.read_parquet_schema(first) == pl.read_parquet_schema(
            first.with_stem("part-00001")
        )
    assert (
        len(pl.read_parquet(folder / ("patients" if population == "laboratory" else "cases"))) == 41
    )


def test_drift_and_unit_change_begin_on_their_dates(tmp_path):
    folder = simulate(
        2000,
        tmp_path / "out",
        population="adults",
        drift_from="2022-01-01",
        unit_change_from="2023-01-01",
    )
    labs = pl.read_parquet(folder / "labs")
    glucose = labs.filter(test="glucose", unit="mg/dL")
    values, changed = glucose["value"].cast(float), glucose["time"] >= datetime(2023, 1, 1)
    assert values.filter(changed).median() < 8 and values.filter(~changed).min() > 20
    assert labs.filter(test="ldh")["time"].max() < datetime(2022, 1, 1)
    assert labs.filter(test="new_assay")["time"].min() >= datetime(2022, 1, 1)
    risk = pl.read_parquet(folder / "truth/cases")["aki_risk"]
    drifted = pl.read_parquet(folder / "cases")["start"] >= datetime(2022, 1, 1)
    assert risk.filter(drifted).mean() > 1.7 * risk.filter(~drifted).mean()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cases": 0}, "cases"),
        ({"cases": 10**9}, "50000000"),
        ({"seed": -1}, "seed"),
        ({"population": "kids"}, "children"),
        ({"drift_from": "2031-01-01"}, "2020-01-01 to 2023-12-31"),
        ({"unit_change_from": "soon"}, "unit_change_from"),
    ],
)
def test_bad_settings_write_nothing(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"cases": 5, "output": tmp_path / "out", **settings})
    assert not list(tmp_path.iterdir())


def test_an_extract_is_replaced_only_when_asked(tmp_path):
    folder = simulate(5, tmp_path / "out")
    with pytest.raises(InputError, match="overwrite"):
        simulate(7, folder)
    assert len(pl.read_parquet(simulate(7, folder, overwrite=True) / "cases")) == 7
