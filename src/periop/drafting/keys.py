"""Which columns identify the case and the patient, judged by their values as well as their names.

`hospital_id` is a patient's number in one export and the hospital's own in the next. The rows of
one patient share a sex and nearly an age, and there are few of them; those of one hospital, ward
or surgeon differ as much as any two rows do. The limits here are periop's own.
"""

import re
from collections.abc import Iterable

import polars as pl

from periop.drafting.matching import Sample
from periop.drafting.vocabulary import may_name_a_patient, surely_names_a_patient
from periop.extract.parsing.numerals import to_numbers
from periop.extract.parsing.values import to_identifier, to_text

KEYS = ("case_id", "patient_id", "encounter_id")

_MOST_CASES_EACH = 4  # on average, where only a name speaks for a column
_MOST_CASES_EACH_IF_CERTAIN = 30
_FEWEST_PAIRS = 8
_AGE_SPAN = 5  # years between one patient's operations, most of the time
# Disagreement between rows that share a value, as a share of that between any two rows.
_ONE_PERSON, _MANY_PEOPLE = 0.25, 0.6
_KEY_LIKE = r"^(\d{5,}|\S*\d\S*[^\d\s.,]\S*|\S*[^\d\s.,]\S*\d\S*)$"


def case_key(cases: Sample, taken: Iterable[str] = ()) -> str | None:
    """The best-named column that differs in every row, or periop's own name."""
    named = cases.all_by_name("case_id", taken)
    return next(
        (name for name in named if name == cases.own("case_id") or cases.is_key(name)), None
    )


def patient_key(cases: Sample, taken: Iterable[str] = ()) -> str | None:
    """The column that best holds one patient's rows together."""
    free = [name for name in cases.types if name not in taken and cases.types[name] != "time"]
    keys = {name: to_identifier(cases.frame[name]) for name in free if _may_be_key(cases, name)}
    keys = {name: key for name, key in keys.items() if len(key) and not key.has_nulls()}
    facts = _facts(cases)
    mixing = {name: _mixing(key, facts) for name, key in keys.items() if name not in facts.columns}

    def plausible(name: str) -> bool:
        each = len(keys[name]) / keys[name].n_unique()
        if surely_names_a_patient(name):
            return each <= _MOST_CASES_EACH_IF_CERTAIN
        if (mixed := mixing[name]) is not None:
            return mixed < _MANY_PEOPLE and each <= _MOST_CASES_EACH_IF_CERTAIN
        return each <= _MOST_CASES_EACH

    named = [name for name in cases.all_by_name("patient_id") if name in mixing and plausible(name)]
    best = cases.own("patient_id") or next(iter(named), None)
    # A stay's number holds one person too, so the patient's is the widest that does.
    proven = [
        name
        for name, mixed in mixing.items()
        if mixed is not None and mixed < _ONE_PERSON and plausible(name)
        if name in named or facts.columns != ["sex"]
        if best is None or _joins(keys[name], to_identifier(cases.frame[best]))
    ]
    return min(proven, key=lambda name: (keys[name].n_unique(), name != best), default=best)


def mixes_people(cases: Sample, name: str) -> bool:
    """Whether the rows that share a value of this column are plainly of different patients."""
    return (_mixing(to_identifier(cases.frame[name]), _facts(cases)) or 0) >= _MANY_PEOPLE


def linking_key(
    sample: Sample, part: str, cases: Sample | None, keys: dict[str, str]
) -> str | None:
    """The column of another table that holds this key of cases."""
    same = sample.own(keys[part]) if part in keys else None
    named = [
        name
        for name in sample.all_by_name(part)
        if not (part == "case_id" and re.fullmatch(r"(?i)(record|row)?[\W_]*(id|index)", name))
    ]
    if cases is None or part not in keys:
        return next(iter(named), None)
    known = cases.frame[keys[part]]
    # A column that cases has under the same name means what it means there.
    named = [name for name in named if name == sample.own(part) or not cases.own(name)]
    named = [*filter(None, [same]), *named]
    if matching := next((name for name in named if sample.overlap(name, known) > 0.5), None):
        return matching
    others = [sample.by_name(key) for key in KEYS]
    free = sample.of_type("text") + sample.identifiers()
    free = [name for name in free if name not in others and not cases.own(name)]
    return next(
        (name for name in free if sample.overlap(name, known) > 0.8), next(iter(named), None)
    )


def _may_be_key(cases: Sample, name: str) -> bool:
    """By its name, or by values that look like codes or long numbers rather than measurements."""
    if may_name_a_patient(name) or name in cases.all_by_name("patient_id"):
        return True
    values = to_text(cases.frame[name].head(1000)).drop_nulls()
    coded = values.str.contains(_KEY_LIKE).sum() > 0.9 * len(values)
    return coded and cases.frame[name].n_unique() * _MOST_CASES_EACH >= cases.frame.height


def _facts(cases: Sample) -> pl.DataFrame:
    """What hardly changes between one person's rows."""
    facts = []
    for part in ("sex", "birth_date", "age"):
        if name := cases.by_name(part):
            text = to_text(cases.frame[name])
            values = to_numbers(text)["value"] if part == "age" else text.str.to_lowercase()
            facts.append(values.alias(part))
    return pl.DataFrame(facts)


def _mixing(key: pl.Series, facts: pl.DataFrame) -> float | None:
    """About 0 where rows that share a value are one person's, and 1 where they are anybody's.

    It is None where too few rows share a value to tell.
    """
    if not facts.width:
        return None
    shuffled = facts.with_columns(key=key).sample(fraction=1, shuffle=True, seed=0)
    shared = pl.col("key") == pl.col("key").shift()
    grouped, ratios = shuffled.sort("key", maintain_order=True), []
    for name in facts.columns:
        value = pl.col(name)
        differs = value.diff().abs() > _AGE_SPAN if name == "age" else value != value.shift()
        within = grouped.select(differs.filter(shared)).to_series().drop_nulls()
        chance = shuffled.select(differs.mean()).item()
        if chance and len(within) * chance >= _FEWEST_PAIRS / 2 and len(within) >= _FEWEST_PAIRS:
            ratios.append(within.sum() / len(within) / chance)
    return max(ratios, default=None)


def _joins(wider: pl.Series, narrower: pl.Series) -> bool:
    """Whether rows that share `narrower` always share `wider`."""
    return pl.DataFrame({"a": wider, "b": narrower}).n_unique() == narrower.n_unique()
