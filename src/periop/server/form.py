"""What a model asks for, and a made-up typical case: for the page, the API docs and warm-up."""

from datetime import datetime, timedelta
from typing import Any

from periop.extract.cleaning import body
from periop.extract.columns import REQUIRED, find_column, loose
from periop.extract.options import AS_GIVEN
from periop.extract.sql import columns_in
from periop.extract.terms.terminology import terminology
from periop.features.wording import predictor_feature
from periop.pipeline.profile import Summary
from periop.server.scoring import Scorer, Stated

_TIMES = ("start", "end", "admitted", "discharged")
_OWN_TYPES = (
    dict.fromkeys((*_TIMES, "birth_date"), "time")
    | dict.fromkeys(("sex", "procedure", "site", "encounter_id"), "text")
    | {"asa_emergency": "boolean"}
)
_OWN_LEVELS = {"sex": ["female", "male"], "asa": ["1", "2", "3", "4", "5"]}
_START = datetime(2024, 3, 4, 8)
_MINUTES = 120


def case_fields(scorer: Scorer) -> list[dict[str, Any]]:
    """The columns of cases to fill in: for predictors, then for features, then for the cohort.

    In place of a derived column come those that it is derived from.
    """
    manifest, plan = scorer.model.manifest, scorer.model.manifest.plan
    if not plan.schedule.per_case:
        names = [name for name in plan.predictors if name not in plan.schedule.own_columns]
        names += ["admitted"] if names else []
    else:
        times = {*plan.schedule.time_columns, "start"} if scorer.tables != {"cases"} else set()
        others = {*times, *plan.readable_columns}
        names = [
            *plan.predictors,
            *sorted(others - set(_TIMES)),
            *(t for t in _TIMES if t in others),
        ]
    if plan.schedule.per_case:
        checked = {each for sql in manifest.cohort.values() for each in columns_in(sql)}
        known = [*names, *scorer.reading.types, *_OWN_TYPES, *manifest.derive.columns, "age", "asa"]
        names += sorted(filter(None, (find_column(each, known) for each in checked)))
    raw = dict.fromkeys(each for name in names for each in manifest.derive.sources(name))
    hidden = {n: manifest.derive.sources(n) for n in manifest.derive.columns if n not in raw}
    return [
        _field(scorer, name) | {"derives": [made for made in hidden if name in hidden[made]]}
        for name in raw
        if name not in ("case_id", "patient_id")
    ]


def _summary(scorer: Scorer, name: str) -> Summary:
    """Of the column as the form asks for it."""
    manifest = scorer.model.manifest
    derived = manifest.derive.columns.get(name)
    raw = derived.after if derived and not derived.sql else manifest.derive.raw.get(name)
    return raw or manifest.profile.get(name) or Summary(0)


def _field(scorer: Scorer, name: str) -> dict[str, Any]:
    derive, feature = scorer.model.manifest.derive, predictor_feature(name)
    summary, derived, unit, size = _summary(scorer, name), derive.columns.get(name), None, 1.0
    if (quantity := loose(name)) in body.QUANTITIES:
        stated = body.stated_unit(quantity, name, scorer.reading)
        own = body.QUANTITIES[quantity].unit if stated is None else stated
        unit, size = derive.bare_units.get(quantity, own), body.factor(quantity, stated) or 1.0
        if derived and derived.after and not derived.sql and name not in derive.converted:
            unit = derive.unit_after(name, stated)  # it is asked for ready-made
    low, usual, high = (
        each if each is None or size == 1 else float(f"{each / size:.3g}")
        for each in (summary.low, summary.median, summary.high)
    )
    kind = derived and ((derived.sql and derived.raw_type) or derived.type)
    return {
        "name": name,
        "label": feature.label,
        "unit": "" if unit == AS_GIVEN else unit or feature.unit,
        "type": _OWN_TYPES.get(name) or kind or scorer.reading.types.get(name, "number"),
        "levels": summary.levels or _OWN_LEVELS.get(name),
        "low": low,
        "usual": usual,
        "high": high,
        "form": derived and derived.after and ("raw" if derived.sql else "ready_made"),
    }


def as_asked(scorer: Scorer) -> Stated:
    """What a request states if its columns are as `case_fields` asks for them."""
    fields = case_fields(scorer)
    return {
        form: [f["name"] for f in fields if f["form"] == form] for form in ("raw", "ready_made")
    }


def known_names(scorer: Scorer) -> dict[str, dict[str, str | None]]:
    """By table, the tests, signals and drugs of the training data, commonest first, with units."""
    return {
        table: {
            name: terminology(table, scorer.reading).unit(name)
            for name in sorted(shares, key=lambda name: -shares[name])
        }
        for table, shares in scorer.model.manifest.names.items()
    }


def table_columns(scorer: Scorer) -> dict[str, list[str]]:
    """The columns to offer for each long table, its key first."""
    more = {
        "labs": ["unit", *_places(scorer)],
        "vitals": ["signal", "value"],
        "drugs": ["stop"],
        "diagnoses": ["time"],
    }
    tables = [table for table in REQUIRED if table in scorer.tables - {"cases", "patients"}]
    return {table: [*REQUIRED[table], *more.get(table, ())] for table in tables}


def _places(scorer: Scorer) -> dict[str, str | None]:
    profile = scorer.model.manifest.profile
    return {
        name: next(iter(profile[f"lab_{name}"].levels or ()), None) for name in scorer.lab_places
    }


def _middle(summary: Summary | None) -> float | None:
    return summary.median if summary else None


def _at(minutes: float) -> str:
    return f"{_START + timedelta(minutes=minutes):%Y-%m-%d %H:%M}"


def typical_case(scorer: Scorer) -> dict[str, list[dict[str, Any]]]:
    """Medians and commonest levels of the training data: no patient's record."""
    profile, names = scorer.model.manifest.profile, known_names(scorer)
    patient, case = {"patient_id": "example"}, {"case_id": "example"}
    times = dict(zip(_TIMES, map(_at, (0, _MINUTES, -1440, 4320)), strict=True))
    times["birth_date"] = "1960-01-01"
    columns = {}
    for field in case_fields(scorer):
        name, middle = field["name"], field["usual"]
        columns[name] = {
            "time": times.get(name, _at(0)),
            "text": (field["levels"] or [None])[0],
            "boolean": None if middle is None else bool(middle),
            "number": middle,
        }[field["type"]]
    tables: dict[str, list[dict[str, Any]]] = {table: [] for table in sorted(scorer.tables)}
    if columns or scorer.schedule.per_case:
        tables["cases"] = [case | patient | columns]
    if not scorer.schedule.per_case:
        born = _START - timedelta(days=365.25 * (_middle(profile.get("age")) or 60))
        tables["patients"] = [patient | {"birth_date": f"{born:%Y-%m-%d}", "sex": "female"}]
    for test, unit in list(names.get("labs", {}).items())[:12]:
        if (value := _middle(profile.get(f"{test}_last"))) is not None:
            tables["labs"].append(
                patient
                | {"time": _at(-60), "test": test, "value": value, "unit": unit}
                | _places(scorer)
            )
    if scorer.schedule.follows_results and not tables["labs"]:
        tables["labs"] = [
            patient | {"time": _at(0), "test": "sodium", "value": 140, "unit": "mmol/L"}
        ]
    for signal in list(names.get("vitals", {}))[:12]:
        if (value := _middle(profile.get(f"{signal}_mean"))) is not None:
            tables["vitals"] += [
                case | {"time": _at(minute), "signal": signal, "value": round(value, 1)}
                for minute in range(0, _MINUTES + 1, 5)
            ]
    if "crystalloid" in names.get("drugs", {}):
        dose = (_at(30), "crystalloid", 1000, "mL")
        tables["drugs"] = [case | dict(zip(REQUIRED["drugs"][1:], dose, strict=True))]
    return tables
