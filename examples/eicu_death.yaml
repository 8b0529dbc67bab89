# Death in hospital, predicted after 24 hours of intensive care, beside APACHE IVa.
# Data: the eICU demo 2.0.1; Pollard et al., Sci Data 2018;5:180178. See docs/eicu.md.
data: ${PERIOP_DATA}/eicu-demo
source: eicu
predict_at: start + 24h
cohort:
  where:
    Left the unit or died before the moment: unit_discharged > predicted_at and discharged > predicted_at
lookback: {own_diagnoses: dated} # this admission's problem list, as far as it had been entered
outcomes:
  death: {kind: death}
predictors: [
  age, sex, height, weight, unit_type, stay_type, admitted_from, hours_before_unit,
  apache_diagnosis, apache_organ_system, apache_operative, apache_elective,
  apache_gcs_eyes, apache_gcs_motor, apache_gcs_verbal, apache_intubated, apache_ventilated,
  apache_dialysis, apache_urine, apache_temperature, apache_respiratory_rate, apache_heart_rate,
  apache_map, apache_wbc, apache_sodium, apache_ph, apache_hematocrit, apache_creatinine,
  apache_albumin, apache_pao2, apache_pco2, apache_bun, apache_glucose, apache_bilirubin, apache_fio2,
  apache_hepatic_failure, apache_metastatic_cancer, apache_lymphoma, apache_leukemia,
  apache_immunosuppression, apache_cirrhosis, apache_diabetes,
]
comparators:
  - apache_iva: {label: APACHE IVa, is_risk: true}
subgroups: [sex]
