"""The results that `run` and `validate` write."""

import platform
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

import periop
from periop.core.disclosure import without_identifiers
from periop.core.progress import working
from periop.dataset.building import in_file_order
from periop.evaluation.evidence import Evidence
from periop.evaluation.targets import assess
from periop.extract.reading import Extract
from periop.extract.records import TABLES
from periop.report.run import Run
from periop.report.writing import write_report
from periop.study.schema import Study

_LIBRARIES = ("polars", "duckdb", "numpy", "scipy", "numba", "scikit-learn", "lightgbm")


def write_results(evidence: Evidence, folder: Path, extract: Extract) -> Run:
    private = folder / "private"
    private.mkdir(mode=0o700)
    moments = evidence.analysis.rows[:, ["prediction_id", "predicted_at"]]
    predictions = evidence.predictions.join(moments, "prediction_id", "left", maintain_order="left")
    first = ["case_id", "patient_id", "predicted_at", "outcome", "model", "fold", "label", "risk"]
    predictions = predictions.select(*first, pl.exclude(*first, "prediction_id"))
    ordered = in_file_order(predictions, extract)
    ordered.filter(repeat=0).drop("repeat").write_parquet(private / "predictions.parquet")
    if predictions["repeat"].max():
        ordered.write_parquet(private / "repeats.parquet")
    with working("Working out the statistics"):
        statistics = assess(evidence)
    with working("Writing the report"):
        write_report(evidence, statistics, folder)
    return Run(folder, statistics.metrics, evidence.synthetic, evidence.warnings)


def provenance(study: Study, extract: Extract) -> dict[str, Any]:
    versions = {"periop": periop.__version__, "Python": platform.python_version()}
    versions |= {each.package: each.version for each in study.plugins}
    hashes = extract.fingerprint()
    if len(hashes) > 1:  # a part's file name may be a patient's identifier
        hashes = _by_folder(hashes)
    return {
        "title": study.title,
        "study": without_identifiers(study.text),
        "seed": study.seed,
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "data hashes (SHA-256)": hashes,
    }


def _by_folder(hashes: dict[str, str]) -> dict[str, str]:
    """One hash for each table's file or folder, and one for all other files."""
    groups: dict[str, list[str]] = {}
    for name, digest in hashes.items():
        top = name.partition("/")[0]
        is_table = top.partition(".")[0].lower() in TABLES
        groups.setdefault(top if is_table else "other files", []).append(digest)
    return {
        name: digests[0]
        if len(digests) == 1
        else sha256("".join(sorted(digests)).encode()).hexdigest()
        for name, digests in groups.items()
    }
