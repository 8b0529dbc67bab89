case_id: {kind: identifier, label: the case, required: true}
code: {kind: code, label: the procedure, required: true}
system:
  kind: text
  label: the coding system
  synonyms: [code_system, coding_system, icd_version, vocabulary, vocabulary_id]
