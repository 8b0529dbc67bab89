patient_id: {kind: identifier, label: the patient, required: true}
code: {kind: code, label: the diagnosis, required: true}
encounter_id: {kind: identifier, label: the stay that it was coded for}
system: {kind: text, label: the coding system}
time: {kind: time, label: when it was known}
poa: {kind: text, label: whether it was present on admission}
