patient_id: {kind: identifier, label: the patient, required: true}
time:
  kind: time
  label: when the sample was taken
  required: true
  synonyms: [datetime, timestamp, date]
test: {kind: name, label: the test, required: true}
value: {kind: number, label: the result, required: true}
unit: {kind: text, label: the result's unit, synonyms: [units, uom, result unit, result units]}
reported:
  kind: time
  label: when the result was known
  synonyms: [resulted, result_time, result_datetime, report_time, reported_time, storetime]
location: {kind: text, label: where the patient was}
department: {kind: text, label: who asked for the test}
code: {kind: code, label: the test's LOINC code, synonyms: [loinc, loinc code, loinc num]}
specimen:
  kind: text
  label: what was sampled
  synonyms: [specimen type, specimen source, specimen name, spec type, sample type, sample source,
    fluid, material]
status: {kind: text, label: whether it was withdrawn, synonyms: [result status]}
