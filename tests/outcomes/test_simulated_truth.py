"""The simulator writes its labels from what it made happen, without reading the extract."""

import polars as pl

from periop.commands.simulate import simulate
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from tests.outcomes.hospital import labels_of

CLASSES = ["lung", "cardiac", "rhythm", "infectious", "other"]
OUTCOMES = {
    "aki": {"kind": "aki"},
    "reintubation": {"kind": "reintubation"},
    "death": {"kind": "death"},
    "death30": {"kind": "death", "within": "30d"},
    "complication": {"kind": "coded", "codes": CLASSES},
    **{name: {"kind": "coded"} for name in ("pulmonary", "renal_failure", *CLASSES)},
}


def test_derived_labels_equal_the_truth(tmp_path):
    folder = simulate(3000, tmp_path / "extract", seed=5)
    extract = open_extract(ReadingOptions(data=folder), tables={"labs", "events", "diagnoses"})
    labels = labels_of(extract, OUTCOMES)
    truth = pl.read_parquet(folder / "truth" / "cases").sort("case_id")
    assert labels["aki"]["stage"].to_list() == truth["aki_stage"].to_list()
    for name, derived in labels.items():
        assert derived["label"].sum() > 0, name
        assert derived["label"].to_list() == truth[name].to_list(), name
