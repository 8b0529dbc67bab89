# Pairs of discharge codes that go with death in hospital, in the 2010 National Hospital Discharge
# Survey. The codes can follow the outcome, so this shows pair mining: its accuracy is no forecast's.
# Data: CDC/NCHS; public domain, for statistical use only.
data: ${PERIOP_DATA}/nhds-2010
source: nhds.sql
predict_at: discharged
lookback: {own_diagnoses: all}
outcomes:
  death: {column: dead}
predictors: [age, sex]
features: [comorbidity_pairs]
models:
  - lightgbm
  - lightgbm: {name: without pairs, without: [pair_*]}
validation: {test_fraction: 0.3}
