"""A prediction in words, for FHIR notes and CDS cards."""

from periop.pipeline.manifest import SYNTHETIC_WARNING
from periop.report.wording import percent
from periop.server.scoring import Answer


def comparison(answer: Answer) -> str:
    text = f"Risk {percent(answer['risk'])}"
    if answer["low"] is not None:
        text += f" (range {percent(answer['low'])} to {percent(answer['high'])})"
    text += f"; the cohort's average is {percent(answer['average_risk'])}."
    if answer["threshold"] is None:
        return text
    side = "At or above" if answer["flagged"] else "Below"
    return f"{text} {side} the threshold of {percent(answer['threshold'])}."


def factors(answer: Answer) -> list[str]:
    return [
        f"{factor['text']} ({'raises' if factor['log_odds'] > 0 else 'lowers'} the risk)"
        for factor in answer["factors"]
    ]


def cautions(answer: Answer) -> list[str]:
    return [SYNTHETIC_WARNING] * answer["synthetic_model"] + answer["warnings"]
