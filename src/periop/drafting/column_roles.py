"""Which of a file's columns are periop's own, for cases and for each other table."""

from periop.drafting.keys import KEYS, case_key, linking_key, mixes_people, patient_key
from periop.drafting.matching import TIME_PARTS, Sample
from periop.extract.columns import KEY, NAME, OPTIONAL, REQUIRED, loose

_KEY_FINDERS = {"case_id": case_key, "patient_id": patient_key}
_READ_BY_RULE = ("age", "asa")  # as plain numbers, `90+` and `IIIE` would be missing
# Without these, values would go unconverted and diagnoses undated.
_WORTH_A_GUESS = {"labs": ("unit",), "vitals": ("unit",), "diagnoses": ("time",)}


def case_columns(cases: Sample, others: list[Sample]) -> dict[str, str]:
    """A flat file keeps its own names, apart from those that are read by rules of their own."""
    parts: dict[str, str] = {}
    made, used = cases.arranged("cases")
    for part in (part for part in OPTIONAL["cases"] if part not in made):
        finder, taken = _KEY_FINDERS.get(part), [*parts.values(), *used]
        name = finder(cases, taken) if finder else cases.by_name(part, taken)
        own = cases.own(part)
        if own and own != name and own not in taken:  # periop's name on other contents
            parts[f"{part}_as_given"] = own
        if name and (others or part in (*KEYS, *_READ_BY_RULE) or name == own):
            parts[part] = name
    unnamed = others and not {"start", "end"} & {*parts, *made}
    if unnamed and len(spans := cases.spans(parts.values())) == 1:
        parts["start"], parts["end"] = spans[0]
    shared = {loose(name) for other in others for name in other.types}
    spare = [name for name in cases.identifiers() if name not in parts.values()]
    if "case_id" not in parts and (key := next(filter(cases.is_key, spare), None)):
        parts["case_id"] = key
    linked = (name for name in spare if loose(name) in shared and name not in parts.values())
    linked = (name for name in linked if not mixes_people(cases, name))
    if "patient_id" not in parts and (key := next(linked, None)):
        parts["patient_id"] = key
    return parts


def table_columns(
    table: str, sample: Sample, cases: Sample | None, keys: dict[str, str]
) -> dict[str, str] | None:
    """The column for each part that reading would not find alone. None if a part is lacking."""
    if not (parts := _links(table, sample, cases, keys)):
        return None
    made, used = sample.arranged(table)
    if table in NAME and (name := sample.by_name(NAME[table]) or sample.term_column(table)[1]):
        parts[NAME[table]] = name
    for part in REQUIRED[table] + OPTIONAL[table]:
        is_open = part not in (*parts, *made, KEY[table])
        if is_open and (name := sample.by_name(part, [*parts.values(), *used])):
            parts[part] = name
    taken = [*parts.values(), *used]
    spare = {
        "time": next(iter(sample.times(taken)), None),
        "code": sample.code_column(taken) if table == "diagnoses" else None,
        "unit": sample.unit_column(taken),
    }
    spare["dose"] = spare["value"] = sample.value_column([*taken, *sample.offsets])
    wanted = REQUIRED[table][1:] + (("signal", "value") if table == "vitals" else ())
    if wide := table in ("labs", "vitals") and NAME[table] not in parts:
        wanted = ("time",)
        if not (spare["value"] or sample.term_headers(table) or sample.has_pressures()):
            return None
    for part in (*wanted, *_WORTH_A_GUESS.get(table, ())):
        if part in made:
            continue
        if name := parts.get(part) or spare.get(part):
            parts[part] = name
        elif part in wanted:
            return None
    timed = (*KEYS, *TIME_PARTS)
    return {part: name for part, name in parts.items() if not wide or part in timed}


def _links(
    table: str, sample: Sample, cases: Sample | None, keys: dict[str, str]
) -> dict[str, str]:
    """The table's own key, else another of the cases'. Offsets need all, to find their stay."""
    links: dict[str, str] = {}
    for key in dict.fromkeys((KEY[table], *KEYS)):
        helps = key in keys and table != "patients" and (not links or bool(sample.offsets))
        name = linking_key(sample, key, cases, keys) if key == KEY[table] or helps else None
        if name and name not in links.values():
            links[key] = name
    return links
