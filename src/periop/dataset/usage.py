"""Which tables and columns a study rests on, so that a problem in one can be weighed."""

from periop.extract.sql import columns_in
from periop.scores.base import Comparator
from periop.scores.comorbidity import Charlson
from periop.scores.critical_values import CriticalValues
from periop.scores.from_tables import ProcedureScore, Rsi
from periop.scores.published import FormulaScore
from periop.study.schema import Study
from periop.task.outcomes.base import Outcome

_OUTCOME_TABLES = {
    "aki": {"labs", "events", "patients"},
    "death": {"patients"},
    "reintubation": {"events", "patients"},
    "coded": {"diagnoses"},
}
_SCORE_TABLES: dict[type, set[str]] = {
    Charlson: {"diagnoses"},
    CriticalValues: {"labs"},
    ProcedureScore: {"procedures"},
    Rsi: {"diagnoses", "procedures"},
}


def outcome_tables(outcome: Outcome) -> set[str]:
    """The tables besides cases that its labels come from."""
    return _OUTCOME_TABLES.get(getattr(outcome, "kind", ""), set())


def comparator_tables(comparator: Comparator) -> set[str]:
    """The tables besides cases that its scores can come from."""
    if getattr(comparator, "column", None):
        return set()
    if isinstance(comparator, FormulaScore):
        return {table for table, *_ in comparator.recorded.values()}
    return next((own for kind, own in _SCORE_TABLES.items() if isinstance(comparator, kind)), set())


def named_columns(study: Study) -> set[str]:
    """The columns of cases that the study names, as it spells them."""
    formulas = [*study.derive.values(), *study.cohort.conditions().values()]
    return set(study.predictors).union(
        *map(columns_in, formulas),
        *(outcome.columns() for outcome in study.outcomes.values()),
        filter(None, (getattr(each, "column", None) for each in study.comparators)),
    )
