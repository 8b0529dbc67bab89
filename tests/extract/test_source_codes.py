"""The codes of the built-in sources: dispositions, visit types, follow-up and items."""

import duckdb
import polars as pl
import pytest

import periop
from periop.extract.options import ReadingOptions
from periop.extract.reading import read_records
from periop.extract.sources.script import load_script
from periop.extract.terms.dispositions import died_by_disposition, died_in_sql
from periop.extract.terms.terminology import built_in_terms
from tests.extract.test_sources import load, write

DISPOSITIONS = {
    True: ["Expired", "Coroner", "DIED", "Funeral Home", "Expired in Medical Facility", "Óbito"],
    False: ["Home Routine", "Hospice Home", "Rehab Facility (not this hospital)", "AGAINST ADVICE",
            "CHRONIC/LONG TERM ACUTE CARE", "other-hcf", "Jail/Prison"],
    None: ["", "UNK", "Other", "7", "Not expired", "Still in hospital", "Expected"],
}  # fmt: skip


def test_dispositions_mean_the_same_in_python_and_sql():
    with duckdb.connect() as connection:
        for verdict, texts in DISPOSITIONS.items():
            for text in texts:
                [(in_sql,)] = connection.execute(f"SELECT {died_in_sql('$1')}", [text]).fetchall()
                assert (text, died_by_disposition(text), in_sql) == (text, verdict, verdict)


def omop(folder, visits, **more):
    """A person, a visit from 1 to 10 January and an operation for each (concept, discharge)."""

    def rows(header, row):
        return " | ".join([header, *(row.format(n, *visit) for n, visit in enumerate(visits, 1))])

    write(
        folder,
        person=rows(
            "person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth",
            "{0},8507,1950,1,1",
        ),
        visit_occurrence=rows(
            "visit_occurrence_id,person_id,visit_concept_id,visit_start_date,visit_end_date,"
            "discharged_to_concept_id,discharged_to_source_value",
            "{0},{0},{1},2020-01-01,2020-01-10,{2}",
        ),
        procedure_occurrence=rows(
            "procedure_occurrence_id,person_id,procedure_concept_id,procedure_date,"
            "visit_occurrence_id,procedure_source_value",
            "{0},{0},0,2020-01-02,{0},op",
        ),
        **more,
    )


def test_omop_visits_by_their_ancestors_and_discharges(tmp_path):
    visits = [(8717, "4216643,"), (5, "0,Coroner"), (262, "0,Home"), (8870, "0,?"), (6, ",")]
    ancestors = "ancestor_concept_id,descendant_concept_id | 9201,5 | 9203,262 | 1,6"
    omop(tmp_path, visits, concept_ancestor=ancestors)
    assert load(tmp_path, source="omop").cases.select("visit_type", "died_in_hospital").rows() == [
        ("inpatient", True),
        ("inpatient", True),
        ("inpatient", False),
        ("emergency", None),
        ("other", None),
    ]


@pytest.mark.parametrize(
    ("setting", "expected"), [("", (2, 20)), ("followed_until: 2020-01-15", (0, 0))]
)
def test_omop_follow_up_does_not_depend_on_having_died(tmp_path, setting, expected):
    ends = [*(f"{number},2020-01-10" for number in range(1, 20)), "20,2021-01-01"]
    omop(
        tmp_path / "data",
        [(9201, ",")] * 20,
        death="person_id,death_date | 1,2020-01-10 | 2,2020-01-10",
        observation_period=" | ".join(["person_id,observation_period_end_date", *ends]),
    )
    (tmp_path / "study.yaml").write_text(
        f"data: data\nsource: omop\npredictors: [age]\n{setting}\n"
        "outcomes: {death: {kind: death, within: 30d}}"
    )
    labels = periop.table(tmp_path / "study.yaml")["death"]
    assert (labels.sum(), labels.count()) == expected


def test_an_omop_result_takes_the_specimen_that_it_is_linked_to(tmp_path):
    omop(
        tmp_path,
        [(9201, ",")],
        concept="concept_id,concept_name,concept_code,vocabulary_id"
        " | 1,specimen.specimen_id,x,CDM | 2,Urine specimen,122575003,SNOMED",
        specimen="specimen_id,person_id,specimen_concept_id | 9,1,2",
        measurement="person_id,measurement_concept_id,measurement_date,value_as_number,"
        "unit_concept_id,visit_occurrence_id,measurement_source_value,unit_source_value,"
        "measurement_event_id,meas_event_field_concept_id"
        " | 1,0,2020-01-02,40,0,1,Creatinine,mg/dL,9,1 | 1,0,2020-01-03,1,0,1,Creatinine,mg/dL,9,3",
    )
    labs = load(tmp_path, source="omop").labs
    assert labs["test"].to_list() == ["creatinine_in_urine", "creatinine"]


def test_mimics_theater_fluids_urine_and_arterial_pressures(tmp_path):
    fluids = {226364: "crystalloid", 226365: "colloid", 226367: "plasma", 226368: "red_cells",
              226369: "platelets", 226372: "cell_saver"}  # fmt: skip
    time = "2152-01-01 09:00:00"
    write(
        tmp_path,
        patients="subject_id,gender,anchor_age,anchor_year,dod | 1,F,60,2150,",
        admissions="subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,"
        "admission_location,insurance,race,hospital_expire_flag"
        " | 1,2,2152-01-01 08:00:00,2152-01-09 08:00:00,,URGENT,ER,Other,ASIAN,0",
        chartevents="hadm_id,charttime,itemid,valuenum"
        + "".join(f" | 2,{time},{row}" for row in ("225309,120", "225310,60", "225312,80")),
        inputevents="hadm_id,starttime,endtime,itemid,amount,amountuom,rate,rateuom"
        + "".join(f" | 2,{time},{time},{item},300,ml,," for item in fluids),
        outputevents=f"hadm_id,charttime,itemid,value | 2,{time},226561,50 | 2,{time},226567,70",
    )
    found = load(tmp_path, source="mimic-iv")
    assert dict(found.vitals.select("signal", "value").rows()) == {"sbp": 120, "dbp": 60, "map": 80}
    totals = dict(found.drugs.group_by("drug").agg(pl.col("dose").sum()).rows())
    assert totals == dict.fromkeys(fluids.values(), 300) | {"urine": 120}


def test_fio2_is_a_percentage_however_it_is_written():
    given = [(0.5, "fraction"), (50, "%"), (0.5, "%"), (0.5, None), (50, None), (1000, "%")]
    rows = [("c", f"2022-05-10 09:0{at}", "FiO2", *each) for at, each in enumerate(given)]
    vitals = pl.DataFrame(rows, ["case_id", "time", "signal", "value", "unit"], orient="row")
    frames = {"cases": pl.DataFrame({"case_id": ["c"]}), "vitals": vitals}
    assert read_records(frames, ReadingOptions())[0].vitals["value"].to_list() == [50] * 5


def test_each_loinc_code_has_one_meaning_and_the_right_check_digit():
    tables = map(built_in_terms, ("labs", "vitals", "specimens"))
    codes = [code for terms in tables for term in terms.values() for code in term.loinc]
    assert len(codes) == len(set(codes))
    for code in codes:
        digits = [int(digit) for digit in reversed(code.replace("-", ""))]
        doubled = sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])
        assert (sum(digits[::2]) + doubled) % 10 == 0, code


@pytest.mark.parametrize("source", ["physionet2012", "vitaldb", "inspire", "mimic-iv"])
def test_made_up_dates_are_declared(source):
    assert load_script(ReadingOptions(source=source)).calendar != "real"
