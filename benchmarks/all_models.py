"""Every model with its default settings, on the test rows of two open data sets.

`POLARS_MAX_THREADS=1 python -m benchmarks.all_models [MODEL...]` prints each result. Times are CPU
seconds on one thread, for all that a run does with a model on one split short of explaining it.
"""

import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from scipy.special import expit
from threadpoolctl import threadpool_limits

from benchmarks.measure import Result
from periop.dataset.building import build_analysis
from periop.evaluation.binary.metrics import METRICS
from periop.evaluation.fitting.design import Design
from periop.evaluation.fitting.splits import make_splits
from periop.models.entry import parse_model
from periop.models.registry import KINDS
from periop.study.loading import load_study

EXAMPLES = Path(__file__).parents[1] / "examples"
TASKS = {"CARES death": "cares_death.yaml", "PhysioNet death": "physionet_death.yaml"}
SHOWN = {"auroc": "AUROC", "auprc": "AUPRC", "log_loss": "log loss", "calibration_slope": "slope"}


def results(task: str, kinds: Iterable[str]) -> Iterator[Result]:
    study = load_study(EXAMPLES / TASKS[task])
    design = Design.of(study, build_analysis(study))
    [split], _ = make_splits(
        study.validation, design.analysis, design.targets, study.seed, study.timezone
    )
    part = design.fit_steps(split)
    training, test = design.inputs(part, split.train), design.inputs(part, split.test)
    labels, patients = design.training_labels(split), design.patients[split.train]
    truth = design.labels["death"][split.test].to_numpy()
    for kind in kinds:
        entry = parse_model(kind)
        # A small fit first, so that imports and compiling are not timed.
        sample = labels["death"].arg_sort(descending=True).gather([*range(40), *range(-40, 0)])
        entry.fit(training[sample, :3], labels[sample], patients[sample], study.seed)
        started = time.process_time()
        with threadpool_limits(1):
            risks = expit(entry.fit(training, labels, patients, study.seed).logits(test)["death"])
        seconds = time.process_time() - started
        scores = [f"{label} {METRICS[name](truth, risks):.4f}" for name, label in SHOWN.items()]
        yield Result(f"{task}: {kind}", seconds, unit="CPU s", remark=", ".join(scores))


def measure(kinds: Iterable[str] = KINDS) -> list[Result]:
    return [result for task in TASKS for result in results(task, kinds)]


if __name__ == "__main__":
    for task in TASKS:
        for result in results(task, sys.argv[1:] or KINDS):
            print(f"{result.work}: {result.remark}; {result.ours:.1f} {result.unit}", flush=True)
