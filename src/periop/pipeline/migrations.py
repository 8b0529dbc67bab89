"""A manifest of an earlier format, rewritten in today's so that it gives the same risks."""

from typing import Any

from periop.core.options import parse_options
from periop.extract.cleaning.body import QUANTITIES
from periop.extract.cleaning.sex import SEXES
from periop.extract.options import AS_GIVEN, ReadingOptions
from periop.extract.terms.terminology import terminology

_LISTED_UNDER = {"labs": "tests", "vitals": "signals", "drugs": "drugs"}


def from_format_1(manifest: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew fewer names, units and words for sex, and used the others as they came.

    The model learned from those as they came, so it must still get them that way.
    """
    plan = dict(manifest["plan"])
    moment, settings = plan.pop("moment"), plan.pop("lab_days")
    plan["schedule"] = {moment: settings} if moment == "lab_day" else moment
    reading, manifest = manifest["reading"], manifest | {"plan": plan}
    options = parse_options(ReadingOptions, reading)
    pinned = {table: dict(terms) for table, terms in reading.get("terminology", {}).items()}
    parts = [*manifest["plan"]["blocks"], *manifest["plan"]["steps"]]
    for table, key in _LISTED_UNDER.items():
        terms = terminology(table, options)
        listed = (name for part in parts for own in part.values() for name in own.get(key) or ())
        for name in {*manifest["names"].get(table, ()), *listed}:
            if terms.canonical(name) != name or (
                name in terms.terms and terms.terms[name].since > 1
            ):
                own = pinned.setdefault(table, {})
                own[name] = own.get(name, {}) | {"built_in": False}
    levels = manifest["profile"].get("sex", {}).get("levels") or ()
    if others := [level for level in levels if level not in SEXES]:
        pinned["sex"] = {level: {"built_in": False} for level in others} | {"male": ["m"]}
    units = dict.fromkeys(QUANTITIES, AS_GIVEN) | reading.get("units", {})
    manifest["input_checks"] = manifest.pop("familiarity")
    reading = reading | {"terminology": pinned, "units": units}
    return manifest | {"reading": reading, "derive": {}, "cohort": {}}
