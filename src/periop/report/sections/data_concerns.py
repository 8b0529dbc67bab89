"""What was lost or doubted in reading, where it is enough to change a result.

The shares that count as enough are periop's own. No value, file name or small count is shown.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import polars as pl

from periop.core.disclosure import is_small
from periop.core.problems import Problem
from periop.dataset.coverage import gaps
from periop.dataset.predictors import column_named
from periop.dataset.result import Analysis
from periop.evaluation.evidence import Evidence
from periop.extract.columns import NAME
from periop.extract.quality import DATE_ONLY, DUPLICATE, UNKNOWN_PATIENT
from periop.extract.terms.meanings import meanings
from periop.extract.terms.terminology import terminology
from periop.report.blocks import Paragraph
from periop.report.sections.quality import shareable_problems, unread_files
from periop.report.wording import capitalized, listed

_MATERIAL = 0.05  # of a table's rows, or of one test's or column's values
_THIN_FEED = 0.2  # of the cohort, with nothing from a table
_THIN_PRESSURES = 0.8  # of the time, with a pressure
_MOSTLY_BLANK = 0.5
_MOST_CLAUSES = 4
_FEEDS = {
    "labs": "lab result",
    "vitals": "vital sign",
    "drugs": "drug or fluid",
    "diagnoses": "diagnosis",
}
_LEADS = {
    "dropped": ("Rows were dropped.", "The results rest on the rest."),
    "missing": ("Values could not be used.", "They were taken as missing."),
    "dated": (
        "Times are dates alone.",
        "Each counts as known only at the end of its day, so the model may lack that day's values.",
    ),
    "kept": ("Some data is in doubt.", "It was used all the same."),
}


def data_concerns(evidence: Evidence) -> list[Paragraph]:
    """For the head of the summary, the likeliest to matter first."""
    found = []
    if files := unread_files(evidence.analysis.quality):
        what = (
            "A file or sheet beside the data was"
            if files == 1
            else f"{files:,} files or sheets beside the data were"
        )
        text = (
            f"{what} not read. Any rows there that belong to this study are absent from its "
            "results. `periop check` names each."
        )
        found.append(Paragraph(text, "Not every file was read."))
    clauses = _material(evidence)
    for kind, (lead, consequence) in _LEADS.items():
        found += _paragraph(lead, clauses[kind], consequence)
    found += _paragraph(
        "Coverage is thin.",
        [*_thin_feeds(evidence), *_thin_pressures(evidence), *_blank_predictors(evidence)],
        "If that is a gap in the export, the results will change once it is filled.",
    )
    return found


def _paragraph(lead: str, clauses: list[str], consequence: str) -> list[Paragraph]:
    if not clauses:
        return []
    more = ["and more, under Data quality"] * (len(clauses) > _MOST_CLAUSES)
    text = capitalized("; ".join([*clauses[:_MOST_CLAUSES], *more]))
    return [Paragraph(f"{text}. {consequence}", lead)]


def _share(part: int, whole: int) -> str:
    """In words where a figure would give a small count away."""
    if part >= whole:
        return "all"
    if is_small(whole - part) or part / whole >= 0.995:
        return "most" if 2 * part > whole else "some"
    if is_small(part):
        return "some"
    return "under 1%" if 100 * part < whole else f"{part / whole:.0%}"


def _material(evidence: Evidence) -> dict[str, list[str]]:
    """By kind, a clause for each used table, test or column of which a material share is hit."""
    usage, hit = _Usage(evidence), defaultdict[tuple[str, str, int], Counter[str]](Counter)
    for problem in shareable_problems(evidence.analysis.quality):
        if (kind := _kind(problem)) and (among := usage.among(problem)):
            named = among[0].startswith("the rows") and problem.column
            hit[kind, *among][f"{named}: " * bool(named) + problem.issue] += problem.rows
    clauses: dict[str, list[str]] = defaultdict(list)
    for (kind, subject, whole), reasons in sorted(
        hit.items(), key=lambda item: (-item[1].total() / item[0][2], item[0])
    ):
        # A row is dropped once and a value is lost once, but a row can have several other issues.
        adds_up = kind == "dropped" or (kind == "missing" and subject.startswith("the values"))
        rows = reasons.total() if adds_up else max(reasons.values())
        if rows >= _MATERIAL * whole:
            explained = kind == "dated" or subject.startswith("the cohort")
            why = "" if explained else f" ({reasons.most_common(1)[0][0]})"
            clauses[kind].append(f"{_share(rows, whole)} of {subject}{why}")
    return clauses


def _kind(problem: Problem) -> str | None:
    if problem.effect in ("dropped", "missing"):
        return None if problem.issue == DUPLICATE else problem.effect
    if problem.effect != "kept":
        return None
    if problem.issue == DATE_ONLY:
        return "dated"
    unmatched = problem.issue in (UNKNOWN_PATIENT, "not in patients")
    doubted = problem.fix or problem.setting or problem.issue.startswith("one of several units")
    return "kept" if unmatched or doubted or _counts_cases(problem) else None


def _counts_cases(problem: Problem) -> bool:
    return problem.issue.startswith("cases ")


class _Usage:
    """What the study uses, and how many rows each thing has."""

    def __init__(self, evidence: Evidence) -> None:
        study, analysis = evidence.study, evidence.analysis
        self._study, self._analysis, self._quality = study, analysis, analysis.quality
        labeled = set().union(
            *(each.reads() for each in study.outcomes.values()),
            *(each.reads() for each in study.comparators),
        )
        self._tables = analysis.plan.tables | labeled
        columns = analysis.rows.columns
        self._columns = {column_named(name, study, columns) for name in study.named_columns}
        self._columns |= {*analysis.plan.readable_columns, "case_id", "patient_id"}
        if self._tables != {"cases"}:
            self._columns |= {"start", "end", "admitted", "discharged", "encounter_id"}
        kinds = {getattr(outcome, "kind", "") for outcome in study.outcomes.values()}
        self._columns |= {"died_in_hospital"} if "death" in kinds else set()
        self._columns |= {each.kind for each in study.comparators}
        self._creatinine = "aki" in kinds
        self._among = {key[:3]: rows for key, rows in self._quality.among.items()}
        self._measured: Counter[tuple[str, str]] = Counter()
        for (table, name, *_), rows in self._quality.measured.items():
            self._measured[table, name] += rows

    def among(self, problem: Problem) -> tuple[str, int] | None:
        """What the problem's rows are a share of, in words and as a count; None if it is unused."""
        table, column = problem.table, problem.column
        rows = self._quality.rows_read[table]
        if table not in self._tables or not rows:
            return None
        if _counts_cases(problem):
            return f"the cohort ({problem.table}: {problem.issue})", self._analysis.rows.height
        if table in ("cases", "patients") and problem.effect != "dropped":
            used = table == "patients" or column in self._columns
            return (f"the values of {column}", rows) if used else None
        if table in NAME and column and column not in meanings(table):
            name = terminology(table, self._study).canonical(column)
            if not self._uses(table, name):
                return None
            among = self._among.get((table, column, problem.issue), 0)
            if values := max(self._measured[table, column], among):
                return f"the values of {name}", values
        return f"the rows of {table}", rows

    def _uses(self, table: str, name: str) -> bool:
        plan = self._analysis.plan
        if any(table in step.reads() for step in plan.steps) or (
            self._creatinine and name == "creatinine"
        ):
            return True
        return any(
            column.startswith(f"{name}_")
            for block in plan.blocks
            if table in block.reads()
            for column in block.columns
        )


def _thin_feeds(evidence: Evidence) -> Iterator[str]:
    analysis = evidence.analysis
    for table, noun in _FEEDS.items():
        # A count is 0 where there is nothing, so it does not show that the table reaches a case.
        names = [
            feature.name
            for feature in analysis.features
            if feature.source == table and not feature.name.endswith("_count")
        ]
        if not names:
            continue
        blank = analysis.inputs.select(pl.all_horizontal(pl.col(names).is_null())).to_series()
        empty, rows, where = int(blank.sum()), len(blank), _gaps_in(analysis, table, ~blank)
        if where or empty >= _THIN_FEED * rows:
            yield f"{_share(empty, rows)} of the cohort has no {noun} that the model uses{where}"


def _gaps_in(analysis: Analysis, table: str, covered: pl.Series) -> str:
    """Whether a feed broke or began, which even a small share of the cohort shows."""
    groups = {"at some sites": analysis.rows.get_column("site", default=None)}
    if analysis.dated:
        groups["in some months"] = analysis.rows["predicted_at"].dt.truncate("1mo")
    found = []
    for words, group in groups.items():
        if group is not None:
            frame = pl.DataFrame({"group": group, "covered": covered}).group_by("group")
            counts = frame.agg(pl.col("covered").sum(), cases=pl.len(), table=pl.lit(table))
            found += [words] * bool(gaps(counts).height)
    return f", with gaps {listed(found)}" * bool(found)


def _thin_pressures(evidence: Evidence) -> Iterator[str]:
    covered = evidence.analysis.inputs.get_column("map_coverage", default=None)
    if covered is None or is_small(len(shares := covered.filter(covered > 0))) or shares.is_empty():
        return
    if (mean := shares.sum() / len(shares)) < _THIN_PRESSURES:
        yield (
            f"blood pressure covers {mean:.0%} of the time in the cases that have any, so minutes "
            "of low pressure are undercounted"
        )


def _blank_predictors(evidence: Evidence) -> Iterator[str]:
    inputs = evidence.analysis.inputs
    names = [
        name
        for name in evidence.analysis.plan.predictors
        if inputs[name].null_count() > _MOSTLY_BLANK * inputs.height
    ]
    if names:
        shown = listed(names[:5] + ["others"] * (len(names) > 5))
        yield f"over half of the cohort has no value for {shown}"
