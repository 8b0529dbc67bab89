"""`periop monitor`: drift and performance over time."""

from dataclasses import asdict, dataclass
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from periop.commands.outputs import protect_inputs
from periop.core.errors import InputError
from periop.core.output_files import whole_folder
from periop.core.progress import working
from periop.dataset.building import prepared
from periop.extract.records import TABLES
from periop.monitoring.observing import observe
from periop.monitoring.page import write_review
from periop.monitoring.review import review
from periop.pipeline.model import Model
from periop.pipeline.new_data import open_for_model, shared_outcomes
from periop.pipeline.storage import load_model
from periop.report.page import write_csv
from periop.report.wording import printable
from periop.server.store import feed_began, is_store, read_store
from periop.study.loading import load_study, study_for_data
from periop.study.schema import Study

_FINDINGS = pl.Schema(dict.fromkeys(("check", "subject", "text", "action"), pl.String))


@dataclass(frozen=True)
class Monitoring:
    """`findings` has check, subject, text and action, the most pressing first."""

    folder: Path
    verdict: str
    findings: pl.DataFrame

    @property
    def action_due(self) -> bool:
        return self.findings["action"].count() > 0

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def __str__(self) -> str:
        lines = (f"{action or 'Note'}: {text}" for *_, text, action in self.findings.iter_rows())
        return "\n".join([self.verdict, *map(printable, lines), f"Report: {self.report}"])


def monitor(
    model: str | Path | Model, study: Any, output: str | Path, *, overwrite: bool = False
) -> Monitoring:
    """Compare new data with what a model was developed on, and say what to do.

    Args:
        model: A run folder, its `model/` folder, or what `load_model` gave.
        study: A study, the data itself, or a server's folder. With outcomes, results are checked.
        output: The folder to write.
        overwrite: Whether to replace an earlier output.

    Returns:
        The verdict, and what was found.

    Example:
        >>> later = periop.simulate(300, "this-year", seed=1)
        >>> periop.monitor("periop-demo", later, "monitoring").findings.columns
        ['check', 'subject', 'text', 'action']
    """
    frozen = load_model(model)
    loaded = study_for_data(study)
    protect_inputs(output, loaded, model)
    with whole_folder(output, overwrite) as folder:
        if from_feed := is_store(loaded.data):
            loaded = _of_store(frozen, loaded)
        if loaded.outcomes:
            shared_outcomes(frozen, loaded)
        extract = open_for_model(frozen, loaded, TABLES if loaded.outcomes else ())
        outcomes = prepared(loaded.model_copy(update={"comparators": []}), extract).outcomes
        observed = observe(frozen, extract, loaded.cohort, outcomes)
        with working("Writing the report"):
            found = review(frozen, observed, from_feed)
            synthetic = extract.synthetic or frozen.manifest.synthetic
            write_review(frozen, found, synthetic, folder / "report.html")
        findings = pl.DataFrame(map(asdict, found.notices), _FINDINGS)
        write_csv(findings, folder / "findings.csv", synthetic)
    return Monitoring(Path(output).expanduser().resolve(), found.verdict, findings)


def _of_store(model: Model, study: Study) -> Study:
    """The store's tables, with the model's horizons of death, followed up to the last result."""
    if not model.manifest.plan.schedule.follows_results:
        raise InputError(
            "A server's store holds only the laboratory feed, and this model does not follow it. "
            "Monitor it on an extract."
        )
    began, tables = feed_began(study.data), read_store(study.data)
    if not began or tables["labs"].is_empty():
        raise InputError(f"The store {study.data} has no results from the feed yet.")
    # History is looked back on, as the live scores did, but its own days are not judged.
    live = study.cohort.conditions() | {"History": f"predicted_at >= TIMESTAMP '{began}'"}
    deaths = {
        name: {"kind": "death", "within": card.death_within}
        for name, card in model.manifest.outcomes.items()
        if card.death_within
    }
    return load_study(
        {
            "data": tables,
            "columns": {},
            "timezone": study.timezone or model.reading.timezone,
            "cohort": study.cohort.model_copy(update={"where": live}),
            "outcomes": deaths,
            "followed_until": date.fromisoformat(str(tables["labs"]["time"].max())[:10]),
        },
        needs_outcomes=False,
    )
