"""Single patients' risks, step by step. This page is private."""

from collections import defaultdict

import numpy as np

from periop.evaluation.evidence import Evidence, Explanation
from periop.report.blocks import Bar, Card, Page, Section
from periop.report.wording import percent

_STEPS = 8
_SHOWN = {
    "Highest risk": 1.0,
    "99th centile": 0.99,
    "95th centile": 0.95,
    "75th centile": 0.75,
    "Median risk": 0.5,
    "Lowest risk": 0.0,
}


def page(evidence: Evidence) -> Page:
    sections = []
    for outcome, explanation in evidence.explanations.items():
        order = np.argsort(explanation.base + explanation.contributions.sum(axis=1), kind="stable")
        rows = {
            int(order[round(share * (len(order) - 1))]): name
            for name, share in _SHOWN.items()
            if len(order)
        }
        label = evidence.analysis.labels[outcome]["label"][explanation.rows]
        events = explanation.target.had_event(label)
        cards = [waterfall(explanation, row, name, events[row]) for row, name in rows.items()]
        sections.append(Section(outcome, cards))
    subtitle = (
        "Private: this page describes individual patients. Each step shows the risk once that "
        "input is counted. The steps are what the model relied on, not causes."
    )
    return Page("Why these patients got their risks", subtitle, evidence.synthetic, sections)


def waterfall(explanation: Explanation, row: int, rank: str, happened: bool) -> Card:
    effects = explanation.contributions[row]
    top = [
        int(index)
        for index in np.argsort(-np.abs(effects), kind="stable")[:_STEPS]
        if effects[index]
    ]
    steps = [
        (
            (feature := explanation.features[index]).phrase(explanation.inputs[feature.name][row]),
            effects[index],
        )
        for index in top
    ]
    # Hundreds of small effects can outweigh the largest, so the reader learns where they lie.
    others = defaultdict(list)
    for index in np.setdiff1d(np.flatnonzero(effects), top):
        others[explanation.features[index].source].append(effects[index])
    steps += [
        (f"Other inputs from {source.replace('_', ' ')} ({len(rest)})", sum(rest))
        for source, rest in sorted(others.items(), key=lambda each: -abs(sum(each[1])))
    ]
    logits = explanation.base[row] + np.cumsum([0, *(effect for _, effect in steps)])
    low, high = logits.min() - 0.1, logits.max() + 0.1
    places = (logits - low) / (high - low)
    risks = [percent(risk) for risk in explanation.target.predict(logits)]
    bars = [Bar("A typical case", risks[0], point=places[0], style="main")]
    for step, (words, effect) in enumerate(steps):
        start, end = sorted(places[step : step + 2])
        arrow, style = ("↑", "up") if effect > 0 else ("↓", "down")
        bars.append(Bar(words, f"{arrow} to {risks[step + 1]}", start, end, style=style))
    bars.append(Bar("This case", risks[-1], point=places[-1], style="main"))
    title = f"Case {explanation.case_ids[row]}: {risks[-1]}"
    return Card(
        title,
        f"{rank} among the cases explained, by the {explanation.model} model",
        bars,
        ("lower", "higher risk"),
        f"The outcome {'occurred' if happened else 'did not occur'}.",
    )
