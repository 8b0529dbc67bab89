"""A model saved in the first format must open, and give the same risks, in every later version."""

from pathlib import Path

import polars as pl
from polars.testing import assert_frame_equal

import periop

FIRST = Path(__file__).parent / "fixtures" / "model_v1"


def test_a_model_of_the_first_format_gives_the_risks_that_it_gave():
    expected = pl.read_csv(FIRST / "expected.csv")
    records = {
        file.stem: pl.read_csv(file, infer_schema=False) for file in FIRST.glob("records/*.csv")
    }
    risks = periop.predict(FIRST / "model", records, explain=True)
    assert_frame_equal(risks.select(expected.columns), expected, rel_tol=0, abs_tol=1e-6)
