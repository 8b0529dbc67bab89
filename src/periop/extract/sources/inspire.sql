-- INSPIRE: operations at Seoul National University Hospital, 2011 to 2020 (PhysioNet, credentialed).
-- Written from the column lists alone: it has not been run on the real files.
--
-- Times are minutes from each patient's first admission, which is placed at 2000-01-01.
-- For death within a horizon, state how long deaths were recorded with `followed_until`.
-- dates: relative

-- table: cases
SELECT
    op_id AS case_id,
    subject_id AS patient_id,
    hadm_id AS encounter_id,
    TIMESTAMP '2000-01-01' + to_seconds(60 * coalesce(anstart_time::DOUBLE, orin_time::DOUBLE)) AS start,
    TIMESTAMP '2000-01-01' + to_seconds(60 * coalesce(anend_time::DOUBLE, orout_time::DOUBLE)) AS "end",
    TIMESTAMP '2000-01-01' + to_seconds(60 * admission_time::DOUBLE) AS admitted,
    TIMESTAMP '2000-01-01' + to_seconds(60 * discharge_time::DOUBLE) AS discharged,
    coalesce(floor(inhosp_death_time::DOUBLE / 1440) <= floor(discharge_time::DOUBLE / 1440), false)
        AS died_in_hospital,
    age,
    sex,
    weight,
    height,
    race,
    asa,
    emop AS emergency,
    department,
    antype AS anesthesia,
    icd10_pcs AS procedure,
    opend_time::DOUBLE - opstart_time::DOUBLE AS surgery_minutes,
    (icuout_time::DOUBLE - icuin_time::DOUBLE) / 1440 AS icu_days
FROM operations

-- table: patients
-- The national register gives a day, not a time.
SELECT
    subject_id AS patient_id,
    min(sex) AS sex,
    coalesce(
        (TIMESTAMP '2000-01-01' + to_seconds(60 * min(inhosp_death_time::DOUBLE)))::VARCHAR,
        (TIMESTAMP '2000-01-01' + to_seconds(60 * min(allcause_death_time::DOUBLE)))::DATE::VARCHAR
    ) AS died
FROM operations
GROUP BY subject_id

-- table: labs optional
-- Check these units against the release's parameters.csv. Other tests are taken to be in periop's.
SELECT
    subject_id AS patient_id,
    TIMESTAMP '2000-01-01' + to_seconds(60 * chart_time::DOUBLE) AS time,
    coalesce(test, item_name) AS test,
    value,
    unit
FROM labs
LEFT JOIN (VALUES
    ('crp', 'crp', 'mg/dL'), ('troponin_i', 'troponin_i', 'ng/mL'), ('troponin_t', 'troponin_t', 'ng/mL'),
    ('ica', 'ionized_calcium', NULL), ('ptinr', 'inr', NULL), ('be', 'base_excess', NULL)
) AS tests (item_name, test, unit) USING (item_name)

-- table: vitals optional
SELECT
    op_id AS case_id,
    TIMESTAMP '2000-01-01' + to_seconds(60 * chart_time::DOUBLE) AS time,
    coalesce(signal, item_name) AS signal,
    value
FROM vitals
LEFT JOIN (VALUES
    ('art_mbp', 'map'), ('art_sbp', 'sbp'), ('art_dbp', 'dbp'), ('nibp_mbp', 'map_cuff'),
    ('nibp_sbp', 'sbp_cuff'), ('nibp_dbp', 'dbp_cuff'), ('hr', 'heart_rate'), ('bt', 'temperature'),
    ('rr', 'respiratory_rate')
) AS signals (item_name, signal) USING (item_name)
WHERE item_name NOT IN ('ebl', 'uo')

-- table: drugs optional
SELECT
    op_id AS case_id,
    TIMESTAMP '2000-01-01' + to_seconds(60 * chart_time::DOUBLE) AS time,
    if(item_name = 'ebl', 'blood_loss', 'urine') AS drug,
    value AS dose,
    'mL' AS unit
FROM vitals
WHERE item_name IN ('ebl', 'uo')

-- table: diagnoses optional
-- A code charted during a stay belongs to that stay, and so is no feature of its operations.
SELECT
    diagnosis.subject_id AS patient_id,
    hadm_id AS encounter_id,
    (TIMESTAMP '2000-01-01' + to_seconds(60 * chart_time::DOUBLE))::DATE AS time,
    icd10_cm AS code,
    'icd10' AS system
FROM diagnosis
LEFT JOIN (SELECT DISTINCT subject_id, hadm_id, admission_time, discharge_time FROM operations) AS stays
    ON stays.subject_id = diagnosis.subject_id
    AND chart_time::DOUBLE BETWEEN floor(admission_time::DOUBLE / 1440) * 1440 AND discharge_time::DOUBLE

-- table: procedures
SELECT op_id AS case_id, icd10_pcs AS code, 'icd10' AS system FROM operations WHERE icd10_pcs IS NOT NULL

-- table: events
SELECT subject_id AS patient_id, TIMESTAMP '2000-01-01' + to_seconds(60 * minutes) AS time, event
FROM (
    SELECT subject_id, cpbon_time::DOUBLE AS bypass_start, cpboff_time::DOUBLE AS bypass_end,
        icuin_time::DOUBLE AS icu_admission
    FROM operations
)
UNPIVOT (minutes FOR event IN (bypass_start, bypass_end, icu_admission))

-- table: events optional
SELECT
    subject_id AS patient_id,
    TIMESTAMP '2000-01-01' + to_seconds(60 * chart_time::DOUBLE) AS time,
    if(item_name = 'crrt', 'dialysis', 'ventilator') AS event
FROM ward_vitals
WHERE item_name IN ('crrt', 'vent') AND value::DOUBLE = 1
