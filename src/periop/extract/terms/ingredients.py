"""The drug behind a product's name, and the strength and unit that the name states."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

from periop.extract.parsing.values import tidy
from periop.extract.terms.dose_units import is_dose_unit
from periop.extract.terms.meanings import data_file
from periop.extract.terms.units import normalize_unit

_NUMBER = r"(?:\d+(?:\.\d+)?|\.\d+)"
_AMOUNT = r"(?:mg|mcg|ug|g|units?|unt|iu|u)\b"
_PER_VOLUME = re.compile(rf"({_NUMBER}) ?({_AMOUNT}) ?/ ?({_NUMBER})? ?ml\b")
_WORD = re.compile(rf"d5[a-z]*|{_NUMBER}|[^\W\d_]+")
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_UNIT_WORDS = ("kg", "min", "h", "hr", "hour", "unt")
_LONGEST_PHRASE = 4  # words
_NEUTRAL, _DILUENT, _SOLUTE = "neutral word", "diluent word", "solute word"


@cache
def _product_words() -> dict[str, str]:
    lists = data_file("products")
    return (
        dict.fromkeys([*lists["salts"], *lists["forms"]], _NEUTRAL)
        | dict.fromkeys(lists["diluents"], _DILUENT)
        | dict.fromkeys(lists["solutes"], _SOLUTE)
    )


def _plain(product: str) -> str:
    text = tidy(product).casefold().replace("μ", "u").replace("_", " ")
    text = re.sub(r"(?<=[1-9]),(?=\d{3}\b)|(?<=\d0),(?=\d{3}\b)", "", text)  # 1,000 mL
    return re.sub(r"(?<=\d),(?=\d)", ".", text)


def _phrases(text: str, known: Callable[[str], str | None]) -> Iterator[tuple[str, str | None]]:
    """Each phrase with its term or kind of word, or None. Numbers and units are passed over."""
    words, first = _WORD.findall(text), 0
    while first < len(words):
        for length in range(min(_LONGEST_PHRASE, len(words) - first), 0, -1):
            phrase = " ".join(words[first : first + length])
            if meaning := _product_words().get(phrase) or known(phrase):
                yield phrase, meaning
                break
        else:
            if not (phrase[-1].isdigit() or phrase in _UNIT_WORDS or is_dose_unit(phrase)):
                yield phrase, None
        first += length


def ingredient(product: str, known: Callable[[str], str | None]) -> str | None:
    """The one known drug or fluid that a product holds.

    `Phenylephrine HCl 50 mg in 250 mL saline` is phenylephrine. `Lidocaine with epinephrine` and
    `Phenylephrine nasal spray` are nothing known: every word must be accounted for.

    Args:
        product: The name as charted.
        known: Finds the term for a name or synonym.
    """
    text = _plain(product)
    phrases = dict(_phrases(text, known))
    meanings = set(phrases.values()) - {_NEUTRAL}
    drugs = meanings - {_DILUENT, _SOLUTE, "crystalloid"}
    if drugs or not meanings:
        return drugs.pop() if len(drugs) == 1 else None
    # Nothing is in the diluent, so it is a fluid, unless it is hypertonic.
    percents = {float(number) for number in re.findall(rf"({_NUMBER}) ?%", text)}
    percents |= {float(number) / 10 for number in re.findall(rf"({_NUMBER}) ?mg/ml", text)}
    solutes = [phrase for phrase, meaning in phrases.items() if meaning == _SOLUTE]
    strengths = data_file("products")["solutes"]
    usual = {each for solute in ("nacl", *solutes) for each in strengths[solute]}
    is_fluid = percents <= usual and (percents or meanings != {_SOLUTE})
    return known("crystalloid") if is_fluid and not re.search(r"\d ?g\b", text) else None


@lru_cache(maxsize=4096)
def unit_in(product: str) -> str | None:
    """The unit of the doses, where the name ends in it: `Norepinephrine (mcg/min)`."""
    units = [part for part in _BRACKETED.findall(product) if is_dose_unit(part)]
    return normalize_unit(units[-1]) if units else None


@lru_cache(maxsize=4096)
def strength_in(product: str) -> tuple[float, str] | None:
    """How much is in 1 mL, and in what unit: `Norepinephrine 4 mg/250 mL` is (0.016, "mg").

    None unless the name gives one strength, with its units.
    """
    text = _plain(product)
    stated = _PER_VOLUME.findall(text)
    if not stated:
        amounts = re.findall(rf"({_NUMBER}) ?({_AMOUNT})(?! ?/)", text)
        volumes = re.findall(rf"({_NUMBER}) ?ml\b(?! ?/)", text)
        stated = [(*amount, volume) for amount in amounts for volume in volumes]
    # `1 mg/mL in 250 mL saline` is the vial's strength, and not the bag's.
    elif re.search(rf"\bin\b.*{_NUMBER} ?ml\b", _PER_VOLUME.sub("", text)):
        return None
    if len(stated) != 1 or not float(stated[0][0]) or not float(stated[0][2] or 1):
        return None
    amount, unit, volume = stated[0]
    return float(amount) / float(volume or 1), str(normalize_unit(unit.replace("unt", "U")))
