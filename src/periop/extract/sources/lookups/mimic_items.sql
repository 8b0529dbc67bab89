-- The items of MIMIC-IV's ICU tables that periop reads, from the publisher's files or from MEDS.
-- Their labels are in icu/d_items.
SELECT unnest(items) AS item, kind, name, unit
FROM (VALUES
    ('signal', 'map', 'mmHg', [220052, 225312]),
    ('signal', 'sbp', 'mmHg', [220050, 225309]),
    ('signal', 'dbp', 'mmHg', [220051, 225310]),
    ('signal', 'map_cuff', 'mmHg', [220181]),
    ('signal', 'sbp_cuff', 'mmHg', [220179]),
    ('signal', 'dbp_cuff', 'mmHg', [220180]),
    ('signal', 'heart_rate', NULL, [220045]),
    ('signal', 'spo2', '%', [220277]),
    ('signal', 'respiratory_rate', NULL, [220210]),
    ('signal', 'temperature', 'C', [223762]),
    ('signal', 'temperature', 'F', [223761]),
    ('signal', 'etco2', 'mmHg', [228640]),
    ('signal', 'fio2', '%', [223835]),

    ('drug', 'norepinephrine', NULL, [221906]),
    ('drug', 'epinephrine', NULL, [221289, 229617]),
    ('drug', 'phenylephrine', NULL, [221749, 229630, 229631, 229632]),
    ('drug', 'dopamine', NULL, [221662]),
    ('drug', 'dobutamine', NULL, [221653]),
    ('drug', 'milrinone', NULL, [221986]),
    ('drug', 'vasopressin', NULL, [222315]),
    -- Items from 226364 to 226376, and 227070, are the totals of the theater and the recovery room.
    ('drug', 'crystalloid', NULL, [225158, 225828, 226364, 226375]),
    ('drug', 'colloid', NULL, [220862, 220864, 226365, 226376]),
    ('drug', 'red_cells', NULL, [225168, 226368, 227070]),
    ('drug', 'plasma', NULL, [220970, 226367]),
    ('drug', 'platelets', NULL, [225170, 226369]),
    ('drug', 'cryoprecipitate', NULL, [225171, 226371]),
    ('drug', 'cell_saver', NULL, [226372]),

    -- Not urine mixed with bladder irrigation.
    ('loss', 'urine', 'mL', [
        226557, 226558, 226559, 226560, 226561, 226563, 226564, 226565, 226567, 226584, 226627, 226631
    ]),
    ('loss', 'blood_loss', 'mL', [226626]),

    ('event', 'intubation', NULL, [224385]),
    ('event', 'extubation', NULL, [227194, 225468, 225477]),
    ('event', 'ventilator', NULL, [225792]),
    ('event', 'tracheostomy', NULL, [225448, 226237]),
    ('event', 'dialysis', NULL, [225441, 225802, 225803, 225805, 225809, 225955])
) AS items (kind, name, unit, items)
