case_id: {kind: identifier, label: the case}
patient_id: {kind: identifier, label: the patient}
encounter_id: {kind: identifier, label: the hospital stay}
start: {kind: time, label: start of the anesthetic}
end: {kind: time, label: end of the anesthetic}
admitted: {kind: time, label: admission to hospital}
discharged: {kind: time, label: discharge from hospital}
died_in_hospital: {kind: boolean, label: death during this stay}
age: {kind: number, label: age, unit: years, range: [0, 125]}
sex: {kind: sex, label: sex}
asa: {kind: asa, label: ASA physical status}
asa_emergency: {kind: boolean, label: the E of the ASA class}
procedure: {kind: text, label: the operation}
site: {kind: text, label: the hospital}
birth_date: {kind: time, label: date of birth}
