"""`periop.table` from Parquet files with nothing cached, beside pandas, tsfresh and MEDS-Tab."""

import multiprocessing
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

import periop
from benchmarks.measure import Result, best_seconds, data_folder
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract

ROOT = Path(__file__).parent.parent
EPOCH = np.datetime64("2021-01-01", "us")
SECOND = np.timedelta64(1, "s")
THRESHOLDS = (40, 45, 50, 55, 60, 65)
LEVELS = {"map": 78, "sbp": 120, "dbp": 58, "heart_rate": 75, "spo2": 85}
CASE_STUDY = {"outcomes": {"event": {"column": "event"}}}
DAY_STUDY = {"predict_at": "lab_day", "outcomes": {"death": {"kind": "death", "within": "7d"}}}


def write_operations(folder: Path, cases: int, signals: list[str]) -> None:
    """2,500 readings a case, five seconds apart, signals interleaved as monitors write them."""
    random, steps = np.random.default_rng(0), 2500 // len(signals)
    ids = pl.Series([f"c{i:05}" for i in range(cases)])
    start = EPOCH + np.arange(cases) * 7200 * SECOND
    end, event = start + 5 * steps * SECOND, random.random(cases) < 0.1
    pl.DataFrame({"case_id": ids, "start": start, "end": end, "event": event}).write_parquet(
        folder / "cases.parquet"
    )
    swing = 13 * np.sin(random.normal(0, 0.1, (cases, steps, 1)).cumsum(axis=1))
    values = (
        swing + [LEVELS[s] for s in signals] + random.uniform(-2, 2, (cases, steps, len(signals)))
    )
    times = start[:, None] + 5 * np.arange(steps).repeat(len(signals)) * SECOND
    pl.DataFrame(
        {
            "case_id": ids.gather(np.arange(cases).repeat(2500)),
            "time": times.ravel(),
            "signal": pl.Series(signals).gather(np.tile(np.arange(len(signals)), cases * steps)),
            "value": values.ravel().round(1),
        }
    ).write_parquet(folder / "vitals.parquet")


def pandas_vitals(folder: Path) -> pd.DataFrame:
    """Min, max, mean, SD, median and slope of each signal, and the 12 MAP exposures."""
    cases = pd.read_parquet(folder / "cases.parquet").set_index("case_id")
    rows = pd.read_parquet(folder / "vitals.parquet", read_dictionary=["case_id", "signal"])
    ends = cases["end"].reindex(rows["case_id"].cat.categories).to_numpy()
    rows["t"] = (rows["time"].to_numpy() - ends[rows["case_id"].cat.codes]) / (60 * SECOND)
    rows = rows[rows["t"] <= 0].assign(tt=lambda r: r.t * r.t, tx=lambda r: r.t * r.value)
    groups = rows.groupby(["case_id", "signal"], observed=True)
    table = groups["value"].agg(["min", "max", "mean", "std", "median"])
    means = groups[["t", "tt", "tx"]].mean()
    table["slope"] = (means.tx - means.t * table["mean"]) / (means.tt - means.t**2)
    table = table.unstack()
    table.columns = [f"{signal}_{statistic}" for statistic, signal in table.columns]
    pressure = rows.loc[rows["signal"] == "map", ["case_id", "t", "value"]]
    following = pressure.groupby("case_id", observed=True)["t"].shift(-1, fill_value=0)
    held = (following - pressure["t"]).clip(upper=10)
    exposures = {}
    for limit in THRESHOLDS:
        depth = (limit - pressure["value"]).clip(lower=0)
        exposures[f"map_minutes_below_{limit}"] = held * (depth > 0)
        exposures[f"map_area_below_{limit}"] = held * depth
    return table.join(pd.DataFrame(exposures).groupby(pressure["case_id"], observed=True).sum())


def write_laboratory(folder: Path, patients: int) -> None:
    """As in the lab paper: 3.9 days a patient, 34.5 results a day, 1,146 tests, few common."""
    random = np.random.default_rng(0)
    ids = pl.Series([f"p{i:05}" for i in range(patients)])
    pl.DataFrame({"patient_id": ids, "sex": "female"}).with_columns(
        birth_date=datetime(1960, 1, 1),
        died=pl.when(pl.int_range(pl.len()) % 50 == 0).then(datetime(2022, 6, 1)),
        followed_until=datetime(2040, 1, 1),
    ).write_parquet(folder / "patients.parquet")
    owner = np.arange(patients).repeat(random.geometric(1 / 3.87, patients))
    days = np.where(random.random(len(owner)) < 0.5, 1, random.integers(2, 60, len(owner))).cumsum()
    days -= days[np.searchsorted(owner, owner)]
    drawn = EPOCH + (days * 86400 + random.integers(6 * 3600, 18 * 3600, len(owner))) * SECOND
    panel_day, panel_test = np.nonzero(
        random.random((len(owner), 60)) < np.linspace(0.95, 0.05, 60)
    )
    rare_day = random.integers(len(owner), size=int(4.5 * len(owner)))
    rare_test = 60 + (1086 * random.random(len(rare_day)) ** 3).astype(int)
    day, test = np.append(panel_day, rare_day), np.append(panel_test, rare_test)
    pl.DataFrame(
        {
            "patient_id": ids.gather(owner[day]),
            "time": drawn[day] + (test >= 30) * 1800 * SECOND,
            "test": pl.Series([f"item{i:04}" for i in range(1146)]).gather(test),
            "value": random.lognormal(2, 0.5, len(day)).round(1),
        }
    ).sort("patient_id", "time").write_parquet(folder / "labs.parquet")


def pandas_lab_days(folder: Path) -> pd.DataFrame:
    """The label, and the latest value and change within 30 days of the 80 commonest tests."""
    labs = pd.read_parquet(folder / "labs.parquet", read_dictionary=["patient_id", "test"])
    labs = labs.sort_values(["patient_id", "time"])
    by_day = labs.groupby(["patient_id", labs["time"].dt.floor("D")], observed=True, sort=False)
    days = by_day["time"].agg(at="max", results="size").reset_index()
    labs["row"] = by_day.ngroup()
    labs = labs[labs["test"].isin(labs["test"].value_counts().index[:80])].copy()
    before = labs.groupby(["patient_id", "test"], observed=True)[["value", "time"]].shift()
    labs["change"], labs["previous"] = labs["value"] - before["value"], before["time"]
    latest = labs.drop_duplicates(["row", "test"], keep="last").set_index(["row", "test"])
    oldest = (days["at"] - pd.Timedelta(days=30)).to_numpy()[:, None]
    parts = [days]
    for name, value, time in (("last", "value", "time"), ("change", "change", "previous")):
        values, times = (
            latest[column].unstack().reindex(days.index).groupby(days["patient_id"]).ffill()
            for column in (value, time)
        )
        parts.append(values.where(times.to_numpy() >= oldest).rename(columns=f"{{}}_{name}".format))
    table = pd.concat(parts, axis=1)
    died = pd.read_parquet(folder / "patients.parquet").set_index("patient_id")["died"]
    waited = died.reindex(table["patient_id"]).to_numpy() - table["at"]
    return table.assign(death=waited.between(pd.Timedelta(0), pd.Timedelta(days=7)))


def write_physionet(folder: Path) -> None:
    source = ReadingOptions(data=data_folder() / "physionet2012", source="physionet2012")
    extract = open_extract(source)
    extract.cases.select(
        "case_id", "start", "end", "age", "sex", event="died_in_hospital"
    ).write_parquet(folder / "cases.parquet")
    shards = [shard.load()[0] for shard in extract.shards()]
    for table, key, name in (("labs", "patient_id", "test"), ("vitals", "case_id", "signal")):
        rows = pl.concat(getattr(s, table).select(key, "time", name, "value") for s in shards)
        rows.drop_nulls().cast({key: pl.String, name: pl.String}).write_parquet(
            folder / f"{table}.parquet"
        )


def beside_pandas(
    work: str, study: dict[str, Any], peer: Callable[[Path], pd.DataFrame], same: list[str]
) -> Result:
    ours, theirs = periop.table(study), peer(study["data"])
    for column in same:
        np.testing.assert_allclose(ours[column], theirs[column], atol=1e-6, err_msg=column)
    remark = f"{ours.height:,} rows; {ours.width} columns beside {theirs.shape[1]}"
    del ours, theirs
    seconds = best_seconds(lambda: periop.table(study))
    peer_seconds = best_seconds(lambda: peer(study["data"]))
    return Result(work, seconds, "pandas", peer_seconds, target="5 times as fast", remark=remark)


def peak_gigabytes(study: dict[str, Any]) -> float:
    periop.table(study)
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def vitals_results(scratch: Path, cases: int) -> list[Result]:
    results, same = [], ["map_min", "map_median", "map_minutes_below_65", "map_area_below_65"]
    for words, signals in (("MAP", ["map"]), ("five signals", list(LEVELS))):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        write_operations(folder, cases, signals)
        work = f"Table of {cases:,} cases, {2500 * cases:,} readings of {words}"
        results.append(beside_pandas(work, {"data": folder, **CASE_STUDY}, pandas_vitals, same))
    return results


def lab_day_results(scratch: Path, patients: int) -> list[Result]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    write_laboratory(folder, patients)
    results = pl.scan_parquet(folder / "labs.parquet").select(pl.len()).collect().item()
    work = f"Lab-day table of {results:,} results, {patients:,} patients"
    study = {"data": folder, **DAY_STUDY}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        peak = fresh.submit(peak_gigabytes, study).result()
    return [
        beside_pandas(work, study, pandas_lab_days, ["item0000_last", "item0029_change"]),
        Result(f"{work}: peak memory", peak, unit="GB", target="under 2 GB"),
    ]


def physionet_results(scratch: Path) -> list[Result]:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    write_physionet(folder)
    seconds = best_seconds(lambda: periop.table({"data": folder, **CASE_STUDY}))
    script = [ROOT / ".venv-tables/bin/python", ROOT / "benchmarks/table_peers.py"]
    return [
        Result(
            "Lab and vital summaries of PhysioNet 2012, sets a and b",
            seconds,
            name,
            float(subprocess.check_output([*script, peer, folder])),
            target="10 times as fast",
            remark=remark,
        )
        for peer, name, remark in (
            ("tsfresh", "tsfresh, minimal set", "the better of one process and two"),
            (
                "meds-tab",
                "MEDS-Tab",
                "two commands, start-up included; its matrices come out empty",
            ),
        )
    ]


def measure() -> list[Result]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        return [
            *vitals_results(scratch, 4000),
            *lab_day_results(scratch, 87_000),
            *physionet_results(scratch),
        ]
