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
-- input: data = data/**/*.parquet (numeric_value, text_value, unit, hadm_id)
-- input: codes optional (code, description, parent_codes)

-- table: cases
SELECT * FROM periop.moments WHERE code LIKE 'HOSPITAL_ADMISSION%'

-- table: stays
SELECT
    admission.subject_id AS patient,
    admission.time AS admitted,
    min(discharge.time) AS discharged,
    min(admission.hadm_id) AS encounter_id,
    bool_or(periop.died(replace(discharge.code, 'HOSPITAL_DISCHARGE', ''))) AS fatal
FROM (FROM data WHERE code LIKE 'HOSPITAL_ADMISSION%') AS admission
ASOF LEFT JOIN (FROM data WHERE code LIKE 'HOSPITAL_DISCHARGE%') AS discharge
    ON admission.subject_id = discharge.subject_id AND admission.time < discharge.time
GROUP BY ALL

-- table: moments
-- Every timed event as a possible case, with the hospital stay around it.
SELECT DISTINCT
    concat_ws('/', subject_id, strftime(time, '%Y%m%dT%H%M%S'), code) AS case_id,
    subject_id AS patient_id,
    encounter_id,
    time AS start,
    time + INTERVAL 24 HOURS AS "end",
    admitted,
    discharged,
    -- A death on the day of discharge may have been at home.
    CASE
        WHEN died::DATE >= admitted::DATE AND died::DATE < discharged::DATE THEN true
        WHEN fatal IS NOT NULL THEN fatal
        WHEN discharged IS NOT NULL AND EXISTS (FROM data WHERE code = 'MEDS_DEATH')
            THEN coalesce(died::DATE = discharged::DATE, false)
    END AS died_in_hospital,
    code
FROM data
LEFT JOIN periop.stays ON patient = subject_id AND time >= admitted AND time < coalesce(discharged, 'infinity')
LEFT JOIN periop.patients ON patient_id = subject_id
WHERE time IS NOT NULL

-- table: patients
SELECT
    subject_id AS patient_id,
    min(time) FILTER (code = 'MEDS_BIRTH') AS birth_date,
    min(regexp_extract(code, '[^/]*$')) FILTER (regexp_matches(code, '^(GENDER|SEX)/', 'i')) AS sex,
    min(time) FILTER (code = 'MEDS_DEATH') AS died
FROM data
GROUP BY subject_id

-- table: measurements
-- Values are 32-bit floats; going through text keeps 1.1 from becoming 1.10000002.
-- MIMIC-IV's conversion files the ICU's chart under LAB too, with items numbered from 220000.
WITH described AS (
    SELECT
        code,
        min(regexp_extract(parent_codes::VARCHAR, 'LOINC/+(\d+-\d)', 1)) AS parent,
        min(description) AS description
    FROM codes
    WHERE contains(parent_codes::VARCHAR, 'LOINC/')
    GROUP BY code
), measured AS (
    SELECT
        code,
        description,
        coalesce(parent, nullif(regexp_extract(code, '^LOINC/+(\d+-\d)', 1), '')) AS loinc,
        try_cast(regexp_extract(code, '^LAB//(\d+)', 1) AS INTEGER) AS item,
        nullif(regexp_extract(code, '(?i)^VITAL(?:S|_SIGNS?)?/+([^/]+)', 1), '') AS named
    FROM (SELECT DISTINCT code FROM data)
    LEFT JOIN described USING (code)
    WHERE regexp_matches(code, '^(LAB|LOINC|VITAL(S|_SIGNS?)?)\b', 'i')
)
SELECT
    subject_id AS patient_id,
    time,
    coalesce(description, code) AS test,
    measured.loinc,
    coalesce(items.name, signals.signal, named) AS signal,
    measured.loinc IS NULL AND coalesce(measured.item BETWEEN 220000 AND 239999, false) AS is_chart,
    coalesce(numeric_value::VARCHAR, text_value) AS value,
    coalesce(items.unit, nullif(nullif(coalesce(data.unit, split_part(code, '//', 3)), 'UNK'), '')) AS unit
FROM data
JOIN measured USING (code)
LEFT JOIN periop.mimic_items AS items ON items.kind = 'signal' AND items.item = measured.item
-- The temperature of a blood gas is an item of the laboratory, and stays there.
LEFT JOIN periop.signals ON signals.loinc = if(measured.item BETWEEN 50000 AND 59999, NULL, measured.loinc)
WHERE numeric_value IS NOT NULL OR regexp_matches(text_value, '^ *[<>]')

-- table: labs optional
SELECT patient_id, time, test, loinc AS code, value, unit
FROM periop.measurements
WHERE signal IS NULL AND NOT is_chart

-- table: vitals optional
-- A case has the readings from its start to the end of its hospital stay, or else of its first day.
WITH spans AS (
    SELECT
        case_id,
        patient_id,
        start,
        greatest(start + INTERVAL 24 HOURS, stays.discharged) AS until
    FROM periop.cases
    ASOF LEFT JOIN periop.stays ON patient = patient_id AND start >= stays.admitted
)
SELECT case_id, time, signal, value, unit
FROM periop.measurements
JOIN spans USING (patient_id)
WHERE signal IS NOT NULL AND time BETWEEN start AND until

-- table: diagnoses optional
-- A code is known at its time, which for hospital codes is the discharge.
SELECT
    subject_id AS patient_id,
    hadm_id AS encounter_id,
    time,
    regexp_extract(code, '[^/]*$') AS code,
    'icd' || regexp_extract(code, 'ICD/*(9|10)', 1) AS system
FROM data
WHERE regexp_matches(code, '^(DIAGNOSIS/+ICD/*(9|10)|ICD(9|10)(CM)?)/')

-- table: events optional
SELECT subject_id AS patient_id, time, 'icu_admission' AS event FROM data WHERE code LIKE 'ICU_ADMISSION%'

-- table: events optional
SELECT subject_id AS patient_id, time, name AS event
FROM data
JOIN periop.mimic_items ON kind = 'event' AND code = 'PROCEDURE//START//' || item
