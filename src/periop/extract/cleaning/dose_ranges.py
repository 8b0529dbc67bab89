"""The highest plausible doses, rates and volumes."""

from collections import Counter

import numpy as np
import polars as pl

from periop.extract.cleaning.rows import Rows
from periop.extract.options import Term
from periop.extract.parsing.values import distinct_rows
from periop.extract.quality import OUT_OF_RANGE
from periop.extract.terms.dose_units import AMOUNTS, parse_unit
from periop.extract.terms.terminology import terminology


def implausible(rows: Rows, doses: pl.DataFrame) -> np.ndarray:
    """The rows whose dose is too high. They are counted, and most of a drug's stop the job.

    `doses` has drug, dose, unit, and the minutes until `stop`.
    """
    terms = terminology("drugs", rows.options).terms
    dose, minutes = doses["dose"].to_numpy(), doses["minutes"].to_numpy()
    pair_of, pairs = distinct_rows(doses["drug"], doses["unit"])
    dosed = np.flatnonzero(rows.keep & (dose > 0))
    limits = np.array([_limits(terms.get(drug or ""), unit) for drug, unit in pairs]).reshape(-1, 2)
    at_once, each_minute = limits[pair_of[dosed]].T
    strays = dosed[dose[dosed] > np.fmax(at_once, each_minute * minutes[dosed]) * (1 + 1e-9)]

    among: Counter[str] = Counter()
    for (drug, _), count in zip(pairs, np.bincount(pair_of[dosed]), strict=False):
        if drug in terms and terms[drug].highest:
            among[drug] += count
    wrong: dict[tuple[str | None, str], list[int]] = {}
    for pair in np.unique(pair_of[strays]):
        drug, unit = pairs[pair]
        wrong.setdefault((drug, parse_unit(unit or "").amount), []).append(pair)
    for drug, count in among.items():
        # A wrong unit is the usual cause, so strays in different units do not add up to a stop.
        for amount in _amounts(terms[drug]):
            issue = f"charted in {amount} and {OUT_OF_RANGE}"
            if (drug, amount) not in wrong:
                rows.count(drug, issue, "missing", 0, among=count)
                continue
            own = doses[strays[np.isin(pair_of[strays], wrong[drug, amount])]]
            rows.count(
                drug,
                issue,
                "missing",
                len(own),
                values=own.select(pl.format("{} {}", "dose", "unit")).to_series(),
                fix="Correct their unit.",
                setting=f"terminology: {{drugs: {{{drug}: {{highest: {{UNIT: DOSE}}}}}}}}",
                among=count,
            )
    return strays


def _amounts(term: Term) -> set[str]:
    """Every amount, such as ug, in which a dose can meet one of the term's limits."""
    kinds = {parse_unit(unit).kind for unit in term.highest}
    return kinds | {amount for amount, (kind, _) in AMOUNTS.items() if kind in kinds}


def _limits(term: Term | None, given: str | None) -> tuple[float, float]:
    """In the unit given: the most at once, and for an amount the most in each minute to `stop`."""
    if term is None or given is None:
        return np.inf, 0.0
    unit = parse_unit(given)
    highest = {
        parse_unit(stated).form: most * parse_unit(stated).size / unit.size
        for stated, most in term.highest.items()
    }
    each_minute = 0.0 if unit.rate else highest.get(unit._replace(rate=True).form, 0.0)
    return highest.get(unit.form, np.inf), each_minute
