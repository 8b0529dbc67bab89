"""The results that `run` and `validate` write and return."""

import platform
from dataclasses import dataclass, replace
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import polars as pl
from rich.table import Table

import periop
from periop.core.progress import as_plain_text, working
from periop.dataset.building import in_file_order
from periop.evaluation.evidence import Evidence
from periop.evaluation.findings import assess
from periop.extract.reading import Extract
from periop.extract.records import TABLES
from periop.report.wording import estimate, metric_name, printable
from periop.report.writing import write_report
from periop.study.schema import Study

_LIBRARIES = ("polars", "duckdb", "numpy", "scipy", "numba", "scikit-learn", "lightgbm")
_SHOWN = ("auroc", "auprc", "calibration_slope", "oe_ratio")


@dataclass(frozen=True)
class Run:
    """A finished run. Printed, it is a short table of results."""

    folder: Path
    metrics: pl.DataFrame
    synthetic: bool
    warnings: list[str]

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def predictions(self) -> pl.DataFrame:
        return pl.read_parquet(self.folder / "private" / "predictions.parquet", glob=False)

    def moved_to(self, folder: str | Path) -> Self:
        return replace(self, folder=Path(folder).expanduser().resolve())

    def __str__(self) -> str:
        kind = "SYNTHETIC data: held-out" if self.synthetic else "Held-out"
        table = Table("Outcome", "Model", *map(metric_name, _SHOWN), box=None, pad_edge=False)
        shown = self.metrics.filter(pl.col("metric").is_in(_SHOWN))
        for names, rows in shown.group_by("outcome", "model", maintain_order=True):
            found = {row["metric"]: row for row in rows.iter_rows(named=True)}
            figures = (estimate(found.get(metric), gap=" ") for metric in _SHOWN)
            table.add_row(*(printable(str(name)) for name in names), *figures)
        lines = as_plain_text(table, 170).splitlines()
        notes = [f"Note: {printable(warning)}" for warning in self.warnings]
        saved = [f"Model: {self.model}"] if self.model.exists() else []
        return "\n".join(
            [f"{kind} results (95% intervals)", *lines, *notes, *saved, f"Report: {self.report}"]
        )


def write_results(evidence: Evidence, folder: Path, extract: Extract) -> Run:
    private = folder / "private"
    private.mkdir(mode=0o700)
    predictions = evidence.predictions
    first = ["case_id", "patient_id", "outcome", "model", "fold", "label", "risk"]
    ordered = in_file_order(predictions.select(*first, pl.exclude(first)), extract)
    ordered.filter(repeat=0).drop("repeat").write_parquet(private / "predictions.parquet")
    if predictions["repeat"].max():
        ordered.write_parquet(private / "repeats.parquet")
    with working("Working out the statistics"):
        findings = assess(evidence)
    with working("Writing the report"):
        write_report(evidence, findings, folder)
    return Run(folder, findings.metrics, evidence.synthetic, evidence.warnings)


def provenance(study: Study, extract: Extract) -> dict[str, Any]:
    versions = {"periop": periop.__version__, "Python": platform.python_version()}
    hashes = extract.fingerprint()
    if len(hashes) > 1:  # a part's file name may be a patient's identifier
        hashes = _by_folder(hashes)
    return {
        "title": study.title,
        "study": study.text,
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
