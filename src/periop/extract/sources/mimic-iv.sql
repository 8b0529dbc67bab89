-- MIMIC-IV (hosp/ and icu/), and its open demo. Johnson et al., Sci Data 2023;10:1.
--
-- MIMIC-IV has no operation times. A case is the first 24 hours of an admission, unless the study
-- chooses another of the tables below:
--     source_tables: {cases: SELECT * FROM periop.icu_stays}
--
-- Each patient's dates are shifted by a different amount.
-- dates: relative

-- table: cases
SELECT * FROM periop.admissions

-- table: admissions
SELECT
    hadm_id AS case_id,
    subject_id AS patient_id,
    hadm_id AS encounter_id,
    admittime::TIMESTAMP AS start,
    start + INTERVAL 24 HOURS AS "end",
    admittime::TIMESTAMP AS admitted,
    dischtime::TIMESTAMP AS discharged,
    hospital_expire_flag AS died_in_hospital,
    anchor_age::INTEGER + year(start) - anchor_year::INTEGER AS age,
    gender AS sex,
    admission_type,
    admission_location,
    insurance,
    race
FROM admissions
LEFT JOIN patients USING (subject_id)

-- table: icu_stays
-- The first 24 hours of each ICU stay.
SELECT
    stay_id AS case_id,
    intime::TIMESTAMP AS start,
    intime::TIMESTAMP + INTERVAL 24 HOURS AS "end",
    first_careunit AS unit,
    admissions.* EXCLUDE (case_id, start, "end")
FROM icustays
JOIN periop.admissions ON hadm_id = encounter_id

-- table: procedure_days
-- Each calendar day with a coded procedure, named after the day's first-ranked code.
SELECT
    concat(hadm_id, '-', chartdate::DATE) AS case_id,
    chartdate::DATE::TIMESTAMP AS start,
    chartdate::DATE + INTERVAL 86399 SECONDS AS "end",
    icd_code AS procedure,
    admissions.* EXCLUDE (case_id, start, "end")
FROM procedures_icd
JOIN periop.admissions ON hadm_id = encounter_id
QUALIFY row_number() OVER (PARTITION BY hadm_id, chartdate ORDER BY seq_num::INTEGER, icd_code) = 1

-- table: patients
-- Deaths are recorded for one year after the last discharge; `dod` has no time of day.
SELECT
    subject_id AS patient_id,
    gender AS sex,
    make_date(anchor_year::INTEGER - anchor_age::INTEGER, 1, 1) AS birth_date,
    coalesce(death_time::VARCHAR, dod::DATE::VARCHAR) AS died,
    (last_discharge + INTERVAL 1 YEAR)::DATE AS followed_until
FROM patients
LEFT JOIN (
    SELECT subject_id, max(deathtime::TIMESTAMP) AS death_time, max(dischtime::TIMESTAMP) AS last_discharge
    FROM admissions
    GROUP BY subject_id
) USING (subject_id)

-- table: labs optional
-- Urine and other fluids share labels with blood, so the fluid becomes part of their name.
-- `valuenum` often has the number that `___` hides, but loses the sign of `<0.1`.
SELECT
    subject_id AS patient_id,
    charttime AS time,
    storetime AS reported,
    coalesce(test, if(fluid = 'Blood', label, label || ' in ' || fluid), 'item ' || itemid) AS test,
    if(regexp_matches(value::VARCHAR, '^ *[<>]'), value::VARCHAR, coalesce(valuenum::VARCHAR, value::VARCHAR)) AS value,
    if(label = 'pH', NULL, replace(valueuom, 'm/uL', '10^6/uL')) AS unit
FROM labevents
LEFT JOIN d_labitems USING (itemid)
LEFT JOIN (VALUES
    (50878, 'ast'), (50861, 'alt'), (50954, 'ldh'), (51237, 'inr'), (51275, 'aptt'),
    (50808, 'ionized_calcium'), (52024, 'creatinine'), (50822, 'potassium'), (50824, 'sodium'),
    (50806, 'chloride'), (50810, 'hematocrit'), (50803, 'bicarbonate'), (51214, 'fibrinogen'),
    (50852, 'hba1c'), (50934, 'hemolysis_index'), (50947, 'icterus_index'), (51678, 'lipemia_index')
) AS tests (item, test) ON item = itemid::INTEGER

-- table: diagnoses optional
SELECT subject_id AS patient_id, hadm_id AS encounter_id, icd_code AS code, 'icd' || icd_version AS system
FROM diagnoses_icd

-- table: procedures optional
-- A code belongs to the cases whose time it may fall in.
SELECT case_id, icd_code AS code, 'icd' || icd_version AS system
FROM procedures_icd
JOIN periop.cases ON hadm_id = encounter_id AND chartdate::DATE BETWEEN start::DATE AND "end"::DATE

-- table: vitals optional
SELECT case_id, charttime AS time, items.name AS signal, valuenum AS value, items.unit
FROM chartevents
JOIN periop.mimic_items AS items ON items.kind = 'signal' AND item = itemid::INTEGER
JOIN periop.cases ON hadm_id = encounter_id AND charttime::TIMESTAMP >= start

-- table: drugs optional
-- A row with a rate is an infusion. One without is an amount, complete when it ends.
SELECT
    case_id,
    if(rate IS NULL, endtime, starttime) AS time,
    items.name AS drug,
    coalesce(rate, amount) AS dose,
    regexp_replace(replace(if(rate IS NULL, amountuom, rateuom), '/hour', '/h'), '^units', 'U') AS unit,
    if(rate IS NULL, NULL, endtime) AS stop
FROM inputevents
JOIN periop.mimic_items AS items ON items.kind = 'drug' AND item = itemid::INTEGER
JOIN periop.cases ON hadm_id = encounter_id AND endtime::TIMESTAMP >= start

-- table: drugs optional
SELECT case_id, charttime AS time, items.name AS drug, value AS dose, 'mL' AS unit
FROM outputevents
JOIN periop.mimic_items AS items ON items.kind = 'loss' AND item = itemid::INTEGER
JOIN periop.cases ON hadm_id = encounter_id AND charttime::TIMESTAMP >= start

-- table: events optional
SELECT subject_id AS patient_id, intime AS time, 'icu_admission' AS event FROM icustays

-- table: events optional
SELECT subject_id AS patient_id, starttime AS time, name AS event
FROM procedureevents
JOIN periop.mimic_items ON kind = 'event' AND item = itemid::INTEGER
