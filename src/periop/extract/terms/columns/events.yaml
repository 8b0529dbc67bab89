patient_id: {kind: identifier, label: the patient, required: true}
time:
  kind: time
  label: when it happened
  required: true
  synonyms: [datetime, timestamp, event_time, event_date, date]
event: {kind: name, label: what happened, required: true}
value:
  kind: text
  label: whether it happened, such as 1 or no
  synonyms: [event_value, value_num, result, flag, answer, occurred, happened, performed, done,
    present, yes_no]
status:
  kind: text
  label: the state of the entry, such as completed or cancelled
  synonyms: [event_status, procedure_status, status_description, state, action]
