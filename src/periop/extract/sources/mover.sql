-- MOVER, the Epic part: operations at the University of California, Irvine (under a use agreement).
-- Written from the column lists alone: it has not been run on the real files.

-- table: operations
-- A LOG_ID that stands for rows which disagree cannot be trusted, and is left out.
SELECT * FROM (SELECT DISTINCT * FROM patient_information)
QUALIFY count(*) OVER (PARTITION BY LOG_ID) = 1

-- table: cases
WITH timed AS (
    SELECT
        coalesce(
            try_strptime(COLUMNS('(?i)_(TIME|DTTM|DATETIME)$')::VARCHAR, ['%m/%d/%y %H:%M', '%m/%d/%Y %H:%M'])::VARCHAR,
            COLUMNS('(?i)_(TIME|DTTM|DATETIME)$')::VARCHAR
        ),
        LOG_ID
    FROM periop.operations
)
SELECT
    LOG_ID AS case_id,
    MRN AS patient_id,
    LOG_ID AS encounter_id,
    coalesce(timed.AN_START_DATETIME, timed.IN_OR_DTTM) AS start,
    coalesce(timed.AN_STOP_DATETIME, timed.OUT_OR_DTTM) AS "end",
    timed.HOSP_ADMSN_TIME AS admitted,
    timed.HOSP_DISCH_TIME AS discharged,
    periop.died(DISCH_DISP) AS died_in_hospital,
    BIRTH_DATE AS age,  -- years, despite its name
    SEX AS sex,
    2.54 * (
        12 * try_cast(split_part(HEIGHT, '''', 1) AS DOUBLE)
        + coalesce(try_cast(trim(split_part(HEIGHT, '''', 2), ' "') AS DOUBLE), 0)
    ) AS height,
    WEIGHT::DOUBLE * 0.028349523125 AS weight,  -- from ounces
    ASA_RATING_C AS asa,
    PRIMARY_PROCEDURE_NM AS procedure,
    PRIMARY_ANES_TYPE_NM AS anesthesia,
    ICU_ADMIN_FLAG AS icu_admission,
    LOS AS length_of_stay
FROM periop.operations
JOIN timed USING (LOG_ID)

-- table: labs optional
SELECT
    MRN AS patient_id,
    coalesce(
        try_strptime("Collection Datetime"::VARCHAR, ['%m/%d/%y %H:%M', '%m/%d/%Y %H:%M'])::VARCHAR,
        "Collection Datetime"::VARCHAR
    ) AS time,
    -- The name alone does not tell blood from urine, so only the LOINC code may map a test.
    concat("Lab Name", ' ', "Lab Code") AS test,
    "Lab Code" AS code,
    if(try_cast("Observation Value" AS DOUBLE) = 9999999, NULL, "Observation Value") AS value,
    "Measurement Units" AS unit
FROM patient_labs

-- table: diagnoses optional
SELECT mrn AS patient_id, LOG_ID AS encounter_id, diagnosis_code AS code, 'icd9' AS system
FROM patient_visit

-- table: diagnoses optional
-- With no date or encounter these may follow the outcome, so they are no features by default.
SELECT mrn AS patient_id, diagnosis_code AS code, 'icd9' AS system FROM patient_history

-- table: events optional
SELECT
    MRN AS patient_id,
    coalesce(
        try_strptime(EVENT_TIME::VARCHAR, ['%m/%d/%y %H:%M', '%m/%d/%Y %H:%M'])::VARCHAR, EVENT_TIME::VARCHAR
    ) AS time,
    lower(EVENT_DISPLAY_NAME) AS event
FROM patient_procedure_events
WHERE event IN ('intubation', 'extubation')
