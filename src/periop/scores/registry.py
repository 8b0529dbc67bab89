"""From an entry of a study's `comparators` to the comparator."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from periop.core.errors import InputError
from periop.core.options import named_entry, parse_options
from periop.scores.base import Comparator
from periop.scores.column import ColumnComparator
from periop.scores.comorbidity import Charlson
from periop.scores.critical_values import CriticalValues
from periop.scores.from_tables import (
    Aristotle,
    Rachs1,
    Rqi,
    Rsi,
    StsEactsMorbidity,
    StsEactsMortality,
)
from periop.scores.published import Ariscat, Asa, Pospom, Rcri, Smpm, Sort, SurgicalApgar

_COMPARATORS: tuple[type[Comparator], ...] = (
    ColumnComparator, Asa, SurgicalApgar, Charlson, Sort, Pospom, Rcri, Ariscat, Smpm,
    Rsi, Rqi, Rachs1, Aristotle, StsEactsMortality, StsEactsMorbidity, CriticalValues,
)  # fmt: skip
KINDS = {comparator.kind: comparator for comparator in _COMPARATORS}


def parse_comparator(entry: Any, folder: Path | None = None) -> Comparator:
    """A published score by its name, or else a column of cases."""
    if isinstance(entry, Comparator):
        return entry
    if isinstance(entry, Mapping) and isinstance(entry.get("column"), str):
        entry = {"column": entry}
    name, settings = named_entry(entry)
    if not isinstance(settings, Mapping):
        raise InputError(f"{name}: write its settings as {{key: value}}, not {settings!r}")
    if name not in KINDS:
        name, settings = "column", {"column": name, "label": name, **settings}
    try:
        return parse_options(KINDS[name], settings, folder)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
