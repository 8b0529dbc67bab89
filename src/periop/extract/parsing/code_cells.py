"""The codes in one cell, which may list several, or describe them in words."""

import re
from functools import cache

from periop.extract.parsing.codes import code_systems
from periop.extract.parsing.values import is_missing, tidy

UNREAD_FLAG = "?"

_PLAIN = re.compile(r"[A-Z]?\d+(\.\d+)?")
_SEPARATOR = re.compile(r"[;|\r\n\t]")
_WITHIN_A_LIST = {"diagnoses": re.compile(r"[\s,/&+†‡*!~]+"), "procedures": re.compile(r"[\s,/]+")}
_WRAPPING = "[]{}()\"'="
# Of I50.-, 486-- and I10. Not the points of G30.. and G580., which show them to be Read codes.
_PADDING = re.compile(r"\.?-+$|(?<=^\w{3})\.$")
_CATEGORY = r"(?<![\w.])(?:D?[A-Z]\d[\dAB]|E?\d{1,3})"
# I50,9 and 584,9 are one code each, since no code has only one or two digits.
_DECIMAL_COMMA = re.compile(rf"({_CATEGORY}),(\d\d?|\d\d?(?:000|999)\d\d+)(?![\w.])")
_THOUSANDS = re.compile(r"\d\d?,\d{3}")
_SPACED = re.compile(r"([A-Z]?) ?(\d[\dAB]\d?)(?: ?\. ?| )?(\d\d?)?")
_NAMED_SYSTEM = re.compile(r"\bICD[ -]?(?:9|10)(?:[ -]?CM)?\s*[:/ ]\s*")
# ICD-10-GM marks the side, and a confirmed diagnosis, with a letter of its own.
_SIDE_OR_CONFIRMED = re.compile(r"(?<=\d)(?: [GLRB]){1,2}(?=,|$)")
_CODE = r"(?:D?[A-Z]\d[\dAB][\dA-Z]{0,4}|\d{3,5})(?:\.[\dA-Z]{1,4})?"
_LEADING = re.compile(
    rf"({_CODE})[†‡*+!]?(?:\s*[-\u2013\u2014:=^]\s*|\s+)\(?(?:\d+ ?)?[^\W\d]{{2}}"
)
_BRACKETED = re.compile(r"[(\[]([^()\[\]]+)[)\]]")
_TRAILING = re.compile(rf"[^\W\d]{{2}}.*(?:\s[-\u2013\u2014]|:)\s*({_CODE})[†‡*+!]?$")
_OUTSIDE_BRACKETS = re.compile(r",(?![^(\[]*[)\]])")


def codes_in(cell: str, table: str) -> list[str]:
    """The codes of a cell in upper case, with their points. Text that is no code stays whole.

    Args:
        cell: Such as `I50.9`, `401.9, 428.0` or `Heart failure (I50.9)`.
        table: `diagnoses`; or `procedures`, where a name in words can be the code itself.
    """
    if _PLAIN.fullmatch(cell):
        return [cell]
    whole = tidy(cell).upper()
    if is_missing(whole) or whole in ("[]", "{}"):
        return []
    pieces = [tidy(piece).upper() for piece in _SEPARATOR.split(cell)]
    pieces = [piece for piece in pieces if not is_missing(piece)]
    if table == "diagnoses":
        return [code for piece in pieces for code in _diagnoses_in(piece)]
    lists = [_listed(piece, table) for piece in pieces]
    return [code for codes in lists for code in codes] if all(lists) else [whole]


def _listed(text: str, table: str) -> list[str]:
    """The codes of a text that holds nothing else."""
    if _THOUSANDS.fullmatch(text):
        return [text.replace(",", "")]
    parts = _WITHIN_A_LIST[table].split(_DECIMAL_COMMA.sub(r"\1.\2", text))
    codes = [_PADDING.sub("", part.strip(_WRAPPING)) for part in parts]
    codes = [code for code in codes if not is_missing(code)]
    if len(codes) > 1 and not all(len(code) > 2 and re.search(r"\d", code) for code in codes):
        return []
    return codes if all(re.search(r"\d", code) for code in codes) else []


def _diagnoses_in(text: str) -> list[str]:
    text = _SIDE_OR_CONFIRMED.sub("", _NAMED_SYSTEM.sub("", text))
    if " " in text and (spaced := _SPACED.fullmatch(text)):
        return [spaced[1] + ".".join(filter(None, spaced.groups()[1:]))]
    if "^" not in text and (codes := _listed(text, "diagnoses")):
        return codes
    found: list[str] = []
    described = False
    for part in map(str.strip, _OUTSIDE_BRACKETS.split(_DECIMAL_COMMA.sub(r"\1.\2", text))):
        if codes := _described(part):
            found, described = [*found, *codes], True
        elif codes := _only_codes(part):
            found += codes if not described else filter(_is_no_word, codes)
        elif not is_missing(part):
            found.append(f" {part}")
    # Words between commas belong to a description, if there is one.
    codes = [code for code in found if code[0] != " "]
    return codes if described else [code.strip() for code in found] if codes else [text]


def _only_codes(text: str) -> list[str]:
    codes = _listed(text, "diagnoses")
    return codes if all(re.fullmatch(_CODE, code) for code in codes) else []


def _is_no_word(code: str) -> bool:
    return not re.fullmatch(code_systems()["words"], code)


def _described(text: str) -> list[str]:
    """The code before a description, in brackets within it, or after its dash."""
    if (leading := _LEADING.match(text)) and _is_no_word(leading[1]):
        return [leading[1]]
    bracketed = [code for inner in _BRACKETED.findall(text) for code in _only_codes(inner)]
    return list(filter(_is_no_word, bracketed or _TRAILING.findall(text)))


@cache
def _flags() -> dict[str, str]:
    return {word: flag for flag, words in code_systems()["flags"].items() for word in words}


def _flag(text: str) -> str | None:
    text = tidy(text).strip(_WRAPPING).casefold().removesuffix(".0")
    return None if is_missing(text) else _flags().get(text.split(" - ")[0], UNREAD_FLAG)


def flags_in(cell: str, codes: int) -> list[str | None]:
    """The present-on-admission flag of each of a row's codes.

    One flag holds for them all. Several are in the order of the codes, and a list that does not
    line up with them gives UNREAD_FLAG for each.
    """
    if (flag := _flag(cell)) != UNREAD_FLAG:
        return [flag] * codes
    listed = [_flag(part) for part in re.split(r"\r\n|[;|,/~\n\t]", cell)]
    readings: tuple[list[str | None], ...] = (
        listed,
        list(filter(None, listed)),
        [_flag(word) for word in cell.split()],
        [_flag(letter) for letter in cell] if re.fullmatch("[YNUW1EX ]+", cell) else [],
    )
    return next((each for each in readings if len(each) == codes), [UNREAD_FLAG] * codes)
