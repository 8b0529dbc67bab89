"""How long a run's fits will take, said before they start."""

from typing import TYPE_CHECKING

from periop.core.parallel import threads
from periop.core.progress import note
from periop.evaluation.fitting.design import Design
from periop.evaluation.fitting.explaining import MOST_PERMUTED_ROWS, PERMUTATIONS, SAMPLED_SHAP_ROWS
from periop.models.cost import cost_of
from periop.models.registry import kind_named
from periop.models.sampled_shap import WALKS

if TYPE_CHECKING:
    from periop.evaluation.fitting.fits import FitJob

_LONG_SECONDS = 60


def say_how_long(design: Design, batches: "list[list[FitJob]]") -> None:
    """Each batch holds one model's fits, which run side by side."""
    seconds = sum(estimated_seconds(design, jobs) for jobs in batches)
    if seconds >= _LONG_SECONDS:
        length = f"{seconds / 3600:.1f} hours" if seconds > 7200 else f"{seconds / 60:.0f} min"
        count = sum(map(len, batches))
        note(f"{count} fits will take roughly {length} here. A stopped run resumes when rerun.")


def estimated_seconds(design: Design, jobs: "list[FitJob]") -> float:
    """The first split is costed, and the others are scaled by their rows."""
    entry, part = jobs[0].entry, jobs[0].part
    features = len(entry.chosen([each.name for each in design.features(part)]))
    moments, wider = design.with_every_moment(part)
    cost = cost_of(entry, moments.training_labels(wider.split), features, design.seed)
    fits = sum(len(job.part.split.train) for job in jobs) / len(part.split.train)
    scored = sum(_rows_scored(design, job, features) for job in jobs)
    busy = max(1, min(threads(), len(jobs) * cost.cores))
    return (fits * cost.fitting + scored * cost.scoring) / busy


def _rows_scored(design: Design, job: "FitJob", features: int) -> float:
    tested = scored = float(len(job.part.split.test))
    if job.leads and not kind_named(job.entry.kind).estimator().exact_contributions:
        # These are scored in float32, at twice the speed.
        scored += min(design.explain.rows, SAMPLED_SHAP_ROWS) * job.share * WALKS * features / 2
    if job.is_permuted(design.explain):
        scored += min(tested, MOST_PERMUTED_ROWS) * PERMUTATIONS * features
    return scored
