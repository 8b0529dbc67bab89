-- PhysioNet/Computing in Cardiology Challenge 2012: the first 48 hours of ICU stays.
-- Silva et al., Comput Cardiol 2012;39:245. Open Data Commons Attribution License 1.0.
--
-- Reads set-X/ or set-X.tar.gz, with Outcomes-X.txt. The set has no dates, so every stay starts
-- at midnight on 2000-01-01. -1 means missing.
--
-- physionet_records holds subset, record_id, minutes, parameter and value.
-- dates: relative
-- input: outcomes = Outcomes-?.txt

-- table: cases
WITH descriptors AS (
    SELECT
        subset,
        record_id,
        max(value) FILTER (parameter = 'Age') AS age,
        max(value) FILTER (parameter = 'Gender') AS gender,
        max(value) FILTER (parameter = 'ICUType') AS icu_type,
        max(value) FILTER (parameter = 'Height') AS height,
        max(value) FILTER (parameter = 'Weight') AS weight
    FROM physionet_records
    WHERE minutes = 0
    GROUP BY ALL
)
SELECT
    record_id AS case_id,
    record_id AS patient_id,
    subset,
    TIMESTAMP '2000-01-01' AS start,
    TIMESTAMP '2000-01-03' AS "end",
    nullif(age, -1) AS age,
    CASE gender WHEN 0 THEN 'female' WHEN 1 THEN 'male' END AS sex,
    CASE icu_type
        WHEN 1 THEN 'coronary' WHEN 2 THEN 'cardiac surgery'
        WHEN 3 THEN 'medical' WHEN 4 THEN 'surgical'
    END AS icu_type,
    nullif(height, -1) AS height,
    nullif(weight, -1) AS weight,
    nullif("SAPS-I"::DOUBLE, -1) AS saps_i,
    nullif(SOFA::DOUBLE, -1) AS sofa,
    "In-hospital_death"::INTEGER = 1 AS died_in_hospital
FROM descriptors
LEFT JOIN outcomes ON RecordID::BIGINT = record_id

-- table: patients
-- Survival is whole days from admission, and includes deaths after discharge, so follow-up is
-- complete. Every stay lasted 48 hours: a 1 is a death on day 2, and 0 or less is impossible,
-- which leaves the patient without follow-up and the outcome unknown.
SELECT
    patient_id,
    sex,
    CASE WHEN Survival::INTEGER > 0 THEN DATE '2000-01-01' + greatest(Survival::INTEGER, 2) END AS died,
    CASE WHEN Survival::INTEGER > 0 OR Survival::INTEGER = -1 THEN DATE '2010-01-01' END AS followed_until
FROM periop.cases
LEFT JOIN outcomes ON RecordID::BIGINT = patient_id

-- table: tests
-- Magnesium is documented as mmol/L, but its values are mg/dL.
SELECT * FROM (VALUES
    ('Albumin', 'albumin', 'g/dL'), ('ALP', 'alkaline_phosphatase', 'U/L'), ('ALT', 'alt', 'U/L'),
    ('AST', 'ast', 'U/L'), ('Bilirubin', 'bilirubin', 'mg/dL'), ('BUN', 'bun', 'mg/dL'),
    ('Cholesterol', 'cholesterol', 'mg/dL'), ('Creatinine', 'creatinine', 'mg/dL'),
    ('Glucose', 'glucose', 'mg/dL'), ('HCO3', 'bicarbonate', 'mmol/L'), ('HCT', 'hematocrit', '%'),
    ('K', 'potassium', 'mmol/L'), ('Lactate', 'lactate', 'mmol/L'), ('Mg', 'magnesium', 'mg/dL'),
    ('Na', 'sodium', 'mmol/L'), ('PaCO2', 'pco2', 'mmHg'), ('PaO2', 'po2', 'mmHg'),
    ('pH', 'ph', NULL), ('Platelets', 'platelets', '10^9/L'), ('SaO2', 'sao2', '%'),
    ('TroponinI', 'troponin_i', 'ug/L'), ('TroponinT', 'troponin_t', 'ug/L'),
    ('WBC', 'wbc', '10^9/L')
) AS tests (parameter, test, unit)

-- table: labs
SELECT
    record_id AS patient_id,
    TIMESTAMP '2000-01-01' + to_minutes(minutes) AS time,
    test,
    nullif(value, -1) AS value,
    unit
FROM physionet_records
JOIN periop.tests USING (parameter)

-- table: vitals
-- Rows without a name pass through, to be dropped and counted.
SELECT
    record_id AS case_id,
    TIMESTAMP '2000-01-01' + to_minutes(minutes) AS time,
    coalesce(signal, lower(parameter)) AS signal,
    value
FROM physionet_records
ANTI JOIN periop.tests USING (parameter)
LEFT JOIN (VALUES
    ('MAP', 'map'), ('SysABP', 'sbp'), ('DiasABP', 'dbp'),
    ('NIMAP', 'map_cuff'), ('NISysABP', 'sbp_cuff'), ('NIDiasABP', 'dbp_cuff'),
    ('HR', 'heart_rate'), ('Temp', 'temperature'), ('RespRate', 'respiratory_rate'),
    ('MechVent', 'ventilated')
) AS signals (parameter, signal) USING (parameter)
WHERE coalesce(parameter, '') NOT IN ('RecordID', 'Age', 'Gender', 'ICUType', 'Height')
    AND value IS DISTINCT FROM -1
