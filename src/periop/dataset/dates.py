"""What a study may not ask of data whose dates are made up, such as times given as offsets."""

from collections.abc import Iterable, Iterator

from periop.core.problems import Problem, raise_all
from periop.core.progress import note
from periop.dataset.predictors import column_named
from periop.extract.reading import Extract
from periop.extract.sql import columns_in
from periop.study.schema import Study

NO_REAL_DATES = "the data has no real dates, only the time between two records"


def without_made_up_dates(study: Study, extract: Extract) -> Study:
    """Stop a study that would divide, describe or predict cases by a date that is not real.

    A further validation by date, which a recipe may bring, is left out: nothing rests on it.
    """
    if extract.dated:
        return study
    further = [way for way in study.also_validate if not (way.test_after or way.test_latest)]
    if len(further) < len(study.also_validate):
        note(f"The further validation by date is left out, since {NO_REAL_DATES}.")
        study = study.model_copy(update={"also_validate": further})
    raise_all(
        Problem("", key, f"{key}: {wish}, and {NO_REAL_DATES}.", fix=fix)
        for key, wish, fix in _uses_of_dates(study, extract)
    )
    return study


def _uses_of_dates(study: Study, extract: Extract) -> Iterator[tuple[str, str, str]]:
    schema = {} if extract.cases is None else extract.cases.schema
    times = {"predicted_at", *study.schedule.own_dates}.difference(schema)
    times |= {name for name, dtype in schema.items() if dtype.is_temporal()}

    def among(names: Iterable[str]) -> list[str]:
        return sorted(name for name in names if column_named(name, study, list(schema)) in times)

    ways = [("validation", study.validation), *(("also_validate", v) for v in study.also_validate)]
    for key, way in ways:
        # Two times can be compared with each other, but one alone only with the calendar.
        named = among(columns_in(way.test) if way.test else filter(None, [way.leave_out]))
        if way.test_after or way.test_latest or len(named) == 1:
            other = "validation: {folds: 5}" if key == "validation" else "also_validate: []"
            fix = f"Hold out patients or sites instead, or write {other}"
            yield key, "a split by date needs the calendar", fix
    for key, names in (("subgroups", study.subgroups), ("predictors", study.predictors)):
        for name in among(names):
            fix = "Remove it, or put the time between two such columns under `derive`."
            yield key, f"'{name}' is a date", fix
    if any(rule.rule == "calls_a_day" for rule in study.thresholds):
        yield "thresholds", "calls a day need the calendar", "Use a rule such as `alert_rate`."
