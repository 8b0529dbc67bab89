-- The OMOP Common Data Model, versions 5.3 and 5.4.
--
-- OMOP does not say which procedures are operations. Every procedure is a case until the study
-- narrows them, or chooses visits instead:
--     cohort: {where: "visit_type = 'inpatient' AND procedure IN ('80146002', '38102005')"}
--     source_tables: {cases: SELECT * FROM periop.visits WHERE visit_type = 'inpatient'}
--
-- A time at midnight is taken for a date, as loaders fill missing times of day that way.
-- input: concept optional (concept_id, concept_name, concept_code, vocabulary_id)
-- input: observation_period optional (person_id, observation_period_end_date)
-- input: death optional (person_id, death_date, death_datetime)
-- input: procedure_occurrence (procedure_datetime, procedure_end_date, procedure_end_datetime)
-- input: visit_occurrence (visit_start_datetime, visit_end_datetime, care_site_id)
-- input: measurement (measurement_datetime, operator_concept_id, value_source_value)

-- table: cases
SELECT * FROM periop.operations

-- table: concepts
SELECT concept_id::BIGINT AS id, concept_name AS name, concept_code::VARCHAR AS code, vocabulary_id AS vocabulary
FROM concept
WHERE id <> 0

-- table: visits
-- The first 24 hours of each visit.
SELECT
    visit_occurrence_id AS case_id,
    person_id AS patient_id,
    visit_occurrence_id AS encounter_id,
    coalesce(visit_start_datetime::TIMESTAMP, visit_start_date::TIMESTAMP) AS start,
    start + INTERVAL 24 HOURS AS "end",
    start AS admitted,
    coalesce(
        nullif(visit_end_datetime::TIMESTAMP, visit_end_date::DATE)::VARCHAR, visit_end_date::DATE::VARCHAR
    ) AS discharged,
    -- Without any death in the export, survival is unknown.
    if(
        EXISTS (FROM death) AND visit_end_date IS NOT NULL,
        coalesce(died BETWEEN visit_start_date::DATE AND visit_end_date::DATE, false),
        NULL
    ) AS died_in_hospital,
    CASE visit_concept_id::BIGINT
        WHEN 9201 THEN 'inpatient' WHEN 262 THEN 'inpatient' WHEN 9202 THEN 'outpatient'
        WHEN 9203 THEN 'emergency' ELSE 'other'
    END AS visit_type,
    care_site_id AS site
FROM visit_occurrence
LEFT JOIN (SELECT person_id::BIGINT AS person, min(death_date::DATE) AS died FROM death GROUP BY ALL)
    ON person = person_id::BIGINT

-- table: operations
-- Version 5.3 has no end. A procedure without one is over when its day is.
SELECT
    procedure_occurrence_id AS case_id,
    person_id AS patient_id,
    visit_occurrence_id AS encounter_id,
    coalesce(procedure_datetime::TIMESTAMP, procedure_date::TIMESTAMP) AS start,
    coalesce(
        nullif(procedure_end_datetime::TIMESTAMP, procedure_end_datetime::DATE),
        coalesce(procedure_end_date::DATE, procedure_date::DATE) + INTERVAL 86399 SECONDS
    ) AS "end",
    admitted,
    discharged,
    died_in_hospital,
    coalesce(code, procedure_source_value::VARCHAR) AS procedure,
    name AS procedure_name,
    visit_type,
    site
FROM procedure_occurrence
LEFT JOIN periop.concepts ON id = procedure_concept_id::BIGINT
LEFT JOIN (SELECT * EXCLUDE (case_id, patient_id, start, "end") FROM periop.visits) AS visits
    ON visits.encounter_id::BIGINT = visit_occurrence_id::BIGINT

-- table: patients
-- Death ends an observation period, so the dead are followed for as long as the database is.
WITH periods AS (
    SELECT person_id::BIGINT AS person, max(observation_period_end_date::DATE) AS observed_until
    FROM observation_period
    GROUP BY ALL
), deaths AS (
    SELECT person_id::BIGINT AS person, min(coalesce(death_datetime::TIMESTAMP, death_date::TIMESTAMP)) AS died
    FROM death
    GROUP BY ALL
)
SELECT
    person_id AS patient_id,
    make_date(year_of_birth::INTEGER, coalesce(month_of_birth::INTEGER, 7), coalesce(day_of_birth::INTEGER, 1)) AS birth_date,
    CASE gender_concept_id::BIGINT WHEN 8507 THEN 'male' WHEN 8532 THEN 'female' END AS sex,
    died,
    CASE
        WHEN died IS NOT NULL THEN (SELECT max(observed_until) FROM periods)
        WHEN EXISTS (FROM death) THEN observed_until
    END AS followed_until
FROM person AS people
LEFT JOIN periods ON periods.person = person_id::BIGINT
LEFT JOIN deaths ON deaths.person = person_id::BIGINT

-- table: measurements
SELECT
    person_id AS patient_id,
    visit_occurrence_id AS encounter_id,
    coalesce(
        nullif(measurement_datetime::TIMESTAMP, measurement_date::DATE)::VARCHAR, measurement_date::DATE::VARCHAR
    ) AS time,
    coalesce(tests.name, measurement_source_value::VARCHAR, 'concept ' || measurement_concept_id) AS test,
    if(tests.vocabulary = 'LOINC', tests.code, NULL) AS code,
    coalesce(
        CASE operator_concept_id::BIGINT
            WHEN 4171756 THEN '<' WHEN 4171754 THEN '<=' WHEN 4172704 THEN '>' WHEN 4171755 THEN '>=' ELSE ''
        END || value_as_number::VARCHAR,
        value_source_value::VARCHAR
    ) AS value,
    coalesce(units.code, unit_source_value::VARCHAR) AS unit,
    signal
FROM measurement
LEFT JOIN periop.concepts AS tests ON tests.id = measurement_concept_id::BIGINT
LEFT JOIN periop.concepts AS units ON units.id = unit_concept_id::BIGINT
-- These codes do not say how a pressure was taken; the cuff is the usual way.
LEFT JOIN (VALUES
    ('8867-4', 'heart_rate'), ('8480-6', 'sbp_cuff'), ('8462-4', 'dbp_cuff'), ('8478-0', 'map_cuff'),
    ('59408-5', 'spo2'), ('8310-5', 'temperature'), ('9279-1', 'respiratory_rate')
) AS signals (loinc, signal) ON loinc = coalesce(tests.code, measurement_source_value::VARCHAR)

-- table: labs optional
-- A vital sign with a date alone is no trace, and serves as a result known at the end of its day.
SELECT patient_id, time, test, code, value, unit
FROM periop.measurements
WHERE signal IS NULL OR len(time) = 10

-- table: vitals optional
SELECT case_id, time, signal, value, unit
FROM periop.measurements
JOIN periop.cases USING (patient_id, encounter_id)
WHERE signal IS NOT NULL AND len(time) > 10

-- table: diagnoses optional
-- The source's own code, since comorbidity indices are defined on ICD.
SELECT
    person_id AS patient_id,
    visit_occurrence_id AS encounter_id,
    condition_start_date::DATE AS time,
    coalesce(given.code, standard.code, condition_source_value::VARCHAR) AS code,
    coalesce(given.vocabulary, standard.vocabulary) AS system
FROM condition_occurrence
LEFT JOIN periop.concepts AS given ON given.id = condition_source_concept_id::BIGINT
LEFT JOIN periop.concepts AS standard ON standard.id = condition_concept_id::BIGINT
