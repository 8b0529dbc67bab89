"""The built-in sources on the publishers' files."""

import tarfile
from pathlib import Path

import duckdb
import hl7 as library
import polars as pl
import pytest

import periop
from periop.core.decoding import decode
from periop.core.errors import InputError
from periop.extract.hl7 import messages as hl7
from periop.extract.options import ReadingOptions
from periop.extract.reading import open_extract
from periop.study.loading import load_study
from tests.extract.support import read_all

EXAMPLES = Path(__file__).parents[2] / "examples/sources"


@pytest.fixture(scope="module")
def formats(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for path in (real_data / "formats").glob("*.tar.gz"):
        with tarfile.open(path) as archive:
            archive.extractall(folder, filter="data")
    return folder


def test_physionet(real_data):
    options = ReadingOptions(data=real_data / "physionet2012", source="physionet2012")
    extract = open_extract(options, tables=["labs"])
    by_set = extract.cases.group_by("subset").agg(pl.len(), pl.col("died_in_hospital").sum())
    assert sorted(by_set.rows()) == [("a", 4000, 554), ("b", 4000, 568)]
    assert len(extract.names("labs")) == 23
    assert not (extract.patients["died"] < extract.cases["end"]).any()


def test_vitaldb(real_data):
    cases = read_all(real_data / "vitaldb", source="vitaldb")[0]["cases"]
    assert (len(cases), cases["patient_id"].n_unique(), cases["died_in_hospital"].sum()) == (
        6388,
        6090,
        57,
    )
    assert (cases["end"] > cases["start"]).all()
    assert (cases["asa"] == 6).sum() == 13


@pytest.mark.parametrize(
    ("file", "rows", "column", "level", "events"),
    [
        ("cares/cares.csv.gz", 90_785, "ICUAdmgt24h", True, 1264),
        ("nhds-2010/nhds2010.csv.gz", 151_551, "dc_status", "dead", 2784),
    ],
)
def test_flat_files(real_data, file, rows, column, level, events):
    cases = open_extract(ReadingOptions(data=real_data / file)).cases
    assert (len(cases), (cases[column] == level).sum()) == (rows, events)


def test_mimic(real_data):
    tables, quality = read_all(real_data / "mimic-iv-demo", source="mimic-iv")
    quality.enforce()
    counts = [quality.rows_read[table] for table in ("patients", "cases", "labs", "diagnoses")]
    assert counts == [100, 275, 107_727, 4506]
    assert set(tables["diagnoses"]["system"]) == {"icd9", "icd10"}
    assert tables["labs"].filter(test="creatinine")["value"].max() < 20  # none from urine


# KDIGO against the last creatinine before the day, in exact decimals, from the publisher's files.
KDIGO = """
WITH creatinine AS (
    SELECT subject_id, charttime, valuenum::DECIMAL(6, 2) AS value FROM '{hosp}/labevents.csv.gz'
    WHERE itemid IN (50912, 52546, 52024) AND valuenum >= 0.1
), days AS (
    SELECT DISTINCT hadm_id || '-' || chartdate AS case_id, subject_id, chartdate::TIMESTAMP AS day
    FROM '{hosp}/procedures_icd.csv.gz'
), baselines AS (
    SELECT case_id, subject_id, day + INTERVAL 1 DAY AS next_day,
        arg_max(value, charttime) AS baseline
    FROM days JOIN creatinine USING (subject_id)
    WHERE charttime >= day - INTERVAL 180 DAYS AND charttime < day
    GROUP BY ALL
), later AS (
    SELECT *,
        value >= 1.5 * baseline
            OR (value >= baseline + 0.3 AND charttime < next_day + INTERVAL 2 DAYS) AS injured,
        bool_or(injured) OVER (PARTITION BY case_id ORDER BY charttime) AS injured_so_far
    FROM baselines JOIN creatinine USING (subject_id)
    WHERE charttime >= next_day AND charttime < next_day + INTERVAL 7 DAYS
), dialysis AS (
    SELECT subject_id, min(starttime) AS began FROM '{icu}/procedureevents.csv.gz'
    WHERE ordercategoryname = 'Dialysis' OR itemid = 225441 GROUP BY ALL
)
SELECT case_id, max(CASE
    WHEN began < next_day + INTERVAL 7 DAYS THEN 3
    WHEN value >= 3 * baseline OR (value >= 4 AND injured_so_far) THEN 3
    WHEN value >= 2 * baseline THEN 2 WHEN injured THEN 1 ELSE 0 END) AS expected
FROM later LEFT JOIN dialysis USING (subject_id) GROUP BY case_id
"""


def test_kdigo_on_real_creatinine_agrees_with_plain_sql(real_data, tmp_path):
    study = tmp_path / "study.yaml"
    study.write_text((EXAMPLES / "mimic-iv-aki.yaml").read_text())
    demo = real_data / "mimic-iv-demo"
    expected = duckdb.sql(KDIGO.format(hosp=demo / "hosp", icu=demo / "icu")).pl()
    both = periop.table(study).join(expected, on="case_id", how="left")
    labeled = both.drop_nulls("aki")
    assert labeled["aki_stage"].to_list() == labeled["expected"].to_list()
    assert set(labeled["aki_stage"]) == {0, 1, 2, 3}
    # The query knows nothing of chronic dialysis or end-stage disease, which leave a case unknown.
    assert len(labeled) > 0.75 * len(expected)


def test_omop(formats):
    tables, quality = read_all(formats / "Synthea27Nj_5.4", source="omop")
    assert quality.rows_read == {"patients": 28, "cases": 1649, "labs": 10_040, "diagnoses": 470}
    assert tables["patients"]["died"].count() == 3
    with pytest.raises(InputError, match="total_protein"):  # the sample gives g/L as g/dL
        quality.enforce()


def test_meds_agrees_with_the_mimic_files_it_was_made_from(formats, real_data):
    tables, quality = read_all(formats / "mimic-iv-demo-meds-0.0.1", source="meds")
    quality.enforce()
    ours = (
        tables["labs"]
        .filter(test="creatinine")
        .select(pl.col("patient_id").cast(int), "time", "value")
    )
    labs = pl.read_csv(real_data / "mimic-iv-demo/hosp/labevents.csv.gz", try_parse_dates=True)
    theirs = labs.filter(pl.col("subject_id").is_in(ours["patient_id"].implode()), itemid=50912)
    assert set(theirs.select("subject_id", "charttime", "valuenum").drop_nulls().rows()) <= set(
        ours.rows()
    )
    assert (len(tables["patients"]), len(tables["cases"])) == (20, 37)


def test_fhir(formats):
    _, quality = read_all(formats / "fhir-r4/smart-bulk-10-patients", source="fhir")
    assert [quality.rows_read[table] for table in ("patients", "cases", "diagnoses")] == [
        13,
        2056,
        555,
    ]
    stays = {"cases": "SELECT * FROM fhir_encounters"}
    tables, quality = read_all(
        formats / "fhir-r4/ahrq-synthea-resource-lists", source="fhir", source_tables=stays
    )
    quality.enforce()
    assert {"creatinine", "hemoglobin"} <= set(tables["labs"]["test"])
    tables, _ = read_all(formats / "fhir-r4/hl7-r4-examples", source="fhir", timezone="UTC")
    assert "glucose" in tables["labs"]["test"]


def test_hl7(formats):
    fractions = {"hematocrit": "L/L"}  # the sample sends 0.48 with no unit
    tables, quality = read_all(formats / "hl7v2/google-simhospital", source="hl7", units=fractions)
    quality.enforce()
    assert len(tables["patients"]) == 400
    assert tables["labs"].filter(test="creatinine")["value"].median() == pytest.approx(0.9, abs=0.3)
    assert 30 < tables["labs"].filter(test="hematocrit")["value"].median() < 55
    tables, _ = read_all(formats / "hl7v2/microsoft-fhir-converter", source="hl7", timezone="UTC")
    assert tables["labs"].filter(patient_id="555-44-4444", test="glucose")["value"].to_list() == [
        182
    ]


def test_numeric_results_agree_with_another_parser(formats):
    text = decode((formats / "hl7v2/google-simhospital/messages.out").read_bytes())
    messages = [message for message in hl7.split_messages(text) if "|NM|" in message][:150]
    assert len(messages) == 150
    for message in messages:
        segments = library.parse(message.strip().replace("\n", "\r")).segments("OBX")
        theirs = [str(obx[5]) for obx in segments if str(obx[5]) not in ("", '""')]
        assert [result.value for result in hl7.parse_message(message).results] == theirs


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_examples_are_valid_studies(real_data, path):
    assert path.stem.startswith(load_study(path).source)
