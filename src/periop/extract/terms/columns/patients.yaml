patient_id: {kind: identifier, label: the patient, required: true}
birth_date: {kind: time, label: date of birth}
sex: {kind: sex, label: sex}
died: {kind: time, label: date of death}
followed_until: {kind: time, label: the last day on which a death would be known}
