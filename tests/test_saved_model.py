"""A model saved in any format must open, and give the same risks, in every later version."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import periop

SAMPLES = sorted((Path(__file__).parent / "fixtures").glob("model_v*"))


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_saved_model_gives_the_risks_that_it_gave(sample):
    expected = pl.read_csv(sample / "expected.csv")
    records = {
        file.stem: pl.read_csv(file, infer_schema=False) for file in sample.glob("records/*.csv")
    }
    risks = periop.predict(sample / "model", records, explain=True)
    assert_frame_equal(risks.select(expected.columns), expected, rel_tol=0, abs_tol=1e-6)
