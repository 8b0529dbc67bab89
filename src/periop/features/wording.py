"""Plain words and units for canonical names."""

from periop.extract.terms.terminology import terminology
from periop.features.base import Feature

# Features of these draw on the line and the cuff alike.
_PRESSURES = {"map": "MAP", "sbp": "systolic pressure", "dbp": "diastolic pressure"}
_PREDICTORS = {"age": ("Age", "years"), "asa": ("ASA class", ""), "bmi": ("BMI", "")}


def plain(name: str) -> str:
    return name.replace("_", " ")


def sentence_case(words: str) -> str:
    """Capitalize an ordinary first word; pH and eGFR stay as they are."""
    return words[:1].upper() + words[1:] if words.split(" ")[0].islower() else words


def signal_words(name: str) -> tuple[str, str]:
    terms = terminology("vitals")
    return _PRESSURES.get(name) or terms.label(name), terms.unit(name) or ""


def analyte_words(name: str) -> tuple[str, str]:
    terms = terminology("labs")
    return terms.label(name), terms.unit(name) or ""


def predictor_feature(name: str) -> Feature:
    return Feature(name, *_PREDICTORS.get(name, (sentence_case(plain(name)), "")))
