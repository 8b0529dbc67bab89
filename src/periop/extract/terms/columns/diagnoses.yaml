patient_id: {kind: identifier, label: the patient, required: true}
code: {kind: code, label: the diagnosis, required: true}
encounter_id: {kind: identifier, label: the stay that it was coded for}
system:
  kind: text
  label: the coding system
  synonyms: [code_system, coding_system, icd_version, vocabulary, vocabulary_id]
time:
  kind: time
  label: when it was known
  synonyms: [date, diagnosis_date, dx_date]
poa:
  kind: text
  label: whether it was present on admission
  synonyms: [present_on_admission, poa_flag, poa_indicator, poa_ind, dx_poa]
