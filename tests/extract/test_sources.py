"""A hospital's own sources, and the built-in ones on small files made here."""

import sqlite3
from datetime import datetime, timedelta

import polars as pl
import pytest

from periop.core.errors import InputError
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract

OWN = """
-- input: results = lab_*.csv
-- table: cases
WITH timed AS (SELECT * FROM "OR log")
SELECT op AS case_id, mrn AS patient_id, day AS start FROM timed;  -- one row an operation
-- table: labs
SELECT patient_id, start AS time, 'K' AS test, k AS value
FROM results JOIN periop.cases ON op = case_id
-- table: events optional
SELECT * FROM airway
"""


def write(folder, **files):
    for name, text in files.items():
        (folder / f"{name}.csv").parent.mkdir(exist_ok=True)
        (folder / f"{name}.csv").write_text(text.replace(" | ", "\n") + "\n")


def load(data, cache=None, **settings):
    [shard] = open_extract(ReadingOptions(data=data, **settings), cache=cache).shards()
    return shard.load()[0]


@pytest.fixture
def own(tmp_path):
    write(tmp_path, or_log="op;mrn;day | 1;007;13.04.2021 08:00 | 2;7;14.04.2021 08:00")
    write(tmp_path, lab_a="op;k | 1;4,5", lab_b="op;k | 2;5,5")
    (tmp_path / "own.sql").write_text(OWN)
    return tmp_path


def test_a_source_of_ones_own_reads_files_as_they_come(own, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    found = load(own, cache, source=str(own / "own.sql"))
    assert found.labs.select("patient_id", "test", "value").rows() == [
        ("007", "potassium", 4.5),
        ("7", "potassium", 5.5),
    ]
    assert found.events is None
    write(own, lab_b="op;k | 2;3,5")
    assert load(own, cache, source=str(own / "own.sql")).labs["value"].to_list() == [4.5, 3.5]
    narrowed = {
        "cases": "SELECT op AS case_id, mrn AS patient_id, day AS start FROM or_log WHERE op = '1'"
    }
    assert len(load(own, cache, source=str(own / "own.sql"), source_tables=narrowed).labs) == 1
    assert {path.stat().st_mode & 0o077 for path in cache.glob("*.parquet")} == {0}


def test_a_source_reads_frames_and_databases(tmp_path, monkeypatch):
    tables = {"cases": "SELECT op AS case_id, years + 1 AS age FROM ops"}
    with sqlite3.connect(tmp_path / "x.db") as database:
        database.executescript(
            "CREATE TABLE ops (op TEXT, years INTEGER); INSERT INTO ops VALUES ('a', 49)"
        )
    monkeypatch.setenv("HOSPITAL", f"sqlite://{tmp_path / 'x.db'}")
    for data in ({"url_variable": "HOSPITAL"}, {"ops": pl.DataFrame({"op": ["a"], "years": [49]})}):
        assert load(data, source_tables=tables).cases.select("case_id", "age").rows() == [("a", 50)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("FROM read_csv('{outside}')", "Permission"),
        ("FROM '{outside}'", "lacks"),
        ("FROM '../outside/secret.csv'", "lacks"),
        ("COPY (SELECT 1) TO '{outside}'", "exactly one SELECT"),
        ("SELECT 1; SELECT 2", "exactly one SELECT"),
        ("FROM or_lg", "Did you mean"),
        ("FROM periop.cases", "depends on itself"),
        ("FROM periop.case", "Did you mean 'cases'"),
        ("SELECT nothing FROM or_log", "table cases: .*nothing"),
        ("SELECT day::INTEGER AS age FROM or_log", "table cases: .*Could not convert"),
    ],
)
def test_sql_reads_the_named_data_alone_and_its_errors_are_plain(
    own, tmp_path_factory, sql, message
):
    outside = tmp_path_factory.mktemp("outside") / "secret.csv"
    outside.write_text("age\n1\n")
    with pytest.raises(InputError, match=message):
        load(
            own,
            tmp_path_factory.mktemp("cache"),
            source_tables={"cases": sql.format(outside=outside)},
        )
    assert outside.read_text() == "age\n1\n"


def test_an_unknown_or_misplaced_source_is_explained(own):
    with pytest.raises(InputError, match="Did you mean 'mimic-iv'"):
        load(own, source="mimic")
    with pytest.raises(InputError, match=r"which .* lacks"):
        load(own, source="physionet2012")


def test_physionet_folders(tmp_path):
    (tmp_path / "set-c").mkdir()
    for record in (1, 2, 3):
        rows = f"RecordID,{record} Age,60 Gender,-1 Height,-1 ICUType,2 Weight,-1".split()
        lines = [*(f"00:00,{row}" for row in rows), "47:59,Mg,2", "48:00,HR,80", "01:00,,5"]
        (tmp_path / f"set-c/{record}.txt").write_text(
            "Time,Parameter,Value\r\n" + "\r\n".join(lines)
        )
    (tmp_path / "Outcomes-c.txt").write_text(
        "RecordID,SAPS-I,SOFA,Length_of_stay,Survival,In-hospital_death\n1,-1,3,5,-1,0\n2,9,3,2,"
        "1,1\n3,9,3,4,-23,0\n"
    )
    extract = open_extract(ReadingOptions(data=tmp_path, source="physionet2012"))
    assert extract.cases.select("subset", "sex", "icu_type", "weight", "saps_i").row(0) == (
        "c",
        None,
        "cardiac surgery",
        None,
        None,
    )
    assert extract.patients["died"].to_list() == [None, datetime(2000, 1, 3), None]
    assert extract.patients["followed_until"].is_null().to_list() == [False, False, True]
    found, quality = extract.shards()[0].load()
    assert found.labs.select("time", "test", "value").row(0) == (
        datetime(2000, 1, 2, 23, 59),
        "magnesium",
        2,
    )
    assert found.vitals["time"].to_list() == extract.cases["end"].to_list()
    assert quality.frame().filter(table="vitals", action="dropped")["rows"].sum() == 3


def test_vitaldb_labs_tracks_and_recordings(tmp_path):
    import vitaldb

    write(
        tmp_path,
        clinical_data="caseid,subjectid,casestart,caseend,anestart,aneend,opstart,opend,adm,dis,"
        "death_inhosp,opname"
        " | 1,9,0,900,-60,800,60,660,-3600,82800,0,A | 2,9,0,900,0,-3.69e9,60,660,-3600,82800,0,B",
        lab_data="caseid,dt,name,result | 1,-600,crp,1.5 | 2,-600,pt%,90",
        trks="caseid,tname,tid | 1,Solar8000/ART_MBP,aa | 1,Orchestra/NEPI_RATE,bb"
        " | 1,SNUADC/ART,cc",
        aa="Time,Solar8000/ART_MBP | 2,70 | 4,60",
        bb="Time,Orchestra/NEPI_RATE | 1,0 | 2,30 | 3,30 | 4,0 | 5,6 | 6,6",
        cc="Time,SNUADC/ART | 0,unread",
    )
    recording = vitaldb.VitalFile()
    recording.dtend = recording.dtstart + 10
    recording.add_track("Solar8000/HR", [{"dt": recording.dtstart + 3, "val": 72}])
    recording.to_vital(str(tmp_path / "0002.vital"))

    found = load(tmp_path, source="vitaldb")
    first, second = datetime(2000, 1, 1, 1), datetime(2005, 1, 1, 1)
    assert found.cases["end"].to_list() == [
        first + timedelta(seconds=800),
        second + timedelta(seconds=900),
    ]
    assert found.labs.select("test", "value").rows() == [("crp", 15), ("pt_activity", 90)]
    assert sorted(found.vitals.select("case_id", "time", "signal", "value").rows()) == [
        ("1", first.replace(second=2), "map", 70),
        ("1", first.replace(second=4), "map", 60),
        ("2", second.replace(second=3), "heart_rate", 72),
    ]
    assert found.drugs.select(pl.col("time", "stop").dt.second(), "dose").rows() == [
        (2, 4, 10),
        (5, 6, 2),
    ]


def test_omop_5_3_without_a_vocabulary(tmp_path):
    write(
        tmp_path,
        person="person_id,gender_concept_id,year_of_birth,month_of_birth,day_of_birth"
        " | 1,8532,1950,,",
        visit_occurrence="visit_occurrence_id,person_id,visit_concept_id,visit_start_date,"
        "visit_end_date"
        " | 5,1,9201,2020-01-01,2020-01-09",
        procedure_occurrence="procedure_occurrence_id,person_id,procedure_concept_id,"
        "procedure_date,"
        "procedure_datetime,visit_occurrence_id,procedure_source_value"
        " | 8,1,0,2020-01-02,2020-01-02 09:00:00,5,47.0",
        measurement="person_id,measurement_concept_id,measurement_date,measurement_datetime,"
        "operator_concept_id,"
        "value_as_number,unit_concept_id,visit_occurrence_id,measurement_source_value,"
        "unit_source_value"
        " | 1,0,2020-01-02,2020-01-02 00:00:00,4171756,5,0,5,1988-5,mg/L"
        " | 1,0,2020-01-02,2020-01-02 09:30:00,,70,0,5,8867-4,/min",
    )
    found = load(tmp_path, source="omop")
    assert found.cases.select("end", "procedure", "died_in_hospital").row(0) == (
        datetime(2020, 1, 2, 23, 59, 59),
        "47.0",
        None,
    )
    assert found.labs.select("test", "censored", pl.col("known_at").dt.hour()).rows() == [
        ("crp", -1, 23)
    ]
    assert found.vitals.select("case_id", "signal").rows() == [("8", "heart_rate")]


def test_inspire_from_its_columns(tmp_path):
    write(
        tmp_path,
        operations="op_id,subject_id,hadm_id,case_id,opdate,age,sex,weight,height,race,asa,emop,"
        "department,antype,"
        "icd10_pcs,orin_time,orout_time,opstart_time,opend_time,admission_time,discharge_time,"
        "anstart_time,"
        "anend_time,cpbon_time,cpboff_time,icuin_time,icuout_time,inhosp_death_time,"
        "allcause_death_time"
        " | 4,1,2,,1440,65,M,70,170,Asian,3,0,CTS,General,02100,1900,2200,1950,2150,0,14395,"
        "1920,2190,2000,2100,"
        "2210,5090,10000,8640",
        labs="subject_id,chart_time,item_name,value | 1,600,hb,12.5",
        vitals="op_id,subject_id,chart_time,item_name,value | 4,1,1930,art_mbp,66"
        " | 4,1,2100,ebl,300",
        diagnosis="subject_id,chart_time,icd10_cm | 1,-14400,I50 | 1,2880,N17",
        ward_vitals="subject_id,chart_time,item_name,value | 1,3000,crrt,1 | 1,2500,crrt,0",
    )
    found = load(tmp_path, source="inspire")
    assert found.cases.select("case_id", "start", "died_in_hospital", "icu_days").row(0) == (
        "4",
        datetime(2000, 1, 2, 8),
        True,
        2,
    )
    assert found.labs.select("test", "time").rows() == [("hemoglobin", datetime(2000, 1, 1, 10))]
    assert (found.vitals["signal"][0], found.drugs["drug"][0]) == ("map", "blood_loss")
    assert dict(found.diagnoses.select("code", "encounter_id").rows()) == {"I50": None, "N17": "2"}
    assert sorted(found.events["event"].cast(str)) == [
        "bypass_end",
        "bypass_start",
        "dialysis",
        "icu_admission",
    ]


def test_mover_from_its_columns(tmp_path):
    row = (
        "a,m,Expired,3/4/21 6:00,3/9/21 6:00,5,Yes,3/4/21 0:00,61,5' 10,3200,Male,General,3,X,,,"
        "3/4/21 8:00,3/4/21 9:30"
    )
    write(
        tmp_path,
        **{
            "patient_information": "LOG_ID,MRN,DISCH_DISP,HOSP_ADMSN_TIME,HOSP_DISCH_TIME,LOS,"
            "ICU_ADMIN_FLAG,SURGERY_DATE,"
            "BIRTH_DATE,HEIGHT,WEIGHT,SEX,PRIMARY_ANES_TYPE_NM,ASA_RATING_C,"
            "PRIMARY_PROCEDURE_NM,IN_OR_DTTM,OUT_OR_DTTM,"
            f"AN_START_DATETIME,AN_STOP_DATETIME | {row} | {row}",
            "patient_labs": "LOG_ID,MRN,Lab Code,Lab Name,Observation Value,Measurement Units,"
            "Collection Datetime"
            " | a,m,2160-0,Creatinine,1.2,mg/dL,2021-03-04 07:00:00"
            " | a,m,2161-8,Creatinine,9999999,mg/dL,2021-03-04 07:10:00",
            "patient_history": "mrn,diagnosis_code,dx_name | m,401.9,Hypertension",
            "patient_visit": "LOG_ID,mrn,diagnosis_code,dx_name | a,m,584.9,Kidney failure",
            "patient_procedure events": "LOG_ID,MRN,EVENT_DISPLAY_NAME,EVENT_TIME"
            " | a,m,Intubation,3/4/21 8:10 | a,m,Other,3/4/21 8:11",
        },
    )
    found = load(tmp_path, source="mover")
    assert found.cases.select("end", "age", "height", "weight", "died_in_hospital").rows() == [
        (
            datetime(2021, 3, 4, 9, 30),
            61,
            pytest.approx(177.8),
            pytest.approx(90.718, abs=0.001),
            True,
        )
    ]
    assert found.labs.select("test", "value").rows() == [
        ("creatinine", 1.2),
        ("creatinine_2161_8_in_urine", None),
    ]
    assert dict(found.diagnoses.select("code", "encounter_id").rows()) == {
        "4019": None,
        "5849": "a",
    }
    assert found.events.select("time", "event").rows() == [
        (datetime(2021, 3, 4, 8, 10), "intubation")
    ]


def test_mimic_icu_stays_with_charted_vitals(tmp_path):
    write(
        tmp_path,
        patients="subject_id,gender,anchor_age,anchor_year,dod | 1,F,60,2150,",
        admissions="subject_id,hadm_id,admittime,dischtime,deathtime,admission_type,"
        "admission_location,"
        "insurance,race,hospital_expire_flag"
        " | 1,2,2152-01-01 08:00:00,2152-01-09 08:00:00,,URGENT,ER,Other,ASIAN,0",
        icustays="subject_id,hadm_id,stay_id,first_careunit,intime"
        " | 1,2,3,SICU,2152-01-02 08:00:00",
        chartevents="hadm_id,charttime,itemid,valuenum | 2,2152-01-02 09:00:00,223761,98.6",
    )
    found = load(tmp_path, source="mimic-iv", source_tables={"cases": "FROM periop.icu_stays"})
    assert found.cases.select("case_id", "age", "end").rows() == [
        ("3", 62, datetime(2152, 1, 3, 8))
    ]
    assert found.vitals.select("signal", "value").rows() == [("temperature", pytest.approx(37))]
