-- The Medical Event Data Standard: data/ and metadata/.
--
-- MEDS fixes only the codes for birth and death. This file reads the other codes as the MIMIC-IV
-- conversion writes them. A case is the first 24 hours after a HOSPITAL_ADMISSION code, unless the
-- study picks other events:
--     source_tables:
--       cases: SELECT * FROM periop.moments WHERE code LIKE 'ICU_ADMISSION%'
--
-- MEDS does not say how long deaths were recorded: for death within a horizon, give the study a
-- `followed_until`.
-- input: data = data/**/*.parquet (numeric_value, text_value, unit)
-- input: codes optional (code, description, parent_codes)

-- table: cases
SELECT * FROM periop.moments WHERE code LIKE 'HOSPITAL_ADMISSION%'

-- table: moments
-- Every timed event as a possible case, with the hospital stay around it.
WITH stays AS (
    SELECT DISTINCT admission.subject_id, admission.time AS admitted, discharge.time AS discharged
    FROM (FROM data WHERE code LIKE 'HOSPITAL_ADMISSION%') AS admission
    ASOF LEFT JOIN (FROM data WHERE code LIKE 'HOSPITAL_DISCHARGE%') AS discharge
        ON admission.subject_id = discharge.subject_id AND admission.time < discharge.time
)
SELECT DISTINCT
    concat_ws('/', data.subject_id, strftime(time, '%Y%m%dT%H%M%S'), code) AS case_id,
    data.subject_id AS patient_id,
    time AS start,
    time + INTERVAL 24 HOURS AS "end",
    admitted,
    discharged,
    if(discharged IS NULL, NULL, coalesce(died::DATE BETWEEN admitted::DATE AND discharged::DATE, false))
        AS died_in_hospital,
    code
FROM data
LEFT JOIN stays
    ON stays.subject_id = data.subject_id AND time >= admitted AND time < coalesce(discharged, 'infinity')
LEFT JOIN periop.patients ON patient_id = data.subject_id
WHERE time IS NOT NULL

-- table: patients
SELECT
    subject_id AS patient_id,
    min(time) FILTER (code = 'MEDS_BIRTH') AS birth_date,
    min(regexp_extract(code, '[^/]*$')) FILTER (regexp_matches(code, '^(GENDER|SEX)/', 'i')) AS sex,
    min(time) FILTER (code = 'MEDS_DEATH') AS died
FROM data
GROUP BY subject_id

-- table: labs optional
-- Values are 32-bit floats; going through text keeps 1.1 from becoming 1.10000002.
WITH loinc AS (
    SELECT code, min(regexp_extract(parent_codes::VARCHAR, 'LOINC/+(\d+-\d)', 1)) AS loinc, min(description) AS name
    FROM codes
    WHERE contains(parent_codes::VARCHAR, 'LOINC/')
    GROUP BY code
)
SELECT
    subject_id AS patient_id,
    time,
    coalesce(name, data.code) AS test,
    coalesce(loinc, nullif(regexp_extract(data.code, '^LOINC/+(\d+-\d)', 1), '')) AS code,
    coalesce(numeric_value::VARCHAR, text_value) AS value,
    nullif(nullif(coalesce(unit, split_part(data.code, '//', 3)), 'UNK'), '') AS unit
FROM data
LEFT JOIN loinc USING (code)
WHERE regexp_matches(data.code, '^(LAB|LOINC)\b', 'i')
    AND (numeric_value IS NOT NULL OR regexp_matches(text_value, '^ *[<>]'))

-- table: diagnoses optional
-- A code is known at its time, which for hospital codes is the discharge.
SELECT
    subject_id AS patient_id,
    time,
    regexp_extract(code, '[^/]*$') AS code,
    'icd' || regexp_extract(code, 'ICD/*(9|10)', 1) AS system
FROM data
WHERE regexp_matches(code, '^(DIAGNOSIS/+ICD/*(9|10)|ICD(9|10)(CM)?)/')

-- table: events optional
SELECT subject_id AS patient_id, time, 'icu_admission' AS event FROM data WHERE code LIKE 'ICU_ADMISSION%'
