"""The TRIPOD+AI checklist, with what the report answers and what only authors can."""

from periop.evaluation.evidence import Evidence
from periop.report.blocks import Block, Paragraph, Table

OPEN = "Open: for the authors"
# Item, topic, the kind of run that it is for (empty: both), and where the report answers it.
_ITEMS = (
    ("1", "Title", "", OPEN),
    ("2", "Abstract", "", f"{OPEN}; figures in Summary"),
    ("3a", "Clinical setting and existing models", "", OPEN),
    ("3b", "Intended patients, use and users", "", OPEN),
    ("3c", "Known health inequalities", "", OPEN),
    ("4", "Aims", "", OPEN),
    ("5a", "Data sources", "", f"{OPEN}; hashes in Provenance"),
    ("5b", "Dates", "", f"{OPEN}; any months are in Methods, Participants"),
    ("6a", "Centers", "", OPEN),
    ("6b", "Eligibility", "", "Cohort; Methods, Participants"),
    ("6c", "Treatments", "", OPEN),
    ("7", "Cleaning and quality checks", "", "Data quality"),
    ("8a", "Outcome and horizon", "", "Methods, Outcome"),
    ("8b", "Who judged the outcome", "", OPEN),
    ("8c", "Blinding", "", OPEN),
    ("9a", "Choice of predictors", "development", OPEN),
    ("9b", "Predictors' definition and timing", "", "Methods, Predictors"),
    ("9c", "Who judged the predictors", "", OPEN),
    ("10", "Sample size", "", "Methods, Sample size"),
    ("11", "Missing data", "", "Table 1; Methods, Missing data"),
    ("12a", "Data splits", "development", "Methods, Validation"),
    ("12b", "Predictor transforms", "development", "Methods, Model"),
    ("12c", "Model, tuning, internal validation", "development", "Methods, Model and Validation"),
    ("12d", "Handling of differences between centers", "", "centers"),
    ("12e", "Performance measures", "", "Methods, Statistical analysis"),
    ("12f", "Updating", "validation", "Methods, Model, if the model was recalibrated"),
    ("12g", "How predictions were computed", "validation", "Methods, Model"),
    ("13", "Class imbalance, and recalibration after it", "", "Methods, Model"),
    ("14", "Fairness", "", "subgroups"),
    ("15", "Output and thresholds", "development", "Methods, Thresholds; Results, Alerts"),
    ("16", "How development and evaluation data differ", "", "parts"),
    ("17", "Ethics", "", OPEN),
    ("18a", "Funding", "", OPEN),
    ("18b", "Conflicts of interest", "", OPEN),
    ("18c", "Protocol", "", OPEN),
    ("18d", "Registration", "", OPEN),
    ("18e", "Access to data", "", OPEN),
    ("18f", "Access to code", "", f"{OPEN}; study and versions in Provenance"),
    ("19", "Patient and public involvement", "", OPEN),
    ("20a", "Patient flow", "", "Cohort"),
    ("20b", "Characteristics", "", "Table 1"),
    ("20c", "Comparison with development data", "validation", "Case mix"),
    ("21", "Patients and events in each analysis", "", "Cohort; Results"),
    ("22", "The full model", "development", "The model folder; any equation in Further results"),
    ("23a", "Performance with intervals and subgroups", "", "Results"),
    ("23b", "Variation across centers", "", "centers"),
    ("24", "Results of updating", "validation", "Results, if the model was recalibrated"),
    ("25", "Interpretation", "", OPEN),
    ("26", "Limitations", "", f"{OPEN}; see Summary"),
    ("27a", "Poor or missing inputs in use", "development", OPEN),
    ("27b", "What users must do and know", "development", OPEN),
    ("27c", "Next research", "", OPEN),
)  # fmt: skip


def blocks(evidence: Evidence) -> list[Block]:
    study = evidence.study
    by_center = "Results, Subgroups" if "site" in study.subgroups else OPEN
    if evidence.kind == "development" and study.validation.leave_out:
        by_center = "Results, Stability"
    depends = {"centers": by_center, "subgroups": "Results, Subgroups" if study.subgroups else OPEN}
    depends["parts"] = "Methods, Validation; " + (
        "Table 1" if evidence.kind == "development" else "Case mix"
    )
    rows = [
        [
            item,
            topic,
            depends.get(where, where) if kind in ("", evidence.kind) else "Does not apply",
        ]
        for item, topic, kind, where in _ITEMS
    ]
    left = sum(row[2].startswith(OPEN) for row in rows)
    caption = (
        "Topics are shortened; see Collins GS et al., BMJ 2024;385:e078378 for the full wording."
    )
    return [
        Paragraph(
            f"{left} of the {len(rows)} items can be answered only by the study's authors, and "
            "are left open."
        ),
        Table(
            "tripod_ai_checklist",
            "Where each item is reported",
            caption,
            ["Item", "Topic", "Where"],
            rows,
            3,
            folded=True,
        ),
    ]
