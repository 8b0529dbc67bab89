-- HL7 v2 ORU and ADT messages (*.hl7, *.txt, *.msg, *.out), for lab-day studies.
--
-- Corrections replace results, cancellations remove them, and merged patients take the surviving
-- identifier. A feed does not say how long deaths were recorded: give the study a `followed_until`.

-- table: patients
SELECT * FROM hl7_patients

-- table: labs optional
SELECT * FROM hl7_labs
