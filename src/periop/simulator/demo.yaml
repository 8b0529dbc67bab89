# The study that `periop demo` runs. Its data is SYNTHETIC: no result says anything about patients.
data: extract/
predict_at: end
derive: {bmi: "weight / (height / 100) ^ 2"}
cohort: {where: "age >= 18"}
outcomes:
  aki: {kind: aki}
  reintubation: {kind: reintubation}
  pulmonary: {kind: coded, codes: pulmonary}
  death: {kind: death}
predictors: [age, sex, asa, emergency, procedure, bmi, spo2_preop]
models: [default]
comparators: [asa, surgical_apgar]
validation: {folds: 3}  # five is the default; three keep the demo short
subgroups: [sex, site]
seed: 0
