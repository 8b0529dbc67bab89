"""Small saved models, made without a run's report, which takes most of the time."""

from periop.dataset.building import open_study, prepared
from periop.dataset.reuse import reused_analysis
from periop.evaluation.fitting.development import develop
from periop.evaluation.fitting.packaging import package
from periop.evaluation.targets import assess
from periop.pipeline.storage import save_model
from periop.study.loading import load_study


def train(keys, folder):
    study = load_study({"validation": {"test_fraction": 0.3}} | keys)
    extract = open_study(study)
    study = prepared(study, extract)
    analysis = reused_analysis(study, extract, None)
    development = develop(study, analysis, None, None, provenance={}, synthetic=extract.synthetic)
    save_model(package(development, assess(development.evidence).metrics, extract), folder)
    return folder
