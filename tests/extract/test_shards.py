import gc
import pickle
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from periop.extract.cleaning import kernels
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from periop.extract.sharding import shards, storage, survey
from tests.extract.support import issues, read_all

CASES = 60


@pytest.fixture(scope="module")
def frames():
    random = np.random.default_rng(0)

    def readings(key, owners, column, names, rows):
        minutes = random.integers(0, 20, rows).tolist()
        return pl.DataFrame({
            key: random.integers(0, owners, rows),
            "time": [datetime(2021, 3, 4) + timedelta(minutes=minute) for minute in minutes],
            column: random.choice(names, rows),
            "value": random.integers(-1, 3, rows).astype(float),
        }).sort(pl.all())  # fmt: skip

    return {
        "cases": pl.DataFrame(
            {"case_id": range(CASES), "patient_id": [n % 55 for n in range(CASES)]}
        ),
        "vitals": readings("case_id", CASES + 2, "signal", ["MAP", "map", "cvp"], 4000),
        "labs": readings("patient_id", 58, "test", ["be", "zinc", "Zinc"], 1500),
    }


def write(frames, folder, shuffled):
    for table, frame in frames.items():
        frame = frame.sample(fraction=1, shuffle=True, seed=1) if shuffled else frame
        (folder / table).mkdir()
        for number, part in enumerate(frame.iter_slices(1500)):
            part.write_parquet(folder / table / f"{number}.parquet", row_group_size=100)
    return folder


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 2000)


@pytest.mark.parametrize(("shuffled", "memory"), [(False, 10**6), (True, 10**6), (True, 1000)])
def test_any_order_and_any_split_give_the_plain_answer(
    frames, tmp_path, monkeypatch, small_shards, shuffled, memory
):
    for module in (storage, survey):
        monkeypatch.setattr(module, "MEMORY_ROWS", memory)
    tables, quality = read_all(write(frames, tmp_path, shuffled))

    vitals = frames["vitals"].filter(pl.col("case_id") < CASES)
    plain = vitals.with_columns(pl.col("case_id").cast(str), pl.col("signal").str.to_lowercase())
    plain = plain.unique().sort("case_id", "signal", "time", "value")
    assert_frame_equal(tables["vitals"], plain)
    assert quality.rows_read == {table: len(frame) for table, frame in frames.items()}
    assert issues(quality)["vitals", "", "exact duplicate"] == len(vitals) - len(plain)
    assert issues(quality)["vitals", "case_id", "not in cases"] == 4000 - len(vitals)

    names = open_extract(ReadingOptions(data=tmp_path)).names("labs")
    zinc = frames["labs"].filter(pl.col("test") != "be")
    assert names["zinc"] == zinc["patient_id"].n_unique()
    assert tables["labs"]["test"].eq("zinc").sum() == len(zinc.drop("test").unique())
    monkeypatch.undo()
    whole, whole_quality = read_all(frames)
    assert_frame_equal(tables["labs"], whole["labs"])
    assert quality == whole_quality


def test_sorted_parquet_is_read_in_place_and_about_once(frames, tmp_path, small_shards):
    parts = open_extract(ReadingOptions(data=write(frames, tmp_path, False))).shards()
    groups = [group for shard in parts for group in shard.parts["vitals"][0]]
    assert len(parts) == 4
    assert all(group.path.parent == tmp_path / "vitals" for group in groups)
    assert sum(map(len, groups)) < 1.2 * len(frames["vitals"])
    patients = pl.concat(shard.patient_ids for shard in parts)
    assert patients.is_unique().all() and len(patients) == 58


def test_regrouped_rows_reach_a_worker_and_are_cleared(frames, tmp_path, monkeypatch, small_shards):
    monkeypatch.setattr(storage, "MEMORY_ROWS", 1000)
    (cache := tmp_path / ".cache").mkdir()
    parts = open_extract(ReadingOptions(data=write(frames, tmp_path, True)), cache=cache).shards()
    sent = pickle.loads(pickle.dumps(parts[1]))
    assert_frame_equal(sent.load()[0].vitals, parts[1].load()[0].vitals)
    del sent
    gc.collect()
    [scratch] = filter(Path.is_dir, cache.iterdir())
    assert scratch.stat().st_mode & 0o777 == 0o700
    del parts
    gc.collect()
    assert {path.suffix for path in cache.iterdir()} <= {".lock"}


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(-9, 9), st.integers(0, 3), st.booleans()),
        max_size=200,
    )
)
def test_the_sort_agrees_with_python(rows):
    groups, first, second, keep = np.array(rows, np.int64).reshape(-1, 4).T.copy()
    order = kernels.sorted_distinct(groups, 3, (first, second), keep.astype(bool))
    assert [rows[row][:3] for row in order] == sorted({row[:3] for row in rows if row[3]})
