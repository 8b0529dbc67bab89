-- The OMOP Common Data Model, versions 5.3 and 5.4.
--
-- OMOP does not say which procedures are operations. Every procedure is a case until the study
-- narrows them, or chooses visits instead:
--     cohort: {where: "visit_type = 'inpatient' AND procedure IN ('80146002', '38102005')"}
--     source_tables: {cases: SELECT * FROM periop.visits WHERE visit_type = 'inpatient'}
--
-- A time at midnight is taken for a date, as loaders fill missing times of day that way.
-- input: concept optional (concept_id, concept_name, concept_code, vocabulary_id)
-- input: concept_ancestor optional (ancestor_concept_id, descendant_concept_id)
-- input: specimen optional (specimen_id, person_id, specimen_concept_id, specimen_source_value)
-- input: observation_period optional (person_id, observation_period_end_date)
-- input: death optional (person_id, death_date, death_datetime)
-- input: procedure_occurrence (procedure_datetime, procedure_end_date, procedure_end_datetime)
-- input: visit_occurrence (visit_start_datetime, visit_end_datetime, care_site_id, discharged_to_concept_id, discharged_to_source_value, discharge_to_concept_id, discharge_to_source_value)
-- input: measurement (measurement_datetime, operator_concept_id, value_source_value, measurement_source_concept_id, measurement_event_id, meas_event_field_concept_id)

-- table: cases
SELECT * FROM periop.operations

-- table: concepts
SELECT concept_id::BIGINT AS id, concept_name AS name, concept_code::VARCHAR AS code, vocabulary_id AS vocabulary
FROM concept
WHERE id <> 0

-- table: visit_types
-- The usual concepts are listed for exports without `concept_ancestor`. A visit that is of two
-- kinds, such as 262, Emergency Room and Inpatient Visit, takes the first.
WITH kinds AS (
    SELECT rank, visit_type, root, unnest(usual) AS id
    FROM (VALUES
        (1, 'inpatient', 9201, [9201, 262, 8717, 8892, 8920, 8971, 32037, 581379, 581382, 581383, 581384]),
        (2, 'emergency', 9203, [9203, 8870, 581381]),
        (3, 'outpatient', 9202, [9202, 8756, 581477])
    ) AS kinds (rank, visit_type, root, usual)
)
SELECT id AS visit_concept, arg_min(visit_type, rank) AS visit_type
FROM (
    SELECT rank, visit_type, id FROM kinds
    UNION ALL
    SELECT rank, visit_type, descendant_concept_id::BIGINT
    FROM concept_ancestor JOIN kinds ON id = root AND root = ancestor_concept_id::BIGINT
)
GROUP BY id

-- table: discharges
-- Whether each visit ended in death, by its discharge alone: 4216643 is Patient died, 434489 is Dead.
SELECT
    visit_occurrence.*,
    coalesce(discharged_to_concept_id::BIGINT, discharge_to_concept_id::BIGINT) AS destination,
    if(
        destination IN (4216643, 434489),
        true,
        periop.died(concat_ws(' ', name, discharged_to_source_value, discharge_to_source_value))
    ) AS fatal
FROM visit_occurrence
LEFT JOIN periop.concepts ON id = coalesce(discharged_to_concept_id::BIGINT, discharge_to_concept_id::BIGINT)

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
    -- A death on the day of discharge may have been at home. Without a disposition or any death in
    -- the export, survival is unknown.
    CASE
        WHEN died >= visit_start_date::DATE AND died < visit_end_date::DATE THEN true
        WHEN fatal IS NOT NULL THEN fatal
        WHEN EXISTS (FROM death) AND visit_end_date IS NOT NULL
            THEN coalesce(died = visit_end_date::DATE, false)
    END AS died_in_hospital,
    coalesce(visit_types.visit_type, 'other') AS visit_type,
    care_site_id AS site
FROM periop.discharges
LEFT JOIN periop.visit_types ON visit_concept = visit_concept_id::BIGINT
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
-- A person's observation ends with their death, and often with their last visit, so it cannot say
-- how long a death would have been recorded. Everyone is followed until the study's
-- `followed_until`, or else until the database's last observation period ends.
WITH database AS (
    SELECT max(observation_period_end_date::DATE) AS last_day
    FROM observation_period
    WHERE year(observation_period_end_date::DATE) NOT IN (2099, 2999, 9999) AND EXISTS (FROM death)
), deaths AS (
    SELECT person_id::BIGINT AS person, min(coalesce(death_datetime::TIMESTAMP, death_date::TIMESTAMP)) AS recorded
    FROM death
    GROUP BY ALL
), fatal_visits AS (
    SELECT person_id::BIGINT AS person, max(visit_end_date::DATE) AS last_discharge
    FROM periop.discharges
    WHERE fatal
    GROUP BY ALL
)
SELECT
    person_id AS patient_id,
    make_date(year_of_birth::INTEGER, coalesce(month_of_birth::INTEGER, 7), coalesce(day_of_birth::INTEGER, 1)) AS birth_date,
    CASE gender_concept_id::BIGINT WHEN 8507 THEN 'male' WHEN 8532 THEN 'female' END AS sex,
    coalesce(recorded, if(EXISTS (FROM death), last_discharge, NULL)) AS died,
    coalesce((SELECT followed_until FROM periop.study), (FROM database)) AS followed_until
FROM person AS people
LEFT JOIN fatal_visits ON fatal_visits.person = person_id::BIGINT
LEFT JOIN deaths ON deaths.person = person_id::BIGINT

-- table: specimens
SELECT
    specimen_id::BIGINT AS specimen_id,
    person_id::BIGINT AS person,
    coalesce(name, specimen_source_value::VARCHAR) AS specimen
FROM specimen
LEFT JOIN periop.concepts ON id = specimen_concept_id::BIGINT

-- table: measurements
SELECT
    person_id AS patient_id,
    visit_occurrence_id AS encounter_id,
    coalesce(
        nullif(measurement_datetime::TIMESTAMP, measurement_date::DATE)::VARCHAR, measurement_date::DATE::VARCHAR
    ) AS time,
    coalesce(tests.name, measurement_source_value::VARCHAR, 'concept ' || measurement_concept_id) AS test,
    coalesce(
        if(tests.vocabulary = 'LOINC', tests.code, NULL),
        if(given.vocabulary = 'LOINC', given.code, NULL),
        nullif(regexp_extract(measurement_source_value::VARCHAR, '^\d+-\d$'), '')
    ) AS code,
    specimen,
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
LEFT JOIN periop.concepts AS given ON given.id = measurement_source_concept_id::BIGINT
LEFT JOIN periop.concepts AS units ON units.id = unit_concept_id::BIGINT
LEFT JOIN periop.signals ON loinc = coalesce(tests.code, given.code, measurement_source_value::VARCHAR)
-- Version 5.4 can link a result to a row of any table, which it names by a concept.
LEFT JOIN periop.concepts AS link ON link.id = meas_event_field_concept_id::BIGINT
LEFT JOIN periop.specimens
    ON specimens.specimen_id = if(link.name ILIKE 'specimen%', measurement_event_id::BIGINT, NULL)
    AND person = person_id::BIGINT

-- table: labs optional
-- A vital sign with a date alone is no trace, and serves as a result known at the end of its day.
SELECT patient_id, time, test, code, specimen, value, unit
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
