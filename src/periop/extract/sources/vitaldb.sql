-- VitalDB: operations at Seoul National University Hospital.
-- Lee et al., Sci Data 2022;9:279. CC BY 4.0.
--
-- Times are seconds from the start of each recording, and nothing says how far apart a patient's
-- operations were. Each is therefore placed on a calendar of its own, five years from the next,
-- with the admission at midnight.
--
-- vitaldb_tracks holds caseid, track, seconds and value, for the tracks that this file names. It
-- is read from NNNN.vital files, or from one CSV file a track with their list (caseid,tname,tid).
-- dates: unordered
-- input: clinical = clinical_data, cases
-- input: lab_data = lab_data, labs

-- table: recordings
SELECT
    *,
    make_timestamp(1995 + 5 * row_number() OVER (PARTITION BY subjectid ORDER BY caseid::INTEGER), 1, 1, 0, 0, 0)
        - to_seconds(adm::DOUBLE) AS origin
FROM clinical

-- table: cases
SELECT
    caseid AS case_id,
    subjectid AS patient_id,
    origin + to_seconds(anestart::DOUBLE) AS start,
    -- One anesthetic ends a century before it starts; the end of its recording stands in.
    origin + to_seconds(if(aneend::DOUBLE > anestart::DOUBLE, aneend, caseend)::DOUBLE) AS "end",
    origin + to_seconds(adm::DOUBLE) AS admitted,
    (origin + to_seconds(dis::DOUBLE))::DATE AS discharged,
    death_inhosp AS died_in_hospital,
    opname AS procedure,
    (opend::DOUBLE - opstart::DOUBLE) / 60 AS surgery_minutes,
    * EXCLUDE (
        caseid, subjectid, origin, casestart, caseend, anestart, aneend, opstart, opend, adm, dis,
        death_inhosp, opname
    )
FROM periop.recordings

-- table: labs optional
SELECT
    subjectid AS patient_id,
    origin + to_seconds(dt::DOUBLE) AS time,
    coalesce(test, name) AS test,
    result AS value,
    unit
FROM lab_data
LEFT JOIN periop.recordings ON recordings.caseid::INTEGER = lab_data.caseid::INTEGER
LEFT JOIN (VALUES
    ('wbc', 'wbc', '10^9/L'), ('hb', 'hemoglobin', 'g/dL'), ('hct', 'hematocrit', '%'),
    ('plt', 'platelets', '10^9/L'), ('esr', 'esr', 'mm/h'), ('gluc', 'glucose', 'mg/dL'),
    ('tprot', 'total_protein', 'g/dL'), ('alb', 'albumin', 'g/dL'), ('tbil', 'bilirubin', 'mg/dL'),
    ('ast', 'ast', 'U/L'), ('alt', 'alt', 'U/L'), ('bun', 'bun', 'mg/dL'),
    ('cr', 'creatinine', 'mg/dL'), ('gfr', 'egfr', 'mL/min/1.73m2'),
    ('ccr', 'creatinine_clearance', 'mL/min'), ('na', 'sodium', 'mmol/L'),
    ('k', 'potassium', 'mmol/L'), ('ica', 'ionized_calcium', 'mmol/L'), ('cl', 'chloride', 'mmol/L'),
    ('ammo', 'ammonia', 'ug/dL'), ('crp', 'crp', 'mg/dL'), ('lac', 'lactate', 'mmol/L'),
    ('ptinr', 'inr', NULL), ('pt%', 'pt_activity', '%'), ('ptsec', 'pt', 's'), ('aptt', 'aptt', 's'),
    ('fib', 'fibrinogen', 'mg/dL'), ('ph', 'ph', NULL), ('pco2', 'pco2', 'mmHg'),
    ('po2', 'po2', 'mmHg'), ('hco3', 'bicarbonate', 'mmol/L'), ('be', 'base_excess', 'mmol/L'),
    ('sao2', 'sao2', '%')
) AS tests (name, test, unit) USING (name)

-- table: vitals optional
SELECT recordings.caseid AS case_id, origin + to_seconds(seconds) AS time, signal, value
FROM vitaldb_tracks
JOIN (VALUES
    ('Solar8000/ART_MBP', 'map'), ('Solar8000/ART_SBP', 'sbp'), ('Solar8000/ART_DBP', 'dbp'),
    ('Solar8000/NIBP_MBP', 'map_cuff'), ('Solar8000/NIBP_SBP', 'sbp_cuff'),
    ('Solar8000/NIBP_DBP', 'dbp_cuff'), ('Solar8000/HR', 'heart_rate'),
    ('Solar8000/PLETH_SPO2', 'spo2'), ('Solar8000/BT', 'temperature'), ('Solar8000/ETCO2', 'etco2'),
    ('BIS/BIS', 'bis'), ('Primus/MAC', 'mac')
) AS signals (track, signal) USING (track)
LEFT JOIN periop.recordings ON recordings.caseid::INTEGER = vitaldb_tracks.caseid

-- table: drugs optional
-- The pumps report mL/h every second. Each change of rate becomes one infusion.
WITH readings AS (
    SELECT
        *,
        value IS DISTINCT FROM lag(value) OVER pump AS changed,
        max(seconds) OVER (PARTITION BY caseid, track) AS last_reading
    FROM vitaldb_tracks
    JOIN (VALUES
        ('Orchestra/NEPI_RATE', 'norepinephrine', 20, 'ug/min'),
        ('Orchestra/EPI_RATE', 'epinephrine', 20, 'ug/min'),
        ('Orchestra/PHEN_RATE', 'phenylephrine', 100, 'ug/min'),
        ('Orchestra/DOPA_RATE', 'dopamine', 2000, 'ug/min'),
        ('Orchestra/DOBU_RATE', 'dobutamine', 2000, 'ug/min'),
        ('Orchestra/MRN_RATE', 'milrinone', 200, 'ug/min'),
        ('Orchestra/VASO_RATE', 'vasopressin', 0.2, 'U/min'),
        ('Orchestra/NTG_RATE', 'nitroglycerin', 200, 'ug/min'),
        ('Orchestra/NPS_RATE', 'nitroprusside', 200, 'ug/min')
    ) AS syringes (track, drug, per_ml, unit) USING (track)
    WINDOW pump AS (PARTITION BY caseid, track ORDER BY seconds, value)
)
SELECT
    recordings.caseid AS case_id,
    origin + to_seconds(seconds) AS time,
    drug,
    value * per_ml / 60 AS dose,
    unit,
    origin + to_seconds(lead(seconds, 1, last_reading) OVER pump) AS stop
FROM readings
JOIN periop.recordings ON recordings.caseid::INTEGER = readings.caseid
WHERE changed
WINDOW pump AS (PARTITION BY readings.caseid, track ORDER BY seconds, value)
QUALIFY dose > 0
