case_id: {kind: identifier, label: the case, required: true}
time:
  kind: time
  label: when the reading was taken
  required: true
  synonyms: [datetime, timestamp, date]
signal: {kind: name, label: what was measured}
value: {kind: number, label: the reading}
unit: {kind: text, label: the reading's unit, synonyms: [units, uom]}
code: {kind: code, label: the signal's LOINC code, synonyms: [loinc, loinc code, loinc num]}
status: {kind: text, label: whether it was withdrawn, synonyms: [result status]}
