"""What the name of a file, folder or sheet says about the table that it holds."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from periop.extract.columns import loose, snake_case
from periop.extract.formats.parts import FOREIGN, SUFFIXES
from periop.extract.records import TABLES

# Names that can mean nothing but the table, in loose spelling.
_SPELLINGS = {
    "cases": ("case",),
    "patients": ("patient",),
    "labs": ("lab", "laboratory", "labresult", "labtest", "labvalue", "laboratoryresult"),
    "vitals": ("vital", "vitalsign"),
    "drugs": ("drug",),
    "diagnoses": ("diagnosis", "diagnose"),
    "procedures": ("procedure",),
    "events": ("event",),
}
_TABLES = {
    name + plural: table
    for table, names in _SPELLINGS.items()
    for name in names
    for plural in ("", "s")
}
_OTHER_WORDS = {
    **dict.fromkeys(("medication", "medications", "meds", "infusions"), "drugs"),
    **dict.fromkeys(("dx", "diag", "icd"), "diagnoses"),
    **dict.fromkeys(("bloods", "labor"), "labs"),
    "demographics": "patients",
}
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
# `_2`, ` (1)`, `-part3`, ` 2021`, `_2021q1`, `_jan2021`, `_1_of_3`; in snake case.
_COUNTER = re.compile(
    rf"(?:_?\d++|_?(?:part|pt|batch|chunk|page|q|h|fy)(?=_?\d)|_(?:of|to)(?=_\d)"
    rf"|(?:_|(?<=\d))(?:{_MONTH})(?![a-z]))++$"
)


@dataclass(frozen=True)
class Naming:
    """`exact` is `labs`, `spelling` is `Lab results`, and `hint` is `labs_old` or `medications`."""

    table: str
    kind: Literal["exact", "spelling", "hint"]
    counter: str = ""  # the number or date of a part

    @property
    def is_dated(self) -> bool:
        return bool(re.search(rf"\d{{4}}|{_MONTH}", self.counter))


def stem_of(name: str) -> str:
    """A file's name without its endings."""
    while ending := next((x for x in (".gz", *SUFFIXES, *FOREIGN) if name.lower().endswith(x)), ""):
        name = name[: -len(ending)]
    return name


def split_counter(name: str) -> tuple[str, str]:
    """The loose name that a table's parts share, and this part's number or date."""
    text = snake_case(stem_of(name))
    counter = _COUNTER.search(text)
    return (loose(text[: counter.start()]), counter[0]) if counter else (loose(text), "")


def naming(name: str) -> Naming | None:
    """None for a name that recalls no table."""
    base, counter = split_counter(name)
    if not base:
        return None
    if base not in _TABLES and (first := loose(name.partition(".")[0])) in TABLES:
        return Naming(first, "exact")  # labs.deidentified.csv
    # Sorted by a number or date in front: 01_labs.csv.
    if front := re.match(r"[\dq]*\d", base):
        base, counter = base[front.end() :], f"{front[0]}{counter}"
    if base in TABLES:
        return Naming(base, "exact", counter)
    if base in _TABLES:
        return Naming(_TABLES[base], "spelling", counter)
    words = re.findall(r"[a-z]+", snake_case(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem_of(name))))
    known = _TABLES | _OTHER_WORDS
    named = [known[word] for word in words if word in known]
    named += [table for start, table in _TABLES.items() if base.startswith(start)]
    named += get_close_matches(base, TABLES, 1, 0.75)
    # `patient_labs` holds labs.
    table = min(named, key=lambda table: table in ("cases", "patients"), default=None)
    return Naming(table, "hint", counter) if table else None


def table_of(name: str) -> str | None:
    """The table that a file of this name is read as, whatever it holds."""
    found = naming(name)
    return found.table if found and found.kind != "hint" else None
