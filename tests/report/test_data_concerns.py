from dataclasses import replace

import polars as pl

from periop.extract.quality import DATE_ONLY, OUT_OF_RANGE, UNKNOWN_UNIT, Quality
from periop.features.base import Feature
from periop.features.labs import Labs
from periop.report.sections import quality as quality_section
from periop.report.sections import summary
from periop.report.sections.data_concerns import data_concerns


def with_labs(evidence, *counts):
    """The same run, had it used albumin and not sodium, and counted these issues."""
    quality = Quality() + evidence.analysis.quality
    quality.rows_read["labs"] = 1000
    quality.measured.update({("labs", test, "", ""): 100 for test in ("albumin", "sodium")})
    quality.unmapped_rows["labs", "call_mrs_jones"] = 2
    for each in counts:
        quality.count(*each)
    blocks = (Labs(tests=("albumin",), statistics=("last",)),)
    plan = evidence.analysis.plan.model_copy(update={"blocks": blocks})
    return replace(evidence, analysis=replace(evidence.analysis, quality=quality, plan=plan))


def words(evidence):
    return " ".join(f"{each.lead} {each.text}" for each in data_concerns(evidence))


def test_what_cannot_change_the_result_does_not_lead(evidence):
    slight = with_labs(
        evidence,
        ("labs", "albumin", OUT_OF_RANGE, "missing", 2),
        ("labs", "sodium", OUT_OF_RANGE, "missing", 40),
        ("cases", "clinic", "not a number", "missing", 300),
        ("vitals", "time", "not a time", "dropped", 900),
    )
    assert words(slight) == ""


def test_a_material_share_leads_the_summary(evidence, statistics):
    lossy = with_labs(
        evidence,
        ("labs", "albumin", OUT_OF_RANGE, "missing", 30),
        ("labs", "time", "not a time", "dropped", 200),
        ("labs", "time", DATE_ONLY, "kept", 1000),
        ("cases", "age", "not a number", "missing", 150),
    )
    text = words(lossy)
    assert "20% of the rows of labs (time: not a time)" in text
    assert "30% of the values of albumin (outside the plausible range)" in text
    assert "of the values of age (not a number)" in text
    assert "Times are dates alone. All of the rows of labs." in text
    assert summary.blocks(lossy, statistics)[0].items[:3] == data_concerns(lossy)


def test_no_file_name_rare_text_or_small_count_is_shared(evidence):
    private = with_labs(
        evidence,
        ("", "jones_mary.csv", "not a table", "unread", 1),
        ("labs", "comment", "not one of its columns", "unread", 1),
        ("labs", "call_mrs_jones", "not a number", "missing", 2),
        ("labs", "albumin", f"{UNKNOWN_UNIT}: per dr jones", "missing", 1),
        ("labs", "albumin", OUT_OF_RANGE, "missing", 96),
    )
    shared = words(private) + str(quality_section.blocks(private))
    assert "jones" not in shared
    assert "97%" not in shared
    assert "Not every file was read." in shared
    assert "column not read" in shared


def test_thin_coverage_leads(evidence):
    analysis, rows = evidence.analysis, evidence.analysis.rows.height
    inputs = analysis.inputs.with_columns(
        albumin_last=pl.when(pl.int_range(rows) % 2 == 0).then(4.0), map_coverage=0.27
    )
    features = [*analysis.features, Feature("albumin_last", "Albumin", source="labs")]
    text = words(replace(evidence, analysis=replace(analysis, inputs=inputs, features=features)))
    assert "50% of the cohort has no lab result" in text
    assert "blood pressure covers 27% of the time" in text


def test_a_site_without_a_feed_leads_however_small(evidence):
    analysis, lost = evidence.analysis, pl.int_range(pl.len()) < 30
    analysis = replace(
        analysis,
        rows=analysis.rows.with_columns(site=lost.cast(pl.String)),
        inputs=analysis.inputs.with_columns(albumin_last=pl.when(~lost).then(4.0)),
        features=[*analysis.features, Feature("albumin_last", "Albumin", source="labs")],
    )
    assert "with gaps at some sites" in words(replace(evidence, analysis=analysis))


def test_counts_of_cases_are_not_added_up(evidence):
    half = evidence.analysis.rows.height // 2
    counts = [("labs", "test", f"cases with {what}", "missing", half) for what in ("this", "that")]
    assert words(with_labs(evidence, *counts)).count("50% of the cohort (labs: cases with") == 2
