patient_id: {kind: identifier, label: the patient, required: true}
time: {kind: time, label: when it happened, required: true}
event: {kind: name, label: what happened, required: true}
