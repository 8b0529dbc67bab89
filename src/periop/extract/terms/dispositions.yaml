# How a hospital stay ended. Words are regular expressions for whole words, in lower case and
# without accents. Those of death come first: "funeral home" is not "home".
died:
  - exp|expired|died|dead|death|deceased|mortality|passed away
  - coroner|coroners|medical examiner|morgue|mortuary|funeral
  - tod|verstorben|gestorben|deces|decede|decedee|fallecido|fallecida|defuncion|exitus|obito
  - deceduto|deceduta|decesso|overleden
  - "371828006"  # SNOMED CT: patient deceased during stay
alive:
  - alive|living|survived|home|self care|shelter|hospice|rehab|rehabilitation|nursing|long term
  - transfer|transferred|hospital|facility|psychiatric|against (medical )?advice|ama|eloped
  - (board and|residential|recuperative|acute) care|room and board|jail|prison|court
  - aadvice|hcf|hosp|long|oth|psy|snf  # the other codes of FHIR's discharge-disposition
# These say that a text does not mean what its other words do.
doubtful:
  - unknown|still|(not|non|no) (expired|died|dead|death|deceased|alive)
# Numbers mean something only in their own system: 07 is "left against advice" here and "died" in
# Germany. These are the patient discharge status of US claims (UB-04), which HL7's table 0112 follows.
status_died: "20|4[012]"
status_alive: "0?[1-8]|43|5[01]|6[1-69]|70|8[1-9]|9[0-5]"
