"""Who was studied: the flow of cases, and who has a label."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure as Canvas

from periop.core.disclosure import hidden_cells, is_small
from periop.evaluation.evidence import Evidence
from periop.evaluation.statistics import Counts, OutcomeStatistics, Statistics
from periop.report import wording
from periop.report.blocks import Block, Figure, Heading, Table
from periop.report.canvas import INK, TOP, WIDTH, wrapped
from periop.report.sections.characteristics import compared_groups
from periop.report.sections.targets import SECTIONS
from periop.report.wording import HIDING, count, counted, share


def flow(evidence: Evidence, statistics: Statistics) -> list[Block]:
    outcomes = list(statistics.outcomes.values())
    blocks: list[Block] = [
        Figure(
            "cohort_flow",
            "Cohort flow",
            "A case whose outcome is unknown is left out for that outcome alone.",
            partial(_draw_flow, boxes=_flow_boxes(evidence, outcomes)),
        )
    ]
    rows = [
        [
            found.name,
            count(found.labeled.cases),
            count(found.labeled.patients),
            share(found.labeled.events, found.labeled.cases),
            share(sum(found.unknown_reasons.values()), len(evidence.analysis.rows)),
            count((tested := found.held_out[evidence.models[0]]).cases),
            count(tested.events),
        ]
        for found in outcomes
    ]
    header = [
        "Outcome",
        "Labeled cases",
        "Patients",
        "Events",
        "Unknown",
        "Cases tested",
        "Events tested",
    ]
    blocks.append(Table("outcomes", "Cases and events", "", header, rows))
    if evidence.kind == "development":
        splits = evidence.splits.filter(repeat=0).select(
            "name", "training_rows", "test_rows", "dropped_rows"
        )
        rows = [[name, *map(count, sizes)] for name, *sizes in splits.rows()]
        caption = "Cases are dropped to keep a patient, or a later label, out of the training part."
        header = ["Split", "Training cases", "Test cases", "Dropped"]
        blocks.append(
            Table("splits", "Training and test parts", caption, header, rows, folded=True)
        )
    return blocks + _unlabeled(outcomes)


def safe_total(evidence: Evidence, number: int, noun: str) -> str:
    """Of the extract's cases: rounded where it would give away a hidden count of exclusions."""
    if any(is_small(step.excluded) for step in evidence.analysis.flow):
        return f"about {round(number, -1):,} {noun}s"
    return counted(number, noun)


def _sizes(name: str, counts: Counts) -> str:
    return wrapped(
        f"{name}: {counted(counts.cases, 'case')}, {counted(counts.events, 'event')}", 54
    )


def _flow_boxes(evidence: Evidence, outcomes: list[OutcomeStatistics]) -> list[tuple[str, str]]:
    """Each box, with the exclusions that lead from it to the next."""
    steps = [step for step in evidence.analysis.flow if step.excluded]
    boxes = []
    if steps:
        start = wording.capitalized(
            safe_total(evidence, steps[0].excluded + steps[0].remaining, "case")
        )
        reasons = [wrapped(f"{count(step.excluded)}: {step.label}", 38, 3) for step in steps]
        boxes.append((f"{start} in the extract", "\n".join(["Excluded", *reasons])))
    unknown = [
        wrapped(f"{count(cases)} for {found.name}", 38)
        for found in outcomes
        if (cases := sum(found.unknown_reasons.values()))
    ]
    cohort = f"{cohort_size(evidence)} in the cohort"
    boxes.append((cohort, "\n".join(["Outcome unknown", *unknown]) if unknown else ""))
    analyzed = "\n".join(["Analyzed", *(_sizes(found.name, found.labeled) for found in outcomes)])
    trained = [_sizes(found.name, found.trained) for found in outcomes if found.trained]
    if not trained:
        return [*boxes, (analyzed, "")]
    tested = [_sizes(found.name, found.held_out[evidence.models[0]]) for found in outcomes]
    return [*boxes, (analyzed, ""), ("\n".join(["Trained on", *trained, "Tested on", *tested]), "")]


def has_patients(evidence: Evidence) -> bool:
    """Without a column of patients, each case's identifier stands in for one."""
    rows = evidence.analysis.rows
    return not (rows["case_id"] == rows["patient_id"]).all()


def cohort_size(evidence: Evidence) -> str:
    rows = evidence.analysis.rows
    patients = f" of {counted(rows['patient_id'].n_unique(), 'patient')}"
    return counted(len(rows), "case") + patients * has_patients(evidence)


def _draw_flow(canvas: Canvas, boxes: list[tuple[str, str]]) -> None:
    def height(words: str) -> float:
        return 0.128 * (words.count("\n") + 1) + 0.1 if words else 0

    total = TOP + sum(height(box) + height(aside) + 0.26 for box, aside in boxes) - 0.2
    canvas.set_size_inches(WIDTH, total)
    axes = canvas.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(total, 0))
    axes.set_axis_off()

    def box(words: str, left: float, top: float, fill: str) -> None:
        right, bottom = WIDTH - 0.04, top + height(words)
        axes.fill([left, right, right, left], [top, top, bottom, bottom], fc=fill, ec=INK, lw=0.6)
        axes.text(left + 0.1, (top + bottom) / 2, words, va="center", linespacing=1.3)

    def arrow(x: list[float], y: list[float], head: str) -> None:
        axes.plot(x, y, color=INK, linewidth=0.7, marker=head, markersize=3, markevery=[1])

    top = TOP
    for index, (words, aside) in enumerate(boxes):
        box(words, 0.04, top, "#e8f1f8")
        top += height(words)
        gap = height(aside) + 0.26
        if aside:
            box(aside, 0.9, top + 0.13, "white")
            arrow([0.5, 0.87], [top + gap / 2] * 2, ">")
        if index < len(boxes) - 1:
            arrow([0.5, 0.5], [top, top + gap - 0.03], "v")
        top += gap


def _unlabeled(outcomes: list[OutcomeStatistics]) -> list[Block]:
    rows = [
        [found.name, why, count(None if hidden else n)]
        for found in outcomes
        for (why, n), [hidden] in zip(
            found.unknown_reasons.items(),
            hidden_cells(np.array([[*found.unknown_reasons.values()]]).T),
            strict=True,
        )
    ]
    if not rows:
        return []
    blocks: list[Block] = [
        Heading("Who has no label"),
        Table(
            "unknown_labels",
            "Why an outcome is unknown",
            HIDING,
            ["Outcome", "Reason", "Cases"],
            rows,
            2,
        ),
    ]
    for found in outcomes:
        unknown = sum(found.unknown_reasons.values())
        blocks += compared_groups(
            f"{found.name}_labeled_and_unlabeled",
            f"Labeled against unlabeled cases: {found.name}",
            found.unlabeled,
            {"without": ("Labeled", found.labeled.cases), "with": ("Unlabeled", unknown)},
            folded=True,
        )
        blocks += SECTIONS[found.target.kind].unlabeled(found)
    return blocks
