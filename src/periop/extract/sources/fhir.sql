-- HL7 FHIR R4: bundles, single resources and bulk exports (*.json, *.ndjson, also gzipped).
--
-- Every Procedure that took place is a case until the study narrows them, or chooses encounters:
--     cohort: {where: "category = '387713003'"}
--     source_tables: {cases: SELECT * FROM fhir_encounters WHERE class = 'IMP'}

-- table: cases optional
SELECT * FROM fhir_cases

-- table: patients optional
SELECT * FROM fhir_patients

-- table: labs optional
SELECT * FROM fhir_labs

-- table: vitals optional
SELECT * FROM fhir_vitals SEMI JOIN periop.cases USING (case_id)

-- table: drugs optional
SELECT * FROM fhir_drugs SEMI JOIN periop.cases USING (case_id)

-- table: diagnoses optional
SELECT * FROM fhir_diagnoses

-- table: procedures optional
SELECT * FROM fhir_procedures SEMI JOIN periop.cases USING (case_id)

-- table: events optional
SELECT * FROM fhir_events
