# Kidney injury in the week after a day with a coded procedure, in the MIMIC-IV demo.
# 100 patients show how a source works; they are too few for a model to trust.
# Data: Johnson et al. 2023, doi:10.13026/dp1f-ex47.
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
