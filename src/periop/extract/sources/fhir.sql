-- HL7 FHIR R4: bundles, single resources and bulk exports (*.json, *.ndjson, also gzipped).
--
-- Every Procedure that took place is a case until the study narrows them, or chooses encounters,
-- whose first 24 hours are then the case:
--     cohort: {where: "category = '387713003'"}
--     source_tables: {cases: SELECT * FROM fhir_encounters WHERE class = 'IMP'}

-- table: cases optional
SELECT * FROM fhir_cases

-- table: operations optional
-- A Procedure and an Encounter may have the same id.
SELECT case_id FROM periop.cases SEMI JOIN fhir_cases USING (case_id, patient_id)

-- table: stays optional
SELECT case_id FROM periop.cases
SEMI JOIN fhir_encounters USING (case_id, patient_id)
ANTI JOIN periop.operations USING (case_id)

-- table: patients optional
SELECT * FROM fhir_patients

-- table: labs optional
SELECT * FROM fhir_labs

-- table: vitals optional
SELECT * FROM fhir_vitals SEMI JOIN periop.operations USING (case_id)
UNION ALL
SELECT * FROM fhir_encounter_vitals SEMI JOIN periop.stays USING (case_id)

-- table: drugs optional
SELECT * FROM fhir_drugs SEMI JOIN periop.operations USING (case_id)
UNION ALL
SELECT * FROM fhir_encounter_drugs SEMI JOIN periop.stays USING (case_id)

-- table: diagnoses optional
SELECT * FROM fhir_diagnoses

-- table: procedures optional
SELECT * FROM fhir_procedures SEMI JOIN periop.operations USING (case_id)

-- table: events optional
SELECT * FROM fhir_events
