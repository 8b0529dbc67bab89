case_id: {kind: identifier, label: the case}
patient_id: {kind: identifier, label: the patient}
encounter_id: {kind: identifier, label: the hospital stay}
start: {kind: time, label: start of the anesthetic}
end: {kind: time, label: end of the anesthetic}
admitted: {kind: time, label: admission to hospital}
discharged: {kind: time, label: discharge from hospital}
died_in_hospital: {kind: boolean, label: death during this stay}
age:
  kind: number
  label: age
  unit: years
  convert: {months: 1/12, weeks: 7/365.25, d: 1/365.25}
  range: [0, 125]
sex: {kind: sex, label: sex}
asa: {kind: asa, label: ASA physical status}
asa_emergency: {kind: boolean, label: the E of the ASA class}
procedure: {kind: text, label: the operation}
site: {kind: text, label: the hospital}
birth_date: {kind: time, label: date of birth}
# These ranges are periop's own, for catching errors.
weight:
  kind: measure
  label: body weight
  unit: kg
  convert: {lb: 0.45359237, oz: 0.028349523125, st: 6.35029318, g: 0.001}
  range: [0.2, 650]
height:
  kind: measure
  label: height
  unit: cm
  convert: {in: 2.54, ft: 30.48, m: 100, mm: 0.1}
  range: [15, 275]
