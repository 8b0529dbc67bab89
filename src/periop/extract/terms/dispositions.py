"""Whether a discharge disposition says that the patient died, in Python and in a source's SQL."""

import re
import unicodedata
from functools import cache, lru_cache

from periop.extract.terms.meanings import data_file


@cache
def _rules() -> list[tuple[str, bool | None]]:
    """Patterns and what each means; the first that matches decides."""
    words = data_file("dispositions")
    verdicts = {"doubtful": None, "died": True, "alive": False}
    return [(rf"\b({'|'.join(words[kind])})\b", verdict) for kind, verdict in verdicts.items()]


@lru_cache(maxsize=1024)
def died_by_disposition(words: str, status: str = "") -> bool | None:
    """True for death, False for leaving alive, and None for a disposition that says neither.

    Args:
        words: Its codes and their wording, such as `DIED` or `06 Home health care`.
        status: Its code, if that is a patient discharge status of US claims or of HL7 v2.
    """
    plain = unicodedata.normalize("NFKD", words).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^a-z0-9]+", " ", plain.lower())
    for pattern, verdict in _rules():
        if re.search(pattern, plain):
            return verdict
    numbers = data_file("dispositions")
    if re.fullmatch(numbers["status_died"], status):
        return True
    return False if re.fullmatch(numbers["status_alive"], status) else None


def died_in_sql(words: str) -> str:
    """`died_by_disposition` as an SQL expression, for an expression that gives the words."""
    plain = f"regexp_replace(lower(strip_accents({words}::VARCHAR)), '[^a-z0-9]+', ' ', 'g')"
    branches = (
        f"WHEN regexp_matches({plain}, '{pattern}') THEN {'NULL' if verdict is None else verdict}"
        for pattern, verdict in _rules()
    )
    return f"CASE {' '.join(branches)} END"
