case_id: {kind: identifier, label: the case, required: true}
time:
  kind: time
  label: when it was given or its rate was set
  required: true
  synonyms: [start, start_time, start_datetime, datetime, timestamp, date]
drug: {kind: name, label: "the drug, fluid or loss", required: true}
dose: {kind: number, label: the amount or rate, required: true}
unit: {kind: text, label: the dose's unit, required: true}
stop:
  kind: time
  label: when it ended
  synonyms: [end, stop_time, end_time, stop_datetime, end_datetime, stopped]
action:
  kind: text
  label: what was done, such as given, stopped or refused
  synonyms: [mar_action, mar_action_name, mar_action_nm, admin_action, administration_action,
    med_action, action_name, action_type, action_taken, infusion_action, pump_action, event_txt,
    event, given, administered]
status:
  kind: text
  label: the state of the entry, such as completed or entered in error
  synonyms: [mar_status, admin_status, administration_status, med_status, dose_status,
    infusion_status, pump_status, status_description, state]
