"""What a model asks for, and a made-up typical case: for the page, the API docs and warm-up."""

from datetime import datetime, timedelta
from typing import Any

from periop.extract.columns import REQUIRED
from periop.extract.terms.terminology import terminology
from periop.features.wording import predictor_feature
from periop.pipeline.profile import Summary
from periop.server.scoring import LAB_DAY_COLUMNS, Scorer

_TIMES = ("start", "end", "admitted", "discharged")
_OWN_TYPES = (
    dict.fromkeys(_TIMES, "time")
    | dict.fromkeys(("sex", "procedure", "site"), "text")
    | {"asa_emergency": "boolean"}
)
_OWN_LEVELS = {"sex": ["female", "male"], "asa": ["1", "2", "3", "4", "5"]}
_UNITS = {"weight": "kg", "height": "cm"}
_START = datetime(2024, 3, 4, 8)
_MINUTES = 120


def case_fields(scorer: Scorer) -> list[dict[str, Any]]:
    """The columns of cases to fill in: predictors, then what the features draw on."""
    manifest, plan = scorer.model.manifest, scorer.model.manifest.plan
    if scorer.by_lab_day:
        names = [name for name in plan.predictors if name not in LAB_DAY_COLUMNS]
        names += ["admitted"] if names else []
    else:
        times = {*plan.schedule.time_columns, "start"} if scorer.tables != {"cases"} else set()
        others = {*times, *plan.readable_columns}
        names = [
            *plan.predictors,
            *sorted(others - set(_TIMES)),
            *(t for t in _TIMES if t in others),
        ]
    fields = []
    for name in dict.fromkeys(names):
        feature, summary = predictor_feature(name), manifest.profile.get(name, Summary(0))
        fields.append({
            "name": name,
            "label": feature.label,
            "unit": feature.unit or _UNITS.get(name, ""),
            "type": _OWN_TYPES.get(name) or scorer.reading.types.get(name, "number"),
            "levels": summary.levels or _OWN_LEVELS.get(name),
            "low": summary.low,
            "high": summary.high,
        })  # fmt: skip
    return fields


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
    if summary is None or not summary.edges:
        return None
    share = 0.0
    for edge, part in zip(summary.edges, summary.shares, strict=False):
        if (share := share + part) >= 0.5:
            return edge
    return summary.edges[-1]


def _at(minutes: float) -> str:
    return f"{_START + timedelta(minutes=minutes):%Y-%m-%d %H:%M}"


def typical_case(scorer: Scorer) -> dict[str, list[dict[str, Any]]]:
    """Medians and commonest levels of the training data: no patient's record."""
    profile, names = scorer.model.manifest.profile, known_names(scorer)
    patient, case = {"patient_id": "example"}, {"case_id": "example"}
    times = dict(zip(_TIMES, map(_at, (0, _MINUTES, -1440, 4320)), strict=True))
    columns = {}
    for field in case_fields(scorer):
        name, middle = field["name"], _middle(profile.get(field["name"]))
        columns[name] = {
            "time": times.get(name, _at(0)),
            "text": (field["levels"] or [None])[0],
            "boolean": bool(middle),
            "number": middle,
        }[field["type"]]
    tables: dict[str, list[dict[str, Any]]] = {table: [] for table in sorted(scorer.tables)}
    if columns or not scorer.by_lab_day:
        tables["cases"] = [case | patient | columns]
    if scorer.by_lab_day:
        born = _START - timedelta(days=365.25 * (_middle(profile.get("age")) or 60))
        tables["patients"] = [patient | {"birth_date": f"{born:%Y-%m-%d}", "sex": "female"}]
    for test, unit in list(names.get("labs", {}).items())[:12]:
        if (value := _middle(profile.get(f"{test}_last"))) is not None:
            tables["labs"].append(
                patient
                | {"time": _at(-60), "test": test, "value": value, "unit": unit}
                | _places(scorer)
            )
    if scorer.by_lab_day and not tables["labs"]:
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
