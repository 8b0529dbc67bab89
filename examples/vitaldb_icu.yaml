# More than a day in intensive care, predicted at the end of surgery, in 6,388 operations in Seoul.
# It reads the clinical table alone. Data: Lee et al., Sci Data 2022;9:279, doi:10.13026/czw8-9p62.
data: ${PERIOP_DATA}/vitaldb/clinical_data.csv.gz
columns: {case_id: caseid, patient_id: subjectid}
derive: {surgery_minutes: "(opend - opstart) / 60"}
outcomes:
  icu: {where: "icu_days > 1"}
predictors: [
  surgery_minutes, age, sex, height, weight, bmi, asa, emop,
  department, optype, dx, opname, approach, position, ane_type,
  preop_htn, preop_dm, preop_ecg, preop_pft, preop_hb, preop_plt, preop_pt, preop_aptt, preop_na,
  preop_k, preop_gluc, preop_alb, preop_ast, preop_alt, preop_bun, preop_cr, preop_ph, preop_hco3,
  preop_be, preop_pao2, preop_paco2, preop_sao2,
  cormack, airway, tubesize, dltubesize, lmasize, iv1, iv2, aline1, aline2, cline1, cline2,
  intraop_ebl, intraop_uo, intraop_rbc, intraop_ffp, intraop_crystalloid, intraop_colloid,
  intraop_ppf, intraop_mdz, intraop_ftn, intraop_rocu, intraop_vecu, intraop_eph, intraop_phe,
  intraop_epi, intraop_ca,
]
comparators: [asa]
validation: {test: "patient_id::INTEGER % 10 < 3"}
