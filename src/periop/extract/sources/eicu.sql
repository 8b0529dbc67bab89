-- The eICU Collaborative Research Database 2.0, and its open demo.
-- Pollard et al., Sci Data 2018;5:180178. docs/eicu.md says what is read, and why.
--
-- A case is the first 24 hours of a stay in a unit. Times are minutes from admission to the unit.
-- A row that was entered after the time it describes is placed at its entry, when it was known.
--
-- dates: unordered
-- input: results optional = apachePatientResult (patientunitstayid, apacheversion, apachescore, predictedhospitalmortality)
-- input: physiology optional = apacheApsVar (patientunitstayid, intubated, vent, dialysis, eyes, motor, verbal, urine, wbc, temperature, respiratoryrate, sodium, heartrate, meanbp, ph, hematocrit, creatinine, albumin, pao2, pco2, bun, glucose, bilirubin, fio2)
-- input: chronic_health optional = apachePredVar (patientunitstayid, aids, hepaticfailure, lymphoma, metastaticcancer, leukemia, immunosuppression, cirrhosis, diabetes)
-- input: reasons optional = admissionDx (patientunitstayid, admitdxenteredoffset, admitdxpath, admitdxname)

-- table: stays
-- The stays of one admission are placed by their distance from it. Admissions have no known order,
-- so they lie five years apart. The half minute keeps a midnight from being taken for a date.
WITH placed AS (
    SELECT
        *,
        dense_rank() OVER (PARTITION BY uniquepid ORDER BY patienthealthsystemstayid::BIGINT) - 1 AS nth,
        DATE '2000-01-01' + (5 * 365 * nth)::INTEGER + hospitaladmittime24::TIME + INTERVAL 30 SECONDS AS arrived,
        arrived - to_minutes(hospitaladmitoffset::BIGINT) AS start,
        start + to_minutes(unitdischargeoffset::BIGINT) AS unit_discharged,
        start + to_minutes(hospitaldischargeoffset::BIGINT) AS signed_out
    FROM patient
)
SELECT
    *,
    least(arrived, min(start) OVER admission) AS admitted,
    min(unit_discharged) FILTER (unitdischargestatus = 'Expired') OVER admission AS died_in_unit,
    least(signed_out, died_in_unit) AS discharged,
    -- A death in the unit with a discharge alive is a contradiction, so the outcome is unknown.
    CASE
        WHEN hospitaldischargestatus = 'Expired' THEN true
        WHEN hospitaldischargestatus = 'Alive' THEN if(died_in_unit IS NULL, false, NULL)
        WHEN died_in_unit IS NOT NULL THEN true
    END AS died_in_hospital
FROM placed
WINDOW admission AS (PARTITION BY patienthealthsystemstayid)

-- table: cases
-- APACHE's inputs are the worst of the first day, so `apache_known_at` keeps every column that
-- begins with `apache_` out of an earlier prediction. -1 means missing, and so does a coma score of 0.
WITH reason AS (
    SELECT
        patientunitstayid::BIGINT AS stay,
        max(admitdxname) FILTER (admitdxpath LIKE '%|All Diagnosis|%') AS apache_diagnosis,
        max(admitdxname) FILTER (admitdxpath LIKE '%|Organ System|%') AS apache_organ_system,
        max(admitdxname) FILTER (admitdxpath LIKE '%|Was the patient admitted from the O.R.%') AS apache_operative,
        max(admitdxname) FILTER (admitdxpath LIKE '%|Elective|%') AS apache_elective
    FROM reasons
    WHERE admitdxenteredoffset::BIGINT <= 24 * 60
    GROUP BY ALL
), worst AS (
    SELECT patientunitstayid::BIGINT AS stay, nullif(COLUMNS(* EXCLUDE (patientunitstayid))::DOUBLE, -1)
    FROM (
        SELECT
            patientunitstayid,
            nullif(eyes::DOUBLE, 0) AS apache_gcs_eyes,
            nullif(motor::DOUBLE, 0) AS apache_gcs_motor,
            nullif(verbal::DOUBLE, 0) AS apache_gcs_verbal,
            intubated AS apache_intubated,
            vent AS apache_ventilated,
            dialysis AS apache_dialysis,
            urine AS apache_urine,
            temperature AS apache_temperature,
            respiratoryrate AS apache_respiratory_rate,
            heartrate AS apache_heart_rate,
            meanbp AS apache_map,
            COLUMNS('(?i)^(wbc|hematocrit|sodium|creatinine|bun|glucose|albumin|bilirubin|ph|pao2|pco2|fio2)$') AS 'apache_\1'
        FROM physiology
    )
), chronic AS (
    SELECT
        patientunitstayid::BIGINT AS stay,
        hepaticfailure AS apache_hepatic_failure,
        metastaticcancer AS apache_metastatic_cancer,
        COLUMNS('(?i)^(aids|lymphoma|leukemia|immunosuppression|cirrhosis|diabetes)$') AS 'apache_\1'
    FROM chronic_health
), scored AS (
    SELECT
        patientunitstayid::BIGINT AS stay,
        nullif(apachescore::DOUBLE, -1) AS apache_score,
        nullif(predictedhospitalmortality::DOUBLE, -1) AS apache_iva
    FROM results
    WHERE apacheversion = 'IVa'
)
SELECT
    patientunitstayid AS case_id,
    uniquepid AS patient_id,
    patienthealthsystemstayid AS encounter_id,
    start,
    start + INTERVAL 24 HOURS AS "end",
    admitted,
    unit_discharged,
    discharged,
    died_in_hospital,
    hospitalid AS site,
    age,
    if(gender IN ('Female', 'Male'), gender, NULL) AS sex,
    ethnicity,
    admissionheight AS height,
    admissionweight AS weight,
    unittype AS unit_type,
    unitstaytype AS stay_type,
    unitadmitsource AS admitted_from,
    round(epoch(start - admitted) / 3600, 2) AS hours_before_unit,
    start + INTERVAL 24 HOURS AS apache_known_at,
    reason.* EXCLUDE (stay),
    worst.* EXCLUDE (stay),
    chronic.* EXCLUDE (stay),
    scored.* EXCLUDE (stay)
FROM periop.stays
LEFT JOIN reason ON reason.stay = patientunitstayid::BIGINT
LEFT JOIN worst ON worst.stay = patientunitstayid::BIGINT
LEFT JOIN chronic ON chronic.stay = patientunitstayid::BIGINT
LEFT JOIN scored ON scored.stay = patientunitstayid::BIGINT

-- table: clocks
SELECT patientunitstayid, uniquepid, patienthealthsystemstayid, start FROM periop.stays

-- table: labs optional
-- The text keeps the sign of `<0.01`. A revised result is known from its revision.
SELECT
    uniquepid AS patient_id,
    start + to_minutes(labresultoffset::BIGINT) AS time,
    start + to_minutes(labresultrevisedoffset::BIGINT) AS reported,
    coalesce(test, labname) AS test,
    if(regexp_matches(labresulttext::VARCHAR, '^ *[<>]'), labresulttext::VARCHAR, coalesce(labresult::VARCHAR, labresulttext::VARCHAR)) AS value,
    labmeasurenamesystem AS unit
FROM lab
JOIN periop.clocks USING (patientunitstayid)
LEFT JOIN (VALUES
    ('alkaline phos.', 'alkaline_phosphatase'), ('ALT (SGPT)', 'alt'), ('AST (SGOT)', 'ast'),
    ('bedside glucose', 'glucose'), ('paCO2', 'pco2'), ('paO2', 'po2'), ('O2 Sat (%)', 'sao2'),
    ('platelets x 1000', 'platelets'), ('WBC x 1000', 'wbc'), ('PT - INR', 'inr'), ('PTT', 'aptt'),
    ('troponin - I', 'troponin_i'), ('troponin - T', 'troponin_t'), ('total bilirubin', 'bilirubin')
) AS tests (labname, test) USING (labname)

-- table: vitals optional
SELECT patientunitstayid AS case_id, start + to_minutes(observationoffset::BIGINT) AS time, signal, value
FROM (
    SELECT
        patientunitstayid, observationoffset,
        noninvasivesystolic::VARCHAR AS sbp_cuff, noninvasivediastolic::VARCHAR AS dbp_cuff,
        noninvasivemean::VARCHAR AS map_cuff
    FROM vitalAperiodic
) UNPIVOT (value FOR signal IN (sbp_cuff, dbp_cuff, map_cuff))
JOIN periop.clocks USING (patientunitstayid)

-- table: vitals optional
SELECT patientunitstayid AS case_id, start + to_minutes(observationoffset::BIGINT) AS time, signal, value
FROM (
    SELECT
        patientunitstayid, observationoffset,
        heartrate::VARCHAR AS heart_rate, sao2::VARCHAR AS spo2, respiration::VARCHAR AS respiratory_rate,
        temperature::VARCHAR AS temperature, etco2::VARCHAR AS etco2, systemicsystolic::VARCHAR AS sbp,
        systemicdiastolic::VARCHAR AS dbp, systemicmean::VARCHAR AS map
    FROM vitalPeriodic
) UNPIVOT (value FOR signal IN (heart_rate, spo2, respiratory_rate, temperature, etco2, sbp, dbp, map))
JOIN periop.clocks USING (patientunitstayid)

-- table: vitals optional
-- Of several values that were entered at once, the latest stands.
SELECT
    patientunitstayid AS case_id,
    start + to_minutes(greatest(nursingchartoffset::BIGINT, nursingchartentryoffset::BIGINT)) AS time,
    signal,
    arg_max(nursingchartvalue::VARCHAR, (nursingchartoffset::BIGINT, nursingchartid::BIGINT)) AS value
FROM nurseCharting
JOIN (VALUES ('Temperature (C)', 'temperature'), ('GCS Total', 'gcs'))
    AS signals (nursingchartcelltypevalname, signal) USING (nursingchartcelltypevalname)
JOIN periop.clocks USING (patientunitstayid)
GROUP BY ALL

-- table: breathing optional
SELECT
    patientunitstayid,
    uniquepid,
    start + to_minutes(greatest(respchartoffset::BIGINT, respchartentryoffset::BIGINT)) AS time,
    (respchartoffset::BIGINT, respchartid::BIGINT) AS charted,
    respchartvaluelabel AS label,
    respchartvalue::VARCHAR AS value
FROM respiratoryCharting
JOIN periop.clocks USING (patientunitstayid)

-- table: vitals optional
SELECT patientunitstayid AS case_id, time, signal, arg_max(value, charted) AS value
FROM periop.breathing
JOIN (VALUES ('FiO2', 'fio2'), ('FIO2 (%)', 'fio2'), ('PEEP', 'peep'), ('RR (patient)', 'respiratory_rate'))
    AS signals (label, signal) USING (label)
GROUP BY ALL

-- table: infusions optional
-- The unit is the end of the name, as in `Norepinephrine (mcg/min)`. A row in `(ml/hr)` or `()`
-- gives no dose: it has no concentration, and is often a shift's volume copied from the fluid chart.
SELECT
    patientunitstayid AS case_id,
    start + to_minutes(infusionoffset::BIGINT) AS time,
    regexp_replace(drugname, '( *\(([^()]*/(hr|min))?\))+$', '') AS drug,
    drugrate::VARCHAR AS dose,
    nullif(regexp_extract(drugname, '(?i)\(((mcg|mg|units)(/kg)?/(hr|min))\)$', 1), '') AS unit
FROM infusionDrug
JOIN periop.clocks USING (patientunitstayid)

-- table: drugs optional
FROM periop.infusions WHERE unit IS NOT NULL

-- table: drugs optional
-- A stay with no dose at all has missing totals. From its first dose on, a drug that is absent
-- counts as none, so a pressor or sedative that ran in millilitres is marked as given but blank.
SELECT DISTINCT
    case_id,
    greatest(time, first_dose) AS time,
    drug,
    NULL::VARCHAR AS dose,
    'mL/h' AS unit,
    greatest(time, first_dose) + INTERVAL 1 HOUR AS stop
FROM periop.infusions
JOIN (SELECT case_id, min(time) AS first_dose FROM periop.infusions WHERE unit IS NOT NULL GROUP BY ALL) USING (case_id)
WHERE unit IS NULL
    AND try_cast(dose AS DOUBLE) > 0
    AND regexp_matches(drug, '(?i)epinephrine|phenylephrine|vasopressin|dopamine|dobutamine|milrinone|propofol|fentanyl|midazolam')

-- table: drugs optional
-- Only the cells are read: the table's totals repeat on every row of their time. Counts of voids
-- are no volume. Like eICU's own heading, `crystalloid` takes in the fluid that carries a drug.
-- Amounts that were entered at once are added up, or equal ones would pass for copies.
WITH labels AS (
    SELECT
        cellpath,
        lower(trim(regexp_replace(celllabel, '(?i)^volume( \(ml\))?-', ''))) AS label,
        CASE
            WHEN regexp_matches(label, 'count|occurrence|unmeasured|number|total|stool|irrig|flush|^intake$') THEN NULL
            WHEN cellpath LIKE '%|Output (ml)|%' THEN CASE
                WHEN regexp_matches(label, 'urin|foley|void|urethral|nephrostomy|(indwelling|straight) cath') THEN 'urine'
                WHEN regexp_matches(label, 'blood loss|^ebl$') THEN 'blood_loss'
            END
            WHEN cellpath LIKE '%|Intake (ml)|%' THEN CASE
                WHEN regexp_matches(label, 'rbc|red blood cell') THEN 'red_cells'
                WHEN regexp_matches(label, '^ffp|transfuse.*plasma') THEN 'plasma'
                WHEN regexp_matches(label, 'platelet') THEN 'platelets'
                WHEN regexp_matches(label, '^cryo|transfuse.*cryo') THEN 'cryoprecipitate'
                WHEN regexp_matches(label, 'cell saver') THEN 'cell_saver'
                WHEN regexp_matches(label, 'albumin|^colloid|volume expander') THEN 'colloid'
                WHEN cellpath LIKE '%|Crystalloids (ml)|%' THEN 'crystalloid'
                WHEN regexp_matches(celllabel, '(?i)\bi\.?v(f|pb)?\b|^volume|^(ns|lr|d5\w*|d10w|0\.9 ns\w*)\b') THEN 'crystalloid'
            END
        END AS drug
    FROM (SELECT DISTINCT cellpath, celllabel FROM intakeOutput)
)
SELECT
    patientunitstayid AS case_id,
    start + to_minutes(greatest(intakeoutputoffset::BIGINT, intakeoutputentryoffset::BIGINT)) AS time,
    drug,
    sum(cellvaluenumeric::DECIMAL(18, 4))::VARCHAR AS dose,
    'mL' AS unit
FROM intakeOutput
JOIN (SELECT DISTINCT cellpath, drug FROM labels WHERE drug IS NOT NULL) USING (cellpath)
JOIN periop.clocks USING (patientunitstayid)
WHERE intakeoutputoffset::BIGINT >= 0
GROUP BY ALL

-- table: diagnoses optional
-- The problem list is repeated at every update. A code is known from its first entry.
SELECT
    uniquepid AS patient_id,
    patienthealthsystemstayid AS encounter_id,
    icd9code AS code,
    min(start + to_minutes(diagnosisoffset::BIGINT)) AS time
FROM diagnosis
JOIN periop.clocks USING (patientunitstayid)
WHERE icd9code <> ''
GROUP BY ALL

-- table: events
SELECT uniquepid AS patient_id, start AS time, 'icu_admission' AS event FROM periop.clocks

-- table: events optional
-- PEEP and peak pressures are charted for masks too, so they are no sign of a tube.
SELECT DISTINCT uniquepid AS patient_id, time, 'ventilator' AS event
FROM periop.breathing
WHERE label IN ('Vent Rate', 'Tidal Volume (set)', 'Plateau Pressure', 'Adult Con Setting Set Vt')
    OR (label, value) IN (('O2 Device', 'Ventilator'), ('RT Vent On/Off', 'Start'), ('RT Vent On/Off', 'Continued'))

-- table: events optional
-- `priorventendoffset` is not read: ventilator settings go on after more than half of them.
SELECT DISTINCT
    uniquepid AS patient_id,
    start + to_minutes(respcarestatusoffset::BIGINT) AS time,
    if(airwaytype = 'Tracheostomy', 'tracheostomy', 'ventilator') AS event
FROM respiratoryCare
JOIN periop.clocks USING (patientunitstayid)
WHERE airwaytype LIKE '%ETT' OR airwaytype = 'Tracheostomy'

-- table: events optional
-- Treatments too are repeated at every update, so only the first mention of each is an event.
SELECT uniquepid AS patient_id, min(start + to_minutes(treatmentoffset::BIGINT)) AS time, event
FROM (
    SELECT
        *,
        CASE
            WHEN treatmentstring LIKE '%|endotracheal tube removal%' THEN 'extubation'
            WHEN regexp_matches(treatmentstring, '\|(endotracheal tube\|insertion|reintubation)') THEN 'intubation'
            WHEN regexp_matches(treatmentstring, '\|tracheostomy(\||$)') THEN 'tracheostomy'
            WHEN regexp_matches(treatmentstring, '\|mechanical ventilation$') THEN 'ventilator'
            WHEN regexp_matches(treatmentstring, '^renal\|dialysis\|(C [AV] V H|hemodialysis|peritoneal dialysis|SLED)') THEN 'dialysis'
        END AS event
    FROM treatment
)
JOIN periop.clocks USING (patientunitstayid)
WHERE event IS NOT NULL
GROUP BY uniquepid, patientunitstayid, event, treatmentstring LIKE '%|reintubation%'
