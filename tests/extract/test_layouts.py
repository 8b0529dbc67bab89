"""Each layout that hospitals export gives the table of periop's own layout."""

from datetime import date, time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import periop
from periop.core.errors import InputError
from periop.core.options import parse_options
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract, read_records
from tests.extract.support import issues, read_all
from tests.extracts import table_of

CLEAN = {
    "cases": """
        case_id,patient_id,admitted,start,end
        a,p,2021-03-24 06:00,2021-03-24 22:00,2021-03-25 01:30
        b,q,2021-03-25 18:00,2021-03-26 08:30,2021-03-26 10:00
    """,
    "labs": """
        patient_id,time,test,value,unit
        p,2021-03-24 07:00,creatinine,88.4,umol/L
        p,2021-03-24 07:00,hemoglobin,13,g/dL
        p,2021-03-25 06:00,creatinine,300,umol/L
        q,2021-03-25 19:30,creatinine,<20,umol/L
    """,
    "vitals": """
        case_id,time,signal,value
        a,2021-03-24 23:00,sbp_cuff,120
        a,2021-03-24 23:00,dbp_cuff,80
        a,2021-03-24 23:00,hr,70
        b,2021-03-26 09:00,sbp_cuff,80
        b,2021-03-26 09:00,dbp_cuff,40
    """,
    "diagnoses": """
        patient_id,time,code
        p,2021-03-20 06:00,I50.9
        p,2021-03-20 06:00,C78.7
        q,2021-03-20 18:00,E11.9
    """,
}
OFFSET_LABS = """
    patient_id,{},test,value,unit
    p,60,creatinine,88.4,umol/L
    p,60,hemoglobin,13,g/dL
    p,1440,creatinine,300,umol/L
    q,90,creatinine,<20,umol/L
"""
LAYOUTS = {
    "a column for each test": ({}, {"labs": """
        patient_id,time,Creatinine (µmol/L),Hb,Name,accession_no
        p,2021-03-24 07:00,88.4,13,Ann,1
        p,2021-03-25 06:00,300,,Ann,2
        q,2021-03-25 19:30,<20,,Bo,3
    """}),
    "units in snake case and beside": ({}, {"labs": """
        patient_id,time,creat_umol_l,hb,hb_unit
        p,2021-03-24 07:00,88.4,130,g/L
        p,2021-03-25 06:00,300,,g/L
        q,2021-03-25 19:30,<20,,
    """}),
    "units in names, keyed by case, dates apart": ({}, {"labs": """
        case_id,Collection Date,Collection Time,test,value
        a,24/03/2021,700,Creatinine [umol/L],88.4
        a,24/03/2021,700,"Hb, g/dL",13
        a,25/03/2021,600,Creatinine [umol/L],300
        b,25/03/2021,1930,Creatinine [umol/L],<20
    """}),
    "120/80 in rows": ({}, {"vitals": """
        case_id,date,time,signal,value
        a,2021-03-24 00:00:00,11:00 PM,BP,120/80
        a,2021-03-24 00:00:00,11:00 PM,Pulse,70
        b,2021-03-26 00:00:00,9:00 AM,Non-invasive blood pressure,80 / 40 mmHg
    """}),
    "120/80 in a column, keyed by patient": ({}, {"vitals": """
        patient_id,time,NIBP (mmHg),HR
        p,2021-03-24 23:00,120/80,70
        q,2021-03-26 09:00,80/40,
    """}),
    "one date for two times of day": ({}, {"cases": """
        case_id,patient_id,admission_date,admission_time,Surgery date,start,end
        a,p,2021-03-24,06:00,2021-03-24,22:00,01:30
        b,q,2021-03-25,18:00,2021-03-26,08:30,10:00
    """}),
    "dates and times that the study pairs": (
        {"columns": {"start": ["Day", "In"], "end": ["Day", "Out"]}}, {"cases": """
        case_id,patient_id,admitted,Day,In,Out
        a,p,2021-03-24 06:00,20210324,2200,130
        b,q,2021-03-25 18:00,20210326,830,1000
    """}),
    "a column for each code": ({}, {"diagnoses": """
        patient_id,time,DX1,DX2
        p,2021-03-20 06:00,I50.9,C78.7
        q,2021-03-20 18:00,E11.9,
    """}),
    "a principal code and others": ({}, {"diagnoses": """
        patient_id,date,principal_dx,secondary_dx1
        p,2021-03-20 06:00,I50.9,C78.7
        q,2021-03-20 18:00,E11.9,
    """}),
    "a row of units": ({}, {"labs": """
        patient_id,time,Creatinine,Hb
        ,,umol/L,g/L
        p,2021-03-24 07:00,88.4,130
        p,2021-03-25 06:00,300,
        q,2021-03-25 19:30,<20,
    """}),
    "hours before surgery": ({}, {"labs": """
        patient_id,hours_before_surgery,Creatinine (umol/L),Hb
        p,15,88.4,13
        p,-8,300,
        q,13,<20,
    """}),
    "offsets by their header": ({}, {"labs": OFFSET_LABS.format("minutes_from_admission")}),
    "offsets by the study": ({"offsets": "min"}, {"labs": OFFSET_LABS.format("time")}),
    "offsets in a time zone": (
        {"offsets": "minutes", "timezone": "Europe/Rome"}, {"labs": OFFSET_LABS.format("time")}
    ),
    "offsets of cases": ({}, {"cases": """
        case_id,patient_id,admitted,start (h),end (h)
        a,p,2021-03-24 06:00,16,19.5
        b,q,2021-03-25 18:00,14:30,16:00
    """}),
}  # fmt: skip
UNDATED = {
    "cases": "case_id,patient_id,start,end\na,p,960,1170\nb,q,870,960\n",
    "labs": OFFSET_LABS.format("time"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_clean_table(tmp_path, layout):
    settings, tables = LAYOUTS[layout]
    zone = {key: value for key, value in settings.items() if key == "timezone"}
    clean = table_of(tmp_path, zone, **CLEAN)
    assert clean["creatinine_last"].round(3).to_list() == [1, 0.226]
    assert_frame_equal(table_of(tmp_path, settings, **CLEAN | tables), clean)

    frames = {path.stem: pl.read_csv(path, infer_schema=False) for path in tmp_path.glob("*.csv")}
    sent, _ = read_records(frames, parse_options(ReadingOptions, settings))
    read, _ = read_all(tmp_path, **settings)
    for table in ("cases", "labs", "diagnoses"):
        assert getattr(sent, table).rows() == read[table].rows()


def test_dates_and_times_of_day_in_their_own_types():
    labs = {"patient_id": "p", "date": [date(2021, 3, 4)] * 2, "time": [time(7, 30), None]}
    labs = pl.DataFrame(labs).with_columns(sodium=140)
    known = read_all({"labs": labs})[0]["labs"]["known_at"].dt.to_string("%d %H:%M")
    assert known.to_list() == ["04 07:30", "04 23:59"]


def test_an_arterial_pair_brings_its_mean_and_another_pressure_is_kept_apart():
    vitals = {"case_id": "c", "time": "2021-03-04 08:00", "ART": "120/80 (95)", "PAP": ["25/10"]}
    read, _ = read_all({"cases": pl.DataFrame({"case_id": ["c"]}), "vitals": pl.DataFrame(vitals)})
    assert dict(read["vitals"].select("signal", "value").rows()) == {
        "sbp": 120, "dbp": 80, "map": 95, "pap_systolic": 25, "pap_diastolic": 10,
    }  # fmt: skip


def test_columns_that_are_not_read_are_listed(tmp_path):
    table_of(tmp_path, {}, **CLEAN | LAYOUTS["a column for each test"][1])
    unread = {key[:2] for key in issues(read_all(tmp_path)[1]) if "not one of" in key[2]}
    assert unread == {("labs", "Name"), ("labs", "accession_no")}


@pytest.mark.parametrize(
    ("table", "text"),
    [
        ("labs", "patient_id,time,analyte,result\np,2021-03-24 07:00,sodium,140\n"),
        ("vitals", "case_id,time,item,reading\na,2021-03-24 23:00,HR,70\n"),
    ],
)
def test_a_long_table_under_other_headers_is_not_taken_for_a_wide_one(tmp_path, table, text):
    with pytest.raises(InputError, match="value: ITS_NAME"):
        table_of(tmp_path, {}, **CLEAN | {table: text})


def test_offsets_without_any_date_give_the_same_features_and_no_calendar(tmp_path):
    clean = table_of(tmp_path, {}, cases=CLEAN["cases"], labs=CLEAN["labs"])
    table = table_of(tmp_path, {"offsets": "min"}, **UNDATED)
    assert_frame_equal(table.drop("predicted_at"), clean.drop("predicted_at"))
    assert not open_extract(
        parse_options(ReadingOptions, {"data": tmp_path, "offsets": "min"})
    ).dated


def test_numbers_that_nothing_explains_stop_and_name_the_setting(tmp_path):
    labs = OFFSET_LABS.format("time").replace(",60,", ",30000,").replace("1440", "40000")
    with pytest.raises(InputError, match="offsets: "):
        table_of(tmp_path, {}, **CLEAN | {"labs": labs})


def test_stays_in_no_known_order_do_not_see_each_other(tmp_path):
    cases = "case_id,patient_id\na,p\nb,p\n"
    labs = "case_id,hours since admission,sodium\na,1,130\na,30,135\nb,2,140\n"
    study = {"predict_at": "admitted + 24h", "lookback": {"labs": None}}
    table = table_of(tmp_path, study, cases=cases, labs=labs)
    assert table.select("sodium_first", "sodium_count").rows() == [(130, 1), (140, 1)]
    with pytest.raises(InputError, match="could belong to any"):
        table_of(tmp_path, study, cases=cases, labs="patient_id,time (h),sodium\np,1,130\n")


def test_a_day_counted_from_admission_has_no_time_of_day(tmp_path):
    labs = "patient_id,days_from_admission,sodium\np,0,130\np,-1,140\n"
    table = table_of(tmp_path, {"predict_at": "start"}, cases=CLEAN["cases"], labs=labs)
    assert table["sodium_last"][0] == 140


def test_a_death_counted_from_admission(tmp_path):
    patients = "patient_id,died,followed_until\np,5000,90000\nq,,90000\n"
    study = {"offsets": "min", "outcomes": {"d": {"kind": "death", "within": "30d"}}}
    assert table_of(tmp_path, study, **UNDATED, patients=patients)["d"].to_list() == [1, 0]
    with pytest.raises(InputError, match="`died` holds dates"):
        table_of(tmp_path, study, **UNDATED, patients="patient_id,died\np,2021-04-01\nq,\n")


def test_the_table_keeps_the_order_of_the_file():
    cases = pl.DataFrame({"case_id": ["2", "10", "1"], "y": [1, 0, 1]})
    table = periop.table({"data": cases, "outcomes": {"y": {"column": "y"}}})
    assert table["case_id"].to_list() == ["2", "10", "1"]


def test_a_coma_score_is_no_pressure(tmp_path):
    vitals = "case_id,time,signal,value\nc,2021-03-04 13:00,GCS,7/15\nc,2021-03-04 13:00,BP,90/50\n"
    table = table_of(tmp_path, {}, vitals=vitals)
    assert table["sbp_last"].item() == 90
    assert not [name for name in table.columns if name.startswith("gcs_sys")]


def test_an_infusions_times_under_their_usual_names(tmp_path):
    drugs = "case_id,start_time,end_time,drug,dose,unit\n"
    drugs += "c,2021-03-04 12:00,2021-03-04 12:30,norepinephrine,8,ug/min\n"
    assert table_of(tmp_path, {}, drugs=drugs)["norepinephrine_total"].item() == 240


def test_parts_that_name_a_column_differently(tmp_path):
    text = "patient_id,time,test,value,{}\np,2021-03-0{} 08:00,bilirubin,{}\n"
    parts = {
        "labs_1": text.format("unit", 2, "2,mg/dL"),
        "labs_2": text.format("units", 3, "17.1,umol/L"),
    }
    assert table_of(tmp_path, {}, **parts)["bilirubin_last"].item() == 1
