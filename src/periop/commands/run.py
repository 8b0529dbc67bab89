"""`periop run`: from a study to a report and a saved model."""

import shutil
from pathlib import Path

from periop.commands.fit_problems import column_problems, model_problems, outcome_problems
from periop.commands.losses import note_losses
from periop.commands.outputs import protect_inputs
from periop.commands.run_folder import provenance, write_results
from periop.core.cache import cache_folder, cache_key
from periop.core.output_files import whole_folder
from periop.core.problems import raise_all
from periop.dataset.building import open_prepared
from periop.dataset.predictors import with_subgroups
from periop.dataset.reuse import reused_analysis, table_key
from periop.evaluation.fitting.development import develop
from periop.evaluation.fitting.packaging import package
from periop.pipeline.storage import save_model
from periop.report.run import Run
from periop.study.loading import StudyLike, load_study
from periop.study.schema import Study


def run(
    study: StudyLike, output: str | Path, *, overwrite: bool = False, scheduler: str | None = None
) -> Run:
    """Fit and validate a study's models, and write the run folder, whole or not at all.

    Args:
        study: A study file, or a dictionary with its keys. In a dictionary, `data` may be a
            pandas or Polars frame, or a dictionary of frames by table.
        output: The folder to write: the report, the metrics, `model/` and `private/`.
        overwrite: Whether to replace an earlier run in that folder.
        scheduler: The address of a Dask cluster to work on, in place of this machine.

    Returns:
        The run, with its `metrics`, `predictions`, `figure(name)` and `table(name)`.

    Raises:
        InputError: The study or its data is wrong. The message says where, and how to fix it.

    Example:
        >>> import numpy as np, polars as pl
        >>> random = np.random.default_rng(0)
        >>> age = random.integers(20, 90, 400)
        >>> cases = pl.DataFrame({"age": age, "icu": random.random(400) < (age / 110) ** 3})
        >>> study = {
        ...     "data": cases,
        ...     "outcomes": {"icu": {"column": "icu"}},
        ...     "predictors": ["age"],
        ...     "models": ["logistic"],
        ... }
        >>> run = periop.run(study, "run")
        >>> run.metrics.filter(model="logistic", metric="auroc")["value"].item() > 0.7
        True
    """
    loaded = load_study(study)
    raise_all(model_problems(loaded))
    protect_inputs(output, loaded)
    with whole_folder(output, overwrite) as folder:
        return run_into(loaded, folder, scheduler).moved_to(output)


def run_into(study: Study, folder: Path, scheduler: str | None = None) -> Run:
    study, extract = open_prepared(study)
    analysis = reused_analysis(study, extract, scheduler)
    note_losses(analysis.quality)
    raise_all(column_problems(study, analysis) + outcome_problems(study, analysis))
    study = with_subgroups(study, analysis)
    fit_cache = None
    if cache := cache_folder(study.folder):
        shared = study.model_dump(mode="json", include={"thresholds", "explain", "seed"})
        fit_cache = cache / f"fits-{cache_key(study.title, table_key(study, extract), shared)}"
    about = {"provenance": provenance(study, extract), "synthetic": extract.synthetic}
    development = develop(study, analysis, fit_cache, scheduler, **about)
    result = write_results(development.evidence, folder, extract)
    if not development.model.why_not_saved:
        save_model(package(development, result.metrics, extract), folder / "model")
    if fit_cache:
        shutil.rmtree(fit_cache, ignore_errors=True)
    return result
