"""The unit of each drug's features, and what is done about doses that do not convert to it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from periop.core.options import Options
from periop.core.problems import Problem, raise_all
from periop.extract.quality import UNKNOWN_UNIT
from periop.extract.terms.dose_units import FLUIDS, LOSSES, conversion, parse_unit
from periop.extract.terms.terminology import terminology
from periop.features.doses import DoseRules, inconvertible
from periop.features.vasoactives import VASOACTIVE

if TYPE_CHECKING:
    from periop.extract.reading import Extract

_FEWEST_USABLE = 0.1  # of a drug's doses: with fewer, its features would say next to nothing
_PUMPS = "concentrations: {DRUG: STRENGTH}, such as 16 ug/mL for 4 mg of norepinephrine in 250 mL"


class DrugUnits(Options):
    """The unit of each of a drug's features; null leaves that feature out."""

    total: str | None = None
    per_kg: str | None = None
    bolus_total: str | None = None
    rate: str | None = None


def choose_units(
    drugs: Sequence[str],
    extract: "Extract",
    rules: DoseRules,
    stated_units: Mapping[str, DrugUnits],
    listed: Sequence[str],
    weighed: bool,
) -> tuple[dict[str, DrugUnits], tuple[str, ...]]:
    """The units of the drugs that can have features, and the drugs with unconverted doses.

    Doses that do not convert are counted in the extract's quality. They stop the job only where
    they are nearly all those of a drug that periop knows or that the study lists.

    Args:
        drugs: Those that are to have features.
        extract: For the units that they are charted in.
        rules: For concentrations, and for the drugs that may go unconverted.
        stated_units: The units that the study asks for.
        listed: The drugs that the study names.
        weighed: Whether cases has a weight.

    Raises:
        ProblemError: With every such drug, and one setting that settles them all.
    """
    charted, needed = extract.units("drugs"), {*terminology("drugs").terms, *listed}
    units, unconverted, stops = {}, set(rules.unconverted), []
    for drug in drugs:
        given, concentration = charted.get(drug, {}), rules.concentrations.get(drug)
        stated = stated_units.get(drug)
        amount = _stated_amount(stated) or _amount(drug, given, concentration)
        usable = {u: n for u, n in given.items() if u and conversion(u, amount, concentration)}
        lost = {unit: rows for unit, rows in given.items() if rows and unit not in usable}
        if own := stated or _units(drug, amount, usable, weighed):
            units[drug] = own
        if own and not (own.total or own.per_kg or own.bolus_total or own.rate):
            continue
        problems = []
        if sum(usable.values()) < _FEWEST_USABLE * sum(given.values()):
            problems = [inconvertible(drug, unit, amount, rows) for unit, rows in lost.items()]
        elif not (weighed or stated) and len(_bases(usable)) > 1:
            problems = [_unweighed(drug, usable)]
        if problems and drug in needed and drug not in rules.unconverted:
            stops += problems
        else:
            _count(extract, drug, lost)
        unconverted |= {drug} if lost else set()
    raise_all(_with_setting(stops, rules.unconverted))
    return units, tuple(sorted(unconverted))


def _stated_amount(stated: DrugUnits | None) -> str | None:
    unit = stated and (stated.total or stated.per_kg or stated.bolus_total or stated.rate)
    return parse_unit(unit).amount if unit else None


def _amount(drug: str, given: Mapping[str | None, int], concentration: str | None) -> str:
    """The customary unit of a drug that periop knows, else the one that it is most often in."""
    if drug in VASOACTIVE:
        return parse_unit(VASOACTIVE[drug][1]).amount
    units = {unit: rows for unit, rows in given.items() if unit}
    if not units:
        return ""

    def usable_rows(wanted: str) -> int:
        return sum(rows for unit, rows in units.items() if conversion(unit, wanted, concentration))

    commonest = parse_unit(min(units, key=lambda unit: (-usable_rows(unit), -units[unit], unit)))
    is_volume = drug in (*FLUIDS, *LOSSES) and (commonest.kind != "U" or concentration)
    return "mL" if is_volume else commonest.amount


def _bases(usable: Mapping[str, int]) -> Counter[bool]:
    """Rows by whether their dose is per kg."""
    bases: Counter[bool] = Counter()
    for unit, rows in usable.items():
        bases[parse_unit(unit).per_kg] += rows
    return +bases or bases


def _units(drug: str, amount: str, usable: Mapping[str, int], weighed: bool) -> DrugUnits | None:
    units = sorted(usable, key=lambda unit: (-usable[unit], unit))
    if not units:
        # A vasoactive drug's doses must still leave the scores missing.
        return DrugUnits(total=amount, rate=VASOACTIVE[drug][1]) if drug in VASOACTIVE else None
    if all(parse_unit(unit).level for unit in units):
        return DrugUnits(rate=units[0])
    per_kg = _bases(usable).most_common(1)[0][0]
    rates = [unit for unit in units if parse_unit(unit).rate]
    rate = rates[0] if rates else None
    if rate and drug in VASOACTIVE:
        usual = VASOACTIVE[drug][1]
        rate = usual if weighed or per_kg == parse_unit(usual).per_kg else rate
    total = amount if weighed or not per_kg else None
    return DrugUnits(
        total=total,
        per_kg=f"{amount}/kg" if weighed or per_kg else None,
        bolus_total=total if rates and len(rates) < len(units) else None,
        rate=rate,
    )


def _unweighed(drug: str, usable: Mapping[str, int]) -> Problem:
    issue = (
        f"drugs: {drug} is given both per kg and not ({', '.join(sorted(usable))}), and cases has "
        "no `weight`."
    )
    fix = "Add it, or name its column with the `weight` setting of drugs."
    return Problem("drugs", drug, issue, sum(usable.values()), fix=fix)


def _count(extract: "Extract", drug: str, lost: Mapping[str | None, int]) -> None:
    unitless = lost.get(None, 0)
    for issue, rows, fix, setting in (
        ("doses with no unit", unitless, "Fill it in.", f"units: {{{drug}: UNIT}}"),
        (UNKNOWN_UNIT, sum(lost.values()) - unitless, f"Correct it, or give drugs {_PUMPS}.", ""),
    ):
        if ("drugs", drug, issue, "missing") not in extract.quality.issues:  # planned before
            extract.quality.count("drugs", drug, issue, "missing", rows, fix=fix, setting=setting)


def _with_setting(stops: Sequence[Problem], unconverted: Sequence[str]) -> list[Problem]:
    names = ", ".join(sorted({*unconverted, *(problem.column for problem in stops)}))
    problems = []
    for problem in stops:
        remark = "leaves those doses missing"
        if "no `unit`" in problem.issue:
            remark += f"; or state their unit with units: {{{problem.column}: UNIT}}"
        elif "converted" in problem.issue:
            remark += f"; to convert them, give drugs {_PUMPS}"
        problems.append(replace(problem, setting=f"drugs: {{unconverted: [{names}]}}  # {remark}"))
    return problems
