"""What keeps a model from being fitted to a table that could be built."""

from dataclasses import replace

from periop.core.problems import Problem, collected
from periop.dataset.predictors import refuse_leaks, with_subgroups
from periop.dataset.result import Analysis
from periop.evaluation.fitting.development import check_learnable, check_models
from periop.study.schema import Study


def model_problems(study: Study) -> list[Problem]:
    """Every model that could not be fitted or saved. It needs no data."""
    problems: list[Problem] = []
    with collected(problems):
        check_models(study.model_copy(update={"models": study.models[:1]}))
    for entry in study.models[1:]:
        with collected(problems):
            entry.check_installed()
    return problems


def outcome_problems(study: Study, analysis: Analysis) -> list[Problem]:
    """Every outcome that has too few events or too few others to fit a model to."""
    problems: list[Problem] = []
    for name, labels in analysis.labels.items():
        with collected(problems):
            check_learnable(study, replace(analysis, labels={name: labels}))
    return problems


def column_problems(study: Study, analysis: Analysis) -> list[Problem]:
    """Every absent subgroup and leaking predictor."""
    problems: list[Problem] = []
    for name in study.subgroups:
        with collected(problems):
            with_subgroups(study.model_copy(update={"subgroups": [name]}), analysis)
    with collected(problems):
        refuse_leaks(study, analysis)
    return problems
