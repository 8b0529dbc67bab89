# Kidney injury in the week after a day with a coded procedure, in the MIMIC-IV demo.
# 100 patients show how a source works; they are too few for a model to trust.
data: ${PERIOP_DATA}/mimic-iv-demo
source: mimic-iv
source_tables:
  cases: SELECT * FROM periop.procedure_days
predict_at: start
outcomes:
  aki: {kind: aki}
predictors: [age, sex, admission_type]
features: [{labs: {tests: [creatinine, bun, hemoglobin, albumin], statistics: [last]}}, diagnoses]
models: [logistic]
comparators: [charlson]
