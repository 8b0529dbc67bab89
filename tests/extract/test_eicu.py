import csv
import gzip
import json
import re
import zipfile
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
import yaml

import periop
from periop.core.errors import InputError

DEATH = {"death": {"kind": "death"}}
STAY = {
    "patientunitstayid": 1, "patienthealthsystemstayid": 10, "uniquepid": "001-1",
    "gender": "Female", "age": "70", "ethnicity": "", "hospitalid": 5, "admissionheight": 160,
    "admissionweight": 50, "hospitaladmittime24": "00:00:00", "hospitaladmitoffset": 0,
    "hospitaldischargeoffset": 9000, "hospitaldischargestatus": "Alive", "unittype": "SICU",
    "unitadmitsource": "Floor", "unitstaytype": "admit", "unitdischargeoffset": 3000,
    "unitdischargestatus": "Alive",
}  # fmt: skip
HEADERS = {
    "lab": "patientunitstayid,labresultoffset,labresultrevisedoffset,labname,labresult,"
    "labresulttext,labmeasurenamesystem",
    "vitalPeriodic": "patientunitstayid,observationoffset,temperature,sao2,heartrate,respiration,"
    "etco2,systemicsystolic,systemicdiastolic,systemicmean",
    "vitalAperiodic": "patientunitstayid,observationoffset,noninvasivesystolic,"
    "noninvasivediastolic,noninvasivemean",
    "nurseCharting": "nursingchartid,patientunitstayid,nursingchartoffset,nursingchartentryoffset,"
    "nursingchartcelltypevalname,nursingchartvalue",
    "respiratoryCharting": "respchartid,patientunitstayid,respchartoffset,respchartentryoffset,"
    "respchartvaluelabel,respchartvalue",
    "infusionDrug": "patientunitstayid,infusionoffset,drugname,drugrate",
    "intakeOutput": "patientunitstayid,intakeoutputoffset,intakeoutputentryoffset,cellpath,"
    "celllabel,cellvaluenumeric",
    "diagnosis": "patientunitstayid,diagnosisoffset,icd9code",
    "admissionDx": "patientunitstayid,admitdxenteredoffset,admitdxpath,admitdxname",
    "apachePatientResult": "patientunitstayid,apacheversion,apachescore,predictedhospitalmortality",
    "apacheApsVar": "patientunitstayid,eyes,creatinine",
}


def stay(number, **changes):
    own = {"patienthealthsystemstayid": 10 * number, "uniquepid": f"001-{number}"}
    return STAY | {"patientunitstayid": number} | own | changes


def eicu(folder, stays, **tables):
    (data := folder / "eicu").mkdir()
    pl.DataFrame(stays).write_csv(data / "patient.csv")
    for name, rows in tables.items():
        with (data / f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([HEADERS[name].split(","), *rows])
    return {"data": data, "source": "eicu", "outcomes": DEATH}


def by_case(study, column):
    return dict(periop.table(study).select("case_id", column).rows())


def fluid(at, entered, label, amount, heading="Output (ml)"):
    return (1, at, entered, f"flowsheet|Flowsheet Cell Labels|I&O|{heading}|{label}", label, amount)


def test_those_who_had_left_or_died_by_the_moment_are_not_at_risk(tmp_path):
    dead = {"hospitaldischargestatus": "Expired"}
    stays = [
        stay(1),
        stay(2, **dead),
        stay(3, **dead, hospitaldischargeoffset=600, unitdischargeoffset=600),
        stay(4, hospitaldischargeoffset=600, unitdischargeoffset=600),
        # The hospital signed this death out hours after it.
        stay(5, **dead, unitdischargestatus="Expired", unitdischargeoffset=1400),
        stay(6, hospitaldischargestatus=""),
        stay(7, unitdischargestatus="Expired"),
        # A death at midnight, an hour before the moment, is not one "at some time that day".
        stay(8, **dead, hospitaladmitoffset=-60, hospitaldischargeoffset=1380),
    ]
    labels = by_case(eicu(tmp_path, stays), "death")
    assert labels == {"1": 0, "2": 1} | dict.fromkeys("345678")


def test_stays_of_one_admission_are_in_order_and_other_admissions_are_unseen(tmp_path):
    same = {"uniquepid": "001-1"}
    stays = [
        stay(1),
        stay(2, **same, patienthealthsystemstayid=10, hospitaladmitoffset=-4000),
        stay(3, **same),
    ]
    labs = [(1, 2000, 2000, "creatinine", 2.5, "2.5", "mg/dL")]
    study = eicu(tmp_path, stays, lab=labs, diagnosis=[(1, 2000, "428.0, I50.9"), (3, 9, "I10")])
    study |= {"lookback": {"labs": "20y", "own_diagnoses": "dated"}}
    table = periop.table(study).sort("case_id")
    assert table["predicted_at"][1] - table["predicted_at"][0] == timedelta(minutes=4000)
    assert table["creatinine_last"].to_list() == [None, 2.5, None]
    assert table["charlson"].fill_null(0).to_list() == [0, 1, 0]


def test_a_row_is_known_when_it_was_entered(tmp_path):
    reason = "admission diagnosis|All Diagnosis|Sepsis"
    study = eicu(
        tmp_path,
        [stay(1), stay(2)],
        lab=[
            (1, 100, 160, "troponin - I", 0.01, "<0.01", "ng/mL"),
            (1, 100, 160, "WBC x 1000", 8, "8", "K/mcL"),
            (1, 1400, 1500, "WBC x 1000", 30, "30", "K/mcL"),
            (1, 100, 160, "creatinine", 1, "1", "mg/dL"),
            (1, 200, 260, "urinary creatinine", 15, "15", "mg/dL"),
        ],
        vitalPeriodic=[(1, 5, "", 97, 80, 14, "", 120, 60, 80), (1, 1445, "", 50, *[""] * 6)],
        nurseCharting=[(1, 1, 10, 20, "GCS Total", 14), (2, 1, 1400, 1500, "GCS Total", 3)],
        respiratoryCharting=[
            (1, 1, 60, 200, "PEEP", 8),
            (2, 1, 30, 200, "PEEP", 5),
            (3, 1, 1400, 1441, "PEEP", 20),
        ],
        intakeOutput=[fluid(60, 60, "Urine", 100), fluid(1400, 1500, "Urine", 900)],
        admissionDx=[(1, 30, reason, "Sepsis"), (2, 1500, reason, "Sepsis")],
    )
    table = periop.table(study | {"predictors": ["apache_diagnosis"]}).sort("case_id")
    assert table["apache_diagnosis"].to_list() == ["Sepsis", None]
    right = {
        "wbc_max": 8, "troponin_i_last": 10, "creatinine_max": 1, "spo2_min": 97, "map_last": 80,
        "gcs_min": 14, "peep_last": 8, "urine_total": 100,
    }  # fmt: skip
    assert table[0, list(right)].row(0, named=True) == pytest.approx(right)


def test_fluids_and_infusions(tmp_path):
    intake = "Intake (ml)|Crystalloids (ml)"
    study = eicu(
        tmp_path,
        [stay(1), stay(2), stay(3)],
        infusionDrug=[
            (1, 60, "Norepinephrine (mcg/min)", 5),
            (1, 120, "Norepinephrine (mcg/kg/min)", 0),
            (2, 60, "Norepinephrine (ml/hr)", 400),
            (3, 60, "Norepinephrine ()", 12),
            (3, 300, "Propofol (mcg/kg/min)", 20),
        ],
        intakeOutput=[
            *(fluid(at, 300, "Urine", 50) for at in (60, 120)),  # equal, and entered together
            fluid(180, 180, "Urine Count", 1),
            fluid(-600, 30, "Urine", 700),
            fluid(60, 60, "NS ", 500, intake),
            fluid(60, 60, "TOTAL IN", 800, intake),
            fluid(60, 60, "pRBCs", 300, "Intake (ml)|Blood Products (ml)"),
        ],
    )
    table = periop.table(study).sort("case_id")
    assert table["norepinephrine_total"].to_list() == [pytest.approx(300), None, None]
    assert table["norepinephrine_equivalent_peak"].to_list() == [pytest.approx(0.1), None, None]
    assert table[0, ["urine_total", "crystalloid_total", "fluid_balance"]].row(0) == (100, 500, 700)


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """300 stays of 150 patients, whose made-up dates span five years."""
    random = np.random.default_rng(0)
    risks = random.uniform(0.05, 0.6, 300).round(3)
    numbers = range(1, 301)
    died = np.where(random.random(300) < risks, "Expired", "Alive")
    return eicu(
        tmp_path_factory.mktemp("cohort"),
        [
            stay(n, uniquepid=f"001-{n // 2}", age=str(30 + n % 50), hospitaldischargestatus=status)
            for n, status in zip(numbers, died, strict=True)
        ],
        apachePatientResult=[
            row
            for n, risk in zip(numbers, risks, strict=True)
            for row in ((n, "IV", 40, 0.5), (n, "IVa", 40, -1 if n == 1 else risk))
        ],
        apacheApsVar=[(n, n % 5, -1 if n == 1 else 1 + n % 7 / 10) for n in numbers],
        vitalAperiodic=[(n, 60, 120, 60, 70 + n % 20) for n in numbers],
    ) | {"predictors": ["age"], "models": ["logistic"], "validation": {"folds": 2, "repeats": 1}}


def test_apaches_inputs_are_not_known_before_the_first_day_ends(cohort, tmp_path):
    study = cohort | {"predictors": ["apache_creatinine", "apache_gcs_eyes"]}
    table = periop.table(study)
    assert table.filter(case_id="1")["apache_creatinine"].item() is None
    assert table["apache_gcs_eyes"].min() == 1
    with pytest.raises(InputError, match="'apache_creatinine' is known only at 'apache_known_at'"):
        periop.run(study | {"predict_at": "start + 6h"}, tmp_path / "run")


def shown_dates(folder):
    """Months and days of the years in which made-up dates begin."""
    texts = [path.read_text() for path in folder.rglob("*") if path.suffix in (".html", ".csv")]
    for path in folder.glob("*.docx"):
        texts.append(zipfile.ZipFile(path).read("word/document.xml").decode())
    return re.findall(r"(?:January|December) 200[045]|\b200[045]-[01]\d\b", "\n".join(texts))


def test_no_output_shows_a_made_up_date(cohort, tmp_path):
    run = periop.run(cohort, tmp_path / "run")
    assert periop.load_model(run.model).manifest.period is None
    assert "2000-" not in json.dumps([path.read_text() for path in run.model.glob("*.json")])
    assert "overlap with development (" not in str(
        periop.validate(run.model, cohort, tmp_path / "validation").warnings
    )
    monitored = periop.monitor(run.model, cohort, tmp_path / "monitor")
    assert "cannot be followed by month" in str(monitored)
    assert "matured" not in str(monitored)
    assert [shown_dates(tmp_path / name) for name in ("run", "validation", "monitor")] == [[]] * 3


@pytest.mark.parametrize(
    "setting",
    [
        {"validation": {"test_after": "2002-01-01"}},
        {"validation": {"test": "year(start) > 2002"}},
        {"subgroups": ["admitted"]},
        {"predictors": ["start"]},
    ],
)
def test_made_up_dates_divide_no_cases(cohort, tmp_path, setting):
    with pytest.raises(InputError, match=f"{next(iter(setting))}: .* no real dates"):
        periop.run(cohort | setting, tmp_path / "run")


def test_a_further_validation_by_date_is_left_out(cohort, capsys):
    periop.table(cohort | {"also_validate": [{"test_latest": 0.3}]})
    assert "validation by date is left out" in capsys.readouterr().err


def test_the_draft_predicts_death_at_a_day_beside_apache(cohort, tmp_path):
    path = periop.init(cohort["data"], output=tmp_path / "study.yaml")
    study = yaml.safe_load(path.read_text())
    assert (study["source"], study["predict_at"]) == ("eicu", "start + 24h")
    assert study["outcomes"] == DEATH
    assert study["predictors"] == ["age", "apache_gcs_eyes", "apache_creatinine"]
    assert study["comparators"] == [{"apache_iva": {"label": "APACHE IVa", "is_risk": True}}]
    assert periop.table(path).height == 300


def test_the_demos_labels_agree_with_its_patient_table(real_data, tmp_path):
    with gzip.open(real_data / "eicu-demo/patient.csv.gz", "rt") as file:
        stays = list(csv.DictReader(file))
    died_in_unit = {
        each["patienthealthsystemstayid"]
        for each in stays
        if each["unitdischargestatus"] == "Expired"
    }
    right = {}
    for each in stays:
        if min(int(each["unitdischargeoffset"]), int(each["hospitaldischargeoffset"])) > 1440:
            label = {"Alive": 0, "Expired": 1}.get(each["hospitaldischargestatus"])
            contradicted = label == 0 and each["patienthealthsystemstayid"] in died_in_unit
            right[each["patientunitstayid"]] = None if contradicted else label
    study = periop.init(real_data / "eicu-demo", output=tmp_path / "study.yaml")
    assert by_case(study, "death") == right
    assert (len(right), list(right.values()).count(1)) == (1625, 141)
