-- National Hospital Discharge Survey 2010 (CDC/NCHS): one row a discharge, with 15 ICD-9 codes.

-- table: cases
SELECT
    id AS case_id,
    id AS patient_id,
    id AS encounter_id,
    age::DOUBLE / CASE age_unit WHEN 'years' THEN 1 WHEN 'months' THEN 12 WHEN 'days' THEN 365.25 END AS age,
    sex,
    nullif(dc_status, 'not_stated') = 'dead' AS dead
FROM nhds2010

-- table: diagnoses
-- Short codes are padded with dashes.
SELECT id AS patient_id, id AS encounter_id, rtrim(code, '-') AS code, 'icd9' AS system
FROM (UNPIVOT nhds2010 ON COLUMNS('^dx[0-9]+$') INTO NAME place VALUE code)
