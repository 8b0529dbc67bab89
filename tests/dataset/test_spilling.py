"""The command line writes, a stretch at a time, the table that Python returns."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import periop
from periop.commands.table import stream_table
from periop.dataset import spilling
from periop.extract.sharding import shards
from tests.cohorts import flat_cohort, flat_study


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    extract = periop.simulate(120, tmp_path_factory.mktemp("spilling") / "extract")
    tables = {
        name: pl.read_parquet(extract / name) for name in ("cases", "patients", "labs", "vitals")
    }
    # Reversed identifiers interleave the shards' rows in the table's order.
    for name in ("cases", "vitals"):
        tables[name] = tables[name].with_columns(pl.col("case_id").cast(pl.String).str.reverse())
    death = {"data": tables, "outcomes": {"death": {"kind": "death"}}}
    return {
        "cases": death | {"predictors": ["age", "sex"], "cohort": {"where": "age > 50"}},
        "lab days": death | {"recipe": "lab-day"},
        "numbered rows": flat_study(flat_cohort(1500).drop("case_id")),
    }


@pytest.mark.parametrize(
    ("kind", "name"),
    [("cases", "table.parquet"), ("lab days", "table.csv"), ("numbered rows", "table.parquet")],
)
def test_a_streamed_file_holds_the_whole_table(studies, kind, name, tmp_path, monkeypatch):
    whole = periop.table(studies[kind], tmp_path / "whole" / name)
    monkeypatch.setattr(shards, "SHARD_ROWS", 15_000)
    monkeypatch.setattr(spilling, "PART_CELLS", whole.height * whole.width // 3)
    streamed = tmp_path / "streamed" / name
    assert stream_table(studies[kind], streamed) == whole.shape
    assert list(streamed.parent.iterdir()) == [streamed]
    assert streamed.stat().st_mode & 0o077 == 0
    if name.endswith(".csv"):
        assert streamed.read_text() == (tmp_path / "whole" / name).read_text()
    else:
        assert_frame_equal(pl.read_parquet(streamed), whole, check_exact=True)
