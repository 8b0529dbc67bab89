"""`periop run`: from a study to a report and a saved model."""

import shutil
from pathlib import Path

from periop.analysis.building import open_study, prepared
from periop.analysis.predictors import refuse_leaks, with_subgroups
from periop.analysis.reuse import reused_analysis, table_key
from periop.commands.outputs import spare_inputs
from periop.commands.run_folder import Run, provenance, write_results
from periop.deployment.storage import save_model
from periop.experiment.development import check_models, develop
from periop.experiment.packaging import package
from periop.files import whole_folder
from periop.stash import cache_folder, stash_key
from periop.study.loading import StudyLike, load_study
from periop.study.schema import Study


def run(
    study: StudyLike, output: str | Path, *, overwrite: bool = False, scheduler: str | None = None
) -> Run:
    """Fit and validate the study's models, and write the run folder, whole or not at all."""
    loaded = load_study(study)
    check_models(loaded)
    spare_inputs(output, loaded)
    with whole_folder(output, overwrite) as folder:
        return run_into(loaded, folder, scheduler).moved_to(output)


def run_into(study: Study, folder: Path, scheduler: str | None = None) -> Run:
    extract = open_study(study)
    study = prepared(study, extract)
    analysis = reused_analysis(study, extract, scheduler)
    study = with_subgroups(study, analysis)
    refuse_leaks(study, analysis)
    stash = None
    if cache := cache_folder(study.folder):
        shared = study.model_dump(mode="json", include={"thresholds", "explain", "seed"})
        stash = cache / f"fits-{stash_key(study.title, table_key(study, extract), shared)}"
    about = {"provenance": provenance(study, extract), "synthetic": extract.synthetic}
    development = develop(study, analysis, stash, scheduler, **about)
    result = write_results(development.evidence, folder)
    save_model(package(development, result.metrics, extract), folder / "model")
    if stash:
        shutil.rmtree(stash, ignore_errors=True)
    return result
