"""`periop validate`: a frozen model on another hospital's or period's data."""

from pathlib import Path

from periop.commands.losses import note_losses
from periop.commands.outputs import protect_inputs
from periop.commands.run_folder import provenance, write_results
from periop.core.output_files import whole_folder
from periop.dataset.predictors import with_subgroups
from periop.evaluation.fitting.external import recalibrated, validate_model
from periop.pipeline.model import Model
from periop.pipeline.new_data import analyze_for_model
from periop.pipeline.storage import load_model, save_model
from periop.report.run import Run
from periop.study.loading import StudyLike, load_study


def validate(
    model: str | Path | Model,
    study: StudyLike,
    output: str | Path,
    *,
    recalibrate: bool = False,
    overwrite: bool = False,
) -> Run:
    """Test a saved model on other data, and write the report.

    Args:
        model: A run folder, its `model/` folder, or what `load_model` gave. It brings its own
            features, derived columns and thresholds.
        study: Gives the data, cohort, outcomes and comparators.
        output: The folder to write.
        recalibrate: Whether to save an updated model there too.
        overwrite: Whether to replace an earlier output.

    Returns:
        The run, with its metrics and predictions.

    Example:
        >>> other = periop.simulate(400, "other-hospital", seed=1)
        >>> study = {"data": other, "outcomes": {"aki": {"kind": "aki"}}}
        >>> periop.validate("periop-demo", study, "external").report.name
        'report.html'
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
