"""`periop validate`: a frozen model on another hospital's or period's data."""

from pathlib import Path

from periop.commands.losses import note_losses
from periop.commands.outputs import protect_inputs
from periop.commands.run_folder import Run, provenance, write_results
from periop.core.output_files import whole_folder
from periop.dataset.predictors import with_subgroups
from periop.evaluation.fitting.external import recalibrated, validate_model
from periop.pipeline.model import Model
from periop.pipeline.new_data import analyze_for_model
from periop.pipeline.storage import load_model, save_model
from periop.study.loading import StudyLike, load_study


def validate(
    model: str | Path | Model,
    study: StudyLike,
    output: str | Path,
    *,
    recalibrate: bool = False,
    overwrite: bool = False,
) -> Run:
    """The study gives the data, cohort, outcomes and comparators; the model brings its features.

    `recalibrate` also saves an updated model in the run folder.
    """
    frozen, loaded = load_model(model), load_study(study)
    protect_inputs(output, loaded, model)
    with whole_folder(output, overwrite) as folder:
        loaded, extract, analysis = analyze_for_model(frozen, loaded)
        note_losses(analysis.quality)
        evidence, updates = validate_model(
            frozen,
            with_subgroups(loaded, analysis),
            analysis,
            recalibrate,
            provenance=provenance(loaded, extract) | {"model version": frozen.version},
            synthetic=extract.synthetic or frozen.manifest.synthetic,
        )
        result = write_results(evidence, folder, extract)
        if recalibrate:
            save_model(recalibrated(frozen, updates, evidence, result.metrics), folder / "model")
    return result.moved_to(output)
