# Death in hospital from the course of MAP over the first 48 hours of intensive care.
# Data: Silva et al., Comput Cardiol 2012;39:245 (PhysioNet Challenge 2012).
data: ${PERIOP_DATA}/physionet2012
source: physionet2012
outcomes:
  death: {kind: death}
predictors: [age, sex, icu_type]
features:
  - trajectories: {every: 1h, describe: [age, sex, icu_type, sofa]}
models:
  - logistic
  - logistic: {name: without trajectories, without: [trajectory*]}
validation: {test: "subset = 'b'"}
